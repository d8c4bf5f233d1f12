// A short list of freed blocks of one size, which spares the hottest paths a call of malloc. Empty when zeroed.
#ifndef TE_BASE_RECYCLER_H
#define TE_BASE_RECYCLER_H

#include "base/alloc.h"

typedef struct te_spare_block {
    struct te_spare_block *next;
} te_spare_block;

typedef struct {
    te_spare_block *first;
    size_t count;
} te_recycler;

// Defined only in a process that runs under AddressSanitizer, which must see every block freed.
extern void te_address_sanitizer(void) __asm__("__asan_init") __attribute__((weak, visibility("default")));

static inline void *te_recycler_take(te_recycler *recycler, size_t bytes) {
    te_spare_block *block = recycler->first;
    if (!block) return te_malloc(bytes);
    recycler->first = block->next;
    recycler->count--;
    return block;
}

static inline void te_recycler_give(te_recycler *recycler, void *memory) {
    enum { MOST_SPARES = 16384 };
    if (te_address_sanitizer || recycler->count == MOST_SPARES) {
        free(memory);
        return;
    }
    te_spare_block *block = memory;
    block->next = recycler->first;
    recycler->first = block;
    recycler->count++;
}

static inline void te_recycler_clear(te_recycler *recycler) {
    while (recycler->first) free(te_recycler_take(recycler, 0));
}

#endif
