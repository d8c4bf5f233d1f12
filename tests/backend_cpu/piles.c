// Scatters of rows into large tables, which are first dealt into piles by their targets.
#include "schedules.h"

static const char *const PILED = "in piles";

// Hands that are full, partly full and single; and piles with one term, with none, and with more than a list holds.
static const struct {
    te_dtype type;
    int64_t targets, terms, width, period;
} tables[] = {{TE_F32, 33001, 40960, 65, 33001},
              {TE_F64, 4099, 8193, 257, 3},
              {TE_I32, 9001, 2303, 1001, 9001},
              {TE_F32, 11, 9, 262144, 11},
              {TE_U8, 30011, 30012, 300, 1009}};

// Some count from the end.
static te_tensor *targets_for(int64_t terms, int64_t period, int64_t count) {
    te_tensor *squares = te_mod(te_square(te_arange(ctx, TE_I64, terms)), period);
    return stored(te_sub(squares, te_mul(te_mod(te_arange(ctx, TE_I64, terms), 2), count)));
}

static te_tensor *pattern(te_dtype type, int64_t rows, int64_t width) {
    return stored_as(type, te_mod(te_reshape(te_arange(ctx, TE_I32, rows * width), TE_SHAPE(rows, width)), 101));
}

TEST_TABLE(each_row_reaches_its_target_in_order, tables) {
    te_dtype type = tables[_i].type;
    int64_t count = tables[_i].targets, length = tables[_i].terms, width = tables[_i].width;
    te_tensor *table = pattern(type, count, width), *terms = pattern(type, length, width);
    te_tensor *index = targets_for(length, tables[_i].period, count);
    double *sums = values_of(table), *latest = values_of(table);
    for (int64_t i = 0; i < length * width; i++) {
        int64_t at = i / width * (i / width) % tables[_i].period * width + i % width;
        sums[at] += latest[at] = (double)(i % 101);
        if (type == TE_U8) sums[at] = fmod(sums[at], 256);
    }
    expect_variant(te_index_add(table, index, terms, 0), PILED);
    EXPECT_ARRAY(te_index_add(table, index, terms, 0), size_of(table), sums);
    EXPECT_OK(te_set(ctx, TE_OPT_THREADS, 7));
    expect_variant(te_index_set(table, index, terms, 0), PILED);
    EXPECT_ARRAY(te_index_set(table, index, terms, 0), size_of(table), latest);
}

// As a graph's edges pass messages. Its lists end at pages that may not be touched.
TEST(piled_terms_may_be_gathered_and_scaled) {
    enum { NODES = 30011, EDGES = 35003, WIDTH = 72 };
    te_tensor *features = pattern(TE_F32, NODES, WIDTH), *counts = te_arange(ctx, TE_I64, EDGES);
    te_tensor *from = wrapped_like(counts, TE_I64, true), *to = wrapped_like(counts, TE_I64, true);
    EXPECT_OK(te_assign(from, te_mod(te_mul(counts, 7), NODES)));
    EXPECT_OK(te_assign(to, te_mod(te_square(counts), NODES)));
    te_tensor *weights = te_unsqueeze(te_cast(te_mod(counts, 3), TE_F32), 1);
    te_tensor *result = te_index_add(features, to, te_mul(te_take(features, from, 0), weights), 0);
    expect_variant(result, PILED);
    double *expected = values_of(features);
    for (int64_t edge = 0; edge < EDGES; edge++)
        for (int64_t k = 0; k < WIDTH; k++)
            expected[edge * edge % NODES * WIDTH + k] += (double)((edge * 7 % NODES * WIDTH + k) % 101 * (edge % 3));
    EXPECT_ARRAY(result, size_of(result), expected);
}

TEST(a_stray_index_among_piled_ones_is_reported_and_skipped) {
    enum { ROWS = 9001, WIDTH = 256, STRAY = 8500 };
    te_tensor *counts = te_arange(ctx, TE_I64, ROWS), *table = stored(te_zeros(ctx, TE_F32, TE_SHAPE(ROWS, WIDTH)));
    te_tensor *index = stored(te_where(te_eq(counts, STRAY), ROWS, counts));
    te_tensor *result = te_index_add(table, index, filled(TE_SHAPE(ROWS, WIDTH), 1), 0);
    expect_variant(result, PILED);
    EXPECT_OK(te_eval(result));
    EXPECT_FAILS(te_sync(ctx), TE_ERR_ARGUMENT, "out of range");
    EXPECT(te_sum(result, TE_ALL), (ROWS - 1) * WIDTH);
    EXPECT(te_max(te_slice(result, 0, STRAY, STRAY + 1), TE_ALL), 0);
}
