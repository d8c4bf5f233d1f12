// Gradients of reductions over windows that overlap, against the general rules, which
// add up a gradient for every tap.
#include "support/test.h"

typedef struct {
    int64_t size, taps, stride, spacing, padding;
} sliding;

// Along the last three axes.
static const sliding slidings[][3] = {
    {{2, 1, 1, 1, 0}, {12, 3, 2, 1, 1}, {14, 3, 2, 1, 1}}, {{2, 1, 1, 1, 0}, {11, 3, 2, 1, 0}, {13, 3, 2, 1, 0}},
    {{1, 1, 1, 1, 0}, {9, 3, 1, 1, 1}, {10, 2, 1, 1, 0}},  {{3, 1, 1, 1, 1}, {9, 3, 1, 2, 2}, {20, 5, 1, 3, 0}},
    {{2, 1, 1, 1, 0}, {13, 5, 3, 1, 2}, {17, 4, 2, 1, 3}}, {{6, 3, 2, 1, 1}, {7, 2, 1, 1, 0}, {9, 3, 2, 1, 4}},
    {{5, 1, 2, 1, 0}, {14, 2, 3, 1, 1}, {31, 7, 2, 1, 0}}, {{2, 1, 1, 1, 0}, {3, 3, 1, 1, 0}, {40, 9, 1, 1, 4}},
    {{2, 1, 1, 1, 0}, {12, 3, 2, 2, 1}, {30, 9, 2, 1, 0}}, {{1, 1, 1, 1, 0}, {1, 1, 1, 1, 0}, {101, 3, 2, 1, 0}},
};

static te_tensor *windows_of(te_tensor *x, const sliding by[3]) {
    for (int i = 0; i < 3; i++)
        if (by[i].padding) x = te_pad(x, 1 + i, by[i].padding, by[i].padding / 2, -1);
    for (int i = 0; i < 3; i++) {
        int64_t span = (by[i].taps - 1) * by[i].spacing + 1;
        x = te_slice_by(te_window(x, 1 + i, span, by[i].stride), -1, 0, span, by[i].spacing);
    }
    return x;
}

typedef te_tensor *reduction(te_tensor *x, te_axes axes);

static te_tensor *loss_of(reduction *reduce, te_tensor *windows) {
    te_tensor *pooled = reduce(windows, TE_AXES(4, 5, 6));
    return te_sum(te_mul(pooled, te_cast(sample(te_shape_of(pooled), 2), te_dtype_of(pooled))), TE_ALL);
}

// A copy hides the windows from the reduction.
static void expect_general_gradient(reduction *reduce, te_tensor *x, const sliding by[3], double tolerance) {
    te_tensor *gathered = nullptr, *added = nullptr;
    EXPECT_OK(te_grad(loss_of(reduce, windows_of(x, by)), 1, &x, &gathered));
    EXPECT_OK(te_grad(loss_of(reduce, te_copy(windows_of(x, by))), 1, &x, &added));
    EXPECT_ARRAY_NEAR(gathered, tolerance, size_of(x), values_of(added));
}

// The samples have few values, so that many maxima tie, also with the padding.
TEST_TABLE(gathering_agrees_with_adding_up_the_taps, slidings) {
    const sliding *by = slidings[_i];
    te_tensor *x = sample(TE_SHAPE(2, by[0].size, by[1].size, by[2].size), 1);
    expect_general_gradient(_i % 2 ? te_min : te_max, x, by, 1e-5);
    expect_general_gradient(te_sum, x, by, 0);
}

TEST_EACH(narrow_floats_gather_their_gradient_too, 2) {
    te_tensor *x = stored_as(_i ? TE_BF16 : TE_F16, sample(TE_SHAPE(2, 2, 12, 14), 1));
    expect_general_gradient(te_max, x, slidings[0], 0.04);
}

TEST(a_nan_spoils_only_the_windows_that_hold_it) {
    te_tensor *x = F32(1, 2, 3, NAN, 5, 6, 7, 8, 9), *gradient = nullptr;
    EXPECT_OK(te_grad(te_sum(te_max(te_window(x, 0, 3, 2), TE_AXES(1)), TE_ALL), 1, &x, &gradient));
    EXPECT(gradient, 0, 0, NAN, NAN, NAN, 0, 1, 0, 1);
}

TEST(the_gradient_of_a_pool_stores_no_taps) {
    reopen();
    te_tensor *x = sample(TE_SHAPE(2, 8, 40, 40), 1), *gradient = nullptr;
    te_tensor *pooled = te_max_pool2d(x, 5, 5, (te_sliding){{1, 1}, {2, 2}, {1, 1}});
    EXPECT_OK(te_grad(te_sum(pooled, TE_ALL), 1, &x, &gradient));
    EXPECT_OK(te_eval(gradient));
    ck_assert_int_lt(statistic(TE_STAT_BYTES_PEAK), (int64_t)(9 * size_of(x) * sizeof(float)));
}

static const struct {
    int64_t size, taps, stride;
} long_windows[] = {{2003, 1990, 1}, {2003, 1500, 7}, {500, 17, 1}, {500, 17, 3}};

// Whichever are fewer are summed: the windows, or the strides that one spans.
TEST_TABLE(the_gradient_of_windows_sums_the_shorter_way, long_windows) {
    int64_t size = long_windows[_i].size, taps = long_windows[_i].taps, stride = long_windows[_i].stride;
    int64_t count = (size - taps) / stride + 1, spanned = (taps + stride - 1) / stride;
    te_tensor *x = sample(TE_SHAPE(size, 2), 1), *weights = sample(TE_SHAPE(count, 2, taps), 2), *gradient = nullptr;
    double *given = values_of(weights), *added = scratch(2 * (size_t)size * sizeof(double));
    for (int64_t i = 0; i < count * 2 * taps; i++)
        added[(i / taps / 2 * stride + i % taps) * 2 + i / taps % 2] += given[i];
    EXPECT_OK(te_grad(te_sum(te_mul(te_window(x, 0, taps, stride), weights), TE_ALL), 1, &x, &gradient));
    EXPECT_CONTAINS(CAPTURE(EXPECT_OK(te_dump(gradient, out, TE_DUMP_PLAN))),
                    text("lines of %d\n", (int)(count < spanned ? count : spanned)));
    EXPECT_ARRAY(gradient, size_of(x), added);
}
