// Each way in which the CPU back end cuts a kernel, reached by its sizes. Every one must be exact, and give the same
// bits on any number of threads.
#include "support/test.h"

typedef te_tensor *formula(te_tensor *a, te_tensor *b);

static te_tensor *noise(te_shape shape, int seed) { return stored(te_normal(ctx, TE_F32, shape, seed)); }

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
} products[] = {{"split by depth", 1, 23, 13001, 19}, {"streamed", 1, 5, 301, 2200},
                {"prefetched", 1, 29, 1100, 1031},    {"several blocks each way", 1, 131, 801, 523},
                {"tall and narrow", 1, 3001, 101, 5}, {"batched", 61, 31, 67, 45},
                {"as a reduction", 1001, 3, 4, 5}};

TEST_TABLE(products_are_exact_and_repeat, products) {
    name_case("%s", products[_i].name);
    int64_t batch = products[_i].batch, rows = products[_i].rows, depth = products[_i].depth,
            columns = products[_i].columns;
    te_shape left = TE_SHAPE(batch, rows, depth), right = TE_SHAPE(batch, depth, columns);
    expect_same_on_any_threads(product, noise(left, 1), noise(right, 2));
    te_tensor *a = sample(left, 3), *b = sample(right, 4);
    expect_product(te_matmul(a, b), a, b);
    a = te_transpose(sample(TE_SHAPE(batch, depth, rows), 5));
    b = te_transpose(sample(TE_SHAPE(batch, columns, depth), 6));
    expect_product(te_matmul(a, b), a, b);
}

TEST_EACH(a_product_over_windows_is_exact, 2) {
    int64_t step = _i + 1;
    te_tensor *filters = sample(TE_SHAPE(20, 7, 3, 3), 1);
    te_tensor *windows = te_window(te_window(sample(TE_SHAPE(7, 41, 75), 2), 1, 3, step), 2, 3, step);
    te_tensor *result = te_einsum("fcij,cyxij->fyx", TENSORS(filters, windows));
    expect_variant(result, "one operand computed while packing");
    te_tensor *patches = stored(te_copy(te_permute(windows, TE_AXES(0, 3, 4, 1, 2))));
    expect_product(result, te_reshape(filters, TE_SHAPE(1, 20, 63)), te_reshape(patches, TE_SHAPE(1, 63, -1)));
}

static const struct {
    int64_t rows, columns;
    int axis;
    const char *variant; // with 8 lanes or more
} lines[] = {{3, 200003, 1, "lanes along lines"}, {5003, 131, 1, "lanes along lines"},
             {50021, 3, 1, "lanes across lines"}, {20011, 6, 1, "lanes across lines"},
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

TEST_EACH(every_other_element_is_read_up_to_the_last, 17) {
    int taken = 48 + _i, width = 2 * taken - 1;
    te_tensor *x = sample(TE_SHAPE(67, width), 1);
    const double *values = values_of(x);
    double *expected = scratch(67 * (size_t)taken * sizeof *expected);
    for (int row = 0; row < 67; row++)
        for (int i = 0; i < taken; i++) expected[row * taken + i] = values[row * width + 2 * i] + 1;
    EXPECT_ARRAY(te_add(te_slice_by(x, 1, 0, width, 2), 1), 67 * (size_t)taken, expected);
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

// Two far keys leave all the others tied in their leading bits.
TEST(keys_that_differ_only_in_low_bits_are_sorted) {
    enum { LENGTH = 5003 };
    static int64_t keys[LENGTH];
    for (int64_t i = 0; i < LENGTH; i++) keys[i] = i * 7919 % 61 + (i % 3 << 36);
    keys[17] = INT64_MAX;
    keys[4000] = INT64_MIN;
    const double *order = values_of(te_argsort(te_from_host(ctx, TE_I64, TE_SHAPE(LENGTH), keys), 0));
    for (int i = 1; i < LENGTH; i++) {
        int64_t before = keys[(int)order[i - 1]], here = keys[(int)order[i]];
        EXPECT_TRUE(before < here || (before == here && order[i - 1] < order[i]));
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
