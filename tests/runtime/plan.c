// te_compile and te_run.
#include "support/test.h"

static te_plan *compiled() {
    te_plan *plan = te_compile(ctx);
    if (!plan) FAIL("%s", te_last_error());
    return plan;
}

TEST(a_plan_runs_only_when_asked_and_as_often) {
    te_tensor *x = F32(1, 2);
    EXPECT_OK(te_record(ctx));
    te_assign(x, te_mul(x, 2));
    te_plan *plan = compiled();
    EXPECT(x, 1, 2);
    EXPECT_OK(te_run(plan));
    int64_t kernels = kernels_loaded(), plans = statistic(TE_STAT_PLANS_BUILT);
    EXPECT_EQUAL(RISE(TE_STAT_LAUNCHES, for (int i = 0; i < 9; i++) EXPECT_OK(te_run(plan))), 9);
    EXPECT_EQUAL(kernels_loaded(), kernels);
    EXPECT_EQUAL(statistic(TE_STAT_PLANS_BUILT), plans);
    te_plan_free(plan);
    EXPECT(x, 1024, 2048);
}

TEST(tensors_made_before_are_inputs_and_all_else_is_frozen) {
    te_tensor *x = F32(0, 0), *rate = te_full(ctx, TE_F32, TE_SCALAR, 1), *lazy = te_neg(F32(-1, -2));
    float data[] = {100, 200};
    EXPECT_OK(te_record(ctx));
    te_assign(x, te_add(te_mul(rate, lazy), te_from_host(ctx, TE_F32, TE_SHAPE(2), data)));
    te_plan *plan = compiled();
    data[0] = 0;
    EXPECT_OK(te_run(plan));
    EXPECT(x, 101, 202);
    EXPECT_OK(te_assign(rate, 3));
    EXPECT_OK(te_write(lazy, (float[]){5, 6}, sizeof(float[2])));
    for (int run = 0; run < 2; run++) {
        EXPECT_OK(te_run(plan));
        EXPECT(x, 115, 218);
    }
    te_plan_free(plan);
}

TEST(each_run_refreshes_what_was_kept_and_spares_earlier_readers) {
    te_tensor *x = F32(1, 2);
    EXPECT_OK(te_record(ctx));
    te_tensor *sum = te_keep(te_sum(x, TE_ALL));
    te_assign(x, te_add(x, 1));
    te_plan *plan = compiled();
    te_tensor *sums[3], *states[3];
    for (int run = 0; run < 3; run++) {
        EXPECT_OK(te_run(plan));
        EXPECT(sum, 3 + 2 * run);
        sums[run] = te_neg(sum), states[run] = te_neg(x);
    }
    te_plan_free(plan);
    EXPECT(te_stack(3, sums, 0), -3, -5, -7);
    EXPECT(te_concat(3, states, 0), -2, -3, -3, -4, -4, -5);
    te_release(sum);
}

TEST(a_seed_that_is_a_tensor_changes_between_runs) {
    te_tensor *seed = te_full(ctx, TE_I64, TE_SCALAR, 5), *x = filled(TE_SHAPE(8), 0);
    EXPECT_OK(te_record(ctx));
    te_assign(x, te_uniform(ctx, TE_F32, TE_SHAPE(8), seed));
    te_assign(seed, te_add(seed, 1));
    te_plan *plan = compiled();
    for (int run = 0; run < 3; run++) {
        EXPECT_OK(te_run(plan));
        EXPECT_SAME(x, te_uniform(ctx, TE_F32, TE_SHAPE(8), 5 + run));
    }
    te_plan_free(plan);
}

TEST(a_plan_writes_through_views_and_swaps_tensors) {
    te_tensor *a = F32(1, 2, 3), *b = F32(4, 5, 6), *tail = te_slice(a, 0, 1, 3);
    EXPECT_OK(te_record(ctx));
    te_tensor *old_a = te_copy(a);
    te_assign(a, b);
    te_assign(b, old_a);
    te_assign(tail, te_slice(a, 0, 0, 2));
    te_plan *plan = compiled();
    for (int run = 0; run < 3; run++) EXPECT_OK(te_run(plan));
    te_plan_free(plan);
    EXPECT(a, 4, 4, 4);
    EXPECT(b, 1, 1, 2);
}

TEST(a_plan_retains_its_inputs_until_it_is_freed) {
    te_tensor *x = F32(0, 0);
    int64_t bytes = statistic(TE_STAT_BYTES_LIVE), tensors = statistic(TE_STAT_TENSORS_LIVE);
    EXPECT_OK(te_scope_begin(ctx));
    te_tensor *step = F32(1, 2);
    EXPECT_OK(te_record(ctx));
    te_assign(x, te_add(x, step));
    te_plan *plan = compiled();
    EXPECT_OK(te_scope_end(ctx));
    dirty_the_pool();
    EXPECT_OK(te_run(plan));
    te_plan_free(plan);
    EXPECT(x, 1, 2);
    EXPECT_EQUAL(statistic(TE_STAT_BYTES_LIVE), bytes);
    EXPECT_EQUAL(statistic(TE_STAT_TENSORS_LIVE), tensors);
}

TEST(a_value_read_while_recording_is_still_computed_at_each_run) {
    te_tensor *x = F32(1, 2);
    EXPECT_OK(te_record(ctx));
    te_tensor *doubled = te_mul(x, 2);
    EXPECT(doubled, 2, 4);
    te_assign(x, doubled);
    te_plan *plan = compiled();
    for (int run = 0; run < 3; run++) EXPECT_OK(te_run(plan));
    te_plan_free(plan);
    EXPECT(x, 8, 16);
}

TEST(a_failed_record_gives_no_plan) {
    te_tensor *x = F32(1, 2);
    EXPECT_OK(te_record(ctx));
    te_assign(x, 0);
    te_assign(x, te_add(x, F32(1, 2, 3)));
    EXPECT_TRUE(!te_compile(ctx));
    EXPECT_CONTAINS(te_last_error(), "te_add");
    EXPECT_FAILS(te_discard(ctx), TE_ERR_STATE, nullptr);
    EXPECT(x, 1, 2);
}

TEST(plans_are_neither_run_nor_made_inside_a_record) {
    te_tensor *x = F32(1, 2);
    EXPECT_OK(te_record(ctx));
    te_assign(x, te_mul(x, 2));
    te_plan *plan = compiled();
    EXPECT_OK(te_record(ctx));
    EXPECT_FAILS(te_run(plan), TE_ERR_STATE, "te_run");
    EXPECT_OK(te_record(ctx));
    te_assign(x, te_add(x, 1));
    EXPECT_TRUE(!te_compile(ctx));
    EXPECT_CONTAINS(te_last_error(), "te_compile");
    EXPECT_OK(te_commit(ctx));
    EXPECT_OK(te_commit(ctx));
    te_plan_free(plan);
    EXPECT(x, 2, 3);
}

TEST(a_plan_writes_a_tensor_that_a_discarded_inner_record_kept) {
    te_tensor *x = F32(1, 2);
    EXPECT_OK(te_record(ctx));
    te_tensor *y = te_neg(x);
    EXPECT_OK(te_record(ctx));
    te_keep(y);
    EXPECT_OK(te_discard(ctx));
    EXPECT_OK(te_assign(y, te_add(y, 1)));
    te_plan *plan = compiled();
    EXPECT_OK(te_run(plan));
    EXPECT(y, 0, -1);
    te_plan_free(plan);
    te_release(y);
}

TEST(a_plan_follows_writes_to_memory_that_was_wrapped_in_its_record) {
    if (!on_cpu()) return;
    float data[] = {1, 2};
    te_tensor *x = F32(0, 0);
    EXPECT_OK(te_record(ctx));
    EXPECT_OK(te_assign(x, te_wrap(ctx, TE_F32, TE_SHAPE(2), data)));
    te_plan *plan = compiled();
    EXPECT_OK(te_assign(te_wrap(ctx, TE_F32, TE_SHAPE(2), data), 7));
    data[0] = 9;
    EXPECT_OK(te_run(plan));
    EXPECT(x, 9, 7);
    te_plan_free(plan);
}

TEST(a_plan_writes_memory_that_is_wrapped_as_const_too) {
    if (!on_cpu()) return;
    float data[] = {1, 2};
    te_tensor *before = te_neg(te_wrap_const(ctx, TE_F32, TE_SHAPE(2), data));
    te_tensor *x = te_wrap(ctx, TE_F32, TE_SHAPE(2), data);
    EXPECT_OK(te_record(ctx));
    EXPECT_OK(te_assign(x, te_add(x, 1)));
    te_plan *plan = compiled();
    EXPECT_OK(te_run(plan));
    EXPECT(x, 2, 3);
    EXPECT(before, -1, -2);
    te_plan_free(plan);
}

TEST_EACH(a_gradient_reads_values_from_before_the_record_as_they_were_stored_or_not, 2) {
    te_tensor *w = F32(1, 2), *square = te_square(w), *loss = te_sum(te_square(square), TE_ALL), *gradient = nullptr;
    if (_i) EXPECT_OK(te_eval(square));
    EXPECT_OK(te_record(ctx));
    EXPECT_OK(te_grad(loss, 1, &w, &gradient));
    te_assign(w, gradient); // 4 * square * w
    te_plan *plan = compiled();
    for (int run = 0; run < 2; run++) EXPECT_OK(te_run(plan));
    te_plan_free(plan);
    EXPECT(w, 16, 512);
}

TEST(a_run_refreshes_host_data_that_was_kept) {
    EXPECT_OK(te_record(ctx));
    te_tensor *kept = te_keep(F32(5, 6));
    te_plan *plan = compiled();
    EXPECT_OK(te_assign(kept, 0));
    EXPECT_OK(te_run(plan));
    te_plan_free(plan);
    EXPECT(kept, 5, 6);
    te_release(kept);
}
