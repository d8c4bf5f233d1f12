#include "backend_cpu/passes.h"

#include "backend_cpu/branch.h"
#include "backend_cpu/lanes.h"
#include "backend_cpu/unroll.h"

enum {
    LONGEST_KEPT_LINE = 1 << 18,
    COSTLY_OP = 4,
    MOST_STREAMS = 8, // more outnumber the first cache's ways, where rows lie whole pages apart
    FEWEST_UNROLLED_ROWS = 4,
    LONGEST_UNROLLED = 64, // instructions for each vector
    LONGEST_TURN = 256,    // instructions
    LONGEST_BODY_ABREAST = 96,
    LINES_ABREAST = 4, // or half as many, where their sums would crowd the registers
    MOST_FOLDS_ABREAST = 2,
    TOO_FEW_VECTORS_ABREAST = 3
};

// Lines side by side that fit one vector. Each of their masked loads looks ahead by itself.
static bool has_narrow_columns(const te_kernel *kernel, te_variant variant) {
    return variant & TE_VARIANT_SHORT_ROWS && !te_lanes_are_along(kernel, variant);
}

// Lets later passes recall what the last sweep computed from a costly op, a gather, or the parts of a padded tensor.
static void remember_costly(te_builder *builder) {
    const te_kernel *kernel = builder->kernel;
    const te_sweep *sweep = &builder->code->sweeps.items[builder->code->sweeps.count - 1];
    for (int i = 0; i < kernel->instr_count; i++) {
        const te_instr *instr = &kernel->instrs[i];
        if (!(sweep->uses[i] & TE_COMPUTES) || te_is_per_line(kernel, i)) continue;
        bool is_costly = (instr->kind == TE_INSTR_OP && te_ops[instr->op].cost >= COSTLY_OP) ||
                         te_selects_part(kernel, instr) || te_is_indexed(instr);
        for (int a = 0; a < TE_MAX_ARGS && instr->kind == TE_INSTR_OP; a++)
            is_costly |=
                instr->arg[a] != TE_NO_ARG && builder->known[instr->arg[a]] && !te_is_per_line(kernel, instr->arg[a]);
        builder->known[i] = is_costly;
    }
}

static int streamed_loads(const te_kernel *kernel) {
    int count = 0;
    for (int i = 0; i < kernel->instr_count; i++) count += te_is_streamed(kernel, &kernel->instrs[i]);
    return count;
}

int te_streamed_bytes(const te_kernel *kernel) {
    int bytes = 0;
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        if (te_is_streamed(kernel, instr)) bytes += (int)te_dtype_size((te_dtype)instr->type);
    return bytes;
}

// The less a single pass computes for each byte that it streams, the more loads the processor has under way by itself.
static bool is_light_pass(const te_kernel *kernel) {
    return kernel->pass_count == 1 &&
           te_kernel_cost(kernel, kernel->loops[TE_LOOP_REDUCED]) <= te_streamed_bytes(kernel);
}

static bool can_run_abreast(const te_kernel *kernel, int index) {
    const te_instr *instr = &kernel->instrs[index];
    if (instr->kind == TE_INSTR_STORE) return te_is_per_line(kernel, index);
    if (instr->kind == TE_INSTR_POSITION) return !te_has_bit(instr->varies, te_abreast_loop(kernel));
    return te_is_plain_load(instr) || instr->kind == TE_INSTR_OP || instr->kind == TE_INSTR_SCALAR ||
           instr->kind == TE_INSTR_CONSTANT || instr->kind == TE_INSTR_REDUCE;
}

bool te_runs_lines_abreast(const te_kernel *kernel, te_variant variant) {
    if (kernel->kind != TE_KERNEL_REDUCE || kernel->pass_count > 1 || !te_lanes_are_along(kernel, variant) ||
        variant & (TE_VARIANT_SKIPPING | TE_VARIANT_SHORT_LINES | TE_VARIANT_SHORT_ROWS) ||
        kernel->instr_count > LONGEST_BODY_ABREAST)
        return false;
    int line_loop = te_abreast_loop(kernel);
    int folds = 0, most_folds = variant & TE_VARIANT_FEW_LINES ? kernel->instr_count : MOST_FOLDS_ABREAST;
    bool shares = false;
    for (int i = 0; i < kernel->instr_count; i++) {
        const te_instr *instr = &kernel->instrs[i];
        bool is_own = te_has_bit(instr->varies, line_loop);
        if (!can_run_abreast(kernel, i)) return false;
        if (instr->kind == TE_INSTR_REDUCE && (!is_own || ++folds > most_folds)) return false;
        shares |= instr->kind == TE_INSTR_LOAD && !is_own && te_has_bit(instr->varies, te_lane_loop(variant, 0));
    }
    return shares && folds > 0;
}

te_variant te_choose_passes(const te_machine *machine, const te_kernel *kernel, const int64_t *row) {
    te_variant variant = te_choose_lanes(machine, kernel, row);
    int64_t points = te_points(kernel->loops[TE_LOOP_REDUCED], row);
    bool is_abreast = te_runs_lines_abreast(kernel, variant) && row[te_abreast_loop(kernel)] >= TE_FEW_LINES_IN_A_ROW;
    int64_t vectors = is_abreast ? TOO_FEW_VECTORS_ABREAST : TE_SHORT_LINE_VECTORS;
    if (!te_lanes_are_along(kernel, variant))
        points *= TE_ACCUMULATORS;
    else if (te_has_lines_of_one_vector(machine, kernel, row))
        return variant | TE_VARIANT_SHORT_LINES | TE_VARIANT_SHORT_ROWS;
    else if (te_has_short_lines(kernel, row, vectors * te_lane_count(machine, kernel)) &&
             (kernel->pass_count > 1 || !te_stores_points(kernel)))
        return variant | TE_VARIANT_SHORT_LINES;
    return kernel->pass_count > 1 && points > LONGEST_KEPT_LINE ? variant | TE_VARIANT_LONG_LINES : variant;
}

void te_name_passes(const te_kernel *kernel, te_variant variant, te_text *out) {
    te_name_lanes(kernel, variant, out);
    if (te_runs_lines_abreast(kernel, variant)) te_text_print(out, ", %d abreast", LINES_ABREAST);
    if (te_skeleton_of(kernel, variant) == &te_staggered_skeleton) te_text_print(out, ", passes staggered");
}

static int lines_abreast(const te_builder *builder) {
    const te_kernel *kernel = builder->kernel;
    if (!te_runs_lines_abreast(kernel, builder->code->variant)) return 0;
    return te_count_folds(kernel) * LINES_ABREAST <= TE_MOST_SUMS(builder->registers) ? LINES_ABREAST
                                                                                      : LINES_ABREAST / 2;
}

// A processor's own prefetcher follows each load instruction. So a light pass across the lanes reads fastest with
// instructions of its own for each row, and few others between them.
static int rows_to_unroll(const te_builder *builder) {
    const te_kernel *kernel = builder->kernel;
    te_variant variant = builder->code->variant;
    if (!is_light_pass(kernel) || te_lanes_are_along(kernel, variant) ||
        variant & (TE_VARIANT_FEW_LINES | TE_VARIANT_SHORT_ROWS))
        return 0;
    int rows = MOST_STREAMS;
    while (rows > 1 && (rows * streamed_loads(kernel) > MOST_STREAMS ||
                        rows * te_kernel_cost(kernel, kernel->loops[TE_LOOP_REDUCED]) > LONGEST_UNROLLED))
        rows /= 2;
    return rows >= FEWEST_UNROLLED_ROWS ? rows : 0;
}

// As many as keep the sums in half the registers, and the code quick to compile.
static int widest_turn(const te_builder *builder) {
    const te_kernel *kernel = builder->kernel;
    int cost = rows_to_unroll(builder) * te_kernel_cost(kernel, kernel->loops[TE_LOOP_REDUCED]);
    int vectors = builder->registers / 2;
    while (vectors * te_count_folds(kernel) > builder->registers / 2 || vectors * cost > LONGEST_TURN) vectors /= 2;
    return vectors;
}

void te_add_pass(te_builder *builder, int pass) {
    const te_kernel *kernel = builder->kernel;
    te_variant variant = builder->code->variant;
    for (int i = 0; i < kernel->instr_count; i++) {
        const te_instr *instr = &kernel->instrs[i];
        if (instr->kind == TE_INSTR_STORE)
            builder->wanted[i] = pass == kernel->pass_count && !te_is_per_line(kernel, i);
        else
            builder->wanted[i] = instr->kind == TE_INSTR_DOT || (instr->kind == TE_INSTR_REDUCE && instr->pass == pass);
    }
    bool is_light = is_light_pass(kernel) && !(variant & TE_VARIANT_FEW_LINES);
    bool prefetches =
        kernel->pass_count == 1 ? !is_light || !lines_abreast(builder) : !te_lanes_are_along(kernel, variant);
    if (has_narrow_columns(kernel, variant) || variant & TE_VARIANT_REALIGNED) prefetches = false;
    te_add_sweep(builder, (te_sweep){.purpose = "pass",
                                     .abreast = lines_abreast(builder),
                                     .skip = te_skip_of(variant, 0),
                                     .loops = te_all_loops(kernel),
                                     .lane_loop = te_lane_loop(variant, 0),
                                     .prefetches = prefetches || variant & TE_VARIANT_FEW_LINES,
                                     .is_light = is_light,
                                     .unrolled_rows = rows_to_unroll(builder),
                                     .widest_turn = widest_turn(builder)});
    if (!builder->failed && !(variant & TE_VARIANT_LONG_LINES)) remember_costly(builder);
}

void te_add_line_sweep(te_builder *builder, int pass) {
    const te_kernel *kernel = builder->kernel;
    bool is_last = pass == kernel->pass_count;
    bool is_needed = false;
    for (int i = 0; i < kernel->instr_count; i++) {
        const te_instr *instr = &kernel->instrs[i];
        bool is_due = is_last ? instr->kind == TE_INSTR_STORE : instr->kind == TE_INSTR_OP && instr->pass == pass;
        is_needed |= builder->wanted[i] = is_due && te_is_per_line(kernel, i);
    }
    if (!is_needed) return;
    te_add_sweep(builder, (te_sweep){.purpose = "once per line",
                                     .loops = te_line_loops(kernel),
                                     .lane_loop = te_line_lane_loop(kernel, builder->code->variant),
                                     .is_minor = te_lanes_are_along(kernel, builder->code->variant)});
    for (int i = 0; i < kernel->instr_count; i++)
        if (kernel->instrs[i].kind == TE_INSTR_OP && kernel->instrs[i].pass == pass && te_is_per_line(kernel, i))
            builder->known[i] = true;
}

// How long the sweep takes over a point, or 0 unless it loads something of each line's own.
static int time_to_prefetch(const te_kernel *kernel, const te_sweep *sweep) {
    int cost = 0;
    bool loads = false;
    for (int i = 0; i < kernel->instr_count; i++) {
        const te_instr *instr = &kernel->instrs[i];
        if (!(sweep->uses[i] & TE_COMPUTES) || te_is_per_line(kernel, i)) continue;
        cost += te_instr_cost(instr);
        loads |= instr->kind == TE_INSTR_LOAD && instr->varies & te_line_loops(kernel);
    }
    return loads ? cost : 0;
}

static void prefetch_in_slowest_pass(const te_builder *builder) {
    te_sweep *sweeps = builder->code->sweeps.items, *slowest = sweeps;
    for (te_sweep *sweep = sweeps; sweep < sweeps + builder->code->sweeps.count; sweep++)
        if (time_to_prefetch(builder->kernel, sweep) >= time_to_prefetch(builder->kernel, slowest)) slowest = sweep;
    slowest->prefetches |= time_to_prefetch(builder->kernel, slowest) > 0;
}

void te_build_passes(te_builder *builder) {
    for (int pass = 1; pass <= builder->kernel->pass_count; pass++) {
        te_add_pass(builder, pass);
        te_add_line_sweep(builder, pass);
    }
    bool has_slowest = builder->kernel->pass_count > 1 && !has_narrow_columns(builder->kernel, builder->code->variant);
    if (has_slowest && !builder->failed) prefetch_in_slowest_pass(builder);
}
