#include "workloads/models.h"

#include "gpt_model.h"
#include "problem.h"

#include <math.h>
#include <stdlib.h>

enum { WIDTH = GPT_WIDTH, HEAD = GPT_WIDTH / GPT_HEADS };

// y += x @ weights + bias, for one row.
static void add_linear(double *y, const double *x, const double *weights, const double *bias, int64_t in, int64_t out) {
    for (int64_t j = 0; bias && j < out; j++) y[j] += bias[j];
    for (int64_t i = 0; i < in; i++) {
#pragma omp simd
        for (int64_t j = 0; j < out; j++) y[j] += x[i] * weights[i * out + j];
    }
}

static double cross_entropy(const double *logits, int64_t classes, double label) {
    double sum = 0;
    for (int64_t j = 0; j < classes; j++) sum += exp(logits[j]);
    return log(sum) - logits[(int64_t)label];
}

double bench_mlp_loss(const int64_t n[], double *const w[], const double *examples, const double *labels) {
    double *hidden = bench_alloc((size_t)(n[2] + n[3]) * sizeof(double)), *logits = hidden + n[2], sum = 0;
    for (int64_t row = 0; row < n[0]; row++) {
        for (int64_t j = 0; j < n[2] + n[3]; j++) hidden[j] = 0;
        add_linear(hidden, examples + row * n[1], w[0], w[1], n[1], n[2]);
        for (int64_t j = 0; j < n[2]; j++) hidden[j] = fmax(hidden[j], 0);
        add_linear(logits, hidden, w[2], w[3], n[2], n[3]);
        sum += cross_entropy(logits, n[3], labels[row]);
    }
    free(hidden);
    return sum / (double)n[0];
}

static void normalize(double *y, const double *x, double *const w[]) {
    double mean = 0, variance = 0;
    for (int j = 0; j < WIDTH; j++) mean += x[j] / WIDTH;
    for (int j = 0; j < WIDTH; j++) variance += (x[j] - mean) * (x[j] - mean) / WIDTH;
    for (int j = 0; j < WIDTH; j++) y[j] = (x[j] - mean) / sqrt(variance + 1e-5) * w[0][j] + w[1][j];
}

typedef struct {
    double at[GPT_CONTEXT][3 * WIDTH];
} projections;

static void attend(double *y, const projections *qkv, int64_t position) {
    for (int first = 0; first < WIDTH; first += HEAD) {
        double total = 0;
        for (int64_t other = 0; other <= position; other++) {
            const double *q = &qkv->at[position][first], *k = &qkv->at[other][WIDTH + first], *v = k + WIDTH;
            double score = 0;
            for (int j = 0; j < HEAD; j++) score += q[j] * k[j];
            double weight = exp(score / sqrt(HEAD));
            for (int j = 0; j < HEAD; j++) y[first + j] += weight * v[j];
            total += weight;
        }
        for (int j = 0; j < HEAD; j++) y[first + j] /= total;
    }
}

// Takes the row `x` at `position` through a block that has seen the positions before it.
static void block(double *x, double *const w[], projections *qkv, int64_t position) {
    double normal[WIDTH], mixed[WIDTH] = {}, hidden[GPT_HIDDEN] = {};
    for (int j = 0; j < 3 * WIDTH; j++) qkv->at[position][j] = 0;
    normalize(normal, x, &w[GPT_NORM1]);
    add_linear(qkv->at[position], normal, w[GPT_QKV], w[GPT_QKV + 1], WIDTH, 3 * WIDTH);
    attend(mixed, qkv, position);
    add_linear(x, mixed, w[GPT_MIX], w[GPT_MIX + 1], WIDTH, WIDTH);
    normalize(normal, x, &w[GPT_NORM2]);
    add_linear(hidden, normal, w[GPT_UP], w[GPT_UP + 1], WIDTH, GPT_HIDDEN);
    for (double *h = hidden; h < hidden + GPT_HIDDEN; h++)
        *h *= 0.5 + 0.5 * tanh(sqrt(2 / M_PI) * (*h + 0.044715 * *h * *h * *h));
    add_linear(x, hidden, w[GPT_DOWN], w[GPT_DOWN + 1], GPT_HIDDEN, WIDTH);
}

static double sequence_loss(int64_t length, double *const w[], const double *tokens, const double *targets) {
    projections *qkv = bench_alloc(GPT_LAYERS * sizeof *qkv);
    double sum = 0;
    for (int64_t position = 0; position < length; position++) {
        double x[WIDTH], normal[WIDTH], logits[GPT_VOCABULARY] = {};
        for (int j = 0; j < WIDTH; j++)
            x[j] = w[GPT_TOKENS][(int64_t)tokens[position] * WIDTH + j] + w[GPT_POSITIONS][position * WIDTH + j];
        for (int layer = 0; layer < GPT_LAYERS; layer++)
            block(x, &w[GPT_FIRST_BLOCK + layer * GPT_PER_BLOCK], &qkv[layer], position);
        normalize(normal, x, &w[GPT_LAST_NORM]);
        add_linear(logits, normal, w[GPT_OUTPUT], nullptr, WIDTH, GPT_VOCABULARY);
        sum += cross_entropy(logits, GPT_VOCABULARY, targets[position]);
    }
    free(qkv);
    return sum / (double)length;
}

double bench_gpt_loss(const int64_t n[], double *const w[], const double *tokens, const double *targets) {
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int64_t row = 0; row < n[0]; row++) sum += sequence_loss(n[1], w, tokens + row * n[1], targets + row * n[1]);
    return sum / (double)n[0];
}
