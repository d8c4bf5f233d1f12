// Attention. It runs as fold kernels, which never store the scores, forward or backward. So does attention written by
// hand as te_matmul(softmax(f(te_matmul(q, kT))), v), for any elementwise f, with or without dropout. Only a few
// queries, as in decoding, may store their scores, which are then smaller than `v`.
//
// Blocks of scores that a mask sets to -inf are skipped, so an inf or NaN in them or in `v` may not spread from behind
// it.
#ifndef TENSOREXPR_ATTENTION_H
#define TENSOREXPR_ATTENTION_H

#include <tensorexpr/types.h>

// Fields left 0 or NULL are off.
typedef struct {
    double scale;            // of the scores; 0 means 1 / sqrt(width)
    int causal;              // query i sees the keys up to i + keys - queries
    te_tensor *documents;    // integers [.., keys]: a query sees keys of its own document. Queries are the last keys.
    te_tensor *alibi_slopes; // [heads]: adds -slope * the distance from query to key
    te_tensor *mask;         // broadcasts to [.., heads, queries, keys]: bool (true is seen), or floats to add
} te_attention_options;

// softmax(q @ transpose(k) * scale) @ v, for q [.., heads, queries, width], k [.., key heads, keys, width] and
// v [.., key heads, keys, any width]. Each key head serves heads / key heads neighbouring heads. `options` may be NULL.
// A query that sees no key gives NaN.
TE_API te_tensor *te_attention(te_tensor *q, te_tensor *k, te_tensor *v, const te_attention_options *options);

#endif
