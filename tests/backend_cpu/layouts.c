// Rows of a few vectors, whose last overlaps the one before, and axes that change places around a short one.
#include "backend_cpu/schedules.h"

static const te_dtype row_types[] = {TE_U8, TE_F16, TE_BF16, TE_F32, TE_F64, TE_I64};

enum { ROWS = 5, WIDEST = 70, MARGIN = 3 };

static te_tensor *small_numbers(te_dtype type, te_shape shape) { return stored_as(type, te_mod(counting(shape), 23)); }

// Lanes that were done twice in place would get their row's number twice.
TEST_TABLE(rows_of_every_width_are_written_once_and_no_further, row_types) {
    te_tensor *numbers = small_numbers(row_types[_i], TE_SHAPE(ROWS, 1));
    for (int width = 2; width <= WIDEST; width++) {
        name_case("rows of %d", width);
        int pitch = width + 2 * MARGIN;
        double expected[ROWS * (WIDEST + 2 * MARGIN)];
        for (int i = 0; i < ROWS * pitch; i++)
            expected[i] = i % 23 + (i % pitch >= MARGIN && i % pitch < MARGIN + width ? i / pitch : 0);
        te_tensor *source = te_slice(small_numbers(row_types[_i], TE_SHAPE(ROWS, pitch)), 1, MARGIN, -MARGIN);
        for (int is_in_place = 0; is_in_place < 2; is_in_place++) {
            te_tensor *whole = small_numbers(row_types[_i], TE_SHAPE(ROWS, pitch));
            te_tensor *part = te_slice(whole, 1, MARGIN, -MARGIN);
            EXPECT_OK(te_assign(part, te_add(is_in_place ? part : source, numbers)));
            EXPECT_ARRAY(whole, (size_t)(ROWS * pitch), expected);
        }
    }
}

TEST(the_last_pass_of_a_reduction_updates_each_width_in_place) {
    for (int width = 2; width <= WIDEST; width++) {
        name_case("rows of %d", width);
        te_tensor *x = sample(TE_SHAPE(ROWS, width), 1), *expected = stored(te_sub(x, te_max(x, TE_KEEP(1))));
        const double *before = values_of(x), *after = values_of(expected);
        for (int i = 0; i < ROWS * width; i++) {
            double peak = -INFINITY;
            for (int k = 0; k < width; k++) peak = fmax(peak, before[i - i % width + k]);
            EXPECT_EQUAL(after[i], before[i] - peak);
        }
        te_tensor *y = sample(TE_SHAPE(ROWS, width), 1);
        EXPECT_OK(te_assign(y, te_sub(y, te_max(y, TE_KEEP(1)))));
        EXPECT_SAME(y, expected);
    }
}

static const int column_heights[] = {5, 27, 300};

// Columns that two vectors share would be added to their totals twice.
TEST_TABLE(columns_of_every_width_are_folded_once, column_heights) {
    int rows = column_heights[_i];
    for (int width = 2; width <= 2 * WIDEST; width++) {
        name_case("%d columns", width);
        te_tensor *x = sample(TE_SHAPE(rows, width), 1), *totals = sample(TE_SHAPE(width), 2);
        const double *values = values_of(x), *before = values_of(totals);
        double sums[2 * WIDEST], tops[2 * WIDEST] = {};
        memcpy(sums, before, (size_t)width * sizeof *sums);
        for (int i = 0; i < rows * width; i++) {
            int column = i % width, row = i / width;
            sums[column] += values[i];
            if (values[i] > values[(int)tops[column] * width + column]) tops[column] = row;
        }
        EXPECT_OK(te_assign(totals, te_add(totals, te_sum(x, TE_AXES(0)))));
        EXPECT_ARRAY(totals, (size_t)width, sums);
        EXPECT_ARRAY(te_argmax(x, 0), (size_t)width, tops);
        te_tensor *expected = stored(te_sub(x, stored(te_max(x, TE_KEEP(0)))));
        EXPECT_OK(te_assign(x, te_sub(x, te_max(x, TE_KEEP(0)))));
        EXPECT_SAME(x, expected);
    }
}

static const struct {
    te_shape shape;
    te_axes order;
} permutations[] = {
    {{3, {611, 607, 3}}, {3, 0, {1, 0, 2}}},       {{3, {611, 607, 3}}, {3, 0, {2, 1, 0}}},
    {{3, {6007, 61, 3}}, {3, 0, {2, 1, 0}}},       {{3, {70001, 4, 4}}, {3, 0, {0, 2, 1}}},
    {{3, {11003, 9, 11}}, {3, 0, {0, 2, 1}}},      {{4, {47, 37, 71, 10}}, {4, 0, {2, 0, 1, 3}}},
    {{4, {47, 37, 71, 10}}, {4, 0, {2, 1, 3, 0}}}, {{4, {3, 3, 359, 353}}, {4, 0, {3, 2, 0, 1}}},
};

static double source_of(int64_t at, const te_shape *shape, const te_axes *order) {
    int64_t source = 0;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        int64_t stride = 1, size = shape->dim[order->axis[axis]];
        for (int later = order->axis[axis] + 1; later < shape->rank; later++) stride *= shape->dim[later];
        source += at % size * stride;
        at /= size;
    }
    return (double)source;
}

TEST_TABLE(large_permutations_are_exact, permutations) {
    const te_shape *shape = &permutations[_i].shape;
    const te_axes *order = &permutations[_i].order;
    const double *actual = values_of(te_copy(te_permute(counting(*shape), *order)));
    for (int64_t at = 0; at < (int64_t)count_of(*shape); at++) EXPECT_EQUAL(actual[at], source_of(at, shape, order));
}

// The lanes lie along the first axis, and the other two are transposed as one.
TEST(a_middle_axis_is_summed_around_a_short_one) {
    enum { BATCH = 1101, LENGTH = 61, FIELDS = 3 };
    te_tensor *x = sample(TE_SHAPE(BATCH, LENGTH, FIELDS), 1);
    const double *values = values_of(x);
    double *expected = scratch(sizeof(double[BATCH][FIELDS]));
    memset(expected, 0, sizeof(double[BATCH][FIELDS]));
    for (int i = 0; i < BATCH * LENGTH * FIELDS; i++)
        expected[i / (LENGTH * FIELDS) * FIELDS + i % FIELDS] += values[i];
    EXPECT_ARRAY(te_sum(x, TE_AXES(1)), BATCH * FIELDS, expected);
}

static const int64_t table_widths[] = {20, 33, 101, 300};

// Tables of this size are prefetched by rows, and one as wide as the last in loops of their own.
TEST_TABLE(narrow_tables_are_summed_both_ways, table_widths) {
    int64_t width = table_widths[_i], rows = 1100003 / width;
    te_tensor *x = sample(TE_SHAPE(rows, width), 1);
    const double *values = values_of(x), *across = values_of(te_sum(x, TE_AXES(1)));
    double *down = memset(scratch((size_t)width * sizeof *down), 0, (size_t)width * sizeof *down);
    for (int64_t row = 0; row < rows; row++) {
        double sum = 0;
        for (int64_t k = 0; k < width; k++) sum += values[row * width + k], down[k] += values[row * width + k];
        EXPECT_EQUAL(across[row], sum);
    }
    EXPECT_ARRAY(te_sum(x, TE_AXES(0)), (size_t)width, down);
}
