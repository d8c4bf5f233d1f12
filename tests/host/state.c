// The host's floating-point state, locale and descriptors are left as they were, and change no result.
#include "support/test.h"

#include <dirent.h>
#include <fenv.h>
#include <locale.h>
#include <unistd.h>

TEST(denormals_survive_in_cpu_kernels_and_in_the_host) {
    use_empty_cache();
    reopen();
    for (int64_t count = 1; count <= 1 << 20; count <<= 20) {
        const double *y = values_of(te_mul(filled(TE_SHAPE(count), 0x1p-120), 0x1p-10));
        for (int64_t i = 0; i < count; i++) EXPECT_TRUE(y[i] == 0x1p-130 || (!on_cpu() && y[i] == 0));
    }
    volatile float small = 0x1p-120F;
    union {
        float real;
        uint32_t bits;
    } product = {small * 0x1p-10F};
    EXPECT_EQUAL(product.bits, 0x00080000);
}

TEST(the_rounding_mode_is_left_alone) {
    te_tensor *x = sample(TE_SHAPE(100, 100), 1);
    te_tensor *y = te_cast(te_round(te_exp(te_matmul(x, x))), TE_F16);
    fesetround(FE_UPWARD);
    te_status status = te_eval(y);
    int mode = fegetround();
    fesetround(FE_TONEAREST);
    EXPECT_OK(status);
    EXPECT_EQUAL(mode, FE_UPWARD);
}

TEST(a_step_with_no_momentum_raises_no_exception_in_the_host) {
    te_tensor *w = F32(1);
    te_optimizer *sgd = te_optimizer_new(te_optimizer_defaults(TE_SGD), 1, &w);
    EXPECT_OK(te_record(ctx));
    feclearexcept(FE_ALL_EXCEPT);
    EXPECT_OK(te_minimize(sgd, w, 0.5));
    EXPECT_EQUAL(fetestexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW), 0);
    EXPECT_OK(te_discard(ctx));
    te_optimizer_free(sgd);
}

TEST_CHILD(work_under_traps) {
    FILE *nowhere = fopen("/dev/null", "w");
    EXPECT_TRUE(nowhere);
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_ALL_EXCEPT & ~FE_INEXACT);
    te_context *own = te_open(nullptr);
    te_tensor *x = te_normal(own, TE_F32, TE_SHAPE(301, 301), 1);
    te_tensor *y = te_mean(te_log(te_matmul(x, te_div(x, 3))), TE_AXES(0));
    bool works = te_dump(y, nowhere, TE_DUMP_PLAN) == TE_OK && te_print(y, nowhere) == TE_OK &&
                 te_eval(te_matmul(te_slice(x, 0, 0, 4), te_slice(x, 1, 0, 64))) == TE_OK;
    te_close(own);
    int raised = fetestexcept(FE_ALL_EXCEPT);
    fedisableexcept(FE_ALL_EXCEPT);
    fclose(nowhere);
    EXPECT_TRUE(works);
    EXPECT_EQUAL(raised, 0);
}

TEST(a_context_raises_no_exception_from_open_to_close) {
    use_empty_cache();
    run_child("work_under_traps");
}

static void restore_locale(void *) {
    if (!setlocale(LC_ALL, "C")) abort();
}

TEST_CHILD(compute_in_german) {
    defer(restore_locale, nullptr);
    EXPECT_TRUE(setlocale(LC_ALL, "de_DE.UTF-8"));
    EXPECT_TEXT(text("%.1f", 1.5), "1,5");
    reopen();
    te_tensor *y = te_add(te_mul(F32(2, 4), 1.5), 0.25);
    const char *plan = CAPTURE(EXPECT_OK(te_dump(y, out, TE_DUMP_PLAN)));
    EXPECT_CONTAINS(plan, "0.25");
    EXPECT(y, 3.25, 6.25);
    EXPECT_NEAR(te_gelu(te_log(y)), 1e-5, 1.038079, 1.771314);
    EXPECT_EQUAL(statistic(TE_STAT_KERNELS_COMPILED), 2);
    EXPECT_TEXT(CAPTURE(EXPECT_OK(te_print(y, out))), "[3.25 6.25]\n");
    EXPECT_TEXT(text("%.1f", 1.5), "1,5");
    _exit(EXIT_SUCCESS); // the C library never frees what it took for LOCPATH, which LeakSanitizer would report
}

TEST(a_decimal_comma_changes_nothing) {
    const char *folder = temporary_folder();
    finish_child(start_program(
        (const char *[]){"localedef", "-i", "de_DE", "-f", "UTF-8", text("%s/de_DE.UTF-8", folder), nullptr}));
    set_env("LOCPATH", folder);
    use_empty_cache();
    run_child("compute_in_german");
}

static int open_descriptors() {
    DIR *folder = opendir("/proc/self/fd");
    EXPECT_TRUE(folder);
    int count = 0;
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

TEST(a_closed_context_leaves_no_descriptor_open) {
    use_empty_cache();
    int before = open_descriptors();
    for (int turn = 0; turn < 2; turn++) {
        te_context *own = te_open(nullptr);
        EXPECT(te_arange(own, TE_F32, 2), 0, 1);
        te_close(own);
    }
    EXPECT_EQUAL(open_descriptors(), before);
}
