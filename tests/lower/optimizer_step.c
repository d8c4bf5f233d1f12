// An optimizer's step over many parameters is one launch, in place.
#include "support/test.h"

enum { PARAMETERS = 148, STEPS = 3 };

typedef struct {
    te_tensor *w, *g, *m, *v;
} parameter;

typedef struct {
    double w, g, m, v;
} element;

static te_shape shape_for(int i) {
    switch (i % 4) {
    case 0: return TE_SHAPE(2048 + i);
    case 1: return TE_SHAPE(31 + i, 67);
    case 2: return TE_SHAPE(5, 3 + i, 139);
    default: return TE_SHAPE(3, 2 + i % 5, 7, 53);
    }
}

static double rate_for(int i) { return 0.01 + 0.001 * i; }

static void momentum(parameter p, double rate) {
    te_assign(p.m, te_add(te_mul(0.9, p.m), p.g));
    te_assign(p.w, te_sub(p.w, te_mul(rate, p.m)));
}

static void momentum_of_element(element *e, double rate) {
    e->m = 0.9 * e->m + e->g;
    e->w -= rate * e->m;
}

static void adamw(parameter p, double rate) {
    te_assign(p.m, te_add(te_mul(0.9, p.m), te_mul(0.1, p.g)));
    te_assign(p.v, te_add(te_mul(0.99, p.v), te_mul(0.01, te_square(p.g))));
    te_tensor *update = te_add(te_div(p.m, te_add(te_sqrt(p.v), 1e-8)), te_mul(0.05, p.w));
    te_assign(p.w, te_sub(p.w, te_mul(rate, update)));
}

static void adamw_of_element(element *e, double rate) {
    e->m = 0.9 * e->m + 0.1 * e->g;
    e->v = 0.99 * e->v + 0.01 * e->g * e->g;
    e->w -= rate * (e->m / (sqrt(e->v) + 1e-8) + 0.05 * e->w);
}

static const struct {
    void (*record)(parameter p, double rate);
    void (*compute)(element *e, double rate);
} optimizers[] = {{momentum, momentum_of_element}, {adamw, adamw_of_element}};

static parameter make_parameter(int i, te_shape shape) {
    return (parameter){sample(shape, (unsigned)i), sample(shape, 1000U + (unsigned)i), filled(shape, 0),
                       filled(shape, 0)};
}

static void step(int optimizer, const parameter *parameters) {
    EXPECT_OK(te_record(ctx));
    for (int i = 0; i < PARAMETERS; i++) optimizers[optimizer].record(parameters[i], rate_for(i));
    EXPECT_OK(te_commit(ctx));
}

static void expect_stepped(int optimizer, int i, parameter p) {
    name_case("parameter %d", i);
    size_t count = size_of(p.w);
    parameter first = make_parameter(i, te_shape_of(p.w));
    double *w = values_of(first.w), *g = values_of(first.g), *m = values_of(first.m), *v = values_of(first.v);
    for (size_t j = 0; j < count; j++) {
        element e = {w[j], g[j], 0, 0};
        for (int n = 0; n < STEPS; n++) optimizers[optimizer].compute(&e, rate_for(i));
        w[j] = e.w, m[j] = e.m, v[j] = e.v;
    }
    EXPECT_ARRAY_NEAR(p.w, 1e-5, count, w);
    EXPECT_ARRAY_NEAR(p.m, 1e-5, count, m);
    EXPECT_ARRAY_NEAR(p.v, 1e-5, count, v);
    EXPECT_ARRAY(p.g, count, g);
}

TEST_TABLE(a_step_is_one_launch_and_makes_no_second_copy, optimizers) {
    reopen();
    parameter parameters[PARAMETERS];
    for (int i = 0; i < PARAMETERS; i++) parameters[i] = make_parameter(i, shape_for(i));
    int64_t live = statistic(TE_STAT_BYTES_LIVE);
    EXPECT_AT_LEAST(live, PARAMETERS * 4 * 2048 * sizeof(float));

    for (int n = 0; n < STEPS; n++) EXPECT_EQUAL(RISE(TE_STAT_LAUNCHES, step(_i, parameters)), 1);
    EXPECT_AT_MOST(statistic(TE_STAT_BYTES_PEAK) - live, 2048 * sizeof(float) - 1); // less than the smallest tensor
    EXPECT_EQUAL(statistic(TE_STAT_PLANS_BUILT), 1);
    EXPECT_EQUAL(kernels_loaded(), 1);
    for (int i = 0; i < PARAMETERS; i++) expect_stepped(_i, i, parameters[i]);
}

TEST_TABLE(scalars_and_axes_of_size_one_join_the_launch, optimizers) {
    const te_shape shapes[] = {TE_SCALAR, TE_SHAPE(1), TE_SHAPE(5, 1), TE_SHAPE(1, 9), TE_SHAPE(2, 1, 3), TE_SHAPE(70)};
    parameter parameters[PARAMETERS];
    for (int i = 0; i < PARAMETERS; i++) parameters[i] = make_parameter(i, shapes[(size_t)i % COUNT(shapes)]);
    for (int n = 0; n < STEPS; n++) EXPECT_EQUAL(RISE(TE_STAT_LAUNCHES, step(_i, parameters)), 1);
    for (int i = 0; i < PARAMETERS; i++) expect_stepped(_i, i, parameters[i]);
}

TEST(a_training_step_needs_no_second_copy_of_the_weights) {
    enum { BATCH = 2, WIDTH = 256 };
    reopen();
    te_tensor *x = sample(TE_SHAPE(BATCH, WIDTH), 1), *w = sample(TE_SHAPE(WIDTH, WIDTH), 2);
    int64_t live = statistic(TE_STAT_BYTES_LIVE);
    double last_loss = INFINITY;
    for (int n = 0; n < STEPS; n++) {
        EXPECT_OK(te_record(ctx));
        te_tensor *y = te_matmul(x, w);
        te_tensor *loss = te_keep(te_sum(te_square(y), TE_ALL));
        te_assign(w, te_sub(w, te_mul(1e-3, te_matmul(te_transpose(x), y))));
        EXPECT_OK(te_commit(ctx));
        EXPECT_BETWEEN(te_item(loss), 1, last_loss * 0.9);
        last_loss = te_item(loss);
        te_release(loss);
    }
    // The gradient itself may be stored.
    EXPECT_AT_MOST(statistic(TE_STAT_BYTES_PEAK) - live, 1.2 * WIDTH * WIDTH * sizeof(float));
}
