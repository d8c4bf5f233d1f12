// IEEE 754 and NumPy's conventions, on every device.
#include "support/test.h"

TEST_TILED(nan_wins_every_comparison_of_size) {
    te_tensor *x = tiled(MATRIX(1, 4, 2, NAN, 9, -1), copies);
    EXPECT_TILED(te_max(x, TE_AXES(1)), copies, NAN);
    EXPECT_TILED(te_min(x, TE_AXES(1)), copies, NAN);
    EXPECT_TILED(te_argmax(x, 1), copies, 1);
    EXPECT_TILED(te_argmin(x, 1), copies, 1);
    te_tensor *maps[] = {te_maximum(x, 0), te_minimum(0, x), te_relu(x), te_clip(x, 0, 5), te_sign(x)};
    EXPECT_OK(te_eval_many(COUNT(maps), maps));
    EXPECT_TILED(maps[0], copies, 2, NAN, 9, 0);
    EXPECT_TILED(maps[1], copies, 0, NAN, 0, -1);
    EXPECT_TILED(maps[2], copies, 2, NAN, 9, 0);
    EXPECT_TILED(maps[3], copies, 2, NAN, 5, 0);
    EXPECT_TILED(maps[4], copies, 1, NAN, 1, -1);
}

// Line i has its NaN at position i, along either axis.
TEST_EACH(nan_is_found_at_every_position, 2) {
    enum { N = 263 };
    double *values = values_of(sample(TE_SHAPE(N, N), 1));
    for (int i = 0; i < N; i++) values[i * N + i] = NAN;
    te_tensor *x = tensor_of(TE_F32, TE_SHAPE(N, N), N * N, values);
    const double *positions = values_of(counting(TE_SHAPE(N)));
    EXPECT_TILED(te_max(x, TE_AXES(_i)), N, NAN);
    EXPECT_TILED(te_min(x, TE_AXES(_i)), N, NAN);
    EXPECT_ARRAY(te_argmax(x, _i), N, positions);
    EXPECT_ARRAY(te_argmin(x, _i), N, positions);
}

TEST(nan_is_found_anywhere_in_a_long_line) {
    const int64_t positions[] = {0, 65536, 777777, 1000002};
    for (size_t i = 0; i < COUNT(positions); i++) {
        te_tensor *x = sample(TE_SHAPE(1000003), 1);
        EXPECT_OK(te_assign(te_slice(x, 0, positions[i], positions[i] + 1), NAN));
        EXPECT(te_max(x, TE_ALL), NAN);
        EXPECT(te_argmin(x, 0), (double)positions[i]);
    }
}

TEST(infinities_are_extremes) {
    te_tensor *x = MATRIX(2, 2, -INFINITY, -INFINITY, INFINITY, INFINITY);
    EXPECT(te_max(x, TE_AXES(1)), -INFINITY, INFINITY);
    EXPECT(te_min(x, TE_AXES(1)), -INFINITY, INFINITY);
    EXPECT(te_argmax(x, 1), 0, 0);
    EXPECT(te_logsumexp(x, TE_AXES(1)), -INFINITY, INFINITY);
    EXPECT(te_softmax(F32(-INFINITY, 3, 3), 0), 0, 0.5, 0.5);
}

TEST(nan_is_unequal_to_everything) {
    te_tensor *x = F32(NAN, INFINITY, -INFINITY, 1);
    te_tensor *tests[] = {te_eq(x, x), te_ne(x, x), te_lt(x, 2), te_le(x, x),        te_gt(x, 0),
                          te_ge(x, x), te_isnan(x), te_isinf(x), te_not(te_lt(x, 2))};
    EXPECT(te_concat(COUNT(tests), tests, 0), 0, 1, 1, 1, 1, 0, 0, 0, 0, 0, 1, 1, 0, 1, 1, 1, 0, 1, 0, 1, 0, 1, 1, 1, 1,
           0, 0, 0, 0, 1, 1, 0, 1, 1, 0, 0);
}

TEST_TILED(a_recomputed_product_has_the_same_bits) {
    te_tensor *x = tiled(MATRIX(1, 3, 1.1, 2.3, 0.7), copies);
    EXPECT_TILED(written_softmax(te_mul(x, 1e12)), copies, 0, 1, 0);
    EXPECT_TILED(te_softmax(te_mul(x, 1e12), -1), copies, 0, 1, 0);
}

TEST(a_product_is_rounded_before_it_is_added) {
    te_tensor *x = filled(TE_SHAPE(37), 1 + 0x1p-12); // its square ends in 2^-24, which rounding drops
    EXPECT_TILED(te_sub(te_mul(x, x), 1 + 0x1p-11), 37, 0);
    EXPECT(te_sum(te_add(te_square(x), -1 - 0x1p-11), TE_ALL), 0);
}

TEST(sums_are_not_reordered) { EXPECT(te_sub(te_add(F32(1, 3), 0x1p30), 0x1p30), 0, 0); }

TEST_TILED(saturating_functions_take_large_arguments) {
    te_tensor *x = tiled(F32(-200, 50, 100, INFINITY), copies);
    EXPECT_TILED(te_tanh(x), copies, -1, 1, 1, 1);
    EXPECT_TILED(te_sigmoid(x), copies, 0, 1, 1, 1);
    EXPECT_TILED(te_softplus(x), copies, 0, 50, 100, INFINITY);
    EXPECT_TILED(te_gelu_tanh(tiled(F32(-20, 20), copies)), copies, 0, 20);
    EXPECT_TILED(te_tanh(tiled(VECTOR(TE_F16, 12), copies)), copies, 1);
}

TEST(small_results_keep_their_digits_and_signs) {
    EXPECT_BITS(te_gelu_tanh(F32(-20, 20)), float, -0.0F, 20);
    EXPECT_BETWEEN(values_of(te_tanh(F32(1e-6, 0)))[0], 0.9999997e-6, 1.0000003e-6);
}

TEST_TILED(pow_takes_negative_bases_and_zero) {
    const double bases[] = {-3, -3, -2, 0, -8, 0}, exponents[] = {2, 3, -1, 0, 0.5, -1};
    const double powers[] = {9, -27, -0.5, 1, NAN, INFINITY};
    te_tensor *y = te_pow(tiled(vector_of(TE_F32, 6, bases), copies), tiled(vector_of(TE_F32, 6, exponents), copies));
    expect_values(HERE, y, 0, (size_t)copies, 6, powers);
    for (int i = 0; i < 6; i++)
        EXPECT_TILED(te_pow(filled(TE_SHAPE(copies), bases[i]), exponents[i]), copies, powers[i]);
}

TEST_TILED(identities_of_the_reals_are_not_applied) {
    te_tensor *minus_zero = tiled(F32(-0.0), copies), *zero = tiled(F32(0), copies), *y = tiled(F32(INFINITY), copies);
    EXPECT_TILED(te_div(1, te_add(minus_zero, 0)), copies, INFINITY);
    EXPECT_TILED(te_div(1, te_mul(minus_zero, 1)), copies, -INFINITY);
    EXPECT_TILED(te_div(1, te_neg(zero)), copies, -INFINITY);
    EXPECT_TILED(te_mul(y, 0), copies, NAN);
    EXPECT_TILED(te_sub(y, y), copies, NAN);
    EXPECT_TILED(te_div(zero, zero), copies, NAN);
    EXPECT_TILED(te_mul(y, te_zeros(ctx, TE_F32, TE_SHAPE(copies))), copies, NAN);
}

TEST(numbers_arrive_with_every_bit) {
    te_tensor *one = F32(1, 1);
    EXPECT_BITS(te_mul(one, 1.0 / 3), uint32_t, 0x3eaaaaab, 0x3eaaaaab);
    EXPECT_BITS(te_mul(one, sqrt(0.5)), uint32_t, 0x3f3504f3, 0x3f3504f3);
    EXPECT_BITS(te_mul(one, -0.0), float, -0.0F, -0.0F);
    EXPECT(te_mul(one, -INFINITY), -INFINITY, -INFINITY);
    EXPECT(te_mul(one, NAN), NAN, NAN);
    if (supports(TE_F64)) EXPECT(te_mul(VECTOR(TE_F64, 1, 2), 0.1), 0.1, 0.2);
}

TEST(zeros_keep_their_signs) {
    EXPECT_BITS(te_abs(F32(-0.0, 0)), float, 0, 0);
    EXPECT_BITS(te_round(F32(-0.5, 0.5, -0.0, 2.5, 8388609)), float, -0.0F, 0, -0.0F, 2, 8388609);
    EXPECT_BITS(te_ceil(F32(-0.5, 0)), float, -0.0F, 0);
    EXPECT_BITS(te_sqrt(F32(-0.0, 0)), float, -0.0F, 0);
    EXPECT_BITS(te_mod(F32(4, -4), F32(-2, 2)), float, -0.0F, 0);
}

TEST(mod_and_floor_div_of_floats_are_exact) {
    te_tensor *a = F32(1, 1e10, -1, 5, INFINITY), *b = F32(0.1, 3, INFINITY, 0, 2);
    EXPECT(te_mod(a, b), fmod(1, (float)0.1), 1, INFINITY, NAN, NAN);
    EXPECT(te_floor_div(a, b), 9, (float)(1e10 / 3), -1, INFINITY, NAN);
}

TEST(a_sum_does_not_stall_along_any_axis) {
    te_tensor *ones = stored(te_full(ctx, TE_F32, TE_SHAPE(1 << 25, 2), 1));
    EXPECT(te_mean(ones, TE_AXES(0)), 1, 1);
    EXPECT(te_mean(te_reshape(ones, TE_SHAPE(2, -1)), TE_AXES(1)), 1, 1);
}

// Added one by one, these would be off by a hundredth.
TEST(long_sums_keep_their_precision) {
    enum { N = 1 << 20 };
    te_tensor *x = filled(TE_SHAPE(N, 3), 0.1);
    EXPECT_TILED_NEAR(te_sum(x, TE_AXES(0)), 2e-5, 3, N * 0.1);
    EXPECT_NEAR(te_sum(x, TE_ALL), 2e-5, 3 * N * 0.1);
}

TEST(the_variance_survives_a_large_mean) { EXPECT(te_var(F32(1e6 - 1, 1e6 + 1, 1e6 - 1, 1e6 + 1), TE_ALL), 1); }
