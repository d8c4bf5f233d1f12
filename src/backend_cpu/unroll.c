// The kernel with a copy of the body for each point of a window.
#include "backend_cpu/unrolled.h"

#include <string.h>

enum { NO = TE_NO_ARG };

static unsigned unrolled_loops(const te_unrolled *self) { return self->shape.row_loop | self->shape.column_loop; }

// As a set.
static unsigned stacked_loop(const te_unrolled *self) {
    return self->layers > 1 ? te_bit(te_stacked_loop(&self->kernel)) : 0;
}

int te_unrolled_append(te_unrolled *self, te_instr instr) {
    if (self->kernel.kind == TE_KERNEL_MAP) instr.pass = 0;
    self->kernel.instrs[self->kernel.instr_count] = instr;
    return self->kernel.instr_count++;
}

static int add_access(te_unrolled *self, te_access access, te_origin from) {
    te_kernel *kernel = &self->kernel;
    unsigned gone = unrolled_loops(self);
    access.unit &= ~stacked_loop(self);
    access = (te_access){te_loops_without(access.moves, gone), te_loops_without(access.unit, gone),
                         (uint32_t)kernel->word_count};
    kernel->word_count += 1 + te_bit_count(access.moves & ~access.unit);
    kernel->accesses[kernel->access_count] = access;
    self->origins[kernel->access_count] = from;
    return kernel->access_count++;
}

static int *copies_of(const te_unrolled *self, int instr) {
    return self->copies + (ptrdiff_t)instr * self->shape.rows * self->shape.columns;
}

// A sum takes in a product of floats without rounding it.
int te_unrolled_step(te_unrolled *self, te_instr fold, int total, int term) {
    const te_instr *instrs = self->kernel.instrs;
    bool is_fused = fold.op == TE_OP_ADD && instrs[term].kind == TE_INSTR_OP && instrs[term].op == TE_OP_PRODUCT &&
                    te_dtype_is_float((te_dtype)fold.type);
    fold.kind = TE_INSTR_OP;
    fold.op = is_fused ? TE_OP_FMA : fold.op;
    fold.arg[0] = is_fused ? instrs[term].arg[0] : total;
    fold.arg[1] = is_fused ? instrs[term].arg[1] : term;
    fold.arg[2] = is_fused ? total : NO;
    fold.varies = instrs[total].varies | instrs[term].varies;
    return te_unrolled_append(self, fold);
}

// A sum starts from 0, as it does in a loop, so that it is never -0.
static int add_chain(te_unrolled *self, te_instr fold, const int *terms, int count, ptrdiff_t step, bool is_first) {
    te_instr zero = {.kind = TE_INSTR_CONSTANT, .type = fold.type, .arg = {NO, NO, NO, NO}};
    bool starts_sum = is_first && fold.op == TE_OP_ADD;
    int total = starts_sum ? te_unrolled_append(self, zero) : terms[0];
    for (int i = !starts_sum; i < count; i++) total = te_unrolled_step(self, fold, total, terms[i * step]);
    return total;
}

// Down one column, if the columns are lines. Otherwise each row of the window is a chain of its own.
static int add_fold(te_unrolled *self, te_instr fold, int column) {
    const int *terms = copies_of(self, fold.arg[0]);
    int rows = self->shape.rows, columns = self->shape.columns, total = NO;
    if (fold.varies & self->shape.column_loop) return add_chain(self, fold, terms + column, rows, columns, true);
    for (int row = 0; row < rows; row++, terms += columns) {
        int part = add_chain(self, fold, terms, columns, 1, row == 0);
        total = row == 0 ? part : te_unrolled_step(self, fold, total, part);
    }
    return total;
}

static int add_sum_of_products(te_unrolled *self, te_instr dot) {
    te_instr product = dot;
    product.kind = TE_INSTR_OP;
    product.op = TE_OP_PRODUCT;
    product.pass = 0;
    return te_unrolled_append(self, (te_instr){TE_INSTR_REDUCE, TE_OP_ADD, dot.type, dot.pass,
                                               .arg = {te_unrolled_append(self, product), NO, NO, NO},
                                               .varies = te_line_loops(&self->kernel)});
}

// Of one column, in the order of depth, as register tiles have it.
static int add_dot(te_unrolled *self, te_instr dot, int column) {
    int products[TE_LONGEST_SMALL_SIDE], columns = self->shape.columns;
    for (int row = 0; row < self->shape.rows; row++) {
        int a = copies_of(self, dot.arg[0])[row * columns + column],
            b = copies_of(self, dot.arg[1])[row * columns + column];
        products[row] = te_unrolled_append(
            self, (te_instr){TE_INSTR_OP, TE_OP_PRODUCT, dot.type, .arg = {a, b, NO, NO},
                             .varies = self->kernel.instrs[a].varies | self->kernel.instrs[b].varies});
    }
    te_instr sum = {TE_INSTR_REDUCE, TE_OP_ADD, dot.type, .arg = {NO, NO, NO, NO}};
    return add_chain(self, sum, products, self->shape.rows, 1, true);
}

// Whether a load's columns lie side by side, so that the first one's access can serve them all.
static bool has_neighbours(const te_unrolled *self, const te_kernel *kernel, const te_instr *instr) {
    if (self->kernel.kind != TE_KERNEL_MAP || instr->kind != TE_INSTR_LOAD || instr->arg[1] != NO) return false;
    bool is_staged = te_is_plain_load(instr) && te_is_strided_load(kernel, instr, self->kernel.loop_count - 1) &&
                     !(self->skip && te_can_shuffle(kernel, instr));
    return kernel->accesses[instr->slot].unit & self->shape.column_loop && !is_staged;
}

// In a body of several passes, loading tuples whole is no quicker than a gather for each field.
static bool gathers_tuples(const te_unrolled *self, const te_kernel *kernel, const te_instr *instr) {
    return self->kernel.kind == TE_KERNEL_MAP && kernel->pass_count == 1 && self->shape.columns <= TE_WIDEST_TUPLE &&
           te_picks_tuples(kernel, instr, te_bit(self->kernel.loop_count - 1), self->shape.column_loop);
}

// Adding 0 changes only -0, which a sum with 0 never is.
static bool ignores_zero(const te_instr *instrs, int value) {
    const te_instr *instr = &instrs[value];
    if (instr->kind != TE_INSTR_OP || instr->op != TE_OP_ADD) return te_is_zero(instr);
    return te_is_zero(&instrs[instr->arg[0]]) || te_is_zero(&instrs[instr->arg[1]]);
}

// The argument that an op equals, now that it is known which field it is in; or NO.
static int equal_argument(const te_instr *instrs, const te_instr *instr) {
    const int32_t *arg = instr->arg;
    if (instr->kind != TE_INSTR_OP) return NO;
    if (instr->op == TE_OP_SELECT && instrs[arg[0]].kind == TE_INSTR_CONSTANT) return arg[instrs[arg[0]].slot ? 1 : 2];
    for (int a = 0; a < 2 && instr->op == TE_OP_ADD; a++)
        if (te_is_zero(&instrs[arg[!a]]) && ignores_zero(instrs, arg[a])) return arg[a];
    return NO;
}

int te_unrolled_copy(te_unrolled *self, const te_kernel *kernel, te_origin from, const int args[TE_MAX_ARGS],
                     int first) {
    const te_instr *source = &kernel->instrs[from.instr];
    te_instr instr = *source;
    instr.varies =
        te_instr_has_access(&instr) ? te_loops_without(kernel->accesses[instr.slot].moves, unrolled_loops(self)) : 0;
    for (int a = 0; a < TE_MAX_ARGS; a++)
        if ((instr.arg[a] = args[a]) != NO) instr.varies |= self->kernel.instrs[args[a]].varies;
    if (instr.kind == TE_INSTR_DOT) return add_sum_of_products(self, instr);
    int equal = equal_argument(self->kernel.instrs, &instr);
    if (equal != NO) return equal;
    bool is_tuple = gathers_tuples(self, kernel, source);
    if (from.column > 0 && (is_tuple || has_neighbours(self, kernel, source))) {
        instr.slot = self->kernel.instrs[first].slot;
        instr.op = (uint8_t)from.column;
        instr.arg[2] = first;
        return te_unrolled_append(self, instr);
    }
    if (is_tuple) instr.op = (uint8_t)self->shape.columns;
    if (te_instr_has_access(&instr)) instr.slot = add_access(self, kernel->accesses[instr.slot], from);
    return te_unrolled_append(self, instr);
}

static int add_copy(te_unrolled *self, const te_kernel *kernel, te_origin from) {
    te_instr instr = kernel->instrs[from.instr];
    if (instr.kind == TE_INSTR_REDUCE) return add_fold(self, instr, from.column);
    if (instr.kind == TE_INSTR_DOT && self->kernel.kind == TE_KERNEL_MAP) return add_dot(self, instr, from.column);
    if (te_picks_field(&instr, self->shape.column_loop))
        return te_unrolled_append(self, (te_instr){TE_INSTR_CONSTANT, .type = TE_BOOL,
                                                   .slot = instr.op == from.column + 1, .arg = {NO, NO, NO, NO}});
    int row = from.row * self->shape.columns, args[TE_MAX_ARGS];
    for (int a = 0; a < TE_MAX_ARGS; a++)
        args[a] = instr.arg[a] == NO ? NO : copies_of(self, instr.arg[a])[row + from.column];
    return te_unrolled_copy(self, kernel, from, args, from.column > 0 ? copies_of(self, from.instr)[row] : NO);
}

// Whether the store's columns fill the gaps between its lanes.
static bool fills_tuples(const te_unrolled *self, const te_kernel *kernel, const te_instr *instr) {
    if (instr->kind != TE_INSTR_STORE || self->shape.columns != self->skip) return false;
    const te_access *access = &kernel->accesses[instr->slot];
    return access->unit & self->shape.column_loop &&
           te_has_bit(access->moves & ~access->unit, self->kernel.loop_count - 1);
}

// Points at which the instruction has the same value share a copy.
static void add_copies(te_unrolled *self, const te_kernel *kernel, int index) {
    te_window_shape shape = self->shape;
    unsigned varies = kernel->instrs[index].varies;
    int *copies = copies_of(self, index);
    for (int point = 0; point < shape.rows * shape.columns; point++) {
        te_origin from = {index, varies & shape.row_loop ? point / shape.columns : 0,
                          varies & shape.column_loop ? point % shape.columns : 0, 0};
        int first = from.row * shape.columns + from.column;
        if (from.column > 0 && fills_tuples(self, kernel, &kernel->instrs[index]))
            self->kernel.instrs[copies[point - from.column]].arg[from.column] =
                copies_of(self, kernel->instrs[index].arg[0])[point];
        else
            copies[point] = first < point ? copies[first] : add_copy(self, kernel, from);
    }
}

static te_kernel empty_kernel(const te_kernel *kernel, unsigned gone) {
    unsigned reduced = te_loops_without(kernel->loops[TE_LOOP_REDUCED], gone);
    int loop_count = kernel->loop_count - te_bit_count(gone);
    return (te_kernel){
        .kind = reduced ? TE_KERNEL_REDUCE : TE_KERNEL_MAP,
        .loop_count = loop_count,
        .loops = {[TE_LOOP_PARALLEL] = te_bits_below(loop_count) & ~reduced, [TE_LOOP_REDUCED] = reduced},
        .pass_count = 1,
        .word_count = kernel->word_count};
}

te_unrolled *te_unrolled_new(const te_kernel *kernel, te_variant variant) {
    te_window_shape shape = te_window_of(kernel, variant);
    int layers = te_layers_of(variant);
    size_t room = (size_t)(kernel->instr_count + 1) * (size_t)((shape.rows + 1) * shape.columns * layers);
    te_unrolled *self =
        te_malloc(sizeof *self + room * (sizeof(te_instr) + sizeof(te_access) + sizeof(te_origin) + sizeof(int)));
    if (!self) return nullptr;
    self->shape = shape;
    self->layers = layers;
    self->skip = te_skip_of(variant, 0);
    self->kernel = empty_kernel(kernel, unrolled_loops(self));
    self->kernel.instrs = (te_instr *)(self + 1);
    self->kernel.accesses = (te_access *)(self->kernel.instrs + room);
    self->origins = (te_origin *)(self->kernel.accesses + room);
    self->copies = (int *)(self->origins + room);
    return self;
}

te_kernel *te_unroll(const te_kernel *kernel, te_variant variant) {
    te_unrolled *self = te_unrolled_new(kernel, variant);
    if (!self) return nullptr;
    for (int i = 0; i < kernel->instr_count; i++) add_copies(self, kernel, i);
    return &self->kernel;
}

void te_unroll_row(const te_kernel *unrolled, const te_kernel *kernel, const int64_t *row, int64_t *out) {
    const te_unrolled *self = (const te_unrolled *)unrolled;
    const te_origin *from = self->origins;
    int row_loop = te_innermost(self->shape.row_loop), column_loop = te_innermost(self->shape.column_loop);
    memcpy(out, row, (size_t)kernel->word_count * sizeof *row);
    unsigned kept = te_all_loops(kernel) & ~unrolled_loops(self);
    int64_t *extent = out;
    TE_EACH_BIT (loop, kept) *extent++ = row[loop];
    int stacked = self->layers > 1 ? te_stacked_loop(unrolled) : TE_NONE;
    if (stacked != TE_NONE) {
        out[stacked] = te_divide_up(row[stacked], self->layers);
        out[unrolled->word_count - 1] = row[stacked] % self->layers;
    }
    for (const te_access *copy = unrolled->accesses; copy < unrolled->accesses + unrolled->access_count;
         copy++, from++) {
        const te_instr *instr = &kernel->instrs[from->instr];
        const te_access *access = &kernel->accesses[instr->slot];
        int64_t offset =
            from->row * te_stride(access, row_loop, row) + from->column * te_stride(access, column_loop, row);
        if (from->layer > 0) offset += from->layer * te_stride(access, stacked, row);
        int64_t size = te_instr_touches_memory(instr) ? (int64_t)te_dtype_size((te_dtype)instr->type) : 1;
        int64_t *word = &out[copy->word];
        *word++ = row[access->word] + offset * size;
        TE_EACH_BIT (loop, access->moves & (~access->unit | stacked_loop(self)) & kept)
            *word++ = te_stride(access, loop, row) * (loop == stacked ? self->layers : 1);
    }
}
