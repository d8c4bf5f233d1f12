// Each way in which the CPU back end cuts a kernel, reached by its sizes. Every one must be exact, and give the same
// bits on any number of threads.
#include "support/test.h"

#include <sys/mman.h>
#include <unistd.h>

typedef te_tensor *formula(te_tensor *a, te_tensor *b);

static te_tensor *noise(te_shape shape, unsigned seed) { return stored(te_normal(ctx, TE_F32, shape, seed)); }

static void expect_same_on_any_threads(formula *compute, te_tensor *a, te_tensor *b) {
    EXPECT_OK(te_set(ctx, TE_OPT_THREADS, 1));
    te_tensor *alone = stored(compute(a, b));
    for (int threads = 2; threads <= 16; threads += 7) {
        EXPECT_OK(te_set(ctx, TE_OPT_THREADS, threads));
        EXPECT_SAME(compute(a, b), alone);
    }
}

static void expect_variant(te_tensor *t, const char *words) {
    EXPECT_CONTAINS(CAPTURE(EXPECT_OK(te_dump(t, out, TE_DUMP_PLAN))), words);
}

static te_tensor *product(te_tensor *a, te_tensor *b) { return te_matmul(a, b); }

// Of [batch, rows, depth] and [batch, depth, columns].
static void expect_product(te_tensor *result, te_tensor *left, te_tensor *right) {
    int64_t rows = te_dim(left, 1), depth = te_dim(left, 2), columns = te_dim(right, 2);
    const double *a = values_of(left), *b = values_of(right), *actual = values_of(result);
    for (int64_t i = 0; i < (int64_t)size_of(result); i++) {
        const double *row = a + i / columns * depth, *column = b + i / columns / rows * depth * columns + i % columns;
        double sum = 0;
        for (int64_t k = 0; k < depth; k++) sum += row[k] * column[k * columns];
        if (actual[i] != sum) FAIL("element %lld is %g, not %g", (long long)i, actual[i], sum);
    }
}

static const struct {
    const char *name;
    int64_t batch, rows, depth, columns;
} products[] = {{"split by depth", 1, 23, 13001, 19},
                {"streamed", 1, 5, 301, 2203},
                {"prefetched", 1, 29, 1100, 1031},
                {"several blocks each way", 1, 131, 1101, 523},
                {"tall and narrow", 1, 3001, 101, 5},
                {"batched", 61, 31, 67, 45},
                {"as a reduction", 1001, 3, 4, 5},
                {"sliced", 2, 41, 611, 203},
                {"sliced, fetched and split", 1, 21, 16100, 150},
                {"long rows", 1, 301, 4700, 13},
                {"long rows, pages apart", 1, 301, 2048, 7},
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
static void expect_rows_agree(formula *compute, te_tensor *x, te_tensor *w) {
    te_tensor *all = compute(x, w);
    expect_variant(all, "sums at once");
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

static te_tensor *over_packed_weights(te_tensor *x, te_tensor *w) {
    te_quantized q = te_quantize(w, TE_INT4, 32);
    q.scales = stored(te_abs(sample(te_shape_of(q.scales), 3)));
    EXPECT_OK(te_eval(q.codes));
    return te_quantized_matmul_transposed(x, q);
}

static te_tensor *in_integers(te_tensor *x, te_tensor *w) {
    return te_matmul(stored(te_cast(x, TE_I64)), te_transpose(stored(te_cast(w, TE_I64))));
}

static formula *const few_line_formulas[] = {over_narrow_weights, over_padded_weights, over_packed_weights,
                                             in_integers};

TEST_TABLE(few_lines_keep_their_prologues_and_epilogues, few_line_formulas) {
    expect_rows_agree(few_line_formulas[_i], sample(TE_SHAPE(2 + _i, 1120), 1), sample(TE_SHAPE(67, 1120), 2));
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

static const struct {
    int64_t rows, columns;
    int axis;
    const char *variant; // with 8 lanes or more
} lines[] = {{3, 200003, 1, "lanes along lines"}, {5003, 131, 1, "lanes along lines"},
             {50021, 3, 1, "1 by 3, unrolled"},   {20011, 6, 1, "lanes across lines"},
             {100003, 3, 0, "lanes along lines"}, {3001, 211, 0, "lanes across lines"},
             {131, 4099, 0, "lanes across lines"}};

static int summed_axis;
static te_tensor *sums(te_tensor *a, te_tensor *b) { return te_sum(te_mul(a, b), TE_AXES(summed_axis)); }
static te_tensor *running_sums(te_tensor *a, te_tensor *b) { return te_cumsum(te_mul(a, b), summed_axis); }

TEST_TABLE(sums_and_running_sums_are_exact_and_repeat, lines) {
    int64_t rows = lines[_i].rows, columns = lines[_i].columns;
    te_shape shape = TE_SHAPE(rows, columns);
    summed_axis = lines[_i].axis;
    expect_same_on_any_threads(sums, noise(shape, 1), noise(shape, 2));
    expect_same_on_any_threads(running_sums, noise(shape, 1), noise(shape, 2));

    te_tensor *a = sample(shape, 3), *b = sample(shape, 4);
    if (strstr(te_describe(ctx), "avx")) expect_variant(sums(a, b), lines[_i].variant);
    size_t line_count = (size_t)(summed_axis ? rows : columns);
    double *running = values_of(a), *totals = scratch(line_count * sizeof *totals);
    const double *factors = values_of(b);
    memset(totals, 0, line_count * sizeof *totals);
    for (int64_t i = 0; i < rows * columns; i++)
        running[i] = totals[summed_axis ? i / columns : i % columns] += running[i] * factors[i];
    EXPECT_ARRAY(sums(a, b), line_count, totals);
    EXPECT_ARRAY(running_sums(a, b), count_of(shape), running);
}

// Rows on both sides of a multiple of four, and lines of one block and of several.
static const te_shape matrices[] = {{2, {2, 50021}}, {2, {7, 4099}}, {2, {1001, 131}}, {3, {3, 6, 200}}};

TEST_TABLE(lines_abreast_are_exact_and_repeat, matrices) {
    te_shape shape = matrices[_i];
    int64_t depth = shape.dim[shape.rank - 1];
    expect_same_on_any_threads(product, noise(shape, 1), noise(TE_SHAPE(depth), 2));
    te_tensor *matrix = sample(shape, 3), *vector = sample(TE_SHAPE(depth), 4);
    expect_variant(product(matrix, vector), "4 abreast");
    expect_product(product(matrix, vector), te_reshape(matrix, TE_SHAPE(1, -1, depth)),
                   te_reshape(vector, TE_SHAPE(1, depth, 1)));
}

// Counts on both sides of the rows that a light sum takes in a run, and of those in a tile.
static const int64_t row_counts[] = {3, 7, 8, 15, 16, 17, 33, 47, 128, 145};

TEST_TABLE(each_row_of_a_column_sum_counts_once, row_counts) {
    enum { COLUMNS = 256 + 64 + 16 + 3 }; // a turn of each width
    int64_t rows = row_counts[_i];
    te_tensor *matrix = sample(TE_SHAPE(rows, COLUMNS), 1);
    const double *terms = values_of(matrix);
    double totals[COLUMNS] = {0};
    for (int64_t i = 0; i < rows * COLUMNS; i++) totals[i % COLUMNS] += terms[i];
    EXPECT_ARRAY(te_sum(matrix, TE_AXES(0)), COLUMNS, totals);
    EXPECT_ARRAY(te_sum(te_cast(matrix, TE_F64), TE_AXES(0)), COLUMNS, totals);
}

// Whole rows are read side by side only where that leaves enough tasks.
TEST(the_columns_of_a_large_matrix_are_summed) {
    enum { ROWS = 2309, COLUMNS = 4099 };
    te_tensor *row = sample(TE_SHAPE(COLUMNS), 1), *column = sample(TE_SHAPE(ROWS, 1), 2);
    double *expected = values_of(row), total = 0;
    const double *terms = values_of(column);
    for (int i = 0; i < ROWS; i++) total += terms[i];
    for (int i = 0; i < COLUMNS; i++) expected[i] = ROWS * expected[i] + total;
    EXPECT_ARRAY(te_sum(te_add(row, column), TE_AXES(0)), COLUMNS, expected);
}

static te_tensor *distances(te_tensor *points, te_tensor *centres) {
    return te_sum(te_square(te_sub(te_unsqueeze(points, 1), centres)), TE_AXES(2));
}

// The centres are transposed for the lanes, and that copy serves several points.
TEST(distances_between_all_pairs_are_exact_and_repeat) {
    enum { POINTS = 211, CENTRES = 701, FEATURES = 13 };
    te_shape left = TE_SHAPE(POINTS, FEATURES), right = TE_SHAPE(CENTRES, FEATURES);
    expect_same_on_any_threads(distances, noise(left, 1), noise(right, 2));
    te_tensor *points = sample(left, 3), *centres = sample(right, 4);
    const double *a = values_of(points), *b = values_of(centres);
    double *expected = scratch(sizeof(double[POINTS][CENTRES]));
    for (int i = 0; i < POINTS * CENTRES; i++) {
        expected[i] = 0;
        for (int k = 0; k < FEATURES; k++)
            expected[i] += pow(a[i / CENTRES * FEATURES + k] - b[i % CENTRES * FEATURES + k], 2);
    }
    EXPECT_ARRAY(distances(points, centres), (size_t)POINTS * CENTRES, expected);
}

// (1 + 2^-12)^2 rounds to 1 + 2^-11, which the first term of its lane cancels.
TEST(a_sum_rounds_the_products_that_no_contraction_made) {
    float a[2][64] = {{-1}, {-1}}, b[64] = {1 + 0x1p-11F};
    a[0][32] = a[1][32] = b[32] = 1 + 0x1p-12F;
    te_tensor *terms =
        te_mul(te_from_host(ctx, TE_F32, TE_SHAPE(2, 64), a), te_from_host(ctx, TE_F32, TE_SHAPE(64), b));
    EXPECT_TILED(te_sum(terms, TE_AXES(1)), 2, 0);
}

TEST_EACH(every_other_element_is_read_up_to_the_last, 17) {
    int taken = 48 + _i, width = 2 * taken - 1;
    te_tensor *x = sample(TE_SHAPE(67, width), 1);
    const double *values = values_of(x);
    double *expected = scratch(67 * (size_t)taken * sizeof *expected);
    for (int row = 0; row < 67; row++)
        for (int i = 0; i < taken; i++) expected[row * taken + i] = values[row * width + 2 * i] + 1;
    EXPECT_ARRAY(te_add(te_slice_by(x, 1, 0, width, 2), 1), 67 * (size_t)taken, expected);
}

typedef te_tensor *pooling(te_tensor *images);

static te_tensor *overlapping_maxima(te_tensor *x) {
    return te_max_pool2d(x, 3, 3, (te_sliding){.stride = {2, 2}, .padding = {1, 1}});
}

static te_tensor *dense_sums(te_tensor *x) { return te_sum(te_window(te_window(x, 2, 2, 1), 3, 3, 1), TE_AXES(4, 5)); }

static te_tensor *pooling_gradient(te_tensor *x) {
    te_tensor *gradient = NULL;
    EXPECT_OK(te_grad(te_sum(te_square(te_max_pool2d(x, 2, 2, (te_sliding){0})), TE_ALL), 1, &x, &gradient));
    return gradient;
}

static te_tensor *doubled_columns(te_tensor *x) {
    return te_mul(te_unsqueeze(x, 4), stored(te_add(te_arange(ctx, TE_F32, 2), 1)));
}

static const struct {
    pooling *compute;
    const char *variant;
} poolings[] = {{overlapping_maxima, "3 by 3, unrolled"},
                {dense_sums, "2 by 3, unrolled"},
                {pooling_gradient, "2 by 2, unrolled"},
                {doubled_columns, "1 by 2, unrolled"}};

// One image has too few windows to be unrolled. The rows end at different lanes.
TEST_TABLE(unrolled_windows_agree_with_loops, poolings) {
    for (int64_t width = 38; width <= 48; width += 2) {
        te_tensor *images = sample(TE_SHAPE(16, 2, 14, width), 1);
        te_tensor *all = poolings[_i].compute(images);
        expect_variant(all, poolings[_i].variant);
        EXPECT_OK(te_eval(all));
        for (int64_t i = 0; i < 16; i += 5)
            EXPECT_SAME(te_slice(all, 0, i, i + 1),
                        poolings[_i].compute(stored(te_copy(te_slice(images, 0, i, i + 1)))));
    }
}

// Both sums share a launch, and the first suits code that the second does not.
TEST_EACH(rows_of_a_launch_may_differ_in_stride_and_window, 2) {
    te_tensor *x = sample(TE_SHAPE(60000), 1), *y = sample(TE_SHAPE(30000), 2);
    te_tensor *windows[] = {te_window(x, 0, 3, 2), _i ? te_window(y, 0, 4, 2) : te_window(y, 0, 3, 3)};
    te_tensor *together[] = {te_sum(windows[0], TE_AXES(1)), te_sum(windows[1], TE_AXES(1))};
    int64_t launches = statistic(TE_STAT_LAUNCHES);
    EXPECT_OK(te_eval_many(2, together));
    EXPECT_EQUAL(statistic(TE_STAT_LAUNCHES) - launches, 1);
    for (int k = 0; k < 2; k++) EXPECT_SAME(together[k], te_sum(windows[k], TE_AXES(1)));
}

// Only a map that moves more than the last cache holds has large stages. Its rows overlap, so that the operands are
// small.
TEST(a_large_transpose_is_exact) {
    enum { ROWS = 2053, COLUMNS = 2111 };
    te_tensor *line = stored(te_arange(ctx, TE_I64, 3 * COLUMNS + ROWS));
    te_tensor *windows = te_slice(te_window(line, 0, ROWS, 3), 0, 0, COLUMNS);
    te_tensor *transposed = stored(te_add(te_transpose(windows), 1));
    te_tensor *rows = te_unsqueeze(te_arange(ctx, TE_I64, ROWS), 1);
    te_tensor *expected = te_add(te_add(te_mul(te_arange(ctx, TE_I64, COLUMNS), 3), rows), 1);
    EXPECT_TILED(te_sum(te_ne(transposed, expected), TE_ALL), 1, 0);
}

// It moves more than the last cache holds, so it looks ahead for its rows, and streams all but their ragged ends.
TEST(a_large_gather_is_exact) {
    enum { TABLE = 101, ROWS = 12007, WIDTH = 387 };
    te_tensor *table = stored(te_reshape(te_arange(ctx, TE_I64, TABLE * WIDTH), TE_SHAPE(TABLE, WIDTH)));
    te_tensor *rows = stored(te_mod(te_mul(te_arange(ctx, TE_I64, ROWS), 37), TABLE));
    te_tensor *expected = te_add(te_mul(te_unsqueeze(rows, 1), WIDTH), te_arange(ctx, TE_I64, WIDTH));
    EXPECT_TILED(te_sum(te_ne(stored(te_take(table, rows, 0)), expected), TE_ALL), 1, 0);
}

static te_tensor *scattered_rows(te_tensor *table, te_tensor *rows) {
    te_tensor *targets = te_mod(te_square(te_arange(ctx, TE_I64, te_dim(rows, 0))), te_dim(table, 0));
    return te_index_add(table, stored(targets), rows, 0);
}

// Threads share out the targets of the wider rows, and the columns of the others.
TEST_EACH(scattered_rows_are_added_in_order, 2) {
    int64_t width = _i ? 301 : 201;
    expect_same_on_any_threads(scattered_rows, noise(TE_SHAPE(307, width), 1), noise(TE_SHAPE(2003, width), 2));
}

// An i64 beside an i32 takes two registers, and an f32 beside an f64 half of one.
static const te_dtype tails[][2] = {{TE_F32, TE_F32}, {TE_F64, TE_F64}, {TE_I64, TE_I32}, {TE_F32, TE_F64}};

TEST_TABLE(the_end_of_a_row_is_written_and_no_more, tails) {
    enum { WIDTH = 20 };
    for (int length = 2; length < WIDTH; length++) {
        te_tensor *x = stored(te_zeros(ctx, tails[_i][0], TE_SHAPE(2, WIDTH)));
        EXPECT_OK(te_assign(te_slice(x, 1, 0, length), te_add(stored(te_arange(ctx, tails[_i][1], length)), 1)));
        double expected[2 * WIDTH];
        for (int i = 0; i < 2 * WIDTH; i++) expected[i] = i % WIDTH < length ? i % WIDTH + 1 : 0;
        EXPECT_ARRAY(x, 2 * WIDTH, expected);
    }
}

// The first part has parts of its own, and the second is gathered.
static te_tensor *costly_parts(te_tensor *x, te_tensor *y, int axis) {
    te_tensor *inner = te_concat(TENSORS(te_exp(x), te_sin(y)), axis);
    te_tensor *taken = te_take(te_abs(y), I32(0, -1, 0), axis);
    return te_concat(TENSORS(te_tanh(inner), taken, te_log1p(te_abs(x))), axis);
}

TEST_EACH(a_part_is_skipped_only_where_no_lane_lies_in_it, 2) {
    static const int64_t sizes[][2] = {{2, 3}, {16, 16}, {15, 50}, {64, 33}, {131, 200}};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        name_case("parts of %d and %d", (int)sizes[i][0], (int)sizes[i][1]);
        te_shape first = TE_SHAPE(37, 37), second = first;
        first.dim[_i] = sizes[i][0];
        second.dim[_i] = sizes[i][1];
        te_tensor *x = noise(first, 1), *y = noise(second, 2);
        EXPECT_OK(te_set(ctx, TE_OPT_FUSION, 0));
        te_tensor *expected = stored(costly_parts(x, y, _i));
        EXPECT_OK(te_set(ctx, TE_OPT_FUSION, 1));
        te_tensor *fused = costly_parts(x, y, _i);
        EXPECT_CONTAINS(CAPTURE(EXPECT_OK(te_dump(fused, out, TE_DUMP_SOURCE))), _i ? "if (any_lane(v" : "if (u");
        EXPECT_SAME(fused, expected);
        for (int axis = 0; axis < 2; axis++)
            EXPECT_SAME(te_min(costly_parts(x, y, _i), TE_AXES(axis)), te_min(expected, TE_AXES(axis)));
    }
}

static te_tensor *causal_attention(te_tensor *a, te_tensor *b) {
    return te_attention(a, b, te_neg(b), &(te_attention_options){.causal = 1});
}

TEST(a_fold_repeats_and_agrees_with_eager_mode) {
    te_tensor *queries = noise(TE_SHAPE(4, 131, 20), 1), *keys = noise(TE_SHAPE(2, 150, 20), 2);
    expect_variant(causal_attention(queries, keys), "skipped where fully masked");
    expect_same_on_any_threads(causal_attention, queries, keys);
    const double *fused = values_of(causal_attention(queries, keys));
    EXPECT_OK(te_set(ctx, TE_OPT_FUSION, 0));
    EXPECT_ARRAY_NEAR(causal_attention(queries, keys), 1e-5, size_of(queries), fused);
}

// Each query sees a band of keys, which lies elsewhere in each matrix along the axes of `shifts`.
static te_tensor *banded_attention(te_tensor *x, te_tensor *shifts) {
    te_tensor *positions = te_arange(ctx, TE_F32, te_dim(x, 2));
    te_tensor *distance = te_abs(te_sub(te_add(positions, shifts), te_unsqueeze(positions, 1)));
    te_tensor *mask = te_or(te_lt(distance, 21), te_eq(positions, 70));
    te_tensor *y = te_attention(x, te_neg(x), x, &(te_attention_options){.mask = mask}), *gradient;
    EXPECT_OK(te_grad(te_sum(te_square(y), TE_ALL), 1, &x, &gradient));
    return te_add(y, gradient);
}

TEST_EACH(a_fold_finds_the_open_rows_of_each_matrix, 4) {
    te_shape shape = TE_SHAPE(_i & 1 ? 2 : 1, _i & 2 ? 3 : 1, 1, 1);
    te_tensor *x = stored(te_mul(noise(TE_SHAPE(2, 3, 203, 6), 1), 0.5));
    te_tensor *shifts = stored(te_sub(te_mul(counting(shape), 29), 50));
    expect_variant(banded_attention(x, shifts), "skipped where fully masked");
    expect_same_on_any_threads(banded_attention, x, shifts);
    const double *fused = values_of(banded_attention(x, shifts));
    EXPECT_OK(te_set(ctx, TE_OPT_FUSION, 0));
    EXPECT_ARRAY_NEAR(banded_attention(x, shifts), 1e-4, size_of(x), fused);
}
