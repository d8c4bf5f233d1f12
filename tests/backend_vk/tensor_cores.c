// What runs on tensor cores where a device has them: attention in 16 bits, and f32 products that may round.
#include "support/test.h"

static bool has_tensor_cores(te_dtype type) {
    const char *types = strstr(te_describe(ctx), "tensor cores for");
    const char *found = types ? strstr(types, text(" %s", type_name(type))) : nullptr;
    return found && found < strchr(types, ',');
}

static bool may_round_to(te_dtype type) {
    bool has_matrix_unit = strstr(te_describe(ctx), "with AMX") || strstr(te_describe(ctx), "with VNNI and BF16");
    return has_tensor_cores(type) || (type == TE_BF16 && has_matrix_unit);
}

static const char *plan_of(te_tensor *t) { return CAPTURE(EXPECT_OK(te_dump(t, out, TE_DUMP_PLAN))); }

typedef struct {
    int64_t queries, keys, width, value_width;
    const char *variant;
} heads;

static const heads shapes[] = {{150, 150, 64, 64, "64 columns, vectors"},
                               {70, 131, 13, 21, "32 columns, single"},
                               {90, 200, 24, 16, "32 columns, vectors"},
                               {67, 99, 44, 52, "64 columns, single"},
                               {80, 140, 128, 160, "columns, vectors"}};

// A software device takes seconds to compile each.
static bool is_worth_running(te_dtype type, int number, int on_software) {
    return has_tensor_cores(type) && (number < on_software || !strstr(te_describe(ctx), "software"));
}

// Key j is j's bits as signs. Each query is a multiple of one key, which then outweighs the others beyond f32's range.
TEST_EACH(attention_fetches_values_exactly, 2 * COUNT(shapes)) {
    const heads *h = &shapes[_i / 2];
    te_dtype type = _i % 2 ? TE_BF16 : TE_F16;
    if (!is_worth_running(type, _i / 2, 2)) return;
    te_shape of_queries = TE_SHAPE(h->queries, h->width), of_keys = TE_SHAPE(h->keys, h->width);
    double *queries = scratch(count_of(of_queries) * sizeof *queries),
           *keys = scratch(count_of(of_keys) * sizeof *keys);
    for (int64_t i = 0; i < h->keys * h->width; i++) keys[i] = i / h->width >> i % h->width % 8 & 1 ? 1 : -1;
    for (int64_t i = 0; i < h->queries * h->width; i++)
        queries[i] = 128 * keys[i / h->width * 37 % h->keys * h->width + i % h->width];
    te_shape of_values = TE_SHAPE(h->keys, h->value_width);
    const double *values = values_of(te_cast(sample(of_values, 1), type));
    double *expected = scratch((size_t)(h->queries * h->value_width) * sizeof *expected);
    for (int64_t i = 0; i < h->queries * h->value_width; i++)
        expected[i] = values[i / h->value_width * 37 % h->keys * h->value_width + i % h->value_width];
    te_tensor *result = te_attention(
        tensor_of(type, of_queries, count_of(of_queries), queries), tensor_of(type, of_keys, count_of(of_keys), keys),
        tensor_of(type, of_values, count_of(of_values), values), &(te_attention_options){.scale = 1});
    EXPECT_CONTAINS(plan_of(result), h->variant);
    if (h->width <= 64) EXPECT_CONTAINS(plan_of(result), "on tensor cores");
    EXPECT_ARRAY(result, size_of(result), expected);
}

// The causal result and its three gradients, from values that 16 bits hold.
static void attend(const heads *h, te_dtype type, te_tensor *out[4]) {
    te_shape of[] = {TE_SHAPE(2, h->queries, h->width), TE_SHAPE(2, h->keys, h->width),
                     TE_SHAPE(2, h->keys, h->value_width), TE_SHAPE(2, h->queries, h->value_width)};
    te_tensor *in[4];
    for (unsigned i = 0; i < 4; i++)
        in[i] = tensor_of(type, of[i], count_of(of[i]), values_of(te_cast(sample(of[i], i), TE_BF16)));
    out[0] = te_attention(in[0], in[1], in[2], &(te_attention_options){.causal = 1});
    EXPECT_OK(te_grad(te_sum(te_mul(out[0], in[3]), TE_ALL), 3, in, out + 1));
    if (type != TE_F64 && h->width <= 64) EXPECT_CONTAINS(plan_of(out[1]), "scores on tensor cores");
    EXPECT_OK(te_eval_many(4, out));
}

static double largest_magnitude(te_tensor *t) { return values_of(te_max(te_abs(t), TE_ALL))[0]; }

// The third type is f32, rounded by the option.
TEST_EACH(attention_and_its_gradients_agree_with_f64, 3 * COUNT(shapes)) {
    static const te_dtype types[] = {TE_F16, TE_BF16, TE_F32};
    te_dtype type = types[_i % 3], narrow = type == TE_BF16 ? TE_BF16 : TE_F16;
    if (!is_worth_running(narrow, _i, 1) || !supports(TE_F64)) return;
    te_tensor *actual[4], *expected[4];
    EXPECT_OK(te_set(ctx, TE_OPT_MATMUL_ROUNDING, TE_F16));
    attend(&shapes[_i / 3], type, actual);
    attend(&shapes[_i / 3], TE_F64, expected);
    EXPECT_OK(te_set(ctx, TE_OPT_MATMUL_ROUNDING, 0));
    for (int i = 0; i < 4; i++) {
        double error = largest_magnitude(te_sub(te_cast(actual[i], TE_F64), expected[i]));
        ck_assert_double_le(error, (narrow == TE_F16 ? 0x1p-9 : 0x1p-6) * largest_magnitude(expected[i]));
    }
}

// Ties, their neighbours and denormals of f16, times the identity.
TEST_EACH(f32_products_round_their_operands_only_when_allowed, 2) {
    enum { SIDE = 72 };
    te_dtype type = _i ? TE_BF16 : TE_F16;
    double *values = scratch(sizeof *values * SIDE * SIDE), *identity = scratch(sizeof *identity * SIDE * SIDE);
    double *rounded = scratch(sizeof *rounded * SIDE * SIDE);
    for (int i = 0; i < SIDE * SIDE; i++) {
        values[i] = ldexp(i % 2 ? 1 + i * 0x1p-13 : -1 - i * 0x1p-12, i % 41 - 27);
        rounded[i] = may_round_to(type) ? round_to(type, values[i]) + 0.0 : values[i];
        identity[i] = i % (SIDE + 1) == 0;
    }
    te_tensor *a = tensor_of(TE_F32, TE_SHAPE(SIDE, SIDE), SIDE * SIDE, values);
    te_tensor *one = tensor_of(TE_F32, TE_SHAPE(SIDE, SIDE), SIDE * SIDE, identity);
    EXPECT_ARRAY(te_matmul(a, one), SIDE * SIDE, values);
    EXPECT_OK(te_set(ctx, TE_OPT_MATMUL_ROUNDING, type));
    EXPECT_TYPE(te_matmul(a, one), TE_F32);
    ck_assert((strstr(plan_of(te_matmul(a, one)), "on tensor cores") != nullptr) == has_tensor_cores(type));
    EXPECT_ARRAY(te_matmul(a, one), SIDE * SIDE, rounded);
    EXPECT_ARRAY(te_matmul(one, a), SIDE * SIDE, rounded);
    EXPECT_OK(te_set(ctx, TE_OPT_MATMUL_ROUNDING, 0));
    EXPECT_ARRAY(te_matmul(a, one), SIDE * SIDE, values);
}

// Each filter's middle tap is the least that rounds to infinity. The pixels at either end never meet it.
TEST_EACH(a_tap_that_rounds_to_infinity_spoils_only_what_it_met, 2) {
    enum { CHANNELS = 32, WIDTH = 70 };
    te_tensor *taps = tensor_of(TE_F32, TE_SHAPE(3), 3, (double[]){1, _i ? 0x1.ffp127 : 65520, 1});
    te_tensor *filters = stored(te_mul(filled(TE_SHAPE(CHANNELS, CHANNELS, 1, 3), 1), taps));
    te_tensor *x = stored(filled(TE_SHAPE(1, CHANNELS, 1, WIDTH), 1)), *gradient = nullptr;
    EXPECT_OK(te_set(ctx, TE_OPT_MATMUL_ROUNDING, _i ? TE_BF16 : TE_F16));
    EXPECT_OK(te_grad(te_sum(te_conv2d(x, filters, nullptr, (te_sliding){}, 1), TE_ALL), 1, &x, &gradient));
    te_tensor *row = te_slice(stored(gradient), 1, 0, 1);
    EXPECT(te_slice(row, 3, 0, 1), CHANNELS);
    EXPECT(te_slice(row, 3, WIDTH - 1, WIDTH), CHANNELS);
}

TEST(operands_round_to_no_other_type) {
    ck_assert_int_eq(te_set(ctx, TE_OPT_MATMUL_ROUNDING, TE_I8), TE_ERR_ARGUMENT);
    EXPECT_CONTAINS(te_last_error(), "f16 or bf16");
}
