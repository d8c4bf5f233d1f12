// te_matmul, on data whose dot products are exact in any order.
#include "support/test.h"

// Each operand has as many matrices as the result, or one.
static void expect_product(te_tensor *a, te_tensor *b) {
    size_t m = (size_t)te_dim(a, -2), k = (size_t)te_dim(a, -1), n = (size_t)te_dim(b, -1);
    te_tensor *c = te_matmul(a, b);
    EXPECT_OK(te_check(c));
    const double *x = values_of(a), *y = values_of(b);
    size_t count = size_of(c), a_count = size_of(a), b_count = size_of(b);
    double *expected = scratch(count * sizeof *expected);
    for (size_t row = 0; row < count / n; row++) {
        const double *left = x + row * k % a_count, *right = y + row / m * k * n % b_count;
        for (size_t p = 0; p < k; p++)
            for (size_t j = 0; j < n; j++) expected[row * n + j] += left[p] * right[p * n + j];
    }
    for (size_t i = 0; i < count; i++) expected[i] = round_to(te_dtype_of(a), expected[i]);
    EXPECT_TYPE(c, te_dtype_of(a));
    EXPECT_ARRAY(c, count, expected);
}

static te_tensor *matrix(te_dtype type, int64_t rows, int64_t columns, bool transposed) {
    te_tensor *x = sample(transposed ? TE_SHAPE(columns, rows) : TE_SHAPE(rows, columns), (unsigned)rows);
    if (type != TE_F32) x = stored_as(type, x);
    return transposed ? te_transpose(x) : x;
}

TEST_EACH(each_type_in_each_layout_over_several_tiles, 4 * TYPE_COUNT) {
    te_dtype type = (te_dtype)(_i / 4);
    name_case("%s, layout %d", type_name(type), _i % 4);
    if (supports(type)) expect_product(matrix(type, 141, 291, _i & 1), matrix(type, 291, 263, _i & 2));
}

TEST_EACH(sizes_around_every_tile, 4) {
    const int64_t sizes[][3] = {{1, 1, 1},      {2, 3, 4},     {1, 301, 67},   {67, 301, 1},  {67, 1, 35},
                                {5, 7, 1031},   {1031, 7, 5},  {3, 20011, 2},  {1, 70001, 1}, {6, 16, 16},
                                {7, 17, 17},    {13, 33, 49},  {64, 64, 64},   {65, 63, 129}, {128, 784, 10},
                                {33, 4099, 31}, {4, 768, 515}, {257, 515, 259}};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        name_case("%d x %d x %d", (int)sizes[i][0], (int)sizes[i][1], (int)sizes[i][2]);
        expect_product(matrix(TE_F32, sizes[i][0], sizes[i][1], _i & 1),
                       matrix(TE_F32, sizes[i][1], sizes[i][2], _i & 2));
    }
}

TEST(batches_multiply_pairwise_or_share_an_operand) {
    te_tensor *a = sample(TE_SHAPE(2, 3, 19, 23), 1), *b = sample(TE_SHAPE(2, 3, 23, 37), 2);
    expect_product(a, b);
    expect_product(a, sample(TE_SHAPE(23, 37), 3));
    expect_product(sample(TE_SHAPE(1, 19, 23), 4), b);
    expect_product(sample(TE_SHAPE(70001, 2, 3), 5), sample(TE_SHAPE(70001, 3, 2), 6));
}

TEST(batch_axes_broadcast_against_each_other) {
    te_tensor *c = te_matmul(counting(TE_SHAPE(2, 1, 1, 2)), counting(TE_SHAPE(3, 2, 1)));
    EXPECT_IS(c, "f32[2,3,1,1]");
    EXPECT(c, 1, 3, 5, 3, 13, 23);
}

TEST(a_vector_is_a_row_or_a_column) {
    te_tensor *v = F32(1, 2, 3);
    te_tensor *results[] = {te_matmul(v, v), te_matmul(v, counting(TE_SHAPE(3, 2))),
                            te_matmul(counting(TE_SHAPE(2, 3)), v), te_matmul(v, counting(TE_SHAPE(2, 3, 1)))};
    EXPECT_IS(results[0], "f32[]");
    EXPECT(results[0], 14);
    EXPECT_IS(results[1], "f32[2]");
    EXPECT(results[1], 16, 22);
    EXPECT_IS(results[2], "f32[2]");
    EXPECT(results[2], 8, 26);
    EXPECT_IS(results[3], "f32[2,1]");
    EXPECT(results[3], 8, 26);
}

TEST(operands_are_views_and_expressions_of_any_kind) {
    te_tensor *x = sample(TE_SHAPE(40, 70), 1), *w = sample(TE_SHAPE(35, 21), 2);
    expect_product(te_slice_by(te_flip(x, 0), 1, 1, 70, 2), te_flip(w, 1));
    expect_product(te_broadcast(sample(TE_SHAPE(40, 1), 3), TE_SHAPE(40, 35)), w);
    expect_product(te_window(sample(TE_SHAPE(100), 4), 0, 35, 2), w);
    expect_product(te_pad(te_slice(x, 1, 0, 30), 1, 2, 3, 1), te_take(w, te_flip(te_arange(ctx, TE_I32, 35), 0), 0));
    expect_product(te_reshape(te_transpose(x), TE_SHAPE(80, 35)), te_relu(w));
    te_tensor *heads = te_permute(sample(TE_SHAPE(2, 19, 3, 8), 5), TE_AXES(0, 2, 1, 3));
    expect_product(heads, te_transpose(heads));
}

// A tile's padding would pass through the maps too, and 1/0 times anything spoils a sum.
TEST(the_padding_of_a_tile_adds_nothing) {
    te_tensor *a = filled(TE_SHAPE(37, 19), 0.5), *b = filled(TE_SHAPE(19, 35), 0.25);
    EXPECT_TILED(te_matmul(te_reciprocal(a), te_reciprocal(b)), 37 * 35, 19 * 8);
}

TEST(zero_times_infinity_spoils_only_its_own_results) {
    EXPECT(te_matmul(MATRIX(2, 2, 0, 1, 1, 1), MATRIX(2, 2, INFINITY, 1, 1, 1)), NAN, 1, INFINITY, 2);
}

TEST(f32_keeps_all_its_bits) {
    te_tensor *identity = stored(te_one_hot(te_arange(ctx, TE_I32, 160), 160, TE_F32));
    EXPECT_TILED(te_matmul(filled(TE_SHAPE(160, 160), 1 + 0x1p-23), identity), 160 * 160, 1 + 0x1p-23);
}

TEST(shapes_that_do_not_fit_are_named) {
    EXPECT_ERROR(te_matmul(F32(1, 2), F32(1, 2, 3)), TE_ERR_SHAPE, "inner sizes differ: f32[2] x f32[3]");
    EXPECT_ERROR(te_matmul(counting(TE_SHAPE(2, 1)), counting(TE_SHAPE(3, 2))), TE_ERR_SHAPE, "inner sizes differ");
    EXPECT_ERROR(te_matmul(filled(TE_SCALAR, 1), F32(1)), TE_ERR_SHAPE, "f32[] x f32[1]");
    EXPECT_ERROR(te_matmul(counting(TE_SHAPE(2, 1, 1)), counting(TE_SHAPE(3, 1, 1))), TE_ERR_SHAPE, "f32[3,1,1]");
}
