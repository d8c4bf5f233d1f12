// The plan cache: schedules by the values of their programs. It is bounded, and forgets what was used longest ago.
#ifndef TE_CACHE_PLANS_H
#define TE_CACHE_PLANS_H

#include "cache/kernels.h"
#include "lower/planner.h"

typedef struct te_cached_plan {
    te_schedule schedule;
    const te_kernel **kernels;
    int kernel_count;
    size_t refs, bytes;
    struct te_plan_key *key;
    struct te_cached_plan *sibling;     // under the same key, and used earlier
    struct te_cached_plan *prev, *next; // among all, by use
} te_cached_plan;

typedef struct {
    te_kernel_cache *kernels;
    struct te_plan_key *keys[TE_MODES]; // by te_mode_number
    te_cached_plan *by_use;             // the least recent first
    size_t count, bytes;
} te_plan_cache;

typedef TE_LIST(int64_t) te_number_list;

// Finds a plan of `program` whose guards hold, and leaves the values of its tape in `sizes`; or gives NULL. The plan
// lives until the next is added, unless the caller adds to its `refs`.
te_status te_plan_cache_find(te_plan_cache *cache, const te_program *program, te_number_list *sizes,
                             te_cached_plan **out);

// Adds what the planner has made, and gives the same as te_plan_cache_find then would.
te_status te_plan_cache_add(te_plan_cache *cache, const te_planner *planner, te_number_list *sizes,
                            te_cached_plan **out);

void te_cached_plan_release(te_plan_cache *cache, te_cached_plan *plan);
void te_plan_cache_clear(te_plan_cache *cache);

#endif
