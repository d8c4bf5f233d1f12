// Recomputing part of a forward pass. When the backward pass reaches the part, each of its nodes gets a twin, which the
// rules read instead. The twins are computed from copies of the part's starts that wait for the incoming gradient.
#include "grad/backward.h"
#include "ops/custom.h"

#include <tensorexpr/grad.h>

te_tensor *te_recompute(te_tensor *result, size_t count, te_tensor *const starts[]) {
    te_call call = te_call_on(__func__, result);
    if (count == 0 || !starts) return te_call_end(&call, te_call_refuse(&call, "there are no starts"));
    te_node *list = nullptr;
    for (size_t i = 0; i < count && call.x && (i == 0 || list); i++)
        list =
            te_node_list(list, te_call_admit(&call, starts[i]) ? te_tensor_value(te_variable_of(starts[i])) : nullptr,
                         TE_ENTRY_OTHER);
    return te_call_end(&call, list ? te_node_link(te_node_copy(call.x, TE_COPY_RECOMPUTED), list) : nullptr);
}

static bool give_twin(te_backward *pass, te_trace *trace, te_node *twin) {
    if (twin) twin->mark = (uint32_t)(trace - pass->traces.items);
    pass->has_failed |= !twin;
    return (trace->twin = twin) != nullptr;
}

// The twin of a start is one node more, so a path to a softmax that meets a start does not hold among the twins.
static bool softmax_path_meets_start(const te_backward *pass, const te_node *dot) {
    const te_node *node = dot->in[0];
    for (te_path path = dot->axis; path != TE_PATH_END && node->kind != TE_NODE_STORED; path >>= 1) {
        if (te_trace_of(pass, node) && te_trace_of(pass, node)->is_start) return true;
        node = node->in[te_path_input(path, node->input_count)];
    }
    return false;
}

static te_node *twin_of(const te_backward *pass, const te_node *node) {
    te_node *twin = te_node_clone(node);
    int input_count = node->input_count;
    if (twin && node->kind == TE_NODE_DOT && node->op == TE_DOT_SOFTMAX && softmax_path_meets_start(pass, node)) {
        twin->op = TE_DOT_PLAIN;
        twin->axis = 0;
        input_count = 2;
    }
    for (int k = 0; twin && k < input_count; k++) {
        const te_trace *input = te_trace_of(pass, node->in[k]);
        te_node_link(twin, input && input->twin ? input->twin : node->in[k]);
    }
    if (twin) twin->flags |= node->flags & TE_NODE_NEVER_CACHED;
    return twin;
}

static bool reads_twin(const te_backward *pass, const te_node *node) {
    for (int k = 0; !te_node_is_plain(node) && k < node->input_count; k++)
        if (te_trace_of(pass, node->in[k]) && te_trace_of(pass, node->in[k])->twin) return true;
    return false;
}

typedef struct {
    te_trace *trace;
    int next_input;
} visit;

// The part is what lies on a path from a start to the result. No such path goes below `first`.
static void give_twins_to_part(te_backward *pass, const te_trace *first, te_trace *end) {
    TE_LIST(visit) stack = {};
    bool ok = TE_PUSH(stack, ((visit){end, 0}));
    while (ok && stack.count > 0) {
        visit *top = &stack.items[stack.count - 1];
        te_trace *trace = top->trace;
        if (top->next_input < trace->node->input_count) {
            te_trace *input = te_trace_of(pass, trace->node->in[top->next_input++]);
            if (!input || input < first || input->twin || input->leads_to == end) continue;
            input->leads_to = end;
            ok = TE_PUSH(stack, ((visit){input, 0}));
        } else if (--stack.count > 0 && reads_twin(pass, trace->node)) {
            ok = give_twin(pass, trace, twin_of(pass, trace->node));
        }
    }
    free(stack.items);
    pass->has_failed |= !ok;
}

void te_begin_recomputing(te_backward *pass, te_trace *end) {
    te_trace *first = end;
    for (const te_node *list = end->node; list->input_count > 1;) {
        list = list->in[1];
        te_trace *start = te_trace_of(pass, list->in[0]);
        if (!start || start > end) continue;
        start->is_start |= !start->twin;
        if (!start->twin &&
            !give_twin(pass, start, te_node_link(te_node_copy(start->node, TE_COPY_AFTER), end->gradient)))
            return;
        if (start < first) first = start;
    }
    give_twins_to_part(pass, first, end);
}
