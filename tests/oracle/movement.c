// Joining, padding, gathering and scattering.
#include "internal.h"

enum { OUT_OF_RANGE = -1 };

static oracle_ref integer(int64_t value) { return oracle_number(te_arg_int(value)); }

oracle_ref oracle_concat(size_t count, const oracle_ref parts[], int axis) {
    axis = oracle_axis(axis, parts[0]->shape.rank);
    te_shape across = oracle_with_dim(parts[0]->shape, axis, 0);
    te_dtype type = parts[0]->type;
    int64_t length = 0;
    for (size_t i = 0; i < count; i++) {
        oracle_require(oracle_same_shape(oracle_with_dim(parts[i]->shape, axis, 0), across));
        type = oracle_promote(type, parts[i]->type);
        length += parts[i]->shape.dim[axis];
    }
    oracle_ref result = oracle_new(type, oracle_with_dim(across, axis, length));
    int64_t start = 0;
    for (size_t i = 0; i < count; i++) {
        oracle_assign(oracle_slice(result, axis, start, start + parts[i]->shape.dim[axis]), parts[i]);
        start += parts[i]->shape.dim[axis];
    }
    return result;
}

oracle_ref oracle_stack(size_t count, const oracle_ref parts[], int axis) {
    oracle_ref *raised = oracle_alloc((int64_t)count, sizeof *raised);
    for (size_t i = 0; i < count; i++) raised[i] = oracle_unsqueeze(parts[i], axis);
    return oracle_concat(count, raised, axis);
}

oracle_ref oracle_pad(oracle_ref x, int axis, int64_t before, int64_t after, oracle_ref value) {
    axis = oracle_axis(axis, x->shape.rank);
    value = oracle_reshape(value, TE_SCALAR);
    oracle_ref front = oracle_full(x->type, oracle_with_dim(x->shape, axis, before), value);
    oracle_ref back = oracle_full(x->type, oracle_with_dim(x->shape, axis, after), value);
    return oracle_concat(3, (oracle_ref[]){front, x, back}, axis);
}

oracle_ref oracle_roll(oracle_ref x, int axis, int64_t shift) {
    int64_t size = x->shape.dim[oracle_axis(axis, x->shape.rank)];
    int64_t cut = size ? (size - shift % size) % size : 0;
    return oracle_concat(2, (oracle_ref[]){oracle_slice(x, axis, cut, size), oracle_slice(x, axis, 0, cut)}, axis);
}

static int64_t position_of(oracle_value index, int64_t size) {
    if (index.unknown || index.integer < -size || index.integer >= size) return OUT_OF_RANGE;
    return index.integer < 0 ? index.integer + size : index.integer;
}

static bool may_leave_range(oracle_ref index, int64_t size) {
    oracle_require(index->type != TE_BOOL && !oracle_is_float(index->type));
    for (int64_t i = 0; i < index->count; i++) {
        if (position_of(*index->at[i], size) == OUT_OF_RANGE) return true;
    }
    return false;
}

// Reads from a line whose elements are `stride` apart, starting at element `first` of `x`.
static oracle_value gathered(oracle_ref x, int64_t first, int64_t stride, int64_t size, oracle_value index) {
    int64_t position = position_of(index, size);
    if (index.unknown) return ORACLE_UNKNOWN;
    return position == OUT_OF_RANGE ? oracle_point(0) : *x->at[first + position * stride];
}

static te_shape taken_shape(te_shape x, te_shape index, int axis) {
    oracle_require(x.rank - 1 + index.rank <= TE_MAX_RANK);
    te_shape shape = {};
    for (int i = 0; i < x.rank; i++) {
        if (i != axis) shape.dim[shape.rank++] = x.dim[i];
        for (int j = 0; i == axis && j < index.rank; j++) shape.dim[shape.rank++] = index.dim[j];
    }
    return shape;
}

oracle_ref oracle_take(oracle_ref x, oracle_ref index, int axis) {
    axis = oracle_axis(axis, x->shape.rank);
    int64_t size = x->shape.dim[axis];
    int64_t inner = oracle_dense_stride(x->shape, axis);
    oracle_tensor *result = oracle_new(x->type, taken_shape(x->shape, index->shape, axis));
    result->may_fault = may_leave_range(index, size);
    for (int64_t i = 0; i < result->count; i++) {
        int64_t first = i / inner / index->count * size * inner + i % inner;
        *result->at[i] = gathered(x, first, inner, size, *index->at[i / inner % index->count]);
    }
    return result;
}

oracle_ref oracle_take_along(oracle_ref x, oracle_ref index, int axis) {
    axis = oracle_axis(axis, x->shape.rank);
    oracle_require(index->shape.rank == x->shape.rank);
    int64_t size = x->shape.dim[axis];
    te_shape shape = oracle_broadcast_shape(oracle_with_dim(x->shape, axis, 1), index->shape);
    oracle_tensor *result = oracle_new(x->type, shape);
    result->may_fault = may_leave_range(index, size);
    x = oracle_broadcast(x, oracle_with_dim(shape, axis, size));
    index = oracle_broadcast(index, shape);
    int64_t inner = oracle_dense_stride(shape, axis);
    for (int64_t i = 0; i < result->count; i++) {
        int64_t first = i / inner / shape.dim[axis] * size * inner + i % inner;
        *result->at[i] = gathered(x, first, inner, size, *index->at[i]);
    }
    return result;
}

// Each element of the result is a sum: of the old element and all values sent to it, or of the last of those alone.
static oracle_ref scatter(oracle_ref x, oracle_ref index, oracle_ref values, int axis, bool adds) {
    axis = oracle_axis(axis, x->shape.rank);
    int64_t size = x->shape.dim[axis];
    int64_t inner = oracle_dense_stride(x->shape, axis);
    values = oracle_full(x->type, taken_shape(x->shape, index->shape, axis), values);
    oracle_tensor *result = oracle_new(x->type, x->shape);
    result->may_fault = may_leave_range(index, size);
    oracle_summation *sums = oracle_alloc(x->count, sizeof *sums);
    for (int64_t i = 0; i < x->count; i++) {
        *result->at[i] = *x->at[i];
        sums[i].type = x->type;
        oracle_accumulate(&sums[i], 1, (const oracle_value *[]){x->at[i]});
    }
    bool unknown = false;
    for (int64_t i = 0; i < values->count; i++) {
        oracle_value where = *index->at[i / inner % index->count];
        unknown |= where.unknown;
        if (position_of(where, size) == OUT_OF_RANGE) continue;
        int64_t target = (i / inner / index->count * size + position_of(where, size)) * inner + i % inner;
        if (adds) oracle_accumulate(&sums[target], 1, (const oracle_value *[]){values->at[i]});
        *result->at[target] = adds ? oracle_total(&sums[target]) : *values->at[i];
    }
    for (int64_t i = 0; unknown && i < x->count; i++) *result->at[i] = ORACLE_UNKNOWN;
    return result;
}

oracle_ref oracle_index_add(oracle_ref x, oracle_ref index, oracle_ref values, int axis) {
    return scatter(x, index, values, axis, true);
}

oracle_ref oracle_index_set(oracle_ref x, oracle_ref index, oracle_ref values, int axis) {
    return scatter(x, index, values, axis, false);
}

// For each element of the last two axes, the diagonal that it is on.
static oracle_ref diagonals(oracle_ref x) {
    oracle_ref rows = oracle_arange(TE_I64, x->shape.dim[oracle_axis(-2, x->shape.rank)]);
    return oracle_sub(oracle_arange(TE_I64, x->shape.dim[x->shape.rank - 1]), oracle_unsqueeze(rows, 1));
}

oracle_ref oracle_tril(oracle_ref x, int64_t diagonal) {
    return oracle_where(oracle_le(diagonals(x), integer(diagonal)), x, oracle_zeros(x->type, TE_SCALAR));
}

oracle_ref oracle_triu(oracle_ref x, int64_t diagonal) {
    return oracle_where(oracle_ge(diagonals(x), integer(diagonal)), x, oracle_zeros(x->type, TE_SCALAR));
}

oracle_ref oracle_one_hot(oracle_ref index, int64_t classes, te_dtype type) {
    oracle_require(index->shape.rank < TE_MAX_RANK);
    te_shape shape = oracle_with_dim(index->shape, index->shape.rank, classes);
    shape.rank++;
    oracle_tensor *result = oracle_new(type, shape);
    result->may_fault = may_leave_range(index, classes);
    for (int64_t i = 0; i < result->count; i++) {
        oracle_value hot = *index->at[i / classes];
        if (!hot.unknown) hot = oracle_integer(position_of(hot, classes) == i % classes);
        *result->at[i] = oracle_convert(hot, TE_BOOL, type);
    }
    return result;
}
