// From a schedule to numbers.
#include "lower/schedule.h"

#include <string.h>

// Gaps are sought only among this many of the highest temporaries, which keeps laying out linear.
enum { MOST_TENANTS = 256 };

typedef struct {
    uint64_t offset, end;
    int last_wave;
} tenant;

typedef struct {
    tenant tenants[MOST_TENANTS]; // by offset
    int count;
    uint64_t floor;
} block;

static void evict_before(block *memory, int wave) {
    int count = 0;
    int first = memory->count == MOST_TENANTS;
    if (first) memory->floor = memory->tenants[0].end;
    for (int i = first; i < memory->count; i++)
        if (memory->tenants[i].last_wave >= wave) memory->tenants[count++] = memory->tenants[i];
    memory->count = count;
}

// Takes the tightest gap, or else the top.
static tenant move_in(block *memory, uint64_t bytes, int last_wave) {
    int place = memory->count;
    uint64_t tightest = UINT64_MAX;
    for (int i = 0; i < memory->count; i++) {
        uint64_t gap = memory->tenants[i].offset - (i ? memory->tenants[i - 1].end : memory->floor);
        if (gap < bytes || gap >= tightest) continue;
        tightest = gap;
        place = i;
    }
    uint64_t offset = place ? memory->tenants[place - 1].end : memory->floor;
    memmove(memory->tenants + place + 1, memory->tenants + place, (size_t)(memory->count++ - place) * sizeof(tenant));
    return memory->tenants[place] = (tenant){offset, offset + bytes, last_wave};
}

// Temporaries are numbered in the order of their first waves.
te_status te_schedule_lay_out(const te_schedule *schedule, const int64_t sizes[], uint64_t offsets[], size_t *bytes) {
    block memory;
    memory.count = 0;
    memory.floor = *bytes = 0;
    for (int i = 0; i < schedule->storages.count; i++) {
        const te_storage *storage = &schedule->storages.items[i];
        if (storage->kind != TE_STORAGE_TEMPORARY) continue;
        uint64_t needed = ((uint64_t)sizes[storage->bytes] + TE_MEMORY_ALIGNMENT - 1) & -(uint64_t)TE_MEMORY_ALIGNMENT;
        evict_before(&memory, storage->first_wave);
        tenant placed = move_in(&memory, needed, storage->last_wave);
        if (placed.end > INT64_MAX / 2) return te_fail(TE_ERR_MEMORY, "the temporaries need more than 2^62 bytes");
        offsets[i] = placed.offset;
        if (placed.end > *bytes) *bytes = placed.end;
    }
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
