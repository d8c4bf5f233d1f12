#include "backend_cpu/contract_tiles.h"

static te_tiles *right_tiles(const te_contraction_task *task) { return (te_tiles *)task->worker->scratch; }

static te_tiles *left_tiles(const te_contraction_task *task) {
    return (te_tiles *)(task->worker->scratch + task->sizes.right_bytes);
}

static te_tiles *started(const te_contraction_task *task, te_tiles *tiles) {
    tiles->steps = te_divide_up(task->product.depth * task->job->contraction.unit->element_bytes, TE_TILED_BYTES);
    tiles->least = UINT16_MAX;
    return tiles;
}

// The box's part of an operand, if that is a plain matrix of the unit's type whose rows lie along `columns`. Else its
// data is NULL.
static te_matrix narrow_matrix(const te_contraction_task *task, int which, unsigned rows, unsigned columns) {
    const te_kernel *kernel = task->job->kernel;
    const te_instr *load = &kernel->instrs[te_operand_of(task, which)];
    if (!te_is_plain_load(load) || load->type != kernel->instrs[task->sizes.dot].slot) return (te_matrix){};
    const te_access *access = &kernel->accesses[load->slot];
    const te_view *view = &task->worker->accesses[load->slot];
    if (view->stride[te_innermost(columns)] != 1 || !te_is_seamless(access, rows, task->job->row) ||
        !te_is_seamless(access, columns, task->job->row))
        return (te_matrix){};
    int64_t at = te_view_at(view, task->box.start, access->moves, task->job->contraction.unit->element_bytes);
    return (te_matrix){(void *)at, view->stride[te_innermost(rows)], 1};
}

static void compute_slice(te_contraction_task *task, int64_t first_column, int64_t first_depth) {
    int which = task->job->contraction.right;
    te_slice_to_narrow slice = {.elements = {te_packed_left(task).data, task->sizes.slice_pitch, 1},
                                .first_line = first_column,
                                .lines = te_points(task->columns, task->box.count),
                                .first_depth = first_depth,
                                .depth = te_points(task->reduced, task->box.count)};
    te_sweep_matrix(task, which, te_operand_of(task, which), slice.elements, task->reduced, task->columns);
    task->job->contraction.unit->narrow_right(right_tiles(task), &slice);
}

static void compute_slices(te_contraction_task *task, unsigned sliced) {
    int loop = te_innermost(sliced);
    int64_t start = task->box.start[loop], count = task->box.count[loop];
    for (int64_t done = 0; done < count; done += TE_NARROWED_SLICE) {
        task->box.start[loop] = start + done;
        task->box.count[loop] = te_min64(TE_NARROWED_SLICE, count - done);
        compute_slice(task, sliced & task->columns ? done : 0, sliced & task->columns ? 0 : done);
    }
    task->box.start[loop] = start;
    task->box.count[loop] = count;
}

// One step of the tiles at a time, so that each row is read as one run.
static void load_slices(const te_contraction_task *task, te_matrix right) {
    const te_matrix_unit *unit = task->job->contraction.unit;
    int64_t step = TE_TILED_BYTES / unit->element_bytes;
    te_slice_to_narrow slice = {right, .lines = task->product.columns, .is_narrow = true, .rows_ahead = step};
    for (; slice.first_depth < task->product.depth; slice.first_depth += step) {
        slice.elements = te_submatrix(right, slice.first_depth, 0, unit->element_bytes);
        slice.depth = te_min64(step, task->product.depth - slice.first_depth);
        unit->narrow_right(right_tiles(task), &slice);
    }
}

void te_narrow_right(te_contraction_task *task, int64_t name) {
    const te_contraction *plan = &task->job->contraction;
    if (task->worker->packed == name) return;
    task->worker->packed = name;
    started(task, right_tiles(task));
    te_matrix right = narrow_matrix(task, plan->right, task->reduced, task->columns);
    if (right.data)
        load_slices(task, right);
    else if (plan->sliced)
        compute_slices(task, plan->sliced);
    else
        compute_slice(task, 0, 0);
}

void te_narrow_left(te_contraction_task *task) {
    int which = task->job->contraction.left;
    te_matrix left = narrow_matrix(task, which, task->rows, task->reduced);
    te_slice_to_narrow slice = {left.data ? left : te_packed_left(task), .lines = task->product.rows,
                                .depth = task->product.depth, .is_narrow = left.data};
    if (!left.data) te_sweep_matrix(task, which, te_operand_of(task, which), slice.elements, task->rows, task->reduced);
    task->job->contraction.unit->narrow_left(started(task, left_tiles(task)), &slice);
}

void te_multiply_tiles(te_contraction_task *task) {
    const te_contraction *plan = &task->job->contraction;
    te_product *product = &task->product;
    te_matrix left = narrow_matrix(task, plan->left, task->rows, task->reduced);
    int64_t size = plan->unit->element_bytes;
    if (left.data)
        product->next[0] = (te_region){te_submatrix(left, product->rows, 0, size).data, product->rows,
                                       product->depth * size, left.row * size};
    plan->unit->multiply(product, left_tiles(task), right_tiles(task));
}
