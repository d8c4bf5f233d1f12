// Realigned loads. Where a vector is as long as a cache line, every load that is not aligned straddles two, and on AMD
// such loads stall while memory is busy. A launch with many of them loads whole lines instead, and shifts them in
// registers. That changes no result.
#ifndef TE_BACKEND_CPU_REALIGN_H
#define TE_BACKEND_CPU_REALIGN_H

#include "backend_cpu/worker.h"

// TE_VARIANT_REALIGNED, or 0.
te_variant te_choose_realigning(const te_machine *machine, const te_launch *launch, te_variant variant);

// Whether the sweep realigns a load, in its turns of several whole vectors.
bool te_is_realigned(const te_kernel *kernel, const te_sweep *sweep, const te_instr *load);

// Whether it shifts what it stores at the port too, in order to bypass the caches. A scan cannot begin its vectors at a
// cache line, since its sums would depend on an address, and a stack could do so for only one of its rows.
bool te_has_realigned_stores(const te_kernel *kernel, const te_sweep *sweep, const te_port *port);

// Tells the loads of a single such pass how far to prefetch: not at all, if one follows another closely.
void te_hint_leading_loads(te_worker *worker);

#endif
