// Fields of records, which share a transposed copy, and tuples that an index picks, which are loaded whole.
#include "schedules.h"

// A copy of `x` that ends where its memory does.
static te_tensor *at_end_of_memory(te_tensor *x) {
    te_tensor *wrapped = wrapped_like(x, te_dtype_of(x), true);
    EXPECT_OK(te_assign(wrapped, x));
    return wrapped;
}

static const te_dtype types[] = {TE_F32, TE_F64, TE_I8, TE_BF16};

enum { LOADS = 5, RECORDS = 1100 };

// Whole records and parts of them, near fields and far ones, in any order.
static const struct {
    int64_t width, fields[LOADS];
} layouts[] = {{5, {0, 1, 2, 3, 4}},       {7, {6, 2, 3, 5, 4}},     {9, {8, 4, 7, 5, 6}},     {16, {3, 15, 0, 9, 8}},
               {23, {19, 22, 20, 21, 17}}, {40, {0, 39, 1, 38, 20}}, {70, {69, 50, 60, 55, 2}}};

static void expect_weighted_fields(te_tensor *table, const int64_t fields[LOADS]) {
    te_tensor *sum = nullptr;
    const double *cells = values_of(table);
    double *expected = scratch(RECORDS * sizeof *expected);
    for (int k = 0; k < LOADS; k++) {
        int64_t column = fields[k];
        te_tensor *term = te_mul(te_cast(te_slice(table, 1, column, column + 1), TE_F32), 1 << 3 * k);
        sum = sum ? te_add(sum, term) : term;
        for (int64_t i = 0; i < RECORDS; i++) expected[i] += cells[i * te_dim(table, 1) + column] * (1 << 3 * k);
    }
    EXPECT_ARRAY(sum, RECORDS, expected);
}

TEST_TABLE(fields_of_records_are_read_up_to_the_end_of_their_memory, types) {
    for (size_t k = 0; k < COUNT(layouts); k++) {
        name_case("records of %d", (int)layouts[k].width);
        te_tensor *table = at_end_of_memory(whole_numbers(types[_i], RECORDS, layouts[k].width));
        expect_weighted_fields(table, layouts[k].fields);
        expect_weighted_fields(te_flip(table, 0), layouts[k].fields);
    }
}

TEST(one_field_is_assigned_from_the_others) {
    enum { WIDTH = 6 };
    te_tensor *table = whole_numbers(TE_F32, RECORDS, WIDTH), *sum = te_slice(table, 1, 0, 1);
    double *cells = values_of(table);
    for (int64_t k = 1; k < WIDTH; k++) sum = te_add(sum, te_slice(table, 1, k, k + 1));
    EXPECT_OK(te_assign(te_slice(table, 1, 0, 1), sum));
    for (int i = 0; i < RECORDS * WIDTH; i++) cells[i - i % WIDTH] += i % WIDTH ? cells[i] : 0;
    EXPECT_ARRAY(table, RECORDS * WIDTH, cells);
}

// The first field of the loaded row is not needed, and the stores fill a slice of wider rows.
TEST_TABLE(records_are_stored_up_to_the_end_of_their_memory, types) {
    enum { ROWS = 4201 };
    for (int64_t width = 3; width <= 16; width += 4) {
        name_case("records of %d", (int)width);
        te_tensor *x = whole_numbers(types[_i], ROWS, width);
        te_tensor *target = at_end_of_memory(te_full(ctx, types[_i], TE_SHAPE(ROWS, width + 2), 9));
        te_tensor *is_first = te_pad(te_ge(te_abs(te_slice(x, 1, 1, 2)), 0), 1, 0, width - 1, 0);
        te_tensor *changed = te_where(is_first, te_neg(te_slice(x, 1, 2, 3)), x);
        expect_variant(changed, ", unrolled");
        EXPECT_OK(te_assign(te_slice(target, 1, 2, width + 2), changed));
        double *expected = values_of(x);
        for (int64_t i = 0; i < ROWS * width; i += width) expected[i] = -expected[i + 2];
        EXPECT_ARRAY(changed, (size_t)(ROWS * width), expected);
        EXPECT_ARRAY(te_slice(target, 1, 2, width + 2), (size_t)(ROWS * width), expected);
        EXPECT_TILED(te_slice(target, 1, 0, 2), ROWS, 9, 9);
    }
}

TEST(four_channels_are_blended_into_three) {
    enum { HEIGHT = 33, WIDTH = 131 };
    te_tensor *over = at_end_of_memory(sample(TE_SHAPE(HEIGHT, WIDTH, 4), 1));
    te_tensor *under = sample(TE_SHAPE(WIDTH, 3), 2), *alpha = te_slice(over, 2, 3, 4);
    te_tensor *blend = te_add(te_mul(te_slice(over, 2, 0, 3), alpha), te_mul(under, te_sub(1, alpha)));
    expect_variant(blend, ", unrolled");
    const double *a = values_of(over), *b = values_of(under);
    double *expected = scratch(HEIGHT * WIDTH * 3 * sizeof *expected);
    for (int i = 0; i < HEIGHT * WIDTH * 3; i++)
        expected[i] = a[i / 3 * 4 + i % 3] * a[i / 3 * 4 + 3] + b[i % (WIDTH * 3)] * (1 - a[i / 3 * 4 + 3]);
    EXPECT_ARRAY(blend, HEIGHT * WIDTH * 3, expected);
}

// As in taking the colours from a Bayer mosaic. The stack of two goes to every third element.
TEST_EACH(fields_are_stacked_from_every_other_element, 2) {
    enum { PAIRS = 4201 };
    te_tensor *x = at_end_of_memory(counting(TE_SHAPE(PAIRS, 2))), *even = te_slice(x, 1, 0, 1);
    te_tensor *fields[] = {te_slice(x, 1, 1, 2), te_neg(even), even};
    te_tensor *target = filled(TE_SHAPE(PAIRS, 3), -1);
    EXPECT_OK(te_assign(te_slice(target, 1, 0, 2 + _i), te_concat(2 + (size_t)_i, fields, 1)));
    double *expected = scratch(3 * PAIRS * sizeof *expected);
    for (int i = 0; i < PAIRS; i++)
        memcpy(expected + 3 * i, (double[]){2 * i + 1, -2 * i, _i ? 2 * i : -1}, 3 * sizeof *expected);
    EXPECT_ARRAY(target, 3 * PAIRS, expected);
}

static te_tensor *less_quadratic_form(te_tensor *matrices, te_tensor *vectors) {
    te_tensor *terms = te_mul(te_mul(te_transpose(matrices), te_unsqueeze(vectors, 1)), te_unsqueeze(vectors, 2));
    return te_sub(matrices, te_sum(terms, TE_KEEP(1, 2)));
}

TEST_EACH(small_matrices_are_reduced_in_registers, 3) {
    enum { BATCH = 4201 };
    int64_t side = 2 + _i, size = side * side;
    te_tensor *matrices = at_end_of_memory(sample(TE_SHAPE(BATCH, side, side), 1));
    te_tensor *vectors = at_end_of_memory(sample(TE_SHAPE(BATCH, side), 2));
    expect_variant(less_quadratic_form(matrices, vectors), "unrolled, through transposed copies");
    const double *a = values_of(matrices), *v = values_of(vectors);
    double *expected = values_of(matrices);
    for (int64_t i = 0; i < BATCH * size; i++)
        for (int64_t k = 0, item = i / size; k < size; k++)
            expected[i] -= a[item * size + k] * v[item * side + k / side] * v[item * side + k % side];
    EXPECT_ARRAY(less_quadratic_form(matrices, vectors), (size_t)(BATCH * size), expected);
}

enum { TUPLES = 29, PICKS = 4099 };

// A column of a wider matrix, with negative indices too.
static te_tensor *strided_indices() {
    te_tensor *numbers = te_reshape(te_arange(ctx, TE_I64, 5 * PICKS), TE_SHAPE(PICKS, 5));
    return te_squeeze(te_slice(stored(te_sub(te_mod(te_mul(numbers, 7), 2 * TUPLES), TUPLES)), 1, 4, 5), 1);
}

static const te_dtype tuple_types[] = {TE_F32, TE_I8, TE_BOOL};

TEST_TABLE(picked_tuples_are_read_up_to_the_end_of_their_memory, tuple_types) {
    te_tensor *index = tuple_types[_i] == TE_BOOL ? stored(te_copy(strided_indices())) : strided_indices();
    const double *positions = values_of(index);
    for (int64_t width = 2; width <= 4; width++) {
        name_case("tuples of %d", (int)width);
        te_tensor *table = at_end_of_memory(whole_numbers(tuple_types[_i], TUPLES, width));
        te_tensor *picked = te_take(table, index, 0);
        if (tuple_types[_i] != TE_BOOL) expect_variant(picked, ", unrolled");
        const double *cells = values_of(table);
        double *expected = scratch((size_t)(PICKS * width) * sizeof *expected);
        for (int64_t i = 0; i < PICKS * width; i++)
            expected[i] = cells[((int64_t)positions[i / width] + TUPLES) % TUPLES * width + i % width];
        EXPECT_ARRAY(picked, (size_t)(PICKS * width), expected);
    }
}

static te_tensor *less_largest_corner(te_tensor *corners, te_tensor *weights) {
    return te_sub(corners, te_max(te_mul(corners, weights), TE_KEEP(1)));
}

static te_tensor *weighted_corners(te_tensor *corners, te_tensor *weights) {
    return te_sum(te_mul(corners, weights), TE_AXES(1));
}

TEST_EACH(a_few_picked_tuples_are_reduced_field_by_field, 3) {
    int64_t width = 2 + _i, count = 5 - _i;
    te_tensor *table = at_end_of_memory(whole_numbers(TE_F32, TUPLES, width));
    te_tensor *index = stored(te_mod(whole_numbers(TE_I64, PICKS, count), TUPLES));
    te_tensor *weights = sample(TE_SHAPE(PICKS, count, 1), 1), *corners = stored(te_take(table, index, 0));
    expect_variant(weighted_corners(te_take(table, index, 0), weights), ", unrolled");
    EXPECT_SAME(weighted_corners(te_take(table, index, 0), weights), weighted_corners(corners, weights));
    EXPECT_ARRAY(less_largest_corner(te_take(table, index, 0), weights), size_of(corners),
                 values_of(less_largest_corner(corners, weights)));
}

// In f64 the vectors have half the lanes.
TEST_EACH(picked_tuples_are_reduced_in_registers, 2) {
    te_tensor *index = _i ? stored(te_copy(strided_indices())) : strided_indices();
    te_tensor *table = at_end_of_memory(whole_numbers(TE_F32, TUPLES, 3));
    te_tensor *lengths = te_sum(te_square(te_cast(te_take(table, index, 0), _i ? TE_F64 : TE_F32)), TE_AXES(1));
    expect_variant(lengths, ", unrolled");
    EXPECT_ARRAY(lengths, PICKS, values_of(te_take(stored(te_sum(te_square(table), TE_AXES(1))), index, 0)));
}
