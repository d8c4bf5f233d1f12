// Attention, by te_attention and by hand. In f64 and eager mode it is checked against loops and central differences,
// and then serves as the reference for fused runs in the other types.
#include "train/slopes.h"

typedef enum {
    PLAIN,
    CAUSAL,
    DOCUMENTS,
    ALIBI,
    BOOL_MASK,
    FLOAT_MASK,
    GROUPED,
    WRITTEN,
    WRITTEN_WITH_BIAS,
    WRITTEN_WITH_DROPOUT,
    WRITTEN_WITH_DEAD_ROWS,
    FORM_COUNT
} form;

typedef struct {
    int64_t batch, heads, queries, keys, width, value_width;
} sizes;

static form current;

static int64_t document_of(int64_t key) { return key / 7 + key / 50; }
static double slope_of(int64_t head) { return 0.25 / (double)(head + 1); }
static bool is_seen(int64_t query, int64_t key) { return key % 5 == 0 || (query + key) % 3 == 0; }

static te_tensor *positions(int64_t count) { return te_arange(ctx, TE_I32, count); }

static te_tensor *seen(int64_t queries, int64_t keys) {
    te_tensor *diagonal = te_add(te_unsqueeze(positions(queries), 1), positions(keys));
    return te_or(te_eq(te_mod(positions(keys), 5), 0), te_eq(te_mod(diagonal, 3), 0));
}

static te_attention_options options_for(te_tensor *q, te_tensor *k, te_tensor *bias) {
    int64_t heads = te_dim(q, -3), queries = te_dim(q, -2), keys = te_dim(k, -2);
    te_attention_options options = {.causal = current == CAUSAL || current == DOCUMENTS || current == GROUPED};
    if (current == DOCUMENTS)
        options.documents = stored(te_add(te_floor_div(positions(keys), 7), te_floor_div(positions(keys), 50)));
    if (current == ALIBI)
        options.alibi_slopes = stored(te_div(0.25, te_cast(te_add(positions(heads), 1), te_dtype_of(q))));
    if (current == BOOL_MASK) options.mask = stored(seen(queries, keys));
    if (current == FLOAT_MASK) options.mask = bias, options.scale = 0.3;
    return options;
}

// Every third query sees no key. Its scores are all -1e9, so it gets the mean of the values.
static te_tensor *with_dead_rows(te_tensor *scores) {
    te_tensor *is_live = te_unsqueeze(te_ne(te_mod(positions(te_dim(scores, -2)), 3), 1), 1);
    return te_where(te_and(is_live, seen(te_dim(scores, -2), te_dim(scores, -1))), scores, -1e9);
}

static te_tensor *attend(te_tensor *const in[]) {
    te_tensor *q = in[0], *k = in[1], *v = in[2], *bias = in[3];
    if (current < WRITTEN) {
        te_attention_options options = options_for(q, k, bias);
        return te_attention(q, k, v, current == PLAIN ? nullptr : &options);
    }
    te_tensor *scores = te_div(te_matmul(q, te_transpose(k)), sqrt((double)te_dim(q, -1)));
    if (current == WRITTEN) return te_matmul(written_softmax(scores), v);
    if (current == WRITTEN_WITH_BIAS) scores = te_add(te_mul(2, te_tanh(scores)), bias);
    if (current == WRITTEN_WITH_DEAD_ROWS) scores = with_dead_rows(scores);
    te_tensor *weights = te_softmax(scores, -1);
    if (current == WRITTEN_WITH_DROPOUT)
        weights = te_where(te_lt(te_uniform(ctx, TE_F32, te_shape_of(weights), 1), 0.75), te_div(weights, 0.75), 0);
    return te_matmul(weights, v);
}

static size_t input_count() { return current == FLOAT_MASK || current == WRITTEN_WITH_BIAS ? 4 : 3; }

static void shapes_for(sizes s, te_shape shapes[4]) {
    int64_t key_heads = current == GROUPED ? s.heads / 2 : s.heads;
    shapes[0] = TE_SHAPE(s.batch, s.heads, s.queries, s.width);
    shapes[1] = TE_SHAPE(s.batch, key_heads, s.keys, s.width);
    shapes[2] = TE_SHAPE(s.batch, key_heads, s.keys, s.value_width);
    shapes[3] = TE_SHAPE(s.queries, s.keys);
}

static void make_inputs(sizes s, te_dtype type, te_tensor *in[4]) {
    te_shape shapes[4];
    shapes_for(s, shapes);
    for (unsigned i = 0; i < 4; i++) in[i] = stored_as(type, sample(shapes[i], i + 1));
}

static double score_of(sizes s, double dot, int64_t head, int64_t query, int64_t key, const double *bias) {
    int64_t own_key = query + s.keys - s.queries;
    bool is_causal = current == CAUSAL || current == DOCUMENTS || current == GROUPED;
    if ((is_causal && key > own_key) || (current == BOOL_MASK && !is_seen(query, key))) return -INFINITY;
    if (current == DOCUMENTS && document_of(key) != document_of(own_key)) return -INFINITY;
    if (current == FLOAT_MASK) return 0.3 * dot + bias[query * s.keys + key];
    return dot / sqrt((double)s.width) - (current == ALIBI ? slope_of(head) * fabs((double)(key - own_key)) : 0);
}

static double *attention_by_loops(sizes s, te_tensor *const in[]) {
    const double *q = values_of(in[0]), *k = values_of(in[1]), *v = values_of(in[2]), *bias = values_of(in[3]);
    int64_t rows = s.batch * s.heads * s.queries;
    double *out = scratch((size_t)(rows * s.value_width) * sizeof *out);
    for (int64_t row = 0; row < rows; row++) {
        int64_t head = row / s.queries, first_key = (current == GROUPED ? head / 2 : head) * s.keys;
        double total = 0, *result = out + row * s.value_width;
        for (int64_t key = 0; key < s.keys; key++) {
            double dot = 0;
            for (int64_t i = 0; i < s.width; i++) dot += q[row * s.width + i] * k[(first_key + key) * s.width + i];
            double weight = exp(score_of(s, dot, head % s.heads, row % s.queries, key, bias));
            total += weight;
            for (int64_t i = 0; i < s.value_width; i++) result[i] += weight * v[(first_key + key) * s.value_width + i];
        }
        for (int64_t i = 0; i < s.value_width; i++) result[i] /= total;
    }
    return out;
}

static const sizes small = {2, 4, 9, 17, 3, 5};

TEST_EACH(each_option_follows_its_definition, WRITTEN + 1) {
    current = (form)_i;
    te_tensor *in[4];
    make_inputs(small, TE_F32, in);
    te_tensor *y = attend(in);
    EXPECT_IS(y, "f32[2,4,9,5]");
    EXPECT_ARRAY_NEAR(y, 1e-5, size_of(y), attention_by_loops(small, in));
}

TEST_DEFINE(gradients_agree_with_central_differences, FORM_COUNT, on_cpu()) {
    current = (form)_i;
    te_shape shapes[4];
    shapes_for(small, shapes);
    expect_slopes(HERE, attend, input_count(), shapes);
}

// The output, and then the gradient of each input.
static void run(sizes s, te_dtype type, te_tensor *results[5]) {
    te_tensor *in[4];
    make_inputs(s, type, in);
    results[0] = attend(in);
    EXPECT_OK(te_check(results[0]));
    te_tensor *loss = te_sum(te_mul(results[0], stored_as(type, sample(te_shape_of(results[0]), 9))), TE_ALL);
    EXPECT_OK(te_grad(loss, input_count(), in, results + 1));
    EXPECT_OK(te_eval_many(1 + input_count(), results));
}

static void close_context(void *context) { te_close(context); }

static te_context *open_reference() {
    te_context *reference = te_open("cpu");
    defer(close_context, reference);
    EXPECT_OK(te_set(reference, TE_OPT_FUSION, 0));
    return reference;
}

static void expect_like_f64(te_context *reference, sizes s, te_dtype type) {
    te_tensor *actual[5], *expected[5];
    te_context *tested = ctx;
    run(s, type, actual);
    ctx = reference;
    run(s, TE_F64, expected);
    ctx = tested;
    for (size_t i = 0; i <= input_count(); i++) {
        name_case("form %d in %s, %d x %d, result %zu", current, type_name(type), (int)s.queries, (int)s.keys, i);
        EXPECT_TYPE(actual[i], type);
        const double *got = values_of(actual[i]), *wanted = values_of(expected[i]);
        double largest = 1, tolerance = type == TE_F32 ? 1e-5 : type == TE_F16 ? 5e-3 : 4e-2;
        for (size_t j = 0; j < size_of(expected[i]); j++) largest = fmax(largest, fabs(wanted[j]));
        for (size_t j = 0; j < size_of(expected[i]); j++)
            if (!(fabs(got[j] - wanted[j]) <= tolerance * largest))
                FAIL("element %zu is %g, expected %g", j, got[j], wanted[j]);
    }
}

static const sizes odd = {2, 2, 67, 131, 19, 13};

TEST_EACH(each_form_is_right_when_fused, FORM_COUNT) {
    current = (form)_i;
    expect_like_f64(open_reference(), odd, TE_F32);
}

TEST_EACH(sixteen_bits_are_right_when_fused, 4) {
    current = _i & 1 ? CAUSAL : WRITTEN_WITH_DROPOUT;
    expect_like_f64(open_reference(), (sizes){1, 2, 70, 70, 32, 32}, _i & 2 ? TE_BF16 : TE_F16);
}

TEST(sizes_around_every_tile_are_right) {
    const sizes all[] = {{1, 1, 1, 1, 1, 1},      {1, 2, 1, 301, 64, 64},  {3, 2, 33, 33, 8, 8},
                         {1, 2, 64, 64, 16, 16},  {1, 2, 257, 259, 5, 70}, {1, 1, 40, 40, 128, 128},
                         {1, 1, 20, 20, 300, 300}};
    current = CAUSAL;
    te_context *reference = open_reference();
    for (size_t i = 0; i < COUNT(all); i++) expect_like_f64(reference, all[i], TE_F32);
}

TEST(a_query_that_sees_no_key_gives_nan_and_spoils_no_other) {
    te_tensor *x = filled(TE_SHAPE(1, 3, 2), 1), *keys = filled(TE_SHAPE(1, 2, 2), 1);
    EXPECT(te_attention(x, keys, counting(TE_SHAPE(1, 2, 1)), &(te_attention_options){.causal = 1}), NAN, 0, 0.5);
}

static int64_t peak_bytes_at(int64_t length) {
    reopen();
    te_tensor *in[4], *gradients[3];
    for (unsigned i = 0; i < 4; i++) in[i] = sample(TE_SHAPE(1, current == GROUPED && i % 3 ? 1 : 2, length, 8), i);
    EXPECT_OK(te_grad(te_sum(te_mul(attend(in), in[3]), TE_ALL), 3, in, gradients));
    EXPECT_OK(te_eval_many(3, gradients));
    return statistic(TE_STAT_BYTES_PEAK);
}

static const form forms_without_a_stored_mask[] = {
    CAUSAL, DOCUMENTS, ALIBI, GROUPED, WRITTEN, WRITTEN_WITH_DROPOUT, WRITTEN_WITH_DEAD_ROWS};

TEST_TABLE(memory_is_linear_in_the_length, forms_without_a_stored_mask) {
    current = forms_without_a_stored_mask[_i];
    int64_t shorter = peak_bytes_at(128);
    EXPECT_AT_MOST(peak_bytes_at(512), 4.2 * (double)shorter);
}

// The maximum's share of a gradient cancels, provided that it is taken everywhere or nowhere.
TEST_EACH(second_gradients_are_right_whether_or_not_the_maximum_is_detached, 2) {
    if (!supports(TE_F64)) return;
    EXPECT_OK(te_set(ctx, TE_OPT_FUSION, 0));
    te_tensor *gradients[2];
    for (int wide = 0; wide < 2; wide++) {
        te_tensor *x = stored_as(wide ? TE_F64 : TE_F32, te_div(sample(TE_SHAPE(3, 2), 1), 2));
        te_tensor *scores = te_matmul(x, te_transpose(x)), *peak = te_max(scores, TE_KEEP(-1));
        te_tensor *weights = te_exp(te_sub(scores, _i ? te_detach(peak) : peak));
        gradients[wide] = te_matmul(te_div(weights, te_sum(weights, TE_KEEP(-1))), x);
        for (int order = 0; order < 2; order++)
            EXPECT_OK(te_grad(te_sum(te_square(gradients[wide]), TE_ALL), 1, &x, &gradients[wide]));
    }
    EXPECT_ARRAY_NEAR(gradients[0], 1e-4, 6, values_of(gradients[1]));
}

TEST(operands_that_do_not_fit_are_refused) {
    te_tensor *x = filled(TE_SHAPE(3, 4, 2), 1);
    EXPECT_ERROR(te_attention(x, nullptr, x, nullptr), TE_ERR_ARGUMENT, "te_attention");
    EXPECT_ERROR(te_attention(F32(1), F32(1), F32(1), nullptr), TE_ERR_SHAPE, "te_attention");
    EXPECT_ERROR(te_attention(x, te_slice(x, 2, 0, 1), x, nullptr), TE_ERR_SHAPE, "te_attention");
    EXPECT_ERROR(te_attention(x, x, te_slice(x, 1, 0, 3), nullptr), TE_ERR_SHAPE, "te_attention");
    EXPECT_ERROR(te_attention(x, te_slice(x, 0, 0, 2), te_slice(x, 0, 0, 2), nullptr), TE_ERR_SHAPE, "te_attention");
    EXPECT_ERROR(te_attention(x, x, x, &(te_attention_options){.mask = I32(1, 1, 0, 0)}), TE_ERR_DTYPE, "mask");
    const te_attention_options misfits[] = {
        {.mask = BOOLS(1, 0, 1)}, {.documents = I32(0, 0, 1)}, {.alibi_slopes = F32(1, 2)}};
    for (size_t i = 0; i < COUNT(misfits); i++)
        EXPECT_ERROR(te_attention(x, x, x, &misfits[i]), TE_ERR_SHAPE, "te_attention");
}
