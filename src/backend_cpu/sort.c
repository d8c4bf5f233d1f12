// Sorts. One sweep puts a block of whole lines in a buffer, each line is sorted by unsigned keys, and another sweep
// stores the order.
#include "backend_cpu/worker.h"

#include <string.h>

enum { BLOCK_POINTS = 4096, SMALL_DIGIT = 8, LARGE_DIGIT = 11, LONG_LINE = 4096, COST = 40 };

typedef struct {
    uint64_t key;
    int64_t point;
} entry;

static uint32_t choose(const te_machine *machine, const te_kernel *kernel, const int64_t *row) {
    (void)machine, (void)row;
    return (uint32_t)te_inner_loop(kernel, TE_LOOP_REDUCED);
}

static void name(const te_kernel *kernel, uint32_t variant, te_text *out) {
    (void)kernel, (void)variant;
    te_text_print(out, "one thread for each line");
}

static void build(te_builder *builder) {
    const te_kernel *kernel = builder->kernel;
    te_sweep sweep = {
        .purpose = "keys", .loops = te_all_loops(kernel), .lane_loop = te_inner_loop(kernel, TE_LOOP_REDUCED)};
    te_add_operand_sweep(builder, kernel->instrs[te_kernel_find(kernel, TE_INSTR_SORT)].arg[0], sweep);
    sweep.purpose = "order";
    te_add_store_sweep(builder, sweep);
}

// Scratch memory holds the block's values, its order, and the entries of one line twice.
static void plan(te_job *job) {
    unsigned lines = te_line_loops(job->kernel);
    int reduced = te_inner_loop(job->kernel, TE_LOOP_REDUCED);
    int64_t length = job->block[reduced] = job->row[reduced];
    te_job_weigh(job);
    job->work *= COST;
    int64_t points = length * te_cut(job, lines, te_max64(BLOCK_POINTS / length, 1), 1);
    job->tasks[0] = te_block_count(job, lines);
    job->private_bytes = 2 * (points * (int64_t)sizeof(int64_t) + length * (int64_t)sizeof(entry));
}

// Keys ascend as the values do. All NaNs get the greatest, and both zeros the same.
static uint64_t float_key(uint64_t bits, uint64_t sign, uint64_t infinity) {
    uint64_t magnitude = bits & (sign - 1);
    if (magnitude > infinity) return sign + infinity + 1;
    return bits & sign ? sign - magnitude : sign + magnitude;
}

static void make_keys(uint64_t *keys, const void *values, te_dtype type, int64_t count, uint64_t flip) {
    const uint32_t *narrow = values;
    const uint64_t *wide = values;
    const uint64_t narrow_sign = UINT64_C(1) << 31;
    const uint64_t wide_sign = UINT64_C(1) << 63;
    for (int64_t i = 0; i < count; i++) {
        switch (type) {
        case TE_I32: keys[i] = narrow[i] ^ narrow_sign ^ flip; break;
        case TE_I64: keys[i] = wide[i] ^ wide_sign ^ flip; break;
        case TE_F32: keys[i] = float_key(narrow[i], narrow_sign, UINT64_C(0xFF) << 23) ^ flip; break;
        default: keys[i] = float_key(wide[i], wide_sign, UINT64_C(0x7FF) << 52) ^ flip; break;
        }
    }
}

static void distribute(entry *to, const entry *from, int64_t count, int shift, int bits) {
    int64_t starts[1 << LARGE_DIGIT];
    uint64_t mask = te_bits_below(bits);
    memset(starts, 0, sizeof *starts << bits);
    for (int64_t i = 0; i < count; i++) starts[from[i].key >> shift & mask]++;
    for (int64_t digit = 0, start = 0; digit <= (int64_t)mask; digit++) {
        int64_t size = starts[digit];
        starts[digit] = start;
        start += size;
    }
    for (int64_t i = 0; i < count; i++) to[starts[from[i].key >> shift & mask]++] = from[i];
}

// Replaces the keys by their order. Bits in which no two keys differ cost nothing.
static void radix_sort(uint64_t *keys, int64_t count, entry *from, entry *to) {
    uint64_t differing = 0;
    for (int64_t i = 0; i < count; i++) {
        from[i] = (entry){keys[i], i};
        differing |= keys[i] ^ keys[0];
    }
    int bits = count < LONG_LINE ? SMALL_DIGIT : LARGE_DIGIT;
    while (differing) {
        int shift = __builtin_ctzll(differing);
        distribute(to, from, count, shift, bits);
        differing &= ~((uint64_t)te_bits_below(bits) << shift);
        entry *sorted = to;
        to = from;
        from = sorted;
    }
    for (int64_t i = 0; i < count; i++) keys[i] = (uint64_t)from[i].point;
}

static void run(const te_job *job, te_worker *worker, int phase, int64_t task) {
    (void)phase;
    const te_kernel *kernel = job->kernel;
    int sort = te_kernel_find(kernel, TE_INSTR_SORT);
    int operand = kernel->instrs[sort].arg[0];
    int64_t length = job->row[te_inner_loop(kernel, TE_LOOP_REDUCED)];
    te_box box;
    te_layout layout;
    te_box_select(&box, job, te_all_loops(kernel), task);
    te_layout_clear(&layout, kernel);
    int64_t points = te_layout_add(&layout, &box, te_all_loops(kernel), 1);
    uint64_t *values = (uint64_t *)worker->scratch;
    uint64_t *order = values + points;
    entry *entries = (entry *)(order + points);
    te_worker_set_buffer(worker, operand, values, &layout);
    te_worker_set_buffer(worker, sort, order, &layout);

    te_sweep_box(worker, &job->code->sweeps.items[0], &box);
    make_keys(order, values, te_held_type(kernel, operand), points,
              kernel->instrs[sort].op == TE_OP_GT ? UINT64_MAX : 0);
    for (uint64_t *keys = order; keys < order + points; keys += length) {
        if (length <= TE_LONGEST_RANKED) {
            job->machine->isa->rank((int64_t *)entries, keys, length);
            memcpy(keys, entries, (size_t)length * sizeof *keys);
        } else {
            radix_sort(keys, length, entries, entries + length);
        }
    }
    te_sweep_box(worker, &job->code->sweeps.items[1], &box);
}

const te_skeleton te_sort_skeleton = {choose, name, build, plan, run};
