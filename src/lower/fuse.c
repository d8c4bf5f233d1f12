// The fuser's choices. It visits terms from the roots down, so that it knows every use of a term when it decides
// whether to compute the term at each of them, or to store it; and if so, in which kernel.
#include "lower/pass.h"
#include "lower/sliding.h"

enum {
    SEATS_TRIED = 4,
    SHORTEST_PACKED_ROW = 8,
    LARGEST_CACHED_PADDING = 1 << 22,
    MANY_READS = 10,

    CHEAP_FOR_A_LINE = 64,    // for a value that is computed outside the innermost loop
    MOST_OPERAND_LOADS = 2,   // in a prologue, which runs once per tile
    MOST_REPEATED_LOADS = 11, // within the kernels that read a value at several places
    MOST_RECOMPUTATIONS = 32  // of a value that is no scalar
};

// --- Should it be stored? ---

static bool is_hoisted(const te_use *use) {
    const te_group *group = use->group;
    if (use->term->rank == 0) return true;
    if (group->kind == TE_KERNEL_CONTRACT || group->kind == TE_KERNEL_FOLD) return false;
    unsigned inner = te_group_loops_in_role(group, TE_LOOP_REDUCED);
    if (!inner && group->loop_count > 0) inner = te_bit(group->order[group->loop_count - 1]);
    return !(te_use_loops(use) & inner);
}

static bool is_cheap(const te_use *use) {
    const te_term *term = use->term;
    if (term->cost <= TE_CHEAP) return true;
    return term->cost <= (term->rank ? CHEAP_FOR_A_LINE : TE_CHEAP_FOR_A_SCALAR) && is_hoisted(use);
}

// As a vector is in its product with a matrix.
static bool is_read_by_many_lines(const te_use *use) {
    return use->group->kind == TE_KERNEL_REDUCE && (use->flags & TE_USE_REPEATED) && !is_hoisted(use);
}

// Computing one function of one load a second time, in another kernel, beats writing it and reading it back.
static bool is_quicker_than_memory(const te_term *term) {
    const te_use *other = term->uses->next;
    return !other->next && other->group != term->uses->group && term->loads == 1 && term->cost <= 2 * TE_CHEAP;
}

// Each of its loads then becomes a gather.
static bool is_read_sparsely(const te_use *use) {
    return te_use_picks_few(use, te_group_loops(use->group), use->term->loads > 1 ? use->term->loads : 1);
}

static unsigned axes_apart(const te_use *a, const te_use *b) {
    unsigned axes = 0;
    for (int axis = 0; axis < a->term->rank; axis++)
        if (!te_affine_equal(a->group->tape, a->index->axis[axis], b->index->axis[axis])) axes |= te_bit(axis);
    return axes;
}

// A kernel that reads most of a term at several places, as the second half of a separable filter does, would repeat all
// of its loads for each. Where those places lie along several axes, about half of the loads tend to coincide, and in a
// vector most.
static bool is_under_a_wide_stencil(const te_term *term, int uses) {
    if (term->rank < 2 || (int64_t)(uses - 1) * term->loads <= MOST_REPEATED_LOADS) return false;
    int64_t repeated = 0;
    unsigned axes = 0;
    for (const te_use *use = term->uses; use->next; use = use->next) {
        if (use->next->group != use->group || use->flags & TE_USE_REPEATED) continue;
        te_tape *tape = use->group->tape;
        te_size reads = te_group_points(use->group, te_use_loops(use));
        if (!te_size_less(tape, te_term_count(tape, term), te_size_add(tape, reads, reads))) continue;
        repeated += term->loads;
        axes |= axes_apart(use, use->next);
    }
    return repeated > (te_bit_count(axes) > 1 ? 2 : 1) * MOST_REPEATED_LOADS;
}

// Each further kernel that recomputes a term loads all that it is made of, instead of the term.
static te_reason price_of_recomputing(const te_planner *planner, const te_term *term) {
    int uses = 0;
    int64_t groups = 0;
    for (const te_use *use = term->uses; use; use = use->next, uses++) {
        bool is_costly = !is_cheap(use);
        if ((use->flags & TE_USE_OPERAND) && (is_costly || (term->rank && term->loads > MOST_OPERAND_LOADS)))
            return TE_REASON_OPERAND;
        if ((use->flags & TE_USE_REPEATED) && is_costly && !is_read_sparsely(use)) return TE_REASON_BROADCAST;
        if (term->loads > MOST_OPERAND_LOADS && is_read_by_many_lines(use)) return TE_REASON_BROADCAST;
        if (term->uses->next && is_costly && !is_quicker_than_memory(term)) return TE_REASON_SHARED;
        groups += !use->is_repeat;
    }
    if (planner->traits->is_host && is_under_a_wide_stencil(term, uses)) return TE_REASON_SHARED;
    bool is_dearer = uses > MOST_RECOMPUTATIONS || (groups - 1) * term->loads > groups;
    return term->rank && is_dearer ? TE_REASON_SHARED : TE_REASON_NONE;
}

// A kernel that comes after a write would force a copy of the whole buffer by reading a part of the old one.
static bool is_read_after_overwrite(te_tape *tape, te_term *part) {
    if (part->kind != TE_NODE_VIEW && part->kind != TE_NODE_TAKE) return false;
    te_term *source = te_term_unshaped(part->in[0]);
    const te_term *write = source->claimant;
    if (!write || !te_term_writes_part(write)) return false;
    for (const te_use *use = part->uses; use; use = use->next) {
        if (use->group->head == write || use->group->head->generation < write->generation) continue;
        te_size count = te_term_count(tape, part);
        return !te_size_less(tape, te_term_count(tape, source), te_size_add(tape, count, count));
    }
    return false;
}

// Decoding by blocks splits one loop of a contraction, and is worth that. The gradient of a pool would split two, and
// leave rows too short to pack.
static bool shatters_an_operand(te_tape *tape, const te_term *term) {
    if (term->kind != TE_NODE_VIEW && term->kind != TE_NODE_MAP) return false;
    for (const te_use *use = term->uses; use; use = use->next)
        if (use->group->kind == TE_KERNEL_CONTRACT && (use->flags & TE_USE_OPERAND) && te_use_split_positions(use) > 1)
            return te_size_less(tape, term->dim[term->rank - 1], te_size_constant(tape, SHORTEST_PACKED_ROW));
    return false;
}

// Whether the use slides over the padded axis, along both a reduced loop and another.
static bool slides_over_padding(const te_use *use) {
    const te_affine *position = use->index->axis[use->term->axis];
    unsigned reduced = te_group_loops_in_role(use->group, TE_LOOP_REDUCED);
    return position && position->variables & reduced && position->variables & te_group_loops(use->group) & ~reduced;
}

static bool reads_each_so_often(te_tape *tape, const te_use *use, int64_t times) {
    te_size reads = te_group_points(use->group, te_use_loops(use));
    return !te_size_less(tape, reads, te_size_mul(tape, te_term_count(tape, use->term), te_size_constant(tape, times)));
}

// A contraction reads stored windows in place, which repays the copy unless strides skip much of it.
// A reduction's masks are costly along the last axis, where a copy that leaves the caches must save many of them.
// Along another, they only keep long windows from sharing their rows.
static bool is_worth_padding(te_tape *tape, const te_use *use) {
    const te_term *term = use->term;
    if (use->group->kind == TE_KERNEL_CONTRACT) return use->flags & TE_USE_OPERAND && reads_each_so_often(tape, use, 1);
    if (use->group->kind != TE_KERNEL_REDUCE) return false;
    if (term->axis != term->rank - 1) return te_has_long_windows(use->group) && reads_each_so_often(tape, use, 2);
    bool is_cached = te_size_less(tape, te_term_count(tape, term), te_size_constant(tape, LARGEST_CACHED_PADDING));
    return reads_each_so_often(tape, use, is_cached ? 2 : MANY_READS);
}

static bool is_padding_under_windows(te_tape *tape, const te_term *term) {
    if (term->kind != TE_NODE_PAD || term->axis == TE_NONE) return false;
    for (const te_use *use = term->uses; use; use = use->next)
        if (slides_over_padding(use) && is_worth_padding(tape, use)) return true;
    return false;
}

static bool has_room(const te_term *term) {
    int uses = 0;
    for (const te_use *use = term->uses; use; use = use->next) uses++;
    for (const te_use *use = term->uses; use; use = use->next) {
        const te_group *group = use->group;
        if (group->weight > TE_FULL_WEIGHT) return false;
        if (term->kind == TE_NODE_TAKE && TE_GROUP_LOOPS + group->gather_count + uses > TE_GROUP_VARIABLES)
            return false;
    }
    return true;
}

// A term that owns a core is stored as that core's epilogue, unless its one reader can take the core in.
static te_reason reason_to_store(te_planner *planner, te_term *term) {
    if (term->reason != TE_REASON_NONE || term->input_count == 0 || term->is_part) return term->reason;
    if (te_term_writes_part(term)) return TE_REASON_WRITTEN;
    if (term->kind == TE_NODE_SORT) return TE_REASON_SORTED;
    if (shatters_an_operand(&planner->tape, term)) return TE_REASON_OPERAND;
    if (is_read_after_overwrite(&planner->tape, term)) return TE_REASON_SNAPSHOT;
    if (te_term_rearranges(term)) return TE_REASON_NONE;
    if (!planner->program->mode.is_fused) return TE_REASON_EAGER;
    if (planner->traits->stores_padding && is_padding_under_windows(&planner->tape, term)) return TE_REASON_PADDING;
    if (!has_room(term)) return TE_REASON_BUDGET;
    if (!term->owned) return price_of_recomputing(planner, term);
    return term->uses->next ? TE_REASON_SHARED : te_core_obstacle(planner, term->uses, term->owned);
}

static te_reason compute_at_each_use(te_planner *planner, te_term *term) {
    if (te_term_spans_loop(term)) return te_core_absorb(planner, term->uses);
    for (te_use *use = term->uses; use; use = use->next)
        if (!te_use_prepare(use)) return TE_REASON_RESHAPE;
    for (te_use *use = term->uses; use; use = use->next) te_use_expand(use);
    return TE_REASON_NONE;
}

// --- Which kernel stores it? ---

void te_group_add_output(te_output output) {
    te_group *group = output.use->group;
    output.term->home = group;
    group->sources |= output.term->sources;
    TE_APPEND(group->tape->arena, group->outputs, output);
}

static bool can_store_at(const te_use *use) {
    const te_group *group = use->group;
    unsigned loops = te_use_loops(use);
    unsigned result_loops = te_group_loops(group) & ~te_group_loops_in_role(group, TE_LOOP_REDUCED) &
                            ~te_group_loops_in_role(group, TE_LOOP_INNER);
    if (group->kind == TE_KERNEL_CONTRACT || group->kind == TE_KERNEL_FOLD)
        return loops == result_loops && !(use->flags & (TE_USE_OPERAND | TE_USE_STREAMED));
    return loops == te_group_loops(group) || (group->kind == TE_KERNEL_REDUCE && loops == result_loops);
}

// A group that must wait, or that writes over a part, is a poor place for a value that other groups wait for.
static bool takes_outputs(const te_group *group, const te_term *term) {
    if (group->kind == TE_KERNEL_SORT || group->kind == TE_KERNEL_SCATTER || group->weight > TE_FULL_WEIGHT)
        return false;
    bool has_other_readers = term->uses && (term->uses->next || term->uses->group != group);
    if (te_term_writes_part(group->head)) return !has_other_readers;
    return !group->is_waiting || term->root != TE_NONE;
}

static bool try_to_store_at(te_planner *planner, te_use *use) {
    te_term *term = use->term;
    te_group *group = use->group;
    if (!te_use_is_exact(use)) return false;
    if (te_term_spans_loop(term)) {
        if (te_core_absorb(planner, use) != TE_REASON_NONE) return false;
    } else {
        bool is_epilogue = term->owned && !(group->is_waiting && term->root != TE_NONE);
        if (is_epilogue ? te_core_obstacle(planner, use, term->owned) != TE_REASON_NONE : !can_store_at(use))
            return false;
        if (term->kind == TE_NODE_TAKE && TE_GROUP_LOOPS + group->gather_count == TE_GROUP_VARIABLES) return false;
        if (!te_use_prepare(use)) return false;
        if (!can_store_at(use)) te_group_make_lines(group, te_use_loops(use));
        te_use_expand(use);
    }
    te_group_add_output((te_output){.term = term, .use = use});
    return true;
}

// The use whose group can run before those of all others, or NULL if there is none.
static te_use *first_use(const te_term *term) {
    te_use *first = term->uses;
    for (te_use *use = term->uses; use; use = use->next)
        if (te_group_is_above(use->group, first->group)) first = use;
    return first;
}

static bool try_first_reader(te_planner *planner, te_term *term) {
    te_use *first = first_use(term);
    if (!first || (first->flags & TE_USE_WHOLE) || !takes_outputs(first->group, term)) return false;
    for (const te_use *use = term->uses; use; use = use->next)
        if (use != first && use->group == first->group) return false;
    return try_to_store_at(planner, first);
}

static const te_seat **seats_for(const te_term *term) {
    const te_term *core = term->owned;
    if (core && core->scores && !core->softmax)
        return &core->scores->fold_seats[core->follows[0][core->in[0]->rank - 1] < TE_MAX_RANK];
    if (core && core->kind == TE_NODE_REDUCE && core->in[0]->family) return &te_family_of(core->in[0])->lines;
    return term->family && !core ? &te_family_of(term)->maps : nullptr;
}

static bool updates_target(const te_planner *planner, const te_term *term) {
    return planner->program->mode.is_fused && planner->updating_families > 1 && term->wants &&
           !te_term_writes_part(term) && !te_term_spans_loop(term) && term->family &&
           te_family_of(term)->updates_target;
}

static bool reduces_alike(const te_term *a, const te_term *b) {
    if (!a || !b) return a == b;
    bool alike = a->in[0]->rank == b->in[0]->rank;
    for (int axis = 0; alike && axis < a->in[0]->rank; axis++) alike = a->follows[0][axis] == b->follows[0][axis];
    return alike;
}

// A group can move up as long as it waits for no other, and does not read `term`.
static bool raise_above(te_group *group, const te_group *reader, const te_term *term) {
    if (te_group_is_above(group, reader)) return true;
    for (const te_use *use = term->uses; use; use = use->next)
        if (use->group == group) return false;
    for (int i = 0; i < group->loads.count; i++)
        if (group->loads.items[i]->term->kind != TE_NODE_STORED) return false;
    group->level = reader->level + 1;
    return true;
}

static bool try_seat(te_planner *planner, te_term *term, const te_seat *seat) {
    const te_use *first = first_use(term);
    bool is_fold = term->owned && term->owned->scores;
    if (!seat->group->is_waiting && !is_fold && !(seat->group->sources & term->sources)) return false;
    if (!takes_outputs(seat->group, term) || !te_term_has_dims_of(&planner->tape, term, seat->term)) return false;
    if (first && !raise_above(seat->group, first->group, term)) return false;
    te_use *use = te_use_new(seat->group, term, seat->index, nullptr);
    if (try_to_store_at(planner, use)) return true;
    term->uses = use->next;
    return false;
}

void te_seat_offer(const te_seat **seats, const te_use *use) {
    te_seat *seat = TE_NEW(use->group->tape->arena, te_seat);
    *seat = (te_seat){use->group, use->term, use->index, *seats};
    *seats = seat;
}

// Terms that read the same values share a kernel even if neither reads the other.
static bool try_siblings(te_planner *planner, te_term *term) {
    bool is_update = updates_target(planner, term);
    const te_seat *seat =
        !is_update && term->spread && !term->owned && term->family ? te_family_of(term)->passes : nullptr;
    for (int i = 0; seat && i < SEATS_TRIED; i++, seat = seat->earlier)
        if (reduces_alike(term->spread, seat->group->reduced) && try_seat(planner, term, seat)) return true;
    const te_seat *const *seats = is_update ? &te_family_of(term)->maps : seats_for(term);
    seat = seats ? *seats : nullptr;
    for (int i = 0; seat && i < SEATS_TRIED; i++, seat = seat->earlier) {
        bool is_alike = is_update || reduces_alike(term->owned, seat->term->owned);
        if (seat->group->is_waiting == is_update && is_alike && try_seat(planner, term, seat)) return true;
    }
    return false;
}

te_use *te_group_start(te_planner *planner, te_term *head, te_term *space) {
    te_group *group = TE_NEW(&planner->arena, te_group);
    group->tape = &planner->tape;
    group->head = head;
    group->id = planner->groups.count;
    TE_APPEND(&planner->arena, planner->groups, group);
    te_index *index = te_index_new(group);
    for (int axis = 0; axis < space->rank; axis++)
        index->axis[axis] = te_group_add_loop(group, space->dim[axis], TE_LOOP_PARALLEL);
    return te_use_of(group, space, index, nullptr, 0);
}

te_group *te_group_copying(te_planner *planner, te_term *source, te_term *target) {
    te_use *use = te_group_start(planner, target, source);
    te_use_load(use);
    te_group_add_output((te_output){.term = target, .use = use});
    return use->group;
}

static te_use *start_writing_part(te_planner *planner, te_term *term) {
    te_use *use = te_group_start(planner, term, term->in[1]);
    te_group *group = use->group;
    te_output output = {.term = term, .use = use};
    if (term->kind == TE_NODE_SCATTER) {
        te_use writing = {.term = term, .group = group, .index = use->index};
        group->kind = TE_KERNEL_SCATTER;
        if (term->axis != TE_NONE) {
            group->role[term->axis] = TE_LOOP_REDUCED;
            group->unsplittable = te_bit(term->axis);
        }
        output.positions =
            te_use_operand(&writing, 2, nullptr, term->in[2]->rank < use->term->rank ? TE_USE_REPEATED : 0);
    }
    te_group_add_output(output);
    return use;
}

static int level_above_readers(const te_term *term, int least) {
    const te_use *first = first_use(term);
    return first && first->group->level >= least ? first->group->level + 1 : least;
}

static void start_group(te_planner *planner, te_term *term) {
    int level = level_above_readers(term, term->least_level);
    for (int i = 0; i < 2; i++)
        if (term->statistics[i]) level = level_above_readers(term->statistics[i], level);
    for (int i = 0; i < term->results.count; i++) {
        const te_term *result = term->results.items[i];
        if (result) level = level_above_readers(result, result->least_level > level ? result->least_level : level);
    }
    if (term->kind == TE_NODE_CALL) {
        te_start_opaque(planner, term)->level = level;
        return;
    }
    if (te_term_writes_part(term)) {
        start_writing_part(planner, term)->group->level = level;
        if (term->in[0]->least_level <= level) term->in[0]->least_level = level + 1;
        return;
    }
    te_use *use = te_group_start(planner, term, term);
    te_group *group = use->group;
    group->level = level;
    group->is_waiting = updates_target(planner, term);
    if (te_term_spans_loop(term) || term->kind == TE_NODE_SORT)
        te_core_absorb(planner, use);
    else
        te_use_expand(use);
    te_group_add_output((te_output){.term = term, .use = use});
    const te_seat **seats = group->is_waiting ? &te_family_of(term)->maps : seats_for(term);
    if (seats) te_seat_offer(seats, use);
}

static bool may_join_a_group(const te_planner *planner, const te_term *term) {
    if (!planner->program->mode.is_fused || term->kind >= TE_NODE_SORT || term->least_level > 0) return false;
    return term->reason != TE_REASON_SNAPSHOT && term->reason != TE_REASON_BUDGET && term->reason != TE_REASON_TAIL;
}

static void store(te_planner *planner, te_term *term) {
    bool has_joined =
        may_join_a_group(planner, term) && (try_first_reader(planner, term) || try_siblings(planner, term));
    if (!has_joined) start_group(planner, term);
    for (te_use *use = term->uses; use; use = use->next)
        if (use->group != term->home) te_use_load(use);
}

static bool has_read_statistics(const te_term *term) {
    return (term->statistics[0] && term->statistics[0]->uses) || (term->statistics[1] && term->statistics[1]->uses);
}

void te_fuse(te_planner *planner) {
    for (int i = planner->terms.count - 1; i >= 0; i--) {
        te_term *term = te_term_in_pass(planner, i, -1);
        te_fold_stream(planner, term);
        if (!term->uses && term->reason == TE_REASON_NONE && has_read_statistics(term))
            term->reason = TE_REASON_STATISTIC;
        if (term->kind == TE_NODE_BLANK || (!term->uses && term->reason == TE_REASON_NONE)) continue;
        if (term->kind == TE_NODE_STORED || term->kind == TE_NODE_STATISTIC || term->kind == TE_NODE_RESULT) {
            for (te_use *use = term->uses; use; use = use->next) te_use_load(use);
            continue;
        }
        term->reason = reason_to_store(planner, term);
        if (term->reason == TE_REASON_NONE) term->reason = compute_at_each_use(planner, term);
        if (term->reason != TE_REASON_NONE) store(planner, term);
    }
}
