// Folds: contractions whose left operand is computed tile by tile, contractions within it included.
#include "lower/planner.h"

enum { MOST_SCORES = 2, MOST_SEARCHED = 64, KEYS_PER_STORED_ROW = 32, COLUMNS_PER_STORED_ROW = 2 };

static te_size points_of(te_tape *tape, const te_term *term, unsigned axes) {
    te_size points = TE_ONE;
    TE_EACH_BIT (axis, axes) points = te_size_mul(tape, points, term->dim[axis]);
    return points;
}

// Whether scores may depend on stored values other than through their products. A mask there could let a fold skip
// most of the keys.
static bool may_have_stored_mask(const te_term *scores, int *budget) {
    if (scores->kind == TE_NODE_DOT) return false;
    bool is_found = scores->kind == TE_NODE_STORED || --*budget < 0;
    for (int k = 0; k < scores->input_count && !is_found; k++) is_found = may_have_stored_mask(scores->in[k], budget);
    return is_found;
}

// A few rows fill little of a fold's tiles, and their scores take less memory than the values do.
static bool has_few_rows(te_planner *planner, const te_term *dot, te_size rows, te_size columns) {
    te_tape *tape = &planner->tape;
    int64_t fewest = planner->traits->fewest_fold_rows;
    int budget = MOST_SEARCHED;
    return fewest > 0 && dot->op == TE_DOT_SOFTMAX && te_size_less(tape, rows, te_size_constant(tape, fewest)) &&
           !te_size_less(tape, dot->params[0], te_size_mul(tape, rows, te_size_constant(tape, KEYS_PER_STORED_ROW))) &&
           !te_size_less(tape, columns, te_size_mul(tape, rows, te_size_constant(tape, COLUMNS_PER_STORED_ROW))) &&
           !may_have_stored_mask(dot->in[2], &budget);
}

bool te_suits_a_fold(te_planner *planner, const te_term *dot, unsigned rows, unsigned columns) {
    te_tape *tape = &planner->tape;
    int64_t widest = planner->program->mode.is_fused ? planner->traits->widest_fold : 0;
    if (widest == 0 || dot->dtype != TE_F32 || dot->rank + dot->reduced_rank > TE_MAX_RANK) return false;
    te_size width = points_of(tape, dot, columns);
    return !te_size_less(tape, te_size_constant(tape, widest), width) &&
           !has_few_rows(planner, dot, points_of(tape, dot, rows), width);
}

bool te_fold_precedes_readers(const te_term *fold, const te_group *group) {
    for (int i = 0; i < 2; i++)
        for (const te_use *use = fold->statistics[i] ? fold->statistics[i]->uses : nullptr; use; use = use->next)
            if (!te_group_is_above(group, use->group)) return false;
    return true;
}

bool te_fold_has_room_for(const te_use *use, const te_term *core) {
    const te_use *first = use->group->folded;
    const te_term *other = first->term;
    if (core->softmax || core->scores != other->scores || use->mask || use->flags || use->term->rank != other->rank)
        return false;
    if (!te_term_has_dims_of(use->group->tape, core, other)) return false;
    for (int axis = 0; axis < core->in[0]->rank; axis++)
        if (core->follows[0][axis] != other->follows[0][axis]) return false;
    for (int axis = 0; axis < core->rank; axis++)
        if (te_operand_has_axis(core, 1, axis) != te_operand_has_axis(other, 1, axis)) return false;
    return te_index_equal(use->group->tape, use->index, first->index, core->rank);
}

// A statistic has the axes of the scores, but for the reduced one.
static void store_statistic(const te_use *fold, te_term *statistic) {
    const te_term *dot = fold->term;
    const te_index *tile = fold->in[0]->index;
    te_index *index = te_index_new(fold->group);
    for (int axis = 0, own = 0; axis < dot->in[0]->rank; axis++)
        if (dot->follows[0][axis] < TE_MAX_RANK) index->axis[own++] = tile->axis[axis];
    te_use *use = te_use_of(fold->group, statistic, index, nullptr, 0);
    use->in[0] = te_use_of(fold->group, dot->softmax, tile, nullptr, TE_USE_STREAMED);
    statistic->reason = TE_REASON_STATISTIC;
    te_group_add_output((te_output){.term = statistic, .use = use});
}

te_reason te_fold_absorb(te_use *use, const te_index *reduced) {
    te_group *group = use->group;
    const te_term *dot = use->term;
    group->folded = group->kind == TE_KERNEL_FOLD || dot->softmax ? nullptr : use;
    group->kind = TE_KERNEL_FOLD;
    group->along = reduced;
    const te_use *left = te_use_operand(use, 0, reduced, TE_USE_STREAMED);
    te_use_operand(use, 1, reduced, TE_USE_OPERAND);
    use->in[2] = te_use_of(group, dot->scores, left->index, nullptr, TE_USE_STREAMED);
    for (int i = 0; i < 2; i++)
        if (dot->statistics[i] && dot->statistics[i]->uses) store_statistic(use, dot->statistics[i]);
    return TE_REASON_NONE;
}

static unsigned loops_of_operand(const te_use *use, int k) {
    unsigned loops = 0;
    for (int axis = 0; axis < use->term->rank; axis++)
        if (use->index->axis[axis] && te_operand_has_axis(use->term, k, axis))
            loops |= use->index->axis[axis]->variables;
    return loops;
}

// The operand that runs along the rows goes first. Rows along which the other runs too are really batches.
static bool stream_scores(const te_planner *planner, te_use *use) {
    te_group *group = use->group;
    const te_term *dot = use->term;
    if (dot->scores || dot->dtype != TE_F32 || dot->reduced_rank != 1 || use->mask) return false;
    if (te_bit_count(te_group_loops_in_role(group, TE_LOOP_INNER)) == MOST_SCORES ||
        group->loop_count == TE_GROUP_LOOPS)
        return false;
    if (te_size_less(group->tape, te_size_constant(group->tape, planner->traits->widest_fold), dot->params[0]))
        return false;
    unsigned reduced = te_group_loops_in_role(group, TE_LOOP_REDUCED);
    int first = (loops_of_operand(use, 0) & reduced) != 0;
    unsigned across = loops_of_operand(use, !first);
    if ((loops_of_operand(use, first) & reduced) || ((across | loops_of_operand(use, first)) & ~te_group_loops(group)))
        return false;
    TE_EACH_BIT (loop, across & te_group_loops_in_role(group, TE_LOOP_ROW)) group->role[loop] = TE_LOOP_PARALLEL;
    te_index *inner = te_index_new(group);
    use->variable = group->loop_count;
    group->unsplittable |= te_bit(group->loop_count);
    inner->axis[0] = te_group_add_loop(group, dot->params[0], TE_LOOP_INNER);
    te_use *along_rows = te_use_operand(use, first, inner, TE_USE_OPERAND);
    use->in[1] = te_use_operand(use, !first, inner, TE_USE_OPERAND);
    use->in[0] = along_rows;
    return true;
}

static bool stream(const te_planner *planner, te_use *use) {
    if (!(use->flags & TE_USE_STREAMED) || (use->flags & TE_USE_OPERAND) || use->group->weight > TE_FULL_WEIGHT)
        return false;
    unsigned loops = te_use_loops(use);
    bool is_in_tile = (loops & te_group_loops_in_role(use->group, TE_LOOP_ROW)) &&
                      (loops & te_group_loops_in_role(use->group, TE_LOOP_REDUCED));
    if (!is_in_tile || !te_use_prepare(use)) return false;
    if (use->term->kind == TE_NODE_DOT) return stream_scores(planner, use);
    te_use_expand(use);
    return true;
}

void te_fold_stream(const te_planner *planner, te_term *term) {
    bool can_stream = term->kind == TE_NODE_MAP || term->kind == TE_NODE_DOT || te_term_rearranges(term);
    if (!can_stream || term->reason != TE_REASON_NONE) return;
    for (te_use **link = &term->uses; *link;) {
        if (stream(planner, *link))
            *link = (*link)->next;
        else
            link = &(*link)->next;
    }
}
