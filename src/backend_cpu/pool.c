#include "backend_cpu/pool.h"

#include "backend_cpu/machine.h"
#include "base/alloc.h"

#include <string.h>
#include <sys/mman.h>

enum {
    ALWAYS_IDLE = 64 << 20, // so much may stay idle, however little has been live
    // Large blocks start at different places in their first page, or operands would compete for the same cache sets.
    STAGGER = 17 * TE_MEMORY_ALIGNMENT * 4,
    STAGGERS = 16
};

// Lies at the address that was handed out.
struct te_idle_block {
    te_idle_block *next;
    void *block;
};

// Four classes for each power of two, from 64 bytes.
static int class_of(size_t bytes) {
    size_t last = (bytes < TE_MEMORY_ALIGNMENT ? TE_MEMORY_ALIGNMENT : bytes) - 1;
    int shift = te_floor_log2(last) - 2;
    return 4 * shift + (int)(last >> shift & 3);
}

static size_t bytes_of(int size_class) { return (size_t)(5 + size_class % 4) << size_class / 4; }

void te_cpu_pool_trim(te_cpu_pool *pool, size_t bytes) {
    for (int size_class = TE_SIZE_CLASSES - 1; size_class >= 0 && pool->idle_bytes > bytes; size_class--) {
        while (pool->idle[size_class] && pool->idle_bytes > bytes) {
            te_idle_block idle = *pool->idle[size_class];
            pool->idle[size_class] = idle.next;
            pool->idle_bytes -= bytes_of(size_class);
            free(idle.block);
        }
    }
}

static bool make_block(te_cpu_pool *pool, size_t bytes, te_memory *out) {
    bool is_large = bytes >= TE_HUGE_PAGE && !TE_SANITIZED;
    size_t offset = is_large ? pool->large_blocks_made++ % STAGGERS * STAGGER : 0;
    out->block = te_aligned_alloc(is_large ? TE_HUGE_PAGE : TE_MEMORY_ALIGNMENT, offset + bytes);
    if (!out->block) return false;
    if (is_large) (void)madvise(out->block, (offset + bytes) / TE_HUGE_PAGE * TE_HUGE_PAGE, MADV_HUGEPAGE);
    out->address = (uintptr_t)out->block + offset;
    return true;
}

// Idle blocks that fit no request must not pile up, so they are held to the most that has been live.
static te_status take_new(te_cpu_pool *pool, size_t bytes, te_memory *out) {
    te_cpu_pool_trim(pool, pool->peak_bytes + ALWAYS_IDLE);
    if (make_block(pool, bytes, out)) return TE_OK;
    bool was_idle = pool->idle_bytes > 0;
    te_cpu_pool_trim(pool, 0);
    if (was_idle && make_block(pool, bytes, out)) return TE_OK;
    return te_fail(TE_ERR_MEMORY, "out of host memory for %zu bytes", out->bytes);
}

te_status te_cpu_pool_take(te_cpu_pool *pool, size_t bytes, te_memory *out) {
    if (bytes > SIZE_MAX / 4) return te_fail(TE_ERR_MEMORY, "out of host memory for %zu bytes", bytes);
    int size_class = class_of(bytes);
    size_t rounded = bytes_of(size_class);
    te_idle_block *idle = pool->idle[size_class];
    out->bytes = bytes;
    if (idle) {
        pool->idle[size_class] = idle->next;
        pool->idle_bytes -= rounded;
        out->address = (uintptr_t)idle;
        out->block = idle->block;
    } else {
        TE_TRY(take_new(pool, TE_SANITIZED ? bytes : rounded, out));
    }
    pool->live_bytes += rounded;
    if (pool->live_bytes > pool->peak_bytes) pool->peak_bytes = pool->live_bytes;
    if (pool->poisons) memset((void *)(uintptr_t)out->address, 0xFF, bytes);
    return TE_OK;
}

// Under AddressSanitizer nothing is recycled and sizes are exact, so that it sees every misuse.
void te_cpu_pool_give(te_cpu_pool *pool, const te_memory *memory) {
    int size_class = class_of(memory->bytes);
    size_t rounded = bytes_of(size_class);
    pool->live_bytes -= rounded;
    if (TE_SANITIZED || rounded > pool->idle_limit) {
        free(memory->block);
        return;
    }
    if (pool->idle_bytes + rounded > pool->idle_limit) te_cpu_pool_trim(pool, pool->idle_limit - rounded);
    te_idle_block *idle = (te_idle_block *)(uintptr_t)memory->address;
    *idle = (te_idle_block){pool->idle[size_class], memory->block};
    pool->idle[size_class] = idle;
    pool->idle_bytes += rounded;
}
