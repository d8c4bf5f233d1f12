// Short *tails*. The channels of a batch of small images lie between a long axis and short ones, which are the tail. A
// kernel with a value for each channel has only the tail for its rows, and one that sums each channel leaps through
// memory. So the tail is kept in that value, and summed last: the channels and the tail then merge into one long loop.
#include "lower/planner.h"

#include <string.h>

enum { LONGEST_TAIL = 127, FEWEST_REPEATS = 16, FEWEST_POINTS = 1 << 16, POINTS_PER_CUBED_TAIL = 16 };

static te_size points_along(te_tape *tape, const te_term *space, unsigned axes) {
    te_size product = TE_ONE;
    TE_EACH_BIT (axis, axes) product = te_size_mul(tape, product, space->dim[axis]);
    return product;
}

static bool is_below(te_tape *tape, te_size size, int64_t limit) {
    return te_size_less(tape, size, te_size_constant(tape, limit));
}

// Longer rows lose less as they are, and little at all within the caches, where the further kernels and loads count.
static bool is_short_for(te_tape *tape, te_size tail, te_size points) {
    if (is_below(tape, points, FEWEST_POINTS) || !is_below(tape, tail, LONGEST_TAIL + 1)) return false;
    te_size factors[] = {tail, tail, tail, te_size_constant(tape, POINTS_PER_CUBED_TAIL)};
    return te_size_less(tape, te_size_product(tape, factors, TE_COUNT_OF(factors)), points);
}

// The axes of `space` after the last of `channels`, if they are a short tail; or 0.
static unsigned tail_after(te_planner *planner, const te_term *space, unsigned channels) {
    te_tape *tape = &planner->tape;
    unsigned before = te_bits_below(te_last_bit(channels) + 1), tail = te_bits_below(space->rank) & ~before;
    if (!planner->traits->is_host || !planner->program->mode.is_fused || !tail || before == channels) return 0;
    if (!is_short_for(tape, points_along(tape, space, tail), te_term_count(tape, space))) return 0;
    return is_below(tape, points_along(tape, space, before & ~channels), FEWEST_REPEATS) ? 0 : tail;
}

// The number of `axis` among `axes`.
static int8_t place_among(unsigned axes, int axis) { return (int8_t)te_bit_count(axes & te_bits_below(axis)); }

// A term like `model`, with the sizes of some axes of `space`.
static te_term *new_term(te_planner *planner, const te_term *model, te_node_kind kind, const te_term *space,
                         unsigned axes) {
    te_term *term = te_term_new(planner, kind, model->dtype);
    term->value = model->value;
    TE_EACH_BIT (axis, axes) term->dim[term->rank++] = space->dim[axis];
    return term;
}

// Makes `reduction` fold the axes of `operand` that are not `kept`.
static void reduce_over(te_planner *planner, te_term *reduction, te_term *operand, unsigned kept) {
    reduction->in[0] = operand;
    reduction->input_count = 1;
    reduction->reduced_rank = 0;
    reduction->params = TE_NEW_ARRAY(&planner->arena, te_size, operand->rank);
    memset(reduction->follows, 0, sizeof reduction->follows);
    for (int axis = 0; axis < operand->rank; axis++) {
        reduction->follows[0][axis] =
            te_has_bit(kept, axis) ? place_among(kept, axis) : (int8_t)(TE_MAX_RANK + reduction->reduced_rank);
        if (!te_has_bit(kept, axis)) reduction->params[reduction->reduced_rank++] = operand->dim[axis];
    }
}

void te_reduce_tail_last(te_planner *planner, te_term *reduction) {
    te_term *operand = reduction->in[0];
    unsigned channels = 0;
    for (int axis = 0; axis < operand->rank; axis++)
        channels |= (unsigned)(reduction->follows[0][axis] < TE_MAX_RANK) << axis;
    unsigned tail = tail_after(planner, operand, channels);
    if (!tail) return;
    te_term *first = new_term(planner, reduction, TE_NODE_REDUCE, operand, channels | tail);
    first->op = reduction->op;
    first->reason = TE_REASON_TAIL_LAST;
    reduce_over(planner, first, operand, channels | tail);
    reduce_over(planner, reduction, te_enlist(planner, first), te_bits_below(reduction->rank));
    operand->ends_product = false; // a reduction reads it from memory, and so will the maps that use the result
}

// A stored copy of `source`, whose axes are the first of `model`'s, in the shape of that.
static te_term *widened(te_planner *planner, te_term *source, te_term *model) {
    if (source->widened && te_term_has_dims_of(&planner->tape, source->widened, model)) return source->widened;
    model->in[model->input_count++] = source;
    model->reason = TE_REASON_TAIL;
    for (int axis = 0; axis < source->rank; axis++) model->follows[0][axis] = (int8_t)axis;
    return source->widened = te_enlist(planner, model);
}

static bool is_one_value(const te_term *term) {
    return term->kind == TE_NODE_NUMBER || (term->kind == TE_NODE_VIEW && term->in[0]->rank == 0);
}

static bool has_whole_input(const te_term *map) {
    for (int k = 0; k < map->input_count; k++)
        if (map->in[k]->rank == map->rank) return true;
    return false;
}

void te_keep_tails(te_planner *planner, te_term *map) {
    if (map->ends_product || !has_whole_input(map)) return;
    for (int k = 0; k < map->input_count; k++) {
        if (is_one_value(map->in[k])) continue;
        unsigned channels = te_term_axes_of_input(map, k), tail = tail_after(planner, map, channels);
        if (!tail) continue;
        map->in[k] = widened(planner, map->in[k], new_term(planner, map->in[k], TE_NODE_COPY, map, channels | tail));
        TE_EACH_BIT (axis, tail) map->follows[k][place_among(channels | tail, axis)] = (int8_t)axis;
    }
}

void te_keep_tail_in_view(te_planner *planner, te_term *view) {
    unsigned channels = 0;
    for (int axis = 0; axis < view->rank; axis++) channels |= (unsigned)(view->follows[0][axis] != TE_NONE) << axis;
    unsigned tail = tail_after(planner, view, channels), kept = channels | tail;
    if (!tail) return;
    te_term *once = new_term(planner, view, TE_NODE_VIEW, view, kept), *source = view->in[0];
    once->in[once->input_count++] = source;
    once->params = TE_NEW_ARRAY(&planner->arena, te_size, once->rank + source->rank);
    memcpy(once->params + once->rank, view->params + view->rank, (size_t)source->rank * sizeof(te_size));
    te_size *params = TE_NEW_ARRAY(&planner->arena, te_size, view->rank + once->rank);
    TE_EACH_BIT (axis, kept) {
        int8_t own = place_among(kept, axis);
        once->follows[0][own] = view->follows[0][axis];
        once->params[own] = view->params[axis];
        view->follows[0][axis] = own;
        params[axis] = TE_ONE;
    }
    view->in[0] = widened(planner, te_enlist(planner, once), new_term(planner, view, TE_NODE_COPY, view, kept));
    view->params = params;
}
