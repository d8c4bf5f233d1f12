// Failing the Nth allocation, for every N.
#include "faults/step.h"
#include "support/test.h"

// Opening Vulkan for each N would take minutes, so there this meets cached plans only.
TEST_EACH(a_step_survives_any_host_allocation, 2) { fail_each_call_of_a_step(HOST_MEMORY, _i, on_cpu() && !_i); }

TEST_EACH(a_step_survives_any_device_allocation, 2) { fail_each_call_of_a_step(DEVICE_MEMORY, _i, false); }

TEST(an_eager_step_survives_any_allocation) {
    EXPECT_OK(te_set(ctx, TE_OPT_FUSION, 0));
    fail_each_call_of_a_step(DEVICE_MEMORY, true, false);
    fail_each_call_of_a_step(HOST_MEMORY, false, false);
}

TEST(opening_survives_any_host_allocation) {
    for (long successes = 0;; successes++) {
        name_case("call %ld", successes);
        arm(HOST_MEMORY, successes, false);
        te_context *own = te_open(nullptr);
        bool struck = disarm();
        if (!own) EXPECT_CONTAINS(te_last_error(), "memory");
        if (own) EXPECT(te_arange(own, TE_F32, 2), 0, 1);
        te_close(own);
        if (!struck) break;
    }
}

static te_status dump_all(te_tensor *x, FILE *out) {
    te_tensor *y = written_softmax(te_matmul(x, te_transpose(x)));
    te_status status = TE_OK;
    for (int format = 0; format <= TE_DUMP_JSON && status == TE_OK; format++)
        status = te_dump(y, out, (te_dump_format)format);
    return status;
}

static te_status print_a_view(te_tensor *x, FILE *out) { return te_print(te_mul(te_flip(x, 1), 0.25), out); }

static te_status write_through_views(te_tensor *x, FILE *out) {
    te_tensor *y = te_copy_to(ctx, x), *overlapping = te_reshape(te_window(y, 1, 2, 1), TE_SHAPE(-1));
    te_status status = te_assign(te_slice(te_reshape(te_transpose(y), TE_SHAPE(-1)), 0, 1, 4), 9);
    if (status == TE_OK) status = te_assign(te_slice(overlapping, 0, 2, 5), 8);
    return status == TE_OK ? te_print(y, out) : status;
}

static te_status move_and_sort(te_tensor *x, FILE *out) {
    te_tensor *positions = nullptr;
    te_tensor *values =
        te_topk(te_pad(te_stack(TENSORS(te_roll(x, 1, 1), te_tril(x, 0)), 0), 2, 1, 1, 3), 2, -1, &positions);
    te_status status = te_eval_many(TENSORS(values, positions));
    return status == TE_OK ? te_print(te_add(values, positions), out) : status;
}

static te_status nest_records(te_tensor *x, FILE *out) {
    te_tensor *y = te_copy(x);
    te_status status = te_record(ctx);
    if (status != TE_OK) return status;
    if ((status = te_assign(y, te_add(y, 1))) == TE_OK && (status = te_record(ctx)) == TE_OK) {
        te_assign(y, te_mul(y, 2));
        status = te_commit(ctx);
    }
    if (status == TE_OK) status = te_print(y, out);
    te_discard(ctx);
    return status;
}

static te_status (*const calls[])(te_tensor *x, FILE *out) = {dump_all, print_a_view, write_through_views,
                                                              move_and_sort, nest_records};

// Whatever a failed call has left in the caches, the one that gets through prints what a sound context does.
TEST_TABLE(any_call_survives_any_host_allocation, calls) {
    const char *expected = CAPTURE(EXPECT_OK(calls[_i](counting(TE_SHAPE(2, 3)), out)));
    reopen();
    bool struck = true;
    for (long successes = 0; struck; successes++) {
        name_case("call %ld", successes);
        if (on_cpu()) reopen();
        EXPECT_OK(te_scope_begin(ctx));
        te_tensor *x = counting(TE_SHAPE(2, 3));
        char *printed = scratch(2 * strlen(expected) + 2);
        FILE *out = fmemopen(printed, 2 * strlen(expected) + 1, "w");
        arm(HOST_MEMORY, successes, false);
        te_status status = calls[_i](x, out);
        struck = disarm();
        fclose(out);
        if (status == TE_OK) EXPECT_TEXT(printed, expected);
        if (status != TE_OK) EXPECT_FAILS(status, struck ? TE_ERR_MEMORY : TE_OK, "memory");
        EXPECT_OK(te_scope_end(ctx));
        EXPECT_EQUAL(statistic(TE_STAT_TENSORS_LIVE), 0);
        EXPECT_EQUAL(statistic(TE_STAT_BYTES_LIVE), 0);
    }
}

TEST_ON_CPU(a_convoy_survives_any_host_allocation) {
    set_env("TE_CPU_BAND_KILOBYTES", "1");
    bool struck = true;
    for (long successes = 0; struck; successes++) {
        name_case("call %ld", successes);
        reopen();
        te_tensor *total = te_sum(te_matmul(filled(TE_SHAPE(2000, 4), 1), filled(TE_SHAPE(4, 20), 2)), TE_ALL);
        FILE *out = temporary_file();
        arm(HOST_MEMORY, successes, false);
        te_status status = te_dump(total, out, TE_DUMP_PLAN);
        if (status == TE_OK) status = te_eval(total);
        struck = disarm();
        if (status != TE_OK) EXPECT_FAILS(status, struck ? TE_ERR_MEMORY : TE_OK, "memory");
        if (status == TE_OK) EXPECT_CONTAINS(contents_of(out), "bands");
        EXPECT(total, 2000 * 20 * 8);
    }
    set_env("TE_CPU_BAND_KILOBYTES", nullptr);
    reopen();
}

TEST(compiling_survives_any_host_allocation) {
    bool struck = true;
    for (long successes = 0; struck; successes++) {
        name_case("call %ld", successes);
        if (on_cpu() || successes == 0) use_empty_cache(), reopen();
        te_tensor *y = small_expression();
        arm(HOST_MEMORY, successes, false);
        te_status status = te_eval(y);
        struck = disarm();
        if (status != TE_OK) EXPECT_FAILS(status, struck ? TE_ERR_MEMORY : TE_OK, "memory");
        if (status == TE_OK) EXPECT(y, 3, 5, 7);
    }
    expect_small_expression();
}
