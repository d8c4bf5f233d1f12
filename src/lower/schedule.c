// From a schedule to numbers.
#include "lower/schedule.h"

#include <string.h>

// Large temporaries are placed before small ones, which then fill the gaps. That is done within batches, and gaps are
// sought only among the highest temporaries, which keeps laying out linear.
enum { BATCH = 32, MOST_TENANTS = 256 + BATCH };

typedef struct {
    uint64_t offset, end;
    int first_wave, last_wave;
} tenant;

typedef struct {
    tenant tenants[MOST_TENANTS]; // by offset
    int count;
    uint64_t floor, top;
} block;

// Leaves room for a batch that begins at `wave`.
static void evict_before(block *memory, int wave) {
    int count = 0;
    for (int i = 0; i < memory->count; i++)
        if (memory->tenants[i].last_wave >= wave) memory->tenants[count++] = memory->tenants[i];
    int surplus = count > MOST_TENANTS - BATCH ? count - (MOST_TENANTS - BATCH) : 0;
    for (int i = 0; i < surplus; i++)
        if (memory->tenants[i].end > memory->floor) memory->floor = memory->tenants[i].end;
    memory->count = count - surplus;
    if (surplus) memmove(memory->tenants, memory->tenants + surplus, (size_t)memory->count * sizeof(tenant));
}

// The tightest gap among the tenants that live at the same time, or else their top.
static uint64_t find_gap(const block *memory, const te_storage *storage, uint64_t bytes) {
    uint64_t reach = memory->floor, tightest = UINT64_MAX, offset = 0;
    for (const tenant *other = memory->tenants; other < memory->tenants + memory->count; other++) {
        if (other->last_wave < storage->first_wave || other->first_wave > storage->last_wave) continue;
        if (other->offset >= reach + bytes && other->offset - reach < tightest) {
            tightest = other->offset - reach;
            offset = reach;
        }
        if (other->end > reach) reach = other->end;
    }
    return tightest == UINT64_MAX ? reach : offset;
}

static uint64_t move_in(block *memory, const te_storage *storage, int64_t size) {
    uint64_t bytes = ((uint64_t)size + TE_MEMORY_ALIGNMENT - 1) & -(uint64_t)TE_MEMORY_ALIGNMENT;
    uint64_t offset = find_gap(memory, storage, bytes);
    int place = memory->count++;
    for (; place > 0 && memory->tenants[place - 1].offset > offset; place--)
        memory->tenants[place] = memory->tenants[place - 1];
    memory->tenants[place] = (tenant){offset, offset + bytes, storage->first_wave, storage->last_wave};
    if (offset + bytes > memory->top) memory->top = offset + bytes;
    return offset;
}

// Lists temporaries from `*next` on, the largest first, and returns how many.
static int next_batch(const te_schedule *schedule, const int64_t sizes[], int *next, int batch[BATCH]) {
    const te_storage *storages = schedule->storages.items;
    int count = 0;
    for (; *next < schedule->storages.count && count < BATCH; ++*next) {
        if (storages[*next].kind != TE_STORAGE_TEMPORARY) continue;
        int place = count++;
        for (; place > 0 && sizes[storages[batch[place - 1]].bytes] < sizes[storages[*next].bytes]; place--)
            batch[place] = batch[place - 1];
        batch[place] = *next;
    }
    return count;
}

// Temporaries are numbered in the order of their first waves.
te_status te_schedule_lay_out(const te_schedule *schedule, const int64_t sizes[], uint64_t offsets[], size_t *bytes) {
    const te_storage *storages = schedule->storages.items;
    block memory;
    memory.count = 0;
    memory.floor = memory.top = *bytes = 0;
    for (int next = 0; next < schedule->storages.count;) {
        if (storages[next].kind != TE_STORAGE_TEMPORARY) {
            next++;
            continue;
        }
        evict_before(&memory, storages[next].first_wave);
        int batch[BATCH];
        int count = next_batch(schedule, sizes, &next, batch);
        for (int i = 0; i < count; i++) {
            offsets[batch[i]] = move_in(&memory, &storages[batch[i]], sizes[storages[batch[i]].bytes]);
            if (memory.top > INT64_MAX / 2) return te_fail(TE_ERR_MEMORY, "the temporaries need more than 2^62 bytes");
        }
    }
    *bytes = memory.top;
    return TE_OK;
}

void te_schedule_fill_rows(const te_schedule *schedule, const int64_t sizes[], const uint64_t addresses[],
                           te_node *const nodes[], int64_t rows[]) {
    for (int i = 0; i < schedule->words.count; i++) {
        te_word word = schedule->words.items[i];
        uint64_t size = (uint64_t)sizes[word.size];
        if (word.kind == TE_WORD_SIZE)
            rows[i] = (int64_t)size;
        else if (word.kind == TE_WORD_ADDRESS)
            rows[i] = (int64_t)(addresses[word.source] + size * te_dtype_size(word.type));
        else if (nodes)
            rows[i] = (int64_t)te_number_word(nodes[word.source]->number, word.type);
    }
}

void te_schedule_fill_launches(const te_schedule *schedule, const te_kernel *const kernels[], const int64_t rows[],
                               te_launch launches[]) {
    for (int i = 0; i < schedule->steps.count; i++) {
        te_step step = schedule->steps.items[i];
        launches[i] =
            (te_launch){.kernel = kernels[step.kernel], .rows = rows, .row_count = step.row_count, .waits = step.waits};
        rows += (ptrdiff_t)step.row_count * kernels[step.kernel]->word_count;
    }
}
