// Products of bf16, i8 and u8 that are large enough for a matrix unit. They must hold without one too.
#include "support/test.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

// Whole numbers that fill the bits of a narrow type. For bf16 they are f32, so that the sums are not rounded.
static te_tensor *whole_numbers(te_dtype type, te_shape shape, int seed) {
    te_tensor *draws = te_floor(te_mul(te_uniform(ctx, TE_F32, shape, seed), 256));
    if (type == TE_BF16) EXPECT_OK(te_set(ctx, TE_OPT_MATMUL_ROUNDING, TE_BF16));
    return stored(te_cast(te_sub(draws, type == TE_U8 ? 0 : 128), type == TE_BF16 ? TE_F32 : type));
}

// Integers wrap.
static void expect_exact(te_tensor *result, te_tensor *a, te_tensor *b) {
    te_tensor *wide = te_matmul(stored(te_cast(a, TE_F64)), stored(te_cast(b, TE_F64)));
    if (!is_float(te_dtype_of(result))) wide = te_cast(te_cast(wide, TE_I64), te_dtype_of(result));
    EXPECT_ARRAY(result, size_of(wide), values_of(wide));
}

static void expect_exact_product(te_tensor *a, te_tensor *b) { expect_exact(te_matmul(a, b), a, b); }

static const te_dtype types[] = {TE_BF16, TE_I8, TE_U8};

static const struct {
    const char *name;
    int64_t batch, rows, depth, columns;
} products[] = {{"whole tiles", 1, 64, 128, 64},       {"several blocks each way", 1, 67, 2101, 1111},
                {"split by depth", 1, 23, 13001, 19},  {"batched", 5, 49, 67, 81},
                {"tall and narrow", 1, 1001, 17, 17},  {"low and wide", 1, 16, 33, 1001},
                {"one register wide", 1, 301, 35, 16}, {"few rows", 1, 9, 1301, 523}};

TEST_EACH(every_type_layout_and_cut_is_exact, COUNT(types) * COUNT(products)) {
    te_dtype type = types[(size_t)_i % COUNT(types)];
    size_t which = (size_t)_i / COUNT(types);
    name_case("%s, %s", type_name(type), products[which].name);
    int64_t batch = products[which].batch, rows = products[which].rows, depth = products[which].depth,
            columns = products[which].columns;
    te_tensor *a = whole_numbers(type, TE_SHAPE(batch, rows, depth), 1);
    te_tensor *b = whole_numbers(type, TE_SHAPE(batch, depth, columns), 2);
    expect_exact_product(a, b);
    expect_exact_product(te_transpose(te_reshape(a, TE_SHAPE(batch, depth, rows))),
                         te_transpose(te_reshape(b, TE_SHAPE(batch, columns, depth))));
}

// Memory ends with its last row, which is longer than the part that is multiplied.
static te_tensor *corner_in_memory(te_dtype type, int64_t rows, int64_t columns, int seed) {
    te_shape shape = TE_SHAPE(rows, columns + 3);
    te_tensor *x = te_wrap(ctx, type, shape, guarded((size_t)count_of(shape) * type_size(type), true));
    EXPECT_OK(te_assign(x, te_mod(whole_numbers(TE_U8, shape, seed), 5)));
    return te_slice(x, 1, 3, columns + 3);
}

// Their sums are exact in f32, and so are rounded only once.
TEST_EACH(operands_of_the_units_own_type_are_read_in_place, COUNT(types) * COUNT(products)) {
    te_dtype type = types[(size_t)_i % COUNT(types)];
    size_t which = (size_t)_i / COUNT(types);
    name_case("%s, %s", type_name(type), products[which].name);
    int64_t rows = products[which].rows, depth = products[which].depth, columns = products[which].columns;
    te_tensor *a = corner_in_memory(type, rows, depth, 1);
    te_tensor *rights[] = {corner_in_memory(type, depth, columns, 2),
                           te_transpose(corner_in_memory(type, columns, depth, 3))};
    for (size_t i = 0; i < COUNT(rights); i++) {
        te_tensor *wide = te_matmul(stored(te_cast(te_flip(a, 0), TE_F64)), stored(te_cast(rights[i], TE_F64)));
        EXPECT_ARRAY(te_matmul(te_flip(a, 0), rights[i]), size_of(wide),
                     values_of(te_cast(te_cast(wide, TE_I64), type)));
    }
}

TEST(quantized_weights_give_whole_sums) {
    te_tensor *x = whole_numbers(TE_I8, TE_SHAPE(37, 1101), 1), *codes = whole_numbers(TE_I8, TE_SHAPE(1101, 99), 2);
    te_tensor *y = te_quantized_matmul(x, (te_quantized){.format = TE_INT8, .columns = 99, .codes = codes});
    EXPECT_AT_LEAST(values_of(te_max(y, TE_ALL))[0], 1 << 16);
    expect_exact(y, x, codes);
}

TEST_TABLE(a_product_over_windows_is_exact, types) {
    te_tensor *filters = whole_numbers(types[_i], TE_SHAPE(20, 131, 3, 3), 1);
    te_tensor *windows = te_window(te_window(whole_numbers(types[_i], TE_SHAPE(131, 21, 37), 2), 1, 3, 1), 2, 3, 1);
    te_tensor *patches = stored(te_copy(te_permute(windows, TE_AXES(0, 3, 4, 1, 2))));
    expect_exact(te_einsum("fcij,cyxij->fyx", TENSORS(filters, windows)), te_reshape(filters, TE_SHAPE(20, -1)),
                 te_reshape(patches, TE_SHAPE(131 * 9, -1)));
}

TEST(a_product_writes_its_last_columns_and_no_more) {
    enum { ROWS = 45, COLUMNS = 51, WIDTH = 70 };
    te_tensor *a = whole_numbers(TE_BF16, TE_SHAPE(ROWS, 99), 1), *b = whole_numbers(TE_BF16, TE_SHAPE(99, COLUMNS), 2);
    te_tensor *wide = stored(te_zeros(ctx, TE_F32, TE_SHAPE(2 * ROWS, WIDTH)));
    te_tensor *corner = te_slice(te_slice(wide, 0, 0, ROWS), 1, 0, COLUMNS);
    EXPECT_OK(te_assign(corner, te_matmul(a, b)));
    expect_exact(corner, a, b);
    EXPECT_OK(te_assign(corner, 0));
    EXPECT_TILED(wide, 2 * ROWS * WIDTH, 0);
}

// Denormal operands on either side, and denormal products.
static const double scales[][2] = {{0x1p-133, 0x1p100}, {0x1p100, 0x1p-133}, {0x1p-70, 0x1p-70}};

TEST_TABLE(denormals_count, scales) {
    te_tensor *a = whole_numbers(TE_BF16, TE_SHAPE(70, 40), 1), *b = whole_numbers(TE_BF16, TE_SHAPE(40, 70), 2);
    a = stored(te_mul(a, scales[_i][0])), b = stored(te_mul(b, scales[_i][1]));
    expect_exact_product(a, b);
    te_tensor *narrow = te_matmul(stored_as(TE_BF16, a), stored_as(TE_BF16, b));
    EXPECT_ARRAY(narrow, size_of(narrow), values_of(te_cast(te_matmul(a, b), TE_BF16)));
}

// 129 * 129 - 128 * 130 is 1.
TEST(normal_products_may_have_a_denormal_sum) {
    EXPECT_OK(te_set(ctx, TE_OPT_MATMUL_ROUNDING, TE_BF16));
    te_tensor *a = te_broadcast(te_pad(MATRIX(1, 2, 129, 128), 1, 0, 38, 0), TE_SHAPE(70, 40));
    te_tensor *b = te_broadcast(te_pad(MATRIX(2, 1, 129, -130), 0, 0, 38, 0), TE_SHAPE(40, 70));
    EXPECT_TILED(te_matmul(stored(te_mul(a, 0x1p-64)), stored(te_mul(b, 0x1p-63))), 70 * 70, 0x1p-127);
}

static te_tensor *element(te_tensor *x, int64_t row, int64_t column) {
    return te_slice(te_slice(x, 0, row, row + 1), 1, column, column + 1);
}

// Which other sums share a block with the denormal depends on the threads.
TEST(a_denormal_changes_no_sum_that_it_is_not_in) {
    EXPECT_OK(te_set(ctx, TE_OPT_MATMUL_ROUNDING, TE_BF16));
    te_tensor *a = stored(te_normal(ctx, TE_F32, TE_SHAPE(101, 1101), 1));
    te_tensor *b = stored(te_normal(ctx, TE_F32, TE_SHAPE(1101, 301), 2));
    te_tensor *before = stored(te_matmul(a, b));
    EXPECT_OK(te_assign(element(b, 7, 0), 0x1p-130));
    for (int threads = 1; threads <= 16; threads += 5) {
        EXPECT_OK(te_set(ctx, TE_OPT_THREADS, threads));
        EXPECT_SAME(te_slice(stored(te_matmul(a, b)), 1, 1, 301), te_slice(before, 1, 1, 301));
    }
}

TEST(what_is_not_finite_keeps_to_its_row_or_column) {
    te_tensor *a = whole_numbers(TE_BF16, TE_SHAPE(67, 45), 1), *b = whole_numbers(TE_BF16, TE_SHAPE(45, 71), 2);
    EXPECT_OK(te_assign(element(a, 66, 44), INFINITY));
    EXPECT_OK(te_assign(element(a, 3, 0), NAN));
    EXPECT_OK(te_assign(element(b, 16, 70), -INFINITY));
    expect_exact_product(a, b);
}

TEST(rounded_attention_stays_close) {
    te_tensor *in[3], *results[2][4];
    for (int i = 0; i < 3; i++) in[i] = stored(te_normal(ctx, TE_F32, TE_SHAPE(2, 131, 40), i));
    for (int is_rounded = 0; is_rounded < 2; is_rounded++) {
        EXPECT_OK(te_set(ctx, TE_OPT_MATMUL_ROUNDING, is_rounded ? TE_BF16 : 0));
        te_tensor *y = results[is_rounded][3] = te_attention(in[0], in[1], in[2], &(te_attention_options){.causal = 1});
        EXPECT_OK(te_grad(te_sum(te_sin(y), TE_ALL), 3, in, results[is_rounded]));
        for (int i = 0; i < 4; i++) EXPECT_OK(te_eval(results[is_rounded][i]));
    }
    for (int i = 0; i < 4; i++)
        EXPECT_AT_MOST(values_of(te_max(te_abs(te_sub(results[0][i], results[1][i])), TE_ALL))[0], 0.05);
}

// The scores of a mask's gradient come from a contraction, and their peak from a fold. Rounding moves them by 0.7.
TEST(attention_and_its_gradient_round_their_scores_alike) {
    enum { KEYS = 64, WIDTH = 64 };
    EXPECT_OK(te_set(ctx, TE_OPT_MATMUL_ROUNDING, TE_BF16));
    te_tensor *q = filled(TE_SHAPE(1, KEYS, WIDTH), 4.02), *mask = filled(TE_SHAPE(KEYS, KEYS), 0), *grad = nullptr;
    te_tensor *signs = te_reshape(tiled(F32(-1, 1), KEYS / 2), TE_SHAPE(KEYS, 1));
    te_tensor *v = stored(te_copy(te_broadcast(signs, TE_SHAPE(1, KEYS, WIDTH))));
    EXPECT_OK(te_grad(te_sum(te_attention(q, q, v, &(te_attention_options){.mask = mask}), TE_ALL), 1, &mask, &grad));
    EXPECT_TILED_NEAR(grad, 1e-4, KEYS * KEYS / 2, -1, 1);
}

static void expect_tiles(te_dtype type, const char *name) {
    te_tensor *x = whole_numbers(type, TE_SHAPE(64, 64), 1);
    EXPECT_CONTAINS(CAPTURE(EXPECT_OK(te_dump(te_matmul(x, x), out, TE_DUMP_PLAN))), name);
    expect_exact_product(x, x);
}

TEST(a_capped_instruction_set_has_no_matrix_unit) {
    if (strstr(te_describe(ctx), "avx512")) set_env("TE_CPU_ISA", "avx512");
    reopen();
    expect_tiles(TE_BF16, "register tiles");
}

#ifdef TE_HAVE_MATRIX_UNITS

static bool is_granted_amx() {
    enum { REQUEST_STATE = 0x1023, TILE_STATE = 18 };
    return syscall(SYS_arch_prctl, REQUEST_STATE, TILE_STATE) == 0;
}

static const char *tiles_without_amx(te_dtype type) {
    bool has_dots = type == TE_BF16 ? __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd")
                                    : __builtin_cpu_supports("avx512vnni");
    return has_dots ? "dot-product tiles" : "register tiles";
}

TEST_TABLE(the_best_matrix_unit_is_used, types) {
    set_env("TE_CPU_ISA", nullptr);
    reopen();
    expect_tiles(types[_i], is_granted_amx() ? "AMX tiles" : tiles_without_amx(types[_i]));
}

TEST_CHILD(multiply_beside_a_small_signal_stack) {
    static char stack[8192];
    EXPECT_EQUAL(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, nullptr), 0);
    set_env("TE_CPU_ISA", nullptr);
    reopen();
    for (size_t t = 0; t < COUNT(types); t++) expect_tiles(types[t], tiles_without_amx(types[t]));
    EXPECT_EQUAL(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, nullptr), 0);
}

TEST(a_host_that_is_refused_amx_does_without) { run_child("multiply_beside_a_small_signal_stack"); }

#endif
