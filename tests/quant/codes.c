// Single codes: te_encode and te_decode.
#include "reference.h"

static const te_format floats[] = {TE_FP8_E4M3, TE_FP8_E5M2, TE_MXFP4};
static const te_format formats[] = {TE_INT8, TE_INT4, TE_TERNARY, TE_FP8_E4M3, TE_FP8_E5M2, TE_MXFP4};

TEST_TABLE(every_float_code_has_its_value, floats) {
    double codes[256];
    size_t count = (size_t)1 << bits_of(floats[_i]);
    for (size_t code = 0; code < count; code++) codes[code] = (double)code;
    const double *values = values_of(te_decode(vector_of(TE_U8, count, codes), floats[_i]));
    for (size_t code = 0; code < count; code++) {
        double expected = value_of_code(floats[_i], (int)code);
        name_case("code %zu", code);
        EXPECT_TRUE(matches(values[code], expected, 0));
        EXPECT_TRUE(isnan(expected) || !signbit(values[code]) == !signbit(expected));
    }
}

TEST_TABLE(every_value_and_every_tie_rounds_to_nearest_even, formats) {
    te_format format = formats[_i];
    double values[2048], codes[2048];
    size_t count = 0;
    for (int code = 0; value_of_code(format, code) < largest_of(format); code++) {
        float low = (float)value_of_code(format, code), high = (float)value_of_code(format, code + 1);
        float tie = (low + high) / 2, probes[] = {low, nextafterf(tie, low), tie, nextafterf(tie, high), high};
        for (size_t i = 0; i < 2 * COUNT(probes); i++, count++) {
            values[count] = i % 2 ? -probes[i / 2] : probes[i / 2];
            codes[count] = nearest_code(format, values[count]);
        }
    }
    EXPECT_ARRAY(te_encode(vector_of(TE_F32, count, values), format), count, codes);
}

TEST(overflow_follows_the_format) {
    te_tensor *x = F32(464, 465, -61439, 61440, 3e38, -INFINITY, NAN);
    EXPECT(te_encode(x, TE_FP8_E4M3), 0x7e, 0x7f, 0xff, 0x7f, 0x7f, 0xff, 0x7f);
    EXPECT(te_encode(x, TE_FP8_E5M2), 0x5f, 0x5f, 0xfb, 0x7c, 0x7c, 0xfc, 0x7f);
    EXPECT(te_encode(x, TE_NVFP4), 7, 7, 15, 7, 7, 15, 0);
    EXPECT(te_encode(x, TE_INT4), 7, 7, -7, 7, 7, -7, 0);
}

// Code 0 is a denormal, which Vulkan may flush.
TEST(every_e8m0_scale_has_its_value) {
    double codes[256], expected[256];
    for (int code = 0; code < 256; code++) {
        codes[code] = code == 0 && !on_cpu() ? 1 : code;
        expected[code] = code == 255 ? NAN : ldexp(1, (int)codes[code] - 127);
    }
    te_tensor *ones = te_full(ctx, TE_U8, TE_SHAPE(256, 1), nearest_code(TE_MXFP4, 1));
    te_quantized q = te_pack(ones, tensor_of(TE_U8, TE_SHAPE(256, 1), 256, codes), TE_MXFP4, TE_MXFP4_BLOCK);
    EXPECT_ARRAY(te_dequantize(q), 256, expected);
}
