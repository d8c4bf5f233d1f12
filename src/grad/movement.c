// The gradients of views, and of ops that move elements.
#include "grad/backward.h"

#include <string.h>

enum { FEW_BLOCKS = 2, FEW_CHEAP_BLOCKS = 3 };

// A literal where the type has any, so that a back end can leave out the zeros in a sum of fields.
static te_node *zero_like(const te_node *x) {
    te_node *zero = te_node_cast(te_node_int(x, 0), x->dtype);
    if (zero && zero->kind == TE_NODE_NUMBER) zero->op = 1;
    return zero;
}

static te_node *zeros(const te_node *beside, const te_shape *shape) {
    return te_node_full(te_node_int(beside, 0), beside->dtype, shape);
}

// `x` among zeros, from `start` on along an axis of `size`. What does not fit is cut.
static te_node *placed(te_node *x, int axis, int64_t start, int64_t size) {
    if (x && x->shape.dim[axis] > size - start) x = te_node_slice(x, axis, 0, size - start, 1);
    return !x || x->shape.dim[axis] == size ? x : te_node_overlay(x, axis, start, size, zero_like(x));
}

static int64_t product(const te_shape *shape, int from, int to) {
    int64_t count = 1;
    for (int axis = from; axis < to; axis++) count *= shape->dim[axis];
    return count;
}

static te_node *summed(te_node *x, int axis) {
    return x ? te_node_cast(te_node_reduce(TE_OP_ADD, te_node_as_real(x), te_bit(axis), false), x->dtype) : nullptr;
}

// [before, positions, blocks, step, after], with block k of each position moved k positions on, and the blocks summed.
// Reversing the blocks lets the sum read the positions forwards, as a window does.
static te_node *sum_of_blocks(te_node *x) {
    if (!x) return nullptr;
    const int64_t *dim = x->shape.dim;
    int64_t blocks = dim[2];
    int64_t positions = dim[1] + blocks - 1;
    te_node *padded = placed(te_node_flip(x, 2), 1, blocks - 1, positions + blocks - 1);
    te_node *flat = te_node_reshape(padded, TE_SHAPE(dim[0], -1, dim[3], dim[4]));
    te_view skewed = {
        TE_SHAPE(dim[0], positions, blocks, dim[3], dim[4]), {0, 1, 1, 2, 3}, {1, blocks, blocks + 1, 1, 1}, {}};
    return flat ? summed(te_node_view(flat, &skewed), 2) : nullptr;
}

// [before, positions, taps, after], with the taps of position k moved k steps on, and the positions summed.
static te_node *sum_of_positions(te_node *x, int64_t step, int64_t size) {
    if (!x) return nullptr;
    const int64_t *dim = x->shape.dim;
    int64_t reach = (dim[1] - 1) * step;
    te_node *padded = placed(te_node_flip(x, 1), 2, reach, reach + size);
    te_node *flat = te_node_reshape(padded, TE_SHAPE(dim[0], -1, dim[3]));
    te_view skewed = {TE_SHAPE(dim[0], dim[1], size, dim[3]), {0, 1, 1, 2}, {1, reach + size + step, 1, 1}, {}};
    return flat ? summed(te_node_view(flat, &skewed), 1) : nullptr;
}

// The same for a few blocks, as a sum of padded slices, which fuses.
static te_node *sum_of_slices(te_node *x, int axis, int64_t step, int64_t blocks) {
    te_node *real = te_node_as_real(x), *sum = nullptr;
    for (int64_t block = 0; real && block < blocks; block++) {
        te_node *slice = placed(te_node_slice(real, axis + 1, block * step, (block + 1) * step, 1), axis + 1, 0, step);
        slice = placed(slice, axis, block, x->shape.dim[axis] + blocks - 1);
        if (!(sum = block ? te_node_add(sum, slice) : slice)) break;
    }
    return te_node_cast(sum, x->dtype);
}

// Makes one axis of `axis` and the next, in which element [a, b] is added at a * step + b.
static te_node *overlap_and_add(te_node *x, int axis, int64_t step, int64_t few_blocks) {
    if (!x) return nullptr;
    te_shape shape = x->shape;
    int64_t blocks = (shape.dim[axis + 1] + step - 1) / step;
    int64_t before = product(&shape, 0, axis), after = product(&shape, axis + 2, shape.rank);
    int64_t size = (shape.dim[axis] + blocks - 1) * step;
    if (blocks == 1) {
        x = placed(x, axis + 1, 0, step);
    } else if (blocks <= few_blocks) {
        x = sum_of_slices(x, axis, step, blocks);
    } else if (shape.dim[axis] < blocks) {
        x = sum_of_positions(te_node_reshape(x, TE_SHAPE(before, shape.dim[axis], -1, after)), step, size);
    } else {
        x = placed(x, axis + 1, 0, blocks * step);
        x = sum_of_blocks(te_node_reshape(x, TE_SHAPE(before, shape.dim[axis], blocks, step, after)));
    }
    shape.dim[axis] = size;
    memmove(shape.dim + axis + 1, shape.dim + axis + 2, (size_t)(--shape.rank - axis - 1) * sizeof(int64_t));
    return te_node_reshape(x, shape);
}

te_node *te_node_dilated(te_node *x, int axis, int64_t step, double zero) {
    if (!x || step == 1) return x;
    te_shape shape = x->shape;
    shape.dim[axis] *= step;
    te_shape apart = TE_SHAPE(product(&shape, 0, axis + 1) / step, 1, product(&shape, axis + 1, shape.rank));
    te_node *filler = te_node_cast(te_node_real(x, zero), x->dtype);
    return te_node_reshape(te_node_overlay(te_node_reshape(x, apart), 1, 0, step, filler), shape);
}

static bool comes_before(const te_view *view, int a, int b) {
    return view->source[a] != view->source[b] ? view->source[a] < view->source[b] : view->step[a] > view->step[b];
}

te_node *te_straighten_view(te_view *view, te_node *gradient) {
    te_view sorted = {.shape = {.rank = 0}};
    unsigned repeated = 0;
    for (int axis = 0; gradient && axis < view->shape.rank; axis++) {
        if (view->shape.dim[axis] == 1) continue;
        if (view->source[axis] == TE_NO_AXIS || view->step[axis] == 0) {
            repeated |= te_bit(axis);
            continue;
        }
        if (view->step[axis] < 0) {
            view->start[view->source[axis]] += view->step[axis] * (view->shape.dim[axis] - 1);
            view->step[axis] = -view->step[axis];
            gradient = te_node_flip(gradient, axis);
        }
        int place = sorted.shape.rank++;
        for (; place > 0 && comes_before(view, axis, sorted.source[place - 1]); place--)
            sorted.source[place] = sorted.source[place - 1];
        sorted.source[place] = axis;
    }
    if (!(gradient = repeated ? te_node_sum(gradient, repeated, true) : gradient)) return nullptr;
    te_view own = *view;
    bool is_in_order = true;
    for (int axis = 0; axis < (view->shape.rank = sorted.shape.rank); axis++) {
        int from = sorted.source[axis];
        view->shape.dim[axis] = sorted.shape.dim[axis] = own.shape.dim[from];
        view->source[axis] = own.source[from];
        view->step[axis] = own.step[from];
        sorted.step[axis] = 1;
        is_in_order &= axis == 0 || from > sorted.source[axis - 1];
    }
    return is_in_order ? te_node_reshape(gradient, sorted.shape) : te_node_view(gradient, &sorted);
}

// As that of a mean is.
static bool is_broadcast(const te_node *gradient) {
    for (int axis = 0; gradient && gradient->kind == TE_NODE_VIEW && axis < gradient->shape.rank; axis++)
        if (te_label(gradient->label[0], axis) == TE_NO_AXIS) return true;
    return false;
}

te_node *te_view_gradient(const te_node *source, te_view view, te_node *gradient) {
    int64_t few_blocks = is_broadcast(gradient) ? FEW_CHEAP_BLOCKS : FEW_BLOCKS;
    gradient = te_straighten_view(&view, gradient);
    te_shape shape = source->shape;
    for (int axis = 0; axis < shape.rank; axis++) shape.dim[axis] = 1;
    for (int axis = view.shape.rank - 1; gradient && axis >= 0; axis--) {
        bool shares_source = axis + 1 < view.shape.rank && view.source[axis] == view.source[axis + 1];
        gradient = shares_source ? overlap_and_add(gradient, axis, view.step[axis], few_blocks)
                                 : te_node_dilated(gradient, axis, view.step[axis], 0);
        if (gradient) shape.dim[view.source[axis]] = gradient->shape.dim[axis];
    }
    gradient = te_node_reshape(gradient, shape);
    for (int axis = 0; axis < shape.rank; axis++)
        gradient = placed(gradient, axis, view.start[axis], source->shape.dim[axis]);
    return gradient;
}

static te_node *pad_gradient(const te_node *node, int k, te_node *gradient) {
    int64_t start = node->params[0];
    if (k == 0) return te_node_slice(gradient, node->axis, start, start + node->in[0]->shape.dim[node->axis], 1);
    return te_node_overlay(te_node_zeros_like(node->in[0]), node->axis, start, node->shape.dim[node->axis], gradient);
}

// One index for each line is a mask, which fuses.
static te_node *take_gradient(const te_node *node, te_node *gradient) {
    te_shape shape = node->shape;
    int64_t size = shape.dim[node->axis] = node->in[0]->shape.dim[node->axis];
    if (node->shape.dim[node->axis] != 1)
        return te_node_scatter(TE_OP_ADD, zeros(node, &shape), node->in[1], gradient, node->axis);
    te_node *index = te_node_cast(node->in[1], TE_I64);
    index = te_node_where(te_node_with_int(TE_OP_LT, index, 0), te_node_with_int(TE_OP_ADD, index, size), index);
    return te_node_where(te_node_binary(TE_OP_EQ, te_node_positions(node->in[0], node->axis), index), gradient,
                         te_node_real(node, 0));
}

// Of the values that are set at one position, only the last counts.
static te_node *scatter_gradient(const te_node *node, int k, te_node *gradient) {
    te_node *index = node->in[2];
    int axis = node->axis;
    if (k == 0 && node->op == TE_OP_ADD) return gradient;
    if (k == 0) return te_node_scatter(TE_OP_SELECT, gradient, index, te_node_zeros_like(node->in[1]), axis);
    te_node *taken = te_node_take_along(gradient, index, axis);
    if (node->op == TE_OP_ADD) return taken;
    te_shape shape = index->shape;
    shape.dim[axis] = node->shape.dim[axis];
    te_node *turn = te_node_broadcast(te_node_positions(index, axis), &index->shape);
    te_node *unread = turn ? te_node_new(turn->graph, TE_NODE_BLANK, turn->dtype, &shape) : nullptr;
    te_node *last = te_node_scatter(TE_OP_SELECT, unread, index, turn, axis);
    return te_node_where(te_node_binary(TE_OP_EQ, te_node_take_along(last, index, axis), turn), taken,
                         te_node_real(node, 0));
}

static te_node *part_gradient(const te_node *node, te_node *gradient) {
    te_place place = {.shape = node->in[1]->shape, .offset = node->params[node->in[1]->shape.rank]};
    memcpy(place.stride, node->params, (size_t)place.shape.rank * sizeof(int64_t));
    return te_node_at(gradient, &place);
}

te_node *te_movement_gradient(te_node *node, int k, te_node *gradient) {
    switch (node->kind) {
    case TE_NODE_PAD: return pad_gradient(node, k, gradient);
    case TE_NODE_TAKE: return take_gradient(node, gradient);
    case TE_NODE_SCAN: return te_node_flip(te_node_cumsum(te_node_flip(gradient, node->axis), node->axis), node->axis);
    case TE_NODE_SCATTER: return scatter_gradient(node, k, gradient);
    case TE_NODE_UPDATE: return k == 0 ? gradient : part_gradient(node, gradient);
    default: return te_node_reshape(gradient, node->in[0]->shape);
    }
}
