// Integers wrap, divide as Python's do, and never raise a signal.
#include "support/test.h"

#define I64(...) te_from_host(ctx, TE_I64, TE_SHAPE(COUNT(((int64_t[]){__VA_ARGS__}))), (int64_t[]){__VA_ARGS__})

TEST_TILED(division_survives_zero_and_overflow) {
    te_tensor *a = tiled(I32(INT32_MIN, 9, 9), copies), *b = tiled(I32(-1, 0, 2), copies);
    EXPECT_TILED(te_floor_div(a, b), copies, INT32_MIN, 0, 4);
    EXPECT_TILED(te_mod(a, b), copies, 0, 0, 1);
}

TEST_TILED(division_follows_pythons_signs) {
    te_tensor *a = tiled(I32(-7, 7, -7, -1), copies), *b = tiled(I32(3, -3, -3, 5), copies);
    EXPECT_TILED(te_floor_div(a, b), copies, -3, -3, 2, -1);
    EXPECT_TILED(te_mod(a, b), copies, 2, -2, -1, 4);
}

TEST(division_of_other_widths_survives_too) {
    te_tensor *a = I64(INT64_MIN, 9, INT64_MAX, -INT64_MAX), *b = I64(-1, 0, 10, 10);
    EXPECT_BITS(te_floor_div(a, b), int64_t, INT64_MIN, 0, INT64_MAX / 10, -(INT64_MAX / 10) - 1);
    EXPECT_BITS(te_mod(a, b), int64_t, 0, 0, 7, 3);
    EXPECT(te_floor_div(VECTOR(TE_I8, -128, 5), VECTOR(TE_I8, -1, 0)), -128, 0);
    EXPECT(te_floor_div(I32(INT32_MAX, INT32_MAX - 1), INT32_MAX), 1, 0);
}

TEST(arithmetic_wraps) {
    te_tensor *x = I32(INT32_MAX, INT32_MIN);
    EXPECT(te_add(x, 1), INT32_MIN, INT32_MIN + 1);
    EXPECT(te_gt(te_add(x, 1), x), 0, 1);
    EXPECT(te_abs(te_neg(x)), INT32_MAX, INT32_MIN);
    EXPECT(te_pow(I32(3, 2), I32(21, 32)), 1870418611, 0);
    EXPECT_BITS(te_mul(I64(INT64_MAX, 3), 3), int64_t, INT64_MAX - 2, 9);
}

TEST(a_narrow_intermediate_wraps_though_it_is_fused) {
    EXPECT(te_floor_div(te_add(VECTOR(TE_U8, 200, 1), 100), 2), 22, 50);
    EXPECT(te_lt(te_mul(VECTOR(TE_I8, 100, 1), 2), 0), 1, 0);
    EXPECT(te_sum(te_neg(VECTOR(TE_U8, 1, 2)), TE_ALL), 255 + 254);
    EXPECT(te_cast(te_add(BOOLS(1, 0), BOOLS(1, 0)), TE_I32), 1, 0);
}

TEST(sixty_four_bits_never_pass_through_a_float) {
    const int64_t odd = (INT64_C(1) << 60) + 1;
    te_tensor *x = I64(odd, odd - 1);
    EXPECT_BITS(te_add(x, odd), int64_t, 2 * odd, 2 * odd - 1);
    EXPECT(te_eq(x, odd), 1, 0);
    EXPECT_BITS(te_sum(x, TE_ALL), int64_t, 2 * odd - 1);
    EXPECT_BITS(te_max(x, TE_ALL), int64_t, odd);
    EXPECT_BITS(te_sort(x, 0), int64_t, odd - 1, odd);
    EXPECT_BITS(te_matmul(x, I64(3, -2)), int64_t, odd + 2);
    EXPECT_BITS(te_full(ctx, TE_I64, TE_SHAPE(1), odd), int64_t, odd);
    EXPECT_BITS(te_pad(x, 0, 1, 0, -odd), int64_t, -odd, odd, odd - 1);
}

TEST(sums_are_taken_in_sixty_four_bits) {
    EXPECT(te_sum(I32(INT32_MAX, INT32_MAX, 2), TE_ALL), 0x1p32);
    EXPECT(te_prod(VECTOR(TE_U8, 255, 255, 255, 255, 255), TE_ALL), pow(255, 5));
    EXPECT(te_cumsum(VECTOR(TE_I8, 100, 100, 100), 0), 100, 200, 300);
    EXPECT(te_sum(te_ge(counting(TE_SHAPE(1000)), 1), TE_ALL), 999);
}

// The first is the most bytes that are summed in i32.
static const int64_t byte_counts[] = {INT32_MAX / 256, INT32_MAX / 255 + 1, (1 << 24) + 1};

TEST_TABLE(sums_of_many_bytes_do_not_wrap, byte_counts) {
    te_shape shape = TE_SHAPE(byte_counts[_i]);
    EXPECT(te_sum(stored(te_full(ctx, TE_U8, shape, 255)), TE_ALL), 255.0 * (double)byte_counts[_i]);
    EXPECT(te_sum(stored(te_full(ctx, TE_I8, shape, -128)), TE_ALL), -128.0 * (double)byte_counts[_i]);
}

TEST_TILED(floats_truncate_and_saturate) {
    te_tensor *x = tiled(F32(NAN, -0.9, 2147483520, 0x1p31, -INFINITY), copies);
    EXPECT_TILED(te_cast(x, TE_I32), copies, 0, 0, 2147483520, INT32_MAX, INT32_MIN);
}

TEST(the_largest_i64_is_reached_by_saturation) {
    EXPECT_BITS(te_cast(F32(0x1p63, INFINITY, -0x1p64, NAN), TE_I64), int64_t, INT64_MAX, INT64_MAX, INT64_MIN, 0);
}

TEST(long_shifts_shift_everything_out) {
    te_tensor *counts = I32(31, 32, 33, -1);
    EXPECT(te_shift_left(1, counts), INT32_MIN, 0, 0, 0);
    EXPECT(te_shift_right(INT32_MIN, counts), -1, -1, -1, -1);
    EXPECT(te_shift_right(INT32_MAX, counts), 0, 0, 0, 0);
    EXPECT_BITS(te_shift_left(1, I64(62, 63, 64, INT64_C(1) << 32)), int64_t, INT64_C(1) << 62, INT64_MIN, 0, 0);
}

TEST(any_byte_but_zero_is_true) {
    te_tensor *x = te_from_host(ctx, TE_BOOL, TE_SHAPE(4), (uint8_t[]){0, 1, 2, 255});
    EXPECT(te_eq(x, BOOLS(1)), 0, 1, 1, 1);
    EXPECT(te_not(x), 1, 0, 0, 0);
    EXPECT(te_and(x, BOOLS(1)), 0, 1, 1, 1);
    EXPECT(te_sum(x, TE_ALL), 3);
}
