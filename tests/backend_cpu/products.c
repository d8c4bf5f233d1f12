// Each way in which the CPU back end cuts a contraction, reached by its sizes.
#include "schedules.h"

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
                {"deep, of narrow rows", 1, 13, 70001, 13},
                {"the same in tiles of eight rows", 1, 16, 70001, 7},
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

static const int64_t small_matrices[][2] = {{2, 2}, {3, 3}, {4, 4}, {3, 4}, {4, 3}, {2, 3}, {8, 2}, {5, 6}};

TEST_TABLE(many_rows_meet_a_small_matrix, small_matrices) {
    enum { ROWS = 4133 };
    int64_t depth = small_matrices[_i][0], columns = small_matrices[_i][1];
    te_tensor *a = sample(TE_SHAPE(2, ROWS, depth), 1), *b = sample(TE_SHAPE(2, depth, columns), 2);
    expect_variant(te_matmul(a, b), "products with a matrix");
    expect_product(te_matmul(a, b), a, b);
    te_tensor *planes = te_transpose(sample(TE_SHAPE(2, depth, ROWS), 3));
    expect_product(te_matmul(planes, b), planes, b);
    te_tensor *wider = te_slice(sample(TE_SHAPE(2, ROWS, depth + 1), 4), 2, 1, depth + 1);
    expect_product(te_matmul(wider, b), wider, b);
}

static const te_dtype point_types[] = {TE_F32, TE_F64, TE_BF16, TE_I32, TE_I8};

static te_tensor *moved_points(te_tensor *points, te_tensor *matrix) {
    return te_relu(te_add(te_matmul(te_neg(points), matrix), te_slice(matrix, 0, 0, 1)));
}

// Few rows run in register tiles, which sum in the same order.
TEST_TABLE(points_move_alike_however_many_they_are, point_types) {
    enum { ROWS = 4133, FEW = 100 };
    te_dtype type = point_types[_i];
    te_tensor *given = te_mul(noise(TE_SHAPE(ROWS, 3), 1), 4),
              *matrix = stored_as(type, te_mul(noise(TE_SHAPE(3, 3), 2), 4));
    te_tensor *points = wrapped_like(given, type, true);
    EXPECT_OK(te_assign(points, given));
    te_tensor *all = stored(moved_points(points, matrix));
    for (int64_t first = 0; first < ROWS; first += FEW)
        EXPECT_SAME(te_slice(all, 0, first, first + FEW),
                    moved_points(te_slice(points, 0, first, first + FEW), matrix));
    EXPECT_OK(te_assign(points, moved_points(points, matrix)));
    EXPECT_SAME(points, te_cast(all, type));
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
