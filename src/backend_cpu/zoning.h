// Chooses a launch's zones, which zone.h explains. It has either an *interior* that is within all bounds, as a stencil
// over a padded tensor has, or *parts* along one loop, as a concatenation has.
#ifndef TE_BACKEND_CPU_ZONING_H
#define TE_BACKEND_CPU_ZONING_H

#include "backend_cpu/job.h"

enum { TE_MOST_PARTING_TESTS = 8, TE_FIRST_PART_BIT = 32 };

// What to add to `variant` for that, or 0.
te_variant te_choose_zones(const te_machine *machine, const te_launch *launch, te_variant variant);

void te_name_zones(te_variant variant, te_text *out);

// Whether the instruction is a test of bounds that varies along this loop alone.
static inline bool te_cuts_loop(const te_kernel *kernel, const te_instr *instr, int loop) {
    return instr->kind == TE_INSTR_INSIDE && kernel->accesses[instr->slot].moves == te_bit(loop);
}

// Of a variant with parts. The last has a bit for each test that cuts the loop, in the kernel's order.
static inline int te_parted_loop(te_variant variant) { return te_lane_loop(variant, 1); }
static inline int te_part_count(te_variant variant) { return te_lane_loop(variant, 2); }
static inline unsigned te_tests_holding(te_variant variant, int part) {
    return (unsigned)(variant >> (TE_FIRST_PART_BIT + part * TE_MOST_PARTING_TESTS)) &
           te_bits_below(TE_MOST_PARTING_TESTS);
}

#endif
