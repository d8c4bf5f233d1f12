// Launches that run in bands. Small bands make convoys of small tensors, and eager mode, which has none, is the judge.
#include "schedules.h"

enum { ROWS = 20165, WIDTH = 37 };

static void use_bands_of(const char *kilobytes) {
    set_env("TE_CPU_BAND_KILOBYTES", kilobytes);
    reopen();
}

static te_tensor *eagerly(formula *compute, te_tensor *a, te_tensor *b) {
    EXPECT_OK(te_set(ctx, TE_OPT_FUSION, 0));
    te_tensor *result = stored(compute(a, b));
    EXPECT_OK(te_set(ctx, TE_OPT_FUSION, 1));
    return result;
}

// Zeros of either sign match.
static void expect_values_of(te_tensor *actual, te_tensor *expected) {
    EXPECT_ARRAY(actual, size_of(expected), values_of(expected));
}

// In these, `x` has many rows, and `w` is square.

static te_tensor *best_columns(te_tensor *x, te_tensor *w) { return te_argmax(te_matmul(x, w), 1); }
static te_tensor *total(te_tensor *x, te_tensor *w) { return te_sum(te_sign(te_matmul(x, w)), TE_ALL); }
static te_tensor *column_maxima(te_tensor *x, te_tensor *w) { return te_max(te_matmul(x, w), TE_AXES(0)); }
static te_tensor *layer(te_tensor *x, te_tensor *w) { return te_clip(te_matmul(x, w), -1, 1); }
static te_tensor *layers(te_tensor *x, te_tensor *w) { return layer(layer(layer(layer(x, w), w), w), w); }
static te_tensor *later_weights(te_tensor *x, te_tensor *w) { return layer(layer(x, w), layer(w, w)); }
static te_tensor *sorted_rows(te_tensor *x, te_tensor *w) { return te_argsort(te_cumsum(layer(x, w), 1), 1); }
static te_tensor *narrow(te_tensor *x) { return te_slice(x, 1, 0, 3); }
static te_tensor *few_sums(te_tensor *x, te_tensor *w) { return te_matmul(te_transpose(layer(x, narrow(w))), x); }

static te_tensor *weight_gradient(te_tensor *x, te_tensor *w) {
    te_tensor *gradient = nullptr;
    EXPECT_OK(
        te_grad(te_sum(te_abs(te_matmul(te_relu(te_matmul(x, te_copy(narrow(w)))), te_transpose(narrow(w)))), TE_ALL),
                1, &w, &gradient));
    return gradient;
}

static te_tensor *both_ways(te_tensor *x, te_tensor *w) {
    return te_matmul(te_transpose(x), te_sign(te_matmul(x, te_slice(w, 1, 0, 1))));
}

static te_tensor *picked(te_tensor *x, te_tensor *w) {
    te_tensor *y = te_flip(layer(x, w), 1);
    return te_add(te_take(y, stored(te_mod(te_mul(te_arange(ctx, TE_I64, 50), 7), WIDTH)), 1), te_max(y, TE_KEEP(1)));
}

static te_tensor *numbered_rows(te_tensor *x, te_tensor *w) {
    te_tensor *numbers = te_unsqueeze(te_arange(ctx, TE_F32, te_dim(x, 0)), 1);
    return te_sum(te_add(layer(x, w), numbers), TE_AXES(1));
}

static te_tensor *differences(te_tensor *y) { return te_sub(te_slice(y, 0, 2, te_dim(y, 0)), te_slice(y, 0, 0, -2)); }
static te_tensor *stencils(te_tensor *x, te_tensor *w) { return differences(layer(differences(layer(x, w)), w)); }

static te_tensor *padded_stencil(te_tensor *x, te_tensor *w) {
    te_tensor *y = layer(x, w);
    return te_add(differences(te_pad(y, 0, 1, 1, 3)), y);
}

static te_tensor *pooled_rows(te_tensor *x, te_tensor *w) {
    return te_max(te_window(layer(x, w), 0, 3, 2), TE_AXES(2));
}

// Along whole rows, its two loops merge into one that is no multiple of the first kernel's.
static te_tensor *summed_in_fives(te_tensor *x, int axis) {
    te_tensor *sum = te_slice(x, axis, 4, te_dim(x, axis));
    for (int tap = 0; tap < 4; tap++) sum = te_add(sum, te_slice(x, axis, tap, tap - 4));
    return sum;
}

static te_tensor *separable(te_tensor *x, te_tensor *) { return summed_in_fives(summed_in_fives(x, 1), 0); }

static te_tensor *centred(te_tensor *x, te_tensor *w) {
    te_tensor *y = layer(x, w);
    return te_sub(y, te_max(y, TE_KEEP(0)));
}

static te_tensor *rolled(te_tensor *x, te_tensor *w) { return te_roll(layer(x, w), 0, 1); }
static te_tensor *flipped(te_tensor *x, te_tensor *w) { return te_cumsum(te_flip(layer(x, w), 0), 1); }
static te_tensor *summed_down(te_tensor *x, te_tensor *w) { return te_cumsum(layer(x, w), 0); }

static const struct {
    formula *compute;
    const char *kernels; // of its first convoy, or NULL if bands would depend on each other
} formulas[] = {
    {best_columns, "0 to 1"},   {total, "0 to 1"},       {column_maxima, "0 to 1"}, {layers, "0 to 3"},
    {later_weights, "1 to 2"},  {sorted_rows, "0 to 2"}, {few_sums, "0 to 1"},      {weight_gradient, "0 to"},
    {both_ways, "0 to 1"},      {picked, "0 to"},        {numbered_rows, "0 to 1"}, {stencils, "0 to 2"},
    {padded_stencil, "0 to 1"}, {pooled_rows, "0 to 1"}, {centred, "0 to 1"},       {separable, "0 to 1"},
    {rolled, nullptr},          {flipped, nullptr},      {summed_down, nullptr}};

// The last band is whole, a single row, and shorter than the margins.
static const int64_t row_counts[] = {20160, 20161, 20163, ROWS};

TEST_TABLE(bands_give_the_results_of_whole_launches, formulas) {
    use_bands_of("8");
    formula *compute = formulas[_i].compute;
    te_tensor *w = sample(TE_SHAPE(WIDTH, WIDTH), 2);
    for (size_t k = 0; k < COUNT(row_counts); k++) {
        name_case("%lld rows", (long long)row_counts[k]);
        te_tensor *x = sample(TE_SHAPE(row_counts[k], WIDTH), 1);
        const char *plan = CAPTURE(EXPECT_OK(te_dump(compute(x, w), out, TE_DUMP_PLAN)));
        if (formulas[_i].kernels)
            EXPECT_CONTAINS(plan, text("bands, each through kernels %s", formulas[_i].kernels));
        else
            EXPECT_TRUE(!strstr(plan, "bands"));
        expect_values_of(compute(x, w), eagerly(compute, x, w));
    }
    expect_same_on_any_threads(compute, noise(TE_SHAPE(ROWS, WIDTH), 1), noise(TE_SHAPE(WIDTH, WIDTH), 2));
}

static te_tensor *small_network(te_tensor *images, te_tensor *filters) {
    te_tensor *features = te_conv2d(images, filters, nullptr, (te_sliding){.padding = {1, 1}}, 1), *gradient = nullptr;
    EXPECT_OK(te_grad(te_sum(te_abs(te_max_pool2d(features, 2, 2, (te_sliding){})), TE_ALL), 1, &filters, &gradient));
    return gradient;
}

TEST_EACH(a_filters_gradient_sums_over_the_bands_of_a_batch, 2) {
    use_bands_of("2");
    te_tensor *images = sample(TE_SHAPE(_i ? 131 : 33, 2, 12, 12), 1), *filters = sample(TE_SHAPE(8, 2, 3, 3), 2);
    expect_variant(small_network(images, filters), "bands, each through kernels 0 to");
    te_tensor *expected = eagerly(small_network, images, filters); // ties share their gradient, inexactly
    EXPECT_ARRAY_NEAR(small_network(images, filters), 1e-4, size_of(expected), values_of(expected));
}

static te_tensor *gram_of_a_layer(te_tensor *x, te_tensor *w) {
    te_tensor *y = layer(x, w);
    return te_matmul(te_transpose(y), y);
}

TEST(a_symmetric_product_sums_over_the_bands) {
    use_bands_of("64");
    te_tensor *x = sample(TE_SHAPE(80021, 8), 1), *w = sample(TE_SHAPE(8, 131), 2);
    expect_variant(gram_of_a_layer(x, w), "bands");
    expect_values_of(gram_of_a_layer(x, w), eagerly(gram_of_a_layer, x, w));
}

// A band must not write over rows that its neighbours have yet to read.
static formula *const updates[] = {layers, padded_stencil, centred};

static te_tensor *mixed_with_neighbours(te_tensor *x, te_tensor *w) {
    return te_add(differences(te_pad(layer(x, w), 0, 1, 1, 0)), x);
}

TEST_EACH(a_target_is_updated_from_its_own_rows_again_and_again, COUNT(updates) + 1) {
    use_bands_of("8");
    formula *update = _i < (int)COUNT(updates) ? updates[_i] : mixed_with_neighbours;
    te_tensor *w = sample(TE_SHAPE(WIDTH, WIDTH), 2), *expected = sample(TE_SHAPE(ROWS, WIDTH), 1);
    te_tensor *x = wrapped_like(expected, TE_F32, _i % 2);
    EXPECT_OK(te_assign(x, expected));
    EXPECT_OK(te_record(ctx));
    EXPECT_OK(te_assign(x, update(x, w)));
    te_plan *plan = te_compile(ctx);
    for (int run = 0; run < 3; run++) {
        EXPECT_OK(te_run(plan));
        expect_values_of(x, expected = eagerly(update, expected, w));
    }
    te_plan_free(plan);
}

TEST(a_compiled_convoy_follows_its_input_to_a_new_buffer) {
    use_bands_of("8");
    te_shape shape = TE_SHAPE(ROWS, WIDTH);
    te_tensor *x = sample(shape, 1), *w = sample(TE_SHAPE(WIDTH, WIDTH), 2);
    EXPECT_OK(te_record(ctx));
    te_tensor *result = te_keep(stencils(x, w));
    te_plan *plan = te_compile(ctx);
    for (unsigned seed = 3; seed < 5; seed++) {
        EXPECT_OK(te_assign(x, te_flip(te_add(x, sample(shape, seed)), 0)));
        EXPECT_OK(te_run(plan));
        expect_values_of(result, eagerly(stencils, x, w));
    }
    te_plan_free(plan);
    te_release(result);
}

// Launches that ran whole would give the last result the memory of the concatenation.
TEST(temporaries_that_outlive_their_bands_keep_apart) {
    use_bands_of("8");
    te_tensor *x = sample(TE_SHAPE(ROWS, WIDTH), 1), *w = sample(TE_SHAPE(WIDTH, WIDTH), 2);
    te_tensor *results[2];
    for (int is_fused = 0; is_fused < 2; is_fused++) {
        EXPECT_OK(te_set(ctx, TE_OPT_FUSION, is_fused));
        te_tensor *joined = te_concat(TENSORS(x, layer(x, w), x, x, x), 1);
        te_tensor *wide = te_concat(TENSORS(w, w, w, w, w), 0);
        results[is_fused] = stored(te_cumsum(layers(layer(joined, wide), w), 0));
    }
    expect_values_of(results[1], results[0]);
}

TEST_EACH(a_local_temporary_takes_no_memory, 2) {
    use_bands_of(_i ? "0" : nullptr);
    enum { POINTS = 40000, CENTRES = 700 };
    te_tensor *points = sample(TE_SHAPE(POINTS, 8), 1), *centres = sample(TE_SHAPE(8, CENTRES), 2);
    te_tensor *nearest = best_columns(points, centres);
    const char *plan = CAPTURE(EXPECT_OK(te_dump(nearest, out, TE_DUMP_PLAN)));
    EXPECT_EQUAL(strstr(plan, "t0 f32[40000,700] a band at a time") != nullptr, !_i);
    EXPECT_EQUAL(strstr(CAPTURE(EXPECT_OK(te_dump(nearest, out, TE_DUMP_JSON))), "\"local\": true") != nullptr, !_i);
    EXPECT_OK(te_eval(nearest));
    EXPECT_EQUAL(statistic(TE_STAT_BYTES_PEAK) > (int64_t)sizeof(float[POINTS][CENTRES]), _i);
    expect_values_of(te_slice(nearest, 0, POINTS - 500, POINTS),
                     best_columns(te_slice(points, 0, POINTS - 500, POINTS), centres));
}

static te_tensor *any_in_columns(te_tensor *x, int sums) {
    te_tensor *total = te_max(x, TE_AXES(0));
    for (int k = 1; k < sums; k++) total = te_add(total, te_sum(te_add(x, k), TE_AXES(0)));
    return te_gt(total, 3);
}

// Each sum counts, however narrow the result is.
TEST_EACH(bands_are_not_worth_sums_as_large_as_themselves, 2) {
    use_bands_of("8");
    te_tensor *x = sample(TE_SHAPE(2000, 1000), 1);
    EXPECT_OK(te_record(ctx));
    te_tensor *results[] = {te_keep(any_in_columns(x, _i ? 4 : 1)), te_keep(te_max(x, TE_AXES(1)))};
    EXPECT_EQUAL(strstr(CAPTURE(EXPECT_OK(te_dump_record(ctx, out, TE_DUMP_PLAN))), "bands") != nullptr, !_i);
    EXPECT_OK(te_discard(ctx));
    for (size_t k = 0; k < COUNT(results); k++) te_release(results[k]);
}

TEST(a_stray_index_in_a_band_is_reported) {
    use_bands_of("8");
    te_tensor *table = sample(TE_SHAPE(ROWS - 1, WIDTH), 1), *rows = stored(te_arange(ctx, TE_I64, ROWS));
    te_tensor *best = best_columns(te_take(table, rows, 0), sample(TE_SHAPE(WIDTH, WIDTH), 2));
    expect_variant(best, "bands");
    EXPECT_OK(te_eval(best));
    EXPECT_FAILS(te_sync(ctx), TE_ERR_ARGUMENT, "out of range");
}

static void profile_a_convoy() {
    te_context *own = te_open("cpu");
    te_tensor *x = te_full(own, TE_F32, TE_SHAPE(ROWS, WIDTH), 1), *w = te_full(own, TE_F32, TE_SHAPE(WIDTH, WIDTH), 1);
    te_eval_many(TENSORS(x, w));
    te_eval(best_columns(x, w));
    te_close(own);
}

TEST(the_profile_times_each_kernel_of_a_convoy) {
    set_env("TE_CPU_BAND_KILOBYTES", "8");
    set_env("TE_PROFILE", "1");
    set_env("TE_PROFILE_DIR", temporary_folder());
    char *table = console_output_of(profile_a_convoy);
    static const char *const kernels[] = {"contract, m=20165", "reduce, 20165 lines"};
    for (size_t k = 0; k < COUNT(kernels); k++) {
        EXPECT_CONTAINS(table, kernels[k]);
        char *line = strstr(table, kernels[k]);
        while (line[-1] != '\n') line--;
        EXPECT_EQUAL(strtod(line, &line), 1);
        EXPECT_AT_LEAST(strtod(line, &line), 0.001);
    }
}

static const char *const wrong_settings[] = {"-1", "12k", "large", "1.5", "99999999999999999999"};

TEST_TABLE(a_size_of_band_that_is_no_count_is_refused, wrong_settings) {
    set_env("TE_CPU_BAND_KILOBYTES", wrong_settings[_i]);
    EXPECT_TRUE(!te_open("cpu"));
    EXPECT_CONTAINS(te_last_error(), "TE_CPU_BAND_KILOBYTES");
}
