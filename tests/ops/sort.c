// te_sort, te_argsort and te_topk.
#include "support/test.h"

TEST(sorting_is_stable_and_puts_nan_last) {
    te_tensor *x = F32(3, NAN, 0, -INFINITY, 3, -0.0, NAN, INFINITY, -1);
    EXPECT(te_sort(x, 0), -INFINITY, -1, 0, 0, 3, 3, INFINITY, NAN, NAN);
    te_tensor *order = te_argsort(x, 0);
    EXPECT_IS(order, "i64[9]");
    EXPECT(order, 3, 8, 2, 5, 0, 4, 7, 1, 6);
}

TEST(topk_descends_with_nan_first_and_ties_in_order) {
    te_tensor *x = MATRIX(2, 5, 1, 7, NAN, 7, 3, 2, 2, 2, 2, 9), *positions = nullptr;
    te_tensor *values = te_topk(x, 3, -1, &positions);
    EXPECT_IS(values, "f32[2,3]");
    EXPECT(values, NAN, 7, 7, 9, 2, 2);
    EXPECT_IS(positions, "i64[2,3]");
    EXPECT(positions, 2, 1, 3, 4, 0, 1);
    EXPECT(te_topk(x, 1, 0, nullptr), 2, 7, NAN, 7, 9);
    EXPECT(te_topk(I32(INT32_MIN, 0, INT32_MAX), 3, 0, nullptr), INT32_MAX, 0, INT32_MIN);
}

TEST(topk_takes_no_more_than_there_are) {
    te_tensor *positions = nullptr;
    EXPECT_ERROR(te_topk(F32(1, 2), 3, 0, &positions), TE_ERR_ARGUMENT, "te_topk");
    EXPECT_ERROR(positions, TE_ERR_ARGUMENT, "te_topk");
    EXPECT_ERROR(te_topk(F32(1, 2), -1, 0, nullptr), TE_ERR_ARGUMENT, "te_topk");
}

// Along the first or the last axis of a matrix. Pairs of value and position that strictly ascend repeat no position.
static void expect_sorted(te_tensor *x, int axis) {
    size_t length = (size_t)te_dim(x, axis), count = (size_t)te_dim(x, 1 - axis);
    size_t along = axis ? 1 : count, across = axis ? length : 1;
    te_tensor *result = te_sort(x, axis);
    EXPECT_TYPE(result, te_dtype_of(x));
    const double *values = values_of(x), *sorted = values_of(result), *order = values_of(te_argsort(x, axis));
    for (size_t line = 0; line < count; line++)
        for (size_t i = 0, at = line * across; i < length; i++, at += along) {
            EXPECT_BETWEEN(order[at], 0, length - 1);
            EXPECT_EQUAL(sorted[at], values[line * across + (size_t)order[at] * along]);
            if (i == 0) continue;
            EXPECT_AT_LEAST(sorted[at], sorted[at - along]);
            if (sorted[at] == sorted[at - along]) EXPECT_AT_LEAST(order[at], order[at - along] + 1);
        }
}

TEST_EACH(lines_of_many_lengths_are_sorted, 2) {
    const int64_t shapes[][2] = {{3, 1}, {3, 2}, {70001, 3}, {5, 33}, {3, 256}, {2, 1025}, {3, 4099}, {1, 100003}};
    for (size_t i = 0; i < COUNT(shapes); i++) {
        name_case("%d lines of %d", (int)shapes[i][0], (int)shapes[i][1]);
        expect_sorted(sample(TE_SHAPE(shapes[i][1 - _i], shapes[i][_i]), 1), _i);
    }
}

TEST_EACH(each_type_is_sorted, TYPE_COUNT) {
    if (supports((te_dtype)_i)) expect_sorted(stored_as((te_dtype)_i, sample(TE_SHAPE(3, 37), 1)), 1);
}

TEST(an_expression_is_sorted_along_a_middle_axis) {
    EXPECT(te_sort(te_neg(counting(TE_SHAPE(2, 3, 2))), 1), -4, -5, -2, -3, 0, -1, -10, -11, -8, -9, -6, -7);
}

// A stable ascending sort of the reversed lines, reversed again, descends with its ties in order.
static void expect_start_of_descending_sort(te_tensor *x, int64_t k, int axis) {
    te_tensor *order = te_sub(te_dim(x, axis) - 1, te_flip(te_argsort(te_flip(x, axis), axis), axis));
    te_tensor *expected = stored(te_slice(order, axis, 0, k)), *positions = nullptr;
    te_tensor *values = te_topk(x, k, axis, &positions);
    EXPECT_SAME(positions, expected);
    EXPECT_SAME(values, te_take_along(x, expected, axis));
}

// These lines are searched by groups. The first has ties across them, and the others a short last group.
TEST_EACH(a_few_of_many_are_the_start_of_the_sort, 2) {
    const int64_t cases[][3] = {{2, 8192, 7}, {3, 5003, 1}, {5, 1025, 4}, {1, 100003, 50}, {31, 167, 5}, {5, 1001, 15}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        name_case("%d lines of %d, top %d", (int)cases[i][0], (int)cases[i][1], (int)cases[i][2]);
        te_tensor *noise = te_normal(ctx, TE_F32, TE_SHAPE(cases[i][1 - _i], cases[i][_i]), 1);
        expect_start_of_descending_sort(stored(i ? noise : te_round(noise)), cases[i][2], _i);
    }
}

TEST_EACH(the_least_values_of_each_type_come_before_any_padding, TYPE_COUNT) {
    enum { LENGTH = 4097 };
    if (!supports((te_dtype)_i)) return;
    double least = _i == TE_BOOL ? 0 : -INFINITY;
    te_tensor *line = te_pad(F32(1), 0, LENGTH - 1, 0, least), *positions = nullptr;
    EXPECT_OK(te_eval(te_topk(stored_as((te_dtype)_i, line), 3, 0, &positions)));
    EXPECT(positions, LENGTH - 1, 0, 1);
}

TEST(a_few_of_many_have_nan_first_and_zeros_in_order) {
    static float line[5003];
    for (size_t i = 0; i < COUNT(line); i++) line[i] = -1;
    line[5002] = line[70] = NAN, line[71] = INFINITY, line[900] = line[4000] = -0.0F, line[2000] = 0;
    te_tensor *positions = nullptr;
    EXPECT(te_topk(te_from_host(ctx, TE_F32, TE_SHAPE(5003), line), 7, 0, &positions), NAN, NAN, INFINITY, 0, 0, 0, -1);
    EXPECT(positions, 70, 5002, 71, 900, 2000, 4000, 0);
}

TEST(a_few_of_many_are_found_without_storing_the_whole_order) {
    reopen();
    te_tensor *x = sample(TE_SHAPE(8, 50021), 1);
    int64_t before = statistic(TE_STAT_BYTES_LIVE);
    EXPECT_OK(te_eval(te_topk(x, 5, 1, nullptr)));
    EXPECT_AT_MOST(statistic(TE_STAT_BYTES_PEAK) - before, size_of(x));
}
