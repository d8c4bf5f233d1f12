// Scatters: one sweep, whose tasks differ in their lines, in the targets that they own, or in their segment.
//
// Many sums into few targets, as in a histogram, run in *segments* of the reduced loop. Each but the first adds into a
// copy of the targets, and the copies are then added in order. So their number must not depend on the threads.
#include "backend_cpu/lanes.h"
#include "backend_cpu/reach.h"
#include "backend_cpu/worker.h"

#include <string.h>

enum {
    TASK_POINTS = 1 << 14,
    RUN = 1024, // elements
    SHORTEST_SHARED_ROW = 128,
    LONGEST_FETCHED_ROW = 256,
    RUNS_PER_OWNER = 8,
    MOST_SEGMENTS = 32,
    MANY_LINES = 16,
    MANY_LINES_SIDE_BY_SIDE = 512,
    TERMS_FOR_TWO_SEGMENTS = 8,
    MOST_COPIED_BYTES = 64 << 20
};

enum { CLEARING, ADDING, MERGING }; // the phases of segments; without those there is only the adding

static const te_instr *scatter_of(const te_job *job) {
    return &job->kernel->instrs[te_kernel_find(job->kernel, TE_INSTR_SCATTER)];
}

static int64_t target_count(const te_job *job) { return job->row[job->kernel->instrs[scatter_of(job)->arg[3]].slot]; }

static int64_t target_elements(const te_job *job) {
    return target_count(job) * te_points(te_line_loops(job->kernel), job->row);
}

static int64_t element_bytes(const te_job *job) { return (int64_t)te_dtype_size((te_dtype)scatter_of(job)->type); }

// Threads fetch cache lines in pairs, and beyond the ends of rows.
static int64_t copy_bytes(const te_job *job) {
    return te_round_up(target_elements(job) * element_bytes(job), 2 * TE_CACHE_LINE) + 2 * TE_CACHE_LINE;
}

// No two lines meet, so targets that run forwards and span no more than they are have no gaps.
static bool has_dense_targets(const te_job *job) {
    const te_instr *scatter = scatter_of(job);
    const te_access *access = &job->kernel->accesses[scatter->slot];
    int64_t span = 1 + te_index_reach(job->kernel, scatter, job->row);
    TE_EACH_BIT (loop, access->moves) {
        if (te_stride(access, loop, job->row) < 0) return false;
        span += te_stride(access, loop, job->row) * (job->row[loop] - 1);
    }
    return span == target_elements(job) && job->row[job->kernel->instrs[scatter->arg[2]].slot] >= 0;
}

// Whether their targets lie side by side.
static bool lines_touch(const te_job *job) {
    return job->kernel->accesses[scatter_of(job)->slot].unit & te_line_loops(job->kernel);
}

// Many lines keep the threads busy as they are. Each doubling of the segments needs four times the terms for a target,
// so that the copies cost ever less.
static int64_t count_segments(const te_job *job) {
    int64_t lines = te_points(te_line_loops(job->kernel), job->row), count = 1;
    int64_t length = job->row[te_inner_loop(job->kernel, TE_LOOP_REDUCED)];
    if (lines * length < 2 * TASK_POINTS || scatter_of(job)->op != TE_OP_ADD || element_bytes(job) < 4 ||
        target_count(job) == 0 || lines >= (lines_touch(job) ? MANY_LINES_SIDE_BY_SIDE : MANY_LINES))
        return 1;
    while (count < MOST_SEGMENTS && 2 * count * TASK_POINTS <= lines * length &&
           count * count * TERMS_FOR_TWO_SEGMENTS <= length / target_count(job) &&
           2 * count * copy_bytes(job) <= MOST_COPIED_BYTES)
        count *= 2;
    return count > 1 && has_dense_targets(job) ? count : 1;
}

// Threads that shared short rows would fight over their cache lines, and memory serves pieces of rows slowly. So each
// takes the rows that go to some of the targets, in runs of about a page. Gives the number of such owners.
static int64_t share_targets(te_job *job, int64_t threads) {
    const te_kernel *kernel = job->kernel;
    int lane_loop = te_lane_loop(job->code->variant, 0);
    int64_t lanes = job->row[lane_loop];
    job->owner_bits = 0;
    if (!te_picks_rows(kernel, scatter_of(job), lane_loop) ||
        lanes < (job->streams || job->leaps_far ? SHORTEST_SHARED_ROW / 4 : 2 * SHORTEST_SHARED_ROW) ||
        te_points(te_line_loops(kernel), job->row) >= threads * RUN)
        return 1;
    int64_t run = 1, owners = 1;
    while (run * lanes < RUN) run *= 2;
    while (owners < threads && RUNS_PER_OWNER * owners * run < target_count(job)) owners *= 2;
    job->owner_bits = (owners - 1) * run;
    if (owners > 1 && lanes > LONGEST_FETCHED_ROW) job->streams = false; // it would prefetch the other owners' rows
    return owners;
}

// Cuts the lines of a segment for so many threads, and returns its tasks.
static int64_t share_segment(te_job *job, int64_t threads) {
    unsigned lines = te_line_loops(job->kernel);
    int reduced = te_inner_loop(job->kernel, TE_LOOP_REDUCED);
    int64_t owners = share_targets(job, threads);
    int64_t share = te_divide_up(te_points(lines, job->row) * te_min64(owners, threads), threads);
    int64_t unit = te_lane_loop(job->code->variant, 0) == reduced ? 1 : TE_CACHE_LINE / 2;
    if (unit > 1 || lines_touch(job)) share = te_max64(share, SHORTEST_SHARED_ROW);
    te_cut(job, lines, te_min64(te_round_up(share, unit), te_max64(RUN, TASK_POINTS / job->row[reduced])), unit);
    return owners * te_block_count(job, lines);
}

static void plan(te_job *job) {
    int reduced = te_inner_loop(job->kernel, TE_LOOP_REDUCED);
    te_job_weigh(job);
    job->block[reduced] = job->row[reduced];
    int64_t threads = te_threads_for(job->work, job->threads), segments = job->segments = count_segments(job);
    job->tasks[0] = segments * share_segment(job, te_divide_up(threads, segments));
    if (segments == 1) return;
    job->tasks[ADDING] = job->tasks[MERGING] = job->tasks[CLEARING];
    job->shared_bytes = (segments - 1) * copy_bytes(job);
}

static char *copy_for(const te_job *job, int64_t segment) { return job->shared + (segment - 1) * copy_bytes(job); }

// The first of the target elements in one of `count` parts, which are whole cache lines.
static int64_t part_start(const te_job *job, int64_t part, int64_t count) {
    return part == count ? target_elements(job) : target_elements(job) * part / count & -(int64_t)TE_CACHE_LINE;
}

// With -0, which unlike 0 changes no float that it is added to.
static void clear(const te_job *job, int64_t segment, int64_t part, int64_t count) {
    int64_t first = part_start(job, part, count), end = part_start(job, part + 1, count);
    void *copy = copy_for(job, segment);
    switch (scatter_of(job)->type) {
    case TE_F32:
        for (int64_t i = first; i < end; i++) ((float *)copy)[i] = -0.0F;
        break;
    case TE_F64:
        for (int64_t i = first; i < end; i++) ((double *)copy)[i] = -0.0;
        break;
    default: memset((char *)copy + first * element_bytes(job), 0, (size_t)((end - first) * element_bytes(job)));
    }
}

static void add(const te_job *job, te_worker *worker, int64_t segment, int64_t part) {
    int reduced = te_inner_loop(job->kernel, TE_LOOP_REDUCED);
    int64_t bits = worker->owner_bits = job->owner_bits, length = job->row[reduced];
    te_box box;
    worker->owner = te_box_select(&box, job, te_all_loops(job->kernel), part) * (bits & -bits);
    box.start[reduced] = length * segment / job->segments;
    box.count[reduced] = length * (segment + 1) / job->segments - box.start[reduced];
    te_view *targets = &worker->accesses[scatter_of(job)->slot], own = *targets;
    if (segment > 0) targets->address = (intptr_t)copy_for(job, segment);
    te_sweep_box(worker, job->code->sweeps.items, &box);
    *targets = own;
}

static void merge(const te_job *job, const te_worker *worker, int64_t part) {
    int64_t first = part_start(job, part, job->tasks[MERGING]), end = part_start(job, part + 1, job->tasks[MERGING]);
    int64_t offset = first * element_bytes(job);
    char *targets = (char *)worker->accesses[scatter_of(job)->slot].address + offset;
    for (int64_t segment = 1; segment < job->segments; segment++)
        job->machine->isa->merge[scatter_of(job)->type](TE_OP_ADD, targets, nullptr, copy_for(job, segment) + offset,
                                                        end - first);
}

static void run(const te_job *job, te_worker *worker, int phase, int64_t task) {
    int64_t parts = job->tasks[0] / job->segments, segment = task / parts;
    if (phase == MERGING)
        merge(job, worker, task);
    else if (phase == ADDING || job->segments == 1)
        add(job, worker, segment, task % parts);
    else if (segment > 0)
        clear(job, segment, task % parts, parts);
}

static te_variant choose(const te_machine *machine, const te_kernel *kernel, const int64_t *row) {
    bool has_segments = count_segments(&(te_job){.kernel = kernel, .row = row}) > 1;
    return te_choose_lanes(machine, kernel, row) | (has_segments ? TE_VARIANT_SEGMENTS : 0);
}

static void name(const te_kernel *kernel, te_variant variant, te_text *out) {
    te_name_lanes(kernel, variant, out);
    if (variant & TE_VARIANT_SEGMENTS) te_text_print(out, ", in segments");
}

static void build(te_builder *builder) { te_map_skeleton.build(builder); }

const te_skeleton te_scatter_skeleton = {choose, name, build, plan, run, nullptr};
