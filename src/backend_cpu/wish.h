// Wishes. The hardware cannot foresee what a stage will copy, or where in a row an index will lead, and memory would
// rest while a task computes. So a task lists the cache lines that the next one will need there, and its sweeps ask for
// them bit by bit.
#ifndef TE_BACKEND_CPU_WISH_H
#define TE_BACKEND_CPU_WISH_H

#include "backend_cpu/worker.h"

// Makes room for the list, if the job suits one. It is weighed, and each task has about so many points.
void te_plan_wishes(te_job *job, int64_t points);

// For the sweeps over `box` to ask for.
void te_wish_for(te_worker *worker, const te_box *box, const te_box *next);

#endif
