// Batches of small products. Setting up one would take longer than multiplying it, so a task takes a *series* of them:
// each sweep runs once over them all, and the register tiles only step from one to the next.
#include "backend_cpu/contract_task.h"

#include <string.h>

// A matrix for each product, `step` elements apart.
typedef struct {
    te_matrix first;
    int64_t step;
} series;

static int64_t length_of(const te_contraction_task *task) { return task->box.count[te_batch_loop(task->job)]; }

static te_matrix member(const te_contraction_task *task, series all, int64_t index) {
    all.first.data = (char *)all.first.data + index * all.step * task->sizes.size;
    return all.first;
}

static int64_t step_in_memory(const te_contraction_task *task, int instr) {
    return task->worker->accesses[task->job->kernel->instrs[instr].slot].stride[te_batch_loop(task->job)];
}

// Private memory holds the right operands, the left ones and the sums.
static series buffer_at(const te_contraction_task *task, int64_t bytes_before, int64_t rows, int64_t pitch) {
    return (series){{task->worker->scratch + task->job->block[te_batch_loop(task->job)] * bytes_before, pitch, 1},
                    rows * pitch};
}

static series operands(te_contraction_task *task, int which, bool is_in_place, series buffer, unsigned rows,
                       unsigned columns) {
    int instr = te_operand_of(task, which);
    if (te_sweep_of(task, which)->ports.count) {
        te_sweep_matrix(task, which, instr, buffer.first, rows, columns);
        return buffer;
    }
    series given = {te_matrix_in_memory(task, instr, rows, columns), step_in_memory(task, instr)};
    if (is_in_place) return given;
    te_copy_routine *copy = te_copy_routine_for(task->job->machine, task->sizes.size);
    int64_t height = te_points(rows, task->box.count), width = te_points(columns, task->box.count);
    for (int64_t i = 0; i < length_of(task); i++) copy(member(task, buffer, i), member(task, given, i), height, width);
    return buffer;
}

// The tiles read whole registers, and stray bits in the buffer could be slow denormals.
static series right_operands(te_contraction_task *task) {
    const te_contraction *plan = &task->job->contraction;
    const te_contraction_sizes *sizes = &task->sizes;
    bool is_in_place = plan->reads_right_in_place && te_can_read_registers(task->worker, sizes, &task->box);
    if (!is_in_place && task->worker->packed == TE_NONE) {
        memset(task->worker->scratch, 0, (size_t)(task->job->block[te_batch_loop(task->job)] * sizes->right_bytes));
        task->worker->packed = 0;
    }
    return operands(task, plan->right, is_in_place, buffer_at(task, 0, sizes->depth, sizes->pitch), task->reduced,
                    task->columns);
}

void te_run_series(te_contraction_task *task) {
    const te_job *job = task->job;
    const te_contraction_sizes *sizes = &task->sizes;
    te_box_select(&task->box, job, task->rows | task->reduced, 0);
    te_product *product = &task->product;
    *product = (te_product){
        .rows = sizes->strip, .depth = sizes->depth, .columns = product->columns, .right_panel = sizes->panel};
    series right = right_operands(task);
    series left =
        operands(task, job->contraction.left, job->contraction.reads_left_in_place,
                 buffer_at(task, sizes->right_bytes, sizes->strip, sizes->left_pitch), task->rows, task->reduced);
    series sums = buffer_at(task, sizes->right_bytes + sizes->left_bytes, sizes->strip, sizes->pitch);
    te_matrix out;
    if ((product->is_exact = te_find_plain_output(task, &out)))
        sums = (series){out, step_in_memory(task, job->kernel->instr_count - 1)};
    product->right_step = right.first.row;
    product->out_row = sums.first.row;
    int64_t bytes_ahead[2] = {};
    for (int which = 0; which < 2 && job->contraction.prefetches_batch; which++) {
        product->next[which] = te_region_ahead(task, which, te_batch_loop(job));
        if (product->next[which].runs)
            bytes_ahead[which] = step_in_memory(task, te_operand_of(task, which)) * sizes->size;
    }
    te_multiply_routine *multiply = job->machine->isa->multiply[job->kernel->instrs[sizes->dot].type];
    for (int64_t i = 0; i < length_of(task); i++) {
        product->left = member(task, left, i);
        product->right = member(task, right, i).data;
        product->out = member(task, sums, i).data;
        multiply(product);
        for (int which = 0; which < 2; which++)
            if (bytes_ahead[which]) product->next[which].data += bytes_ahead[which];
    }
    if (!product->is_exact) te_sweep_matrix(task, TE_SWEEP_EPILOGUE, sizes->dot, sums.first, task->rows, task->columns);
}
