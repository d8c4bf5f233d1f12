// Pooled memory. A pool cuts *chunks*, each one allocation and one buffer, into *blocks*, and joins free neighbours.
#ifndef TE_BACKEND_VK_MEMORY_H
#define TE_BACKEND_VK_MEMORY_H

#include "backend_vk/queue.h"

// Small blocks have chunks of their own, so that they do not keep large ones from joining.
enum { TE_VK_SMALL_POOL, TE_VK_LARGE_POOL, TE_VK_HOST_POOL, TE_VK_POOLS };
enum { TE_VK_BINS = 256 };

typedef struct te_vk_pool te_vk_pool;
typedef struct te_vk_chunk te_vk_chunk;

typedef struct te_vk_block {
    te_vk_retiree retiree;
    VkBuffer buffer;
    uint64_t offset, bytes; // within the buffer
    uint64_t address;       // as shaders see it
    char *mapped;           // in the host pool
    te_vk_chunk *chunk;
    struct te_vk_block *before, *after; // in the chunk
    struct te_vk_block *next, **listed; // in its bin, and what points to it there; NULL unless it is free
} te_vk_block;

struct te_vk_pool {
    te_vk_block *bins[TE_VK_BINS]; // free blocks by size, four bins to a doubling
    te_vk_chunk *chunks;
    uint64_t bytes; // of all chunks
};

// Device memory, which may be given back while submitted work uses it.
te_status te_vk_take_block(te_vk_gpu *gpu, size_t bytes, te_vk_block **out);

// Mapped, coherent host memory. While submitted work uses it, it must be retired instead.
te_status te_vk_take_host_block(te_vk_gpu *gpu, size_t bytes, te_vk_block **out);
void te_vk_retire_block(te_vk_gpu *gpu, te_vk_block *block);

// Does nothing with NULL.
void te_vk_give_block(te_vk_block *block);

// Waits for all work, and returns the chunks that are wholly free to the driver.
void te_vk_trim(te_vk_gpu *gpu);

// Frees all chunks, once nothing runs any more.
void te_vk_close_pools(te_vk_gpu *gpu);

#endif
