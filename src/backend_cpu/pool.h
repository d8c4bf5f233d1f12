// Host memory for tensors, recycled by size class.
#ifndef TE_BACKEND_CPU_POOL_H
#define TE_BACKEND_CPU_POOL_H

#include "kernel/device.h"

enum { TE_SIZE_CLASSES = 4 * 64 };

typedef struct te_idle_block te_idle_block;

// Empty when zeroed, but for the two settings.
typedef struct {
    size_t idle_limit;
    bool poisons;
    size_t live_bytes, peak_bytes, idle_bytes;
    unsigned large_blocks_made;
    te_idle_block *idle[TE_SIZE_CLASSES];
} te_cpu_pool;

te_status te_cpu_pool_take(te_cpu_pool *pool, size_t bytes, te_memory *out);
void te_cpu_pool_give(te_cpu_pool *pool, const te_memory *memory);

// Frees idle blocks, largest first, until at most `bytes` are idle.
void te_cpu_pool_trim(te_cpu_pool *pool, size_t bytes);

#endif
