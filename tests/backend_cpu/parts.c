// Maps and reductions that have loops without masks for each part of a concatenation.
#include "schedules.h"

static void expect_parts(te_tensor *t) { expect_variant(t, "parts without masks"); }

static te_tensor *cut(te_tensor *x, int axis, int64_t from, int64_t to) { return stored(te_slice(x, axis, from, to)); }

// An expression that equals `x`, of `count` uneven parts.
static te_tensor *rejoined(te_tensor *x, int axis, int count) {
    te_tensor *parts[4];
    int64_t size = te_dim(x, axis), from = 0;
    for (int p = 0; p < count; p++) {
        int64_t to = p == count - 1 ? size : size * (p + 1) / count - 1 - p % 3;
        parts[p] = cut(x, axis, from, to);
        from = to;
    }
    return te_concat((size_t)count, parts, axis);
}

// The widths are those of brief rows and of long ones, and cut at every lane.
TEST_EACH(parts_of_rows_meet_at_any_lane, 3) {
    for (int64_t step = 0; step < 34; step++) {
        int64_t width = (step % 2 ? 2100 : 20 * (_i + 2)) + step / 2;
        name_case("rows of %d", (int)width);
        te_tensor *x = counting(TE_SHAPE(step % 2 ? 31 : 450, width)), *joined = rejoined(x, 1, _i + 2);
        expect_parts(joined);
        EXPECT_SAME(joined, x);
    }
}

// Short rows are swept as whole parts, and long ones each by itself.
TEST_EACH(parts_may_lie_along_an_outer_axis, 2) {
    static const int64_t widths[] = {3, 5, 16, 127, 128, 151};
    for (size_t w = 0; w < COUNT(widths); w++) {
        name_case("rows of %d", (int)widths[w]);
        te_tensor *x = counting(TE_SHAPE(97, 71, widths[w])), *joined = rejoined(x, _i, 3);
        expect_parts(joined);
        EXPECT_SAME(joined, x);
    }
}

TEST(padding_around_short_rows_is_counted_in_elements) {
    enum { ROWS = 45, COLUMNS = 37, CHANNELS = 3 };
    te_tensor *padded = te_pad(te_pad(counting(TE_SHAPE(ROWS, COLUMNS, CHANNELS)), 1, 2, 1, -1), 0, 1, 3, -2);
    const double *actual = values_of(te_slice(padded, 1, 1, COLUMNS + 3));
    for (int i = 0; i < (ROWS + 4) * (COLUMNS + 2) * CHANNELS; i++) {
        int row = i / CHANNELS / (COLUMNS + 2) - 1, column = i / CHANNELS % (COLUMNS + 2) - 1;
        int inside = column < 0 || column >= COLUMNS ? -1 : (row * COLUMNS + column) * CHANNELS + i % CHANNELS;
        EXPECT_EQUAL(actual[i], row < 0 || row >= ROWS ? -2 : inside);
    }
}

static const te_dtype types[] = {TE_I8, TE_BF16, TE_F64, TE_I64};

TEST_TABLE(parts_come_in_every_size_of_element, types) {
    te_tensor *x = whole_numbers(types[_i], 131, 403), *joined = rejoined(x, 1, 3);
    expect_parts(joined);
    EXPECT_SAME(joined, x);
}

TEST(parts_that_are_written_in_place_are_written_once) {
    te_tensor *x = counting(TE_SHAPE(401, 77)), *sum = counting(TE_SHAPE(401, 77));
    EXPECT_OK(te_assign(sum, te_add(sum, rejoined(x, 1, 2))));
    EXPECT_SAME(sum, te_mul(x, 2));
}

TEST(a_roll_of_half_a_row_has_parts) {
    enum { ROWS = 301, WIDTH = 200 };
    static double expected[ROWS * WIDTH];
    for (int i = 0; i < ROWS * WIDTH; i++) {
        int row = i - i % WIDTH;
        expected[i] = row + (i + 100) % WIDTH + 2 * (row + (i + 140) % WIDTH);
    }
    te_tensor *x = counting(TE_SHAPE(ROWS, WIDTH)), *sum = te_add(te_roll(x, 1, 100), te_mul(te_roll(x, 1, 60), 2));
    expect_parts(sum);
    EXPECT_ARRAY(sum, (size_t)ROWS * WIDTH, expected);
}

static te_tensor *summed(te_tensor *x) { return te_sum(x, TE_AXES(1)); }
static te_tensor *largest(te_tensor *x) { return te_argmax(x, 1); }
static te_tensor *lowered(te_tensor *x) { return te_sub(x, te_max(x, TE_KEEP(1))); }
static te_tensor *(*const reductions[])(te_tensor *) = {summed, largest, lowered};

TEST_TABLE(lines_of_parts_are_reduced_once, reductions) {
    for (int64_t width = 70; width < 20000; width = width * 3 + 1) {
        name_case("rows of %d", (int)width);
        te_tensor *x = whole_numbers(TE_F32, 30000 / width + 3, width), *result = reductions[_i](rejoined(x, 1, 3));
        expect_parts(result);
        EXPECT_SAME(result, reductions[_i](x));
    }
}

TEST(a_part_may_gather_and_finds_a_bad_index) {
    te_tensor *table = counting(TE_SHAPE(50, 70)), *rest = counting(TE_SHAPE(400, 45));
    te_tensor *ids = stored(te_clip(te_abs(whole_numbers(TE_I32, 400, 1)), 0, 49));
    te_tensor *rows = te_take(table, te_squeeze(ids, 1), 0), *joined = te_concat(TENSORS(rows, rest), 1);
    expect_parts(joined);
    EXPECT_SAME(te_slice(stored(joined), 1, 0, 70), rows);
    EXPECT_SAME(te_slice(joined, 1, 70, 115), rest);
    te_tensor *astray = te_take(table, te_squeeze(te_add(ids, 49), 1), 0);
    EXPECT_OK(te_eval(te_concat(TENSORS(astray, rest), 1)));
    EXPECT_FAILS(te_sync(ctx), TE_ERR_ARGUMENT, "index");
}

TEST(the_gradient_of_slices_has_parts) {
    te_tensor *x = counting(TE_SHAPE(301, 150)), *gradient;
    te_tensor *left = te_slice(x, 1, 0, 70), *right = te_slice(x, 1, 70, 140);
    EXPECT_OK(te_grad(te_sum(te_mul(left, right), TE_ALL), 1, &x, &gradient));
    expect_parts(gradient);
    stored(gradient);
    EXPECT_SAME(te_slice(gradient, 1, 0, 70), right);
    EXPECT_SAME(te_slice(gradient, 1, 70, 140), left);
    EXPECT_SAME(te_slice(gradient, 1, 140, 150), filled(TE_SHAPE(301, 10), 0));
}
