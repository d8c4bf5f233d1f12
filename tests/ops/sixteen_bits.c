// f16 and bf16 are computed and accumulated in f32, and rounded to nearest even.
#include "support/test.h"

static const te_dtype types[] = {TE_F16, TE_BF16};

static double epsilon_of(te_dtype type) { return type == TE_F16 ? 0x1p-10 : 0x1p-7; }

static te_tensor *constant(te_dtype type, te_shape shape, double value) {
    return stored_as(type, filled(shape, value));
}

static te_tensor *every_value(te_dtype type) {
    uint16_t *bits = scratch(65536 * sizeof *bits);
    for (int i = 0; i < 65536; i++) bits[i] = (uint16_t)i;
    return te_from_host(ctx, type, TE_SHAPE(65536), bits);
}

// A GPU may flush what is denormal in f32.
static void expect_unless_denormal(te_tensor *t, size_t count, const double *from, const double *expected) {
    const double *actual = values_of(t);
    for (size_t i = 0; i < count; i++)
        if (!matches(actual[i], expected[i], 0) && (on_cpu() || !(fabs(from[i]) < 0x1p-126)))
            FAIL("%a gives %a, expected %a", from[i], actual[i], expected[i]);
}

TEST_TABLE(every_value_widens_exactly, types) {
    te_tensor *x = every_value(types[_i]);
    const double *values = values_of(x);
    expect_unless_denormal(te_cast(x, TE_F32), 65536, values, values);
}

TEST_TABLE(every_halfway_point_and_its_neighbours_round_right, types) {
    enum { POINTS = 3 * 65535 };
    const double *values = values_of(every_value(types[_i]));
    double *points = scratch(POINTS * sizeof *points), *expected = scratch(POINTS * sizeof *expected);
    for (int i = 0; i < 65535; i++) {
        double next = isinf(values[i + 1]) ? 2 * values[i] - values[i - 1] : values[i + 1];
        float halfway = (float)((values[i] + next) / 2);
        points[3 * i] = nextafterf(halfway, -INFINITY);
        points[3 * i + 1] = halfway;
        points[3 * i + 2] = nextafterf(halfway, INFINITY);
    }
    for (int i = 0; i < POINTS; i++) expected[i] = round_to(types[_i], points[i]);
    expect_unless_denormal(te_cast(vector_of(TE_F32, POINTS, points), types[_i]), POINTS, points, expected);
}

static te_tensor *exact_ops(te_tensor *a, te_tensor *b, int which) {
    te_tensor *larger = te_maximum(a, b);
    te_tensor *results[] = {te_neg(a),   te_abs(a),  te_sign(a), te_floor(a),      te_ceil(a),
                            te_round(a), te_relu(a), larger,     te_minimum(a, b), te_where(te_lt(a, 1), b, larger)};
    return results[which];
}

// The product that follows would show any digits that were left.
TEST_EACH(ops_that_add_no_digits_give_what_f32_does, 2 * 10) {
    te_dtype type = types[_i % 2];
    te_tensor *a = every_value(type), *b = stored(te_roll(a, 0, 12345));
    te_tensor *wide = stored_as(type, exact_ops(stored_as(TE_F32, a), stored_as(TE_F32, b), _i / 2));
    EXPECT_ARRAY(te_mul(exact_ops(a, b, _i / 2), 3), 65536, values_of(te_mul(wide, 3)));
}

TEST_TABLE(a_plain_number_that_is_picked_is_rounded, types) {
    te_tensor *x = VECTOR(types[_i], 0, 2);
    double above_one = 1 + epsilon_of(types[_i]) / 4;
    EXPECT(te_sub(te_maximum(x, above_one), 1), 0, 1);
    EXPECT(te_sub(te_neg(te_where(te_lt(x, 1), above_one, x)), -1), 0, -1);
}

TEST_TABLE(a_nan_with_low_bits_alone_stays_nan, types) {
    te_tensor *x = te_from_host(ctx, TE_F32, TE_SHAPE(2), (uint32_t[]){0x7f800001, 0xffffffff});
    EXPECT(te_cast(x, types[_i]), NAN, NAN);
}

TEST_TABLE(a_nan_with_every_bit_set_stays_nan_through_an_op, types) {
    te_tensor *x = VECTOR(types[_i], 1, 2);
    double number = 0;
    memset(&number, 0xff, sizeof number);
    EXPECT(te_add(x, number), NAN, NAN);
    EXPECT(te_maximum(number, x), NAN, NAN);
    EXPECT(te_mul(x, te_from_host(ctx, TE_F32, TE_SCALAR, &(uint32_t){0x7fffffff})), NAN, NAN);
}

TEST_TABLE(wide_values_are_rounded_once, types) {
    te_dtype type = types[_i];
    double above_halfway = 1 + epsilon_of(type) / 2 + 0x1p-40;
    EXPECT(te_full(ctx, type, TE_SHAPE(1), above_halfway), 1 + epsilon_of(type));
    if (supports(TE_F64)) EXPECT(te_cast(VECTOR(TE_F64, above_halfway), type), 1 + epsilon_of(type));
}

TEST_TABLE(a_small_decay_leaves_weights_as_they_are, types) {
    te_tensor *before = stored_as(types[_i], te_normal(ctx, TE_F32, TE_SHAPE(1003), 1));
    te_tensor *w = stored_as(types[_i], before);
    for (int step = 0; step < 500; step++) {
        EXPECT_OK(te_record(ctx));
        te_assign(w, te_mul(w, 0.99997));
        EXPECT_OK(te_commit(ctx));
    }
    EXPECT_SAME(w, before);
}

TEST_TABLE(casts_and_assignments_round_though_they_are_fused, types) {
    te_dtype type = types[_i];
    te_tensor *x = F32(1 + epsilon_of(type) / 4, 1 + 1.5 * epsilon_of(type)), *target = VECTOR(type, 0, 0);
    EXPECT(te_sub(te_cast(te_cast(x, type), TE_F32), 1), 0, 2 * epsilon_of(type));
    EXPECT_OK(te_record(ctx));
    te_assign(target, x);
    te_assign(x, te_sub(target, 1));
    EXPECT_OK(te_commit(ctx));
    EXPECT(x, 0, 2 * epsilon_of(type));
}

TEST_TABLE(all_readers_of_a_value_see_the_same_bits, types) {
    te_tensor *y = te_add(VECTOR(types[_i], 1, 1), epsilon_of(types[_i]) / 4);
    te_tensor *mapped = te_sub(y, 1), *reduced = te_sum(te_sub(y, 1), TE_ALL);
    EXPECT_OK(te_eval_many(TENSORS(mapped, reduced)));
    EXPECT(mapped, 0, 0);
    EXPECT(reduced, 0);
    EXPECT(y, 1, 1);
}

TEST_EACH(accumulators_neither_stall_nor_overflow, 2) {
    int64_t rows = _i ? 211 : 1;
    EXPECT_TILED(te_sum(constant(TE_F16, TE_SHAPE(rows, 5000), 1), TE_AXES(1)), rows, 5000);
    EXPECT_TILED(te_sum(constant(TE_F16, TE_SHAPE(5000, rows), 1), TE_AXES(0)), rows, 5000);
    EXPECT_TILED(te_sum(constant(TE_BF16, TE_SHAPE(rows, 1024), 1), TE_AXES(1)), rows, 1024);
    EXPECT_TILED(te_mean(constant(TE_F16, TE_SHAPE(rows, 1024), 100), TE_AXES(1)), rows, 100);
    EXPECT_TILED(te_softmax(constant(TE_F16, TE_SHAPE(rows, 8192), 0), 1), rows * 8192, 0x1p-13);
    EXPECT_TILED(te_slice(te_cumsum(constant(TE_BF16, TE_SHAPE(rows, 1024), 1), 1), 1, -1, 1024), rows, 1024);
    EXPECT_TILED(te_matmul(constant(TE_F16, TE_SHAPE(rows, 5000), 1), constant(TE_F16, TE_SHAPE(5000, 3), 1)), 3 * rows,
                 5000);
}
