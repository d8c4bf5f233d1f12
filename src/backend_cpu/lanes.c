#include "backend_cpu/lanes.h"

#include "backend_cpu/reach.h"

enum {
    LONG_ROW = 256,
    MANY_ROWS = 4096,
    MANY_LINES = 256,
    FAR_TABLE = 1 << 22, // elements; not from the machine's caches, since a shipped kernel must serve any of them
    // Rough costs, in vector instructions.
    ROW_COST = 6,
    SHORT_ROW_COST = 1,
    LANE_FOLD_COST = 14,
    SHORT_LINE_FOLD_COST = 8,
    ONE_VECTOR_FOLD_COST = 5,
    RUN_END_COST = 60,    // of folding a last vector of short lines, however few
    LINES_END_COST = 10,  // of moving the sums of lines side by side
    PICK_COST = 6,        // of a row, beyond the arithmetic of its index
    LATER_PASS_COST = 10, // of a short line
    SKIP_COST = 3,
    STAGE_COST = 10,
    PLANE_COST = 30, // of starting a transposed copy
    GATHER_COST = 40,
    FAR_GATHER_COST = 120
};

// Whether the instruction touches memory, and a sweep over `loops` can reach it.
static const te_access *memory_within(const te_kernel *kernel, int index, unsigned loops) {
    const te_instr *instr = &kernel->instrs[index];
    if (!te_instr_touches_memory(instr) || kernel->accesses[instr->slot].moves & ~loops) return nullptr;
    return &kernel->accesses[instr->slot];
}

// What is touched once per line counts for less.
static int unit_accesses(const te_kernel *kernel, unsigned loops, int loop) {
    int count = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        const te_access *access = memory_within(kernel, i, loops);
        if (access && te_has_bit(access->unit, loop)) count += access->moves & kernel->loops[TE_LOOP_REDUCED] ? 4 : 1;
    }
    return count;
}

int te_natural_lane_loop(const te_kernel *kernel, unsigned loops, unsigned barred) {
    int best = te_last_bit(loops);
    for (int role = TE_LOOP_ROLES - 2; role >= 0; role--) {
        int loop = te_last_bit(kernel->loops[role] & loops & ~barred);
        if (loop >= 0 && loop != best && unit_accesses(kernel, loops, loop) > unit_accesses(kernel, loops, best))
            best = loop;
    }
    return best;
}

static bool skips(const te_kernel *kernel, int index, const int64_t *row, int loop) {
    const te_instr *instr = &kernel->instrs[index];
    return instr->kind == TE_INSTR_LOAD && te_stride(&kernel->accesses[instr->slot], loop, row) == 2 &&
           te_can_shuffle(kernel, instr);
}

// The stride of all strided loads of a large map, if they have one and can be shuffled in registers; or 0.
static int64_t common_stride(const te_kernel *kernel, const int64_t *row, int lane_loop) {
    if (kernel->kind != TE_KERNEL_MAP || te_points(te_all_loops(kernel), row) <= TE_SMALL_POINTS) return 0;
    int64_t common = 0;
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++) {
        if (!te_is_strided_load(kernel, instr, lane_loop)) continue;
        const te_access *access = &kernel->accesses[instr->slot];
        int64_t stride = te_stride(access, lane_loop, row);
        // Whole tuples of narrow elements are transposed faster.
        bool is_transposed = stride > 0 && access->unit && te_dtype_size((te_dtype)instr->type) < 4;
        if (stride == 0 || (common && stride != common) || !te_can_shuffle(kernel, instr) || is_transposed) return 0;
        common = stride;
    }
    return common;
}

// Tests of bounds are better served by parts without masks.
static bool is_reversed_in_registers(const te_kernel *kernel, int64_t stride) {
    return stride == -1 && te_kernel_find(kernel, TE_INSTR_INSIDE) < 0;
}

// Of what varies along any of `loops`. A reduction computes what belongs to a line once, not at each point.
static int cost_at_each_point(const te_kernel *kernel, unsigned loops) {
    unsigned points = kernel->kind == TE_KERNEL_REDUCE ? kernel->loops[TE_LOOP_REDUCED] : loops;
    int cost = 0;
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        if (instr->varies & loops && instr->varies & points) cost += te_instr_cost(instr);
    return cost;
}

static bool is_once_per_line(const te_kernel *kernel, const te_instr *instr) {
    return kernel->kind == TE_KERNEL_REDUCE && !(te_address_loops(kernel, instr) & kernel->loops[TE_LOOP_REDUCED]);
}

// Rows of whole cache lines keep the loops, whose stores may bypass the caches.
static bool has_short_rows(const te_kernel *kernel, const int64_t *row, int loop, int lanes) {
    const unsigned kinds =
        te_bit(TE_KERNEL_MAP) | te_bit(TE_KERNEL_REDUCE) | te_bit(TE_KERNEL_SCAN) | te_bit(TE_KERNEL_SCATTER);
    return te_has_bit(kinds, (int)kernel->kind) && row[loop] <= lanes && row[loop] < TE_CACHE_LINE / 4 &&
           te_points(te_all_loops(kernel) & ~te_bit(loop), row) >= MANY_ROWS;
}

bool te_has_short_lines(const te_kernel *kernel, const int64_t *row, int64_t longest) {
    unsigned reduced = kernel->loops[TE_LOOP_REDUCED], lines = te_line_loops(kernel);
    int inner = te_innermost(lines);
    if (row[inner] < TE_FEW_LINES_IN_A_ROW) inner = te_innermost(lines & ~te_bit(inner));
    return kernel->kind == TE_KERNEL_REDUCE && te_bit_count(reduced) == 1 && row[te_innermost(reduced)] <= longest &&
           te_points(lines, row) >= MANY_LINES && row[inner] >= TE_FEW_LINES_IN_A_ROW;
}

bool te_has_lines_of_one_vector(const te_machine *machine, const te_kernel *kernel, const int64_t *row) {
    return machine->isa->has_mask_registers && te_has_short_lines(kernel, row, te_lane_count(machine, kernel));
}

// What a line takes to start its passes and to fold its lanes. Short lines share the folding among a vector of them,
// unless they come only a few at a time.
static int line_cost(const te_machine *machine, const te_kernel *kernel, const int64_t *row, int loop) {
    int lanes = te_lane_count(machine, kernel), folds = te_count_folds(kernel), passes = kernel->pass_count;
    int64_t run = row[te_innermost(te_line_loops(kernel))];
    if (run >= TE_FEW_LINES_IN_A_ROW) {
        int ends = (int)((int64_t)folds * RUN_END_COST / run);
        if (te_has_lines_of_one_vector(machine, kernel, row))
            return SHORT_ROW_COST * passes + ONE_VECTOR_FOLD_COST * folds + ends;
        if (row[loop] > lanes && te_has_short_lines(kernel, row, (int64_t)TE_SHORT_LINE_VECTORS * lanes))
            return LATER_PASS_COST * (passes - 1) + SHORT_LINE_FOLD_COST * folds + ends;
    }
    return ROW_COST * passes + LANE_FOLD_COST * folds;
}

// What a row takes besides its vectors and the kernel's own work.
static int row_cost(const te_machine *machine, const te_kernel *kernel, const int64_t *row, int loop) {
    bool is_short =
        machine->isa->has_mask_registers && has_short_rows(kernel, row, loop, te_lane_count(machine, kernel));
    int start = (is_short ? SHORT_ROW_COST : ROW_COST) * kernel->pass_count;
    if (kernel->kind != TE_KERNEL_REDUCE) return start;
    unsigned reduced = kernel->loops[TE_LOOP_REDUCED];
    if (reduced == te_bit(loop)) return line_cost(machine, kernel, row, loop);
    int64_t rows = te_points(reduced & ~te_bit(loop), row);
    int ends = te_count_folds(kernel) * (te_has_bit(reduced, loop) ? LANE_FOLD_COST : LINES_END_COST);
    return is_short ? start + (int)(ends / rows) : start + (te_has_bit(reduced, loop) ? ends : 0);
}

// A contraction packs an operand along the innermost loop of its depth or of its side, and must transpose any other.
static bool is_transposed_to_pack(const te_kernel *kernel, unsigned loops, int loop) {
    unsigned reduced = kernel->loops[TE_LOOP_REDUCED];
    return kernel->kind == TE_KERNEL_CONTRACT && loops & reduced && loop != te_innermost(reduced) &&
           loop != te_innermost(loops & (kernel->loops[TE_LOOP_ROW] | kernel->loops[TE_LOOP_COLUMN]));
}

// The rows of a stage are transposed a vector's worth at a time, so a few more cost as much as the rest of those.
static double ragged_share(int64_t rows, int64_t lanes, size_t size) {
    return rows > TE_MOST_FIELDS && size >= 4 ? (double)te_round_up(rows, lanes) / (double)rows : 1;
}

// Of each of a row's vectors. It is less if other loops reuse the stage.
static double stage_cost(const te_kernel *kernel, const te_instr *instr, const int64_t *row, unsigned loops, int loop,
                         int lanes) {
    const te_access *access = &kernel->accesses[instr->slot];
    int64_t rows = te_points(access->unit, row);
    double start = access->unit ? PLANE_COST / (double)(rows * te_divide_up(row[loop], lanes)) : 0;
    double copy = STAGE_COST * ragged_share(rows, lanes, te_dtype_size((te_dtype)instr->type));
    return (copy + start) / (te_points(loops & ~access->moves, row) < 4 ? 1 : 4);
}

// Rows from a large table can be prefetched only if they lie along the lanes.
static int gather_cost(const te_kernel *kernel, const te_instr *instr, const int64_t *row) {
    if (instr->kind != TE_INSTR_LOAD || te_index_reach(kernel, instr, row) < FAR_TABLE) return GATHER_COST;
    unsigned rows = kernel->accesses[instr->slot].unit & ~kernel->instrs[instr->arg[1]].varies;
    return te_points(rows, row) > TE_MAX_ARGS ? FAR_GATHER_COST : GATHER_COST;
}

// Per point.
static double lane_cost(const te_machine *machine, const te_kernel *kernel, const int64_t *row, unsigned loops,
                        int loop) {
    int lanes = te_lane_count(machine, kernel);
    int varying = cost_at_each_point(kernel, te_bit(loop));
    double per_vector = varying + 1 + (is_transposed_to_pack(kernel, loops, loop) ? STAGE_COST : 0);
    double per_row = row_cost(machine, kernel, row, loop) + cost_at_each_point(kernel, loops) - varying;
    bool is_reversed = is_reversed_in_registers(kernel, common_stride(kernel, row, loop));
    for (int i = 0; i < kernel->instr_count; i++) {
        const te_instr *instr = &kernel->instrs[i];
        const te_access *access = memory_within(kernel, i, loops);
        if (!access || is_once_per_line(kernel, instr)) continue;
        per_row += te_picks_rows(kernel, instr, loop) && kernel->kind == TE_KERNEL_REDUCE ? PICK_COST : 1;
        bool is_plain = instr->kind == TE_INSTR_STORE || te_is_plain_load(instr);
        int offset = instr->arg[1];
        bool is_strided = te_has_bit(access->moves & ~access->unit, loop);
        if ((skips(kernel, i, row, loop) && (is_plain || offset == TE_NO_ARG)) ||
            (is_reversed && te_is_strided_load(kernel, instr, loop)))
            per_vector += SKIP_COST;
        else if (!is_plain && (is_strided || (offset != TE_NO_ARG && te_has_bit(kernel->instrs[offset].varies, loop))))
            per_vector += gather_cost(kernel, instr, row);
        else if (is_strided)
            per_vector += stage_cost(kernel, instr, row, loops, loop, lanes);
    }
    return (per_row + per_vector * (double)te_divide_up(row[loop], lanes)) / (double)row[loop];
}

// Long rows along which no access is strided leave no other loop anything to gain.
static bool is_ideal(const te_kernel *kernel, const int64_t *row, unsigned loops, int loop) {
    if (row[loop] < LONG_ROW) return false;
    for (int i = 0; i < kernel->instr_count; i++) {
        const te_access *access = memory_within(kernel, i, loops);
        if (access && (te_has_bit(access->moves & ~access->unit, loop) || kernel->instrs[i].arg[1] != TE_NO_ARG))
            return false;
    }
    return true;
}

int te_choose_lane_loop(const te_machine *machine, const te_kernel *kernel, const int64_t *row, unsigned loops,
                        unsigned barred) {
    int best = te_natural_lane_loop(kernel, loops, barred);
    if (te_points(loops, row) <= TE_SMALL_POINTS || is_ideal(kernel, row, loops, best)) return best;
    double least = 0.8 * lane_cost(machine, kernel, row, loops, best);
    for (int loop = te_last_bit(loops); loop >= 0; loop = te_last_bit(loops & te_bits_below(loop))) {
        if (loop == best || row[loop] == 1 || te_has_bit(barred, loop)) continue;
        double cost = lane_cost(machine, kernel, row, loops, loop);
        if (cost >= least) continue;
        best = loop;
        least = 0.8 * cost;
    }
    return best;
}

te_variant te_choose_skipping(const te_kernel *kernel, const int64_t *row, unsigned loops, int lane_loop) {
    te_variant flag = 0;
    for (int i = 0; i < kernel->instr_count && te_points(loops, row) > TE_SMALL_POINTS; i++) {
        if (!memory_within(kernel, i, loops) || !te_is_strided_load(kernel, &kernel->instrs[i], lane_loop)) continue;
        if (!skips(kernel, i, row, lane_loop)) return 0;
        flag = TE_VARIANT_SKIPPING;
    }
    return flag;
}

static te_variant shuffling(int64_t stride) { return TE_VARIANT_TUPLES | (te_variant)stride << 2 * TE_LOOP_BITS; }

te_variant te_choose_lanes(const te_machine *machine, const te_kernel *kernel, const int64_t *row) {
    int loop = te_choose_lane_loop(machine, kernel, row, te_all_loops(kernel), 0);
    int lanes = te_lane_count(machine, kernel);
    te_variant rows = has_short_rows(kernel, row, loop, lanes) ? TE_VARIANT_SHORT_ROWS : 0;
    int64_t stride = common_stride(kernel, row, loop);
    if (is_reversed_in_registers(kernel, stride)) return (te_variant)loop | rows | shuffling(TE_BACKWARDS);
    if (rows) return (te_variant)loop | rows;
    if (stride > 2 && stride <= TE_MAX_ARGS && lanes >= TE_MAX_ARGS) return (te_variant)loop | shuffling(stride);
    return (te_variant)loop |
           (kernel->pass_count == 1 ? te_choose_skipping(kernel, row, te_all_loops(kernel), loop) : 0);
}

void te_name_lanes(const te_kernel *kernel, te_variant variant, te_text *out) {
    int loop = te_lane_loop(variant, 0);
    if (kernel->loops[TE_LOOP_REDUCED])
        te_text_print(out, "lanes %s lines", te_has_bit(kernel->loops[TE_LOOP_REDUCED], loop) ? "along" : "across");
    else
        te_text_print(out, "lanes along %s loop", loop == kernel->loop_count - 1 ? "the inner" : "an outer");
    int strided = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        const te_access *access = memory_within(kernel, i, te_all_loops(kernel));
        strided += access && te_has_bit(access->moves & ~access->unit, loop);
    }
    if (strided) te_text_print(out, ", %d strided", strided);
    if (te_skip_of(variant, 0) < 0) te_text_print(out, ", reversed in registers");
    if (variant & TE_VARIANT_SHORT_ROWS) te_text_print(out, ", one vector for each row");
    if (variant & TE_VARIANT_SHORT_LINES && !(variant & TE_VARIANT_PARTS))
        te_text_print(out, ", short lines folded together");
    if (variant & TE_VARIANT_LONG_LINES) te_text_print(out, ", long lines recomputed in each pass");
}
