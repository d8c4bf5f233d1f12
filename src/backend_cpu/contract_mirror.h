// Symmetric products, of which little more than half is multiplied.
#ifndef TE_BACKEND_CPU_CONTRACT_MIRROR_H
#define TE_BACKEND_CPU_CONTRACT_MIRROR_H

#include "backend_cpu/contract_task.h"

// Whether a contraction is such a product, and large enough.
bool te_is_symmetric(const te_kernel *kernel, const int64_t *row);

// If the job, which is cut along the depth, is such a product and gains by it, cuts its result and returns true.
// Unless the depth is in parts, the groups of rows are the blocks of columns, and a task takes a pair of those.
bool te_cut_for_mirror(te_job *job, const te_contraction_sizes *sizes, int64_t most_columns);

// Those of one product that lie on the diagonal or above.
static inline int64_t te_block_pairs(const te_job *job) {
    return job->contraction.row_groups * (job->contraction.row_groups + 1) / 2;
}

// What the job needs at the end of its private bytes.
static inline int64_t te_mirror_bytes(const te_contraction_sizes *sizes) {
    return sizes->strip * sizes->strip * sizes->size;
}

// The index that the task of such a pair would have among all pairs.
int64_t te_unfold_triangle(const te_job *job, int64_t index);

// Drops the box's columns that lie before its rows, and returns whether any are left.
bool te_begin_at_diagonal(te_contraction_task *task);

// Runs the epilogue on the image of the box's sums, but for those on the diagonal.
void te_finish_mirrored(te_contraction_task *task, te_matrix sums);

#endif
