// Sorts. One sweep puts values in a buffer, their points are sorted by unsigned keys, and another sweep stores the
// order.
//
// A task takes a block of whole lines, unless there is one long line, or too few for the threads. Those take three
// phases: keys are made chunk by chunk, each chunk is dealt out by its first digit, and ranges of digits are collected
// and sorted.
#include "backend_cpu/radix.h"
#include "backend_cpu/worker.h"

#include <string.h>

enum { BLOCK_POINTS = 4096, COST = 20, SHORTEST_CHUNK = 1 << 14, MOST_CHUNKS = 256, RANGES_PER_THREAD = 8 };

static te_variant choose(const te_machine *, const te_kernel *kernel, [[maybe_unused]] const int64_t *row) {
    return (te_variant)te_inner_loop(kernel, TE_LOOP_REDUCED);
}

static void name(const te_kernel *, te_variant, te_text *out) {
    te_text_print(out, "by leading digits, then by a network");
}

static void build(te_builder *builder) {
    const te_kernel *kernel = builder->kernel;
    te_sweep sweep = {
        .purpose = "keys", .loops = te_all_loops(kernel), .lane_loop = te_inner_loop(kernel, TE_LOOP_REDUCED)};
    te_add_operand_sweep(builder, kernel->instrs[te_kernel_find(kernel, TE_INSTR_SORT)].arg[0], sweep);
    sweep.purpose = "order";
    te_add_store_sweep(builder, sweep);
}

static int sorted_loop(const te_job *job) { return te_innermost(job->kernel->loops[TE_LOOP_REDUCED]); }

// Runs the sweep that puts the box's values into `buffer`, or the one that stores the order that is there.
static void sweep_buffer(te_worker *worker, int sweep, const te_box *box, void *buffer) {
    const te_kernel *kernel = worker->job->kernel;
    int sort = te_kernel_find(kernel, TE_INSTR_SORT);
    te_layout layout;
    te_layout_clear(&layout, kernel);
    te_layout_add(&layout, box, te_all_loops(kernel), 1);
    te_worker_set_buffer(worker, sweep ? sort : kernel->instrs[sort].arg[0], buffer, &layout);
    te_sweep_box(worker, &worker->job->code->sweeps.items[sweep], box);
}

static void make_keys(te_worker *worker, const te_box *box, uint64_t *keys, void *spare) {
    const te_kernel *kernel = worker->job->kernel;
    const te_instr *sort = &kernel->instrs[te_kernel_find(kernel, TE_INSTR_SORT)];
    sweep_buffer(worker, 0, box, spare);
    worker->job->machine->isa->keys[te_held_type(kernel, sort->arg[0])](
        keys, spare, te_points(te_all_loops(kernel), box->count), sort->op == TE_OP_GT ? UINT64_MAX : 0);
}

// Private memory holds the block's order, its keys, and one spare line.
static void sort_block(const te_job *job, te_worker *worker, int64_t task) {
    te_box box;
    te_box_select(&box, job, te_all_loops(job->kernel), task);
    int64_t length = job->row[sorted_loop(job)], points = te_points(te_all_loops(job->kernel), box.count);
    uint64_t *order = (uint64_t *)worker->scratch, *keys = order + points;
    make_keys(worker, &box, keys, order);
    if (length <= TE_LONGEST_RANKED)
        job->machine->isa->rank((int64_t *)order, keys, length, points / length);
    else
        for (int64_t at = 0; at < points; at += length)
            te_sort_line(job->machine->isa, keys + at, order + at, keys + points, length);
    sweep_buffer(worker, 1, &box, order);
}

// --- Lines in chunks ---

typedef struct {
    uint64_t first_key, differing;
    int64_t starts[TE_DIGITS + 1];
} chunk;

// One line's part of the shared memory.
typedef struct {
    const te_job *job;
    chunk *chunks;
    uint64_t *keys, *dealt;
    uint64_t *overflow; // two words for each point, for digits that private memory cannot hold
} shared_line;

static int64_t line_bytes(const te_job *job) {
    return job->segments * (int64_t)sizeof(chunk) + 4 * job->row[sorted_loop(job)] * (int64_t)sizeof(uint64_t);
}

static shared_line line_of(const te_job *job, int64_t line) {
    int64_t length = job->row[sorted_loop(job)];
    chunk *chunks = (chunk *)(job->shared + line * line_bytes(job));
    uint64_t *keys = (uint64_t *)(chunks + job->segments);
    return (shared_line){job, chunks, keys, keys + length, keys + 2 * length};
}

static te_item_form form_of(const shared_line *line) {
    const te_job *job = line->job;
    te_item_form form = {job->machine->isa, line->keys, 0, job->row[sorted_loop(job)] - 1};
    for (const chunk *each = line->chunks; each < line->chunks + job->segments; each++)
        form.differing |= each->differing | (each->first_key ^ line->chunks->first_key);
    return form;
}

static void run_chunk(const te_job *job, te_worker *worker, int phase, int64_t task) {
    shared_line line = line_of(job, task / job->segments);
    chunk *own = &line.chunks[task % job->segments];
    te_box box;
    te_box_select(&box, job, te_all_loops(job->kernel), task);
    int64_t first = box.start[sorted_loop(job)], count = box.count[sorted_loop(job)];
    uint64_t *near = (uint64_t *)worker->scratch;
    if (phase == 0) {
        make_keys(worker, &box, line.keys + first, near);
        own->first_key = line.keys[first];
        own->differing = te_differing_bits(line.keys + first, count, own->first_key);
    } else {
        te_item_form form = form_of(&line);
        te_make_items(&form, near, first, count);
        te_deal_items(near, line.dealt + first, count, own->starts);
    }
}

static int64_t start_of_digit(const shared_line *line, int digit) {
    int64_t start = 0;
    for (int64_t i = 0; i < line->job->segments; i++) start += line->chunks[i].starts[digit];
    return start;
}

// The first digit that starts at `place` or later, or else TE_DIGITS.
static int digit_from(const shared_line *line, int64_t place) {
    int digit = 0;
    for (int step = TE_DIGITS; step > 0; step /= 2)
        if (digit + step <= TE_DIGITS && start_of_digit(line, digit + step - 1) < place) digit += step;
    return digit;
}

static void sort_digits(const shared_line *line, te_worker *worker, te_box *box, int first, int end) {
    int loop = sorted_loop(line->job);
    int64_t start = start_of_digit(line, first), count = start_of_digit(line, end) - start;
    if (count == 0) return;
    uint64_t *items = count <= line->job->block[loop] ? (uint64_t *)worker->scratch : line->overflow + 2 * start;
    for (int64_t i = 0, at = 0; i < line->job->segments; i++) {
        const int64_t *starts = line->chunks[i].starts;
        memcpy(items + at, line->dealt + i * line->job->block[loop] + starts[first],
               (size_t)(starts[end] - starts[first]) * sizeof *items);
        at += starts[end] - starts[first];
    }
    te_item_form form = form_of(line);
    te_order_items(&form, items, items + count, count);
    box->start[loop] = start;
    box->count[loop] = count;
    sweep_buffer(worker, 1, box, items);
}

// A task takes the digits that start in its range of the result.
static void run_range(const te_job *job, te_worker *worker, int64_t task) {
    int64_t ranges = job->threads * RANGES_PER_THREAD, range = task % ranges;
    int64_t size = te_divide_up(job->row[sorted_loop(job)], ranges);
    shared_line line = line_of(job, task / ranges);
    te_box box;
    te_box_select(&box, job, te_line_loops(job->kernel), task / ranges);
    for (int first = digit_from(&line, range * size), end = digit_from(&line, (range + 1) * size); first < end;) {
        int next = first + 1;
        int64_t limit = start_of_digit(&line, first) + TE_RANKED_PIECE;
        while (next < end && start_of_digit(&line, next + 1) <= limit) next++;
        sort_digits(&line, worker, &box, first, next);
        first = next;
    }
}

// One for each thread, or as many as fit into the second cache with their copies.
static int64_t count_chunks(const te_job *job, int64_t length) {
    int64_t cached = job->machine->level2_bytes / 4 / (int64_t)sizeof(uint64_t);
    int64_t chunks = te_divide_up(length, cached * job->threads) * job->threads;
    return te_max64(te_min64(te_min64(chunks, MOST_CHUNKS), length / SHORTEST_CHUNK), 1);
}

static void plan(te_job *job) {
    unsigned lines = te_line_loops(job->kernel);
    int64_t length = job->row[sorted_loop(job)], line_count = te_points(lines, job->row);
    te_job_weigh(job);
    job->work *= COST;
    bool is_chunked = line_count == 1 || line_count < job->threads;
    job->block[sorted_loop(job)] = te_divide_up(length, is_chunked ? count_chunks(job, length) : 1);
    job->segments = te_block_count(job, te_bit(sorted_loop(job)));
    int64_t points = length * te_cut(job, lines, te_max64(BLOCK_POINTS / length, 1), 1);
    job->tasks[0] = te_block_count(job, te_all_loops(job->kernel));
    if (job->segments == 1) {
        job->private_bytes = (2 * points + length) * (int64_t)sizeof(int64_t);
        return;
    }
    job->tasks[1] = job->tasks[0];
    job->tasks[2] = line_count * job->threads * RANGES_PER_THREAD;
    job->private_bytes = 2 * job->block[sorted_loop(job)] * (int64_t)sizeof(int64_t);
    job->shared_bytes = line_count * line_bytes(job);
}

static void run(const te_job *job, te_worker *worker, int phase, int64_t task) {
    if (job->segments == 1)
        sort_block(job, worker, task);
    else if (phase < 2)
        run_chunk(job, worker, phase, task);
    else
        run_range(job, worker, task);
}

const te_skeleton te_sort_skeleton = {choose, name, build, plan, run, nullptr};
