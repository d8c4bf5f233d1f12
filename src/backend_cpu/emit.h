// Sweeps as C source.
#ifndef TE_BACKEND_CPU_EMIT_H
#define TE_BACKEND_CPU_EMIT_H

#include "backend_cpu/code.h"

// The symbol of a sweep, by its number.
#define TE_SWEEP_NAME "sweep%zu"

// Prints a whole translation unit.
void te_emit_code(te_text *out, const te_isa *isa, const te_kernel *kernel, const te_code *code);

#endif
