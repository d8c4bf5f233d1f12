// Gradients at zeros, ties and extremes, which follow PyTorch, and in other types and sizes.
#include "grad/gradient.h"

TEST_TILED(a_product_with_zeros_has_a_gradient) {
    te_tensor *x = tiled(MATRIX(3, 3, 5, 0, 4, 0, 0, 4, 1, 2, 4), copies);
    EXPECT_TILED(gradient_of(te_prod(x, TE_AXES(1)), x), copies, 0, 20, 0, 0, 0, 0, 8, 4, 2);
}

TEST_TILED(a_power_of_zero_has_a_gradient) {
    te_tensor *a = tiled(F32(0, 3), copies), *b = tiled(F32(2, 2), copies), *x = tiled(F32(0, 2), copies);
    EXPECT_TILED(gradient_of(te_pow(a, b), a), copies, 0, 6);
    EXPECT_TILED_NEAR(gradient_of(te_pow(a, b), b), 1e-6, copies, 0, 9 * log(3));
    EXPECT_TILED(gradient_of(te_pow(x, 0), x), copies, 0, 0);
}

TEST_TILED(repeated_indices_each_pass_a_gradient) {
    te_tensor *x = tiled(MATRIX(1, 3, 7, 8, 9), copies);
    EXPECT_TILED(gradient_of(te_take(x, I32(1, 1, 2, 1), 1), x), copies, 0, 3, 1);
}

TEST_TILED(kinks_have_pytorchs_slopes) {
    te_tensor *x = tiled(F32(-2, 0, 2), copies);
    EXPECT_TILED(gradient_of(te_abs(x), x), copies, -1, 0, 1);
    EXPECT_TILED(gradient_of(te_relu(x), x), copies, 0, 0, 1);
    EXPECT_TILED(gradient_of(te_maximum(x, te_mul(te_detach(x), 0)), x), copies, 0, 0.5, 1);
    EXPECT_TILED(gradient_of(te_clip(x, 0, 2), x), copies, 0, 1, 1);
}

TEST_TILED(tied_extremes_share_the_gradient) {
    te_tensor *x = tiled(MATRIX(1, 3, 4, 4, 1), copies);
    EXPECT_TILED(gradient_of(te_max(x, TE_AXES(1)), x), copies, 0.5, 0.5, 0);
    EXPECT_TILED(gradient_of(te_min(te_neg(x), TE_AXES(1)), x), copies, -0.5, -0.5, 0);
}

TEST(saturated_activations_have_finite_gradients) {
    te_tensor *(*const activations[])(te_tensor *) = {te_gelu, te_gelu_tanh, te_silu, te_softplus};
    te_tensor *x = F32(-1e30, -200, 200, 1e30);
    for (size_t i = 0; i < COUNT(activations); i++) {
        name_case("activation %zu", i);
        EXPECT_NEAR(gradient_of(activations[i](x), x), 1e-30, 0, 0, 1, 1);
    }
    EXPECT_NEAR(gradient_of(te_add(te_tanh(x), te_add(te_sigmoid(x), te_erf(x))), x), 1e-30, 0, 0, 0, 0);
}

TEST(masked_and_large_logits_have_finite_gradients) {
    te_tensor *x = F32(-INFINITY, 1000, 1000);
    EXPECT_NEAR(gradient_of(te_logsumexp(x, TE_ALL), x), 1e-4, 0, 0.5, 0.5);
    EXPECT_NEAR(gradient_of(te_slice(te_log_softmax(x, 0), 0, 1, 2), x), 1e-6, 0, 0.5, -0.5);
    EXPECT_NEAR(gradient_of(te_slice(te_softmax(x, 0), 0, 1, 2), x), 1e-6, 0, 0.25, -0.25);
}

TEST(a_gradient_has_the_type_and_shape_of_its_tensor) {
    te_tensor *half = TENSOR(TE_F16, TE_SHAPE(1, 2), 1, 2), *brain = VECTOR(TE_BF16, 3), *gradients[2];
    te_tensor *loss = te_sum(te_mul(te_mul(te_cast(half, TE_F32), brain), filled(TE_SHAPE(4096, 2), 1)), TE_ALL);
    EXPECT_OK(te_grad(loss, TENSORS(half, brain), gradients));
    EXPECT_IS(gradients[0], "f16[1,2]");
    EXPECT(gradients[0], 3 * 4096, 3 * 4096);
    EXPECT_IS(gradients[1], "bf16[1]");
    EXPECT(gradients[1], 3 * 4096);
}

TEST(empty_tensors_pass_no_gradient) {
    te_tensor *x = counting(TE_SHAPE(2, 3)), *empty = filled(TE_SHAPE(3, 0), 0);
    EXPECT_TILED(gradient_of(te_matmul(x, empty), x), 6, 0);
    EXPECT_IS(stored(gradient_of(te_matmul(x, empty), empty)), "f32[3,0]");
    EXPECT_TILED(gradient_of(te_slice(x, 1, 2, 2), x), 6, 0);
}

TEST_ON_CPU(a_strided_wrap_has_a_gradient_in_its_own_shape) {
    static float data[] = {0, 1, 2, 3, 4, 5, 6, 7};
    te_tensor *x = te_wrap_strided(ctx, TE_F32, TE_SHAPE(2, 2), (int64_t[]){-4, 2}, data + 5);
    EXPECT(gradient_of(te_square(x), x), 10, 14, 2, 6);
}

static void *differentiate_a_chain(void *result) {
    te_tensor *start = te_from_host(ctx, TE_F32, TE_SHAPE(2), (float[]){0, 0.5F}), *x = start, *gradient = nullptr;
    te_scope_begin(ctx);
    for (int i = 0; i < 200000; i++) x = te_add(x, 1);
    te_grad(te_sum(x, TE_ALL), 1, &start, &gradient);
    te_read(gradient, result, sizeof(float[2]));
    te_scope_end(ctx);
    return nullptr;
}

TEST(a_deep_chain_is_differentiated_on_a_small_stack) {
    float result[2] = {};
    run_on_a_small_stack(differentiate_a_chain, result);
    EXPECT_TRUE(result[0] == 1 && result[1] == 1);
}

TEST(a_value_used_twice_at_every_level_is_differentiated_once) {
    te_tensor *start = F32(1, -3), *x = start;
    for (int level = 0; level < 100; level++) x = te_add(x, x);
    EXPECT(gradient_of(x, start), 0x1p100, 0x1p100);
}

TEST(a_product_with_many_axes_of_size_one_has_a_second_gradient) {
    te_tensor *x = TENSOR(TE_F32, TE_SHAPE(1, 1, 1, 1, 1, 1, 2, 2), 1, 2, 3, 4);
    EXPECT(gradient_of(gradient_of(te_matmul(x, x), x), x), 4, 4, 4, 4);
}

TEST_EACH(a_running_sum_from_the_end_is_one_launch, 2) {
    te_tensor *x = counting(TE_SHAPE(2, 3)), *gradient = nullptr;
    EXPECT_OK(te_grad(te_sum(te_mul(te_cumsum(x, _i), MATRIX(2, 3, 1, 2, 4, 8, 16, 32)), TE_ALL), 1, &x, &gradient));
    EXPECT_EQUAL(launches_of(gradient), 1);
    if (_i == 0)
        EXPECT(gradient, 9, 18, 36, 8, 16, 32);
    else
        EXPECT(gradient, 7, 6, 4, 56, 48, 32);
}

TEST(a_running_sum_from_the_end_may_be_written_in_place) {
    enum { SIZE = 300007 };
    te_tensor *x = filled(TE_SHAPE(SIZE), 1);
    EXPECT_OK(te_assign(x, te_flip(te_cumsum(te_flip(x, 0), 0), 0)));
    EXPECT_SAME(x, te_add(te_neg(te_arange(ctx, TE_F32, SIZE)), SIZE));
}
