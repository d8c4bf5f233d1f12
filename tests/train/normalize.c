// Layer, RMS and batch normalization.
#include "train/slopes.h"

TEST(layer_norm_is_one_launch_and_survives_a_large_mean) {
    te_tensor *x = MATRIX(2, 4, 0, 0, 4, 4, 100001, 99999, 100001, 99999);
    te_tensor *y = te_layer_norm(x, F32(1, 2, 3, 4), F32(0, 0, 0, 10), 0);
    ck_assert_int_eq(launches_of(y), 1);
    EXPECT_NEAR(y, 1e-6, -1, -2, 3, 14, 1, -2, 3, 6);
    EXPECT_NEAR(te_layer_norm(F32(0, 8), nullptr, nullptr, 9), 1e-6, -0.8, 0.8);
}

TEST(rms_norm_is_one_launch) {
    te_tensor *y = te_rms_norm(MATRIX(2, 2, 1, 7, 0, 0), F32(1, 2), 75);
    ck_assert_int_eq(launches_of(y), 1);
    EXPECT_NEAR(y, 1e-6, 0.1, 1.4, 0, 0);
}

TEST(norms_of_f16_do_not_overflow_and_stay_f16) {
    te_tensor *x = VECTOR(TE_F16, 60000, -60000), *gain = F32(1, 2);
    EXPECT_TYPE(te_layer_norm(x, gain, nullptr, 1e-5), TE_F16);
    EXPECT(te_layer_norm(x, gain, nullptr, 1e-5), 1, -2);
    EXPECT(te_rms_norm(x, gain, 1e-5), 1, -2);
}

TEST(batch_norm_tracks_unbiased_statistics_and_then_uses_them) {
    te_tensor *x = TENSOR(TE_F32, TE_SHAPE(2, 2, 2), 1, 3, 10, 10, 1, 3, 14, 14);
    te_tensor *mean = F32(0, 0), *variance = F32(1, 1);
    EXPECT_NEAR(te_batch_norm_train(x, F32(1, 2), F32(0, 5), mean, variance, 0, 0.25), 1e-6, -1, 1, 3, 3, -1, 1, 7, 7);
    EXPECT_NEAR(mean, 1e-6, 0.5, 3);
    EXPECT_NEAR(variance, 1e-6, 0.75 + 0.25 * 4 / 3, 0.75 + 0.25 * 16 / 3);
    EXPECT_NEAR(te_batch_norm(x, nullptr, nullptr, F32(1, 10), F32(3, 15), 1), 1e-6, 0, 1, 0, 0, 0, 1, 1, 1);
}

TEST(a_refused_batch_norm_moves_no_statistic) {
    te_tensor *x = counting(TE_SHAPE(3, 2)), *mean = F32(0, 0);
    EXPECT_ERROR(te_batch_norm_train(x, nullptr, nullptr, mean, F32(1, 1, 1), 0, 0.5), TE_ERR_SHAPE, "each channel");
    EXPECT_ERROR(te_batch_norm_train(x, F32(1), nullptr, mean, F32(1, 1), 0, 0.5), TE_ERR_SHAPE, "each channel");
    EXPECT_ERROR(te_batch_norm_train(x, nullptr, nullptr, mean, nullptr, 0, 0.5), TE_ERR_ARGUMENT, "NULL");
    EXPECT_ERROR(te_batch_norm_train(MATRIX(1, 2, 1, 2), nullptr, nullptr, nullptr, nullptr, 0, 0), TE_ERR_SHAPE,
                 "fewer than two");
    EXPECT(mean, 0, 0);
}

static te_tensor *layer_norm(te_tensor *const in[]) { return te_layer_norm(in[0], in[1], in[2], 1e-5); }
static te_tensor *rms_norm(te_tensor *const in[]) { return te_rms_norm(in[0], in[1], 1e-5); }

static te_tensor *batch_norm(te_tensor *const in[]) {
    return te_batch_norm_train(in[0], in[1], in[2], F32(0, 0, 0), F32(1, 1, 1), 1e-5, 0.1);
}

TEST(normalization_gradients) {
    EXPECT_SLOPES(layer_norm, TE_SHAPE(2, 3, 7), TE_SHAPE(7), TE_SHAPE(7));
    EXPECT_SLOPES(rms_norm, TE_SHAPE(3, 7), TE_SHAPE(7));
    EXPECT_SLOPES(batch_norm, TE_SHAPE(4, 3, 2, 5), TE_SHAPE(3), TE_SHAPE(3));
}
