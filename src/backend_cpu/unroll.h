// Short loops, unrolled: the kernel gets a copy of its body for each of their points.
//
// TE_VARIANT_UNROLLED: a reduction or a map whose last one or two loops are a small window becomes a map over the
// others. If it has TE_VARIANT_TUPLES too, the windows are three or four neighbours, such as x, y and z, and lie end to
// end. Strided accesses that neither this nor TE_VARIANT_SKIPPING covers are staged as records (stage.h).
// A contraction is unrolled likewise if its depth and its columns are such a window.
// TE_VARIANT_FEW_LINES: a contraction with few rows, or few columns, becomes a reduction with a sum for each. It
// reads and decodes its large operand once, where it lies.
#ifndef TE_BACKEND_CPU_UNROLL_H
#define TE_BACKEND_CPU_UNROLL_H

#include "backend_cpu/job.h"

// The sums that leave a reduction enough registers for its operands.
#define TE_MOST_SUMS(registers) ((registers) * 5 / 8)

// The variant that unrolls the launch, or 0 if that does not suit it. It holds the extents that it unrolls.
te_variant te_choose_unrolling(const te_machine *machine, const te_launch *launch);

void te_name_unrolling(const te_kernel *kernel, te_variant variant, te_text *out);

// How many vectors of unrolled windows are best done at once.
int te_unrolled_copies(te_variant variant);

// The new kernel, for free(). Returns NULL if out of memory.
te_kernel *te_unroll(const te_kernel *kernel, te_variant variant);

// Makes a row of `unrolled` from one of the kernel that it was made of.
void te_unroll_row(const te_kernel *unrolled, const te_kernel *kernel, const int64_t *row, int64_t *out);

// The words of a row of the launch's unrolled kernel, or 0 if it has none.
static inline int te_unrolled_words(const te_launch *launch) {
    return launch->code->variant & (TE_VARIANT_UNROLLED | TE_VARIANT_FEW_LINES) ? launch->code->rewritten->word_count
                                                                                : 0;
}

// `row`, or what it is for the launch's unrolled kernel, in `room`.
static inline const int64_t *te_row_to_run(const te_launch *launch, const int64_t *row, int64_t *room) {
    if (!te_unrolled_words(launch)) return row;
    te_unroll_row(launch->code->rewritten, launch->kernel, row, room);
    return room;
}

#endif
