#include "cache/build.h"

#include "base/float_state.h"
#include "kernel/custom.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

// Compilers that run in process recurse deeply.
enum { MOST_THREADS = 16, STACK_BYTES = 8 << 20 };

typedef struct {
    const te_kernel_cache *cache;
    te_build *builds;
    size_t count;
    atomic_size_t next;
    atomic_int failure; // the first te_status that was not TE_OK
    char message[TE_MESSAGE_BYTES];
} workshop;

// Says where it looked and for what, since a cache that was made for another target looks merely empty.
static te_status refuse_to_compile(const te_kernel_cache *cache, const te_build *build) {
    te_text setup = {0};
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

static te_status compile(const te_kernel_cache *cache, te_build *build, const te_text *source, te_disk_key key) {
    te_device *device = cache->device;
    if (cache->never_compiles) return refuse_to_compile(cache, build);
    te_text binary = {0};
    te_status status = device->ops->compile(device, te_text_string(source), &binary);
    if (status == TE_OK) status = te_text_status(&binary);
    if (status == TE_OK) status = device->ops->load(device, build->kernel, build->variant, &binary, &build->code);
    if (status == TE_OK) te_disk_write(&cache->disk, key, &binary);
    build->compiled_bytes = binary.length;
    te_text_free(&binary);
    return status;
}

static te_status fetch_or_compile(const te_kernel_cache *cache, te_build *build, const te_text *source) {
    te_device *device = cache->device;
    te_disk_key key = te_disk_key_of(&cache->disk, &cache->toolchain, &cache->compiler, source);
    te_text binary = {0};
    te_status status = TE_ERR_COMPILE;
    if (te_disk_read(&cache->disk, key, &binary))
        status = device->ops->load(device, build->kernel, build->variant, &binary, &build->code);
    te_text_free(&binary);
    return status == TE_OK || status == TE_ERR_MEMORY ? status : compile(cache, build, source, key);
}

static void blame_operators(const te_kernel *kernel) {
    for (int i = 0; i < kernel->instr_count; i++)
        if (te_kernel_introduces_snippet(kernel, i) || (i == 0 && kernel->kind == TE_KERNEL_OPAQUE))
            te_blame(te_operator_of(&kernel->instrs[i])->definition.name, TE_ERR_COMPILE);
}

static te_status build_one(const te_kernel_cache *cache, te_build *build) {
    te_text source = {0};
    cache->device->ops->emit(cache->device, build->kernel, build->variant, &source);
    te_status status = te_text_status(&source);
    if (status == TE_OK) status = fetch_or_compile(cache, build, &source);
    if (status != TE_OK) build->code = NULL;
    if (status == TE_ERR_COMPILE) blame_operators(build->kernel);
    te_text_free(&source);
    return status;
}

// A thread inherits its floating-point state, in which a compiler that runs in process would fold constants.
static void *work(void *argument) {
    workshop *shop = argument;
    TE_DEFAULT_FLOAT_ENVIRONMENT;
    for (size_t i = shop->next++; i < shop->count && shop->failure == TE_OK; i = shop->next++) {
        te_status status = build_one(shop->cache, &shop->builds[i]);
        int none = TE_OK;
        if (status != TE_OK && atomic_compare_exchange_strong(&shop->failure, &none, (int)status))
            (void)snprintf(shop->message, sizeof shop->message, "%s", te_last_error());
    }
    return NULL;
}

static size_t processor_count(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
}

// Starts as many as it can. They take none of the host's signals.
static size_t start_workers(workshop *shop, pthread_t threads[], size_t wanted) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) return 0;
    (void)pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    size_t started = 0;
    while (started < wanted && pthread_create(&threads[started], &attributes, work, shop) == 0) started++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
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

// A long kernel that started last would leave the other threads idle.
static int longest_first(const void *a, const void *b) {
    return ((const te_build *)b)->kernel->instr_count - ((const te_build *)a)->kernel->instr_count;
}

// The caller only waits, since its own stack may be small.
te_status te_build_all(te_kernel_cache *cache, te_build builds[], size_t count) {
    TE_TRY(learn_toolchain(cache));
    if (count > 1) qsort(builds, count, sizeof *builds, longest_first);
    workshop shop = {.cache = cache, .builds = builds, .count = count};
    size_t wanted = processor_count();
    if (wanted > count) wanted = count;
    pthread_t threads[MOST_THREADS];
    size_t started = start_workers(&shop, threads, wanted < MOST_THREADS ? wanted : MOST_THREADS);
    if (started == 0) work(&shop);
    while (started > 0) pthread_join(threads[--started], NULL);
    te_status failure = (te_status)shop.failure;
    return failure == TE_OK ? TE_OK : te_fail(failure, "%s", shop.message);
}
