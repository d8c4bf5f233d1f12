// The ops that have one right answer, on operands of every size.
#include "samples.h"
#include "support/expect.h"

#include <inttypes.h>
#include <math.h>

enum { SPREAD = 1 << 13 };

static double true_sign(double x) { return isnan(x) ? x : (x > 0) - (x < 0); }
static double true_neg(double x) { return -x; }

static const struct {
    const char *name;
    te_tensor *(*op)(te_tensor *x);
    double (*truth)(double x);
} unary_ops[] = {{"neg", te_neg, true_neg},  {"abs", te_abs, fabs},   {"sign", te_sign, true_sign},
                 {"floor", te_floor, floor}, {"ceil", te_ceil, ceil}, {"round", te_round, nearbyint}};

static void expect_unary(size_t op, te_dtype type, samples x) {
    const double *actual = values_of(unary_ops[op].op(tensor_from(type, x)));
    for (size_t i = 0; i < x.count; i++)
        if (!may_flush(type, x.values[i]) && !identical(actual[i], unary_ops[op].truth(x.values[i])))
            FAIL("%s %s of %a is %a", type_name(type), unary_ops[op].name, x.values[i], actual[i]);
}

TEST_TABLE(rounding_and_signs_are_exact, unary_ops) {
    for (te_dtype type = TE_F32; type <= TE_F64 && supports(type); type++) {
        samples x;
        samples y;
        special_pairs(type, &x, &y);
        expect_unary((size_t)_i, type, x);
        expect_unary((size_t)_i, type, spread(type, SPREAD));
    }
}

static bool overshoots(double rest, double b) { return rest != 0 && (rest < 0) != (b < 0); }

static double true_mod(te_dtype type, double a, double b) {
    double rest = fmod(a, b);
    return copysign(overshoots(rest, b) ? round_to(type, rest + b) : rest, b);
}

// The floor of the exact quotient. Where the type's whole numbers thin out, so that rounding decides, it may be near.
static bool is_floored_quotient(te_dtype type, double a, double b, double actual) {
    if (b == 0) return identical(actual, a / b);
    double rest = fmod(a, b);
    long double whole = rintl(((long double)a - rest) / b) - overshoots(rest, b);
    double expected = copysign(round_to(type, (double)whole), a / b);
    double epsilon = type == TE_F32 ? 0x1p-23 : 0x1p-52;
    return identical(actual, expected) || fabs(actual - expected) <= floor(4 * epsilon * fabs(expected));
}

static void expect_float_division(te_dtype type, samples x, samples y) {
    const double *rest = values_of(te_mod(tensor_from(type, x), tensor_from(type, y)));
    const double *whole = values_of(te_floor_div(tensor_from(type, x), tensor_from(type, y)));
    for (size_t i = 0; i < x.count; i++) {
        double a = x.values[i];
        double b = y.values[i];
        if (may_flush(type, a) || may_flush(type, b) || may_flush(type, fmod(a, b))) continue;
        if (may_flush(type, true_mod(type, a, b))) continue;
        if (!identical(rest[i], true_mod(type, a, b)) || !is_floored_quotient(type, a, b, whole[i]))
            FAIL("%s %a divided by %a gives %a and leaves %a", type_name(type), a, b, whole[i], rest[i]);
    }
}

TEST(float_division_follows_python) {
    for (te_dtype type = TE_F32; type <= TE_F64 && supports(type); type++) {
        samples x;
        samples y;
        special_pairs(type, &x, &y);
        expect_float_division(type, x, y);
        x = spread(type, SPREAD);
        expect_float_division(type, (samples){SPREAD - 1, x.values}, (samples){SPREAD - 1, x.values + 1});
    }
}

// These take i32 and i64 alike, and their results are wrapped to `width` bits afterwards.

static int64_t true_floor_div(int64_t a, int64_t b, [[maybe_unused]] int width) {
    if (b == 0 || b == -1) return (int64_t)((uint64_t)a * (uint64_t)b);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static int64_t true_integer_mod(int64_t a, int64_t b, int width) {
    return b == 0 ? 0 : (int64_t)((uint64_t)a - (uint64_t)true_floor_div(a, b, width) * (uint64_t)b);
}

static int64_t true_pow(int64_t a, int64_t b, int width) {
    if (b < 0 && a != 1 && a != -1) return 0;
    uint64_t power = 1;
    for (int bit = width - 1; bit >= 0; bit--) power *= power * ((uint64_t)b >> bit & 1 ? (uint64_t)a : 1);
    return (int64_t)power;
}

static int64_t true_shift_left(int64_t a, int64_t b, int width) {
    return b < 0 || b >= width ? 0 : (int64_t)((uint64_t)a << b);
}

static int64_t true_shift_right(int64_t a, int64_t b, int width) { return b < 0 || b >= width ? -(a < 0) : a >> b; }

static const struct {
    const char *name;
    te_tensor *(*op)(te_arg a, te_arg b);
    int64_t (*truth)(int64_t a, int64_t b, int width);
} integer_ops[] = {{"floor_div", te_floor_div, true_floor_div},
                   {"mod", te_mod, true_integer_mod},
                   {"pow", te_pow, true_pow},
                   {"shift_left", te_shift_left, true_shift_left},
                   {"shift_right", te_shift_right, true_shift_right}};

static const int64_t edges[] = {0,          1,
                                -1,         2,
                                -2,         3,
                                -7,         31,
                                32,         33,
                                63,         64,
                                65537,      -1000003,
                                INT32_MAX,  INT32_MIN,
                                1LL << 32,  (1LL << 53) + 1,
                                INT64_MAX,  INT64_MIN,
                                -INT64_MAX, -0x123456789abcdef};

TEST_TABLE(integer_edges_are_defined, integer_ops) {
    enum { SIDE = COUNT(edges) };
    for (te_dtype type = TE_I32; type <= TE_I64; type++) {
        te_tensor *column = te_cast(te_from_host(ctx, TE_I64, TE_SHAPE(SIDE, 1), edges), type);
        te_tensor *table = integer_ops[_i].op(TE_ARG(column), TE_ARG(te_transpose(column)));
        int64_t actual[SIDE * SIDE];
        EXPECT_OK(te_read(te_cast(table, TE_I64), actual, sizeof actual));
        for (size_t i = 0; i < COUNT(actual); i++) {
            int64_t a = wrapped(type, edges[i / SIDE]);
            int64_t b = wrapped(type, edges[i % SIDE]);
            if (actual[i] != wrapped(type, integer_ops[_i].truth(a, b, 8 * (int)type_size(type))))
                FAIL("%s %s of %" PRId64 " and %" PRId64 " is %" PRId64, type_name(type), integer_ops[_i].name, a, b,
                     actual[i]);
        }
    }
}

// The quotient of such a pair may round up to a whole number. Neighbours have like quotients, so they take one path.
TEST(float_division_is_exact_beside_whole_multiples) {
    enum { PAIRS = 1 << 15, RUN = 64 };
    for (te_dtype type = TE_F32; type <= TE_F64 && supports(type); type++) {
        samples y = spread(type, PAIRS), x = {y.count, scratch(y.count * sizeof(double))};
        int bits = type == TE_F32 ? 24 : 53;
        for (size_t i = 0; i < y.count; i++) {
            int power = (int)(i / RUN) % (bits + 2);
            if (!isfinite(round_to(type, ldexp(y.values[i], power + 2))) || y.values[i] == 0) y.values[i] = -0.375;
            double whole = floor(ldexp(1 + (double)(i % 61) / 61, power)), multiple = whole * y.values[i];
            x.values[i] =
                round_to(type, (multiple + ldexp(multiple, -bits) * (double)((int)(i % 5) - 2)) * (i % 2 ? -1 : 1));
        }
        expect_float_division(type, x, y);
    }
}

// Neighbours have like sizes, so that whole vectors lie on either side of what doubles divide exactly.
TEST_EACH(i64_division_is_exact_beside_whole_multiples, 2) {
    enum { RUN = 32, POWERS = 55, PAIRS = RUN * POWERS * POWERS };
    int64_t *a = scratch(sizeof(int64_t[PAIRS])), *b = scratch(sizeof(int64_t[PAIRS]));
    int64_t *actual = scratch(sizeof(int64_t[PAIRS]));
    for (int i = 0; i < PAIRS; i++) {
        int64_t size = INT64_C(1) << i / RUN % POWERS, divisor = (INT64_C(1) << i / RUN / POWERS) / 5 * 3 + 1 + i % 3;
        a[i] = ((size - 2) / divisor * divisor + i / 4 % 3 - 1) * (i % 2 ? -1 : 1);
        b[i] = i / 2 % 2 ? -divisor : divisor;
    }
    te_tensor *x = te_from_host(ctx, TE_I64, TE_SHAPE(PAIRS), a), *y = te_from_host(ctx, TE_I64, TE_SHAPE(PAIRS), b);
    for (int is_beside_f32 = 0; is_beside_f32 < 2; is_beside_f32++) {
        te_tensor *result = integer_ops[_i].op(TE_ARG(x), TE_ARG(y));
        if (is_beside_f32) result = te_where(te_gt(filled(TE_SHAPE(PAIRS), 1), 0), result, 0);
        EXPECT_OK(te_read(result, actual, sizeof(int64_t[PAIRS])));
        for (int i = 0; i < PAIRS; i++)
            if (actual[i] != integer_ops[_i].truth(a[i], b[i], 64))
                FAIL("%s of %" PRId64 " and %" PRId64 " is %" PRId64, integer_ops[_i].name, a[i], b[i], actual[i]);
    }
}
