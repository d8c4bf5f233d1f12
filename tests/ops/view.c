// What views read. runtime/assign.c writes through them.
#include "support/test.h"

// Reads the view directly and through a map, whose indexing is a kernel's own.
#define EXPECT_VIEW(view, description, ...) expect_view(HERE, view, description, DOUBLES(__VA_ARGS__))

static void expect_view(place where, te_tensor *view, const char *description, size_t count, const double *values) {
    expect_description(where, view, description);
    expect_values(where, te_abs(view), 0, 1, count, values);
    expect_values(where, view, 0, 1, count, values);
}

// 0, 1, 2, .. as stored data, or as an expression that a view must reach through.
static te_tensor *base(int is_lazy, te_shape shape) {
    return is_lazy ? te_abs(te_neg(counting(shape))) : counting(shape);
}

TEST_EACH(reshapes_keep_the_order, 2) {
    EXPECT_VIEW(te_reshape(base(_i, TE_SHAPE(2, 3)), TE_SHAPE(3, -1)), "f32[3,2]", 0, 1, 2, 3, 4, 5);
    EXPECT_VIEW(te_reshape(base(_i, TE_SHAPE(1, 1)), TE_SCALAR), "f32[]", 0);
    EXPECT_VIEW(te_unsqueeze(base(_i, TE_SHAPE(2)), -1), "f32[2,1]", 0, 1);
    EXPECT_VIEW(te_squeeze(base(_i, TE_SHAPE(1, 2, 1)), 0), "f32[2,1]", 0, 1);
    EXPECT_VIEW(te_reshape(te_transpose(base(_i, TE_SHAPE(2, 3))), TE_SHAPE(2, 3)), "f32[2,3]", 0, 3, 1, 4, 2, 5);
    EXPECT_VIEW(te_reshape(te_slice(base(_i, TE_SHAPE(2, 3)), 1, 1, 3), TE_SHAPE(-1)), "f32[4]", 1, 2, 4, 5);
    EXPECT_VIEW(te_reshape(te_broadcast(base(_i, TE_SHAPE(3)), TE_SHAPE(2, 3)), TE_SHAPE(3, 2)), "f32[3,2]", 0, 1, 2, 0,
                1, 2);
}

TEST_EACH(axes_are_reordered_reversed_and_repeated, 2) {
    EXPECT_VIEW(te_transpose(base(_i, TE_SHAPE(2, 2, 3))), "f32[2,3,2]", 0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11);
    EXPECT_VIEW(te_permute(base(_i, TE_SHAPE(2, 2, 3)), TE_AXES(-1, 0, 1)), "f32[3,2,2]", 0, 3, 6, 9, 1, 4, 7, 10, 2, 5,
                8, 11);
    EXPECT_VIEW(te_flip(base(_i, TE_SHAPE(2, 3)), 0), "f32[2,3]", 3, 4, 5, 0, 1, 2);
    EXPECT_VIEW(te_flip(base(_i, TE_SHAPE(2, 3)), -1), "f32[2,3]", 2, 1, 0, 5, 4, 3);
    EXPECT_VIEW(te_broadcast(base(_i, TE_SHAPE(2, 1)), TE_SHAPE(2, 2, 2)), "f32[2,2,2]", 0, 0, 1, 1, 0, 0, 1, 1);
}

TEST_EACH(windows_slide, 2) {
    EXPECT_VIEW(te_window(base(_i, TE_SHAPE(6)), 0, 3, 2), "f32[2,3]", 0, 1, 2, 2, 3, 4);
    EXPECT_VIEW(te_window(base(_i, TE_SHAPE(3, 2)), 0, 2, 1), "f32[2,2,2]", 0, 2, 1, 3, 2, 4, 3, 5);
    EXPECT_VIEW(te_window(base(_i, TE_SHAPE(3)), 0, 3, INT64_MAX), "f32[1,3]", 0, 1, 2);
    EXPECT_VIEW(te_window(te_flip(base(_i, TE_SHAPE(5)), 0), 0, 2, 3), "f32[2,2]", 4, 3, 1, 0);
}

static int64_t clamped(int64_t bound, int64_t size) {
    if (bound < 0) return bound < -size ? 0 : bound + size;
    return bound < size ? bound : size;
}

TEST_EACH(slices_have_pythons_bounds, 2) {
    const int64_t bounds[] = {INT64_MIN, -8, -7, -2, 0, 1, 6, 7, 8, INT64_MAX}, steps[] = {1, 2, 3, 7, INT64_MAX};
    for (size_t n = 0; n < COUNT(bounds) * COUNT(bounds) * COUNT(steps); n++) {
        int64_t start = bounds[n % 10], stop = bounds[n / 10 % 10], step = steps[n / 100];
        name_case("%lld:%lld:%lld", (long long)start, (long long)stop, (long long)step);
        double expected[7];
        size_t count = 0;
        for (int64_t first = clamped(start, 7), i = first; i < clamped(stop, 7); i++)
            if ((i - first) % step == 0) expected[count++] = (double)i;
        EXPECT_ARRAY(te_slice_by(base(_i, TE_SHAPE(7)), 0, start, stop, step), count, expected);
    }
}

TEST(views_of_reductions_and_products_read_the_right_elements) {
    te_tensor *x = counting(TE_SHAPE(2, 3, 2));
    EXPECT(te_neg(te_flip(te_transpose(te_sum(x, TE_AXES(2))), 0)), -9, -21, -5, -17, -1, -13);
    EXPECT(te_neg(te_slice(te_reshape(te_matmul(x, F32(1, 1)), TE_SHAPE(3, 2)), 1, 1, 2)), -5, -13, -21);
}

TEST(a_large_transpose_is_reshaped_across_its_axes) {
    enum { ROWS = 1009, COLUMNS = 997 };
    double *expected = scratch(sizeof(double) * ROWS * COLUMNS);
    for (int i = 0; i < ROWS * COLUMNS; i++) expected[i] = (int)(i % ROWS * COLUMNS + i / ROWS);
    te_tensor *x = te_transpose(counting(TE_SHAPE(ROWS, COLUMNS)));
    EXPECT_ARRAY(te_abs(x), ROWS * COLUMNS, expected);
    EXPECT_ARRAY(te_abs(te_reshape(x, TE_SHAPE(ROWS, COLUMNS))), ROWS * COLUMNS, expected);
}

TEST_EACH(views_of_each_type_are_read, TYPE_COUNT) {
    te_dtype type = (te_dtype)_i;
    if (!supports(type)) return;
    te_tensor *x = TENSOR(type, TE_SHAPE(2, 3), 1, 0, 0, 1, 1, 0);
    EXPECT(te_transpose(te_flip(x, 1)), 0, 0, 0, 1, 1, 1);
    EXPECT(te_slice(x, 0, 1, 2), 1, 1, 0);
}

TEST(a_view_that_cannot_be_is_an_error) {
    te_tensor *x = counting(TE_SHAPE(2, 3)), *deepest = counting(TE_SHAPE(1, 1, 1, 1, 1, 1, 1, 2));
    EXPECT_ERROR(te_reshape(x, TE_SHAPE(4)), TE_ERR_SHAPE, "f32[2,3]");
    EXPECT_ERROR(te_reshape(x, TE_SHAPE(4, -1)), TE_ERR_SHAPE, "te_reshape");
    EXPECT_ERROR(te_reshape(x, TE_SHAPE(-1, -1)), TE_ERR_SHAPE, "-1");
    EXPECT_ERROR(te_reshape(x, TE_SHAPE(-2, -3)), TE_ERR_SHAPE, "te_reshape");
    EXPECT_ERROR(te_reshape(filled(TE_SHAPE(0), 0), TE_SHAPE(0, -1)), TE_ERR_SHAPE, "te_reshape");
    EXPECT_ERROR(te_squeeze(x, 0), TE_ERR_SHAPE, "te_squeeze");
    EXPECT_ERROR(te_unsqueeze(deepest, 0), TE_ERR_SHAPE, "rank");
    EXPECT_ERROR(te_broadcast(x, TE_SHAPE(3)), TE_ERR_SHAPE, "te_broadcast");
    EXPECT_ERROR(te_broadcast(x, TE_SHAPE(1, 3)), TE_ERR_SHAPE, "te_broadcast");
    EXPECT_ERROR(te_transpose(F32(1)), TE_ERR_SHAPE, "te_transpose");
    EXPECT_ERROR(te_permute(x, TE_AXES(0)), TE_ERR_ARGUMENT, "te_permute");
    EXPECT_ERROR(te_permute(x, TE_AXES(1, -1)), TE_ERR_ARGUMENT, "te_permute");
    EXPECT_ERROR(te_slice_by(x, 0, 0, 2, 0), TE_ERR_ARGUMENT, "step");
    EXPECT_ERROR(te_slice_by(x, 0, 2, 0, -1), TE_ERR_ARGUMENT, "step");
    EXPECT_ERROR(te_window(x, 1, 4, 1), TE_ERR_SHAPE, "te_window");
    EXPECT_ERROR(te_window(x, 1, -1, 1), TE_ERR_ARGUMENT, "te_window");
    EXPECT_ERROR(te_window(x, 1, 2, 0), TE_ERR_ARGUMENT, "te_window");
    EXPECT_ERROR(te_window(deepest, -1, 1, 1), TE_ERR_SHAPE, "rank");
}
