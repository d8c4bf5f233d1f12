#include "base/recycler.h"

#include <string.h>
#include <utlist.h>

enum { CELLS = 64 * 64, MOST_EMPTY_SLABS = 64 };

bool te_recycler_grow(te_recycler *recycler, size_t bytes) {
    te_slab *slab = te_malloc(sizeof *slab + CELLS * (sizeof(te_slab *) + bytes));
    if (!slab) return false;
    slab->open_rows = UINT64_MAX;
    memset(slab->free_cells, 0xFF, sizeof slab->free_cells);
    slab->used = 0;
    DL_APPEND(recycler->open, slab);
    recycler->empty_slabs++;
    return true;
}

static void unlist(te_recycler *recycler, te_slab *slab) { DL_DELETE(recycler->open, slab); }

void te_recycler_close_slab(te_recycler *recycler) { unlist(recycler, recycler->open); }

void te_recycler_relist(te_recycler *recycler, te_slab *slab, bool was_full) {
    if (was_full) {
        DL_PREPEND(recycler->open, slab);
    } else if (recycler->empty_slabs < MOST_EMPTY_SLABS) {
        recycler->empty_slabs++;
    } else {
        unlist(recycler, slab);
        free(slab);
    }
}

void te_recycler_clear(te_recycler *recycler) {
    te_slab *used = nullptr;
    for (te_slab *slab = recycler->open, *next = nullptr; slab; slab = next) {
        next = slab->next;
        if (slab->used == 0)
            free(slab);
        else
            DL_APPEND(used, slab);
    }
    recycler->open = used;
    recycler->empty_slabs = 0;
}
