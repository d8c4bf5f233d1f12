#include "cache/kernels.h"

#include "base/hash.h"
#include "cache/build.h"

typedef struct {
    te_variant variant;
    te_code *code; // NULL while it is being built
} loaded_variant;

struct te_shared_kernel {
    te_kernel kernel; // first, so that it stands for the whole
    size_t refs;
    TE_LIST(loaded_variant) variants;
    UT_hash_handle hh;
    char bytes[];
};

void te_kernel_cache_open(te_kernel_cache *cache, te_device *device) {
    const char *only = getenv("TE_CACHE_ONLY");
    *cache = (te_kernel_cache){.device = device, .never_compiles = only && strcmp(only, "1") == 0};
    te_disk_open(&cache->disk, cache->never_compiles);
}

void te_kernel_cache_close(te_kernel_cache *cache) {
    te_disk_close(&cache->disk);
    te_text_free(&cache->toolchain);
    te_text_free(&cache->compiler);
}

const te_kernel *te_kernel_acquire(te_kernel_cache *cache, const void *bytes, size_t size) {
    te_shared_kernel *shared = nullptr;
    HASH_FIND(hh, cache->table, bytes, size, shared);
    if (!shared) {
        if (!(shared = te_calloc(1, sizeof *shared + size))) return nullptr;
        memcpy(shared->bytes, bytes, size);
        shared->kernel = te_kernel_unpack(shared->bytes);
        HASH_ADD_KEYPTR(hh, cache->table, shared->bytes, size, shared);
        if (!shared->hh.tbl) {
            free(shared);
            return nullptr;
        }
    }
    shared->refs++;
    return &shared->kernel;
}

void te_kernel_release(te_kernel_cache *cache, const te_kernel *kernel) {
    te_shared_kernel *shared = (te_shared_kernel *)kernel;
    if (--shared->refs > 0) return;
    for (size_t i = 0; i < shared->variants.count; i++)
        cache->device->ops->unload(cache->device, shared->variants.items[i].code);
    cache->loaded -= (int64_t)shared->variants.count;
    HASH_DEL(cache->table, shared);
    free(shared->variants.items);
    free(shared);
}

static loaded_variant *find_variant(const te_kernel *kernel, te_variant variant) {
    const te_shared_kernel *shared = (const te_shared_kernel *)kernel;
    for (size_t i = 0; i < shared->variants.count; i++)
        if (shared->variants.items[i].variant == variant) return &shared->variants.items[i];
    return nullptr;
}

// On the CPU, an opaque operator is a function of the program.
static bool needs_code(const te_kernel_cache *cache, const te_launch *launch) {
    return launch->kernel->kind != TE_KERNEL_OPAQUE || !cache->device->traits.is_host;
}

typedef TE_LIST(te_build) build_list;

static bool order_build(build_list *builds, const te_launch *launch) {
    te_shared_kernel *shared = (te_shared_kernel *)launch->kernel;
    return TE_RESERVE(*builds, builds->count + 1) &&
           TE_PUSH(shared->variants, (loaded_variant){.variant = launch->variant}) &&
           TE_PUSH(*builds, ((te_build){.kernel = launch->kernel, .variant = launch->variant}));
}

static void accept_build(te_kernel_cache *cache, const te_build *build) {
    te_shared_kernel *shared = (te_shared_kernel *)build->kernel;
    loaded_variant *variant = find_variant(build->kernel, build->variant);
    if (!build->code) {
        *variant = shared->variants.items[--shared->variants.count];
        return;
    }
    variant->code = build->code;
    cache->loaded++;
    cache->compiled += build->compiled_bytes > 0;
    cache->disk_hits += build->compiled_bytes == 0;
    te_disk_trim(&cache->disk, build->compiled_bytes);
}

static te_status build_missing(te_kernel_cache *cache, te_launch launches[], size_t count) {
    build_list builds = {};
    te_status status = TE_OK;
    for (size_t i = 0; i < count && status == TE_OK; i++)
        if (needs_code(cache, &launches[i]) && !find_variant(launches[i].kernel, launches[i].variant) &&
            !order_build(&builds, &launches[i]))
            status = TE_ERR_MEMORY;
    if (status == TE_OK) status = te_build_all(cache, builds.items, builds.count);
    for (size_t i = 0; i < builds.count; i++) accept_build(cache, &builds.items[i]);
    free(builds.items);
    for (size_t i = 0; i < count && status == TE_OK; i++)
        if (needs_code(cache, &launches[i]))
            launches[i].code = find_variant(launches[i].kernel, launches[i].variant)->code;
    return status;
}

te_status te_kernel_cache_equip(te_kernel_cache *cache, te_launch launches[], size_t count) {
    bool has_all = true;
    for (te_launch *launch = launches; launch < launches + count; launch++) {
        launch->variant = cache->device->ops->choose_variant(cache->device, launch);
        if (!needs_code(cache, launch)) continue;
        const loaded_variant *loaded = find_variant(launch->kernel, launch->variant);
        if (loaded)
            launch->code = loaded->code;
        else
            has_all = false;
    }
    return has_all ? TE_OK : build_missing(cache, launches, count);
}
