// Failures of random programs, shrunk, with their right values.
#include "support/test.h"

TEST(assigning_through_a_part_of_reshaped_windows) {
    te_tensor *x = TENSOR(TE_BF16, TE_SHAPE(3, 2), 0, 0, 0, 0, 0, 0);
    te_tensor *pairs = te_reshape(te_window(x, 0, 2, 1), TE_SHAPE(2, 4));
    EXPECT_OK(te_assign(te_slice(pairs, 0, 1, 2), F32(1, 2, 3, 4)));
    EXPECT(x, 0, 0, 1, 3, 2, 4);
}

TEST(a_plan_recomputes_what_an_inner_scope_evaluated_and_kept) {
    te_tensor *x = F32(1, 2);
    EXPECT_OK(te_record(ctx));
    EXPECT_OK(te_scope_begin(ctx));
    te_tensor *doubled = te_keep(te_mul(x, 2));
    EXPECT_OK(te_eval(doubled));
    EXPECT_OK(te_scope_end(ctx));
    EXPECT_OK(te_assign(x, doubled));
    te_plan *plan = te_compile(ctx);
    for (int run = 0; run < 3; run++) EXPECT_OK(te_run(plan));
    EXPECT(x, 8, 16);
    EXPECT(doubled, 8, 16);
    te_plan_free(plan);
    te_release(doubled);
}

// The kernel hands its instruction 32 from one pass to the next, and b32 is the name of a type.
TEST(names_of_values_in_a_kernel_hide_no_type) {
    te_tensor *x = VECTOR(TE_I64, 2);
    te_tensor *shifted = te_shift_left(x, x);
    te_tensor *taken = te_take(te_take(shifted, VECTOR(TE_U8, 0, 0), 0), TENSOR(TE_I64, TE_SHAPE(2, 1), 0, 1), 0);
    EXPECT(te_eq(te_sub(te_min(taken, TE_KEEP(0, 1)), shifted), taken), 0, 0);
}

TEST(a_negative_integer_stays_negative_when_widened) {
    EXPECT(te_take(F32(5, 6, 7), I32(-1, -3, 1), 0), 7, 5, 6);
    EXPECT(te_take(F32(5, 6, 7), VECTOR(TE_I8, -2, 0), 0), 6, 5);
    EXPECT(te_floor_div(I32(-7, 7), VECTOR(TE_I64, 2, -2)), -4, -4);
    EXPECT(te_abs(te_cast(I32(-7, 7), TE_I64)), 7, 7);
}

TEST(a_zero_from_a_comparison_has_the_right_sign) {
    te_tensor *x = F32(1.5, 0);
    te_tensor *zeros = te_cast(te_ne(x, x), TE_F32);
    EXPECT_BITS(te_ceil(zeros), float, 0.0F, 0.0F);
    EXPECT_BITS(te_floor(zeros), float, 0.0F, 0.0F);
    EXPECT_BITS(te_neg(zeros), float, -0.0F, -0.0F);
}

TEST(square_roots_are_rounded_to_nearest) {
    EXPECT(te_sqrt(F32(1.5, 6, 15, 983398582.0F)), sqrtf(1.5F), sqrtf(6), sqrtf(15), sqrtf(983398582.0F));
}

// In each kernel only one line has a quotient other than 0.
TEST(remainders_of_f64_are_exact_after_a_reduction) {
    if (!supports(TE_F64)) return;
    te_tensor *x = TENSOR(TE_F64, TE_SHAPE(2, 7), 1, 1, 1, -2, -0.5, -2, -2, 0, 2, -0.5, -1.5, -0.5, -2, 2);
    te_tensor *rest = te_mod(0.5, te_sum(x, TE_KEEP(-1)));
    EXPECT(te_sum(te_floor_div(rest, x), TE_KEEP(-1)), 0, NAN);

    te_tensor *factors = TENSOR(TE_I64, TE_SHAPE(3, 3), 0, 4, 0, 1, -12, 2, 2, 12, 3);
    EXPECT_OK(te_assign(factors, te_mod(te_prod(factors, TE_AXES(0)), VECTOR(TE_F64, 2, -0.5, 1.5))));
    EXPECT(factors, 0, 0, 0, 0, 0, 0, 0, 0, 0);
}

// Devices may flush such results.
TEST_ON_CPU(silu_outlasts_the_underflow_of_its_exponential) {
    EXPECT_BITS(te_silu(VECTOR(TE_F64, -747, -750, -760)), double, -0x3Ap-1074, -0x3p-1074, -0.0);
}

// Each of these times its reciprocal rounds to less than 1.
TEST(reciprocals_are_rounded_to_nearest) {
    EXPECT(te_reciprocal(F32(41, 47, 55, 122)), 1.0F / 41, 1.0F / 47, 1.0F / 55, 1.0F / 122);
}
