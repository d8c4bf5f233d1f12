// Deep and wide graphs. Nothing limits the ops, operands or outputs of an expression.
#include "support/test.h"

enum { DEPTH = 200000 };

static te_tensor *chain(te_tensor *x) {
    for (int i = 0; i < DEPTH; i++) x = te_add(x, 1);
    return x;
}

static void *evaluate_and_free_chains(void *result) {
    te_tensor *x = te_from_host(ctx, TE_F32, TE_SHAPE(2), (float[]){0, 0.5F});
    te_scope_begin(ctx);
    te_tensor *unevaluated = te_keep(chain(x));
    te_scope_end(ctx);
    te_release(unevaluated);

    te_scope_begin(ctx);
    te_read(chain(x), result, sizeof(float[2]));
    te_scope_end(ctx);
    return nullptr;
}

TEST(a_deep_chain_is_evaluated_and_freed_on_a_small_stack) {
    float result[2] = {};
    int64_t kernels = kernels_loaded();
    run_on_a_small_stack(evaluate_and_free_chains, result);
    name_case("%s", te_last_error());
    EXPECT_EQUAL(result[0], DEPTH);
    EXPECT_EQUAL(result[1], DEPTH + 0.5);
    EXPECT_AT_MOST(kernels_loaded() - kernels, 8);
}

TEST(a_deep_chain_of_views_is_read_and_written) {
    te_tensor *x = F32(1, 2, 3, 4, 5, 6), *view = x;
    for (int i = 0; i < 2001; i++) view = te_reshape(te_flip(te_reshape(view, TE_SHAPE(2, 3)), 0), TE_SHAPE(2, 1, 3));
    EXPECT(view, 4, 5, 6, 1, 2, 3);
    EXPECT_OK(te_assign(te_slice(view, 0, 0, 1), 0));
    EXPECT(x, 1, 2, 3, 0, 0, 0);
}

TEST(a_record_holds_a_long_chain_of_writes) {
    te_tensor *x = F32(0, 0.5);
    EXPECT_OK(te_record(ctx));
    for (int i = 0; i < 20000; i++) te_assign(x, te_add(x, 1));
    EXPECT_OK(te_commit(ctx));
    EXPECT(x, 20000, 20000.5);
}

// Separate buffers, of which every other one is broadcast.
static te_tensor *sum_of_buffers(int first, int last) {
    te_tensor *sum = nullptr;
    for (int k = first; k <= last; k++) {
        te_tensor *term = filled(k % 2 ? TE_SHAPE(2, 3) : TE_SHAPE(3), k);
        sum = sum ? te_add(sum, term) : term;
    }
    return sum;
}

static const int buffer_counts[] = {15, 17, 31, 33, 63, 64, 65, 600};

TEST_TABLE(two_wide_trees_are_joined, buffer_counts) {
    int count = buffer_counts[_i];
    te_tensor *sum = te_add(sum_of_buffers(1, count / 2), sum_of_buffers(count / 2 + 1, count));
    EXPECT_TILED(sum, 6, count * (count + 1) / 2.0);
}

TEST(a_wide_tree_feeds_a_reduction_and_a_matmul) {
    EXPECT_TILED(te_sum(sum_of_buffers(1, 150), TE_AXES(1)), 2, 3 * 11325);
    EXPECT_TILED(te_matmul(sum_of_buffers(1, 150), filled(TE_SHAPE(3, 2), 1)), 4, 3 * 11325);
}

TEST(one_plan_has_many_outputs) {
    enum { OUTPUTS = 500 };
    te_tensor *shared = te_square(F32(1, 2, 3)), *outputs[OUTPUTS];
    for (int i = 0; i < OUTPUTS; i++) outputs[i] = te_add(shared, i);
    EXPECT_OK(te_eval_many(OUTPUTS, outputs));
    for (int i = 0; i < OUTPUTS; i++) EXPECT(outputs[i], 1 + i, 4 + i, 9 + i);
}

TEST(a_concat_has_many_parts) {
    enum { PARTS = 3000 };
    te_tensor *parts[PARTS];
    for (int i = 0; i < PARTS; i++) parts[i] = F32(2 * i, 2 * i + 1);
    EXPECT_SAME(te_concat(PARTS, parts, 0), counting(TE_SHAPE(2 * PARTS)));
}
