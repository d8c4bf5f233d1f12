// Joining, padding, rolling and masking.
#include "support/test.h"

TEST(parts_are_joined_along_any_axis) {
    te_tensor *x = counting(TE_SHAPE(2, 2));
    te_tensor *tall = te_concat(TENSORS(x, MATRIX(1, 2, 8, 9), x), 0);
    te_tensor *wide = te_concat(TENSORS(te_neg(x), MATRIX(2, 1, 8, 9), te_transpose(x)), -1);
    EXPECT_IS(tall, "f32[5,2]");
    EXPECT(tall, 0, 1, 2, 3, 8, 9, 0, 1, 2, 3);
    EXPECT_IS(wide, "f32[2,5]");
    EXPECT(wide, 0, -1, 8, 0, 2, -2, -3, 9, 1, 3);
    EXPECT(te_concat(TENSORS(I32(1), F32(0.5), BOOLS(1)), 0), 1, 0.5, 1);
}

TEST(parts_are_stacked_along_a_new_axis) {
    te_tensor *a = F32(1, 2, 3), *b = F32(4, 5, 6);
    EXPECT_IS(te_stack(TENSORS(a, b), 0), "f32[2,3]");
    EXPECT(te_stack(TENSORS(a, b), 0), 1, 2, 3, 4, 5, 6);
    EXPECT_IS(te_stack(TENSORS(a, b), -1), "f32[3,2]");
    EXPECT(te_stack(TENSORS(a, b), -1), 1, 4, 2, 5, 3, 6);
    EXPECT(te_stack(TENSORS(te_sum(a, TE_ALL), te_matmul(a, b)), 0), 6, 32);
}

TEST_TILED(a_concat_is_read_by_every_kind_of_op) {
    te_tensor *a = tiled(MATRIX(1, 2, 1, 2), copies), *b = tiled(MATRIX(1, 3, 3, 4, 5), copies);
    te_tensor *joined = te_concat(TENSORS(te_concat(TENSORS(b, a), 1), te_neg(a)), 1);
    EXPECT_TILED(te_sum(joined, TE_AXES(1)), copies, 12);
    EXPECT_TILED(te_matmul(te_concat(TENSORS(a, b), 1), F32(1, 0, 1, 0, 1)), copies, 9);
    EXPECT_TILED(te_mul(te_slice(te_flip(te_concat(TENSORS(a, b), 1), 1), 1, 2, 4), 2), copies, 6, 4);
}

// The CPU lays such parts one after another, whichever axis joins them.
TEST_EACH(many_thin_parts_of_many_rows_keep_their_places_and_gradients, 2) {
    enum { PARTS = 7, ROWS = 1200, WIDTH = 12 };
    static const int64_t starts[PARTS + 1] = {0, 1, 3, 3, 6, 7, 11, WIDTH};
    te_shape shape = _i ? TE_SHAPE(3, ROWS / 3, WIDTH, 2) : TE_SHAPE(ROWS, WIDTH);
    int axis = _i ? -2 : 1;
    te_tensor *whole = counting(shape), *weights = sample(shape, 1), *parts[PARTS], *gradients[PARTS];
    for (int i = 0; i < PARTS; i++) parts[i] = stored(te_copy(te_slice(whole, axis, starts[i], starts[i + 1])));
    te_tensor *joined = te_concat(PARTS, parts, axis);
    EXPECT_OK(te_grad(te_sum(te_mul(joined, weights), TE_ALL), PARTS, parts, gradients));
    EXPECT_SAME(joined, whole);
    for (int i = 0; i < PARTS; i++) EXPECT_SAME(gradients[i], te_slice(weights, axis, starts[i], starts[i + 1]));
}

TEST(parts_that_do_not_fit_are_refused) {
    te_tensor *x = counting(TE_SHAPE(2, 3));
    EXPECT_ERROR(te_concat(TENSORS(x, te_transpose(x)), 0), TE_ERR_SHAPE, "f32[3,2]");
    EXPECT_ERROR(te_concat(TENSORS(x, F32(1, 2, 3)), 0), TE_ERR_SHAPE, "te_concat");
    EXPECT_ERROR(te_stack(TENSORS(F32(1), F32(1, 2)), 0), TE_ERR_SHAPE, "te_stack");
    EXPECT_ERROR(te_concat(0, &x, 0), TE_ERR_ARGUMENT, "te_concat");
}

TEST(padding_is_a_number_or_a_tensor) {
    te_tensor *x = MATRIX(2, 2, 1, 2, 3, 4);
    EXPECT(te_pad(x, 0, 1, 0, -INFINITY), -INFINITY, -INFINITY, 1, 2, 3, 4);
    EXPECT(te_pad(x, -1, 1, 2, te_sum(x, TE_ALL)), 10, 1, 2, 10, 10, 10, 3, 4, 10, 10);
    EXPECT(te_pad(te_pad(x, 1, 1, 0, 7), 0, 0, 1, 9), 7, 1, 2, 7, 3, 4, 9, 9, 9);
    EXPECT_ERROR(te_pad(x, 0, -1, 0, 0), TE_ERR_ARGUMENT, "te_pad");
    EXPECT_ERROR(te_pad(x, 0, 1, 1, x), TE_ERR_SHAPE, "te_pad");
}

TEST_TILED(ops_before_a_pad_do_not_reach_the_padding_and_ops_after_it_do) {
    te_tensor *x = tiled(MATRIX(1, 2, 1, 2), copies);
    EXPECT_TILED(te_mul(te_pad(te_add(te_reciprocal(x), 1), 1, 2, 1, 3), 2), copies, 6, 6, 4, 3, 6);
    EXPECT_TILED(te_pad(te_sum(x, TE_KEEP(1)), 1, 1, 0, 0), copies, 0, 3);
    EXPECT_TILED(te_pad(te_slice(te_pad(x, 1, 1, 1, 7), 1, 2, 4), 1, 1, 1, 9), copies, 9, 2, 7, 9);
}

TEST(windows_over_padding_make_a_convolution_and_a_pooling) {
    te_tensor *image = counting(TE_SHAPE(3, 3));
    te_tensor *padded = te_pad(te_pad(image, 0, 1, 1, 0), 1, 1, 1, 0);
    te_tensor *patches = te_window(te_window(padded, 0, 3, 1), 1, 3, 1);
    te_tensor *laplacian = te_einsum("yxij,ij", TENSORS(patches, MATRIX(3, 3, 0, 1, 0, 1, -4, 1, 0, 1, 0)));
    EXPECT(te_transpose(laplacian), 4, 2, -2, -2, 0, -6, -14, -10, -20);
    EXPECT(te_max(patches, TE_AXES(2, 3)), 4, 5, 5, 7, 8, 8, 7, 8, 8);
}

TEST(rolling_goes_around_the_end) {
    te_tensor *x = counting(TE_SHAPE(2, 3));
    const int64_t by_one[] = {1, 4, -2, INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < COUNT(by_one); i++) EXPECT(te_roll(x, 1, by_one[i]), 2, 0, 1, 5, 3, 4);
    EXPECT(te_roll(x, -1, -3), 0, 1, 2, 3, 4, 5);
    EXPECT(te_roll(x, 0, -1), 3, 4, 5, 0, 1, 2);
}

TEST(triangles_are_cut_at_any_diagonal) {
    te_tensor *x = tiled(TENSOR(TE_F32, TE_SHAPE(1, 2, 3), 1, 2, INFINITY, NAN, 5, 6), 2);
    EXPECT_TILED(te_tril(x, 0), 2, 1, 0, 0, NAN, 5, 0);
    EXPECT_TILED(te_tril(x, 1), 2, 1, 2, 0, NAN, 5, 6);
    EXPECT_TILED(te_tril(x, INT64_MIN), 12, 0);
    EXPECT_TILED(te_tril(x, INT64_MAX), 2, 1, 2, INFINITY, NAN, 5, 6);
    EXPECT_TILED(te_triu(x, 0), 2, 1, 2, INFINITY, 0, 5, 6);
    EXPECT_TILED(te_triu(x, 2), 2, 0, 0, INFINITY, 0, 0, 0);
    EXPECT_TILED(te_triu(x, INT64_MAX), 12, 0);
    EXPECT_ERROR(te_tril(F32(1, 2), 0), TE_ERR_SHAPE, "te_tril");
}

TEST_EACH(each_type_is_moved, TYPE_COUNT) {
    te_dtype type = (te_dtype)_i;
    if (!supports(type)) return;
    te_tensor *x = TENSOR(type, TE_SHAPE(2, 2), 1, 1, 0, 1);
    te_tensor *y = te_concat(TENSORS(te_pad(te_tril(x, 0), 1, 1, 0, 1), x), 1);
    EXPECT_TYPE(y, type);
    EXPECT(y, 1, 1, 0, 1, 1, 1, 0, 1, 0, 1);
}
