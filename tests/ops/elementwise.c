// Every elementwise op on every type, against the C library. All the ops on one type are planned together.
#include "support/test.h"

#define BIT(type) (1U << (type))
enum {
    INTEGERS = BIT(TE_I8) | BIT(TE_U8) | BIT(TE_I32) | BIT(TE_I64),
    FLOATS = BIT(TE_F16) | BIT(TE_BF16) | BIT(TE_F32) | BIT(TE_F64),
    NUMBERS = INTEGERS | FLOATS,
    BITS = INTEGERS | BIT(TE_BOOL),
    ANY = NUMBERS | BIT(TE_BOOL)
};

typedef enum { SAME, REAL, TRUTH } result_kind;

// X(name, types, result, value from `a`, `b` and their `type`)
#define UNARY_OPS(X)                                                                                                   \
    X(neg, NUMBERS, SAME, -a)                                                                                          \
    X(abs, ANY, SAME, fabs(a))                                                                                         \
    X(sign, ANY, SAME, (a > 0) - (a < 0))                                                                              \
    X(square, ANY, SAME, (a * a))                                                                                      \
    X(floor, ANY, SAME, floor(a))                                                                                      \
    X(ceil, ANY, SAME, ceil(a))                                                                                        \
    X(round, ANY, SAME, nearbyint(a))                                                                                  \
    X(relu, ANY, SAME, fmax(a, 0))                                                                                     \
    X(copy, ANY, SAME, a)                                                                                              \
    X(not, BITS, SAME, type == TE_BOOL ? 1 - a : -1 - a)                                                               \
    X(reciprocal, ANY, REAL, 1 / a)                                                                                    \
    X(sqrt, ANY, REAL, sqrt(a))                                                                                        \
    X(rsqrt, ANY, REAL, 1 / sqrt(a))                                                                                   \
    X(exp, ANY, REAL, exp(a))                                                                                          \
    X(expm1, ANY, REAL, expm1(a))                                                                                      \
    X(log, ANY, REAL, log(a))                                                                                          \
    X(log1p, ANY, REAL, log1p(a))                                                                                      \
    X(sin, ANY, REAL, sin(a))                                                                                          \
    X(cos, ANY, REAL, cos(a))                                                                                          \
    X(tanh, ANY, REAL, tanh(a))                                                                                        \
    X(erf, ANY, REAL, erf(a))                                                                                          \
    X(sigmoid, ANY, REAL, 1 / (1 + exp(-a)))                                                                           \
    X(gelu, ANY, REAL, a / 2 * erfc(-a / sqrt(2)))                                                                     \
    X(gelu_tanh, ANY, REAL, a / 2 * (1 + tanh(sqrt(2 / M_PI) * (a + 0.044715 * a * a * a))))                           \
    X(silu, ANY, REAL, a / (1 + exp(-a)))                                                                              \
    X(softplus, ANY, REAL, log1p(exp(a)))                                                                              \
    X(isnan, ANY, TRUTH, isnan(a))                                                                                     \
    X(isinf, ANY, TRUTH, isinf(a))

#define BINARY_OPS(X)                                                                                                  \
    X(add, ANY, SAME, a + b)                                                                                           \
    X(sub, NUMBERS, SAME, a - b)                                                                                       \
    X(mul, ANY, SAME, (a * b))                                                                                         \
    X(div, ANY, REAL, a / b)                                                                                           \
    X(floor_div, NUMBERS, SAME, b == 0 && !is_float(type) ? 0 : floor(a / b))                                          \
    X(mod, NUMBERS, SAME, b == 0 && !is_float(type) ? 0 : a - floor(a / b) * b)                                        \
    X(pow, NUMBERS, SAME, is_float(type) ? pow(a, b) : integer_power(a, b, type))                                      \
    X(maximum, ANY, SAME, fmax(a, b))                                                                                  \
    X(minimum, ANY, SAME, fmin(a, b))                                                                                  \
    X(atan2, ANY, REAL, atan2(a, b))                                                                                   \
    X(eq, ANY, TRUTH, a == b)                                                                                          \
    X(ne, ANY, TRUTH, a != b)                                                                                          \
    X(lt, ANY, TRUTH, a < b)                                                                                           \
    X(le, ANY, TRUTH, a <= b)                                                                                          \
    X(gt, ANY, TRUTH, a > b)                                                                                           \
    X(ge, ANY, TRUTH, a >= b)                                                                                          \
    X(and, BITS, SAME, ((int64_t)a & (int64_t)b))                                                                      \
    X(or, BITS, SAME, (int64_t)a | (int64_t)b)                                                                         \
    X(xor, BITS, SAME, (int64_t)a ^ (int64_t)b)                                                                        \
    X(shift_left, INTEGERS, SAME, is_shift(b, type) ? ldexp(a, (int)b) : 0)                                            \
    X(shift_right, INTEGERS, SAME, is_shift(b, type) ? floor(ldexp(a, (int)-b)) : -(a < 0))

static bool is_shift(double count, te_dtype type) { return count >= 0 && count < 8 * (double)type_size(type); }

static double integer_power(double base, double exponent, te_dtype type) {
    if (exponent < 0) return fabs(base) == 1 ? pow(base, exponent) : 0;
    double power = 1;
    for (int i = 0; i < (int)exponent; i++) power = round_to(type, power * base);
    return power;
}

#define REFERENCE(name, types, result, value)                                                                          \
    static double name##_of(double a, double b, te_dtype type) { return (void)b, (void)type, (double)(value); }
UNARY_OPS(REFERENCE)
BINARY_OPS(REFERENCE)

typedef struct {
    const char *name;
    unsigned types;
    result_kind result;
    double (*reference)(double a, double b, te_dtype type);
    te_tensor *(*unary)(te_tensor *x);
    te_tensor *(*binary)(te_arg a, te_arg b);
} op;

#define UNARY_ROW(name, types, result, value) {"te_" #name, types, result, name##_of, te_##name, nullptr},
#define BINARY_ROW(name, types, result, value) {"te_" #name, types, result, name##_of, nullptr, te_##name},
static const op unary_ops[] = {UNARY_OPS(UNARY_ROW)}, binary_ops[] = {BINARY_OPS(BINARY_ROW)};

static const double samples[] = {-7, -2.5, -1.5, -1, -0.5, 0, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 7, 9};
enum { SAMPLES = COUNT(samples), SIZE = SAMPLES * SAMPLES };

static double tolerance_of(te_dtype type) {
    return type == TE_F64 ? 1e-14 : type == TE_F32 ? 1e-6 : type == TE_F16 ? 0x1p-10 : type == TE_BF16 ? 0x1p-7 : 0;
}

// The two operands run through every pair of samples. A u8 has no small negative numbers, so it takes their sizes.
static te_tensor *operand(te_dtype type, int stride) {
    double values[SIZE];
    for (int i = 0; i < SIZE; i++) values[i] = samples[i / stride % SAMPLES];
    for (int i = 0; i < SIZE && type == TE_U8; i++) values[i] = fabs(values[i]);
    return vector_of(type, SIZE, values);
}

static const double *values_of_argument(te_arg argument) {
    if (argument.kind == TE_ARG_TENSOR) return values_of(argument.tensor);
    return values_of(filled(TE_SHAPE(SIZE), (double)argument.integer));
}

static void expect_result(const op *o, te_dtype type, te_tensor *result, const double *a, const double *b) {
    name_case("%s of %s", o->name, type_name(type));
    if (!(o->types & BIT(type))) {
        EXPECT_ERROR(result, TE_ERR_DTYPE, o->name);
        return;
    }
    te_dtype result_type = o->result == TRUTH ? TE_BOOL : o->result == REAL && !is_float(type) ? TE_F32 : type;
    EXPECT_TYPE(result, result_type);
    const double *actual = values_of(result);
    for (int i = 0; i < SIZE; i++) {
        double expected = round_to(result_type, o->reference(a[i], b[i], type));
        if (!matches(actual[i], expected, tolerance_of(result_type)))
            FAIL("(%g, %g) gives %.17g, expected %.17g", a[i], b[i], actual[i], expected);
    }
}

static void expect_ops(const op *ops, size_t count, te_dtype type, te_arg a, te_arg b) {
    te_tensor **results = scratch(count * sizeof *results), **valid = scratch(count * sizeof *valid);
    size_t valid_count = 0;
    for (size_t i = 0; i < count; i++) {
        results[i] = ops[i].unary ? ops[i].unary(a.tensor) : ops[i].binary(a, b);
        if (te_check(results[i]) == TE_OK) valid[valid_count++] = results[i];
    }
    EXPECT_OK(te_eval_many(valid_count, valid));
    const double *first = values_of_argument(a), *second = values_of_argument(b);
    for (size_t i = 0; i < count; i++) expect_result(&ops[i], type, results[i], first, second);
}

TEST_EACH(unary_ops_on_each_type, TYPE_COUNT) {
    te_dtype type = (te_dtype)_i;
    if (supports(type)) expect_ops(unary_ops, COUNT(unary_ops), type, TE_ARG(operand(type, 1)), TE_ARG(0));
}

TEST_EACH(binary_ops_on_each_type, TYPE_COUNT) {
    te_dtype type = (te_dtype)_i;
    if (!supports(type)) return;
    expect_ops(binary_ops, COUNT(binary_ops), type, TE_ARG(operand(type, 1)), TE_ARG(operand(type, SAMPLES)));
}

static const te_dtype types_beside_numbers[] = {TE_I32, TE_F32};

TEST_TABLE(binary_ops_with_a_number_on_either_side, types_beside_numbers) {
    te_dtype type = types_beside_numbers[_i];
    for (int number = -3; number <= 3; number++) {
        expect_ops(binary_ops, COUNT(binary_ops), type, TE_ARG(operand(type, 1)), TE_ARG(number));
        expect_ops(binary_ops, COUNT(binary_ops), type, TE_ARG(number), TE_ARG(operand(type, 1)));
    }
}

static double cast_of(double value, te_dtype from, te_dtype to) {
    static const double lowest[] = {0, INT8_MIN, 0, INT32_MIN, -0x1p63};
    static const double highest[] = {1, INT8_MAX, UINT8_MAX, INT32_MAX, 0x1p63};
    if (!is_float(from) || is_float(to) || to == TE_BOOL) return round_to(to, value);
    return isnan(value) ? 0 : fmin(fmax(trunc(value), lowest[to]), highest[to]);
}

TEST_EACH(each_type_is_cast_to_every_other, TYPE_COUNT) {
    te_dtype from = (te_dtype)_i;
    if (!supports(from)) return;
    te_tensor *x = VECTOR(from, 0, 1, -1, 0.5, -2.75, 127, 128, -129, 255, 257, 2049, 70000, -3e9, 16777217, 0x1p40);
    if (is_float(from)) x = stored(te_concat(TENSORS(x, VECTOR(from, NAN, INFINITY, -INFINITY, 0x1p63, -1e30)), 0));
    te_tensor *casts[TYPE_COUNT];
    size_t count = supports(TE_F64) ? TYPE_COUNT : TYPE_COUNT - 1;
    for (size_t to = 0; to < count; to++) casts[to] = te_cast(x, (te_dtype)to);
    EXPECT_OK(te_eval_many(count, casts));
    for (te_dtype to = TE_BOOL; to < count; to++) {
        name_case("%s to %s", type_name(from), type_name(to));
        double *expected = values_of(x);
        for (size_t i = 0; i < size_of(x); i++) expected[i] = cast_of(expected[i], from, to);
        EXPECT_TYPE(casts[to], to);
        EXPECT_ARRAY(casts[to], size_of(x), expected);
    }
}

TEST_EACH(where_and_clip_on_each_type, TYPE_COUNT) {
    te_dtype type = (te_dtype)_i;
    if (!supports(type)) return;
    te_tensor *x = VECTOR(type, 0, 1, 1, 0), *y = VECTOR(type, 1, 1, 0, 0);
    te_tensor *chosen = te_where(VECTOR(type, 3, 0, 0, 1), x, y), *clipped = te_clip(x, y, VECTOR(type, 1, 0, 1, 1));
    EXPECT_OK(te_eval_many(TENSORS(chosen, clipped)));
    EXPECT_TYPE(chosen, type);
    EXPECT(chosen, 0, 1, 0, 0);
    EXPECT_TYPE(clipped, type);
    EXPECT(clipped, 1, 0, 1, 0);
}

TEST(where_broadcasts_all_three_and_ignores_the_other_branch) {
    te_tensor *y = te_where(TENSOR(TE_BOOL, TE_SHAPE(2, 1, 1), 1, 0), MATRIX(2, 1, 1, 2), F32(7, 8, 9));
    EXPECT_IS(y, "f32[2,2,3]");
    EXPECT(y, 1, 1, 1, 2, 2, 2, 7, 8, 9, 7, 8, 9);
    EXPECT(te_where(F32(NAN, -0.0, 0.5), F32(1, NAN, 3), F32(INFINITY, 2, NAN)), 1, 2, 3);
    EXPECT(te_where(BOOLS(1, 0), 2.5, -1), 2.5, -1);
}

TEST(shapes_broadcast_from_the_right) {
    te_tensor *y = te_add(te_mul(counting(TE_SHAPE(2, 1, 3)), 10), counting(TE_SHAPE(2, 1)));
    EXPECT_IS(y, "f32[2,2,3]");
    EXPECT(y, 0, 10, 20, 1, 11, 21, 30, 40, 50, 31, 41, 51);
    EXPECT_IS(te_add(filled(TE_SCALAR, 1), 1), "f32[]");
    EXPECT_IS(te_add(filled(TE_SHAPE(0, 1), 1), F32(1, 2)), "f32[0,2]");
    EXPECT_ERROR(te_add(counting(TE_SHAPE(2, 3)), F32(1, 2)), TE_ERR_SHAPE, "f32[2,3]");
    EXPECT_ERROR(te_add(filled(TE_SHAPE(0), 1), F32(1, 2)), TE_ERR_SHAPE, "te_add");
    EXPECT_ERROR(te_where(BOOLS(1, 0), F32(1, 2, 3), 0), TE_ERR_SHAPE, "te_where");
    EXPECT_ERROR(te_clip(F32(1, 2), 0, F32(1, 2, 3)), TE_ERR_SHAPE, "te_clip");
}

TEST(eight_axes_broadcast_in_turn) {
    te_tensor *even = counting(TE_SHAPE(2, 1, 2, 1, 2, 1, 2, 1)), *odd = counting(TE_SHAPE(2, 1, 2, 1, 2, 1, 2));
    double expected[256] = {};
    for (int i = 0; i < 256; i++)
        for (int bit = 0; bit < 4; bit++) expected[i] += (16 * (i >> (2 * bit + 1) & 1) + (i >> 2 * bit & 1)) << bit;
    EXPECT_ARRAY(te_add(te_mul(even, 16), odd), 256, expected);
}

TEST(every_length_has_the_right_tail) {
    for (int64_t length = 1; length < 1100; length += length < 140 ? 1 : 127) {
        double *expected = values_of(counting(TE_SHAPE(length)));
        for (int64_t i = 0; i < length; i++) expected[i] = 2 * expected[i] + 1;
        EXPECT_ARRAY(te_add(te_mul(counting(TE_SHAPE(length)), 2), 1), (size_t)length, expected);
    }
}
