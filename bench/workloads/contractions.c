// Matrix products, convolution and attention. A product's size is m x k x n, then the batch if there is one.
#include "problem.h"

#include <math.h>

typedef enum { PLAIN, LEFT_TRANSPOSED, RIGHT_TRANSPOSED } layout;

static void add_operand(bench_problem *p, te_dtype type, int64_t rows, int64_t columns, bool transposed) {
    te_shape shape = transposed ? TE_SHAPE(columns, rows) : TE_SHAPE(rows, columns);
    bench_add_input(p, type, p->n[3] ? TE_SHAPE(p->n[3], shape.dim[0], shape.dim[1]) : shape, -1, 1);
}

static void declare_product(bench_problem *p, te_dtype type, layout order) {
    add_operand(p, type, p->n[0], p->n[1], order == LEFT_TRANSPOSED);
    add_operand(p, type, p->n[1], p->n[2], order == RIGHT_TRANSPOSED);
    bench_add_output(p, type, (p->n[3] ? p->n[3] : 1) * p->n[0] * p->n[2]);
    p->flops = 2.0 * (double)p->outputs[0].count * (double)p->n[1];
}

static double product_at(const bench_problem *p, layout order, int64_t i) {
    int64_t m = p->n[0], k = p->n[1], n = p->n[2], batch = i / (m * n), row = i / n % m, column = i % n;
    double sum = 0;
    for (int64_t j = 0; j < k; j++)
        sum += bench_value(p, 0, batch * m * k + (order == LEFT_TRANSPOSED ? j * m + row : row * k + j)) *
               bench_value(p, 1, batch * k * n + (order == RIGHT_TRANSPOSED ? column * k + j : j * n + column));
    return sum;
}

static void declare_f32(bench_problem *p) { declare_product(p, TE_F32, PLAIN); }
static void declare_f64(bench_problem *p) { declare_product(p, TE_F64, PLAIN); }
static void declare_f16(bench_problem *p) { declare_product(p, TE_F16, PLAIN); }
static void declare_bf16(bench_problem *p) { declare_product(p, TE_BF16, PLAIN); }
static te_tensor *matmul(te_tensor *const in[]) { return te_matmul(in[0], in[1]); }
static double matmul_expected(const bench_problem *p, int64_t i) { return product_at(p, PLAIN, i); }

static void declare_tn(bench_problem *p) { declare_product(p, TE_F32, LEFT_TRANSPOSED); }
static void declare_tn_f64(bench_problem *p) { declare_product(p, TE_F64, LEFT_TRANSPOSED); }
static te_tensor *matmul_tn(te_tensor *const in[]) { return te_matmul(te_transpose(in[0]), in[1]); }
static double tn_expected(const bench_problem *p, int64_t i) { return product_at(p, LEFT_TRANSPOSED, i); }

static void declare_nt(bench_problem *p) { declare_product(p, TE_F32, RIGHT_TRANSPOSED); }
static te_tensor *matmul_nt(te_tensor *const in[]) { return te_matmul(in[0], te_transpose(in[1])); }
static double nt_expected(const bench_problem *p, int64_t i) { return product_at(p, RIGHT_TRANSPOSED, i); }

static void declare_bias_relu(bench_problem *p) {
    declare_f32(p);
    bench_add_input(p, TE_F32, TE_SHAPE(p->n[2]), -1, 1);
}

static te_tensor *matmul_bias_relu(te_tensor *const in[]) { return te_relu(te_add(te_matmul(in[0], in[1]), in[2])); }

static double bias_relu_expected(const bench_problem *p, int64_t i) {
    return fmax(product_at(p, PLAIN, i) + bench_value(p, 2, i % p->n[2]), 0);
}

// 3 x 3 filters with no padding, then ReLU, for n = images, channels, side, filters.
static void declare_conv_relu(bench_problem *p) {
    bench_add_input(p, TE_F32, TE_SHAPE(p->n[0], p->n[1], p->n[2], p->n[2]), -1, 1);
    bench_add_input(p, TE_F32, TE_SHAPE(p->n[3], p->n[1], 3, 3), -1, 1);
    bench_add_output(p, TE_F32, p->n[0] * p->n[3] * (p->n[2] - 2) * (p->n[2] - 2));
    p->flops = 2.0 * (double)p->outputs[0].count * (double)p->n[1] * 9;
}

static te_tensor *conv_relu(te_tensor *const in[]) {
    te_tensor *operands[] = {in[1], te_window(te_window(in[0], 2, 3, 1), 3, 3, 1)};
    return te_relu(te_einsum("fcij,nchwij->nfhw", 2, operands));
}

static double conv_relu_expected(const bench_problem *p, int64_t i) {
    int64_t channels = p->n[1], side = p->n[2], out = side - 2;
    int64_t column = i % out, row = i / out % out, filter = i / out / out % p->n[3], image = i / out / out / p->n[3];
    double sum = 0;
    for (int64_t j = 0; j < channels * 9; j++) {
        int64_t pixel = ((image * channels + j / 9) * side + row + j / 3 % 3) * side + column + j % 3;
        sum += bench_value(p, 0, pixel) * bench_value(p, 1, filter * channels * 9 + j);
    }
    return fmax(sum, 0);
}

// Causal attention, for n = batch, heads, length, width. The mask leaves half of the operations.
static void declare_attention(bench_problem *p, te_dtype type) {
    te_shape shape = TE_SHAPE(p->n[0], p->n[1], p->n[2], p->n[3]);
    for (int input = 0; input < 3; input++) bench_add_input(p, type, shape, -2, 2);
    bench_add_output(p, type, bench_count(shape));
    p->flops = 2.0 * (double)bench_count(shape) * (double)p->n[2];
}

static void declare_attention_f32(bench_problem *p) { declare_attention(p, TE_F32); }
static void declare_attention_f16(bench_problem *p) { declare_attention(p, TE_F16); }

static te_tensor *attention(te_tensor *const in[]) {
    return te_attention(in[0], in[1], in[2], &(te_attention_options){.causal = 1});
}

static double attention_expected(const bench_problem *p, int64_t i) {
    int64_t width = p->n[3], query = i / width;
    double sum = 0, total = 0;
    for (int64_t key = query - query % p->n[2]; key <= query; key++) {
        double score = 0;
        for (int64_t j = 0; j < width; j++)
            score += bench_value(p, 0, query * width + j) * bench_value(p, 1, key * width + j);
        double weight = exp(score / sqrt((double)width));
        sum += weight * bench_value(p, 2, key * width + i % width);
        total += weight;
    }
    return sum / total;
}

// clang-format off
const bench_workload bench_contractions[] = {
    {"matmul_bias_relu", nullptr, true, declare_bias_relu, matmul_bias_relu, bias_relu_expected,
     .sizes = {{BENCH_CACHE, {128, 784, 256}}, {BENCH_MEMORY, {1024, 1024, 1024}}, {BENCH_GPU, {4096, 4096, 4096}}}},
    {"matmul", nullptr, false, declare_f32, matmul, matmul_expected,
     .sizes = {{BENCH_CACHE, {191, 203, 197}}, {BENCH_MEMORY, {1024, 1024, 1024}}, {BENCH_MEMORY, {1531, 1201, 1409}},
               {BENCH_GPU, {4096, 4096, 4096}}, {BENCH_GPU, {3001, 2503, 3511}}}},
    {"matmul_f64", "matmul", false, declare_f64, matmul, matmul_expected,
     .sizes = {{BENCH_CACHE, {191, 203, 197}}, {BENCH_MEMORY, {1024, 1024, 1024}}, {BENCH_GPU, {2048, 2048, 2048}}}},
    {"matmul_f16", "matmul", false, declare_f16, matmul, matmul_expected,
     .sizes = {{BENCH_GPU, {4096, 4096, 4096}}, {BENCH_GPU, {4000, 4000, 4000}}}},
    {"matmul_bf16", "matmul", false, declare_bf16, matmul, matmul_expected,
     .sizes = {{BENCH_MEMORY, {1024, 1024, 1024}}, {BENCH_GPU, {4096, 4096, 4096}}, {BENCH_GPU, {4000, 4000, 4000}}}},
    {"matmul_nt", nullptr, false, declare_nt, matmul_nt, nt_expected,
     .sizes = {{BENCH_CACHE, {191, 203, 197}}, {BENCH_MEMORY, {1009, 1201, 907}}, {BENCH_GPU, {4000, 3072, 2504}}}},
    {"matmul_tn", nullptr, false, declare_tn, matmul_tn, tn_expected,
     .sizes = {{BENCH_CACHE, {64, 2048, 192}}, {BENCH_MEMORY, {1009, 1201, 907}}, {BENCH_GPU, {4000, 3072, 2504}},
               {BENCH_GPU, {64, 16384, 256}}}},
    {"matmul_tn_f64", "matmul_tn", false, declare_tn_f64, matmul_tn, tn_expected,
     .sizes = {{BENCH_MEMORY, {709, 1201, 907}}}},
    {"matmul_skinny", "matmul", false, declare_f32, matmul, matmul_expected,
     .sizes = {{BENCH_CACHE, {2003, 64, 10}}, {BENCH_MEMORY, {13, 4099, 4001}}, {BENCH_MEMORY, {100003, 131, 19}},
               {BENCH_GPU, {13, 8191, 8200}}, {BENCH_GPU, {500009, 131, 19}}}},
    {"matmul_skinny_f64", "matmul", false, declare_f64, matmul, matmul_expected,
     .sizes = {{BENCH_MEMORY, {13, 3001, 2801}}}},
    {"matmul_batched", "matmul", false, declare_f32, matmul, matmul_expected,
     .sizes = {{BENCH_CACHE, {33, 47, 29, 61}}, {BENCH_MEMORY, {197, 64, 197, 192}}, {BENCH_GPU, {197, 64, 197, 1536}}}},
    {"matmul_batched_f64", "matmul", false, declare_f64, matmul, matmul_expected,
     .sizes = {{BENCH_MEMORY, {97, 101, 89, 211}}}},
    {"matrix_vector", "matmul", false, declare_f32, matmul, matmul_expected,
     .sizes = {{BENCH_CACHE, {401, 509, 1}}, {BENCH_MEMORY, {6007, 4099, 1}}, {BENCH_GPU, {16381, 4099, 1}}}},
    {"vector_matrix", "matmul", false, declare_f32, matmul, matmul_expected,
     .sizes = {{BENCH_CACHE, {1, 401, 509}}, {BENCH_MEMORY, {1, 6007, 4099}}, {BENCH_GPU, {1, 16381, 4099}}}},
    {"conv_relu", nullptr, false, declare_conv_relu, conv_relu, conv_relu_expected,
     .sizes = {{BENCH_CACHE, {2, 16, 29, 24}}, {BENCH_MEMORY, {16, 48, 57, 64}}, {BENCH_GPU, {128, 64, 57, 96}}}},
    {"attention", nullptr, true, declare_attention_f32, attention, attention_expected,
     .sizes = {{BENCH_CACHE, {1, 4, 197, 32}}, {BENCH_MEMORY, {1, 12, 1024, 64}}, {BENCH_GPU, {8, 12, 1024, 64}}}},
    {"attention_f16", "attention", false, declare_attention_f16, attention, attention_expected,
     .sizes = {{BENCH_GPU, {8, 12, 1024, 64}}}},
    {}};
// clang-format on
