// The stated limits, and sizes past what one dispatch or one binding of a GPU holds.
#include "support/test.h"

static te_tensor *ones(te_shape shape) { return te_full(ctx, TE_F32, shape, 1); }

TEST(no_op_makes_more_than_2_to_the_56_elements) {
    const int64_t most = INT64_C(1) << 56, large = INT64_C(1) << 40;
    te_tensor *full = ones(TE_SHAPE(most)), *column = ones(TE_SHAPE(large, 1)), *row = te_transpose(column);
    te_tensor *index = te_zeros(ctx, TE_I32, TE_SHAPE(large));
    EXPECT_OK(te_check(full));
    te_tensor *excesses[] = {te_add(column, row),
                             te_matmul(column, row),
                             te_einsum("ij,kl", TENSORS(column, row)),
                             te_concat(TENSORS(full, F32(1)), 0),
                             te_stack(TENSORS(full, full), 0),
                             te_pad(F32(1), 0, INT64_MAX, INT64_MAX, 0),
                             te_pad(column, 1, large, 0, 0),
                             te_window(full, 0, large, 1),
                             te_take(column, index, 1),
                             te_one_hot(index, large, TE_F32)};
    for (size_t i = 0; i < COUNT(excesses); i++) {
        name_case("case %zu", i);
        EXPECT_ERROR(excesses[i], TE_ERR_LIMIT, "2^56");
    }
}

TEST(a_tensor_too_large_to_store_is_an_error_of_memory) {
    te_tensor *vast = te_arange(ctx, TE_I64, INT64_C(1) << 56);
    EXPECT_FAILS(te_eval(vast), TE_ERR_MEMORY, "te_eval");
    EXPECT_FAILS(te_eval(te_max(te_sort(vast, 0), TE_ALL)), TE_ERR_MEMORY, "te_eval");
    expect_small_expression();
}

// A reduction need not store what it sums, so the limit is all that keeps its counters from overflowing.
TEST(a_contraction_over_too_many_points_is_refused) {
    te_tensor *x = ones(TE_SHAPE(2, INT64_C(1) << 55));
    EXPECT_IS(te_sum(x, TE_ALL), "f32[]");
    EXPECT_ERROR(te_sum(te_mul(te_unsqueeze(x, 0), te_unsqueeze(x, 1)), TE_ALL), TE_ERR_LIMIT, "2^56");
}

TEST_ON_CPU(strides_that_overflow_are_refused) {
    static float data[1];
    EXPECT_TRUE(te_check(te_wrap_strided(ctx, TE_F32, TE_SHAPE(3), (int64_t[]){INT64_MAX}, data)) != TE_OK);
    EXPECT_TRUE(te_check(te_wrap_strided(ctx, TE_F32, TE_SHAPE(2), (int64_t[]){INT64_MIN}, data)) != TE_OK);
}

// The test's own scope is the first. Case 1 nests records.
TEST_EACH(scopes_nest_65536_deep, 2) {
    te_tensor *x = F32(1);
    for (int depth = 1; depth < 65536; depth++) EXPECT_OK(_i ? te_record(ctx) : te_scope_begin(ctx));
    EXPECT_FAILS(te_scope_begin(ctx), TE_ERR_LIMIT, "65,536");
    EXPECT_FAILS(te_record(ctx), TE_ERR_LIMIT, "65,536");
    EXPECT_OK(te_assign(x, te_add(x, 1)));
    for (int depth = 1; depth < 65536; depth++) EXPECT_OK(_i ? te_commit(ctx) : te_scope_end(ctx));
    EXPECT(x, 2);
}

static void expect_everywhere(te_tensor *t, float value) {
    size_t count = size_of(t), same = 0;
    float *values = malloc(count * sizeof *values);
    te_status status = te_read(t, values, count * sizeof *values);
    while (status == TE_OK && same < count && values[same] == value) same++;
    free(values);
    EXPECT_OK(status);
    EXPECT_EQUAL(same, count);
}

TEST(work_exceeds_65535_groups) {
    expect_everywhere(te_add(stored(te_full(ctx, TE_F32, TE_SHAPE(65535 * 256 + 1), 2)), 1), 3);
    expect_everywhere(te_sum(stored(ones(TE_SHAPE(70000, 2))), TE_AXES(1)), 2);
    expect_everywhere(te_sum(stored(ones(TE_SHAPE(70000, 130))), TE_AXES(1)), 130);
}

TEST(a_tensor_exceeds_128_mib) {
    te_tensor *x = stored(ones(TE_SHAPE((1 << 25) + 16)));
    expect_everywhere(te_mul(x, 2), 2);
    EXPECT(te_add(te_slice(x, 0, -4, INT64_MAX), 1), 2, 2, 2, 2);
}
