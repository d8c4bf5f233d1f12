// Memory stays flat in loops, and grows in step with a graph. Built with HEAVY, the loops are much longer.
#include "support/test.h"

#ifdef HEAVY
enum { STEPS = 1000000, EXPRESSIONS = 1 << 15 };
#else
enum { STEPS = 10000, EXPRESSIONS = 1 << 11 };
#endif

enum { SLACK = 256 << 10 };

// Runs `count` turns, each in a scope of its own. The second half must not use more memory than the first left.
static void expect_flat(int count, void (*turn)(int number, te_tensor *state), te_tensor *state) {
    size_t heap = 0;
    int64_t peak = 0;
    for (int number = 0; number < count; number++) {
        if (number == count / 2) {
            EXPECT_OK(te_sync(ctx));
            heap = heap_bytes(), peak = statistic(TE_STAT_BYTES_PEAK);
        }
        EXPECT_OK(te_scope_begin(ctx));
        turn(number, state);
        EXPECT_OK(te_scope_end(ctx));
    }
    EXPECT_OK(te_sync(ctx));
    EXPECT_AT_MOST(heap_bytes(), heap + SLACK);
    EXPECT_EQUAL(statistic(TE_STAT_BYTES_PEAK), peak);
}

static void accumulate([[maybe_unused]] int number, te_tensor *sum) {
    te_tensor *ones = te_full(ctx, TE_F32, TE_SHAPE(256, 4), 1);
    EXPECT_OK(te_assign(sum, te_add(sum, te_matmul(ones, te_transpose(ones)))));
}

TEST(an_accumulator_keeps_no_history) {
    reopen();
    te_tensor *sum = te_zeros(ctx, TE_F32, TE_SHAPE(256, 256));
    expect_flat(2000, accumulate, sum);
    EXPECT_TILED(sum, 256 * 256, 8000);
}

static void scale(int number, te_tensor *x) {
    te_tensor *y = te_mul(x, number + 0.5);
    if (number % 100 == 0) EXPECT_EQUAL(te_item(y), 2 * number + 1);
    EXPECT_OK(te_eval(y));
}

TEST(new_numbers_fill_no_cache) {
    reopen();
    expect_flat(100000, scale, F32(2));
    EXPECT_EQUAL(statistic(TE_STAT_PLANS_BUILT), 1);
    EXPECT_EQUAL(kernels_loaded(), 1);
}

static void step_with_new_shape(int number, te_tensor *count) {
    EXPECT_OK(te_record(ctx));
    te_tensor *x = te_full(ctx, TE_F32, TE_SHAPE(2 + number % 7, 2 + number % 101), number);
    te_tensor *kept = te_keep(written_softmax(x));
    te_assign(count, te_add(count, 1));
    EXPECT_OK(te_commit(ctx));
    te_release(kept);
}

TEST(steps_with_changing_shapes_and_numbers_keep_flat_memory) {
    reopen();
    te_tensor *count = F32(0);
    expect_flat(STEPS, step_with_new_shape, count);
    EXPECT(count, STEPS);
}

// The bits of `number` choose the axes, so each expression has a plan of its own, and all share a few kernels.
static void run_new_expression(int number, te_tensor *x) {
    for (int bit = 1; bit < 2 * EXPRESSIONS; bit *= 2) x = te_cumsum(x, !(number & bit));
    EXPECT_OK(te_eval(x));
}

TEST(distinct_expressions_keep_flat_memory) {
    reopen();
    expect_flat(2 * EXPRESSIONS, run_new_expression, counting(TE_SHAPE(2, 2)));
    EXPECT_EQUAL(statistic(TE_STAT_PLANS_BUILT), 2 * EXPRESSIONS);
}

static void fail_and_discard(int number, te_tensor *x) {
    te_neg(nullptr);
    te_record(ctx);
    te_assign(x, te_add(x, number));
    te_assign(x, te_flip(x, number + 1));
    EXPECT_FAILS(number % 2 ? te_commit(ctx) : te_discard(ctx), number % 2 ? TE_ERR_ARGUMENT : TE_OK, nullptr);
}

TEST(failures_keep_flat_memory) { expect_flat(10 * STEPS, fail_and_discard, F32(1, 2)); }

static size_t heap_for_chain(int length) {
    reopen();
    expect_small_expression();
    size_t before = heap_bytes();
    te_tensor *x = F32(0, 0);
    for (int i = 0; i < length; i++) x = te_add(x, 1);
    EXPECT_OK(te_eval(x));
    return heap_bytes() - before;
}

TEST(ten_times_the_nodes_take_ten_times_the_memory) {
    size_t small = heap_for_chain(10000);
    EXPECT_AT_MOST(heap_for_chain(100000), 13 * small);
}

#ifdef HEAVY
static int mapped_regions() {
    FILE *maps = fopen("/proc/self/maps", "r");
    EXPECT_TRUE(maps);
    int count = 0;
    for (int c; (c = fgetc(maps)) != EOF;) count += c == '\n';
    fclose(maps);
    return count;
}

// The bits of `number` choose the ops, so each expression has a kernel of its own.
TEST(loaded_kernels_are_bounded) {
    enum { KERNELS = 3072 };
    reopen();
    te_tensor *start = F32(1, 1);
    int regions = 0;
    for (int number = 0; number < KERNELS; number++) {
        if (number == 2 * KERNELS / 3 + 100) regions = mapped_regions();
        EXPECT_OK(te_scope_begin(ctx));
        te_tensor *x = start;
        for (int bit = 1; bit < KERNELS; bit *= 2) x = number & bit ? te_add(x, bit) : te_mul(x, 1);
        EXPECT(x, number + 1, number + 1);
        EXPECT_OK(te_scope_end(ctx));
    }
    EXPECT_EQUAL(kernels_loaded(), KERNELS);
    EXPECT_AT_MOST(mapped_regions(), regions + 100);
}
#endif
