// Clipping, mixed precision, failures, and whole training steps.
#include "support/test.h"

static te_optimizer *optimizer_of(te_optimizer_options options, size_t count, te_tensor *const parameters[]) {
    te_optimizer *optimizer = te_optimizer_new(options, count, parameters);
    if (!optimizer) FAIL("%s", te_last_error());
    return optimizer;
}

TEST(clipping_scales_all_gradients_alike) {
    te_tensor *large[] = {F32(3, 0), MATRIX(1, 1, 4)}, *small[] = {F32(0.25)}, *zero[] = {F32(0)};
    EXPECT_NEAR(te_clip_by_global_norm(2, large, 1), 1e-6, 5);
    EXPECT_NEAR(large[0], 1e-6, 0.6, 0);
    EXPECT_NEAR(large[1], 1e-6, 0.8);
    te_clip_by_global_norm(1, small, 1);
    te_clip_by_global_norm(1, zero, 1);
    EXPECT(small[0], 0.25);
    EXPECT(zero[0], 0);
    EXPECT_ERROR(te_clip_by_global_norm(1, small, -1), TE_ERR_ARGUMENT, "max_norm");
    EXPECT_ERROR(small[0], TE_ERR_ARGUMENT, "max_norm");
}

TEST(clipping_keeps_the_type_of_a_gradient_without_axes) {
    te_tensor *gradient = TENSOR(TE_F16, TE_SCALAR, 3);
    te_clip_by_global_norm(1, &gradient, 1);
    EXPECT_IS(gradient, "f16[]");
}

TEST(an_optimizer_clips) {
    te_tensor *w[] = {F32(3), F32(4)};
    te_optimizer *sgd = optimizer_of((te_optimizer_options){TE_SGD, .max_norm = 5}, 2, w);
    EXPECT_OK(te_minimize(sgd, te_sum(te_add(te_square(w[0]), te_square(w[1])), TE_ALL), 0.5));
    EXPECT_NEAR(w[0], 1e-6, 1.5);
    EXPECT_NEAR(w[1], 1e-6, 2);
    te_optimizer_free(sgd);
}

TEST_EACH(a_master_copy_keeps_steps_too_small_for_16_bits, 2) {
    te_dtype type = _i ? TE_F16 : TE_BF16;
    te_tensor *w = VECTOR(type, 1), *gradient = VECTOR(type, 1);
    te_optimizer *sgd = optimizer_of(te_optimizer_defaults(TE_SGD), 1, &w);
    for (int step = 1; step <= 64; step++) {
        EXPECT_OK(te_optimizer_step(sgd, &gradient, 0x1p-13));
        if (step == 1) EXPECT(w, 1);
    }
    EXPECT_TYPE(w, type);
    EXPECT(w, 1 - 0x1p-7);
    te_optimizer_free(sgd);
}

// The gradient of w is `factor`, and passes through f16.
static te_tensor *half_precision_loss(te_tensor *w, double factor) {
    return te_mul(te_sum(te_cast(te_cast(w, TE_F16), TE_F32), TE_ALL), factor);
}

TEST(a_loss_scale_saves_small_gradients) {
    te_tensor *w = F32(0);
    te_optimizer *sgd = optimizer_of((te_optimizer_options){TE_SGD, .loss_scale = 0x1p20, .scale_interval = 9}, 1, &w);
    EXPECT_OK(te_minimize(sgd, half_precision_loss(w, 0x1p-30), 1));
    EXPECT(w, -0x1p-30);
    te_optimizer_free(sgd);
}

TEST(an_overflow_skips_the_step_and_halves_the_scale) {
    te_tensor *w = F32(0);
    te_optimizer_options options = {TE_SGD, .momentum = 0.5, .loss_scale = 0x1p17, .scale_interval = 2};
    te_optimizer *sgd = optimizer_of(options, 1, &w);
    const double scales[] = {0x1p16, 0x1p15, 0x1p15, 0x1p16, 0x1p15}, weights[] = {0, 0, -1, -2.5, -2.5};
    for (size_t step = 0; step < COUNT(scales); step++) {
        EXPECT_OK(te_minimize(sgd, half_precision_loss(w, 1), 1));
        EXPECT(te_optimizer_state(sgd, 1), scales[step]);
        EXPECT(w, weights[step]);
    }
    EXPECT(te_optimizer_state(sgd, 0), 2);
    te_optimizer_free(sgd);
}

TEST(a_failed_step_fails_the_record_around_it) {
    te_tensor *w[] = {F32(1, 2), F32(3, 4)}, *other = F32(5);
    te_optimizer *adam = optimizer_of(te_optimizer_defaults(TE_ADAM), 2, w);
    te_record(ctx);
    te_assign(other, 0);
    EXPECT_FAILS(te_optimizer_step(adam, ((te_tensor *[]){F32(1, 1), F32(1)}), 0.1), TE_ERR_SHAPE, "gradient 1 is [1]");
    EXPECT_FAILS(te_commit(ctx), TE_ERR_SHAPE, "te_optimizer_step");
    EXPECT_FAILS(te_optimizer_step(adam, nullptr, 0.1), TE_ERR_ARGUMENT, "NULL");
    EXPECT_FAILS(te_optimizer_step(adam, w, F32(1, 2)), TE_ERR_SHAPE, "te_optimizer_step");
    ck_assert_int_ne(te_minimize(adam, te_sum(w[0], TE_ALL), 0.1), TE_OK);
    EXPECT_FAILS(te_minimize(nullptr, other, 0.1), TE_ERR_ARGUMENT, "te_minimize: the optimizer is NULL");
    EXPECT(w[0], 1, 2);
    EXPECT(other, 5);
    EXPECT(te_optimizer_state(adam, 0), 0);
    te_optimizer_free(adam);
}

static void expect_refused(te_optimizer_options options, size_t count, te_tensor *const w[], const char *words) {
    ck_assert_ptr_null(te_optimizer_new(options, count, w));
    EXPECT_CONTAINS(te_last_error(), "te_optimizer_new");
    EXPECT_CONTAINS(te_last_error(), words);
}

TEST(bad_settings_and_parameters_are_refused) {
    te_optimizer_options adam = te_optimizer_defaults(TE_ADAM);
    te_tensor *w = F32(1);
    expect_refused(te_optimizer_defaults((te_method)99), 1, &w, "method");
    expect_refused((te_optimizer_options){TE_ADAM, .decay = 1}, 1, &w, "decay");
    expect_refused((te_optimizer_options){TE_ADAM, .epsilon = NAN}, 1, &w, "epsilon");
    expect_refused((te_optimizer_options){TE_ADAM, .loss_scale = 1}, 1, &w, "scale_interval");
    expect_refused(adam, 0, nullptr, "no parameters");
    expect_refused(adam, TENSORS(w, nullptr), "NULL");
    expect_refused(adam, TENSORS(w, I32(1)), "parameter 1");
    expect_refused(adam, TENSORS(w, F32(2), w), "twice");
}

TEST(a_record_that_makes_an_optimizer_cannot_be_compiled) {
    te_tensor *w = F32(1);
    EXPECT_OK(te_record(ctx));
    te_optimizer *adam = optimizer_of(te_optimizer_defaults(TE_ADAM), 1, &w);
    EXPECT_OK(te_minimize(adam, w, 0.5));
    EXPECT_TRUE(!te_compile(ctx));
    EXPECT_CONTAINS(te_last_error(), "te_optimizer_new");
    te_optimizer_free(adam);
    EXPECT(w, 1);
}

typedef struct {
    te_tensor *w[4], *x, *labels, *loss;
    te_optimizer *adamw;
} classifier;

static classifier new_classifier(int64_t batch, int64_t inputs, int64_t hidden) {
    classifier c = {{te_div(sample(TE_SHAPE(inputs, hidden), 1), inputs), filled(TE_SHAPE(hidden), 0),
                     te_div(sample(TE_SHAPE(hidden, 10), 2), hidden), filled(TE_SHAPE(10), 0)},
                    .x = sample(TE_SHAPE(batch, inputs), 3),
                    .labels = te_mod(te_arange(ctx, TE_I32, batch), 10),
                    .loss = filled(TE_SCALAR, 0)};
    EXPECT_OK(te_eval_many(TENSORS(c.w[0], c.w[2], c.labels)));
    c.adamw = optimizer_of(te_optimizer_defaults(TE_ADAMW), 4, c.w);
    return c;
}

static void record_step(const classifier *c, te_dtype compute) {
    te_record(ctx);
    te_tensor *w[4];
    for (int i = 0; i < 4; i++) w[i] = te_cast(c->w[i], compute);
    te_tensor *logits = te_linear(te_relu(te_linear(te_cast(c->x, compute), w[0], w[1])), w[2], w[3]);
    te_tensor *loss = te_mean(te_cross_entropy(logits, c->labels), TE_ALL);
    te_assign(c->loss, loss);
    te_minimize(c->adamw, loss, 0.02);
}

TEST(a_step_of_the_demo_is_at_most_12_launches) {
    classifier c = new_classifier(128, 784, 256);
    record_step(&c, TE_F32);
    ck_assert_int_le(RISE(TE_STAT_LAUNCHES, EXPECT_OK(te_commit(ctx))), 12);
    te_optimizer_free(c.adamw);
}

TEST_EACH(a_classifier_learns_in_16_bits, 2) {
    classifier c = new_classifier(10, 9, 33);
    for (int step = 0; step < 100; step++) {
        record_step(&c, _i ? TE_F16 : TE_BF16);
        EXPECT_OK(te_commit(ctx));
    }
    EXPECT_TYPE(c.w[0], TE_F32);
    ck_assert_double_lt(te_item(c.loss), 0.01);
    te_optimizer_free(c.adamw);
}

TEST_EACH(a_long_run_has_flat_memory_and_compiles_nothing, 2) {
    static const te_statistic flat[] = {TE_STAT_BYTES_LIVE, TE_STAT_BYTES_PEAK, TE_STAT_TENSORS_LIVE,
                                        TE_STAT_KERNELS_COMPILED, TE_STAT_PLANS_BUILT};
    reopen();
    classifier c = new_classifier(10, 9, 33);
    te_plan *plan = nullptr;
    if (_i) {
        record_step(&c, TE_F32);
        ck_assert_ptr_nonnull(plan = te_compile(ctx));
    }
    int64_t early[COUNT(flat)] = {};
    for (int step = 1; step <= (on_cpu() ? 10000 : 300); step++) {
        if (!plan) record_step(&c, TE_F32);
        EXPECT_OK(plan ? te_run(plan) : te_commit(ctx));
        for (size_t i = 0; step == 2 && i < COUNT(flat); i++) early[i] = statistic(flat[i]);
    }
    for (size_t i = 0; i < COUNT(flat); i++) ck_assert_int_eq(statistic(flat[i]), early[i]);
    ck_assert_double_lt(te_item(c.loss), 0.01);
    if (plan) te_plan_free(plan);
    te_optimizer_free(c.adamw);
}
