// Each way in which the CPU back end cuts a contraction, reached by its sizes.
#include "schedules.h"

#include <sys/mman.h>
#include <unistd.h>

static const struct {
    const char *name;
    int64_t batch, rows, depth, columns;
} products[] = {{"split by depth", 1, 23, 13001, 19},
                {"streamed", 1, 5, 301, 2203},
                {"prefetched", 1, 29, 1100, 1031},
                {"several blocks each way", 1, 131, 1101, 523},
                {"dealt by rows, for its last block is narrow", 1, 277, 521, 705},
                {"tall and narrow", 1, 3001, 101, 5},
                {"batched", 61, 31, 67, 45},
                {"as a reduction", 1001, 3, 4, 5},
                {"in layers", 2, 41, 611, 203},
                {"in layers, fetched and split", 1, 21, 16100, 150},
                {"a series on few threads, else in layers, with a first cache of 32 KiB", 8, 19, 97, 90},
                {"the same with 48 KiB", 8, 19, 97, 128},
                {"long rows", 1, 301, 4700, 13},
                {"long rows, pages apart", 1, 301, 2048, 9},
                {"long rows, split", 1, 11, 70001, 14}};

TEST_TABLE(products_are_exact_and_repeat, products) {
    name_case("%s", products[_i].name);
    int64_t batch = products[_i].batch, rows = products[_i].rows, depth = products[_i].depth,
            columns = products[_i].columns;
    te_shape left = TE_SHAPE(batch, rows, depth), right = TE_SHAPE(batch, depth, columns);
    expect_same_on_any_threads(product, noise(left, 1), noise(right, 2));
    te_tensor *a = sample(left, 3), *b = sample(right, 4);
    expect_product(te_matmul(a, b), a, b);
    a = te_transpose(sample(TE_SHAPE(batch, depth, rows), 5));
    expect_product(te_matmul(a, b), a, b);
    b = te_transpose(sample(TE_SHAPE(batch, columns, depth), 6));
    expect_product(te_matmul(a, b), a, b);
}

// Either operand may be the small one, and the large one may run either way. Some take several blocks of depth.
static const struct {
    int64_t batch, rows, depth, columns;
    bool is_left_transposed, is_right_transposed;
    const char *variant;
} few_lines[] = {
    {1, 2, 9001, 37, false, true, "along lines, 2 sums"},     {3, 5, 263, 301, false, true, "along lines, 5 sums"},
    {1, 3, 263, 301, true, true, "along lines, 3 sums"},      {2, 1003, 131, 4, false, false, "along lines, 4 sums"},
    {1, 3, 1301, 3301, false, false, "across lines, 3 sums"}, {1, 4099, 1031, 2, true, false, "across lines, 2 sums"}};

static te_tensor *matrices_of(te_tensor *(*make)(te_shape, unsigned), int64_t batch, int64_t rows, int64_t columns,
                              bool is_transposed) {
    te_tensor *x =
        make(is_transposed ? TE_SHAPE(batch, columns, rows) : TE_SHAPE(batch, rows, columns), (unsigned)rows);
    return is_transposed ? te_transpose(x) : x;
}

TEST_TABLE(few_lines_are_exact_and_repeat, few_lines) {
    for (int is_exact = 0; is_exact < 2; is_exact++) {
        te_tensor *a = matrices_of(is_exact ? sample : noise, few_lines[_i].batch, few_lines[_i].rows,
                                   few_lines[_i].depth, few_lines[_i].is_left_transposed);
        te_tensor *b = matrices_of(is_exact ? sample : noise, few_lines[_i].batch, few_lines[_i].depth,
                                   few_lines[_i].columns, few_lines[_i].is_right_transposed);
        expect_variant(product(a, b), few_lines[_i].variant);
        if (is_exact)
            expect_product(product(a, b), a, b);
        else
            expect_same_on_any_threads(product, a, b);
    }
}

static te_tensor *row_of(te_tensor *x, int64_t row) { return te_slice(x, 0, row, row + 1); }

// One row alone is a plain reduction.
static void expect_rows_agree(const char *variant, formula *compute, te_tensor *x, te_tensor *w) {
    te_tensor *all = compute(x, w);
    expect_variant(all, variant);
    EXPECT_OK(te_eval(all));
    for (int64_t row = 0; row < te_dim(x, 0); row++) EXPECT_SAME(row_of(all, row), compute(row_of(x, row), w));
}

static te_tensor *over_narrow_weights(te_tensor *x, te_tensor *w) {
    te_tensor *y = te_matmul(te_relu(x), te_transpose(te_cast(stored(te_cast(w, TE_BF16)), TE_F32)));
    return te_relu(te_add(te_add(y, te_slice(x, 1, 0, 1)), te_arange(ctx, TE_F32, te_dim(w, 0))));
}

static te_tensor *over_padded_weights(te_tensor *x, te_tensor *w) {
    return te_matmul(x, te_transpose(te_pad(te_slice(w, 1, 3, te_dim(w, 1)), 1, 1, 2, 0.5)));
}

static te_quantized with_exact_scales(te_tensor *w) {
    te_quantized q = te_quantize(w, TE_INT4, 32);
    q.scales = stored(te_abs(sample(te_shape_of(q.scales), 3)));
    EXPECT_OK(te_eval(q.codes));
    return q;
}

static te_tensor *over_packed_weights(te_tensor *x, te_tensor *w) {
    return te_quantized_matmul_transposed(x, with_exact_scales(w));
}

static te_tensor *in_integers(te_tensor *x, te_tensor *w) {
    return te_matmul(stored(te_cast(x, TE_I64)), te_transpose(stored(te_cast(w, TE_I64))));
}

static formula *const few_line_formulas[] = {over_narrow_weights, over_padded_weights, over_packed_weights,
                                             in_integers};

TEST_TABLE(few_lines_keep_their_prologues_and_epilogues, few_line_formulas) {
    expect_rows_agree("sums at once", few_line_formulas[_i], sample(TE_SHAPE(2 + _i, 1120), 1),
                      sample(TE_SHAPE(67, 1120), 2));
}

// With more lines the weights go through the register tiles, in strips of whole rows.
TEST_TABLE(long_computed_rows_agree_with_single_lines, few_line_formulas) {
    te_tensor *x = sample(TE_SHAPE(11, 2400), 1), *w = sample(TE_SHAPE(263, 2400), 2);
    expect_rows_agree("register tiles", few_line_formulas[_i], x, w);
}

static te_tensor *times_narrow_weights(te_tensor *x, te_tensor *w) {
    return te_matmul(x, te_cast(stored(te_cast(w, TE_F16)), TE_F32));
}

static te_tensor *times_packed_weights(te_tensor *x, te_tensor *w) {
    return te_quantized_matmul(x, with_exact_scales(w));
}

// The larger weights are streamed.
TEST_EACH(computed_rows_of_weights_agree_with_single_lines, 4) {
    formula *compute = _i & 1 ? times_packed_weights : times_narrow_weights;
    te_shape weights = _i & 2 ? TE_SHAPE(1001, 2211) : TE_SHAPE(603, 203);
    expect_rows_agree("register tiles", compute, sample(TE_SHAPE(13, weights.dim[0]), 1), sample(weights, 2));
    expect_same_on_any_threads(compute, noise(TE_SHAPE(13, weights.dim[0]), 3), noise(weights, 4));
}

TEST(few_lines_add_to_their_target_in_place) {
    te_tensor *x = sample(TE_SHAPE(1, 4, 300), 1), *w = te_transpose(sample(TE_SHAPE(1, 301, 300), 2));
    te_tensor *y = stored(te_matmul(x, w));
    EXPECT_OK(te_assign(y, te_sub(te_mul(y, 2), te_matmul(x, w))));
    expect_product(y, x, w);
}

// The results go straight into a part of a wider matrix.
TEST_EACH(a_product_writes_its_last_columns_and_no_more, 2) {
    enum { ROWS = 17, WIDTH = 36 };
    te_dtype type = _i ? TE_F64 : TE_F32;
    for (int64_t columns = 17; columns < WIDTH; columns++) {
        te_tensor *a = stored(te_cast(sample(TE_SHAPE(1, ROWS, 9), 1), type));
        te_tensor *b = stored(te_cast(sample(TE_SHAPE(1, 9, columns), 2), type));
        te_tensor *wide = stored(te_zeros(ctx, type, TE_SHAPE(1, ROWS, WIDTH)));
        EXPECT_OK(te_assign(te_slice(wide, 2, 0, columns), te_matmul(a, b)));
        expect_product(te_slice(wide, 2, 0, columns), a, b);
        EXPECT_TILED(te_slice(wide, 2, columns, WIDTH), (size_t)(ROWS * (WIDTH - columns)), 0);
    }
}

TEST_EACH(a_product_over_windows_is_exact, 2) {
    int64_t step = _i + 1;
    te_tensor *filters = sample(TE_SHAPE(20, 7, 3, 3), 1);
    te_tensor *windows = te_window(te_window(sample(TE_SHAPE(7, 41, 75), 2), 1, 3, step), 2, 3, step);
    te_tensor *result = te_einsum("fcij,cyxij->fyx", TENSORS(filters, windows));
    expect_variant(result, _i ? "one operand computed while packing" : "windows read in place");
    te_tensor *patches = stored(te_copy(te_permute(windows, TE_AXES(0, 3, 4, 1, 2))));
    expect_product(result, te_reshape(filters, TE_SHAPE(1, 20, 63)), te_reshape(patches, TE_SHAPE(1, 63, -1)));
}

// The gaps between short rows are multiplied too. The last image has no room for that, and the deep one is split.
TEST_EACH(short_rows_of_windows_are_bridged, 2) {
    static const int64_t sizes[][4] = {{3, 61, 7, 7}, {5, 9, 14, 14}, {2, 70, 9, 20}, {1, 5, 23, 55}, {1, 500, 8, 8}};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        const int64_t *n = sizes[i];
        name_case("rows of %d", (int)n[3]);
        te_tensor *images = stored_as(_i ? TE_F64 : TE_F32, sample(TE_SHAPE(n[0], n[1], n[2] + 2, n[3] + 2), 1));
        te_tensor *filters = stored_as(te_dtype_of(images), sample(TE_SHAPE(25, n[1], 3, 3), 2));
        te_tensor *columns = stored(te_im2col(images, 3, 3, (te_sliding){0}));
        te_tensor *expected = stored(te_relu(te_matmul(te_reshape(filters, TE_SHAPE(25, -1)), columns)));
        for (int threads = 1; threads <= 3; threads += 2) {
            EXPECT_OK(te_set(ctx, TE_OPT_THREADS, threads));
            te_tensor *result = te_relu(te_conv2d(images, filters, NULL, (te_sliding){0}, 1));
            if (!_i && n[3] > 8) expect_variant(result, "windows read in place");
            EXPECT_ARRAY(result, size_of(expected), values_of(expected));
        }
    }
}

// Rows of 29 and 30 windows end within a register, and the depth takes two blocks. The last rows are packed.
TEST_EACH(windows_that_are_read_in_place_give_the_exact_product, 2) {
    int64_t channels = 61, width = 31 + _i, count = _i ? 53 : 7;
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
    te_tensor *result = te_conv2d(te_relu(images), filters, NULL, (te_sliding){.padding = {1, 1}}, 1);
    expect_variant(result, "windows read in place");
    te_tensor *columns = stored(te_im2col(te_relu(images), 3, 3, (te_sliding){.padding = {1, 1}}));
    EXPECT_SAME(te_reshape(result, TE_SHAPE(2, 5, -1)), te_matmul(te_reshape(filters, TE_SHAPE(5, -1)), columns));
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
        te_conv2d(images, filters, NULL, (te_sliding){.padding = {100000, 1}, .dilation = {100000, 1}}, 1);
    EXPECT_OK(te_eval(result));
    EXPECT_AT_MOST(statistic(TE_STAT_BYTES_PEAK), 1 << 20);
    EXPECT_SAME(result, te_conv2d(images, te_slice(filters, 2, 1, 2), NULL, (te_sliding){.padding = {0, 1}}, 1));
}

TEST(windows_stay_out_of_the_pages_that_a_wrap_skips) {
    enum { IMAGES = 16, WIDTH = 17, ELEMENTS = 3 * 8 * WIDTH };
    size_t page = (size_t)sysconf(_SC_PAGESIZE), bytes = 2 * page * IMAGES;
    char *pages = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT_TRUE(pages != MAP_FAILED);
    for (size_t i = 0; i < IMAGES; i++) EXPECT_EQUAL(mprotect(pages + 2 * i * page, page, PROT_READ | PROT_WRITE), 0);
    te_shape shape = TE_SHAPE(IMAGES, 3, 8, WIDTH);
    int64_t strides[] = {(int64_t)(2 * page / sizeof(float)), ELEMENTS / 3, WIDTH, 1};
    te_tensor *wrapped = te_wrap_strided(ctx, TE_F32, shape, strides, (float *)(pages + page) - ELEMENTS);
    te_tensor *images = sample(shape, 1), *filters = sample(TE_SHAPE(4, 3, 3, 3), 2);
    EXPECT_OK(te_assign(wrapped, images));
    EXPECT_SAME(te_conv2d(wrapped, filters, NULL, (te_sliding){0}, 1),
                te_conv2d(images, filters, NULL, (te_sliding){0}, 1));
    munmap(pages, bytes);
}
