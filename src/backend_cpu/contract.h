// What the planning and the running of a contraction share.
#ifndef TE_BACKEND_CPU_CONTRACT_H
#define TE_BACKEND_CPU_CONTRACT_H

#include "backend_cpu/worker.h"

// The sweeps of a contraction. An operand that is a plain matrix has one that computes nothing.
enum { TE_SWEEP_FIRST_OPERAND, TE_SWEEP_SECOND_OPERAND, TE_SWEEP_EPILOGUE };

// Sizes that follow from a job's blocks, in elements unless they say otherwise.
typedef struct {
    int dot;
    int64_t size;         // bytes of an element
    int64_t lanes, panel; // the columns of a register, and of the register tile
    int64_t strip, depth; // the most rows of a strip, and points of a block of the reduced loops
    int64_t pitch;        // of a row of sums
    int64_t left_pitch, slice_pitch;
    int64_t right_bytes, left_bytes, strip_bytes; // of a packed block, of a packed strip, and of a strip's sums
    int64_t left_tiles_bytes; // with a matrix unit, the start of `left_bytes`. Both operands pass through the rest.
} te_contraction_sizes;

te_contraction_sizes te_contraction_measure(const te_job *job);

// Whether the access runs through `loops` as if they were one.
static inline bool te_is_seamless(const te_access *access, unsigned loops, const int64_t *row) {
    int64_t step = te_stride(access, te_innermost(loops), row);
    TE_EACH_BIT (loop, loops)
        if (te_stride(access, loop, row) != step * te_points(loops & ~te_bits_below(loop + 1), row)) return false;
    return true;
}

// Whether operand `which` of the DOT is loaded as it is, with one stride for each role.
static inline bool te_is_plain_matrix(te_variant variant, int which) {
    return te_lane_loop(variant, which) == TE_NO_SWEEP;
}

enum {
    TE_STRIP_ROWS = 8 * TE_TILE_ROWS, // of the usual strip
    TE_PACK_COST = 8                  // of an element, in multiplications of one lane
};

// How many points of a loop of the right operand are narrowed at once.
enum { TE_NARROWED_SLICE = 64 };

// How many rows of a right operand that is read in place stay near, while all of a strip meets them.
enum { TE_LAYER_DEPTH = 96 };

enum { TE_MOST_SPLIT_BYTES = 64 << 20 }; // of the sums that wait, where threads share the depth

// Into how many parts the depth is cut whose sums are added last, or 0.
static inline int64_t te_parts_of_depth(const te_job *job) {
    return job->contraction.is_split ? te_block_count(job, job->kernel->loops[TE_LOOP_REDUCED]) : job->crossed_bands;
}

void te_contraction_plan(te_job *job);

// TE_VARIANT_IN_RUNS or TE_VARIANT_LISTED, if the plan of this row will read an operand so; else 0.
te_variant te_way_with_windows(const te_machine *machine, const te_kernel *kernel, const int64_t *row,
                               te_variant variant);

// A box of the right operand as it lies in memory: `count` runs of `length` columns. Offsets count elements from
// `data`.
typedef struct {
    const char *data;
    const int64_t *steps, *starts; // of each step of depth, and of each run
    int64_t count, length;
    int64_t pitch; // from the sums of one to those of the next
} te_runs;

// Whether operand `which` of the DOT is no plain matrix, but could be read in place as the right one.
bool te_has_runs(const te_job *job, int which, const te_contraction_sizes *sizes);

// Whether operand `which` is overlapping windows, which could be listed as the left one.
bool te_can_list(const te_job *job, int which);

// The stride of an operand's runs, if they are short and lie so close that they are better read as one; else 0.
int64_t te_bridge_for(const te_job *job, int which, const te_contraction_sizes *sizes);

// The lanes that all of them take in a step of depth, with those that go to waste.
int64_t te_lanes_of_runs(const te_job *job, int which, const te_contraction_sizes *sizes);

// How many columns of sums a box with these counts has, gaps included.
static inline int64_t te_columns_of(const te_job *job, const int64_t *counts) {
    unsigned columns = job->contraction.columns;
    if (!job->contraction.bridge) return te_points(columns, counts);
    return te_points(columns & ~te_bit(te_innermost(columns)), counts) * job->contraction.bridge;
}

// Whether the box's rows of the right operand, a load, can be read in whole registers: those would neither pass the
// operand's end nor reach a page that it skips.
bool te_can_read_registers(const te_worker *worker, const te_contraction_sizes *sizes, const te_box *box);

// Puts the offsets where a packed block would be. Returns false unless whole registers can be read.
bool te_find_runs(const te_worker *worker, const te_contraction_sizes *sizes, const te_box *box, te_runs *runs);

void te_multiply_runs(te_multiply_routine *multiply, const te_product *whole, const te_runs *runs, int64_t size);

// Makes the box's part of the left operand that of a product. Its lists take the packed strip's place.
void te_list_left(te_worker *worker, const te_contraction_sizes *sizes, const te_box *box, te_product *product);

#endif
