// Workloads that overwrite their inputs: optimizer steps and transfers.
#include "problem.h"

#include <math.h>

// AdamW's tenth step. The inputs are all the weights, then all first moments, second moments and gradients.
static const double RATE = 0.01, BETA1 = 0.9, BETA2 = 0.999, EPSILON = 1e-8, DECAY = 0.1, STEP = 10;

static void declare_parameters(bench_problem *p, int count, const te_shape shapes[]) {
    static const double ranges[4][2] = {{-1, 1}, {-0.125, 0.125}, {0x1p-10, 0x1p-6}, {-1, 1}};
    for (int role = 0; role < 4; role++)
        for (int i = 0; i < count; i++) bench_add_input(p, TE_F32, shapes[i], ranges[role][0], ranges[role][1]);
    for (int input = 0; input < 3 * count; input++) bench_overwrite(p, input);
}

static void declare_adamw(bench_problem *p) { declare_parameters(p, 1, &TE_SHAPE(p->n[0])); }

// GPT-2's parameters, for n = layers, width, vocabulary, context. Twelve layers have 148.
static void declare_adamw_gpt2(bench_problem *p) {
    int64_t d = p->n[1];
    const te_shape layer[] = {TE_SHAPE(d),        TE_SHAPE(d),     TE_SHAPE(d, 3 * d), TE_SHAPE(3 * d),
                              TE_SHAPE(d, d),     TE_SHAPE(d),     TE_SHAPE(d),        TE_SHAPE(d),
                              TE_SHAPE(d, 4 * d), TE_SHAPE(4 * d), TE_SHAPE(4 * d, d), TE_SHAPE(d)};
    te_shape shapes[BENCH_MAX_ARRAYS / 4] = {TE_SHAPE(p->n[2], d), TE_SHAPE(p->n[3], d), TE_SHAPE(d), TE_SHAPE(d)};
    int count = 4;
    for (int i = 0; i < 12 * p->n[0]; i++) shapes[count++] = layer[i % 12];
    declare_parameters(p, count, shapes);
}

static te_status adamw(const bench_problem *p, bench_operands *operands) {
    int count = p->input_count / 4;
    te_tensor **w = operands->in, **m = w + count, **v = m + count, **g = v + count;
    double step_size = RATE / (1 - pow(BETA1, STEP)), unbias = 1 / (1 - pow(BETA2, STEP));
    te_record(operands->ctx);
    for (int i = 0; i < count; i++) {
        te_assign(m[i], te_add(te_mul(BETA1, m[i]), te_mul(1 - BETA1, g[i])));
        te_assign(v[i], te_add(te_mul(BETA2, v[i]), te_mul(1 - BETA2, te_square(g[i]))));
        te_tensor *change = te_div(te_mul(step_size, m[i]), te_add(te_sqrt(te_mul(v[i], unbias)), EPSILON));
        te_assign(w[i], te_sub(te_mul(1 - RATE * DECAY, w[i]), change));
    }
    return te_commit(operands->ctx);
}

static double adamw_expected(const bench_problem *p, int output, int64_t i) {
    int count = p->input_count / 4, tensor = output % count;
    double g = bench_value(p, 3 * count + tensor, i);
    double m = BETA1 * bench_value(p, count + tensor, i) + (1 - BETA1) * g;
    double v = BETA2 * bench_value(p, 2 * count + tensor, i) + (1 - BETA2) * g * g;
    double change = m / (1 - pow(BETA1, STEP)) / (sqrt(v / (1 - pow(BETA2, STEP))) + EPSILON);
    double w = bench_value(p, tensor, i) * (1 - RATE * DECAY) - RATE * change;
    return output < count ? w : output < 2 * count ? m : v;
}

// Input 1 is copied to input 0. Each byte counts once, as is usual for a bus.
static void declare_transfer(bench_problem *p, int on_host) {
    for (int input = 0; input < 2; input++) bench_add_input(p, TE_F32, TE_SHAPE(p->n[0]), -1, 1);
    p->inputs[on_host].on_host = true;
    bench_overwrite(p, 0);
    p->bytes_read = 0;
}

static void declare_upload(bench_problem *p) { declare_transfer(p, 1); }

static void declare_download(bench_problem *p) { declare_transfer(p, 0); }

static te_status upload(const bench_problem *p, bench_operands *operands) {
    return te_write(operands->in[0], operands->host[1], (size_t)p->n[0] * sizeof(float));
}

static te_status download(const bench_problem *p, bench_operands *operands) {
    return te_read(operands->in[1], operands->host[0], (size_t)p->n[0] * sizeof(float));
}

static double transfer_expected(const bench_problem *p, [[maybe_unused]] int output, int64_t i) {
    return bench_value(p, 1, i);
}

// A recurrence of n[1] links, two nodes each, on n[0] elements: the cost of building and binding a long program.
static void declare_chain(bench_problem *p) {
    bench_overwrite(p, bench_add_input(p, TE_F32, TE_SHAPE(p->n[0]), -1, 1));
    bench_add_input(p, TE_F32, TE_SHAPE(p->n[0]), -1, 1);
}

static te_status chain(const bench_problem *p, bench_operands *operands) {
    te_tensor *x = operands->in[0];
    for (int64_t link = 0; link < p->n[1]; link++) x = te_add(te_mul(x, 0.96875), operands->in[1]);
    return te_assign(operands->in[0], x);
}

static double chain_expected(const bench_problem *p, int output, int64_t i) {
    double x = bench_value(p, output, i);
    for (int64_t link = 0; link < p->n[1]; link++) x = x * 0.96875 + bench_value(p, 1, i);
    return x;
}

// clang-format off
const bench_workload bench_updates[] = {
    {"adamw", .headline = true, .declare = declare_adamw, .statements = adamw, .overwritten = adamw_expected,
     .sizes = {{BENCH_CACHE, {1 << 16}}, {BENCH_MEMORY, {1 << 24}}, {BENCH_GPU, {1 << 26}}}},
    {"adamw_gpt2", "adamw", .declare = declare_adamw_gpt2, .statements = adamw, .overwritten = adamw_expected,
     .sizes = {{BENCH_CACHE, {12, 32, 256, 64}}, {BENCH_MEMORY, {12, 256, 5003, 256}},
               {BENCH_GPU, {12, 768, 50257, 1024}}}},
    {"upload", "transfer", .declare = declare_upload, .statements = upload, .overwritten = transfer_expected,
     .sizes = {{BENCH_GPU, {1 << 25}}}},
    {"download", "transfer", .declare = declare_download, .statements = download, .overwritten = transfer_expected,
     .sizes = {{BENCH_GPU, {1 << 25}}}},
    {"chain", .declare = declare_chain, .statements = chain, .overwritten = chain_expected,
     .sizes = {{BENCH_CACHE, {16, 100}}, {BENCH_CACHE, {16, 1000}}}},
    {}};
// clang-format on
