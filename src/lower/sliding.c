#include "lower/sliding.h"

// As in backend_cpu/unrolling.c and stack.c.
enum { SHORTEST_WINDOW = 9, LONGEST_WINDOW = 31, FEWEST_WINDOWS = 4096, COSTLIEST_WINDOW = 200 };
enum { SHORTEST_ROW = 32 };

static bool is_at_least(te_tape *tape, te_size size, int64_t least) {
    return !te_size_less(tape, size, te_size_constant(tape, least));
}

static unsigned window_loops(const te_group *group) { return te_group_loops_in_role(group, TE_LOOP_REDUCED); }

bool te_has_long_windows(const te_group *group) {
    if (group->kind != TE_KERNEL_REDUCE || te_bit_count(window_loops(group)) != 1) return false;
    te_size length = te_group_points(group, window_loops(group));
    return is_at_least(group->tape, length, SHORTEST_WINDOW) && !is_at_least(group->tape, length, LONGEST_WINDOW + 1) &&
           is_at_least(group->tape, te_group_points(group, te_group_loops(group) & ~window_loops(group)),
                       FEWEST_WINDOWS);
}

// Of the ops up to the kernel's reduction, or more than any window may cost if it has several.
static int cost_of_a_term(const te_draft *draft) {
    int cost = 0, reductions = 0;
    for (const te_instr *instr = draft->instrs.items; instr < draft->instrs.items + draft->instrs.count; instr++) {
        reductions += instr->kind == TE_INSTR_REDUCE;
        if (instr->kind == TE_INSTR_OP && reductions == 0) cost += te_instr_cost(instr);
    }
    return reductions == 1 ? cost : COSTLIEST_WINDOW + 1;
}

static bool slides(te_tape *tape, const te_draft_access *access, int window, int rows, int columns) {
    unsigned loops = te_bit(window) | te_bit(rows) | te_bit(columns);
    const te_size *stride = access->position.stride;
    return access->term && (access->position.variables & loops) == loops &&
           te_size_equal(tape, stride[columns], TE_ONE) && te_size_equal(tape, stride[window], stride[rows]);
}

bool te_slides_down_rows(const te_draft *draft, int rows, int columns, te_size width) {
    const te_group *group = draft->group;
    if (!draft->planner->traits->is_host || group->kind != TE_KERNEL_REDUCE || !window_loops(group)) return false;
    int window = te_first_bit(window_loops(group));
    bool any = false;
    for (int i = 0; i < draft->accesses.count; i++)
        any |= slides(group->tape, &draft->accesses.items[i], window, rows, columns);
    if (!any || !te_has_long_windows(group) || !is_at_least(group->tape, width, SHORTEST_ROW)) return false;
    int cost = cost_of_a_term(draft);
    return cost == 0 || !is_at_least(group->tape, group->extent[window], COSTLIEST_WINDOW / cost + 1);
}
