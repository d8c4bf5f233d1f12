// Launches beyond the caches whose loads and stores straddle cache lines.
#include "schedules.h"

enum { WIDTH = 1021 };

// It begins, or ends, at a page that may not be touched.
static te_tensor *large_table(te_dtype type, bool at_end) {
    int64_t rows = (17 << 20) / (int64_t)type_size(type) / (WIDTH - 32);
    te_tensor *position = te_reshape(te_arange(ctx, TE_I32, rows * WIDTH), TE_SHAPE(rows, WIDTH));
    te_tensor *table = wrapped_like(position, type, at_end);
    EXPECT_OK(te_assign(table, te_cast(te_mod(te_mul(position, 7), 1009), type)));
    return table;
}

static te_tensor *shifted(te_tensor *x, int down, int right) {
    return te_slice(te_slice(x, 0, down, te_dim(x, 0) - 2 + down), 1, right, te_dim(x, 1) - 2 + right);
}

static te_tensor *corners(te_tensor *x) {
    return te_sub(te_add(shifted(x, 0, 0), te_mul(shifted(x, 2, 2), 3)), te_mul(shifted(x, 1, 2), 5));
}

static te_tensor *padded_corners(te_tensor *x) { return corners(te_pad(te_pad(x, 0, 1, 1, 2), 1, 1, 1, 4)); }
static te_tensor *around_a_torus(te_tensor *x) { return te_add(te_sub(te_roll(x, 0, 1), te_roll(x, 1, -3)), x); }

static te_tensor *filter_of_rows(te_tensor *x) {
    return te_sum(te_mul(te_window(x, 1, 21, 1), te_arange(ctx, te_dtype_of(x), 21)), TE_AXES(2));
}

static te_tensor *dilation(te_tensor *x) { return te_max(te_window(te_window(x, 0, 3, 1), 1, 3, 1), TE_AXES(2, 3)); }
static te_tensor *less_sums(te_tensor *x) { return te_sub(x, te_sum(x, TE_KEEP(1))); }

static const struct {
    te_tensor *(*compute)(te_tensor *x);
    te_dtype type;
} large_cases[] = {{corners, TE_F32},        {corners, TE_F64},  {padded_corners, TE_I32}, {around_a_torus, TE_F32},
                   {filter_of_rows, TE_F32}, {dilation, TE_F64}, {less_sums, TE_F32}};

TEST_TABLE(loads_are_realigned_up_to_both_ends, large_cases) {
    for (int at_end = 0; at_end < 2; at_end++) {
        te_tensor *x = large_table(large_cases[_i].type, at_end), *result = large_cases[_i].compute(x);
        if (strstr(te_describe(ctx), "avx512")) expect_variant(result, "realigned");
        // The first and the last rows, each from a piece that is too small to be realigned.
        te_tensor *top = large_cases[_i].compute(te_slice(x, 0, 0, 40));
        te_tensor *bottom = large_cases[_i].compute(te_slice(x, 0, -40, te_dim(x, 0)));
        int64_t margin = large_cases[_i].compute == around_a_torus;
        EXPECT_OK(te_eval(result));
        EXPECT_SAME(te_slice(result, 0, margin, 35), te_slice(top, 0, margin, 35));
        EXPECT_SAME(te_slice(result, 0, -35, te_dim(result, 0)), te_slice(bottom, 0, -35, te_dim(bottom, 0)));
    }
}

TEST(a_stencil_is_realigned_within_a_reduction) {
    te_tensor *table = large_table(TE_F64, true),
              *x = stored(te_concat(2, (te_tensor *[]){table, te_flip(table, 1)}, 0));
    te_tensor *sums = te_sum(corners(x), TE_AXES(1));
    if (strstr(te_describe(ctx), "avx512")) expect_variant(sums, "realigned");
    EXPECT_OK(te_eval(sums));
    EXPECT_SAME(sums, te_sum(stored(corners(x)), TE_AXES(1)));
}

static te_tensor *running_sums(te_tensor *x) { return te_cumsum(x, 1); }
static te_tensor *sums_down(te_tensor *x) { return te_sum(te_window(x, 0, 11, 1), TE_AXES(2)); }

static const struct {
    te_tensor *(*compute)(te_tensor *x);
    te_dtype type;
    int64_t joined_rows; // so that a scan has several blocks
} storing_cases[] = {
    {running_sums, TE_F32, 1}, {running_sums, TE_I64, 5}, {sums_down, TE_F32, 1}, {sums_down, TE_F64, 1}};

// Each piece of 200 rows is too small to be realigned.
TEST_TABLE(realigned_stores_spare_the_gaps_between_rows, storing_cases) {
    te_dtype type = storing_cases[_i].type;
    int64_t joined = storing_cases[_i].joined_rows;
    te_tensor *all = large_table(type, true);
    te_tensor *x = te_reshape(te_slice(all, 0, te_dim(all, 0) % joined, te_dim(all, 0)), TE_SHAPE(-1, joined * WIDTH));
    te_tensor *result = storing_cases[_i].compute(x), *gapped = te_pad(result, 1, 2, 0, -1);
    te_tensor *memory = wrapped_like(gapped, type, true);
    EXPECT_OK(te_set(ctx, TE_OPT_THREADS, 2));
    EXPECT_OK(te_assign(memory, -1));
    if (strstr(te_describe(ctx), "avx512")) expect_variant(result, "realigned");
    EXPECT_OK(te_assign(te_slice(memory, 1, 2, te_dim(memory, 1)), result));
    for (int64_t first = 0, rows = te_dim(memory, 0); first < rows; first += 200) {
        int64_t end = first + 200 < rows ? first + 200 : rows;
        te_tensor *piece = storing_cases[_i].compute(te_slice(x, 0, first, end + te_dim(x, 0) - rows));
        EXPECT(te_any(te_ne(te_slice(memory, 0, first, end), te_pad(stored(piece), 1, 2, 0, -1)), TE_ALL), 0);
    }
}

// Its rows are whole cache lines, and are taken one at a time.
TEST(a_large_scan_down_the_columns_is_streamed) {
    int64_t rows = rows_beyond_caches(1024);
    te_tensor *ones = stored(te_full(ctx, TE_F32, TE_SHAPE(rows, 1024), 1));
    te_tensor *counts = te_unsqueeze(te_add(te_arange(ctx, TE_F32, rows), 1), 1);
    EXPECT(te_any(te_ne(stored(te_cumsum(ones, 0)), counts), TE_ALL), 0);
}

static const te_dtype other_widths[] = {TE_F16, TE_I64, TE_U8};

// The other result would have its rows begin at cache lines, where the realigned one counts from their starts.
TEST_TABLE(a_realigned_result_may_have_another_of_another_width, other_widths) {
    te_tensor *x = stored(te_mod(large_table(TE_F32, false), 23)), *sums = sums_down(x);
    te_tensor *results[] = {sums, te_cast(sums, other_widths[_i])};
    EXPECT_OK(te_set(ctx, TE_OPT_THREADS, 1));
    EXPECT_EQUAL(RISE(TE_STAT_LAUNCHES, EXPECT_OK(te_eval_many(2, results))), 1);
    te_tensor *alone = stored(sums_down(x));
    for (int k = 0; k < 2; k++) EXPECT(te_any(te_ne(te_cast(results[k], TE_F32), alone), TE_ALL), 0);
}

// The scalars of generated code are numbered by their instructions, and none may hide a type such as u32.
TEST(realigned_stores_may_follow_many_shared_values) {
    enum { STEPS = 20 };
    te_tensor *x = stored(te_mod(large_table(TE_F32, false), 23));
    te_tensor *shared = stored(te_full(ctx, TE_I64, TE_SHAPE(1), 5));
    for (int step = 0; step < STEPS; step++) shared = te_sub(step, shared);
    te_tensor *sums = running_sums(te_add(x, te_cast(shared, TE_F32)));
    if (strstr(te_describe(ctx), "avx512")) expect_variant(sums, "realigned");
    EXPECT_OK(te_eval(sums));
    EXPECT(te_any(te_ne(sums, running_sums(te_add(x, 5 + STEPS / 2))), TE_ALL), 0);
}
