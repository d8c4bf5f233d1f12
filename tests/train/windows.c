// Convolution, pooling, im2col and col2im, against loops in plain C.
#include "train/slopes.h"

enum { IMAGES = 2, CHANNELS = 6, HEIGHT = 9, WIDTH = 11, PLANES = IMAGES * CHANNELS, FILTERS = 12 };
#define IMAGE_SHAPE TE_SHAPE(IMAGES, CHANNELS, HEIGHT, WIDTH)

typedef struct {
    int64_t size[2];
    te_sliding sliding;
    int64_t groups;
} setting;

static const setting settings[] = {
    {{3, 3}, {{1, 1}, {0, 0}, {1, 1}}, 1}, {{3, 2}, {{2, 1}, {1, 0}, {1, 1}}, 1}, {{2, 3}, {{1, 3}, {1, 2}, {3, 2}}, 2},
    {{3, 3}, {{2, 2}, {1, 1}, {1, 1}}, 6}, {{1, 1}, {{1, 1}, {0, 0}, {1, 1}}, 3}, {{3, 3}, {{2, 2}, {1, 1}, {1, 1}}, 1},
    {{4, 4}, {{2, 2}, {1, 2}, {1, 1}}, 2}, {{5, 3}, {{2, 2}, {0, 1}, {1, 2}}, 1}, {{3, 5}, {{1, 2}, {1, 2}, {1, 1}}, 1},
    {{3, 3}, {{1, 1}, {1, 1}, {1, 1}}, 6}, {{7, 7}, {{1, 1}, {3, 3}, {1, 1}}, 6}, {{3, 3}, {{2, 2}, {1, 1}, {2, 2}}, 1},
};

static int64_t windows_along(const setting *s, int axis) {
    int64_t room = (axis ? WIDTH : HEIGHT) + 2 * s->sliding.padding[axis];
    return (room - (s->size[axis] - 1) * s->sliding.dilation[axis] - 1) / s->sliding.stride[axis] + 1;
}

static int64_t windows_of(const setting *s) { return windows_along(s, 0) * windows_along(s, 1); }

static int64_t taps_of(const setting *s) { return s->size[0] * s->size[1]; }

// The element of the images under one tap of one window, or -1 in the padding.
static int64_t under(const setting *s, int64_t plane, int64_t window, int64_t tap) {
    const te_sliding *by = &s->sliding;
    int64_t row = window / windows_along(s, 1) * by->stride[0] + tap / s->size[1] * by->dilation[0] - by->padding[0];
    int64_t column = window % windows_along(s, 1) * by->stride[1] + tap % s->size[1] * by->dilation[1] - by->padding[1];
    return row < 0 || row >= HEIGHT || column < 0 || column >= WIDTH ? -1 : (plane * HEIGHT + row) * WIDTH + column;
}

static double *zeros(int64_t count) { return scratch((size_t)count * sizeof(double)); }

TEST_TABLE(conv2d_is_exact, settings) {
    const setting *s = &settings[_i];
    int64_t depth = CHANNELS / s->groups, taps = taps_of(s), windows = windows_of(s);
    te_tensor *x = sample(IMAGE_SHAPE, 1), *bias = sample(TE_SHAPE(FILTERS), 3);
    te_tensor *filters = sample(TE_SHAPE(FILTERS, depth, s->size[0], s->size[1]), 2);
    double *in = values_of(x), *w = values_of(filters), *b = values_of(bias), *out = zeros(IMAGES * FILTERS * windows);
    for (int64_t i = 0; i < IMAGES * FILTERS * windows; i++) {
        int64_t filter = i / windows % FILTERS;
        int64_t first_plane = i / windows / FILTERS * CHANNELS + filter / (FILTERS / s->groups) * depth;
        out[i] = b[filter];
        for (int64_t j = 0; j < depth * taps; j++) {
            int64_t at = under(s, first_plane + j / taps, i % windows, j % taps);
            if (at >= 0) out[i] += in[at] * w[filter * depth * taps + j];
        }
    }
    te_tensor *y = te_conv2d(x, filters, bias, s->sliding, s->groups);
    EXPECT_IS(y, text("f32[2,12,%d,%d]", (int)windows_along(s, 0), (int)windows_along(s, 1)));
    EXPECT_ARRAY(y, (size_t)(IMAGES * FILTERS * windows), out);
}

// So many filters make a stride of 2 worth taking in phases.
enum { MANY_FILTERS = 36 };

static te_tensor *many_filters(const setting *s) {
    return sample(TE_SHAPE(MANY_FILTERS, CHANNELS / s->groups, s->size[0], s->size[1]), 2);
}

static te_tensor *result_gradient(const setting *s) {
    return sample(TE_SHAPE(IMAGES, MANY_FILTERS, windows_along(s, 0), windows_along(s, 1)), 3);
}

static double *spread_over_images(const setting *s, te_tensor *filters, te_tensor *weights) {
    int64_t depth = CHANNELS / s->groups, taps = taps_of(s), windows = windows_of(s);
    double *w = values_of(filters), *given = values_of(weights), *added = zeros(PLANES * HEIGHT * WIDTH);
    for (int64_t i = 0; i < IMAGES * MANY_FILTERS * windows; i++) {
        int64_t filter = i / windows % MANY_FILTERS;
        int64_t first_plane = i / windows / MANY_FILTERS * CHANNELS + filter / (MANY_FILTERS / s->groups) * depth;
        for (int64_t j = 0; j < depth * taps; j++) {
            int64_t at = under(s, first_plane + j / taps, i % windows, j % taps);
            if (at >= 0) added[at] += given[i] * w[filter * depth * taps + j];
        }
    }
    return added;
}

static te_tensor *gradient_by_images(const setting *s, te_tensor *filters, te_tensor *weights) {
    te_tensor *x = sample(IMAGE_SHAPE, 1), *gradient = nullptr;
    x = te_cast(x, te_dtype_of(filters));
    te_tensor *y = te_conv2d(x, filters, nullptr, s->sliding, s->groups);
    EXPECT_OK(te_grad(te_sum(te_mul(y, weights), TE_ALL), 1, &x, &gradient));
    return gradient;
}

TEST_TABLE(the_gradient_of_conv2d_by_its_images_is_exact, settings) {
    const setting *s = &settings[_i];
    te_tensor *filters = many_filters(s), *weights = result_gradient(s);
    EXPECT_ARRAY(gradient_by_images(s, filters, weights), PLANES * HEIGHT * WIDTH,
                 spread_over_images(s, filters, weights));
}

// The first tap is infinite, and the last NaN.
static te_tensor *spoiled(te_tensor *filters) {
    te_tensor *order = counting(te_shape_of(filters));
    filters = te_where(te_eq(order, te_min(order, TE_ALL)), INFINITY, filters);
    return stored(te_where(te_eq(order, te_max(order, TE_ALL)), NAN, filters));
}

// Negating gives the result's gradient zeros of both signs, which are no holes: they make NaN of an infinity.
TEST_TABLE(a_tap_that_is_not_finite_spoils_only_what_it_met, settings) {
    const setting *s = &settings[_i];
    te_dtype type = _i % 3 == 2 && supports(TE_F64) ? TE_F64 : TE_F32;
    te_tensor *filters = te_cast(spoiled(many_filters(s)), type), *weights = te_cast(te_neg(result_gradient(s)), type);
    double *expected = spread_over_images(s, filters, weights);
    EXPECT_ARRAY(gradient_by_images(s, filters, weights), PLANES * HEIGHT * WIDTH, expected);
    EXPECT_OK(te_set(ctx, TE_OPT_FUSION, 0));
    EXPECT_ARRAY(gradient_by_images(s, filters, weights), PLANES * HEIGHT * WIDTH, expected);
}

static const te_dtype float_types[] = {TE_F32, TE_F64, TE_F16, TE_BF16};

// Only one form of the kernel may add to the sum.
TEST_TABLE(a_replayed_step_follows_its_filter_to_infinity_and_back, float_types) {
    te_dtype type = float_types[_i];
    if (!supports(type)) return;
    te_tensor *x = stored_as(type, filled(TE_SHAPE(1, 2, 1, 5), 1)),
              *sum = stored_as(type, filled(TE_SHAPE(1, 2, 1, 5), 0));
    te_tensor *filter = stored_as(type, filled(TE_SHAPE(1, 2, 1, 3), 1)), *gradient = nullptr;
    te_tensor *middle = te_slice(te_slice(filter, 1, 0, 1), 3, 1, 2);
    EXPECT_OK(te_record(ctx));
    EXPECT_OK(te_grad(te_sum(te_conv2d(x, filter, nullptr, (te_sliding){}, 1), TE_ALL), 1, &x, &gradient));
    EXPECT_OK(te_assign(sum, te_add(sum, gradient)));
    te_plan *step = te_compile(ctx);
    EXPECT_OK(te_run(step));
    EXPECT_OK(te_assign(middle, INFINITY));
    EXPECT_OK(te_run(step));
    EXPECT_OK(te_assign(middle, 1));
    EXPECT_OK(te_run(step));
    EXPECT(sum, 3, INFINITY, INFINITY, INFINITY, 3, 3, 6, 9, 6, 3);
    te_plan_free(step);
}

TEST_TABLE(a_mean_pool_shares_its_gradient_among_its_taps, settings) {
    const setting *s = &settings[_i];
    int64_t windows = windows_of(s), taps = taps_of(s);
    te_tensor *x = sample(IMAGE_SHAPE, 1), *gradient;
    te_tensor *weights = sample(TE_SHAPE(IMAGES, CHANNELS, windows_along(s, 0), windows_along(s, 1)), 2);
    double *given = values_of(weights), *added = zeros(PLANES * HEIGHT * WIDTH);
    for (int64_t i = 0; i < PLANES * windows * taps; i++) {
        int64_t at = under(s, i / taps / windows, i / taps % windows, i % taps);
        if (at >= 0) added[at] += given[i / taps] / (double)taps;
    }
    te_tensor *y = te_avg_pool2d(x, s->size[0], s->size[1], s->sliding);
    EXPECT_OK(te_grad(te_sum(te_mul(y, weights), TE_ALL), 1, &x, &gradient));
    EXPECT_ARRAY_NEAR(gradient, 1e-5, size_of(x), added);
}

TEST_TABLE(pooling_treats_padding_as_pytorch_does, settings) {
    const setting *s = &settings[_i];
    int64_t windows = windows_of(s), count = PLANES * windows;
    te_tensor *x = te_sub(sample(IMAGE_SHAPE, 1), 3);
    double *in = values_of(x), *most = zeros(count), *mean = zeros(count);
    for (int64_t i = 0; i < count; i++) {
        most[i] = -INFINITY;
        for (int64_t tap = 0; tap < taps_of(s); tap++) {
            int64_t at = under(s, i / windows, i % windows, tap);
            if (at < 0) continue;
            most[i] = fmax(most[i], in[at]);
            mean[i] += in[at] / (double)taps_of(s);
        }
    }
    EXPECT_ARRAY(te_max_pool2d(x, s->size[0], s->size[1], s->sliding), (size_t)count, most);
    EXPECT_ARRAY_NEAR(te_avg_pool2d(x, s->size[0], s->size[1], s->sliding), 1e-6, (size_t)count, mean);
}

TEST(pools_do_not_overlap_by_default) {
    EXPECT(te_max_pool2d(counting(TE_SHAPE(1, 1, 4, 7)), 2, 3, (te_sliding){}), 9, 12, 23, 26);
}

TEST_TABLE(im2col_gathers_and_col2im_adds, settings) {
    const setting *s = &settings[_i];
    int64_t windows = windows_of(s), taps = taps_of(s), count = PLANES * taps * windows;
    te_tensor *x = sample(IMAGE_SHAPE, 1), *columns = sample(TE_SHAPE(IMAGES, CHANNELS * taps, windows), 2);
    double *in = values_of(x), *given = values_of(columns), *gathered = zeros(count);
    double *added = zeros(PLANES * HEIGHT * WIDTH);
    for (int64_t i = 0; i < count; i++) {
        int64_t at = under(s, i / windows / taps, i % windows, i / windows % taps);
        if (at < 0) continue;
        gathered[i] = in[at];
        added[at] += given[i];
    }
    EXPECT_ARRAY(te_im2col(x, s->size[0], s->size[1], s->sliding), (size_t)count, gathered);
    EXPECT_ARRAY(te_col2im(columns, IMAGE_SHAPE, s->size[0], s->size[1], s->sliding), size_of(x), added);
}

TEST(conv2d_stores_no_columns) {
    reopen();
    te_tensor *x = sample(TE_SHAPE(2, 8, 40, 40), 1), *filters = sample(TE_SHAPE(8, 8, 5, 5), 2);
    te_tensor *y = te_relu(te_conv2d(x, filters, filled(TE_SHAPE(8), 1), (te_sliding){.padding = {2, 2}}, 1));
    ck_assert_int_le(launches_of(y), 2);
    ck_assert_int_lt(statistic(TE_STAT_BYTES_PEAK), (int64_t)(25 * size_of(x) * sizeof(float) / 3));
}

TEST(windows_that_do_not_fit_are_refused) {
    te_tensor *x = sample(IMAGE_SHAPE, 1), *filters = sample(TE_SHAPE(4, 3, 3, 3), 2);
    const te_sliding plain = {};
    EXPECT_ERROR(te_conv2d(x, filters, nullptr, plain, 1), TE_ERR_SHAPE, "te_conv2d: the filters [4,3,3,3] do not fit");
    EXPECT_ERROR(te_conv2d(x, filters, nullptr, plain, 0), TE_ERR_ARGUMENT, "group");
    EXPECT_ERROR(te_conv2d(x, filters, F32(1), plain, 2), TE_ERR_SHAPE, "bias");
    EXPECT_ERROR(te_conv2d(F32(1), filters, nullptr, plain, 2), TE_ERR_SHAPE, "images");
    EXPECT_ERROR(te_conv2d(x, filters, nullptr, (te_sliding){.dilation = {INT64_MAX}}, 2), TE_ERR_ARGUMENT, "range");
    EXPECT_ERROR(te_max_pool2d(x, HEIGHT + 1, 1, plain), TE_ERR_SHAPE, "te_max_pool2d");
    EXPECT_ERROR(te_avg_pool2d(x, 0, 1, plain), TE_ERR_ARGUMENT, "range");
    EXPECT_ERROR(te_im2col(x, 1, 1, (te_sliding){.stride = {-1}}), TE_ERR_ARGUMENT, "range");
    EXPECT_ERROR(te_col2im(x, IMAGE_SHAPE, 3, 3, plain), TE_ERR_SHAPE, "columns");
}

static te_tensor *same_size(te_tensor *const in[]) {
    return te_conv2d(in[0], in[1], in[2], (te_sliding){.padding = {1, 1}}, 1);
}

static te_tensor *grouped(te_tensor *const in[]) { return te_conv2d(in[0], in[1], nullptr, settings[2].sliding, 2); }
static te_tensor *max_pool(te_tensor *const in[]) { return te_max_pool2d(in[0], 3, 3, settings[3].sliding); }
static te_tensor *avg_pool(te_tensor *const in[]) { return te_avg_pool2d(in[0], 2, 2, (te_sliding){}); }

static te_tensor *there_and_back(te_tensor *const in[]) {
    return te_col2im(te_square(te_im2col(in[0], 3, 2, settings[1].sliding)), IMAGE_SHAPE, 3, 2, settings[1].sliding);
}

static te_tensor *slope_of_strided(te_tensor *const in[]) {
    te_tensor *y = te_conv2d(in[0], in[1], nullptr, settings[3].sliding, 1), *gradient = nullptr;
    EXPECT_OK(te_grad(te_sum(te_square(y), TE_ALL), 1, in, &gradient));
    return gradient;
}

TEST(a_gradient_in_phases_has_gradients) {
    EXPECT_SLOPES(slope_of_strided, TE_SHAPE(1, 2, 6, 7), TE_SHAPE(16, 2, 3, 3));
    EXPECT_SLOPES(slope_of_strided, TE_SHAPE(9, 2, 7, 8), TE_SHAPE(16, 2, 3, 3));
}

TEST(window_gradients) {
    EXPECT_SLOPES(same_size, IMAGE_SHAPE, TE_SHAPE(4, CHANNELS, 3, 3), TE_SHAPE(4));
    EXPECT_SLOPES(grouped, IMAGE_SHAPE, TE_SHAPE(4, CHANNELS / 2, 2, 3));
    EXPECT_SLOPES(max_pool, IMAGE_SHAPE);
    EXPECT_SLOPES(avg_pool, IMAGE_SHAPE);
    EXPECT_SLOPES(there_and_back, IMAGE_SHAPE);
}

TEST(the_gradient_of_a_pool_leaves_a_convolution_its_whole_rows) {
    te_tensor *images = sample(TE_SHAPE(3, 2, 12, 12), 1), *filters = sample(TE_SHAPE(4, 2, 3, 3), 2), *gradient;
    te_tensor *maps = te_conv2d(images, filters, nullptr, (te_sliding){.padding = {1, 1}}, 1);
    EXPECT_OK(te_grad(te_sum(te_max_pool2d(maps, 2, 2, (te_sliding){}), TE_ALL), 1, &filters, &gradient));
    EXPECT_CONTAINS(CAPTURE(EXPECT_OK(te_dump(gradient, out, TE_DUMP_PLAN))), "k=3x12x12");
    const double *fused = values_of(gradient);
    EXPECT_OK(te_set(ctx, TE_OPT_FUSION, 0));
    maps = te_conv2d(images, filters, nullptr, (te_sliding){.padding = {1, 1}}, 1);
    EXPECT_OK(te_grad(te_sum(te_max_pool2d(maps, 2, 2, (te_sliding){}), TE_ALL), 1, &filters, &gradient));
    EXPECT_ARRAY_NEAR(gradient, 1e-5, size_of(filters), fused);
}
