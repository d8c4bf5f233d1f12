// Launches beyond the caches whose loads straddle cache lines.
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
        if (strstr(te_describe(ctx), "avx512")) expect_variant(result, "loads realigned");
        // The first and the last rows, each from a piece that is too small to be realigned.
        te_tensor *top = large_cases[_i].compute(te_slice(x, 0, 0, 40));
        te_tensor *bottom = large_cases[_i].compute(te_slice(x, 0, -40, te_dim(x, 0)));
        int64_t margin = large_cases[_i].compute == around_a_torus;
        EXPECT_OK(te_eval(result));
        EXPECT_SAME(te_slice(result, 0, margin, 35), te_slice(top, 0, margin, 35));
        EXPECT_SAME(te_slice(result, 0, -35, te_dim(result, 0)), te_slice(bottom, 0, -35, te_dim(bottom, 0)));
    }
}
