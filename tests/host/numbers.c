// What the library computes on the host neither depends on the host's floating-point state nor changes it.
#include "support/test.h"

#include <fenv.h>
#include <float.h>

enum { STATES = 5, RESULTS = 16 };

// Three directions of rounding, traps, and flushed denormals.
static void disturb(int state) {
    feclearexcept(FE_ALL_EXCEPT);
    if (state < 3) fesetround((int[]){FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO}[state]);
    if (state == 3) feenableexcept(FE_ALL_EXCEPT & ~FE_INEXACT);
#ifdef __x86_64__
    if (state == 4) __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#endif
}

// Returns the exceptions that were raised. A Vulkan driver may compute inexactly on the calling thread.
static int calm() {
    int raised = fetestexcept(on_cpu() ? FE_ALL_EXCEPT : FE_ALL_EXCEPT & ~FE_INEXACT);
    fesetenv(FE_DFL_ENV);
    return raised;
}

TEST_EACH(a_plain_number_is_rounded_to_nearest, STATES) {
    static const double reals[] = {
        0.1,     -0.1,           0.7,          1e300,           -1e300, 1e-300,  1e-40, 0x1.000001p0, 0x1.000003p0,
        FLT_MAX, 0x1.ffffffp127, 0x1.ffffffp0, 0x1.ffffffp-127, -0.0,   INFINITY};
    te_tensor *results[COUNT(reals)], *one = F32(1);
    disturb(_i);
    for (size_t i = 0; i < COUNT(reals); i++) te_eval(results[i] = te_full(ctx, TE_F32, TE_SCALAR, reals[i]));
    te_tensor *others[] = {te_mul(one, 0.1),
                           te_mul(one, 16777219),
                           te_full(ctx, TE_F16, TE_SCALAR, 1e300),
                           te_full(ctx, TE_F16, TE_SCALAR, 0x1.0020000001p0),
                           te_full(ctx, TE_I32, TE_SCALAR, 2.5),
                           te_full(ctx, TE_BOOL, TE_SCALAR, DBL_TRUE_MIN)};
    te_eval_many(COUNT(others), others);
    double item = te_item(te_full(ctx, TE_I64, TE_SCALAR, INT64_MAX));
    EXPECT_EQUAL(calm(), 0);
    for (size_t i = 0; i < COUNT(reals); i++)
        if (on_cpu() || fpclassify((float)reals[i]) != FP_SUBNORMAL) EXPECT_BITS(results[i], float, (float)reals[i]);
    const double expected[] = {0x1.99999ap-4, 16777220, INFINITY, 0x1.004p0, 2, 1};
    for (size_t i = 0; i < COUNT(others); i++) EXPECT(others[i], expected[i]);
    EXPECT_EQUAL(item, 0x1p63);
}

// Each of these derives a number from its arguments or sizes.
static size_t derive_numbers(te_tensor *x, te_tensor *results[RESULTS]) {
    te_tensor **next = results, *cube = te_unsqueeze(x, 0);
    *next++ = te_attention(cube, cube, cube, nullptr);
    te_grad(te_var(x, TE_ALL), 1, &x, next++);
    te_grad(te_sum(te_gelu_tanh(x), TE_ALL), 1, &x, next++);
    *next++ = te_dropout(x, 0.1, 1);
    te_tensor *mean = *next++ = te_copy(te_sum(x, TE_AXES(0))), *variance = *next++ = te_copy(mean);
    te_batch_norm_train(x, nullptr, nullptr, mean, variance, 1e-5, 0.1);
    te_tensor *w = *next++ = te_copy(x);
    te_optimizer_options options = te_optimizer_defaults(TE_ADAM);
    options.momentum = 0.1;
    te_optimizer *adam = te_optimizer_new(options, 1, &w);
    te_optimizer_step(adam, &x, 1);
    te_optimizer_free(adam);
    te_eval_many((size_t)(next - results), results);
    return (size_t)(next - results);
}

TEST_EACH(derived_numbers_are_those_of_the_default_state, STATES) {
    te_tensor *x = stored_as(supports(TE_F64) ? TE_F64 : TE_F32, sample(TE_SHAPE(7, 3), 1));
    te_tensor *expected[RESULTS], *results[RESULTS];
    disturb(_i);
    size_t count = derive_numbers(x, results);
    EXPECT_EQUAL(calm(), 0);
    derive_numbers(x, expected);
    for (size_t i = 0; i < count; i++) EXPECT_SAME(results[i], expected[i]);
}

TEST_EACH(numbers_print_as_in_the_default_state, STATES) {
    te_tensor *x = F32(0.1, 0.7, NAN, 1e-40);
    for (int is_dump = 0; is_dump < 2; is_dump++) {
        te_tensor *y = is_dump ? te_add(te_mul(x, 0.1), 0.7) : x;
        int raised = 0;
        const char *expected = CAPTURE(is_dump ? te_dump(y, out, TE_DUMP_PLAN) : te_print(y, out));
        EXPECT_TEXT(CAPTURE(disturb(_i); is_dump ? te_dump(y, out, TE_DUMP_PLAN) : te_print(y, out); raised = calm()),
                    expected);
        EXPECT_EQUAL(raised, 0);
    }
}

TEST(compiling_a_kernel_raises_no_exception) {
    use_empty_cache();
    reopen();
    te_tensor *y = te_mul(F32(1), 2);
    feclearexcept(FE_ALL_EXCEPT);
    te_eval(y);
    EXPECT_EQUAL(calm(), 0);
    EXPECT_EQUAL(statistic(TE_STAT_KERNELS_COMPILED), 1);
}

TEST(an_option_that_is_nan_raises_no_exception) {
    te_tensor *x = MATRIX(1, 2, 1, 2), *gradient = x;
    te_optimizer_options options = te_optimizer_defaults(TE_SGD);
    options.momentum = NAN;
    feclearexcept(FE_ALL_EXCEPT);
    te_tensor *refused[] = {te_dropout(x, NAN, 1), te_rotary(x, nullptr, NAN),
                            te_clip_by_global_norm(1, &gradient, NAN)};
    te_optimizer *optimizer = te_optimizer_new(options, 1, &x);
    EXPECT_EQUAL(calm(), 0);
    EXPECT_TRUE(!optimizer);
    for (size_t i = 0; i < COUNT(refused); i++) EXPECT_ERROR(refused[i], TE_ERR_ARGUMENT, "is not");
}
