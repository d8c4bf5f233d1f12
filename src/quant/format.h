// What distinguishes the formats, and their codes one by one.
#ifndef TE_QUANT_FORMAT_H
#define TE_QUANT_FORMAT_H

#include "base/dtype.h"
#include "ops/primitives.h"
#include "train/layer.h"

typedef struct {
    const char *name;
    int bits;
    te_op decode;
    double largest;
    int fraction_bits, bias; // of a float; an integer has no fraction bits
    int64_t block;           // the only one allowed, or 0 for any. Such a format has scales that are codes.
    te_op decode_scale;
    te_op dot; // of packed integers
} te_format_row;

// NULL if `format` is none.
const te_format_row *te_format_row_of(te_format format);

static inline bool te_is_integer_format(const te_format_row *row) { return row->fraction_bits == 0; }
static inline bool te_is_packed_format(const te_format_row *row) { return row->bits < 8; }
static inline te_dtype te_code_type(const te_format_row *row) { return te_is_integer_format(row) ? TE_I8 : TE_U8; }

// The codes of an f32 tensor, in te_code_type.
te_tensor *te_codes_of(te_tensor *x, const te_format_row *row);

// The f32 values of 8-bit codes, or of the packed ones that lie in `codes` from bit `shift` up.
te_tensor *te_values_of(te_tensor *codes, te_tensor *shift, const te_format_row *row);

#endif
