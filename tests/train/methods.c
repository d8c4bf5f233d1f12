// Each optimizer against its formula in plain C.
#include "support/test.h"

enum { METHODS = TE_ADAMAX + 1, SIZE = 6, STEPS = 6 };

typedef struct {
    double w, sum, mean, square, changes;
} scalar;

static double rate_at(int t) { return 0.1 / t; }

static double gradient_at(int t, int i) { return (float)(sin(t * 1.7 + i) * (i + 1)); }

static double direction(const te_optimizer_options *o, scalar *s, double g, int t) {
    double b1 = o->momentum, b2 = o->decay, epsilon = o->epsilon;
    double mean_decay = o->method == TE_CENTRED_RMSPROP ? b2 : b1;
    s->mean = mean_decay * s->mean + (1 - mean_decay) * g;
    s->square = b2 * s->square + (1 - b2) * g * g;
    switch (o->method) {
    case TE_SGD: return s->sum = b1 * s->sum + g;
    case TE_NESTEROV: s->sum = b1 * s->sum + g; return g + b1 * s->sum;
    case TE_ADAGRAD: s->sum += g * g; return g / (sqrt(s->sum) + epsilon);
    case TE_DECAYED_ADAGRAD:
    case TE_RMSPROP: return s->sum = b1 * s->sum + g / (sqrt(s->square) + epsilon);
    case TE_CENTRED_RMSPROP: return s->sum = b1 * s->sum + g / (sqrt(s->square - s->mean * s->mean) + epsilon);
    case TE_ADAMAX: s->sum = fmax(b2 * s->sum, fabs(g) + epsilon); return s->mean / (1 - pow(b1, t)) / s->sum;
    case TE_ADADELTA:
        g *= sqrt(s->changes + epsilon) / sqrt(s->square + epsilon);
        s->changes = b2 * s->changes + (1 - b2) * g * g;
        return g;
    default: return s->mean / (1 - pow(b1, t)) / (sqrt(s->square / (1 - pow(b2, t))) + epsilon);
    }
}

static double expected_weight(const te_optimizer_options *o, int i) {
    scalar s = {.w = i - 2};
    for (int t = 1; t <= STEPS; t++) {
        double g = gradient_at(t, i);
        if (o->method == TE_ADAMW)
            s.w *= 1 - rate_at(t) * o->weight_decay;
        else
            g += o->weight_decay * s.w;
        s.w -= rate_at(t) * direction(o, &s, g, t);
    }
    return s.w;
}

static void follow(te_optimizer_options options, bool compiled) {
    te_tensor *w = MATRIX(2, 3, -2, -1, 0, 1, 2, 3), *gradient = filled(TE_SHAPE(2, 3), 0), *rate = F32(0);
    te_optimizer *optimizer = te_optimizer_new(options, 1, &w);
    te_plan *plan = nullptr;
    if (compiled) {
        te_record(ctx);
        te_optimizer_step(optimizer, &gradient, rate);
        ck_assert_ptr_nonnull(plan = te_compile(ctx));
    }
    for (int t = 1; t <= STEPS; t++) {
        float values[SIZE];
        for (int i = 0; i < SIZE; i++) values[i] = (float)gradient_at(t, i);
        EXPECT_OK(te_write(gradient, values, sizeof values));
        EXPECT_OK(te_assign(rate, rate_at(t)));
        EXPECT_OK(compiled ? te_run(plan) : te_optimizer_step(optimizer, &gradient, rate_at(t)));
    }
    double expected[SIZE];
    for (int i = 0; i < SIZE; i++) expected[i] = expected_weight(&options, i);
    EXPECT_ARRAY_NEAR(w, 2e-6, SIZE, expected);
    EXPECT(te_optimizer_state(optimizer, 0), STEPS);
    if (plan) te_plan_free(plan);
    te_optimizer_free(optimizer);
}

TEST_EACH(a_method_follows_its_formula, METHODS) { follow(te_optimizer_defaults((te_method)_i), false); }

TEST_EACH(a_method_follows_its_formula_in_a_compiled_plan, METHODS) {
    follow((te_optimizer_options){(te_method)_i, .momentum = 0.6, .decay = 0.8, .epsilon = 0.01, .weight_decay = 0.3},
           true);
}

// The count of steps, with what depends on it alone, may take a launch of its own.
TEST_EACH(many_parameters_take_one_launch_and_no_copy, METHODS) {
    enum { PARAMETERS = 148 };
    reopen();
    te_tensor *w[PARAMETERS], *gradients[PARAMETERS];
    for (int i = 0; i < PARAMETERS; i++) {
        te_shape shape = i % 2 ? TE_SHAPE(100 + i) : TE_SHAPE(50, 2 + i);
        w[i] = filled(shape, 1);
        gradients[i] = filled(shape, 1);
    }
    te_optimizer *optimizer = te_optimizer_new(te_optimizer_defaults((te_method)_i), PARAMETERS, w);
    int64_t live = statistic(TE_STAT_BYTES_LIVE);
    ck_assert_int_le(RISE(TE_STAT_LAUNCHES, EXPECT_OK(te_optimizer_step(optimizer, gradients, 0.1))), 2);
    ck_assert_int_lt(statistic(TE_STAT_BYTES_PEAK), live + live / 20);
    ck_assert_double_lt(values_of(w[PARAMETERS - 1])[0], 1);
    te_optimizer_free(optimizer);
}

TEST(centred_rmsprop_survives_a_steady_gradient) {
    te_optimizer_options options = te_optimizer_defaults(TE_CENTRED_RMSPROP);
    options.decay = 0.1;
    te_tensor *w = filled(TE_SHAPE(500), 0), *gradient = te_div(te_add(counting(TE_SHAPE(500)), 1), 7);
    te_optimizer *optimizer = te_optimizer_new(options, 1, &w);
    for (int t = 0; t < 20; t++) EXPECT_OK(te_optimizer_step(optimizer, &gradient, 1e-9));
    EXPECT(te_any(te_isnan(w), TE_ALL), 0);
    te_optimizer_free(optimizer);
}
