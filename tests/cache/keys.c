// Expressions that look alike and must not share a plan or a kernel, or must share one and bind it afresh.
#include "support/test.h"

// Each runs its step `n` on inputs repeated `copies` times.
typedef void step(int n, int64_t copies);

static void wiring(int n, int64_t copies) {
    te_tensor *a = tiled(F32(1, 2), copies), *b = tiled(F32(3, 4), copies), *c = tiled(F32(5, 7), copies);
    te_tensor *p = te_add(a, b), *q = te_add(a, c);
    if (n == 0) EXPECT_TILED(te_sub(te_mul(p, q), p), copies, 20, 48);
    if (n == 1) EXPECT_TILED(te_sub(te_mul(p, q), q), copies, 18, 45);
    if (n == 2) EXPECT_TILED(te_add(te_mul(a, a), b), copies, 4, 8);
    if (n == 3) EXPECT_TILED(te_add(te_mul(a, b), b), copies, 6, 12);
    if (n == 4) EXPECT_TILED(te_add(te_mul(a, b), c), copies, 8, 15);
}

static void numbers(int n, int64_t copies) {
    const double s = (double[]){1, 2, 3, 0.5}[n];
    EXPECT_TILED(te_clip(te_mul(tiled(F32(-4, 1, 6), copies), s), -s, s + 1), copies, -s, s, s + 1);
}

static void lengths(int n, int64_t copies) {
    te_tensor *taken = te_take(tiled(MATRIX(1, 4, 2, 3, 5, 7), copies), te_arange(ctx, TE_I32, 1 << n), 1);
    EXPECT_TILED(te_sum(te_mul(taken, 2), TE_AXES(1)), copies, n == 0 ? 4 : n == 1 ? 10 : 34);
}

static void broadcasts(int n, int64_t copies) {
    te_tensor *a = tiled(TENSOR(TE_F32, TE_SHAPE(1, 2, 2), 1, 2, 3, 4), copies);
    if (n == 0) EXPECT_TILED(te_add(a, MATRIX(1, 2, 10, 20)), copies, 11, 22, 13, 24);
    if (n == 1) EXPECT_TILED(te_add(a, MATRIX(2, 1, 10, 20)), copies, 11, 12, 23, 24);
    if (n == 2) EXPECT_TILED(te_add(a, MATRIX(1, 1, 10)), copies, 11, 12, 13, 14);
    if (n == 3) EXPECT_TILED(te_add(a, MATRIX(2, 2, 10, 20, 30, 40)), copies, 11, 22, 33, 44);
}

static void strides(int n, int64_t copies) {
    te_tensor *x = tiled(F32(1, 2, 3, 4), copies);
    te_tensor *views[] = {x, te_flip(x, 0), te_broadcast(te_slice(x, 0, 2, 3), te_shape_of(x)),
                          te_slice_by(tiled(x, 2), 0, 1, INT64_MAX, 2), te_slice_by(tiled(x, 3), 0, 0, INT64_MAX, 3)};
    static const double expected[][4] = {{3, 5, 7, 9}, {9, 7, 5, 3}, {7, 7, 7, 7}, {5, 9, 5, 9}, {3, 9, 7, 5}};
    expect_values(HERE, te_add(te_mul(views[n], 2), 1), 0, (size_t)copies, 4, expected[n]);
}

static void axes(int n, int64_t copies) {
    te_tensor *x = tiled(TENSOR(TE_F32, TE_SHAPE(1, 2, 2), 1, 2, 4, 8), copies);
    if (n == 0) EXPECT_TILED(te_sum(x, TE_AXES(1)), copies, 5, 10);
    if (n == 1) EXPECT_TILED(te_sum(x, TE_AXES(2)), copies, 3, 12);
    if (n == 2) EXPECT_TILED(te_sum(te_transpose(x), TE_AXES(2)), copies, 5, 10);
    if (n == 3) EXPECT_TILED(te_max(x, TE_AXES(2)), copies, 2, 8);
}

static void types(int n, int64_t copies) {
    te_dtype type = (te_dtype[]){TE_I8, TE_U8, TE_F16, TE_BF16}[n];
    EXPECT_TILED(te_gt(tiled(VECTOR(type, -1, 3, 1), copies), 2), copies, type == TE_U8, 1, 0);
}

static const struct {
    step *run;
    int count;
} sequences[] = {{wiring, 5}, {numbers, 4}, {lengths, 3}, {broadcasts, 4}, {strides, 5}, {axes, 4}, {types, 4}};

static void run_sequences(bool reversed, int64_t copies) {
    for (size_t i = 0; i < COUNT(sequences); i++)
        for (int n = 0; n < sequences[i].count; n++) {
            EXPECT_OK(te_scope_begin(ctx));
            sequences[i].run(reversed ? sequences[i].count - 1 - n : n, copies);
            EXPECT_OK(te_scope_end(ctx));
        }
}

TEST_CHILD(sequences_on_a_warm_disk) {
    run_sequences(false, 1);
    EXPECT_EQUAL(statistic(TE_STAT_KERNELS_COMPILED), 0);
}

TEST(lookalikes_stay_apart_in_one_process_and_in_the_next) {
    reopen();
    run_sequences(false, 1);
    EXPECT_EQUAL(RISE(TE_STAT_PLANS_BUILT, run_sequences(false, 1)), 0);
    run_child("sequences_on_a_warm_disk");
}

TEST(lookalikes_stay_apart_in_reverse_order) {
    reopen();
    run_sequences(true, 1);
}

TEST(lookalikes_stay_apart_at_size) { run_sequences(false, 200003); }

TEST(a_plan_made_for_equal_sizes_serves_unequal_ones) {
    EXPECT(te_add(te_transpose(counting(TE_SHAPE(2, 2))), F32(10, 20)), 10, 22, 11, 23);
    EXPECT(te_add(te_transpose(counting(TE_SHAPE(2, 3))), F32(10, 20)), 10, 23, 11, 24, 12, 25);
}

TEST(a_plan_made_for_a_reshape_that_factors_serves_one_that_does_not) {
    const te_shape shapes[][2] = {{{2, {4, 3}}, {2, {6, 2}}},
                                  {{2, {6, 2}}, {2, {4, 3}}},
                                  {{2, {3, 4}}, {2, {4, 3}}},
                                  {{2, {2, 6}}, {2, {3, 4}}},
                                  {{2, {4, 3}}, {2, {2, 6}}}};
    for (size_t n = 0; n < COUNT(shapes); n++) {
        name_case("pair %zu", n);
        int64_t rows = shapes[n][0].dim[0], columns = shapes[n][0].dim[1];
        double expected[12];
        for (int64_t column = 0; column < columns; column++)
            for (int64_t row = 0; row < rows; row++)
                expected[column * rows + row] = (double)(row * columns + column + 1);
        EXPECT_ARRAY(te_add(te_reshape(te_transpose(counting(shapes[n][0])), shapes[n][1]), 1), 12, expected);
    }
}

TEST(a_plan_made_for_empty_tensors_serves_full_ones) {
    for (int n = 0; n < 4; n++) {
        int64_t length = n % 2 ? 5 : 0;
        EXPECT_TILED(te_add(te_sum(filled(TE_SHAPE(2, length), 3), TE_AXES(1)), 1), 2, (double)(3 * length + 1));
    }
}

TEST(a_plan_that_writes_in_place_is_not_used_while_the_old_value_is_needed) {
    te_tensor *x = F32(1, 2);
    for (int n = 0; n < 4; n++) {
        te_tensor *reader = n % 2 ? te_neg(x) : nullptr;
        EXPECT_OK(te_record(ctx));
        te_assign(x, te_add(x, 1));
        EXPECT_OK(te_commit(ctx));
        if (reader) EXPECT(reader, -1 - n, -2 - n);
    }
    EXPECT(x, 5, 6);
}
