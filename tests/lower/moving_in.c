// Values that are written part by part, and assigned to a target other than the one that they start from.
#include "support/test.h"

// Pinned on the CPU, where they are wrapped.
static te_tensor *target_of(te_tensor *values) {
    if (!on_cpu()) return values;
    te_tensor *target = te_wrap(ctx, TE_F32, te_shape_of(values), scratch(size_of(values) * sizeof(float)));
    EXPECT_OK(te_assign(target, values));
    return target;
}

static te_tensor *element(te_tensor *t, int64_t at) { return te_slice(t, 0, at, at + 1); }

TEST(a_scatter_copies_its_base_once_into_its_target) {
    te_tensor *base = F32(1, 2, 3), *target = target_of(F32(0, 0, 0)), *at = I32(2, 2), *values = F32(10, 20);
    EXPECT_EQUAL(RISE(TE_STAT_LAUNCHES, EXPECT_OK(te_assign(target, te_index_add(base, at, values, 0)))), 2);
    EXPECT(target, 1, 2, 33);
    EXPECT(base, 1, 2, 3);
}

TEST(a_long_concatenation_is_written_into_its_target) {
    te_tensor *x = F32(1, 2, 3, 4, 5), *target = target_of(F32(0, 0, 0, 0, 0)), *parts[5];
    for (int i = 0; i < 5; i++) parts[i] = element(x, 4 - i);
    EXPECT_EQUAL(RISE(TE_STAT_LAUNCHES, EXPECT_OK(te_assign(target, te_concat(5, parts, 0)))), 5);
    EXPECT(target, 5, 4, 3, 2, 1);
}

// The first part, or only a later one, is read from the target.
TEST_EACH(a_concatenation_may_read_its_own_target, 5) {
    te_tensor *other = F32(9), *target = target_of(F32(1, 2, 3, 4, 5)), *parts[] = {other, other, other, other, other};
    parts[_i] = element(target, (_i + 4) % 5);
    double expected[] = {9, 9, 9, 9, 9};
    expected[_i] = (_i + 4) % 5 + 1;
    EXPECT_OK(te_assign(target, te_concat(5, parts, 0)));
    EXPECT_ARRAY(target, 5, expected);
}

TEST(a_scatter_may_take_its_values_from_its_target) {
    te_tensor *target = target_of(F32(10, 20, 30));
    EXPECT_OK(te_assign(target, te_index_add(F32(1, 2, 3), I32(2, 0, 0), target, 0)));
    EXPECT(target, 51, 2, 13);
}

TEST(a_write_may_take_its_part_from_the_target_that_it_moves_into) {
    te_tensor *source = F32(1, 2, 3), *target = target_of(F32(10, 20, 30));
    EXPECT_OK(te_record(ctx));
    te_tensor *copy = te_copy(source);
    te_assign(element(copy, 1), element(target, 1));
    te_assign(target, copy);
    EXPECT_OK(te_commit(ctx));
    EXPECT(target, 1, 20, 3);
    EXPECT(source, 1, 2, 3);
}

TEST(two_targets_may_each_start_from_the_other) {
    te_tensor *a = target_of(F32(1, 2, 3)), *b = target_of(F32(10, 20, 30)), *sum = target_of(F32(0, 0, 0));
    EXPECT_OK(te_record(ctx));
    te_tensor *from_a = te_index_add(a, I32(0), F32(100), 0), *from_b = te_index_set(b, I32(2), F32(-1), 0);
    te_assign(sum, te_add(a, b));
    te_assign(a, from_b);
    te_assign(b, from_a);
    EXPECT_OK(te_commit(ctx));
    EXPECT(a, 10, 20, -1);
    EXPECT(b, 101, 2, 3);
    EXPECT(sum, 11, 22, 33);
}

TEST(an_old_value_that_lives_on_is_not_moved_into) {
    te_tensor *target = target_of(F32(10, 20, 30)), *before = te_neg(target);
    EXPECT_OK(te_assign(target, te_index_add(F32(1, 2, 3), I32(1), F32(5), 0)));
    EXPECT(target, 1, 7, 3);
    EXPECT(before, -10, -20, -30);
}
