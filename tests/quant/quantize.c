// te_quantize, te_pack, te_unpack and te_dequantize.
#include "reference.h"

static const scheme schemes[] = {
    {"int8", TE_INT8, TE_PER_TENSOR},    {"int8 by row", TE_INT8, TE_PER_ROW}, {"int4", TE_INT4, 32},
    {"ternary", TE_TERNARY, TE_PER_ROW}, {"e4m3 by 20", TE_FP8_E4M3, 20},      {"mxfp4", TE_MXFP4, TE_MXFP4_BLOCK},
    {"nvfp4", TE_NVFP4, TE_NVFP4_BLOCK},
};

enum { ROWS = 5, COLUMNS = 77, ELEMENTS = ROWS * COLUMNS };

TEST_TABLE(packing_has_the_documented_order, schemes) {
    scheme s = schemes[_i];
    name_case("%s", s.name);
    weights w = random_weights(s, ROWS, COLUMNS);
    te_tensor *codes = tensor_of(code_type(s.format), TE_SHAPE(ROWS, COLUMNS), ELEMENTS, w.codes);
    EXPECT_SAME(te_pack(codes, w.q.scales, s.format, s.block).codes, w.q.codes);
    EXPECT_SAME(te_unpack(w.q), codes);
    EXPECT_ARRAY(te_dequantize(w.q), ELEMENTS, w.values);
}

// The scale of each element. `peak` and `mean` are of the magnitudes that share it.
static double expected_scale(te_format format, double peak, double mean, double tensor_scale) {
    if (format == TE_TERNARY) return round_to(TE_F32, mean);
    if (format == TE_MXFP4) return ldexp(1, peak > 0 ? ilogb(peak) - 2 : -127);
    double scale = round_to(TE_F32, peak / largest_of(format));
    if (format != TE_NVFP4) return scale;
    return value_of_code(TE_FP8_E4M3, nearest_code(TE_FP8_E4M3, scale / tensor_scale)) * tensor_scale;
}

// Rows differ in size, and one is all zeros.
TEST_TABLE(quantizing_gives_the_nearest_codes, schemes) {
    scheme s = schemes[_i];
    name_case("%s", s.name);
    double x[ELEMENTS], peaks[ELEMENTS] = {}, sums[ELEMENTS] = {}, counts[ELEMENTS] = {}, top = 0;
    for (int i = 0; i < ELEMENTS; i++) {
        int row = i / COLUMNS;
        int64_t k = scale_index(s, COLUMNS, row, i % COLUMNS);
        x[i] = row == 2 ? 0 : round_to(TE_F32, ldexp(sin(i * i) * (1.3 + cos(i * 0.05)), 2 * row - 5));
        top = fmax(top, peaks[k] = fmax(peaks[k], fabs(x[i])));
        sums[k] += fabs(x[i]);
        counts[k]++;
    }
    double codes[ELEMENTS], values[ELEMENTS];
    for (int i = 0; i < ELEMENTS; i++) {
        int64_t k = scale_index(s, COLUMNS, i / COLUMNS, i % COLUMNS);
        double scale = expected_scale(s.format, peaks[k], sums[k] / counts[k], top / (6 * 448));
        codes[i] = nearest_code(s.format, scale > 0 ? x[i] / scale : x[i]);
        values[i] = value_of_code(s.format, (int)codes[i]) * scale;
    }
    te_quantized q = te_quantize(tensor_of(TE_F32, TE_SHAPE(ROWS, COLUMNS), ELEMENTS, x), s.format, s.block);
    EXPECT_OK(te_quantized_eval(q));
    EXPECT_ARRAY(te_unpack(q), ELEMENTS, codes);
    EXPECT_ARRAY_NEAR(te_dequantize(q), 1e-6, ELEMENTS, values);
}

TEST(ternary_is_zero_up_to_half_the_mean_and_padding_does_not_count) {
    te_quantized q = te_quantize(F32(1, -1, 1.5, -4.5), TE_TERNARY, 16);
    EXPECT(te_dequantize(q), 0, 0, 2, -2);
}

TEST(what_is_not_finite_is_not_hidden) {
    te_tensor *x = MATRIX(3, 2, 1, NAN, INFINITY, 1, 0, -127);
    EXPECT(te_dequantize(te_quantize(x, TE_INT8, TE_PER_ROW)), NAN, NAN, NAN, NAN, 0, -127);
    EXPECT(te_dequantize(te_quantize(x, TE_MXFP4, TE_MXFP4_BLOCK)), NAN, NAN, NAN, NAN, 0, -96);
}

TEST(empty_tensors_work) {
    for (size_t i = 0; i < COUNT(schemes); i++) {
        scheme s = schemes[i];
        name_case("%s", s.name);
        te_quantized no_rows = te_quantize(te_zeros(ctx, TE_F32, TE_SHAPE(0, 40)), s.format, s.block);
        te_quantized no_columns = te_quantize(te_zeros(ctx, TE_F32, TE_SHAPE(3, 0)), s.format, s.block);
        EXPECT_IS(te_dequantize(no_rows), "f32[0,40]");
        EXPECT_IS(te_dequantize(no_columns), "f32[3,0]");
        EXPECT_IS(te_quantized_matmul_transposed(sample(TE_SHAPE(40), 1), no_rows), "f32[0]");
        if (s.format == TE_INT4)
            EXPECT(te_quantized_matmul_transposed(te_zeros(ctx, TE_F32, TE_SHAPE(0)), no_columns), 0, 0, 0);
    }
}

TEST(rows_are_gathered_without_decoding_the_rest) {
    weights w = random_weights(schemes[2], 300, 64);
    te_tensor *rows = te_take(te_dequantize(w.q), I32(299), 0);
    EXPECT_EQUAL(launches_of(rows), 1);
    EXPECT_ARRAY(rows, 64, &w.values[(size_t)299 * 64]);
}

TEST(a_kept_tensor_outlives_its_scope_and_nothing_else_does) {
    te_tensor *x = MATRIX(2, 2, 127, -3, 0, 254);
    int64_t live = statistic(TE_STAT_TENSORS_LIVE);
    te_scope_begin(ctx);
    te_quantized q = te_quantized_keep(te_quantize(x, TE_INT8, TE_PER_ROW));
    te_scope_end(ctx);
    EXPECT_EQUAL(statistic(TE_STAT_TENSORS_LIVE), live + 2);
    EXPECT_OK(te_quantized_eval(q));
    EXPECT(q.codes, 127, -3, 0, 127);
    EXPECT(q.scales, 1, 2);
    te_quantized_release(q);
    EXPECT_EQUAL(statistic(TE_STAT_TENSORS_LIVE), live);
}
