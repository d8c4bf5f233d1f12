// Each variant of the skeletons, reached by its sizes and held to exact results.
#include "support/test.h"

static void expect_variant(te_tensor *t, const char *words) {
    if (!on_cpu()) EXPECT_CONTAINS(CAPTURE(EXPECT_OK(te_dump(t, out, TE_DUMP_PLAN))), words);
}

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
    for (int64_t i = 0; i<p->m * p->n; i += p->m * p->n> 100000 ? 37 : 1) {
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
    {2064, 272, 2032, "tiles, vectors"},         {2051, 259, 2047, "tiles, single"}};

enum { PLAIN_PRODUCTS = 8 }; // the rest are for tensor cores

TEST_EACH(every_tile_is_exact_in_every_layout, 4 * PLAIN_PRODUCTS) { check_product(&products[_i / 4], TE_F32, _i % 4); }

// A software device has no such tiles.
TEST_EACH(the_largest_tile_is_exact, 4) {
    if (on_cpu() || strstr(te_describe(ctx), "software")) return;
    static const product large[] = {{3600, 272, 3472, "tiles, vectors"}, {3587, 259, 3461, "tiles, single"}};
    check_product(&large[_i % 2], TE_F32, _i % 2 ? _i - 1 : _i + 1);
}

// Both sizes of tile on tensor cores, with and without vectors and splits.
static const int matrix_products[] = {2, 3, 6, 8, 9};
static const te_dtype matrix_types[] = {TE_F16, TE_BF16, TE_I8, TE_U8};

TEST_EACH(narrow_types_are_exact, COUNT(matrix_types) * COUNT(matrix_products)) {
    int number = matrix_products[_i / 4];
    if (number < PLAIN_PRODUCTS || strstr(te_describe(ctx), "tensor cores for"))
        check_product(&products[number], matrix_types[_i % 4], (_i + _i / 4) % 4);
}

TEST_EACH(wide_types_are_exact, 8) {
    if (supports(TE_F64)) check_product(&products[_i], _i % 4 < 2 ? TE_F64 : TE_I64, _i % 4);
}

static const struct {
    int64_t lines, length;
    bool columns;
    const char *variant;
} lines[] = {{301, 13, false, "short rows held in registers"},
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

TEST(many_short_windows_take_one_invocation_each) {
    enum { WINDOWS = 20001 };
    te_tensor *x = sample(TE_SHAPE(2 * WINDOWS + 1), 3), *sums = te_sum(te_window(x, 0, 3, 2), TE_AXES(1));
    expect_variant(sums, "one invocation a line");
    double *values = values_of(x);
    for (int i = 0; i < WINDOWS; i++) values[i] = values[2 * i] + values[2 * i + 1] + values[2 * i + 2];
    EXPECT_ARRAY(sums, WINDOWS, values);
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
