// Memory for one planning, freed all at once. When it runs out, control jumps to `out_of_memory`, so that the planner
// has no error paths.
#ifndef TE_LOWER_ARENA_H
#define TE_LOWER_ARENA_H

#include <setjmp.h>
#include <stddef.h>

typedef struct {
    struct te_arena_block *blocks;
    char *next;
    size_t left, total;
    jmp_buf out_of_memory;
} te_arena;

// Zeroed memory.
void *te_arena_take(te_arena *arena, size_t bytes);
void te_arena_free(te_arena *arena);

#define TE_NEW_ARRAY(arena, type, count) ((type *)te_arena_take(arena, sizeof(type) * (size_t)(count)))
#define TE_NEW(arena, type) TE_NEW_ARRAY(arena, type, 1)

// A growing array in an arena, empty when zeroed.
#define TE_ARRAY(type)                                                                                                 \
    struct {                                                                                                           \
        typeof(type) *items;                                                                                           \
        int count, capacity;                                                                                           \
    }
#define TE_APPEND(arena, array, ...)                                                                                   \
    do {                                                                                                               \
        typeof(*(array).items) appended = __VA_ARGS__;                                                                 \
        if ((array).count == (array).capacity)                                                                         \
            (array).items = te_arena_double(arena, (array).items, &(array).capacity, sizeof(typeof(appended)));        \
        (array).items[(array).count++] = appended;                                                                     \
    } while (0)
void *te_arena_double(te_arena *arena, const void *items, int *capacity, size_t size);

// A table from bytes to a pointer or a number, empty when NULL.
typedef struct te_memo te_memo;
typedef union {
    void *pointer;
    int number;
} te_memo_slot;

// The slot for a key, which is copied. A new slot is zero.
te_memo_slot *te_memo_find(te_arena *arena, te_memo **memo, const void *key, size_t bytes);

#endif
