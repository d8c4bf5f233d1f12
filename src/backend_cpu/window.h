// The loops that a variant unrolls: what unrolling.c chooses, and unroll.c makes a kernel of.
#ifndef TE_BACKEND_CPU_WINDOW_H
#define TE_BACKEND_CPU_WINDOW_H

#include "backend_cpu/unroll.h"

enum { TE_WIDEST_TUPLE = TE_MAX_ARGS }; // one store takes them all
enum { TE_LONGEST_SMALL_SIDE = 8 };     // of a matrix that is unrolled

// Its points are numbered row by row. Without a loop for its rows it has one. If only one of two loops is reduced,
// that is the rows, and so is the only loop of a stacked window.
typedef struct {
    unsigned row_loop, column_loop; // as sets
    int rows, columns;
} te_window_shape;

static inline te_window_shape te_window_of(const te_kernel *kernel, te_variant variant) {
    if (variant & TE_VARIANT_FEW_LINES)
        return (te_window_shape){0, te_bit(te_lane_loop(variant, 1)), 1, te_lane_loop(variant, 2)};
    int rows = te_lane_loop(variant, 1);
    unsigned last = te_bit(kernel->loop_count - 1);
    if (te_layers_of(variant) > 1 && kernel->loops[TE_LOOP_REDUCED] == last) return (te_window_shape){last, 0, rows, 1};
    if (rows && kernel->loops[TE_LOOP_REDUCED] == last)
        return (te_window_shape){last, last >> 1, te_lane_loop(variant, 2), rows};
    return (te_window_shape){rows ? last >> 1 : 0, last, rows ? rows : 1, te_lane_loop(variant, 2)};
}

// A set of loops, as they are numbered once those of `gone` have left.
static inline unsigned te_loops_without(unsigned loops, unsigned gone) {
    for (int loop = te_last_bit(gone); loop >= 0; loop = te_last_bit(gone & te_bits_below(loop)))
        loops = (loops & te_bits_below(loop)) | (loops >> 1 & ~te_bits_below(loop));
    return loops;
}

// Whether the windows of neighbouring lanes lie one element apart, as those of a filter do.
static inline bool te_windows_slide(const te_kernel *kernel, int lane_loop) {
    unsigned both = te_bit(lane_loop) | te_bit(kernel->loop_count - 1);
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        if (instr->kind == TE_INSTR_LOAD && (kernel->accesses[instr->slot].unit & both) == both) return true;
    return false;
}

static inline bool te_picks_field(const te_instr *instr, unsigned loops) {
    return instr->kind == TE_INSTR_INSIDE && instr->op > 0 && instr->varies == loops;
}

// Whether each lane's index picks from a table a whole tuple, which lies along `columns`, so that one load can fetch
// it.
static inline bool te_picks_tuples(const te_kernel *kernel, const te_instr *instr, unsigned lanes, unsigned columns) {
    if (instr->kind != TE_INSTR_LOAD || !te_is_indexed(instr) || instr->arg[0] != TE_NO_ARG) return false;
    const te_access *access = &kernel->accesses[instr->slot];
    unsigned index_loops = kernel->instrs[instr->arg[1]].varies;
    size_t size = te_dtype_size((te_dtype)instr->type);
    return (size == 1 || size == 4) && access->unit & columns && !(access->moves & lanes) && index_loops & lanes &&
           !(index_loops & columns);
}

#endif
