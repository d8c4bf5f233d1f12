#include "base/shape.h"

#include "base/bits.h"
#include "base/dtype.h"

#include <inttypes.h>
#include <stdckdint.h>
#include <stdio.h>

te_status te_shape_count(const te_shape *shape, int64_t *count) {
    if (shape->rank < 0 || shape->rank > TE_MAX_RANK)
        return te_fail(TE_ERR_SHAPE, "rank %d is not between 0 and %d", shape->rank, TE_MAX_RANK);
    int64_t product = 1;
    bool is_empty = false;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t size = shape->dim[axis];
        if (size < 0) return te_fail(TE_ERR_SHAPE, "negative size %" PRId64, size);
        is_empty |= size == 0;
        if (size > 0 && (ckd_mul(&product, product, size) || product > TE_MAX_ELEMENTS))
            return te_fail(TE_ERR_LIMIT, "more than 2^56 elements");
    }
    *count = is_empty ? 0 : product;
    return TE_OK;
}

bool te_shape_equal(const te_shape *a, const te_shape *b) {
    if (a->rank != b->rank) return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->dim[axis] != b->dim[axis]) return false;
    return true;
}

bool te_shape_broadcast(te_shape *shape, const te_shape *other) {
    int added = other->rank - shape->rank;
    if (added > 0) {
        shape->rank = other->rank;
        for (int axis = shape->rank - 1; axis >= 0; axis--)
            shape->dim[axis] = axis < added ? 1 : shape->dim[axis - added];
    }
    int64_t *sizes = shape->dim + shape->rank - other->rank;
    for (int axis = 0; axis < other->rank; axis++) {
        if (sizes[axis] == 1) sizes[axis] = other->dim[axis];
        if (other->dim[axis] != 1 && other->dim[axis] != sizes[axis]) return false;
    }
    return true;
}

void te_shape_strides(const te_shape *shape, int64_t strides[TE_MAX_RANK]) {
    int64_t stride = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        strides[axis] = stride;
        stride *= shape->dim[axis];
    }
}

te_shape te_shape_inserted(te_shape shape, int axis, int64_t size) {
    for (int moved = shape.rank++; moved > axis; moved--) shape.dim[moved] = shape.dim[moved - 1];
    shape.dim[axis] = size;
    return shape;
}

te_status te_axis_resolve(int *axis, int rank) {
    if (*axis < -rank || *axis >= rank)
        return te_fail(TE_ERR_ARGUMENT, "axis %d is out of range for rank %d", *axis, rank);
    if (*axis < 0) *axis += rank;
    return TE_OK;
}

te_status te_axes_resolve(const te_axes *axes, int rank, unsigned *set) {
    if (axes->count < -1 || axes->count > TE_MAX_RANK) return te_fail(TE_ERR_ARGUMENT, "%d axes", axes->count);
    *set = axes->count < 0 ? te_bits_below(rank) : 0;
    for (int i = 0; i < axes->count; i++) {
        int axis = axes->axis[i];
        TE_TRY(te_axis_resolve(&axis, rank));
        if (te_has_bit(*set, axis)) return te_fail(TE_ERR_ARGUMENT, "axis %d is repeated", axis);
        *set |= te_bit(axis);
    }
    return TE_OK;
}

te_type_string te_type_text(te_dtype type, const te_shape *shape) {
    te_type_string result;
    char *end = result.text + sizeof result.text;
    char *next = result.text + snprintf(result.text, sizeof result.text, "%s[", te_dtype_name(type));
    for (int axis = 0; axis < shape->rank; axis++)
        next += snprintf(next, (size_t)(end - next), "%s%" PRId64, axis ? "," : "", shape->dim[axis]);
    (void)snprintf(next, (size_t)(end - next), "]");
    return result;
}
