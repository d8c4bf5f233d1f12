// Reductions. A task takes a block of lines through every sweep: one for each pass, and between them one for what is
// computed once per line, with the lanes across the lines.
//
// A pass folds one block of the reduced loops at a time, and the blocks are merged with compensation. No cut that
// affects the order of a sum may depend on the number of threads.
#include "backend_cpu/branch.h"
#include "backend_cpu/relay.h"
#include "backend_cpu/unroll.h"
#include "backend_cpu/wish.h"

#include <string.h>

enum {
    LONGEST_KEPT_LINE = 1 << 18,
    COSTLY_OP = 4,
    CHAIN = 128,           // the most additions to one accumulator in a block
    ACCUMULATORS = 64,     // about as many work side by side along a line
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
    MOST_STREAMS = 8, // more outnumber the first cache's ways, where rows lie whole pages apart
    FEWEST_UNROLLED_ROWS = 4,
    LONGEST_UNROLLED = 64, // instructions for each vector
    LONGEST_TURN = 256,    // instructions
    POINTS_AHEAD = 8192,
    SHORT_LINE_BYTES = 512,
    SHORT_ROW_BYTES = 2560,
    LONGEST_FETCHED_LINE = 1 << 16,
    LONGEST_BODY_ABREAST = 96,
    LINES_ABREAST = 4, // or half as many, where their sums would crowd the registers
    MOST_FOLDS_ABREAST = 2,
    TOO_FEW_VECTORS_ABREAST = 3,
    WORD = 8 // buffers have room for any type
};

static bool is_per_line(const te_kernel *kernel, int index) {
    const te_instr *instr = &kernel->instrs[index];
    unsigned varies = instr->kind == TE_INSTR_STORE ? kernel->accesses[instr->slot].moves : instr->varies;
    return !(varies & kernel->loops[TE_LOOP_REDUCED]);
}

static bool stores_points(const te_kernel *kernel) {
    for (int i = 0; i < kernel->instr_count; i++)
        if (kernel->instrs[i].kind == TE_INSTR_STORE && !is_per_line(kernel, i)) return true;
    return false;
}

static bool is_along(const te_kernel *kernel, te_variant variant) {
    return te_has_bit(kernel->loops[TE_LOOP_REDUCED], te_lane_loop(variant, 0));
}

// Lines side by side that fit one vector. Each of their masked loads looks ahead by itself.
static bool has_narrow_columns(const te_kernel *kernel, te_variant variant) {
    return variant & TE_VARIANT_SHORT_ROWS && !is_along(kernel, variant);
}

static int line_lane_loop(const te_kernel *kernel, te_variant variant) {
    return is_along(kernel, variant) ? te_innermost(te_line_loops(kernel)) : te_lane_loop(variant, 0);
}

// Lets later passes recall what the last sweep computed from a costly op, a gather, or the parts of a padded tensor.
static void remember_costly(te_builder *builder) {
    const te_kernel *kernel = builder->kernel;
    const te_sweep *sweep = &builder->code->sweeps.items[builder->code->sweeps.count - 1];
    for (int i = 0; i < kernel->instr_count; i++) {
        const te_instr *instr = &kernel->instrs[i];
        if (!(sweep->uses[i] & TE_COMPUTES) || is_per_line(kernel, i)) continue;
        bool is_costly = (instr->kind == TE_INSTR_OP && te_ops[instr->op].cost >= COSTLY_OP) ||
                         te_selects_part(kernel, instr) || te_is_indexed(instr);
        for (int a = 0; a < TE_MAX_ARGS && instr->kind == TE_INSTR_OP; a++)
            is_costly |=
                instr->arg[a] != TE_NO_ARG && builder->known[instr->arg[a]] && !is_per_line(kernel, instr->arg[a]);
        builder->known[i] = is_costly;
    }
}

static bool is_streamed(const te_kernel *kernel, const te_instr *instr) {
    unsigned reduced = kernel->loops[TE_LOOP_REDUCED];
    return instr->kind == TE_INSTR_LOAD && instr->varies & reduced && instr->varies & ~reduced;
}

static int streamed_loads(const te_kernel *kernel) {
    int count = 0;
    for (int i = 0; i < kernel->instr_count; i++) count += is_streamed(kernel, &kernel->instrs[i]);
    return count;
}

static int64_t widest_streamed(const te_kernel *kernel) {
    int64_t size = 0;
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        if (is_streamed(kernel, instr)) size = te_max64(size, (int64_t)te_dtype_size((te_dtype)instr->type));
    return size;
}

// The less a single pass computes for each byte that it streams, the more loads the processor has under way by itself.
static bool is_light_pass(const te_kernel *kernel) {
    int bytes = 0;
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        if (is_streamed(kernel, instr)) bytes += (int)te_dtype_size((te_dtype)instr->type);
    return kernel->pass_count == 1 && te_kernel_cost(kernel, kernel->loops[TE_LOOP_REDUCED]) <= bytes;
}

static bool can_run_abreast(const te_kernel *kernel, int index) {
    const te_instr *instr = &kernel->instrs[index];
    if (instr->kind == TE_INSTR_STORE) return is_per_line(kernel, index);
    if (instr->kind == TE_INSTR_POSITION) return !te_has_bit(instr->varies, te_abreast_loop(kernel));
    return te_is_plain_load(instr) || instr->kind == TE_INSTR_OP || instr->kind == TE_INSTR_SCALAR ||
           instr->kind == TE_INSTR_CONSTANT || instr->kind == TE_INSTR_REDUCE;
}

// Whether neighbouring lines read the same values, as those of a matrix-vector product do, in a short and plain pass.
static bool runs_lines_abreast(const te_kernel *kernel, te_variant variant) {
    if (kernel->kind != TE_KERNEL_REDUCE || kernel->pass_count > 1 || !is_along(kernel, variant) ||
        variant & (TE_VARIANT_SKIPPING | TE_VARIANT_SHORT_LINES | TE_VARIANT_SHORT_ROWS) ||
        kernel->instr_count > LONGEST_BODY_ABREAST)
        return false;
    int line_loop = te_abreast_loop(kernel);
    int folds = 0, most_folds = variant & TE_VARIANT_FEW_LINES ? kernel->instr_count : MOST_FOLDS_ABREAST;
    bool shares = false;
    for (int i = 0; i < kernel->instr_count; i++) {
        const te_instr *instr = &kernel->instrs[i];
        bool is_own = te_has_bit(instr->varies, line_loop);
        if (!can_run_abreast(kernel, i)) return false;
        if (instr->kind == TE_INSTR_REDUCE && (!is_own || ++folds > most_folds)) return false;
        shares |= instr->kind == TE_INSTR_LOAD && !is_own && te_has_bit(instr->varies, te_lane_loop(variant, 0));
    }
    return shares && folds > 0;
}

static te_variant choose(const te_machine *machine, const te_kernel *kernel, const int64_t *row) {
    te_variant variant = te_choose_lanes(machine, kernel, row);
    int64_t points = te_points(kernel->loops[TE_LOOP_REDUCED], row);
    bool is_abreast = runs_lines_abreast(kernel, variant) && row[te_abreast_loop(kernel)] >= TE_FEW_LINES_IN_A_ROW;
    int64_t vectors = is_abreast ? TOO_FEW_VECTORS_ABREAST : TE_SHORT_LINE_VECTORS;
    if (!is_along(kernel, variant))
        points *= ACCUMULATORS;
    else if (te_has_lines_of_one_vector(machine, kernel, row))
        return variant | TE_VARIANT_SHORT_LINES | TE_VARIANT_SHORT_ROWS;
    else if (te_has_short_lines(kernel, row, vectors * te_lane_count(machine, kernel)) &&
             (kernel->pass_count > 1 || !stores_points(kernel)))
        return variant | TE_VARIANT_SHORT_LINES;
    return kernel->pass_count > 1 && points > LONGEST_KEPT_LINE ? variant | TE_VARIANT_LONG_LINES : variant;
}

static void name(const te_kernel *kernel, te_variant variant, te_text *out) {
    te_name_lanes(kernel, variant, out);
    if (runs_lines_abreast(kernel, variant)) te_text_print(out, ", %d abreast", LINES_ABREAST);
}

static int lines_abreast(const te_builder *builder) {
    const te_kernel *kernel = builder->kernel;
    if (!runs_lines_abreast(kernel, builder->code->variant)) return 0;
    return te_count_folds(kernel) * LINES_ABREAST <= TE_MOST_SUMS(builder->registers) ? LINES_ABREAST
                                                                                      : LINES_ABREAST / 2;
}

// A processor's own prefetcher follows each load instruction. So a light pass across the lanes reads fastest with
// instructions of its own for each row, and few others between them.
static int rows_to_unroll(const te_builder *builder) {
    const te_kernel *kernel = builder->kernel;
    te_variant variant = builder->code->variant;
    if (!is_light_pass(kernel) || is_along(kernel, variant) || variant & (TE_VARIANT_FEW_LINES | TE_VARIANT_SHORT_ROWS))
        return 0;
    int rows = MOST_STREAMS;
    while (rows > 1 && (rows * streamed_loads(kernel) > MOST_STREAMS ||
                        rows * te_kernel_cost(kernel, kernel->loops[TE_LOOP_REDUCED]) > LONGEST_UNROLLED))
        rows /= 2;
    return rows >= FEWEST_UNROLLED_ROWS ? rows : 0;
}

// As many as keep the sums in half the registers, and the code quick to compile.
static int widest_turn(const te_builder *builder) {
    const te_kernel *kernel = builder->kernel;
    int cost = rows_to_unroll(builder) * te_kernel_cost(kernel, kernel->loops[TE_LOOP_REDUCED]);
    int vectors = builder->registers / 2;
    while (vectors * te_count_folds(kernel) > builder->registers / 2 || vectors * cost > LONGEST_TURN) vectors /= 2;
    return vectors;
}

static void add_pass(te_builder *builder, int pass) {
    const te_kernel *kernel = builder->kernel;
    te_variant variant = builder->code->variant;
    for (int i = 0; i < kernel->instr_count; i++) {
        const te_instr *instr = &kernel->instrs[i];
        if (instr->kind == TE_INSTR_STORE)
            builder->wanted[i] = pass == kernel->pass_count && !is_per_line(kernel, i);
        else
            builder->wanted[i] = instr->kind == TE_INSTR_DOT || (instr->kind == TE_INSTR_REDUCE && instr->pass == pass);
    }
    bool is_light = is_light_pass(kernel) && !(variant & TE_VARIANT_FEW_LINES);
    bool prefetches = kernel->pass_count == 1 ? !is_light || !lines_abreast(builder) : !is_along(kernel, variant);
    te_add_sweep(builder, (te_sweep){.purpose = "pass",
                                     .abreast = lines_abreast(builder),
                                     .skip = te_skip_of(variant, 0),
                                     .loops = te_all_loops(kernel),
                                     .lane_loop = te_lane_loop(variant, 0),
                                     .prefetches = (prefetches && !has_narrow_columns(kernel, variant)) ||
                                                   variant & TE_VARIANT_FEW_LINES,
                                     .is_light = is_light,
                                     .unrolled_rows = rows_to_unroll(builder),
                                     .widest_turn = widest_turn(builder)});
    if (!builder->failed && !(variant & TE_VARIANT_LONG_LINES)) remember_costly(builder);
}

// After the last pass it does the stores, and after the others the arithmetic that has become possible.
static void add_line_sweep(te_builder *builder, int pass) {
    const te_kernel *kernel = builder->kernel;
    bool is_last = pass == kernel->pass_count;
    bool is_needed = false;
    for (int i = 0; i < kernel->instr_count; i++) {
        const te_instr *instr = &kernel->instrs[i];
        bool is_due = is_last ? instr->kind == TE_INSTR_STORE : instr->kind == TE_INSTR_OP && instr->pass == pass;
        is_needed |= builder->wanted[i] = is_due && is_per_line(kernel, i);
    }
    if (!is_needed) return;
    te_add_sweep(builder, (te_sweep){.purpose = "once per line",
                                     .loops = te_line_loops(kernel),
                                     .lane_loop = line_lane_loop(kernel, builder->code->variant),
                                     .is_minor = is_along(kernel, builder->code->variant)});
    for (int i = 0; i < kernel->instr_count; i++)
        if (kernel->instrs[i].kind == TE_INSTR_OP && kernel->instrs[i].pass == pass && is_per_line(kernel, i))
            builder->known[i] = true;
}

// How long the sweep takes over a point, or 0 unless it loads something of each line's own.
static int time_to_prefetch(const te_kernel *kernel, const te_sweep *sweep) {
    int cost = 0;
    bool loads = false;
    for (int i = 0; i < kernel->instr_count; i++) {
        const te_instr *instr = &kernel->instrs[i];
        if (!(sweep->uses[i] & TE_COMPUTES) || is_per_line(kernel, i)) continue;
        cost += te_instr_cost(instr);
        loads |= instr->kind == TE_INSTR_LOAD && instr->varies & te_line_loops(kernel);
    }
    return loads ? cost : 0;
}

static void prefetch_in_slowest_pass(const te_builder *builder) {
    te_sweep *sweeps = builder->code->sweeps.items, *slowest = sweeps;
    for (te_sweep *sweep = sweeps; sweep < sweeps + builder->code->sweeps.count; sweep++)
        if (time_to_prefetch(builder->kernel, sweep) >= time_to_prefetch(builder->kernel, slowest)) slowest = sweep;
    slowest->prefetches |= time_to_prefetch(builder->kernel, slowest) > 0;
}

static void build(te_builder *builder) {
    for (int pass = 1; pass <= builder->kernel->pass_count; pass++) {
        add_pass(builder, pass);
        add_line_sweep(builder, pass);
    }
    if (!builder->failed && builder->kernel->pass_count > 1 &&
        !has_narrow_columns(builder->kernel, builder->code->variant))
        prefetch_in_slowest_pass(builder);
}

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
    if (is_per_line(job->kernel, port->instr)) return line_bytes;
    int64_t lines = te_points(te_line_loops(job->kernel), job->block);
    return te_round_up(lines * te_points(job->kernel->loops[TE_LOOP_REDUCED], job->row) * port->size, TE_CACHE_LINE);
}

static void cut_along(te_job *job, int lane_loop) {
    const te_kernel *kernel = job->kernel;
    unsigned reduced = kernel->loops[TE_LOOP_REDUCED];
    int abreast = job->code->sweeps.items->abreast;
    int64_t side_by_side = abreast ? te_min64(8 * job->code->lanes, ACCUMULATORS) : ACCUMULATORS;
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
        if (stores_points(kernel)) te_job_keep_to(job, te_threads_across_rows(job, lane_loop));
    }
    lines = te_min64(te_max64(lines, ACCUMULATORS), MOST_LINES);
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

// A light pass needs help only where its loads keep leaping, or changing places with those of a row's last lanes.
static bool has_short_rows(const te_job *job) {
    int64_t length = job->row[te_lane_loop(job->code->variant, 0)];
    int64_t bytes = length / job->code->lanes * job->machine->isa->vector_bytes;
    if (!is_along(job->kernel, job->code->variant)) return bytes >= TE_CACHE_LINE && bytes <= SHORT_ROW_BYTES;
    return (bytes > TE_CACHE_LINE || length * widest_streamed(job->kernel) > TE_CACHE_LINE) &&
           bytes <= SHORT_LINE_BYTES;
}

// Along the lanes, the slowest pass fetches the next lines. Across them, each tile fetches the next.
static void choose_prefetch(te_job *job) {
    const te_kernel *kernel = job->kernel;
    bool along = is_along(kernel, job->code->variant);
    if (job->code->sweeps.items->is_light && !has_short_rows(job)) return;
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
    return INT64_C(1) << (63 - __builtin_clzll((uint64_t)count));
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
    bool along = is_along(kernel, job->code->variant);
    (along ? cut_along : cut_across)(job, te_lane_loop(job->code->variant, 0));
    int64_t line_blocks = te_block_count(job, te_line_loops(kernel));
    job->segments = kernel->pass_count == 1 && line_blocks < ENOUGH_TASKS ? count_segments(job, line_blocks) : 1;
    if (along && job->segments == 1) share_lines(job);
    if (te_points(te_all_loops(kernel), job->row) > job->machine->level2_bytes / 2) choose_prefetch(job);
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
    task->lines = te_layout_add_from(&task->per_line, &task->box, lines, line_lane_loop(kernel, job->code->variant), 1);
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
        const te_layout *layout = is_per_line(kernel, port->instr) ? &task->per_line : &task->per_point;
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
        else if (job->row[sweep->lane_loop] < TE_LANE_UNIT)
            te_sweep_joined_rows(worker, sweep, &task.box);
        else
            te_sweep_box(worker, sweep, &task.box);
    }
}

const te_skeleton te_reduce_skeleton = {choose, name, build, plan, run, NULL};
const te_skeleton te_few_lines_skeleton = {NULL, te_name_unrolling, build, plan, run, te_unroll};
