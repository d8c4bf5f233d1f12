// Relays. Sweeps cannot store short or narrow rows past the caches, which takes whole cache lines. Where such rows lie
// end to end, a light sweep stores its box in the cache instead, and that is sent on to memory as one run.
#ifndef TE_BACKEND_CPU_RELAY_H
#define TE_BACKEND_CPU_RELAY_H

#include "backend_cpu/worker.h"

// Whether a job that is weighed has stores to relay, which suit smaller boxes.
bool te_wants_relay(const te_job *job);

// Makes room for them, once the loops are cut.
void te_plan_relay(te_job *job);

// As te_sweep_box, with the job's relays.
void te_sweep_and_relay(te_worker *worker, const te_sweep *sweep, const te_box *box);

#endif
