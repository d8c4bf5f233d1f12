// Elementwise operators, casts and quantization.
#include "onnx/node.h"

static te_tensor *as_type_of(te_tensor *x, const te_tensor *model) { return te_cast(x, te_dtype_of(model)); }

EXPRESSION(Abs, te_abs(a))
EXPRESSION(Ceil, te_ceil(a))
EXPRESSION(Cos, te_cos(a))
EXPRESSION(Erf, te_erf(a))
EXPRESSION(Exp, te_exp(a))
EXPRESSION(Floor, te_floor(a))
EXPRESSION(Identity, te_copy(a))
EXPRESSION(IsNaN, te_isnan(a))
EXPRESSION(Log, te_log(a))
EXPRESSION(Neg, te_neg(a))
EXPRESSION(Not, te_not(a))
EXPRESSION(Reciprocal, te_reciprocal(a))
EXPRESSION(Relu, te_relu(a))
EXPRESSION(Round, te_round(a))
EXPRESSION(Sigmoid, te_sigmoid(a))
EXPRESSION(Sign, te_sign(a))
EXPRESSION(Sin, te_sin(a))
EXPRESSION(Softplus, te_softplus(a))
EXPRESSION(Sqrt, te_sqrt(a))
EXPRESSION(Tanh, te_tanh(a))

EXPRESSION(Add, te_add(a, b))
EXPRESSION(And, te_and(a, b))
EXPRESSION(Div, as_type_of(te_div(a, b), a))
EXPRESSION(Equal, te_eq(a, b))
EXPRESSION(Greater, te_gt(a, b))
EXPRESSION(GreaterOrEqual, te_ge(a, b))
EXPRESSION(Less, te_lt(a, b))
EXPRESSION(LessOrEqual, te_le(a, b))
EXPRESSION(Mul, te_mul(a, b))
EXPRESSION(Or, te_or(a, b))
EXPRESSION(Pow, as_type_of(te_pow(a, b), a))
EXPRESSION(Sub, te_sub(a, b))
EXPRESSION(Xor, te_xor(a, b))
EXPRESSION(Where, te_where(a, b, n->in[2]))
EXPRESSION(BitShift, attribute_is(n, "direction", "LEFT") ? te_shift_left(a, b) : te_shift_right(a, b))
EXPRESSION(Mod, integer_attribute(n, "fmod", 0) ? te_mul(te_sign(a), te_mod(te_abs(a), te_abs(b))) : te_mod(a, b))
EXPRESSION(Cast, te_cast(a, type_from(integer_attribute(n, "to", 0))))
EXPRESSION(CastLike, as_type_of(a, b))

static te_tensor *other_leg(te_tensor *x) { return te_sqrt(te_mul(te_sub(1, x), te_add(1, x))); }

EXPRESSION(Acos, te_atan2(other_leg(a), a))
EXPRESSION(Asin, te_atan2(a, other_leg(a)))
EXPRESSION(Atan, te_atan2(a, 1))
EXPRESSION(Tan, te_div(te_sin(a), te_cos(a)))
EXPRESSION(Cosh, te_div(te_add(te_exp(a), te_exp(te_neg(a))), 2))
EXPRESSION(Sinh, te_div(te_sub(te_expm1(a), te_expm1(te_neg(a))), 2))
EXPRESSION(Acosh, te_log(te_add(a, te_sqrt(te_sub(te_square(a), 1)))))
EXPRESSION(Asinh, te_log(te_add(a, te_sqrt(te_add(te_square(a), 1)))))
EXPRESSION(Atanh, te_div(te_sub(te_log1p(a), te_log1p(te_neg(a))), 2))

static te_tensor *if_positive(te_tensor *x, te_tensor *otherwise) { return te_where(te_gt(x, 0), x, otherwise); }
static te_tensor *ramp(te_tensor *x, double slope, double middle) {
    return te_clip(te_add(te_mul(x, slope), middle), 0, 1);
}
static double alpha_of(const node *n, double fallback) { return real_attribute(n, "alpha", fallback); }

EXPRESSION(Celu, if_positive(a, te_mul(alpha_of(n, 1), te_expm1(te_div(a, alpha_of(n, 1))))))
EXPRESSION(Elu, if_positive(a, te_mul(alpha_of(n, 1), te_expm1(a))))
EXPRESSION(HardSigmoid, ramp(a, alpha_of(n, 0.2), real_attribute(n, "beta", 0.5)))
EXPRESSION(HardSwish, te_mul(a, ramp(a, 1.0 / 6, 0.5)))
EXPRESSION(LeakyRelu, if_positive(a, te_mul(a, alpha_of(n, 0.01))))
EXPRESSION(PRelu, if_positive(a, te_mul(a, b)))
EXPRESSION(Selu,
           te_mul(real_attribute(n, "gamma", 1.050701), if_positive(a, te_mul(alpha_of(n, 1.673263), te_expm1(a)))))
EXPRESSION(Softsign, te_div(a, te_add(1, te_abs(a))))
EXPRESSION(ThresholdedRelu, te_where(te_gt(a, alpha_of(n, 1)), a, 0))

OPERATOR(Shrink) {
    te_tensor *x = n->in[0], *shrunk = te_sub(x, te_mul(te_sign(x), real_attribute(n, "bias", 0)));
    return te_where(te_gt(te_abs(x), real_attribute(n, "lambd", 0.5)), shrunk, 0);
}

OPERATOR(IsInf) {
    te_tensor *is_wanted = te_where(te_gt(n->in[0], 0), integer_attribute(n, "detect_positive", 1),
                                    integer_attribute(n, "detect_negative", 1));
    return te_and(te_isinf(n->in[0]), te_cast(is_wanted, TE_BOOL));
}

OPERATOR(Clip) {
    te_tensor *x = n->in[0], *low = n->in[1], *high = n->in[2];
    if (low && high) return te_clip(x, low, high);
    return low ? te_maximum(x, low) : high ? te_minimum(x, high) : x;
}

static te_tensor *fold_inputs(const node *n, te_tensor *(*combine)(te_arg, te_arg)) {
    te_tensor *result = n->in[0];
    for (int i = 1; i < n->input_count; i++) result = combine(TE_ARG(result), TE_ARG(n->in[i]));
    return result;
}

EXPRESSION(Max, fold_inputs(n, te_maximum))
EXPRESSION(Min, fold_inputs(n, te_minimum))
EXPRESSION(Sum, fold_inputs(n, te_add))
EXPRESSION(Mean, te_div(fold_inputs(n, te_add), n->input_count))

// The cases in reach drop nothing.
OPERATOR(Dropout) {
    n->out[1] = te_full(ctx, TE_BOOL, te_shape_of(n->in[0]), 1);
    return n->in[0];
}

static te_tensor *per_channel(const node *n, int input) {
    te_tensor *t = n->in[input];
    return rank_of(t) == 0 ? t : along(t, n->in[0], axis_attribute(n, 1));
}

static te_tensor *quantized(te_tensor *x, te_tensor *scale, te_tensor *zero) {
    return as_type_of(te_add(te_round(te_div(x, scale)), zero), zero);
}

EXPRESSION(QuantizeLinear, quantized(a, per_channel(n, 1), per_channel(n, 2)))
EXPRESSION(DequantizeLinear, te_mul(te_sub(te_cast(a, TE_F32), per_channel(n, 2)), per_channel(n, 1)))

OPERATOR(DynamicQuantizeLinear) {
    te_tensor *low = te_minimum(te_min(n->in[0], TE_ALL), 0), *high = te_maximum(te_max(n->in[0], TE_ALL), 0);
    n->out[1] = te_div(te_sub(high, low), 255);
    n->out[2] = te_cast(te_round(te_div(te_neg(low), n->out[1])), TE_U8);
    return quantized(n->in[0], n->out[1], n->out[2]);
}

static te_tensor *centred(te_tensor *x, te_tensor *zero) {
    return zero ? te_sub(te_cast(x, TE_I32), zero) : te_cast(x, TE_I32);
}

// Hands two integer operands, less their zero points, to another operator.
static te_tensor *on_integers(const node *n, const char *name, const int inputs[4]) {
    node plain = {.proto = n->proto, .input_count = 2, .output_count = 1};
    for (int i = 0; i < 2; i++) plain.in[i] = centred(n->in[inputs[i]], n->in[inputs[i + 2]]);
    return find_operator(name)(&plain);
}

static te_tensor *requantized(const node *n, const char *name) {
    te_tensor *sums = on_integers(n, name, (int[]){0, 3, 2, 5});
    return quantized(te_mul(sums, te_mul(n->in[1], n->in[4])), n->in[6], n->in[7]);
}

EXPRESSION(ConvInteger, on_integers(n, "Conv", (int[]){0, 1, 2, 3}))
EXPRESSION(MatMulInteger, on_integers(n, "MatMul", (int[]){0, 1, 2, 3}))
EXPRESSION(QLinearConv, requantized(n, "Conv"))
EXPRESSION(QLinearMatMul, requantized(n, "MatMul"))
