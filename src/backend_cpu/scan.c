// Running sums. One sweep puts a block of the terms in a buffer, a routine sums them there on top of what the earlier
// blocks carry, and another sweep stores.
//
// A few long lines are split into their blocks, and read twice: first for the blocks' totals, from which the carries
// follow. Those are the same carries, so the result does not show whether lines were split.
#include "backend_cpu/worker.h"

#include <string.h>

enum { BLOCK_POINTS = 4096, MOST_LANES = 1024, LONGEST_CHAIN = 128 };
enum { TOTALS, CARRIES, SUMS }; // the phases of split lines

static uint32_t choose(const te_machine *machine, const te_kernel *kernel, const int64_t *row) {
    return (uint32_t)te_choose_lane_loop(machine, kernel, row, te_all_loops(kernel), 0);
}

static void build(te_builder *builder) {
    const te_kernel *kernel = builder->kernel;
    te_sweep sweep = {
        .purpose = "terms", .loops = te_all_loops(kernel), .lane_loop = te_lane_loop(builder->code->variant, 0)};
    te_add_operand_sweep(builder, kernel->instrs[te_kernel_find(kernel, TE_INSTR_SCAN)].arg[0], sweep);
    sweep.purpose = "results";
    te_add_store_sweep(builder, sweep);
}

static int64_t line_buffer_bytes(const te_job *job) {
    return te_round_up(te_points(te_line_loops(job->kernel), job->block) * (int64_t)sizeof(double), TE_CACHE_LINE);
}

static void plan(te_job *job) {
    unsigned lines = te_line_loops(job->kernel);
    unsigned reduced = job->kernel->loops[TE_LOOP_REDUCED];
    int lane_loop = te_lane_loop(job->code->variant, 0);
    te_job_weigh(job);
    job->work *= 2;
    if (te_has_bit(reduced, lane_loop)) {
        te_cut(job, lines, BLOCK_POINTS / te_cut(job, reduced, BLOCK_POINTS / 2, 64), 1);
    } else {
        int64_t points = te_points(reduced, job->row);
        int64_t most =
            te_max64(BLOCK_POINTS / points, job->code->stage_count ? 64 : te_min64(job->row[lane_loop], MOST_LANES));
        most = te_cut_around_lanes(job, lines, lane_loop, most, most);
        te_cut(job, reduced, te_min64(LONGEST_CHAIN, te_max64(BLOCK_POINTS / most, 8)), 1);
    }
    int64_t line_blocks = te_block_count(job, lines);
    int64_t blocks = te_block_count(job, reduced);
    job->segments = 2 * line_blocks <= te_threads_for(job->work / 4, job->threads) ? blocks : 1;
    job->tasks[TOTALS] = line_blocks * job->segments;
    job->private_bytes = 3 * line_buffer_bytes(job) + te_points(lines | reduced, job->block) * (int64_t)sizeof(double);
    if (job->segments == 1) return;
    job->tasks[CARRIES] = line_blocks;
    job->tasks[SUMS] = job->tasks[TOTALS];
    job->shared_bytes = job->tasks[TOTALS] * line_buffer_bytes(job);
}

// Sums one box on top of `carries`, and gives the totals of its own terms.
static void scan_box(te_worker *worker, const te_box *box, const void *carries, void *totals, bool stores) {
    const te_job *job = worker->job;
    const te_kernel *kernel = job->kernel;
    const te_sweep *sweeps = job->code->sweeps.items;
    int scan = te_kernel_find(kernel, TE_INSTR_SCAN);
    int reduced = te_inner_loop(kernel, TE_LOOP_REDUCED);
    te_matrix values = {.data = worker->scratch + 3 * line_buffer_bytes(job), .row = 1, .column = 1};
    te_layout layout;
    te_layout_clear(&layout, kernel);
    if (sweeps->lane_loop == reduced) values.row = te_layout_add(&layout, box, te_bit(reduced), 1);
    int64_t points = te_layout_add_from(&layout, box, te_line_loops(kernel), sweeps->lane_loop, values.row);
    if (sweeps->lane_loop != reduced) te_layout_add(&layout, box, te_bit(reduced), values.column = points);
    te_worker_set_buffer(worker, kernel->instrs[scan].arg[0], values.data, &layout);
    te_worker_set_buffer(worker, scan, values.data, &layout);
    te_sweep_box(worker, &sweeps[0], box);
    job->machine->isa->scan[kernel->instrs[scan].type](values, te_points(te_line_loops(kernel), box->count),
                                                       box->count[reduced], carries, totals);
    if (stores) te_sweep_box(worker, &sweeps[1], box);
}

// Shared memory holds the totals of each block of split lines, and then what is carried into it.
static void run(const te_job *job, te_worker *worker, int phase, int64_t task) {
    const te_kernel *kernel = job->kernel;
    unsigned reduced = kernel->loops[TE_LOOP_REDUCED];
    te_merge_routine *merge = job->machine->isa->merge[kernel->instrs[te_kernel_find(kernel, TE_INSTR_SCAN)].type];
    int64_t bytes = line_buffer_bytes(job);
    char *carries = worker->scratch;
    char *rests = carries + bytes;
    char *totals = rests + bytes;
    memset(carries, 0, 2 * (size_t)bytes);
    te_box box;
    if (job->segments > 1 && phase != CARRIES) {
        char *shared = job->shared + task * bytes;
        te_box_select(&box, job, te_all_loops(kernel), task);
        scan_box(worker, &box, phase == SUMS ? shared : carries, phase == SUMS ? totals : shared, phase == SUMS);
        return;
    }
    te_box_select(&box, job, te_line_loops(kernel), task);
    for (int64_t block = 0, blocks = te_block_count(job, reduced); block < blocks; block++) {
        if (phase == CARRIES) {
            char *shared = job->shared + (task * blocks + block) * bytes;
            memcpy(totals, shared, (size_t)bytes);
            memcpy(shared, carries, (size_t)bytes);
        } else {
            te_box_select(&box, job, reduced, block);
            scan_box(worker, &box, carries, totals, true);
        }
        if (block + 1 < blocks) merge(TE_OP_ADD, carries, rests, totals, te_points(te_line_loops(kernel), box.count));
    }
}

const te_skeleton te_scan_skeleton = {choose, te_name_lanes, build, plan, run};
