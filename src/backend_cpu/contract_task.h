// One task of a contraction, and the matrices of its box.
#ifndef TE_BACKEND_CPU_CONTRACT_TASK_H
#define TE_BACKEND_CPU_CONTRACT_TASK_H

#include "backend_cpu/contract.h"

typedef struct {
    const te_job *job;
    te_worker *worker;
    te_contraction_sizes sizes;
    unsigned rows, columns, reduced;
    te_box box;
    te_product product;
    te_runs runs; // unless it has none, they stand for the right operand
} te_contraction_task;

static inline int te_operand_of(const te_contraction_task *task, int which) {
    return task->job->kernel->instrs[task->sizes.dot].arg[which];
}

static inline const te_sweep *te_sweep_of(const te_contraction_task *task, int which) {
    return &task->job->code->sweeps.items[which];
}

static inline int te_batch_loop(const te_job *job) { return te_innermost(job->kernel->loops[TE_LOOP_PARALLEL]); }

static inline te_matrix te_packed_left(const te_contraction_task *task) {
    return (te_matrix){task->worker->scratch + task->sizes.right_bytes + task->sizes.left_tiles_bytes,
                       task->sizes.left_pitch, 1};
}

// The box's part of a load or store, as a matrix along two loops.
static inline te_matrix te_matrix_in_memory(const te_contraction_task *task, int instr, unsigned rows,
                                            unsigned columns) {
    const te_kernel *kernel = task->job->kernel;
    const te_view *view = &task->worker->accesses[kernel->instrs[instr].slot];
    unsigned loops = kernel->loops[TE_LOOP_PARALLEL] | rows | columns;
    return (te_matrix){(void *)te_view_at(view, task->box.start, loops, task->sizes.size),
                       view->stride[te_innermost(rows)], view->stride[te_innermost(columns)]};
}

// Runs a sweep over the box, with the value of `instr` in a matrix whose columns have stride 1. The matrices of a batch
// follow each other.
static inline void te_sweep_matrix(te_contraction_task *task, int which, int instr, te_matrix matrix, unsigned rows,
                                   unsigned columns) {
    te_layout layout;
    te_layout_clear(&layout, task->job->kernel);
    unsigned inner = te_bit(te_innermost(columns));
    int64_t run = te_layout_add(&layout, &task->box, inner, 1), bridge = task->job->contraction.bridge;
    te_layout_add(&layout, &task->box, columns & ~inner, bridge && columns == task->columns ? bridge : run);
    int64_t step = te_layout_add(&layout, &task->box, rows, matrix.row);
    if (task->job->contraction.is_series) te_layout_add(&layout, &task->box, te_bit(te_batch_loop(task->job)), step);
    te_worker_set_buffer(task->worker, instr, matrix.data, &layout);
    te_sweep_joined_rows(task->worker, te_sweep_of(task, which), &task->box);
}

// Where the tiles can store the box's results themselves, if there is no epilogue.
static inline bool te_find_plain_output(const te_contraction_task *task, te_matrix *out) {
    const te_kernel *kernel = task->job->kernel;
    int store = kernel->instr_count - 1;
    const te_instr *instr = &kernel->instrs[store];
    if (te_sweep_of(task, TE_SWEEP_EPILOGUE)->ports.count != 2 || instr->arg[0] != task->sizes.dot ||
        instr->type != kernel->instrs[task->sizes.dot].type ||
        task->product.columns != task->box.count[te_innermost(task->columns)] ||
        task->product.rows != task->box.count[te_innermost(task->rows)] || task->job->streams)
        return false;
    *out = te_matrix_in_memory(task, store, task->rows, task->columns);
    return out->column == 1;
}

// The box's part of a plain operand, once the box has moved on along `loop`. Empty past the end, or if it is scattered.
static inline te_region te_region_ahead(const te_contraction_task *task, int which, int loop) {
    const te_box *box = &task->box;
    const te_kernel *kernel = task->job->kernel;
    int64_t size = task->sizes.size;
    if (te_sweep_of(task, which)->ports.count || box->start[loop] + box->count[loop] == task->job->row[loop])
        return (te_region){};
    unsigned own = which == task->job->contraction.left ? task->rows : task->columns;
    te_matrix part = te_matrix_in_memory(task, te_operand_of(task, which), own, task->reduced);
    int64_t step = task->worker->accesses[kernel->instrs[te_operand_of(task, which)].slot].stride[loop];
    const char *data = (char *)part.data + step * box->count[loop] * size;
    int64_t lines = te_points(own, box->count);
    int64_t depth = step ? task->product.depth : 0;
    if (part.column == 1) return (te_region){data, depth ? lines : 0, depth * size, part.row * size};
    return (te_region){data, part.row == 1 ? depth : 0, lines * size, part.column * size};
}

// Takes the box's run of the batch.
void te_run_series(te_contraction_task *task);

#endif
