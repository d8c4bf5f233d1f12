// The gradient of every differentiable op, and the gradient of that, against central differences.
#include "train/slopes.h"

#define INDEX(shape, ...) TENSOR(TE_I32, shape, __VA_ARGS__)

static te_tensor *positive(te_tensor *x) { return te_add(x, 1.5); }
static te_tensor *windows_of_image(te_tensor *x, int64_t step) { return te_window(te_window(x, 0, 3, step), 1, 2, 1); }
static te_tensor *dilated_windows(te_tensor *x) { return te_slice_by(te_window(x, -1, 5, 2), -1, 0, 5, 2); }

// X(name, shape of a, shape of b, expression). Ops that are stacked get different weights in the loss.
#define RULES(X)                                                                                                       \
    X(algebraic, (7), (7),                                                                                             \
      te_stack(TENSORS(te_neg(a), te_abs(a), te_square(a), te_relu(a), te_copy(a), te_reciprocal(positive(b)),         \
                       te_sqrt(positive(b)), te_rsqrt(positive(b))),                                                   \
               0))                                                                                                     \
    X(flat, (7), (7),                                                                                                  \
      te_mul(te_stack(TENSORS(te_sign(a), te_floor(a), te_ceil(a), te_round(a), te_floor_div(a, 0.3)), 0), b))         \
    X(exponential, (7), (7),                                                                                           \
      te_stack(TENSORS(te_exp(a), te_expm1(a), te_log(positive(a)), te_log1p(positive(b)), te_tanh(b), te_erf(b)), 0)) \
    X(angles, (7), (7), te_stack(TENSORS(te_sin(a), te_cos(b), te_atan2(a, b)), 0))                                    \
    X(activations, (7), (7),                                                                                           \
      te_stack(TENSORS(te_sigmoid(a), te_gelu(te_mul(a, 3)), te_gelu_tanh(te_mul(b, 3)), te_silu(b), te_softplus(b)),  \
               0))                                                                                                     \
    X(arithmetic, (3, 1), (5), te_stack(TENSORS(te_add(a, b), te_sub(a, b), te_mul(a, b), te_div(a, positive(b))), 0)) \
    X(powers, (7), (7),                                                                                                \
      te_stack(TENSORS(te_pow(positive(a), b), te_pow(a, 3), te_pow(2, b), te_mod(te_mul(a, 9), positive(b))), 0))     \
    X(choices, (3, 5), (5),                                                                                            \
      te_stack(TENSORS(te_maximum(a, b), te_minimum(a, b), te_where(te_gt(a, 0), a, b),                                \
                       te_clip(a, te_sub(b, 0.3), te_add(b, 0.3))),                                                    \
               0))                                                                                                     \
    X(fills, (1), (3, 2), te_mul(te_full(ctx, TE_F64, TE_SHAPE(3, 2), a), te_cast(b, TE_F64)))                         \
    X(sums, (2, 3, 4), (3, 2), te_mul(te_sum(a, TE_AXES(0, 2)), te_mean(b, TE_AXES(1))))                               \
    X(product, (3, 4), (3, 2), te_add(te_prod(a, TE_KEEP(1)), te_prod(b, TE_ALL)))                                     \
    X(variance, (3, 5), (4, 3), te_add(te_var(a, TE_AXES(1)), te_var(b, TE_AXES(0))))                                  \
    X(extremes, (3, 5), (2, 3, 2), te_mul(te_max(a, TE_AXES(1)), te_min(b, TE_AXES(0, 2))))                            \
    X(softmax, (3, 5), (3, 5), te_add(te_softmax(a, 1), te_log_softmax(b, 0)))                                         \
    X(logsumexp, (3, 5), (3, 5), te_add(te_logsumexp(a, TE_KEEP(0)), written_softmax(b)))                              \
    X(cumsum, (3, 5), (3, 5), te_mul(te_cumsum(a, 0), te_cumsum(b, 1)))                                                \
    X(sort, (3, 5), (7, 5), te_mul(te_sort(a, 1), te_topk(b, 3, 0, nullptr)))                                          \
    X(matmul, (3, 4), (5, 4), te_matmul(a, te_transpose(b)))                                                           \
    X(broadcast_matmul, (2, 1, 3, 4), (3, 4, 2), te_matmul(a, b))                                                      \
    X(vector_matmul, (4), (2, 4, 4), te_matmul(te_matmul(a, b), a))                                                    \
    X(outer_product, (3, 1), (1, 4), te_matmul(a, b))                                                                  \
    X(einsum, (3, 3, 2), (4, 3, 5), te_einsum("iij,kil->jk", TENSORS(a, b)))                                           \
    X(einsum_chain, (3, 4), (4, 3), te_einsum("ij,jk,kl->li", TENSORS(a, b, a)))                                       \
    X(reshapes, (4, 6), (6, 1, 4),                                                                                     \
      te_mul(te_reshape(a, TE_SHAPE(6, 4)), te_reshape(te_transpose(te_squeeze(b, 1)), TE_SHAPE(6, 4))))               \
    X(reorderings, (2, 3, 4), (3),                                                                                     \
      te_mul(te_flip(te_permute(a, TE_AXES(2, 0, 1)), 0), te_broadcast(te_unsqueeze(b, 0), TE_SHAPE(2, 3))))           \
    X(slices, (5, 9), (7, 3),                                                                                          \
      te_mul(te_slice_by(te_slice(a, 0, 1, 4), 1, 1, 9, 3), te_slice_by(te_flip(b, 0), 0, 0, 6, 2)))                   \
    X(windows, (8, 2), (11, 2), te_mul(te_window(a, 0, 3, 2), te_window(b, 0, 3, 4)))                                  \
    X(dilated_and_reversed_windows, (12), (6),                                                                         \
      te_mul(dilated_windows(a), te_flip(te_window(te_flip(b, 0), 0, 3, 1), 1)))                                       \
    X(convolution, (6, 5), (3, 2), te_einsum("yxij,ij->yx", TENSORS(windows_of_image(te_pad(a, 0, 1, 1, 0), 2), b)))   \
    X(dilated_convolution, (2, 12), (4, 2, 3), te_einsum("cxk,mck->mx", TENSORS(dilated_windows(a), b)))               \
    X(pooling, (6, 5), (1), te_mul(te_max(windows_of_image(a, 1), TE_AXES(2, 3)), b))                                  \
    X(pad, (2, 3), (1), te_pad(te_pad(a, 1, 2, 1, b), 0, 0, 1, 7))                                                     \
    X(concat_of_two, (2, 3), (2, 1), te_concat(TENSORS(a, b), 1))                                                      \
    X(concat_of_six, (2, 3), (1, 3), te_concat(TENSORS(a, b, te_slice(a, 0, 0, 0), te_neg(b), a, b), 0))               \
    X(rolls_and_triangles, (3, 4), (3, 4), te_add(te_tril(te_roll(a, 1, 3), 1), te_triu(b, -1)))                       \
    X(take, (2, 4, 3), (3, 2),                                                                                         \
      te_mul(te_take(a, INDEX(TE_SHAPE(2, 2), 3, 0, -1, 3), 1), te_take(b, INDEX(TE_SCALAR, 1), 1)))                   \
    X(take_along, (2, 4), (1, 3),                                                                                      \
      te_mul(te_take_along(a, INDEX(TE_SHAPE(1, 3), 3, -1, 0), 1),                                                     \
             te_take_along(b, INDEX(TE_SHAPE(2, 3), 0, 0, 2, 1, 2, -1), 1)))                                           \
    X(index_add, (4, 2), (3, 1), te_index_add(a, I32(2, 0, -2), b, 0))                                                 \
    X(index_set, (2, 4), (2, 4), te_index_set(a, I32(2, 0, -2, 0), b, 1))

#define DEFINE(name, a_shape, b_shape, ...)                                                                            \
    static te_tensor *name##_of(te_tensor *const in[]) {                                                               \
        te_tensor *a = in[0], *b = in[1];                                                                              \
        return __VA_ARGS__;                                                                                            \
    }                                                                                                                  \
    TEST(gradient_of_##name) { expect_both_orders(name##_of, TE_SHAPE a_shape, TE_SHAPE b_shape); }

static function_of *differentiated;

// The square gives even a linear function a second derivative.
static te_tensor *gradients_of_square(te_tensor *const in[]) {
    te_tensor *gradients[2];
    EXPECT_OK(te_grad(te_sum(te_square(differentiated(in)), TE_ALL), 2, in, gradients));
    return te_concat(TENSORS(te_reshape(gradients[0], TE_SHAPE(-1)), te_reshape(gradients[1], TE_SHAPE(-1))), 0);
}

// Gradients are built alike for every device, so the second order runs on one.
static void expect_both_orders(function_of *function, te_shape a, te_shape b) {
    EXPECT_SLOPES(function, a, b);
    if (!on_cpu()) return;
    name_case("second order");
    differentiated = function;
    EXPECT_SLOPES(gradients_of_square, a, b);
}

RULES(DEFINE)
