// Workloads that reduce or scan, along rows, columns and windows.
#include "problem.h"

#include <math.h>

static const double EPSILON = 1e-5;

// `count` elements of input 0, `stride` apart.
typedef struct {
    int64_t first, stride, count;
} line;

static line row_at(const bench_problem *p, int64_t row) { return (line){row * p->n[1], 1, p->n[1]}; }

static line column_at(const bench_problem *p, int64_t column) { return (line){column, p->n[1], p->n[0]}; }

static double identity(double x) { return x; }

static double square(double x) { return x * x; }

static double sum_of(double (*term)(double), const bench_problem *p, line along) {
    double sum = 0;
    for (int64_t j = 0; j < along.count; j++) sum += term(bench_value(p, 0, along.first + j * along.stride));
    return sum;
}

static double standardized(const bench_problem *p, line along, int64_t i) {
    double mean = sum_of(identity, p, along) / (double)along.count;
    double variance = sum_of(square, p, along) / (double)along.count - mean * mean;
    return (bench_value(p, 0, i) - mean) / sqrt(variance + EPSILON);
}

static void declare_matrix(bench_problem *p, int64_t outputs) {
    bench_add_input(p, TE_F32, TE_SHAPE(p->n[0], p->n[1]), -3, 5);
    bench_add_output(p, TE_F32, outputs);
}

static void declare_same_shape(bench_problem *p) { declare_matrix(p, p->n[0] * p->n[1]); }

static te_tensor *softmax(te_tensor *const in[]) {
    te_tensor *e = te_exp(te_sub(in[0], te_max(in[0], TE_KEEP(-1))));
    return te_div(e, te_sum(e, TE_KEEP(-1)));
}

static double softmax_expected(const bench_problem *p, int64_t i) {
    return exp(bench_value(p, 0, i)) / sum_of(exp, p, row_at(p, i / p->n[1]));
}

static te_tensor *standardize_along(te_tensor *x, int axis) {
    te_tensor *centred = te_sub(x, te_mean(x, TE_KEEP(axis)));
    return te_mul(centred, te_rsqrt(te_add(te_mean(te_square(centred), TE_KEEP(axis)), EPSILON)));
}

static void declare_layer_norm(bench_problem *p) {
    declare_same_shape(p);
    for (int vector = 0; vector < 2; vector++) bench_add_input(p, TE_F32, TE_SHAPE(p->n[1]), -1, 1);
}

static te_tensor *layer_norm(te_tensor *const in[]) {
    return te_add(te_mul(standardize_along(in[0], -1), in[1]), in[2]);
}

static double layer_norm_expected(const bench_problem *p, int64_t i) {
    int64_t column = i % p->n[1];
    return standardized(p, row_at(p, i / p->n[1]), i) * bench_value(p, 1, column) + bench_value(p, 2, column);
}

static te_tensor *standardize(te_tensor *const in[]) { return standardize_along(in[0], 0); }

static double standardize_expected(const bench_problem *p, int64_t i) {
    return standardized(p, column_at(p, i % p->n[1]), i);
}

static void declare_rms_norm_bf16(bench_problem *p) {
    bench_add_input(p, TE_BF16, TE_SHAPE(p->n[0], p->n[1]), -2, 2);
    bench_add_input(p, TE_BF16, TE_SHAPE(p->n[1]), -1, 1);
    bench_add_output(p, TE_BF16, p->n[0] * p->n[1]);
}

static te_tensor *rms_norm(te_tensor *const in[]) {
    return te_mul(te_mul(in[0], te_rsqrt(te_add(te_mean(te_square(in[0]), TE_KEEP(-1)), EPSILON))), in[1]);
}

static double rms_norm_expected(const bench_problem *p, int64_t i) {
    double mean_square = sum_of(square, p, row_at(p, i / p->n[1])) / (double)p->n[1];
    return bench_value(p, 0, i) / sqrt(mean_square + EPSILON) * bench_value(p, 1, i % p->n[1]);
}

static void declare_column_sum(bench_problem *p) { declare_matrix(p, p->n[1]); }

static te_tensor *column_sum(te_tensor *const in[]) { return te_sum(in[0], TE_AXES(0)); }

static double column_sum_expected(const bench_problem *p, int64_t i) { return sum_of(identity, p, column_at(p, i)); }

static te_tensor *cumsum(te_tensor *const in[]) { return te_cumsum(in[0], -1); }

static double cumsum_expected(const bench_problem *p, int64_t i) {
    return sum_of(identity, p, (line){i - i % p->n[1], 1, i % p->n[1] + 1});
}

static void declare_argmax(bench_problem *p) {
    bench_add_input(p, TE_F32, TE_SHAPE(p->n[0], p->n[1]), -1, 1);
    bench_add_output(p, TE_I64, p->n[0]);
}

static te_tensor *argmax(te_tensor *const in[]) { return te_argmax(in[0], -1); }

static double argmax_expected(const bench_problem *p, int64_t i) {
    int64_t first = i * p->n[1], best = 0;
    for (int64_t j = 1; j < p->n[1]; j++)
        if (bench_value(p, 0, first + j) > bench_value(p, 0, first + best)) best = j;
    return (double)best;
}

static void declare_squared_error(bench_problem *p) {
    for (int input = 0; input < 2; input++) bench_add_input(p, TE_F32, TE_SHAPE(p->n[0]), -1, 1);
    bench_add_output(p, TE_F32, 1);
}

static te_tensor *squared_error(te_tensor *const in[]) { return te_mean(te_square(te_sub(in[0], in[1])), TE_ALL); }

static double squared_error_expected(const bench_problem *p, int64_t i) {
    double sum = 0;
    for (int64_t j = i; j < p->n[0]; j++) sum += square(bench_value(p, 0, j) - bench_value(p, 1, j));
    return sum / (double)p->n[0];
}

// The loss of each row of logits, given its label.
static void declare_cross_entropy(bench_problem *p) {
    declare_matrix(p, p->n[0]);
    bench_add_input(p, TE_I64, TE_SHAPE(p->n[0], 1), 0, (double)p->n[1]);
}

static te_tensor *cross_entropy(te_tensor *const in[]) {
    return te_sub(te_logsumexp(in[0], TE_KEEP(-1)), te_take_along(in[0], in[1], -1));
}

static double cross_entropy_expected(const bench_problem *p, int64_t i) {
    return log(sum_of(exp, p, row_at(p, i))) - bench_value(p, 0, i * p->n[1] + (int64_t)bench_value(p, 1, i));
}

// The squared distance from each point to its nearest centre, for n = points, centres, features.
static void declare_nearest(bench_problem *p) {
    bench_add_input(p, TE_F32, TE_SHAPE(p->n[0], p->n[2]), -1, 1);
    bench_add_input(p, TE_F32, TE_SHAPE(p->n[1], p->n[2]), -1, 1);
    bench_add_output(p, TE_F32, p->n[0]);
    p->flops = 3.0 * (double)(p->n[0] * p->n[1] * p->n[2]);
}

static te_tensor *nearest(te_tensor *const in[]) {
    return te_min(te_sum(te_square(te_sub(te_unsqueeze(in[0], 1), in[1])), TE_AXES(-1)), TE_AXES(-1));
}

static double nearest_expected(const bench_problem *p, int64_t i) {
    double least = INFINITY;
    for (int64_t centre = 0; centre < p->n[1]; centre++) {
        double sum = 0;
        for (int64_t j = 0; j < p->n[2]; j++)
            sum += square(bench_value(p, 0, i * p->n[2] + j) - bench_value(p, 1, centre * p->n[2] + j));
        least = fmin(least, sum);
    }
    return least;
}

// 3 x 3 windows, 2 apart, for n = planes, height, width.
static void declare_max_pool(bench_problem *p) {
    bench_add_input(p, TE_F32, TE_SHAPE(p->n[0], p->n[1], p->n[2]), -1, 1);
    bench_add_output(p, TE_F32, p->n[0] * ((p->n[1] - 1) / 2) * ((p->n[2] - 1) / 2));
}

static te_tensor *max_pool(te_tensor *const in[]) {
    return te_max(te_window(te_window(in[0], 1, 3, 2), 2, 3, 2), TE_AXES(3, 4));
}

static double max_pool_expected(const bench_problem *p, int64_t i) {
    int64_t rows = (p->n[1] - 1) / 2, columns = (p->n[2] - 1) / 2;
    int64_t corner = (i / columns / rows * p->n[1] + i / columns % rows * 2) * p->n[2] + i % columns * 2;
    double most = -INFINITY;
    for (int j = 0; j < 9; j++) most = fmax(most, bench_value(p, 0, corner + j / 3 * p->n[2] + j % 3));
    return most;
}

// Local response normalisation over five channels, for n = images, channels, pixels.
static void declare_cross_map(bench_problem *p) {
    bench_add_input(p, TE_F32, TE_SHAPE(p->n[0], p->n[1], p->n[2]), -2, 2);
    bench_add_output(p, TE_F32, p->n[0] * p->n[1] * p->n[2]);
}

static te_tensor *cross_map(te_tensor *const in[]) {
    te_tensor *energy = te_mean(te_square(te_window(te_pad(in[0], 1, 2, 2, 0), 1, 5, 1)), TE_AXES(-1));
    return te_mul(in[0], te_pow(te_add(2, energy), -0.75));
}

static double cross_map_expected(const bench_problem *p, int64_t i) {
    int64_t channel = i / p->n[2] % p->n[1];
    double energy = 0;
    for (int shift = -2; shift <= 2; shift++)
        if (channel + shift >= 0 && channel + shift < p->n[1]) energy += square(bench_value(p, 0, i + shift * p->n[2]));
    return bench_value(p, 0, i) * pow(2 + energy / 5, -0.75);
}

// clang-format off
const bench_workload bench_reductions[] = {
    {"softmax", nullptr, true, declare_same_shape, softmax, softmax_expected,
     .sizes = {{BENCH_CACHE, {256, 1024}}, {BENCH_MEMORY, {4096, 4096}}, {BENCH_GPU, {16384, 4096}}}},
    {"layer_norm", nullptr, true, declare_layer_norm, layer_norm, layer_norm_expected,
     .sizes = {{BENCH_CACHE, {256, 1024}}, {BENCH_MEMORY, {4096, 4096}}, {BENCH_GPU, {16384, 4096}}}},
    {"column_sum", nullptr, true, declare_column_sum, column_sum, column_sum_expected,
     .sizes = {{BENCH_CACHE, {256, 1024}}, {BENCH_MEMORY, {4096, 4096}}, {BENCH_GPU, {16384, 4096}}}},
    {"short_softmax", "softmax", false, declare_same_shape, softmax, softmax_expected,
     .sizes = {{BENCH_CACHE, {10007, 10}}, {BENCH_MEMORY, {1000003, 13}}, {BENCH_GPU, {4000037, 13}}}},
    {"standardize", nullptr, false, declare_same_shape, standardize, standardize_expected,
     .sizes = {{BENCH_CACHE, {1009, 101}}, {BENCH_MEMORY, {20011, 787}}, {BENCH_GPU, {80021, 787}}}},
    {"rms_norm_bf16", "rms_norm", false, declare_rms_norm_bf16, rms_norm, rms_norm_expected,
     .sizes = {{BENCH_CACHE, {251, 771}}, {BENCH_MEMORY, {8191, 3001}}, {BENCH_GPU, {32749, 3001}}}},
    {"cross_entropy", nullptr, false, declare_cross_entropy, cross_entropy, cross_entropy_expected,
     .sizes = {{BENCH_CACHE, {127, 1001}}, {BENCH_MEMORY, {331, 50257}}, {BENCH_GPU, {2039, 50257}}}},
    {"squared_error", nullptr, false, declare_squared_error, squared_error, squared_error_expected,
     .sizes = {{BENCH_CACHE, {100003}}, {BENCH_MEMORY, {16000057}}, {BENCH_GPU, {64000031}}}},
    {"argmax", nullptr, false, declare_argmax, argmax, argmax_expected,
     .sizes = {{BENCH_CACHE, {127, 1001}}, {BENCH_MEMORY, {16381, 1001}}, {BENCH_GPU, {65521, 1001}}}},
    {"cumsum", nullptr, false, declare_same_shape, cumsum, cumsum_expected,
     .sizes = {{BENCH_CACHE, {127, 1001}}, {BENCH_MEMORY, {4001, 4003}}, {BENCH_GPU, {16381, 4003}}}},
    {"nearest", nullptr, false, declare_nearest, nearest, nearest_expected,
     .sizes = {{BENCH_CACHE, {2003, 17, 13}}, {BENCH_MEMORY, {200003, 11, 37}}, {BENCH_GPU, {500009, 29, 37}}}},
    {"max_pool", nullptr, false, declare_max_pool, max_pool, max_pool_expected,
     .sizes = {{BENCH_CACHE, {48, 55, 55}}, {BENCH_MEMORY, {1536, 111, 111}}, {BENCH_GPU, {6144, 111, 111}}}},
    {"cross_map", nullptr, false, declare_cross_map, cross_map, cross_map_expected,
     .sizes = {{BENCH_CACHE, {2, 67, 729}}, {BENCH_MEMORY, {43, 96, 3025}}, {BENCH_GPU, {191, 96, 3025}}}},
    {}};
// clang-format on
