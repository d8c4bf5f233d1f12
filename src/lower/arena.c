#include "lower/arena.h"

#define uthash_malloc(bytes) te_arena_take(arena, bytes)
#define uthash_free(memory, bytes) ((void)0)
#include "base/hash.h"

#include <sys/mman.h>

enum { ALIGNMENT = 8, SMALLEST_BLOCK = 1 << 15, LARGEST_BLOCK = 2 * TE_HUGE_PAGE };

typedef struct te_arena_block {
    struct te_arena_block *previous;
    char memory[];
} block;

// Large plans spend much of their time on page faults, unless the pages are huge.
static char *add_block(te_arena *arena, size_t bytes) {
    size_t pages = (sizeof(block) + bytes + TE_HUGE_PAGE - 1) / TE_HUGE_PAGE;
    block *added = pages > 1 ? te_aligned_alloc(TE_HUGE_PAGE, pages * TE_HUGE_PAGE) : te_malloc(sizeof *added + bytes);
    if (added && pages > 1) (void)madvise(added, pages * TE_HUGE_PAGE, MADV_HUGEPAGE);
    if (!added) longjmp(arena->out_of_memory, 1);
    added->previous = arena->blocks;
    arena->blocks = added;
    arena->total += bytes;
    return added->memory;
}

static void *take_unset(te_arena *arena, size_t bytes) {
    bytes = (bytes / ALIGNMENT + (bytes % ALIGNMENT || !bytes)) * ALIGNMENT;
    if (bytes > arena->left) {
        if (bytes > SMALLEST_BLOCK) return add_block(arena, bytes);
        size_t size = arena->total < TE_HUGE_PAGE / 2 ? arena->total + SMALLEST_BLOCK : LARGEST_BLOCK - sizeof(block);
        arena->next = add_block(arena, size);
        arena->left = size;
    }
    arena->left -= bytes;
    arena->next += bytes;
    return arena->next - bytes;
}

void *te_arena_take(te_arena *arena, size_t bytes) { return memset(take_unset(arena, bytes), 0, bytes); }

void te_arena_free(te_arena *arena) {
    while (arena->blocks) {
        block *last = arena->blocks;
        arena->blocks = last->previous;
        free(last);
    }
}

// The pages of a large array's new half are not touched until they are needed.
void *te_arena_double(te_arena *arena, const void *items, int *capacity, size_t size) {
    int doubled = *capacity ? 2 * *capacity : 4;
    void *grown = take_unset(arena, (size_t)doubled * size);
    if (items) memcpy(grown, items, (size_t)*capacity * size);
    *capacity = doubled;
    return grown;
}

struct te_memo {
    UT_hash_handle hh;
    te_memo_slot slot;
    char key[];
};

te_memo_slot *te_memo_find(te_arena *arena, te_memo **memo, const void *key, size_t bytes) {
    unsigned hash = 0;
    te_memo *entry = nullptr;
    HASH_VALUE(key, bytes, hash);
    HASH_FIND_BYHASHVALUE(hh, *memo, key, bytes, hash, entry);
    if (!entry) {
        entry = te_arena_take(arena, sizeof *entry + bytes);
        memcpy(entry->key, key, bytes);
        HASH_ADD_KEYPTR_BYHASHVALUE(hh, *memo, entry->key, bytes, hash, entry);
    }
    return &entry->slot;
}
