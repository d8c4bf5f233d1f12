#include "base/alloc.h"

#include "base/error.h"

#include <stdckdint.h>
#include <string.h>

static void *checked(void *memory) {
    if (!memory) (void)te_fail_memory();
    return memory;
}

void *te_malloc(size_t bytes) { return checked(malloc(bytes ? bytes : 1)); }

void *te_calloc(size_t count, size_t size) { return checked(calloc(count ? count : 1, size ? size : 1)); }

void *te_aligned_alloc(size_t alignment, size_t bytes) {
    void *memory = nullptr;
    return checked(posix_memalign(&memory, alignment, bytes ? bytes : 1) == 0 ? memory : nullptr);
}

char *te_strdup(const char *text) {
    size_t bytes = strlen(text) + 1;
    char *copy = te_malloc(bytes);
    return copy ? memcpy(copy, text, bytes) : nullptr;
}

bool te_grow(void *items, size_t *capacity, size_t needed, size_t size) {
    size_t count = *capacity < 4 ? 8 : *capacity * 2;
    if (count < needed) count = needed;
    size_t bytes = 0;
    void *old = nullptr;
    memcpy(&old, items, sizeof old);
    void *grown = checked(ckd_mul(&bytes, count, size) ? nullptr : realloc(old, bytes));
    if (!grown) return false;
    memcpy(items, &grown, sizeof grown);
    *capacity = count;
    return true;
}
