// Reductions and scans over every choice of axes, on every type.
#include "support/test.h"

typedef double line_function(const double *x, size_t count);

static double sum_of(const double *x, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) sum += x[i];
    return sum;
}

static double product_of(const double *x, size_t count) {
    double product = 1;
    for (size_t i = 0; i < count; i++) product *= x[i];
    return product;
}

static double mean_of(const double *x, size_t count) { return sum_of(x, count) / (double)count; }

static double variance_of(const double *x, size_t count) {
    double mean = mean_of(x, count), sum = 0;
    for (size_t i = 0; i < count; i++) sum += pow(x[i] - mean, 2);
    return sum / (double)count;
}

static size_t first_extreme(const double *x, size_t count, double sign) {
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        if (sign * x[i] > sign * x[best]) best = i;
    return best;
}

static double argmax_of(const double *x, size_t count) { return (double)first_extreme(x, count, 1); }
static double argmin_of(const double *x, size_t count) { return (double)first_extreme(x, count, -1); }
static double max_of(const double *x, size_t count) { return x[first_extreme(x, count, 1)]; }
static double min_of(const double *x, size_t count) { return x[first_extreme(x, count, -1)]; }
static double any_of(const double *x, size_t count) { return max_of(x, count) != 0 || min_of(x, count) != 0; }
static double all_of(const double *x, size_t count) { return product_of(x, count) != 0; }

static double logsumexp_of(const double *x, size_t count) {
    double peak = max_of(x, count), sum = 0;
    for (size_t i = 0; i < count; i++) sum += exp(x[i] - peak);
    return peak + log(sum);
}

static te_tensor *argmax_over(te_tensor *x, te_axes axes) { return te_argmax(x, axes.axis[0]); }
static te_tensor *argmin_over(te_tensor *x, te_axes axes) { return te_argmin(x, axes.axis[0]); }

// For floats the first three keep the type.
typedef enum { SAME, WIDE, REAL, TRUTH, POSITION } result_kind;

static const struct {
    const char *name;
    te_tensor *(*build)(te_tensor *x, te_axes axes);
    line_function *reference;
    result_kind result;
} reductions[] = {
    {"sum", te_sum, sum_of, WIDE},
    {"prod", te_prod, product_of, WIDE},
    {"mean", te_mean, mean_of, REAL},
    {"var", te_var, variance_of, REAL},
    {"logsumexp", te_logsumexp, logsumexp_of, REAL},
    {"max", te_max, max_of, SAME},
    {"min", te_min, min_of, SAME},
    {"any", te_any, any_of, TRUTH},
    {"all", te_all, all_of, TRUTH},
    {"argmax", argmax_over, argmax_of, POSITION},
    {"argmin", argmin_over, argmin_of, POSITION},
};
enum { REDUCTIONS = COUNT(reductions) };

static te_dtype type_of(result_kind result, te_dtype type) {
    if (result >= TRUTH) return result == TRUTH ? TE_BOOL : TE_I64;
    return result == SAME || is_float(type) ? type : result == WIDE ? TE_I64 : TE_F32;
}

static double tolerance_of(te_dtype type) {
    return type == TE_F64 ? 1e-14 : type == TE_F32 ? 2e-6 : type == TE_F16 ? 0x1p-10 : type == TE_BF16 ? 0x1p-7 : 0;
}

// Applies `reference` to the elements that `axes` gather into each result.
static double *reduced(te_tensor *x, te_axes axes, line_function *reference, size_t *result_count) {
    te_shape shape = te_shape_of(x);
    bool is_reduced[TE_MAX_RANK] = {false};
    size_t length = 1, count = size_of(x);
    for (int i = 0; i < axes.count; i++) {
        is_reduced[(axes.axis[i] + shape.rank) % shape.rank] = true;
        length *= (size_t)te_dim(x, axes.axis[i]);
    }
    const double *values = values_of(x);
    double *lines = scratch(count * sizeof *lines);
    for (size_t i = 0; i < count; i++) {
        size_t rest = i, position = 0, strides[2] = {length, 1};
        for (int axis = shape.rank - 1; axis >= 0; axis--) {
            size_t size = (size_t)shape.dim[axis];
            position += rest % size * strides[is_reduced[axis]];
            strides[is_reduced[axis]] *= size;
            rest /= size;
        }
        lines[position] = values[i];
    }
    *result_count = count / length;
    for (size_t i = 0; i < *result_count; i++) lines[i] = reference(lines + i * length, length);
    return lines;
}

// Positions are taken along one axis only.
static void expect_reductions(te_tensor *x, te_axes axes) {
    size_t count = axes.count == 1 ? REDUCTIONS : REDUCTIONS - 2;
    te_tensor *results[REDUCTIONS];
    for (size_t i = 0; i < count; i++) results[i] = reductions[i].build(x, axes);
    EXPECT_OK(te_eval_many(count, results));
    for (size_t i = 0; i < count; i++) {
        name_case("%s", reductions[i].name);
        te_dtype type = type_of(reductions[i].result, te_dtype_of(x));
        size_t size = 0;
        double *expected = reduced(x, axes, reductions[i].reference, &size);
        for (size_t j = 0; j < size; j++) expected[j] = round_to(type, expected[j]);
        EXPECT_TYPE(results[i], type);
        EXPECT_ARRAY_NEAR(results[i], tolerance_of(type), size, expected);
    }
}

TEST_EACH(every_reduction_on_each_type, TYPE_COUNT) {
    te_dtype type = (te_dtype)_i;
    if (supports(type)) expect_reductions(stored_as(type, sample(TE_SHAPE(67, 5), 1)), TE_AXES(-1));
}

static const te_axes axis_choices[] = {{1, 0, {0}},     {1, 1, {1}},    {2, 0, {0, 1}},
                                       {2, 1, {-1, 0}}, {2, 0, {1, 2}}, {3, 0, {2, 0, 1}}};

TEST_TABLE(every_reduction_over_each_choice_of_axes, axis_choices) {
    expect_reductions(sample(TE_SHAPE(3, 5, 19), 1), axis_choices[_i]);
}

static void expect_exactly(te_tensor *result, te_tensor *x, te_axes axes, line_function *reference) {
    size_t count = 0;
    const double *expected = reduced(x, axes, reference, &count);
    EXPECT_ARRAY(result, count, expected);
}

TEST_EACH(lines_of_every_length_and_number, 2) {
    const int64_t sizes[] = {1, 2, 7, 8, 9, 16, 17, 31, 33, 64, 65, 127, 257, 1025, 4099, 70001};
    for (size_t i = 0; i < COUNT(sizes); i++)
        for (size_t j = 0; j < COUNT(sizes) && sizes[i] * sizes[j] < 300000; j++) {
            name_case("%d x %d", (int)sizes[i], (int)sizes[j]);
            EXPECT_OK(te_scope_begin(ctx));
            te_tensor *x = sample(TE_SHAPE(sizes[i], sizes[j]), (unsigned)j);
            expect_exactly(te_sum(x, TE_AXES(_i)), x, TE_AXES(_i), sum_of);
            expect_exactly(te_argmax(x, _i), x, TE_AXES(_i), argmax_of);
            EXPECT_OK(te_scope_end(ctx));
        }
}

TEST(views_and_eight_axes_are_reduced) {
    te_tensor *x = sample(TE_SHAPE(6, 10, 21), 1);
    te_tensor *views[] = {te_permute(x, TE_AXES(2, 0, 1)), te_slice_by(te_flip(x, 2), 1, 1, 9, 3),
                          te_broadcast(te_slice(x, 2, 3, 4), TE_SHAPE(6, 10, 33)), te_window(x, 2, 5, 2)};
    for (size_t i = 0; i < COUNT(views); i++)
        expect_exactly(te_sum(views[i], TE_AXES(0, 2)), views[i], TE_AXES(0, 2), sum_of);
    x = sample(TE_SHAPE(2, 3, 2, 3, 2, 3, 2, 3), 1);
    expect_exactly(te_sum(x, TE_AXES(0, 2, 5, 7)), x, TE_AXES(0, 2, 5, 7), sum_of);
}

TEST(axes_are_dropped_or_kept) {
    te_tensor *x = counting(TE_SHAPE(2, 3, 4)), *scalar = filled(TE_SCALAR, 5);
    EXPECT_IS(te_sum(x, TE_AXES(0, -1)), "f32[3]");
    EXPECT_IS(te_sum(x, TE_KEEP(0, -1)), "f32[1,3,1]");
    EXPECT_IS(te_sum(x, TE_ALL), "f32[]");
    EXPECT_IS(te_argmin(x, -2), "i64[2,4]");
    EXPECT_SAME(te_sum(x, (te_axes){}), x);
    EXPECT(te_sum(x, TE_ALL), 276);
    EXPECT(te_max(scalar, TE_ALL), 5);
    EXPECT(te_var(scalar, TE_ALL), 0);
    EXPECT_ERROR(te_sum(x, TE_AXES(2, -1)), TE_ERR_ARGUMENT, "repeated");
}

TEST(the_variance_divides_by_n) { EXPECT(te_var(F32(1, 2, 3, 6), TE_ALL), 3.5); }

TEST(a_tie_gives_the_first_position) {
    EXPECT(te_argmax(MATRIX(3, 4, 1, 4, 4, 1, -0.0, 0, 0, -1, 1, NAN, 9, NAN), 1), 1, 0, 1);
    te_tensor *x = filled(TE_SHAPE(1000003), 0);
    EXPECT(te_argmax(x, 0), 0);
    EXPECT_OK(te_assign(te_slice(x, 0, 333333, INT64_MAX), 1));
    EXPECT(te_argmax(x, 0), 333333);
}

TEST(large_logits_do_not_overflow) {
    te_tensor *x = F32(1000, 1000, -1000);
    EXPECT_NEAR(te_logsumexp(x, TE_ALL), 1e-7, 1000 + log(2));
    EXPECT_NEAR(te_log_softmax(x, 0), 2e-7, -log(2), -log(2), -2000 - log(2));
    EXPECT(te_softmax(x, 0), 0.5, 0.5, 0);
}

static const struct {
    te_shape shape;
    int axis;
} lines[] = {{{3, {3, 5, 19}}, 0}, {{3, {3, 5, 19}}, 1}, {{3, {3, 5, 19}}, 2},
             {{1, {300007}}, 0},   {{2, {70001, 3}}, 0}, {{2, {70001, 3}}, 1}};

// How far apart the neighbours along `axis` lie.
static size_t stride_of(te_shape shape, int axis) {
    size_t stride = 1;
    while (++axis < shape.rank) stride *= (size_t)shape.dim[axis];
    return stride;
}

static void expect_running_sums(te_tensor *x, int axis) {
    size_t stride = stride_of(te_shape_of(x), axis), count = size_of(x);
    double *expected = values_of(x);
    for (size_t i = 0; i < count; i++)
        if (i / stride % (size_t)te_dim(x, axis) > 0) expected[i] += expected[i - stride];
    te_tensor *y = te_cumsum(x, axis);
    EXPECT_TYPE(y, type_of(WIDE, te_dtype_of(x)));
    EXPECT_ARRAY(y, count, expected);
}

TEST_TABLE(running_sums_along_each_axis, lines) { expect_running_sums(sample(lines[_i].shape, 1), lines[_i].axis); }

TEST_EACH(running_sums_of_each_type, TYPE_COUNT) {
    if (supports((te_dtype)_i)) expect_running_sums(stored_as((te_dtype)_i, sample(TE_SHAPE(3, 37), 1)), 1);
}

TEST_TABLE(softmax_along_each_axis, lines) {
    te_tensor *x = sample(lines[_i].shape, 1);
    int axis = lines[_i].axis;
    size_t stride = stride_of(lines[_i].shape, axis), length = (size_t)te_dim(x, axis), count = 0;
    const double *totals = reduced(x, TE_AXES(axis), logsumexp_of, &count), *values = values_of(x);
    const double *shares = values_of(te_softmax(x, axis)), *logarithms = values_of(te_log_softmax(x, axis));
    for (size_t i = 0; i < count * length; i++) {
        double expected = values[i] - totals[i / stride / length * stride + i % stride];
        if (!matches(shares[i] / exp(expected), 1, 2e-5) || !matches(logarithms[i], expected, 2e-6))
            FAIL("element %zu is %g and %g, expected %g and %g", i, shares[i], logarithms[i], exp(expected), expected);
    }
}
