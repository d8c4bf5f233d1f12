// Taking a reduction, a contraction or a scan into a group, as its core.
#include "lower/planner.h"

static bool is_at_most(te_tape *tape, te_size size, int64_t limit) {
    return !te_size_less(tape, te_size_constant(tape, limit), size);
}

static bool can_make_passes(const te_planner *planner, const te_group *group, unsigned parallel,
                            const te_term *reduce) {
    const te_device_traits *traits = planner->traits;
    bool has_rows = reduce->follows[0][reduce->in[0]->rank - 1] >= TE_MAX_RANK;
    te_size length = te_size_product(group->tape, reduce->params, reduce->reduced_rank);
    return is_at_most(group->tape, length, has_rows ? traits->longest_row : traits->longest_column) ||
           !is_at_most(group->tape, te_group_points(group, parallel), traits->enough_lines - 1);
}

static bool is_sibling(const te_term *a, const te_term *b) {
    return a->in[0]->family && b->in[0]->family && te_family_of(a->in[0]) == te_family_of(b->in[0]);
}

// The reduction runs along the loops that the use does not.
static te_reason obstacle_to_sharing_loops(const te_planner *planner, const te_use *use, const te_term *reduce) {
    const te_group *group = use->group;
    unsigned parallel = te_use_loops(use);
    bool is_broadcast = use->flags & TE_USE_REPEATED;
    if (group->kind == TE_KERNEL_REDUCE) {
        if (parallel != te_group_loops_in_role(group, TE_LOOP_PARALLEL)) return TE_REASON_ONE_CORE;
        if (!is_broadcast && group->reduced && !is_sibling(group->reduced, reduce)) return TE_REASON_ONE_CORE;
    } else if (group->kind != TE_KERNEL_MAP) {
        return TE_REASON_ONE_CORE;
    }
    te_size length = te_size_product(group->tape, reduce->params, reduce->reduced_rank);
    if (!te_size_equal(group->tape, te_group_points(group, te_group_loops(group) & ~parallel), length))
        return group->kind == TE_KERNEL_MAP ? TE_REASON_PARTLY_READ : TE_REASON_ONE_CORE;
    return !is_broadcast || can_make_passes(planner, group, parallel, reduce) ? TE_REASON_NONE : TE_REASON_FEW_LINES;
}

static bool fills_a_map(const te_use *use) {
    return use->group->kind == TE_KERNEL_MAP && te_use_loops(use) == te_group_loops(use->group);
}

static bool wastes_no_work(const te_use *use, const te_term *core) {
    if (core->kind == TE_NODE_REDUCE)
        return te_use_repeats_nothing(use) || (!use->mask && te_use_picks_few(use, te_use_loops(use), 2));
    return core->kind == TE_NODE_DOT && !core->scores ? te_use_repeats_nothing(use) : te_use_is_exact(use);
}

te_reason te_core_obstacle(const te_planner *planner, const te_use *use, const te_term *core) {
    if (core->scores && !te_fold_precedes_readers(core, use->group)) return TE_REASON_STATISTIC;
    if (core->scores && use->group->folded)
        return te_fold_has_room_for(use, core) ? TE_REASON_NONE : TE_REASON_ONE_CORE;
    if (use->group->is_waiting) return TE_REASON_WAITING;
    if (!wastes_no_work(use, core)) return TE_REASON_PARTLY_READ;
    if (fills_a_map(use))
        return use->group->loop_count + core->reduced_rank <= TE_GROUP_LOOPS ? TE_REASON_NONE : TE_REASON_BUDGET;
    if (core->kind == TE_NODE_REDUCE) return obstacle_to_sharing_loops(planner, use, core);
    return use->group->kind == TE_KERNEL_MAP ? TE_REASON_PARTLY_READ : TE_REASON_ONE_CORE;
}

void te_group_make_lines(te_group *group, unsigned parallel) {
    group->kind = TE_KERNEL_REDUCE;
    TE_EACH_BIT (loop, te_group_loops(group) & ~parallel) group->role[loop] = TE_LOOP_REDUCED;
}

static const te_index *add_reduced_loops(te_group *group, const te_term *core) {
    te_index *index = te_index_new(group);
    for (int axis = 0; axis < core->reduced_rank; axis++)
        index->axis[axis] = te_group_add_loop(group, core->params[axis], TE_LOOP_REDUCED);
    return index;
}

// The loops that the use does not run along, as an index into the reduced axes; NULL if they do not factor so.
static const te_index *share_loops(const te_use *use) {
    const te_term *reduce = use->term;
    te_index *joined = te_index_new(use->group);
    joined->axis[reduce->reduced_rank - 1] = te_group_position(use->group, ~te_use_loops(use));
    return te_index_cut(use->group, joined, reduce->params, reduce->reduced_rank, ~0U);
}

static te_reason absorb_reduce(te_use *use) {
    te_group *group = use->group;
    const te_index *reduced = fills_a_map(use) ? add_reduced_loops(group, use->term) : share_loops(use);
    if (!reduced) return TE_REASON_RESHAPE;
    te_group_make_lines(group, te_use_loops(use));
    if (!group->reduced) group->reduced = use->term;
    const te_use *operand = te_use_operand(use, 0, reduced, 0);
    group->sources |= use->term->sources;
    if (operand->term->family) te_seat_offer(&te_family_of(operand->term)->passes, operand);
    return TE_REASON_NONE;
}

bool te_operand_has_axis(const te_term *dot, int k, int own) { return te_has_bit(te_term_axes_of_input(dot, k), own); }

// Axes that stay joined are in the same operands, and so have one role.
static te_reason absorb_dot(te_use *use) {
    te_group *group = use->group;
    const te_term *dot = use->term;
    if (group->folded) return te_fold_absorb(use, group->along);
    for (int axis = 0; axis < dot->rank; axis++) {
        if (!use->index->axis[axis]) continue;
        te_loop_role role = !te_operand_has_axis(dot, 1, axis)   ? TE_LOOP_ROW
                            : !te_operand_has_axis(dot, 0, axis) ? TE_LOOP_COLUMN
                                                                 : TE_LOOP_PARALLEL;
        TE_EACH_BIT (loop, use->index->axis[axis]->variables) group->role[loop] = (uint8_t)role;
    }
    group->kind = TE_KERNEL_CONTRACT;
    const te_index *reduced = add_reduced_loops(group, dot);
    if (dot->scores) return te_fold_absorb(use, reduced);
    if (dot->guard) te_use_whole(group, dot->guard);
    te_use_operand(use, 0, reduced, TE_USE_OPERAND);
    te_use_operand(use, 1, reduced, TE_USE_OPERAND);
    return TE_REASON_NONE;
}

static te_reason absorb_along_axis(te_use *use) {
    te_group *group = use->group;
    const te_affine *position = use->index->axis[use->term->axis];
    int loop = te_first_bit(position->variables);
    if (loop < 0 || position->variables != te_bit(loop)) return TE_REASON_PARTLY_READ;
    if (use->term->kind == TE_NODE_SCAN && te_size_less(group->tape, position->stride[loop], TE_ZERO))
        te_group_reverse_loop(group, loop);
    if (!te_size_equal(group->tape, position->stride[loop], TE_ONE)) return TE_REASON_PARTLY_READ;
    group->kind = use->term->kind == TE_NODE_SCAN ? TE_KERNEL_SCAN : TE_KERNEL_SORT;
    group->role[loop] = TE_LOOP_REDUCED;
    group->unsplittable = te_bit(loop);
    te_use_operand(use, 0, nullptr, 0);
    return TE_REASON_NONE;
}

te_reason te_core_absorb(const te_planner *planner, te_use *use) {
    te_reason obstacle = te_core_obstacle(planner, use, use->term);
    if (obstacle != TE_REASON_NONE) return obstacle;
    if (!te_use_prepare(use)) return TE_REASON_RESHAPE;
    if (fills_a_map(use) && use->group->loop_count + use->term->reduced_rank > TE_GROUP_LOOPS) return TE_REASON_BUDGET;
    if (use->term->kind == TE_NODE_REDUCE) return absorb_reduce(use);
    return use->term->kind == TE_NODE_DOT ? absorb_dot(use) : absorb_along_axis(use);
}
