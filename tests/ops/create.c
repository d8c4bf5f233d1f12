// Fills, ranges and random numbers.
#include "support/test.h"

TEST_EACH(each_type_is_made_and_described, TYPE_COUNT) {
    te_dtype type = (te_dtype)_i;
    if (!supports(type)) return;
    dirty_the_pool();
    te_tensor *made[] = {te_zeros(ctx, type, TE_SHAPE(5)), te_full(ctx, type, TE_SHAPE(5), 2.5),
                         te_arange(ctx, type, 5)};
    EXPECT_OK(te_eval_many(COUNT(made), made));
    for (size_t i = 0; i < COUNT(made); i++) EXPECT_IS(made[i], text("%s[5]", type_name(type)));
    EXPECT_TILED(made[0], 5, 0);
    EXPECT_TILED(made[1], 5, round_to(type, 2.5));
    EXPECT(made[2], 0, 1, round_to(type, 2), round_to(type, 3), round_to(type, 4));
}

TEST(a_fill_takes_a_tensor) {
    EXPECT(te_full(ctx, TE_I32, TE_SHAPE(2, 2), te_sum(F32(1, 2.5), TE_ALL)), 3, 3, 3, 3);
    EXPECT_ERROR(te_full(ctx, TE_F32, TE_SHAPE(2), F32(1, 2, 3)), TE_ERR_SHAPE, "te_full");
}

TEST(sizes_are_read_from_either_end) {
    te_tensor *x = te_zeros(ctx, TE_F32, TE_SHAPE(2, 3, 4));
    EXPECT_EQUAL(te_dim(x, 0), 2);
    EXPECT_EQUAL(te_dim(x, -1), 4);
    EXPECT_EQUAL(te_dim(x, -3), 2);
    EXPECT_EQUAL(te_dim(x, 3), -1);
    EXPECT_EQUAL(te_dim(x, -4), -1);
}

TEST(fills_and_ranges_take_no_memory_until_they_are_stored) {
    reopen();
    te_tensor *vast =
        te_add(te_arange(ctx, TE_I64, INT64_C(1) << 40), te_full(ctx, TE_I64, TE_SHAPE(INT64_C(1) << 40), 1));
    EXPECT(te_copy(te_slice(vast, 0, -2, INT64_MAX)), 0x1p40 - 1, 0x1p40);
    EXPECT_AT_MOST(statistic(TE_STAT_BYTES_PEAK), 1000);
}

enum { DRAWS = 200000 };
static const te_dtype float_types[] = {TE_F16, TE_BF16, TE_F32, TE_F64};

static double mean_power(const double *x, int power) {
    double sum = 0;
    for (int i = 0; i < DRAWS; i++) sum += pow(x[i], power);
    return sum / DRAWS;
}

// Each bound below is about five standard deviations.
TEST_TABLE(uniform_values_fill_the_unit_interval_evenly, float_types) {
    if (!supports(float_types[_i])) return;
    te_tensor *u = te_uniform(ctx, float_types[_i], TE_SHAPE(DRAWS), 7);
    EXPECT_TYPE(u, float_types[_i]);
    const double *x = values_of(u);
    int bins[16] = {};
    for (int i = 0; i < DRAWS; i++) {
        EXPECT_TRUE(x[i] >= 0 && x[i] < 1);
        bins[(int)(x[i] * 16)]++;
    }
    for (int bin = 0; bin < 16; bin++) EXPECT_BETWEEN(bins[bin], 12500 - 550, 12500 + 550);
}

TEST_TABLE(normal_values_have_the_moments_of_a_normal, float_types) {
    if (!supports(float_types[_i])) return;
    te_tensor *n = te_normal(ctx, float_types[_i], TE_SHAPE(DRAWS), 7);
    EXPECT_TYPE(n, float_types[_i]);
    const double *x = values_of(n);
    EXPECT_BETWEEN(mean_power(x, 1), -0.011, 0.011);
    EXPECT_BETWEEN(mean_power(x, 2), 0.984, 1.016);
    EXPECT_BETWEEN(mean_power(x, 3), -0.044, 0.044);
    EXPECT_BETWEEN(mean_power(x, 4), 2.89, 3.11);
}

TEST(a_value_depends_on_its_seed_and_position_alone) {
    te_tensor *all = stored(te_uniform(ctx, TE_F32, TE_SHAPE(1000), 3));
    te_tensor *first = te_reshape(te_slice(all, 0, 0, 35), TE_SHAPE(5, 7));
    EXPECT_SAME(te_uniform(ctx, TE_F32, TE_SHAPE(5, 7), 3), first);
    EXPECT_SAME(te_uniform(ctx, TE_F32, TE_SHAPE(5, 7), I32(3)), first);
    EXPECT_SAME(te_abs(te_transpose(te_uniform(ctx, TE_F32, TE_SHAPE(5, 7), 3))), te_transpose(first));
    EXPECT_SAME(te_abs(te_slice(te_uniform(ctx, TE_F32, TE_SHAPE(1000), 3), 0, 990, 999)), te_slice(all, 0, 990, 999));

    te_context *cpu = te_open("cpu");
    te_tensor *from_cpu = te_copy_to(ctx, te_uniform(cpu, TE_F32, TE_SHAPE(1000), 3));
    te_close(cpu);
    EXPECT_SAME(from_cpu, all);
}

static double correlation(const double *a, const double *b) {
    double sum = 0;
    for (int i = 0; i < DRAWS; i++) sum += (a[i] - 0.5) * (b[i] - 0.5);
    return 12 * sum / DRAWS;
}

TEST(neighbouring_seeds_and_elements_are_independent) {
    const int64_t others[] = {1, -1, 2, INT64_C(1) << 32, INT64_MIN};
    const double *first = values_of(te_uniform(ctx, TE_F32, TE_SHAPE(DRAWS + 4), 0));
    EXPECT_BETWEEN(correlation(first, first + 1), -0.011, 0.011);
    for (size_t i = 0; i < COUNT(others); i++) {
        const double *other = values_of(te_uniform(ctx, TE_F32, TE_SHAPE(DRAWS + 4), others[i]));
        for (int shift = 0; shift <= 4; shift++) EXPECT_BETWEEN(correlation(first + 2, other + shift), -0.011, 0.011);
    }
}

TEST(random_values_are_floats_and_seeds_are_integers) {
    EXPECT_ERROR(te_uniform(ctx, TE_I32, TE_SHAPE(2), 1), TE_ERR_DTYPE, "te_uniform");
    EXPECT_ERROR(te_normal(ctx, TE_F32, TE_SHAPE(2), 1.5), TE_ERR_DTYPE, "seed");
    EXPECT_ERROR(te_normal(ctx, TE_F32, TE_SHAPE(2), I32(1, 2)), TE_ERR_SHAPE, "seed");
}
