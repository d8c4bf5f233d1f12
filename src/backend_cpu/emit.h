// Sweeps as C source.
#ifndef TE_BACKEND_CPU_EMIT_H
#define TE_BACKEND_CPU_EMIT_H

#include "backend_cpu/code.h"

// The symbol of a sweep. `member` is its kernel's number in a bundle, or 0 in a unit of its own.
te_phrase te_sweep_name(int member, size_t number);

// Prints the function of a sweep that has one.
void te_emit_sweep(te_text *out, const te_isa *isa, const te_kernel *kernel, const te_code *code, size_t number,
                   const char *name);

// Prints a translation unit: all that the sweeps need, the kernel's snippets too, and then the sweeps.
void te_emit_unit(te_text *out, const te_isa *isa, const te_kernel *kernel, int lanes, const te_text *sweeps);

// Prints the unit of one kernel.
void te_emit_code(te_text *out, const te_isa *isa, const te_kernel *kernel, const te_code *code);

#endif
