#include "backend_cpu/realign.h"

#include "backend_cpu/passes.h"
#include "backend_cpu/window.h"

enum {
    FAR_BYTES = 16 << 20, // not from the machine's caches, since a shipped kernel must serve any of them
    SHORTEST_ROW = 128,
    SHORTEST_STREAMED_ROW = 256,
    SHORTEST_STAGGERED_LINE = 512,
    FEWEST_SHIFTED_LOADS = 3,
    MOST_SHIFTED_LOADS = 8, // each takes registers for two pointers and its shuffle
    LARGEST_SQUARE_WINDOW = 9,
    COSTLIEST = 16,              // a heavier body hides the stalls
    BYTES_STILL_NEAR = 128 << 10 // behind another load
};

static int64_t size_of(const te_instr *instr) { return (int64_t)te_dtype_size((te_dtype)instr->type); }

static bool loads_cache_lines(const te_kernel *kernel, const te_instr *instr, int lane_loop, int lanes) {
    return instr->kind == TE_INSTR_LOAD && size_of(instr) * lanes == TE_CACHE_LINE &&
           te_has_bit(kernel->accesses[instr->slot].unit, lane_loop) &&
           (instr->arg[1] == TE_NO_ARG || !te_has_bit(kernel->instrs[instr->arg[1]].varies, lane_loop));
}

// --- Choosing ---

// Whether another load goes over the same memory, at other places within its cache lines.
static bool is_shifted(const te_kernel *kernel, const int64_t *row, const te_instr *load) {
    const te_access *access = &kernel->accesses[load->slot];
    int64_t span = 0; // in elements, which are enough as bytes to tell neighbours from other buffers
    TE_EACH_BIT (loop, access->moves) span += llabs(te_stride(access, loop, row)) * (row[loop] - 1);
    for (const te_instr *other = kernel->instrs; other < kernel->instrs + kernel->instr_count; other++) {
        if (other->kind != TE_INSTR_LOAD || kernel->accesses[other->slot].moves != access->moves) continue;
        int64_t apart = row[kernel->accesses[other->slot].word] - row[access->word];
        if (llabs(apart) < span && apart % TE_CACHE_LINE != 0) return true;
    }
    return false;
}

static bool is_small_stencil(const te_kernel *kernel, const int64_t *row, int lane_loop, int lanes) {
    int count = 0;
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        count += loads_cache_lines(kernel, instr, lane_loop, lanes) && is_shifted(kernel, row, instr);
    return count >= FEWEST_SHIFTED_LOADS && count <= MOST_SHIFTED_LOADS;
}

static bool is_small_filter(const te_kernel *kernel, te_variant variant) {
    te_window_shape shape = te_window_of(kernel, variant);
    int points = shape.rows * shape.columns;
    return kernel->pass_count == 1 && te_windows_slide(kernel, te_lane_loop(variant, 0)) && !te_skip_of(variant, 0) &&
           points >= FEWEST_SHIFTED_LOADS && (shape.rows == 1 || points <= LARGEST_SQUARE_WINDOW);
}

// Rows that begin at every place within a cache line, in a sweep that cannot choose where its vectors begin. A stack
// of wider windows waits for its arithmetic.
static bool keeps_to_ragged_rows(const te_kernel *kernel, const int64_t *row, te_variant variant, int lanes) {
    int64_t length = row[te_lane_loop(variant, 0)];
    if (length % lanes == 0 || length < SHORTEST_STREAMED_ROW || te_points(te_line_loops(kernel), row) == 1)
        return false;
    if (kernel->kind == TE_KERNEL_SCAN) return te_lanes_are_along(kernel, variant);
    if (te_layers_of(variant) > 1) return te_window_of(kernel, variant).columns == 1;
    return variant & TE_VARIANT_STAGGERED && length >= SHORTEST_STAGGERED_LINE && te_stores_points(kernel);
}

static bool straddles_much(const te_kernel *kernel, const int64_t *row, te_variant variant, int lanes) {
    int lane_loop = te_lane_loop(variant, 0);
    if (variant & TE_VARIANT_UNROLLED) {
        if (kernel->kind == TE_KERNEL_MAP) return false;
        return te_layers_of(variant) == 1 ? is_small_filter(kernel, variant)
                                          : keeps_to_ragged_rows(kernel, row, variant, lanes);
    }
    if (kernel->kind == TE_KERNEL_SCAN || kernel->pass_count > 1)
        return keeps_to_ragged_rows(kernel, row, variant, lanes);
    bool runs_along_rows = kernel->kind == TE_KERNEL_MAP
                               ? !(variant & TE_VARIANT_JOINED)
                               : te_lanes_are_along(kernel, variant) && !(variant & TE_VARIANT_SHORT_LINES) &&
                                     !te_runs_lines_abreast(kernel, variant);
    return runs_along_rows && is_small_stencil(kernel, row, lane_loop, lanes);
}

static bool has_realigned_load(const te_kernel *kernel, int lane_loop, int lanes) {
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        if (loads_cache_lines(kernel, instr, lane_loop, lanes)) return true;
    return false;
}

// Of what each point computes, but for its tests of bounds.
static int arithmetic_cost(const te_kernel *kernel) {
    int cost = 0;
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        if (instr->kind == TE_INSTR_OP && instr->varies == te_all_loops(kernel) && instr->type != TE_BOOL &&
            instr->op != TE_OP_SELECT)
            cost += te_instr_cost(instr);
    return cost;
}

te_variant te_choose_realigning(const te_machine *machine, const te_launch *launch, te_variant variant) {
    const te_kernel *kernel = launch->kernel;
    const int64_t *row = launch->rows;
    int lane_loop = te_lane_loop(variant, 0);
    bool may_gain = kernel->kind == TE_KERNEL_MAP || kernel->kind == TE_KERNEL_REDUCE || kernel->kind == TE_KERNEL_SCAN;
    if (!may_gain || machine->isa->vector_bytes != TE_CACHE_LINE || row[lane_loop] < SHORTEST_ROW) return 0;
    int64_t points = te_points(variant & TE_VARIANT_UNROLLED ? te_line_loops(kernel) : te_all_loops(kernel), row);
    if (points < FAR_BYTES / (int64_t)sizeof(double)) return 0;
    int lanes = te_lane_count(machine, kernel);
    bool only_reads = kernel->kind == TE_KERNEL_REDUCE && !(variant & TE_VARIANT_UNROLLED) && !te_stores_points(kernel);
    bool gains = points / lanes >= (only_reads ? 2 : 1) * FAR_BYTES / TE_CACHE_LINE &&
                 arithmetic_cost(kernel) <= COSTLIEST && has_realigned_load(kernel, lane_loop, lanes) &&
                 straddles_much(kernel, row, variant, lanes);
    return gains ? TE_VARIANT_REALIGNED : 0;
}

// --- Running ---

bool te_is_realigned(const te_kernel *kernel, const te_sweep *sweep, const te_instr *load) {
    return loads_cache_lines(kernel, load, sweep->lane_loop, sweep->realigned_lanes);
}

bool te_has_realigned_stores(const te_kernel *kernel, const te_sweep *sweep, const te_port *port) {
    bool is_stack = sweep->keeps_order;
    return (kernel->kind == TE_KERNEL_SCAN || is_stack) && port->size * sweep->realigned_lanes == TE_CACHE_LINE &&
           te_can_stream(kernel, sweep, port);
}

// Whether it is the first to read its memory, or the first in a while.
static bool leads(const te_worker *worker, const te_instr *load) {
    const te_kernel *kernel = worker->job->kernel;
    if (load->kind != TE_INSTR_LOAD || load->varies != te_all_loops(kernel) || te_is_neighbour(load)) return false;
    for (const te_instr *other = kernel->instrs; other < kernel->instrs + kernel->instr_count; other++) {
        if (other->kind != TE_INSTR_LOAD || other->varies != load->varies) continue;
        int64_t behind = worker->accesses[other->slot].address - worker->accesses[load->slot].address;
        if (behind > 0 && behind < BYTES_STILL_NEAR) return false;
    }
    return true;
}

void te_hint_leading_loads(te_worker *worker) {
    const te_instr *instrs = worker->job->kernel->instrs, *end = instrs + worker->job->kernel->instr_count;
    int streams = 0;
    for (const te_instr *instr = instrs; instr < end; instr++)
        streams += leads(worker, instr) && te_is_plain_load(instr);
    for (const te_instr *instr = instrs; instr < end; instr++)
        if (instr->kind == TE_INSTR_LOAD && !te_is_indexed(instr) && !te_is_neighbour(instr))
            worker->hints[instr->slot] = leads(worker, instr) ? te_stream_bytes_ahead(streams) / size_of(instr) : 0;
}
