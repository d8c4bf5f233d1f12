// OpenBLAS on the matrix products. An epilogue is a second pass over the result, as it is for any user of a BLAS.
#include "peers/native.h"

#include <algorithm>
#include <cblas.h>
#include <string>

namespace {

template <class T> struct Blas;
template <> struct Blas<float> {
    static constexpr auto gemm = cblas_sgemm;
    static constexpr auto gemv = cblas_sgemv;
};
template <> struct Blas<double> {
    static constexpr auto gemm = cblas_dgemm;
    static constexpr auto gemv = cblas_dgemv;
};

template <class T, CBLAS_TRANSPOSE left, CBLAS_TRANSPOSE right>
void matmul(const bench_problem *p, void *const in[], void *out) {
    const int m = int(p->n[0]), k = int(p->n[1]), n = int(p->n[2]);
    const bool plain = left == CblasNoTrans && right == CblasNoTrans;
    for (int64_t batch = 0; batch < std::max<int64_t>(p->n[3], 1); batch++) {
        const T *a = static_cast<T *>(in[0]) + batch * m * k, *b = static_cast<T *>(in[1]) + batch * k * n;
        T *c = static_cast<T *>(out) + batch * m * n;
        if (plain && n == 1)
            Blas<T>::gemv(CblasRowMajor, CblasNoTrans, m, k, 1, a, k, b, 1, 0, c, 1);
        else if (plain && m == 1)
            Blas<T>::gemv(CblasRowMajor, CblasTrans, k, n, 1, b, n, a, 1, 0, c, 1);
        else
            Blas<T>::gemm(CblasRowMajor, left, right, m, n, k, 1, a, left == CblasTrans ? m : k, b,
                          right == CblasTrans ? k : n, 0, c, n);
    }
}

void matmul_bias_relu(const bench_problem *p, void *const in[], void *out) {
    matmul<float, CblasNoTrans, CblasNoTrans>(p, in, out);
    const float *bias = static_cast<float *>(in[2]);
    for (int64_t i = 0, n = p->n[2]; i < p->n[0]; i++) {
        float *row = static_cast<float *>(out) + i * n;
        for (int64_t j = 0; j < n; j++) row[j] = std::max(row[j] + bias[j], 0.0F);
    }
}

template <class T> bench_kernel product(const std::string &formula) {
    if (formula == "matmul") return matmul<T, CblasNoTrans, CblasNoTrans>;
    if (formula == "matmul_tn") return matmul<T, CblasTrans, CblasNoTrans>;
    if (formula == "matmul_nt") return matmul<T, CblasNoTrans, CblasTrans>;
    return nullptr;
}

} // namespace

bench_kernel bench_peer_kernel(const char *formula, te_dtype type) {
    if (type == TE_F64) return product<double>(formula);
    if (type != TE_F32) return nullptr;
    return std::string(formula) == "matmul_bias_relu" ? matmul_bias_relu : product<float>(formula);
}

const char *bench_peer_description() {
    static const std::string text = std::string(openblas_get_config()) + ", kernel " + openblas_get_corename() + ", " +
                                    std::to_string(openblas_get_num_threads()) + " threads";
    return text.c_str();
}
