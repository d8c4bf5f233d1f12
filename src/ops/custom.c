#include "ops/custom.h"

#include <inttypes.h>
#include <tensorexpr/tensor.h>

te_node *te_node_list(te_node *list, te_node *entry, te_entry_role role) {
    te_node *node = entry ? te_node_new(entry->graph, TE_NODE_LIST, TE_F32, &TE_SCALAR) : nullptr;
    if (!node) return nullptr;
    node->op = (uint8_t)role;
    node->flags |= TE_NODE_NEVER_CACHED;
    te_node_link(node, entry);
    return list ? te_node_link(node, list) : node;
}

void te_list_entries(const te_node *list, size_t count, te_node *entries[]) {
    for (; count > 0; list = list->in[1]) entries[--count] = list->in[0];
}

te_node *te_node_result(te_node *call, size_t output, const te_node *like) {
    te_node *node = call ? te_node_new(call->graph, TE_NODE_RESULT, like->dtype, &like->shape) : nullptr;
    if (node) node->label[0] = (uint32_t)output;
    return te_node_link(node, call);
}

// --- Callbacks ---

te_status te_callback_begin(te_callback_frame *frame, size_t count, te_node *const nodes[], te_tensor *tensors[]) {
    te_graph *graph = nodes[0]->graph;
    *frame = (te_callback_frame){.graph = graph, .error_mark = te_error_mark()};
    te_status status = te_scope_open(graph);
    if (status == TE_OK) frame->depth = graph->scopes.count;
    for (size_t i = 0; i < count && status == TE_OK; i++)
        if (!(tensors[i] = te_call_name(te_node_copy(nodes[i], TE_COPY_PLAIN)))) status = te_last_status();
    frame->temporaries = graph->temporaries;
    graph->temporaries = nullptr;
    return status;
}

static te_status take_value(te_graph *graph, te_tensor *tensor, te_node **out) {
    *out = nullptr;
    if (!tensor) return TE_OK;
    TE_TRY(te_check(tensor));
    if (tensor->graph != graph) return te_fail(TE_ERR_ARGUMENT, "its callback gave a tensor of another context");
    return (*out = te_node_copy(te_tensor_value(tensor), TE_COPY_PLAIN)) ? TE_OK : te_last_status();
}

te_status te_callback_end(te_callback_frame *frame, te_status status, size_t count, te_tensor *const tensors[],
                          te_node *nodes[]) {
    te_graph *graph = frame->graph;
    graph->temporaries = frame->temporaries;
    if (frame->depth == 0) return status;
    status = te_explain(frame->error_mark, status, "its callback failed");
    if (graph->scopes.count != frame->depth)
        return te_fail(TE_ERR_STATE, "its callback did not close just the scopes that it opened");
    for (size_t i = 0; i < count && status == TE_OK; i++) status = take_value(graph, tensors[i], &nodes[i]);
    te_scope_clear(graph);
    graph->scopes.count--;
    return status;
}

// --- te_apply ---

typedef struct {
    const te_operator *op;
    const te_operator_definition *definition;
    te_node **inputs, **outputs; // one array
    const int64_t *attributes;
    int64_t invocations;
} application;

static te_status check_type(const application *a, te_dtype type) {
    return te_has_bit(a->definition->types, (int)type)
               ? TE_OK
               : te_fail(TE_ERR_DTYPE, "not defined for %s", te_dtype_name(type));
}

static te_status apply_snippet(application *a) {
    te_node *like = a->inputs[0];
    for (size_t k = 1; k < a->definition->input_count; k++) like = te_node_binary(TE_OP_MAXIMUM, like, a->inputs[k]);
    if (!like) return te_last_status();
    TE_TRY(check_type(a, like->dtype));
    te_node *node = a->outputs[0] = te_node_like(like, TE_NODE_MAP, like->dtype);
    if (!node) return te_last_status();
    node->op = TE_OP_CUSTOM;
    node->label[0] = (uint32_t)a->op->id;
    for (size_t k = 0; k < a->definition->input_count; k++) {
        te_node *input = te_node_cast(a->inputs[k], te_dtype_widened(like->dtype));
        if (!input) return te_last_status();
        te_node_link(node, input);
    }
    return TE_OK;
}

static te_status apply_expression(application *a) {
    const te_operator_definition *d = a->definition;
    te_tensor **tensors = te_calloc(d->input_count + d->output_count, sizeof(te_tensor *));
    if (!tensors) return TE_ERR_MEMORY;
    te_callback_frame frame;
    te_status status = te_callback_begin(&frame, d->input_count, a->inputs, tensors);
    te_operator_call call = {
        (te_context *)frame.graph, d->input_count, d->output_count, tensors, a->attributes, d->user};
    if (status == TE_OK) status = d->expression(&call, tensors + d->input_count);
    status = te_callback_end(&frame, status, d->output_count, tensors + d->input_count, a->outputs);
    for (size_t k = 0; k < d->output_count && status == TE_OK; k++)
        if (!a->outputs[k]) status = te_fail(TE_ERR_ARGUMENT, "its expression left output %zu NULL", k);
    free(tensors);
    return status;
}

static te_status make_blanks(application *a, const te_array_call *call) {
    te_graph *graph = a->inputs[0]->graph;
    for (size_t k = 0; k < call->output_count; k++) {
        TE_TRY(te_dtype_check(call->outputs[k].type));
        if (!(a->outputs[k] = te_node_new(graph, TE_NODE_BLANK, call->outputs[k].type, &call->outputs[k].shape)))
            return te_last_status();
    }
    a->invocations = call->invocations < 0 ? a->outputs[0]->count : call->invocations;
    if (graph->is_host || (a->invocations >= 1 && a->invocations <= INT32_MAX)) return TE_OK;
    bool is_empty = true;
    for (size_t k = 0; k < call->output_count; k++) is_empty &= a->outputs[k]->count == 0;
    return is_empty ? TE_OK
                    : te_fail(TE_ERR_LIMIT, "%" PRId64 " invocations are not between 1 and 2^31 - 1", a->invocations);
}

static te_status apply_opaque(application *a) {
    const te_operator_definition *d = a->definition;
    bool is_host = a->inputs[0]->graph->is_host;
    if (is_host ? !d->cpu : !d->glsl)
        return te_fail(TE_ERR_UNSUPPORTED, "it has no %s", is_host ? "function for the CPU" : "GLSL kernel for Vulkan");
    te_array *arrays = te_calloc(d->input_count + d->output_count, sizeof *arrays);
    if (!arrays) return TE_ERR_MEMORY;
    for (size_t k = 0; k < d->input_count; k++)
        arrays[k] = (te_array){a->inputs[k]->dtype, a->inputs[k]->shape, nullptr};
    te_array_call call = {d->input_count, d->output_count, arrays, arrays + d->input_count, a->attributes, -1, d->user};
    uint64_t mark = te_error_mark();
    te_status status = te_explain(mark, d->shapes(&call), "its shape rule refuses the inputs");
    if (status == TE_OK) status = make_blanks(a, &call);
    free(arrays);
    return status;
}

static te_node *list_number(te_node *list, int64_t value) {
    return te_node_list(list, te_node_int(list, value), TE_ENTRY_OTHER);
}

// Makes the outputs results of one CALL, which an opaque operator runs as and a gradient goes through.
static te_status wrap_in_call(application *a) {
    const te_operator_definition *d = a->definition;
    te_node *list = te_node_list(nullptr, a->inputs[0], TE_ENTRY_INPUT);
    for (size_t k = 1; list && k < d->input_count + d->output_count; k++)
        list = te_node_list(list, a->inputs[k], k < d->input_count ? TE_ENTRY_INPUT : TE_ENTRY_OTHER);
    for (size_t k = 0; k < d->attribute_count; k++) list = list_number(list, a->attributes[k]);
    list = list_number(list, a->invocations);
    te_node *call = list ? te_node_link(te_node_new(list->graph, TE_NODE_CALL, TE_F32, &TE_SCALAR), list) : nullptr;
    if (!call) return te_last_status();
    call->label[0] = (uint32_t)a->op->id;
    call->flags |= TE_NODE_NEVER_CACHED;
    for (size_t k = 0; k < d->output_count; k++)
        if (!(a->outputs[k] = te_node_result(call, k, a->outputs[k]))) return te_last_status();
    return TE_OK;
}

static te_status apply(application *a) {
    const te_operator_definition *d = a->definition;
    for (size_t k = 0; !d->snippet && k < d->input_count; k++) TE_TRY(check_type(a, a->inputs[k]->dtype));
    TE_TRY((d->snippet ? apply_snippet : d->expression ? apply_expression : apply_opaque)(a));
    return d->shapes || d->gradient ? wrap_in_call(a) : TE_OK;
}

static te_tensor *apply_to(te_call *call, const te_operator *op, te_tensor *const inputs[], const int64_t attributes[],
                           te_tensor *outputs[]) {
    const te_operator_definition *d = &op->definition;
    te_node **nodes = te_calloc(d->input_count + d->output_count, sizeof(te_node *));
    bool ok = nodes != nullptr;
    for (size_t k = 0; ok && k < d->input_count; k++) ok = (nodes[k] = te_tensor_value(inputs[k])) != nullptr;
    application a = {op, d, nodes, ok ? nodes + d->input_count : nullptr, attributes, 0};
    ok = ok && te_blame(d->name, apply(&a)) == TE_OK;
    for (size_t k = 1; ok && outputs && k < d->output_count; k++)
        ok = (outputs[k] = te_call_name(a.outputs[k])) != nullptr;
    te_tensor *first = te_call_end(call, ok ? a.outputs[0] : nullptr);
    free(nodes);
    return first;
}

te_tensor *te_apply(const te_operator *op, size_t input_count, te_tensor *const inputs[], const int64_t attributes[],
                    te_tensor *outputs[]) {
    te_call call = {.name = __func__};
    for (size_t k = 0; inputs && k < input_count; k++) te_call_admit(&call, inputs[k]);
    if (!op) return te_call_end(&call, te_call_refuse(&call, "the operator is NULL"));
    const te_operator_definition *d = &op->definition;
    if (!inputs || input_count == 0) te_call_refuse(&call, "there are no inputs");
    if (d->attribute_count > 0 && !attributes) te_call_refuse(&call, "the attributes are NULL");
    if (input_count != d->input_count)
        te_error_set(TE_ERR_ARGUMENT, "%s: it takes %zu inputs, not %zu", d->name, d->input_count, input_count);
    bool is_admitted = inputs && !call.error && input_count == d->input_count;
    te_tensor *first = is_admitted ? apply_to(&call, op, inputs, attributes, outputs) : te_call_end(&call, nullptr);
    for (size_t k = 0; outputs && k < (first->node ? 1 : d->output_count); k++) outputs[k] = first;
    return first;
}
