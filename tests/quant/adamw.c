// Adam with int8 moments.
#include "support/test.h"

enum { MEAN_CODES = 3, MEAN_SCALES, ROOT_CODES, ROOT_SCALES };

static void free_optimizer(void *optimizer) { te_optimizer_free(optimizer); }

static te_optimizer *int8_adam(te_tensor *w) {
    te_optimizer_options options = te_optimizer_defaults(TE_ADAM);
    options.int8_moments = 1;
    te_optimizer *adam = te_optimizer_new(options, 1, &w);
    if (!adam) FAIL("%s", te_last_error());
    defer(free_optimizer, adam);
    return adam;
}

// The first step is Adam's own, and each row has its own scales.
TEST(int8_moments_are_codes_and_row_scales) {
    te_tensor *w = filled(TE_SHAPE(2, 2), 0), *gradient = MATRIX(2, 2, 127, -10, 0.5, 1.27);
    te_optimizer *adam = int8_adam(w);
    EXPECT_OK(te_optimizer_step(adam, &gradient, 1));
    EXPECT_NEAR(w, 1e-5, -1, 1, -1, -1);
    EXPECT_IS(te_optimizer_state(adam, MEAN_CODES), "i8[2,2]");
    EXPECT(te_optimizer_state(adam, MEAN_CODES), 127, -10, 50, 127);
    EXPECT(te_optimizer_state(adam, ROOT_CODES), 127, 10, 50, 127);
    EXPECT_NEAR(te_optimizer_state(adam, MEAN_SCALES), 1e-7, 0.1, 0.001);
    EXPECT_NEAR(te_optimizer_state(adam, ROOT_SCALES), 1e-7, sqrt(0.001), 0.01 * sqrt(0.001));
    EXPECT_TRUE(!te_optimizer_state(adam, ROOT_SCALES + 1));
}

// With no floor, the second weight would move by 1e7.
TEST(a_second_moment_of_code_0_counts_as_one_step) {
    te_tensor *w = filled(TE_SHAPE(2, 2), 0), *gradient = filled(TE_SHAPE(2, 2), 0);
    te_optimizer *adam = int8_adam(w);
    EXPECT_OK(te_write(te_optimizer_state(adam, MEAN_CODES), (int8_t[]){1, 1, 0, 0}, 4));
    EXPECT_OK(te_write(te_optimizer_state(adam, ROOT_CODES), (int8_t[]){2, 0, 0, 0}, 4));
    EXPECT_OK(te_write(te_optimizer_state(adam, MEAN_SCALES), (float[]){0.01F, 0}, 8));
    EXPECT_OK(te_write(te_optimizer_state(adam, ROOT_SCALES), (float[]){0.01F, 0}, 8));
    EXPECT_OK(te_optimizer_step(adam, &gradient, 1));
    EXPECT_NEAR(w, 1e-5, -4.5 / sqrt(999), -9 / sqrt(999), 0, 0);
}

TEST(only_adam_has_int8_moments) {
    te_tensor *w = F32(1);
    EXPECT_TRUE(!te_optimizer_new((te_optimizer_options){TE_SGD, .int8_moments = 1}, 1, &w));
    EXPECT_CONTAINS(te_last_error(), "int8_moments needs Adam or AdamW");
}
