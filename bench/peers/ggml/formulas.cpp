// The workloads in ggml's built-in ops, which its back end fuses where it can. Products give f32 for any operands.
#include "program.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <string>

namespace {

using Tensor = ggml_tensor *;

constexpr float EPSILON = 1e-5F;

Tensor transposed(Program &p, Tensor x) { return ggml_cont(p, ggml_transpose(p, x)); }

// --- Maps ---

Tensor five_ops(Program &p) {
    Tensor a = p.input(0);
    return ggml_relu(p, ggml_sub(p, ggml_scale(p, ggml_add(p, ggml_mul(p, a, p.input(1)), p.input(2)), 0.5F), a));
}

Tensor triad(Program &p) { return ggml_add(p, p.input(0), ggml_scale(p, p.input(1), 3)); }

Tensor bias_gelu(Program &p) { return ggml_gelu(p, ggml_add(p, p.input(0), p.input(1))); }

Tensor swiglu(Program &p) { return ggml_swiglu_split(p, p.input(0), p.input(1)); }

Tensor transpose_add(Program &p) { return ggml_add(p, p.input(0), transposed(p, p.input(1))); }

Tensor stencil(Program &p) {
    Tensor grid = p.input(0);
    auto interior = [&](size_t row, size_t column) {
        const size_t offset = row * grid->nb[1] + column * grid->nb[0];
        return ggml_view_2d(p, grid, grid->ne[0] - 2, grid->ne[1] - 2, grid->nb[1], offset);
    };
    Tensor centre = ggml_scale(p, ggml_cont(p, interior(1, 1)), -4);
    for (Tensor neighbour : {interior(0, 1), interior(2, 1), interior(1, 0), interior(1, 2)})
        centre = ggml_add(p, centre, neighbour);
    return centre;
}

// ggml_rope computes its own angles, and cannot take them from tables.
Tensor rotary(Program &p) {
    Tensor x = p.input(0), cos = p.input(1), sin = p.input(2);
    auto half = [&](size_t offset) {
        return ggml_view_3d(p, x, cos->ne[0], x->ne[1], x->ne[2], x->nb[1], x->nb[2], offset);
    };
    Tensor a = half(0), b = half(cos->nb[1]);
    return ggml_concat(p, ggml_sub(p, ggml_mul(p, a, cos), ggml_mul(p, b, sin)),
                       ggml_add(p, ggml_mul(p, b, cos), ggml_mul(p, a, sin)), 0);
}

Tensor gather(Program &p) {
    return ggml_add(p, ggml_scale(p, ggml_get_rows(p, p.input(0), p.input(1)), 8), p.input(2));
}

// --- Reductions ---

Tensor softmax(Program &p) { return ggml_soft_max(p, p.input(0)); }

Tensor layer_norm(Program &p) {
    return ggml_add(p, ggml_mul(p, ggml_norm(p, p.input(0), EPSILON), p.input(1)), p.input(2));
}

Tensor standardize(Program &p) { return transposed(p, ggml_norm(p, transposed(p, p.input(0)), EPSILON)); }

// ggml_repeat_back has a thread for each result, so a first pass to many rows keeps the device busy.
Tensor column_sum(Program &p) {
    Tensor x = p.input(0);
    for (const int64_t rows : {std::gcd(x->ne[1], int64_t(128)), int64_t(1)})
        x = ggml_repeat_back(p, x, ggml_new_tensor_2d(p, GGML_TYPE_F32, x->ne[0], rows));
    return x;
}

Tensor argmax(Program &p) { return ggml_argmax(p, p.input(0)); }

Tensor cumsum(Program &p) { return ggml_cumsum(p, p.input(0)); }

Tensor max_pool(Program &p) { return ggml_pool_2d(p, p.input(0), GGML_OP_POOL_MAX, 3, 3, 2, 2, 0, 0); }

// --- Contractions ---

// a times the transpose of b, which is ggml's only form, summed in f32.
Tensor product(Program &p, Tensor a, Tensor b) {
    Tensor c = b->ne[1] == 1 ? ggml_mul_mat(p, a, b) : ggml_mul_mat(p, b, a);
    ggml_mul_mat_set_prec(c, GGML_PREC_F32);
    return c;
}

// A user of ggml stores weights transposed, so that is not timed.
Tensor matmul(Program &p) {
    Tensor weights = p.input(1);
    return product(p, p.input(0), p.beforehand(ggml_transpose(p, weights), weights->type));
}

Tensor matmul_nt(Program &p) { return product(p, p.input(0), p.input(1)); }

Tensor matmul_tn(Program &p) { return product(p, transposed(p, p.input(0)), transposed(p, p.input(1))); }

Tensor matmul_bias_relu(Program &p) { return ggml_relu(p, ggml_add(p, matmul(p), p.input(2))); }

Tensor conv_relu(Program &p) { return ggml_relu(p, ggml_conv_2d_direct(p, p.input(1), p.input(0), 1, 1, 0, 0, 1, 1)); }

Tensor causal_mask(Program &p, int64_t length) {
    return p.constant(GGML_TYPE_F16, length, length, [length](void *data) {
        const ggml_fp16_t seen = ggml_fp32_to_fp16(0), hidden = ggml_fp32_to_fp16(-INFINITY);
        for (int64_t i = 0; i < length * length; i++)
            static_cast<ggml_fp16_t *>(data)[i] = i % length > i / length ? hidden : seen;
    });
}

// ggml wants its queries in f32, and gives the heads inside the positions. Neither change is timed.
Tensor attention(Program &p) {
    Tensor q = p.beforehand(p.input(0), GGML_TYPE_F32);
    const float scale = 1 / std::sqrt(float(q->ne[0]));
    Tensor y = ggml_flash_attn_ext(p, q, p.input(1), p.input(2), causal_mask(p, q->ne[1]), scale, 0, 0);
    ggml_flash_attn_ext_set_prec(y, GGML_PREC_F32);
    return ggml_permute(p, y, 0, 2, 1, 3);
}

// ggml's block is its scale, then 16 bytes with codes i and i + 16. The inputs are codes, a vector and scales.
void pack_mxfp4(const bench_problem *problem, uint8_t *data) {
    constexpr int64_t WORDS = 4, BYTES = 16;
    const int64_t blocks = problem->n[1] / TE_MXFP4_BLOCK;
#pragma omp parallel for
    for (int64_t block = 0; block < problem->n[0] * blocks; block++) {
        uint8_t *packed = data + block * (1 + BYTES);
        *packed++ = uint8_t(bench_value(problem, 2, block));
        for (int64_t word = 0; word < WORDS; word++) {
            const int64_t position = (block / blocks * WORDS + word) * blocks + block % blocks;
            auto codes = uint32_t(int32_t(bench_value(problem, 0, position)));
            for (int64_t i = word; i < BYTES; i += WORDS, codes >>= 4)
                packed[i] = uint8_t((codes & 0xF) | (codes >> 12 & 0xF0));
        }
    }
}

// ggml's other formats have f16 scales, which cannot hold the problems' own.
Tensor weights_mxfp4(Program &p) {
    const bench_problem *problem = &p.problem();
    auto pack = [problem](void *data) { pack_mxfp4(problem, static_cast<uint8_t *>(data)); };
    return product(p, p.constant(GGML_TYPE_MXFP4, problem->n[1], problem->n[0], pack), p.input(1));
}

// --- Updates ---

// The settings of workloads/updates.c, in the order of ggml_opt_step_adamw.
void fill_adamw_settings(void *data) {
    const double beta1 = 0.9, beta2 = 0.999, step = 10;
    const std::array settings = {
        0.01, beta1, beta2, 1e-8, 0.1, 1 / (1 - std::pow(beta1, step)), 1 / (1 - std::pow(beta2, step))};
    std::copy(settings.begin(), settings.end(), static_cast<float *>(data));
}

void adamw(Program &p) {
    const auto count = size_t(p.problem().input_count / 4);
    std::vector<Tensor> in(4 * count);
    for (size_t i = 0; i < in.size(); i++) in[i] = p.input(int(i));
    Tensor settings = p.constant(GGML_TYPE_F32, 7, 1, fill_adamw_settings);
    for (size_t i = 0; i < count; i++) {
        ggml_set_param(in[i]);
        p.compute(ggml_opt_step_adamw(p, in[i], in[3 * count + i], in[count + i], in[2 * count + i], settings));
    }
    for (size_t i = 0; i < 3 * count; i++) p.output(in[i]);
}

} // namespace

bool build_formula(Program &p) {
    // clang-format off
    static const std::map<std::string, Tensor (*)(Program &)> expressions = {
        {"five_ops", five_ops}, {"triad", triad}, {"bias_gelu", bias_gelu}, {"swiglu", swiglu},
        {"transpose_add", transpose_add}, {"stencil", stencil}, {"rotary", rotary}, {"gather", gather},
        {"softmax", softmax}, {"layer_norm", layer_norm}, {"standardize", standardize}, {"column_sum", column_sum},
        {"argmax", argmax}, {"cumsum", cumsum}, {"max_pool", max_pool}, {"matmul", matmul}, {"matmul_nt", matmul_nt},
        {"matmul_tn", matmul_tn}, {"matmul_bias_relu", matmul_bias_relu}, {"weights_f32", matmul_nt},
        {"weights_mxfp4", weights_mxfp4}, {"conv_relu", conv_relu}, {"attention", attention}};
    // clang-format on
    const std::string formula = bench_formula(&p.problem());
    if (formula == "adamw") {
        adamw(p);
        return true;
    }
    const auto found = expressions.find(formula);
    if (found == expressions.end()) return false;
    Tensor result = found->second(p);
    p.compute(result);
    p.output(result);
    return true;
}
