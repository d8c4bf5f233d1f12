// Ops on tensors that the public API lacks, for the library's own expressions. Their operands are not checked for type.
#ifndef TE_OPS_PRIMITIVES_H
#define TE_OPS_PRIMITIVES_H

#include "base/op.h"

#include <tensorexpr/types.h>

// An op with TE_TYPING_INTERNAL, which gives `type`. Operands beyond its arity are NULL.
te_tensor *te_primitive(te_op op, te_dtype type, te_tensor *a, te_tensor *b, te_tensor *c);

// An i32 scalar that, unlike a plain number, is compiled into the kernel. `value` is in [0, 254].
te_tensor *te_literal(te_context *ctx, int value);

// The value of `x`, which is stored in row-major order rather than computed where it is read.
te_tensor *te_laid_out(te_tensor *x);

// te_matmul, left in the type that it was accumulated in.
te_tensor *te_wide_matmul(te_tensor *a, te_tensor *b);

// The sum of an i32 tensor over a set of axes, in i32.
te_tensor *te_wrapping_sum(te_tensor *x, unsigned axes);

#endif
