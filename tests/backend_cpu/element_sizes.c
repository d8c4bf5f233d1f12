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

// Whole vectors of plain indices, and others with one from the end among them.
TEST_TABLE(gathers_reach_the_last_element, types) {
    enum { SIZE = 251, COUNT = 1003 };
    te_dtype type = types[_i];
    te_tensor *table = te_wrap(ctx, type, TE_SHAPE(SIZE), guarded(SIZE * type_size(type), true));
    EXPECT_OK(te_assign(table, te_mod(te_arange(ctx, TE_I32, SIZE), 127)));
    double indices[COUNT], expected[COUNT];
    for (int i = 0; i < COUNT; i++) {
        indices[i] = i * 97 % SIZE - (i % 53 == 0 ? SIZE : 0);
        expected[i] = i * 97 % SIZE % 127;
    }
    EXPECT_ARRAY(te_take(table, vector_of(TE_I64, COUNT, indices), 0), COUNT, expected);
}

TEST_TABLE(picked_columns_are_read_down_to_the_last_row, types) {
    enum { ROWS = 4096, WIDTH = 13 };
    te_tensor *numbers = te_reshape(te_mod(te_arange(ctx, TE_I32, ROWS * WIDTH), 127), TE_SHAPE(ROWS, WIDTH));
    te_tensor *x = wrapped_like(numbers, types[_i], true);
    EXPECT_OK(te_assign(x, numbers));
    const double *actual = values_of(te_take(x, I32(12, 0, 5), 1));
    for (int i = 0; i < 3 * ROWS; i++) EXPECT_EQUAL(actual[i], (i / 3 * WIDTH + (int[]){12, 0, 5}[i % 3]) % 127);
}

// Long rows, brief ones and those of one vector, whose first cell is the first of the memory.
TEST_TABLE(flipped_rows_are_read_down_to_their_first_cell, types) {
    static const int64_t widths[] = {5, 13, 16, 37, 1003};
    for (size_t w = 0; w < COUNT(widths); w++) {
        int64_t width = widths[w], rows = width < 100 ? MANY_ROWS : 7;
        te_tensor *numbers = te_reshape(te_mod(te_arange(ctx, TE_I32, rows * width), 127), TE_SHAPE(rows, width));
        te_tensor *x = wrapped_like(numbers, types[_i], false);
        EXPECT_OK(te_assign(x, numbers));
        if (width > 100) expect_variant(te_copy(te_flip(x, 1)), "reversed in registers");
        const double *actual = values_of(te_copy(te_flip(x, 1)));
        for (int64_t i = 0; i < rows * width; i++)
            EXPECT_EQUAL(actual[i], (double)((i + width - 1 - i % width * 2) % 127));
    }
}

TEST(fields_of_different_widths_may_share_a_launch) {
    te_tensor *x[] = {sample(TE_SHAPE(5 * MANY_ROWS, 3), 1), sample(TE_SHAPE(4 * MANY_ROWS, 4), 2)};
    te_tensor *together[] = {first_and_last(x[0]), first_and_last(x[1])};
    EXPECT_EQUAL(RISE(TE_STAT_LAUNCHES, EXPECT_OK(te_eval_many(2, together))), 1);
    for (int k = 0; k < 2; k++) EXPECT_SAME(together[k], first_and_last(x[k]));
}
