// Views.
#include "ops/build.h"

#include <inttypes.h>
#include <tensorexpr/view.h>

te_view te_view_identity(const te_node *x) {
    te_view view = {.shape = x->shape};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        view.source[axis] = axis;
        view.step[axis] = 1;
    }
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

static te_view composed(te_view outer, const te_view *inner) {
    te_view result = outer;
    for (int axis = 0; axis < TE_MAX_RANK; axis++) result.start[axis] = inner->start[axis];
    for (int axis = 0; axis < inner->shape.rank; axis++)
        if (inner->source[axis] != TE_NO_AXIS)
            result.start[inner->source[axis]] += outer.start[axis] * inner->step[axis];
    for (int axis = 0; axis < outer.shape.rank; axis++) {
        if (outer.source[axis] == TE_NO_AXIS) continue;
        result.source[axis] = inner->source[outer.source[axis]];
        result.step[axis] *= inner->step[outer.source[axis]];
    }
    return result;
}

te_node *te_node_view(te_node *x, te_view view) {
    // A step that is never taken could be of any size, and overflow.
    for (int axis = 0; axis < view.shape.rank; axis++)
        if (view.shape.dim[axis] <= 1 || view.source[axis] == TE_NO_AXIS) view.step[axis] = 1;
    if (can_bypass(x, TE_NODE_VIEW)) {
        te_view inner = te_view_of(x);
        view = composed(view, &inner);
        x = x->in[0];
    }
    te_node *node = te_node_new(x->graph, TE_NODE_VIEW, x->dtype, &view.shape);
    if (!node) return NULL;
    for (int axis = 0; axis < view.shape.rank; axis++) {
        node->label[0] |= te_labelled(axis, view.source[axis]);
        node->params[node->param_count++] = view.step[axis];
    }
    for (int axis = 0; axis < x->shape.rank; axis++) node->params[node->param_count++] = view.start[axis];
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
    if (!x || infer_size(&shape, x->count) != TE_OK) return NULL;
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
    if (!x || !has_room_for_axis(x) || te_axis_resolve(&axis, x->shape.rank + 1) != TE_OK) return NULL;
    return te_node_reshape(x, te_shape_inserted(x->shape, axis, 1));
}

static te_node *squeeze(te_node *x, int axis) {
    if (!te_node_has_axis(x, &axis)) return NULL;
    if (x->shape.dim[axis] != 1)
        return te_node_fail(TE_ERR_SHAPE, "axis %d of %s does not have size 1", axis, TE_NODE_TEXT(x));
    te_shape shape = x->shape;
    for (shape.rank--; axis < shape.rank; axis++) shape.dim[axis] = shape.dim[axis + 1];
    return te_node_reshape(x, shape);
}

te_node *te_node_broadcast(te_node *x, const te_shape *shape) {
    int64_t count = 0;
    if (!x || te_shape_count(shape, &count) != TE_OK) return NULL;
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
    return te_node_view(x, view);
}

te_node *te_node_permute(te_node *x, const te_axes *order) {
    unsigned named = 0;
    if (!x || te_axes_resolve(order, x->shape.rank, &named) != TE_OK) return NULL;
    if (order->count != x->shape.rank)
        return te_node_fail(TE_ERR_ARGUMENT, "the order does not name each axis of %s", TE_NODE_TEXT(x));
    te_view view = te_view_identity(x);
    for (int axis = 0; axis < x->shape.rank; axis++) {
        view.source[axis] = order->axis[axis] + (order->axis[axis] < 0 ? x->shape.rank : 0);
        view.shape.dim[axis] = x->shape.dim[view.source[axis]];
    }
    return te_node_view(x, view);
}

te_node *te_node_transpose(te_node *x) {
    if (!x) return NULL;
    int rank = x->shape.rank;
    if (rank < 2) return te_node_fail(TE_ERR_SHAPE, "%s has fewer than two axes", TE_NODE_TEXT(x));
    te_axes order = {.count = rank};
    for (int axis = 0; axis < rank; axis++) order.axis[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    return te_node_permute(x, &order);
}

te_node *te_node_flip(te_node *x, int axis) {
    if (!te_node_has_axis(x, &axis)) return NULL;
    te_view view = te_view_identity(x);
    view.start[axis] = x->count ? x->shape.dim[axis] - 1 : 0;
    view.step[axis] = -1;
    return te_node_view(x, view);
}

static int64_t clamped_bound(int64_t bound, int64_t size) {
    if (bound < 0) return bound < -size ? 0 : bound + size;
    return bound > size ? size : bound;
}

te_node *te_node_slice(te_node *x, int axis, int64_t start, int64_t stop, int64_t step) {
    if (!te_node_has_axis(x, &axis)) return NULL;
    if (step < 1) return te_node_fail(TE_ERR_ARGUMENT, "step %" PRId64 " is below 1", step);
    start = clamped_bound(start, x->shape.dim[axis]);
    stop = clamped_bound(stop, x->shape.dim[axis]);
    te_view view = te_view_identity(x);
    view.shape.dim[axis] = stop > start ? (stop - start - 1) / step + 1 : 0;
    view.start[axis] = stop > start ? start : 0;
    view.step[axis] = step;
    return te_node_view(x, view);
}

te_node *te_node_window(te_node *x, int axis, int64_t size, int64_t step) {
    if (!te_node_has_axis(x, &axis) || !has_room_for_axis(x)) return NULL;
    if (size < 0 || step < 1)
        return te_node_fail(TE_ERR_ARGUMENT, "windows of size %" PRId64 " and step %" PRId64, size, step);
    if (size > x->shape.dim[axis])
        return te_node_fail(TE_ERR_SHAPE, "a window of %" PRId64 " exceeds axis %d of %s", size, axis, TE_NODE_TEXT(x));
    te_view view = te_view_identity(x);
    int last = view.shape.rank++;
    view.shape.dim[axis] = (x->shape.dim[axis] - size) / step + 1;
    view.step[axis] = step;
    view.shape.dim[last] = size;
    view.source[last] = axis;
    view.step[last] = 1;
    return te_node_view(x, view);
}

te_node *te_call_use_chain(te_call *call, te_tensor *x) {
    if (!te_call_admit(call, x)) return NULL;
    return x->base ? x->node : te_node_new(call->graph, TE_NODE_BLANK, x->node->dtype, &x->node->shape);
}

static te_call view_call(const char *name, te_tensor *x) {
    te_call call = {.name = name};
    call.x = te_call_use_chain(&call, x);
    return call;
}

te_tensor *te_reshape(te_tensor *x, te_shape shape) {
    te_call call = view_call(__func__, x);
    return te_call_end_view(&call, te_node_reshape(call.x, shape), x);
}

te_tensor *te_unsqueeze(te_tensor *x, int axis) {
    te_call call = view_call(__func__, x);
    return te_call_end_view(&call, te_node_unsqueeze(call.x, axis), x);
}

te_tensor *te_squeeze(te_tensor *x, int axis) {
    te_call call = view_call(__func__, x);
    return te_call_end_view(&call, squeeze(call.x, axis), x);
}

te_tensor *te_broadcast(te_tensor *x, te_shape shape) {
    te_call call = view_call(__func__, x);
    return te_call_end_view(&call, te_node_broadcast(call.x, &shape), x);
}

te_tensor *te_transpose(te_tensor *x) {
    te_call call = view_call(__func__, x);
    return te_call_end_view(&call, te_node_transpose(call.x), x);
}

te_tensor *te_permute(te_tensor *x, te_axes order) {
    te_call call = view_call(__func__, x);
    return te_call_end_view(&call, te_node_permute(call.x, &order), x);
}

te_tensor *te_flip(te_tensor *x, int axis) {
    te_call call = view_call(__func__, x);
    return te_call_end_view(&call, te_node_flip(call.x, axis), x);
}

te_tensor *te_slice(te_tensor *x, int axis, int64_t start, int64_t stop) {
    te_call call = view_call(__func__, x);
    return te_call_end_view(&call, te_node_slice(call.x, axis, start, stop, 1), x);
}

te_tensor *te_slice_by(te_tensor *x, int axis, int64_t start, int64_t stop, int64_t step) {
    te_call call = view_call(__func__, x);
    return te_call_end_view(&call, te_node_slice(call.x, axis, start, stop, step), x);
}

te_tensor *te_window(te_tensor *x, int axis, int64_t size, int64_t step) {
    te_call call = view_call(__func__, x);
    return te_call_end_view(&call, te_node_window(call.x, axis, size, step), x);
}
