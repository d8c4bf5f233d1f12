// Linear, the embeddings, dropout and the loss.
#include "train/slopes.h"

TEST(linear_adds_its_bias_in_the_same_launch) {
    te_tensor *x = MATRIX(2, 3, 1, 2, 3, 4, 5, 6), *w = MATRIX(3, 2, 1, 0, 0, 1, 1, -1);
    te_tensor *y = te_relu(te_linear(x, w, F32(10, 1)));
    ck_assert_int_eq(launches_of(y), 1);
    EXPECT(y, 14, 0, 20, 0);
    EXPECT(te_linear(x, w, nullptr), 4, -1, 10, -1);
}

TEST(a_layer_names_itself_and_hands_on_earlier_errors) {
    te_tensor *x = counting(TE_SHAPE(2, 3)), *earlier = te_reshape(x, TE_SHAPE(7));
    EXPECT_ERROR(te_linear(x, x, nullptr), TE_ERR_SHAPE, "te_linear: te_matmul: inner sizes differ");
    EXPECT_ERROR(te_linear(nullptr, x, nullptr), TE_ERR_ARGUMENT, "te_linear: an operand is NULL");
    EXPECT_ERROR(te_linear(x, nullptr, nullptr), TE_ERR_ARGUMENT, "te_linear: an operand is NULL");
    EXPECT_ERROR(te_linear(x, te_transpose(x), earlier), TE_ERR_SHAPE, "te_reshape");
    ck_assert_ptr_null(strstr(te_last_error(), "te_linear"));
}

TEST(a_user_can_make_an_error_tensor) {
    EXPECT_ERROR(te_exp(te_error(ctx, TE_ERR_IO, "mine: 100%s")), TE_ERR_IO, "mine: 100%s");
    EXPECT_ERROR(te_error(nullptr, TE_ERR_LIMIT, "mine"), TE_ERR_LIMIT, "mine");
    EXPECT_ERROR(te_error(ctx, TE_OK, "mine"), TE_ERR_ARGUMENT, "te_error");
    EXPECT_ERROR(te_error(ctx, TE_ERR_IO, nullptr), TE_ERR_ARGUMENT, "te_error");
}

TEST(a_layer_leaves_only_its_result_in_the_scope) {
    te_tensor *x = counting(TE_SHAPE(2, 4));
    ck_assert_int_eq(RISE(TE_STAT_TENSORS_LIVE, te_layer_norm(x, nullptr, nullptr, 1e-5)), 1);
}

TEST(embedding_reads_rows_and_sums_their_gradients) {
    te_tensor *table = counting(TE_SHAPE(3, 2)), *gradient = nullptr;
    te_tensor *rows = te_embedding(table, TENSOR(TE_U8, TE_SHAPE(2, 2), 2, 0, 2, 2));
    EXPECT_IS(rows, "f32[2,2,2]");
    EXPECT_OK(te_grad(te_sum(rows, TE_ALL), 1, &table, &gradient));
    EXPECT(rows, 4, 5, 0, 1, 4, 5, 4, 5);
    EXPECT(gradient, 1, 1, 0, 0, 3, 3);
}

TEST_EACH(rotary_turns_each_pair_by_its_angle, 2) {
    enum { HEADS = 2, LENGTH = 5, FEATURES = 6, HALF = FEATURES / 2 };
    te_tensor *x = sample(TE_SHAPE(HEADS, LENGTH, FEATURES), 1);
    double *in = values_of(x), expected[HEADS * LENGTH * FEATURES];
    for (int row = 0; row < HEADS * LENGTH; row++) {
        for (int j = 0; j < HALF; j++) {
            double angle = (row % LENGTH + 7 * _i) * pow(100, -2.0 * j / FEATURES);
            int a = row * FEATURES + j, b = a + HALF;
            expected[a] = in[a] * cos(angle) - in[b] * sin(angle);
            expected[b] = in[b] * cos(angle) + in[a] * sin(angle);
        }
    }
    te_tensor *y = te_rotary(x, _i ? I32(7, 8, 9, 10, 11) : nullptr, 100);
    ck_assert_int_le(launches_of(y), 2);
    EXPECT_ARRAY_NEAR(y, 1e-5, COUNT(expected), expected);
}

TEST(rotary_refuses_what_does_not_fit) {
    EXPECT_ERROR(te_rotary(counting(TE_SHAPE(2, 3)), nullptr, 100), TE_ERR_SHAPE, "even");
    EXPECT_ERROR(te_rotary(counting(TE_SHAPE(2, 4)), I32(1, 2, 3), 100), TE_ERR_SHAPE, "positions");
    EXPECT_ERROR(te_rotary(counting(TE_SHAPE(2, 4)), counting(TE_SHAPE(3, 2)), 100), TE_ERR_SHAPE, "positions");
    EXPECT_ERROR(te_rotary(counting(TE_SHAPE(2, 4)), nullptr, 0), TE_ERR_ARGUMENT, "base");
}

TEST(dropout_keeps_the_mean_and_its_gradient_has_the_same_mask) {
    enum { SIZE = 20000 };
    te_tensor *x = filled(TE_SHAPE(SIZE), 1), *y = te_dropout(x, 0.75, 5), *gradient = nullptr;
    EXPECT_OK(te_grad(te_sum(y, TE_ALL), 1, &x, &gradient));
    double *values = values_of(y), *others = values_of(te_dropout(x, 0.75, te_cast(I32(6), TE_I64)));
    double kept = 0, kept_by_both = 0;
    for (int i = 0; i < SIZE; i++) {
        if (values[i] != 0 && values[i] != 4) FAIL("element %d is %g", i, values[i]);
        kept += values[i] != 0;
        kept_by_both += values[i] * others[i] != 0;
    }
    ck_assert_double_eq_tol(kept / SIZE, 0.25, 0.02);
    ck_assert_double_eq_tol(kept_by_both / SIZE, 0.0625, 0.01);
    EXPECT_ARRAY(gradient, SIZE, values);
}

TEST(dropout_at_the_ends_of_its_range) {
    EXPECT(te_dropout(F32(1, -2, 3), 0, 1), 1, -2, 3);
    EXPECT(te_dropout(F32(1, -2, INFINITY), 1, 1), 0, 0, 0);
    EXPECT_ERROR(te_dropout(F32(1), 1.5, 1), TE_ERR_ARGUMENT, "rate");
    EXPECT_ERROR(te_dropout(F32(1), NAN, 1), TE_ERR_ARGUMENT, "rate");
}

TEST(cross_entropy_is_one_launch_and_survives_large_and_masked_logits) {
    te_tensor *loss = te_cross_entropy(MATRIX(3, 3, 0, 1, 2, 1e6, 1e6, 1e6, 3, -INFINITY, 3), I32(0, 1, -1));
    ck_assert_int_eq(launches_of(loss), 1);
    EXPECT_NEAR(loss, 1e-6, log(1 + exp(1) + exp(2)), log(3), log(2));
    EXPECT_TYPE(te_cross_entropy(TENSOR(TE_BF16, TE_SHAPE(1, 2), 1, 2), I32(0)), TE_F32);
}

TEST(cross_entropy_reports_bad_labels) {
    te_tensor *logits = counting(TE_SHAPE(2, 3));
    float out[2];
    EXPECT_ERROR(te_cross_entropy(logits, I32(0)), TE_ERR_SHAPE, "labels");
    EXPECT_ERROR(te_cross_entropy(logits, F32(0, 1)), TE_ERR_DTYPE, "te_cross_entropy");
    EXPECT_FAILS(te_read(te_cross_entropy(logits, I32(0, 3)), out, sizeof out), TE_ERR_ARGUMENT, "range");
}

static te_tensor *linear(te_tensor *const in[]) { return te_linear(in[0], in[1], in[2]); }
static te_tensor *rotary(te_tensor *const in[]) { return te_rotary(in[0], nullptr, 100); }
static te_tensor *cross_entropy(te_tensor *const in[]) { return te_cross_entropy(in[0], I32(4, 0, 2)); }

TEST(dense_gradients) {
    EXPECT_SLOPES(linear, TE_SHAPE(2, 3, 5), TE_SHAPE(5, 4), TE_SHAPE(4));
    EXPECT_SLOPES(rotary, TE_SHAPE(2, 5, 6));
    EXPECT_SLOPES(cross_entropy, TE_SHAPE(3, 5));
}
