#include "cache/plans.h"

#include "base/hash.h"

#include <utlist.h>

enum { MOST_PLANS = 1024, MOST_PLANS_OF_A_KEY = 32, MOST_BYTES = 64 << 20, MOST_LOADED_VARIANTS = 2048 };

typedef struct te_plan_key {
    te_cached_plan *plans;
    int mode;
    UT_hash_handle hh;
    char values[];
} plan_key;

static size_t key_size(const te_program *program) { return program->values.count * sizeof(te_value); }

static plan_key *find_key(const te_plan_cache *cache, const te_program *program) {
    plan_key *key = nullptr;
    HASH_FIND(hh, cache->keys[te_mode_number(program->mode)], program->values.items, key_size(program), key);
    return key;
}

static plan_key *add_key(te_plan_cache *cache, const te_program *program) {
    plan_key *key = te_calloc(1, sizeof *key + key_size(program));
    if (!key) return nullptr;
    key->mode = te_mode_number(program->mode);
    memcpy(key->values, program->values.items, key_size(program));
    HASH_ADD_KEYPTR(hh, cache->keys[key->mode], key->values, key_size(program), key);
    if (key->hh.tbl) return key;
    free(key);
    return nullptr;
}

static void put_first(te_plan_cache *cache, te_cached_plan *plan) {
    plan->sibling = plan->key->plans;
    plan->key->plans = plan;
    DL_APPEND(cache->by_use, plan);
}

static void unlink_plan(te_plan_cache *cache, te_cached_plan *plan) {
    LL_DELETE2(plan->key->plans, plan, sibling);
    DL_DELETE(cache->by_use, plan);
}

te_status te_plan_cache_find(te_plan_cache *cache, const te_program *program, te_number_list *sizes,
                             te_cached_plan **out) {
    const plan_key *key = find_key(cache, program);
    for (*out = key ? key->plans : nullptr; *out; *out = (*out)->sibling) {
        const te_schedule *schedule = &(*out)->schedule;
        if (!TE_RESERVE(*sizes, (size_t)schedule->tape.count)) return TE_ERR_MEMORY;
        if (!te_tape_replay(schedule->tape.items, schedule->tape.count, program->nodes.items, sizes->items)) continue;
        unlink_plan(cache, *out);
        put_first(cache, *out);
        break;
    }
    return TE_OK;
}

void te_cached_plan_release(te_plan_cache *cache, te_cached_plan *plan) {
    if (--plan->refs > 0) return;
    for (int i = 0; i < plan->kernel_count; i++) te_kernel_release(cache->kernels, plan->kernels[i]);
    free(plan);
}

static void evict(te_plan_cache *cache, te_cached_plan *plan) {
    plan_key *key = plan->key;
    unlink_plan(cache, plan);
    cache->count--;
    cache->bytes -= plan->bytes;
    te_cached_plan_release(cache, plan);
    if (key->plans) return;
    HASH_DEL(cache->keys[key->mode], key);
    free(key);
}

static void make_room(te_plan_cache *cache, const te_cached_plan *newest) {
    te_cached_plan *surplus = newest->key->plans;
    for (int i = 0; surplus && i < MOST_PLANS_OF_A_KEY; i++) surplus = surplus->sibling;
    if (surplus) evict(cache, surplus);
    while (cache->by_use != newest &&
           (cache->count > MOST_PLANS || cache->bytes > MOST_BYTES || cache->kernels->loaded > MOST_LOADED_VARIANTS))
        evict(cache, cache->by_use);
}

#define BYTES_OF(array) ((size_t)(array).count * sizeof *(array).items)

static void *move_to(char **next, const void *items, size_t bytes) {
    if (bytes) memcpy(*next, items, bytes);
    *next += bytes;
    return *next - bytes;
}

// A plan is one block: itself, its kernels, and the arrays of its schedule.
static te_cached_plan *copy_plan(te_plan_cache *cache, const te_planner *planner) {
    const te_schedule *schedule = &planner->schedule;
    size_t kernel_bytes = (size_t)planner->kernels.count * sizeof(const te_kernel *);
    size_t bytes = sizeof(te_cached_plan) + kernel_bytes + BYTES_OF(schedule->tape) + BYTES_OF(schedule->storages) +
                   BYTES_OF(schedule->steps) + BYTES_OF(schedule->words);
    te_cached_plan *plan = te_malloc(bytes);
    if (!plan) return nullptr;
    *plan = (te_cached_plan){*schedule, (void *)(plan + 1), .refs = 1, .bytes = bytes + key_size(planner->program)};
    char *next = (char *)(plan + 1) + kernel_bytes;
    plan->schedule.tape.items = move_to(&next, schedule->tape.items, BYTES_OF(schedule->tape));
    plan->schedule.storages.items = move_to(&next, schedule->storages.items, BYTES_OF(schedule->storages));
    plan->schedule.steps.items = move_to(&next, schedule->steps.items, BYTES_OF(schedule->steps));
    plan->schedule.words.items = move_to(&next, schedule->words.items, BYTES_OF(schedule->words));
    for (; plan->kernel_count < planner->kernels.count; plan->kernel_count++) {
        const te_packed_kernel *packed = planner->kernels.items[plan->kernel_count];
        if ((plan->kernels[plan->kernel_count] = te_kernel_acquire(cache->kernels, packed->bytes, packed->size)))
            continue;
        te_cached_plan_release(cache, plan);
        return nullptr;
    }
    return plan;
}

te_status te_plan_cache_add(te_plan_cache *cache, const te_planner *planner, te_number_list *sizes,
                            te_cached_plan **out) {
    if (!TE_RESERVE(*sizes, (size_t)planner->tape.values.count)) return TE_ERR_MEMORY;
    memcpy(sizes->items, planner->tape.values.items, BYTES_OF(planner->tape.values));
    te_cached_plan *plan = copy_plan(cache, planner);
    if (!plan) return TE_ERR_MEMORY;
    if (!(plan->key = find_key(cache, planner->program)) && !(plan->key = add_key(cache, planner->program))) {
        te_cached_plan_release(cache, plan);
        return TE_ERR_MEMORY;
    }
    put_first(cache, plan);
    cache->count++;
    cache->bytes += plan->bytes;
    make_room(cache, plan);
    *out = plan;
    return TE_OK;
}

void te_plan_cache_clear(te_plan_cache *cache) {
    while (cache->by_use) evict(cache, cache->by_use);
}
