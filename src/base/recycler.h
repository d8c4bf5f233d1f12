// Small blocks of one size, for the hottest paths. They come from slabs in address order, however they were freed, so
// that a walk over a large graph stays sequential in memory. Empty when zeroed.
#ifndef TE_BASE_RECYCLER_H
#define TE_BASE_RECYCLER_H

#include "base/alloc.h"

#include <stdint.h>

// It has 64 rows of 64 cells, each of which is a pointer to the slab and then a block. Slabs lie in no order, so they
// must be far longer than a walk prefetches.
typedef struct te_slab {
    uint64_t open_rows, free_cells[64];
    size_t used;
    struct te_slab *prev, *next;
    char cells[];
} te_slab;

typedef struct {
    te_slab *open; // those with free cells
    size_t empty_slabs;
} te_recycler;

// Defined only in a process that runs under AddressSanitizer, which must see every block freed.
extern void te_address_sanitizer(void) __asm__("__asan_init") __attribute__((weak, visibility("default")));

// The slow paths: opening a slab, closing a full one, and relisting one that was full or is empty.
bool te_recycler_grow(te_recycler *recycler, size_t bytes);
void te_recycler_close_slab(te_recycler *recycler);
void te_recycler_relist(te_recycler *recycler, te_slab *slab, bool was_full);

// `bytes` is a multiple of 8.
static inline void *te_recycler_take(te_recycler *recycler, size_t bytes) {
    if (te_address_sanitizer) return te_malloc(bytes);
    if (!recycler->open && !te_recycler_grow(recycler, bytes)) return nullptr;
    te_slab *slab = recycler->open;
    size_t row = (size_t)__builtin_ctzll(slab->open_rows);
    uint64_t *free_cells = &slab->free_cells[row];
    te_slab **cell =
        (te_slab **)(slab->cells + (64 * row + (size_t)__builtin_ctzll(*free_cells)) * (sizeof(te_slab *) + bytes));
    recycler->empty_slabs -= slab->used++ == 0;
    if (!(*free_cells &= *free_cells - 1) && !(slab->open_rows &= slab->open_rows - 1))
        te_recycler_close_slab(recycler);
    *cell = slab;
    return (void *)(cell + 1);
}

static inline void te_recycler_give(te_recycler *recycler, void *block, size_t bytes) {
    if (te_address_sanitizer) {
        free(block);
        return;
    }
    te_slab **cell = (te_slab **)block - 1;
    te_slab *slab = *cell;
    bool was_full = !slab->open_rows;
    uint32_t index = (uint32_t)((char *)cell - slab->cells) / (uint32_t)(sizeof(te_slab *) + bytes);
    slab->free_cells[index / 64] |= UINT64_C(1) << index % 64;
    slab->open_rows |= UINT64_C(1) << index / 64;
    if (--slab->used == 0 || was_full) te_recycler_relist(recycler, slab, was_full);
}

// Frees the slabs that have no block in use.
void te_recycler_clear(te_recycler *recycler);

#endif
