// The gradients of contractions, attention among them.
#include "grad/contract.h"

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

static void swap_axes(te_target *t, int a, int b) {
    te_target old = *t;
    const int pair[] = {a, b};
    for (int i = 0; i < 2; i++) {
        t->name[pair[i]] = old.name[pair[!i]];
        t->view.shape.dim[pair[i]] = old.view.shape.dim[pair[!i]];
        t->view.source[pair[i]] = old.view.source[pair[!i]];
        t->view.step[pair[i]] = old.view.step[pair[!i]];
    }
}

static te_target target_of(const te_backward *pass, const te_node *dot, int k) {
    te_node *operand = dot->in[k];
    bool sees_through = operand->kind == TE_NODE_VIEW && te_can_pass(pass, operand);
    te_target t = {
        sees_through ? operand->in[0] : operand, sees_through ? te_view_of(operand) : te_view_identity(operand), {}};
    for (int axis = 0; axis < operand->shape.rank; axis++) {
        t.name[axis] =
            (int8_t)(operand->shape.dim[axis] == 1 ? TE_FIRST_SPARE_NAME + axis : te_label(dot->label[k], axis));
        for (int i = axis; i > 0 && t.view.source[i] < t.view.source[i - 1]; i--) swap_axes(&t, i, i - 1);
    }
    return t;
}

void te_add_product(te_backward *pass, const te_target *t, te_named left, te_named right, te_dot_form form,
                    te_node *third) {
    int rank = t->view.shape.rank;
    int last = rank - 1;
    while (last > 0 && t->view.shape.dim[last] == 1) last--;
    bool swaps = form != TE_DOT_STREAMED && rank > 0 && te_long_axis(&right, t->name[last]) < 0;
    te_node *product = te_node_contract(swaps ? right : left, swaps ? left : right, rank, t->name);
    if (product && form != TE_DOT_PLAIN && product->op == TE_DOT_PLAIN) {
        te_node_link(product, third)->op = (uint8_t)form;
        product->axis = swaps; // which input `left` has become
    }
    product = te_node_broadcast(te_node_cast(product, t->source->dtype), &t->view.shape);
    te_add_view_gradient(pass, t->source, t->view, product);
}

static void add_to_operand(te_backward *pass, const te_trace *trace, int k) {
    const te_node *dot = te_node_to_derive(trace);
    te_target t = target_of(pass, dot, k);
    te_named gradient = named_result(dot, trace->gradient);
    te_named other = named_operand(dot, !k, dot->in[!k]);
    if (trace->scores)
        te_add_product(pass, &t, gradient, other, TE_DOT_STREAMED, trace->scores);
    else
        te_add_convolution(pass, t, gradient, other);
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
    te_node *node = dot ? te_node_new(dot->graph, TE_NODE_STATISTIC, plain->dtype, &plain->shape) : nullptr;
    if (!node) return nullptr;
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
    return sum ? te_node_view(sum, &rows) : nullptr;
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
        te_target values = target_of(pass, dot, 1);
        te_node *weights = te_node_cast(reapplied(dot->in[0], dot->axis, softmax), dot->in[0]->dtype);
        te_add_product(pass, &values, named_operand(dot, 0, weights), gradient, TE_DOT_STREAMED, parts->scores);
    }
    if (!te_needs_gradient(pass, parts->scores)) return;
    te_named weights = named_operand(dot, 0, dot->in[0]);
    for (int axis = 0; axis < softmax->shape.rank; axis++)
        if (softmax->shape.dim[axis] == 1) weights.name[axis] = (int8_t)(TE_FIRST_SPARE_NAME + axis);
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
