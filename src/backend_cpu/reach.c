#include "backend_cpu/reach.h"

#include "backend_cpu/machine.h"
#include "kernel/offsets.h"

static int64_t most_of(const te_kernel *kernel, int index, const int64_t *row) {
    te_range range;
    return te_bound_offset(kernel, index, row, &range) ? te_max64(range.most, 0) : 0;
}

int64_t te_index_reach(const te_kernel *kernel, const te_instr *instr, const int64_t *row) {
    if (instr->kind == TE_INSTR_SCATTER)
        return te_max64(most_of(kernel, instr->arg[3], row) - 1, 0) * most_of(kernel, instr->arg[2], row);
    return te_is_indexed(instr) ? most_of(kernel, instr->arg[1], row) : 0;
}

// An index that picks single elements fetches a cache line for each.
int64_t te_bytes_touched(const te_kernel *kernel, const te_instr *instr, const int64_t *row) {
    const te_access *access = &kernel->accesses[instr->slot];
    int64_t size = (int64_t)te_dtype_size((te_dtype)instr->type);
    if (!te_is_indexed(instr)) return te_points(access->moves, row) * size;
    te_range along = te_span_of(access, access->moves, row);
    int64_t span = 1 + te_index_reach(kernel, instr, row) + along.most - along.least;
    int64_t points = te_min64(te_points(te_address_loops(kernel, instr), row), span);
    bool picks_runs = access->unit & ~kernel->instrs[instr->arg[1]].varies;
    return picks_runs ? points * size
                      : te_min64(te_min64(points, INT64_MAX / TE_CACHE_LINE) * TE_CACHE_LINE, span * size);
}
