// Products with quantized weights. They run in the order that the codes are stored in, and it is the activations, or
// the results, that are rearranged.
#include "base/bits.h"
#include "quant/packing.h"

enum { WORD_BYTES = 4 };

typedef struct {
    te_quantized w;
    te_packing l;
    te_tensor *x;            // [count, inner]
    te_tensor *inner_scales; // those that change within a sum, or NULL
    int64_t count;
} product;

static bool is_summed_in_i32(const product *p) {
    return !te_is_float(p->x) && te_is_integer_format(p->l.format) && !p->inner_scales;
}

// With one row of activations nothing is reused, so the speed is that of decoding. Each word is then loaded once, and
// its fields are taken one by one, by literal shifts.
static bool goes_word_by_word(const product *p) {
    return p->count == 1 && !is_summed_in_i32(p) && te_dtype_of(p->x) != TE_F64;
}

// Packed integers meet signed bytes four at a time, and are never decoded.
static bool multiplies_bytes(const product *p) {
    return p->count == 1 && te_dtype_of(p->x) == TE_I8 && te_is_integer_format(p->l.format) && p->l.fields > 1;
}

static te_tensor *field_values(const product *p, te_tensor *words, int field) {
    return te_values_of(words, te_literal(te_context_of(words), field * p->l.format->bits), p->l.format);
}

// [rows, padded columns], in planar order.
static te_tensor *operand(const product *p) {
    te_shape shape = TE_SHAPE(p->l.rows, te_padded_columns(&p->l));
    if (is_summed_in_i32(p)) return te_reshape(te_planar_codes(p->w, &p->l), shape);
    return te_reshape(te_like(te_scaled(te_planar_values(p->w, &p->l), p->inner_scales), p->x), shape);
}

static te_tensor *product_of(te_tensor *a, te_tensor *b) { return te_primitive(TE_OP_PRODUCT, TE_F32, a, b, nullptr); }

static te_tensor *matrix_vector(const product *p, te_tensor *planar_x) {
    te_tensor *words = te_planar_words(p->w, &p->l), *sum = nullptr;
    for (int field = 0; field < p->l.fields; field++) {
        te_tensor *weights = field_values(p, words, field), *x = te_slice(planar_x, 1, field, field + 1);
        sum = sum ? te_primitive(TE_OP_FMA, TE_F32, weights, x, sum) : product_of(weights, x);
    }
    return te_sum(p->inner_scales ? product_of(sum, p->inner_scales) : sum, TE_AXES(1, 2, 3));
}

// The fields' sums are siblings, and so share one kernel. Concatenating them would give each its own.
static te_tensor *vector_matrix(const product *p) {
    te_tensor *words = te_planar_words(p->w, &p->l), *sums = nullptr;
    te_tensor *x = te_scaled(te_reshape(te_as(p->x, TE_F32), TE_SHAPE(p->l.rows, 1, 1, 1)), p->inner_scales);
    te_tensor *fields = te_reshape(te_arange(te_context_of(x), TE_I32, p->l.fields), TE_SHAPE(p->l.fields, 1, 1));
    for (int field = 0; field < p->l.fields; field++) {
        te_tensor *sum = te_sum(product_of(field_values(p, words, field), x), TE_AXES(0));
        sums = sums ? te_where(te_eq(fields, field), sum, sums) : sum;
    }
    return sums;
}

// A word's fields are read together. Whole planes are often a page apart, and would share their sets of the cache.
static te_tensor *laid_out_by_words(te_tensor *planar) {
    return te_permute(te_laid_out(te_permute(planar, TE_AXES(0, 2, 1, 3))), TE_AXES(0, 2, 1, 3));
}

// Planar, with as many fields as a byte has codes. Each is a word of the four activations that such a field meets.
static te_tensor *byte_words(const product *p) {
    const te_packing *l = &p->l;
    int64_t fields = l->fields / WORD_BYTES;
    te_tensor *x = te_to_planar(p->x, l), *words = nullptr;
    for (int byte = 0; byte < WORD_BYTES; byte++) {
        te_tensor *bytes = te_cast(te_cast(te_slice(x, 1, byte * fields, (byte + 1) * fields), TE_U8), TE_I32);
        words = words ? te_or(words, te_shift_left(bytes, 8 * byte)) : bytes;
    }
    return l->blocks > 1 ? laid_out_by_words(words) : te_laid_out(words);
}

static te_tensor *matrix_bytes(const product *p) {
    te_tensor *words = te_planar_words(p->w, &p->l), *x = byte_words(p), *sum = nullptr;
    for (int field = 0; field < p->l.fields / WORD_BYTES; field++) {
        te_tensor *shift = te_literal(te_context_of(words), field * p->l.format->bits);
        te_tensor *dot = te_primitive(p->l.format->dot, TE_I32, words, shift, te_slice(x, 1, field, field + 1));
        sum = sum ? te_add(sum, dot) : dot;
    }
    if (!p->inner_scales) return te_wrapping_sum(sum, te_bit(1) | te_bit(2) | te_bit(3));
    return te_sum(product_of(te_cast(sum, TE_F32), p->inner_scales), TE_AXES(1, 2, 3));
}

static te_tensor *transposed_product(const product *p, te_shape shape) {
    if (multiplies_bytes(p)) return te_reshape(matrix_bytes(p), shape);
    const te_packing *l = &p->l;
    te_tensor *x = te_to_planar(goes_word_by_word(p) ? te_as(p->x, TE_F32) : p->x, l);
    if (l->blocks > 1 && goes_word_by_word(p))
        x = laid_out_by_words(x);
    else if (l->blocks > 1 || te_padded_columns(l) > l->columns)
        x = te_laid_out(x);
    if (goes_word_by_word(p)) return te_reshape(matrix_vector(p, x), shape);
    x = te_reshape(x, TE_SHAPE(p->count, te_padded_columns(l)));
    return te_reshape(te_wide_matmul(x, te_transpose(operand(p))), shape);
}

static te_tensor *plain_product(const product *p, te_shape shape) {
    const te_packing *l = &p->l;
    te_tensor *sums = goes_word_by_word(p) ? vector_matrix(p) : te_wide_matmul(p->x, operand(p));
    // The planner would push a slice of the result into the weights, where it cuts through words and forces a copy.
    if (!goes_word_by_word(p) && l->fields > 1 && l->blocks == 1) sums = te_laid_out(sums);
    return te_from_planar(te_reshape(sums, TE_SHAPE(p->count, l->fields, l->words, l->blocks)), l, shape);
}

static te_tensor *refusal_of(te_tensor *x, const te_packing *l, bool is_transposed) {
    te_dtype type = te_dtype_of(x);
    if (!te_is_float(x) && type != TE_I8 && type != TE_U8)
        return te_refuse(x, TE_ERR_DTYPE, "x is %s, not a float tensor, i8 or u8", te_dtype_name(type));
    if (l->shape.rank != 2)
        return te_refuse(x, TE_ERR_SHAPE, "the weights are %s, not a matrix", te_sizes_of(l->shape).text);
    if (te_rank_of(x) > 0 && te_dim(x, -1) == (is_transposed ? l->columns : l->rows)) return nullptr;
    return te_refuse(x, TE_ERR_SHAPE, "inner sizes differ: x is %s and the weights are %s", TE_SIZES(x),
                     te_sizes_of(l->shape).text);
}

static te_tensor *multiply(te_tensor *x, te_quantized w, bool is_transposed) {
    product p = {.w = w, .count = te_rows_of(te_shape_of(x))};
    te_tensor *error = te_packing_of(w, &p.l);
    if (!error) error = refusal_of(x, &p.l, is_transposed);
    if (error) return error;
    p.x = te_reshape(x, TE_SHAPE(p.count, te_dim(x, -1)));
    te_tensor *scales = te_planar_scales(w, &p.l);
    if (w.block != TE_PER_TENSOR && !(is_transposed && p.l.blocks == 1)) p.inner_scales = scales;
    te_shape shape = te_with_last(te_shape_of(x), is_transposed ? p.l.rows : p.l.columns);
    te_tensor *y = is_transposed ? transposed_product(&p, shape) : plain_product(&p, shape);
    if (scales && !p.inner_scales)
        y = te_mul(y, w.block == TE_PER_TENSOR ? scales : te_reshape(scales, TE_SHAPE(p.l.rows)));
    if (w.tensor_scale) y = te_mul(y, te_as(w.tensor_scale, TE_F32));
    return te_copy(te_like(y, x));
}

te_tensor *te_quantized_matmul(te_tensor *x, te_quantized w) {
    te_layer layer = TE_LAYER(2, x, w.codes, w.scales, w.tensor_scale);
    return te_layer_end(&layer, layer.error ? nullptr : multiply(x, w, false));
}

te_tensor *te_quantized_matmul_transposed(te_tensor *x, te_quantized w) {
    te_layer layer = TE_LAYER(2, x, w.codes, w.scales, w.tensor_scale);
    return te_layer_end(&layer, layer.error ? nullptr : multiply(x, w, true));
}
