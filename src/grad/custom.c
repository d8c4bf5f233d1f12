// The gradients that users give their operators.
#include "ops/custom.h"

#include "grad/backward.h"

// The entries of a CALL, and then the gradient of each output and of each input.
typedef struct {
    const te_operator_definition *definition;
    te_node **inputs, **outputs, **output_gradients, **input_gradients;
    int64_t *attributes;
} operands;

// The results that the loss read are chained from the trace of the call.
static te_status gather_outputs(const te_trace *call, const operands *o) {
    for (const te_trace *result = call->next_result; result; result = result->next_result) {
        uint32_t k = result->node->label[0];
        te_node **sum = &o->output_gradients[k];
        o->outputs[k] = te_node_to_derive(result);
        if (!(*sum = *sum ? te_node_add(*sum, result->gradient) : result->gradient)) return te_last_status();
    }
    for (size_t k = 0; k < o->definition->output_count; k++) {
        if (o->output_gradients[k]) continue;
        o->output_gradients[k] = te_node_zeros_like(o->outputs[k]);
        o->outputs[k] = te_node_result(te_node_to_derive(call), k, o->outputs[k]);
        if (!o->output_gradients[k] || !o->outputs[k]) return te_last_status();
    }
    return TE_OK;
}

static te_status call_back(const operands *o) {
    const te_operator_definition *d = o->definition;
    size_t given = d->input_count + 2 * d->output_count;
    te_tensor **tensors = te_calloc(given + d->input_count, sizeof(te_tensor *));
    if (!tensors) return TE_ERR_MEMORY;
    te_callback_frame frame;
    te_status status = te_callback_begin(&frame, given, o->inputs, tensors);
    te_operator_call call = {
        (te_context *)frame.graph, d->input_count, d->output_count, tensors, o->attributes, d->user};
    te_tensor **outputs = tensors + d->input_count;
    if (status == TE_OK) status = d->gradient(&call, outputs, outputs + d->output_count, tensors + given);
    status = te_callback_end(&frame, status, d->input_count, tensors + given, o->input_gradients);
    free(tensors);
    return status;
}

static te_status derive(te_backward *pass, const te_trace *trace, const operands *o) {
    const te_operator_definition *d = o->definition;
    const te_node *list = te_node_to_derive(trace)->in[0]->in[1];
    for (size_t k = d->attribute_count; k-- > 0; list = list->in[1]) o->attributes[k] = list->in[0]->number.integer;
    te_list_entries(list, d->input_count + d->output_count, o->inputs);
    TE_TRY(gather_outputs(trace, o));
    uint64_t walks = trace->node->graph->walks;
    TE_TRY(call_back(o));
    if (trace->node->graph->walks != walks) te_restore_marks(pass);
    for (size_t k = 0; k < d->input_count && !pass->has_failed; k++) {
        te_node *gradient = o->input_gradients[k];
        te_shape shape = o->inputs[k]->shape;
        if (!gradient || !te_dtype_is_float(o->inputs[k]->dtype) || !te_needs_gradient(pass, o->inputs[k])) continue;
        if (!te_shape_broadcast(&shape, &gradient->shape))
            return te_fail(TE_ERR_SHAPE, "its gradient %s does not fit input %zu, %s", TE_NODE_TEXT(gradient), k,
                           TE_NODE_TEXT(o->inputs[k]));
        te_add_gradient(pass, o->inputs[k], gradient, nullptr);
    }
    return TE_OK;
}

void te_backward_call(te_backward *pass, const te_trace *trace) {
    const te_operator_definition *d = &te_operator_with_id((int)trace->node->label[0])->definition;
    te_node **nodes = te_calloc(2 * (d->input_count + d->output_count), sizeof(te_node *));
    int64_t *attributes = te_calloc(d->attribute_count + 1, sizeof *attributes);
    te_status status = TE_ERR_MEMORY;
    if (!d->gradient) {
        status = te_fail(TE_ERR_UNSUPPORTED, "it has no gradient");
    } else if (nodes && attributes) {
        te_node **outputs = nodes + d->input_count;
        status = derive(
            pass, trace,
            &(operands){d, nodes, outputs, outputs + d->output_count, outputs + 2 * d->output_count, attributes});
    }
    pass->has_failed |= te_blame(d->name, status) != TE_OK;
    free(nodes);
    free(attributes);
}
