#include "backend_cpu/wish.h"

#include "backend_cpu/reach.h"
#include "backend_cpu/stage.h"

// The memory of a box: a run of bytes for each point of some loops.
typedef struct {
    int64_t address, run_bytes;
    unsigned loops;
} footprint;

static int granting_sweeps(const te_code *code) {
    int count = 0;
    for (size_t s = 0; s < code->sweeps.count; s++) count += code->sweeps.items[s].grants_wishes;
    return count;
}

void te_plan_wishes(te_job *job, int64_t points) {
    int64_t room = job->machine->level2_bytes / 2;
    if (job->streams && granting_sweeps(job->code) > 0 && points <= room / 2) job->most_wishes = room / TE_CACHE_LINE;
}

static int nearest_of(const te_view *view, unsigned loops) {
    int nearest = te_first_bit(loops);
    TE_EACH_BIT (loop, loops)
        if (llabs(view->stride[loop]) < llabs(view->stride[nearest])) nearest = loop;
    return nearest;
}

// Loops join the run, from the nearest on, while they leave no cache line out.
static footprint footprint_of(const te_worker *worker, const te_instr *instr, const te_box *box) {
    const te_kernel *kernel = worker->job->kernel;
    const te_view *view = &worker->accesses[instr->slot];
    int64_t size = (int64_t)te_dtype_size((te_dtype)instr->type);
    unsigned moves = kernel->accesses[instr->slot].moves;
    footprint print = {te_view_at(view, box->start, moves, size),
                       (1 + te_index_reach(kernel, instr, worker->job->row)) * size, moves};
    while (print.loops) {
        int loop = nearest_of(view, print.loops);
        int64_t step = view->stride[loop] * size;
        if (llabs(step) >= print.run_bytes + TE_CACHE_LINE) break;
        print.address += te_min64(step, 0) * (box->count[loop] - 1);
        print.run_bytes += llabs(step) * (box->count[loop] - 1);
        print.loops &= ~te_bit(loop);
    }
    return print;
}

static int64_t *list_runs(int64_t *lines, footprint print, const te_view *view, const te_box *box, int64_t size) {
    if (!print.loops) {
        int64_t first = print.address & -TE_CACHE_LINE;
        int64_t count = (print.address + print.run_bytes - 1 - first) / TE_CACHE_LINE + 1;
        for (int64_t line = 0; line < count; line += 8)
            _Pragma("GCC unroll 8") for (int k = 0; k < 8; k++) lines[line + k] = first + (line + k) * TE_CACHE_LINE;
        return lines + count;
    }
    int loop = te_first_bit(print.loops);
    print.loops &= ~te_bit(loop);
    for (int64_t i = 0; i < box->count[loop]; i++, print.address += view->stride[loop] * size)
        lines = list_runs(lines, print, view, box, size);
    return lines;
}

static bool is_unzipped(const te_worker *worker, const te_instr *instr, footprint print) {
    const te_job *job = worker->job;
    int64_t width = worker->accesses[instr->slot].stride[te_lane_loop(job->code->variant, 0)];
    return te_is_plain_load(instr) && !print.loops && job->kernel->accesses[instr->slot].unit &&
           te_unzips(job, width, (int64_t)te_dtype_size((te_dtype)instr->type));
}

// The most cache lines that are worth fetching for what an index picks. Memory serves rows twice as fast in order.
static int64_t most_lines_for(const te_job *job, const te_instr *instr, const te_box *box) {
    int64_t points = te_points(te_address_loops(job->kernel, instr), box->count);
    if (!te_picks_rows(job->kernel, instr, te_lane_loop(job->code->variant, 0))) return points;
    return 2 * points * (int64_t)te_dtype_size((te_dtype)instr->type) / TE_CACHE_LINE;
}

// What both boxes share is near already. Rows that are wished for need not be foreseen as well.
static void add_wishes(te_worker *worker, const te_instr *instr, const te_box *box, const te_box *next) {
    const te_job *job = worker->job;
    int64_t listed = worker->wishes.end - worker->wish_list;
    footprint print = footprint_of(worker, instr, next);
    if (is_unzipped(worker, instr, print)) return;
    int64_t runs = te_points(print.loops, next->count), lines = print.run_bytes / TE_CACHE_LINE + 2;
    if (lines > (job->most_wishes - listed) / runs || print.address == footprint_of(worker, instr, box).address) return;
    if (te_is_indexed(instr) && runs * lines > most_lines_for(job, instr, next)) return;
    if (te_is_indexed(instr)) worker->hints[instr->slot] = 0;
    worker->wishes.end = list_runs(worker->wish_list + listed, print, &worker->accesses[instr->slot], next,
                                   (int64_t)te_dtype_size((te_dtype)instr->type));
}

void te_wish_for(te_worker *worker, const te_box *box, const te_box *next) {
    const te_kernel *kernel = worker->job->kernel;
    const te_code *code = worker->job->code;
    te_wishes *wishes = &worker->wishes;
    wishes->next = wishes->end = worker->wish_list;
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++) {
        if (instr->kind == TE_INSTR_STORE && (worker->job->relay_bytes)) continue;
        if (te_is_wished_for(kernel, code->sweeps.items, instr)) add_wishes(worker, instr, box, next);
    }
    int lane_loop = te_lane_loop(code->variant, 0);
    int64_t rows = te_points(te_all_loops(kernel) & ~te_bit(lane_loop), box->count);
    int64_t vectors = rows * te_divide_up(box->count[lane_loop], code->lanes) * granting_sweeps(code);
    wishes->pace = te_divide_up((wishes->end - wishes->next) * TE_WISH_VECTORS, te_max64(vectors, 1));
}
