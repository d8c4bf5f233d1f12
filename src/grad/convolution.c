// The gradient of a contraction by an operand that is a view of overlapping windows.
#include "grad/contract.h"

#include <math.h>
#include <string.h>

enum { MOST_PHASES = 2, FEWEST_PHASED_CHANNELS = 16, FEWEST_POSITIONS_FOR_A_COPY = 128 };

// Two axes of a target that slide along one of its source: the result has `position`, and the other operand `tap`.
typedef struct {
    int position, tap;
    int axis;      // of the result, that has the position
    int64_t unit;  // both step by multiples of it
    int64_t reach; // of the taps, in units
} sliding;

static bool find_sliding(const te_target *t, int position, int tap, const te_named *result, const te_named *other,
                         sliding *out) {
    const te_view *view = &t->view;
    int64_t unit = view->step[position] == view->step[tap] && view->step[tap] > 0 ? view->step[tap] : 1;
    *out = (sliding){position, tap, te_long_axis(result, t->name[position]), unit,
                     (view->shape.dim[tap] - 1) * view->step[tap] / unit};
    return view->source[position] == view->source[tap] && view->source[tap] != TE_NO_AXIS && view->step[position] > 0 &&
           out->reach * unit >= view->step[position] && out->axis >= 0 && te_long_axis(other, t->name[position]) < 0 &&
           te_long_axis(other, t->name[tap]) >= 0 && te_long_axis(result, t->name[tap]) < 0;
}

static bool find_sliding_before(const te_target *t, int axis, const te_named *result, const te_named *other,
                                sliding *out) {
    return find_sliding(t, axis - 1, axis, result, other, out) || find_sliding(t, axis, axis - 1, result, other, out);
}

// The taps run backwards over the gradient, unless the filter is reversed instead.
static void slide_back(te_target *t, sliding pair, te_named *gradient, te_view *windows, bool is_filter_reversed) {
    te_view *view = &t->view;
    int64_t span = (view->shape.dim[pair.position] - 1) * view->step[pair.position] / pair.unit + pair.reach + 1;
    int last = windows->shape.rank++;
    windows->shape.dim[pair.axis] = span;
    windows->start[pair.axis] = is_filter_reversed ? 0 : pair.reach;
    windows->shape.dim[last] = view->shape.dim[pair.tap];
    windows->source[last] = pair.axis;
    windows->step[last] = (is_filter_reversed ? 1 : -1) * view->step[pair.tap] / pair.unit;
    gradient->name[last] = t->name[pair.tap];
    view->shape.dim[pair.position] = span;
    view->step[pair.position] = pair.unit;
    view->shape.dim[pair.tap] = 1;
    t->name[pair.tap] = (int8_t)(TE_FIRST_SPARE_NAME + TE_MAX_RANK + pair.tap);
}

static bool has_name(const te_target *t, int name) { return memchr(t->name, name, (size_t)t->view.shape.rank); }

// How many of the gradient's elements are summed for each tap.
static int64_t count_channels(const te_target *t, const te_named *gradient) {
    int64_t count = 1;
    for (int axis = 0; axis < gradient->node->shape.rank; axis++)
        if (!has_name(t, gradient->name[axis])) count *= gradient->node->shape.dim[axis];
    return count;
}

// The gradient of a convolution is one too, over windows of the result's gradient, and sums the taps itself. Windows
// that do not exist are holes, as in TE_DOT_HOLED. Returns whether the target had windows.
static bool convolve(te_target *t, te_named *gradient, te_named *other) {
    sliding pairs[TE_MAX_RANK / 2];
    int count = 0;
    for (int axis = 1; gradient->node && axis < t->view.shape.rank && gradient->node->shape.rank + count < TE_MAX_RANK;
         axis++) {
        sliding *pair = &pairs[count];
        if (!find_sliding_before(t, axis, gradient, other, pair)) continue;
        te_node *whole = count ? gradient->node : te_node_with_real(TE_OP_ADD, gradient->node, 0); // it has no -0
        te_node *spread = te_node_dilated(whole, pair->axis, t->view.step[pair->position] / pair->unit, -0.0);
        gradient->node = te_node_pad(spread, pair->axis, pair->reach, pair->reach, te_node_real(spread, -0.0));
        count++;
        axis++;
    }
    if (count == 0 || !gradient->node) return false;
    te_view windows = te_view_identity(gradient->node);
    bool reverses_filter = count_channels(t, gradient) == 1; // such windows are unrolled, which is best done forwards
    for (int i = 0; i < count; i++) {
        if (reverses_filter) other->node = te_node_flip(other->node, te_long_axis(other, t->name[pairs[i].tap]));
        slide_back(t, pairs[i], gradient, &windows, reverses_filter);
    }
    gradient->node = te_node_view(gradient->node, &windows);
    return true;
}

// The number of phases that a pair is best taken in, or 1. Few channels do not repay weaving the phases together.
static int64_t phases_of(const te_target *t, sliding pair, const te_named *gradient) {
    int64_t stride = t->view.step[pair.position], spacing = t->view.step[pair.tap];
    if (count_channels(t, gradient) < FEWEST_PHASED_CHANNELS) return 1;
    return spacing > 0 && stride % spacing == 0 && stride / spacing <= MOST_PHASES ? stride / spacing : 1;
}

// A filter lies in the order that suits the forward pass. On the CPU, one that many positions meet is worth storing as
// the matrix that the gradient multiplies by, with its summed axes last.
static te_named as_matrix(const te_target *t, te_named taps) {
    if (!taps.node || !taps.node->graph->is_host) return taps;
    te_view view = te_view_identity(taps.node);
    te_named matrix = taps;
    int64_t positions = 1;
    int count = 0;
    for (int axis = 0; axis < t->view.shape.rank; axis++)
        if (te_long_axis(&taps, t->name[axis]) < 0) positions *= t->view.shape.dim[axis];
    if (positions < FEWEST_POSITIONS_FOR_A_COPY) return taps;
    for (int is_summed = 0; is_summed < 2; is_summed++)
        for (int axis = 0; axis < view.shape.rank; axis++) {
            if (has_name(t, taps.name[axis]) == is_summed) continue;
            view.shape.dim[count] = taps.node->shape.dim[axis];
            view.source[count] = axis;
            matrix.name[count++] = taps.name[axis];
        }
    matrix.node = te_node_copy(te_node_view(taps.node, &view), TE_COPY_LAID_OUT);
    return matrix;
}

// The operand that a convolution's phases take their taps from.
typedef struct {
    te_node *node;
    te_node *is_finite; // NULL until it is needed
} filter;

// The least size that may be infinite in a product. Whether operands are rounded is known only when that is forced.
static double least_infinite(const te_node *x) {
    static const double F16_OVERFLOW = 0x1.ffep15, BF16_OVERFLOW = 0x1.ffp127;
    unsigned rounded = x->dtype == TE_F32 ? x->graph->rounded_types : 0;
    return te_has_bit(rounded, TE_F16) ? F16_OVERFLOW : te_has_bit(rounded, TE_BF16) ? BF16_OVERFLOW : INFINITY;
}

static te_node *is_all_finite(te_node *x) {
    te_node *size = te_node_unary(TE_OP_ABS, te_node_as_real(x));
    te_node *largest = size ? te_node_reduce(TE_OP_MAXIMUM, size, te_bits_below(size->shape.rank), false) : nullptr;
    return largest ? te_node_with_real(TE_OP_LT, largest, least_infinite(x)) : nullptr;
}

// Under a stride of n, an element meets only every nth tap. So the taps are taken in n phases, each a convolution with
// no zeros between its positions. It recurses once for each sliding axis.
// NOLINTNEXTLINE(misc-no-recursion)
static void add_phases(te_backward *pass, te_target t, te_named gradient, te_named other, filter *whole) {
    for (int axis = 1; gradient.node && axis < t.view.shape.rank; axis++) {
        sliding pair;
        if (!find_sliding_before(&t, axis, &gradient, &other, &pair)) continue;
        int64_t phases = phases_of(&t, pair, &gradient), taps = t.view.shape.dim[pair.tap];
        if (phases == 1) continue;
        for (int64_t phase = 0; phase < phases; phase++) {
            te_target part = t;
            part.view.start[t.view.source[pair.tap]] += phase * t.view.step[pair.tap];
            part.view.shape.dim[pair.tap] = (taps - phase + phases - 1) / phases;
            part.view.step[pair.tap] *= phases;
            te_named some = other;
            some.node = te_node_slice(other.node, te_long_axis(&other, t.name[pair.tap]), phase, taps, phases);
            add_phases(pass, part, gradient, some, whole);
        }
        return;
    }
    bool has_many_channels = gradient.node && count_channels(&t, &gradient) >= FEWEST_PHASED_CHANNELS;
    bool is_phase = other.node != whole->node;
    bool has_holes = convolve(&t, &gradient, &other), is_convolution = has_holes || is_phase;
    if (has_holes && !whole->is_finite && !(whole->is_finite = is_all_finite(whole->node))) gradient.node = nullptr;
    if (is_convolution && has_many_channels) other = as_matrix(&t, other);
    te_add_product(pass, &t, gradient, other, has_holes ? TE_DOT_HOLED : TE_DOT_PLAIN, whole->is_finite);
}

void te_add_convolution(te_backward *pass, te_target t, te_named gradient, te_named other) {
    add_phases(pass, t, gradient, other, &(filter){.node = other.node});
}
