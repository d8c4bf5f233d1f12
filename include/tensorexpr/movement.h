// Data movement. Unlike views, these make new values.
//
// An index tensor holds integers, and a negative one counts from the end. Past that a read gives 0, a write is skipped,
// and the next te_read or te_sync gives TE_ERR_ARGUMENT.
#ifndef TENSOREXPR_MOVEMENT_H
#define TENSOREXPR_MOVEMENT_H

#include <tensorexpr/types.h>

// Join along an existing axis, and along a new one. The result has the promoted type.
TE_API te_tensor *te_concat(size_t count, te_tensor *const parts[], int axis);
TE_API te_tensor *te_stack(size_t count, te_tensor *const parts[], int axis);

// `value` is a number or a tensor of one element. `before` and `after` are not negative.
TE_API te_tensor *te_pad(te_tensor *x, int axis, int64_t before, int64_t after, te_arg value);

// Element i moves to i + shift, around the end.
TE_API te_tensor *te_roll(te_tensor *x, int axis, int64_t shift);

// NumPy's take: the axes of `index` replace `axis`.
TE_API te_tensor *te_take(te_tensor *x, te_tensor *index, int axis);

// NumPy's take_along_axis: `index` has the rank of `x`, and their other axes broadcast.
TE_API te_tensor *te_take_along(te_tensor *x, te_tensor *index, int axis);

// `x` with `values` added to, or put in place of, the elements that te_take(x, index, axis) reads. `values` is
// broadcast to that shape and cast to the type of `x`. Repeated indices all add; when setting, the last wins.
TE_API te_tensor *te_index_add(te_tensor *x, te_tensor *index, te_tensor *values, int axis);
TE_API te_tensor *te_index_set(te_tensor *x, te_tensor *index, te_tensor *values, int axis);

// Zero all above, or below, a diagonal of the last two axes. 0 is the main diagonal, and 1 the one above it.
TE_API te_tensor *te_tril(te_tensor *x, int64_t diagonal);
TE_API te_tensor *te_triu(te_tensor *x, int64_t diagonal);

// Adds a last axis of `classes` that is 1 at `index` and 0 elsewhere.
TE_API te_tensor *te_one_hot(te_tensor *index, int64_t classes, te_dtype type);

#ifndef __cplusplus
#define te_pad(x, axis, before, after, value) te_pad(x, axis, before, after, TE_ARG(value))
#endif

#endif
