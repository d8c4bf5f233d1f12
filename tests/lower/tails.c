// Channels between a long axis and short ones, which the CPU keeps apart until the end so that its rows are long.
#include "support/test.h"

static const char *plan_of(te_tensor *t) { return CAPTURE(EXPECT_OK(te_dump(t, out, TE_DUMP_PLAN))); }

static bool keeps_tails(te_tensor *t) { return strstr(plan_of(t), "repeated along the short last axes") != nullptr; }

static double add(double a, double b) { return a + b; }

// Each is [batch, images, channels, tail].
static const te_shape shapes[] = {{4, {1, 2003, 11, 3}}, {4, {3, 331, 7, 10}}, {4, {1, 1301, 8, 25}}};

static double *folded(te_tensor *x, double (*fold)(double, double)) {
    int64_t images = te_dim(x, 1), channels = te_dim(x, 2), tail = te_dim(x, 3);
    const double *values = values_of(x);
    double *results = scratch((size_t)(te_dim(x, 0) * channels) * sizeof *results);
    for (int64_t i = 0; i < (int64_t)size_of(x); i++) {
        int64_t row = i / tail, image = row / channels;
        double *result = &results[image / images * channels + row % channels];
        *result = i % tail == 0 && image % images == 0 ? values[i] : fold(*result, values[i]);
    }
    return results;
}

TEST_TABLE(a_tail_is_reduced_last, shapes) {
    te_tensor *x = stored(te_round(te_mul(te_normal(ctx, TE_F32, shapes[_i], 1), 50)));
    size_t count = (size_t)(te_dim(x, 0) * te_dim(x, 2));
    EXPECT_EQUAL(launches_of(te_sum(x, TE_AXES(1, 3))), on_cpu() ? 2 : 1);
    EXPECT_ARRAY(te_sum(x, TE_AXES(1, 3)), count, folded(x, add));
    EXPECT_ARRAY(te_max(x, TE_KEEP(1, 3)), count, folded(x, fmax));
    EXPECT_ARRAY(te_min(te_cast(x, TE_I32), TE_AXES(1, 3)), count, folded(x, fmin));
}

TEST_TABLE(each_channel_meets_its_own_value, shapes) {
    int64_t channels = shapes[_i].dim[2], tail = shapes[_i].dim[3];
    te_tensor *x = sample(shapes[_i], 1), *table = counting(TE_SHAPE(2 * channels + 2, 1));
    double *expected = scratch(size_of(x) * sizeof *expected);
    const double *values = values_of(x);
    // The second turn has the first one's plan.
    for (int64_t start = 0; start < 2; start++) {
        te_tensor *gain = te_slice_by(table, 0, start, start + 2 * channels, 2);
        for (int64_t i = 0; i < (int64_t)size_of(x); i++)
            expected[i] = values[i] * (double)(start + i / tail % channels * 2);
        EXPECT_EQUAL(keeps_tails(te_mul(x, gain)), on_cpu());
        EXPECT_ARRAY(te_mul(x, gain), size_of(x), expected);
        EXPECT_ARRAY(te_mul(x, te_broadcast(gain, shapes[_i])), size_of(x), expected);
    }
}

static void normalize(te_tensor *x, te_tensor *gain, te_tensor *weights, te_tensor *results[3]) {
    te_tensor *centred = te_sub(x, te_mean(x, TE_KEEP(1, 3)));
    results[0] = te_mul(te_mul(centred, te_rsqrt(te_var(x, TE_KEEP(1, 3)))), gain);
    EXPECT_OK(te_grad(te_sum(te_mul(results[0], weights), TE_ALL), 2, (te_tensor *[]){x, gain}, results + 1));
    EXPECT_OK(te_eval_many(3, results));
}

TEST_TABLE(a_normalization_and_its_gradients_agree_with_eager_ones, shapes) {
    te_tensor *x = sample(shapes[_i], 1), *weights = sample(shapes[_i], 2);
    te_tensor *gain = counting(TE_SHAPE(shapes[_i].dim[2], 1)), *fused[3], *eager[3];
    normalize(x, gain, weights, fused);
    EXPECT_OK(te_set(ctx, TE_OPT_FUSION, 0));
    normalize(x, gain, weights, eager);
    EXPECT_OK(te_set(ctx, TE_OPT_FUSION, 1));
    for (int k = 0; k < 3; k++) EXPECT_ARRAY_NEAR(fused[k], 1e-3, size_of(eager[k]), values_of(eager[k]));
}

TEST(a_channel_keeps_its_old_value_while_that_is_replaced) {
    te_tensor *x = filled(TE_SHAPE(4001, 2, 9), 1), *gain = TENSOR(TE_F32, TE_SHAPE(2, 1), 2, 3);
    EXPECT_OK(te_record(ctx));
    EXPECT_OK(te_assign(x, te_mul(x, gain)));
    EXPECT_OK(te_assign(gain, te_add(gain, 1)));
    EXPECT_OK(te_commit(ctx));
    EXPECT_TILED(x, 4001, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3, 3, 3);
    EXPECT(gain, 3, 4);
}

TEST(the_bias_of_a_product_stays_in_its_epilogue) {
    te_tensor *product = te_matmul(sample(TE_SHAPE(64, 32), 1), sample(TE_SHAPE(128, 32, 9), 2));
    EXPECT_EQUAL(launches_of(te_relu(te_add(te_mul(product, 2), sample(TE_SHAPE(64, 1), 3)))), 1);
}

TEST(constants_little_work_and_long_tails_take_one_kernel) {
    EXPECT_EQUAL(launches_of(te_mul(sample(TE_SHAPE(4001, 8, 3), 1), te_full(ctx, TE_F32, TE_SHAPE(8, 1), 2))), 1);
    EXPECT_EQUAL(launches_of(te_mul(sample(TE_SHAPE(101, 11, 3), 1), sample(TE_SHAPE(11, 1), 2))), 1);
    EXPECT_EQUAL(launches_of(te_mul(sample(TE_SHAPE(101, 11, 200), 1), sample(TE_SHAPE(11, 1), 2))), 1);
}
