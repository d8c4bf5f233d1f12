// Loops, and affine indices over them.
#include "lower/group.h"

#include <string.h>

unsigned te_group_loops_in_role(const te_group *group, te_loop_role role) {
    unsigned loops = 0;
    for (int loop = 0; loop < group->loop_count; loop++)
        if (group->role[loop] == role) loops |= te_bit(loop);
    return loops;
}

te_size te_group_points(const te_group *group, unsigned loops) {
    te_size points = TE_ONE;
    for (int i = group->loop_count - 1; i >= 0; i--)
        if (te_has_bit(loops, group->order[i]))
            points = te_size_mul(group->tape, group->extent[group->order[i]], points);
    return points;
}

te_affine *te_affine_new(te_group *group) {
    te_affine *affine = TE_NEW(group->tape->arena, te_affine);
    affine->next = group->affines;
    group->affines = affine;
    return affine;
}

static void set_stride(te_affine *affine, int variable, te_size stride) {
    affine->stride[variable] = stride;
    affine->variables =
        stride == TE_ZERO ? affine->variables & ~te_bit(variable) : affine->variables | te_bit(variable);
}

static const te_affine *new_variable(te_group *group, int variable, te_size extent) {
    group->extent[variable] = extent;
    te_affine *position = te_affine_new(group);
    set_stride(position, variable, TE_ONE);
    return position;
}

const te_affine *te_group_add_loop(te_group *group, te_size extent, te_loop_role role) {
    int loop = group->loop_count++;
    group->order[loop] = (int8_t)loop;
    group->role[loop] = (uint8_t)role;
    return new_variable(group, loop, extent);
}

void te_group_reverse_loop(te_group *group, int loop) {
    te_tape *tape = group->tape;
    te_size last = te_size_sub(tape, group->extent[loop], TE_ONE);
    for (te_affine *affine = group->affines; affine; affine = affine->next) {
        affine->base = te_size_add(tape, affine->base, te_size_mul(tape, affine->stride[loop], last));
        set_stride(affine, loop, te_size_sub(tape, TE_ZERO, affine->stride[loop]));
    }
}

static bool loads_same_position(const te_group *group, int variable, const te_use *take, te_size limit) {
    const te_use *known = group->gather[variable];
    return known->in[1] == take->in[1] && known->mask == take->mask &&
           te_size_equal(group->tape, group->extent[variable], limit);
}

const te_affine *te_group_add_gather(te_group *group, te_use *take, te_size limit) {
    if (!group->gather) group->gather = TE_NEW_ARRAY(group->tape->arena, te_use *, TE_GROUP_VARIABLES);
    int end = TE_GROUP_LOOPS + group->gather_count;
    take->variable = TE_GROUP_LOOPS;
    while (take->variable < end && !loads_same_position(group, take->variable, take, limit)) take->variable++;
    if (take->variable == end) group->gather[TE_GROUP_LOOPS + group->gather_count++] = take;
    return new_variable(group, take->variable, limit);
}

const te_affine *te_group_position(te_group *group, unsigned loops) {
    te_affine *position = te_affine_new(group);
    te_size stride = TE_ONE;
    for (int i = group->loop_count - 1; i >= 0; i--) {
        int loop = (int)group->order[i];
        if (!te_has_bit(loops, loop)) continue;
        set_stride(position, loop, stride);
        stride = te_size_mul(group->tape, group->extent[loop], stride);
    }
    return position;
}

void te_affine_add(te_tape *tape, te_affine *sum, const te_affine *term, te_size scale) {
    sum->base = te_size_add(tape, sum->base, te_size_mul(tape, term->base, scale));
    TE_EACH_BIT (variable, term->variables)
        set_stride(sum, variable,
                   te_size_add(tape, sum->stride[variable], te_size_mul(tape, term->stride[variable], scale)));
}

bool te_affine_equal(te_tape *tape, const te_affine *a, const te_affine *b) {
    if (a == b) return true;
    if (!a || !b || a->variables != b->variables) return false;
    TE_EACH_BIT (variable, a->variables)
        if (!te_size_equal(tape, a->stride[variable], b->stride[variable])) return false;
    return te_size_equal(tape, a->base, b->base);
}

void te_affine_range(const te_group *group, const te_affine *affine, te_size *least, te_size *most) {
    te_tape *tape = group->tape;
    *least = *most = affine->base;
    TE_EACH_BIT (variable, affine->variables) {
        te_size stride = affine->stride[variable];
        te_size *end = te_size_less(tape, stride, TE_ZERO) ? least : most;
        *end = te_size_add(tape, *end, te_size_mul(tape, stride, te_size_sub(tape, group->extent[variable], TE_ONE)));
    }
}

te_index *te_index_new(const te_group *group) { return TE_NEW(group->tape->arena, te_index); }

bool te_index_equal(te_tape *tape, const te_index *a, const te_index *b, int rank) {
    for (int axis = 0; a != b && axis < rank; axis++)
        if (!te_affine_equal(tape, a->axis[axis], b->axis[axis])) return false;
    return true;
}

te_affine te_index_flat(te_tape *tape, const te_index *index, const te_size dim[], int rank) {
    te_affine flat = {};
    te_size stride = TE_ONE;
    for (int axis = rank - 1; axis >= 0; axis--) {
        if (index->axis[axis]) te_affine_add(tape, &flat, index->axis[axis], stride);
        if (axis > 0) stride = te_size_mul(tape, dim[axis], stride);
    }
    return flat;
}

// Leaves `loop` with `inner` of its points, and gives the rest to a new loop just outside it.
static void split_loop(te_group *group, int loop, te_size inner) {
    int outer = group->loop_count++;
    int place = 0;
    while (group->order[place] != loop) place++;
    memmove(group->order + place + 1, group->order + place, (size_t)(outer - place));
    group->order[place] = (int8_t)outer;
    group->role[outer] = group->role[loop];
    group->extent[outer] = te_size_div(group->tape, group->extent[loop], inner);
    group->extent[loop] = inner;
    for (te_affine *affine = group->affines; affine; affine = affine->next)
        set_stride(affine, outer, te_size_mul(group->tape, affine->stride[loop], inner));
}

// Splits each loop that runs through whole multiples of `size` in steps that are smaller.
static void split_at(te_group *group, const te_affine *position, te_size size) {
    te_tape *tape = group->tape;
    TE_EACH_BIT (loop, position->variables & te_group_loops(group) & ~group->unsplittable) {
        te_size step = te_size_abs(tape, position->stride[loop]);
        if (group->loop_count == TE_GROUP_LOOPS || !te_size_less(tape, step, size)) continue;
        if (!te_size_less(tape, TE_ZERO, step) || !te_size_divides(tape, step, size)) continue;
        te_size inner = te_size_div(tape, size, step);
        if (te_size_less(tape, inner, group->extent[loop]) && te_size_divides(tape, inner, group->extent[loop]))
            split_loop(group, loop, inner);
    }
}

// What is left of a stride beyond whole multiples of `size`. A diagonal has both parts.
static te_size remainder_of(te_tape *tape, te_size stride, te_size size) {
    if (te_size_divides(tape, size, stride)) return TE_ZERO;
    bool is_diagonal =
        te_size_equal(tape, te_size_mod(tape, stride, size), TE_ONE) && !te_size_equal(tape, stride, TE_ONE);
    return is_diagonal && te_size_less(tape, TE_ONE, te_size_abs(tape, stride)) ? TE_ONE : stride;
}

// position = quotient * size + remainder, with the remainder in [0, size) at every point.
static bool divide(te_group *group, const te_affine *position, te_size size, const te_affine **quotient,
                   const te_affine **remainder) {
    te_tape *tape = group->tape;
    split_at(group, position, size);
    te_affine *high = te_affine_new(group);
    te_affine *low = te_affine_new(group);
    high->base = te_size_div(tape, position->base, size);
    low->base = te_size_mod(tape, position->base, size);
    TE_EACH_BIT (variable, position->variables) {
        te_size stride = position->stride[variable];
        te_size rest = remainder_of(tape, stride, size);
        if (rest != stride) set_stride(high, variable, te_size_div(tape, te_size_sub(tape, stride, rest), size));
        set_stride(low, variable, rest);
    }
    te_size least = TE_ZERO;
    te_size most = TE_ZERO;
    te_affine_range(group, low, &least, &most);
    if (te_size_less(tape, least, TE_ZERO) || !te_size_less(tape, most, size)) return false;
    *quotient = high;
    *remainder = low;
    return true;
}

const te_index *te_index_cut(te_group *group, const te_index *index, const te_size dim[], int rank, unsigned cuts) {
    te_index *result = nullptr;
    int last = rank - 1; // of the joined axes that `axis` is among
    for (int axis = rank - 2; axis >= 0; axis--) {
        if (!index->axis[axis] && te_has_bit(cuts, axis)) {
            if (!result) *(result = te_index_new(group)) = *index;
            te_size size = te_size_product(group->tape, dim + axis + 1, last - axis);
            if (!divide(group, result->axis[last], size, &result->axis[axis], &result->axis[last])) return nullptr;
            index = result;
        }
        if (index->axis[axis]) last = axis;
    }
    return index;
}

// The first axis after which `term` has `inner` elements, or TE_NONE.
static int axis_outside(te_tape *tape, const te_term *term, te_size inner) {
    for (int axis = 0; axis < term->rank - 1; axis++)
        if (te_size_equal(tape, te_size_product(tape, term->dim + axis + 1, term->rank - axis - 1), inner)) return axis;
    return TE_NONE;
}

// Where both shapes have a boundary it is kept, so that a position that is out of range under a mask need not be
// divided again.
const te_index *te_index_reshaped(te_group *group, const te_index *index, const te_term *from, const te_term *to) {
    te_tape *tape = group->tape;
    te_index *result = te_index_new(group);
    te_affine *sum = nullptr;
    te_size inner = TE_ONE;
    te_size scale = TE_ONE;
    for (int axis = from->rank - 1; axis >= 0; axis--) {
        int boundary = !sum ? to->rank - 1 : index->axis[axis] ? axis_outside(tape, to, inner) : TE_NONE;
        if (!sum || boundary != TE_NONE) {
            result->axis[boundary] = sum = te_affine_new(group);
            scale = TE_ONE;
        }
        if (index->axis[axis]) te_affine_add(tape, sum, index->axis[axis], scale);
        scale = te_size_mul(tape, from->dim[axis], scale);
        inner = te_size_mul(tape, from->dim[axis], inner);
    }
    return result;
}

static unsigned variables_of(const te_use *use) {
    unsigned variables = 0;
    for (int axis = 0; axis < use->term->rank; axis++)
        if (use->index->axis[axis]) variables |= use->index->axis[axis]->variables;
    return variables;
}

unsigned te_use_loops(const te_use *use) {
    unsigned variables = variables_of(use);
    // A gather's own index holds only earlier gathers.
    for (int gather = te_last_bit(variables); gather >= TE_GROUP_LOOPS; gather = te_last_bit(variables))
        variables = (variables & ~te_bit(gather)) | variables_of(use->group->gather[gather]->in[1]);
    return variables;
}

// If the strides are those of a dense array, in some order and direction, gives how many elements that has.
static bool is_dense(const te_group *group, const te_affine *position, te_size *count) {
    te_tape *tape = group->tape;
    unsigned left = position->variables;
    te_size covered = TE_ONE;
    while (left) {
        int next = TE_NONE;
        for (int i = group->loop_count - 1; i >= 0 && next == TE_NONE; i--) {
            int loop = (int)group->order[i];
            if (!te_has_bit(left, loop)) continue;
            te_size stride = position->stride[loop];
            if (stride == covered || te_size_equal(tape, te_size_abs(tape, stride), covered)) next = loop;
        }
        if (next == TE_NONE) return false;
        covered = te_size_mul(tape, group->extent[next], covered);
        left &= ~te_bit(next);
    }
    *count = covered;
    return true;
}

static bool meets_elements_once(const te_use *use, bool meets_all) {
    if (use->mask) return false;
    unsigned seen = 0;
    for (int first = 0, axis = 0; axis < use->term->rank; axis++) {
        const te_affine *position = use->index->axis[axis];
        if (!position) continue;
        if (position->variables & (seen | ~te_group_loops(use->group))) return false;
        te_size count = TE_ZERO;
        if ((meets_all || te_bit_count(position->variables) > 1) && !is_dense(use->group, position, &count))
            return false;
        te_tape *tape = use->group->tape;
        if (meets_all && !te_size_equal(tape, count, te_size_product(tape, use->term->dim + first, axis + 1 - first)))
            return false;
        seen |= position->variables;
        first = axis + 1;
    }
    return true;
}

bool te_use_is_exact(const te_use *use) { return meets_elements_once(use, true); }

bool te_use_repeats_nothing(const te_use *use) { return meets_elements_once(use, false); }

bool te_use_picks_few(const te_use *use, unsigned loops, int64_t share) {
    if (!(variables_of(use) & ~te_bits_below(TE_GROUP_LOOPS))) return false;
    te_tape *tape = use->group->tape;
    te_size reads = te_size_mul(tape, te_group_points(use->group, loops), te_size_constant(tape, share));
    return !te_size_less(tape, te_term_count(tape, use->term), reads);
}
