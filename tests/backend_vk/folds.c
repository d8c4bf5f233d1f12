// Each width of the fold skeleton, forward and backward, against the same attention in f64, which is no fold.
#include "support/test.h"

typedef struct {
    int64_t heads, key_heads, queries, keys, width, value_width;
    bool causal;
    const char *variant;
} attention_case;

static const attention_case cases[] = {
    {2, 2, 150, 150, 16, 16, true, "16 columns, vectors"}, {3, 3, 70, 131, 7, 13, false, "16 columns, single"},
    {4, 2, 90, 200, 32, 24, true, "32 columns, vectors"},  {1, 1, 130, 130, 64, 64, true, "64 columns, vectors"},
    {2, 1, 67, 99, 41, 50, false, "64 columns, single"},   {1, 1, 80, 140, 96, 160, true, "128 columns, vectors"}};

// The result and its three gradients.
static void attend(const attention_case *c, te_dtype type, te_tensor *out[4]) {
    te_shape shapes[] = {TE_SHAPE(2, c->heads, c->queries, c->width), TE_SHAPE(2, c->key_heads, c->keys, c->width),
                         TE_SHAPE(2, c->key_heads, c->keys, c->value_width),
                         TE_SHAPE(2, c->heads, c->queries, c->value_width)};
    te_tensor *in[4];
    for (unsigned i = 0; i < 4; i++)
        in[i] = tensor_of(type, shapes[i], count_of(shapes[i]), values_of(sample(shapes[i], i)));
    out[0] = te_attention(in[0], in[1], in[2], &(te_attention_options){.causal = c->causal});
    EXPECT_OK(te_grad(te_sum(te_mul(out[0], in[3]), TE_ALL), 3, in, out + 1));
}

TEST_TABLE(attention_and_its_gradients_agree_with_f64, cases) {
    if (!supports(TE_F64)) return;
    te_tensor *actual[4], *expected[4];
    attend(&cases[_i], TE_F32, actual);
    attend(&cases[_i], TE_F64, expected);
    if (!on_cpu()) EXPECT_CONTAINS(CAPTURE(EXPECT_OK(te_dump(actual[0], out, TE_DUMP_PLAN))), cases[_i].variant);
    EXPECT_OK(te_eval_many(4, actual));
    EXPECT_OK(te_eval_many(4, expected));
    for (int i = 0; i < 4; i++) EXPECT_ARRAY_NEAR(actual[i], 2e-5, size_of(expected[i]), values_of(expected[i]));
}

// With no scores, each row's mask alone weighs the values 0, 1, 2, ..
TEST(infinities_and_nan_in_any_tile_reach_only_their_row) {
    enum { ROWS = 70, KEYS = 200, WIDTH = 16 };
    double *mask = scratch(sizeof *mask * ROWS * KEYS), *expected = scratch(sizeof *expected * ROWS * WIDTH);
    for (int i = 0; i < ROWS * KEYS; i++) mask[i] = i % KEYS == i / KEYS + 128 ? -1e30 : -INFINITY;
    mask[128] = -INFINITY;
    mask[KEYS + 5] = NAN;
    mask[2 * KEYS + 199] = INFINITY;
    for (int i = 0; i < ROWS * WIDTH; i++) expected[i] = i < 3 * WIDTH ? NAN : (double)(i + 128 * WIDTH);
    te_attention_options options = {.mask = tensor_of(TE_F32, TE_SHAPE(ROWS, KEYS), ROWS * KEYS, mask)};
    te_tensor *q = filled(TE_SHAPE(1, ROWS, WIDTH), 0), *v = counting(TE_SHAPE(1, KEYS, WIDTH));
    EXPECT_ARRAY(te_attention(q, v, v, &options), ROWS * WIDTH, expected);
}

// The bias is 0 only if the fold's exp of it has the bits of the stored one.
TEST(an_exp_that_no_score_feeds_keeps_its_accuracy) {
    te_tensor *q = sample(TE_SHAPE(70, 16), 1), *k = sample(TE_SHAPE(70, 16), 2), *v = sample(TE_SHAPE(70, 16), 3);
    te_tensor *large = stored(te_add(te_uniform(ctx, TE_F32, TE_SHAPE(70, 70), 4), 12));
    te_tensor *bias = te_sub(te_exp(large), stored(te_exp(large)));
    te_tensor *biased = te_attention(q, k, v, &(te_attention_options){.mask = bias});
    EXPECT_CONTAINS(CAPTURE(EXPECT_OK(te_dump(biased, out, TE_DUMP_PLAN))), "exp(");
    EXPECT_ARRAY_NEAR(biased, 1e-5, 70 * 16, values_of(te_attention(q, k, v, nullptr)));
}

// Exact scores, 0 and far below it. The small weight alone meets a value, so the result shows its relative error.
TEST(a_tiny_weight_is_accurate) {
    enum { ROWS = 160 };
    double *queries = scratch(sizeof *queries * ROWS * 2);
    for (int i = 0; i < ROWS; i++) queries[2 * i] = -40 - 0.25 * i;
    te_tensor *q = tensor_of(TE_F32, TE_SHAPE(ROWS, 2), 2 * ROWS, queries);
    te_tensor *kv = tensor_of(TE_F32, TE_SHAPE(2, 2), 4, (double[]){0, 0, 1, 1});
    const double *weights = values_of(te_attention(q, kv, kv, &(te_attention_options){.scale = 1}));
    double tolerance = strstr(te_describe(ctx), "software") ? 8e-6 : 6e-7; // which has no FMA
    for (int i = 0; i < ROWS; i++) ck_assert_double_eq_tol(weights[2 * i] / exp(queries[2 * i]), 1, tolerance);
}
