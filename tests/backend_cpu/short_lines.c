// Reductions along many short lines, whose lanes are folded together.
#include "schedules.h"

static void expect_short_lines(te_tensor *t) { expect_variant(t, "short lines folded together"); }

static double add(double a, double b) { return a + b; }
static te_tensor *sum_of(te_tensor *x) { return te_sum(x, TE_AXES(-1)); }
static te_tensor *max_of(te_tensor *x) { return te_max(x, TE_AXES(-1)); }
static te_tensor *min_of(te_tensor *x) { return te_min(x, TE_AXES(-1)); }

static double *folded(te_tensor *x, double (*fold)(double, double)) {
    double *values = values_of(x);
    size_t length = (size_t)te_dim(x, -1), lines = size_of(x) / length;
    for (size_t line = 0; line < lines; line++) {
        values[line] = values[line * length];
        for (size_t k = 1; k < length; k++) values[line] = fold(values[line], values[line * length + k]);
    }
    return values;
}

static void expect_folded(te_tensor *result, te_tensor *x, double (*fold)(double, double)) {
    expect_short_lines(result);
    EXPECT_ARRAY(result, size_of(result), folded(x, fold));
}

static const te_dtype types[] = {TE_F32, TE_F64, TE_I32, TE_I64, TE_I8};

// Both the lines and their last group end at every lane.
TEST_TABLE(each_line_gets_its_own_result, types) {
    for (int64_t step = 0; step < 17; step++) {
        name_case("step %d", (int)step);
        te_tensor *x = whole_numbers(types[_i], 600 + step, 48 + step);
        expect_folded(sum_of(x), x, add);
        expect_folded(max_of(x), x, fmax);
        expect_folded(min_of(te_abs(x)), stored(te_abs(x)), fmin);
    }
}

TEST(a_nan_spoils_only_its_line) {
    enum { LINES = 301, LENGTH = 51 };
    static double values[LINES * LENGTH], expected[LINES];
    for (int line = 0; line < LINES; line++) {
        expected[line] = line % 3 ? (double)line + 1 : NAN;
        values[line * LENGTH + line % LENGTH] = expected[line];
    }
    te_tensor *x = tensor_of(TE_F32, TE_SHAPE(LINES, LENGTH), (size_t)LINES * LENGTH, values);
    expect_short_lines(max_of(x));
    EXPECT_ARRAY(max_of(x), LINES, expected);
}

TEST(a_batch_of_low_matrices_meets_its_vectors) {
    te_tensor *matrices = sample(TE_SHAPE(301, 3, 70), 1), *vectors = sample(TE_SHAPE(301, 70, 1), 2);
    expect_short_lines(te_matmul(matrices, vectors));
    expect_product(te_matmul(matrices, vectors), matrices, vectors);
}

// The lines lie in two loops that do not merge.
TEST(lines_may_be_a_crop) {
    te_tensor *all = te_reshape(whole_numbers(TE_F32, 7 * 70, 60), TE_SHAPE(7, 70, 60));
    te_tensor *x = te_slice(te_slice(all, 1, 2, 69), 2, 1, 58);
    expect_folded(sum_of(x), x, add);
}

static te_tensor *standardized(te_tensor *x, te_tensor *gain) { return te_layer_norm(x, gain, nullptr, 1e-5); }
static te_tensor *soft(te_tensor *x, te_tensor *gain) { return te_softmax(te_mul(x, gain), -1); }
static te_tensor *best(te_tensor *x, te_tensor *gain) { return te_argmax(te_add(x, gain), -1); }
static te_tensor *cosine(te_tensor *x, te_tensor *y) {
    return te_div(sum_of(te_mul(te_exp(x), y)), te_sqrt(sum_of(te_square(x))));
}
static formula *const formulas[] = {standardized, soft, best, cosine};

// A few lines alone are folded one by one.
TEST_TABLE(several_folds_agree_with_single_lines, formulas) {
    te_tensor *x = noise(TE_SHAPE(4099, 111), 1), *y = noise(TE_SHAPE(111), 2), *result = formulas[_i](x, y);
    if (formulas[_i] != cosine) expect_short_lines(result);
    expect_same_on_any_threads(formulas[_i], x, y);
    te_tensor *alone = formulas[_i](te_slice(x, 0, 4050, 4099), y);
    EXPECT_ARRAY_NEAR(te_slice(stored(result), 0, 4050, 4099), 1e-5, size_of(alone), values_of(alone));
}

// --- Lines of one vector ---

enum { MOST_LANES = 16 };

static bool has_one_vector(te_tensor *t) {
    return strstr(CAPTURE(EXPECT_OK(te_dump(t, out, TE_DUMP_PLAN))), "one vector for each row") != nullptr;
}

static bool has_mask_registers() { return strstr(te_describe(ctx), "avx512") != nullptr; }

TEST_TABLE(lines_of_one_vector_end_with_their_memory, types) {
    bool is_reached = false;
    for (int64_t length = 5; length <= MOST_LANES + 1; length++) {
        name_case("lines of %d", (int)length);
        te_tensor *numbers = whole_numbers(types[_i], 600 + length, length);
        te_tensor *x = wrapped_like(numbers, types[_i], true);
        EXPECT_OK(te_assign(x, numbers));
        is_reached |= has_one_vector(max_of(x));
        EXPECT_ARRAY(sum_of(x), (size_t)te_dim(x, 0), folded(x, add));
        EXPECT_ARRAY(max_of(x), (size_t)te_dim(x, 0), folded(x, fmax));
    }
    EXPECT_EQUAL(is_reached, has_mask_registers());
}

TEST(a_line_of_one_vector_sums_minus_zeros_to_zero) {
    te_tensor *x = filled(TE_SHAPE(301, MOST_LANES), -0.0);
    EXPECT_SAME(sum_of(x), filled(TE_SHAPE(301), 0));
    EXPECT_SAME(max_of(x), filled(TE_SHAPE(301), -0.0));
}

TEST_TABLE(passes_over_one_vector_agree_with_single_lines, formulas) {
    for (int64_t length = MOST_LANES - 3; length <= MOST_LANES; length += 3) {
        te_tensor *x = noise(TE_SHAPE(4099, length), 1), *y = noise(TE_SHAPE(length), 2);
        expect_same_on_any_threads(formulas[_i], x, y);
        te_tensor *alone = formulas[_i](te_slice(x, 0, 4050, 4099), y);
        EXPECT_ARRAY_NEAR(te_slice(stored(formulas[_i](x, y)), 0, 4050, 4099), 1e-5, size_of(alone), values_of(alone));
    }
}

// As a recurrence updates its state, and reads it out.
TEST_EACH(lines_of_one_vector_are_updated_as_they_are_summed, 2) {
    te_tensor *start = whole_numbers(TE_F32, 1003, MOST_LANES - 3 * _i), *state = wrapped_like(start, TE_F32, true);
    EXPECT_OK(te_assign(state, start));
    te_tensor *expected = stored(te_add(start, 1)), *next = te_add(state, 1);
    EXPECT_OK(te_record(ctx));
    EXPECT_OK(te_assign(state, next));
    te_tensor *sums = te_keep(sum_of(next));
    const char *plan = CAPTURE(EXPECT_OK(te_dump_record(ctx, out, TE_DUMP_PLAN)));
    EXPECT_EQUAL(RISE(TE_STAT_LAUNCHES, EXPECT_OK(te_commit(ctx))), 1);
    EXPECT_EQUAL(strstr(plan, "one vector for each row") != nullptr, has_mask_registers());
    EXPECT_SAME(state, expected);
    EXPECT_ARRAY(sums, 1003, folded(expected, add));
    te_release(sums);
}

// The largest of a launch's rows must not speak for the others.
TEST(lines_of_one_vector_may_share_a_launch_with_longer_ones) {
    te_tensor *x[] = {whole_numbers(TE_F32, 4099, 15), whole_numbers(TE_F32, 301, 37)};
    te_tensor *sums[] = {sum_of(x[0]), sum_of(x[1])};
    EXPECT_OK(te_eval_many(2, sums));
    for (int k = 0; k < 2; k++) EXPECT_ARRAY(sums[k], size_of(sums[k]), folded(x[k], add));
}

// --- Picked lines ---

static const int64_t picked_lengths[] = {13, 47, 601};

// The table is large enough for its rows to be prefetched, which reads later indices; but none past the last.
TEST_TABLE(picked_lines_are_foreseen_only_within_their_indices, picked_lengths) {
    enum { NUMBERED = 8191 };
    int64_t length = picked_lengths[_i], rows = (6 << 20) / length, count = rows - 3;
    float *data = numbered(rows * length);
    int64_t *picks = guarded((size_t)count * sizeof *picks, true);
    for (int64_t i = 0; i < count; i++) picks[i] = i * 7919 % rows - (i % 53 == 0 ? rows : 0);
    te_tensor *table = te_wrap_const(ctx, TE_F32, TE_SHAPE(rows, length), data);
    const double *actual = values_of(sum_of(te_take(table, te_wrap_const(ctx, TE_I64, TE_SHAPE(count), picks), 0)));
    for (int64_t i = 0; i < count; i++) {
        int64_t sum = 0;
        for (int64_t k = 0; k < length; k++) sum += (i * 7919 % rows * length + k) % NUMBERED;
        EXPECT_EQUAL(actual[i], sum);
    }
    free(data);
}

// Sums of picked rows, in bags of a few and of many, whose last index is the last of its memory.
TEST_EACH(picked_rows_are_summed_side_by_side, 4) {
    enum { NUMBERED = 8191 };
    int64_t width = _i % 2 ? 7 : 47, bag = _i / 2 ? 3 : 1001, rows = (6 << 20) / width, bags = rows / bag;
    float *data = numbered(rows * width);
    int64_t *picks = guarded((size_t)(bags * bag) * sizeof *picks, true);
    for (int64_t i = 0; i < bags * bag; i++) picks[i] = i * 7919 % rows;
    te_tensor *table = te_wrap_const(ctx, TE_F32, TE_SHAPE(rows, width), data);
    te_tensor *sums = te_sum(te_take(table, te_wrap_const(ctx, TE_I64, TE_SHAPE(bags, bag), picks), 0), TE_AXES(1));
    if (has_mask_registers()) EXPECT_EQUAL(has_one_vector(sums), width == 7);
    const double *actual = values_of(sums);
    for (int64_t i = 0; i < bags * width; i++) {
        int64_t sum = 0;
        for (int64_t k = 0; k < bag; k++) sum += (picks[i / width * bag + k] * width + i % width) % NUMBERED;
        EXPECT_EQUAL(actual[i], sum);
    }
    free(data);
}

// --- Two short axes ---

static te_tensor *batch_of(te_dtype type, int64_t count, int64_t rows, int64_t columns) {
    te_tensor *numbers = te_reshape(whole_numbers(type, count * rows, columns), TE_SHAPE(count, rows, columns));
    te_tensor *x = wrapped_like(numbers, type, true);
    EXPECT_OK(te_assign(x, numbers));
    return x;
}

TEST_TABLE(narrow_columns_are_folded_as_one_vector, types) {
    bool is_reached = false;
    for (int64_t columns = 3; columns < MOST_LANES; columns += 2) {
        name_case("%d columns", (int)columns);
        te_tensor *x = batch_of(types[_i], 101, 49, columns), *lines = stored(te_copy(te_transpose(x)));
        is_reached |= has_one_vector(te_max(x, TE_AXES(1)));
        EXPECT_ARRAY(te_sum(x, TE_AXES(1)), (size_t)(101 * columns), folded(lines, add));
        EXPECT_ARRAY(te_max(x, TE_AXES(1)), (size_t)(101 * columns), folded(lines, fmax));
        EXPECT_SAME(te_argmin(x, 1), te_argmin(lines, 2));
    }
    if (has_mask_registers()) EXPECT_TRUE(is_reached);
}

// Every row counts, though each is one vector.
TEST_TABLE(a_line_may_be_several_short_rows, types) {
    te_tensor *x = te_slice(batch_of(types[_i], 1003, 11, MOST_LANES - 1), 2, 1, types[_i] == TE_F32 ? 14 : 8);
    te_tensor *lines = stored(te_reshape(te_copy(x), TE_SHAPE(1003, -1)));
    if (has_mask_registers() && types[_i] == TE_F32) EXPECT_TRUE(has_one_vector(te_max(x, TE_AXES(1, 2))));
    EXPECT_ARRAY(te_sum(x, TE_AXES(1, 2)), 1003, folded(lines, add));
    EXPECT_ARRAY(te_max(x, TE_AXES(1, 2)), 1003, folded(lines, fmax));
}

// As a point's few neighbours do. A group of lines ends with each run.
TEST_EACH(lines_may_come_in_short_runs, 3) {
    te_tensor *x = te_slice(batch_of(TE_F32, 101, 10 + 8 * _i, 50), 1, 1, 10 + 8 * _i);
    expect_folded(sum_of(x), x, add);
    expect_folded(max_of(x), x, fmax);
}

static te_tensor *traces(te_tensor *a, te_tensor *b) { return te_sum(te_mul(a, te_transpose(b)), TE_AXES(1, 2)); }

// The lanes lie across the matrices, and a tile holds all or some of their rows.
TEST_EACH(both_axes_of_small_matrices_are_folded, 3) {
    int64_t side = 5 + _i, count = 3001;
    te_shape shape = TE_SHAPE(count, side, side);
    expect_same_on_any_threads(traces, noise(shape, 1), noise(shape, 2));
    te_tensor *a = sample(shape, 3), *b = sample(shape, 4);
    te_tensor *terms = stored(te_reshape(te_mul(a, te_transpose(b)), TE_SHAPE(count, -1)));
    if (has_mask_registers()) expect_variant(traces(a, b), "lanes across lines");
    EXPECT_ARRAY(traces(a, b), (size_t)count, folded(terms, add));
    EXPECT_ARRAY(te_max(te_mul(a, te_transpose(b)), TE_AXES(1, 2)), (size_t)count, folded(terms, fmax));
}
