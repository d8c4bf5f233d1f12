// A matrix of each format times an f32 vector, or an i8 one, and the f32 product to compare with. A size is rows x
// columns, in whole blocks. The codes are random bits, and at the larger sizes even the ternary ones exceed the caches.
#include "problem.h"

#include <math.h>

enum { CODES, X, SCALES };
enum { BLOCK = 32, WORD_BITS = 32 };

static void declare_product(bench_problem *p, bool transposed, te_dtype vector) {
    double range = vector == TE_I8 ? 128 : 1;
    bench_add_input(p, vector, TE_SHAPE(p->n[transposed]), -range, range);
    bench_add_output(p, TE_F32, p->n[!transposed]);
}

static void declare_f32(bench_problem *p) {
    bench_add_input(p, TE_F32, TE_SHAPE(p->n[0], p->n[1]), -1, 1);
    declare_product(p, true, TE_F32);
}

static te_tensor *f32(te_tensor *const in[]) { return te_matmul(in[CODES], in[X]); }

static double f32_expected(const bench_problem *p, int64_t row) {
    double sum = 0;
    for (int64_t j = 0; j < p->n[1]; j++) sum += bench_value(p, CODES, row * p->n[1] + j) * bench_value(p, X, j);
    return sum;
}

typedef struct {
    te_format format;
    int bits;
    int64_t block;
    bool transposed;
    te_dtype vector;
} scheme;

static int fields_of(scheme s) { return s.bits == 8 ? 1 : WORD_BITS / s.bits; }
static int64_t blocks_of(scheme s, const bench_problem *p) { return s.block ? p->n[1] / s.block : 1; }

// E4M3 codes stay below that of NaN.
static void declare(scheme s, bench_problem *p) {
    te_shape codes = TE_SHAPE(p->n[0], p->n[1] / fields_of(s)), scales = TE_SHAPE(p->n[0], blocks_of(s, p));
    if (s.bits < 8) bench_add_input(p, TE_I32, codes, -0x1p31, 0x1p31);
    if (s.format == TE_INT8) bench_add_input(p, TE_I8, codes, -128, 128);
    if (s.format == TE_FP8_E4M3) bench_add_input(p, TE_U8, codes, 0, 127);
    declare_product(p, s.transposed, s.vector);
    if (s.format == TE_MXFP4)
        bench_add_input(p, TE_U8, scales, 120, 124);
    else
        bench_add_input(p, TE_F32, scales, 0.01, 0.02);
}

static te_tensor *multiply(scheme s, te_tensor *const in[]) {
    te_quantized w = {s.format, s.block, te_dim(in[CODES], 1) * fields_of(s), in[CODES], in[SCALES], nullptr};
    return s.transposed ? te_quantized_matmul_transposed(in[X], w) : te_quantized_matmul(in[X], w);
}

static double small_float(uint32_t code, int bits, int fraction_bits, int bias) {
    uint32_t magnitude = code % (1U << (bits - 1)), one = 1U << fraction_bits;
    int exponent = (int)(magnitude / one);
    double value = ldexp(exponent ? one + magnitude % one : 2 * magnitude, exponent - bias - fraction_bits);
    return code == magnitude ? value : -value;
}

static double weight(scheme s, const bench_problem *p, int64_t row, int64_t column) {
    int64_t blocks = blocks_of(s, p), length = p->n[1] / blocks, words = length / fields_of(s);
    int64_t block = column / length, field = column % length / words;
    int64_t word = (int64_t)bench_value(p, CODES, (row * words + column % words) * blocks + block);
    uint32_t count = 1U << s.bits, code = ((uint32_t)word >> (field * s.bits)) % count;
    double scale = bench_value(p, SCALES, row * blocks + block);
    if (s.format == TE_MXFP4) return ldexp(small_float(code, 4, 1, 1), (int)scale - 127);
    if (s.format == TE_FP8_E4M3) return small_float(code, 8, 3, 7) * scale;
    return (code < count / 2 ? code : (double)code - count) * scale;
}

static double expected(scheme s, const bench_problem *p, int64_t i) {
    double sum = 0;
    for (int64_t j = 0; j < p->n[s.transposed]; j++)
        sum += (s.transposed ? weight(s, p, i, j) : weight(s, p, j, i)) * bench_value(p, X, j);
    return sum;
}

#define SCHEMES(ROW)                                                                                                   \
    ROW(int8, TE_INT8, 8, TE_PER_ROW, true, TE_F32)                                                                    \
    ROW(int8_blocks, TE_INT8, 8, BLOCK, true, TE_F32)                                                                  \
    ROW(int4, TE_INT4, 4, BLOCK, true, TE_F32)                                                                         \
    ROW(ternary, TE_TERNARY, 2, TE_PER_ROW, true, TE_F32)                                                              \
    ROW(e4m3, TE_FP8_E4M3, 8, TE_PER_ROW, true, TE_F32)                                                                \
    ROW(mxfp4, TE_MXFP4, 4, TE_MXFP4_BLOCK, true, TE_F32)                                                              \
    ROW(int8_i8, TE_INT8, 8, TE_PER_ROW, true, TE_I8)                                                                  \
    ROW(int4_i8, TE_INT4, 4, BLOCK, true, TE_I8)                                                                       \
    ROW(ternary_i8, TE_TERNARY, 2, TE_PER_ROW, true, TE_I8)                                                            \
    ROW(int8_plain, TE_INT8, 8, TE_PER_ROW, false, TE_F32)                                                             \
    ROW(int4_plain, TE_INT4, 4, BLOCK, false, TE_F32)

#define FUNCTIONS(name, ...)                                                                                           \
    static void declare_##name(bench_problem *p) { declare((scheme){__VA_ARGS__}, p); }                                \
    static te_tensor *name(te_tensor *const in[]) { return multiply((scheme){__VA_ARGS__}, in); }                      \
    static double name##_expected(const bench_problem *p, int64_t i) { return expected((scheme){__VA_ARGS__}, p, i); }
SCHEMES(FUNCTIONS)

// clang-format off
#define SIZES {{BENCH_CACHE, {192, 1024}}, {BENCH_MEMORY, {28672, 8192}}, {BENCH_GPU, {49152, 12288}}, \
               {BENCH_SERVER, {131072, 12288}}}
#define WORKLOAD(name, ...) {"weights_" #name, nullptr, false, declare_##name, name, name##_expected, .sizes = SIZES},
const bench_workload bench_quantized[] = {
    {"weights_f32", nullptr, false, declare_f32, f32, f32_expected, .sizes = SIZES},
    SCHEMES(WORKLOAD)
    {}};
// clang-format on
