#include "backend_vk/gpu.h"

constexpr uint64_t MIB = UINT64_C(1) << 20;
constexpr uint32_t POISON = 0xffffffffU; // NaN in every float type

enum { GRAIN = 256, SEARCHED_PER_BIN = 16 };

// A new chunk is as large as its pool so far, within these bounds, unless the block is larger still.
static const struct {
    uint64_t least, most;
} chunk_bytes[TE_VK_POOLS] = {[TE_VK_SMALL_POOL] = {4 * MIB, 32 * MIB},
                              [TE_VK_LARGE_POOL] = {32 * MIB, 256 * MIB},
                              [TE_VK_HOST_POOL] = {4 * MIB, 32 * MIB}};

struct te_vk_chunk {
    te_vk_retiree retiree;
    te_vk_chunk *next;
    te_vk_pool *pool;
    te_vk_block *first;
    VkBuffer buffer;
    VkDeviceMemory memory;
    uint64_t bytes;
};

static uint64_t round_up(uint64_t bytes, uint64_t grain) { return (bytes + grain - 1) / grain * grain; }

static int bin_of(uint64_t bytes) {
    int top = te_floor_log2(bytes);
    return 4 * top + (int)(bytes >> (top - 2) & 3);
}

static void list_block(te_vk_block *block) {
    te_vk_block **bin = &block->chunk->pool->bins[bin_of(block->bytes)];
    block->next = *bin;
    block->listed = bin;
    if (*bin) (*bin)->listed = &block->next;
    *bin = block;
}

static void unlist_block(te_vk_block *block) {
    *block->listed = block->next;
    if (block->next) block->next->listed = block->listed;
    block->listed = nullptr;
}

static te_vk_block *find_free_block(te_vk_pool *pool, uint64_t bytes) {
    for (int bin = bin_of(bytes); bin < TE_VK_BINS; bin++) {
        te_vk_block *block = pool->bins[bin];
        for (int tried = 0; block && tried < SEARCHED_PER_BIN; tried++, block = block->next)
            if (block->bytes >= bytes) return block;
    }
    return nullptr;
}

// Frees what the block has beyond `bytes`.
static te_status cut_block(te_vk_block *block, uint64_t bytes) {
    if (block->bytes == bytes) return TE_OK;
    te_vk_block *rest = te_malloc(sizeof *rest);
    if (!rest) return TE_ERR_MEMORY;
    *rest = *block;
    rest->offset += bytes;
    rest->address += bytes;
    rest->bytes -= bytes;
    if (rest->mapped) rest->mapped += bytes;
    rest->before = block;
    if (rest->after) rest->after->before = rest;
    block->after = rest;
    block->bytes = bytes;
    list_block(rest);
    return TE_OK;
}

static void absorb_next(te_vk_block *block) {
    te_vk_block *next = block->after;
    block->bytes += next->bytes;
    block->after = next->after;
    if (block->after) block->after->before = block;
    free(next);
}

void te_vk_give_block(te_vk_block *block) {
    if (!block) return;
    if (block->after && block->after->listed) {
        unlist_block(block->after);
        absorb_next(block);
    }
    if (block->before && block->before->listed) {
        block = block->before;
        unlist_block(block);
        absorb_next(block);
    }
    list_block(block);
}

static void give_retired_block(te_vk_gpu *, te_vk_retiree *block) { te_vk_give_block((te_vk_block *)block); }

void te_vk_retire_block(te_vk_gpu *gpu, te_vk_block *block) { te_vk_retire(gpu, &block->retiree, give_retired_block); }

static void destroy_chunk(te_vk_gpu *gpu, te_vk_retiree *retiree) {
    te_vk_chunk *chunk = (te_vk_chunk *)retiree;
    if (!te_vk_is_forked()) {
        gpu->vk.DestroyBuffer(gpu->device, chunk->buffer, nullptr);
        gpu->vk.FreeMemory(gpu->device, chunk->memory, nullptr);
    }
    for (te_vk_block *block = chunk->first, *after; block; block = after) {
        after = block->after;
        free(block);
    }
    free(chunk);
}

static void retire_idle_chunks(te_vk_gpu *gpu, te_vk_pool *pool) {
    for (te_vk_chunk **link = &pool->chunks; *link;) {
        te_vk_chunk *chunk = *link;
        if (!chunk->first->listed || chunk->first->after) {
            link = &chunk->next;
            continue;
        }
        unlist_block(chunk->first);
        *link = chunk->next;
        pool->bytes -= chunk->bytes;
        te_vk_retire(gpu, &chunk->retiree, destroy_chunk);
    }
}

// Drivers list their memory types from the best down.
static int find_memory_type(const te_vk_gpu *gpu, uint32_t allowed, VkMemoryPropertyFlags wanted) {
    for (int i = 0; i < (int)gpu->adapter.memory.memoryTypeCount; i++)
        if (te_has_bit(allowed, i) && (gpu->adapter.memory.memoryTypes[i].propertyFlags & wanted) == wanted) return i;
    return -1;
}

static int choose_memory_type(const te_vk_gpu *gpu, uint32_t allowed, bool on_host) {
    if (!on_host) return find_memory_type(gpu, allowed, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    VkMemoryPropertyFlags coherent = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    int cached = find_memory_type(gpu, allowed, coherent | VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
    return cached >= 0 ? cached : find_memory_type(gpu, allowed, coherent);
}

static VkResult create_buffer(const te_vk_gpu *gpu, te_vk_chunk *chunk) {
    if (chunk->bytes > gpu->adapter.properties13.maxBufferSize) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = chunk->bytes,
                               .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                                        VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer buffer;
    VkResult result = gpu->vk.CreateBuffer(gpu->device, &info, nullptr, &buffer);
    if (result == VK_SUCCESS) chunk->buffer = buffer;
    return result;
}

static VkResult back_buffer(const te_vk_gpu *gpu, te_vk_chunk *chunk, bool on_host) {
    const VkPhysicalDeviceMemoryProperties *types = &gpu->adapter.memory;
    VkMemoryRequirements needs;
    gpu->vk.GetBufferMemoryRequirements(gpu->device, chunk->buffer, &needs);
    int type = choose_memory_type(gpu, needs.memoryTypeBits, on_host);
    if (type < 0 || needs.size > types->memoryHeaps[types->memoryTypes[type].heapIndex].size)
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    VkMemoryAllocateFlagsInfo flags = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                       .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, needs.size, (uint32_t)type};
    VkDeviceMemory memory;
    VkResult result = gpu->vk.AllocateMemory(gpu->device, &info, nullptr, &memory);
    if (result != VK_SUCCESS) return result;
    chunk->memory = memory;
    return gpu->vk.BindBufferMemory(gpu->device, chunk->buffer, memory, 0);
}

// Makes the chunk's one block, of which an aligned part is used: a software device may align its memory loosely.
static VkResult fill_chunk(const te_vk_gpu *gpu, te_vk_chunk *chunk, bool on_host) {
    VkResult result = create_buffer(gpu, chunk);
    if (result == VK_SUCCESS) result = back_buffer(gpu, chunk, on_host);
    void *mapped = nullptr;
    if (result == VK_SUCCESS && on_host)
        result = gpu->vk.MapMemory(gpu->device, chunk->memory, 0, VK_WHOLE_SIZE, 0, &mapped);
    if (result != VK_SUCCESS) return result;
    VkBufferDeviceAddressInfo info = {VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, .buffer = chunk->buffer};
    uint64_t address = gpu->vk.GetBufferDeviceAddress(gpu->device, &info), skipped = round_up(address, GRAIN) - address;
    *chunk->first = (te_vk_block){.buffer = chunk->buffer,
                                  .offset = skipped,
                                  .bytes = chunk->bytes - GRAIN,
                                  .address = address + skipped,
                                  .mapped = mapped ? (char *)mapped + skipped : nullptr,
                                  .chunk = chunk};
    return VK_SUCCESS;
}

static te_status add_chunk(te_vk_gpu *gpu, int kind, uint64_t bytes, te_vk_block **out) {
    te_vk_pool *pool = &gpu->pools[kind];
    te_vk_chunk *chunk = te_calloc(1, sizeof *chunk);
    if (!chunk) return TE_ERR_MEMORY;
    *chunk = (te_vk_chunk){.next = pool->chunks, .pool = pool, .bytes = bytes + GRAIN};
    chunk->first = te_calloc(1, sizeof *chunk->first);
    te_status status = TE_ERR_MEMORY;
    if (chunk->first) status = te_vk_status(fill_chunk(gpu, chunk, kind == TE_VK_HOST_POOL), "allocating");
    if (status != TE_OK) {
        bool was_asked = chunk->first != nullptr;
        destroy_chunk(gpu, &chunk->retiree);
        return was_asked ? te_fail(status, "%s %llu bytes", te_last_error(), (unsigned long long)bytes) : status;
    }
    pool->chunks = chunk;
    pool->bytes += chunk->bytes;
    *out = chunk->first;
    return TE_OK;
}

// Idle chunks have just proved too small, so the new one replaces them.
static te_status grow(te_vk_gpu *gpu, int kind, uint64_t bytes, te_vk_block **out) {
    te_vk_pool *pool = &gpu->pools[kind];
    uint64_t usual = pool->bytes / MIB * MIB;
    if (usual < chunk_bytes[kind].least) usual = chunk_bytes[kind].least;
    if (usual > chunk_bytes[kind].most) usual = chunk_bytes[kind].most;
    retire_idle_chunks(gpu, pool);
    te_vk_collect(gpu);
    te_status status = add_chunk(gpu, kind, bytes > usual ? bytes : usual, out);
    if (status != TE_ERR_MEMORY) return status;
    te_vk_trim(gpu);
    return add_chunk(gpu, kind, bytes, out);
}

static te_status take(te_vk_gpu *gpu, int kind, size_t asked, te_vk_block **out) {
    TE_TRY(te_vk_check(gpu));
    if (asked > INT64_MAX / 2) return te_fail(TE_ERR_MEMORY, "out of device memory while allocating %zu bytes", asked);
    uint64_t bytes = round_up(asked ? asked : 1, GRAIN);
    te_vk_block *block = find_free_block(&gpu->pools[kind], bytes);
    if (block)
        unlist_block(block);
    else
        TE_TRY(grow(gpu, kind, bytes, &block));
    te_status status = cut_block(block, bytes);
    if (status == TE_OK)
        *out = block;
    else
        list_block(block);
    return status;
}

te_status te_vk_take_block(te_vk_gpu *gpu, size_t bytes, te_vk_block **out) {
    te_vk_block *block;
    TE_TRY(take(gpu, bytes <= MIB ? TE_VK_SMALL_POOL : TE_VK_LARGE_POOL, bytes, &block));
    if (gpu->poisons) {
        VkCommandBuffer commands;
        te_status status = te_vk_commands(gpu, &commands);
        if (status != TE_OK) {
            te_vk_give_block(block);
            return status;
        }
        gpu->vk.CmdFillBuffer(commands, block->buffer, block->offset, block->bytes, POISON);
    }
    *out = block;
    return TE_OK;
}

te_status te_vk_take_host_block(te_vk_gpu *gpu, size_t bytes, te_vk_block **out) {
    te_vk_collect(gpu);
    return take(gpu, TE_VK_HOST_POOL, bytes, out);
}

void te_vk_trim(te_vk_gpu *gpu) {
    if (te_vk_finish(gpu) != TE_OK) return;
    for (int kind = 0; kind < TE_VK_POOLS; kind++) retire_idle_chunks(gpu, &gpu->pools[kind]);
    te_vk_collect(gpu);
}

void te_vk_close_pools(te_vk_gpu *gpu) {
    for (int kind = 0; kind < TE_VK_POOLS; kind++) {
        for (te_vk_chunk *chunk = gpu->pools[kind].chunks, *next; chunk; chunk = next) {
            next = chunk->next;
            destroy_chunk(gpu, &chunk->retiree);
        }
    }
}
