// Linear attention against its recurrence.
#include "train/slopes.h"

enum { HEADS = 2, D = 3, E = 5 };

// Documents that lie within a chunk, that begin and end on a chunk's edge, and that span several.
static bool starts_at(int64_t t) { return t == 3 || t == 64 || t == 100 || t == 101 || t == 127 || t == 450; }

static te_tensor *starts_of(int64_t length) {
    double *starts = scratch((size_t)(length + 1) * sizeof *starts);
    for (int64_t t = 0; t < length; t++) starts[t] = starts_at(t);
    return vector_of(TE_BOOL, (size_t)length, starts);
}

typedef struct {
    int64_t length;
    bool has_state, has_documents, is_suffix;
} setting;

static const setting settings[] = {
    {.length = 0},
    {1, .has_state = true},
    {7, true, true, true},
    {128, .has_state = true},
    {201, .is_suffix = true},
    {523, true, true, false},
    {523, false, true, true},
};

// `in` is q, k, v and the state.
static void recur(const setting *s, double *const in[], int64_t head, double *y) {
    double sum[E * D] = {};
    for (int64_t step = 0; step < s->length; step++) {
        int64_t t = s->is_suffix ? s->length - 1 - step : step, row = head * s->length + t;
        if (s->has_documents && starts_at(t + s->is_suffix)) memset(sum, 0, sizeof sum);
        for (int64_t i = 0; i < E * D; i++) {
            sum[i] += in[2][row * E + i / D] * in[1][row * D + i % D];
            y[row * E + i / D] += (sum[i] + (s->has_state ? in[3][head * E * D + i] : 0)) * in[0][row * D + i % D];
        }
    }
}

TEST_TABLE(linear_attention_is_exact, settings) {
    const setting *s = &settings[_i];
    te_tensor *q = sample(TE_SHAPE(HEADS, s->length, D), 1), *k = sample(TE_SHAPE(HEADS, s->length, D), 2);
    te_tensor *v = sample(TE_SHAPE(HEADS, s->length, E), 3), *state = sample(TE_SHAPE(HEADS, E, D), 4);
    double *in[] = {values_of(q), values_of(k), values_of(v), values_of(state)};
    double *expected = scratch((size_of(v) + 1) * sizeof *expected);
    for (int64_t head = 0; head < HEADS; head++) recur(s, in, head, expected);
    te_tensor *y = (s->is_suffix ? te_linear_attention_suffix : te_linear_attention)(
        q, k, v, s->has_state ? state : nullptr, s->has_documents ? starts_of(s->length) : nullptr);
    EXPECT_ARRAY(y, size_of(v), expected);
}

TEST(a_huge_document_does_not_round_the_next) {
    enum { LENGTH = 300, SECOND = 130 };
    te_tensor *position = te_arange(ctx, TE_I32, LENGTH), *ones = filled(TE_SHAPE(LENGTH, 1), 1);
    te_tensor *v = te_unsqueeze(te_where(te_lt(position, SECOND), 1e30, 1.0), 1);
    te_tensor *y = te_linear_attention(ones, ones, v, nullptr, te_eq(position, SECOND));
    EXPECT(te_slice(y, 0, -1, LENGTH), LENGTH - SECOND);
}

TEST(linear_attention_refuses_shapes_that_differ) {
    te_tensor *q = sample(TE_SHAPE(4, D), 1), *v = sample(TE_SHAPE(4, E), 2);
    EXPECT_ERROR(te_linear_attention(q, v, v, nullptr, nullptr), TE_ERR_SHAPE, "te_linear_attention: q [4,3], k [4,5]");
    EXPECT_ERROR(te_linear_attention(F32(1), F32(1), F32(1), nullptr, nullptr), TE_ERR_SHAPE, "q [1]");
    EXPECT_ERROR(te_linear_attention(q, q, v, sample(TE_SHAPE(D, E), 3), nullptr), TE_ERR_SHAPE, "state");
    EXPECT_ERROR(te_linear_attention_suffix(q, q, v, nullptr, BOOLS(1)), TE_ERR_SHAPE, "starts");
}

// In units of one operand's bytes, forward and backward.
static double peak_at(int64_t length) {
    enum { FEATURES = 64 };
    reopen();
    te_tensor *in[3], *gradients[3];
    for (unsigned i = 0; i < 3; i++) in[i] = sample(TE_SHAPE(length, FEATURES), i);
    te_tensor *y = te_linear_attention(in[0], in[1], in[2], nullptr, starts_of(length));
    EXPECT_OK(te_grad(te_sum(te_square(y), TE_ALL), 3, in, gradients));
    EXPECT_OK(te_eval_many(3, gradients));
    return (double)statistic(TE_STAT_BYTES_PEAK) / (double)(size_of(y) * sizeof(float));
}

TEST(linear_attention_takes_memory_linear_in_the_length) {
    double shorter = peak_at(512), longer = peak_at(4096);
    ck_assert_double_lt(longer, 1.25 * shorter);
    ck_assert_double_lt(longer, 24); // a state for each position would take 64
}

static te_tensor *prefix(te_tensor *const in[]) { return te_linear_attention(in[0], in[1], in[2], in[3], nullptr); }

static te_tensor *suffix(te_tensor *const in[]) {
    return te_linear_attention_suffix(in[0], in[1], in[2], nullptr, starts_of(te_dim(in[0], -2)));
}

TEST(linear_attention_gradients) {
    EXPECT_SLOPES(prefix, TE_SHAPE(HEADS, 150, D), TE_SHAPE(150, D), TE_SHAPE(HEADS, 150, E), TE_SHAPE(E, D));
    EXPECT_SLOPES(suffix, TE_SHAPE(300, D), TE_SHAPE(300, D), TE_SHAPE(300, E));
}
