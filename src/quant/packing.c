#include "quant/packing.h"

#include "base/integer.h"

#include <inttypes.h>

enum { WORD_BITS = 32 };

static const int64_t LONGEST_ROW = INT64_C(1) << 56;

int64_t te_rows_of(te_shape shape) {
    int64_t rows = 1;
    for (int axis = 0; axis < shape.rank - 1; axis++) rows *= shape.dim[axis];
    return rows;
}

static te_tensor *lay_out(te_tensor *x, int64_t columns, te_format format, int64_t block, te_packing *l) {
    const te_format_row *row = te_format_row_of(format);
    if (!row) return te_refuse(x, TE_ERR_ARGUMENT, "%d is no te_format", (int)format);
    if (te_rank_of(x) < 1) return te_refuse(x, TE_ERR_SHAPE, "the tensor has no axes");
    if (columns < 0 || columns > LONGEST_ROW) return te_refuse(x, TE_ERR_SHAPE, "%" PRId64 " columns", columns);
    int64_t fields = te_is_packed_format(row) ? WORD_BITS / row->bits : 1;
    if (row->block && block != row->block)
        return te_refuse(x, TE_ERR_ARGUMENT, "%s has blocks of %" PRId64, row->name, row->block);
    if (block < TE_PER_TENSOR || block > LONGEST_ROW || (block > 0 && block % fields != 0))
        return te_refuse(x, TE_ERR_ARGUMENT,
                         "a block of %s is TE_PER_TENSOR, TE_PER_ROW or a multiple of %" PRId64 ", not %" PRId64,
                         row->name, fields, block);
    te_shape shape = te_with_last(te_shape_of(x), columns);
    *l = (te_packing){row,
                      shape,
                      block,
                      te_rows_of(shape),
                      columns,
                      fields,
                      .words = te_divide_up(block > 0 ? block : columns, fields),
                      .blocks = block > 0 ? te_divide_up(columns, block) : 1};
    return nullptr;
}

te_tensor *te_packing_for(te_tensor *x, te_format format, int64_t block, te_packing *packing) {
    return lay_out(x, te_rank_of(x) < 1 ? 0 : te_dim(x, -1), format, block, packing);
}

static te_tensor *misshapen(te_tensor *part, const char *name, te_shape shape) {
    if (!part || te_has_shape(part, shape)) return nullptr;
    return te_refuse(part, TE_ERR_SHAPE, "%s should be %s, not %s", name, te_sizes_of(shape).text, TE_SIZES(part));
}

static te_tensor *mistyped(te_quantized q, const te_format_row *row) {
    te_dtype type = te_is_packed_format(row) ? TE_I32 : te_code_type(row);
    if (te_dtype_of(q.codes) != type)
        return te_refuse(q.codes, TE_ERR_DTYPE, "stored codes of %s are %s", row->name, te_dtype_name(type));
    if (q.scales && (row->block ? te_dtype_of(q.scales) != TE_U8 : !te_is_float(q.scales)))
        return te_refuse(q.codes, TE_ERR_DTYPE, "scales of %s are %s", row->name, row->block ? "u8" : "floats");
    if (q.tensor_scale && !te_is_float(q.tensor_scale))
        return te_refuse(q.codes, TE_ERR_DTYPE, "tensor_scale is not a float tensor");
    return nullptr;
}

te_tensor *te_packing_of(te_quantized q, te_packing *packing) {
    te_tensor *error = lay_out(q.codes, q.columns, q.format, q.block, packing);
    if (error) return error;
    te_shape of_scales = q.block == TE_PER_TENSOR ? TE_SCALAR : te_with_last(packing->shape, packing->blocks);
    error = mistyped(q, packing->format);
    if (!error) error = misshapen(q.codes, "codes", te_with_last(packing->shape, packing->words * packing->blocks));
    if (!error) error = misshapen(q.scales, "scales", of_scales);
    return error ? error : misshapen(q.tensor_scale, "tensor_scale", TE_SCALAR);
}

te_tensor *te_in_blocks(te_tensor *x, const te_packing *l) {
    int64_t rows = te_rows_of(te_shape_of(x)), padding = te_padded_columns(l) - l->columns;
    if (padding > 0) x = te_pad(x, -1, 0, padding, 0);
    return te_reshape(x, TE_SHAPE(rows, l->blocks, l->fields * l->words));
}

te_tensor *te_to_planar(te_tensor *x, const te_packing *l) {
    te_shape split = TE_SHAPE(te_rows_of(te_shape_of(x)), l->blocks, l->fields, l->words);
    return te_permute(te_reshape(te_in_blocks(x, l), split), TE_AXES(0, 2, 3, 1));
}

// The copy keeps a write to the result from reaching the codes.
te_tensor *te_from_planar(te_tensor *planar, const te_packing *l, te_shape shape) {
    te_tensor *padded = te_reshape(te_permute(planar, TE_AXES(0, 3, 1, 2)), te_with_last(shape, te_padded_columns(l)));
    return te_copy(te_padded_columns(l) > l->columns ? te_slice(padded, -1, 0, l->columns) : padded);
}

// Where each field starts.
static te_tensor *field_shifts(const te_tensor *beside, const te_packing *l) {
    te_tensor *fields = te_arange(te_context_of(beside), TE_I32, l->fields);
    return te_reshape(te_mul(fields, l->format->bits), TE_SHAPE(l->fields, 1, 1));
}

te_tensor *te_packed(te_tensor *planar, const te_packing *l) {
    if (l->fields > 1) {
        te_tensor *low_bits = te_and(te_cast(planar, TE_I32), (1 << l->format->bits) - 1);
        planar = te_cast(te_sum(te_shift_left(low_bits, field_shifts(planar, l)), TE_AXES(1)), TE_I32);
    }
    return te_copy(te_reshape(planar, te_with_last(l->shape, l->words * l->blocks)));
}

te_tensor *te_planar_words(te_quantized q, const te_packing *l) {
    return te_reshape(q.codes, TE_SHAPE(l->rows, 1, l->words, l->blocks));
}

te_tensor *te_planar_codes(te_quantized q, const te_packing *l) {
    te_tensor *words = te_planar_words(q, l);
    if (l->fields == 1) return words;
    int spare = WORD_BITS - l->format->bits;
    te_tensor *codes = te_shift_right(te_shift_left(words, te_sub(spare, field_shifts(words, l))), spare);
    if (!te_is_integer_format(l->format)) codes = te_and(codes, (1 << l->format->bits) - 1);
    return te_cast(codes, te_code_type(l->format));
}

te_tensor *te_planar_values(te_quantized q, const te_packing *l) {
    return te_values_of(te_planar_words(q, l), field_shifts(q.codes, l), l->format);
}

te_tensor *te_planar_scales(te_quantized q, const te_packing *l) {
    if (!q.scales) return nullptr;
    te_tensor *scales = q.block == TE_PER_TENSOR ? q.scales : te_reshape(q.scales, TE_SHAPE(l->rows, 1, 1, l->blocks));
    return l->format->block ? te_primitive(l->format->decode_scale, TE_F32, scales, nullptr, nullptr)
                            : te_as(scales, TE_F32);
}
