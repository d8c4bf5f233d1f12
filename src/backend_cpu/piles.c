// The first phase deals each *hand* of terms by itself. In the second, a task adds its pile of every hand.
#include "backend_cpu/piles.h"

#include "backend_cpu/lanes.h"
#include "backend_cpu/worker.h"

#include <string.h>

enum {
    FAR_TABLE_BYTES = 8 << 20, // not from the machine's caches, since a shipped kernel must serve any of them
    SHORTEST_ROW = 256,        // bytes
    LONGEST_ROW = 1 << 20,
    MOST_TERMS = 1 << 23,
    TARGETS_PER_TERM = 4, // fewer terms seldom meet
    HAND = 1 << 13,       // terms, at most
    MOST_PILES = 1024,
    PILES_PER_THREAD = 8,
    PILES_IN_CACHE = 4,
    RUN_BYTES = 4096, // of neighbouring targets in one pile
    TERMS_AT_ONCE = 4096
};

enum { DEALING, ADDING }; // the phases
enum { LANES, TERMS };    // the loops

static const te_instr *scatter_of(const te_kernel *kernel) {
    return &kernel->instrs[te_kernel_find(kernel, TE_INSTR_SCATTER)];
}

static int64_t row_bytes(const te_kernel *kernel, const int64_t *row) {
    return row[LANES] * (int64_t)te_dtype_size((te_dtype)scatter_of(kernel)->type);
}

static int64_t target_count(const te_kernel *kernel, const int64_t *row) {
    return row[kernel->instrs[scatter_of(kernel)->arg[3]].slot];
}

// --- Choosing ---

// A stage could not follow a list of rows.
static bool has_plain_rows(const te_kernel *kernel) {
    for (const te_access *access = kernel->accesses; access < kernel->accesses + kernel->access_count; access++)
        if (te_has_bit(access->moves & ~access->unit, LANES)) return false;
    const te_instr *scatter = scatter_of(kernel);
    return te_picks_rows(kernel, scatter, LANES) && kernel->instrs[scatter->arg[1]].varies == te_bit(TERMS);
}

static bool is_worth_piling(const te_kernel *kernel, const int64_t *row) {
    int64_t bytes = row_bytes(kernel, row);
    return bytes >= SHORTEST_ROW && bytes <= LONGEST_ROW && row[TERMS] <= MOST_TERMS &&
           te_min64(target_count(kernel, row), row[TERMS]) >= FAR_TABLE_BYTES / bytes &&
           row[TERMS] >= target_count(kernel, row) / TARGETS_PER_TERM;
}

te_variant te_choose_piling(const te_launch *launch, te_variant variant) {
    const te_kernel *kernel = launch->kernel;
    if (kernel->kind != TE_KERNEL_SCATTER || kernel->loop_count != 2 || variant != LANES) return variant;
    for (int64_t r = 0; r < launch->row_count; r++)
        if (!is_worth_piling(kernel, launch->rows + r * kernel->word_count)) return variant;
    return has_plain_rows(kernel) ? variant | TE_VARIANT_PILED : variant;
}

static void name(const te_kernel *kernel, te_variant variant, te_text *out) {
    te_name_lanes(kernel, (te_variant)te_lane_loop(variant, 0), out);
    te_text_print(out, ", in piles");
}

static void build(te_builder *builder) {
    te_add_operand_sweep(
        builder, scatter_of(builder->kernel)->arg[1],
        (te_sweep){.purpose = "targets", .loops = te_bit(TERMS), .lane_loop = TERMS, .is_minor = true});
    te_add_store_sweep(builder, (te_sweep){.purpose = "scatter",
                                           .loops = te_all_loops(builder->kernel),
                                           .lane_loop = LANES,
                                           .follows_list = true});
}

// --- Running ---

// Shared memory has one for each task of the first phase. Its terms are numbered from its first.
typedef struct {
    uint16_t terms[HAND];
    uint16_t ends[MOST_PILES]; // of each pile, among those
} hand;

static void plan(te_job *job) {
    te_job_weigh(job);
    int64_t bytes = target_count(job->kernel, job->row) * row_bytes(job->kernel, job->row);
    int64_t least =
        te_max64(bytes / (job->machine->level2_bytes / PILES_IN_CACHE), (int64_t)PILES_PER_THREAD * job->threads);
    int64_t piles = 1;
    while (piles < least && piles < MOST_PILES) piles *= 2;
    job->block[LANES] = job->row[LANES];
    job->block[TERMS] = te_min64(te_divide_up(job->row[TERMS], 2 * job->threads), HAND); // each thread needs one
    job->tasks[DEALING] = te_divide_up(job->row[TERMS], job->block[TERMS]);
    job->tasks[ADDING] = piles;
    job->shared_bytes = job->tasks[DEALING] * (int64_t)sizeof(hand);
    job->private_bytes = (HAND + TERMS_AT_ONCE + 1) * (int64_t)sizeof(int64_t);
}

// Runs of targets go to the piles in turn, since the most frequent are often neighbours. Each round starts elsewhere,
// or a pile's runs would contend for the same sets of the cache.
static void find_piles(const te_job *job, int64_t *targets, int64_t count) {
    int run_bits = te_floor_log2((uint64_t)(RUN_BYTES / row_bytes(job->kernel, job->row)) | 1);
    int pile_bits = te_floor_log2((uint64_t)job->tasks[ADDING]);
    for (int64_t i = 0; i < count; i++) {
        uint64_t run = (uint64_t)targets[i] >> run_bits;
        targets[i] = (int64_t)(run + (run >> pile_bits)) & (job->tasks[ADDING] - 1);
    }
}

static void deal(const te_job *job, te_worker *worker, int64_t task) {
    te_box box;
    te_box_select(&box, job, te_all_loops(job->kernel), task);
    te_layout layout;
    te_layout_clear(&layout, job->kernel);
    te_layout_add(&layout, &box, te_bit(TERMS), 1);
    int64_t *piles = (int64_t *)worker->scratch, count = box.count[TERMS];
    te_worker_set_buffer(worker, scatter_of(job->kernel)->arg[1], piles, &layout);
    te_sweep_box(worker, &job->code->sweeps.items[DEALING], &box);
    find_piles(job, piles, count);
    hand *own = (hand *)job->shared + task;
    uint16_t sizes[MOST_PILES] = {}, start = 0;
    for (int64_t i = 0; i < count; i++) sizes[piles[i]]++;
    for (int64_t pile = 0; pile < job->tasks[ADDING]; start += sizes[pile++]) own->ends[pile] = start;
    for (int64_t i = 0; i < count; i++) own->terms[own->ends[piles[i]]++] = (uint16_t)i;
}

static void add_listed(te_worker *worker, int64_t *list, int64_t count) {
    list[count] = list[count - 1];
    worker->listed_rows = list;
    te_box box = {.start = {[TERMS] = list[0]}, .count = {[LANES] = worker->job->row[LANES], [TERMS] = count}};
    te_sweep_box(worker, &worker->job->code->sweeps.items[ADDING], &box);
}

static void add_pile(const te_job *job, te_worker *worker, int64_t pile) {
    int64_t *list = (int64_t *)worker->scratch, count = 0;
    for (int64_t h = 0; h < job->tasks[DEALING]; h++) {
        const hand *each = (const hand *)job->shared + h;
        for (int k = pile ? each->ends[pile - 1] : 0; k < each->ends[pile]; k++)
            list[count++] = h * job->block[TERMS] + each->terms[k];
        if (count < TERMS_AT_ONCE) continue;
        add_listed(worker, list, count);
        count = 0;
    }
    if (count > 0) add_listed(worker, list, count);
}

static void run(const te_job *job, te_worker *worker, int phase, int64_t task) {
    (phase == DEALING ? deal : add_pile)(job, worker, task);
}

const te_skeleton te_piled_skeleton = {nullptr, name, build, plan, run, nullptr};
