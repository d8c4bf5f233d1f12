// Windows of which several rows are computed at once.
#include "schedules.h"

typedef struct {
    int64_t planes, height, width; // of the result
    int64_t rows, columns;         // of a window
} filtering;

// Last stacks of each height, rows on both sides of a vector, and images that are one stack.
static const filtering filterings[] = {{1, 101, 67, 5, 5}, {3, 30, 48, 3, 7}, {2, 43, 53, 7, 2}, {90, 7, 7, 7, 7},
                                       {23, 14, 14, 5, 5}, {70, 5, 15, 3, 4}, {1, 64, 130, 4, 4}};

static te_tensor *windows_of(te_tensor *x, filtering f) {
    return te_window(te_window(x, 1, f.rows, 1), 2, f.columns, 1);
}

// It ends at a page that may not be touched, as the rows below a last stack would.
static te_tensor *image_for(filtering f, te_dtype type) {
    te_tensor *values = sample(TE_SHAPE(f.planes, f.height + f.rows - 1, f.width + f.columns - 1), 1);
    te_tensor *image = wrapped_like(values, type, true);
    EXPECT_OK(te_assign(image, te_cast(values, type)));
    return image;
}

// Of each window: the sum of its products with its plane's weights, or its largest product.
static double *filtered(te_tensor *image, te_tensor *filters, filtering f, bool takes_largest) {
    const double *x = values_of(image), *weights = values_of(filters);
    int64_t pitch = f.width + f.columns - 1, taps = f.rows * f.columns;
    double *results = scratch((size_t)(f.planes * f.height * f.width) * sizeof *results);
    for (int64_t i = 0; i < f.planes * f.height * f.width; i++) {
        int64_t plane = i / f.width / f.height, corner = (i / f.width + plane * (f.rows - 1)) * pitch + i % f.width;
        results[i] = takes_largest ? -INFINITY : 0;
        for (int64_t tap = 0; tap < taps; tap++) {
            double term = x[corner + tap / f.columns * pitch + tap % f.columns] * weights[plane * taps + tap];
            results[i] = takes_largest ? fmax(results[i], term) : results[i] + term;
        }
    }
    return results;
}

TEST_TABLE(each_window_of_a_stack_has_its_own_rows, filterings) {
    static const te_dtype types[] = {TE_F32, TE_F64, TE_BF16};
    filtering f = filterings[_i];
    te_dtype type = types[_i % 3];
    te_tensor *image = image_for(f, type), *filters = sample(TE_SHAPE(f.planes, 1, 1, f.rows, f.columns), 2);
    te_tensor *terms = te_mul(windows_of(image, f), filters);
    te_tensor *result = _i % 2 ? te_max(terms, TE_AXES(3, 4)) : te_sum(terms, TE_AXES(3, 4));
    if (f.width >= 64 || strstr(te_describe(ctx), "avx512")) expect_variant(result, "rows at once");
    EXPECT_ARRAY(result, size_of(result), filtered(image, filters, f, _i % 2));
}

// Its epilogue reads the target, and a value for each row. No row may be done twice, nor one beyond the last.
TEST_EACH(a_stack_updates_its_target_in_place, 2) {
    filtering f = {2, 45, 67, 5, 5};
    te_tensor *image = image_for(f, TE_F32), *filters = sample(TE_SHAPE(f.planes, 1, 1, f.rows, f.columns), 2);
    te_tensor *old = sample(_i ? TE_SHAPE(f.planes, f.width, f.height) : TE_SHAPE(f.planes, f.height, f.width), 3);
    te_tensor *memory = wrapped_like(old, TE_F32, true), *target = _i ? te_transpose(memory) : memory;
    te_tensor *bias = wrapped_like(filled(TE_SHAPE(f.height, 1), 0), TE_F32, true);
    EXPECT_OK(te_assign(memory, old));
    EXPECT_OK(te_assign(bias, counting(TE_SHAPE(f.height, 1))));
    double *expected = filtered(image, filters, f, false);
    const double *before = values_of(target);
    for (size_t i = 0; i < size_of(old); i++) expected[i] += before[i] + (double)((int64_t)i / f.width % f.height);
    EXPECT_OK(te_record(ctx));
    te_tensor *sums = te_sum(te_mul(windows_of(image, f), filters), TE_AXES(3, 4));
    EXPECT_OK(te_assign(target, te_add(te_add(sums, bias), target)));
    if (!_i) EXPECT_CONTAINS(CAPTURE(EXPECT_OK(te_dump_record(ctx, out, TE_DUMP_PLAN))), "rows at once");
    EXPECT_OK(te_commit(ctx));
    EXPECT_ARRAY(target, size_of(old), expected);
}

// What is computed from the image alone is shared among the layers, and what meets the window's centre is not.
TEST(a_term_may_depend_on_its_own_row_too) {
    filtering f = {1, 70, 70, 5, 5};
    te_tensor *image = image_for(f, TE_F32);
    te_tensor *centres = te_reshape(te_slice(te_slice(image, 1, 2, -2), 2, 2, -2), TE_SHAPE(1, 70, 70, 1, 1));
    te_tensor *spread = te_sum(te_abs(te_sub(te_square(windows_of(image, f)), centres)), TE_AXES(3, 4));
    expect_variant(spread, "rows at once");
    const double *x = values_of(image);
    double *expected = scratch(sizeof(double[70][70]));
    for (int i = 0; i < 70 * 70; i++) {
        const double *corner = x + i / 70 * 74 + i % 70;
        for (int tap = 0; tap < 25; tap++)
            expected[i] += fabs(pow(corner[tap / 5 * 74 + tap % 5], 2) - corner[2 * 74 + 2]);
    }
    EXPECT_ARRAY(spread, size_of(spread), expected);
}

// Windows of one axis. Their rows could run on as one, but for the weights of each column.
static const filtering column_filterings[] = {
    {1, 101, 67, 9, 1}, {3, 30, 48, 31, 1}, {2, 43, 300, 12, 1}, {20, 7, 33, 15, 1}, {2, 49, 64, 20, 1}};

TEST_TABLE(windows_down_the_columns_are_stacked, column_filterings) {
    filtering f = column_filterings[_i];
    te_tensor *image = image_for(f, _i % 2 ? TE_F64 : TE_F32), *filters = sample(TE_SHAPE(f.planes, 1, 1, f.rows), 2);
    te_tensor *terms = te_mul(te_window(image, 1, f.rows, 1), filters);
    te_tensor *result = _i == 2 ? te_max(terms, TE_AXES(3)) : te_sum(terms, TE_AXES(3));
    if (f.width >= 64 || strstr(te_describe(ctx), "avx512")) expect_variant(result, "rows at once");
    EXPECT_ARRAY(result, size_of(result), filtered(image, filters, f, _i == 2));
}

TEST(a_causal_filter_of_each_channel_is_stacked_over_stored_padding) {
    enum { BATCH = 2, STEPS = 45, CHANNELS = 70, TAPS = 15 };
    te_tensor *series = sample(TE_SHAPE(BATCH, STEPS, CHANNELS), 1), *filters = sample(TE_SHAPE(TAPS, CHANNELS), 2);
    te_tensor *windows = te_window(te_pad(series, 1, TAPS - 1, 0, 0), 1, TAPS, 1);
    te_tensor *result = te_sum(te_mul(windows, te_transpose(filters)), TE_AXES(3));
    expect_variant(result, "rows at once");
    const double *x = values_of(series), *weights = values_of(filters);
    double *expected = scratch(sizeof(double[BATCH][STEPS][CHANNELS]));
    for (int i = 0; i < BATCH * STEPS * CHANNELS; i++)
        for (int back = 0; back < TAPS && back <= i / CHANNELS % STEPS; back++)
            expected[i] += x[i - back * CHANNELS] * weights[(TAPS - 1 - back) * CHANNELS + i % CHANNELS];
    EXPECT_ARRAY(result, size_of(result), expected);
}

TEST(windows_that_skip_rows_are_not_stacked) {
    te_tensor *image = counting(TE_SHAPE(203, 70));
    te_tensor *largest = te_max(te_window(te_window(image, 0, 5, 2), 1, 5, 1), TE_AXES(2, 3));
    EXPECT_TRUE(!strstr(CAPTURE(EXPECT_OK(te_dump(largest, out, TE_DUMP_PLAN))), "rows at once"));
    EXPECT_SAME(largest, te_slice(te_slice_by(image, 0, 4, 203, 2), 1, 4, 70));
}
