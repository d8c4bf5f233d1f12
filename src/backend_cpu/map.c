// Maps and scatters: one sweep, and one box for each task.
#include "backend_cpu/lanes.h"
#include "backend_cpu/relay.h"
#include "backend_cpu/strips.h"
#include "backend_cpu/unroll.h"
#include "backend_cpu/wish.h"

enum {
    TASK_POINTS = 1 << 14,
    TASK_WORK = 1 << 15,
    SCATTER_RUN = 1024, // elements
    SHORTEST_SHARED_ROW = 128,
    RUNS_PER_OWNER = 8,
    SMALL_MAP_POINTS = 2048,
    SMALL_MAP_PORTS = 32
};

static void build(te_builder *builder) {
    te_add_store_sweep(builder, (te_sweep){.skip = te_skip_of(builder->code->variant, 0),
                                           .purpose = te_kernel_kind_name(builder->kernel->kind),
                                           .loops = te_all_loops(builder->kernel),
                                           .lane_loop = te_lane_loop(builder->code->variant, 0)});
}

static void cut_into_boxes(te_job *job) {
    const te_code *code = job->code;
    unsigned loops = te_all_loops(job->kernel);
    int64_t points = te_min64(TASK_POINTS, (int64_t)TASK_WORK * code->lanes / code->cost);
    if (job->work > 256 * TASK_WORK && !te_wants_relay(job)) points *= 4;
    int threads = te_threads_for(job->work, job->threads);
    int64_t all = te_points(loops, job->row);
    points = threads == 1 && !te_wants_relay(job) ? te_max64(points, te_min64(all, 4 * TASK_POINTS))
                                                  : te_divide_up(all, te_divide_up(all, points * threads) * threads);
    te_cut_around_lanes(job, loops, te_lane_loop(code->variant, 0), points, points);
    if (job->kernel->loop_count > 2 && all > job->machine->level2_bytes / 2)
        te_cut_for_runs(job, te_lane_loop(code->variant, 0), points);
    te_even_out(job, loops, te_lane_loop(code->variant, 0), threads);
    te_plan_wishes(job, te_points(loops, job->block));
}

static void plan_map(te_job *job) {
    unsigned loops = te_all_loops(job->kernel);
    te_job_weigh(job);
    job->tasks[0] = 1;
    TE_EACH_BIT (loop, loops) job->block[loop] = job->row[loop];
    if (job->work < TASK_WORK / 4) return;
    if (!te_cut_into_strips(job)) cut_into_boxes(job);
    te_plan_relay(job);
    job->tasks[0] = te_block_count(job, loops);
}

// Threads that shared short rows would fight over their cache lines, and memory serves pieces of rows slowly. So each
// takes the rows that go to some of the targets, in runs of about a page. Gives the number of such owners.
static int64_t share_targets(te_job *job, int threads) {
    const te_kernel *kernel = job->kernel;
    int lane_loop = te_lane_loop(job->code->variant, 0);
    const te_instr *scatter = &kernel->instrs[te_kernel_find(kernel, TE_INSTR_SCATTER)];
    int64_t lanes = job->row[lane_loop], targets = job->row[kernel->instrs[scatter->arg[3]].slot];
    job->owner_bits = 0;
    if (!te_picks_rows(kernel, scatter, lane_loop) ||
        lanes < (job->streams || job->leaps_far ? SHORTEST_SHARED_ROW / 4 : 2 * SHORTEST_SHARED_ROW) ||
        te_points(te_line_loops(kernel), job->row) >= threads * SCATTER_RUN)
        return 1;
    int64_t run = 1, owners = 1;
    while (run * lanes < SCATTER_RUN) run *= 2;
    while (owners < threads && RUNS_PER_OWNER * owners * run < targets) owners *= 2;
    job->owner_bits = (owners - 1) * run;
    return owners;
}

// Only lines and targets are independent, so the reduced loop stays whole.
static void plan_scatter(te_job *job) {
    unsigned lines = te_line_loops(job->kernel);
    int reduced = te_inner_loop(job->kernel, TE_LOOP_REDUCED);
    te_job_weigh(job);
    job->block[reduced] = job->row[reduced];
    int threads = te_threads_for(job->work, job->threads);
    int64_t owners = share_targets(job, threads);
    int64_t share = te_divide_up(te_points(lines, job->row) * te_min64(owners, threads), threads);
    int64_t unit = te_lane_loop(job->code->variant, 0) == reduced ? 1 : TE_CACHE_LINE / 2;
    const te_instr *scatter = &job->kernel->instrs[te_kernel_find(job->kernel, TE_INSTR_SCATTER)];
    bool lines_touch = job->kernel->accesses[scatter->slot].unit & lines;
    if (unit > 1 || lines_touch) share = te_max64(share, SHORTEST_SHARED_ROW);
    te_cut(job, lines, te_min64(te_round_up(share, unit), te_max64(SCATTER_RUN, TASK_POINTS / job->row[reduced])),
           unit);
    job->tasks[0] = owners * te_block_count(job, lines);
}

static void run_scatter(const te_job *job, te_worker *worker, int phase, int64_t task) {
    (void)phase;
    te_box box;
    worker->owner_bits = job->owner_bits;
    worker->owner = te_box_select(&box, job, te_all_loops(job->kernel), task) * (job->owner_bits & -job->owner_bits);
    te_sweep_box(worker, job->code->sweeps.items, &box);
}

static void run(const te_job *job, te_worker *worker, int phase, int64_t task) {
    (void)phase;
    te_box box, next;
    te_box_select(&box, job, te_all_loops(job->kernel), task);
    if (job->most_wishes) {
        te_box_select(&next, job, te_all_loops(job->kernel), task + 1);
        te_wish_for(worker, &box, &next);
    }
    te_sweep_and_relay(worker, job->code->sweeps.items, &box);
}

bool te_run_small_map(const te_launch *launch, int *fault) {
    const te_kernel *kernel = launch->kernel;
    const te_code *code = launch->code;
    const te_sweep *sweep = code->sweeps.items;
    const int64_t *row = launch->rows;
    int inner = kernel->loop_count - 1;
    if (code->skeleton != &te_map_skeleton || launch->row_count > 1 || inner > 1 || sweep->lane_loop != inner ||
        code->stage_count > 0 || code->most_ports > SMALL_MAP_PORTS)
        return false;
    te_tile tile = {.words = row,
                    .fault = fault,
                    .outers = 1,
                    .middles = inner ? row[0] : 1,
                    .lanes = row[inner],
                    .wishes = &(te_wishes){0}};
    if (tile.middles * tile.lanes > SMALL_MAP_POINTS) return false;
    te_place places[SMALL_MAP_PORTS];
    for (size_t p = 0; p < sweep->ports.count; p++) {
        const te_access *access = &kernel->accesses[sweep->ports.items[p].access];
        places[p] = (te_place){.at = row[access->word],
                               .middle = inner ? te_stride(access, 0, row) : 0,
                               .lane = te_stride(access, inner, row)};
    }
    sweep->function(&tile, places);
    return true;
}

const te_skeleton te_map_skeleton = {te_choose_lanes, te_name_lanes, build, plan_map, run, NULL};
const te_skeleton te_unrolled_skeleton = {NULL, te_name_unrolling, build, plan_map, run, te_unroll};
const te_skeleton te_scatter_skeleton = {te_choose_lanes, te_name_lanes, build, plan_scatter, run_scatter, NULL};
