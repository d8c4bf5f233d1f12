// Sorts. One sweep puts a block of whole lines in a buffer, each line is sorted by unsigned keys, and another sweep
// stores the order.
#include "backend_cpu/worker.h"

#include <string.h>

enum {
    BLOCK_POINTS = 4096,
    COST = 40,
    SHORT_RUN = 24,
    LONG_RUN = 4096,
    SMALL_DIGIT = 8,
    LARGE_DIGIT = 11,
    SORTED_DIGITS = 3
};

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

// Scratch memory holds the block's values, which make way for its order; its keys; and one spare line.
static void plan(te_job *job) {
    unsigned lines = te_line_loops(job->kernel);
    int reduced = te_inner_loop(job->kernel, TE_LOOP_REDUCED);
    int64_t length = job->block[reduced] = job->row[reduced];
    te_job_weigh(job);
    job->work *= COST;
    int64_t points = length * te_cut(job, lines, te_max64(BLOCK_POINTS / length, 1), 1);
    job->tasks[0] = te_block_count(job, lines);
    job->private_bytes = (2 * points + length) * (int64_t)sizeof(int64_t);
}

// Keys ascend as the values do. All NaNs get the greatest, and both zeros the same.
static uint64_t float_key(uint64_t bits, uint64_t sign, uint64_t infinity) {
    uint64_t magnitude = bits & (sign - 1);
    uint64_t negative = -(uint64_t)((bits & sign) != 0);
    return sign + (magnitude > infinity ? infinity + 1 : (magnitude ^ negative) - negative);
}

static void make_keys(uint64_t *keys, const void *values, te_dtype type, int64_t count, uint64_t flip) {
    typedef uint32_t __attribute__((may_alias)) narrow_bits;
    const narrow_bits *narrow = values;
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

static void insertion_sort(const uint64_t *keys, uint64_t *order, int64_t count) {
    for (int64_t i = 1; i < count; i++) {
        uint64_t point = order[i];
        int64_t place = i;
        for (; place > 0 && keys[order[place - 1]] > keys[point]; place--) order[place] = order[place - 1];
        order[place] = point;
    }
}

// Sorts by `digits` digits of `bits` bits, from bit `shift` up. Returns which of the two arrays holds the result.
static uint64_t *radix_sort(uint64_t *from, uint64_t *to, int64_t count, int shift, int bits, int digits) {
    uint64_t mask = te_bits_below(bits);
    for (; digits > 0; digits--, shift += bits) {
        int64_t starts[1 << LARGE_DIGIT];
        memset(starts, 0, sizeof *starts << bits);
        for (int64_t i = 0; i < count; i++) starts[from[i] >> shift & mask]++;
        for (int64_t digit = 0, start = 0; digit <= (int64_t)mask; digit++) {
            int64_t size = starts[digit];
            starts[digit] = start;
            start += size;
        }
        for (int64_t i = 0; i < count; i++) to[starts[from[i] >> shift & mask]++] = from[i];
        uint64_t *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

// Sorts ascending points by their keys. The leading bits in which the keys differ are packed above each point and
// sorted there. They settle most places, and each run that they leave tied is sorted in turn, by at least 8 more bits.
static void sort_run(const uint64_t *keys, uint64_t *order, uint64_t *spare,
                     int64_t count) { // NOLINT(misc-no-recursion)
    if (count <= SHORT_RUN) {
        insertion_sort(keys, order, count);
        return;
    }
    uint64_t differing = 0;
    for (int64_t i = 1; i < count; i++) differing |= keys[order[i]] ^ keys[order[0]];
    if (!differing) return;
    int point_bits = 64 - __builtin_clzll(order[count - 1]);
    int digit_bits = count < LONG_RUN ? SMALL_DIGIT : LARGE_DIGIT;
    int end = 64 - __builtin_clzll(differing);
    int span = end - __builtin_ctzll(differing);
    int bits = (int)te_min64(te_min64(span, 64 - point_bits), SORTED_DIGITS * digit_bits);
    for (int64_t i = 0; i < count; i++) order[i] |= keys[order[i]] << (64 - end) >> (64 - bits) << point_bits;
    const uint64_t *sorted =
        radix_sort(order, spare, count, point_bits, digit_bits, (int)te_divide_up(bits, digit_bits));
    for (int64_t i = 0, first = 0; i < count; i++) {
        bool ends_tie = bits < span && (i + 1 == count || sorted[i] >> point_bits != sorted[i + 1] >> point_bits);
        order[i] = sorted[i] & ((UINT64_C(1) << point_bits) - 1);
        if (!ends_tie) continue;
        if (i > first) sort_run(keys, order + first, spare + first, i + 1 - first);
        first = i + 1;
    }
}

static void sort_line(const te_machine *machine, const uint64_t *keys, uint64_t *order, uint64_t *spare,
                      int64_t count) {
    if (count <= TE_LONGEST_RANKED) {
        machine->isa->rank((int64_t *)order, keys, count);
        return;
    }
    for (int64_t i = 0; i < count; i++) order[i] = (uint64_t)i;
    sort_run(keys, order, spare, count);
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
    uint64_t *order = (uint64_t *)worker->scratch;
    uint64_t *keys = order + points;
    te_worker_set_buffer(worker, operand, order, &layout);
    te_worker_set_buffer(worker, sort, order, &layout);

    te_sweep_box(worker, &job->code->sweeps.items[0], &box);
    make_keys(keys, order, te_held_type(kernel, operand), points, kernel->instrs[sort].op == TE_OP_GT ? UINT64_MAX : 0);
    for (int64_t at = 0; at < points; at += length)
        sort_line(job->machine, keys + at, order + at, keys + points, length);
    te_sweep_box(worker, &job->code->sweeps.items[1], &box);
}

const te_skeleton te_sort_skeleton = {choose, name, build, plan, run, NULL};
