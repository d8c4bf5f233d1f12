#include "backend_cpu/joined.h"

#include "backend_cpu/worker.h"

#include <string.h>

enum { ROWS, COLUMNS }; // the loops
enum { COPIES };        // what a worker has `packed`, once it has made them
enum {
    FEWEST_ROWS = 2048,
    LONGEST_ROW = 127,
    RUN_POINTS = 512, // at least
    RUN_UNIT = 16,    // rows, so that runs are whole vectors and cache lines
    TASK_POINTS = 1 << 15
};

static bool is_shared_by_rows(const te_access *access) { return access->moves == te_bit(COLUMNS); }

// A position has no memory to copy, and a masked or indexed load may reach outside its row.
static bool can_be_copied(const te_kernel *kernel, int slot) {
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        if (te_instr_has_access(instr) && instr->slot == slot && !te_is_plain_load(instr)) return false;
    return true;
}

static bool can_join(const te_kernel *kernel, const int64_t *row) {
    if (row[ROWS] < FEWEST_ROWS || row[COLUMNS] > LONGEST_ROW) return false;
    for (int slot = 0; slot < kernel->access_count; slot++) {
        const te_access *access = &kernel->accesses[slot];
        if (!access->moves) continue;
        if (!te_has_bit(access->unit, COLUMNS)) return false;
        if (is_shared_by_rows(access) ? !can_be_copied(kernel, slot) : te_stride(access, ROWS, row) != row[COLUMNS])
            return false;
    }
    return true;
}

te_variant te_choose_joining(const te_launch *launch) {
    const te_kernel *kernel = launch->kernel;
    if (kernel->kind != TE_KERNEL_MAP || kernel->loop_count != 2) return 0;
    for (int64_t r = 0; r < launch->row_count; r++)
        if (!can_join(kernel, launch->rows + r * kernel->word_count)) return 0;
    const te_variant lane_loop = COLUMNS;
    return TE_VARIANT_JOINED | lane_loop;
}

static void name(const te_kernel *, te_variant, te_text *out) {
    te_text_print(out, "lanes along short rows, joined end to end");
}

static void build(te_builder *builder) { te_map_skeleton.build(builder); }

static int64_t run_rows(const te_job *job) {
    return te_round_up(te_divide_up(RUN_POINTS, job->row[COLUMNS]), RUN_UNIT);
}

static int64_t copy_bytes(const te_job *job, const te_port *port) {
    if (!is_shared_by_rows(&job->kernel->accesses[port->access])) return 0;
    return te_round_up(run_rows(job) * job->row[COLUMNS] * port->size, TE_CACHE_LINE);
}

static void plan(te_job *job) {
    const te_sweep *sweep = job->code->sweeps.items;
    te_job_weigh(job);
    int threads = te_threads_for(job->work, job->threads);
    int64_t tasks = te_round_up(te_divide_up(job->row[ROWS] * job->row[COLUMNS], TASK_POINTS), threads);
    job->block[ROWS] = te_round_up(te_divide_up(job->row[ROWS], tasks), run_rows(job));
    job->tasks[0] = te_divide_up(job->row[ROWS], job->block[ROWS]);
    for (size_t p = 0; p < sweep->ports.count; p++) job->private_bytes += copy_bytes(job, &sweep->ports.items[p]);
}

static void fill_with_copies(char *copies, int64_t bytes, const void *row, int64_t row_bytes) {
    memcpy(copies, row, (size_t)row_bytes);
    for (int64_t done = row_bytes; done < bytes; done *= 2)
        memcpy(copies + done, copies, (size_t)te_min64(done, bytes - done));
}

// Sweeps `runs` of `rows` each, from the row `first` on.
static void sweep_runs(const te_job *job, te_worker *worker, int64_t first, int64_t runs, int64_t rows) {
    const te_sweep *sweep = job->code->sweeps.items;
    char *copies = worker->scratch;
    for (size_t p = 0; p < sweep->ports.count; p++) {
        const te_port *port = &sweep->ports.items[p];
        const te_view *view = &worker->accesses[port->access];
        int64_t bytes = copy_bytes(job, port);
        if (bytes && worker->packed != COPIES)
            fill_with_copies(copies, bytes, (const void *)view->address, job->row[COLUMNS] * port->size);
        worker->places[p] =
            (te_place){.at = bytes ? (intptr_t)copies : view->address + first * view->stride[ROWS] * port->size,
                       .middle = rows * view->stride[ROWS],
                       .lane = view->stride[COLUMNS],
                       .hint = worker->hints[port->access]};
        copies += bytes;
    }
    worker->packed = COPIES;
    te_tile tile = te_worker_tile(worker);
    tile.outers = 1;
    tile.middles = runs;
    tile.lanes = rows * job->row[COLUMNS];
    sweep->function(&tile, worker->places);
}

static void run(const te_job *job, te_worker *worker, [[maybe_unused]] int phase, int64_t task) {
    int64_t first = task * job->block[ROWS], count = te_min64(job->block[ROWS], job->row[ROWS] - first);
    int64_t rows = run_rows(job), rest = count % rows;
    if (count >= rows) sweep_runs(job, worker, first, count / rows, rows);
    if (rest) sweep_runs(job, worker, first + count - rest, 1, rest);
}

const te_skeleton te_joined_skeleton = {nullptr, name, build, plan, run, nullptr};
