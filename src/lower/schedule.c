// From a schedule to numbers.
#include "lower/schedule.h"

#include "kernel/device.h"

#include <string.h>

typedef struct {
    uint64_t offset, bytes;
    int last_wave;
} tenant;

// Temporaries are numbered in the order of their first waves. Each takes the tightest gap among those still alive.
te_status te_schedule_lay_out(const te_schedule *schedule, const int64_t sizes[], uint64_t offsets[], size_t *bytes) {
    TE_LIST(tenant) tenants = {0}; // by offset
    te_status status = TE_OK;
    *bytes = 0;
    for (int i = 0; i < schedule->storages.count && status == TE_OK; i++) {
        const te_storage *storage = &schedule->storages.items[i];
        if (storage->kind != TE_STORAGE_TEMPORARY) continue;
        uint64_t needed = ((uint64_t)sizes[storage->bytes] + TE_MEMORY_ALIGNMENT - 1) & -(uint64_t)TE_MEMORY_ALIGNMENT;
        size_t count = 0;
        size_t place = SIZE_MAX;
        uint64_t end = 0;
        uint64_t tightest = UINT64_MAX;
        for (size_t j = 0; j < tenants.count; j++) {
            tenant other = tenants.items[j];
            if (other.last_wave < storage->first_wave) continue;
            if (other.offset - end >= needed && other.offset - end < tightest) {
                tightest = other.offset - end;
                offsets[i] = end;
                place = count;
            }
            end = other.offset + other.bytes;
            tenants.items[count++] = other;
        }
        if (place == SIZE_MAX) offsets[i] = end;
        if (place == SIZE_MAX) place = count;
        if (!TE_RESERVE(tenants, count + 1)) status = TE_ERR_MEMORY;
        if (offsets[i] + needed > (uint64_t)INT64_MAX / 2) status = te_fail(TE_ERR_MEMORY, "out of device memory");
        if (status != TE_OK) break;
        memmove(tenants.items + place + 1, tenants.items + place, (count - place) * sizeof(tenant));
        tenants.items[place] = (tenant){offsets[i], needed, storage->last_wave};
        tenants.count = count + 1;
        if (offsets[i] + needed > *bytes) *bytes = offsets[i] + needed;
    }
    free(tenants.items);
    return status;
}

void te_schedule_fill_rows(const te_schedule *schedule, const int64_t sizes[], const uint64_t addresses[],
                           te_node *const nodes[], int64_t rows[]) {
    for (int i = 0; i < schedule->words.count; i++) {
        te_word word = schedule->words.items[i];
        uint64_t size = (uint64_t)sizes[word.size];
        if (word.kind == TE_WORD_SIZE) rows[i] = (int64_t)size;
        else if (word.kind == TE_WORD_NUMBER) rows[i] = (int64_t)te_number_word(nodes[word.source]->number, word.type);
        else rows[i] = (int64_t)(addresses[word.source] + size * te_dtype_size(word.type));
    }
}
