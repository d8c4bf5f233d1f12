// Maps: one sweep, and one box for each task.
#include "backend_cpu/lanes.h"
#include "backend_cpu/relay.h"
#include "backend_cpu/strips.h"
#include "backend_cpu/unroll.h"
#include "backend_cpu/wish.h"

enum { TASK_POINTS = 1 << 14, TASK_WORK = 1 << 15, SMALL_MAP_POINTS = 2048, SMALL_MAP_PORTS = 32 };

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

static void run(const te_job *job, te_worker *worker, [[maybe_unused]] int phase, int64_t task) {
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
                    .wishes = &(te_wishes){}};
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

const te_skeleton te_map_skeleton = {te_choose_lanes, te_name_lanes, build, plan_map, run, nullptr};
const te_skeleton te_unrolled_skeleton = {nullptr, te_name_unrolling, build, plan_map, run, te_unroll};
