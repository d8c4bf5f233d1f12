// Host memory. Every allocation of the library passes through here, so that a test can make any one of them fail.
// A function that fails has set TE_ERR_MEMORY as the last error. Free with free().
#ifndef TE_BASE_ALLOC_H
#define TE_BASE_ALLOC_H

#include <stddef.h>
#include <stdlib.h>

// No page is smaller than the first. Only speed depends on the second.
enum { TE_PAGE = 4096, TE_HUGE_PAGE = 2 << 20 };

#define TE_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

void *te_malloc(size_t bytes);
void *te_calloc(size_t count, size_t size);
void *te_aligned_alloc(size_t alignment, size_t bytes);
char *te_strdup(const char *text);

// `items` is the address of an array's pointer. On failure the array is unchanged.
bool te_grow(void *items, size_t *capacity, size_t needed, size_t size);

// A growing array, empty when zeroed. The macros yield false when out of memory.
#define TE_LIST(type)                                                                                                  \
    struct {                                                                                                           \
        typeof(type) *items;                                                                                           \
        size_t count, capacity;                                                                                        \
    }
#define TE_RESERVE(list, needed)                                                                                       \
    ((needed) <= (list).capacity || te_grow(&(list).items, &(list).capacity, needed, sizeof(typeof(*(list).items))))
#define TE_PUSH(list, item) (TE_RESERVE(list, (list).count + 1) && ((list).items[(list).count++] = (item), true))

#endif
