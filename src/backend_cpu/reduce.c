// The tasks of a reduction. Each takes a block of lines through every sweep.
//
// A pass folds one block of the reduced loops at a time, and the blocks are merged with compensation. No cut that
// affects the order of a sum may depend on the number of threads.
#include "backend_cpu/passes.h"
#include "backend_cpu/relay.h"
#include "backend_cpu/unroll.h"
#include "backend_cpu/wish.h"

#include <string.h>

enum {
    CHAIN = 128,           // the most additions to one accumulator in a block
    PASS_POINTS = 1 << 14, // what several passes share stays near, and still repays their calls
    MOST_PASS_POINTS = 1 << 16,
    TASK_POINTS = 1 << 15,
    MOST_LINES = 2048,
    SHARING_LINES = 4096,
    WIDEST_STREAM = 8192, // lines side by side in a large single pass, which reads memory best in whole rows
    FEW_TASKS = 32,
    ENOUGH_TASKS = 64,
    WIDE_SEGMENTS = 8,
    WIDE_SEGMENT_ROWS = 512,
    MANY_TASKS = 512, // beyond so many they grow, since each has to fetch its own state again
    TASK_GROWTH = 8,
    POINTS_AHEAD = 8192,
    SHORT_LINE_BYTES = 512,
    SHORT_ROW_BYTES = 2560,
    LONGEST_FETCHED_LINE = 1 << 16,
    WORD = 8 // buffers have room for any type
};

// Each written buffer of each sweep, in turn.
#define EACH_RESULT(port, code)                                                                                        \
    for (const te_sweep *each = (code)->sweeps.items; each < (code)->sweeps.items + (code)->sweeps.count; each++)      \
        for (const te_port *(port) = each->ports.items; (port) < each->ports.items + each->ports.count; (port)++)      \
            if ((port)->access == TE_NONE && (port)->is_written)

static int64_t line_buffer_bytes(const te_job *job) {
    return te_round_up(te_points(te_line_loops(job->kernel), job->block) * WORD, TE_CACHE_LINE);
}

// A fold has three buffers: its total, what that could not take, and the result of the latest block.
static int64_t buffer_bytes(const te_job *job, const te_port *port, int64_t line_bytes) {
    if (te_is_fold(&job->kernel->instrs[port->instr])) return 3 * line_bytes;
    if (te_is_per_line(job->kernel, port->instr)) return line_bytes;
    int64_t lines = te_points(te_line_loops(job->kernel), job->block);
    return te_round_up(lines * te_points(job->kernel->loops[TE_LOOP_REDUCED], job->row) * port->size, TE_CACHE_LINE);
}

static void cut_along(te_job *job, int lane_loop) {
    const te_kernel *kernel = job->kernel;
    unsigned reduced = kernel->loops[TE_LOOP_REDUCED];
    int abreast = job->code->sweeps.items->abreast;
    int64_t side_by_side = abreast ? te_min64(8 * job->code->lanes, TE_ACCUMULATORS) : TE_ACCUMULATORS;
    int64_t most = CHAIN * te_min64(job->row[lane_loop], side_by_side);
    int64_t points = te_cut_around_lanes(job, reduced, lane_loop, most, most);
    int64_t lines = kernel->pass_count > 1 ? PASS_POINTS / te_points(reduced, job->row) : TASK_POINTS / points;
    if (kernel->pass_count == 1 && points == te_points(reduced, job->row))
        lines = te_max64(lines, te_min64(te_points(te_line_loops(kernel), job->row) / MANY_TASKS, TASK_GROWTH * lines));
    if (abreast) lines = te_max64(lines, te_points(te_line_loops(kernel), job->row) / ENOUGH_TASKS);
    for (int a = 0; a < kernel->access_count; a++)
        if (!te_has_bit(kernel->accesses[a].unit, lane_loop) && kernel->accesses[a].unit & ~reduced &&
            te_has_bit(kernel->accesses[a].moves, lane_loop))
            lines = te_max64(lines, kernel->pass_count > 1 ? 8 : 32);
    te_cut(job, te_line_loops(kernel), te_min64(te_max64(lines, 1), MOST_LINES), abreast ? abreast : 1);
}

// Whether the lines of another loop can share what is staged, as when many points meet the same centres.
static bool lines_share_stages(const te_job *job, int lane_loop) {
    const te_kernel *kernel = job->kernel;
    unsigned others = te_line_loops(kernel) & ~te_bit(lane_loop);
    if (!others || !job->code->stage_count || kernel->pass_count > 1) return false;
    for (const te_access *access = kernel->accesses; access < kernel->accesses + kernel->access_count; access++)
        if (te_has_bit(access->moves & ~access->unit, lane_loop) && te_has_bit(access->moves, te_innermost(others)))
            return false;
    return true;
}

static void cut_across(te_job *job, int lane_loop) {
    const te_kernel *kernel = job->kernel;
    unsigned reduced = kernel->loops[TE_LOOP_REDUCED];
    int64_t points = te_cut(job, reduced, CHAIN, 1);
    int64_t lines = job->code->stage_count ? TE_STAGE_POINTS / points : MOST_LINES;
    if (kernel->pass_count > 1) {
        int64_t cached = job->machine->level2_bytes / 16 / te_points(reduced, job->row);
        int64_t shared = te_points(te_line_loops(kernel), job->row) / 8;
        lines = te_min64(te_min64(lines, shared), te_max64(cached, 256));
        if (te_stores_points(kernel)) te_job_keep_to(job, te_threads_across_rows(job, lane_loop));
    }
    lines = te_min64(te_max64(lines, TE_ACCUMULATORS), MOST_LINES);
    if (kernel->pass_count == 1 && !job->code->stage_count) {
        int64_t share = te_points(te_all_loops(kernel), job->row) / CHAIN / (ENOUGH_TASKS / 2);
        lines = te_max64(lines, te_min64(share, WIDEST_STREAM));
    }
    int64_t most = job->row[lane_loop] < lines ? te_min64(lines, te_max64(TASK_POINTS / points, 1)) : lines;
    if (lines_share_stages(job, lane_loop))
        most = te_max64(most, te_min64(te_points(te_line_loops(kernel), job->row) / FEW_TASKS, SHARING_LINES));
    te_cut_around_lanes(job, te_line_loops(kernel), lane_loop, te_max64(most, te_min64(job->row[lane_loop], lines)),
                        lines);
}

static void choose_lines_ahead(te_job *job) {
    int64_t length = te_points(job->kernel->loops[TE_LOOP_REDUCED], job->row);
    job->prefetch_points = te_divide_up(POINTS_AHEAD, length);
    if (job->code->sweeps.items->abreast) return;
    if (length > LONGEST_FETCHED_LINE || job->row[job->prefetch_loop] <= 8 * job->prefetch_points)
        job->prefetch_loop = TE_NONE;
}

static int64_t widest_streamed(const te_kernel *kernel) {
    int64_t size = 0;
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        if (te_is_streamed(kernel, instr)) size = te_max64(size, (int64_t)te_dtype_size((te_dtype)instr->type));
    return size;
}

// A light pass needs help only where its loads keep leaping, or changing places with those of a row's last lanes.
static bool has_rows_to_prefetch(const te_job *job) {
    int64_t length = job->row[te_lane_loop(job->code->variant, 0)];
    int64_t bytes = length / job->code->lanes * job->machine->isa->vector_bytes;
    if (!te_lanes_are_along(job->kernel, job->code->variant)) return bytes >= TE_CACHE_LINE && bytes <= SHORT_ROW_BYTES;
    return (bytes > TE_CACHE_LINE || length * widest_streamed(job->kernel) > TE_CACHE_LINE) &&
           bytes <= SHORT_LINE_BYTES;
}

// Along the lanes, the slowest pass fetches the next lines. Across them, each tile fetches the next.
static void choose_prefetch(te_job *job) {
    const te_kernel *kernel = job->kernel;
    bool along = te_lanes_are_along(kernel, job->code->variant);
    if (job->code->sweeps.items->is_light && !has_rows_to_prefetch(job)) return;
    job->prefetch_loop = te_innermost(along ? te_line_loops(kernel) : kernel->loops[TE_LOOP_REDUCED]);
    job->prefetch_points = job->block[job->prefetch_loop];
    if (along) {
        if (kernel->pass_count == 1) choose_lines_ahead(job);
        return;
    }
    if (job->block[te_lane_loop(job->code->variant, 0)] > TE_WIDE_LANES)
        job->prefetch_points = te_rows_at_once(job->code->sweeps.items);
    if (job->row[job->prefetch_loop] <= 2 * job->prefetch_points) job->prefetch_loop = TE_NONE;
}

// The pieces of each line, as a power of two, which shares out evenly. One thread merges those of a block of lines, so
// a wide block has few.
static int64_t count_segments(const te_job *job, int64_t line_blocks) {
    unsigned reduced = job->kernel->loops[TE_LOOP_REDUCED];
    int64_t lines = te_points(te_line_loops(job->kernel), job->block), length = te_points(reduced, job->row);
    int64_t count = te_min64(te_block_count(job, reduced), te_divide_up(lines * length, TASK_POINTS));
    count = te_min64(count, ENOUGH_TASKS / line_blocks);
    if (lines > MOST_LINES) count = te_min64(count, te_max64(WIDE_SEGMENTS, length / WIDE_SEGMENT_ROWS));
    return INT64_C(1) << te_floor_log2((uint64_t)count);
}

// Whole lines that are read where they lie have the same sums in any block. So those of brief work are cut into equal
// shares for the threads, and into no more blocks than the caches ask for. Several passes take blocks that fill a part
// of the second cache, if that leaves enough to share out.
static void share_lines(te_job *job) {
    const te_kernel *kernel = job->kernel;
    unsigned loops = te_line_loops(kernel);
    int64_t threads = te_threads_for(job->work, job->threads), lines = te_points(loops, job->row);
    bool is_brief = te_is_brief(job->work, (int)threads);
    if (job->code->stage_count > 0 || (!is_brief && kernel->pass_count == 1)) return;
    int64_t most = MOST_LINES, unit = te_max64(job->code->sweeps.items->abreast, 1);
    if (kernel->pass_count > 1) {
        int64_t cached = te_min64(job->machine->level2_bytes / 16, MOST_PASS_POINTS);
        most = te_min64(most, cached / te_points(kernel->loops[TE_LOOP_REDUCED], job->row));
        most =
            te_max64(is_brief ? most : te_min64(most, lines / (TASK_GROWTH * threads)), te_points(loops, job->block));
    }
    int64_t blocks = te_divide_up(lines, most * threads) * threads;
    te_cut(job, loops, te_round_up(te_divide_up(lines, blocks), unit), unit);
}

static void plan(te_job *job) {
    const te_kernel *kernel = job->kernel;
    te_job_weigh(job);
    bool along = te_lanes_are_along(kernel, job->code->variant);
    (along ? cut_along : cut_across)(job, te_lane_loop(job->code->variant, 0));
    int64_t line_blocks = te_block_count(job, te_line_loops(kernel));
    job->segments = kernel->pass_count == 1 && line_blocks < ENOUGH_TASKS ? count_segments(job, line_blocks) : 1;
    if (job->crossed_bands) job->segments = job->crossed_bands;
    if (along && job->segments == 1) share_lines(job);
    if (te_points(te_all_loops(kernel), job->row) > job->machine->level2_bytes / 2 || job->is_far_band)
        choose_prefetch(job);
    te_plan_relay(job);
    if (job->segments == 1)
        te_plan_wishes(job, te_points(te_line_loops(kernel), job->block) *
                                te_points(kernel->loops[TE_LOOP_REDUCED], job->row));
    job->tasks[0] = te_block_count(job, te_line_loops(kernel)) * job->segments;
    job->tasks[1] = job->segments > 1 ? line_blocks : 0;
    EACH_RESULT (port, job->code) {
        job->private_bytes += buffer_bytes(job, port, line_buffer_bytes(job));
        if (job->segments > 1) job->shared_bytes += job->tasks[0] * line_buffer_bytes(job);
    }
}

// One task's lines.
typedef struct {
    const te_job *job;
    te_worker *worker;
    te_box box;
    te_layout per_line, per_point;
    int64_t lines, line_bytes;
} task_state;

static void lay_out(task_state *task) {
    const te_job *job = task->job;
    const te_kernel *kernel = job->kernel;
    unsigned reduced = kernel->loops[TE_LOOP_REDUCED];
    unsigned lines = te_line_loops(kernel);
    int lane_loop = te_lane_loop(job->code->variant, 0);
    te_layout_clear(&task->per_line, kernel);
    task->lines =
        te_layout_add_from(&task->per_line, &task->box, lines, te_line_lane_loop(kernel, job->code->variant), 1);
    task->line_bytes = line_buffer_bytes(job);
    if (kernel->pass_count > 1) {
        TE_EACH_BIT (loop, reduced) {
            task->box.start[loop] = 0;
            task->box.count[loop] = job->row[loop];
        }
        te_layout_clear(&task->per_point, kernel);
        te_layout_add_from(&task->per_point, &task->box, lines | reduced, lane_loop, 1);
    }
    char *next = task->worker->scratch;
    EACH_RESULT (port, job->code) {
        const te_layout *layout = te_is_per_line(kernel, port->instr) ? &task->per_line : &task->per_point;
        te_worker_set_buffer(task->worker, port->instr, next, layout);
        next += buffer_bytes(job, port, task->line_bytes);
    }
}

// The folds of a sweep.
#define EACH_FOLD(port, sweep, kernel)                                                                                 \
    for (const te_port *(port) = (sweep)->ports.items; (port) < (sweep)->ports.items + (sweep)->ports.count; (port)++) \
        if ((port)->is_written && te_is_fold(&(kernel)->instrs[(port)->instr]))

static char *total_of(const task_state *task, const te_port *fold) {
    return (char *)(task->worker->buffers[fold->instr].address - task->per_line.origin * fold->size);
}

static void merge(const task_state *task, const te_port *fold, const void *part, bool is_first) {
    const te_instr *instr = &task->job->kernel->instrs[fold->instr];
    char *total = total_of(task, fold);
    if (is_first) memset(total + task->line_bytes, 0, (size_t)(task->lines * fold->size));
    task->job->machine->isa->merge[instr->type](te_fold_op(instr), total, total + task->line_bytes, part, task->lines);
}

static void run_pass(task_state *task, const te_sweep *sweep, int64_t first, int64_t end) {
    const te_kernel *kernel = task->job->kernel;
    te_view *buffers = task->worker->buffers;
    for (int64_t block = first; block < end; block++) {
        te_box_select(&task->box, task->job, kernel->loops[TE_LOOP_REDUCED], block);
        if (block == first) {
            te_sweep_and_relay(task->worker, sweep, &task->box);
            continue;
        }
        EACH_FOLD (fold, sweep, kernel) buffers[fold->instr].address += 2 * task->line_bytes;
        te_sweep_and_relay(task->worker, sweep, &task->box);
        EACH_FOLD (fold, sweep, kernel) {
            buffers[fold->instr].address -= 2 * task->line_bytes;
            merge(task, fold, total_of(task, fold) + 2 * task->line_bytes, block == first + 1);
        }
    }
}

// Shared memory holds, for each fold, the totals of each task of the first phase.
static void run_segment(task_state *task, int64_t index, int64_t segment) {
    const te_job *job = task->job;
    const te_sweep *pass = job->code->sweeps.items;
    int64_t blocks = te_block_count(job, job->kernel->loops[TE_LOOP_REDUCED]);
    if (job->crossed_bands)
        run_pass(task, pass, 0, blocks);
    else
        run_pass(task, pass, blocks * segment / job->segments, blocks * (segment + 1) / job->segments);
    char *part = job->shared + index * task->line_bytes;
    EACH_FOLD (fold, pass, job->kernel) {
        memcpy(part, total_of(task, fold), (size_t)(task->lines * fold->size));
        part += job->tasks[0] * task->line_bytes;
    }
}

static void merge_segments(const task_state *task, int64_t line_block) {
    const te_job *job = task->job;
    const char *part = job->shared + line_block * task->line_bytes;
    EACH_FOLD (fold, job->code->sweeps.items, job->kernel) {
        memcpy(total_of(task, fold), part, (size_t)(task->lines * fold->size));
        for (int64_t segment = 1; segment < job->segments; segment++)
            merge(task, fold, part + segment * job->tasks[1] * task->line_bytes, segment == 1);
        part += job->tasks[0] * task->line_bytes;
    }
}

static void wish_for_lines(task_state *task, int64_t index) {
    const te_job *job = task->job;
    te_box next;
    te_box_select(&next, job, te_line_loops(job->kernel), index);
    TE_EACH_BIT (loop, job->kernel->loops[TE_LOOP_REDUCED]) {
        next.start[loop] = task->box.start[loop] = 0;
        next.count[loop] = task->box.count[loop] = job->row[loop];
    }
    te_wish_for(task->worker, &task->box, &next);
}

static void run(const te_job *job, te_worker *worker, int phase, int64_t index) {
    unsigned reduced = job->kernel->loops[TE_LOOP_REDUCED];
    task_state task;
    task.job = job;
    task.worker = worker;
    int64_t segment = te_box_select(&task.box, job, te_line_loops(job->kernel), index);
    lay_out(&task);
    if (job->most_wishes) wish_for_lines(&task, index + 1);
    if (phase == 0 && job->segments > 1) {
        run_segment(&task, index, segment);
        return;
    }
    if (phase == 1) merge_segments(&task, index);
    int64_t blocks = te_block_count(job, reduced);
    for (size_t s = (size_t)phase; s < job->code->sweeps.count; s++) {
        const te_sweep *sweep = &job->code->sweeps.items[s];
        if (sweep->loops & reduced)
            run_pass(&task, sweep, 0, blocks);
        else
            te_sweep_joined_rows(worker, sweep, &task.box);
    }
}

const te_skeleton te_reduce_skeleton = {te_choose_passes, te_name_passes, te_build_passes, plan, run, nullptr};
const te_skeleton te_few_lines_skeleton = {nullptr, te_name_unrolling, te_build_passes, plan, run, te_unroll};
