// Sizes and numbers are run-time arguments: new ones find the plans and kernels of old ones.
#include "support/test.h"

static void run_many_shapes_and_numbers() {
    for (int i = 0; i < 500; i++) {
        name_case("shape %d", i);
        EXPECT_OK(te_scope_begin(ctx));
        te_tensor *x = sample(TE_SHAPE(1 + i * 7 % 23, 2 + i), (unsigned)i);
        expect_softmax(written_softmax(x), x);
        EXPECT_OK(te_scope_end(ctx));
    }
    te_tensor *x = F32(1, 2, -4);
    for (int i = 0; i < 500; i++) {
        name_case("number %d", i);
        double s = (i - 250) / 4.0;
        EXPECT(te_add(te_mul(x, s), i), s + i, 2 * s + i, -4 * s + i);
    }
}

TEST_CHILD(second_process) {
    run_many_shapes_and_numbers();
    EXPECT_EQUAL(statistic(TE_STAT_KERNELS_COMPILED), 0);
    EXPECT_BETWEEN(statistic(TE_STAT_DISK_HITS), 2, 8);
}

TEST(many_shapes_and_numbers_compile_few_kernels_and_a_second_process_none) {
    use_empty_cache();
    reopen();
    run_many_shapes_and_numbers();
    EXPECT_BETWEEN(statistic(TE_STAT_KERNELS_COMPILED), 2, 8);
    EXPECT_EQUAL(statistic(TE_STAT_DISK_HITS), 0);
    EXPECT_AT_MOST(statistic(TE_STAT_PLANS_BUILT), 16);
    EXPECT_AT_LEAST(statistic(TE_STAT_PLAN_HITS), 1000 - 16);
    run_child("second_process");
}

TEST(no_number_is_special) {
    const double numbers[] = {3, 0, 1, -1, 2, 0.5, INFINITY, NAN};
    reopen();
    te_tensor *x = F32(1, 2);
    for (size_t i = 0; i < COUNT(numbers); i++)
        for (size_t j = 0; j < COUNT(numbers); j++) {
            double a = numbers[i], b = numbers[j];
            EXPECT(te_add(te_mul(x, a), b), a + b, 2 * a + b);
        }
    EXPECT_EQUAL(statistic(TE_STAT_PLANS_BUILT), 1);
    EXPECT_EQUAL(kernels_loaded(), 1);
}

TEST(offsets_and_bounds_compile_nothing) {
    te_tensor *x = counting(TE_SHAPE(64));
    int64_t kernels = 0;
    for (int i = 2; i < 30; i++) {
        te_tensor *padded = te_pad(te_slice(x, 0, i, 2 * i), 0, i, i + 1, -i);
        double *y = values_of(te_mul(padded, 2));
        for (int j = 0; j <= 3 * i; j++) EXPECT_EQUAL(y[j], j >= i && j < 2 * i ? 2 * j : -2 * i);
        if (i == (on_cpu() ? 2 : 4)) kernels = kernels_loaded(); // on Vulkan, aligned bounds have a variant
    }
    EXPECT_EQUAL(kernels_loaded(), kernels);
}

TEST(seeds_compile_nothing) {
    stored(te_uniform(ctx, TE_F32, TE_SHAPE(9), 5));
    int64_t kernels = kernels_loaded();
    for (int seed = 0; seed < 20; seed++) stored(te_uniform(ctx, TE_F32, TE_SHAPE(9 + seed), seed));
    EXPECT_EQUAL(kernels_loaded(), kernels);
}

TEST(matmul_sizes_fall_into_few_classes) {
    reopen();
    for (int i = 0; i < 100; i++) {
        int64_t m = 2 + i, k = 2 + i * 13 % 97, n = 2 + i * 29 % 101;
        EXPECT_TILED(te_matmul(filled(TE_SHAPE(m, k), 1), filled(TE_SHAPE(k, n), 2)), m * n, (double)(2 * k));
    }
    EXPECT_AT_MOST(kernels_loaded(), 8);
}

TEST(dense_maps_of_any_rank_share_a_kernel) {
    reopen();
    te_shape shape = {};
    while (shape.rank < TE_MAX_RANK) {
        shape.dim[shape.rank++] = 2;
        EXPECT_TILED(te_add(te_mul(filled(shape, 3), 2), 1), count_of(shape), 7);
    }
    EXPECT_EQUAL(kernels_loaded(), 1);
}

TEST(the_order_of_building_does_not_change_the_plan) {
    te_tensor *x = F32(1, 2), *y = F32(3, 4);
    te_tensor *left = te_square(x), *right = te_neg(y);
    EXPECT(te_sub(left, right), 4, 8);
    x = F32(1, 2), y = F32(3, 4);
    right = te_neg(y), left = te_square(x);
    EXPECT_EQUAL(RISE(TE_STAT_PLANS_BUILT, EXPECT(te_sub(left, right), 4, 8)), 0);
}
