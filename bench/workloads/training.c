// Whole training steps with AdamW, recorded anew each step or compiled once.
#include "gpt_model.h"
#include "problem.h"
#include "workloads/models.h"

#include <math.h>
#include <stdlib.h>

enum { LOSS, EXAMPLES, LABELS, FIRST_WEIGHT };

static const double RATE = 1e-3;

typedef struct {
    te_tensor *(*loss)(te_tensor *const w[], te_tensor *examples, te_tensor *labels);
    double (*reference)(const int64_t n[], double *const w[], const double *examples, const double *labels);
} model;

static void declare_batch(bench_problem *p, te_dtype type, te_shape examples, double high, te_shape labels,
                          double classes) {
    bench_overwrite(p, bench_add_input(p, TE_F32, TE_SCALAR, 0, 0));
    bench_add_input(p, type, examples, 0, high);
    bench_add_input(p, TE_I64, labels, 0, classes);
}

// n = batch, inputs, hidden units, classes.
static void declare_mlp(bench_problem *p) {
    const int64_t *n = p->n;
    declare_batch(p, TE_F32, TE_SHAPE(n[0], n[1]), 1, TE_SHAPE(n[0]), (double)n[3]);
    const te_shape shapes[] = {TE_SHAPE(n[1], n[2]), TE_SHAPE(n[2]), TE_SHAPE(n[2], n[3]), TE_SHAPE(n[3])};
    for (int i = 0; i < 4; i++) bench_add_input(p, TE_F32, shapes[i], -0.0625, 0.0625);
    p->flops = 2.0 * (double)(n[0] * n[2] * (2 * n[1] + 3 * n[3]));
}

static te_tensor *mlp_loss(te_tensor *const w[], te_tensor *x, te_tensor *labels) {
    return te_mean(te_cross_entropy(te_linear(te_relu(te_linear(x, w[0], w[1])), w[2], w[3]), labels), TE_ALL);
}

// n = batch, length. The operations counted are those of the products, with half of each square of scores.
static void declare_gpt(bench_problem *p) {
    te_shape tokens = TE_SHAPE(p->n[0], p->n[1]);
    declare_batch(p, TE_I64, tokens, GPT_VOCABULARY, tokens, GPT_VOCABULARY);
    int64_t products = GPT_LAYERS * p->n[1] * GPT_WIDTH;
    for (int i = 0; i < GPT_WEIGHTS; i++) {
        gpt_weight weight = gpt_weight_at(i);
        bench_add_input(p, TE_F32, weight.shape, weight.mean - 0.125, weight.mean + 0.125);
        if (i >= GPT_OUTPUT && weight.shape.rank == 2) products += bench_count(weight.shape);
    }
    p->flops = 6.0 * (double)(products * bench_count(tokens));
}

static model model_of(const bench_problem *p) {
    return p->workload->declare == declare_mlp ? (model){mlp_loss, bench_mlp_loss} : (model){gpt_loss, bench_gpt_loss};
}

// Opens a record, and leaves a step in it.
static void record_step(const bench_problem *p, bench_operands *operands) {
    te_tensor **in = operands->in;
    if (!operands->optimizer)
        operands->optimizer =
            te_optimizer_new(te_optimizer_defaults(TE_ADAMW), (size_t)p->input_count - FIRST_WEIGHT, &in[FIRST_WEIGHT]);
    te_record(operands->ctx);
    te_tensor *loss = model_of(p).loss(&in[FIRST_WEIGHT], in[EXAMPLES], in[LABELS]);
    te_assign(in[LOSS], loss);
    te_minimize(operands->optimizer, loss, RATE);
}

static te_status commit(const bench_problem *p, bench_operands *operands) {
    record_step(p, operands);
    return te_commit(operands->ctx);
}

static te_status run(const bench_problem *p, bench_operands *operands) {
    if (!operands->plan) {
        record_step(p, operands);
        if (!(operands->plan = te_compile(operands->ctx))) return TE_ERR_STATE;
    }
    return te_run(operands->plan);
}

// A direction among all the weights, whose elements are as good as random, and 1 or -1.
static double direction(const bench_problem *p, int input, int64_t i) {
    return bench_value(p, input, i + INT32_MAX) < (p->inputs[input].low + p->inputs[input].high) / 2 ? -1 : 1;
}

// The reference's loss, with the first weights moved by `distance` in that direction.
static double loss_at(const bench_problem *p, double distance) {
    double *arrays[BENCH_MAX_ARRAYS] = {};
    for (int input = EXAMPLES; input < p->input_count; input++) {
        int64_t count = bench_count(p->inputs[input].shape);
        arrays[input] = bench_alloc((size_t)count * sizeof(double));
        for (int64_t i = 0; i < count; i++)
            arrays[input][i] =
                bench_value(p, input, i) + (input >= FIRST_WEIGHT ? distance * direction(p, input, i) : 0);
    }
    double loss = model_of(p).reference(p->n, &arrays[FIRST_WEIGHT], arrays[EXAMPLES], arrays[LABELS]);
    for (int input = EXAMPLES; input < p->input_count; input++) free(arrays[input]);
    return loss;
}

static double first_loss(const bench_problem *p, [[maybe_unused]] int output, [[maybe_unused]] int64_t i) {
    return loss_at(p, 0);
}

// After one step each first moment is a known share of its gradient. Their slope must be the reference's.
static const char *check_gradients(const bench_problem *p, bench_operands *operands) {
    enum { FIRST_MOMENT = 3, MOMENTS = 2 };
    const double distance = 1e-8, share = 1 - te_optimizer_defaults(TE_ADAMW).momentum;
    double slope = 0, squares = 0;
    for (int input = FIRST_WEIGHT; input < p->input_count; input++) {
        size_t count = (size_t)bench_count(p->inputs[input].shape);
        float *moment = bench_alloc(count * sizeof(float));
        size_t index = FIRST_MOMENT + MOMENTS * (size_t)(input - FIRST_WEIGHT);
        te_status status = te_read(te_optimizer_state(operands->optimizer, index), moment, count * sizeof(float));
        for (size_t i = 0; i < count && status == TE_OK; i++) {
            slope += moment[i] / share * direction(p, input, (int64_t)i);
            squares += pow(moment[i] / share, 2);
        }
        free(moment);
        if (status != TE_OK) return "cannot read the optimizer's state";
    }
    double expected = (loss_at(p, distance) - loss_at(p, -distance)) / (2 * distance);
    return fabs(slope - expected) <= 1e-3 * sqrt(squares) ? nullptr : "wrong gradients";
}

// clang-format off
#define CHECKS .overwritten = first_loss, .verify = check_gradients
#define MLP .declare = declare_mlp, CHECKS, .sizes = {{BENCH_CACHE | BENCH_GPU, {128, 784, 256, 10}}}
#define GPT .declare = declare_gpt, CHECKS, \
            .sizes = {{BENCH_CACHE, {1, 67}}, {BENCH_MEMORY, {8, GPT_CONTEXT}}, {BENCH_GPU, {64, GPT_CONTEXT}}}
const bench_workload bench_training[] = {
    {"mlp_commit", "train_mlp", .statements = commit, MLP},
    {"mlp_run", "train_mlp", .headline = true, .statements = run, MLP},
    {"gpt_commit", "train_gpt", .statements = commit, GPT},
    {"gpt_run", "train_gpt", .headline = true, .statements = run, GPT},
    {}};
// clang-format on
