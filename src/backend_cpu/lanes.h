// Choosing the loop that lies along the vector lanes, by a rough count of instructions, and how its loads are shuffled.
#ifndef TE_BACKEND_CPU_LANES_H
#define TE_BACKEND_CPU_LANES_H

#include "backend_cpu/job.h"

// Whether the kernel reduces many lines of one loop, of at most `longest` points. Up to so many vectors, they suit the
// loops of short_lines.h. Those run along the last loop of lines or, if that has only a few, along the one before.
enum { TE_SHORT_LINE_VECTORS = 32, TE_FEW_LINES_IN_A_ROW = 8 };
bool te_has_short_lines(const te_kernel *kernel, const int64_t *row, int64_t longest);

// Whether they fit one vector, too. Every move is masked then, which is cheap only with mask registers.
bool te_has_lines_of_one_vector(const te_machine *machine, const te_kernel *kernel, const int64_t *row);

// Of the innermost loops of the roles in `loops` but `barred`, the last of those with the most unit strides.
int te_natural_lane_loop(const te_kernel *kernel, unsigned loops, unsigned barred);

// Of `loops` but `barred`, the one best laid along the lanes of a sweep over them. Small work is judged by its strides
// alone.
int te_choose_lane_loop(const te_machine *machine, const te_kernel *kernel, const int64_t *row, unsigned loops,
                        unsigned barred);

// TE_VARIANT_SKIPPING if that suits a sweep over `loops`, else 0.
te_variant te_choose_skipping(const te_kernel *kernel, const int64_t *row, unsigned loops, int lane_loop);

// The variant for sweeps over all the loops.
te_variant te_choose_lanes(const te_machine *machine, const te_kernel *kernel, const int64_t *row);

// Says where the lanes lie, and how much must be gathered for that.
void te_name_lanes(const te_kernel *kernel, te_variant variant, te_text *out);

#endif
