// One row of a launch, as tasks for workers, and the skeletons that plan and run them.
#ifndef TE_BACKEND_CPU_JOB_H
#define TE_BACKEND_CPU_JOB_H

#include "backend_cpu/code.h"

enum { TE_MAX_PHASES = 3, TE_STAGE_POINTS = 4096 };
enum { TE_SMALL_POINTS = 2048 }; // work that is not worth weighing

// In place of a loop: for each access that the second cache cannot hold, its innermost loop whose stride is not 1.
enum { TE_OWN_ROWS = TE_NONE - 1 };

typedef struct {
    const te_matrix_unit *unit; // or NULL
    unsigned sliced;            // the loop along which the right operand is narrowed for it bit by bit, as a set
    int left, right;            // the DOT's operands, perhaps exchanged: the lanes of the sums lie along `right`
    unsigned rows, columns;     // their loops
    int64_t strips_per_task;    // a strip is one block of the rows
    int64_t row_groups;         // of that many strips
    bool reads_left_in_place;   // with no packing
    bool lists_left;            // see contract_windows.c
    bool reads_right_in_place;
    bool reads_right_in_runs;
    bool packs_right_in_rows; // not in panels, even where the columns of a box are one loop
    int64_t bridge; // unless 0, the stride of those runs, which the tiles and the sums take with the gaps between them
    bool prefetches_left, prefetches_right; // the next strip of the one, or the next block of the other
    bool prefetches_batch;                  // both operands of the next product
    bool is_series;                         // a task takes several whole products of the batch
    bool is_dealt_by_rows;                  // neighbouring tasks share a group of rows, and not a block of columns
    bool is_split;                          // each block of the reduced loops is a task of its own
    bool is_mirrored;                       // see contract_mirror.h
    bool is_layered;                        // the tiles take a block's depth TE_LAYER_DEPTH at a time
} te_contraction;

// The tasks of one phase are independent, and end before those of the next begin.
typedef struct {
    const te_machine *machine;
    const te_kernel *kernel;
    const te_code *code;
    const int64_t *row;
    int threads; // the most that it may get

    // Of one band of a launch; see te_banding.
    bool is_far_band, keeps_stores;
    int64_t crossed_bands; // by its sums, or 0. Each in turn has an equal share of the first phase; the second adds up.

    // From the skeleton's `plan`.
    int64_t tasks[TE_MAX_PHASES];
    int64_t work; // about as many vector instructions
    int64_t private_bytes, shared_bytes, relay_bytes, most_wishes;
    int64_t stage_points;    // of each staged tile; TE_STAGE_POINTS, unless the job runs in strips
    int64_t strip_rows;      // see strips.h; or 0
    bool streams;            // it moves more than its threads' share of the caches
    bool has_far_stages;     // as `streams`; but where the tiles fix the order of a sum, whatever the threads
    bool leaps_far;          // its indices lead to half of what one thread counts on in the last cache
    int prefetch_loop;       // or TE_NONE, or TE_OWN_ROWS
    int64_t prefetch_points; // how far ahead along it
    union {
        struct {
            int64_t segments;   // of each line of a reduction, a scan, a sort or a scatter
            int64_t owner_bits; // of a scatter, as in te_tile
        };
        te_contraction contraction;
    };
    int64_t block[TE_MAX_LOOPS]; // the extents of the boxes that the loops are cut into

    int64_t first_task[TE_MAX_PHASES]; // among those of the launch
    int64_t shared_offset;
    char *shared;
} te_job;

typedef struct te_worker te_worker;

struct te_skeleton {
    te_variant (*choose)(const te_machine *machine, const te_kernel *kernel, const int64_t *row);
    void (*name)(const te_kernel *kernel, te_variant variant, te_text *out);
    void (*build)(te_builder *builder);
    void (*plan)(te_job *job);
    void (*run)(const te_job *job, te_worker *worker, int phase, int64_t task);
    // Optional: the kernel that the sweeps compute, for free().
    te_kernel *(*rewrite)(const te_kernel *kernel, te_variant variant);
};

extern const te_skeleton te_map_skeleton, te_reduce_skeleton, te_contract_skeleton, te_scan_skeleton, te_sort_skeleton,
    te_scatter_skeleton, te_attention_skeleton, te_unrolled_skeleton, te_stacked_skeleton, te_few_lines_skeleton,
    te_joined_skeleton, te_staggered_skeleton, te_piled_skeleton;

// A variant is the lane loops of up to three sweeps, and these flags. zoning.h says what one with parts holds.
enum {
    TE_LOOP_BITS = 5,
    TE_VARIANT_LONG_LINES = 1 << 3 * TE_LOOP_BITS, // no value is kept from one pass to the next
    TE_VARIANT_AS_REDUCTION = TE_VARIANT_LONG_LINES << 1,
    // Loads take every other element, and are not staged. The next bit says so of a contraction's second operand.
    TE_VARIANT_SKIPPING = TE_VARIANT_LONG_LINES << 2,
    TE_VARIANT_UNROLLED = TE_VARIANT_LONG_LINES << 4,    // see unroll.h
    TE_VARIANT_IN_RUNS = TE_VARIANT_LONG_LINES << 5,     // see contract_windows.c. It changes only the name.
    TE_VARIANT_MATRIX_UNIT = TE_VARIANT_LONG_LINES << 6, // it changes no source
    TE_VARIANT_FEW_LINES = TE_VARIANT_LONG_LINES << 7,   // see unroll.h
    TE_VARIANT_AMX = TE_VARIANT_LONG_LINES << 8,         // which matrix unit it is, for the name
    TE_VARIANT_TUPLES = TE_VARIANT_LONG_LINES << 9, // strided loads take fields; the third lane loop is their stride
    TE_VARIANT_SHORT_ROWS = TE_VARIANT_LONG_LINES << 10,  // the lane loop fits one vector
    TE_VARIANT_JOINED = TE_VARIANT_LONG_LINES << 11,      // see joined.h
    TE_VARIANT_INTERIOR = TE_VARIANT_LONG_LINES << 12,    // see zoning.h
    TE_VARIANT_PARTS = TE_VARIANT_LONG_LINES << 13,       // likewise
    TE_VARIANT_SHORT_LINES = TE_VARIANT_LONG_LINES << 14, // see short_lines.h
    TE_VARIANT_LISTED = TE_VARIANT_LONG_LINES << 15,      // as TE_VARIANT_IN_RUNS
    TE_VARIANT_SEGMENTS = TE_VARIANT_LISTED,              // of a scatter, likewise
    TE_VARIANT_STAGGERED = TE_VARIANT_LISTED,             // of a reduction; see stagger.h
    TE_VARIANT_SYMMETRIC = TE_VARIANT_LONG_LINES,         // of a contraction, likewise
    TE_VARIANT_PILED = TE_VARIANT_LONG_LINES,             // of a scatter; see piles.h
    TE_FIRST_LAYER_BIT = 32,                              // of unrolled windows, where other variants hold their parts
    TE_BACKWARDS = (1 << TE_LOOP_BITS) - 1,               // in place of the stride of TE_VARIANT_TUPLES, for -1
    TE_NO_SWEEP = (1 << TE_LOOP_BITS) - 1                 // in place of a lane loop
};

constexpr te_variant TE_VARIANT_REALIGNED = (te_variant)1 << 31; // see realign.h

static inline int te_lane_loop(te_variant variant, int which) {
    return (int)(variant >> which * TE_LOOP_BITS & te_bits_below(TE_LOOP_BITS));
}

// See stack.h.
static inline int te_layers_of(te_variant variant) {
    return variant & TE_VARIANT_UNROLLED && variant >> TE_FIRST_LAYER_BIT ? (int)(variant >> TE_FIRST_LAYER_BIT) : 1;
}

// For te_sweep's `skip`. `which` is 1 for a contraction's second operand.
static inline int te_skip_of(te_variant variant, int which) {
    if (variant & TE_VARIANT_TUPLES) return te_lane_loop(variant, 2) == TE_BACKWARDS ? -1 : te_lane_loop(variant, 2);
    return variant & (te_variant)TE_VARIANT_SKIPPING << which ? 2 : 0;
}

static inline const te_skeleton *te_skeleton_of(const te_kernel *kernel, te_variant variant) {
    static const te_skeleton *const by_kind[] = {&te_map_skeleton,      &te_reduce_skeleton, &te_contract_skeleton,
                                                 &te_scan_skeleton,     &te_sort_skeleton,   &te_scatter_skeleton,
                                                 &te_attention_skeleton};
    if (variant & TE_VARIANT_UNROLLED) return te_layers_of(variant) > 1 ? &te_stacked_skeleton : &te_unrolled_skeleton;
    if (variant & TE_VARIANT_JOINED) return &te_joined_skeleton;
    if (variant & TE_VARIANT_FEW_LINES) return &te_few_lines_skeleton;
    if (kernel->kind == TE_KERNEL_REDUCE && variant & TE_VARIANT_STAGGERED) return &te_staggered_skeleton;
    if (kernel->kind == TE_KERNEL_SCATTER && variant & TE_VARIANT_PILED) return &te_piled_skeleton;
    return by_kind[variant & TE_VARIANT_AS_REDUCTION ? TE_KERNEL_REDUCE : kernel->kind];
}

// Makes a job of a row, ready for the skeleton's `plan`.
void te_job_start(te_job *job, const te_machine *machine, const te_launch *launch, const int64_t *row, int threads);

// Runs a map that is one small tile at once, without a job. Returns false for any other launch.
bool te_run_small_map(const te_launch *launch, int *fault);

// Estimates the job's work from its points or its bytes, and decides whether it streams.
void te_job_weigh(te_job *job);

// How many threads so much work is worth.
int te_threads_for(int64_t work, int most);

// Whether threads had best keep to their own shares of so much work. Helping each other would lose more, by moving
// it between caches or by one more barrier, than it gains.
bool te_is_brief(int64_t work, int threads);

// How many threads may share the lines of a job that stores at each point, with its lanes across the lines. Two that
// write into one row contend for the cache lines where they meet, so each needs enough work in every row.
int te_threads_across_rows(const te_job *job, int lane_loop);

// Lowers the job's work to what is worth no more than so many threads.
void te_job_keep_to(te_job *job, int threads);

#endif
