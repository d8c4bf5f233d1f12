#include "backend_vk/walk.h"

enum { GROUP = 128, SINGLE_ITEMS = 4, STACK = 8, SHORTEST_RAGGED = 16, SHORTEST_SPACED = 40 };

static int inner_loop(const te_kernel *kernel) { return te_last_bit(te_line_loops(kernel)); }

// Whether a load that cannot move as a vector changes along a row.
static bool has_loose_loads(const te_kernel *kernel, bool even_bounds) {
    for (int i = 0; i < kernel->instr_count; i++) {
        const te_instr *instr = &kernel->instrs[i];
        if (instr->kind == TE_INSTR_LOAD && te_has_bit(instr->varies, inner_loop(kernel)) &&
            !te_vk_is_packed(kernel, instr, inner_loop(kernel)) &&
            !(even_bounds && te_vk_is_packed_within_bounds(kernel, instr, inner_loop(kernel))))
            return true;
    }
    return false;
}

// The innermost loop whose points share a load that is scattered over a row and changes along a line, or -1. Such
// loads, as of the second set of points in pairwise distances, cost far more than the others.
static int stacked_loop(const te_kernel *kernel) {
    int inner = inner_loop(kernel);
    unsigned sharing = 0;
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        if (instr->kind == TE_INSTR_LOAD && (instr->varies & kernel->loops[TE_LOOP_REDUCED]) &&
            te_has_bit(instr->varies & ~kernel->accesses[instr->slot].unit, inner))
            sharing |= te_line_loops(kernel) & ~instr->varies;
    return sharing ? te_last_bit(sharing) : -1;
}

static bool has_vectors(te_vk_gait gait) { return gait == TE_VK_PACKS || gait == TE_VK_MASKED_PACKS; }

static int spacing_of(te_vk_gait gait) {
    return gait == TE_VK_WIDELY_SPACED ? 2 * TE_VK_SPACING : gait == TE_VK_SPACED ? TE_VK_SPACING : 0;
}

// Spaced points share the work that does not change along a row. That is worth more idle points where it is done for
// each point of a line.
te_vk_gait te_vk_choose_gait(const te_launch *launch) {
    const te_kernel *kernel = launch->kernel;
    int inner = inner_loop(kernel), stacked = stacked_loop(kernel);
    if (stacked >= 0 && launch->rows[stacked] >= STACK) return TE_VK_STACKED;
    int64_t length = launch->rows[inner];
    bool packs_fill = inner == 0 || length >= SHORTEST_RAGGED || te_vk_packs_are_whole(launch, inner);
    bool can_pack = packs_fill && te_vk_packs_are_aligned(launch, inner);
    if (can_pack && !has_loose_loads(kernel, false)) return TE_VK_PACKS;
    if (can_pack && !has_loose_loads(kernel, true) && te_vk_bounds_are_aligned(launch, inner))
        return TE_VK_MASKED_PACKS;
    int64_t covered = te_vk_spaced_packs(length, spacing_of(TE_VK_WIDELY_SPACED)) * TE_VK_PACK;
    if (inner == 0 || 5 * covered <= 6 * length) return TE_VK_WIDELY_SPACED;
    if (kernel->kind != TE_KERNEL_MAP && length >= SHORTEST_SPACED) return TE_VK_SPACED;
    return can_pack ? TE_VK_PACKS : TE_VK_SINGLES;
}

const char *te_vk_gait_name(const te_kernel *kernel, te_vk_gait gait) {
    if (gait == TE_VK_STACKED) return "stacks of rows that share their loads";
    if (gait == TE_VK_MASKED_PACKS) return "vectors of 4 within aligned bounds";
    if (gait == TE_VK_PACKS)
        return has_loose_loads(kernel, false) ? "vectors of 4 (slower: some loads are of single elements)"
                                              : "vectors of 4";
    return gait == TE_VK_SINGLES ? "single elements (slower: rows are not aligned)"
                                 : "4 elements of a row (slower: not all can move as vectors)";
}

// Packs are enough for 16 bytes of the widest type.
static int items_of(const te_kernel *kernel, te_vk_gait gait) {
    if (gait == TE_VK_SINGLES) return SINGLE_ITEMS;
    int64_t widest = 1;
    for (int i = 0; i < kernel->instr_count; i++)
        if (te_instr_touches_memory(&kernel->instrs[i]) && te_has_bit(kernel->instrs[i].varies, inner_loop(kernel)))
            widest = te_max64(widest, (int64_t)te_dtype_size((te_dtype)kernel->instrs[i].type));
    return (int)te_divide_up(4, widest);
}

int64_t te_vk_walk_groups(const te_kernel *kernel, te_vk_gait gait, const int64_t *row) {
    int inner = inner_loop(kernel);
    if (gait == TE_VK_STACKED) {
        int stacked = stacked_loop(kernel);
        int64_t others = te_points(te_line_loops(kernel) & ~te_bit(stacked), row);
        return te_divide_up(others * te_divide_up(row[stacked], STACK), GROUP);
    }
    int64_t per_row = row[inner];
    if (has_vectors(gait)) per_row = te_divide_up(per_row, TE_VK_PACK);
    if (spacing_of(gait)) per_row = te_vk_spaced_packs(per_row, spacing_of(gait));
    return te_divide_up(te_points(te_bits_below(inner), row) * per_row, GROUP * items_of(kernel, gait));
}

void te_vk_define_spaced_packs(te_vk_shader *shader, int loop, int spacing) {
    te_vk_line(shader, "const int SPACING = %d;", spacing);
    te_vk_line(shader, "const index packs = pieces(n%d, 4 * SPACING) * SPACING;", loop);
    te_vk_line(shader, "#define pack_start(number) ((number) * 4 - (thread & (SPACING - 1)) * 3)");
}

static te_vk_visit begin_stacks(te_vk_shader *shader) {
    int stacked = stacked_loop(shader->kernel);
    unsigned others = te_line_loops(shader->kernel) & ~te_bit(stacked);
    te_vk_begin_main(shader, GROUP);
    te_vk_line(shader, "const index own = group * GROUP + thread, stacks = pieces(n%d, %d);", stacked, STACK);
    te_vk_line(shader, "const index across = %s, band = over(own, across);",
               te_vk_count(others & ~te_bits_below(stacked)).text);
    te_vk_line(shader, "const index stack_start = modulo(band, stacks) * %d;", STACK);
    te_vk_line(shader, "const index among_others = over(band, stacks) * across + (own - band * across);");
    return (te_vk_visit){1, STACK, .ragged = true,
                         .spans = {{te_bit(stacked), .position = "stack_start"}, {others, .position = "among_others"}}};
}

te_vk_visit te_vk_begin_walk(te_vk_shader *shader, te_vk_gait gait) {
    if (gait == TE_VK_STACKED) return begin_stacks(shader);
    int inner = inner_loop(shader->kernel);
    te_vk_visit visit = {items_of(shader->kernel, gait), 1,
                         .spans = {{te_bits_below(inner + 1), .position = "first + item * GROUP"}}};
    te_vk_begin_main(shader, GROUP);
    te_vk_line(shader, "const index first = group * (GROUP * %d) + thread;", visit.items);
    if (gait == TE_VK_SINGLES) return visit;

    visit.lanes = TE_VK_PACK;
    visit.ragged = true;
    if (has_vectors(gait)) {
        visit.even_bounds = gait == TE_VK_MASKED_PACKS;
        visit.aligned = true;
        te_vk_line(shader, "const index packs = pieces(n%d, 4);", inner);
        te_vk_line(shader, "#define pack_start(number) ((number) * 4)");
    } else {
        visit.spacing = spacing_of(gait);
        te_vk_define_spaced_packs(shader, inner, visit.spacing);
    }
    visit.spans[0] = (te_vk_span){te_bit(inner), .position = "pack_start(first + item * GROUP)"};
    if (inner == 0) return visit;
    visit.spans[0].position = "pack_start(modulo(first + item * GROUP, packs))";
    visit.spans[1] = (te_vk_span){te_bits_below(inner), .position = "over(first + item * GROUP, packs)"};
    return visit;
}
