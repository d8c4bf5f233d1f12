// The kernels that plans share, and their loaded variants.
#ifndef TE_CACHE_KERNELS_H
#define TE_CACHE_KERNELS_H

#include "cache/disk.h"
#include "kernel/device.h"

typedef struct te_shared_kernel te_shared_kernel;

typedef struct {
    te_device *device;
    te_shared_kernel *table;
    te_disk disk;
    te_text toolchain, compiler;
    bool never_compiles;
    int64_t loaded, compiled, disk_hits; // variants
} te_kernel_cache;

void te_kernel_cache_open(te_kernel_cache *cache, te_device *device);

// Every kernel must have been released.
void te_kernel_cache_close(te_kernel_cache *cache);

// A counted copy of a packed kernel, or NULL when out of memory.
const te_kernel *te_kernel_acquire(te_kernel_cache *cache, const void *bytes, size_t size);
void te_kernel_release(te_kernel_cache *cache, const te_kernel *kernel);

// Gives each launch, whose kernel came from te_kernel_acquire, its variant and its code. What is not loaded yet is read
// from disk or compiled, in parallel.
te_status te_kernel_cache_equip(te_kernel_cache *cache, te_launch launches[], size_t count);

#endif
