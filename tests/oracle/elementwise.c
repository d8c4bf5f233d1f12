// Elementwise ops. The interval of a result is spanned by the op's values at the ends of its operands' intervals and
// on both sides of zero; a rule says what to allow beyond that.
#include "internal.h"

typedef enum { ANY, NUMERIC, FLOAT, BITS, INTEGER, COMPARE, CLASSIFY } typing;

typedef struct {
    typing typing;
    double (*real)(double a, double b);
    int64_t (*integer)(int64_t a, int64_t b);
    double ulps;      // 0 if it is correctly rounded
    double slope;     // bounds the derivative of an op that is not monotone on each side of zero
    double tail;      // the absolute error of f32 below -1
    bool steep;       // the error grows with the logarithm of the result
    bool jumps;       // nothing can be said of an interval
    bool either_zero; // the sign of a zero result is open
    bool whole;       // the result is a whole number, so `ulps` matters only where those are sparse
} rule;

// What a math function may be off by. The suites of the math functions hold them to their documented bounds.
enum { MATH_ULPS = 8 };

static int ends_of(oracle_value x, double ends[4]) {
    int count = 0;
    ends[count++] = x.low;
    if (oracle_below(x.low, x.high)) ends[count++] = x.high;
    if (count == 2 && signbit(x.low) && !signbit(x.high)) {
        ends[count++] = -0.0;
        ends[count++] = 0.0;
    }
    return count;
}

static oracle_value image(double (*f)(double, double), oracle_value a, oracle_value b) {
    double as[4];
    double bs[4];
    int a_count = ends_of(a, as);
    int b_count = ends_of(b, bs);
    oracle_value result = oracle_point(f(as[0], bs[0]));
    for (int i = 1; i < a_count * b_count; i++) {
        result = oracle_hull(result, oracle_point(f(as[i / b_count], bs[i % b_count])));
    }
    return result;
}

// Near the bottom of the normal range an intermediate may have been flushed.
static oracle_value with_error(oracle_value x, const rule *op, const oracle_format *format) {
    double least = fmin(fabs(x.low), fabs(x.high));
    if (op->whole && fmax(fabs(x.low), fabs(x.high)) * format->epsilon * op->ulps < 1) return x;
    double growth = op->steep && least > 0 && isfinite(least) ? 1 + fabs(log(least)) : 1;
    double bottom = 1024 * format->tiny;
    x = oracle_widen(x, op->ulps * growth * format->epsilon);
    if (x.low != 0 && fabs(x.low) < bottom) x.low = x.low < 0 ? -bottom : 0.0;
    if (x.high != 0 && fabs(x.high) < bottom) x.high = x.high < 0 ? -0.0 : bottom;
    return x;
}

static double power(double a, double b) { return pow(a, b); }

static oracle_value apply_real(const rule *op, oracle_value a, oracle_value b, te_dtype working) {
    bool points = oracle_is_point(a) && oracle_is_point(b);
    bool apart = op->typing == COMPARE && !(a.low <= b.high && b.low <= a.high);
    if (op->jumps && !points && !apart) return ORACLE_UNKNOWN;
    if (op->real == power && signbit(a.low) && !oracle_is_point(b)) return ORACLE_UNKNOWN;
    if (op->real == power && isnan(b.low) && !points && a.low <= 1 && a.high >= 1) return ORACLE_UNKNOWN;
    oracle_value result = image(op->real, a, b);
    if (op->slope > 0 && !points) {
        double reach = op->slope * (a.high - a.low);
        if (!isfinite(reach)) return ORACLE_UNKNOWN;
        result.low -= reach;
        result.high += reach;
    }
    if (op->ulps > 0) result = with_error(result, op, oracle_format_of(working));
    if (op->tail > 0 && working == TE_F32 && a.low < -1) {
        result.low -= op->tail;
        result.high += op->tail;
    }
    return op->either_zero ? oracle_either_zero(result) : result;
}

// PyTorch's rule: a number yields to a tensor, and a tensor of rank 0 to any other, unless it is of a higher category.
static int standing(oracle_ref x) { return x->is_number ? 0 : x->shape.rank == 0 ? 1 : 2; }
static int category(te_dtype type) { return oracle_is_float(type) ? 2 : type == TE_BOOL ? 0 : 1; }
static te_dtype offered_type(oracle_ref x) { return x->is_number && x->type == TE_F64 ? TE_F32 : x->type; }

static te_dtype common_type(oracle_ref x, oracle_ref y) {
    if (standing(x) < standing(y)) return common_type(y, x);
    if (standing(x) == standing(y)) return oracle_promote(offered_type(x), offered_type(y));
    return category(y->type) > category(x->type) ? offered_type(y) : x->type;
}

static te_dtype operand_type(typing kind, te_dtype type) {
    if (kind == NUMERIC || kind == INTEGER) oracle_require(type != TE_BOOL);
    if (kind == BITS || kind == INTEGER) oracle_require(!oracle_is_float(type));
    return kind == FLOAT || kind == CLASSIFY ? oracle_float_type(type) : type;
}

// An operand becomes `type`, but one that yields only goes as far as the type that the arithmetic is done in.
static oracle_ref operand(oracle_ref x, bool yields, te_dtype type, te_shape shape) {
    if (yields) type = oracle_is_float(type) ? oracle_working_type(type) : TE_I64;
    if (x->type != type) x = oracle_cast(x, type);
    return oracle_same_shape(x->shape, shape) ? x : oracle_broadcast(x, shape);
}

static oracle_ref apply(const rule *op, oracle_ref x, oracle_ref y) {
    oracle_require(!x->is_number || (y && !y->is_number));
    te_dtype type = operand_type(op->typing, y ? common_type(x, y) : x->type);
    te_shape shape = y ? oracle_broadcast_shape(x->shape, y->shape) : x->shape;
    oracle_tensor *result = oracle_new(op->typing == COMPARE || op->typing == CLASSIFY ? TE_BOOL : type, shape);
    int lead = y ? standing(x) - standing(y) : 0;
    x = operand(x, lead < 0, type, shape);
    y = y ? operand(y, lead > 0, type, shape) : nullptr;
    for (int64_t i = 0; i < result->count; i++) {
        oracle_value a = *x->at[i];
        oracle_value b = y ? *y->at[i] : oracle_point(0);
        if (a.unknown || b.unknown) {
            *result->at[i] = ORACLE_UNKNOWN;
        } else if (oracle_is_float(type)) {
            oracle_value value = oracle_settle(apply_real(op, a, b, oracle_working_type(type)), type);
            *result->at[i] = oracle_convert(value, type, result->type);
        } else {
            *result->at[i] = oracle_settle(oracle_integer(op->integer(a.integer, b.integer)), result->type);
        }
    }
    return result;
}

static int64_t plus(int64_t a, int64_t b) { return (int64_t)((uint64_t)a + (uint64_t)b); }
static int64_t minus(int64_t a, int64_t b) { return (int64_t)((uint64_t)a - (uint64_t)b); }
static int64_t times(int64_t a, int64_t b) { return (int64_t)((uint64_t)a * (uint64_t)b); }

static int64_t floored_quotient(int64_t a, int64_t b) {
    if (b == 0 || b == -1) return times(a, b);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static int64_t integer_power(int64_t a, int64_t b) {
    if (b < 0 && a != 1 && a != -1) return 0;
    int64_t result = 1;
    for (uint64_t bits = (uint64_t)b; bits; bits >>= 1, a = times(a, a)) result = bits & 1 ? times(result, a) : result;
    return result;
}

static bool remainder_changes_sign(double a, double b) { return fmod(a, b) != 0 && (a < 0) != (b < 0); }
static double real_mod(double a, double b) { return fmod(a, b) + (remainder_changes_sign(a, b) ? b : 0); }

static double real_floor_div(double a, double b) {
    return b == 0 ? a / b : round((a - fmod(a, b)) / b) - remainder_changes_sign(a, b);
}

static long double logistic(long double x) { return x < 0 ? expl(x) / (1 + expl(x)) : 1 / (1 + expl(-x)); }

// `x` times a weight that vanishes towards -inf, where the product is 0 and not NaN. The weight leaves the range of
// f64 before the product does.
static double gated(double x, long double weight) { return weight == 0 ? -0.0 : (double)(x * weight); }

// The expressions are in terms of the operands `a` and `b`.
#define RULE(name, real_value, integer_value, ...)                                                                     \
    static double name##_of_reals(double a, double b) { return (void)a, (void)b, (real_value); }                       \
    static int64_t name##_of_integers(int64_t a, int64_t b) { return (void)a, (void)b, (integer_value); }              \
    static const rule name##_rule = {.real = name##_of_reals, .integer = name##_of_integers, .typing = __VA_ARGS__};
#define UNARY(name, ...)                                                                                               \
    RULE(name, __VA_ARGS__)                                                                                            \
    oracle_ref oracle_##name(oracle_ref x) { return apply(&name##_rule, x, nullptr); }
#define BINARY(name, ...)                                                                                              \
    RULE(name, __VA_ARGS__)                                                                                            \
    oracle_ref oracle_##name(oracle_ref x, oracle_ref y) { return apply(&name##_rule, x, y); }

// clang-format off
UNARY(neg, -a, minus(0, a), NUMERIC)
UNARY(abs, fabs(a), a < 0 ? minus(0, a) : a, ANY)
UNARY(sign, a > 0 ? 1 : a < 0 ? -1 : a, (a > 0) - (a < 0), ANY, .either_zero = true)
UNARY(square, a * a, times(a, a), ANY)
UNARY(floor, floor(a), a, ANY)
UNARY(ceil, ceil(a), a, ANY)
UNARY(round, nearbyint(a), a, ANY)
UNARY(relu, a < 0 ? 0 : a, a < 0 ? 0 : a, ANY, .either_zero = true)
UNARY(reciprocal, 1 / a, 0, FLOAT)
UNARY(sqrt, sqrt(a), 0, FLOAT)
UNARY(rsqrt, 1 / sqrt(a), 0, FLOAT, .ulps = MATH_ULPS)
UNARY(exp, exp(a), 0, FLOAT, .ulps = MATH_ULPS)
UNARY(expm1, expm1(a), 0, FLOAT, .ulps = MATH_ULPS)
UNARY(log, log(a), 0, FLOAT, .ulps = MATH_ULPS)
UNARY(log1p, log1p(a), 0, FLOAT, .ulps = MATH_ULPS)
UNARY(sin, sin(a), 0, FLOAT, .ulps = MATH_ULPS, .slope = 1)
UNARY(cos, cos(a), 0, FLOAT, .ulps = MATH_ULPS, .slope = 1)
UNARY(tanh, tanh(a), 0, FLOAT, .ulps = MATH_ULPS)
UNARY(erf, erf(a), 0, FLOAT, .ulps = MATH_ULPS)
UNARY(sigmoid, (double)logistic(a), 0, FLOAT, .ulps = MATH_ULPS)
UNARY(gelu, gated(a, erfcl(-a * M_SQRT1_2) / 2), 0, FLOAT, .ulps = MATH_ULPS, .slope = 0.2, .steep = true,
      .tail = 9e-8)
UNARY(gelu_tanh, gated(a, logistic(2 * sqrt(M_2_PI) * (a + 0.044715 * a * a * a))), 0, FLOAT, .ulps = MATH_ULPS,
      .slope = 0.2, .steep = true)
UNARY(silu, gated(a, logistic(a)), 0, FLOAT, .ulps = MATH_ULPS, .slope = 0.2)
UNARY(softplus, fmax(a, 0) + log1p(exp(-fabs(a))), 0, FLOAT, .ulps = MATH_ULPS)
UNARY(isnan, isnan(a) != 0, 0, CLASSIFY)
UNARY(isinf, isinf(a) != 0, 0, CLASSIFY)
BINARY(add, a + b, plus(a, b), ANY)
BINARY(sub, a - b, minus(a, b), NUMERIC)
BINARY(mul, a * b, times(a, b), ANY)
BINARY(div, a / b, 0, FLOAT)
BINARY(floor_div, real_floor_div(a, b), floored_quotient(a, b), NUMERIC, .ulps = MATH_ULPS, .whole = true,
       .jumps = true, .either_zero = true)
BINARY(mod, real_mod(a, b), b ? minus(a, times(floored_quotient(a, b), b)) : 0, NUMERIC, .jumps = true,
       .either_zero = true)
BINARY(maximum, isnan(a) || a > b ? a : b, a > b ? a : b, ANY, .either_zero = true)
BINARY(minimum, isnan(a) || a < b ? a : b, a < b ? a : b, ANY, .either_zero = true)
BINARY(atan2, atan2(a, b), 0, FLOAT, .ulps = MATH_ULPS)
BINARY(eq, a == b, a == b, COMPARE, .jumps = true)
BINARY(ne, a != b, a != b, COMPARE, .jumps = true)
BINARY(lt, a < b, a < b, COMPARE)
BINARY(le, a <= b, a <= b, COMPARE)
BINARY(gt, a > b, a > b, COMPARE)
BINARY(ge, a >= b, a >= b, COMPARE)
BINARY(and, 0, a & b, BITS)
BINARY(or, 0, a | b, BITS)
BINARY(xor, 0, a ^ b, BITS)
BINARY(shift_left, 0, b < 0 || b > 63 ? 0 : (int64_t)((uint64_t)a << b), INTEGER)
BINARY(shift_right, 0, a >> (b < 0 || b > 63 ? 63 : b), INTEGER)
// clang-format on

oracle_ref oracle_pow(oracle_ref x, oracle_ref y) {
    static const rule op = {.typing = NUMERIC, .real = power, .integer = integer_power, .ulps = MATH_ULPS};
    return apply(&op, x, y);
}

oracle_ref oracle_not(oracle_ref x) {
    return x->type == TE_BOOL ? oracle_eq(x, oracle_number(te_arg_int(0)))
                              : oracle_xor(x, oracle_number(te_arg_int(-1)));
}

oracle_value oracle_product(oracle_value a, oracle_value b) {
    return a.unknown || b.unknown ? ORACLE_UNKNOWN : image(mul_of_reals, a, b);
}

oracle_ref oracle_cast(oracle_ref x, te_dtype type) {
    oracle_tensor *result = oracle_new(type, x->shape);
    for (int64_t i = 0; i < x->count; i++) *result->at[i] = oracle_convert(*x->at[i], x->type, type);
    return result;
}

oracle_ref oracle_copy(oracle_ref x) { return oracle_cast(x, x->type); }

oracle_ref oracle_clip(oracle_ref x, oracle_ref low, oracle_ref high) {
    return oracle_minimum(oracle_maximum(x, low), high);
}

oracle_ref oracle_where(oracle_ref condition, oracle_ref x, oracle_ref y) {
    te_dtype type = common_type(x, y);
    te_shape shape = oracle_broadcast_shape(condition->shape, oracle_broadcast_shape(x->shape, y->shape));
    oracle_tensor *result = oracle_new(type, shape);
    int lead = standing(x) - standing(y);
    condition = operand(condition, false, TE_BOOL, shape);
    x = operand(x, lead < 0, type, shape);
    y = operand(y, lead > 0, type, shape);
    for (int64_t i = 0; i < result->count; i++) {
        oracle_value chosen = condition->at[i]->integer ? *x->at[i] : *y->at[i];
        if (condition->at[i]->unknown)
            chosen = oracle_is_float(type) ? oracle_hull(*x->at[i], *y->at[i]) : ORACLE_UNKNOWN;
        *result->at[i] = oracle_settle(chosen, type);
    }
    return result;
}
