// What the fuser, which works from the roots down, wants to know about a term before it has seen the term's inputs.
#include "lower/pass.h"

enum { PAD_COST = 3, TAKE_COST = TE_CHEAP + 2, MOST_COST = 1 << 20 };

static bool is_live(const te_term *term) { return term->readers > 0 || term->root != TE_NONE; }

static bool repeats_input(const te_term *term, int k) {
    return (k > 0 && term->in[k] == term->in[0]) || (k > 1 && term->in[k] == term->in[1]);
}

static void claim(te_term *term, te_term *wanted) {
    term->wants = wanted;
    if (wanted) wanted->claimant = term;
}

// A chain of writes shares one buffer, which is the target's own if the chain ends in a root that may overwrite that.
// Where the chain starts from another value that must stay as it is, that is copied there first.
static void claim_buffer(te_planner *planner, te_term *term) {
    int old = term->root == TE_NONE ? TE_NONE : planner->program->values.items[term->root].old;
    if (old != TE_NONE) term->destination = planner->term_of[old];
    if (!te_term_writes_part(term)) {
        claim(term, term->destination);
        return;
    }
    te_term *base = term->in[0];
    bool is_computed = base->kind != TE_NODE_STORED && base->kind != TE_NODE_BLANK;
    if (is_computed) base->reason = TE_REASON_WRITTEN;
    bool goes_on = is_computed && base->root == TE_NONE && !base->claimant;
    claim(term, goes_on ? base : term->destination);
    if (goes_on) base->destination = term->destination;
}

static void require_stored(te_term *term, te_reason reason) {
    if (!term) return;
    term->readers++;
    if (term->reason == TE_REASON_NONE) term->reason = reason;
}

static void count_readers(te_planner *planner) {
    for (int i = planner->terms.count - 1; i >= 0; i--) {
        te_term *term = te_term_in_pass(planner, i, -1);
        if (!is_live(term)) continue;
        for (int k = 0; k < term->input_count; k++) term->in[k]->readers += !repeats_input(term, k);
        if (term->kind == TE_NODE_REDUCE) term->in[0]->reducers++;
        for (int k = 0; k < term->arguments.count; k++)
            require_stored(term->arguments.items[k], TE_REASON_OPAQUE_INPUT);
        if (term->kind == TE_NODE_CALL) term->reason = TE_REASON_OPAQUE_RESULT;
        require_stored(term->guard, TE_REASON_GUARD);
        if (term->after) require_stored(term->after, TE_REASON_CHECKPOINT);
        if (term->after) require_stored(te_term_unshaped(term->in[0]), TE_REASON_CHECKPOINT);
        if (term->root != TE_NONE) term->reason = TE_REASON_ROOT;
        claim_buffer(planner, term);
    }
}

static bool is_likely_stored(const te_term *term) {
    if (term->kind == TE_NODE_STORED || term->kind >= TE_NODE_REDUCE || term->reason != TE_REASON_NONE) return true;
    if (term->owned) return term->readers > 1;
    return term->readers - term->reducers > 1 && term->cost > (term->rank ? TE_CHEAP : TE_CHEAP_FOR_A_SCALAR);
}

// Whether the term has an element of input `k` for each of its own.
static bool matches_input(const te_term *term, int k) {
    if (term->kind == TE_NODE_TAKE && k == 0) return true;
    if (term->kind == TE_NODE_PAD && k == 0) return true;
    if (term->kind != TE_NODE_VIEW) return term->kind == TE_NODE_RESHAPE || term->in[k]->rank == term->rank;
    for (int axis = 0; axis < term->rank; axis++)
        if (term->follows[0][axis] == TE_NONE) return false;
    return true;
}

static void price(te_term *term) {
    if (term->kind == TE_NODE_MAP) term->cost = te_ops[term->op].cost;
    if (term->kind == TE_NODE_PAD) term->cost = PAD_COST;
    if (term->kind == TE_NODE_TAKE) term->cost = TAKE_COST;
    for (int k = 0; k < term->input_count; k++) {
        const te_term *input = term->in[k];
        if (repeats_input(term, k) || !matches_input(term, k)) continue;
        term->cost += is_likely_stored(input) ? 0 : input->cost;
        term->loads += is_likely_stored(input) ? 1 : input->loads;
    }
    if (term->cost > MOST_COST) term->cost = MOST_COST;
    if (term->loads > MOST_COST) term->loads = MOST_COST;
}

// An axis may stay joined to the next if each input has neither, or both side by side.
static unsigned cuts_for_inputs(const te_term *term) {
    unsigned cuts = 0;
    for (int k = 0; k < term->input_count; k++) {
        const int8_t *follows = term->follows[k];
        for (int axis = 0; axis < term->in[k]->rank; axis++) {
            int own = (int)follows[axis];
            if (own == TE_NONE || own >= TE_MAX_RANK) continue;
            if (axis + 1 == term->in[k]->rank || follows[axis + 1] != own + 1) cuts |= te_bit(own);
            if (own > 0 && (axis == 0 || follows[axis - 1] != own - 1 || own - 1 == TE_NONE)) cuts |= te_bit(own - 1);
        }
    }
    return term->axis == TE_NONE ? cuts : cuts | te_bit(term->axis) | te_bit(term->axis) >> 1;
}

// Where a reshape does not factor, the term that needs the cut is stored. One is better than several of its inputs.
static void find_cuts(te_term *term) {
    if (te_term_rearranges(term)) return;
    term->own_cuts = cuts_for_inputs(term);
    for (int k = 0; term->kind == TE_NODE_MAP && k < term->input_count; k++) {
        const te_term *input = term->in[k];
        if (repeats_input(term, k) || input->rank != term->rank || is_likely_stored(input) || input->owned) continue;
        term->own_cuts |= term->cuts & input->cuts;
        term->cuts |= input->cuts;
    }
    term->cuts |= term->own_cuts;
}

static bool can_be_epilogue(te_tape *tape, const te_term *term, int k) {
    const te_term *input = term->in[k];
    if (!input->owned || input->readers > 1 || input->reason != TE_REASON_NONE || !matches_input(term, k)) return false;
    if (term->kind != TE_NODE_VIEW) return term->kind != TE_NODE_PAD && (term->kind != TE_NODE_TAKE || k == 1);
    return te_size_equal(tape, te_term_count(tape, term), te_term_count(tape, input));
}

static void find_owned(te_tape *tape, te_term *term) {
    for (int k = 0; k < term->input_count; k++)
        if ((!term->owned || term->owned->kind != TE_NODE_DOT) && can_be_epilogue(tape, term, k))
            term->owned = term->in[k]->owned;
}

// An epilogue has the sources of its core.
static void find_sources(te_term *term) {
    for (int k = 0; k < term->input_count; k++) {
        const te_term *input = term->in[k];
        if (!te_term_spans_loop(term) && !matches_input(term, k)) continue;
        bool is_epilogue = term->owned && term->owned == input->owned && term->owned->kind == TE_NODE_REDUCE;
        term->sources |= is_likely_stored(input) && !is_epilogue ? UINT64_C(1) << (input->value & 63) : input->sources;
    }
}

static void find_spread(te_term *term) {
    for (int k = 0; k < term->input_count && !term->spread; k++) {
        const te_term *input = term->in[k];
        if (input->kind == TE_NODE_REDUCE || input->reason == TE_REASON_NONE) term->spread = input->spread;
    }
}

// Scalars, which everything shares, connect nothing that is larger.
static void join_family(te_planner *planner, te_term *term) {
    for (int k = 0; term->kind < TE_NODE_REDUCE && !term->after && k < term->input_count; k++) {
        if (term->in[k]->kind == TE_NODE_NUMBER || !matches_input(term, k)) continue;
        te_family *family = te_family_of(term->in[k]);
        if (!term->family)
            term->family = family;
        else if (family != te_family_of(term))
            family->parent = te_family_of(term);
    }
    if (!term->family && term->kind != TE_NODE_NUMBER) term->family = TE_NEW(&planner->arena, te_family);
}

// A family updates a target if it computes the target's new value from its old one.
static void find_updates(te_planner *planner) {
    for (int i = 0; i < planner->terms.count; i++) {
        const te_term *term = te_term_in_pass(planner, i, 1);
        if (!term->wants || te_term_writes_part(term) || !term->family || !term->wants->family) continue;
        te_family *family = te_family_of(term);
        if (family != te_family_of(term->wants) || family->updates_target) continue;
        family->updates_target = true;
        planner->updating_families++;
    }
}

void te_estimate(te_planner *planner) {
    count_readers(planner);
    for (int i = 0; i < planner->terms.count; i++) {
        te_term *term = te_term_in_pass(planner, i, 1);
        if (!is_live(term)) continue;
        for (int k = 0; k < term->input_count; k++)
            if (term->in[k]->generation > term->generation) term->generation = term->in[k]->generation;
        term->generation += te_term_writes_part(term);
        join_family(planner, term);
        if (te_term_spans_loop(term)) term->owned = term;
        if (term->kind == TE_NODE_REDUCE) term->spread = term;
        if (term->kind < TE_NODE_REDUCE) {
            find_spread(term);
            price(term);
            find_owned(&planner->tape, term);
        }
        find_sources(term);
        find_cuts(term);
    }
    find_updates(planner);
}
