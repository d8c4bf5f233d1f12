// Tensors with an axis of size 0. Every result here comes from memory that last held NaN.
#include "support/test.h"

static te_tensor *empty(te_shape shape) {
    dirty_the_pool();
    return filled(shape, 0);
}

TEST_EACH(a_reduction_of_nothing_gives_its_identity, 2) {
    EXPECT_OK(te_set(ctx, TE_OPT_FUSION, _i));
    te_tensor *e = empty(TE_SHAPE(0, 3));
    EXPECT(te_sum(e, TE_AXES(0)), 0, 0, 0);
    EXPECT(te_prod(e, TE_AXES(0)), 1, 1, 1);
    EXPECT(te_mean(e, TE_AXES(0)), NAN, NAN, NAN);
    EXPECT(te_var(e, TE_AXES(0)), NAN, NAN, NAN);
    EXPECT(te_any(e, TE_AXES(0)), 0, 0, 0);
    EXPECT(te_all(e, TE_AXES(0)), 1, 1, 1);
    EXPECT(te_logsumexp(e, TE_ALL), -INFINITY);
    EXPECT(te_mul(te_sum(e, TE_AXES(0)), F32(INFINITY, NAN, 1)), NAN, NAN, 0);
    EXPECT(te_add(te_sum(te_exp(e), TE_ALL), 5), 5);
}

TEST(nothing_has_no_extreme) {
    te_tensor *e = empty(TE_SHAPE(0, 3));
    EXPECT_ERROR(te_max(e, TE_AXES(0)), TE_ERR_SHAPE, "te_max");
    EXPECT_ERROR(te_min(e, TE_ALL), TE_ERR_SHAPE, "te_min");
    EXPECT_ERROR(te_argmax(e, 0), TE_ERR_SHAPE, "te_argmax");
    EXPECT_ERROR(te_argmin(e, 0), TE_ERR_SHAPE, "te_argmin");
}

TEST_TILED(an_empty_inner_size_gives_zeros) {
    te_tensor *e = empty(TE_SHAPE(0, 3));
    EXPECT_TILED(te_matmul(filled(TE_SHAPE(2 * copies, 0), 0), e), 6 * copies, 0);
    EXPECT_TILED(te_add(te_matmul(filled(TE_SHAPE(2 * copies, 0), 0), e), F32(1, 2, 3)), 2 * copies, 1, 2, 3);
}

TEST_EACH(every_kind_of_op_gives_an_empty_result, 2) {
    EXPECT_OK(te_set(ctx, TE_OPT_FUSION, _i));
    te_tensor *e = empty(TE_SHAPE(0, 3)), *x = counting(TE_SHAPE(2, 3)), *no_index = te_arange(ctx, TE_I32, 0);
    const struct {
        te_tensor *result;
        const char *description;
    } cases[] = {
        {te_add(te_exp(e), F32(1, 2, 3)), "f32[0,3]"},
        {te_sum(e, TE_AXES(1)), "f32[0]"},
        {te_max(e, TE_AXES(1)), "f32[0]"},
        {te_argmax(e, 1), "i64[0]"},
        {te_softmax(e, 0), "f32[0,3]"},
        {te_log_softmax(e, 1), "f32[0,3]"},
        {te_cumsum(e, 0), "f32[0,3]"},
        {te_sort(e, 0), "f32[0,3]"},
        {te_topk(x, 0, 1, nullptr), "f32[2,0]"},
        {te_matmul(e, te_transpose(x)), "f32[0,2]"},
        {te_neg(te_reshape(te_flip(e, 0), TE_SHAPE(5, 0, 2))), "f32[5,0,2]"},
        {te_neg(te_slice(x, 1, 2, 1)), "f32[2,0]"},
        {te_concat(TENSORS(e, e), 1), "f32[0,6]"},
        {te_pad(e, 1, 1, 1, 0), "f32[0,5]"},
        {te_roll(e, 0, 1), "f32[0,3]"},
        {te_take(x, no_index, 1), "f32[2,0]"},
        {te_index_add(e, no_index, e, 0), "f32[0,3]"},
        {te_tril(e, 0), "f32[0,3]"},
        {te_one_hot(no_index, 4, TE_U8), "u8[0,4]"},
        {te_normal(ctx, TE_F32, TE_SHAPE(0), 1), "f32[0]"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        name_case("case %zu", i);
        EXPECT_IS(cases[i].result, cases[i].description);
        EXPECT_OK(te_read(cases[i].result, nullptr, 0));
    }
}

TEST(empty_operands_add_nothing_to_a_result) {
    te_tensor *e = empty(TE_SHAPE(0, 3)), *x = counting(TE_SHAPE(2, 3));
    EXPECT_SAME(te_concat(TENSORS(e, x, e), 0), x);
    EXPECT_SAME(te_index_set(x, te_arange(ctx, TE_I32, 0), e, 0), x);
    EXPECT_TILED(te_pad(e, 0, 1, 1, 7), 6, 7);
}

TEST(an_empty_tensor_needs_no_host_data_and_is_a_target) {
    te_tensor *e = te_from_host(ctx, TE_F32, TE_SHAPE(0, 3), nullptr), *x = F32(1, 2);
    EXPECT_OK(te_write(e, nullptr, 0));
    EXPECT_OK(te_record(ctx));
    te_assign(e, te_add(e, 1));
    te_assign(x, te_add(x, 1));
    EXPECT_OK(te_commit(ctx));
    EXPECT(x, 2, 3);
}
