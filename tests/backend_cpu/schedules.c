// Each way in which the CPU back end cuts a map, a reduction, a scan or a scatter, reached by its sizes.
#include "schedules.h"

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
    double totals[COLUMNS] = {};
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

static te_tensor *filtered(te_tensor *x) {
    return te_sum(te_mul(te_window(x, 3, 11, 1), sample(TE_SHAPE(11), 2)), TE_AXES(4));
}

static te_tensor *depthwise(te_tensor *x) {
    return te_conv2d(x, sample(TE_SHAPE(2, 1, 7, 6), 2), nullptr, (te_sliding){.padding = {3, 1}}, 2);
}

static te_tensor *depthwise_gradient(te_tensor *x) {
    te_tensor *gradient = nullptr;
    EXPECT_OK(te_grad(te_sum(te_square(depthwise(x)), TE_ALL), 1, &x, &gradient));
    return gradient;
}

static te_tensor *pooling_gradient(te_tensor *x) {
    te_tensor *gradient = nullptr;
    EXPECT_OK(te_grad(te_sum(te_square(te_max_pool2d(x, 2, 2, (te_sliding){})), TE_ALL), 1, &x, &gradient));
    return gradient;
}

static te_tensor *doubled_columns(te_tensor *x) {
    return te_mul(te_unsqueeze(x, 4), stored(te_add(te_arange(ctx, TE_F32, 2), 1)));
}

static const struct {
    pooling *compute;
    const char *variant;
} poolings[] = {{overlapping_maxima, "3 by 3, unrolled"}, {dense_sums, "2 by 3, unrolled"},
                {filtered, "1 by 11, unrolled"},          {depthwise, "7 by 6, unrolled"},
                {depthwise_gradient, "7 by 6, unrolled"}, {pooling_gradient, "2 by 2, unrolled"},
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
        EXPECT_CONTAINS(CAPTURE(EXPECT_OK(te_dump(fused, out, TE_DUMP_SOURCE))), _i ? "if (any_lane(v" : "if (one");
        EXPECT_SAME(fused, expected);
        for (int axis = 0; axis < 2; axis++)
            EXPECT_SAME(te_min(costly_parts(x, y, _i), TE_AXES(axis)), te_min(expected, TE_AXES(axis)));
    }
}
