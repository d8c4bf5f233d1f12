// Steps of a pass over all the terms or groups. A large program's outgrow the caches, so each step asks for one that
// comes a little later in `direction`, which is -1 or 1.
#ifndef TE_LOWER_PASS_H
#define TE_LOWER_PASS_H

#include "lower/planner.h"

static inline void te_prefetch_bytes(const void *start, size_t bytes) {
    enum { LINE_BYTES = 64 };
    for (uintptr_t at = (uintptr_t)start; at < (uintptr_t)start + bytes; at += LINE_BYTES)
        __builtin_prefetch((const void *)at); // NOLINT(performance-no-int-to-ptr): any address
}

static inline te_term *te_term_in_pass(const te_planner *planner, int index, int direction) {
    enum { TERMS_AHEAD = 8 };
    int later = index + TERMS_AHEAD * direction;
    if (later >= 0 && later < planner->terms.count) te_prefetch_bytes(planner->terms.items[later], sizeof(te_term));
    return planner->terms.items[index];
}

// Its first uses and their indices were mostly made right after it.
static inline te_group *te_group_in_pass(const te_planner *planner, int index, int direction) {
    enum { GROUPS_AHEAD = 2, USUAL_BYTES = 2560 };
    int later = index + GROUPS_AHEAD * direction;
    if (later >= 0 && later < planner->groups.count) te_prefetch_bytes(planner->groups.items[later], USUAL_BYTES);
    return planner->groups.items[index];
}

#endif
