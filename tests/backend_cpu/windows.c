// Products over windows, which the register tiles read where they lie.
#include "schedules.h"

#include <sys/mman.h>

TEST_EACH(a_product_over_windows_is_exact, 2) {
    int64_t step = _i + 1;
    te_tensor *filters = sample(TE_SHAPE(5, 7, 3, 3), 1);
    te_tensor *windows = te_window(te_window(sample(TE_SHAPE(7, 41, 75), 2), 1, 3, step), 2, 3, step);
    te_tensor *result = te_einsum("fcij,cyxij->fyx", TENSORS(filters, windows));
    if (strstr(te_describe(ctx), "avx"))
        expect_variant(result, _i ? "one operand computed while packing" : "windows read in place");
    te_tensor *patches = stored(te_copy(te_permute(windows, TE_AXES(0, 3, 4, 1, 2))));
    expect_product(result, te_reshape(filters, TE_SHAPE(1, 5, 63)), te_reshape(patches, TE_SHAPE(1, 63, -1)));
}

// The gaps between short rows are multiplied too. The last image has no room for that, and the deep one is split.
TEST_EACH(short_rows_of_windows_are_bridged, 2) {
    static const int64_t sizes[][4] = {{3, 61, 7, 7}, {5, 9, 14, 14}, {2, 70, 9, 20}, {1, 5, 23, 55}, {1, 500, 8, 8}};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        const int64_t *n = sizes[i];
        name_case("rows of %d", (int)n[3]);
        te_tensor *images = stored_as(_i ? TE_F64 : TE_F32, sample(TE_SHAPE(n[0], n[1], n[2] + 2, n[3] + 2), 1));
        te_tensor *filters = stored_as(te_dtype_of(images), sample(TE_SHAPE(9, n[1], 3, 3), 2));
        te_tensor *columns = stored(te_im2col(images, 3, 3, (te_sliding){}));
        te_tensor *expected = stored(te_relu(te_matmul(te_reshape(filters, TE_SHAPE(9, -1)), columns)));
        for (int threads = 1; threads <= 3; threads += 2) {
            EXPECT_OK(te_set(ctx, TE_OPT_THREADS, threads));
            te_tensor *result = te_relu(te_conv2d(images, filters, nullptr, (te_sliding){}, 1));
            if (!_i && n[3] > 8) expect_variant(result, "windows read in place");
            EXPECT_ARRAY(result, size_of(expected), values_of(expected));
        }
    }
}

// Rows of 29 and 30 windows end within a register, and the depth takes two blocks. The last rows are packed.
TEST_EACH(windows_that_are_read_in_place_give_the_exact_product, 2) {
    int64_t channels = 61, width = 31 + _i, count = _i ? 17 : 7;
    te_tensor *filters = sample(TE_SHAPE(count, channels, 3, 3), 1);
    te_tensor *images = sample(TE_SHAPE(channels, 45, width), 2);
    if (_i) images = te_flip(images, 1);
    te_tensor *windows = te_window(te_window(images, 1, 3, 1), 2, 3, 1);
    te_tensor *result = te_einsum("fcij,cyxij->fyx", TENSORS(filters, windows));
    expect_variant(result, "windows read in place");
    te_tensor *patches = stored(te_copy(te_permute(windows, TE_AXES(0, 3, 4, 1, 2))));
    expect_product(result, te_reshape(filters, TE_SHAPE(1, count, -1)),
                   te_reshape(patches, TE_SHAPE(1, channels * 9, -1)));
}

TEST(a_convolution_stores_its_padding_and_reads_it_in_place) {
    te_tensor *images = sample(TE_SHAPE(2, 3, 9, 30), 1), *filters = sample(TE_SHAPE(5, 3, 3, 3), 2);
    te_tensor *result = te_conv2d(te_relu(images), filters, nullptr, (te_sliding){.padding = {1, 1}}, 1);
    expect_variant(result, "windows read in place");
    te_tensor *columns = stored(te_im2col(te_relu(images), 3, 3, (te_sliding){.padding = {1, 1}}));
    EXPECT_SAME(te_reshape(result, TE_SHAPE(2, 5, -1)), te_matmul(te_reshape(filters, TE_SHAPE(5, -1)), columns));
}

// Each width of tile, depths of one block and of several, and sums that are split among threads or taken in layers.
static const struct {
    int64_t images, channels, side, filters, taps, stride, dilation;
    te_dtype type;
} listed[] = {{3, 70, 7, 64, 3, 1, 1, TE_F32},  {2, 23, 17, 111, 5, 2, 1, TE_F32}, {2, 40, 13, 96, 3, 1, 2, TE_F64},
              {1, 700, 9, 32, 3, 2, 1, TE_F32}, {1, 40, 15, 64, 3, 2, 1, TE_F32},  {2, 30, 11, 16, 3, 2, 1, TE_I32}};

TEST_TABLE(listed_windows_give_the_product_of_their_columns, listed) {
    int64_t channels = listed[_i].channels, side = listed[_i].side, count = listed[_i].filters, taps = listed[_i].taps;
    int64_t stride = listed[_i].stride, dilation = listed[_i].dilation;
    te_sliding sliding = {.stride = {stride, stride}, .dilation = {dilation, dilation}};
    te_tensor *images = te_mul(sample(TE_SHAPE(listed[_i].images, channels, side, side), 1), 2);
    te_tensor *filters = stored_as(listed[_i].type, te_mul(sample(TE_SHAPE(count, channels, taps, taps), 2), 2));
    images = te_flip(stored_as(listed[_i].type, images), 2);
    te_tensor *columns = stored(te_im2col(images, taps, taps, sliding));
    te_tensor *expected = stored(te_matmul(te_reshape(filters, TE_SHAPE(count, -1)), columns));
    for (int threads = 1; threads <= 5; threads += 2) {
        EXPECT_OK(te_set(ctx, TE_OPT_THREADS, threads));
        te_tensor *result = te_conv2d(images, filters, nullptr, sliding, 1);
        if (strstr(te_describe(ctx), "avx")) expect_variant(result, "windows listed in place");
        EXPECT_ARRAY(result, size_of(expected), values_of(expected));
    }
}

static te_tensor *filter_gradient(te_tensor *images, te_tensor *pull) {
    return te_einsum("nfyx,ncyxij->fcij", TENSORS(pull, te_window(te_window(images, 2, 3, 1), 3, 3, 1)));
}

// Here the positions are the depth.
TEST(the_gradient_of_a_filter_lists_its_windows) {
    te_shape images = TE_SHAPE(9, 5, 23, 19), pulls = TE_SHAPE(9, 48, 21, 17);
    te_tensor *x = sample(images, 1), *pull = sample(pulls, 2);
    expect_variant(filter_gradient(x, pull), "windows listed in place");
    te_tensor *columns = stored(te_im2col(x, 3, 3, (te_sliding){}));
    te_tensor *each = stored(te_matmul(te_reshape(pull, TE_SHAPE(9, 48, -1)), te_transpose(columns)));
    EXPECT_SAME(te_reshape(filter_gradient(x, pull), TE_SHAPE(48, -1)), te_sum(each, TE_AXES(0)));
    expect_same_on_any_threads(filter_gradient, noise(images, 3), noise(pulls, 4));
}

TEST(a_pool_stores_its_padding_if_its_windows_overlap) {
    te_tensor *images = sample(TE_SHAPE(2, 3, 9, 30), 1);
    EXPECT_EQUAL(launches_of(te_max_pool2d(images, 3, 3, (te_sliding){.stride = {1, 1}, .padding = {1, 1}})), 2);
    EXPECT_EQUAL(launches_of(te_max_pool2d(images, 3, 3, (te_sliding){.padding = {1, 1}})), 1);
}

TEST(padding_that_is_mostly_unread_is_not_stored) {
    reopen();
    te_tensor *images = stored(sample(TE_SHAPE(1, 3, 8, 16), 1)), *filters = sample(TE_SHAPE(4, 3, 3, 3), 2);
    te_tensor *result =
        te_conv2d(images, filters, nullptr, (te_sliding){.padding = {100000, 1}, .dilation = {100000, 1}}, 1);
    EXPECT_OK(te_eval(result));
    EXPECT_AT_MOST(statistic(TE_STAT_BYTES_PEAK), 1 << 20);
    EXPECT_SAME(result, te_conv2d(images, te_slice(filters, 2, 1, 2), nullptr, (te_sliding){.padding = {0, 1}}, 1));
}

TEST(windows_stay_out_of_the_pages_that_a_wrap_skips) {
    enum { IMAGES = 16, WIDTH = 17, ELEMENTS = 3 * 8 * WIDTH };
    size_t page = (size_t)sysconf(_SC_PAGESIZE), bytes = 2 * page * IMAGES;
    char *pages = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT_TRUE(pages != MAP_FAILED);
    for (size_t i = 0; i < IMAGES; i++) EXPECT_EQUAL(mprotect(pages + 2 * i * page, page, PROT_READ | PROT_WRITE), 0);
    te_shape shape = TE_SHAPE(IMAGES, 3, 8, WIDTH);
    int64_t strides[] = {(int64_t)(2 * page / sizeof(float)), ELEMENTS / 3, WIDTH, 1};
    te_tensor *wrapped = te_wrap_strided(ctx, TE_F32, shape, strides, (float *)(pages + page) - ELEMENTS);
    te_tensor *images = sample(shape, 1), *filters = sample(TE_SHAPE(4, 3, 3, 3), 2);
    EXPECT_OK(te_assign(wrapped, images));
    EXPECT_SAME(te_conv2d(wrapped, filters, nullptr, (te_sliding){}, 1),
                te_conv2d(images, filters, nullptr, (te_sliding){}, 1));
    munmap(pages, bytes);
}

// Rows that fill a quarter of the widest vector, most of it, and half of it at every other element.
static const int64_t small_images[][2] = {{4, 1}, {14, 1}, {13, 2}};

TEST_TABLE(depthwise_filters_are_unrolled_over_small_images, small_images) {
    enum { CHANNELS = 260 };
    int64_t side = small_images[_i][0], stride = small_images[_i][1];
    te_sliding sliding = {.stride = {stride, stride}, .padding = {1, 1}};
    te_tensor *images = sample(TE_SHAPE(1, CHANNELS, side, side), 1), *filters = sample(TE_SHAPE(CHANNELS, 1, 3, 3), 2);
    te_tensor *result = te_conv2d(images, filters, nullptr, sliding, CHANNELS);
    expect_variant(result, strstr(te_describe(ctx), "avx512") ? "3 by 3, unrolled, one vector for each row" : "3 by 3");
    te_tensor *columns = te_reshape(stored(te_im2col(images, 3, 3, sliding)), TE_SHAPE(CHANNELS, 9, -1));
    expect_product(result, te_reshape(filters, TE_SHAPE(CHANNELS, 1, 9)), columns);
}

TEST(large_windows_two_elements_apart_are_unrolled) {
    enum { CHANNELS = 9, TAPS = 7 };
    te_sliding sliding = {.stride = {2, 2}, .padding = {3, 3}};
    te_tensor *images = sample(TE_SHAPE(1, CHANNELS, 45, 53), 1),
              *filters = sample(TE_SHAPE(CHANNELS, 1, TAPS, TAPS), 2);
    te_tensor *result = te_conv2d(images, filters, nullptr, sliding, CHANNELS);
    expect_variant(result, "7 by 7, unrolled");
    te_tensor *columns =
        te_reshape(stored(te_im2col(images, TAPS, TAPS, sliding)), TE_SHAPE(CHANNELS, TAPS * TAPS, -1));
    expect_product(result, te_reshape(filters, TE_SHAPE(CHANNELS, 1, TAPS * TAPS)), columns);
}

TEST(a_few_long_rows_are_reduced_as_a_window) {
    enum { PLANES = 5, DEPTH = 6, WIDTH = 1001 };
    te_tensor *x = sample(TE_SHAPE(PLANES, DEPTH, WIDTH), 1), *excess = te_sub(x, te_sum(x, TE_KEEP(1)));
    expect_variant(excess, "1 by 6, unrolled");
    double *expected = values_of(x);
    for (int64_t line = 0; line < PLANES * WIDTH; line++) {
        double *first = expected + line / WIDTH * DEPTH * WIDTH + line % WIDTH, sum = 0;
        for (int64_t k = 0; k < DEPTH; k++) sum += first[k * WIDTH];
        for (int64_t k = 0; k < DEPTH; k++) first[k * WIDTH] -= sum;
    }
    EXPECT_ARRAY(excess, size_of(x), expected);
}
