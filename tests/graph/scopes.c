// Scopes own tensors.
#include "support/test.h"

static int64_t tensors_live() { return statistic(TE_STAT_TENSORS_LIVE); }
static int64_t bytes_live() { return statistic(TE_STAT_BYTES_LIVE); }

TEST(ending_a_scope_frees_its_tensors_and_their_memory) {
    int64_t tensors = tensors_live(), bytes = bytes_live();
    EXPECT_OK(te_scope_begin(ctx));
    te_tensor *x = sample(TE_SHAPE(10, 100), 1);
    stored(written_softmax(x));
    EXPECT_ERROR(te_matmul(x, x), TE_ERR_SHAPE, "te_matmul");
    EXPECT_EQUAL(tensors_live(), tensors + 7);
    EXPECT_AT_LEAST(bytes_live(), bytes + 8000);
    EXPECT_OK(te_scope_end(ctx));
    EXPECT_EQUAL(tensors_live(), tensors);
    EXPECT_EQUAL(bytes_live(), bytes);
}

TEST(a_tensor_belongs_to_the_innermost_scope) {
    te_tensor *outer = F32(1, 2);
    int64_t tensors = tensors_live();
    EXPECT_OK(te_scope_begin(ctx));
    te_tensor *middle = te_neg(outer);
    EXPECT_OK(te_scope_begin(ctx));
    te_neg(outer);
    EXPECT_OK(te_scope_end(ctx));
    EXPECT_EQUAL(tensors_live(), tensors + 1);
    EXPECT(middle, -1, -2);
    EXPECT_OK(te_scope_end(ctx));
    EXPECT_EQUAL(tensors_live(), tensors);
}

TEST(keeps_are_counted) {
    int64_t tensors = tensors_live(), bytes = bytes_live();
    EXPECT_OK(te_scope_begin(ctx));
    te_tensor *y = small_expression();
    EXPECT_TRUE(te_keep(te_keep(y)) == y);
    EXPECT_OK(te_scope_end(ctx));
    EXPECT_EQUAL(tensors_live(), tensors + 1);
    te_release(y);
    EXPECT(y, 3, 5, 7);
    te_release(y);
    EXPECT_EQUAL(tensors_live(), tensors);
    EXPECT_EQUAL(bytes_live(), bytes);
}

TEST(a_released_tensor_lasts_until_its_scope_ends) {
    te_tensor *y = te_keep(small_expression());
    te_release(y);
    te_release(y);
    EXPECT_CONTAINS(te_last_error(), "te_release");
    EXPECT(y, 3, 5, 7);
}

TEST(a_returned_tensor_moves_out_one_scope) {
    int64_t tensors = tensors_live();
    EXPECT_OK(te_scope_begin(ctx));
    EXPECT_OK(te_scope_begin(ctx));
    te_tensor *y = te_scope_return(ctx, small_expression());
    EXPECT_EQUAL(tensors_live(), tensors + 1);
    EXPECT(y, 3, 5, 7);
    EXPECT_OK(te_scope_end(ctx));
    EXPECT_EQUAL(tensors_live(), tensors);
}

TEST(returning_an_outer_tensor_leaves_it_where_it_is) {
    te_tensor *x = F32(1, 2);
    EXPECT_OK(te_scope_begin(ctx));
    EXPECT_OK(te_scope_begin(ctx));
    EXPECT_TRUE(te_scope_return(ctx, x) == x);
    EXPECT_OK(te_scope_end(ctx));
    EXPECT(x, 1, 2);
}

TEST(an_error_can_be_returned) {
    EXPECT_OK(te_scope_begin(ctx));
    EXPECT_ERROR(te_scope_return(ctx, te_add(F32(1, 2), F32(1, 2, 3))), TE_ERR_SHAPE, "te_add");
}

TEST(a_view_keeps_its_base_alive) {
    int64_t bytes = bytes_live();
    EXPECT_OK(te_scope_begin(ctx));
    te_tensor *base = F32(1, 2, 3, 4);
    te_tensor *tail = te_keep(te_slice(base, 0, 2, 4)), *reversed = te_keep(te_flip(base, 0));
    EXPECT_OK(te_scope_end(ctx));
    dirty_the_pool();
    EXPECT_OK(te_assign(tail, 9));
    te_release(tail);
    EXPECT(reversed, 9, 9, 2, 1);
    te_release(reversed);
    EXPECT_EQUAL(bytes_live(), bytes);
}

TEST(an_evaluated_tensor_that_outlives_its_scope_lets_its_inputs_go) {
    int64_t bytes = bytes_live();
    EXPECT_OK(te_scope_begin(ctx));
    te_tensor *sum = te_keep(stored(te_sum(filled(TE_SHAPE(10000), 1), TE_ALL)));
    EXPECT_OK(te_scope_end(ctx));
    EXPECT_AT_MOST(bytes_live() - bytes, 1000);
    EXPECT(sum, 10000);
    te_release(sum);
}

TEST_EACH(a_record_is_a_scope, 2) {
    te_tensor *x = F32(1, 2);
    int64_t tensors = tensors_live(), bytes = bytes_live();
    EXPECT_OK(te_record(ctx));
    te_assign(x, te_add(x, F32(10, 20)));
    EXPECT_OK(_i ? te_discard(ctx) : te_commit(ctx));
    EXPECT_EQUAL(tensors_live(), tensors);
    EXPECT_EQUAL(bytes_live(), bytes);
}

TEST(without_a_scope_the_context_owns_a_tensor) {
    te_context *own = te_open(nullptr);
    te_tensor *x = te_arange(own, TE_F32, 3);
    EXPECT_TRUE(te_context_of(x) == own);
    EXPECT_FAILS(te_scope_end(own), TE_ERR_STATE, "te_scope_end");
    EXPECT_ERROR(te_scope_return(own, x), TE_ERR_STATE, "te_scope_return");
    EXPECT(x, 0, 1, 2);
    te_close(own);
}
