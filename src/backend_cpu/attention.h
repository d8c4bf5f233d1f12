// A fold kernel, rewritten so that sweeps can compute it.
//
// The SOFTMAX becomes exp(score - the largest so far), with plain REDUCEs over one tile; the DOT is divided by the sum
// of those; and the GATE becomes a REDUCE. What runs on from tile to tile is held in STATISTICs, which only name
// buffers.
#ifndef TE_BACKEND_CPU_ATTENTION_H
#define TE_BACKEND_CPU_ATTENTION_H

#include "backend_cpu/code.h"

enum { TE_MOST_PRODUCTS = 2 };

// The most rows of a task, what they are cut at multiples of, and the most points of a tile's reduced loops.
enum { TE_FOLD_ROWS = 64, TE_FOLD_ROW_UNIT = 16, TE_FOLD_DEPTH = 64 };

// `gate` and `logit` are TE_NONE in a kernel without that part; the fields after `logit` belong to it.
typedef struct {
    te_kernel kernel;
    int score_count, dot_count;
    int scores[TE_MOST_PRODUCTS], dots[TE_MOST_PRODUCTS];
    int gate;                  // i32: whether the tile counts for a row
    int logit;                 // the softmax's argument
    int tile_peak, tile_total; // of one tile
    int earlier_peak, peak, total;
    int shift;      // the peak, or 0 while that is -inf
    int correction; // what the sums so far must be multiplied by
} te_attention_kernel;

// Returns NULL if out of memory. The result is one block, for free().
te_attention_kernel *te_attention_rewrite(const te_kernel *kernel);

static inline const te_attention_kernel *te_attention_parts(const te_code *code) {
    return (const te_attention_kernel *)code->rewritten;
}

#endif
