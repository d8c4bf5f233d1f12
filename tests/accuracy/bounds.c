// Holds each approximate function to its stated bound, against the C library in long double.
#include "functions.h"
#include "samples.h"
#include "support/expect.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SPREAD = 1 << 16 };

static long double ulp_of(te_dtype type, long double value) {
    return ldexpl(type == TE_F32 ? FLT_EPSILON : DBL_EPSILON, ilogbl(fmaxl(fabsl(value), least_normal(type))));
}

// Infinity stands one ulp beyond the largest number.
static long double finite_form(te_dtype type, long double value) {
    return fminl(fabsl(value), ldexpl(1, type == TE_F32 ? FLT_MAX_EXP : DBL_MAX_EXP));
}

static double error_of(const function *f, te_dtype type, double x, double actual, long double truth) {
    if (isnan(truth) || isinf(truth) || truth == 0) return identical(actual, (double)truth) ? 0 : INFINITY;
    if (actual == 0 && may_flush(type, truth - copysignl(f->bound * ulp_of(type, 0), truth))) return 0;
    if (isnan(actual) || !signbit(actual) != !signbit(truth)) return INFINITY;
    long double unit = ulp_of(type, finite_form(type, truth));
    if (f->tail == TAIL_ABSOLUTE && type == TE_F32 && x < -1) unit = ulp_of(type, GELU_OF_MINUS_ONE);
    if (f->tail == TAIL_GROWING && x < 0) unit *= 1 + (long double)x * x;
    return (double)(fabsl(finite_form(type, actual) - finite_form(type, truth)) / unit);
}

static double *results_of(const function *f, te_dtype type, samples x, samples y) {
    return values_of(apply(f, tensor_from(type, x), tensor_from(type, y)));
}

static void expect_within_bound(const function *f, te_dtype type, samples x, samples y) {
    const double *actual = results_of(f, type, x, y);
    for (size_t i = 0; i < x.count; i++) {
        double a = x.values[i];
        double b = y.values[i];
        if (may_flush(type, a) || (f->binary && may_flush(type, b))) continue;
        long double truth = f->unary ? f->true_unary(a) : f->true_binary(a, b);
        double error = error_of(f, type, a, actual[i], truth);
        if (!(error <= f->bound))
            FAIL("%s %s of %a (and %a) is %a, not %La: %.3g ulps", type_name(type), f->name, a, b, actual[i], truth,
                 error);
    }
}

static samples partners_of(const function *f, te_dtype type, samples x) {
    if (f->unary) return x;
    samples noise = {x.count, scratch(x.count * sizeof(double))};
    for (size_t i = 0; i < x.count; i++) noise.values[i] = round_to(type, noise_at(i));
    return (samples){x.count, values_of(f->partner(tensor_from(type, x), tensor_from(type, noise)))};
}

static void check_types(void (*check)(const function *, te_dtype), const function *f) {
    check(f, TE_F32);
    if (supports(TE_F64)) check(f, TE_F64);
}

static void check_spread(const function *f, te_dtype type) {
    samples x = spread(type, SPREAD);
    expect_within_bound(f, type, x, partners_of(f, type, x));
}

TEST_TABLE(functions_meet_their_bounds, functions) { check_types(check_spread, &functions[_i]); }

static void check_special_values(const function *f, te_dtype type) {
    samples x;
    samples y;
    special_pairs(type, &x, &y);
    expect_within_bound(f, type, x, y);
}

TEST_TABLE(special_values_follow_c, functions) { check_types(check_special_values, &functions[_i]); }

// Some functions take another path when any lane of a vector is unusual.
static void check_neighbours(const function *f, te_dtype type) {
    enum { LENGTH = 2048, GAP = 3 };
    static const double unusual[] = {0, -1, 0x1p100, NAN, 0x1p-140};
    samples x = {LENGTH, scratch(LENGTH * sizeof(double))};
    samples y = {LENGTH, scratch(LENGTH * sizeof(double))};
    for (size_t i = 0; i < LENGTH; i++) {
        x.values[i] = round_to(type, 8 + 8 * noise_at(i));
        y.values[i] = i < LENGTH / 4 ? 3 : round_to(type, 24 * noise_at(LENGTH + i));
    }
    const double *alone = results_of(f, type, x, y);
    for (size_t i = 0; i < LENGTH; i += GAP) x.values[i] = y.values[i] = unusual[i % COUNT(unusual)];
    const double *mixed = results_of(f, type, x, y);
    for (size_t i = 0; i < LENGTH; i++)
        if (i % GAP && !identical(alone[i], mixed[i]))
            FAIL("%s of %a is %a or %a, by its neighbours", f->name, x.values[i], alone[i], mixed[i]);
}

TEST_TABLE(neighbours_change_no_bit, functions) { check_types(check_neighbours, &functions[_i]); }

static const double simple_exponents[] = {0.5, -0.5, -1, 0, 1, 2, 3, 4, 7, 15, 16, -2, -6, -15};

// These have ways of their own, which must not depend on whether all lanes share the exponent.
static void check_simple_exponent(te_dtype type, samples x, double exponent) {
    const function *f = function_named("pow");
    samples y = {x.count, scratch(x.count * sizeof(double))};
    for (size_t i = 0; i < x.count; i++) y.values[i] = exponent;
    expect_within_bound(f, type, x, y);
    const double *alone = values_of(te_pow(tensor_from(type, x), exponent));
    for (size_t i = 0; i < x.count; i += 3)
        y.values[i] = i % 2 ? 1.25 : simple_exponents[i / 6 % COUNT(simple_exponents)];
    const double *mixed = results_of(f, type, x, y);
    for (size_t i = 0; i < x.count; i++)
        if (i % 3 && !identical(alone[i], mixed[i]))
            FAIL("%a to the %g is %a or %a, by its neighbours", x.values[i], exponent, alone[i], mixed[i]);
}

TEST_TABLE(simple_exponents_meet_the_bound_whatever_their_neighbours, simple_exponents) {
    for (te_dtype type = TE_F32; type <= TE_F64 && supports(type); type++) {
        samples special, unused;
        special_pairs(type, &special, &unused);
        check_simple_exponent(type, special, simple_exponents[_i]);
        check_simple_exponent(type, spread(type, SPREAD / 16), simple_exponents[_i]);
    }
}

// The functions take 16 bits as they take 32, and round once. Rounding must leave each NaN one.
TEST_TABLE(every_bf16_gives_the_rounded_result_of_its_f32, functions) {
    enum { VALUES = 1 << 16 };
    uint16_t *bits = scratch(2 * VALUES * sizeof *bits);
    for (int i = 0; i < VALUES; i++) bits[i] = (uint16_t)i, bits[VALUES + i] = (uint16_t)(i * 40503);
    te_tensor *x = te_from_host(ctx, TE_BF16, TE_SHAPE(VALUES), bits);
    te_tensor *y = te_from_host(ctx, TE_BF16, TE_SHAPE(VALUES), bits + VALUES);
    const double *narrow = values_of(apply(&functions[_i], x, y));
    const double *wide = values_of(apply(&functions[_i], stored_as(TE_F32, x), stored_as(TE_F32, y)));
    for (int i = 0; i < VALUES; i++)
        if (!identical(narrow[i], round_to(TE_BF16, wide[i])))
            FAIL("%s of the bits %#x gives %a, and %a in f32", functions[_i].name, (unsigned)i, narrow[i], wide[i]);
}

// A driver may optimize harder in a kernel that has more in it, such as f64.
TEST_TABLE(fusion_changes_no_bit, functions) {
    if (!supports(TE_F64)) return;
    const function *f = &functions[_i];
    samples x = spread(TE_F32, SPREAD / 16);
    samples y = partners_of(f, TE_F32, x);
    const double *alone = results_of(f, TE_F32, x, y);
    te_tensor *narrowed_x = te_cast(te_neg(te_neg(tensor_from(TE_F64, x))), TE_F32);
    const double *fused = values_of(te_cast(apply(f, narrowed_x, tensor_from(TE_F32, y)), TE_F64));
    for (size_t i = 0; i < x.count; i++)
        if (!may_flush(TE_F32, x.values[i]) && !may_flush(TE_F32, alone[i]) && !identical(alone[i], fused[i]))
            FAIL("%s of %a is %a alone, and %a fused", f->name, x.values[i], alone[i], fused[i]);
}

// Below the peak of its own line, an exponential has a shorter way.
TEST(a_softmax_has_the_bits_of_exp) {
    for (te_dtype type = TE_F32; type <= TE_F64 && supports(type); type++) {
        samples x = spread(type, SPREAD);
        double lowest = type == TE_F32 ? -150 : -800;
        for (size_t i = 0; i < SPREAD; i++) {
            double anywhere = isnan(x.values[i]) ? -INFINITY : -fabs(x.values[i]);
            x.values[i] = i % 64 == 0 ? 0 : i % 2 ? anywhere : round_to(type, lowest * (double)i / SPREAD);
        }
        x.values[1] = NAN;
        te_tensor *rows = stored(te_copy(te_reshape(tensor_from(type, x), TE_SHAPE(-1, 64))));
        const double *alone = values_of(te_exp(stored(te_sub(rows, te_max(rows, TE_KEEP(1))))));
        const double *fused = values_of(te_exp(te_sub(rows, te_max(rows, TE_KEEP(1)))));
        for (size_t i = 0; i < SPREAD; i++)
            if (!identical(alone[i], fused[i])) FAIL("exp of %a is %a, or %a fused", x.values[i], alone[i], fused[i]);
    }
}

// The first angles are, for f32 and for f64, those nearest of all to a multiple of pi / 2.
static void check_quarter_turns(const function *f, te_dtype type) {
    samples x = {SPREAD, scratch(SPREAD * sizeof(double))};
    x.values[0] = 0x1.f37c8ap+95;
    x.values[1] = round_to(type, 0x1.6ac5b262ca1ffp+849);
    for (size_t i = 2; i < SPREAD; i++)
        x.values[i] = round_to(type, (double)(acosl(0) * (long double)(i < SPREAD / 2 ? i : i * 29)));
    expect_within_bound(f, type, x, x);
}

TEST(angles_near_quarter_turns_keep_their_digits) {
    check_types(check_quarter_turns, function_named("sin"));
    check_types(check_quarter_turns, function_named("cos"));
}

TEST_EACH(landmarks_are_exact, 2) {
    te_dtype type = _i ? TE_F64 : TE_F32;
    if (!supports(type)) return;
    te_tensor *x = VECTOR(type, -INFINITY, -1000, 0, 1000, INFINITY);
    EXPECT(te_exp(x), 0, 0, 1, INFINITY, INFINITY);
    EXPECT(te_expm1(x), -1, -1, 0, INFINITY, INFINITY);
    EXPECT(te_tanh(x), -1, -1, 0, 1, 1);
    EXPECT(te_erf(x), -1, -1, 0, 1, 1);
    EXPECT(te_sigmoid(x), 0, 0, 0.5, 1, 1);
    EXPECT(te_silu(x), 0, 0, 0, 1000, INFINITY);
    EXPECT(te_gelu(x), 0, 0, 0, 1000, INFINITY);
    EXPECT(te_gelu_tanh(x), 0, 0, 0, 1000, INFINITY);
    EXPECT(te_cos(VECTOR(type, 0, -0.0)), 1, 1);
}

TEST_EACH(whole_powers_that_fit_are_exact, 2) {
    enum { BASES = 300, EXPONENTS = 24, LENGTH = BASES * EXPONENTS };
    te_dtype type = _i ? TE_F64 : TE_F32;
    if (!supports(type)) return;
    samples x = {0, scratch(LENGTH * sizeof(double))};
    samples y = {0, scratch(LENGTH * sizeof(double))};
    double *expected = scratch(LENGTH * sizeof(double));
    for (int base = -BASES / 2; base < BASES / 2; base++) {
        double power = 1;
        for (int exponent = 0; exponent < EXPONENTS && fabs(power) < (_i ? 0x1p53 : 0x1p24); exponent++) {
            expected[x.count] = power;
            x.values[x.count++] = base;
            y.values[y.count++] = exponent;
            power *= base;
        }
    }
    EXPECT_ARRAY(te_pow(tensor_from(type, x), tensor_from(type, y)), x.count, expected);
}

// Reads the rows of one type, which are like "np.float32,0x3f800000,0x402df854,3": input, output and NumPy's bound.
static void read_vectors(const char *name, te_dtype type, samples *inputs, samples *outputs) {
    enum { MOST = 4096 };
    const char *prefix = type == TE_F32 ? "np.float32," : "np.float64,";
    *inputs = (samples){0, scratch(MOST * sizeof(double))};
    *outputs = (samples){0, scratch(MOST * sizeof(double))};
    FILE *file = fopen(text("%s/umath-validation-set-%s.csv", getenv("TE_NUMPY_VECTORS"), name), "r");
    if (!file) FAIL("cannot open NumPy's vectors for %s", name);
    for (char line[256]; inputs->count < MOST && fgets(line, sizeof line, file);) {
        if (strncmp(line, prefix, strlen(prefix)) != 0) continue;
        char *rest = line + strlen(prefix);
        inputs->values[inputs->count++] = from_bits(type, strtoull(rest, &rest, 16));
        outputs->values[outputs->count++] = from_bits(type, strtoull(rest + 1, nullptr, 16));
    }
    fclose(file);
}

// NumPy's outputs are themselves up to an ulp off.
static void check_numpy_vectors(const function *f, te_dtype type) {
    samples x;
    samples expected;
    read_vectors(f->name, type, &x, &expected);
    ck_assert_uint_gt(x.count, 50);
    const double *actual = results_of(f, type, x, x);
    for (size_t i = 0; i < x.count; i++) {
        if (may_flush(type, x.values[i])) continue;
        double wanted = expected.values[i];
        bool underflows = wanted == 0 && fabs(actual[i]) <= ulp_of(type, 0);
        if (!underflows && !(error_of(f, type, x.values[i], actual[i], wanted) <= f->bound + 1))
            FAIL("%s of %a is %a, not %a", f->name, x.values[i], actual[i], wanted);
    }
}

static const char *const numpy_names[] = {"exp", "expm1", "log", "log1p", "sin", "cos", "tanh"};

TEST_EACH(numpy_vectors_match, getenv("TE_NUMPY_VECTORS") ? COUNT(numpy_names) : 0) {
    check_types(check_numpy_vectors, function_named(numpy_names[_i]));
}
