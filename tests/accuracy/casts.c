// Casts from the wide types to every type: at each type's limits, at ties, and one step to either side of a tie, where
// rounding twice would show.
#include "samples.h"
#include "support/expect.h"

#include <math.h>

enum { RANDOM = 4096, MOST = 1 << 16 };

typedef struct {
    int digits, least_exponent, limit_exponent;
} format;

static const format formats[TYPE_COUNT] = {
    [TE_F16] = {11, -14, 16}, [TE_BF16] = {8, -126, 128}, [TE_F32] = {24, -126, 128}, [TE_F64] = {53, -1022, 1024}};

// A long double holds every value of every type.
typedef struct {
    te_dtype type;
    size_t count;
    long double *values;
} numbers;

static long double nearest(te_dtype type, long double value) {
    if (value == 0 || !isfinite(value)) return value;
    format to = formats[type];
    int ulp = (ilogbl(value) > to.least_exponent ? ilogbl(value) : to.least_exponent) - to.digits + 1;
    long double rounded = ldexpl(nearbyintl(ldexpl(value, -ulp)), ulp);
    return fabsl(rounded) < ldexpl(1, to.limit_exponent) ? rounded : copysignl(INFINITY, value);
}

static long double saturated(te_dtype type, long double value) {
    long double span = ldexpl(1, 8 * (int)type_size(type));
    long double low = type == TE_U8 ? 0 : -span / 2;
    return isnan(value) ? 0 : (long double)(int64_t)fminl(fmaxl(value, low), low + span - 1);
}

static long double true_cast(te_dtype from, te_dtype to, long double value) {
    if (to == TE_BOOL) return value != 0;
    if (is_float(to)) return nearest(to, value);
    return is_float(from) ? saturated(to, value) : (long double)wrapped(to, (int64_t)value);
}

static void add(numbers *list, long double size) {
    for (int sign = -1; sign <= 1; sign += 2)
        list->values[list->count++] = true_cast(TE_F64, list->type, copysignl(size, sign));
}

static void add_with_neighbours(numbers *list, long double size) {
    long double step = is_float(list->type) ? ldexpl(1, ilogbl(size) - formats[list->type].digits + 1) : 1;
    for (int steps = -1; steps <= 1; steps++) add(list, size + steps * step);
}

static numbers awkward_numbers(te_dtype type) {
    numbers list = {type, 0, scratch(MOST * sizeof(long double))};
    for (int exponent = -152; exponent <= 130; exponent++) {
        long double power = ldexpl(1, exponent);
        add_with_neighbours(&list, power);
        add_with_neighbours(&list, power * 1.5L);
        for (te_dtype narrow = TE_F16; narrow <= TE_F64; narrow++) {
            long double half_ulp = ldexpl(power, -formats[narrow].digits);
            add_with_neighbours(&list, power + half_ulp);
            add_with_neighbours(&list, power + 3 * half_ulp);
            add_with_neighbours(&list, 2 * power - half_ulp);
        }
    }
    for (size_t i = 0; i < RANDOM; i++) add(&list, ldexpl(noise_at(i), (int)(i % 96) - 30));
    const long double extremes[] = {0, 1e-300L, 1e300L, 1.7e308L, INFINITY, NAN};
    for (size_t i = 0; i < COUNT(extremes); i++) add(&list, extremes[i]);
    return list;
}

static te_tensor *tensor_of_numbers(numbers list) {
    int64_t *whole = scratch(list.count * sizeof(int64_t));
    double *real = scratch(list.count * sizeof(double));
    for (size_t i = 0; i < list.count; i++) {
        real[i] = (double)list.values[i];
        if (list.type == TE_I64) whole[i] = (int64_t)list.values[i];
    }
    if (list.type == TE_I64) return te_from_host(ctx, TE_I64, TE_SHAPE((int64_t)list.count), whole);
    return vector_of(list.type, list.count, real);
}

static void expect_cast(numbers list, te_tensor *result) {
    te_dtype to = te_dtype_of(result);
    int64_t *whole = scratch(list.count * sizeof(int64_t));
    if (to == TE_I64) EXPECT_OK(te_read(result, whole, list.count * sizeof(int64_t)));
    const double *real = values_of(result);
    for (size_t i = 0; i < list.count; i++) {
        long double expected = true_cast(list.type, to, list.values[i]);
        if (may_flush(list.type, list.values[i]) || may_flush(to, list.values[i])) continue;
        if (to == TE_I64 ? whole[i] != (int64_t)expected : !identical(real[i], (double)expected))
            FAIL("%s %La as %s is %a, not %La", type_name(list.type), list.values[i], type_name(to), real[i], expected);
    }
}

static const te_dtype wide_types[] = {TE_I32, TE_I64, TE_F32, TE_F64};

TEST_TABLE(casts_round_once_and_saturate, wide_types) {
    if (!supports(wide_types[_i])) return;
    numbers list = awkward_numbers(wide_types[_i]);
    te_tensor *x = tensor_of_numbers(list);
    te_tensor *results[TYPE_COUNT];
    size_t count = 0;
    for (te_dtype to = TE_BOOL; to <= TE_F64; to++)
        if (supports(to)) results[count++] = te_cast(x, to);
    EXPECT_OK(te_eval_many(count, results));
    for (size_t i = 0; i < count; i++) expect_cast(list, results[i]);
}

TEST_EACH(every_16_bit_float_survives_f32, 2) {
    enum { PATTERNS = 1 << 16 };
    te_dtype type = _i ? TE_BF16 : TE_F16;
    uint16_t *bits = scratch(PATTERNS * sizeof(uint16_t));
    for (size_t i = 0; i < PATTERNS; i++) bits[i] = (uint16_t)i;
    te_tensor *x = te_from_host(ctx, type, TE_SHAPE(PATTERNS), bits);
    const double *expected = values_of(x);
    const double *wide = values_of(te_cast(x, TE_F32));
    const double *narrow = values_of(te_cast(vector_of(TE_F32, PATTERNS, expected), type));
    for (size_t i = 0; i < PATTERNS; i++)
        if (!may_flush(type, expected[i]) && !(identical(wide[i], expected[i]) && identical(narrow[i], expected[i])))
            FAIL("%s %a widens to %a and narrows to %a", type_name(type), expected[i], wide[i], narrow[i]);
}

// The factor moves no f16 by half an ulp, so any other rounding than to nearest would shrink the weights at each step.
TEST(f16_weights_survive_a_slight_decay) {
    enum { FINITE = 0x7c00, LENGTH = 2 * FINITE, STEPS = 500 };
    uint16_t *bits = scratch(LENGTH * sizeof(uint16_t));
    for (size_t i = 0; i < LENGTH; i++) bits[i] = (uint16_t)(i / 2 | i % 2 << 15);
    te_tensor *weights = te_from_host(ctx, TE_F16, TE_SHAPE(LENGTH), bits);
    for (int step = 0; step < STEPS; step++) {
        te_record(ctx);
        te_assign(weights, te_mul(weights, 0.99997));
        EXPECT_OK(te_commit(ctx));
    }
    EXPECT_BYTES(weights, LENGTH * sizeof(uint16_t), bits);
}
