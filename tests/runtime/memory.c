// The cap on a context's memory, and giving idle memory back.
#include "support/test.h"

enum { COUNT_IN_MIB = (1 << 20) / sizeof(float) };

TEST(a_cap_refuses_what_would_exceed_it) {
    reopen();
    te_tensor *x = filled(TE_SHAPE(COUNT_IN_MIB), 1), *small = F32(1);
    EXPECT_OK(te_set(ctx, TE_OPT_MEMORY_LIMIT, 3 << 19));
    EXPECT_ERROR(filled(TE_SHAPE(COUNT_IN_MIB), 1), TE_ERR_MEMORY, "te_from_host");
    EXPECT_OK(te_record(ctx));
    te_assign(x, te_add(x, 1));
    EXPECT_OK(te_commit(ctx));

    EXPECT_OK(te_record(ctx));
    te_assign(small, 5);
    te_assign(x, te_flip(x, 0));
    EXPECT_FAILS(te_commit(ctx), TE_ERR_MEMORY, "te_commit");
    EXPECT(small, 1);
    EXPECT_AT_MOST(statistic(TE_STAT_BYTES_PEAK), 3 << 19);

    EXPECT_OK(te_set(ctx, TE_OPT_MEMORY_LIMIT, 0));
    EXPECT_TILED(te_neg(x), COUNT_IN_MIB, -2);
}

TEST(trimming_returns_idle_memory_and_spares_the_rest) {
    reopen();
    te_tensor *x = stored(small_expression());
    size_t before = heap_bytes();
    EXPECT_OK(te_scope_begin(ctx));
    stored(te_full(ctx, TE_F32, TE_SHAPE(32 * COUNT_IN_MIB), 1));
    EXPECT_OK(te_scope_end(ctx));
    EXPECT_OK(te_trim(ctx));
    if (on_cpu()) EXPECT_AT_MOST(heap_bytes(), before + (1 << 20));
    EXPECT(te_neg(x), -3, -5, -7);
}
