#include "faults/step.h"

#include "support/test.h"

enum { BATCH = 6, INPUTS = 5, CLASSES = 3, TARGETS = 4 };

typedef struct {
    te_tensor *x, *labels, *targets[TARGETS];
} model;

static model make_model() {
    te_tensor *bias = on_cpu() ? te_wrap(ctx, TE_F32, TE_SHAPE(CLASSES), scratch(sizeof(float[CLASSES])))
                               : filled(TE_SHAPE(CLASSES), 0);
    return (model){sample(TE_SHAPE(BATCH, INPUTS), 1),
                   I32(0, 1, 2, 2, 1, 0),
                   {sample(TE_SHAPE(INPUTS, CLASSES), 2), bias, sample(TE_SHAPE(INPUTS, CLASSES), 3), F32(1, 2, 3, 4)}};
}

// Returns the loss, kept.
static te_tensor *record_step(const model *m) {
    te_tensor *w = m->targets[0], *bias = m->targets[1], *velocity = m->targets[2], *history = m->targets[3];
    te_tensor *p = te_softmax(te_add(te_einsum("bi,ic", TENSORS(m->x, w)), bias), -1);
    te_tensor *loss = te_keep(te_neg(te_mean(te_log(te_take_along(p, te_unsqueeze(m->labels, 1), 1)), TE_ALL)));
    te_tensor *gradient = nullptr;
    te_grad(loss, 1, &w, &gradient);
    te_assign(velocity, te_add(te_mul(0.9, velocity), gradient));
    te_assign(w, te_sub(w, te_mul(0.1, velocity)));
    te_assign(bias, te_index_add(bias, m->labels, te_sort(te_cumsum(te_sum(m->x, TE_AXES(1)), 0), 0), 0));
    te_assign(history, te_concat(TENSORS(te_slice(history, 0, 1, 4), te_unsqueeze(loss, 0)), 0));
    te_write(te_slice(history, 0, 0, 1), &(float){7}, sizeof(float));
    return loss;
}

static te_status take_step(const model *m, bool by_plan) {
    te_status status = te_record(ctx);
    if (status != TE_OK) return status;
    te_tensor *loss = record_step(m);
    if (by_plan) {
        te_plan *plan = te_compile(ctx);
        status = plan ? te_run(plan) : TE_ERR_MEMORY;
        te_plan_free(plan);
    } else {
        status = te_commit(ctx);
    }
    te_release(loss);
    return status;
}

typedef struct {
    const double *values[TARGETS];
} state;

static state state_of(const model *m) {
    state s;
    for (int i = 0; i < TARGETS; i++) s.values[i] = values_of(m->targets[i]);
    return s;
}

static void expect_state(const model *m, const state *expected) {
    for (int i = 0; i < TARGETS; i++)
        EXPECT_ARRAY_NEAR(m->targets[i], 1e-6, size_of(m->targets[i]), expected->values[i]);
}

// Returns whether the fault struck.
static bool step_under_fault(fault kind, long successes, bool lasts, bool by_plan, const state *before,
                             const state *after) {
    int64_t tensors = statistic(TE_STAT_TENSORS_LIVE), bytes = statistic(TE_STAT_BYTES_LIVE);
    EXPECT_OK(te_scope_begin(ctx));
    model m = make_model();
    arm(kind, successes, lasts);
    te_status status = take_step(&m, by_plan);
    bool struck = disarm();
    if (status != TE_OK) {
        EXPECT_FAILS(status, struck ? TE_ERR_MEMORY : TE_OK, "memory");
        expect_state(&m, before);
        EXPECT_OK(take_step(&m, by_plan));
    }
    expect_state(&m, after);
    EXPECT_OK(te_scope_end(ctx));
    EXPECT_EQUAL(statistic(TE_STAT_TENSORS_LIVE), tensors);
    EXPECT_EQUAL(statistic(TE_STAT_BYTES_LIVE), bytes);
    return struck;
}

void fail_each_call_of_a_step(fault kind, bool lasts, bool cold) {
    model m = make_model();
    state before = state_of(&m);
    EXPECT_OK(take_step(&m, false));
    state after = state_of(&m);
    for (int by_plan = 0; by_plan < 2; by_plan++) {
        long successes = 0;
        for (bool struck = true; struck; successes += struck) {
            name_case("call %ld%s", successes, by_plan ? " of a plan" : "");
            if (cold) reopen();
            struck = step_under_fault(kind, successes, lasts, by_plan, &before, &after);
        }
        EXPECT_AT_LEAST(successes, 1);
    }
}
