// The order in which a row's codes are stored.
//
// A row is padded to whole blocks, and element `field * words + word` of a block goes to that field of that word. The
// words are stored as [words, blocks], so that vector lanes run across blocks: each lane loads its own word and its own
// scale, and all shift by the same count. 8-bit codes are words of one field.
//
// A *planar* tensor is [rows, fields, words, blocks], where rows are all the leading axes.
#ifndef TE_QUANT_PACKING_H
#define TE_QUANT_PACKING_H

#include "quant/format.h"

typedef struct {
    const te_format_row *format;
    te_shape shape; // of the values
    int64_t block, rows, columns, fields, words, blocks;
} te_packing;

// These fill in `packing` and return NULL, or return an error tensor. The first is for a tensor of values or of
// unpacked codes, and the second checks that the parts of `q` agree.
te_tensor *te_packing_for(te_tensor *x, te_format format, int64_t block, te_packing *packing);
te_tensor *te_packing_of(te_quantized q, te_packing *packing);

static inline int64_t te_padded_columns(const te_packing *l) { return l->fields * l->words * l->blocks; }

static inline te_shape te_with_last(te_shape shape, int64_t size) {
    shape.dim[shape.rank - 1] = size;
    return shape;
}

// The product of all sizes but the last.
int64_t te_rows_of(te_shape shape);

// From [.., columns] to [rows, blocks, their length] and to a planar tensor, and from that to `shape`. The tensor may
// have other rows than the packing.
te_tensor *te_in_blocks(te_tensor *x, const te_packing *l);
te_tensor *te_to_planar(te_tensor *x, const te_packing *l);
te_tensor *te_from_planar(te_tensor *planar, const te_packing *l, te_shape shape);

// The stored form of planar codes.
te_tensor *te_packed(te_tensor *planar, const te_packing *l);

// Of `q`, in shapes that broadcast to planar: its words; its codes; their f32 values; and its f32 scales, or NULL.
te_tensor *te_planar_words(te_quantized q, const te_packing *l);
te_tensor *te_planar_codes(te_quantized q, const te_packing *l);
te_tensor *te_planar_values(te_quantized q, const te_packing *l);
te_tensor *te_planar_scales(te_quantized q, const te_packing *l);

// `factor` may be NULL.
static inline te_tensor *te_scaled(te_tensor *x, te_tensor *factor) { return factor ? te_mul(x, factor) : x; }

#endif
