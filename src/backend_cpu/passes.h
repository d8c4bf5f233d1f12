// The code of a reduction: a sweep for each pass, and between them one for what is computed once per line, with the
// lanes across the lines.
#ifndef TE_BACKEND_CPU_PASSES_H
#define TE_BACKEND_CPU_PASSES_H

#include "backend_cpu/job.h"

enum { TE_ACCUMULATORS = 64 }; // about as many work side by side along a line

// The `choose`, `name` and `build` of its skeleton.
te_variant te_choose_passes(const te_machine *machine, const te_kernel *kernel, const int64_t *row);
// Whether neighbouring lines read the same values, as those of a matrix-vector product do, in a short and plain pass.
bool te_runs_lines_abreast(const te_kernel *kernel, te_variant variant);

void te_name_passes(const te_kernel *kernel, te_variant variant, te_text *out);
void te_build_passes(te_builder *builder);

// The sweep of a pass, counted from 1, and the one that follows it. After the last pass that does the stores of each
// line, and after the others the arithmetic that has become possible.
void te_add_pass(te_builder *builder, int pass);
void te_add_line_sweep(te_builder *builder, int pass);

// Whether an instruction has one value, or stores one, for each line.
static inline bool te_is_per_line(const te_kernel *kernel, int index) {
    const te_instr *instr = &kernel->instrs[index];
    unsigned varies = instr->kind == TE_INSTR_STORE ? kernel->accesses[instr->slot].moves : instr->varies;
    return !(varies & kernel->loops[TE_LOOP_REDUCED]);
}

static inline bool te_stores_points(const te_kernel *kernel) {
    for (int i = 0; i < kernel->instr_count; i++)
        if (kernel->instrs[i].kind == TE_INSTR_STORE && !te_is_per_line(kernel, i)) return true;
    return false;
}

static inline bool te_lanes_are_along(const te_kernel *kernel, te_variant variant) {
    return te_has_bit(kernel->loops[TE_LOOP_REDUCED], te_lane_loop(variant, 0));
}

// That of the sweeps between the passes.
static inline int te_line_lane_loop(const te_kernel *kernel, te_variant variant) {
    return te_lanes_are_along(kernel, variant) ? te_innermost(te_line_loops(kernel)) : te_lane_loop(variant, 0);
}

// A load of something new at each point.
static inline bool te_is_streamed(const te_kernel *kernel, const te_instr *instr) {
    unsigned reduced = kernel->loops[TE_LOOP_REDUCED];
    return instr->kind == TE_INSTR_LOAD && instr->varies & reduced && instr->varies & ~reduced;
}

// Of all such loads, at one point.
int te_streamed_bytes(const te_kernel *kernel);

#endif
