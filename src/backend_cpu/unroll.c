#include "backend_cpu/unroll.h"

#include <string.h>

enum {
    FEWEST_LINES = 4096, // less work does not repay a kernel for each size of window
    MOST_POINTS = 49,
    MOST_UNSLID_POINTS = 25,
    MOST_IN_A_ROW = (1 << TE_LOOP_BITS) - 1, // as a variant can hold
    LONGEST_BODY = 256,
    DEEPEST_SHALLOW = 8,
    LONG_ROW = 64,
    WIDEST_TUPLE = TE_MAX_ARGS, // one store takes them all
    // Of a contraction with few lines.
    MOST_SUMS = 8,
    MOST_SUMS_ACROSS = 6,
    SMALLEST_LARGE_OPERAND = 1 << 16,
    SMALLEST_OPERAND_ACROSS = 1 << 21, // not from the machine's caches: a shipped kernel must serve any of them
    SHORTEST_LINE = 128,
    SHORTEST_ROW = 32,
    NO = TE_NO_ARG
};

// Its points are numbered row by row. Without a loop for its rows it has one.
typedef struct {
    unsigned row_loop, column_loop; // as sets
    int rows, columns;
} window;

static window window_of(const te_kernel *kernel, te_variant variant) {
    if (variant & TE_VARIANT_FEW_LINES)
        return (window){0, te_bit(te_lane_loop(variant, 1)), 1, te_lane_loop(variant, 2)};
    int rows = te_lane_loop(variant, 1);
    unsigned last = te_bit(kernel->loop_count - 1);
    return (window){rows ? last >> 1 : 0, last, rows ? rows : 1, te_lane_loop(variant, 2)};
}

// A set of loops, as they are numbered once those of `gone` have left.
static unsigned without(unsigned loops, unsigned gone) {
    for (int loop = te_last_bit(gone); loop >= 0; loop = te_last_bit(gone & te_bits_below(loop)))
        loops = (loops & te_bits_below(loop)) | (loops >> 1 & ~te_bits_below(loop));
    return loops;
}

// --- Choosing ---

// A reduction's window is its reduced loops, and a map's a last loop of up to four points. None if 0.
static unsigned window_loops(const te_kernel *kernel, const int64_t *row) {
    int last = kernel->loop_count - 1;
    if (kernel->kind == TE_KERNEL_MAP) return row[last] >= 2 && row[last] <= WIDEST_TUPLE ? te_bit(last) : 0;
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

static int64_t unrolled_length(const te_kernel *kernel, const int64_t *row, unsigned loops) {
    int64_t length = 0;
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        length += te_points(instr->kind == TE_INSTR_REDUCE ? loops : instr->varies & loops, row);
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
    return loops == te_bit(last) && row[last] > 2 && row[last] <= WIDEST_TUPLE && lanes >= WIDEST_TUPLE &&
           count_skipping(kernel, row, last - 1, row[last]) > 0;
}

// Whether the windows of neighbouring lanes lie one element apart, as those of a filter do.
static bool slides(const te_kernel *kernel, int lane_loop) {
    unsigned both = te_bit(lane_loop) | te_bit(kernel->loop_count - 1);
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        if (instr->kind == TE_INSTR_LOAD && (kernel->accesses[instr->slot].unit & both) == both) return true;
    return false;
}

// Lines of a few points, each from a long plain row, would spend more on their sums' buffer than on their terms.
static bool is_shallow(const te_kernel *kernel, const int64_t *row, unsigned loops, int lane_loop) {
    return kernel->kind == TE_KERNEL_REDUCE && te_points(loops, row) <= DEEPEST_SHALLOW && row[lane_loop] >= LONG_ROW;
}

// Windows of two axes have no better lanes than the rows of a small image, even if those fill little of a vector.
static bool fills_lanes(int64_t length, int lanes, bool has_rows) {
    return has_rows ? 4 * length >= lanes && length > 2 : 2 * length > lanes;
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
    int last = kernel->loop_count - 1, lanes = te_lane_count(machine, kernel);
    int64_t skip = has_tuples(kernel, row, loops, lanes) ? row[last] : 2;
    if (kernel->kind == TE_KERNEL_MAP && skip != row[last]) return 0;
    int skipping = count_skipping(kernel, row, lane_loop, skip);
    bool suits = (skipping || has_rows || is_shallow(kernel, row, loops, lane_loop)) &&
                 te_points(loops, row) <= MOST_UNSLID_POINTS;
    if (skipping == TE_NONE || !(suits || slides(kernel, lane_loop)) || !fills_lanes(row[lane_loop], lanes, has_rows) ||
        unrolled_length(kernel, row, loops) > LONGEST_BODY || !rows_agree(launch, loops, lane_loop, skip))
        return 0;
    te_variant strides = skip > 2 ? TE_VARIANT_TUPLES : skipping ? TE_VARIANT_SKIPPING : 0;
    bool is_short = has_rows && row[lane_loop] < lanes && launch->row_count == 1;
    return TE_VARIANT_UNROLLED | strides | (is_short ? TE_VARIANT_SHORT_ROWS : 0) | (te_variant)lane_loop |
           (te_variant)(has_rows ? row[last - 1] : 0) << TE_LOOP_BITS | (te_variant)row[last] << 2 * TE_LOOP_BITS;
}

static bool has_strided_load(const te_kernel *kernel, int lane_loop) {
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        if (te_is_strided_load(kernel, instr, lane_loop)) return true;
    return false;
}

// Along the lines it spares the register tiles a transpose. Across them it gains only by reading memory in one stream.
// A strided operand must lie along them and fit one stage, which then serves all the lines.
static bool beats_register_tiles(const te_kernel *kernel, const int64_t *row, unsigned few, int lane_loop) {
    unsigned reduced = kernel->loops[TE_LOOP_REDUCED];
    int64_t depth = te_points(reduced, row);
    int64_t lines = te_points(te_line_loops(kernel) & ~kernel->loops[TE_LOOP_PARALLEL] & ~few, row);
    if (row[lane_loop] < SHORTEST_ROW) return false;
    bool is_along = te_has_bit(reduced, lane_loop);
    if ((!is_along || depth > TE_STAGE_POINTS) && has_strided_load(kernel, lane_loop)) return false;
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
    return TE_VARIANT_FEW_LINES | (te_variant)te_first_bit(without(te_bit(lane_loop), few)) |
           (te_variant)te_innermost(few) << TE_LOOP_BITS | (te_variant)count << 2 * TE_LOOP_BITS;
}

te_variant te_choose_unrolling(const te_machine *machine, const te_launch *launch) {
    return (launch->kernel->kind == TE_KERNEL_CONTRACT ? choose_few_lines : choose_windows)(machine, launch);
}

void te_name_unrolling(const te_kernel *kernel, te_variant variant, te_text *out) {
    window shape = window_of(kernel, variant);
    if (variant & TE_VARIANT_FEW_LINES) {
        bool is_along =
            te_has_bit(without(kernel->loops[TE_LOOP_REDUCED], shape.column_loop), te_lane_loop(variant, 0));
        te_text_print(out, "lanes %s lines, %d sums at once", is_along ? "along" : "across", shape.columns);
        return;
    }
    te_text_print(out, "lanes across windows of %d by %d, unrolled", shape.rows, shape.columns);
    if (variant & TE_VARIANT_SHORT_ROWS) te_text_print(out, ", one vector for each row");
}

// A window of one row is one chain, and the weights of a large one do not stay in registers.
int te_unrolled_copies(te_variant variant) {
    int rows = te_lane_loop(variant, 1), columns = te_lane_loop(variant, 2);
    return rows == 0 && columns > 2 * WIDEST_TUPLE ? 4 : rows * columns > MOST_UNSLID_POINTS ? 2 : 1;
}

// --- The new kernel ---

// What an access of it stands for.
typedef struct {
    int instr, row, column;
} origin;

// Its row begins with that of the kernel, so that scalars keep their words.
typedef struct {
    te_kernel kernel;
    window shape;
    int skip;
    origin *origins;
    int *copies; // for each instruction of the kernel and each point
} unrolled_kernel;

static unsigned unrolled_loops(const unrolled_kernel *self) { return self->shape.row_loop | self->shape.column_loop; }

static int append(unrolled_kernel *self, te_instr instr) {
    if (self->kernel.kind == TE_KERNEL_MAP) instr.pass = 0;
    self->kernel.instrs[self->kernel.instr_count] = instr;
    return self->kernel.instr_count++;
}

static int add_access(unrolled_kernel *self, te_access access, origin from) {
    te_kernel *kernel = &self->kernel;
    unsigned gone = unrolled_loops(self);
    access = (te_access){without(access.moves, gone), without(access.unit, gone), (uint32_t)kernel->word_count};
    kernel->word_count += 1 + te_bit_count(access.moves & ~access.unit);
    kernel->accesses[kernel->access_count] = access;
    self->origins[kernel->access_count] = from;
    return kernel->access_count++;
}

static int *copies_of(const unrolled_kernel *self, int instr) {
    return self->copies + (ptrdiff_t)instr * self->shape.rows * self->shape.columns;
}

// A sum takes in a product of floats without rounding it.
static int add_step(unrolled_kernel *self, te_instr fold, int total, int term) {
    const te_instr *instrs = self->kernel.instrs;
    bool is_fused = fold.op == TE_OP_ADD && instrs[term].kind == TE_INSTR_OP && instrs[term].op == TE_OP_PRODUCT &&
                    te_dtype_is_float((te_dtype)fold.type);
    fold.kind = TE_INSTR_OP;
    fold.op = is_fused ? TE_OP_FMA : fold.op;
    fold.arg[0] = is_fused ? instrs[term].arg[0] : total;
    fold.arg[1] = is_fused ? instrs[term].arg[1] : term;
    fold.arg[2] = is_fused ? total : NO;
    fold.varies = instrs[total].varies | instrs[term].varies;
    return append(self, fold);
}

// Each row of the window is a chain of its own. A sum starts from 0, as it does in a loop, so that it is never -0.
static int add_fold(unrolled_kernel *self, te_instr fold) {
    const int *terms = copies_of(self, fold.arg[0]);
    te_instr zero = {.kind = TE_INSTR_CONSTANT, .type = fold.type, .arg = {NO, NO, NO, NO}};
    int total = NO;
    for (int row = 0; row < self->shape.rows; row++, terms += self->shape.columns) {
        bool starts_sum = row == 0 && fold.op == TE_OP_ADD;
        int part = starts_sum ? append(self, zero) : terms[0];
        for (int column = !starts_sum; column < self->shape.columns; column++)
            part = add_step(self, fold, part, terms[column]);
        total = row == 0 ? part : add_step(self, fold, total, part);
    }
    return total;
}

static int add_sum_of_products(unrolled_kernel *self, te_instr dot) {
    te_instr product = dot;
    product.kind = TE_INSTR_OP;
    product.op = TE_OP_PRODUCT;
    product.pass = 0;
    return append(self, (te_instr){TE_INSTR_REDUCE, TE_OP_ADD, dot.type, dot.pass,
                                   .arg = {append(self, product), NO, NO, NO}, .varies = te_line_loops(&self->kernel)});
}

// Whether a load's columns lie side by side, so that the first one's access can serve them all.
static bool has_neighbours(const unrolled_kernel *self, const te_kernel *kernel, const te_instr *instr) {
    return self->kernel.kind == TE_KERNEL_MAP && instr->kind == TE_INSTR_LOAD && instr->arg[1] == NO &&
           kernel->accesses[instr->slot].unit & self->shape.column_loop && !is_wide_index(kernel, instr);
}

// Whether each lane's index picks a whole tuple from a table, so that one load can fetch all its columns.
static bool picks_tuples(const unrolled_kernel *self, const te_kernel *kernel, const te_instr *instr) {
    if (self->kernel.kind != TE_KERNEL_MAP || instr->kind != TE_INSTR_LOAD || !te_is_indexed(instr) ||
        instr->arg[0] != NO)
        return false;
    const te_access *access = &kernel->accesses[instr->slot];
    unsigned lanes = te_bit(self->kernel.loop_count - 1), index_loops = kernel->instrs[instr->arg[1]].varies;
    size_t size = te_dtype_size((te_dtype)instr->type);
    return (size == 1 || size == 4) && self->shape.columns <= WIDEST_TUPLE && access->unit & self->shape.column_loop &&
           !(access->moves & lanes) && index_loops & lanes && !(index_loops & self->shape.column_loop);
}

static int add_copy(unrolled_kernel *self, const te_kernel *kernel, origin from) {
    te_instr instr = kernel->instrs[from.instr];
    if (instr.kind == TE_INSTR_REDUCE) return add_fold(self, instr);
    instr.varies = te_instr_has_access(&instr) ? without(kernel->accesses[instr.slot].moves, unrolled_loops(self)) : 0;
    for (int a = 0; a < TE_MAX_ARGS; a++) {
        if (instr.arg[a] == NO) continue;
        instr.arg[a] = copies_of(self, instr.arg[a])[from.row * self->shape.columns + from.column];
        instr.varies |= self->kernel.instrs[instr.arg[a]].varies;
    }
    if (instr.kind == TE_INSTR_DOT) return add_sum_of_products(self, instr);
    const te_instr *source = &kernel->instrs[from.instr];
    bool is_tuple = picks_tuples(self, kernel, source);
    if (from.column > 0 && (is_tuple || has_neighbours(self, kernel, source))) {
        int first = copies_of(self, from.instr)[from.row * self->shape.columns];
        instr.slot = self->kernel.instrs[first].slot;
        instr.op = (uint8_t)from.column;
        if (is_tuple) instr.arg[2] = first;
        return append(self, instr);
    }
    if (is_tuple) instr.op = (uint8_t)self->shape.columns;
    if (te_instr_has_access(&instr)) instr.slot = add_access(self, kernel->accesses[instr.slot], from);
    return append(self, instr);
}

// Whether the store's columns fill the gaps between its lanes.
static bool fills_tuples(const unrolled_kernel *self, const te_kernel *kernel, const te_instr *instr) {
    if (instr->kind != TE_INSTR_STORE || self->shape.columns != self->skip) return false;
    const te_access *access = &kernel->accesses[instr->slot];
    return access->unit & self->shape.column_loop &&
           te_has_bit(access->moves & ~access->unit, self->kernel.loop_count - 1);
}

// Points at which the instruction has the same value share a copy.
static void add_copies(unrolled_kernel *self, const te_kernel *kernel, int index) {
    window shape = self->shape;
    unsigned varies = kernel->instrs[index].varies;
    int *copies = copies_of(self, index);
    for (int point = 0; point < shape.rows * shape.columns; point++) {
        origin from = {index, varies & shape.row_loop ? point / shape.columns : 0,
                       varies & shape.column_loop ? point % shape.columns : 0};
        int first = from.row * shape.columns + from.column;
        if (from.column > 0 && fills_tuples(self, kernel, &kernel->instrs[index]))
            self->kernel.instrs[copies[point - from.column]].arg[from.column] =
                copies_of(self, kernel->instrs[index].arg[0])[point];
        else
            copies[point] = first < point ? copies[first] : add_copy(self, kernel, from);
    }
}

static te_kernel empty_kernel(const te_kernel *kernel, unsigned gone) {
    unsigned reduced = without(kernel->loops[TE_LOOP_REDUCED], gone);
    int loop_count = kernel->loop_count - te_bit_count(gone);
    return (te_kernel){
        .kind = reduced ? TE_KERNEL_REDUCE : TE_KERNEL_MAP,
        .loop_count = loop_count,
        .loops = {[TE_LOOP_PARALLEL] = te_bits_below(loop_count) & ~reduced, [TE_LOOP_REDUCED] = reduced},
        .pass_count = 1,
        .word_count = kernel->word_count};
}

te_kernel *te_unroll(const te_kernel *kernel, te_variant variant) {
    window shape = window_of(kernel, variant);
    size_t room = (size_t)kernel->instr_count * (size_t)(shape.rows * shape.columns + 1);
    unrolled_kernel *self =
        te_malloc(sizeof *self + room * (sizeof(te_instr) + sizeof(te_access) + sizeof(origin) + sizeof(int)));
    if (!self) return NULL;
    self->shape = shape;
    self->skip = te_skip_of(variant, 0);
    self->kernel = empty_kernel(kernel, unrolled_loops(self));
    self->kernel.instrs = (te_instr *)(self + 1);
    self->kernel.accesses = (te_access *)(self->kernel.instrs + room);
    self->origins = (origin *)(self->kernel.accesses + room);
    self->copies = (int *)(self->origins + room);
    for (int i = 0; i < kernel->instr_count; i++) add_copies(self, kernel, i);
    return &self->kernel;
}

void te_unroll_row(const te_kernel *unrolled, const te_kernel *kernel, const int64_t *row, int64_t *out) {
    const unrolled_kernel *self = (const unrolled_kernel *)unrolled;
    const origin *from = self->origins;
    int row_loop = te_innermost(self->shape.row_loop), column_loop = te_innermost(self->shape.column_loop);
    memcpy(out, row, (size_t)kernel->word_count * sizeof *row);
    unsigned kept = te_all_loops(kernel) & ~unrolled_loops(self);
    int64_t *extent = out;
    TE_EACH_BIT (loop, kept) *extent++ = row[loop];
    for (const te_access *copy = unrolled->accesses; copy < unrolled->accesses + unrolled->access_count;
         copy++, from++) {
        const te_instr *instr = &kernel->instrs[from->instr];
        const te_access *access = &kernel->accesses[instr->slot];
        int64_t offset =
            from->row * te_stride(access, row_loop, row) + from->column * te_stride(access, column_loop, row);
        int64_t size = te_instr_touches_memory(instr) ? (int64_t)te_dtype_size((te_dtype)instr->type) : 1;
        int64_t *word = &out[copy->word];
        *word++ = row[access->word] + offset * size;
        TE_EACH_BIT (loop, access->moves & ~access->unit & kept) *word++ = te_stride(access, loop, row);
    }
}
