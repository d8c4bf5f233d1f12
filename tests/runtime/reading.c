// Reads in two halves.
#include "support/test.h"

TEST(a_reading_holds_the_value_at_its_start) {
    te_tensor *x = F32(1, 2);
    te_reading *readings[3];
    for (int i = 0; i < 3; i++) {
        readings[i] = te_read_start(x);
        EXPECT_OK(te_assign(x, te_add(x, 10)));
    }
    EXPECT_OK(te_sync(ctx));
    for (int i = 2; i >= 0; i--) {
        float values[2];
        EXPECT_TRUE(te_read_is_done(readings[i]));
        EXPECT_OK(te_read_finish(readings[i], values, sizeof values));
        EXPECT_EQUAL(values[1], 2 + 10 * i);
    }
}

TEST(a_reading_outlives_its_tensor) {
    int64_t bytes = statistic(TE_STAT_BYTES_LIVE);
    EXPECT_OK(te_scope_begin(ctx));
    te_reading *reading = te_read_start(te_flip(small_expression(), 0));
    EXPECT_OK(te_scope_end(ctx));
    dirty_the_pool();
    float values[3];
    EXPECT_OK(te_read_finish(reading, values, sizeof values));
    EXPECT_TRUE(values[0] == 7 && values[1] == 5 && values[2] == 3);
    EXPECT_EQUAL(statistic(TE_STAT_BYTES_LIVE), bytes);
}

TEST_ON_CPU(a_reading_of_wrapped_memory_is_a_snapshot) {
    static float data[] = {1, 2};
    te_reading *reading = te_read_start(te_wrap(ctx, TE_F32, TE_SHAPE(2), data));
    data[0] = 9;
    float values[2];
    EXPECT_OK(te_read_finish(reading, values, sizeof values));
    EXPECT_EQUAL(values[0], 1);
}

TEST(finishing_reports_what_a_read_would) {
    float values[2];
    EXPECT_FAILS(te_read_finish(te_read_start(F32(1)), values, sizeof values), TE_ERR_ARGUMENT, "te_read_finish");
    EXPECT_FAILS(te_read_finish(te_read_start(te_take(F32(1), I32(0, 5), 0)), values, sizeof values), TE_ERR_ARGUMENT,
                 "index");
    EXPECT_OK(te_read_finish(te_read_start(filled(TE_SHAPE(0), 0)), nullptr, 0));
}

// The sanitizers and the validation layer see what this would leak.
TEST(closing_frees_an_unfinished_reading) {
    te_context *own = te_open(nullptr);
    EXPECT_TRUE(te_read_start(te_arange(own, TE_F32, 1000)));
    te_close(own);
}
