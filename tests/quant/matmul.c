// Quantized products against the oracle, on data for which they are exact.
#include "oracle/oracle.h"
#include "reference.h"

static const scheme schemes[] = {
    {"int8 by row", TE_INT8, TE_PER_ROW}, {"int8 by 32", TE_INT8, 32},          {"int4", TE_INT4, 32},
    {"ternary", TE_TERNARY, TE_PER_ROW},  {"e4m3", TE_FP8_E4M3, TE_PER_TENSOR}, {"e5m2", TE_FP8_E5M2, TE_PER_ROW},
    {"mxfp4", TE_MXFP4, TE_MXFP4_BLOCK},  {"nvfp4", TE_NVFP4, TE_NVFP4_BLOCK},
};
enum { INT8, INT8_BLOCKS, INT4, TERNARY };

static te_tensor *multiply(te_tensor *x, te_quantized w, bool transposed) {
    return transposed ? te_quantized_matmul_transposed(x, w) : te_quantized_matmul(x, w);
}

// `batch` is the shape of x without its last axis.
static void expect_product(scheme s, te_dtype type, te_shape batch, int64_t rows, int64_t columns, bool transposed) {
    name_case("%s, %s x of rank %d, %s", s.name, type_name(type), batch.rank + 1, transposed ? "transposed" : "plain");
    weights w = random_weights(s, rows, columns);
    batch.dim[batch.rank++] = transposed ? columns : rows;
    oracle_ref x = oracle_sample(type, batch, (oracle_recipe){ORACLE_GRID, .seed = 7});
    oracle_ref matrix = oracle_from_host(TE_F64, TE_SHAPE(rows, columns), w.values);
    oracle_ref exact = oracle_matmul(oracle_cast(x, TE_F64), transposed ? oracle_transpose(matrix) : matrix);
    oracle_ref expected = oracle_cast(exact, is_float(type) ? type : TE_F32);
    te_tensor *y = multiply(te_from_host(ctx, type, batch, oracle_to_host(x)), w.q, transposed);
    EXPECT_TYPE(y, expected->type);
    EXPECT_TRUE(oracle_same_shape(te_shape_of(y), expected->shape));
    void *data = scratch(oracle_bytes(expected));
    EXPECT_OK(te_read(y, data, oracle_bytes(expected)));
    oracle_tally tally = {};
    const char *difference = oracle_compare(expected, data, &tally);
    if (difference) FAIL("%s", difference);
    EXPECT_EQUAL(tally.exact, expected->count);
    oracle_free_all();
}

// Each case compiles kernels of its own, so the usual run takes every format and every path, but not every pair.
static bool tries_every_case() { return getenv("EVERY_CASE") != nullptr; }

static bool tries(int i, bool is_vector, bool transposed) {
    if (tries_every_case() || i == INT4) return true;
    return transposed ? is_vector || i == INT8 || i == TERNARY : i == (is_vector ? INT8 : TERNARY);
}

// The sizes fill no block, word, vector or tile.
TEST_TABLE(a_vector_gives_the_exact_product, schemes) {
    expect_product(schemes[_i], TE_F32, TE_SCALAR, 37, 2331, true);
    if (tries(_i, true, false)) expect_product(schemes[_i], TE_F32, TE_SCALAR, 301, 555, false);
}

TEST(a_matrix_gives_the_exact_product) {
    for (int i = 0; i < (int)COUNT(schemes); i++) {
        if (tries(i, false, true)) expect_product(schemes[i], TE_F32, TE_SHAPE(2, 5), 70, 203, true);
        if (tries(i, false, false)) expect_product(schemes[i], TE_F32, TE_SHAPE(7), 70, 203, false);
    }
}

TEST(rows_of_whole_words_give_the_exact_product) {
    for (int i = 0; i < (int)COUNT(schemes); i++)
        if (tries(i, false, false)) expect_product(schemes[i], TE_F32, TE_SHAPE(1), 130, 2048, true);
}

TEST(other_activations_give_the_exact_product) {
    expect_product(schemes[INT8], TE_I8, TE_SHAPE(7), 70, 203, true);
    expect_product(schemes[TERNARY], TE_I8, TE_SCALAR, 70, 203, true);
    expect_product(schemes[INT4], TE_I8, TE_SCALAR, 37, 2331, true);
    expect_product(schemes[INT8], TE_F16, TE_SCALAR, 70, 203, true);
    if (!tries_every_case()) return;
    expect_product(schemes[INT4], TE_I8, TE_SHAPE(7), 70, 203, false);
    expect_product((scheme){"int4", TE_INT4, TE_PER_TENSOR}, TE_U8, TE_SHAPE(7), 70, 203, false);
    expect_product((scheme){"ternary", TE_TERNARY, 48}, TE_F32, TE_SCALAR, 70, 203, true);
    expect_product((scheme){"ternary", TE_TERNARY, 48}, TE_I8, TE_SCALAR, 70, 203, true);
    expect_product((scheme){"int4", TE_INT4, TE_PER_TENSOR}, TE_I8, TE_SHAPE(1), 1, 3, true);
    expect_product(schemes[TERNARY], TE_U8, TE_SCALAR, 70, 203, true);
    expect_product(schemes[INT4], TE_BF16, TE_SHAPE(7), 70, 203, true);
    if (supports(TE_F64)) expect_product(schemes[INT4], TE_F64, TE_SCALAR, 70, 555, true);
}

// The sum is odd and above 2^24, so f32 cannot hold it.
TEST_EACH(integers_are_summed_in_i32, 2) {
    enum { LENGTH = 4099 };
    int8_t *data = memset(scratch((size_t)2 * LENGTH), 127, (size_t)2 * LENGTH);
    te_quantized w = {TE_INT8, TE_PER_ROW, LENGTH, .codes = te_from_host(ctx, TE_I8, TE_SHAPE(2, LENGTH), data)};
    te_tensor *y = te_quantized_matmul_transposed(te_slice(w.codes, 0, 0, _i + 1), w);
    EXPECT_TYPE(y, TE_I32);
    EXPECT_TILED(y, 2 * (_i + 1), 127 * 127 * LENGTH);
}

// The first rows each repeat one code, and take every code in turn; the others are random. The vector begins with a
// run of each extreme, and then has every byte.
TEST_EACH(packed_integers_meet_every_byte_exactly, 2) {
    enum { ROWS = 21, COLUMNS = 1003, CONSTANT_ROWS = 16, RUN = 320 };
    const int half = _i ? 2 : 8;
    int8_t *codes = scratch((size_t)ROWS * COLUMNS), x[COLUMNS];
    double sums[ROWS] = {};
    uint64_t state = 1;
    for (int column = 0; column < COLUMNS; column++)
        x[column] = (int8_t)(column < RUN ? -128 : column < 2 * RUN ? 127 : column % 256 - 128);
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        int row = i / COLUMNS, drawn = row < CONSTANT_ROWS ? row : (int)(oracle_random(&state) % 16);
        codes[i] = (int8_t)(drawn % (2 * half) - half);
        sums[row] += codes[i] * x[i % COLUMNS];
    }
    te_quantized w = te_pack(te_from_host(ctx, TE_I8, TE_SHAPE(ROWS, COLUMNS), codes), nullptr,
                             _i ? TE_TERNARY : TE_INT4, TE_PER_ROW);
    EXPECT_OK(te_quantized_eval(w));
    te_tensor *y = te_quantized_matmul_transposed(te_from_host(ctx, TE_I8, TE_SHAPE(COLUMNS), x), w);
    EXPECT_TYPE(y, TE_I32);
    EXPECT_CONTAINS(CAPTURE(EXPECT_OK(te_dump(y, out, TE_DUMP_PLAN))), _i ? "dot_int2" : "dot_int4");
    EXPECT_ARRAY(y, ROWS, sums);
}

// The sizes are those above, so that nothing more is compiled. Even a copy in bytes would exceed the limit.
TEST(no_copy_of_the_weights_is_stored) {
    const int64_t sizes[][3] = {{1, 301, 555}, {1, 37, 2331}, {2, 70, 203}, {2, 70, 203}};
    for (size_t i = 0; i < COUNT(sizes) * COUNT(schemes); i++) {
        const int64_t *n = sizes[i % COUNT(sizes)];
        bool transposed = i % 2;
        if (!tries((int)(i / COUNT(sizes)), n[0] == 1, transposed)) continue;
        name_case("%s, case %zu", schemes[i / COUNT(sizes)].name, i % COUNT(sizes));
        weights w = random_weights(schemes[i / COUNT(sizes)], n[1], n[2]);
        te_tensor *y = multiply(sample(TE_SHAPE(n[0], n[transposed ? 2 : 1]), 1), w.q, transposed);
        EXPECT_OK(te_set(ctx, TE_OPT_MEMORY_LIMIT, statistic(TE_STAT_BYTES_LIVE) + n[1] * n[2] / 2));
        EXPECT_AT_MOST(launches_of(y), 3);
        EXPECT_OK(te_set(ctx, TE_OPT_MEMORY_LIMIT, 0));
    }
}

TEST(gradients_reach_the_scales_from_a_vector_of_bytes) {
    enum { ROWS = 3, COLUMNS = 64 };
    weights w = random_weights(schemes[INT4], ROWS, COLUMNS);
    te_tensor *x = te_cast(te_sub(te_arange(ctx, TE_I32, COLUMNS), 20), TE_I8), *gradient;
    EXPECT_OK(te_grad(te_sum(te_quantized_matmul_transposed(x, w.q), TE_ALL), 1, &w.q.scales, &gradient));
    double by_scale[2 * ROWS] = {};
    for (int at = 0; at < ROWS * COLUMNS; at++) by_scale[at / 32] += w.codes[at] * (at % COLUMNS - 20);
    EXPECT_ARRAY(gradient, COUNT(by_scale), by_scale);
}

TEST_EACH(gradients_reach_the_activations_and_the_scales, 1 + tries_every_case()) {
    enum { ROWS = 3, COLUMNS = 64 };
    weights w = random_weights(schemes[INT4], ROWS, COLUMNS);
    te_tensor *x = sample(TE_SHAPE(_i + 1, COLUMNS), 1), *wrt[] = {x, w.q.scales}, *gradients[2];
    EXPECT_OK(te_grad(te_sum(te_quantized_matmul_transposed(x, w.q), TE_ALL), 2, wrt, gradients));
    const double *activations = values_of(x);
    double by_x[2 * COLUMNS] = {}, by_scale[2 * ROWS] = {};
    for (size_t i = 0; i < size_of(x); i++) {
        for (size_t at = i % COLUMNS; at < (size_t)ROWS * COLUMNS; at += COLUMNS) {
            by_x[i] += w.values[at];
            by_scale[at / 32] += w.codes[at] * activations[i];
        }
    }
    EXPECT_ARRAY(gradients[0], size_of(x), by_x);
    EXPECT_ARRAY(gradients[1], COUNT(by_scale), by_scale);
}
