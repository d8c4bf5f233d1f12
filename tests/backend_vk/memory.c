// Transfers of every length, and work that the host runs far ahead of.
#include "support/test.h"

// Around the sizes at which an upload is submitted at once, is streamed, and is streamed by several threads.
static const int64_t lengths[] = {1, 255, (2 << 20) + 1, 4 << 20, (4 << 20) + 1, (37 << 20) + 13};

TEST_TABLE(bytes_come_back_as_they_went, lengths) {
    size_t length = (size_t)lengths[_i];
    uint8_t *bytes = scratch(length);
    for (size_t i = 0; i < length; i++) bytes[i] = (uint8_t)((i * 2654435761U) >> 19);
    te_tensor *x = te_from_host(ctx, TE_U8, TE_SHAPE(lengths[_i]), bytes);
    te_tensor *flipped = te_not(x);
    EXPECT_OK(te_eval(flipped));
    EXPECT_BYTES(x, length, bytes);
    for (size_t i = 0; i < length; i++) bytes[i] = (uint8_t)~bytes[i];
    EXPECT_BYTES(flipped, length, bytes);
}

TEST(staging_memory_is_not_reused_before_its_copy_has_run) {
    enum { SIZE = 70000, STEPS = 200 };
    float *values = scratch(SIZE * sizeof *values);
    te_tensor *total = filled(TE_SHAPE(SIZE), 0);
    for (int step = 0; step < STEPS; step++) {
        for (int i = 0; i < SIZE; i++) values[i] = (float)step;
        EXPECT_OK(te_scope_begin(ctx));
        EXPECT_OK(te_assign(total, te_add(total, te_from_host(ctx, TE_F32, TE_SHAPE(SIZE), values))));
        EXPECT_OK(te_scope_end(ctx));
    }
    EXPECT_TILED(total, SIZE, STEPS * (STEPS - 1) / 2.0);
}
