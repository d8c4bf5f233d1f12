// What te_grad sees of the past, and what it refuses.
#include "grad/gradient.h"

TEST_EACH(history_is_seen_evaluated_or_not_fused_or_eager, 4) {
    EXPECT_OK(te_set(ctx, TE_OPT_FUSION, _i & 1));
    te_tensor *x = F32(1, 2), *hidden = te_square(x), *y = te_mul(hidden, x);
    if (_i & 2) EXPECT_OK(te_eval_many(TENSORS(hidden, y)));
    EXPECT(gradient_of(y, x), 3, 12);
    EXPECT(gradient_of(y, hidden), 1, 2);
    EXPECT(gradient_of(stored(gradient_of(y, x)), x), 6, 12);
}

TEST_EACH(a_returned_tensor_brings_its_history, 2) {
    te_tensor *x = F32(1, 2);
    EXPECT_OK(te_scope_begin(ctx));
    te_tensor *y = te_mul(stored(te_square(x)), x);
    if (_i) EXPECT_OK(te_eval(y));
    EXPECT(gradient_of(te_scope_return(ctx, y), x), 3, 12);
}

TEST_EACH(a_forced_or_committed_tensor_that_outlives_its_scope_is_a_plain_value, 2) {
    te_tensor *x = F32(1, 2);
    EXPECT_OK(_i ? te_record(ctx) : te_scope_begin(ctx));
    te_tensor *y = te_keep(te_square(x));
    if (!_i) EXPECT_OK(te_eval(y));
    EXPECT_OK(_i ? te_commit(ctx) : te_scope_end(ctx));
    EXPECT(gradient_of(te_mul(y, x), x), 1, 4);
    EXPECT_ERROR(gradient_of(y, x), TE_ERR_ARGUMENT, "never read");
    te_release(y);
}

// It is forced within its scope, forced after it, or committed.
TEST_EACH(a_tensor_becomes_a_plain_value_inside_a_record_too, 3) {
    te_tensor *x = F32(1, 2), *gradient = F32(0, 0);
    EXPECT_OK(te_record(ctx));
    EXPECT_OK(_i == 2 ? te_record(ctx) : te_scope_begin(ctx));
    te_tensor *y = te_keep(te_square(x));
    if (_i == 0) EXPECT_OK(te_eval(y));
    EXPECT_OK(_i == 2 ? te_commit(ctx) : te_scope_end(ctx));
    if (_i == 1) EXPECT_OK(te_eval(y));
    te_assign(gradient, gradient_of(te_mul(y, x), x));
    te_plan *plan = te_compile(ctx);
    EXPECT_OK(te_run(plan));
    EXPECT(gradient, 1, 4);
    EXPECT_OK(te_assign(x, 3));
    EXPECT_OK(te_run(plan));
    EXPECT(gradient, 9, 9);
    te_plan_free(plan);
    te_release(y);
}

// Outside a record and inside one, the base is forced, the view is forced, or the view is forced after its scope.
TEST_EACH(a_kept_view_makes_its_forced_base_a_plain_value, 6) {
    te_tensor *x = F32(1, 2);
    if (_i & 1) EXPECT_OK(te_record(ctx));
    EXPECT_OK(te_scope_begin(ctx));
    te_tensor *base = te_square(x), *view = te_keep(te_flip(base, 0));
    if (_i < 4) EXPECT_OK(te_eval(_i < 2 ? base : view));
    EXPECT_OK(te_scope_end(ctx));
    if (_i >= 4) EXPECT_OK(te_eval(view));
    EXPECT(gradient_of(te_mul(view, x), x), 4, 1);
    if (_i & 1) EXPECT_OK(te_discard(ctx));
    te_release(view);
}

TEST_EACH(a_view_that_was_released_leaves_the_history_of_its_base, 2) {
    te_tensor *x = F32(1, 2);
    if (_i) EXPECT_OK(te_record(ctx));
    EXPECT_OK(te_scope_begin(ctx));
    te_tensor *base = stored(te_square(x));
    te_release(te_keep(te_flip(base, 0)));
    EXPECT(gradient_of(te_scope_return(ctx, te_mul(base, x)), x), 3, 12);
    if (_i) EXPECT_OK(te_discard(ctx));
}

// The gradient of a product looks through views and through a softmax, but not through one that is plain.
TEST_EACH(a_plain_operand_of_a_product_passes_no_gradient_in_a_record, 2) {
    te_tensor *x = MATRIX(2, 2, 1, 0, 1, 0);
    EXPECT_OK(te_record(ctx));
    EXPECT_OK(te_record(ctx));
    te_tensor *y = te_keep(_i ? te_softmax(te_matmul(x, te_transpose(x)), -1) : te_einsum("ij->ji", 1, &x));
    EXPECT_OK(te_commit(ctx));
    te_tensor *product = te_recompute(te_matmul(y, x), 1, &x);
    EXPECT(gradient_of(product, x), 1, 1, 1, 1);
    EXPECT(gradient_of(product, y), 1, 1, 1, 1);
    EXPECT_OK(te_discard(ctx));
    te_release(y);
}

TEST_EACH(an_assignment_stores_no_history, 4) {
    te_tensor *x = F32(1, 2), *y = F32(0, 4);
    if (_i & 1) EXPECT_OK(te_record(ctx));
    EXPECT_OK(_i & 2 ? te_assign(te_slice(y, 0, 0, 1), te_slice(x, 0, 0, 1)) : te_assign(y, te_square(x)));
    EXPECT(gradient_of(te_mul(y, x), x), 1, 4);
    EXPECT(gradient_of(te_square(y), y), 2, 8);
    if (_i & 1) EXPECT_OK(te_commit(ctx));
}

TEST(a_loss_of_an_older_value_is_refused) {
    te_tensor *x = F32(1, 2), *other = F32(3, 4), *y = te_mul(te_square(x), other);
    EXPECT_OK(te_assign(x, 0));
    EXPECT_ERROR(gradient_of(y, x), TE_ERR_ARGUMENT, "never read");
    EXPECT(gradient_of(y, other), 1, 4);
}

TEST(gradients_hold_the_weights_from_before_the_update) {
    te_tensor *a = F32(2), *b = F32(3), *gradients[2];
    EXPECT_OK(te_record(ctx));
    EXPECT_OK(te_grad(te_mul(a, b), TENSORS(a, b), gradients));
    te_assign(a, te_sub(a, gradients[0]));
    te_assign(b, te_sub(b, gradients[1]));
    EXPECT_OK(te_commit(ctx));
    EXPECT(a, -1);
    EXPECT(b, 1);
}

TEST(tensors_that_hold_one_value_are_told_apart) {
    te_tensor *x = F32(1, 2), *assigned = F32(0, 0), *cast = te_cast(x, TE_F32), *gradients[3];
    EXPECT_OK(te_assign(assigned, x));
    te_tensor *loss = te_sum(te_add(te_add(x, te_mul(assigned, 10)), te_mul(cast, 100)), TE_ALL);
    EXPECT_OK(te_grad(loss, TENSORS(x, assigned, cast), gradients));
    EXPECT(te_concat(3, gradients, 0), 101, 101, 10, 10, 100, 100);
}

TEST(each_gradient_is_a_tensor_of_its_own) {
    te_tensor *a = F32(1, 2), *b = F32(3, 4), *gradients[3];
    EXPECT_OK(te_grad(te_sum(te_add(a, b), TE_ALL), TENSORS(a, b, a), gradients));
    EXPECT_OK(te_assign(gradients[0], 5));
    EXPECT(te_concat(3, gradients, 0), 5, 5, 1, 1, 1, 1);
}

TEST(the_gradient_of_a_view_is_that_view_of_the_gradient) {
    te_tensor *x = counting(TE_SHAPE(2, 3));
    EXPECT(gradient_of(te_square(x), te_slice(te_transpose(x), 0, 1, 3)), 2, 8, 4, 10);
}

TEST(nothing_passes_a_detach_a_comparison_or_an_integer) {
    te_tensor *x = F32(1, 2);
    EXPECT(te_detach(x), 1, 2);
    EXPECT(gradient_of(te_mul(te_detach(x), x), x), 1, 2);
    EXPECT(gradient_of(te_detach(x), x), 0, 0);
    EXPECT(gradient_of(te_mul(te_gt(x, 1), 2.0), x), 0, 0);
    EXPECT(gradient_of(te_cast(te_cast(x, TE_I32), TE_F32), x), 0, 0);
}

TEST(a_compiled_plan_takes_gradients_at_each_run) {
    te_tensor *x = F32(8, -16);
    EXPECT_OK(te_record(ctx));
    te_assign(x, te_sub(x, te_mul(0.25, gradient_of(te_square(x), x))));
    te_plan *plan = te_compile(ctx);
    for (int run = 0; run < 3; run++) EXPECT_OK(te_run(plan));
    te_plan_free(plan);
    EXPECT(x, 1, -2);
}

static void expect_refused(te_tensor *loss, te_tensor *good, te_tensor *second, te_status status, const char *words) {
    te_tensor *gradients[2] = {nullptr, nullptr};
    name_case("%s", words);
    EXPECT_FAILS(te_grad(loss, TENSORS(good, second), gradients), status, words);
    for (int i = 0; i < 2; i++) EXPECT_ERROR(gradients[i], status, words);
}

TEST(a_failure_makes_every_gradient_an_error) {
    te_context *other = te_open("cpu");
    te_tensor *x = F32(1, 2), *index = I32(1), *loss = te_take(x, index, 0);
    expect_refused(x, x, x, TE_ERR_SHAPE, "f32[2]");
    expect_refused(te_argmax(x, 0), x, x, TE_ERR_DTYPE, "i64[]");
    expect_refused(loss, x, index, TE_ERR_DTYPE, "wrt[1]");
    expect_refused(loss, x, F32(1), TE_ERR_ARGUMENT, "wrt[1]");
    expect_refused(te_flip(x, 1), x, x, TE_ERR_ARGUMENT, "te_flip");
    expect_refused(loss, x, te_flip(x, 1), TE_ERR_ARGUMENT, "te_flip");
    expect_refused(nullptr, x, x, TE_ERR_ARGUMENT, "NULL");
    expect_refused(loss, x, nullptr, TE_ERR_ARGUMENT, "NULL");
    expect_refused(loss, x, te_zeros(other, TE_F32, TE_SCALAR), TE_ERR_ARGUMENT, "context");
    EXPECT_FAILS(te_grad(loss, 1, nullptr, &index), TE_ERR_ARGUMENT, "NULL");
    EXPECT_FAILS(te_grad(loss, 1, &x, nullptr), TE_ERR_ARGUMENT, "NULL");
    EXPECT_OK(te_grad(loss, 0, nullptr, nullptr));
    te_close(other);
}

TEST(a_failed_gradient_fails_its_record) {
    te_tensor *x = F32(1, 2);
    EXPECT_OK(te_record(ctx));
    te_assign(x, 0);
    gradient_of(F32(1), x);
    EXPECT_FAILS(te_commit(ctx), TE_ERR_ARGUMENT, "te_grad");
    EXPECT(x, 1, 2);
}

TEST(a_returned_tensor_brings_the_history_of_an_evaluated_tensor_that_it_viewed) {
    te_tensor *x = F32(1, 2);
    EXPECT_OK(te_scope_begin(ctx));
    te_tensor *y = te_add(te_flip(stored(te_square(x)), 0), x);
    EXPECT(gradient_of(te_scope_return(ctx, y), x), 3, 5);
}

TEST(a_commit_spares_the_history_of_an_older_tensor_that_it_computes) {
    te_tensor *x = F32(1, 2), *w = F32(3, 4), *y = te_mul(x, w);
    EXPECT_OK(te_record(ctx));
    te_tensor *view = te_keep(te_flip(y, 0));
    EXPECT_OK(te_assign(x, te_add(x, 1)));
    EXPECT_OK(te_commit(ctx));
    EXPECT(gradient_of(y, w), 1, 2);
    te_release(view);
}
