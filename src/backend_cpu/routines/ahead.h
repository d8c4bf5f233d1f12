// Prefetching what a product will read next, bit by bit as its register tiles run.
#ifndef TE_BACKEND_CPU_ROUTINES_AHEAD_H
#define TE_BACKEND_CPU_ROUTINES_AHEAD_H

#include "backend_cpu/routines/vectors.h"
#include "base/integer.h"

// A longer burst of prefetches would wait for memory with the multipliers idle.
enum { CACHE_LINE = 64, LONGEST_BURST = 8, MOST_WANTED = 256, LINES_AT_ONCE = 8 };

// Cache lines for a tile to ask for as it runs: `pace`, 1 or 2, in each of its first `steps` of depth.
typedef struct {
    int64_t steps, pace;
    const char *lines[MOST_WANTED + LINES_AT_ONCE];
} wish_list;

typedef struct {
    te_region left; // what has not been asked for, but for `at` bytes of its first run
    int64_t at, lines_per_tile;
} prefetcher;

INLINE void ask_for(const char *line) { __builtin_prefetch(line, 0, 2); }

INLINE prefetcher spread_over(const te_region *region, int64_t tile_count) {
    if (region->runs <= 0) return (prefetcher){.lines_per_tile = 0};
    te_region all = *region;
    if (all.run_bytes == all.stride_bytes) all = (te_region){all.data, 1, all.runs * all.run_bytes, 0};
    return (prefetcher){all, 0, all.runs * (all.run_bytes / CACHE_LINE + 2) / tile_count + 1};
}

// It may write up to LINES_AT_ONCE more.
INLINE void list_run(const char **list, const char *first, int64_t count) {
    typedef intptr_t addresses __attribute__((vector_size(LINES_AT_ONCE * sizeof(intptr_t)), aligned(1), may_alias));
    for (int64_t i = 0; i < count; i += LINES_AT_ONCE)
        *(addresses *)(list + i) =
            (addresses){0, 1, 2, 3, 4, 5, 6, 7} * CACHE_LINE + (intptr_t)(first + i * CACHE_LINE);
}

// Adds a tile's share to `count` lines, and returns how many there are then. What finds no room is asked for at once.
INLINE int64_t list_share(prefetcher *ahead, const char **list, int64_t count, int64_t room) {
    te_region *left = &ahead->left;
    for (int64_t lines = ahead->lines_per_tile; lines > 0 && left->runs > 0;) {
        const char *first = left->data + ahead->at;
        int64_t end = left->run_bytes + ((intptr_t)left->data & (CACHE_LINE - 1));
        int64_t taken = te_min64(lines, te_divide_up(end - ahead->at, CACHE_LINE));
        int64_t listed = te_min64(taken, room - count);
        list_run(list + count, first, listed);
        for (int64_t i = listed; i < taken; i++) ask_for(first + i * CACHE_LINE);
        count += listed;
        lines -= taken;
        if ((ahead->at += taken * CACHE_LINE) < end) break;
        ahead->at = 0;
        left->data += left->stride_bytes;
        left->runs--;
    }
    return count;
}

INLINE void ask_for_share(prefetcher *ahead) {
    const char *unused[LINES_AT_ONCE];
    list_share(ahead, unused, 0, 0);
}

// Deals out the next tile's share of two regions, over up to `depth` steps.
INLINE void make_wishes(wish_list *wanted, prefetcher ahead[2], int64_t depth) {
    bool is_burst = ahead[0].lines_per_tile + ahead[1].lines_per_tile <= LONGEST_BURST;
    int64_t room = is_burst ? 0 : te_min64(2 * depth, MOST_WANTED);
    int64_t count = list_share(&ahead[1], wanted->lines, list_share(&ahead[0], wanted->lines, 0, room), room);
    wanted->pace = count > depth ? 2 : 1;
    wanted->steps = count > depth ? count / 2 : count;
    if (wanted->steps * wanted->pace < count) ask_for(wanted->lines[count - 1]);
}

#endif
