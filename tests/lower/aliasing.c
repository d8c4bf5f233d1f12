// Assignments that read what they write. The right side is read whole before anything is written.
#include "support/test.h"

TEST_EACH(a_matrix_takes_its_own_transpose, 2) {
    int64_t copies = _i ? 100000 : 1;
    for (int run = 0; run < 3; run++) {
        te_tensor *x = tiled(counting(TE_SHAPE(1, 3, 3)), copies);
        EXPECT_OK(te_assign(x, te_mul(te_transpose(x), 2)));
        EXPECT_TILED(x, copies, 0, 6, 12, 2, 8, 14, 4, 10, 16);
    }
}

TEST(a_large_matrix_adds_its_own_transpose) {
    enum { N = 1001 };
    te_tensor *x = counting(TE_SHAPE(N, N));
    EXPECT_OK(te_assign(x, te_add(x, te_transpose(x))));
    double *expected = scratch(sizeof(double) * N * N);
    for (int i = 0; i < N * N; i++) expected[i] = (int)(i + i % N * N + i / N);
    EXPECT_ARRAY(x, N * N, expected);
}

TEST_TILED(a_gather_writes_into_its_source) {
    te_tensor *m = tiled(TENSOR(TE_F32, TE_SHAPE(1, 3, 2), 1, 2, 3, 4, 5, 6), copies);
    EXPECT_OK(te_assign(m, te_take(m, I32(2, 0, 1), 1)));
    EXPECT_TILED(m, copies, 5, 6, 1, 2, 3, 4);
}

TEST_TILED(a_matmul_writes_into_its_operand) {
    te_tensor *q = tiled(TENSOR(TE_F32, TE_SHAPE(1, 2, 2), 1, 2, 3, 4), copies);
    EXPECT_OK(te_assign(q, te_matmul(q, q)));
    EXPECT_TILED(q, copies, 7, 10, 15, 22);
}

TEST(a_matmul_of_several_tiles_writes_into_its_operand) {
    te_tensor *q = sample(TE_SHAPE(300, 300), 1), *same = sample(TE_SHAPE(300, 300), 1);
    EXPECT_OK(te_assign(q, te_add(te_matmul(q, q), q)));
    EXPECT_SAME(q, te_add(te_matmul(same, same), same));
}

TEST_TILED(an_index_tensor_gathers_itself) {
    te_tensor *index = tiled(TENSOR(TE_I32, TE_SHAPE(1, 4), 1, 2, 3, 0), copies);
    EXPECT_OK(te_assign(index, te_take_along(index, index, 1)));
    EXPECT_TILED(index, copies, 2, 3, 0, 1);
}

TEST_TILED(a_tensor_takes_its_own_reverse) {
    te_tensor *x = tiled(F32(1, 2, 3, 4, 5), copies);
    EXPECT_OK(te_assign(x, te_flip(x, 0)));
    EXPECT_TILED(x, copies, 5, 4, 3, 2, 1);
    EXPECT_OK(te_assign(te_flip(x, 0), te_add(x, 1)));
    EXPECT_TILED(x, copies, 2, 3, 4, 5, 6);
}

TEST_TILED(a_tensor_subtracts_its_own_first_row_and_column) {
    te_tensor *x = tiled(MATRIX(1, 5, 1, 2, 3, 4, 5), copies);
    EXPECT_OK(te_assign(x, te_sub(x, te_slice(x, 1, 0, 1))));
    EXPECT_TILED(x, copies, 0, 1, 2, 3, 4);
    EXPECT_OK(te_assign(x, te_sub(x, te_slice(x, 0, 0, 1))));
    EXPECT_TILED(x, 5 * copies, 0);
}

TEST_TILED(a_tensor_is_divided_by_its_own_reductions) {
    te_tensor *x = tiled(MATRIX(1, 4, 1, 1, 2, 4), copies);
    EXPECT_OK(te_assign(x, te_div(x, te_sum(x, TE_KEEP(1)))));
    EXPECT_TILED(x, copies, 0.125, 0.125, 0.25, 0.5);
    EXPECT_OK(te_assign(x, te_div(x, te_max(x, TE_ALL))));
    EXPECT_TILED(x, copies, 0.25, 0.25, 0.5, 1);
}

TEST_TILED(a_tensor_takes_its_own_running_sum_roll_and_sort) {
    te_tensor *x = tiled(MATRIX(1, 4, 1, 2, 3, 4), copies);
    EXPECT_OK(te_assign(x, te_cumsum(x, 1)));
    EXPECT_TILED(x, copies, 1, 3, 6, 10);
    EXPECT_OK(te_assign(x, te_roll(x, 1, 1)));
    EXPECT_TILED(x, copies, 10, 1, 3, 6);
    EXPECT_OK(te_assign(x, te_sort(x, 1)));
    EXPECT_TILED(x, copies, 1, 3, 6, 10);
}

TEST_TILED(a_scatter_reads_its_values_from_its_target) {
    te_tensor *x = tiled(MATRIX(1, 3, 1, 2, 3), copies);
    EXPECT_OK(te_assign(x, te_index_add(x, I32(1, 2, 0), x, 1)));
    EXPECT_TILED(x, copies, 4, 3, 5);
}

// All of these share a plan's key, and only some are safe in place.
TEST_EACH(slices_of_one_tensor_overlap_in_every_way, 2) {
    int64_t unit = _i ? 100003 : 1, size = 8 * unit;
    const int64_t moves[][2] = {{0, 4}, {1, 0}, {4, 0}, {0, 1}, {2, 2}, {3, 0}, {0, 4}};
    for (size_t n = 0; n < COUNT(moves); n++) {
        int64_t to = moves[n][0] * unit, from = moves[n][1] * unit, length = 4 * unit;
        name_case("from %lld to %lld", (long long)from, (long long)to);
        te_tensor *x = counting(TE_SHAPE(size));
        double *expected = values_of(x);
        for (int64_t i = 0; i < length; i++) expected[to + i] = (double)(2 * (from + i));
        EXPECT_OK(te_assign(te_slice(x, 0, to, to + length), te_mul(te_slice(x, 0, from, from + length), 2)));
        EXPECT_ARRAY(x, (size_t)size, expected);
    }
}

TEST_TILED(interleaved_slices_are_told_apart) {
    te_tensor *x = tiled(F32(1, 2, 3, 4), copies);
    te_tensor *even = te_slice_by(x, 0, 0, INT64_MAX, 2), *odd = te_slice_by(x, 0, 1, INT64_MAX, 2);
    EXPECT_OK(te_record(ctx));
    te_assign(even, te_add(even, odd));
    te_assign(odd, te_mul(even, odd));
    EXPECT_OK(te_commit(ctx));
    EXPECT_TILED(x, copies, 3, 6, 7, 28);
}

TEST_TILED(two_tensors_swap_in_one_record) {
    te_tensor *a = tiled(F32(1, 2, 3, 4, 5), copies), *b = tiled(F32(6, 7, 8, 9, 10), copies);
    EXPECT_OK(te_record(ctx));
    te_tensor *from_a = te_mul(te_flip(a, 0), 2), *from_b = te_mul(te_flip(b, 0), 3);
    te_assign(a, from_b);
    te_assign(b, from_a);
    EXPECT_OK(te_commit(ctx));
    EXPECT_TILED(a, copies, 30, 27, 24, 21, 18);
    EXPECT_TILED(b, copies, 10, 8, 6, 4, 2);
}

TEST_TILED(a_reader_of_the_old_value_runs_before_the_write) {
    te_tensor *w = tiled(MATRIX(1, 4, 1, 2, 3, 4), copies);
    EXPECT_OK(te_record(ctx));
    te_tensor *before = te_keep(te_sum(w, TE_AXES(1)));
    te_assign(w, te_mul(w, 10));
    te_tensor *after = te_keep(te_sum(w, TE_AXES(1)));
    EXPECT_OK(te_commit(ctx));
    EXPECT_TILED(before, copies, 10);
    EXPECT_TILED(after, copies, 100);
    te_release(before);
    te_release(after);
}

TEST(a_tensor_assigned_from_another_stays_apart_from_it) {
    te_tensor *a = F32(1, 2, 3), *b = F32(0, 0, 0);
    EXPECT_OK(te_assign(b, a));
    EXPECT_OK(te_assign(a, te_add(a, 10)));
    EXPECT_OK(te_assign(te_slice(b, 0, 0, 1), 7));
    EXPECT(a, 11, 12, 13);
    EXPECT(b, 7, 2, 3);
}

TEST(two_targets_of_one_value_stay_apart) {
    te_tensor *a = F32(1, 2, 3), *b = F32(0, 0, 0);
    EXPECT_OK(te_record(ctx));
    te_tensor *value = te_add(a, 10);
    te_assign(a, value);
    te_assign(b, value);
    EXPECT_OK(te_commit(ctx));
    EXPECT_OK(te_assign(a, te_add(a, 10)));
    EXPECT(a, 21, 22, 23);
    EXPECT(b, 11, 12, 13);
}

TEST(equal_expressions_evaluated_together_stay_apart) {
    te_tensor *x = F32(1, 2, 3), *a = te_add(x, x), *b = te_add(x, x);
    EXPECT_OK(te_eval_many(TENSORS(a, b)));
    EXPECT_OK(te_assign(a, te_add(a, 10)));
    EXPECT(a, 12, 14, 16);
    EXPECT(b, 2, 4, 6);
}
