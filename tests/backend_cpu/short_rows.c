// Many short rows. The CPU back end joins them where it can. Else it takes those of three or four elements apart in
// registers, and gives others a vector each.
#include "support/test.h"

enum { FEWEST_ROWS = 4096, PART = 1024, MOST_LANES = 16 };

typedef te_tensor *formula(te_tensor *x);

static te_tensor *field(te_tensor *x, int64_t which) { return te_slice(x, 1, which, which + 1); }

static te_tensor *scaled(te_tensor *x) { return te_mul(x, stored(te_arange(ctx, TE_F32, te_dim(x, 1)))); }
static te_tensor *scaled_both_ways(te_tensor *x) { return te_mul(scaled(x), field(x, 0)); }
static te_tensor *centred(te_tensor *x) { return te_sub(x, te_sum(x, TE_KEEP(1))); }
static te_tensor *largest(te_tensor *x) { return te_max(x, TE_AXES(1)); }
static te_tensor *reversed(te_tensor *x) { return te_sub(te_flip(x, 1), field(x, 1)); }
static te_tensor *crossed(te_tensor *x) { return te_sub(te_mul(te_roll(x, 1, 1), x), te_roll(x, 1, -1)); }
static te_tensor *by_way_of_f64(te_tensor *x) {
    return te_cast(te_div(te_cast(scaled_both_ways(x), TE_F64), 3), TE_F32);
}

static te_tensor *stacked(te_tensor *x) {
    te_tensor *fields[4];
    for (int k = 0; k < te_dim(x, 1); k++) fields[k] = stored(te_neg(field(x, k)));
    return te_concat((size_t)te_dim(x, 1), fields, 1);
}

static formula *const formulas[] = {scaled_both_ways, centred, largest, reversed, crossed, by_way_of_f64, stacked};

// Parts have too few rows to be unrolled. Their sums may take another order, so the data must be exact.
static te_tensor *part_by_part(formula *compute, te_tensor *x) {
    te_tensor *parts[FEWEST_ROWS / PART + 1];
    for (int64_t k = 0; k < (int64_t)COUNT(parts); k++) {
        int64_t end = k * PART < FEWEST_ROWS ? (k + 1) * PART : te_dim(x, 0);
        parts[k] = stored(compute(stored(te_copy(te_slice(x, 0, k * PART, end)))));
    }
    return te_concat(COUNT(parts), parts, 0);
}

// With SSE2, a kernel in f64 has too few lanes.
static void expect_unrolled(te_tensor *t) {
    if (strstr(te_describe(ctx), "avx"))
        EXPECT_CONTAINS(CAPTURE(EXPECT_OK(te_dump(t, out, TE_DUMP_PLAN))), ", unrolled");
}

TEST_TABLE(unrolled_tuples_agree_with_loops, formulas) {
    for (int64_t width = 3; width <= 4; width++)
        for (int64_t rows = FEWEST_ROWS + 1; rows <= FEWEST_ROWS + MOST_LANES; rows++) {
            name_case("%d rows of %d", (int)rows, (int)width);
            te_tensor *x = stored(te_round(te_mul(te_normal(ctx, TE_F32, TE_SHAPE(rows, width), 1), 500)));
            expect_unrolled(formulas[_i](x));
            EXPECT_SAME(formulas[_i](x), part_by_part(formulas[_i], x));
        }
}

// The guard of the load differs from lane to lane.
TEST_EACH(tuples_are_padded_with_whole_rows, 2) {
    enum { BEFORE = 21 };
    int64_t width = 3 + _i, count = (FEWEST_ROWS + 2 * BEFORE) * width;
    te_tensor *result = scaled(te_pad(counting(TE_SHAPE(FEWEST_ROWS, width)), 0, BEFORE, BEFORE, -1));
    double *expected = scratch((size_t)count * sizeof *expected);
    for (int64_t i = 0; i < count; i++) {
        bool is_inside = i >= BEFORE * width && i < count - BEFORE * width;
        expected[i] = (double)((is_inside ? i - BEFORE * width : -1) * (i % width));
    }
    expect_unrolled(result);
    EXPECT_ARRAY(result, (size_t)count, expected);
}

TEST_EACH(tuples_are_updated_in_place_up_to_the_end_of_their_memory, 2) {
    size_t width = 3 + (size_t)_i;
    for (size_t rows = FEWEST_ROWS + 1; rows <= FEWEST_ROWS + MOST_LANES; rows++) {
        EXPECT_OK(te_scope_begin(ctx));
        te_shape shape = TE_SHAPE((int64_t)rows, (int64_t)width);
        te_tensor *x = sample(shape, 1),
                  *wrapped = te_wrap(ctx, TE_F32, shape, guarded(rows * width * sizeof(float), true));
        EXPECT_OK(te_assign(wrapped, x));
        EXPECT_OK(te_assign(wrapped, centred(wrapped)));
        EXPECT_SAME(wrapped, part_by_part(centred, x));
        EXPECT_OK(te_scope_end(ctx));
    }
}

static te_tensor *running_sums(te_tensor *x) { return te_cumsum(x, 1); }
static te_tensor *scaled_by_rows(te_tensor *x) { return te_mul(x, stored(te_copy(field(x, 0)))); }
static te_tensor *taken(te_tensor *x) { return te_take(x, stored(te_arange(ctx, TE_I64, te_dim(x, 0))), 0); }
static te_tensor *added(te_tensor *x) { return te_index_add(x, stored(te_arange(ctx, TE_I64, te_dim(x, 0))), x, 0); }

static formula *const row_formulas[] = {scaled_both_ways, scaled_by_rows, running_sums, taken, added};

TEST_TABLE(rows_of_one_vector_agree_with_loops, row_formulas) {
    bool is_reached = false;
    for (int64_t width = 2; width <= MOST_LANES + 1; width++) {
        name_case("rows of %d", (int)width);
        te_tensor *x = sample(TE_SHAPE(FEWEST_ROWS + 3, width), 1), *result = row_formulas[_i](x);
        is_reached |=
            strstr(CAPTURE(EXPECT_OK(te_dump(result, out, TE_DUMP_PLAN))), "one vector for each row") != nullptr;
        EXPECT_SAME(result, part_by_part(row_formulas[_i], x));
    }
    if (strstr(te_describe(ctx), "avx")) EXPECT_TRUE(is_reached);
}

static te_tensor *column_numbers(te_tensor *x, te_dtype type) { return stored(te_arange(ctx, type, te_dim(x, 1))); }
static te_tensor *narrow(te_tensor *x) { return te_add(te_cast(x, TE_I8), column_numbers(x, TE_I8)); }
static te_tensor *looked_up(te_tensor *x) {
    return te_mul(x, te_take(sample(TE_SHAPE(127), 2), column_numbers(x, TE_I64), 0));
}
static te_tensor *mixed(te_tensor *x) {
    return te_where(te_gt(scaled(x), 3), column_numbers(x, TE_F64), te_cast(x, TE_F16));
}

static formula *const joined_formulas[] = {scaled, narrow, looked_up, mixed};

TEST_TABLE(joined_rows_agree_with_loops, joined_formulas) {
    static const int64_t widths[] = {2, 3, 10, 16, 37, 127};
    for (const int64_t *width = widths; width < widths + COUNT(widths); width++) {
        name_case("rows of %d", (int)*width);
        te_tensor *x = sample(TE_SHAPE(FEWEST_ROWS + *width, *width), 1), *result = joined_formulas[_i](x);
        EXPECT_CONTAINS(CAPTURE(EXPECT_OK(te_dump(result, out, TE_DUMP_PLAN))), "joined end to end");
        EXPECT_SAME(result, part_by_part(joined_formulas[_i], x));
    }
}

// Rows with gaps between them cannot be joined, and positions run on from row to row.
TEST_EACH(joined_rows_are_updated_in_place, 2) {
    enum { ROWS = 40003, WIDTH = 11 };
    int64_t width = WIDTH - _i;
    te_tensor *x = counting(TE_SHAPE(ROWS, WIDTH)), *part = te_slice(x, 1, 0, width);
    te_tensor *positions = te_reshape(te_arange(ctx, TE_F32, ROWS * width), te_shape_of(part));
    EXPECT_OK(te_assign(part, te_add(scaled(part), positions)));
    double *expected = scratch(size_of(x) * sizeof *expected);
    for (int64_t i = 0, column = 0, position = 0; i < ROWS * WIDTH; column = ++i % WIDTH)
        expected[i] = (double)(column < width ? i * column + position++ : i);
    EXPECT_ARRAY(x, size_of(x), expected);
}

// Both share a launch, and only the rows of the larger fit one vector.
TEST(short_rows_may_share_a_launch_with_long_ones) {
    te_tensor *x[] = {sample(TE_SHAPE(2 * FEWEST_ROWS, 7), 1), sample(TE_SHAPE(40, 37), 2)};
    te_tensor *together[] = {scaled_by_rows(x[0]), scaled_by_rows(x[1])};
    int64_t launches = statistic(TE_STAT_LAUNCHES);
    EXPECT_OK(te_eval_many(2, together));
    EXPECT_EQUAL(statistic(TE_STAT_LAUNCHES) - launches, 1);
    for (int k = 0; k < 2; k++) EXPECT_SAME(together[k], scaled_by_rows(x[k]));
}
