// Short reductions over pairs, such as the distances between two sets of points, written out term by term.
//
// A kernel reduces over one set of axes. As a reduction this would be stored, an element for each pair, before the
// nearest point or any other reduction over the pairs could be found. As a map it fuses with that.
#include "lower/planner.h"

#include <string.h>

// A back end keeps so many tuples at hand, taken apart, while all the other points meet them.
enum { LONGEST = 4, MANY_PAIRS = 1 << 14, MOST_TUPLES_AT_HAND = 4096 };

// Whether the term is cheap maps of operands that all have fewer axes. `cost` is what is left for those maps.
static bool is_of_pairs(const te_term *term, int *cost) {
    if (term->kind != TE_NODE_MAP || term->root != TE_NONE || term->guard) return false;
    *cost -= te_ops[term->op].cost > 0 ? te_ops[term->op].cost : 1;
    if (*cost < 0) return false;
    for (int k = 0; k < term->input_count; k++)
        if (term->in[k]->rank == term->rank && !is_of_pairs(term->in[k], cost)) return false;
    return true;
}

static bool is_worth_writing_out(te_planner *planner, const te_term *reduction) {
    te_tape *tape = &planner->tape;
    int cost = TE_CHEAP;
    return planner->program->mode.is_fused && reduction->reduced_rank == 1 && reduction->rank > 1 &&
           is_of_pairs(reduction->in[0], &cost) &&
           !te_size_less(tape, te_size_constant(tape, LONGEST), reduction->params[0]) &&
           !te_size_less(tape, te_term_count(tape, reduction), te_size_constant(tape, MANY_PAIRS));
}

// A new term in the type and shape of `model`.
static te_term *add_term(te_planner *planner, const te_term *model, te_node_kind kind) {
    te_term *term = te_term_new(planner, kind, model->dtype);
    term->value = model->value;
    te_term_copy_dims(term, model);
    TE_APPEND(&planner->arena, planner->terms, term);
    return term;
}

// The model's op on inputs of its shape.
static te_term *add_map(te_planner *planner, const te_term *model, int8_t count, te_term *const in[]) {
    te_term *map = add_term(planner, model, TE_NODE_MAP);
    map->op = model->op;
    for (; map->input_count < count; map->input_count++) {
        map->in[map->input_count] = in[map->input_count];
        for (int axis = 0; axis < map->rank; axis++) map->follows[map->input_count][axis] = (int8_t)axis;
    }
    return map;
}

// With its last two axes exchanged.
static te_term *add_transposed(te_planner *planner, te_term *source) {
    te_term *view = add_term(planner, source, TE_NODE_VIEW);
    view->in[view->input_count++] = source;
    view->params = TE_NEW_ARRAY(&planner->arena, te_size, 2 * view->rank);
    TE_EACH_BIT (axis, te_bits_below(view->rank)) {
        int other = axis < view->rank - 2 ? axis : 2 * view->rank - 3 - axis;
        view->dim[axis] = source->dim[other];
        view->follows[0][axis] = (int8_t)other;
        view->params[axis] = TE_ONE;
    }
    return view;
}

static bool has_last_two_axes(const te_term *map, int k) {
    int rank = (int)map->in[k]->rank;
    return rank > 1 && map->follows[k][rank - 2] == map->rank - 2;
}

// The pairs again, with the operands that have their last two axes stored field by field.
static te_term *over_planes(te_planner *planner, const te_term *pairs) { // NOLINT(misc-no-recursion): they are cheap
    te_term *in[TE_MAX_INPUTS];
    for (int k = 0; k < pairs->input_count; k++) {
        in[k] = pairs->in[k];
        if (k > 0 && in[k] == pairs->in[0] && in[k]->rank == pairs->rank) {
            in[k] = in[0];
        } else if (in[k]->rank == pairs->rank) {
            in[k] = over_planes(planner, in[k]);
        } else if (has_last_two_axes(pairs, k)) {
            te_term *planes = te_term_copy_of(planner, add_transposed(planner, in[k]));
            planes->reason = TE_REASON_LAYOUT;
            TE_APPEND(&planner->arena, planner->terms, planes);
            in[k] = add_transposed(planner, planes);
        }
    }
    te_term *map = add_map(planner, pairs, pairs->input_count, in);
    map->custom = pairs->custom;
    memcpy(map->follows, pairs->follows, sizeof map->follows);
    return map;
}

static te_term *add_slice(te_planner *planner, const te_term *reduction, te_term *source, int point) {
    te_term *slice = add_term(planner, reduction, TE_NODE_VIEW);
    slice->in[slice->input_count++] = source;
    slice->params = TE_NEW_ARRAY(&planner->arena, te_size, slice->rank + source->rank);
    for (int axis = 0; axis < source->rank; axis++) {
        int own = (int)reduction->follows[0][axis];
        slice->params[slice->rank + axis] = own < TE_MAX_RANK ? TE_ZERO : te_size_constant(&planner->tape, point);
        if (own >= TE_MAX_RANK) continue;
        slice->follows[0][own] = (int8_t)axis;
        slice->params[own] = TE_ONE;
    }
    return slice;
}

// A sum starts from 0, as a reduction does, so that it is never -0.
static te_term *add_zero(te_planner *planner, const te_term *reduction) {
    te_term *zero = te_term_new(planner, TE_NODE_NUMBER, reduction->dtype);
    TE_APPEND(&planner->arena, planner->terms, zero);
    return zero;
}

te_term *te_write_out(te_planner *planner, const te_term *reduction) {
    if (!is_worth_writing_out(planner, reduction)) return nullptr;
    te_tape *tape = &planner->tape;
    te_term *pairs = reduction->in[0];
    bool has_tuples = reduction->follows[0][pairs->rank - 1] >= TE_MAX_RANK;
    if (has_tuples && te_size_less(tape, te_size_constant(tape, MOST_TUPLES_AT_HAND), pairs->dim[pairs->rank - 2]))
        pairs = over_planes(planner, pairs);
    te_term *total = reduction->op == TE_OP_ADD ? add_zero(planner, reduction) : nullptr;
    for (int point = 0; te_size_less(tape, te_size_constant(tape, point), reduction->params[0]); point++) {
        te_term *slice = add_slice(planner, reduction, pairs, point);
        total = total ? add_map(planner, reduction, 2, (te_term *[]){total, slice}) : slice;
    }
    return total;
}
