// How many launches an expression takes, and that they compute it.
#include "support/test.h"

static const te_shape row_shapes[] = {{2, {7, 33}}, {3, {2, 3, 129}}, {2, {301, 5}}, {2, {64, 1000}}};

TEST_TABLE(a_written_softmax_is_one_launch, row_shapes) {
    te_tensor *x = sample(row_shapes[_i], 1);
    te_tensor *y = written_softmax(x);
    EXPECT_EQUAL(launches_of(y), 1);
    expect_softmax(y, x);
}

TEST(the_builtin_softmax_is_one_launch) {
    te_tensor *x = sample(TE_SHAPE(7, 33), 1);
    te_tensor *y = te_softmax(x, -1);
    EXPECT_EQUAL(launches_of(y), 1);
    expect_softmax(y, x);
}

TEST(eager_mode_takes_one_launch_for_each_op) {
    EXPECT_OK(te_set(ctx, TE_OPT_FUSION, 0));
    te_tensor *x = sample(TE_SHAPE(7, 33), 1);
    te_tensor *y = nullptr;
    EXPECT_EQUAL(RISE(TE_STAT_LAUNCHES, y = stored(written_softmax(x))), 5);
    expect_softmax(y, x);
}

static void normalize_row(double *row, size_t length, const double *gain, const double *bias) {
    double mean = 0, variance = 0;
    for (size_t i = 0; i < length; i++) mean += row[i] / (double)length;
    for (size_t i = 0; i < length; i++) variance += pow(row[i] - mean, 2) / (double)length;
    for (size_t i = 0; i < length; i++) row[i] = (row[i] - mean) / sqrt(variance + 1e-5) * gain[i] + bias[i];
}

TEST_TABLE(layer_norm_is_one_launch, row_shapes) {
    te_tensor *x = sample(row_shapes[_i], 1);
    int64_t length = te_dim(x, -1);
    te_tensor *gain = sample(TE_SHAPE(length), 2), *bias = sample(TE_SHAPE(length), 3);
    te_tensor *centred = te_sub(x, te_mean(x, TE_KEEP(-1)));
    te_tensor *variance = _i % 2 ? te_var(x, TE_KEEP(-1)) : te_mean(te_square(centred), TE_KEEP(-1));
    te_tensor *y = te_add(te_mul(te_mul(centred, te_rsqrt(te_add(variance, 1e-5))), gain), bias);
    EXPECT_EQUAL(launches_of(y), 1);

    double *expected = values_of(x);
    const double *gains = values_of(gain), *biases = values_of(bias);
    for (size_t row = 0; row < size_of(x); row += (size_t)length)
        normalize_row(expected + row, (size_t)length, gains, biases);
    EXPECT_ARRAY_NEAR(y, 1e-5, size_of(x), expected);
}

TEST(a_dense_layer_is_one_launch) {
    enum { M = 37, K = 53, N = 71 };
    te_tensor *x = sample(TE_SHAPE(M, K), 1), *w = sample(TE_SHAPE(K, N), 2), *b = sample(TE_SHAPE(N), 3);
    te_tensor *y = te_relu(te_add(te_matmul(x, w), b));
    EXPECT_EQUAL(launches_of(y), 1);

    const double *xs = values_of(x), *ws = values_of(w), *bs = values_of(b);
    double expected[M * N];
    for (int i = 0; i < M * N; i++) {
        double sum = bs[i % N];
        for (int k = 0; k < K; k++) sum += xs[i / N * K + k] * ws[k * N + i % N];
        expected[i] = fmax(sum, 0);
    }
    EXPECT_ARRAY(y, M * N, expected);
}

TEST(a_matmul_takes_in_views_and_casts_of_its_operands) {
    te_tensor *codes = TENSOR(TE_I8, TE_SHAPE(2, 3), 1, -2, 3, -4, 5, -6);
    te_tensor *y = te_matmul(MATRIX(2, 3, 1, 0, 1, 2, 1, 0), te_transpose(te_mul(te_cast(codes, TE_F32), 0.5)));
    EXPECT_EQUAL(launches_of(y), 1);
    EXPECT(y, 2, -5, 0, -1.5);
}

TEST(cross_entropy_of_each_row_is_one_launch) {
    te_tensor *logits = MATRIX(2, 3, 0, 0, 0, 1, 2, 3);
    te_tensor *chosen = te_one_hot(I32(1, 2), 3, TE_F32);
    te_tensor *loss = te_neg(te_sum(te_mul(te_log_softmax(logits, -1), chosen), TE_AXES(-1)));
    EXPECT_EQUAL(launches_of(loss), 1);
    EXPECT_NEAR(loss, 1e-6, log(3), log(exp(1) + exp(2) + exp(3)) - 3);
}

TEST(outputs_planned_together_share_a_launch) {
    te_tensor *x = MATRIX(2, 3, 1, 2, 3, 4, 5, 6);
    te_tensor *shared = te_add(x, 1), *a = te_mul(shared, 2), *b = te_square(shared);
    EXPECT_EQUAL(RISE(TE_STAT_LAUNCHES, EXPECT_OK(te_eval_many(TENSORS(a, b, a)))), 1);
    EXPECT(a, 4, 6, 8, 10, 12, 14);
    EXPECT(b, 4, 9, 16, 25, 36, 49);

    te_tensor *sum = te_sum(x, TE_AXES(1)), *peak = te_max(x, TE_AXES(1));
    EXPECT_EQUAL(RISE(TE_STAT_LAUNCHES, EXPECT_OK(te_eval_many(TENSORS(sum, peak)))), 1);
    EXPECT(sum, 6, 15);
    EXPECT(peak, 3, 6);
}

TEST(views_pads_and_gathers_fuse_into_a_map) {
    te_tensor *x = MATRIX(2, 2, 1, 2, 3, 4);
    te_tensor *padded = te_pad(te_flip(te_transpose(x), 1), 0, 1, 0, 9);
    te_tensor *y = te_add(padded, te_take(x, I32(1, 1, 0), 0));
    EXPECT_EQUAL(launches_of(y), 1);
    EXPECT(y, 12, 13, 6, 5, 5, 4);
}

static te_tensor *shifted_interior(te_tensor *x, int64_t down, int64_t right) {
    return te_slice(te_slice(x, 0, 1 + down, te_dim(x, 0) - 1 + down), 1, 1 + right, te_dim(x, 1) - 1 + right);
}

static te_tensor *stencil(te_tensor *x) {
    te_tensor *vertical = te_add(shifted_interior(x, -1, 0), shifted_interior(x, 1, 0));
    te_tensor *horizontal = te_add(shifted_interior(x, 0, -1), shifted_interior(x, 0, 1));
    return te_sub(te_add(vertical, horizontal), te_mul(4, shifted_interior(x, 0, 0)));
}

TEST(a_five_point_stencil_is_one_launch) {
    enum { ROWS = 19, COLUMNS = 37 };
    te_tensor *x = sample(TE_SHAPE(ROWS, COLUMNS), 1), *target = filled(TE_SHAPE(ROWS, COLUMNS), 7);
    te_tensor *y = stencil(x);
    EXPECT_EQUAL(launches_of(y), 1);
    EXPECT_EQUAL(RISE(TE_STAT_LAUNCHES, EXPECT_OK(te_assign(shifted_interior(target, 0, 0), stencil(x)))), 1);

    const double *u = values_of(x);
    double *expected = values_of(filled(TE_SHAPE(ROWS, COLUMNS), 7));
    for (int row = 1; row < ROWS - 1; row++)
        for (int i = row * COLUMNS + 1; i < (row + 1) * COLUMNS - 1; i++)
            expected[i] = u[i - COLUMNS] + u[i + COLUMNS] + u[i - 1] + u[i + 1] - 4 * u[i];
    EXPECT_ARRAY(target, ROWS * COLUMNS, expected);
    EXPECT_SAME(y, shifted_interior(target, 0, 0));
}

// Case 0 pairs the two halves of a head, and case 1 pairs neighbours.
TEST_EACH(rotary_embedding_is_at_most_two_launches, 2) {
    enum { HEADS = 3, LENGTH = 11, HALF = 10, SIZE = HEADS * LENGTH * 2 * HALF };
    te_tensor *x = sample(TE_SHAPE(HEADS, LENGTH, 2 * HALF), 1);
    te_tensor *cosine = sample(TE_SHAPE(LENGTH, HALF), 2), *sine = sample(TE_SHAPE(LENGTH, HALF), 3);
    te_tensor *a = _i ? te_slice_by(x, -1, 0, 2 * HALF, 2) : te_slice(x, -1, 0, HALF);
    te_tensor *b = _i ? te_slice_by(x, -1, 1, 2 * HALF, 2) : te_slice(x, -1, HALF, 2 * HALF);
    te_tensor *parts[] = {te_sub(te_mul(a, cosine), te_mul(b, sine)), te_add(te_mul(a, sine), te_mul(b, cosine))};
    te_tensor *y = _i ? te_reshape(te_stack(2, parts, -1), te_shape_of(x)) : te_concat(2, parts, -1);
    EXPECT_BETWEEN(launches_of(y), 1, 2);

    const double *xs = values_of(x), *c = values_of(cosine), *s = values_of(sine);
    double expected[SIZE];
    for (int pair = 0; pair < SIZE / 2; pair++) {
        int first = _i ? 2 * pair : pair / HALF * 2 * HALF + pair % HALF, second = first + (_i ? 1 : HALF);
        int angle = pair % (LENGTH * HALF);
        expected[first] = xs[first] * c[angle] - xs[second] * s[angle];
        expected[second] = xs[first] * s[angle] + xs[second] * c[angle];
    }
    EXPECT_ARRAY(y, SIZE, expected);
}

TEST(building_runs_nothing_and_a_value_is_computed_once) {
    te_tensor *y = nullptr;
    EXPECT_EQUAL(RISE(TE_STAT_LAUNCHES, y = small_expression()), 0);
    EXPECT_EQUAL(launches_of(y), 1);
    EXPECT_EQUAL(RISE(TE_STAT_LAUNCHES, EXPECT_OK(te_eval(y)); EXPECT(y, 3, 5, 7)), 0);
}

TEST(evaluating_a_view_of_a_stored_tensor_runs_nothing) {
    EXPECT_EQUAL(launches_of(te_slice(te_transpose(counting(TE_SHAPE(3, 4))), 0, 1, 3)), 0);
}

static te_tensor *moving_sum(te_tensor *x, int axis, int taps) {
    te_tensor *sum = te_slice(x, axis, taps - 1, te_dim(x, axis));
    for (int tap = 1; tap < taps; tap++) sum = te_add(sum, te_slice(x, axis, tap - 1, tap - taps));
    return sum;
}

TEST_ON_CPU(only_a_wide_separable_filter_stores_its_first_half) {
    for (int taps = 2; taps <= 5; taps++) {
        te_tensor *sums = moving_sum(moving_sum(filled(TE_SHAPE(30, 40), 1), 1, taps), 0, taps);
        EXPECT_EQUAL(launches_of(sums), taps < 4 ? 1 : 2);
        EXPECT_TILED(sums, (31 - taps) * (41 - taps), taps * taps);
    }
    EXPECT_EQUAL(launches_of(moving_sum(moving_sum(filled(TE_SHAPE(400), 1), 0, 5), 0, 5)), 1);
}
