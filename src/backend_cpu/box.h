// Boxes: the parts that a job's loops are cut into, and how a buffer holds one.
#ifndef TE_BACKEND_CPU_BOX_H
#define TE_BACKEND_CPU_BOX_H

#include "backend_cpu/job.h"

enum { TE_LANE_UNIT = 64 }; // the lane loop is cut at multiples of so many points

typedef struct {
    int64_t start[TE_MAX_LOOPS], count[TE_MAX_LOOPS];
} te_box;

// The point i lies `origin` + sum of stride * i elements into a buffer.
typedef struct {
    int64_t origin;
    int64_t stride[TE_MAX_LOOPS];
} te_layout;

// Sets the job's blocks along `loops`, innermost first, to even sizes of about `most` points together, and returns
// their points. Where the innermost loop is cut, its block is a multiple of `unit`.
int64_t te_cut(te_job *job, unsigned loops, int64_t most, int64_t unit);

// Cuts `loops` around the lane loop, which gets up to `most_lanes`. Loops along which memory runs, where it does not
// along the lanes, are served first.
int64_t te_cut_around_lanes(te_job *job, unsigned loops, int lane_loop, int64_t most, int64_t most_lanes);

// If the blocks of a map would leave an operand in short pieces, as when axes change places around a short one, cuts
// anew so that all have long runs, into boxes of `most` points or as few more as that needs.
void te_cut_for_runs(te_job *job, int lane_loop, int64_t most);

// Where `loops` are cut into a few blocks, makes those smaller, so that their number is a multiple of `shares` if it
// can be. Blocks along the lanes stay whole vectors.
void te_even_out(te_job *job, unsigned loops, int lane_loop, int64_t shares);

int64_t te_block_count(const te_job *job, unsigned loops);

// Sets the box along `loops` to one of their blocks, which are numbered with the innermost loop fastest. Returns what
// is left of `index`: its quotient by the number of blocks.
int64_t te_box_select(te_box *box, const te_job *job, unsigned loops, int64_t index);

// A layout in which nothing moves yet.
void te_layout_clear(te_layout *layout, const te_kernel *kernel);

// Lays the box's points along `loops` side by side, `step` elements apart. Returns the step past them all.
int64_t te_layout_add(te_layout *layout, const te_box *box, unsigned loops, int64_t step);

// The same, with `first` running fastest.
static inline int64_t te_layout_add_from(te_layout *layout, const te_box *box, unsigned loops, int first,
                                         int64_t step) {
    return te_layout_add(layout, box, loops & ~te_bit(first), te_layout_add(layout, box, loops & te_bit(first), step));
}

#endif
