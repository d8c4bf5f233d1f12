// Stable sorts of the points of a line by their keys.
//
// A long line is sorted as *items*: each point below the leading bits in which the keys differ. Items are dealt out by
// their first digits until the pieces are short enough to rank.
#ifndef TE_BACKEND_CPU_RADIX_H
#define TE_BACKEND_CPU_RADIX_H

#include "backend_cpu/machine.h"

// Digits that have fewer items than TE_RANKED_PIECE are ranked together.
enum { TE_DIGIT_BITS = 11, TE_DIGITS = 1 << TE_DIGIT_BITS, TE_RANKED_PIECE = 512 };

typedef struct {
    const te_isa *isa;
    const uint64_t *keys; // of the whole line
    uint64_t differing;   // a bit wherever two of the keys in question differ
    int64_t last_point;
} te_item_form;

// The bits in which any of the keys differs from `key`.
uint64_t te_differing_bits(const uint64_t *keys, int64_t count, uint64_t key);

// Makes the items of `count` points from `first` on.
void te_make_items(const te_item_form *form, uint64_t *items, int64_t first, int64_t count);

// Copies items in the order of their first TE_DIGIT_BITS. Gives where each digit starts, and then their count.
void te_deal_items(const uint64_t *from, uint64_t *to, int64_t count, int64_t starts[TE_DIGITS + 1]);

// Replaces items by their points, in order. `spare` has room for as many.
void te_order_items(const te_item_form *form, uint64_t *items, uint64_t *spare, int64_t count);

// All of the above, for a line that is too long for the rank routine.
void te_sort_line(const te_isa *isa, const uint64_t *keys, uint64_t *order, uint64_t *spare, int64_t count);

#endif
