// Sizes past 2^31 and 2^32, and the limit on nodes. These need gigabytes.
#include "support/test.h"

// Some devices cannot make so large a buffer, and must say so.
static bool fits(te_tensor *t) {
    te_status status = te_eval(t);
    if (status == TE_OK) return true;
    EXPECT_FAILS(status, on_cpu() ? TE_OK : TE_ERR_MEMORY, nullptr);
    printf("left out, since %s\n", te_last_error());
    return false;
}

static te_tensor *last_of(te_tensor *x, int64_t count) { return te_slice(x, 0, -count, INT64_MAX); }

TEST(a_sum_has_more_than_2_to_the_31_terms) {
    te_tensor *column = stored(te_full(ctx, TE_I8, TE_SHAPE(46341, 1), 1));
    EXPECT(te_sum(te_mul(column, te_transpose(column)), TE_ALL), 2147488281);
}

TEST(a_tensor_has_more_than_2_to_the_31_elements) {
    te_tensor *x = te_full(ctx, TE_I8, TE_SHAPE((INT64_C(1) << 31) + 5), 1);
    if (!fits(x)) return;
    te_tensor *y = stored(te_mul(x, 3));
    EXPECT(last_of(y, 1), 3);
    EXPECT(te_sum(y, TE_ALL), 6442450959);
    EXPECT_OK(te_assign(last_of(y, 2), 9));
    EXPECT(te_argmax(y, 0), 0x1p31 + 3);
    EXPECT(te_take(y, VECTOR(TE_I64, 0x1p31 + 2, 0x1p31 + 3, -1), 0), 3, 9, 9);
}

TEST(a_tensor_has_more_than_4_gib) {
    const int64_t count = (INT64_C(1) << 30) + (1 << 20);
    te_tensor *x = te_arange(ctx, TE_I32, count);
    if (!fits(x)) return;
    EXPECT_OK(te_assign(x, te_add(x, 1)));
    EXPECT(last_of(x, 2), (double)count - 1, (double)count);
    EXPECT_BITS(te_sum(x, TE_ALL), int64_t, count *(count + 1) / 2);
    te_tensor *columns = te_max(te_reshape(x, TE_SHAPE(-1, 1 << 20)), TE_AXES(0));
    EXPECT(last_of(columns, 1), (double)count);
    EXPECT(te_index_add(I32(0, 0), I32(1), te_take(te_flip(x, 0), I32(0), 0), 0), 0, (double)count);
}

TEST_ON_CPU(live_nodes_are_limited) {
    reopen();
    EXPECT_OK(te_scope_begin(ctx));
    te_tensor *x = F32(1);
    int64_t count = 0;
    for (; te_check(x) == TE_OK && count <= 1 << 26; count++) {
        EXPECT_OK(te_scope_begin(ctx));
        te_tensor *next = te_keep(te_neg(x));
        EXPECT_OK(te_scope_end(ctx));
        if (count > 0) te_release(x);
        x = next;
    }
    EXPECT_ERROR(x, TE_ERR_LIMIT, "2^26");
    EXPECT_AT_LEAST(count, (1 << 26) - 10);
    te_release(x);
    EXPECT_OK(te_scope_end(ctx));
    expect_small_expression();
}
