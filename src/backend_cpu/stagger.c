// When passes are staggered, and the tasks that run them.
#include "backend_cpu/stagger.h"

#include "backend_cpu/custom.h"
#include "backend_cpu/passes.h"
#include "backend_cpu/worker.h"

enum {
    LONGEST_KERNEL = 256, // instructions
    SHORTEST_LINE = 256,
    FAR_POINTS = 1 << 22,
    LONGEST_LINE = 1 << 16,
    FEWEST_POINTS = 1 << 15,
    FEWEST_LINES = 8,  // in a row
    MOST_LINES = 2048, // of a task
    TASKS_PER_THREAD = 16,
    BYTES_AHEAD = 8192,
    FEWEST_POINTS_AHEAD = 1024,
    NEAR_BYTES = 32 << 10, // not from the machine's first cache, since a shipped kernel must serve any
    MOST_FAR_LOADS = 3,
    WORD = 8 // buffers have room for any type
};

// --- Choosing ---

// A pass that has no line yet still computes what belongs to one, from totals that do not exist. That must do no harm.
static bool can_stagger(const te_kernel *kernel, int lane_loop) {
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++) {
        if (instr->kind == TE_INSTR_FAULT && instr->pass > 0 && instr->pass < kernel->pass_count) return false;
        if (!te_instr_touches_memory(instr) || !te_has_bit(te_address_loops(kernel, instr), lane_loop)) continue;
        if (te_is_indexed(instr) || !te_has_bit(kernel->accesses[instr->slot].unit, lane_loop)) return false;
    }
    return !te_has_snippets(kernel);
}

// What all the passes together load at a point, if they keep nothing for each other.
typedef struct {
    int count, bytes;
} loads;

static loads loads_of_passes(const te_kernel *kernel) {
    uint8_t passes[LONGEST_KERNEL] = {}; // that need each value
    loads all = {};
    for (int i = kernel->instr_count - 1; i >= 0; i--) {
        const te_instr *instr = &kernel->instrs[i];
        if (te_is_fold(instr))
            passes[i] = (uint8_t)te_bit(instr->pass);
        else if (te_is_per_line(kernel, i))
            continue;
        if (instr->kind == TE_INSTR_STORE) passes[i] = (uint8_t)te_bit(kernel->pass_count);
        for (int a = 0; a < TE_MAX_ARGS; a++)
            if (instr->arg[a] != TE_NO_ARG) passes[instr->arg[a]] |= passes[i];
        if (instr->kind != TE_INSTR_LOAD) continue;
        all.count += te_bit_count(passes[i]);
        all.bytes += te_bit_count(passes[i]) * (int)te_dtype_size((te_dtype)instr->type);
    }
    return all;
}

// Lines that together overflow the first cache come from the second, which is slow to serve many while memory is busy.
static bool loads_are_near(const te_kernel *kernel, int64_t length) {
    loads each = loads_of_passes(kernel);
    return each.count <= MOST_FAR_LOADS || each.bytes * length <= NEAR_BYTES;
}

static bool has_room_to_stagger(const te_kernel *kernel, const int64_t *row, int lane_loop) {
    return row[lane_loop] >= SHORTEST_LINE && row[lane_loop] <= LONGEST_LINE &&
           row[te_innermost(te_line_loops(kernel))] >= FEWEST_LINES &&
           te_points(te_all_loops(kernel), row) >= FEWEST_POINTS;
}

// Short lines would rather share the folding of their lanes, unless their stores have far to go.
static bool waits_for_memory(const te_kernel *kernel, const int64_t *row) {
    return te_stores_points(kernel) && te_points(te_all_loops(kernel), row) >= FAR_POINTS;
}

// Converting 16-bit floats keeps every pass busy, so there is nothing to overlap.
static bool suits_kernel(const te_kernel *kernel, int lane_loop) {
    return kernel->pass_count <= TE_MOST_STAGGERED_PASSES && kernel->instr_count <= LONGEST_KERNEL &&
           kernel->loops[TE_LOOP_REDUCED] == te_bit(lane_loop) && !te_kernel_uses_type(kernel, TE_F16) &&
           !te_kernel_uses_type(kernel, TE_BF16) && can_stagger(kernel, lane_loop);
}

te_variant te_choose_staggering(const te_launch *launch, te_variant variant) {
    const te_kernel *kernel = launch->kernel;
    int lane_loop = te_lane_loop(variant, 0);
    if (kernel->pass_count == 1 || (variant & ~(te_variant)TE_VARIANT_SHORT_LINES) != (te_variant)lane_loop)
        return variant;
    if (variant & TE_VARIANT_SHORT_LINES && !waits_for_memory(kernel, launch->rows)) return variant;
    for (int64_t r = 0; r < launch->row_count; r++)
        if (!has_room_to_stagger(kernel, launch->rows + r * kernel->word_count, lane_loop)) return variant;
    bool gains = suits_kernel(kernel, lane_loop) && loads_are_near(kernel, launch->rows[lane_loop]);
    return gains ? (te_variant)lane_loop | TE_VARIANT_STAGGERED : variant;
}

// --- The sweeps ---

// Each operand is prefetched by the first pass that loads it.
static bool loads_first(const te_kernel *kernel, const te_sweep *first, const te_sweep *pass) {
    for (int i = 0; i < kernel->instr_count; i++) {
        if (!te_is_streamed(kernel, &kernel->instrs[i])) continue;
        const te_sweep *loader = first;
        while (loader < pass && !(loader->uses[i] & TE_COMPUTES)) loader++;
        if (loader == pass && pass->uses[i] & TE_COMPUTES) return true;
    }
    return false;
}

static void build(te_builder *builder) {
    const te_kernel *kernel = builder->kernel;
    for (int pass = 1; pass <= kernel->pass_count; pass++) te_add_pass(builder, pass);
    if (builder->failed) return;
    te_sweep *first = builder->code->sweeps.items;
    for (te_sweep *pass = first; pass < first + kernel->pass_count; pass++) {
        pass->is_staggered = true;
        pass->prefetches = loads_first(kernel, first, pass);
    }
    te_add_sweep(builder, (te_sweep){.loops = first->loops,
                                     .lane_loop = first->lane_loop,
                                     .fold = TE_FOLD_ALONG_LANES,
                                     .staggers = kernel->pass_count});
    te_add_line_sweep(builder, kernel->pass_count);
}

// Later passes run first, so they have read a line before it is overwritten.
int te_lines_kept(const te_code *code, const te_kernel *kernel, int instr) {
    int first = 0, last = kernel->pass_count - 1, lines = 1;
    while (first < last && !(code->sweeps.items[first].uses[instr] & TE_KEEPS)) first++;
    while (first < last && code->sweeps.items[last].uses[instr] != TE_RECALLS) last--;
    while (lines < last - first) lines *= 2;
    return lines;
}

// --- Running ---

static const te_sweep *joint_sweep(const te_job *job) { return &job->code->sweeps.items[job->kernel->pass_count]; }

// Of the port's buffer, if it writes one.
static int64_t buffer_bytes(const te_job *job, const te_port *port) {
    const te_kernel *kernel = job->kernel;
    if (port->access != TE_NONE || !port->is_written) return 0;
    if (te_is_per_line(kernel, port->instr))
        return te_round_up(te_points(te_line_loops(kernel), job->block) * WORD, TE_CACHE_LINE);
    int64_t pitch = te_round_up(job->row[joint_sweep(job)->lane_loop], job->code->lanes);
    return te_round_up(te_lines_kept(job->code, kernel, port->instr) * pitch * port->size, TE_CACHE_LINE);
}

// Short lines may have gaps between them, so those are asked for line by line.
static void choose_prefetch(te_job *job, int lane_loop) {
    int64_t points = te_max64(BYTES_AHEAD / te_max64(te_streamed_bytes(job->kernel), 1), FEWEST_POINTS_AHEAD);
    bool is_long = job->row[lane_loop] > points;
    job->prefetch_loop = is_long ? lane_loop : te_innermost(te_line_loops(job->kernel));
    job->prefetch_points = is_long ? points : (points + job->row[lane_loop] / 2) / job->row[lane_loop];
}

// Passes idle at both ends of a task, so tasks are long. No sum depends on them.
static void plan(te_job *job) {
    unsigned loops = te_line_loops(job->kernel);
    int lane_loop = joint_sweep(job)->lane_loop;
    te_job_weigh(job);
    int64_t threads = te_threads_for(job->work, job->threads), lines = te_points(loops, job->row);
    int64_t each = te_is_brief(job->work, (int)threads) || threads == 1
                       ? MOST_LINES
                       : te_min64(te_max64(lines / (TASKS_PER_THREAD * threads), 4 * FEWEST_LINES), MOST_LINES);
    te_cut(job, loops, te_divide_up(lines, te_divide_up(lines, each * threads) * threads), 1);
    job->block[lane_loop] = job->row[lane_loop];
    job->tasks[0] = te_block_count(job, loops);
    if (te_points(te_all_loops(job->kernel), job->row) > job->machine->level2_bytes / 2 || job->is_far_band)
        choose_prefetch(job, lane_loop);
    const te_sweep *joint = joint_sweep(job);
    for (size_t p = 0; p < joint->ports.count; p++) job->private_bytes += buffer_bytes(job, &joint->ports.items[p]);
}

static void run(const te_job *job, te_worker *worker, [[maybe_unused]] int phase, int64_t task) {
    const te_kernel *kernel = job->kernel;
    const te_sweep *joint = joint_sweep(job);
    te_box box;
    te_box_select(&box, job, te_all_loops(kernel), task);
    te_layout per_line, per_point;
    te_layout_clear(&per_line, kernel);
    te_layout_add(&per_line, &box, te_line_loops(kernel), 1);
    te_layout_clear(&per_point, kernel);
    te_layout_add(&per_point, &box, te_bit(joint->lane_loop), 1);
    char *next = worker->scratch;
    for (const te_port *port = joint->ports.items; port < joint->ports.items + joint->ports.count; port++) {
        if (!buffer_bytes(job, port)) continue;
        te_worker_set_buffer(worker, port->instr, next, te_is_per_line(kernel, port->instr) ? &per_line : &per_point);
        next += buffer_bytes(job, port);
    }
    te_sweep_box(worker, joint, &box);
    if (joint + 1 < job->code->sweeps.items + job->code->sweeps.count) te_sweep_joined_rows(worker, joint + 1, &box);
}

const te_skeleton te_staggered_skeleton = {nullptr, te_name_passes, build, plan, run, nullptr};
