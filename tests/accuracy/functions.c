#include "functions.h"

#include <math.h>
#include <string.h>

static long double true_reciprocal(long double x) { return 1 / x; }
static long double true_rsqrt(long double x) { return 1 / sqrtl(x); }
static long double true_div(long double x, long double y) { return x / y; }
static long double true_sigmoid(long double x) { return 1 / (1 + expl(-x)); }
static long double true_softplus(long double x) { return x > 64 ? x : log1pl(expl(x)); }

// x * gate, and its limit where that is infinity times 0.
static long double gated(long double x, long double gate) { return gate == 0 ? -0.0L : x * gate; }

static long double true_silu(long double x) { return gated(x, true_sigmoid(x)); }

// The rounding of erfc's argument would be magnified x^2 times, so its first-order effect is taken out.
static long double true_gelu(long double x) {
    long double root = sqrtl(0.5L);
    long double z = -x * root;
    long double lost = fmal(-x, root, -z) - x * fmal(-root, root, 0.5L) * root;
    return gated(x, erfcl(z) / 2 - (fabsl(x) < 64 ? lost * expl(-z * z) / sqrtl(acosl(-1)) : 0));
}

static long double true_gelu_tanh(long double x) {
    return gated(x, true_sigmoid(sqrtl(8 / acosl(-1)) * x * (1 + 0.044715L * x * x)));
}

static te_tensor *similar_size(te_tensor *x, te_tensor *noise) { return te_mul(x, te_mul(noise, 4)); }

// Spreads the powers from underflow to overflow. A negative base gets a whole exponent.
static te_tensor *telling_exponent(te_tensor *x, te_tensor *noise) {
    te_tensor *y = te_div(te_mul(noise, te_dtype_of(x) == TE_F32 ? 105 : 746), te_log(te_abs(x)));
    return te_where(te_lt(x, 0), te_round(y), y);
}

const function functions[FUNCTION_COUNT] = {
    {"reciprocal", 3, .unary = te_reciprocal, true_reciprocal},
    {"sqrt", 3, .unary = te_sqrt, sqrtl},
    {"rsqrt", 4, .unary = te_rsqrt, true_rsqrt},
    {"exp", 3, .unary = te_exp, expl},
    {"expm1", 3, .unary = te_expm1, expm1l},
    {"log", 2, .unary = te_log, logl},
    {"log1p", 3, .unary = te_log1p, log1pl},
    {"sin", 3, .unary = te_sin, sinl},
    {"cos", 3, .unary = te_cos, cosl},
    {"tanh", 4, .unary = te_tanh, tanhl},
    {"erf", 3, .unary = te_erf, erfl},
    {"sigmoid", 4, .unary = te_sigmoid, true_sigmoid},
    {"silu", 5, .unary = te_silu, true_silu},
    {"softplus", 4, .unary = te_softplus, true_softplus},
    {"gelu", 6, .unary = te_gelu, true_gelu, TAIL_ABSOLUTE},
    {"gelu_tanh", 5, .unary = te_gelu_tanh, true_gelu_tanh, TAIL_GROWING},
    {"div", 3, .binary = te_div, true_div, similar_size},
    {"atan2", 4, .binary = te_atan2, atan2l, similar_size},
    {"pow", 2, .binary = te_pow, powl, telling_exponent},
};

const function *function_named(const char *name) {
    for (int i = 0; i < FUNCTION_COUNT; i++)
        if (strcmp(functions[i].name, name) == 0) return &functions[i];
    return nullptr;
}

te_tensor *apply(const function *f, te_tensor *x, te_tensor *y) {
    return f->unary ? f->unary(x) : f->binary(TE_ARG(x), TE_ARG(y));
}
