// Each variant of the skeletons, reached by its sizes and held to exact results.
#include "support/test.h"

#include <float.h>

static void expect_variant(te_tensor *t, const char *words) {
    if (!on_cpu()) EXPECT_CONTAINS(CAPTURE(EXPECT_OK(te_dump(t, out, TE_DUMP_PLAN))), words);
}

static bool is_software() { return strstr(te_describe(ctx), "software") != nullptr; }

// Small whole numbers, whose products every type sums exactly.
static te_tensor *operand(te_dtype type, int64_t rows, int64_t columns, bool transposed, double *values) {
    double *stored = scratch((size_t)(rows * columns) * sizeof *stored);
    uint64_t state = (uint64_t)(rows + 3 * columns);
    for (int64_t i = 0; i < rows * columns; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        values[i] = (double)(state >> 62) - (type == TE_U8 ? 0 : 2);
        stored[transposed ? i % columns * rows + i / columns : i] = values[i];
    }
    te_shape shape = transposed ? TE_SHAPE(columns, rows) : TE_SHAPE(rows, columns);
    te_tensor *t = tensor_of(type, shape, (size_t)(rows * columns), stored);
    return transposed ? te_transpose(t) : t;
}

typedef struct {
    int64_t m, k, n;
    const char *variant; // in f32, on every device
} product;

static void check_product(const product *p, te_dtype type, int layout) {
    double *a = scratch((size_t)(p->m * p->k) * sizeof *a), *b = scratch((size_t)(p->k * p->n) * sizeof *b);
    te_tensor *left = operand(type, p->m, p->k, layout & 1, a), *right = operand(type, p->k, p->n, layout & 2, b);
    te_dtype sum_type = is_float(type) ? type : TE_I32;
    te_tensor *result = te_relu(te_matmul(te_cast(left, sum_type), te_cast(right, sum_type)));
    if (type == TE_F32) expect_variant(result, p->variant);
    if (type == TE_F16) expect_variant(result, "tensor cores");
    const double *actual = values_of(result);
    for (int64_t i = 0; i < p->m * p->n; i += p->m * p->n > 100000 ? 37 : 1) {
        double sum = 0;
        for (int64_t j = 0; j < p->k; j++) sum += a[i / p->n * p->k + j] * b[j * p->n + i % p->n];
        double expected = round_to(sum_type, fmax(sum, 0));
        if (actual[i] != expected) FAIL("element %lld is %g, not %g", (long long)i, actual[i], expected);
    }
}

static const product products[] = {
    {20, 12, 24, "16x16x16 tiles, vectors"},     {19, 13, 21, "16x16x16 tiles, single"},
    {48, 304, 32, "16x16x128 tiles, vectors"},   {33, 3001, 10, "16x16x128 tiles, single"},
    {336, 80, 304, "32x32x64 tiles, vectors"},   {131, 2501, 125, "32x32x64 tiles, single"},
    {336, 1552, 304, "64x64x16 tiles, vectors"}, {651, 37, 643, "64x64x16 tiles, single"},
    {33000, 20, 20, "128x32x16 tiles, vectors"}, {32801, 19, 21, "128x32x16 tiles, single"},
    {20, 36, 33000, "32x128x16 tiles, vectors"}, {21, 19, 32801, "32x128x16 tiles, single"},
    {65600, 36, 12, "128x16x16 tiles, vectors"}, {65601, 35, 13, "128x16x16 tiles, single"},
    {12, 36, 65600, "16x128x16 tiles, vectors"}, {13, 35, 65601, "16x128x16 tiles, single"},
    {2064, 272, 2032, "tiles, vectors"},         {2051, 259, 2047, "tiles, single"}};

enum { SQUARE_TILES = 8, PLAIN_PRODUCTS = 16 }; // the rest are for tensor cores

TEST_EACH(every_tile_is_exact_in_every_layout, 4 * SQUARE_TILES) { check_product(&products[_i / 4], TE_F32, _i % 4); }

TEST_EACH(narrow_tiles_are_exact, PLAIN_PRODUCTS - SQUARE_TILES) {
    for (int layout = 0; layout < 4; layout++)
        if (layout == _i % 4 || !is_software()) check_product(&products[SQUARE_TILES + _i], TE_F32, layout);
}

TEST_EACH(deep_products_are_split, 4) {
    static const product deep[] = {{12, 9000, 1800, "16x128x16 tiles, vectors"},
                                   {1801, 9001, 13, "128x16x16 tiles, single"},
                                   {20, 9000, 1800, "32x128x16 tiles, vectors"},
                                   {68, 4100, 3076, "64x64x16 tiles, vectors"}};
    check_product(&deep[_i], TE_F32, _i % 2);
}

TEST_EACH(narrow_results_are_exact_in_wide_types, PLAIN_PRODUCTS - SQUARE_TILES) {
    if (supports(TE_F64) && (_i % 3 == 0 || !is_software()))
        check_product(&products[SQUARE_TILES + _i], _i % 4 < 2 ? TE_F64 : TE_I64, _i / 2);
}

// Of the three sizes, one or two are whole packs. A tiny tile can move both operands as vectors, and a flat strip the
// right one and its results.
TEST_EACH(what_is_aligned_moves_as_vectors_beside_what_is_not, 4 * 6) {
    static const char *const variants[] = {"tiles, single", "tiles, some single", "tiles, vectors"};
    int layout = _i % 4, m = (1 + _i / 4) & 1, k = (1 + _i / 4) >> 1 & 1, n = (1 + _i / 4) >> 2;
    if (is_software() && layout != _i / 4 % 4) return;
    bool left = !(layout & 1 ? m : k), right = !(layout & 2 ? k : n);
    check_product(&(product){48 + m, 304 + k, 32 + n, variants[left + right]}, TE_F32, layout);
    if (!is_software() || layout >= 2)
        check_product(&(product){12 + m, 36 + k, 65600 + n, variants[right + !n]}, TE_F32, layout);
}

TEST_EACH(a_costly_epilogue_gets_more_invocations, 2) {
    int64_t m = 652 - _i, k = 40 - _i, n = 644 - _i;
    double *a = scratch((size_t)(m * k) * sizeof *a), *b = scratch((size_t)(k * n) * sizeof *b);
    te_tensor *sums = te_matmul(operand(TE_F32, m, k, false, a), operand(TE_F32, k, n, _i, b));
    te_tensor *fused = te_tanh(te_gelu(sums));
    expect_variant(fused, "64x64x16 tiles, crowded");
    const double *actual = values_of(fused);
    EXPECT_OK(te_eval(sums));
    EXPECT_ARRAY(te_tanh(te_gelu(sums)), (size_t)(m * n), actual);
}

static const struct {
    int64_t batch, m, k, n;
    te_dtype type;
} untiled[] = {{2101, 4, 4, 4, TE_F32}, {401, 9, 19, 11, TE_F32}, {1, 11003, 3, 3, TE_F32}, {1, 3, 7, 11001, TE_F32},
               {3, 2, 8, 6000, TE_F16}, {601, 8, 8, 8, TE_I8},    {3701, 3, 3, 3, TE_I64}};

TEST_EACH(many_tiny_products_are_exact_without_tiles, 2 * COUNT(untiled)) {
    int64_t batch = untiled[_i / 2].batch, m = untiled[_i / 2].m, k = untiled[_i / 2].k, n = untiled[_i / 2].n;
    te_dtype type = untiled[_i / 2].type, sum_type = is_float(type) ? type : TE_I64;
    double *a = scratch((size_t)(batch * m * k) * sizeof *a), *b = scratch((size_t)(batch * k * n) * sizeof *b);
    te_tensor *left = te_reshape(operand(type, batch * m, k, false, a), TE_SHAPE(batch, m, k));
    te_tensor *right = te_reshape(operand(type, batch * k, n, _i % 2, b), TE_SHAPE(batch, k, n));
    te_tensor *result = te_relu(te_matmul(te_cast(left, sum_type), te_cast(right, sum_type)));
    expect_variant(result, "too small or shallow for tiles");
    double *expected = scratch(size_of(result) * sizeof *expected);
    for (int64_t i = 0; i < batch * m * n; i++) {
        for (int64_t j = 0; j < k; j++) expected[i] += a[i / n * k + j] * b[(i / n / m * k + j) * n + i % n];
        expected[i] = fmax(expected[i], 0);
    }
    EXPECT_ARRAY(result, size_of(result), expected);
}

// A software device has neither of these tiles.
TEST_EACH(the_oblong_tile_is_exact, 12) {
    if (on_cpu() || is_software()) return;
    static const product large[] = {{2064, 272, 2096, "64x128x16 tiles, vectors"},
                                    {2051, 259, 2087, "64x128x16 tiles, single"}};
    static const product flat[] = {{192, 272, 22000, nullptr}, {191, 259, 22001, nullptr}};
    if (_i < 8) {
        check_product(&large[_i / 4], TE_F32, _i % 4);
    } else if (supports(TE_F64)) {
        check_product(&large[_i % 2], TE_F64, _i % 4); // in pairs
        check_product(&flat[_i % 2], _i < 10 ? TE_F64 : TE_I64, _i % 4);
    }
}

TEST_EACH(the_largest_tile_is_exact, 4) {
    if (on_cpu() || is_software()) return;
    static const product large[] = {{3600, 272, 3472, "128x128x8 tiles, vectors"},
                                    {3587, 259, 3461, "128x128x8 tiles, single"}};
    check_product(&large[_i % 2], TE_F32, _i % 2 ? _i - 1 : _i + 1);
}

// The square tiles on tensor cores, with and without vectors and splits.
static const int matrix_products[] = {2, 3, 6, PLAIN_PRODUCTS, PLAIN_PRODUCTS + 1};
static const te_dtype matrix_types[] = {TE_F16, TE_BF16, TE_I8, TE_U8};

TEST_EACH(narrow_types_are_exact, COUNT(matrix_types) * COUNT(matrix_products)) {
    int number = matrix_products[_i / 4];
    if (number < PLAIN_PRODUCTS || strstr(te_describe(ctx), "tensor cores for"))
        check_product(&products[number], matrix_types[_i % 4], (_i + _i / 4) % 4);
}

// With and without vectors and splits. A GPU takes each in every layout.
static const product flat_products[] = {{16, 320, 208, ""}, {7, 301, 131, ""}, {16, 4112, 96, ""}, {13, 3001, 75, ""}};

TEST_EACH(narrow_types_with_few_rows_are_exact, COUNT(matrix_types) * COUNT(flat_products)) {
    for (int layout = 0; layout < 4; layout++)
        if (layout == (_i + _i / 4) % 4 || !is_software())
            check_product(&flat_products[_i / 4], matrix_types[_i % 4], layout);
}

// Two matrices by four, whose side is 8 on lavapipe and 8 or 16 on a GPU.
TEST_DEFINE(few_rows_get_the_flat_tile_on_tensor_cores, COUNT(flat_products), !on_cpu()) {
    const product *p = &flat_products[_i];
    te_tensor *left = stored_as(TE_F16, sample(TE_SHAPE(p->m, p->k), 1));
    te_tensor *result = te_matmul(left, stored_as(TE_F16, sample(TE_SHAPE(p->k, p->n), 2)));
    const char *plan = CAPTURE(EXPECT_OK(te_dump(result, out, TE_DUMP_PLAN)));
    if (strstr(plan, "on tensor cores"))
        EXPECT_TRUE(strstr(plan, "16x32x") || strstr(plan, "32x64x"));
    else
        EXPECT_CONTAINS(plan, "without tensor cores");
}

TEST_EACH(wide_types_are_exact, 8) {
    if (supports(TE_F64)) check_product(&products[_i], _i % 4 < 2 ? TE_F64 : TE_I64, _i % 4);
}

static const struct {
    int64_t lines, length;
    bool columns;
    const char *variant;
} lines[] = {{301, 13, false, "short rows held in registers"},
             {67, 127, false, "short rows held in registers"},
             {67, 787, false, "rows held in registers"},
             {67, 788, false, "rows held in registers, vectors of 4"},
             {5, 4100, false, "long rows held in registers, vectors of 4"},
             {3, 20011, false, "rows read again in each pass (slower)"},
             {301, 13, true, "short columns held in registers"},
             {67, 203, true, "columns held in registers"},
             {67, 777, true, "long columns held in registers"}};

TEST_TABLE(every_kind_of_line_is_centred_exactly, lines) {
    int64_t count = lines[_i].lines, length = lines[_i].length;
    bool columns = lines[_i].columns;
    te_tensor *x = sample(columns ? TE_SHAPE(length, count) : TE_SHAPE(count, length), 5);
    te_tensor *centred = te_sub(x, te_sum(x, TE_KEEP(columns ? 0 : 1)));
    expect_variant(centred, lines[_i].variant);
    double *values = values_of(x), *sums = scratch((size_t)count * sizeof *sums);
    for (int64_t i = 0; i < count * length; i++) sums[columns ? i % count : i / length] += values[i];
    for (int64_t i = 0; i < count * length; i++) values[i] -= sums[columns ? i % count : i / length];
    EXPECT_ARRAY(centred, (size_t)(count * length), values);
}

// A quotient is costly enough for the stores to wait until all are computed. The lines' peaks are powers of two.
TEST_TABLE(every_kind_of_line_is_scaled_exactly_in_place, lines) {
    int64_t count = lines[_i].lines, length = lines[_i].length;
    bool columns = lines[_i].columns;
    te_shape shape = columns ? TE_SHAPE(length, count) : TE_SHAPE(count, length);
    double *values = values_of(sample(shape, 5));
    for (int64_t line = 0; line < count; line++)
        values[columns ? line % length * count + line : line * length + line % length] = 64 << line % 5;
    te_tensor *x = tensor_of(TE_F32, shape, (size_t)(count * length), values);
    EXPECT_OK(te_assign(x, te_div(x, te_max(x, TE_KEEP(columns ? 0 : 1)))));
    for (int64_t i = 0; i < count * length; i++) values[i] /= 64 << (columns ? i % count : i / length) % 5;
    EXPECT_ARRAY(x, (size_t)(count * length), values);
}

static void expect_close(double actual, double expected, double tolerance) {
    if (actual == expected || (isnan(actual) && isnan(expected))) return;
    if (!(fabs(actual - expected) <= tolerance * fabs(expected) + FLT_MIN))
        FAIL("%.17g is not %.17g", actual, expected);
}

// Each row but the first has something that a running maximum could trip over.
static double *awkward_rows(int rows, int length) {
    double *values = values_of(sample(TE_SHAPE(rows, length), 7));
    for (int j = 0; j < length; j++) {
        values[length + j] = j / 128.0;
        values[2 * length + j] = -j / 64.0;
        values[3 * length + j] = j == length - 1 ? -500 : -INFINITY;
        values[4 * length + j] = -INFINITY;
        values[5 * length + j] = -FLT_MAX;
        values[6 * length + j] = j % 2 ? FLT_MAX : -FLT_MAX;
    }
    values[7 * length + 4321] = INFINITY;
    values[8 * length + 1234] = NAN;
    return values;
}

TEST_EACH(a_long_line_gives_its_maximum_and_its_weights_in_one_reading, 2) {
    enum { ROWS = 9, LENGTH = 20011 };
    te_dtype type = _i && supports(TE_F64) ? TE_F64 : TE_F32;
    double *values = awkward_rows(ROWS, LENGTH), tolerance = type == TE_F32 ? 2e-6 : 1e-13;
    te_tensor *x = tensor_of(type, TE_SHAPE(ROWS, LENGTH), ROWS * LENGTH, values);
    te_tensor *shares = te_softmax(x, 1), *logs = te_logsumexp(x, TE_AXES(1));
    expect_variant(shares, "rows with a running maximum, then read again");
    expect_variant(logs, "rows with a running maximum\n");
    const double *actual_shares = values_of(shares), *actual_logs = values_of(logs);
    for (int row = 0; row < ROWS; row++) {
        const double *line = values + row * LENGTH;
        double peak = -INFINITY, total = 0;
        for (int j = 0; j < LENGTH; j++) peak = fmax(peak, line[j]);
        for (int j = 0; j < LENGTH; j++) total += exp(line[j] - peak);
        expect_close(actual_logs[row], isinf(peak) ? peak : log(total) + peak, tolerance);
        for (int j = 0; j < LENGTH; j++)
            expect_close(actual_shares[row * LENGTH + j], exp(line[j] - peak) / total, tolerance);
    }
}

// The widths of two parts of a row of 160, the rest being padding before and after them.
static const struct {
    int64_t before, first, second;
    const char *variant;
} parts[] = {{0, 64, 96, "within aligned bounds"},
             {8, 100, 36, "within aligned bounds"},
             {8, 100, 35, "slower"},
             {6, 100, 36, "slower"},
             {8, 98, 38, "slower"}};

TEST_TABLE(parts_of_a_row_move_as_vectors_if_their_bounds_are_aligned, parts) {
    enum { ROWS = 7, COLUMNS = 160 };
    int64_t before = parts[_i].before, first = parts[_i].first, second = parts[_i].second;
    te_tensor *left = sample(TE_SHAPE(ROWS, COLUMNS), 1), *right = sample(TE_SHAPE(ROWS, COLUMNS), 2);
    te_tensor *pieces[] = {te_slice(left, 1, 0, first), te_neg(te_slice(right, 1, 4, 4 + second))};
    te_tensor *rows = te_add(te_pad(te_concat(2, pieces, 1), 1, before, COLUMNS - before - first - second, 9), left);
    expect_variant(rows, parts[_i].variant);
    const double *a = values_of(left), *b = values_of(right);
    double *expected = values_of(left);
    for (int64_t i = 0; i < ROWS * COLUMNS; i++) {
        int64_t j = i % COLUMNS - before;
        expected[i] += j < 0 || j >= first + second ? 9 : j < first ? a[i - before] : -b[i - before - first + 4];
    }
    EXPECT_ARRAY(rows, ROWS * COLUMNS, expected);
}

// In 32 bits the far side of this padding would wrap around into the tensor.
TEST(a_bound_beyond_32_bits_holds) {
    te_tensor *padded = te_pad(sample(TE_SHAPE(8), 1), 0, INT64_C(1) << 32, 0, 7);
    EXPECT(te_slice(padded, 0, 0, 4), 7, 7, 7, 7);
}

static const struct {
    int64_t rows, windows, step;
    const char *variant;
} windows[] = {{1, 20001, 2, "to an invocation, 4 elements of a row"},
               {67, 381, 1, "to an invocation, 4 elements of a row"},
               {367, 55, 2, "to an invocation, 4 elements of a row"},
               {2003, 11, 2, "to an invocation, single elements"},
               {2003, 12, 1, "to an invocation, single elements"}};

TEST_TABLE(many_short_windows_stay_with_one_invocation, windows) {
    int64_t count = windows[_i].windows, step = windows[_i].step, length = step * (count - 1) + 3;
    te_tensor *x = sample(TE_SHAPE(windows[_i].rows, length), 3), *sums = te_sum(te_window(x, 1, 3, step), TE_AXES(2));
    expect_variant(sums, windows[_i].variant);
    double *values = values_of(x);
    for (int64_t i = 0; i < windows[_i].rows * count; i++) {
        const double *first = values + i / count * length + i % count * step;
        values[i] = first[0] + first[1] + first[2];
    }
    EXPECT_ARRAY(sums, size_of(sums), values);
}

// Two batches of points, the last stack of which is partial, against centres that the batch shares or has for itself.
TEST_EACH(pairs_of_points_share_their_loads, 2) {
    enum { BATCH = 2, POINTS = 803, CENTRES = 13, WIDTH = 7 };
    te_tensor *x = sample(TE_SHAPE(BATCH, POINTS, 1, WIDTH), 1), *c = sample(TE_SHAPE(1 + _i, 1, CENTRES, WIDTH), 2);
    te_tensor *distances = te_sum(te_abs(te_sub(x, c)), TE_AXES(3));
    expect_variant(distances, "stacks of rows that share their loads");
    const double *points = values_of(x), *centres = values_of(c);
    double *expected = scratch(size_of(distances) * sizeof *expected);
    for (int i = 0; i < BATCH * POINTS * CENTRES; i++) {
        int point = i / CENTRES, centre = _i * (point / POINTS) * CENTRES + i % CENTRES;
        for (int j = 0; j < WIDTH; j++) expected[i] += fabs(points[point * WIDTH + j] - centres[centre * WIDTH + j]);
    }
    EXPECT_ARRAY(distances, size_of(distances), expected);
}

TEST(long_rows_that_are_not_aligned_are_mapped_four_elements_at_once) {
    enum { ROWS = 5, COLUMNS = 245 };
    te_tensor *x = sample(TE_SHAPE(ROWS, COLUMNS), 1), *bias = sample(TE_SHAPE(COLUMNS), 2), *sums = te_add(x, bias);
    expect_variant(sums, "4 elements of a row");
    double *values = values_of(x);
    const double *biases = values_of(bias);
    for (int i = 0; i < ROWS * COLUMNS; i++) values[i] += biases[i % COLUMNS];
    EXPECT_ARRAY(sums, ROWS * COLUMNS, values);
}

TEST(many_short_columns_move_as_vectors) {
    enum { COLUMNS = 20004 };
    te_tensor *x = sample(TE_SHAPE(3, COLUMNS), 3), *sums = te_sum(x, TE_AXES(0));
    expect_variant(sums, "to an invocation, vectors of 4");
    double *values = values_of(x);
    for (int i = 0; i < COLUMNS; i++) values[i] += values[COLUMNS + i] + values[2 * COLUMNS + i];
    EXPECT_ARRAY(sums, COLUMNS, values);
}

TEST_EACH(short_columns_store_their_terms_beside_their_sums, 2) {
    int64_t columns = 20004 + _i;
    te_tensor *x = sample(TE_SHAPE(3, columns), 3), *squares = te_square(x), *sums = te_sum(squares, TE_AXES(0));
    double *values = values_of(x);
    int64_t launches = te_stat(ctx, TE_STAT_LAUNCHES);
    EXPECT_OK(te_eval_many(2, (te_tensor *[]){squares, sums}));
    ck_assert_int_eq(te_stat(ctx, TE_STAT_LAUNCHES), launches + 1);
    for (int64_t i = 0; i < 3 * columns; i++) values[i] *= values[i];
    EXPECT_ARRAY(squares, size_of(squares), values);
    for (int64_t i = 0; i < columns; i++) values[i] += values[columns + i] + values[2 * columns + i];
    EXPECT_ARRAY(sums, size_of(sums), values);
}

// Five targets make runs that cross chunks, and the rest runs of one or none.
TEST(rows_that_share_their_targets_are_added_in_packs) {
    enum { TARGETS = 900, ROWS = 1301, WIDTH = 131 };
    double *targets = scratch(ROWS * sizeof *targets);
    for (int i = 0; i < ROWS; i++) targets[i] = i % 2 ? i % 5 : i * 7 % TARGETS;
    te_tensor *table = sample(TE_SHAPE(TARGETS, WIDTH), 1), *rows = sample(TE_SHAPE(ROWS, WIDTH), 2);
    te_tensor *added = te_index_add(table, tensor_of(TE_I64, TE_SHAPE(ROWS), ROWS, targets), rows, 0);
    expect_variant(added, "4 lines at once");
    double *expected = values_of(table);
    const double *values = values_of(rows);
    for (int i = 0; i < ROWS * WIDTH; i++) expected[(int)targets[i / WIDTH] * WIDTH + i % WIDTH] += values[i];
    EXPECT_ARRAY(added, TARGETS * WIDTH, expected);
}

TEST(softmax_of_any_shape_needs_at_most_five_variants) {
    reopen();
    for (int64_t i = 0; i < 500; i++) {
        EXPECT_OK(te_scope_begin(ctx));
        EXPECT_OK(te_eval(te_softmax(filled(TE_SHAPE(2 + i % 7, 2 + i * i / 11), 1), -1)));
        EXPECT_OK(te_scope_end(ctx));
    }
    ck_assert_int_le(kernels_loaded(), 5);
}
