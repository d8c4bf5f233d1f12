// Results larger than the last cache, in rows too short or ragged for a sweep to store past it.
#include "schedules.h"

typedef struct {
    int64_t width, gap, offset; // of the result's rows, between them, and before the first
    int threads;
} layout;

static const layout layouts[] = {{37, 0, 0, 1}, {37, 0, 3, 3}, {37, 1, 0, 2}, {3, 0, 5, 2}, {333, 0, 1, 2}};

TEST_TABLE(cropped_rows_land_in_their_places_alone, layouts) {
    layout to = layouts[_i];
    int64_t rows = rows_beyond_caches(to.width), stride = to.width + to.gap, room = rows * stride + 32;
    float *source = numbered(rows * (to.width + 2)), *target = numbered(room);
    EXPECT_OK(te_set(ctx, TE_OPT_THREADS, to.threads));
    te_tensor *x = te_wrap_const(ctx, TE_F32, TE_SHAPE(rows, to.width + 2), source);
    te_tensor *y = te_wrap_strided(ctx, TE_F32, TE_SHAPE(rows, to.width), (int64_t[]){stride, 1}, target + to.offset);
    EXPECT_OK(te_assign(y, te_neg(te_slice(x, 1, 1, to.width + 1))));
    for (int64_t i = 0; i < room; i++) {
        int64_t row = (i - to.offset) / stride, column = (i - to.offset) % stride;
        bool is_written = i >= to.offset && row < rows && column < to.width;
        EXPECT_EQUAL(target[i], is_written ? -source[row * (to.width + 2) + column + 1] : (float)(i % 8191));
    }
    free(source);
    free(target);
}

TEST(a_reduction_stores_several_results_and_one_in_place) {
    enum { WIDTH = 45 };
    int64_t rows = rows_beyond_caches(WIDTH), count = rows * WIDTH;
    float *data = numbered(count), *lowered = numbered(count), *sum = numbered(count);
    te_shape shape = TE_SHAPE(rows, WIDTH);
    te_tensor *x = te_wrap_const(ctx, TE_F32, shape, data), *total = te_wrap(ctx, TE_F32, shape, sum);
    te_tensor *excess = te_sub(x, te_min(x, TE_KEEP(1)));
    EXPECT_OK(te_record(ctx));
    EXPECT_OK(te_assign(te_wrap(ctx, TE_F32, shape, lowered), excess));
    EXPECT_OK(te_assign(total, te_add(total, excess)));
    EXPECT_OK(te_commit(ctx));
    for (int64_t row = 0; row < count; row += WIDTH) {
        float least = data[row];
        for (int64_t i = row; i < row + WIDTH; i++) least = fminf(least, data[i]);
        for (int64_t i = row; i < row + WIDTH; i++) {
            EXPECT_EQUAL(lowered[i], data[i] - least);
            EXPECT_EQUAL(sum[i], 2 * data[i] - least);
        }
    }
    free(data);
    free(lowered);
    free(sum);
}
