// Views: aliases of their base, for reading and for writing. A view keeps its base alive and moves no data.
#ifndef TENSOREXPR_VIEW_H
#define TENSOREXPR_VIEW_H

#include <tensorexpr/types.h>

// One size may be -1. Unlike NumPy's, it is an alias whatever the layout of `x`.
TE_API te_tensor *te_reshape(te_tensor *x, te_shape shape);
TE_API te_tensor *te_unsqueeze(te_tensor *x, int axis);
TE_API te_tensor *te_squeeze(te_tensor *x, int axis);
TE_API te_tensor *te_broadcast(te_tensor *x, te_shape shape);

// Swaps the last two axes.
TE_API te_tensor *te_transpose(te_tensor *x);

// Axis i of the result is axis order.axis[i] of `x`.
TE_API te_tensor *te_permute(te_tensor *x, te_axes order);
TE_API te_tensor *te_flip(te_tensor *x, int axis);

// Python's x[start:stop:step] along `axis`, for step >= 1: negative bounds count from the end, and all are clamped.
TE_API te_tensor *te_slice(te_tensor *x, int axis, int64_t start, int64_t stop);
TE_API te_tensor *te_slice_by(te_tensor *x, int axis, int64_t start, int64_t stop, int64_t step);

// Sliding windows, `step` apart. `axis` then counts the windows, and a new last axis of `size` runs through each.
TE_API te_tensor *te_window(te_tensor *x, int axis, int64_t size, int64_t step);

#endif
