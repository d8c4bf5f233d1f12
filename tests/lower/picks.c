// Gathers of computed tensors. A few picks are computed where they are read, and many read a stored tensor.
#include "support/test.h"

enum { ROWS = 301, WIDTH = 37 };

typedef te_tensor *function(te_tensor *x);

static te_tensor *bent(te_tensor *x) { return te_tanh(x); }
static te_tensor *rows_of(te_tensor *x) { return te_take(x, stored(te_flip(te_arange(ctx, TE_I32, ROWS), 0)), 0); }
static te_tensor *totals(te_tensor *x) { return te_sum(te_square(x), TE_AXES(1)); }
static te_tensor *below_peak(te_tensor *x) { return te_sub(x, te_max(x, TE_KEEP(1))); }
static te_tensor *soft(te_tensor *x) { return te_softmax(x, 1); }
static function *const functions[] = {bent, rows_of, totals, below_peak, soft};

// With repeats, and some from the end.
static te_tensor *picks(int64_t count) {
    return stored(te_sub(te_mod(te_mul(te_arange(ctx, TE_I64, count), 43), 2 * ROWS), ROWS));
}

TEST_TABLE(only_many_picks_store_what_they_pick_from, functions) {
    te_tensor *x = sample(TE_SHAPE(ROWS, WIDTH), 1), *all = stored(functions[_i](x));
    for (int64_t count = 50; count <= 5000; count *= 100) {
        name_case("%d picks", (int)count);
        te_tensor *rows = picks(count), *expected = te_take(all, rows, 0), *result = te_take(functions[_i](x), rows, 0);
        EXPECT_EQUAL(launches_of(result), count < ROWS ? 1 : 2);
        EXPECT_ARRAY_NEAR(result, functions[_i] == soft ? 1e-6 : 0, size_of(expected), values_of(expected));
    }
}

TEST_TABLE(a_stray_pick_of_a_computed_row_gives_zeros, functions) {
    te_tensor *x = filled(TE_SHAPE(ROWS, WIDTH), NAN), *result = te_take(functions[_i](x), I32(ROWS, -ROWS - 1), 0);
    EXPECT_EQUAL(launches_of(result), 1);
    EXPECT_FAILS(te_sync(ctx), TE_ERR_ARGUMENT, "out of range");
    EXPECT_TILED(result, size_of(result), 0);
}

TEST(a_submatrix_is_picked_in_one_launch) {
    te_tensor *x = counting(TE_SHAPE(9, 10)), *part = te_take(te_take(x, I32(7, 2, 7), 0), I32(4, -1), 1);
    EXPECT_EQUAL(launches_of(part), 1);
    EXPECT(part, 74, 79, 24, 29, 74, 79);
}
