// Training in less memory: recomputing, and offloading.
#include "support/test.h"

enum { LAYERS = 12, PER_LAYER = 4, WEIGHTS = LAYERS * PER_LAYER, WIDTH = 16, HEADS = 2, BATCH = 4, LENGTH = 64 };

static te_tensor *heads(te_tensor *qkv, int64_t third) {
    te_tensor *all = te_reshape(qkv, TE_SHAPE(BATCH, LENGTH, 3 * HEADS, WIDTH / HEADS));
    return te_permute(te_slice(all, 2, third * HEADS, (third + 1) * HEADS), TE_AXES(0, 2, 1, 3));
}

static te_tensor *gpt_block(te_tensor *x, te_tensor *const w[]) {
    te_tensor *qkv = te_matmul(te_layer_norm(x, nullptr, nullptr, 1e-5), w[0]);
    te_tensor *mixed = te_attention(heads(qkv, 0), heads(qkv, 1), heads(qkv, 2), &(te_attention_options){.causal = 1});
    x = te_add(x, te_matmul(te_reshape(te_permute(mixed, TE_AXES(0, 2, 1, 3)), te_shape_of(x)), w[1]));
    return te_add(x, te_matmul(te_gelu_tanh(te_matmul(te_layer_norm(x, nullptr, nullptr, 1e-5), w[2])), w[3]));
}

// Returns the peak bytes of a step that leaves the gradients in `out`, one after the other.
static int64_t gpt_step(bool recomputes, double **out, size_t *count) {
    const te_shape shapes[] = {TE_SHAPE(WIDTH, 3 * WIDTH), TE_SHAPE(WIDTH, WIDTH), TE_SHAPE(WIDTH, 4 * WIDTH),
                               TE_SHAPE(4 * WIDTH, WIDTH)};
    te_tensor *w[WEIGHTS];
    te_tensor *gradients[WEIGHTS];
    reopen();
    for (int i = 0; i < WEIGHTS; i++) w[i] = stored(te_mul(te_normal(ctx, TE_F32, shapes[i % PER_LAYER], i), 0.1));
    te_tensor *x = sample(TE_SHAPE(BATCH, LENGTH, WIDTH), 1);
    for (te_tensor **layer = w; layer < w + WEIGHTS; layer += PER_LAYER) {
        te_tensor *y = gpt_block(x, layer);
        x = recomputes ? te_recompute(y, 1, &x) : y;
    }
    EXPECT_OK(te_grad(te_mean(te_square(x), TE_ALL), WEIGHTS, w, gradients));
    EXPECT_OK(te_eval_many(WEIGHTS, gradients));
    int64_t peak = statistic(TE_STAT_BYTES_PEAK);
    for (int i = 0; i < WEIGHTS; i++) gradients[i] = te_reshape(gradients[i], TE_SHAPE(-1));
    te_tensor *all = te_concat(WEIGHTS, gradients, 0);
    *out = values_of(all);
    *count = size_of(all);
    return peak;
}

TEST(recomputing_halves_the_peak_of_a_12_layer_gpt) {
    double *gradients[2];
    size_t count = 0;
    int64_t plain = gpt_step(false, &gradients[0], &count);
    EXPECT_AT_MOST(2 * gpt_step(true, &gradients[1], &count), plain);
    for (size_t i = 0; i < count; i++) EXPECT_TRUE(matches(gradients[1][i], gradients[0][i], 1e-6));
}

TEST(recomputing_changes_no_gradient_of_any_order) {
    te_tensor *wrt[] = {F32(1, 2), F32(3, -1)};
    te_tensor *inner = te_mul(wrt[0], wrt[1]);
    te_tensor *result = te_recompute(te_mul(te_recompute(te_square(inner), 1, &inner), wrt[0]), 2, wrt);
    te_tensor *first[2];
    te_tensor *second[2];
    EXPECT_OK(te_grad(te_sum(te_add(result, inner), TE_ALL), 2, wrt, first)); // of a^3 b^2 + ab
    EXPECT(first[0], 30, 11);
    EXPECT(first[1], 7, -14);
    EXPECT_OK(te_grad(te_sum(first[0], TE_ALL), 2, wrt, second));
    EXPECT(second[0], 54, 12);
    EXPECT(second[1], 19, -23);
    EXPECT_ERROR(te_recompute(result, 0, nullptr), TE_ERR_ARGUMENT, "no starts");
}

TEST_EACH(recomputing_may_start_anywhere_within_attention, 4) {
    te_tensor *q = sample(TE_SHAPE(3, 2), 1);
    te_tensor *v = sample(TE_SHAPE(3, 2), 2);
    te_tensor *starts[4] = {te_matmul(q, te_transpose(q))};
    starts[1] = te_softmax(starts[0], -1);
    starts[2] = te_mul(starts[1], 3);
    starts[3] = te_mul(sample(TE_SHAPE(3, 3), 3), starts[2]);
    te_tensor *y = te_square(te_matmul(starts[3], v));
    te_tensor *plain[2];
    te_tensor *recomputed[2];
    EXPECT_OK(te_grad(te_sum(y, TE_ALL), TENSORS(q, v), plain));
    EXPECT_OK(te_grad(te_sum(te_recompute(y, 1, &starts[_i]), TE_ALL), TENSORS(q, v), recomputed));
    for (int k = 0; k < 2; k++) EXPECT_ARRAY_NEAR(recomputed[k], 1e-4, 6, values_of(plain[k]));
}

TEST(an_offloaded_tensor_comes_back_when_it_is_needed) {
    te_tensor *x = counting(TE_SHAPE(1000));
    EXPECT_EQUAL(RISE(TE_STAT_BYTES_LIVE, EXPECT_OK(te_offload(x))), on_cpu() ? 0 : -4000);
    EXPECT_EQUAL(RISE(TE_STAT_BYTES_LIVE, EXPECT_OK(te_prefetch(x))), on_cpu() ? 0 : 4000);
    EXPECT_OK(te_record(ctx));
    EXPECT_OK(te_assign(x, te_add(x, 1)));
    te_plan *plan = te_compile(ctx);
    for (int run = 0; run < 2; run++) {
        EXPECT_OK(te_offload(x));
        EXPECT_OK(te_run(plan));
    }
    te_plan_free(plan);
    EXPECT_OK(te_offload(x));
    EXPECT(te_sum(x, TE_ALL), 499500 + 2000);
    EXPECT_OK(te_offload(x));
    EXPECT_EQUAL(values_of(x)[999], 1001);
    EXPECT_OK(te_offload(x));
}

TEST_ON_GPU(a_run_that_cannot_bring_an_input_back_leaves_its_plan_sound) {
    reopen();
    te_tensor *x = filled(TE_SHAPE(1000), 1), *y = filled(TE_SHAPE(1000), 2);
    EXPECT_OK(te_record(ctx));
    te_tensor *sum = te_keep(te_add(x, y));
    te_plan *plan = te_compile(ctx);
    EXPECT_OK(te_run(plan));
    EXPECT_OK(te_assign(x, te_add(x, y))); // into another buffer
    EXPECT_OK(te_offload(y));
    EXPECT_OK(te_set(ctx, TE_OPT_MEMORY_LIMIT, statistic(TE_STAT_BYTES_LIVE)));
    EXPECT_FAILS(te_run(plan), TE_ERR_MEMORY, "te_run");
    EXPECT_OK(te_set(ctx, TE_OPT_MEMORY_LIMIT, 0));
    EXPECT_OK(te_run(plan));
    te_plan_free(plan);
    EXPECT_TILED(sum, 1000, 5);
    te_release(sum);
}
