#include "faults/inject.h"

#include "base/error.h"

#include <stdatomic.h>

static atomic_int armed = -1;
static atomic_long successes_left;
static bool is_lasting;

void arm(fault kind, long successes, bool lasts) {
    successes_left = successes;
    is_lasting = lasts;
    armed = (int)kind;
}

bool disarm() {
    armed = -1;
    return successes_left < 0;
}

bool strikes(fault kind) {
    if (armed != (int)kind) return false;
    long left = successes_left--;
    return left == 0 || (left < 0 && is_lasting);
}

#define WRAP_ALLOCATOR(type, name, parameters, arguments)                                                              \
    type __real_##name parameters;                                                                                     \
    type __wrap_##name parameters {                                                                                    \
        return strikes(HOST_MEMORY) ? ((void)te_fail_memory(), (type)0) : __real_##name arguments;                     \
    }

WRAP_ALLOCATOR(void *, te_malloc, (size_t bytes), (bytes))
WRAP_ALLOCATOR(void *, te_calloc, (size_t count, size_t size), (count, size))
WRAP_ALLOCATOR(void *, te_aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes))
WRAP_ALLOCATOR(char *, te_strdup, (const char *text), (text))
WRAP_ALLOCATOR(bool, te_grow, (void *items, size_t *capacity, size_t needed, size_t size),
               (items, capacity, needed, size))

// A program of this suite opens devices of one kind only.
static te_device_ops real_ops;

static te_status allocate(te_device *device, size_t bytes, te_memory *out) {
    return strikes(DEVICE_MEMORY) ? te_fail(TE_ERR_MEMORY, "out of device memory")
                                  : real_ops.allocate(device, bytes, out);
}

void intercept(te_device *device) {
    static te_device_ops ops;
    ops = real_ops = *device->ops;
    ops.allocate = allocate;
    device->ops = &ops;
}

te_status __real_te_cpu_open(te_device **out);

te_status __wrap_te_cpu_open(te_device **out) {
    TE_TRY(__real_te_cpu_open(out));
    intercept(*out);
    return TE_OK;
}
