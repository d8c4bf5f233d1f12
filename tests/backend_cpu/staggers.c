// Reductions of several passes, which run together over neighbouring lines.
#include "schedules.h"

static const char *const STAGGERED = "passes staggered";

static te_tensor *sum_of(te_tensor *x) { return te_sum(x, TE_KEEP(-1)); }
static te_tensor *max_of(te_tensor *x) { return te_max(x, TE_KEEP(-1)); }

// On small whole numbers these are exact in any order.
static te_tensor *below_peak(te_tensor *x, te_tensor *y) { return te_mul(te_sub(x, max_of(x)), y); }
static te_tensor *position(te_tensor *x, te_tensor *y) { return te_argmax(te_add(x, te_slice(y, 0, 0, 1)), -1); }
static te_tensor *three_passes(te_tensor *x, te_tensor *y) {
    te_tensor *below = te_sub(x, max_of(x));
    return te_add(te_add(below, sum_of(below)), te_slice(y, 0, 0, 1));
}

// A quotient is kept for later passes, and here one of them does not need it.
static te_tensor *kept_for_long(te_tensor *x, te_tensor *y) {
    te_tensor *kept = te_div(x, te_add(te_mul(te_slice(y, 0, 0, 1), 0), 0.5));
    return te_add(kept, sum_of(te_gt(x, te_sub(max_of(kept), 20))));
}

static te_tensor *causal(te_tensor *x, te_tensor *y) {
    te_tensor *masked = te_tril(te_add(x, te_slice(y, 0, 0, 1)), 200);
    return te_sub(masked, sum_of(masked));
}

static formula *const exact_formulas[] = {below_peak, position, three_passes, kept_for_long, causal};

static te_tensor *eagerly(formula *compute, te_tensor *x, te_tensor *y) {
    EXPECT_OK(te_set(ctx, TE_OPT_FUSION, 0));
    te_tensor *result = stored(compute(x, y));
    EXPECT_OK(te_set(ctx, TE_OPT_FUSION, 1));
    return result;
}

static te_tensor *row_of(te_dtype type, int64_t length) {
    return stored_as(type, te_sub(te_mod(te_arange(ctx, TE_I32, length), 5), 2));
}

// Rows start at every lane, and end in each loop of a turn. The longest have several chunks.
static const int64_t lengths[] = {513, 576, 623, 1001, 4096, 4099, 8207};

TEST_TABLE(each_line_meets_its_own_totals, exact_formulas) {
    for (size_t k = 0; k < sizeof lengths / sizeof *lengths; k++) {
        name_case("lines of %d", (int)lengths[k]);
        te_tensor *x = whole_numbers(TE_F32, 67, lengths[k]), *y = row_of(TE_F32, lengths[k]);
        expect_variant(exact_formulas[_i](x, y), STAGGERED);
        EXPECT_SAME(exact_formulas[_i](x, y), eagerly(exact_formulas[_i], x, y));
    }
}

static const te_dtype types[] = {TE_F64, TE_I32, TE_I64, TE_I8};

TEST_TABLE(any_type_may_be_staggered, types) {
    te_tensor *x = whole_numbers(types[_i], 67, 771), *y = row_of(types[_i], 771);
    expect_variant(below_peak(x, y), STAGGERED);
    EXPECT_SAME(below_peak(x, y), eagerly(below_peak, x, y));
}

static te_tensor *soft(te_tensor *x, te_tensor *gain) { return te_softmax(te_mul(x, gain), -1); }
static te_tensor *normed(te_tensor *x, te_tensor *gain) { return te_layer_norm(x, gain, gain, 1e-5); }
static formula *const rounding_formulas[] = {soft, normed};

TEST_TABLE(sums_depend_on_neither_threads_nor_addresses, rounding_formulas) {
    formula *compute = rounding_formulas[_i];
    te_tensor *x = noise(TE_SHAPE(403, 1001), 1), *gain = noise(TE_SHAPE(1001), 2), *whole = stored(compute(x, gain));
    expect_same_on_any_threads(compute, x, gain);
    EXPECT_ARRAY_NEAR(whole, 1e-5, size_of(whole), values_of(eagerly(compute, x, gain)));
    te_tensor *later = compute(stored_as(TE_F32, te_slice(x, 0, 3, 403)), gain);
    expect_variant(later, STAGGERED);
    EXPECT_SAME(later, te_slice(whole, 0, 3, 403));
}

// The passes before the first line and after the last must touch nothing.
TEST_EACH(lines_are_overwritten_between_guard_pages, 2) {
    te_tensor *start = whole_numbers(TE_F32, 67, 601), *y = row_of(TE_F32, 601), *x = wrapped_like(start, TE_F32, _i);
    EXPECT_OK(te_assign(x, start));
    expect_variant(three_passes(x, y), STAGGERED);
    EXPECT_OK(te_assign(x, three_passes(x, y)));
    EXPECT_SAME(x, eagerly(three_passes, start, y));
}

TEST(totals_are_stored_beside_the_points) {
    te_tensor *x = whole_numbers(TE_F32, 67, 601), *peak = max_of(x), *below = te_sub(x, peak);
    te_tensor *results[] = {peak, below, sum_of(below)};
    EXPECT_EQUAL(RISE(TE_STAT_LAUNCHES, EXPECT_OK(te_eval_many(3, results))), 1);
    EXPECT_SAME(peak, stored(max_of(x)));
    EXPECT_SAME(below, te_sub(x, stored(max_of(x))));
    EXPECT_SAME(results[2], te_sub(stored(sum_of(x)), te_mul(peak, 601)));
}

TEST(lines_may_lie_in_two_loops_with_gaps) {
    te_tensor *all = te_reshape(whole_numbers(TE_F32, 5 * 30, 700), TE_SHAPE(5, 30, 700));
    te_tensor *x = te_slice(te_slice(all, 1, 2, 29), 2, 1, 690), *y = row_of(TE_F32, 689);
    expect_variant(three_passes(x, y), STAGGERED);
    EXPECT_SAME(three_passes(x, y), eagerly(three_passes, x, y));
}

static te_tensor *less_what_the_peak_picks(te_tensor *x, te_tensor *table) {
    return te_sub(x, te_take(table, te_cast(max_of(x), TE_I64), 0));
}

// An idle pass would look up a total that does not exist.
TEST(a_total_may_be_an_index) {
    te_tensor *x = stored(te_abs(whole_numbers(TE_F32, 67, 601))), *table = row_of(TE_F32, 64);
    EXPECT_SAME(less_what_the_peak_picks(x, table), eagerly(less_what_the_peak_picks, x, table));
}

static const int64_t far_lengths[] = {256, 301, 1001};

// Their stores bypass the caches, but for the ends of each row. The wider result has ends of its own.
TEST_TABLE(large_results_are_streamed, far_lengths) {
    int64_t length = far_lengths[_i], rows = rows_beyond_caches(length);
    if (rows * length < 1 << 22) rows = (1 << 22) / length + 1;
    float *data = numbered(rows * length);
    te_tensor *x = te_wrap_const(ctx, TE_F32, TE_SHAPE(rows, length), data), *below = te_sub(x, max_of(x));
    te_tensor *results[] = {below, te_cast(below, TE_F64)}, *alone = te_sub(max_of(x), x);
    expect_variant(alone, STAGGERED);
    EXPECT_OK(te_eval_many(2, results));
    te_tensor *expected = stored(te_sub(x, stored(max_of(x))));
    EXPECT(te_any(te_ne(te_neg(stored(alone)), expected), TE_ALL), 0);
    for (int k = 0; k < 2; k++) EXPECT(te_any(te_ne(results[k], expected), TE_ALL), 0);
    free(data);
}
