// Matmul of every type and layout equals the oracle exactly. The data comes from the grid, on which no order of
// summation rounds, and the sizes are unequal and end in partial tiles.
#include "oracle/oracle.h"
#include "support/test.h"

// One tensor, as the library and as the oracle have it.
typedef struct {
    te_tensor *actual;
    oracle_ref expected;
} twin;

#define BOTH(op, x, ...) ((twin){te_##op((x).actual, __VA_ARGS__), oracle_##op((x).expected, __VA_ARGS__)})

typedef enum { ROW_MAJOR, COLUMN_MAJOR, STRIDED, LAYOUTS } layout;

typedef struct {
    int64_t rows, depth, columns;
} extents;

static twin sampled(te_dtype type, te_shape shape) {
    static uint64_t seed;
    oracle_ref x = oracle_sample(type, shape, (oracle_recipe){.flavor = ORACLE_GRID, .seed = ++seed});
    return (twin){te_from_host(ctx, type, shape, oracle_to_host(x)), x};
}

// A strided matrix starts at an odd offset, runs backwards through its rows and skips every other column.
static twin matrix(te_dtype type, layout order, int64_t rows, int64_t columns) {
    if (order == ROW_MAJOR) return sampled(type, TE_SHAPE(rows, columns));
    twin x = sampled(type, order == STRIDED ? TE_SHAPE(rows, 2 * columns + 1) : TE_SHAPE(columns, rows));
    if (order == COLUMN_MAJOR) return BOTH(permute, x, TE_AXES(1, 0));
    x = BOTH(flip, x, 0);
    return BOTH(slice_by, x, 1, 1, INT64_MAX, 2);
}

static void expect_product(twin a, twin b) {
    oracle_ref expected = oracle_matmul(a.expected, b.expected);
    te_tensor *product = te_matmul(a.actual, b.actual);
    EXPECT_TYPE(product, expected->type);
    ck_assert(oracle_same_shape(te_shape_of(product), expected->shape));
    void *actual = scratch(oracle_bytes(expected));
    EXPECT_OK(te_read(product, actual, oracle_bytes(expected)));
    oracle_tally tally = {};
    const char *mismatch = oracle_compare(expected, actual, &tally);
    if (mismatch) FAIL("%s x %s: %s", type_name(a.expected->type), type_name(b.expected->type), mismatch);
    ck_assert_int_eq(tally.exact, expected->count);
    oracle_free_all();
}

static void expect_product_of(te_dtype a, layout a_order, te_dtype b, layout b_order, extents size) {
    if (!supports(a) || !supports(b)) return;
    twin left = matrix(a, a_order, size.rows, size.depth);
    expect_product(left, matrix(b, b_order, size.depth, size.columns));
}

// A long sum of bools is true whatever was summed, so theirs is short.
TEST_EACH(every_type_and_layout, TYPE_COUNT * LAYOUTS * LAYOUTS) {
    te_dtype type = (te_dtype)(_i / (LAYOUTS * LAYOUTS));
    extents size = {259, type == TE_BOOL ? 3 : 37, 277};
    expect_product_of(type, (layout)(_i / LAYOUTS % LAYOUTS), type, (layout)(_i % LAYOUTS), size);
}

static const extents shapes[] = {{131, 523, 67}, {3, 5, 7}, {1, 1031, 263}, {263, 1031, 1}, {5, 9001, 3}, {521, 1, 35}};

TEST_EACH(deep_thin_and_small_products, TYPE_COUNT) {
    for (size_t i = 0; i < COUNT(shapes); i++) {
        expect_product_of((te_dtype)_i, ROW_MAJOR, (te_dtype)_i, i % 2 ? COLUMN_MAJOR : ROW_MAJOR, shapes[i]);
    }
}

static const te_dtype pairs[][2] = {{TE_I8, TE_U8},    {TE_F16, TE_BF16}, {TE_F32, TE_I8},
                                    {TE_BOOL, TE_F16}, {TE_I32, TE_I64},  {TE_F64, TE_F32}};

TEST_TABLE(mixed_types, pairs) {
    expect_product_of(pairs[_i][0], ROW_MAJOR, pairs[_i][1], COLUMN_MAJOR, (extents){133, 71, 149});
}

static const te_shape batches[][2] = {{{3, {3, 67, 35}}, {3, {3, 35, 131}}}, {{3, {3, 67, 35}}, {2, {35, 131}}},
                                      {{2, {67, 35}}, {3, {3, 35, 131}}},    {{4, {2, 1, 67, 35}}, {3, {3, 35, 41}}},
                                      {{1, {35}}, {3, {3, 35, 131}}},        {{3, {3, 67, 35}}, {1, {35}}}};

TEST_TABLE(batches_broadcast, batches) {
    te_dtype type = _i % 2 ? TE_F16 : TE_F32;
    twin left = sampled(type, batches[_i][0]);
    expect_product(left, sampled(type, batches[_i][1]));
}
