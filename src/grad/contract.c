// The gradients of contractions, convolution and attention among them.
#include "grad/backward.h"

#include <math.h>
#include <string.h>

// Labels serve as names. Those from here on are of no axis in the DOT.
enum { FIRST_SPARE_NAME = 2 * TE_MAX_RANK };

enum { MOST_PHASES = 2, FEWEST_PHASED_CHANNELS = 16 };

static te_named named_operand(const te_node *dot, int k, te_node *node) {
    te_named named = {.node = node};
    for (int axis = 0; axis < dot->in[k]->shape.rank; axis++) named.name[axis] = (int8_t)te_label(dot->label[k], axis);
    return named;
}

static te_named named_result(const te_node *dot, te_node *gradient) {
    te_named named = {.node = te_node_narrowed(gradient, dot->in[0]->dtype)};
    for (int axis = 0; axis < dot->shape.rank; axis++) named.name[axis] = (int8_t)axis;
    return named;
}

// The axis of that name, if its size is not 1; else -1.
static int long_axis(const te_named *x, int name) {
    for (int axis = 0; x->node && axis < x->node->shape.rank; axis++)
        if (x->name[axis] == name && x->node->shape.dim[axis] != 1) return axis;
    return -1;
}

// The gradient of an operand is made in the order of the memory that the operand is a view of.
typedef struct {
    te_node *source;
    te_view view;
    int8_t name[TE_MAX_RANK];
} target;

static void swap_axes(target *t, int a, int b) {
    target old = *t;
    const int pair[] = {a, b};
    for (int i = 0; i < 2; i++) {
        t->name[pair[i]] = old.name[pair[!i]];
        t->view.shape.dim[pair[i]] = old.view.shape.dim[pair[!i]];
        t->view.source[pair[i]] = old.view.source[pair[!i]];
        t->view.step[pair[i]] = old.view.step[pair[!i]];
    }
}

static target target_of(const te_backward *pass, const te_node *dot, int k) {
    te_node *operand = dot->in[k];
    bool sees_through = operand->kind == TE_NODE_VIEW && te_can_pass(pass, operand);
    target t = {
        sees_through ? operand->in[0] : operand, sees_through ? te_view_of(operand) : te_view_identity(operand), {0}};
    for (int axis = 0; axis < operand->shape.rank; axis++) {
        t.name[axis] =
            (int8_t)(operand->shape.dim[axis] == 1 ? FIRST_SPARE_NAME + axis : te_label(dot->label[k], axis));
        for (int i = axis; i > 0 && t.view.source[i] < t.view.source[i - 1]; i--) swap_axes(&t, i, i - 1);
    }
    return t;
}

// Two axes of a target that slide along one of its source: the result has `position`, and the other operand `tap`.
typedef struct {
    int position, tap;
    int axis;      // of the result, that has the position
    int64_t unit;  // both step by multiples of it
    int64_t reach; // of the taps, in units
} sliding;

static bool find_sliding(const target *t, int position, int tap, const te_named *result, const te_named *other,
                         sliding *out) {
    const te_view *view = &t->view;
    int64_t unit = view->step[position] == view->step[tap] && view->step[tap] > 0 ? view->step[tap] : 1;
    *out = (sliding){position, tap, long_axis(result, t->name[position]), unit,
                     (view->shape.dim[tap] - 1) * view->step[tap] / unit};
    return view->source[position] == view->source[tap] && view->source[tap] != TE_NO_AXIS && view->step[position] > 0 &&
           out->reach * unit >= view->step[position] && out->axis >= 0 && long_axis(other, t->name[position]) < 0 &&
           long_axis(other, t->name[tap]) >= 0 && long_axis(result, t->name[tap]) < 0;
}

static bool find_sliding_before(const target *t, int axis, const te_named *result, const te_named *other,
                                sliding *out) {
    return find_sliding(t, axis - 1, axis, result, other, out) || find_sliding(t, axis, axis - 1, result, other, out);
}

// The taps run backwards over the gradient, unless the filter is reversed instead.
static void slide_back(target *t, sliding pair, te_named *gradient, te_view *windows, bool is_filter_reversed) {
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
    t->name[pair.tap] = (int8_t)(FIRST_SPARE_NAME + TE_MAX_RANK + pair.tap);
}

// How many of the gradient's elements are summed for each tap.
static int64_t count_channels(const target *t, const te_named *gradient) {
    int64_t count = 1;
    for (int axis = 0; axis < gradient->node->shape.rank; axis++)
        if (!memchr(t->name, gradient->name[axis], (size_t)t->view.shape.rank))
            count *= gradient->node->shape.dim[axis];
    return count;
}

// The gradient of a convolution is one too, over windows of the result's gradient, and sums the taps itself. Windows
// that do not exist are holes, as in TE_DOT_HOLED. Returns whether the target had windows.
static bool convolve(target *t, te_named *gradient, te_named *other) {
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
        if (reverses_filter) other->node = te_node_flip(other->node, long_axis(other, t->name[pairs[i].tap]));
        slide_back(t, pairs[i], gradient, &windows, reverses_filter);
    }
    gradient->node = te_node_view(gradient->node, &windows);
    return true;
}

// Adds the contraction of `left` and `right` to the gradient of the target. `left` is the operand that `form` speaks
// of, and `third` the further input that it needs.
static void add_product(te_backward *pass, const target *t, te_named left, te_named right, te_dot_form form,
                        te_node *third) {
    int rank = t->view.shape.rank;
    int last = rank - 1;
    while (last > 0 && t->view.shape.dim[last] == 1) last--;
    bool swaps = form != TE_DOT_STREAMED && rank > 0 && long_axis(&right, t->name[last]) < 0;
    te_node *product = te_node_contract(swaps ? right : left, swaps ? left : right, rank, t->name);
    if (product && form != TE_DOT_PLAIN && product->op == TE_DOT_PLAIN) {
        te_node_link(product, third)->op = (uint8_t)form;
        product->axis = swaps;
    }
    product = te_node_broadcast(te_node_cast(product, t->source->dtype), &t->view.shape);
    te_add_view_gradient(pass, t->source, t->view, product);
}

// The number of phases that a pair is best taken in, or 1. Few channels do not repay weaving the phases together.
static int64_t phases_of(const target *t, sliding pair, const te_named *gradient) {
    int64_t stride = t->view.step[pair.position], spacing = t->view.step[pair.tap];
    if (count_channels(t, gradient) < FEWEST_PHASED_CHANNELS) return 1;
    return spacing > 0 && stride % spacing == 0 && stride / spacing <= MOST_PHASES ? stride / spacing : 1;
}

// The operand that a convolution's phases take their taps from.
typedef struct {
    te_node *node;
    te_node *is_finite; // NULL until it is needed
} filter;

static te_node *is_all_finite(te_node *x) {
    te_node *size = te_node_unary(TE_OP_ABS, te_node_as_real(x));
    te_node *largest = size ? te_node_reduce(TE_OP_MAXIMUM, size, te_bits_below(size->shape.rank), false) : NULL;
    return te_node_with_real(TE_OP_LT, largest, INFINITY);
}

// Under a stride of n, an element meets only every nth tap. So the taps are taken in n phases, each a convolution with
// no zeros between its positions. It recurses once for each sliding axis.
// NOLINTNEXTLINE(misc-no-recursion)
static void add_convolution(te_backward *pass, target t, te_named gradient, te_named other, filter *whole) {
    for (int axis = 1; gradient.node && axis < t.view.shape.rank; axis++) {
        sliding pair;
        if (!find_sliding_before(&t, axis, &gradient, &other, &pair)) continue;
        int64_t phases = phases_of(&t, pair, &gradient), taps = t.view.shape.dim[pair.tap];
        if (phases == 1) continue;
        for (int64_t phase = 0; phase < phases; phase++) {
            target part = t;
            part.view.start[t.view.source[pair.tap]] += phase * t.view.step[pair.tap];
            part.view.shape.dim[pair.tap] = (taps - phase + phases - 1) / phases;
            part.view.step[pair.tap] *= phases;
            te_named some = other;
            some.node = te_node_slice(other.node, long_axis(&other, t.name[pair.tap]), phase, taps, phases);
            add_convolution(pass, part, gradient, some, whole);
        }
        return;
    }
    bool has_holes = convolve(&t, &gradient, &other);
    if (has_holes && !whole->is_finite && !(whole->is_finite = is_all_finite(whole->node))) gradient.node = NULL;
    add_product(pass, &t, gradient, other, has_holes ? TE_DOT_HOLED : TE_DOT_PLAIN, whole->is_finite);
}

static void add_to_operand(te_backward *pass, const te_trace *trace, int k) {
    const te_node *dot = te_node_to_derive(trace);
    target t = target_of(pass, dot, k);
    te_named gradient = named_result(dot, trace->gradient);
    te_named other = named_operand(dot, !k, dot->in[!k]);
    if (trace->scores)
        add_product(pass, &t, gradient, other, TE_DOT_STREAMED, trace->scores);
    else
        add_convolution(pass, t, gradient, other, &(filter){.node = other.node});
}

// --- Attention ---

// The softmax of a TE_DOT_SOFTMAX, if the gradient can go past it in one step: nothing is asked of the nodes between.
static bool can_skip_softmax(const te_backward *pass, const te_node *dot, te_softmax_parts *parts) {
    const te_node *node = dot->in[0];
    for (te_path path = dot->axis; path != TE_PATH_END; path >>= 1) {
        int next = te_path_input(path, node->input_count);
        if (!te_can_pass(pass, node)) return false;
        for (int k = 0; k < node->input_count; k++)
            if (k != next && te_needs_gradient(pass, node->in[k])) return false;
        node = node->in[next];
    }
    if (!te_match_softmax(node, te_summed_axis(dot), parts) || !te_can_pass(pass, node)) return false;
    if (node->kind == TE_NODE_COPY) return true;
    const te_node *difference = node->in[0]->in[0];
    const te_node *const between[] = {node->in[0],       node->in[1], difference,
                                      difference->in[1], parts->peak, parts->total};
    for (size_t i = 0; i < TE_COUNT_OF(between); i++)
        if (!te_can_pass(pass, between[i])) return false;
    return true;
}

// The linear function at the start of `path`, of `x` instead of the softmax, and in f32.
static te_node *reapplied(const te_node *node, te_path path, te_node *x) {
    if (path == TE_PATH_END) return x;
    int k = te_path_input(path, node->input_count);
    x = reapplied(node->in[k], path >> 1, x);
    if (node->input_count == 1) return x;
    if (node->op != TE_OP_SELECT) return te_node_binary(node->op, x, te_node_as_real(te_input_of(node, !k)));
    te_node *zero = te_node_real(node, 0);
    return te_node_where(te_input_of(node, 0), k == 1 ? x : zero, k == 1 ? zero : x);
}

static te_node *statistic(te_node *plain, te_node *dot) {
    te_node *node = dot ? te_node_new(dot->graph, TE_NODE_STATISTIC, plain->dtype, &plain->shape) : NULL;
    if (!node) return NULL;
    node->op = plain->op;
    node->flags |= TE_NODE_NEVER_CACHED;
    return te_node_link(te_node_link(node, plain), dot);
}

// A second gradient must pass through the peak here just if it does so through the total.
static te_node *shift_of(const te_softmax_parts *parts, te_node *dot) {
    te_node *peak = statistic(parts->peak, dot);
    if (parts->is_peak_detached && (peak = te_node_copy(peak, TE_COPY_DETACHED))) peak->flags |= TE_NODE_NEVER_CACHED;
    return peak;
}

// A stored result would hide the fold, and with it the statistics.
static te_node *unstored(te_node *dot) {
    te_node *clone = te_node_clone(dot);
    for (int k = 0; k < dot->input_count; k++) te_node_link(clone, dot->in[k]);
    if (clone) clone->flags |= TE_NODE_NEVER_CACHED;
    return clone;
}

// For each row, the mean under the softmax of the gradient of its weights: the sum of gradient * result.
static te_node *mean_weight_gradient(te_node *dot, te_node *gradient, const te_node *total) {
    te_named weights = named_operand(dot, 0, dot->in[0]);
    te_view rows = {.shape = total->shape};
    unsigned columns = te_bits_below(dot->shape.rank);
    for (int axis = 0; axis < rows.shape.rank; axis++) {
        rows.source[axis] = rows.shape.dim[axis] == 1 ? TE_NO_AXIS : weights.name[axis];
        rows.step[axis] = 1;
        if (rows.shape.dim[axis] != 1) columns &= ~te_bit(weights.name[axis]);
    }
    te_node *sum = te_node_reduce(TE_OP_ADD, te_node_mul(gradient, dot), columns, true);
    return sum ? te_node_view(sum, &rows) : NULL;
}

static void add_to_attention(te_backward *pass, const te_trace *trace, const te_softmax_parts *parts) {
    te_node *dot = unstored(te_node_to_derive(trace));
    te_node *weight = te_node_unary(TE_OP_EXP, te_node_sub(parts->scores, shift_of(parts, dot)));
    te_node *softmax = te_node_mul(weight, te_node_unary(TE_OP_RECIPROCAL, statistic(parts->total, dot)));
    if (!softmax) {
        pass->has_failed = true;
        return;
    }
    softmax->flags |= TE_NODE_NEVER_CACHED;
    te_named gradient = named_result(dot, trace->gradient);
    if (te_needs_gradient(pass, dot->in[1])) {
        target values = target_of(pass, dot, 1);
        te_node *weights = te_node_cast(reapplied(dot->in[0], dot->axis, softmax), dot->in[0]->dtype);
        add_product(pass, &values, named_operand(dot, 0, weights), gradient, TE_DOT_STREAMED, parts->scores);
    }
    if (!te_needs_gradient(pass, parts->scores)) return;
    te_named weights = named_operand(dot, 0, dot->in[0]);
    for (int axis = 0; axis < softmax->shape.rank; axis++)
        if (softmax->shape.dim[axis] == 1) weights.name[axis] = (int8_t)(FIRST_SPARE_NAME + axis);
    te_node *pull = te_node_contract(gradient, named_operand(dot, 1, dot->in[1]), softmax->shape.rank, weights.name);
    te_node *centred =
        te_node_sub(reapplied(dot->in[0], dot->axis, pull), mean_weight_gradient(dot, trace->gradient, parts->total));
    te_add_gradient(pass, parts->scores, te_node_mul(softmax, centred), parts->scores);
}

void te_backward_dot(te_backward *pass, const te_trace *trace) {
    te_node *dot = te_node_to_derive(trace);
    te_softmax_parts parts;
    if (dot->in[0]->count == 0 || dot->in[1]->count == 0) return;
    if (dot->op == TE_DOT_SOFTMAX && can_skip_softmax(pass, dot, &parts)) {
        add_to_attention(pass, trace, &parts);
        return;
    }
    for (int k = 0; k < 2; k++)
        if (te_needs_gradient(pass, dot->in[k])) add_to_operand(pass, trace, k);
}
