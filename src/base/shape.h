// Shapes and axes.
#ifndef TE_BASE_SHAPE_H
#define TE_BASE_SHAPE_H

#include "base/error.h"

constexpr int64_t TE_MAX_ELEMENTS = INT64_C(1) << 56;

// Checks a shape and counts its elements. The limit holds for the product of the sizes that are not 0, so that no
// stride overflows either.
te_status te_shape_count(const te_shape *shape, int64_t *count);

bool te_shape_equal(const te_shape *a, const te_shape *b);

// Widens `shape` so that `other` broadcasts to it; false if the two do not broadcast.
bool te_shape_broadcast(te_shape *shape, const te_shape *other);

// Row-major strides, in elements.
void te_shape_strides(const te_shape *shape, int64_t strides[TE_MAX_RANK]);

// `shape` with a new axis of `size` at `axis`. Its rank must leave room.
te_shape te_shape_inserted(te_shape shape, int axis, int64_t size);

// Brings a possibly negative axis into [0, rank).
te_status te_axis_resolve(int *axis, int rank);

// The axes as a set.
te_status te_axes_resolve(const te_axes *axes, int rank, unsigned *set);

// For messages: te_type_text(TE_F32, &shape).text is "f32[2,3]".
typedef struct {
    char text[8 + 21 * TE_MAX_RANK];
} te_type_string;
te_type_string te_type_text(te_dtype type, const te_shape *shape);

#endif
