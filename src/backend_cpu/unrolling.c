// Choosing which loops to unroll.
#include "backend_cpu/lanes.h"
#include "backend_cpu/stack.h"
#include "backend_cpu/window.h"

enum {
    FEWEST_LINES = 4096, // less work does not repay a kernel for each size of window
    MOST_POINTS = 49,
    MOST_UNSLID_POINTS = 25,
    MOST_IN_A_ROW = (1 << TE_LOOP_BITS) - 1, // as a variant can hold
    LONGEST_BODY = 256,
    DEEPEST_SHALLOW = 8,
    LONG_ROW = 64,
    LARGEST_SMALL_MATRIX = 32,
    // Of a contraction with few lines.
    MOST_SUMS = 8,
    MOST_SUMS_ACROSS = 6,
    SMALLEST_LARGE_OPERAND = 1 << 16,
    SMALLEST_OPERAND_ACROSS = 1 << 21, // not from the machine's caches: a shipped kernel must serve any of them
    SHORTEST_LINE = 128,
    SHORTEST_ROW = 32
};

static_assert((int)MOST_IN_A_ROW < TE_FEWEST_BANDS, "no unrolled loop is cut into bands");

static bool has_fields(const te_kernel *kernel, unsigned loops) {
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        if (te_picks_field(instr, loops)) return true;
    return false;
}

// A reduction's window is its reduced loops, and a map's a last loop of up to four points. None if 0.
static unsigned window_loops(const te_kernel *kernel, const int64_t *row) {
    int last = kernel->loop_count - 1;
    if (kernel->kind == TE_KERNEL_MAP) return row[last] >= 2 && row[last] <= TE_WIDEST_TUPLE ? te_bit(last) : 0;
    unsigned reduced = kernel->kind == TE_KERNEL_REDUCE ? kernel->loops[TE_LOOP_REDUCED] : 0;
    TE_EACH_BIT (loop, reduced)
        if (row[loop] > MOST_IN_A_ROW) return 0;
    return te_bit_count(reduced) <= 2 && te_points(reduced, row) <= MOST_POINTS ? reduced : 0;
}

// Such indices are too wide to shuffle, and are staged whatever their stride.
static bool is_wide_index(const te_kernel *kernel, const te_instr *instr) {
    if (!te_is_plain_load(instr) || instr->type != TE_I64 || te_can_shuffle(kernel, instr)) return false;
    for (const te_instr *other = instr; other < kernel->instrs + kernel->instr_count; other++)
        if (te_is_indexed(other)) return true;
    return false;
}

// How many accesses to memory have the stride `skip` along the lanes; TE_NONE if one has another above 1.
static int count_skipping(const te_kernel *kernel, const int64_t *row, int lane_loop, int64_t skip) {
    int count = 0;
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++) {
        if (!te_instr_touches_memory(instr) || is_wide_index(kernel, instr)) continue;
        const te_access *access = &kernel->accesses[instr->slot];
        if (!te_has_bit(access->moves & ~access->unit, lane_loop)) continue;
        if (te_stride(access, lane_loop, row) != skip || !te_can_shuffle(kernel, instr)) return TE_NONE;
        bool is_narrow = te_dtype_size((te_dtype)instr->type) < 4;
        if (is_narrow && skip > 2 && kernel->kind == TE_KERNEL_REDUCE) return TE_NONE; // a transposed copy is quicker
        count++;
    }
    return count;
}

static bool selects_field(const te_kernel *kernel, const te_instr *instr, unsigned loops) {
    return instr->kind == TE_INSTR_OP && instr->op == TE_OP_SELECT &&
           te_picks_field(&kernel->instrs[instr->arg[0]], loops);
}

static bool is_field_among_zeros(const te_kernel *kernel, int index, unsigned loops) {
    const te_instr *instr = &kernel->instrs[index];
    return selects_field(kernel, instr, loops) && te_is_zero(&kernel->instrs[instr->arg[2]]);
}

// Whether the instruction only picks a field or adds one to a sum, so that few of its copies remain.
static bool mostly_vanishes(const te_kernel *kernel, const te_instr *instr, unsigned loops) {
    if (te_picks_field(instr, loops) || selects_field(kernel, instr, loops)) return true;
    return instr->kind == TE_INSTR_OP && instr->op == TE_OP_ADD &&
           (is_field_among_zeros(kernel, instr->arg[0], loops) || is_field_among_zeros(kernel, instr->arg[1], loops));
}

static int64_t unrolled_length(const te_kernel *kernel, const int64_t *row, unsigned loops) {
    int64_t length = 0;
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        length += mostly_vanishes(kernel, instr, loops)
                      ? 1
                      : te_points(te_is_fold(instr) ? loops : instr->varies & loops, row);
    return length;
}

static bool rows_agree(const te_launch *launch, unsigned loops, int lane_loop, int64_t skip) {
    for (int64_t r = 1; r < launch->row_count; r++) {
        const int64_t *row = launch->rows + r * launch->kernel->word_count;
        if (count_skipping(launch->kernel, row, lane_loop, skip) == TE_NONE) return false;
        TE_EACH_BIT (loop, loops)
            if (row[loop] != launch->rows[loop]) return false;
    }
    return true;
}

static bool has_tuples(const te_kernel *kernel, const int64_t *row, unsigned loops, int lanes) {
    int last = kernel->loop_count - 1;
    return loops == te_bit(last) && row[last] > 2 && row[last] <= TE_WIDEST_TUPLE && lanes >= TE_WIDEST_TUPLE &&
           count_skipping(kernel, row, last - 1, row[last]) > 0;
}

// Lines of a few points, each from a long plain row, would spend more on their sums' buffer than on their terms.
static bool is_shallow(const te_kernel *kernel, const int64_t *row, unsigned loops, int lane_loop) {
    return kernel->kind == TE_KERNEL_REDUCE && te_points(loops, row) <= DEEPEST_SHALLOW && row[lane_loop] >= LONG_ROW;
}

// Whether an index picks whole lines, which are longer than tuples and worth keeping along the lanes.
static bool picks_lines(const te_machine *machine, const te_kernel *kernel, const int64_t *row) {
    int last = kernel->loop_count - 1;
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        if (row[last] > TE_WIDEST_TUPLE && te_picks_rows(kernel, instr, last))
            return te_choose_lane_loop(machine, kernel, row, te_all_loops(kernel), 0) == last;
    return false;
}

// Windows of two axes have no better lanes than the rows of a small image, even if those fill little of a vector.
static bool fills_lanes(int64_t length, int lanes, bool has_rows) {
    return has_rows ? 4 * length >= lanes && length > 2 : 2 * length > lanes;
}

static te_variant unrolled_variant(const int64_t *row, unsigned loops, int lane_loop) {
    int last = te_last_bit(loops);
    return TE_VARIANT_UNROLLED | (te_variant)lane_loop |
           (te_variant)(te_bit_count(loops) == 2 ? row[last - 1] : 0) << TE_LOOP_BITS |
           (te_variant)row[last] << 2 * TE_LOOP_BITS;
}

// Windows of one axis that slide down the rows of a table, as a moving average of its columns does.
static te_variant choose_stacked_columns(const te_machine *machine, const te_launch *launch, int lane_loop) {
    const te_kernel *kernel = launch->kernel;
    const int64_t *row = launch->rows;
    if (kernel->kind != TE_KERNEL_REDUCE || count_skipping(kernel, row, lane_loop, 2) != 0 ||
        !fills_lanes(row[lane_loop], te_lane_count(machine, kernel), false) ||
        unrolled_length(kernel, row, kernel->loops[TE_LOOP_REDUCED]) > LONGEST_BODY)
        return 0;
    te_variant variant = TE_VARIANT_UNROLLED | (te_variant)lane_loop |
                         (te_variant)row[kernel->loop_count - 1] << TE_LOOP_BITS | 1 << 2 * TE_LOOP_BITS;
    te_variant layers = te_choose_stacking(machine, launch, variant);
    return layers ? variant | layers : 0;
}

// Any other single loop over plain rows runs well as it is.
static te_variant choose_windows(const te_machine *machine, const te_launch *launch) {
    const te_kernel *kernel = launch->kernel;
    const int64_t *row = launch->rows;
    unsigned loops = window_loops(kernel, row);
    unsigned lines = te_all_loops(kernel) & ~loops;
    if (!loops || !lines || te_points(lines, row) < FEWEST_LINES) return 0;
    int lane_loop = te_last_bit(lines);
    bool has_rows = te_bit_count(loops) == 2;
    te_variant stacked = has_rows ? 0 : choose_stacked_columns(machine, launch, lane_loop);
    if (stacked) return stacked;
    int last = kernel->loop_count - 1, lanes = te_lane_count(machine, kernel);
    int64_t skip = has_tuples(kernel, row, loops, lanes) ? row[last] : 2;
    if (kernel->kind == TE_KERNEL_MAP && skip != row[last]) return 0;
    int skipping = count_skipping(kernel, row, lane_loop, skip);
    bool suits =
        (skipping || has_rows || (is_shallow(kernel, row, loops, lane_loop) && !picks_lines(machine, kernel, row))) &&
        (te_points(loops, row) <= MOST_UNSLID_POINTS || (skipping && has_rows));
    if (skipping == TE_NONE || !(suits || te_windows_slide(kernel, lane_loop)) ||
        !fills_lanes(row[lane_loop], lanes, has_rows) || unrolled_length(kernel, row, loops) > LONGEST_BODY ||
        !rows_agree(launch, loops, lane_loop, skip))
        return 0;
    te_variant strides = skip > 2 ? TE_VARIANT_TUPLES : skipping ? TE_VARIANT_SKIPPING : 0;
    bool is_short = has_rows && row[lane_loop] < lanes && launch->row_count == 1;
    te_variant variant = strides | (is_short ? TE_VARIANT_SHORT_ROWS : 0) | unrolled_variant(row, loops, lane_loop);
    return variant | (has_rows ? te_choose_stacking(machine, launch, variant) : 0);
}

// A load with a guard or an index has no stage. `tuples` is a loop along which an index may pick, as a set.
static bool has_plain_rows(const te_kernel *kernel, unsigned loops, unsigned tuples) {
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        if (instr->kind == TE_INSTR_LOAD && instr->varies & loops && !te_is_plain_load(instr) &&
            !te_picks_tuples(kernel, instr, tuples >> 1, tuples))
            return false;
    return true;
}

// Of a reduction over a few picked tuples, such as the corners of a triangle: the loop along those, as a set; or 0.
static unsigned loop_of_picked_tuples(const te_kernel *kernel, const int64_t *row) {
    int loop = kernel->loop_count - 2;
    if (kernel->kind != TE_KERNEL_REDUCE || kernel->loops[TE_LOOP_REDUCED] != te_bit(loop + 1) || loop < 1 ||
        row[loop] < 2 || row[loop] > TE_WIDEST_TUPLE)
        return 0;
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        if (te_picks_tuples(kernel, instr, te_bit(loop - 1), te_bit(loop))) return te_bit(loop);
    return 0;
}

// The strides above 1 along a loop, as a set; none if one is negative or exceeds `widest`.
static unsigned record_widths(const te_kernel *kernel, const int64_t *row, int loop, int64_t widest) {
    unsigned widths = 0;
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++) {
        if (!te_instr_touches_memory(instr)) continue;
        int64_t stride = te_stride(&kernel->accesses[instr->slot], loop, row);
        if (stride < 0 || stride > widest) return 0;
        if (stride > 1) widths |= te_bit((int)stride);
    }
    return widths;
}

// The loops within a record: the fields of a map, or its tuples if their widths differ, as in blending four channels
// into three; or both axes of the small matrices that a reduction takes from a batch. None if 0.
static unsigned record_loops(const te_kernel *kernel, const int64_t *row) {
    int last = kernel->loop_count - 1;
    if (kernel->kind == TE_KERNEL_REDUCE) {
        unsigned reduced = kernel->loops[TE_LOOP_REDUCED];
        return last == 2 && te_bit_count(reduced) == 2 && record_widths(kernel, row, 0, TE_MOST_FIELDS) ? reduced : 0;
    }
    if (kernel->kind != TE_KERNEL_MAP || last == 0 || row[last] < 2) return 0;
    bool mixes_widths =
        row[last] <= TE_WIDEST_TUPLE && te_bit_count(record_widths(kernel, row, last - 1, TE_WIDEST_TUPLE)) > 1;
    return mixes_widths || has_fields(kernel, te_bit(last)) ? te_bit(last) : 0;
}

// Short rows that cannot be shuffled in registers, since they are too long or their strides differ. Their strided
// accesses are staged.
static te_variant choose_records(const te_launch *launch) {
    const te_kernel *kernel = launch->kernel;
    const int64_t *row = launch->rows;
    if (launch->row_count > 1 || te_points(te_all_loops(kernel), row) < TE_MANY_RECORDS) return 0;
    unsigned tuples = loop_of_picked_tuples(kernel, row);
    unsigned loops = tuples ? tuples | tuples << 1 : record_loops(kernel, row), lines = te_all_loops(kernel) & ~loops;
    int last = kernel->loop_count - 1, lane_loop = te_last_bit(lines);
    if (!loops || te_points(loops, row) > TE_MOST_FIELDS || te_points(lines, row) < TE_MANY_RECORDS ||
        row[lane_loop] < TE_LONG_RUN_OF_RECORDS || !has_plain_rows(kernel, loops, tuples) ||
        unrolled_length(kernel, row, loops) > kernel->instr_count + LONGEST_BODY)
        return 0;
    // Rows of two would be taken for pairs that lie end to end.
    te_variant skipping =
        row[last] > 2 && !tuples ? te_choose_skipping(kernel, row, te_all_loops(kernel), lane_loop) : 0;
    return skipping | unrolled_variant(row, loops, lane_loop);
}

// Whether the many rows of a product meet a small matrix, as when points are rotated.
static bool has_small_matrix(const te_kernel *kernel, const int64_t *row) {
    int depth = kernel->loop_count - 1, column = depth - 1;
    if (kernel->loops[TE_LOOP_REDUCED] != te_bit(depth) || kernel->loops[TE_LOOP_COLUMN] != te_bit(column))
        return false;
    return te_min64(row[depth], row[column]) >= 2 && te_max64(row[depth], row[column]) <= TE_LONGEST_SMALL_SIDE &&
           row[depth] * row[column] <= LARGEST_SMALL_MATRIX && row[column - 1] >= TE_LONG_RUN_OF_RECORDS &&
           te_points(te_bits_below(column), row) >= TE_MANY_RECORDS;
}

// Register tiles would transpose the rows and the results, and spend little of their time multiplying.
static te_variant choose_small_matrix(const te_machine *machine, const te_kernel *kernel, const int64_t *row) {
    if (kernel->guard_count > 0 || !has_small_matrix(kernel, row)) return 0;
    int depth = kernel->loop_count - 1, lane_loop = depth - 2;
    unsigned loops = te_bit(depth) | te_bit(depth - 1);
    if (!has_plain_rows(kernel, te_bit(lane_loop), 0) || unrolled_length(kernel, row, loops) > LONGEST_BODY) return 0;
    bool shuffles = row[depth] <= TE_WIDEST_TUPLE && te_lane_count(machine, kernel) >= TE_WIDEST_TUPLE &&
                    count_skipping(kernel, row, lane_loop, row[depth]) > 0;
    te_variant strides = !shuffles ? 0 : row[depth] > 2 ? TE_VARIANT_TUPLES : TE_VARIANT_SKIPPING;
    return strides | unrolled_variant(row, loops, lane_loop);
}

static bool has_strided_load(const te_kernel *kernel, int lane_loop) {
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        if (te_is_strided_load(kernel, instr, lane_loop)) return true;
    return false;
}

// Along the lines it spares the register tiles a transpose. Across them it gains only by reading memory in one stream.
// A strided operand must lie along them, in one loop, and fit one stage, which then serves all the lines.
static bool beats_register_tiles(const te_kernel *kernel, const int64_t *row, unsigned few, int lane_loop) {
    unsigned reduced = kernel->loops[TE_LOOP_REDUCED];
    int64_t depth = te_points(reduced, row);
    int64_t lines = te_points(te_line_loops(kernel) & ~kernel->loops[TE_LOOP_PARALLEL] & ~few, row);
    if (row[lane_loop] < SHORTEST_ROW) return false;
    bool is_along = te_has_bit(reduced, lane_loop);
    bool fits_stage = is_along && depth <= TE_STAGE_POINTS && te_bit_count(reduced) == 1;
    if (!fits_stage && has_strided_load(kernel, lane_loop)) return false;
    if (is_along) return depth >= SHORTEST_LINE && lines * depth >= SMALLEST_LARGE_OPERAND;
    return te_points(few, row) <= MOST_SUMS_ACROSS && lines >= SHORTEST_LINE &&
           lines * depth >= SMALLEST_OPERAND_ACROSS;
}

// The lanes follow the memory of the large operand.
static te_variant choose_few_lines(const te_machine *machine, const te_launch *launch) {
    const te_kernel *kernel = launch->kernel;
    const int64_t *row = launch->rows;
    unsigned rows = kernel->loops[TE_LOOP_ROW], columns = kernel->loops[TE_LOOP_COLUMN];
    unsigned few = te_points(rows, row) <= te_points(columns, row) ? rows : columns;
    int64_t count = te_points(few, row);
    if (te_bit_count(few) > 1 || count < 2 || count > te_min64(MOST_SUMS, TE_MOST_SUMS(machine->isa->registers) / 2) ||
        unrolled_length(kernel, row, few) > LONGEST_BODY)
        return 0;
    int lane_loop =
        te_choose_lane_loop(machine, kernel, row, te_all_loops(kernel) & ~few, kernel->loops[TE_LOOP_PARALLEL]);
    if (!beats_register_tiles(kernel, row, few, lane_loop)) return 0;
    return TE_VARIANT_FEW_LINES | (te_variant)te_first_bit(te_loops_without(te_bit(lane_loop), few)) |
           (te_variant)te_innermost(few) << TE_LOOP_BITS | (te_variant)count << 2 * TE_LOOP_BITS;
}

// A contraction's launch has one row.
te_variant te_choose_unrolling(const te_machine *machine, const te_launch *launch) {
    bool contracts = launch->kernel->kind == TE_KERNEL_CONTRACT;
    te_variant variant =
        contracts ? choose_small_matrix(machine, launch->kernel, launch->rows) : choose_windows(machine, launch);
    return variant ? variant : contracts ? choose_few_lines(machine, launch) : choose_records(launch);
}

static bool stages_records(const te_kernel *kernel, te_variant variant) {
    int skip = te_skip_of(variant, 0);
    if (kernel->kind == TE_KERNEL_MAP) return skip != te_window_of(kernel, variant).columns;
    return !skip && has_strided_load(kernel, te_lane_loop(variant, 0));
}

void te_name_unrolling(const te_kernel *kernel, te_variant variant, te_text *out) {
    te_window_shape shape = te_window_of(kernel, variant);
    if (variant & TE_VARIANT_FEW_LINES) {
        bool is_along =
            te_has_bit(te_loops_without(kernel->loops[TE_LOOP_REDUCED], shape.column_loop), te_lane_loop(variant, 0));
        te_text_print(out, "lanes %s lines, %d sums at once", is_along ? "along" : "across", shape.columns);
        return;
    }
    const char *what = kernel->kind == TE_KERNEL_CONTRACT ? "products with a matrix" : "windows";
    te_text_print(out, "lanes across %s of %d by %d, unrolled", what, shape.rows, shape.columns);
    if (stages_records(kernel, variant)) te_text_print(out, ", through transposed copies");
    if (variant & TE_VARIANT_SHORT_ROWS) te_text_print(out, ", one vector for each row");
    if (te_layers_of(variant) > 1) te_text_print(out, ", %d rows at once", te_layers_of(variant));
}

// A window of one row is one chain, and the weights of a large one do not stay in registers. Realigned vectors
// share their cache lines.
int te_unrolled_copies(te_variant variant) {
    int rows = te_lane_loop(variant, 1), columns = te_lane_loop(variant, 2);
    if (variant & TE_VARIANT_REALIGNED) return 4;
    return rows == 0 && columns > 2 * TE_WIDEST_TUPLE ? 4 : rows * columns > MOST_UNSLID_POINTS ? 2 : 1;
}
