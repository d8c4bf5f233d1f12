// Records: statements in order, all or nothing, and nested.
#include "support/test.h"

static te_tensor *shape_error() { return te_add(F32(1, 2), F32(1, 2, 3)); }

TEST_EACH(a_statement_sees_the_writes_before_it, 2) {
    EXPECT_OK(te_set(ctx, TE_OPT_FUSION, _i));
    te_tensor *a = F32(1, 2), *b = F32(10, 20);
    EXPECT_OK(te_record(ctx));
    te_assign(a, te_add(a, b));
    te_assign(te_slice(b, 0, 0, 1), te_sum(a, TE_ALL));
    te_assign(a, te_sub(b, a));
    EXPECT_OK(te_commit(ctx));
    EXPECT(a, 22, -2);
    EXPECT(b, 33, 20);
}

TEST(nothing_runs_before_the_commit_and_nothing_after) {
    te_tensor *x = F32(1, 2);
    int64_t launches = statistic(TE_STAT_LAUNCHES);
    EXPECT_OK(te_record(ctx));
    te_assign(x, te_add(x, 1));
    te_tensor *kept = te_keep(te_square(x));
    te_sum(te_exp(x), TE_ALL);
    EXPECT_EQUAL(statistic(TE_STAT_LAUNCHES), launches);
    EXPECT_OK(te_commit(ctx));
    EXPECT(kept, 4, 9);
    EXPECT(x, 2, 3);
    EXPECT_EQUAL(statistic(TE_STAT_LAUNCHES), launches + 1);
    te_release(kept);
}

TEST(an_empty_record_runs_nothing) {
    EXPECT_EQUAL(RISE(TE_STAT_LAUNCHES, EXPECT_OK(te_record(ctx)); EXPECT_OK(te_commit(ctx))), 0);
}

enum { FAILURE_COUNT = 6 };

// Fails the open record in one of several ways, and says with what.
static te_status fail_record(int way, te_tensor *target) {
    switch (way) {
    case 0: return te_assign(target, shape_error());
    case 1: return te_assign(target, F32(1, 2, 3));
    case 2: return te_write(target, "", 1);
    case 3: return te_assign(te_broadcast(target, TE_SHAPE(2, 2)), 0);
    case 4: return te_assign(te_flip(target, 3), 0);
    default: return te_check(te_keep(shape_error()));
    }
}

TEST_EACH(a_failed_record_changes_no_target, 2 * FAILURE_COUNT) {
    EXPECT_OK(te_set(ctx, TE_OPT_FUSION, _i / FAILURE_COUNT));
    te_tensor *a = F32(1, 2), *b = F32(3, 4), *c = F32(5, 6);
    EXPECT_OK(te_record(ctx));
    EXPECT_OK(te_assign(a, te_add(a, 1)));
    EXPECT_OK(te_write(te_slice(b, 0, 0, 1), &(float){9}, sizeof(float)));
    te_status status = fail_record(_i % FAILURE_COUNT, b);
    EXPECT_TRUE(status != TE_OK);
    const char *message = text("%s", te_last_error());
    te_assign(c, 0);
    te_assign(c, te_reshape(c, TE_SHAPE(7)));
    EXPECT_FAILS(te_commit(ctx), status, message);
    EXPECT(a, 1, 2);
    EXPECT(b, 3, 4);
    EXPECT(c, 5, 6);

    EXPECT_FAILS(te_commit(ctx), TE_ERR_STATE, "te_commit");
    EXPECT_OK(te_record(ctx));
    te_assign(a, te_add(a, 1));
    EXPECT_OK(te_commit(ctx));
    EXPECT(a, 2, 3);
}

TEST(a_commit_that_cannot_allocate_changes_no_target) {
    te_tensor *a = F32(1, 2);
    int64_t bytes = statistic(TE_STAT_BYTES_LIVE);
    EXPECT_OK(te_record(ctx));
    te_assign(a, te_add(a, 1));
    te_tensor *vast = te_keep(te_mul(te_sum(a, TE_ALL), te_arange(ctx, TE_F32, INT64_C(1) << 50)));
    EXPECT_FAILS(te_commit(ctx), TE_ERR_MEMORY, "te_commit");
    te_release(vast);
    EXPECT(a, 1, 2);
    EXPECT_EQUAL(statistic(TE_STAT_BYTES_LIVE), bytes);
}

TEST_EACH(a_discard_restores_targets_and_a_kept_expression_holds_what_it_read, 2) {
    EXPECT_OK(te_set(ctx, TE_OPT_FUSION, _i));
    te_tensor *x = F32(1, 2), *head = te_slice(x, 0, 0, 1);
    EXPECT_OK(te_record(ctx));
    te_assign(x, te_add(x, 10));
    te_assign(head, 0);
    te_tensor *kept = te_keep(te_mul(x, 2));
    te_assign(x, shape_error());
    EXPECT_OK(te_discard(ctx));
    EXPECT(x, 1, 2);
    EXPECT(head, 1);
    EXPECT(kept, 0, 24);
    te_release(kept);
}

TEST_EACH(a_read_in_a_record_gives_the_pending_value_and_writes_no_target, 2) {
    te_tensor *x = F32(1, 2);
    EXPECT_OK(te_record(ctx));
    te_assign(x, te_add(x, 10));
    EXPECT(x, 11, 12);
    te_assign(te_slice(x, 0, 1, 2), 0);
    EXPECT_OK(te_eval(x));
    EXPECT_EQUAL(te_item(te_sum(x, TE_ALL)), 11);
    te_assign(x, te_add(x, 10));
    EXPECT_OK(_i ? te_commit(ctx) : te_discard(ctx));
    EXPECT(x, _i ? 21 : 1, _i ? 10 : 2);
}

TEST(a_tensor_made_in_a_record_is_a_target_too) {
    te_tensor *x = F32(1, 2);
    EXPECT_OK(te_record(ctx));
    te_tensor *local = te_zeros(ctx, TE_F32, TE_SHAPE(3));
    te_assign(te_slice(local, 0, 1, 3), x);
    te_tensor *kept = te_keep(te_flip(local, 0));
    te_assign(local, te_add(local, 1));
    EXPECT_OK(te_commit(ctx));
    EXPECT(kept, 3, 2, 1);
    te_release(kept);
}

typedef enum { COMMIT, DISCARD, FAILURE, ENDING_COUNT } ending;

static void end_record(ending how, te_tensor *target) {
    if (how == FAILURE) te_assign(target, shape_error());
    EXPECT_FAILS(how == DISCARD ? te_discard(ctx) : te_commit(ctx), how == FAILURE ? TE_ERR_SHAPE : TE_OK, nullptr);
}

TEST_EACH(an_inner_record_merges_or_drops_its_own_statements, ENDING_COUNT *ENDING_COUNT) {
    ending inner = (ending)(_i % ENDING_COUNT), outer = (ending)(_i / ENDING_COUNT);
    te_tensor *x = F32(0), *only_inner = F32(0);
    int64_t launches = statistic(TE_STAT_LAUNCHES);
    EXPECT_OK(te_record(ctx));
    te_assign(x, te_add(x, 1));
    EXPECT_OK(te_record(ctx));
    te_assign(x, te_add(x, 10));
    te_assign(only_inner, te_add(x, 1));
    end_record(inner, x);
    EXPECT_EQUAL(statistic(TE_STAT_LAUNCHES), launches);
    te_assign(x, te_add(x, 100));
    end_record(outer, x);
    EXPECT(x, outer != COMMIT ? 0 : inner == COMMIT ? 111 : 101);
    EXPECT(only_inner, outer == COMMIT && inner == COMMIT ? 12 : 0);
}

// Inner records come both shorter and longer than what the enclosing one has written, and share some of its targets.
TEST_EACH(deep_records_agree_with_a_stack_of_copies, 8) {
    enum { TARGETS = 12, DEEPEST = 10, MOVES = 400 };
    double values[DEEPEST + 1][TARGETS] = {};
    te_tensor *targets[TARGETS];
    for (int k = 0; k < TARGETS; k++) targets[k] = F32(0);
    unsigned state = (unsigned)_i;
    int depth = 0;
    for (int move = 1; move <= MOVES || depth > 0; move++) {
        state = state * 1664525 + 1013904223;
        unsigned choice = move > MOVES ? 1 + (state >> 30) % 3 : state >> 29, k = (state >> 16) % TARGETS;
        if (depth == 0 || ((choice == 0 || choice == 7) && depth < DEEPEST)) {
            EXPECT_OK(te_record(ctx));
            memcpy(values[depth + 1], values[depth], sizeof *values);
            depth++;
        } else if (choice == 1 || (choice < 4 && move > MOVES)) {
            bool commits = k % 3 > 0;
            EXPECT_OK(commits ? te_commit(ctx) : te_discard(ctx));
            if (commits) memcpy(values[depth - 1], values[depth], sizeof *values);
            depth--;
            for (k = 0; k < TARGETS; k++) EXPECT(targets[k], values[depth][k]);
        } else {
            EXPECT_OK(te_assign(targets[k], move));
            values[depth][k] = move;
        }
    }
}

TEST(an_inner_record_leaves_no_old_value_that_the_outer_one_has_no_use_for) {
    te_tensor *x = F32(0), *others[] = {F32(0), F32(0), F32(0)};
    EXPECT_OK(te_record(ctx));
    int64_t bytes = 0;
    for (int round = 0; round < 6; round++) {
        EXPECT_OK(te_record(ctx));
        te_assign(x, F32(round));
        for (int k = 0; round % 2 && k < 3; k++) te_assign(others[k], round);
        EXPECT_OK(te_commit(ctx));
        if (round == 1) bytes = statistic(TE_STAT_BYTES_LIVE);
    }
    EXPECT_EQUAL(statistic(TE_STAT_BYTES_LIVE), bytes);
    EXPECT_OK(te_commit(ctx));
    EXPECT(x, 5);
}

TEST(a_tensor_kept_in_an_inner_record_is_computed_by_the_outer_commit) {
    te_tensor *x = F32(1, 2);
    EXPECT_OK(te_record(ctx));
    EXPECT_OK(te_record(ctx));
    te_tensor *kept = te_keep(te_square(x));
    EXPECT_OK(te_commit(ctx));
    te_assign(x, te_add(x, 1));
    EXPECT_OK(te_commit(ctx));
    EXPECT_EQUAL(RISE(TE_STAT_LAUNCHES, EXPECT(kept, 1, 4)), 0);
    te_release(kept);
}

TEST(a_closer_that_does_not_match_changes_nothing) {
    te_tensor *x = F32(1, 2);
    EXPECT_OK(te_record(ctx));
    te_assign(x, te_add(x, 1));
    EXPECT_FAILS(te_scope_end(ctx), TE_ERR_STATE, "te_scope_end");
    EXPECT_ERROR(te_scope_return(ctx, x), TE_ERR_STATE, "te_scope_return");
    EXPECT_OK(te_scope_begin(ctx));
    te_tensor *local = te_mul(x, 2);
    EXPECT_FAILS(te_commit(ctx), TE_ERR_STATE, "te_commit");
    EXPECT_FAILS(te_discard(ctx), TE_ERR_STATE, "te_discard");
    EXPECT_TRUE(!te_compile(ctx));
    EXPECT_CONTAINS(te_last_error(), "te_compile");
    te_assign(x, local);
    EXPECT_OK(te_scope_end(ctx));
    EXPECT_OK(te_commit(ctx));
    EXPECT(x, 4, 6);
    EXPECT_FAILS(te_discard(ctx), TE_ERR_STATE, "te_discard");
}
