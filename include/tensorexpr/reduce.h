// Reductions, scans, sorting and contractions. f16 and bf16 accumulate in f32.
#ifndef TENSOREXPR_REDUCE_H
#define TENSOREXPR_REDUCE_H

#include <tensorexpr/types.h>

// These give i64 for integers and bool.
TE_API te_tensor *te_sum(te_tensor *x, te_axes axes);
TE_API te_tensor *te_prod(te_tensor *x, te_axes axes);
TE_API te_tensor *te_cumsum(te_tensor *x, int axis);

// These give f32 for integers and bool.
TE_API te_tensor *te_mean(te_tensor *x, te_axes axes);
TE_API te_tensor *te_var(te_tensor *x, te_axes axes); // divides by N
TE_API te_tensor *te_logsumexp(te_tensor *x, te_axes axes);
TE_API te_tensor *te_softmax(te_tensor *x, int axis);
TE_API te_tensor *te_log_softmax(te_tensor *x, int axis);

// NaN wins, and an empty axis is a shape error. Positions are i64, and a tie gives the first.
TE_API te_tensor *te_max(te_tensor *x, te_axes axes);
TE_API te_tensor *te_min(te_tensor *x, te_axes axes);
TE_API te_tensor *te_argmax(te_tensor *x, int axis);
TE_API te_tensor *te_argmin(te_tensor *x, int axis);

// These give bool.
TE_API te_tensor *te_any(te_tensor *x, te_axes axes);
TE_API te_tensor *te_all(te_tensor *x, te_axes axes);

// Ascending and stable, with NaN last.
TE_API te_tensor *te_sort(te_tensor *x, int axis);
TE_API te_tensor *te_argsort(te_tensor *x, int axis);

// The `k` largest, in descending order, with NaN first and ties in their original order. If `indices` is not NULL it
// receives their i64 positions. On a large tensor, a `k` of up to a 256th of a line costs about one pass over `x`.
// Otherwise each line is sorted.
TE_API te_tensor *te_topk(te_tensor *x, int64_t k, int axis, te_tensor **indices);

// NumPy's rules: a vector is a row or a column as needed, and batch axes broadcast. The result has the promoted type.
TE_API te_tensor *te_matmul(te_tensor *a, te_tensor *b);

// NumPy's notation, such as "bhqd,bhkd->bhqk", with "..." and the implicit output. The result has the promoted type.
TE_API te_tensor *te_einsum(const char *subscripts, size_t count, te_tensor *const operands[]);

#endif
