// Walking the history of a loss.
#include "grad/backward.h"

#include "graph/record.h"

#include <tensorexpr/grad.h>
#include <tensorexpr/tensor.h>

// The inputs that count as read: a bit for each.
static unsigned read_inputs(const te_node *node) {
    if (te_node_is_plain(node)) return 0;
    switch (node->kind) {
    case TE_NODE_COPY: return node->op == TE_COPY_ASSIGNED ? 0 : te_bit(node->op >= TE_COPY_SOFTMAX);
    case TE_NODE_UPDATE: return node->op == TE_UPDATE_ASSIGNED ? 0 : te_bits_below(2);
    case TE_NODE_DOT: return te_bits_below(2);
    case TE_NODE_STATISTIC: return te_bit(0);
    case TE_NODE_LIST: return te_bits_below(node->input_count) & ~(node->op == TE_ENTRY_INPUT ? 0 : te_bit(0));
    default: return te_bits_below(node->input_count);
    }
}

// Those that a twin may need too.
static unsigned listed_inputs(const te_node *node) {
    if (node->kind == TE_NODE_LIST) return te_bits_below(node->input_count);
    bool is_delay = node->kind == TE_NODE_COPY && (node->op == TE_COPY_AFTER || node->op == TE_COPY_RECOMPUTED);
    return is_delay || !read_inputs(node) ? read_inputs(node) : te_bits_below(node->input_count);
}

static bool is_flat(te_op op) {
    return op == TE_OP_SIGN || op == TE_OP_FLOOR || op == TE_OP_CEIL || op == TE_OP_ROUND || op == TE_OP_FLOOR_DIV;
}

static bool passes_gradient(const te_node *node) {
    if (te_node_is_plain(node) || (node->kind == TE_NODE_COPY && node->op == TE_COPY_DETACHED)) return false;
    return te_dtype_is_float(node->dtype) && node->count > 0 && !(node->kind == TE_NODE_MAP && is_flat(node->op));
}

typedef struct {
    te_node *node;
    unsigned unvisited; // of its inputs
} visit;

static bool list_history(te_backward *pass, te_node *loss) {
    TE_LIST(visit) stack = {};
    bool ok = TE_PUSH(stack, ((visit){loss, listed_inputs(loss)}));
    while (ok && stack.count > 0) {
        visit *top = &stack.items[stack.count - 1];
        if (top->unvisited) {
            te_node *input = top->node->in[te_first_bit(top->unvisited)];
            top->unvisited &= top->unvisited - 1;
            if (!te_trace_of(pass, input)) ok = TE_PUSH(stack, ((visit){input, listed_inputs(input)}));
        } else {
            top->node->mark = (uint32_t)pass->traces.count;
            ok = TE_PUSH(pass->traces, (te_trace){.node = top->node});
            if (ok) te_node_retain(top->node);
            stack.count--;
        }
    }
    free(stack.items);
    return ok && pass->traces.items;
}

void te_restore_marks(const te_backward *pass) {
    for (uint32_t i = 0; i < pass->traces.count; i++) {
        pass->traces.items[i].node->mark = i;
        if (pass->traces.items[i].twin) pass->traces.items[i].twin->mark = i;
    }
}

static void find_read(const te_backward *pass) {
    pass->traces.items[pass->traces.count - 1].is_read = true;
    for (size_t i = pass->traces.count; i-- > 0;) {
        const te_trace *trace = &pass->traces.items[i];
        TE_EACH_BIT (k, trace->is_read ? read_inputs(trace->node) : 0)
            pass->traces.items[trace->node->in[k]->mark].is_read = true;
    }
}

static void find_needed(const te_backward *pass) {
    for (te_trace *trace = pass->traces.items; trace < pass->traces.items + pass->traces.count; trace++) {
        trace->is_needed = trace->is_asked;
        if (!passes_gradient(trace->node)) continue;
        TE_EACH_BIT (k, read_inputs(trace->node)) trace->is_needed |= te_needs_gradient(pass, trace->node->in[k]);
    }
}

te_node *te_input_of(const te_node *node, int k) {
    te_node *input = node->in[k];
    if (input->kind != TE_NODE_NUMBER || (input->flags & TE_NODE_NAMED)) return input;
    if ((input = te_node_clone(input))) input->flags |= TE_NODE_NAMED;
    return input;
}

te_node *te_node_narrowed(te_node *x, te_dtype type) {
    bool is_widened = x && x->kind == TE_NODE_MAP && x->op == TE_OP_CAST && x->dtype == te_dtype_widened(type);
    return is_widened && x->in[0]->dtype == type ? x->in[0] : te_node_cast(x, type);
}

static te_node *summed_to(te_node *gradient, const te_shape *shape) {
    if (!gradient || te_shape_equal(&gradient->shape, shape)) return gradient;
    te_shape full = gradient->shape;
    if (!te_shape_broadcast(&full, shape) || !(gradient = te_node_broadcast(gradient, &full))) return nullptr;
    unsigned axes = 0;
    for (int axis = 0; axis < full.rank; axis++) {
        int own = axis - (full.rank - shape->rank);
        if (full.dim[axis] != 1 && (own < 0 || shape->dim[own] == 1)) axes |= te_bit(axis);
    }
    return te_node_reshape(axes ? te_node_reduce(TE_OP_ADD, te_node_as_real(gradient), axes, true) : gradient, *shape);
}

void te_add_gradient(te_backward *pass, te_node *node, te_node *gradient, te_node *scores) {
    te_trace *trace = te_trace_of(pass, node);
    if (scores && !te_shape_equal(&scores->shape, &node->shape)) scores = nullptr;
    gradient = te_node_narrowed(summed_to(gradient, &node->shape), node->dtype);
    if (trace->gradient) gradient = te_node_add(trace->gradient, gradient);
    trace->scores = !trace->gradient || trace->scores == scores ? scores : nullptr;
    trace->gradient = gradient;
    if (gradient && trace->scores) gradient->flags |= TE_NODE_NEVER_CACHED;
    pass->has_failed |= !gradient;
}

static te_node *input_gradient(te_node *node, int k, te_node *gradient) {
    switch (node->kind) {
    case TE_NODE_MAP: return te_map_gradient(node, k, gradient);
    case TE_NODE_COPY: return te_copy_gradient(node, gradient);
    case TE_NODE_STATISTIC: return gradient;
    case TE_NODE_REDUCE: return te_reduce_gradient(node, gradient);
    default: return te_movement_gradient(node, k, gradient);
    }
}

static void add_to_input(te_backward *pass, const te_trace *trace, int k) {
    te_node *node = te_node_to_derive(trace);
    if (node->kind == TE_NODE_VIEW) {
        te_add_view_gradient(pass, node->in[k], te_view_of(node), trace->gradient);
    } else if (node->kind == TE_NODE_TAKE) {
        te_add_take_gradient(pass, node, trace->gradient);
    } else {
        bool is_elementwise = node->kind == TE_NODE_MAP || (node->kind == TE_NODE_COPY && node->op == TE_COPY_PLAIN);
        te_add_gradient(pass, node->in[k], input_gradient(node, k, trace->gradient),
                        is_elementwise ? trace->scores : nullptr);
    }
}

// A condition or an index gets no gradient, since it is no float.
static void add_to_inputs(te_backward *pass, const te_trace *trace) {
    const te_node *node = te_node_to_derive(trace);
    TE_EACH_BIT (k, read_inputs(node))
        if (node->in[k]->count > 0 && te_needs_gradient(pass, node->in[k])) add_to_input(pass, trace, k);
}

static void step_back(te_backward *pass, te_trace *trace) {
    const te_node *node = trace->node;
    if (node->kind == TE_NODE_COPY && node->op == TE_COPY_RECOMPUTED) te_begin_recomputing(pass, trace);
    if (node->kind == TE_NODE_DOT) {
        te_backward_dot(pass, trace);
    } else if (node->kind == TE_NODE_CALL) {
        if (te_needs_gradient(pass, node->in[0])) te_backward_call(pass, trace);
    } else if (node->kind == TE_NODE_RESULT) {
        te_trace *call = te_trace_of(pass, node->in[0]);
        trace->next_result = call->next_result;
        call->next_result = trace;
        call->gradient = trace->gradient;
    } else if (!pass->has_failed && !(node->kind == TE_NODE_REDUCE && te_backward_pool(pass, trace))) {
        add_to_inputs(pass, trace);
    }
}

static te_status mark_asked(te_backward *pass, size_t count, te_tensor *const wrt[]) {
    for (size_t i = 0; i < count; i++) {
        const te_node *node = te_variable_of(wrt[i])->node;
        if (!te_dtype_is_float(node->dtype))
            return te_fail(TE_ERR_DTYPE, "wrt[%zu] is %s, not a float tensor", i, TE_NODE_TEXT(node));
        te_trace *trace = te_trace_of(pass, node);
        if (!trace || !trace->is_read)
            return te_fail(TE_ERR_ARGUMENT, "the loss never read the current value of wrt[%zu]", i);
        trace->is_asked = true;
    }
    return TE_OK;
}

static te_status differentiate(te_backward *pass, te_node *loss, size_t count, te_tensor *const wrt[],
                               te_tensor *grads[]) {
    if (!te_dtype_is_float(loss->dtype))
        return te_fail(TE_ERR_DTYPE, "the loss is %s, not a float tensor", TE_NODE_TEXT(loss));
    if (loss->count != 1) return te_fail(TE_ERR_SHAPE, "the loss is %s, not one element", TE_NODE_TEXT(loss));
    loss->graph->walks++;
    if (!list_history(pass, loss)) return TE_ERR_MEMORY;
    find_read(pass);
    TE_TRY(mark_asked(pass, count, wrt));
    find_needed(pass);
    te_add_gradient(pass, loss, te_node_full(te_node_int(loss, 1), loss->dtype, &loss->shape), nullptr);
    for (size_t i = pass->traces.count; i-- > 0 && !pass->has_failed;) {
        te_trace *trace = &pass->traces.items[i];
        if (trace->parts) te_add_gradient(pass, trace->node, trace->parts, nullptr);
        if (trace->gradient && passes_gradient(trace->node)) step_back(pass, trace);
    }
    for (size_t i = 0; i < count && !pass->has_failed; i++) {
        const te_trace *trace = te_trace_of(pass, te_variable_of(wrt[i])->node);
        te_node *gradient = trace->gradient ? trace->gradient : te_node_zeros_like(trace->node);
        if (gradient && wrt[i]->base) gradient = te_view_apply(wrt[i]->node, nullptr, gradient);
        pass->has_failed = !(grads[i] = te_call_name(gradient));
    }
    return pass->has_failed ? te_last_status() : TE_OK;
}

te_status te_grad(te_tensor *loss, size_t count, te_tensor *const wrt[], te_tensor *grads[]) {
    te_call call = te_call_on(__func__, loss);
    if (count > 0 && (!wrt || !grads)) te_call_refuse(&call, "an array is NULL");
    for (size_t i = 0; wrt && i < count; i++) te_call_admit(&call, wrt[i]);
    te_backward pass = {.has_failed = false};
    te_status status = call.x && !call.error ? differentiate(&pass, call.x, count, wrt, grads) : te_last_status();
    for (size_t i = 0; i < pass.traces.count; i++) te_node_release(pass.traces.items[i].node);
    free(pass.traces.items);
    if (status == TE_OK && !call.error) return te_call_end_status(&call, TE_OK);
    te_tensor *error = te_call_end(&call, nullptr);
    for (size_t i = 0; grads && i < count; i++) grads[i] = error;
    return te_record_note(call.graph, te_check(error));
}

te_tensor *te_detach(te_tensor *x) {
    te_call call = te_call_on(__func__, x);
    return te_call_end(&call, te_node_copy(call.x, TE_COPY_DETACHED));
}
