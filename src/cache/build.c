#include "cache/build.h"

#include "base/alloc.h"
#include "base/integer.h"
#include "cache/crew.h"
#include "kernel/custom.h"

#include <stdlib.h>

enum { SMALL_BATCH = 1 << 16, LARGE_BATCH = 1 << 18 }; // bytes of source

typedef struct {
    te_build *build;
    te_text source;
    te_disk_key key;
    int family;
    int batch_size; // of the orders from this one on that are compiled together; 0 within a batch
} order;

typedef struct {
    const te_kernel_cache *cache;
    order *orders;
} workshop;

// Says where it looked and for what, since a cache that was made for another target looks merely empty.
static te_status refuse_to_compile(const te_kernel_cache *cache, const te_build *build) {
    te_text setup = {};
    cache->device->ops->describe(cache->device, &setup);
    te_text_print(&setup, ", ");
    te_disk_describe(&cache->disk, &setup);
    te_error_set(TE_ERR_COMPILE,
                 "a %s kernel is not in the cache, and TE_CACHE_ONLY=1 forbids compiling it. Warm the cache with the "
                 "same program, sizes and TE_CPU_ISA, and let no other user write its files. This is %s",
                 te_kernel_kind_name(build->kernel->kind), te_text_string(&setup));
    te_text_free(&setup);
    return TE_ERR_COMPILE;
}

static void blame_operators(const te_kernel *kernel) {
    for (int i = 0; i < kernel->instr_count; i++)
        if (te_kernel_introduces_snippet(kernel, i) || (i == 0 && kernel->kind == TE_KERNEL_OPAQUE))
            te_blame(te_operator_of(&kernel->instrs[i])->definition.name, TE_ERR_COMPILE);
}

static te_status load(const te_kernel_cache *cache, te_build *build, const te_text *binary) {
    te_status status = cache->device->ops->load(cache->device, build->kernel, build->variant, binary, &build->code);
    if (status != TE_OK) build->code = nullptr;
    return status;
}

// An entry that does not load is a miss.
static te_status fetch(void *work, size_t index) {
    const workshop *shop = work;
    const te_kernel_cache *cache = shop->cache;
    order *wanted = &shop->orders[index];
    te_device *device = cache->device;
    te_build *build = wanted->build;
    device->ops->emit(device, build->kernel, build->variant, &wanted->source);
    TE_TRY(te_text_status(&wanted->source));
    wanted->key = te_disk_key_of(&cache->disk, &cache->toolchain, &cache->compiler, &wanted->source);
    wanted->family = device->ops->family ? device->ops->family(device, build->kernel) : 0;
    te_text binary = {};
    te_status status = te_disk_read(&cache->disk, wanted->key, &binary) ? load(cache, build, &binary) : TE_OK;
    te_text_free(&binary);
    return status == TE_ERR_MEMORY ? status : TE_OK;
}

static te_status compile_batch(const te_kernel_cache *cache, const order batch[], te_text binaries[]) {
    te_device *device = cache->device;
    if (cache->never_compiles) return refuse_to_compile(cache, batch->build);
    if (batch->batch_size == 1) return device->ops->compile(device, te_text_string(&batch->source), binaries);
    te_kernel_variant members[TE_MOST_COMPILED_TOGETHER];
    for (int i = 0; i < batch->batch_size; i++)
        members[i] = (te_kernel_variant){batch[i].build->kernel, batch[i].build->variant};
    return device->ops->compile_together(device, members, batch->batch_size, binaries);
}

static te_status deliver(const te_kernel_cache *cache, const order *done, const te_text *binary) {
    TE_TRY(te_text_status(binary));
    TE_TRY(load(cache, done->build, binary));
    te_disk_write(&cache->disk, done->key, binary);
    done->build->compiled_bytes = binary->length;
    return TE_OK;
}

static te_status compile_and_deliver(void *work, size_t index) {
    const workshop *shop = work;
    const order *batch = &shop->orders[index];
    if (batch->batch_size == 0) return TE_OK;
    te_text binaries[TE_MOST_COMPILED_TOGETHER] = {};
    te_status status = compile_batch(shop->cache, batch, binaries);
    for (int i = 0; i < batch->batch_size; i++) {
        if (status == TE_OK) status = deliver(shop->cache, &batch[i], &binaries[i]);
        te_text_free(&binaries[i]);
    }
    if (status == TE_ERR_COMPILE) blame_operators(batch->build->kernel);
    return status;
}

static int compare(size_t a, size_t b) { return (a > b) - (a < b); }

static bool contracts(const order *wanted) { return wanted->build->kernel->kind == TE_KERNEL_CONTRACT; }

// What is missing comes first, by family. Contractions have the most in common, and are short. A long kernel that
// started last would leave the other threads idle.
static int in_order_of_compiling(const void *first, const void *second) {
    const order *a = first, *b = second;
    int rank = compare(a->build->code != nullptr, b->build->code != nullptr);
    if (!rank) rank = compare((size_t)a->family, (size_t)b->family);
    if (!rank) rank = compare(contracts(a), contracts(b));
    return rank ? rank : compare(b->source.length, a->source.length);
}

// Takes orders until their sources have `share` bytes, and returns how many they have.
static int64_t fill_batch(order *batch, const order *end, int64_t share) {
    int64_t bytes = (int64_t)batch->source.length;
    batch->batch_size = 1;
    for (const order *next = batch + 1; next < end && batch->family && next->family == batch->family; next++) {
        if (bytes >= share || batch->batch_size == TE_MOST_COMPILED_TOGETHER) break;
        bytes += (int64_t)next->source.length;
        batch->batch_size++;
    }
    return bytes;
}

// Batches shrink with what is left, so that the threads end together.
static void form_batches(order orders[], size_t count, int64_t threads) {
    int64_t left = 0;
    for (size_t i = 0; i < count; i++) left += (int64_t)orders[i].source.length;
    int64_t smallest = te_min64(left / threads, SMALL_BATCH) * 3 / 4;
    for (order *batch = orders; batch < orders + count; batch += batch->batch_size) {
        int64_t share = te_min64(left / threads * 3 / 4, LARGE_BATCH);
        left -= fill_batch(batch, orders + count, te_max64(share, smallest));
    }
}

static te_status compile_missing(const te_kernel_cache *cache, order orders[], size_t count) {
    qsort(orders, count, sizeof *orders, in_order_of_compiling);
    while (count > 0 && orders[count - 1].build->code) count--;
    if (count == 0) return TE_OK;
    form_batches(orders, count, (int64_t)te_crew_size(count));
    return te_crew_run(count, compile_and_deliver, &(workshop){cache, orders});
}

static te_status learn_toolchain(te_kernel_cache *cache) {
    te_device *device = cache->device;
    if (cache->toolchain.length > 0) return TE_OK;
    device->ops->toolchain(device, &cache->toolchain);
    if (device->ops->compiler) device->ops->compiler(device, &cache->compiler);
    if (!cache->toolchain.failed && !cache->compiler.failed) return TE_OK;
    te_text_free(&cache->toolchain);
    te_text_free(&cache->compiler);
    return te_fail_memory();
}

te_status te_build_all(te_kernel_cache *cache, te_build builds[], size_t count) {
    TE_TRY(learn_toolchain(cache));
    order *orders = te_calloc(count, sizeof *orders);
    if (!orders) return TE_ERR_MEMORY;
    for (size_t i = 0; i < count; i++) orders[i].build = &builds[i];
    te_status status = te_crew_run(count, fetch, &(workshop){cache, orders});
    if (status == TE_OK) status = compile_missing(cache, orders, count);
    for (size_t i = 0; i < count; i++) te_text_free(&orders[i].source);
    free(orders);
    return status;
}
