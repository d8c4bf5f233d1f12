// Users' operators on the CPU.
#ifndef TE_BACKEND_CPU_CUSTOM_H
#define TE_BACKEND_CPU_CUSTOM_H

#include "kernel/custom.h"
#include "kernel/device.h"

bool te_has_snippets(const te_kernel *kernel);

// Prints what must come before any function of a kernel that has snippets.
void te_emit_snippet_options(te_text *out, const te_kernel *kernel);

// Prints a vector function for each snippet. It is a loop over a scalar one, which the compiler vectorizes if it can.
void te_emit_snippets(te_text *out, const te_kernel *kernel);

// Runs the C function of a TE_KERNEL_OPAQUE.
te_status te_call_opaque(const te_launch *launch);

#endif
