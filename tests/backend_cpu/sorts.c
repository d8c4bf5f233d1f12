// Each way in which the CPU back end sorts, reached by the length of a line and by how its keys are spread.
#include "support/test.h"

typedef int64_t spread(int64_t i, uint64_t noise);

static int64_t all_bits(int64_t i, uint64_t noise) { return (int64_t)noise ^ i; }
static int64_t few_values(int64_t i, uint64_t noise) { return (int64_t)(noise % 7) - 3 + (i & 1); }
static int64_t one_value(int64_t, uint64_t) { return 5; }
static int64_t ascending(int64_t i, uint64_t noise) { return 2 * i + (int64_t)(noise % 3); }
static int64_t descending(int64_t i, uint64_t noise) { return -ascending(i, noise); }
static int64_t every_magnitude(int64_t i, uint64_t noise) { return (int64_t)noise >> i % 64; }

// Two far keys leave all the others tied in their leading bits, and most of those again in the next.
static int64_t only_low_bits(int64_t i, uint64_t noise) {
    return i == 1 ? INT64_MAX : i == 3 ? INT64_MIN : (int64_t)(noise % 6007) + (i % 3 << 36);
}

static spread *const spreads[] = {all_bits,   few_values,      one_value,    ascending,
                                  descending, every_magnitude, only_low_bits};

// Around each size of vector and of piece, and then long enough for threads to share.
static const int64_t lengths[] = {1, 4, 5, 8, 9, 17, 31, 32, 33, 97, 161, 513, 1500, 2048, 2049, 9001, 32768, 150001};

enum { LONGEST = 150001, LINES = 2 };

static int64_t *keys_of(spread *draw, int64_t length) {
    static int64_t keys[LINES * LONGEST];
    uint64_t state = (uint64_t)length;
    for (int64_t i = 0; i < LINES * length; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        keys[i] = draw(i % length, state ^ state >> 32);
    }
    return keys;
}

// Pairs of key and point that strictly ascend repeat no point.
static void expect_order(te_tensor *order, const int64_t *keys, bool descends) {
    static int64_t points[LINES * LONGEST];
    int64_t length = te_dim(order, 1);
    EXPECT_OK(te_read(order, points, size_of(order) * sizeof *points));
    for (int64_t i = 0; i < (int64_t)size_of(order); i++) {
        if (points[i] < 0 || points[i] >= length) FAIL("place %lld has no point", (long long)i);
        if (i % length == 0) continue;
        int64_t before = keys[i - i % length + points[i - 1]], here = keys[i - i % length + points[i]];
        if (before == here ? points[i - 1] >= points[i] : (before > here) != descends)
            FAIL("place %lld is out of order", (long long)i);
    }
}

TEST_TABLE(sorts_are_stable_however_the_keys_are_spread, spreads) {
    for (size_t i = 0; i < COUNT(lengths); i++) {
        const int64_t *keys = keys_of(spreads[_i], lengths[i]);
        te_tensor *x = te_from_host(ctx, TE_I64, TE_SHAPE(LINES, lengths[i]), keys), *largest = nullptr;
        for (int threads = 1; threads <= 5; threads += 2) {
            name_case("%lld keys on %d threads", (long long)lengths[i], threads);
            EXPECT_OK(te_set(ctx, TE_OPT_THREADS, threads));
            expect_order(te_argsort(x, 1), keys, false);
            te_topk(te_slice(x, 0, 0, 1), lengths[i], 1, &largest);
            expect_order(largest, keys, true);
        }
    }
}

// They are ranked by counting, several abreast; the last few and the longer ones are not.
TEST_TABLE(many_short_lines_are_sorted_stably, spreads) {
    enum { MANY = 21 };
    for (int64_t length = 2; length <= 33; length++) {
        name_case("%lld keys", (long long)length);
        const int64_t *keys = keys_of(spreads[_i], MANY * length);
        te_tensor *x = te_from_host(ctx, TE_I64, TE_SHAPE(MANY, length), keys), *largest = nullptr;
        expect_order(te_argsort(x, 1), keys, false);
        te_topk(x, length, 1, &largest);
        expect_order(largest, keys, true);
    }
}

// The key of a value is its place in `ladder`, but for those that count as equal to the one before.
TEST_EACH(long_lines_of_floats_are_sorted_along_any_axis, 2) {
    static const double ladder[] = {-INFINITY, -3e38, -1, -1e-45, 0.0, -0.0, 1e-45, 1, 1.0000001, INFINITY, -NAN, NAN};
    enum { RUNGS = COUNT(ladder), SECOND_ZERO = 5 };
    static double values[LINES * LONGEST];
    int64_t *keys = keys_of(all_bits, LONGEST);
    for (int64_t i = 0; i < LINES * LONGEST; i++) {
        int64_t rung = (int64_t)((uint64_t)keys[i] % RUNGS);
        values[i % LONGEST * LINES + i / LONGEST] = ladder[rung];
        keys[i] = rung - (rung == SECOND_ZERO || rung == RUNGS - 1);
    }
    te_tensor *x = te_cast(te_from_host(ctx, TE_F64, TE_SHAPE(LONGEST, LINES), values), _i ? TE_F64 : TE_F32);
    for (int threads = 1; threads <= 3; threads += 2) {
        EXPECT_OK(te_set(ctx, TE_OPT_THREADS, threads));
        expect_order(te_transpose(te_argsort(x, 0)), keys, false);
    }
}
