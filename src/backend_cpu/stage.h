// Stages: where a tile of a port lies while a sweep runs, if its lanes are not side by side in memory.
#ifndef TE_BACKEND_CPU_STAGE_H
#define TE_BACKEND_CPU_STAGE_H

#include "backend_cpu/worker.h"

// The rows of a stage are multiples of so many lanes.
enum { TE_STAGE_LANES = 16 };

struct te_stage {
    char *data;
    bool awaits_store;
    te_place place; // in memory
    int64_t outers, middles, lanes;
};

int64_t te_stage_bytes(const te_job *job);

// Several loads, or stores, may touch fields of the same *records*, such as columns of a narrow table. In a tile of one
// row, of up to so many lanes, one transposed copy then serves them all.
enum { TE_RECORDS_AT_ONCE = 512 };
static inline bool te_may_stage_records(const te_job *job) {
    return job->code->stage_count > 1 && job->kernel->pass_count == 1 && job->kernel->kind != TE_KERNEL_CONTRACT &&
           job->kernel->kind != TE_KERNEL_FOLD;
}

// Whether a load of records that lie end to end, and have so many elements, prefetches as it fills its stage. That
// beats wishes where the filling takes most of the time.
bool te_unzips(const te_job *job, int64_t width, int64_t size);

// Moves the worker's places into stages where they need that, and fills those that are read. Returns whether any is
// written, which te_leave_stages must then empty.
bool te_enter_stages(te_worker *worker, const te_sweep *sweep, const te_tile *tile);
void te_leave_stages(te_worker *worker, const te_sweep *sweep);

#endif
