// Expressions whose cost a careless planner would multiply. None is timed: each is checked by counts, or is so large
// that the slow way would not end.
#include "support/test.h"

enum { ROWS = 1000, COLUMNS = 1024, ROW_BYTES = COLUMNS * sizeof(float) };

static te_tensor *row_of(te_tensor *x, int64_t row) { return te_slice(x, 0, row, row + 1); }

static void write_rows(te_tensor *x, te_tensor *row) {
    for (int i = 0; i < ROWS; i++) {
        EXPECT_OK(te_scope_begin(ctx));
        EXPECT_OK(te_assign(row_of(x, i), te_add(row, i)));
        EXPECT_OK(te_scope_end(ctx));
    }
}

// With no second buffer to copy the other rows into, a write can cost only its own row. Case 1 is in a record.
TEST_EACH(row_writes_cost_only_the_rows_written, 2) {
    reopen();
    te_tensor *x = filled(TE_SHAPE(ROWS, COLUMNS), -1), *row = counting(TE_SHAPE(COLUMNS));
    int64_t live = statistic(TE_STAT_BYTES_LIVE);
    if (_i) EXPECT_OK(te_record(ctx));
    write_rows(x, row);
    if (_i) EXPECT_OK(te_commit(ctx));
    EXPECT_AT_MOST(statistic(TE_STAT_LAUNCHES), ROWS);
    EXPECT_AT_MOST(statistic(TE_STAT_PLANS_BUILT), 3);
    EXPECT_AT_MOST(kernels_loaded(), 2);
    EXPECT_AT_MOST(statistic(TE_STAT_BYTES_PEAK) - live, ROW_BYTES);

    double *expected = scratch(sizeof(double) * ROWS * COLUMNS);
    for (int i = 0; i < ROWS * COLUMNS; i++) expected[i] = (int)(i / COLUMNS + i % COLUMNS);
    EXPECT_ARRAY(x, ROWS * COLUMNS, expected);
}

TEST_EACH(rows_computed_from_the_row_before_need_no_second_copy, 2) {
    reopen();
    te_tensor *x = filled(TE_SHAPE(ROWS, COLUMNS), 0);
    int64_t live = statistic(TE_STAT_BYTES_LIVE);
    if (_i) EXPECT_OK(te_record(ctx));
    for (int i = 1; i < ROWS; i++) {
        EXPECT_OK(te_scope_begin(ctx));
        EXPECT_OK(te_assign(row_of(x, i), te_add(row_of(x, i - 1), 1)));
        EXPECT_OK(te_scope_end(ctx));
    }
    if (_i) EXPECT_OK(te_commit(ctx));
    EXPECT_AT_MOST(statistic(TE_STAT_LAUNCHES), 2 * ROWS);
    EXPECT_AT_MOST(statistic(TE_STAT_BYTES_PEAK) - live, 4 * ROW_BYTES);
    EXPECT_TILED(row_of(x, ROWS - 1), COLUMNS, ROWS - 1);
}

TEST(nearest_centres_store_no_tensor_of_differences) {
    enum { POINTS = 2003, CENTRES = 17, FEATURES = 64 };
    reopen();
    te_tensor *points = sample(TE_SHAPE(POINTS, FEATURES), 1), *centres = sample(TE_SHAPE(CENTRES, FEATURES), 2);
    int64_t live = statistic(TE_STAT_BYTES_LIVE);
    te_tensor *distances = te_sum(te_square(te_sub(te_unsqueeze(points, 1), centres)), TE_AXES(-1));
    te_tensor *nearest = stored(te_argmin(distances, -1));
    EXPECT_AT_MOST(statistic(TE_STAT_BYTES_PEAK) - live, 2 * POINTS * CENTRES * sizeof(float));

    const double *p = values_of(points), *c = values_of(centres);
    double expected[POINTS] = {};
    for (int i = 0; i < POINTS; i++) {
        double best = INFINITY;
        for (int j = 0; j < CENTRES; j++) {
            double distance = 0;
            for (int k = 0; k < FEATURES; k++) distance += pow(p[i * FEATURES + k] - c[j * FEATURES + k], 2);
            if (distance < best) best = distance, expected[i] = j;
        }
    }
    EXPECT_ARRAY(nearest, POINTS, expected);
}

// Taking the extremes anew for each row would need 10^13 steps in the second case.
TEST_EACH(a_reduction_under_a_broadcast_runs_once, 2) {
    int64_t rows = _i ? 2000000 : 50000;
    te_tensor *x = te_reshape(te_arange(ctx, TE_F32, rows * 4), TE_SHAPE(rows, 4));
    te_tensor *low = te_min(x, TE_AXES(0));
    te_tensor *y = stored(te_div(te_sub(x, low), te_sub(te_max(x, TE_AXES(0)), low)));
    EXPECT_TILED(row_of(y, 0), 4, 0);
    EXPECT_TILED_NEAR(row_of(y, rows / 2), 2e-7, 4, 0.5 * (double)rows / (double)(rows - 1));
    EXPECT_TILED(row_of(y, rows - 1), 4, 1);
}

TEST(a_value_used_twice_at_every_level_is_computed_once) {
    te_tensor *x = F32(1, -3);
    for (int level = 0; level < 100; level++) x = te_add(x, x);
    EXPECT(x, 0x1p100, -0x3p100);
}

// Fused whole, the last level would read the first 2^40 times.
TEST(a_value_read_at_two_offsets_at_every_level_is_stored_in_time) {
    enum { LEVELS = 40 };
    te_tensor *x = filled(TE_SHAPE(LEVELS + 3), 1);
    for (int level = 0; level < LEVELS; level++) x = te_add(te_slice(x, 0, 0, -1), te_slice(x, 0, 1, INT64_MAX));
    EXPECT_TILED(x, 3, 0x1p40);
}

// Were `x` left a recipe, each turn would have a longer expression than the last, and so a new plan.
TEST(a_value_forced_in_a_loop_is_not_recomputed_from_the_start) {
    reopen();
    te_tensor *x = F32(0, 0, 0), *b = F32(1, 2, 3);
    for (int turn = 1; turn <= 300; turn++) {
        x = te_add(x, b);
        EXPECT_EQUAL(te_item(te_sum(x, TE_ALL)), 6 * turn);
    }
    EXPECT_AT_MOST(statistic(TE_STAT_PLANS_BUILT), 8);
    EXPECT_AT_MOST(statistic(TE_STAT_LAUNCHES), 2 * 300);
}

TEST(temporaries_reuse_each_others_memory) {
    enum { SIZE = 64, BYTES = SIZE * SIZE * sizeof(float) };
    reopen();
    te_tensor *first = sample(TE_SHAPE(SIZE, SIZE), 1);
    te_tensor *reversal = stored(te_one_hot(te_flip(te_arange(ctx, TE_I32, SIZE), 0), SIZE, TE_F32));
    int64_t live = statistic(TE_STAT_BYTES_LIVE);
    EXPECT_OK(te_scope_begin(ctx));
    te_tensor *x = first;
    for (int i = 0; i < 20; i++) x = te_matmul(x, reversal);
    x = stored(te_scope_return(ctx, x));
    EXPECT_AT_MOST(statistic(TE_STAT_BYTES_PEAK) - live, 4 * BYTES);
    EXPECT_ARRAY(x, SIZE * SIZE, values_of(first));
}

// The small first product has died when the large third is made, but would have left a gap too narrow for that.
TEST(a_large_temporary_takes_the_place_of_smaller_dead_ones) {
    enum { SIZE = 64, WIDE = 4 * SIZE, BYTES = SIZE * SIZE * sizeof(float) };
    reopen();
    te_tensor *first = sample(TE_SHAPE(SIZE, SIZE), 1), *positions = te_arange(ctx, TE_I32, SIZE);
    te_tensor *same = stored(te_one_hot(positions, SIZE, TE_F32)), *widen = stored(te_one_hot(positions, WIDE, TE_F32));
    te_tensor *column = stored(te_one_hot(te_arange(ctx, TE_I32, WIDE), WIDE, TE_F32));
    column = stored(te_add(te_slice(column, 1, 0, 2), 0));
    int64_t live = statistic(TE_STAT_BYTES_LIVE);
    te_tensor *x = stored(te_matmul(te_matmul(te_matmul(te_matmul(first, same), same), widen), column));
    EXPECT_AT_MOST(statistic(TE_STAT_BYTES_PEAK) - live, 5.5 * BYTES);
    EXPECT_ARRAY(x, 2 * SIZE, values_of(te_slice(first, 1, 0, 2)));
}
