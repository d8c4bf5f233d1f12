// Uses: following an index from a term to its inputs.
#include "lower/planner.h"

// How far back a term's uses are searched for an equal one. A miss only repeats work.
enum { USES_SEARCHED = 24 };

static bool masks_equal(te_tape *tape, const te_mask *a, const te_mask *b) {
    for (; a && b && a != b; a = a->outer, b = b->outer)
        if (!te_affine_equal(tape, a->position, b->position) || !te_size_equal(tape, a->size, b->size)) return false;
    return a == b;
}

te_use *te_use_new(te_group *group, te_term *term, const te_index *index, const te_mask *mask) {
    te_use *use = TE_NEW(group->tape->arena, te_use);
    *use = (te_use){.term = term, .group = group, .index = index, .mask = mask, .next = term->uses, .instr = TE_NONE};
    group->weight += te_term_rearranges(term) ? 0 : 1 + (term->kind == TE_NODE_MAP ? te_ops[term->op].cost / 8 : 0);
    return term->uses = use;
}

te_use *te_use_whole(te_group *group, te_term *term) {
    te_use *use = te_use_new(group, term, te_index_new(group), nullptr);
    use->flags = TE_USE_WHOLE;
    return use;
}

static te_use *find_or_add(te_group *group, te_term *term, const te_index *index, const te_mask *mask) {
    te_use **list = &group->uses[(unsigned)term->value % TE_USE_LISTS];
    int tried = 0;
    for (te_use *use = term->uses ? *list : nullptr; use && tried < USES_SEARCHED; use = use->neighbour) {
        if (use->term != term) continue;
        if (masks_equal(group->tape, use->mask, mask) && te_index_equal(group->tape, use->index, index, term->rank))
            return use;
        tried++;
    }
    te_use *use = te_use_new(group, term, index, mask);
    use->is_repeat = tried > 0;
    use->neighbour = *list;
    return *list = use;
}

te_use *te_use_of(te_group *group, te_term *term, const te_index *index, const te_mask *mask, unsigned flags) {
    // A scalar is always in range, but a gather behind it must not raise a fault where it is masked.
    te_use *use = find_or_add(group, term, index, term->rank == 0 && term->input_count == 0 ? nullptr : mask);
    use->flags |= flags;
    return use;
}

void te_use_load(te_use *use) {
    use->is_loaded = true;
    TE_APPEND(use->group->tape->arena, use->group->loads, use);
}

te_affine te_use_address(const te_use *use) {
    return te_index_flat(use->group->tape, use->index, use->term->dim, use->term->rank);
}

te_affine te_output_address(const te_output *output) {
    if (!te_term_writes_part(output->term)) return te_use_address(output->use);
    int rank = (int)output->use->term->rank;
    te_affine address = {.base = output->term->params[rank]};
    for (int axis = 0; axis < rank; axis++)
        te_affine_add(output->use->group->tape, &address, output->use->index->axis[axis], output->term->params[axis]);
    return address;
}

// Whether a view's `axis` and the next are to a run of whole rows of its input, and nothing else moves those.
static bool keeps_rows(te_tape *tape, const te_term *view, int axis) {
    const int8_t *source = view->follows[0];
    if (source[axis] == TE_NONE || source[axis + 1] == TE_NONE) return source[axis] == source[axis + 1];
    if (source[axis + 1] != source[axis] + 1 || view->params[axis] != TE_ONE || view->params[axis + 1] != TE_ONE)
        return false;
    for (int other = 0; other < view->rank; other++)
        if (other != axis && other != axis + 1 && (source[other] == source[axis] || source[other] == source[axis + 1]))
            return false;
    return te_size_equal(tape, view->dim[axis + 1], view->in[0]->dim[source[axis + 1]]);
}

static unsigned cuts_for_view(const te_use *use) {
    unsigned cuts = 0;
    for (int axis = 0; axis < use->term->rank - 1; axis++)
        if (!use->index->axis[axis] && !keeps_rows(use->group->tape, use->term, axis)) cuts |= te_bit(axis);
    return cuts;
}

static unsigned cuts_for(const te_use *use) {
    return use->term->kind == TE_NODE_VIEW ? cuts_for_view(use) : use->term->own_cuts;
}

int te_use_split_positions(const te_use *use) {
    unsigned cuts = cuts_for(use);
    int count = 0;
    bool is_split = false;
    for (int axis = 0; axis < use->term->rank; axis++) {
        if (!use->index->axis[axis]) {
            is_split |= te_has_bit(cuts, axis);
        } else {
            count += is_split;
            is_split = false;
        }
    }
    return count;
}

bool te_use_prepare(te_use *use) {
    const te_term *term = use->term;
    if (term->kind == TE_NODE_RESHAPE) return true;
    const te_index *index = te_index_cut(use->group, use->index, term->dim, term->rank, cuts_for(use));
    if (index) use->index = index;
    return index != nullptr;
}

static bool follows_in_order(const te_term *term, int k) {
    for (int axis = 0; axis < term->in[k]->rank; axis++)
        if (term->follows[k][axis] != axis) return false;
    return true;
}

// The axis that a TAKE takes along is left for the caller.
static te_index *followed(const te_use *use, int k, const te_index *reduced) {
    te_index *index = te_index_new(use->group);
    for (int axis = 0; axis < use->term->in[k]->rank; axis++) {
        int own = (int)use->term->follows[k][axis];
        if (own >= TE_MAX_RANK && reduced)
            index->axis[axis] = reduced->axis[own - TE_MAX_RANK];
        else if (own != TE_NONE)
            index->axis[axis] = use->index->axis[own];
    }
    return index;
}

static unsigned flags_for_input(const te_use *use, int k) {
    return use->flags | (use->term->in[k]->rank < use->term->rank ? TE_USE_REPEATED : 0);
}

te_use *te_use_operand(te_use *use, int k, const te_index *reduced, unsigned flags) {
    const te_index *index = follows_in_order(use->term, k) ? use->index : followed(use, k, reduced);
    return use->in[k] = te_use_of(use->group, use->term->in[k], index, use->mask, flags);
}

static void expand_view(te_use *use) {
    const te_term *view = use->term;
    te_tape *tape = use->group->tape;
    int input_rank = (int)view->in[0]->rank;
    te_affine *position[TE_MAX_RANK] = {};
    unsigned flags = use->flags;
    unsigned moved = 0;
    unsigned joined = 0;
    for (int axis = 0; axis < input_rank; axis++)
        (position[axis] = te_affine_new(use->group))->base = view->params[view->rank + axis];
    for (int axis = 0; axis < view->rank; axis++) {
        int source = (int)view->follows[0][axis];
        if (source == TE_NONE || te_has_bit(moved, source)) flags |= TE_USE_REPEATED;
        if (source == TE_NONE || !position[source]) continue;
        moved |= te_bit(source);
        if (use->index->axis[axis])
            te_affine_add(tape, position[source], use->index->axis[axis], view->params[axis]);
        else
            joined |= te_bit(source);
    }
    te_index *index = te_index_new(use->group);
    for (int axis = 0; axis < input_rank; axis++) {
        if (te_has_bit(joined, axis))
            te_affine_add(tape, position[axis + 1], position[axis], view->in[0]->dim[axis + 1]);
        else
            index->axis[axis] = position[axis];
    }
    use->in[0] = te_use_of(use->group, view->in[0], index, use->mask, flags);
}

// Whether the padded part is one field of short tuples, such as the y of a point, along the group's inner loop. It is
// in range wherever its tuple is. With no mask of its own, it shares what it loads and computes with the other fields.
static bool is_field(const te_use *use, const te_affine *position) {
    const te_term *pad = use->term;
    const te_group *group = use->group;
    if (pad->axis != pad->rank - 1 || group->loop_count == 0) return false;
    for (int axis = 0; axis < pad->in[0]->rank; axis++)
        if (pad->follows[0][axis] == pad->axis) return false;
    int inner = (int)group->order[group->loop_count - 1];
    return position->variables == te_bit(inner) &&
           te_size_equal(group->tape, group->extent[inner], pad->dim[pad->axis]) &&
           !te_size_less(group->tape, te_size_constant(group->tape, TE_MOST_FIELDS), group->extent[inner]);
}

// At a fixed position, as where one field is taken from a stack, only the part or only its background is read.
static void pass_through_pad(te_use *use, const te_index *index, te_size position) {
    te_tape *tape = use->group->tape;
    if (!te_size_less(tape, position, TE_ZERO) && te_size_less(tape, position, use->term->params[1]))
        use->in[0] = te_use_of(use->group, use->term->in[0], index, use->mask, use->flags);
    else
        use->in[0] = te_use_operand(use, 1, nullptr, flags_for_input(use, 1));
    use->group->weight--;
}

static void expand_pad(te_use *use) {
    const te_term *pad = use->term;
    te_tape *tape = use->group->tape;
    te_affine *position = te_affine_new(use->group);
    te_affine_add(tape, position, use->index->axis[pad->axis], TE_ONE);
    position->base = te_size_sub(tape, position->base, pad->params[0]);
    te_index *index = followed(use, 0, nullptr);
    for (int axis = 0; axis < pad->in[0]->rank; axis++)
        if (pad->follows[0][axis] == pad->axis) index->axis[axis] = position;
    if (!position->variables) {
        pass_through_pad(use, index, position->base);
        return;
    }
    te_mask *inside = TE_NEW(tape->arena, te_mask);
    *inside = (te_mask){position, pad->params[1], use->mask, TE_NONE, is_field(use, position)};
    use->inside = inside;
    use->in[0] =
        te_use_of(use->group, pad->in[0], index, inside->picks_field ? use->mask : inside, flags_for_input(use, 0));
    te_use_operand(use, 1, nullptr, flags_for_input(use, 1));
}

static void expand_take(te_use *use) {
    const te_term *take = use->term;
    te_use_operand(use, 1, nullptr, flags_for_input(use, 1));
    const te_affine *position = te_group_add_gather(use->group, use, take->params[0]);
    te_index *index = followed(use, 0, nullptr);
    for (int axis = 0; axis < take->in[0]->rank; axis++)
        if (take->follows[0][axis] == TE_NONE) index->axis[axis] = position;
    // An index with no axis of its own picks one element from each line.
    bool picks_once = take->in[0]->rank > take->rank;
    use->in[0] = te_use_of(use->group, take->in[0], index, use->mask, use->flags | (picks_once ? 0 : TE_USE_REPEATED));
}

void te_use_expand(te_use *use) {
    te_term *term = use->term;
    if (term->after) te_use_whole(use->group, term->after);
    if (term->guard) te_use_whole(use->group, term->guard);
    switch (term->kind) {
    case TE_NODE_VIEW: expand_view(use); break;
    case TE_NODE_PAD: expand_pad(use); break;
    case TE_NODE_TAKE: expand_take(use); break;
    case TE_NODE_RESHAPE:
        use->in[0] = te_use_of(use->group, term->in[0], te_index_reshaped(use->group, use->index, term, term->in[0]),
                               use->mask, use->flags);
        break;
    default:
        for (int k = 0; k < term->input_count; k++) te_use_operand(use, k, nullptr, flags_for_input(use, k));
    }
}
