// Masked moves and shuffles of elements of every size, in memory that nothing may be touched beyond. Their values are
// small whole numbers, so every type must agree with f32.
#include "schedules.h"

enum { MANY_ROWS = 4096, MOST_LANES = 16 };

typedef te_tensor *movement(te_tensor *x);

static const te_dtype types[] = {TE_U8, TE_I8, TE_F16, TE_BF16, TE_F64, TE_I64};

static void expect_as_in_f32(movement *move, te_dtype type, te_shape shape) {
    for (int at_end = 0; at_end < 2; at_end++) {
        EXPECT_OK(te_scope_begin(ctx));
        te_tensor *values = te_round(te_mul(te_uniform(ctx, TE_F32, shape, 1), 60));
        te_tensor *plain = stored(type == TE_U8 ? values : te_sub(values, 30)), *expected = stored(move(plain));
        te_tensor *x = wrapped_like(plain, type, at_end), *result = wrapped_like(expected, type, at_end);
        EXPECT_OK(te_assign(x, te_cast(plain, type)));
        EXPECT_OK(te_assign(result, te_cast(move(x), type)));
        EXPECT_SAME(te_cast(result, TE_F32), expected);
        EXPECT_OK(te_scope_end(ctx));
    }
}

static int64_t margin;
static te_tensor *padded(te_tensor *x) { return te_pad(x, 1, margin, 2, 7); }

TEST_TABLE(runs_of_lanes_begin_and_end_anywhere, types) {
    for (margin = 0; margin <= MOST_LANES; margin++)
        for (int64_t width = 1; width <= MOST_LANES + 1; width++) {
            name_case("%d after %d", (int)width, (int)margin);
            expect_as_in_f32(padded, types[_i], TE_SHAPE(2, width));
        }
}

static te_tensor *rotated(te_tensor *x) { return te_add(te_roll(x, 1, 1), te_slice(x, 1, 0, 1)); }
static te_tensor *every_other(te_tensor *x) { return te_add(te_slice_by(x, 0, 0, te_dim(x, 0), 2), 1); }
static te_tensor *pooled(te_tensor *x) { return te_max(te_window(te_pad(x, 0, 1, 1, 0), 0, 3, 2), TE_AXES(1)); }

TEST_TABLE(tuples_are_taken_apart_and_put_together, types) {
    for (int64_t rows = MANY_ROWS + 1; rows <= MANY_ROWS + MOST_LANES; rows += 3) {
        name_case("%d rows", (int)rows);
        for (int64_t width = 2; width <= 4; width++) expect_as_in_f32(rotated, types[_i], TE_SHAPE(rows, width));
        expect_as_in_f32(every_other, types[_i], TE_SHAPE(2 * rows - 1));
        expect_as_in_f32(pooled, types[_i], TE_SHAPE(2 * rows - 1));
    }
    expect_variant(rotated(stored_as(types[_i], sample(TE_SHAPE(MANY_ROWS, 2), 1))), "1 by 2, unrolled");
}

static te_tensor *first_and_last(te_tensor *x) {
    return te_add(te_slice(x, 1, 0, 1), te_slice(x, 1, te_dim(x, 1) - 1, te_dim(x, 1)));
}
static te_tensor *padded_fields(te_tensor *x) { return te_pad(first_and_last(x), 0, 5, 3, 1); }

TEST_TABLE(fields_are_read_up_to_the_last, types) {
    for (int64_t rows = 4 * MANY_ROWS; rows <= 4 * MANY_ROWS + MOST_LANES; rows += 5)
        for (int64_t width = 2; width <= 5; width++) {
            name_case("%d rows of %d", (int)rows, (int)width);
            expect_as_in_f32(rows % 2 ? first_and_last : padded_fields, types[_i], TE_SHAPE(rows, width));
        }
}

TEST(fields_of_different_widths_may_share_a_launch) {
    te_tensor *x[] = {sample(TE_SHAPE(5 * MANY_ROWS, 3), 1), sample(TE_SHAPE(4 * MANY_ROWS, 4), 2)};
    te_tensor *together[] = {first_and_last(x[0]), first_and_last(x[1])};
    EXPECT_EQUAL(RISE(TE_STAT_LAUNCHES, EXPECT_OK(te_eval_many(2, together))), 1);
    for (int k = 0; k < 2; k++) EXPECT_SAME(together[k], first_and_last(x[k]));
}
