// Several kernels as one translation unit. They share the start of the compiler, the library's functions, and the
// sweeps that they have in common, which are together over a third of the time that they take apart.
#ifndef TE_BACKEND_CPU_BUNDLE_H
#define TE_BACKEND_CPU_BUNDLE_H

#include "backend_cpu/code.h"

// Kernels of one family may be bundled, unless that is 0.
int te_bundle_family(const te_machine *machine, const te_kernel *kernel);

// The members are numbered from 1, for te_sweep_name.
void te_emit_bundle(te_text *out, const te_machine *machine, const te_kernel_variant members[], int count);

#endif
