// Attention on the CPU, whose tiles run only where the mask is open.
#include "schedules.h"

static te_tensor *causal_attention(te_tensor *a, te_tensor *b) {
    return te_attention(a, b, te_neg(b), &(te_attention_options){.causal = 1});
}

TEST(a_fold_repeats_and_agrees_with_eager_mode) {
    te_tensor *queries = noise(TE_SHAPE(4, 131, 20), 1), *keys = noise(TE_SHAPE(2, 150, 20), 2);
    expect_variant(causal_attention(queries, keys), "skipped where fully masked");
    expect_same_on_any_threads(causal_attention, queries, keys);
    const double *fused = values_of(causal_attention(queries, keys));
    EXPECT_OK(te_set(ctx, TE_OPT_FUSION, 0));
    EXPECT_ARRAY_NEAR(causal_attention(queries, keys), 1e-5, size_of(queries), fused);
}

// Each query sees a band of keys, which lies elsewhere in each matrix along the axes of `shifts`.
static te_tensor *banded_attention(te_tensor *x, te_tensor *shifts) {
    te_tensor *positions = te_arange(ctx, TE_F32, te_dim(x, 2));
    te_tensor *distance = te_abs(te_sub(te_add(positions, shifts), te_unsqueeze(positions, 1)));
    te_tensor *mask = te_or(te_lt(distance, 21), te_eq(positions, 70));
    te_tensor *y = te_attention(x, te_neg(x), x, &(te_attention_options){.mask = mask}), *gradient;
    EXPECT_OK(te_grad(te_sum(te_square(y), TE_ALL), 1, &x, &gradient));
    return te_add(y, gradient);
}

TEST_EACH(a_fold_finds_the_open_rows_of_each_matrix, 4) {
    te_shape shape = TE_SHAPE(_i & 1 ? 2 : 1, _i & 2 ? 3 : 1, 1, 1);
    te_tensor *x = stored(te_mul(noise(TE_SHAPE(2, 3, 203, 6), 1), 0.5));
    te_tensor *shifts = stored(te_sub(te_mul(counting(shape), 29), 50));
    expect_variant(banded_attention(x, shifts), "skipped where fully masked");
    expect_same_on_any_threads(banded_attention, x, shifts);
    const double *fused = values_of(banded_attention(x, shifts));
    EXPECT_OK(te_set(ctx, TE_OPT_FUSION, 0));
    EXPECT_ARRAY_NEAR(banded_attention(x, shifts), 1e-4, size_of(x), fused);
}

// The first keys have the highest scores, or the last, so that the sums are scaled again in no tile or in each.
TEST_EACH(a_fold_follows_its_peaks, 2) {
    te_tensor *slope = te_mul(te_arange(ctx, TE_F32, 300), _i ? 0.05 : -0.05);
    te_tensor *keys = stored(te_add(te_mul(noise(TE_SHAPE(300, 8), 1), 0.1), te_unsqueeze(slope, 1)));
    te_tensor *queries = stored(te_abs(noise(TE_SHAPE(21, 8), 2))), *values = noise(TE_SHAPE(300, 8), 3);
    expect_variant(te_attention(queries, keys, values, nullptr), ": fold");
    const double *fused = values_of(te_attention(queries, keys, values, nullptr));
    EXPECT_OK(te_set(ctx, TE_OPT_FUSION, 0));
    EXPECT_ARRAY_NEAR(te_attention(queries, keys, values, nullptr), 1e-4, size_of(queries), fused);
}

static te_tensor *with_gradients(te_tensor *queries, te_tensor *keys, te_tensor *mask) {
    te_tensor *y = te_attention(queries, keys, keys, &(te_attention_options){.causal = 1, .mask = mask}), *gradients[2];
    EXPECT_OK(te_grad(te_sum(te_square(y), TE_ALL), TENSORS(queries, keys), gradients));
    te_shape flat = TE_SHAPE(-1);
    return te_concat(TENSORS(te_reshape(y, flat), te_reshape(gradients[0], flat), te_reshape(gradients[1], flat)), 0);
}

// As in decoding, where four heads share their keys.
TEST(a_few_queries_are_no_fold_unless_a_stored_mask_may_close_tiles) {
    te_tensor *queries = noise(TE_SHAPE(8, 2, 16), 1), *keys = noise(TE_SHAPE(2, 301, 16), 2);
    te_tensor *open = stored(te_full(ctx, TE_BOOL, TE_SHAPE(301), 1));
    EXPECT_TRUE(!strstr(CAPTURE(EXPECT_OK(te_dump(causal_attention(queries, keys), out, TE_DUMP_PLAN))), ": fold"));
    expect_variant(te_attention(queries, keys, keys, &(te_attention_options){.mask = open}), ": fold");
    expect_same_on_any_threads(causal_attention, queries, keys);
    te_tensor *folded = with_gradients(queries, keys, open);
    EXPECT_ARRAY_NEAR(with_gradients(queries, keys, nullptr), 1e-4, size_of(folded), values_of(folded));
}
