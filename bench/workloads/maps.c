// Workloads with no reduction: elementwise chains, strided and indexed reads, stencils.
#include "problem.h"

#include <math.h>

// `count` inputs of one shape, on [-1, 1), and an output like them.
static void declare_alike(bench_problem *p, int count, te_dtype type, te_shape shape) {
    for (int input = 0; input < count; input++) bench_add_input(p, type, shape, -1, 1);
    bench_add_output(p, type, bench_count(shape));
}

static void declare_two_vectors(bench_problem *p) { declare_alike(p, 2, TE_F32, TE_SHAPE(p->n[0])); }

static void declare_three_vectors(bench_problem *p) { declare_alike(p, 3, TE_F32, TE_SHAPE(p->n[0])); }

static te_tensor *five_ops(te_tensor *const in[]) {
    return te_maximum(te_sub(te_mul(te_add(te_mul(in[0], in[1]), in[2]), 0.5), in[0]), 0);
}

static double five_ops_expected(const bench_problem *p, int64_t i) {
    double a = bench_value(p, 0, i);
    return fmax((a * bench_value(p, 1, i) + bench_value(p, 2, i)) * 0.5 - a, 0);
}

static te_tensor *triad(te_tensor *const in[]) { return te_add(in[0], te_mul(3, in[1])); }

static double triad_expected(const bench_problem *p, int64_t i) {
    return bench_value(p, 0, i) + 3 * bench_value(p, 1, i);
}

static void declare_bias_gelu(bench_problem *p) {
    bench_add_input(p, TE_F32, TE_SHAPE(p->n[0], p->n[1]), -4, 4);
    bench_add_input(p, TE_F32, TE_SHAPE(p->n[1]), -1, 1);
    bench_add_output(p, TE_F32, p->n[0] * p->n[1]);
}

static te_tensor *bias_gelu(te_tensor *const in[]) { return te_gelu_tanh(te_add(in[0], in[1])); }

static double bias_gelu_expected(const bench_problem *p, int64_t i) {
    double x = bench_value(p, 0, i) + bench_value(p, 1, i % p->n[1]);
    return 0.5 * x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
}

static void declare_swiglu(bench_problem *p) { declare_alike(p, 2, TE_F32, TE_SHAPE(p->n[0], p->n[1])); }

static void declare_swiglu_bf16(bench_problem *p) { declare_alike(p, 2, TE_BF16, TE_SHAPE(p->n[0], p->n[1])); }

static te_tensor *swiglu(te_tensor *const in[]) { return te_mul(te_silu(in[0]), in[1]); }

static double swiglu_expected(const bench_problem *p, int64_t i) {
    double gate = bench_value(p, 0, i);
    return gate / (1 + exp(-gate)) * bench_value(p, 1, i);
}

// The angle between two points on a sphere, from two latitudes and two longitudes.
static void declare_haversine(bench_problem *p) { declare_alike(p, 4, TE_F64, TE_SHAPE(p->n[0])); }

static te_tensor *half_sine_squared(te_tensor *a, te_tensor *b) { return te_square(te_sin(te_mul(te_sub(a, b), 0.5))); }

static te_tensor *haversine(te_tensor *const in[]) {
    te_tensor *across = te_mul(te_mul(te_cos(in[0]), te_cos(in[1])), half_sine_squared(in[2], in[3]));
    te_tensor *h = te_add(half_sine_squared(in[0], in[1]), across);
    return te_mul(2, te_atan2(te_sqrt(h), te_sqrt(te_sub(1, h))));
}

static double haversine_expected(const bench_problem *p, int64_t i) {
    double a = bench_value(p, 0, i), b = bench_value(p, 1, i), apart = bench_value(p, 2, i) - bench_value(p, 3, i);
    return 2 * asin(sqrt(pow(sin((a - b) / 2), 2) + cos(a) * cos(b) * pow(sin(apart / 2), 2)));
}

static void declare_transpose_add(bench_problem *p) {
    declare_alike(p, 1, TE_F32, TE_SHAPE(p->n[0], p->n[1]));
    bench_add_input(p, TE_F32, TE_SHAPE(p->n[1], p->n[0]), -1, 1);
}

static te_tensor *transpose_add(te_tensor *const in[]) { return te_add(in[0], te_transpose(in[1])); }

static double transpose_add_expected(const bench_problem *p, int64_t i) {
    return bench_value(p, 0, i) + bench_value(p, 1, i % p->n[1] * p->n[0] + i / p->n[1]);
}

// A five-point Laplacian on the interior of a grid.
static void declare_grid(bench_problem *p, te_dtype type) {
    bench_add_input(p, type, TE_SHAPE(p->n[0], p->n[1]), -1, 1);
    bench_add_output(p, type, (p->n[0] - 2) * (p->n[1] - 2));
}

static void declare_stencil(bench_problem *p) { declare_grid(p, TE_F32); }

static void declare_stencil_f64(bench_problem *p) { declare_grid(p, TE_F64); }

static te_tensor *interior(te_tensor *grid, int down, int right) {
    te_tensor *rows = te_slice(grid, 0, 1 + down, te_dim(grid, 0) - 1 + down);
    return te_slice(rows, 1, 1 + right, te_dim(grid, 1) - 1 + right);
}

static te_tensor *stencil(te_tensor *const in[]) {
    te_tensor *vertical = te_add(interior(in[0], -1, 0), interior(in[0], 1, 0));
    te_tensor *horizontal = te_add(interior(in[0], 0, -1), interior(in[0], 0, 1));
    return te_sub(te_add(vertical, horizontal), te_mul(4, interior(in[0], 0, 0)));
}

static double stencil_expected(const bench_problem *p, int64_t i) {
    int64_t width = p->n[1], centre = (i / (width - 2) + 1) * width + i % (width - 2) + 1;
    return bench_value(p, 0, centre - width) + bench_value(p, 0, centre + width) + bench_value(p, 0, centre - 1) +
           bench_value(p, 0, centre + 1) - 4 * bench_value(p, 0, centre);
}

// Rotary embedding, for n = heads, positions, features, with tables of cosines and sines.
static void declare_rotary(bench_problem *p) {
    declare_alike(p, 1, TE_F32, TE_SHAPE(p->n[0], p->n[1], p->n[2]));
    for (int table = 0; table < 2; table++) bench_add_input(p, TE_F32, TE_SHAPE(p->n[1], p->n[2] / 2), -1, 1);
}

static te_tensor *rotary(te_tensor *const in[]) {
    int64_t half = te_dim(in[1], -1);
    te_tensor *a = te_slice(in[0], -1, 0, half), *b = te_slice(in[0], -1, half, 2 * half);
    te_tensor *parts[] = {te_sub(te_mul(a, in[1]), te_mul(b, in[2])), te_add(te_mul(b, in[1]), te_mul(a, in[2]))};
    return te_concat(2, parts, -1);
}

static double rotary_expected(const bench_problem *p, int64_t i) {
    int64_t half = p->n[2] / 2, angle = i / p->n[2] % p->n[1] * half + i % half;
    double partner = i % p->n[2] < half ? -bench_value(p, 0, i + half) : bench_value(p, 0, i - half);
    return bench_value(p, 0, i) * bench_value(p, 1, angle) + partner * bench_value(p, 2, angle);
}

// For n = rows of the table, indices, features: a table, indices into it, and a row of values for each index.
static void declare_indexed(bench_problem *p) {
    bench_add_input(p, TE_F32, TE_SHAPE(p->n[0], p->n[2]), -1, 1);
    bench_add_input(p, TE_I64, TE_SHAPE(p->n[1]), 0, (double)p->n[0]);
    bench_add_input(p, TE_F32, TE_SHAPE(p->n[1], p->n[2]), -1, 1);
}

static void declare_gather(bench_problem *p) {
    declare_indexed(p);
    bench_add_output(p, TE_F32, p->n[1] * p->n[2]);
}

static te_tensor *gather(te_tensor *const in[]) { return te_add(te_mul(te_take(in[0], in[1], 0), 8), in[2]); }

static double gather_expected(const bench_problem *p, int64_t i) {
    int64_t row = (int64_t)bench_value(p, 1, i / p->n[2]);
    return bench_value(p, 0, row * p->n[2] + i % p->n[2]) * 8 + bench_value(p, 2, i);
}

static void declare_scatter_add(bench_problem *p) {
    declare_indexed(p);
    bench_add_output(p, TE_F32, p->n[0] * p->n[2]);
}

static te_tensor *scatter_add(te_tensor *const in[]) { return te_index_add(in[0], in[1], in[2], 0); }

static double scatter_add_expected(const bench_problem *p, int64_t i) {
    double sum = bench_value(p, 0, i);
    for (int64_t j = 0; j < p->n[1]; j++)
        if ((int64_t)bench_value(p, 1, j) == i / p->n[2]) sum += bench_value(p, 2, j * p->n[2] + i % p->n[2]);
    return sum;
}

// clang-format off
const bench_workload bench_maps[] = {
    {"five_ops", nullptr, true, declare_three_vectors, five_ops, five_ops_expected,
     .sizes = {{BENCH_CACHE | BENCH_GPU, {16}}}},
    {"bias_gelu", nullptr, true, declare_bias_gelu, bias_gelu, bias_gelu_expected,
     .sizes = {{BENCH_CACHE, {256, 1024}}, {BENCH_MEMORY, {4096, 4096}}, {BENCH_GPU, {16384, 4096}}}},
    {"triad", nullptr, false, declare_two_vectors, triad, triad_expected,
     .sizes = {{BENCH_CACHE, {50021}}, {BENCH_MEMORY, {16000057}}, {BENCH_GPU, {64000031}}}},
    {"swiglu", nullptr, false, declare_swiglu, swiglu, swiglu_expected,
     .sizes = {{BENCH_CACHE, {127, 683}}, {BENCH_MEMORY, {4099, 2731}}, {BENCH_GPU, {16381, 2731}}}},
    {"swiglu_bf16", "swiglu", false, declare_swiglu_bf16, swiglu, swiglu_expected,
     .sizes = {{BENCH_CACHE, {127, 683}}, {BENCH_MEMORY, {8191, 2731}}, {BENCH_GPU, {32749, 2731}}}},
    {"haversine_f64", "haversine", false, declare_haversine, haversine, haversine_expected,
     .sizes = {{BENCH_CACHE, {10007}}, {BENCH_MEMORY, {2000003}}, {BENCH_GPU, {16000057}}}},
    {"transpose_add", nullptr, false, declare_transpose_add, transpose_add, transpose_add_expected,
     .sizes = {{BENCH_CACHE, {251, 307}}, {BENCH_MEMORY, {3001, 4099}}, {BENCH_GPU, {8191, 6007}}}},
    {"stencil", nullptr, false, declare_stencil, stencil, stencil_expected,
     .sizes = {{BENCH_CACHE, {301, 403}}, {BENCH_MEMORY, {4001, 4003}}, {BENCH_GPU, {8191, 8209}}}},
    {"stencil_f64", "stencil", false, declare_stencil_f64, stencil, stencil_expected,
     .sizes = {{BENCH_CACHE, {211, 283}}, {BENCH_MEMORY, {2801, 3001}}, {BENCH_GPU, {5791, 5801}}}},
    {"rotary", nullptr, false, declare_rotary, rotary, rotary_expected,
     .sizes = {{BENCH_CACHE, {12, 129, 64}}, {BENCH_MEMORY, {96, 1531, 96}}, {BENCH_GPU, {256, 2039, 128}}}},
    {"gather", nullptr, false, declare_gather, gather, gather_expected,
     .sizes = {{BENCH_CACHE, {503, 1021, 67}}, {BENCH_MEMORY, {20011, 32749, 387}}, {BENCH_GPU, {50257, 65521, 771}}}},
    {"scatter_add", nullptr, false, declare_scatter_add, scatter_add, scatter_add_expected,
     .sizes = {{BENCH_CACHE, {503, 1021, 67}}, {BENCH_MEMORY, {20011, 32749, 387}}, {BENCH_GPU, {50257, 65521, 771}}}},
    {}};
// clang-format on
