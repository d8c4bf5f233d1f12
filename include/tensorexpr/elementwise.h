// Elementwise ops, with NumPy's broadcasting and PyTorch's type promotion (i8 with u8 gives i32).
//
// A te_arg is a tensor or a plain number, and at least one operand is a tensor. A number only steers the result's type
// (a real with an integer tensor gives f32) and is not narrowed to it first. Integers wrap. Floats follow IEEE 754.
#ifndef TENSOREXPR_ELEMENTWISE_H
#define TENSOREXPR_ELEMENTWISE_H

#include <tensorexpr/types.h>

// These keep the type of `x`.
TE_API te_tensor *te_neg(te_tensor *x);
TE_API te_tensor *te_abs(te_tensor *x);
TE_API te_tensor *te_sign(te_tensor *x);
TE_API te_tensor *te_square(te_tensor *x);
TE_API te_tensor *te_floor(te_tensor *x);
TE_API te_tensor *te_ceil(te_tensor *x);
TE_API te_tensor *te_round(te_tensor *x); // halves go to even
TE_API te_tensor *te_relu(te_tensor *x);
TE_API te_tensor *te_not(te_tensor *x);  // logical on bool, bitwise on integers
TE_API te_tensor *te_copy(te_tensor *x); // a snapshot, also of a view

// These give f32 for an integer or bool `x`.
TE_API te_tensor *te_reciprocal(te_tensor *x);
TE_API te_tensor *te_sqrt(te_tensor *x);
TE_API te_tensor *te_rsqrt(te_tensor *x);
TE_API te_tensor *te_exp(te_tensor *x);
TE_API te_tensor *te_expm1(te_tensor *x);
TE_API te_tensor *te_log(te_tensor *x);
TE_API te_tensor *te_log1p(te_tensor *x);
TE_API te_tensor *te_sin(te_tensor *x);
TE_API te_tensor *te_cos(te_tensor *x);
TE_API te_tensor *te_tanh(te_tensor *x);
TE_API te_tensor *te_erf(te_tensor *x);
TE_API te_tensor *te_sigmoid(te_tensor *x);
TE_API te_tensor *te_gelu(te_tensor *x);
TE_API te_tensor *te_gelu_tanh(te_tensor *x);
TE_API te_tensor *te_silu(te_tensor *x);
TE_API te_tensor *te_softplus(te_tensor *x);

// These give bool.
TE_API te_tensor *te_isnan(te_tensor *x);
TE_API te_tensor *te_isinf(te_tensor *x);
TE_API te_tensor *te_eq(te_arg a, te_arg b);
TE_API te_tensor *te_ne(te_arg a, te_arg b);
TE_API te_tensor *te_lt(te_arg a, te_arg b);
TE_API te_tensor *te_le(te_arg a, te_arg b);
TE_API te_tensor *te_gt(te_arg a, te_arg b);
TE_API te_tensor *te_ge(te_arg a, te_arg b);

TE_API te_tensor *te_add(te_arg a, te_arg b);
TE_API te_tensor *te_sub(te_arg a, te_arg b);
TE_API te_tensor *te_mul(te_arg a, te_arg b);
TE_API te_tensor *te_div(te_arg a, te_arg b);       // f32 for integers
TE_API te_tensor *te_floor_div(te_arg a, te_arg b); // Python's signs; an integer divided by 0 gives 0
TE_API te_tensor *te_mod(te_arg a, te_arg b);       // likewise
TE_API te_tensor *te_pow(te_arg a, te_arg b);       // integers truncate under a negative exponent
TE_API te_tensor *te_maximum(te_arg a, te_arg b);   // propagates NaN
TE_API te_tensor *te_minimum(te_arg a, te_arg b);   // propagates NaN
TE_API te_tensor *te_atan2(te_arg a, te_arg b);     // the angle of the point (b, a)

// On integers; the first three on bool too. A shift by a negative count, or by the width or more, shifts all bits out.
TE_API te_tensor *te_and(te_arg a, te_arg b);
TE_API te_tensor *te_or(te_arg a, te_arg b);
TE_API te_tensor *te_xor(te_arg a, te_arg b);
TE_API te_tensor *te_shift_left(te_arg a, te_arg b);
TE_API te_tensor *te_shift_right(te_arg a, te_arg b);

// `a` where `condition` is not 0, else `b`. Both may be numbers.
TE_API te_tensor *te_where(te_tensor *condition, te_arg a, te_arg b);

// minimum(maximum(x, low), high).
TE_API te_tensor *te_clip(te_tensor *x, te_arg low, te_arg high);

// Float to integer truncates and saturates, and NaN gives 0. Integer to integer wraps.
TE_API te_tensor *te_cast(te_tensor *x, te_dtype type);

#ifndef __cplusplus
#define te_add(a, b) te_add(TE_ARG(a), TE_ARG(b))
#define te_sub(a, b) te_sub(TE_ARG(a), TE_ARG(b))
#define te_mul(a, b) te_mul(TE_ARG(a), TE_ARG(b))
#define te_div(a, b) te_div(TE_ARG(a), TE_ARG(b))
#define te_floor_div(a, b) te_floor_div(TE_ARG(a), TE_ARG(b))
#define te_mod(a, b) te_mod(TE_ARG(a), TE_ARG(b))
#define te_pow(a, b) te_pow(TE_ARG(a), TE_ARG(b))
#define te_maximum(a, b) te_maximum(TE_ARG(a), TE_ARG(b))
#define te_minimum(a, b) te_minimum(TE_ARG(a), TE_ARG(b))
#define te_atan2(a, b) te_atan2(TE_ARG(a), TE_ARG(b))
#define te_eq(a, b) te_eq(TE_ARG(a), TE_ARG(b))
#define te_ne(a, b) te_ne(TE_ARG(a), TE_ARG(b))
#define te_lt(a, b) te_lt(TE_ARG(a), TE_ARG(b))
#define te_le(a, b) te_le(TE_ARG(a), TE_ARG(b))
#define te_gt(a, b) te_gt(TE_ARG(a), TE_ARG(b))
#define te_ge(a, b) te_ge(TE_ARG(a), TE_ARG(b))
#define te_and(a, b) te_and(TE_ARG(a), TE_ARG(b))
#define te_or(a, b) te_or(TE_ARG(a), TE_ARG(b))
#define te_xor(a, b) te_xor(TE_ARG(a), TE_ARG(b))
#define te_shift_left(a, b) te_shift_left(TE_ARG(a), TE_ARG(b))
#define te_shift_right(a, b) te_shift_right(TE_ARG(a), TE_ARG(b))
#define te_where(condition, a, b) te_where(condition, TE_ARG(a), TE_ARG(b))
#define te_clip(x, low, high) te_clip(x, TE_ARG(low), TE_ARG(high))
#endif

#endif
