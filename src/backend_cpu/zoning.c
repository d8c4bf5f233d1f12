#include "backend_cpu/zoning.h"

#include "backend_cpu/zone.h"
#include "kernel/offsets.h"

enum { FEWEST_POINTS = 1 << 14, FEWEST_VECTORS = 3, WHOLE = 1024, COSTLIEST_PARTED = 256 };

static_assert(TE_FIRST_PART_BIT + TE_MOST_ZONES * TE_MOST_PARTING_TESTS <= 8 * sizeof(te_variant),
              "a variant has a bit for each test of each part");

// --- An interior ---

// At about how many of WHOLE points a test of bounds fails. At all, if it moves backwards along the lanes.
static int64_t share_outside(const te_kernel *kernel, const te_instr *test, const int64_t *row, int lane_loop) {
    const te_access *access = &kernel->accesses[test->slot];
    if (te_stride(access, lane_loop, row) < 0) return WHOLE;
    te_range span = te_span_of(access, access->moves, row);
    int64_t least = row[access->word] + span.least, end = row[access->word] + span.most + 1;
    int64_t limit = row[kernel->instrs[test->arg[0]].slot];
    int64_t outside = te_max64(-least, 0) + te_max64(end - limit, 0);
    return outside >= end - least ? WHOLE : outside ? WHOLE / ((end - least) / outside) : 0;
}

static bool has_large_interior(const te_kernel *kernel, const int64_t *row, int lane_loop) {
    te_zone interior;
    te_find_interior(kernel, &interior);
    int64_t margins[TE_MAX_LOOPS] = {}; // the widest along each loop, which may be there at both ends
    int masks = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        if (kernel->instrs[i].kind != TE_INSTR_INSIDE || !interior.needs[i]) continue;
        int64_t *margin = &margins[te_innermost(kernel->instrs[i].varies)];
        *margin = te_max64(*margin, share_outside(kernel, &kernel->instrs[i], row, lane_loop));
        masks += te_has_bit(kernel->instrs[i].varies, lane_loop);
    }
    int64_t outside = 0;
    TE_EACH_BIT (loop, te_all_loops(kernel)) outside += 2 * margins[loop];
    return masks > 0 && outside < WHOLE / 2;
}

// --- Parts ---

typedef struct {
    int64_t from, to;
} run;

// The points of a loop at which each of the tests that cut it holds.
typedef struct {
    run inside[TE_MOST_PARTING_TESTS];
    int count;
} cuts;

static bool find_cuts(const te_kernel *kernel, const int64_t *row, int loop, cuts *out) {
    out->count = 0;
    for (const te_instr *test = kernel->instrs; test < kernel->instrs + kernel->instr_count; test++) {
        if (!te_cuts_loop(kernel, test, loop)) continue;
        const te_access *access = &kernel->accesses[test->slot];
        int64_t step = te_stride(access, loop, row), start = row[access->word];
        int64_t limit = row[kernel->instrs[test->arg[0]].slot];
        if (step <= 0 || out->count == TE_MOST_PARTING_TESTS) return false;
        out->inside[out->count++] = (run){-te_divide_down(start, step), -te_divide_down(start - limit, step)};
    }
    return out->count > 0;
}

// The tests that hold at the start of a part, whose end it lowers to the next cut.
static unsigned end_part(const cuts *tests, run *part) {
    unsigned holding = 0;
    for (int t = 0; t < tests->count; t++) {
        run inside = tests->inside[t];
        if (part->from >= inside.to) continue;
        holding |= (unsigned)(part->from >= inside.from) << t;
        part->to = te_min64(part->to, part->from >= inside.from ? inside.to : inside.from);
    }
    return holding;
}

static bool has_part(te_variant variant, unsigned holding) {
    for (int part = 0; part < te_part_count(variant); part++)
        if (te_tests_holding(variant, part) == holding) return true;
    return false;
}

// The first few parts of at least `shortest` points, if they are several, and most of the loop.
static te_variant choose_parts(const te_kernel *kernel, const int64_t *row, int loop, int64_t shortest) {
    cuts tests;
    if (!find_cuts(kernel, row, loop, &tests)) return 0;
    te_variant variant = TE_VARIANT_PARTS | (te_variant)loop << TE_LOOP_BITS;
    int64_t covered = 0;
    for (run part = {}; part.to < row[loop] && te_part_count(variant) < TE_MOST_ZONES;) {
        part = (run){part.to, row[loop]};
        unsigned holding = end_part(&tests, &part);
        if (part.to - part.from < shortest || has_part(variant, holding)) continue;
        variant |= (te_variant)holding << (TE_FIRST_PART_BIT + te_part_count(variant) * TE_MOST_PARTING_TESTS);
        variant += 1 << 2 * TE_LOOP_BITS;
        covered += part.to - part.from;
    }
    return te_part_count(variant) > 1 && 2 * covered >= row[loop] ? variant : 0;
}

// Its other lane loops must be free to hold the parts. The masks of a costly body do not repay compiling it again.
static bool may_have_parts(const te_kernel *kernel, te_variant variant) {
    const te_variant others = TE_VARIANT_UNROLLED | TE_VARIANT_JOINED | TE_VARIANT_TUPLES | TE_VARIANT_SHORT_ROWS;
    bool folds_along =
        kernel->kind == TE_KERNEL_REDUCE && te_has_bit(kernel->loops[TE_LOOP_REDUCED], te_lane_loop(variant, 0));
    return (kernel->kind == TE_KERNEL_MAP || folds_along) && !(variant & others) &&
           te_kernel_cost(kernel, te_all_loops(kernel)) <= COSTLIEST_PARTED;
}

// An interior spares the masks along the lanes, which parts along another loop would keep.
te_variant te_choose_zones(const te_machine *machine, const te_launch *launch, te_variant variant) {
    const te_kernel *kernel = launch->kernel;
    const int64_t *row = launch->rows;
    if (te_points(te_all_loops(kernel), row) < FEWEST_POINTS || kernel->instr_count > TE_MOST_ZONED_INSTRS ||
        te_kernel_find(kernel, TE_INSTR_INSIDE) < 0)
        return 0;
    int lane_loop = te_lane_loop(variant, 0), lanes = te_lane_count(machine, kernel);
    bool has_parts = may_have_parts(kernel, variant);
    te_variant parts = has_parts ? choose_parts(kernel, row, lane_loop, lanes) : 0;
    if (parts) return parts;
    bool is_map = variant & TE_VARIANT_UNROLLED || (kernel->kind == TE_KERNEL_MAP && !(variant & TE_VARIANT_JOINED));
    bool has_long_rows = row[lane_loop] >= (int64_t)FEWEST_VECTORS * lanes;
    if (is_map && has_long_rows && has_large_interior(kernel, row, lane_loop)) return TE_VARIANT_INTERIOR;
    for (int loop = 0; loop < kernel->loop_count && has_parts && !parts && has_long_rows; loop++)
        if (loop != lane_loop) parts = choose_parts(kernel, row, loop, 1);
    return parts;
}

void te_name_zones(te_variant variant, te_text *out) {
    if (variant & TE_VARIANT_INTERIOR) te_text_print(out, ", masks only at the edges");
    if (variant & TE_VARIANT_PARTS) te_text_print(out, ", %d parts without masks", te_part_count(variant));
}
