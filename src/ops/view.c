// Views.
#include "ops/build.h"

#include <inttypes.h>
#include <string.h>
#include <tensorexpr/view.h>

// Leaves the sources and steps beyond the rank unset: clearing and copying a whole view takes as long as making a node.
static void start_view(te_view *view, const te_node *x) {
    view->shape = x->shape;
    memset(view->start, 0, sizeof view->start);
    for (int axis = 0; axis < x->shape.rank; axis++) {
        view->source[axis] = axis;
        view->step[axis] = 1;
    }
}

te_view te_view_identity(const te_node *x) {
    te_view view = {};
    start_view(&view, x);
    return view;
}

te_view te_view_of(const te_node *view) {
    te_view result = {.shape = view->shape};
    int rank = view->shape.rank;
    for (int axis = 0; axis < rank; axis++) {
        result.source[axis] = te_label(view->label[0], axis);
        result.step[axis] = view->params[axis];
    }
    for (int axis = 0; axis < view->param_count - rank; axis++) result.start[axis] = view->params[rank + axis];
    return result;
}

// A node that no variable has held may be bypassed: nobody can ask for its gradient.
static bool can_bypass(const te_node *x, te_node_kind kind) {
    return x->kind == kind && !(x->flags & TE_NODE_NAMED) && !x->buffer;
}

// Where each axis of the source of `inner` starts, for a view of `inner` from `start`.
static void compose_starts(int64_t composed[], const int64_t start[], const te_node *inner) {
    int rank = inner->shape.rank;
    for (int axis = rank; axis < inner->param_count; axis++) composed[axis - rank] = inner->params[axis];
    for (int axis = 0; axis < rank; axis++) {
        int source = te_label(inner->label[0], axis);
        if (source != TE_NO_AXIS) composed[source] += start[axis] * inner->params[axis];
    }
}

te_node *te_node_view(te_node *x, const te_view *view) {
    const te_node *inner = can_bypass(x, TE_NODE_VIEW) ? x : nullptr;
    if (inner) x = x->in[0];
    te_node *node = te_node_new(x->graph, TE_NODE_VIEW, x->dtype, &view->shape);
    if (!node) return nullptr;
    int rank = view->shape.rank;
    uint32_t labels = 0;
    for (int axis = 0; axis < rank; axis++) {
        int source = view->source[axis];
        // A step that is never taken could be of any size, and overflow.
        node->params[axis] = view->shape.dim[axis] <= 1 || source == TE_NO_AXIS ? 1 : view->step[axis];
        if (inner && source != TE_NO_AXIS) {
            node->params[axis] *= inner->params[source];
            source = te_label(inner->label[0], source);
        }
        labels |= te_labelled(axis, source);
    }
    node->label[0] = labels;
    node->param_count = (uint8_t)(rank + x->shape.rank);
    if (inner)
        compose_starts(node->params + rank, view->start, inner);
    else
        for (int axis = 0; axis < x->shape.rank; axis++) node->params[rank + axis] = view->start[axis];
    return te_node_link(node, x);
}

// Replaces a size of -1 by what the others leave of `count`.
static te_status infer_size(te_shape *shape, int64_t count) {
    int unknown = -1;
    for (int axis = 0; axis < shape->rank && axis < TE_MAX_RANK; axis++) {
        if (shape->dim[axis] != -1) continue;
        if (unknown >= 0) return te_fail(TE_ERR_SHAPE, "more than one size is -1");
        unknown = axis;
        shape->dim[axis] = 1;
    }
    int64_t known = 0;
    TE_TRY(te_shape_count(shape, &known));
    if (unknown >= 0 && known == 0) return te_fail(TE_ERR_SHAPE, "-1 beside a size of 0 could be any size");
    if (unknown >= 0) shape->dim[unknown] = count % known == 0 ? count / known : -1;
    return TE_OK;
}

te_node *te_node_reshape(te_node *x, te_shape shape) {
    if (!x || infer_size(&shape, x->count) != TE_OK) return nullptr;
    if (te_shape_equal(&shape, &x->shape)) return x;
    int64_t count = 0;
    if (te_shape_count(&shape, &count) != TE_OK || count != x->count)
        return te_node_fail(TE_ERR_SHAPE, "cannot reshape %s to %s", TE_NODE_TEXT(x),
                            te_type_text(x->dtype, &shape).text);
    if (can_bypass(x, TE_NODE_RESHAPE)) x = x->in[0];
    return te_node_link(te_node_new(x->graph, TE_NODE_RESHAPE, x->dtype, &shape), x);
}

static bool has_room_for_axis(const te_node *x) {
    if (x->shape.rank == TE_MAX_RANK) te_error_set(TE_ERR_SHAPE, "the rank would exceed %d", TE_MAX_RANK);
    return x->shape.rank < TE_MAX_RANK;
}

te_node *te_node_unsqueeze(te_node *x, int axis) {
    if (!x || !has_room_for_axis(x) || te_axis_resolve(&axis, x->shape.rank + 1) != TE_OK) return nullptr;
    return te_node_reshape(x, te_shape_inserted(x->shape, axis, 1));
}

static te_node *squeeze(te_node *x, int axis) {
    if (!te_node_has_axis(x, &axis)) return nullptr;
    if (x->shape.dim[axis] != 1)
        return te_node_fail(TE_ERR_SHAPE, "axis %d of %s does not have size 1", axis, TE_NODE_TEXT(x));
    te_shape shape = x->shape;
    for (shape.rank--; axis < shape.rank; axis++) shape.dim[axis] = shape.dim[axis + 1];
    return te_node_reshape(x, shape);
}

te_node *te_node_broadcast(te_node *x, const te_shape *shape) {
    int64_t count = 0;
    if (!x || te_shape_count(shape, &count) != TE_OK) return nullptr;
    if (te_shape_equal(shape, &x->shape)) return x;
    te_view view = {.shape = *shape};
    if (!te_shape_broadcast(&view.shape, &x->shape) || !te_shape_equal(&view.shape, shape))
        return te_node_fail(TE_ERR_SHAPE, "cannot broadcast %s to %s", TE_NODE_TEXT(x),
                            te_type_text(x->dtype, shape).text);
    for (int axis = 0; axis < shape->rank; axis++) {
        int source = axis - (shape->rank - x->shape.rank);
        view.source[axis] = source >= 0 && x->shape.dim[source] == shape->dim[axis] ? source : TE_NO_AXIS;
        view.step[axis] = 1;
    }
    return te_node_view(x, &view);
}

te_node *te_node_permute(te_node *x, const te_axes *order) {
    unsigned named = 0;
    if (!x || te_axes_resolve(order, x->shape.rank, &named) != TE_OK) return nullptr;
    if (order->count != x->shape.rank)
        return te_node_fail(TE_ERR_ARGUMENT, "the order does not name each axis of %s", TE_NODE_TEXT(x));
    te_view view;
    start_view(&view, x);
    for (int axis = 0; axis < x->shape.rank; axis++) {
        view.source[axis] = order->axis[axis] + (order->axis[axis] < 0 ? x->shape.rank : 0);
        view.shape.dim[axis] = x->shape.dim[view.source[axis]];
    }
    return te_node_view(x, &view);
}

te_node *te_node_transpose(te_node *x) {
    if (!x) return nullptr;
    int rank = x->shape.rank;
    if (rank < 2) return te_node_fail(TE_ERR_SHAPE, "%s has fewer than two axes", TE_NODE_TEXT(x));
    te_axes order = {.count = rank};
    for (int axis = 0; axis < rank; axis++) order.axis[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    return te_node_permute(x, &order);
}

te_node *te_node_flip(te_node *x, int axis) {
    if (!te_node_has_axis(x, &axis)) return nullptr;
    te_view view;
    start_view(&view, x);
    view.start[axis] = x->count ? x->shape.dim[axis] - 1 : 0;
    view.step[axis] = -1;
    return te_node_view(x, &view);
}

static int64_t clamped_bound(int64_t bound, int64_t size) {
    if (bound < 0) return bound < -size ? 0 : bound + size;
    return bound > size ? size : bound;
}

te_node *te_node_slice(te_node *x, int axis, int64_t start, int64_t stop, int64_t step) {
    if (!te_node_has_axis(x, &axis)) return nullptr;
    if (step < 1) return te_node_fail(TE_ERR_ARGUMENT, "step %" PRId64 " is below 1", step);
    start = clamped_bound(start, x->shape.dim[axis]);
    stop = clamped_bound(stop, x->shape.dim[axis]);
    te_view view;
    start_view(&view, x);
    view.shape.dim[axis] = stop > start ? (stop - start - 1) / step + 1 : 0;
    view.start[axis] = stop > start ? start : 0;
    view.step[axis] = step;
    return te_node_view(x, &view);
}

te_node *te_node_window(te_node *x, int axis, int64_t size, int64_t step) {
    if (!te_node_has_axis(x, &axis) || !has_room_for_axis(x)) return nullptr;
    if (size < 0 || step < 1)
        return te_node_fail(TE_ERR_ARGUMENT, "windows of size %" PRId64 " and step %" PRId64, size, step);
    if (size > x->shape.dim[axis])
        return te_node_fail(TE_ERR_SHAPE, "a window of %" PRId64 " exceeds axis %d of %s", size, axis, TE_NODE_TEXT(x));
    te_view view;
    start_view(&view, x);
    int last = view.shape.rank++;
    view.shape.dim[axis] = (x->shape.dim[axis] - size) / step + 1;
    view.step[axis] = step;
    view.shape.dim[last] = size;
    view.source[last] = axis;
    view.step[last] = 1;
    return te_node_view(x, &view);
}

te_node *te_call_use_chain(te_call *call, te_tensor *x) {
    if (!te_call_admit(call, x)) return nullptr;
    return x->base ? x->node : te_node_like(x->node, TE_NODE_BLANK, x->node->dtype);
}

te_tensor *te_reshape(te_tensor *x, te_shape shape) {
    te_call call = {.name = __func__};
    return te_call_end_view(&call, te_node_reshape(te_call_use_chain(&call, x), shape), x);
}

te_tensor *te_unsqueeze(te_tensor *x, int axis) {
    te_call call = {.name = __func__};
    return te_call_end_view(&call, te_node_unsqueeze(te_call_use_chain(&call, x), axis), x);
}

te_tensor *te_squeeze(te_tensor *x, int axis) {
    te_call call = {.name = __func__};
    return te_call_end_view(&call, squeeze(te_call_use_chain(&call, x), axis), x);
}

te_tensor *te_broadcast(te_tensor *x, te_shape shape) {
    te_call call = {.name = __func__};
    return te_call_end_view(&call, te_node_broadcast(te_call_use_chain(&call, x), &shape), x);
}

te_tensor *te_transpose(te_tensor *x) {
    te_call call = {.name = __func__};
    return te_call_end_view(&call, te_node_transpose(te_call_use_chain(&call, x)), x);
}

te_tensor *te_permute(te_tensor *x, te_axes order) {
    te_call call = {.name = __func__};
    return te_call_end_view(&call, te_node_permute(te_call_use_chain(&call, x), &order), x);
}

te_tensor *te_flip(te_tensor *x, int axis) {
    te_call call = {.name = __func__};
    return te_call_end_view(&call, te_node_flip(te_call_use_chain(&call, x), axis), x);
}

te_tensor *te_slice(te_tensor *x, int axis, int64_t start, int64_t stop) {
    te_call call = {.name = __func__};
    return te_call_end_view(&call, te_node_slice(te_call_use_chain(&call, x), axis, start, stop, 1), x);
}

te_tensor *te_slice_by(te_tensor *x, int axis, int64_t start, int64_t stop, int64_t step) {
    te_call call = {.name = __func__};
    return te_call_end_view(&call, te_node_slice(te_call_use_chain(&call, x), axis, start, stop, step), x);
}

te_tensor *te_window(te_tensor *x, int axis, int64_t size, int64_t step) {
    te_call call = {.name = __func__};
    return te_call_end_view(&call, te_node_window(te_call_use_chain(&call, x), axis, size, step), x);
}
