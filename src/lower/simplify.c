// From values to terms.
#include "lower/planner.h"

#include <string.h>

// How many readers of a term are searched for a repeat. A miss only repeats work.
enum { TERMS_SEARCHED = 32, MOST_GUARDED_RESHAPES = 8, MOST_SEPARATE_RESHAPES = 8 };

// A value on its way to becoming `term`.
typedef struct {
    te_planner *planner;
    te_tape *tape;
    int index;
    const te_value *value;
    te_term *term;
} translation;

te_term *te_term_new(te_planner *planner, te_node_kind kind, te_dtype type) {
    te_term *term = TE_NEW(&planner->arena, te_term);
    term->kind = kind;
    term->dtype = (uint8_t)type;
    term->axis = TE_NONE;
    term->value = term->root = term->storage = TE_NONE;
    return term;
}

te_term *te_term_copy_of(te_planner *planner, te_term *source) {
    te_term *copy = te_term_new(planner, TE_NODE_COPY, source->dtype);
    te_term_copy_dims(copy, source);
    copy->in[copy->input_count++] = source;
    for (int axis = 0; axis < copy->rank; axis++) copy->follows[0][axis] = (int8_t)axis;
    return copy;
}

static bool computes_the_same(const te_term *a, const te_term *b) {
    return a->kind == b->kind && a->op == b->op && a->dtype == b->dtype && a->axis == b->axis &&
           a->custom == b->custom && a->guard == b->guard &&
           (a->plain_operand ? a->plain_operand : a->in[0]) == b->in[0] && a->in[1] == b->in[1] &&
           a->in[2] == b->in[2] && memcmp(a->follows, b->follows, sizeof a->follows) == 0;
}

// An earlier term that computes the same as `term`, or else that. Terms are listed under their latest input.
static te_term *recall(const te_planner *planner, te_term *term) {
    bool follows_from_inputs =
        term->kind == TE_NODE_MAP || (term->kind >= TE_NODE_TAKE && term->kind <= TE_NODE_STATISTIC);
    if (!follows_from_inputs || term->is_part || !planner->program->mode.is_fused) return term;
    te_term *latest = term->in[0];
    for (int k = 0; k < term->input_count; k++) {
        if (term->in[k]->kind == TE_NODE_NUMBER) return term;
        if (term->in[k]->value > latest->value) latest = term->in[k];
    }
    te_term *known = latest->first_listed;
    for (int i = 0; known && i < TERMS_SEARCHED; i++, known = known->next_listed)
        if (computes_the_same(known, term)) return known;
    term->next_listed = latest->first_listed;
    return latest->first_listed = term;
}

te_term *te_enlist(te_planner *planner, te_term *term) {
    te_term *known = recall(planner, term);
    if (known == term) TE_APPEND(&planner->arena, planner->terms, term);
    return known;
}

static const te_value *input_value(const translation *t, int k) {
    return &t->planner->program->values.items[t->value->in[k]];
}

static unsigned long_axes(const te_value *value) { return te_bits_below(value->rank) & ~(unsigned)value->ones; }

static int long_axes_before(const te_value *value, int axis) {
    return te_bit_count(long_axes(value) & te_bits_below(axis));
}

// The term's axis for an axis of a value, or TE_NONE.
static int8_t squeezed(const te_value *value, int axis) {
    return (int8_t)(te_has_bit(value->ones, axis) ? TE_NONE : long_axes_before(value, axis));
}

static void read_dims(const translation *t) {
    TE_EACH_BIT (axis, long_axes(t->value))
        t->term->dim[long_axes_before(t->value, axis)] = te_size_dim(t->tape, t->index, axis);
}

static te_size *new_params(const translation *t, int count) {
    return t->term->params = TE_NEW_ARRAY(t->tape->arena, te_size, count);
}

// Lines the last axes of input `k` up with those of `space`.
static void align(const translation *t, int k, const te_value *space) {
    const te_value *input = input_value(t, k);
    TE_EACH_BIT (axis, long_axes(input))
        t->term->follows[k][long_axes_before(input, axis)] = squeezed(space, axis + space->rank - input->rank);
}

static te_term *constant(const translation *t, int value) {
    te_term *term = te_term_new(t->planner, TE_NODE_NUMBER, t->value->dtype);
    term->op = (uint8_t)value;
    return term;
}

static te_term *filled(const translation *t, int value) {
    te_term *term = constant(t, value);
    read_dims(t);
    te_term_copy_dims(term, t->term);
    return te_enlist(t->planner, term);
}

static te_term *map(const translation *t) {
    te_term *term = t->term;
    if (term->kind == TE_NODE_MAP && t->value->axis == TE_MEAN_OF_SUM && term->in[0]->kind == TE_NODE_REDUCE) {
        if (term->in[0]->mean) return term->in[0]->mean;
        term->in[0]->mean = term;
    }
    for (int k = term->input_count - 1; k >= 0; k--) {
        align(t, k, t->value);
        for (int axis = 0; axis < term->in[k]->rank; axis++) term->dim[term->follows[k][axis]] = term->in[k]->dim[axis];
    }
    if (term->kind == TE_NODE_MAP) te_keep_tails(t->planner, term);
    return te_enlist(t->planner, term);
}

// Most steps and strides are 1, and knowing that keeps the tape short.
static te_size read_step(const translation *t, int param) {
    te_size step = te_size_param(t->tape, t->index, param);
    return te_size_equal(t->tape, step, TE_ONE) ? TE_ONE : step;
}

static te_term *view(const translation *t) {
    te_term *term = t->term;
    const te_value *input = input_value(t, 0);
    if (term->rank == 0 && term->in[0]->rank == 0) return term->in[0];
    read_dims(t);
    te_size *params = new_params(t, term->rank + term->in[0]->rank);
    TE_EACH_BIT (axis, long_axes(t->value)) {
        int source = te_label(t->value->label[0], axis);
        term->follows[0][long_axes_before(t->value, axis)] =
            (int8_t)(source == TE_NO_AXIS ? TE_NONE : squeezed(input, source));
        params[long_axes_before(t->value, axis)] = read_step(t, axis);
    }
    TE_EACH_BIT (axis, long_axes(input))
        params[term->rank + squeezed(input, axis)] = te_size_param(t->tape, t->index, t->value->rank + axis);
    te_keep_tail_in_view(t->planner, term);
    return te_enlist(t->planner, term);
}

static bool have_same_axes(const te_term *view, const te_term *other) {
    return view->rank == other->rank && view->in[0]->rank == other->in[0]->rank &&
           memcmp(view->follows, other->follows, sizeof view->follows) == 0;
}

// Of two RESHAPEs of VIEWs of the same elements, along the same axes.
static bool reshapes_alike(te_tape *tape, const te_term *a, const te_term *b) {
    const te_term *first = a->in[0], *second = b->in[0];
    bool alike = true;
    for (int i = first->rank + first->in[0]->rank; alike && i-- > 0;)
        alike = te_size_equal(tape, first->params[i], second->params[i]);
    return alike && te_term_has_dims_of(tape, first, second) && te_term_has_dims_of(tape, a, b) &&
           te_term_has_dims_of(tape, first->in[0], second->in[0]);
}

// Each use of a view has nodes of its own, and one whose reshape does not factor is stored. So once a term has had many
// reshaped views, equal ones are merged. That takes guards, which a few are not worth.
static te_term *reshaped_view(const translation *t) {
    te_term *term = t->term, *base = te_term_unshaped(term->in[0]->in[0]);
    if (++base->reshaped_views <= MOST_SEPARATE_RESHAPES) return te_enlist(t->planner, term);
    te_term *known = base->last_reshaped;
    for (int i = 0, guarded = 0; known && i < TERMS_SEARCHED && guarded < MOST_GUARDED_RESHAPES;
         i++, known = known->next_listed) {
        if (!have_same_axes(known->in[0], term->in[0])) continue;
        if (reshapes_alike(t->tape, known, term)) return known;
        guarded++;
    }
    term->next_listed = base->last_reshaped;
    return base->last_reshaped = te_enlist(t->planner, term);
}

static te_term *reshape(const translation *t) {
    te_term *term = t->term;
    if (term->rank <= 1 && term->in[0]->rank == term->rank) return term->in[0];
    read_dims(t);
    if (te_term_has_dims_of(t->tape, term, term->in[0])) return term->in[0];
    term->in[0] = te_term_unshaped(term->in[0]);
    if (te_term_has_dims_of(t->tape, term, term->in[0])) return term->in[0];
    return term->in[0]->kind == TE_NODE_VIEW ? reshaped_view(t) : te_enlist(t->planner, term);
}

static te_size size_along_axis(const translation *t) {
    bool is_one = te_has_bit(input_value(t, 0)->ones, t->value->axis);
    return is_one ? TE_ONE : te_size_dim(t->tape, t->value->in[0], t->value->axis);
}

static te_term *pad(const translation *t) {
    te_term *term = t->term;
    read_dims(t);
    align(t, 1, t->value);
    if (!term->in[0]) {
        term->kind = TE_NODE_COPY;
        term->in[0] = term->in[--term->input_count];
        memcpy(term->follows[0], term->follows[1], sizeof term->follows[0]);
        return te_enlist(t->planner, term);
    }
    if ((term->axis = squeezed(t->value, t->value->axis)) == TE_NONE) return term->in[0];
    align(t, 0, t->value);
    new_params(t, 2)[0] = te_size_param(t->tape, t->index, 0);
    term->params[1] = size_along_axis(t);
    return te_enlist(t->planner, term);
}

// The axis of in[0] that is taken along follows none.
static te_term *take(const translation *t) {
    te_term *term = t->term;
    read_dims(t);
    align(t, 1, t->value);
    new_params(t, 1)[0] = size_along_axis(t);
    if (!term->in[0]) {
        term->in[0] = te_enlist(t->planner, constant(t, 0));
        return te_enlist(t->planner, term);
    }
    align(t, 0, t->value);
    int taken = (int)squeezed(input_value(t, 0), t->value->axis);
    if (taken >= 0) term->follows[0][taken] = TE_NONE;
    return te_enlist(t->planner, term);
}

// Fills in the axes of a REDUCE or DOT from its labels.
static void follow_labels(const translation *t) {
    te_term *term = t->term;
    unsigned reduced = 0;
    for (int k = 0; k < term->input_count; k++)
        TE_EACH_BIT (axis, long_axes(input_value(t, k))) reduced |= te_bit(te_label(t->value->label[k], axis));
    reduced &= ~te_bits_below(TE_MAX_RANK);
    term->reduced_rank = (int8_t)te_bit_count(reduced);
    new_params(t, term->reduced_rank);
    for (int k = term->input_count - 1; k >= 0; k--) {
        const te_value *input = input_value(t, k);
        TE_EACH_BIT (axis, long_axes(input)) {
            int label = te_label(t->value->label[k], axis);
            bool is_kept = label < TE_MAX_RANK;
            int own = is_kept ? squeezed(t->value, label) : te_bit_count(reduced & te_bits_below(label));
            term->follows[k][long_axes_before(input, axis)] = (int8_t)(is_kept ? own : TE_MAX_RANK + own);
            (is_kept ? term->dim : term->params)[own] = term->in[k]->dim[long_axes_before(input, axis)];
        }
    }
}

static te_term *reduce(const translation *t) {
    if (!t->term->in[0]) return filled(t, t->value->op == TE_OP_MUL);
    follow_labels(t);
    if (t->term->reduced_rank == 0) return t->term->in[0];
    te_reduce_tail_last(t->planner, t->term);
    te_term *written = te_write_out(t->planner, t->term);
    return written ? written : te_enlist(t->planner, t->term);
}

// The products that a DOT sums, with the reduced axes last.
static te_term *products(const translation *t) {
    const te_term *dot = t->term;
    te_term *term = te_term_new(t->planner, TE_NODE_MAP, dot->dtype);
    te_term_copy_dims(term, dot);
    for (int axis = 0; axis < dot->reduced_rank; axis++) term->dim[term->rank++] = dot->params[axis];
    term->op = dot->reduced_rank > 0 ? TE_OP_PRODUCT : TE_OP_MUL;
    term->value = t->index;
    term->is_part = dot->reduced_rank > 0;
    term->guard = dot->guard;
    term->holed = dot->holed;
    for (; term->input_count < 2; term->input_count++) {
        int k = (int)term->input_count;
        term->in[k] = dot->in[k];
        for (int axis = 0; axis < dot->in[k]->rank; axis++) {
            int own = (int)dot->follows[k][axis];
            term->follows[k][axis] = (int8_t)(own < TE_MAX_RANK ? own : own - TE_MAX_RANK + dot->rank);
        }
    }
    return te_enlist(t->planner, term);
}

// Rebuilds the value at the start of `path` over the fold's own softmax. Returns NULL if a value on the way is stored.
static te_term *over_softmax(const translation *t, int index, te_path path) {
    const te_value *value = &t->planner->program->values.items[index];
    if (value->kind == TE_NODE_STORED) return nullptr;
    te_term *part = nullptr;
    if (path == TE_PATH_END) {
        t->term->softmax = part = te_term_copy_of(t->planner, t->term->scores);
        part->kind = TE_NODE_SOFTMAX;
    } else {
        int k = te_path_input(path, value->input_count);
        te_term *input = over_softmax(t, value->in[k], path >> 1);
        if (!input || value->kind == TE_NODE_COPY) return input;
        part = te_term_new(t->planner, TE_NODE_MAP, value->dtype);
        *part = *t->planner->term_of[index];
        part->root = TE_NONE;
        part->first_listed = nullptr;
        part->in[k] = input;
    }
    part->is_part = true;
    return te_enlist(t->planner, part);
}

static te_term *fold(const translation *t) {
    te_term *term = t->term;
    te_term *known = recall(t->planner, term);
    if (known != term) return known;
    term->scores = term->in[2];
    te_term *operand = term->op == TE_DOT_SOFTMAX ? over_softmax(t, t->value->in[0], t->value->axis) : nullptr;
    term->plain_operand = term->in[0];
    if (operand) term->in[0] = operand;

    TE_APPEND(t->tape->arena, t->planner->terms, term);
    return term;
}

static te_term *statistic(const translation *t) {
    te_term *term = t->term;
    te_term *source = term->in[1];
    if (!source || !source->softmax) return term->in[0];
    te_term **known = &source->statistics[term->op == TE_OP_ADD];
    if (*known) return *known;
    te_term_copy_dims(term, term->in[0]);
    term->in[0] = source;
    term->in[--term->input_count] = nullptr;
    return *known = te_enlist(t->planner, term);
}

// With no rows or no columns a contraction reuses nothing that tiles could exploit, and is a plain reduction.
static te_term *dot(const translation *t) {
    te_term *term = t->term;
    if (!term->in[0] || !term->in[1]) return filled(t, 0);
    term->input_count = 2;
    follow_labels(t);
    if (term->op == TE_DOT_HOLED) {
        term->guard = term->in[2];
        term->holed = t->value->axis;
    }
    if (term->reduced_rank == 0) return products(t);
    unsigned left = te_term_axes_of_input(term, 0);
    unsigned right = te_term_axes_of_input(term, 1);
    bool has_tiles = (left & ~right) && (right & ~left);
    if (has_tiles && term->op >= TE_DOT_STREAMED && te_suits_a_fold(t->planner, term, left & ~right, right & ~left))
        return fold(t);
    term->op = TE_DOT_PLAIN;
    term->in[2] = nullptr;
    if (has_tiles || term->rank + term->reduced_rank > TE_MAX_RANK) return te_enlist(t->planner, term);
    term->op = TE_OP_ADD;
    term->in[0] = products(t);
    term->in[--term->input_count] = nullptr;
    term->guard = nullptr;
    term->kind = TE_NODE_REDUCE;
    for (int axis = 0; axis < term->in[0]->rank; axis++)
        term->follows[0][axis] = (int8_t)(axis < term->rank ? axis : axis - term->rank + TE_MAX_RANK);
    return te_enlist(t->planner, term);
}

static te_term *along_axis(const translation *t) {
    if ((t->term->axis = squeezed(t->value, t->value->axis)) != TE_NONE) return map(t);
    return t->term->kind == TE_NODE_SCAN ? t->term->in[0] : filled(t, 0);
}

static te_term *write_part(const translation *t) {
    te_term *term = t->term;
    if (!term->in[1]) return term->in[0];
    te_term_copy_dims(term, term->in[0]);
    term->in[0] = te_term_unshaped(term->in[0]);
    const te_value *part = input_value(t, 1);
    int extra = term->kind == TE_NODE_SCATTER ? 3 : 1;
    te_size *params = new_params(t, term->in[1]->rank + extra);
    TE_EACH_BIT (axis, long_axes(part)) *params++ = read_step(t, axis);
    for (int i = 0; i < extra; i++) *params++ = te_size_param(t->tape, t->index, part->rank + i);
    if (term->kind == TE_NODE_SCATTER) {
        align(t, 2, part);
        term->axis = squeezed(part, t->value->axis);
        if (term->axis != TE_NONE) term->params[term->axis] = TE_ZERO;
    }
    return te_enlist(t->planner, term);
}

static te_term *delayed(te_planner *planner, const te_value *value) {
    te_term *copy = te_term_copy_of(planner, planner->term_of[value->in[0]]);
    copy->value = value->in[0];
    copy->after = planner->term_of[value->in[1]];
    while (copy->after && te_term_rearranges(copy->after)) copy->after = copy->after->in[0];
    return te_enlist(planner, copy);
}

static bool ends_product(const te_term *term) {
    for (int k = 0; k < term->input_count && term->kind < TE_NODE_PAD; k++)
        if (term->in[k] && term->in[k]->ends_product && (term->kind != TE_NODE_MAP || term->in[k]->rank == term->rank))
            return true;
    return term->kind == TE_NODE_DOT;
}

static te_term *translate(te_planner *planner, int index) {
    const te_value *value = &planner->program->values.items[index];
    if (value->flags & TE_VALUE_EMPTY) return nullptr;
    if (value->kind == TE_NODE_LIST) return nullptr;
    if (value->kind == TE_NODE_RESULT) return planner->term_of[value->in[0]]->results.items[value->label[0]];
    if (value->kind == TE_NODE_COPY && value->op == TE_COPY_AFTER) return delayed(planner, value);
    if (value->kind == TE_NODE_COPY && value->op != TE_COPY_LAID_OUT) return planner->term_of[value->in[0]];
    translation t = {planner, &planner->tape, index, value, te_term_new(planner, value->kind, value->dtype)};
    t.term->op = value->op;
    t.term->value = index;
    if (value->kind == TE_NODE_MAP) t.term->custom = (int)value->label[0];
    t.term->rank = (int8_t)te_bit_count(long_axes(value));
    t.term->input_count = (int8_t)value->input_count;
    for (int k = 0; k < value->input_count; k++) t.term->in[k] = planner->term_of[value->in[k]];
    t.term->ends_product = ends_product(t.term);
    switch (value->kind) {
    case TE_NODE_NUMBER: return te_enlist(planner, value->op ? constant(&t, value->op - 1) : t.term);
    case TE_NODE_COPY: t.term->reason = TE_REASON_LAYOUT; return map(&t);
    case TE_NODE_MAP: return map(&t);
    case TE_NODE_VIEW: return view(&t);
    case TE_NODE_RESHAPE: return reshape(&t);
    case TE_NODE_PAD: return pad(&t);
    case TE_NODE_TAKE: return take(&t);
    case TE_NODE_REDUCE: return reduce(&t);
    case TE_NODE_DOT: return dot(&t);
    case TE_NODE_STATISTIC: return statistic(&t);
    case TE_NODE_CALL: te_translate_call(planner, t.term); return t.term;
    case TE_NODE_SCAN:
    case TE_NODE_SORT: return along_axis(&t);
    case TE_NODE_UPDATE:
    case TE_NODE_SCATTER: return write_part(&t);
    default: read_dims(&t); return te_enlist(planner, t.term);
    }
}

// A root is held by the term that computes its elements, unless that has a buffer already.
static void place_root(te_planner *planner, int index) {
    te_term *term = te_term_unshaped(planner->term_of[index]);
    if (term->kind == TE_NODE_STORED || term->kind == TE_NODE_NUMBER || term->root != TE_NONE) {
        term = te_enlist(planner, te_term_copy_of(planner, term));
        term->value = index;
    }
    term->root = index;
}

void te_simplify(te_planner *planner) {
    const te_value *values = planner->program->values.items;
    int count = (int)planner->program->values.count;
    planner->term_of = TE_NEW_ARRAY(&planner->arena, te_term *, count);
    for (int i = 0; i < count; i++) {
        planner->term_of[i] = translate(planner, i);
        if (values[i].flags & TE_VALUE_ROOT) place_root(planner, i);
    }
}
