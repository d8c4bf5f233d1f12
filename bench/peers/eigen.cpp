// Eigen as an expert would write it: compiled for this processor, into preallocated outputs, a cache-sized piece at a
// time, and spread over OpenMP's threads, which Eigen itself does only for matrix products.
#include "peers/native.h"

#include <Eigen/Core>
#include <map>
#include <omp.h>
#include <string>

namespace {

using Eigen::Dynamic;
using Eigen::Index;

template <class T> using Vector = Eigen::Map<Eigen::Array<T, 1, Dynamic>>;
template <class T> using Matrix = Eigen::Map<Eigen::Matrix<T, Dynamic, Dynamic, Eigen::RowMajor>>;

constexpr Index PIECE = 2048, THREADED_FROM = 1 << 14;

template <class T = float> Vector<T> slice(void *array, Index first, Index count) {
    return {static_cast<T *>(array) + first, count};
}

template <class T = float> Vector<T> row(void *array, Index i, Index width) {
    return slice<T>(array, i * width, width);
}

template <class Body> void each_row(Index rows, Index width, Body body) {
    if (rows * width < THREADED_FROM) {
        for (Index i = 0; i < rows; i++) body(i);
        return;
    }
#pragma omp parallel for
    for (Index i = 0; i < rows; i++) body(i);
}

template <class Body> void each_piece(Index count, Body body) {
    each_row((count + PIECE - 1) / PIECE, PIECE, [&](Index i) { body(i * PIECE, std::min(PIECE, count - i * PIECE)); });
}

void adamw(const bench_problem *p, void *const in[], void * /*out*/) {
    const float rate = 0.01F, beta1 = 0.9F, beta2 = 0.999F, epsilon = 1e-8F, decay = 0.1F;
    const auto step_size = float(rate / (1 - std::pow(0.9, 10))), unbias = float(1 / (1 - std::pow(0.999, 10)));
    const int count = p->input_count / 4;
    for (int i = 0; i < count; i++)
        each_piece(p->outputs[i].count, [&](Index first, Index n) {
            auto w = slice(in[i], first, n), m = slice(in[count + i], first, n);
            auto v = slice(in[2 * count + i], first, n), g = slice(in[3 * count + i], first, n);
            m = beta1 * m + (1 - beta1) * g;
            v = beta2 * v + (1 - beta2) * g.square();
            w = (1 - rate * decay) * w - step_size * m / ((v * unbias).sqrt() + epsilon);
        });
}

void five_ops(const bench_problem *p, void *const in[], void *out) {
    const Index n = p->n[0];
    slice(out, 0, n) =
        ((slice(in[0], 0, n) * slice(in[1], 0, n) + slice(in[2], 0, n)) * 0.5F - slice(in[0], 0, n)).max(0.0F);
}

void triad(const bench_problem *p, void *const in[], void *out) {
    each_piece(p->n[0], [&](Index i, Index n) { slice(out, i, n) = slice(in[0], i, n) + 3.0F * slice(in[1], i, n); });
}

void swiglu(const bench_problem *p, void *const in[], void *out) {
    each_piece(p->n[0] * p->n[1], [&](Index i, Index n) {
        slice(out, i, n) = slice(in[0], i, n) * slice(in[0], i, n).logistic() * slice(in[1], i, n);
    });
}

void bias_gelu(const bench_problem *p, void *const in[], void *out) {
    const Index n = p->n[1];
    each_row(p->n[0], n, [&](Index i) {
        const auto x = row(in[0], i, n) + row(in[1], 0, n);
        row(out, i, n) = 0.5F * x * (1.0F + (0.7978845608F * (x + 0.044715F * x.cube())).tanh());
    });
}

template <class T> void stencil(const bench_problem *p, void *const in[], void *out) {
    const Index width = p->n[1], n = width - 2;
    each_row(p->n[0] - 2, n, [&](Index i) {
        const auto at = [&](Index shift) { return slice<T>(in[0], (i + 1) * width + 1 + shift, n); };
        row<T>(out, i, n) = at(-width) + at(width) + at(-1) + at(1) - T(4) * at(0);
    });
}

void gather(const bench_problem *p, void *const in[], void *out) {
    const Index n = p->n[2];
    const int64_t *index = static_cast<int64_t *>(in[1]);
    each_row(p->n[1], n, [&](Index i) { row(out, i, n) = row(in[0], index[i], n) * 8.0F + row(in[2], i, n); });
}

void softmax(const bench_problem *p, void *const in[], void *out) {
    const Index n = p->n[1];
    each_row(p->n[0], n, [&](Index i) {
        auto x = row(in[0], i, n), y = row(out, i, n);
        y = (x - x.maxCoeff()).exp();
        y *= 1 / y.sum();
    });
}

void layer_norm(const bench_problem *p, void *const in[], void *out) {
    const Index n = p->n[1];
    each_row(p->n[0], n, [&](Index i) {
        const auto x = row(in[0], i, n);
        const float mean = x.mean(), scale = 1 / std::sqrt((x - mean).square().mean() + 1e-5F);
        row(out, i, n) = (x - mean) * scale * row(in[1], 0, n) + row(in[2], 0, n);
    });
}

void cross_entropy(const bench_problem *p, void *const in[], void *out) {
    const int64_t *label = static_cast<int64_t *>(in[1]);
    each_row(p->n[0], p->n[1], [&](Index i) {
        const auto x = row(in[0], i, p->n[1]);
        const float most = x.maxCoeff();
        static_cast<float *>(out)[i] = std::log((x - most).exp().sum()) + most - x[label[i]];
    });
}

void column_sum(const bench_problem *p, void *const in[], void *out) {
    const Index rows = p->n[0], n = p->n[1];
    row(out, 0, n).setZero();
#pragma omp parallel
    {
        Eigen::Array<float, 1, Dynamic> sum = Eigen::Array<float, 1, Dynamic>::Zero(n);
#pragma omp for nowait
        for (Index i = 0; i < rows; i += 4) {
            if (i + 4 <= rows)
                sum += row(in[0], i, n) + row(in[0], i + 1, n) + row(in[0], i + 2, n) + row(in[0], i + 3, n);
            else
                for (Index j = i; j < rows; j++) sum += row(in[0], j, n);
        }
#pragma omp critical
        row(out, 0, n) += sum;
    }
}

void squared_error(const bench_problem *p, void *const in[], void *out) {
    const Index count = p->n[0];
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (Index i = 0; i < count; i += PIECE) {
        const Index n = std::min(PIECE, count - i);
        sum += (slice(in[0], i, n) - slice(in[1], i, n)).square().sum();
    }
    *static_cast<float *>(out) = float(sum / double(count));
}

void nearest(const bench_problem *p, void *const in[], void *out) {
    const Index n = p->n[2];
    const Matrix<float> centres(static_cast<float *>(in[1]), p->n[1], n);
    each_row(p->n[0], p->n[1] * n, [&](Index i) {
        static_cast<float *>(out)[i] =
            (centres.rowwise() - row(in[0], i, n).matrix()).rowwise().squaredNorm().minCoeff();
    });
}

// Eigen spreads one product over the threads unless it is already inside a parallel loop.
template <class T> void matmul(const bench_problem *p, void *const in[], void *out) {
    const Index m = p->n[0], k = p->n[1], n = p->n[2];
    const auto product = [&](Index batch) {
        Matrix<T>(static_cast<T *>(out) + batch * m * n, m, n).noalias() =
            Matrix<T>(static_cast<T *>(in[0]) + batch * m * k, m, k) *
            Matrix<T>(static_cast<T *>(in[1]) + batch * k * n, k, n);
    };
    if (p->n[3])
        each_row(p->n[3], m * n, product);
    else
        product(0);
}

void matmul_bias_relu(const bench_problem *p, void *const in[], void *out) {
    matmul<float>(p, in, out);
    const Index n = p->n[2];
    each_row(p->n[0], n, [&](Index i) { row(out, i, n) = (row(out, i, n) + row(in[2], 0, n)).max(0.0F); });
}

} // namespace

bench_kernel bench_peer_kernel(const char *formula, te_dtype type) {
    const std::map<std::pair<std::string, te_dtype>, bench_kernel> kernels = {
        {{"adamw", TE_F32}, adamw},
        {{"five_ops", TE_F32}, five_ops},
        {{"triad", TE_F32}, triad},
        {{"swiglu", TE_F32}, swiglu},
        {{"bias_gelu", TE_F32}, bias_gelu},
        {{"stencil", TE_F32}, stencil<float>},
        {{"stencil", TE_F64}, stencil<double>},
        {{"gather", TE_F32}, gather},
        {{"softmax", TE_F32}, softmax},
        {{"layer_norm", TE_F32}, layer_norm},
        {{"cross_entropy", TE_F32}, cross_entropy},
        {{"column_sum", TE_F32}, column_sum},
        {{"squared_error", TE_F32}, squared_error},
        {{"nearest", TE_F32}, nearest},
        {{"matmul", TE_F32}, matmul<float>},
        {{"matmul", TE_F64}, matmul<double>},
        {{"matmul_bias_relu", TE_F32}, matmul_bias_relu},
    };
    const auto found = kernels.find({formula, type});
    return found == kernels.end() ? nullptr : found->second;
}

const char *bench_peer_description() {
    static const std::string text = "Eigen " + std::to_string(EIGEN_WORLD_VERSION) + "." +
                                    std::to_string(EIGEN_MAJOR_VERSION) + ", " + Eigen::SimdInstructionSetsInUse() +
                                    ", " + std::to_string(omp_get_max_threads()) + " threads";
    return text.c_str();
}
