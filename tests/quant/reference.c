#include "reference.h"

#include "oracle/oracle.h"

int bits_of(te_format format) {
    if (format == TE_TERNARY) return 2;
    return format == TE_INT8 || format == TE_FP8_E4M3 || format == TE_FP8_E5M2 ? 8 : 4;
}

te_dtype code_type(te_format format) { return format <= TE_TERNARY ? TE_I8 : TE_U8; }

double largest_of(te_format format) { return (const double[]){127, 7, 1, 448, 57344, 6, 6}[format]; }

double value_of_code(te_format format, int code) {
    if (code_type(format) == TE_I8) return code;
    int bits = bits_of(format), fraction_bits = format == TE_FP8_E4M3 ? 3 : format == TE_FP8_E5M2 ? 2 : 1;
    int bias = (1 << (bits - fraction_bits - 2)) - 1, magnitude = code % (1 << (bits - 1));
    int exponent = magnitude >> fraction_bits;
    double fraction = ldexp(magnitude % (1 << fraction_bits), -fraction_bits);
    double value = exponent ? ldexp(1 + fraction, exponent - bias) : ldexp(fraction, 1 - bias);
    if (value > largest_of(format)) value = format == TE_FP8_E5M2 && fraction == 0 ? INFINITY : NAN;
    return code == magnitude ? value : -value;
}

int nearest_code(te_format format, double value) {
    int code = 0;
    for (; value_of_code(format, code) < largest_of(format); code++) {
        double middle = (value_of_code(format, code) + value_of_code(format, code + 1)) / 2;
        if (fabs(value) < middle || (fabs(value) == middle && code % 2 == 0)) break;
    }
    if (!signbit(value)) return code;
    return code_type(format) == TE_I8 ? -code : code + (1 << (bits_of(format) - 1));
}

int64_t blocks_in(scheme s, int64_t columns) { return s.block > 0 ? (columns + s.block - 1) / s.block : 1; }

int64_t scale_index(scheme s, int64_t columns, int64_t row, int64_t column) {
    if (s.block == TE_PER_TENSOR) return 0;
    return row * blocks_in(s, columns) + (s.block > 0 ? column / s.block : 0);
}

// An fp8 value is a multiple of 1/8 up to 16, and a ternary one is not -2.
static int random_code(te_format format, uint64_t *state) {
    int count = 1 << bits_of(format);
    for (;;) {
        int code = (int)(oracle_random(state) % (uint64_t)count) - (code_type(format) == TE_I8 ? count / 2 : 0);
        double value = value_of_code(format, code);
        if (code_type(format) == TE_I8 ? format != TE_TERNARY || code > -2
                                       : fabs(value) <= 16 && fmod(value, 0.125) == 0)
            return code;
    }
}

static te_tensor *packed(scheme s, int64_t rows, int64_t columns, const double *codes) {
    int bits = bits_of(s.format);
    int64_t fields = bits == 8 ? 1 : 32 / bits, blocks = blocks_in(s, columns);
    int64_t words = ((s.block > 0 ? s.block : columns) + fields - 1) / fields;
    size_t count = (size_t)(rows * words * blocks);
    uint32_t *data = scratch(count * sizeof *data);
    for (int64_t i = 0; i < rows * columns; i++) {
        int64_t block = i % columns / (fields * words), within = i % columns % (fields * words);
        int64_t at = (i / columns * words + within % words) * blocks + block;
        uint32_t code = (uint32_t)(int)codes[i] & ((1U << bits) - 1);
        if (bits == 8)
            ((uint8_t *)data)[at] = (uint8_t)code;
        else
            data[at] |= code << (within / words * bits);
    }
    return te_from_host(ctx, bits == 8 ? code_type(s.format) : TE_I32, TE_SHAPE(rows, words * blocks), data);
}

weights random_weights(scheme s, int64_t rows, int64_t columns) {
    uint64_t state = (uint64_t)(rows * 1000 + columns);
    te_shape of_scales = s.block == TE_PER_TENSOR ? TE_SCALAR : TE_SHAPE(rows, blocks_in(s, columns));
    size_t count = (size_t)(rows * columns), scale_count = count_of(of_scales);
    double *scales = scratch(scale_count * sizeof *scales), *stored_scales = scratch(scale_count * sizeof *scales);
    for (size_t i = 0; i < scale_count; i++) {
        int exponent = (int)(oracle_random(&state) % 4) - 4;
        stored_scales[i] = scales[i] = ldexp(1, exponent);
        if (s.format == TE_MXFP4) stored_scales[i] = 127 + exponent;
        if (s.format == TE_NVFP4) stored_scales[i] = nearest_code(TE_FP8_E4M3, scales[i]);
    }
    double tensor_scale = s.format == TE_NVFP4 ? 0.25 : 1;
    weights w = {.codes = scratch(count * sizeof(double)), .values = scratch(count * sizeof(double))};
    for (int64_t i = 0; i < rows * columns; i++) {
        int code = random_code(s.format, &state);
        w.codes[i] = code;
        w.values[i] =
            value_of_code(s.format, code) * scales[scale_index(s, columns, i / columns, i % columns)] * tensor_scale;
    }
    w.q = (te_quantized){s.format, s.block, columns, packed(s, rows, columns, w.codes),
                         .scales =
                             tensor_of(s.format >= TE_MXFP4 ? TE_U8 : TE_F32, of_scales, scale_count, stored_scales)};
    if (s.format == TE_NVFP4) w.q.tensor_scale = TENSOR(TE_F32, TE_SCALAR, tensor_scale);
    return w;
}
