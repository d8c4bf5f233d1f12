// Running sums. A sweep sums one block of each line, on top of what the earlier blocks carry.
//
// A few long lines are split into their blocks, and read twice: first for the blocks' totals, from which the carries
// follow. Those are the same carries, so the result does not show whether lines were split.
#include "backend_cpu/lanes.h"
#include "backend_cpu/worker.h"

#include <string.h>

enum { BLOCK_POINTS = 4096, TASK_POINTS = 1 << 14, MOST_LANES = 2048, LONGEST_CHAIN = 128 };
enum { TOTALS, CARRIES, SUMS }; // the phases of split lines

static void build(te_builder *builder) {
    const te_kernel *kernel = builder->kernel;
    int scan = te_kernel_find(kernel, TE_INSTR_SCAN);
    te_sweep sweep = {.purpose = "running sums",
                      .skip = te_skip_of(builder->code->variant, 0),
                      .loops = te_all_loops(kernel),
                      .lane_loop = te_lane_loop(builder->code->variant, 0)};
    builder->wanted[scan] = true;
    te_add_store_sweep(builder, sweep);
    sweep.purpose = "totals alone";
    builder->wanted[scan] = true;
    te_add_sweep(builder, sweep);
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
    int threads = te_threads_for(job->work, job->threads);
    if (te_has_bit(reduced, lane_loop)) {
        int64_t points = te_cut(job, reduced, BLOCK_POINTS, 64);
        bool goes_on = points < te_points(reduced, job->row) && !job->code->stage_count; // in the order of memory
        te_cut(job, lines, goes_on ? 1 : TASK_POINTS / points, 1);
    } else {
        te_cut(job, reduced, LONGEST_CHAIN, 1);
        int64_t shares = te_min64(threads, te_threads_across_rows(job, lane_loop));
        int64_t most = te_max64(te_min64(te_points(lines, job->row) / shares, MOST_LANES), 64);
        te_cut_around_lanes(job, lines, lane_loop, most, most);
    }
    int64_t line_blocks = te_block_count(job, lines);
    job->segments = 2 * line_blocks <= threads ? te_block_count(job, reduced) : 1;
    job->tasks[TOTALS] = line_blocks * job->segments;
    job->private_bytes = 3 * line_buffer_bytes(job);
    if (job->segments == 1) return;
    job->tasks[CARRIES] = line_blocks;
    job->tasks[SUMS] = job->tasks[TOTALS];
    job->shared_bytes = job->tasks[TOTALS] * line_buffer_bytes(job);
}

// Sums one box on top of `carries`, and gives the totals of its own terms.
static void scan_box(te_worker *worker, const te_sweep *sweep, const te_box *box, void *carries, void *totals) {
    const te_kernel *kernel = worker->job->kernel;
    int scan = te_kernel_find(kernel, TE_INSTR_SCAN);
    te_layout layout;
    te_layout_clear(&layout, kernel);
    te_layout_add_from(&layout, box, te_line_loops(kernel), sweep->lane_loop, 1);
    te_worker_set_buffer(worker, scan, carries, &layout);
    worker->carries = worker->buffers[scan];
    te_worker_set_buffer(worker, scan, totals, &layout);
    te_sweep_box(worker, sweep, box);
}

// Shared memory holds the totals of each block of split lines, and then what is carried into it.
static void run(const te_job *job, te_worker *worker, int phase, int64_t task) {
    const te_kernel *kernel = job->kernel;
    const te_sweep *sweeps = job->code->sweeps.items;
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
        if (phase == TOTALS)
            scan_box(worker, &sweeps[1], &box, carries, shared);
        else
            scan_box(worker, &sweeps[0], &box, shared, totals);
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
            scan_box(worker, &sweeps[0], &box, carries, totals);
        }
        if (block + 1 < blocks) merge(TE_OP_ADD, carries, rests, totals, te_points(te_line_loops(kernel), box.count));
    }
}

const te_skeleton te_scan_skeleton = {te_choose_lanes, te_name_lanes, build, plan, run, nullptr};
