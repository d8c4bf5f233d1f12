// Symmetric products, such as a covariance. Each strip of rows is multiplied from the diagonal on, and its sums go
// through the epilogue a second time, transposed. They have the same bits as if they had been computed there.
#include "backend_cpu/contract_mirror.h"

#include <math.h>

enum {
    MOST_COMPARISONS = 64,
    SHORTEST_SIDE = 128, // two strips
    SHALLOWEST = 192,    // repays the transposing, and the scattered stores
    WIDEST_BLOCK = 512,
    SPLIT_SIDE = 256 // for each thread; a smaller result is shared out by its depth
};

// --- Telling ---

typedef struct {
    const te_kernel *kernel;
    const int64_t *row;
    int budget; // of comparisons
} comparer;

static bool accesses_mirror(const comparer *self, const te_access *left, const te_access *right) {
    const te_kernel *kernel = self->kernel;
    int row = te_innermost(kernel->loops[TE_LOOP_ROW]), column = te_innermost(kernel->loops[TE_LOOP_COLUMN]);
    TE_EACH_BIT (loop, te_all_loops(kernel) & ~te_bit(column))
        if (te_stride(left, loop, self->row) != te_stride(right, loop == row ? column : loop, self->row)) return false;
    return self->row[left->word] == self->row[right->word];
}

// Whether an instruction of the first operand has at each row what one of the second has at that column.
static bool values_mirror(comparer *self, int first, int second) {
    if (first == second) return true;
    if (first == TE_NO_ARG || second == TE_NO_ARG || --self->budget < 0) return false;
    const te_instr *a = &self->kernel->instrs[first], *b = &self->kernel->instrs[second];
    if (a->kind != b->kind || a->op != b->op || a->type != b->type) return false;
    if (a->kind == TE_INSTR_SCALAR) return self->row[a->slot] == self->row[b->slot];
    const te_access *accesses = self->kernel->accesses;
    bool mirrors =
        te_instr_has_access(a) ? accesses_mirror(self, &accesses[a->slot], &accesses[b->slot]) : a->slot == b->slot;
    for (int k = 0; k < TE_MAX_ARGS && mirrors; k++) mirrors = values_mirror(self, a->arg[k], b->arg[k]);
    return mirrors;
}

bool te_is_symmetric(const te_kernel *kernel, const int64_t *row) {
    unsigned rows = kernel->loops[TE_LOOP_ROW], columns = kernel->loops[TE_LOOP_COLUMN];
    if (te_points(rows, row) < SHORTEST_SIDE || te_points(rows, row) != te_points(columns, row) ||
        te_bit_count(rows | columns) > 2 || te_points(kernel->loops[TE_LOOP_REDUCED], row) < SHALLOWEST)
        return false;
    const te_instr *dot = &kernel->instrs[te_kernel_find(kernel, TE_INSTR_DOT)];
    return values_mirror(&(comparer){kernel, row, MOST_COMPARISONS}, dot->arg[0], dot->arg[1]);
}

// --- Cutting ---

// Whole panels, so that a strip may begin at its own rows among the packed columns.
static int64_t strip_rows(const te_contraction_sizes *sizes) { return te_round_up(TE_STRIP_ROWS, sizes->panel); }

// The variant was chosen before the buffers had their last addresses.
static bool can_mirror(const te_job *job) {
    return job->code->variant & TE_VARIANT_SYMMETRIC && te_is_symmetric(job->kernel, job->row) &&
           !job->contraction.reads_right_in_place && !job->contraction.reads_right_in_runs;
}

// Pairs of blocks would be few, or narrow.
static bool should_split(const te_job *job, const te_contraction_sizes *sizes, int64_t threads) {
    int64_t side = te_points(job->contraction.rows, job->row);
    int64_t blocks = te_block_count(job, job->kernel->loops[TE_LOOP_REDUCED]);
    int64_t batches = te_points(job->kernel->loops[TE_LOOP_PARALLEL], job->row);
    return threads > batches && blocks >= 2 * threads && side * side <= SPLIT_SIDE * SPLIT_SIDE * threads &&
           blocks <= TE_MOST_SPLIT_BYTES / (batches * side * side * sizes->size);
}

// A block packs both its rows and its columns.
static double with_packing(double sums, double side) { return sums * (1 + 2 * TE_PACK_COST / side); }

// The side of the blocks with which the last thread ends first, or 0 if it does so with the whole product.
static int64_t choose_block(const te_job *job, int64_t strip, int64_t widest, int threads) {
    double side = (double)te_points(job->contraction.rows, job->row);
    double share = (double)te_points(job->kernel->loops[TE_LOOP_PARALLEL], job->row) * side / threads;
    double least = with_packing(share * side, fmin(sqrt(share * side), (double)widest));
    int64_t best = 0;
    for (int64_t block = widest; block > 0; block -= strip) {
        double task = threads > 1 ? (double)(block * block) : 0, half = share * (side + (double)strip) / 2;
        double time = with_packing(fmax(half + task / 4, task), (double)block);
        if (time >= least) continue;
        least = time;
        best = block;
    }
    return best;
}

bool te_cut_for_mirror(te_job *job, const te_contraction_sizes *sizes, int64_t most_columns) {
    if (!can_mirror(job)) return false;
    te_contraction *plan = &job->contraction;
    int threads = te_threads_for(job->work, job->threads);
    int64_t strip = strip_rows(sizes), block = te_max64(te_min64(most_columns, WIDEST_BLOCK) / strip, 1) * strip;
    plan->is_split = should_split(job, sizes, threads);
    bool takes_all_rows = plan->is_split || job->crossed_bands;
    if (!takes_all_rows && !(block = choose_block(job, strip, block, threads))) return false;
    te_cut(job, plan->rows, strip, strip);
    int64_t columns = te_cut(job, plan->columns, block, strip);
    plan->row_groups = takes_all_rows ? 1 : te_block_count(job, plan->columns);
    plan->strips_per_task = takes_all_rows ? te_block_count(job, plan->rows) : te_divide_up(columns, strip);
    return plan->is_mirrored = true;
}

// --- Running ---

int64_t te_unfold_triangle(const te_job *job, int64_t index) {
    int64_t blocks = job->contraction.row_groups, pairs = te_block_pairs(job), group = index % pairs, block = 0;
    while (group > block) group -= ++block;
    return (index / pairs * blocks + block) * blocks + group;
}

bool te_begin_at_diagonal(te_contraction_task *task) {
    int column = te_innermost(task->columns);
    int64_t skipped = te_max64(task->box.start[te_innermost(task->rows)] - task->box.start[column], 0);
    if (skipped >= task->box.count[column]) return false;
    task->box.start[column] += skipped;
    task->product.columns = task->box.count[column] -= skipped;
    return true;
}

void te_finish_mirrored(te_contraction_task *task, te_matrix sums) {
    const te_contraction_sizes *sizes = &task->sizes;
    int row = te_innermost(task->rows), column = te_innermost(task->columns);
    te_box own = task->box;
    te_matrix turned = {task->worker->scratch + task->job->private_bytes - te_mirror_bytes(sizes), sizes->strip, 1};
    int64_t end = own.start[column] + own.count[column];
    task->box.start[column] = own.start[row];
    task->box.count[column] = own.count[row];
    for (int64_t at = te_max64(own.start[column], own.start[row] + own.count[row]); at < end; at += sizes->strip) {
        task->box.start[row] = at;
        task->box.count[row] = te_min64(sizes->strip, end - at);
        te_matrix piece = {te_submatrix(sums, 0, at - own.start[column], sizes->size).data, 1, sums.row};
        te_copy_routine_for(task->job->machine, sizes->size)(turned, piece, task->box.count[row], own.count[row]);
        te_sweep_matrix(task, TE_SWEEP_EPILOGUE, sizes->dot, turned, task->rows, task->columns);
    }
    task->box = own;
}
