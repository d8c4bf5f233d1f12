// A program computes what it would if every call ran at once.
#include "support/test.h"

static void write_under_a_reader(int64_t copies, bool reader_first) {
    te_tensor *x = tiled(MATRIX(1, 3, 3, 5, 7), copies);
    te_tensor *reader = te_mul(x, 2);
    EXPECT_OK(te_assign(te_slice(x, 1, 0, 1), 100));
    if (reader_first) EXPECT_OK(te_eval(reader));
    EXPECT_TILED(x, copies, 100, 5, 7);
    EXPECT_TILED(reader, copies, 6, 10, 14);
}

TEST_TILED(an_expression_holds_the_values_it_was_built_on) {
    write_under_a_reader(copies, true);
    write_under_a_reader(copies, false);
}

TEST(an_expression_outlasts_every_kind_of_write) {
    te_tensor *x = F32(1, 2), *readers[4];
    readers[0] = te_neg(x);
    EXPECT_OK(te_assign(x, te_add(x, 10)));
    readers[1] = te_neg(x);
    EXPECT_OK(te_write(x, (float[]){5, 6}, sizeof(float[2])));
    readers[2] = te_neg(te_flip(x, 0));
    EXPECT_OK(te_record(ctx));
    te_assign(x, 0);
    EXPECT_OK(te_commit(ctx));
    readers[3] = te_neg(x);
    EXPECT(te_concat(4, readers, 0), -1, -2, -11, -12, -6, -5, 0, 0);
}

TEST(host_data_is_copied_at_once) {
    float data[] = {1, 2};
    te_tensor *x = te_from_host(ctx, TE_F32, TE_SHAPE(2), data), *y = F32(0, 0);
    data[0] = 3;
    EXPECT_OK(te_record(ctx));
    EXPECT_OK(te_write(y, data, sizeof data));
    data[0] = 4;
    EXPECT_OK(te_commit(ctx));
    EXPECT(x, 1, 2);
    EXPECT(y, 3, 2);
}

TEST(an_unevaluated_expression_is_a_target_like_any_other) {
    te_tensor *x = F32(1, 2, 3), *y = te_mul(x, 2), *z = te_add(y, 1);
    EXPECT_OK(te_assign(te_slice(y, 0, 1, 2), -1));
    EXPECT(y, 2, -1, 6);
    EXPECT(z, 3, 5, 7);
    EXPECT(x, 1, 2, 3);
}

TEST(a_fill_is_a_target_like_any_other) {
    te_tensor *zeros = te_zeros(ctx, TE_F32, TE_SHAPE(2, 2)), *others = te_zeros(ctx, TE_F32, TE_SHAPE(2, 2));
    EXPECT_OK(te_assign(te_slice(zeros, 1, 1, 2), 5));
    EXPECT(zeros, 0, 5, 0, 5);
    EXPECT(others, 0, 0, 0, 0);
}

TEST(an_op_that_changes_nothing_still_gives_a_new_value) {
    te_tensor *x = I32(1, 2);
    te_tensor *results[] = {te_copy(x),       te_cast(x, TE_I32),       te_floor(x),        te_pad(x, 0, 0, 0, 9),
                            te_roll(x, 0, 0), te_concat(TENSORS(x), 0), te_copy_to(ctx, x), te_einsum("i", TENSORS(x))};
    EXPECT_OK(te_assign(x, te_add(x, 10)));
    for (size_t i = 0; i < COUNT(results); i++) {
        name_case("result %zu", i);
        EXPECT(results[i], 1, 2);
        EXPECT_OK(te_assign(results[i], te_add(results[i], 100)));
        EXPECT(x, 11, 12);
    }
}

TEST(a_copy_of_a_view_is_a_snapshot) {
    te_tensor *x = F32(1, 2, 3), *view = te_slice(x, 0, 1, 3), *snapshot = te_copy(view);
    EXPECT_OK(te_assign(x, 0));
    EXPECT(view, 0, 0);
    EXPECT(snapshot, 2, 3);
}

TEST(fusion_may_be_switched_while_an_expression_waits) {
    te_tensor *fused = small_expression();
    EXPECT_OK(te_set(ctx, TE_OPT_FUSION, 0));
    te_tensor *eager = te_mul(fused, 2);
    EXPECT_OK(te_set(ctx, TE_OPT_FUSION, 1));
    EXPECT(te_add(eager, fused), 9, 15, 21);
}
