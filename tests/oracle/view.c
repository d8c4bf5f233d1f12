// Views, which point at the elements of their base, and assignment.
#include "internal.h"

#include <stdlib.h>
#include <string.h>

// A shape and strides over the row-major elements of some tensor.
typedef struct {
    te_shape shape;
    int64_t stride[TE_MAX_RANK];
    int64_t first;
} layout;

static layout layout_of(oracle_ref x) {
    layout dense = {.shape = x->shape};
    for (int i = 0; i < x->shape.rank; i++) dense.stride[i] = oracle_dense_stride(x->shape, i);
    return dense;
}

static oracle_ref view(oracle_ref x, layout l) { return oracle_strided(x, l.shape, l.stride, l.first); }

oracle_ref oracle_strided(oracle_ref x, te_shape shape, const int64_t strides[], int64_t first) {
    oracle_tensor *result = oracle_new_view(x->type, shape);
    int64_t index[TE_MAX_RANK] = {};
    for (int64_t i = 0; i < result->count; i++, oracle_step(index, shape)) {
        int64_t source = first;
        for (int axis = 0; axis < shape.rank; axis++) source += index[axis] * strides[axis];
        oracle_require(source >= 0 && source < x->count);
        result->at[i] = x->at[source];
    }
    return result;
}

oracle_ref oracle_reshape(oracle_ref x, te_shape shape) {
    for (int i = 0; i < shape.rank; i++) {
        if (shape.dim[i] != -1) continue;
        int64_t rest = oracle_count(oracle_with_dim(shape, i, 1));
        oracle_require(rest > 0);
        shape.dim[i] = rest > 0 ? x->count / rest : 0;
    }
    oracle_require(oracle_count(shape) == x->count);
    oracle_tensor *result = oracle_alloc(1, sizeof *result);
    *result = (oracle_tensor){.type = x->type, .shape = shape, .count = x->count, .at = x->at};
    return result;
}

oracle_ref oracle_unsqueeze(oracle_ref x, int axis) {
    oracle_require(x->shape.rank < TE_MAX_RANK);
    te_shape shape = {.rank = x->shape.rank + 1};
    axis = oracle_axis(axis, shape.rank);
    for (int i = 0; i < shape.rank; i++) shape.dim[i] = i == axis ? 1 : x->shape.dim[i - (i > axis)];
    return oracle_reshape(x, shape);
}

oracle_ref oracle_squeeze(oracle_ref x, int axis) {
    axis = oracle_axis(axis, x->shape.rank);
    oracle_require(x->shape.dim[axis] == 1);
    te_shape shape = {.rank = x->shape.rank - 1};
    for (int i = 0; i < shape.rank; i++) shape.dim[i] = x->shape.dim[i + (i >= axis)];
    return oracle_reshape(x, shape);
}

oracle_ref oracle_broadcast(oracle_ref x, te_shape shape) {
    oracle_require(oracle_broadcasts_to(x->shape, shape));
    layout l = {.shape = shape};
    int added = shape.rank - x->shape.rank;
    for (int i = 0; i < x->shape.rank; i++) l.stride[added + i] = x->shape.dim[i] == 1 ? 0 : layout_of(x).stride[i];
    return view(x, l);
}

oracle_ref oracle_permute(oracle_ref x, te_axes order) {
    oracle_require(order.count == x->shape.rank);
    layout l = layout_of(x);
    bool used[TE_MAX_RANK] = {false};
    for (int i = 0; i < order.count; i++) {
        int source = oracle_axis(order.axis[i], order.count);
        oracle_require(!used[source]);
        used[source] = true;
        l.shape.dim[i] = x->shape.dim[source];
        l.stride[i] = oracle_dense_stride(x->shape, source);
    }
    return view(x, l);
}

oracle_ref oracle_axis_last(oracle_ref x, int axis) {
    te_axes order = {.count = x->shape.rank};
    axis = oracle_axis(axis, order.count);
    for (int i = 0; i < order.count; i++) order.axis[i] = i == order.count - 1 ? axis : i + (i >= axis);
    return oracle_permute(x, order);
}

oracle_ref oracle_transpose(oracle_ref x) { return oracle_axis_last(x, -2); }

oracle_ref oracle_flip(oracle_ref x, int axis) {
    axis = oracle_axis(axis, x->shape.rank);
    layout l = layout_of(x);
    l.first = (l.shape.dim[axis] - 1) * l.stride[axis];
    l.stride[axis] *= -1;
    return view(x, l);
}

static int64_t python_bound(int64_t bound, int64_t size) {
    if (bound < 0) bound += size;
    return bound < 0 ? 0 : bound > size ? size : bound;
}

oracle_ref oracle_slice_by(oracle_ref x, int axis, int64_t start, int64_t stop, int64_t step) {
    oracle_require(step >= 1);
    axis = oracle_axis(axis, x->shape.rank);
    layout l = layout_of(x);
    start = python_bound(start, l.shape.dim[axis]);
    stop = python_bound(stop, l.shape.dim[axis]);
    l.shape.dim[axis] = stop > start ? (stop - start + step - 1) / step : 0;
    l.first = start * l.stride[axis];
    l.stride[axis] *= step;
    return view(x, l);
}

oracle_ref oracle_slice(oracle_ref x, int axis, int64_t start, int64_t stop) {
    return oracle_slice_by(x, axis, start, stop, 1);
}

oracle_ref oracle_window(oracle_ref x, int axis, int64_t size, int64_t step) {
    axis = oracle_axis(axis, x->shape.rank);
    oracle_require(x->shape.rank < TE_MAX_RANK && size >= 1 && size <= x->shape.dim[axis] && step >= 1);
    layout l = layout_of(x);
    l.shape.dim[l.shape.rank] = size;
    l.stride[l.shape.rank++] = l.stride[axis];
    l.shape.dim[axis] = (l.shape.dim[axis] - size) / step + 1;
    l.stride[axis] *= step;
    return view(x, l);
}

static int by_address(const void *a, const void *b) {
    const oracle_value *x = *(oracle_value *const *)a;
    const oracle_value *y = *(oracle_value *const *)b;
    return (x > y) - (x < y);
}

bool oracle_repeats_elements(oracle_ref x) {
    oracle_value **sorted = oracle_alloc(x->count, sizeof *sorted);
    memcpy(sorted, x->at, (size_t)x->count * sizeof *sorted);
    qsort(sorted, (size_t)x->count, sizeof *sorted, by_address);
    for (int64_t i = 1; i < x->count; i++) {
        if (sorted[i] == sorted[i - 1]) return true;
    }
    return false;
}

void oracle_assign(oracle_ref target, oracle_ref value) {
    oracle_ref snapshot = oracle_full(target->type, target->shape, value);
    for (int64_t i = 0; i < target->count; i++) *target->at[i] = *snapshot->at[i];
}
