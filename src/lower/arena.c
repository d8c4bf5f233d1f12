#include "lower/arena.h"

#define uthash_malloc(bytes) te_arena_take(arena, bytes)
#define uthash_free(memory, bytes) ((void)0)
#include "base/hash.h"

enum { ALIGNMENT = 8, SMALLEST_BLOCK = 1 << 15, LARGEST_BLOCK = 1 << 20 };

typedef struct te_arena_block {
    struct te_arena_block *previous;
    char memory[];
} block;

static char *add_block(te_arena *arena, size_t bytes) {
    block *added = te_calloc(1, sizeof *added + bytes);
    if (!added) longjmp(arena->out_of_memory, 1);
    added->previous = arena->blocks;
    arena->blocks = added;
    arena->total += bytes;
    return added->memory;
}

void *te_arena_take(te_arena *arena, size_t bytes) {
    bytes = (bytes / ALIGNMENT + (bytes % ALIGNMENT || !bytes)) * ALIGNMENT;
    if (bytes > arena->left) {
        if (bytes > SMALLEST_BLOCK) return add_block(arena, bytes);
        size_t size = arena->total < LARGEST_BLOCK ? arena->total + SMALLEST_BLOCK : LARGEST_BLOCK;
        arena->next = add_block(arena, size);
        arena->left = size;
    }
    arena->left -= bytes;
    arena->next += bytes;
    return arena->next - bytes;
}

void te_arena_free(te_arena *arena) {
    while (arena->blocks) {
        block *last = arena->blocks;
        arena->blocks = last->previous;
        free(last);
    }
}

void *te_arena_double(te_arena *arena, const void *items, int *capacity, size_t size) {
    int doubled = *capacity ? 2 * *capacity : 4;
    void *grown = te_arena_take(arena, (size_t)doubled * size);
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
    te_memo *entry = NULL;
    HASH_VALUE(key, bytes, hash);
    HASH_FIND_BYHASHVALUE(hh, *memo, key, bytes, hash, entry);
    if (!entry) {
        entry = te_arena_take(arena, sizeof *entry + bytes);
        memcpy(entry->key, key, bytes);
        HASH_ADD_KEYPTR_BYHASHVALUE(hh, *memo, entry->key, bytes, hash, entry);
    }
    return &entry->slot;
}
