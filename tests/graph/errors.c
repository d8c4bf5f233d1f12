// Errors travel with the value.
#include "support/test.h"

static const char message[] = "te_matmul: inner sizes differ: f32[32,784] x f32[128,10]";

static te_tensor *mismatch() {
    return te_matmul(te_zeros(ctx, TE_F32, TE_SHAPE(32, 784)), te_zeros(ctx, TE_F32, TE_SHAPE(128, 10)));
}

// Leaves another message behind, so that a check of the next one means something.
static void fail_otherwise() { EXPECT_ERROR(te_flip(F32(1), 5), TE_ERR_ARGUMENT, "te_flip"); }

TEST(the_message_names_the_op_and_the_cause) {
    te_tensor *error = mismatch();
    EXPECT_TEXT(te_last_error(), message);
    fail_otherwise();
    EXPECT_ERROR(error, TE_ERR_SHAPE, nullptr);
    EXPECT_TEXT(te_last_error(), message);
    EXPECT_EQUAL(te_dim(error, 0), -1);
    EXPECT_TRUE(te_context_of(error) == ctx);
}

TEST(the_first_error_is_handed_on) {
    te_tensor *first = mismatch(), *second = te_reshape(F32(1, 2), TE_SHAPE(3));
    EXPECT_ERROR(te_add(first, second), TE_ERR_SHAPE, message);
    EXPECT_ERROR(te_sum(te_transpose(te_exp(te_add(1, first))), TE_AXES(7)), TE_ERR_SHAPE, nullptr);
    EXPECT_TEXT(te_last_error(), message);
}

TEST(every_call_that_forces_reports_it) {
    te_tensor *error = te_relu(mismatch()), *good = F32(1);
    float value = 5;
#define EXPECT_REPORTED(call) (fail_otherwise(), EXPECT_FAILS(call, TE_ERR_SHAPE, message))
    EXPECT_REPORTED(te_eval(error));
    EXPECT_REPORTED(te_eval_many(TENSORS(good, error)));
    EXPECT_REPORTED(te_read(error, &value, sizeof value));
    EXPECT_REPORTED(te_write(error, &value, sizeof value));
    EXPECT_REPORTED(te_assign(good, error));
    EXPECT_REPORTED(te_assign(error, good));
    EXPECT_REPORTED(te_print(error, temporary_file()));
    EXPECT_REPORTED(te_check(te_copy_to(ctx, error)));
    fail_otherwise();
    EXPECT_TRUE(isnan(te_item(error)));
    EXPECT_CONTAINS(te_last_error(), message);
    EXPECT_EQUAL(value, 5);
    EXPECT(good, 1);
}

TEST(an_error_that_nothing_uses_harms_nothing) {
    te_tensor *x = F32(1, 2);
    EXPECT_OK(te_record(ctx));
    mismatch();
    te_assign(x, 3);
    EXPECT_OK(te_commit(ctx));
    EXPECT_OK(te_sync(ctx));
    EXPECT(x, 3, 3);
}

TEST(a_kept_error_outlives_its_scope) {
    EXPECT_OK(te_scope_begin(ctx));
    te_tensor *error = te_keep(te_neg(mismatch()));
    EXPECT_OK(te_scope_end(ctx));
    fail_otherwise();
    EXPECT_ERROR(error, TE_ERR_SHAPE, message);
    te_release(error);
}

static void fail_in_many_ways() {
    te_eval(mismatch());
    te_item(te_neg(nullptr));
    te_commit(ctx);
    te_open("abacus");
}

TEST(failures_print_nothing) { EXPECT_TEXT(console_output_of(fail_in_many_ways), ""); }

TEST(a_failed_open_is_named_by_the_calls_that_get_its_null) {
    const char *cause = "the context is NULL, after te_open: unknown device \"abacus\"";
    te_context *none = te_open("abacus");
    EXPECT_ERROR(te_exp(te_zeros(none, TE_F32, TE_SHAPE(2))), TE_ERR_ARGUMENT, cause);
    EXPECT_FAILS(te_sync(none), TE_ERR_ARGUMENT, cause);
    EXPECT_FAILS(te_record(none), TE_ERR_ARGUMENT, cause);

    te_close(te_open("cpu"));
    EXPECT_FAILS(te_sync(nullptr), TE_ERR_ARGUMENT, "the context is NULL");
    EXPECT_TRUE(!strstr(te_last_error(), "abacus"));
}
