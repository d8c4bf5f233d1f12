#include "quant/format.h"

#include <math.h>

enum { F32_FRACTION_BITS = 23, F32_BIAS = 127, FP8_NAN = 0x7f, E5M2_INFINITY = 0x7c };

const te_format_row *te_format_row_of(te_format format) {
    static const te_format_row rows[] = {
        [TE_INT8] = {"TE_INT8", 8, TE_OP_CAST, .largest = 127},
        [TE_INT4] = {"TE_INT4", 4, TE_OP_DECODE_INT4, .largest = 7, .dot = TE_OP_DOT_INT4},
        [TE_TERNARY] = {"TE_TERNARY", 2, TE_OP_DECODE_INT2, .largest = 1, .dot = TE_OP_DOT_INT2},
        [TE_FP8_E4M3] = {"TE_FP8_E4M3", 8, TE_OP_DECODE_E4M3, 448, 3, .bias = 7},
        [TE_FP8_E5M2] = {"TE_FP8_E5M2", 8, TE_OP_DECODE_E5M2, 57344, 2, .bias = 15},
        [TE_MXFP4] = {"TE_MXFP4", 4, TE_OP_DECODE_E2M1, 6, 1, 1, TE_MXFP4_BLOCK, .decode_scale = TE_OP_DECODE_E8M0},
        [TE_NVFP4] = {"TE_NVFP4", 4, TE_OP_DECODE_E2M1, 6, 1, 1, TE_NVFP4_BLOCK, .decode_scale = TE_OP_DECODE_E4M3},
    };
    return (size_t)format < sizeof rows / sizeof rows[0] ? &rows[format] : nullptr;
}

static te_tensor *bits_of(te_tensor *x) { return te_primitive(TE_OP_FLOAT_BITS, TE_I32, x, nullptr, nullptr); }

// The code of a magnitude, were the format's exponent unbounded above.
static te_tensor *rounded_magnitude(te_tensor *magnitude, const te_format_row *row) {
    int dropped = F32_FRACTION_BITS - row->fraction_bits;
    te_tensor *rebiased = te_sub(bits_of(magnitude), (F32_BIAS - row->bias) << F32_FRACTION_BITS);
    te_tensor *is_odd = te_and(te_shift_right(rebiased, dropped), 1);
    te_tensor *normal = te_shift_right(te_add(te_add(rebiased, is_odd), (1 << (dropped - 1)) - 1), dropped);
    // The ulp of this sum is the step between denormals.
    te_tensor *sum = te_add(magnitude, ldexp(1, dropped + 1 - row->bias));
    te_tensor *denormal = te_and(bits_of(sum), (1 << F32_FRACTION_BITS) - 1);
    return te_where(te_lt(magnitude, ldexp(1, 1 - row->bias)), denormal, normal);
}

static te_tensor *float_codes(te_tensor *x, const te_format_row *row) {
    int sign_bit = 1 << (row->bits - 1);
    int overflow = row->decode == TE_OP_DECODE_E5M2 ? E5M2_INFINITY : sign_bit - 1;
    te_tensor *magnitude = te_minimum(rounded_magnitude(te_abs(x), row), overflow);
    te_tensor *sign = te_and(te_shift_right(bits_of(x), 31), sign_bit);
    return te_cast(te_where(te_isnan(x), row->bits == 8 ? FP8_NAN : 0, te_or(sign, magnitude)), TE_U8);
}

te_tensor *te_codes_of(te_tensor *x, const te_format_row *row) {
    if (!te_is_integer_format(row)) return float_codes(x, row);
    return te_cast(te_round(te_clip(x, -row->largest, row->largest)), TE_I8);
}

te_tensor *te_values_of(te_tensor *codes, te_tensor *shift, const te_format_row *row) {
    return te_primitive(row->decode, TE_F32, codes, te_is_packed_format(row) ? shift : nullptr, nullptr);
}

static te_tensor *encode(te_tensor *x, te_format format) {
    const te_format_row *row = te_format_row_of(format);
    if (!row) return te_refuse(x, TE_ERR_ARGUMENT, "%d is no te_format", (int)format);
    if (!te_is_float(x)) return te_refuse(x, TE_ERR_DTYPE, "x is not a float tensor");
    return te_codes_of(te_as(x, TE_F32), row);
}

te_tensor *te_encode(te_tensor *x, te_format format) {
    te_layer layer = TE_LAYER(1, x);
    return te_layer_end(&layer, layer.error ? nullptr : encode(x, format));
}

static te_tensor *decode(te_tensor *codes, te_format format) {
    const te_format_row *row = te_format_row_of(format);
    if (!row) return te_refuse(codes, TE_ERR_ARGUMENT, "%d is no te_format", (int)format);
    if (te_dtype_of(codes) != te_code_type(row))
        return te_refuse(codes, TE_ERR_DTYPE, "codes of %s are %s", row->name, te_dtype_name(te_code_type(row)));
    return te_values_of(codes, te_literal(te_context_of(codes), 0), row);
}

te_tensor *te_decode(te_tensor *codes, te_format format) {
    te_layer layer = TE_LAYER(1, codes);
    return te_layer_end(&layer, layer.error ? nullptr : decode(codes, format));
}
