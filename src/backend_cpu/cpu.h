// The CPU back end: kernels become C with vector extensions, built by the system's compiler and run under OpenMP.
#ifndef TE_BACKEND_CPU_CPU_H
#define TE_BACKEND_CPU_CPU_H

#include "kernel/device.h"

te_status te_cpu_open(te_device **out);

#endif
