// Making quantized tensors, and taking them apart.
#include "quant/packing.h"

enum { PARTS = 3, E8M0_NAN = 255, E2M1_LARGEST_EXPONENT = 2, F32_FRACTION_BITS = 23 };

// te_layer_end for the tensors of `q`. If one is an error, so are the codes.
static te_quantized end_layer(const te_layer *layer, te_quantized q) {
    te_tensor **parts[] = {&q.scales, &q.tensor_scale};
    for (int i = 0; i < PARTS - 1; i++) {
        if (!*parts[i]) continue;
        if (te_check(*parts[i]) != TE_OK && te_check(q.codes) == TE_OK) q.codes = *parts[i];
        *parts[i] = te_check(q.codes) == TE_OK ? te_keep(*parts[i]) : nullptr;
    }
    q.codes = te_layer_end(layer, q.codes);
    for (int i = 0; i < PARTS - 1; i++) {
        if (!*parts[i]) continue;
        te_tensor *kept = *parts[i];
        *parts[i] = te_copy(kept);
        te_release(kept);
    }
    return q;
}

static te_axes sharing_a_scale(const te_packing *l) {
    return l->block == TE_PER_TENSOR ? TE_KEEP(0, 1, 2) : TE_KEEP(2);
}

// 0 for no elements.
static te_tensor *largest(te_tensor *magnitudes, te_axes axes, const te_packing *l) {
    return l->rows == 0 || l->columns == 0 ? te_sum(magnitudes, axes) : te_max(magnitudes, axes);
}

// The padding does not count.
static te_tensor *mean(te_tensor *magnitudes, const te_packing *l) {
    te_tensor *sums = te_sum(magnitudes, sharing_a_scale(l));
    if (l->block == TE_PER_TENSOR) return te_div(sums, l->rows * l->columns);
    if (l->block == TE_PER_ROW) return te_div(sums, l->columns);
    te_tensor *starts = te_mul(te_arange(te_context_of(sums), TE_I64, l->blocks), l->block);
    return te_div(sums, te_unsqueeze(te_minimum(te_sub(l->columns, starts), l->block), 1));
}

// The OCP rule: the power of two that gives the peak the largest exponent of a code.
static te_tensor *e8m0_scales(te_tensor *peaks) {
    te_tensor *bits = te_primitive(TE_OP_FLOAT_BITS, TE_I32, peaks, nullptr, nullptr);
    te_tensor *exponent = te_and(te_shift_right(bits, F32_FRACTION_BITS), E8M0_NAN);
    te_tensor *lowered = te_maximum(te_sub(exponent, E2M1_LARGEST_EXPONENT), 0);
    return te_cast(te_where(te_eq(exponent, E8M0_NAN), exponent, lowered), TE_U8);
}

// Where the scale is 0 so are the values, or they underflow.
static te_tensor *scaled_codes(te_tensor *x, te_tensor *scales, const te_format_row *row) {
    te_tensor *ratio = te_div(x, te_where(te_eq(scales, 0), 1, scales));
    return te_codes_of(te_is_integer_format(row) ? ratio : te_clip(ratio, -row->largest, row->largest), row);
}

// Sets the scales of `q`, one for each block, and returns the codes of `x`, which is in blocks.
static te_tensor *choose_codes(te_quantized *q, te_tensor *x, const te_packing *l) {
    te_tensor *magnitudes = te_abs(x);
    if (q->format == TE_TERNARY) {
        q->scales = mean(magnitudes, l);
        return te_cast(te_where(te_gt(magnitudes, te_mul(q->scales, 0.5)), te_sign(x), 0), TE_I8);
    }
    te_tensor *peaks = largest(magnitudes, sharing_a_scale(l), l);
    q->scales = q->format == TE_MXFP4 ? e8m0_scales(peaks) : te_div(peaks, l->format->largest);
    if (q->format == TE_MXFP4) {
        te_tensor *inverse = te_cast(te_sub(E8M0_NAN - 1, q->scales), TE_U8);
        return te_codes_of(te_mul(x, te_primitive(TE_OP_DECODE_E8M0, TE_F32, inverse, nullptr, nullptr)), l->format);
    }
    if (q->format != TE_NVFP4) return scaled_codes(x, q->scales, l->format);
    const te_format_row *e4m3 = te_format_row_of(TE_FP8_E4M3);
    q->tensor_scale = te_div(largest(peaks, TE_ALL, l), l->format->largest * e4m3->largest);
    q->scales = scaled_codes(q->scales, q->tensor_scale, e4m3);
    return scaled_codes(x, te_mul(te_values_of(q->scales, nullptr, e4m3), q->tensor_scale), l->format);
}

static te_tensor *quantize(te_quantized *q, te_tensor *x) {
    te_packing l;
    te_tensor *error = te_packing_for(x, q->format, q->block, &l);
    if (error) return error;
    if (!te_is_float(x)) return te_refuse(x, TE_ERR_DTYPE, "x is not a float tensor");
    te_tensor *codes = choose_codes(q, te_in_blocks(te_detach(te_as(x, TE_F32)), &l), &l);
    q->columns = l.columns;
    q->scales = te_reshape(q->scales, q->block == TE_PER_TENSOR ? TE_SCALAR : te_with_last(l.shape, l.blocks));
    codes = te_reshape(codes, TE_SHAPE(l.rows, l.blocks, l.fields, l.words));
    return te_packed(te_permute(codes, TE_AXES(0, 2, 3, 1)), &l);
}

te_quantized te_quantize(te_tensor *x, te_format format, int64_t block) {
    te_layer layer = TE_LAYER(1, x);
    te_quantized q = {.format = format, .block = block};
    te_tensor *codes = layer.error ? nullptr : quantize(&q, x);
    q.codes = codes;
    return end_layer(&layer, q);
}

static te_tensor *pack(te_quantized *q, te_tensor *codes, te_tensor *scales) {
    te_packing l;
    te_tensor *error = te_packing_for(codes, q->format, q->block, &l);
    if (error) return error;
    te_dtype type = te_code_type(l.format);
    if (te_dtype_of(codes) != type)
        return te_refuse(codes, TE_ERR_DTYPE, "codes of %s are %s", l.format->name, te_dtype_name(type));
    *q = (te_quantized){q->format, q->block, l.columns, te_packed(te_to_planar(codes, &l), &l), scales, nullptr};
    error = te_check(q->codes) == TE_OK ? te_packing_of(*q, &l) : nullptr;
    return error ? error : q->codes;
}

te_quantized te_pack(te_tensor *codes, te_tensor *scales, te_format format, int64_t block) {
    te_layer layer = TE_LAYER(1, codes, scales);
    te_quantized q = {.format = format, .block = block};
    te_tensor *packed = layer.error ? nullptr : pack(&q, codes, scales);
    q.codes = packed;
    return end_layer(&layer, q);
}

static te_tensor *unpack(te_quantized q) {
    te_packing l;
    te_tensor *error = te_packing_of(q, &l);
    return error ? error : te_from_planar(te_planar_codes(q, &l), &l, l.shape);
}

te_tensor *te_unpack(te_quantized q) {
    te_layer layer = TE_LAYER(1, q.codes, q.scales, q.tensor_scale);
    return te_layer_end(&layer, layer.error ? nullptr : unpack(q));
}

static te_tensor *dequantize(te_quantized q) {
    te_packing l;
    te_tensor *error = te_packing_of(q, &l);
    if (error) return error;
    te_tensor *values = te_scaled(te_planar_values(q, &l), te_planar_scales(q, &l));
    return te_from_planar(te_scaled(values, q.tensor_scale ? te_as(q.tensor_scale, TE_F32) : nullptr), &l, l.shape);
}

te_tensor *te_dequantize(te_quantized q) {
    te_layer layer = TE_LAYER(1, q.codes, q.scales, q.tensor_scale);
    return te_layer_end(&layer, layer.error ? nullptr : dequantize(q));
}

static size_t list_parts(te_quantized q, te_tensor *parts[PARTS]) {
    size_t count = 0;
    parts[count++] = q.codes;
    if (q.scales) parts[count++] = q.scales;
    if (q.tensor_scale) parts[count++] = q.tensor_scale;
    return count;
}

te_status te_quantized_eval(te_quantized q) {
    te_tensor *parts[PARTS];
    return te_eval_many(list_parts(q, parts), parts);
}

te_quantized te_quantized_keep(te_quantized q) {
    te_tensor *parts[PARTS];
    for (size_t i = list_parts(q, parts); i-- > 0;) te_keep(parts[i]);
    return q;
}

void te_quantized_release(te_quantized q) {
    te_tensor *parts[PARTS];
    for (size_t i = list_parts(q, parts); i-- > 0;) te_release(parts[i]);
}
