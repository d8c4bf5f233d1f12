#include "backend_cpu/stack.h"

#include "backend_cpu/passes.h"
#include "backend_cpu/unrolled.h"
#include "backend_cpu/worker.h"

#include <string.h>

enum { NO = TE_NO_ARG };
enum {
    USUAL_LAYERS = 4,
    MOST_LAYERS = 7, // fit the images of most networks, which have 7 rows times a power of two
    LONGEST_BODY = 800,
    SMALLEST_WINDOW = 9,
    LARGE_WINDOW = 16, // repays the unaligned stores of long rows
    LONG_ROW = 256,
    SHORT_ROW = 64
};

// --- Choosing ---

// The loop down the rows of a window.
static int down_loop(const te_kernel *kernel) { return te_first_bit(kernel->loops[TE_LOOP_REDUCED]); }

static bool can_stack(const te_kernel *kernel, const te_instr *instr, const int64_t *row) {
    int stacked = te_stacked_loop(kernel), down = down_loop(kernel);
    if (instr->kind != TE_INSTR_LOAD) return !te_instr_has_access(instr) || instr->kind == TE_INSTR_STORE;
    const te_access *access = &kernel->accesses[instr->slot];
    bool moves_both_ways = te_has_bit(access->moves, stacked) && te_has_bit(access->moves, down);
    return te_is_plain_load(instr) &&
           (!moves_both_ways || te_stride(access, stacked, row) == te_stride(access, down, row));
}

// A stack's rows end in a masked vector, which is slow in 128 bits. And only one of them could begin at a cache line.
static bool is_worth_stacking(const te_machine *machine, const te_kernel *kernel, const int64_t *row) {
    int64_t width = row[te_stacked_loop(kernel) + 1];
    if (machine->isa->vector_bytes == 16 && width % te_lane_count(machine, kernel) != 0 && width < SHORT_ROW)
        return false;
    int64_t window = te_points(kernel->loops[TE_LOOP_REDUCED], row);
    bool is_column = te_bit_count(kernel->loops[TE_LOOP_REDUCED]) == 1;
    return window >= (width >= LONG_ROW && !is_column ? LARGE_WINDOW : SMALLEST_WINDOW) &&
           row[te_stacked_loop(kernel)] >= USUAL_LAYERS;
}

te_variant te_choose_stacking(const te_machine *machine, const te_launch *launch, te_variant variant) {
    const te_kernel *kernel = launch->kernel;
    const int64_t *row = launch->rows;
    if (te_stacked_loop(kernel) < 0 || launch->row_count > 1 || te_skip_of(variant, 0) || kernel->pass_count > 1 ||
        te_count_folds(kernel) > 1 || te_stores_points(kernel) || !is_worth_stacking(machine, kernel, row))
        return 0;
    unsigned window = kernel->loops[TE_LOOP_REDUCED],
             both = te_bit(te_stacked_loop(kernel)) | te_bit(down_loop(kernel));
    bool shares = false;
    int64_t cost = 0;
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++) {
        if (!can_stack(kernel, instr, row)) return 0;
        shares |= instr->kind == TE_INSTR_LOAD && (instr->varies & both) == both;
        if (instr->kind == TE_INSTR_OP) cost += te_instr_cost(instr) * te_points(instr->varies & window, row);
    }
    int64_t height = row[te_stacked_loop(kernel)];
    bool has_sevens = height % MOST_LAYERS == 0 && height < 8 * MOST_LAYERS && machine->isa->registers > 16;
    int64_t layers = has_sevens ? MOST_LAYERS : USUAL_LAYERS;
    return shares && cost * layers <= LONGEST_BODY ? (te_variant)layers << TE_FIRST_LAYER_BIT : 0;
}

// --- The kernel ---

typedef struct {
    te_unrolled *made;
    const te_kernel *kernel;
} stacker;

// Whether the value depends only on the sum of its layer and its row of the window.
static bool slides(const stacker *self, int index) { // NOLINT(misc-no-recursion): the body is short
    const te_instr *instr = &self->kernel->instrs[index];
    unsigned both = te_bit(te_stacked_loop(self->kernel)) | self->made->shape.row_loop;
    if ((instr->varies & both) != both) return false;
    for (int a = 0; a < TE_MAX_ARGS; a++)
        if (instr->arg[a] != NO && self->kernel->instrs[instr->arg[a]].varies & both && !slides(self, instr->arg[a]))
            return false;
    return true;
}

// Of the points at which an instruction has one value, the one in the earliest layer.
static te_origin first_with_value(const stacker *self, te_origin at) {
    te_window_shape shape = self->made->shape;
    unsigned varies = self->kernel->instrs[at.instr].varies;
    if (!te_has_bit(varies, te_stacked_loop(self->kernel))) at.layer = 0;
    if (!(varies & shape.row_loop)) at.row = 0;
    if (!(varies & shape.column_loop)) at.column = 0;
    int lower = slides(self, at.instr) ? (int)te_min64(at.layer, shape.rows - 1 - at.row) : 0;
    return (te_origin){at.instr, at.row + lower, at.column, at.layer - lower};
}

static int *known_copy(const stacker *self, te_origin at) {
    te_window_shape shape = self->made->shape;
    return &self->made->copies[((at.instr * self->made->layers + at.layer) * shape.rows + at.row) * shape.columns +
                               at.column];
}

// Copies are made when they are first needed, which is the order of their statements.
static int copy_at(const stacker *self, te_origin at) { // NOLINT(misc-no-recursion)
    at = first_with_value(self, at);
    int *known = known_copy(self, at);
    if (*known != NO) return *known;
    const te_instr *instr = &self->kernel->instrs[at.instr];
    int args[TE_MAX_ARGS];
    for (int a = 0; a < TE_MAX_ARGS; a++)
        args[a] = instr->arg[a] == NO ? NO : copy_at(self, (te_origin){instr->arg[a], at.row, at.column, at.layer});
    int first =
        at.column > 0 && instr->kind == TE_INSTR_LOAD ? copy_at(self, (te_origin){at.instr, at.row, 0, at.layer}) : NO;
    return *known = te_unrolled_copy(self->made, self->kernel, at, args, first);
}

// A column of the window at a time, so that its weights stay in registers; and within it, a row of the image at a time.
// A sum starts from 0, so that it is never -0.
static void add_folds(const stacker *self, int index) {
    te_unrolled *made = self->made;
    te_instr fold = self->kernel->instrs[index];
    te_instr zero = {.kind = TE_INSTR_CONSTANT, .type = fold.type, .arg = {NO, NO, NO, NO}};
    int start = fold.op == TE_OP_ADD ? te_unrolled_append(made, zero) : NO, parts[MOST_LAYERS];
    for (int column = 0; column < made->shape.columns; column++) {
        for (int point = 0; point < (made->layers + made->shape.rows - 1) * made->layers; point++) {
            int layer = point % made->layers, row = point / made->layers - layer;
            if (row < 0 || row >= made->shape.rows) continue;
            int term = copy_at(self, (te_origin){fold.arg[0], row, column, layer});
            int before = row > 0 ? parts[layer] : column == 0 ? start : NO;
            parts[layer] = before == NO ? term : te_unrolled_step(made, fold, before, term);
            if (row + 1 < made->shape.rows) continue;
            int *total = known_copy(self, (te_origin){.instr = index, .layer = layer});
            *total = column == 0 ? parts[layer] : te_unrolled_step(made, fold, *total, parts[layer]);
        }
    }
}

static te_kernel *rewrite(const te_kernel *kernel, te_variant variant) {
    stacker self = {te_unrolled_new(kernel, variant), kernel};
    if (!self.made) return nullptr;
    for (int *known = self.made->copies; known < known_copy(&self, (te_origin){.instr = kernel->instr_count}); known++)
        *known = NO;
    add_folds(&self, te_kernel_find(kernel, TE_INSTR_REDUCE));
    int first_store = te_kernel_find(kernel, TE_INSTR_STORE);
    for (int stores = 0; stores < 2; stores++)
        for (int i = first_store; i < kernel->instr_count; i++)
            for (int layer = 0; layer < self.made->layers; layer++)
                copy_at(&self, (te_origin){.instr = stores ? i : kernel->instrs[i].arg[0], .layer = layer});
    self.made->kernel.word_count++; // the layers of the last stack, or 0 if that is whole
    return &self.made->kernel;
}

// --- Running ---

static void build(te_builder *builder) {
    te_map_skeleton.build(builder);
    if (!builder->failed) builder->code->sweeps.items->keeps_order = true;
}

static void plan(te_job *job) {
    te_map_skeleton.plan(job);
    job->relay_bytes = job->most_wishes = 0;
    job->private_bytes = job->block[job->kernel->loop_count - 1] * (int64_t)sizeof(int64_t);
}

// The layers of the last stack that lie beyond the image load what its last row does, and store into private memory.
static void sweep_last_stack(te_worker *worker, const te_box *box, int layers) {
    const te_kernel *kernel = worker->job->kernel;
    const te_unrolled *made = (const te_unrolled *)kernel;
    int lane_loop = kernel->loop_count - 1;
    int64_t one_row[TE_MAX_LOOPS] = {};
    one_row[lane_loop] = 1;
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++) {
        if (!te_instr_touches_memory(instr) || te_is_neighbour(instr)) continue;
        te_view *view = &worker->accesses[instr->slot];
        int64_t size = (int64_t)te_dtype_size((te_dtype)instr->type);
        int beyond = made->origins[instr->slot].layer + 1 - layers;
        if (beyond > 0 && instr->kind == TE_INSTR_LOAD)
            view->address -= view->stride[te_stacked_loop(kernel)] / made->layers * beyond * size;
        else if (beyond > 0)
            *view = (te_view){(intptr_t)worker->scratch - box->start[lane_loop] * size, one_row};
        if (beyond > 0) worker->hints[instr->slot] = 0;
    }
    te_sweep_box(worker, worker->job->code->sweeps.items, box);
    te_worker_bind(worker, worker->job);
}

static void run(const te_job *job, te_worker *worker, [[maybe_unused]] int phase, int64_t task) {
    te_box box;
    te_box_select(&box, job, te_all_loops(job->kernel), task);
    int loop = te_stacked_loop(job->kernel), last_layers = (int)job->row[job->kernel->word_count - 1];
    bool has_short_stack = last_layers > 0 && box.start[loop] + box.count[loop] == job->row[loop];
    box.count[loop] -= has_short_stack;
    if (box.count[loop] > 0) te_sweep_box(worker, job->code->sweeps.items, &box);
    if (!has_short_stack) return;
    box.start[loop] = job->row[loop] - 1;
    box.count[loop] = 1;
    sweep_last_stack(worker, &box, last_layers);
}

const te_skeleton te_stacked_skeleton = {nullptr, te_name_unrolling, build, plan, run, rewrite};
