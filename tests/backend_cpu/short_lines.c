// Reductions along many short lines, whose lanes are folded together.
#include "schedules.h"

static void expect_short_lines(te_tensor *t) { expect_variant(t, "short lines folded together"); }

static double add(double a, double b) { return a + b; }
static te_tensor *sum_of(te_tensor *x) { return te_sum(x, TE_AXES(-1)); }
static te_tensor *max_of(te_tensor *x) { return te_max(x, TE_AXES(-1)); }
static te_tensor *min_of(te_tensor *x) { return te_min(x, TE_AXES(-1)); }

static void expect_folded(te_tensor *result, te_tensor *x, double (*fold)(double, double)) {
    double *values = values_of(x);
    size_t length = (size_t)te_dim(x, -1), lines = size_of(x) / length;
    for (size_t line = 0; line < lines; line++) {
        values[line] = values[line * length];
        for (size_t k = 1; k < length; k++) values[line] = fold(values[line], values[line * length + k]);
    }
    expect_short_lines(result);
    EXPECT_ARRAY(result, lines, values);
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

static te_tensor *standardized(te_tensor *x, te_tensor *gain) { return te_layer_norm(x, gain, NULL, 1e-5); }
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
