#include "graph/call.h"

#include <tensorexpr/tensor.h>

te_node *te_call_refuse(te_call *call, const char *cause) {
    if (!call->error) call->error = te_tensor_orphan(TE_ERR_ARGUMENT, call->name, cause);
    return nullptr;
}

bool te_call_admit(te_call *call, te_tensor *tensor) {
    if (!tensor) return te_call_refuse(call, "an operand is NULL");
    if (te_address_sanitizer) te_tensor_touch(tensor);
    if (!call->graph) call->graph = tensor->graph;
    if (call->error) return false;
    if (!tensor->node)
        call->error = tensor;
    else if (tensor->graph != call->graph)
        te_call_refuse(call, "an operand belongs to another context");
    return !call->error;
}

te_call te_call_in(const char *name, te_context *ctx) {
    te_call call = {.name = name, .graph = te_graph_of(ctx)};
    if (!ctx) call.error = te_tensor_orphan(te_fail_no_context(), name, te_last_error());
    return call;
}

te_status te_call_end_status(te_call *call, te_status status) {
    if (call->graph) te_release_temporaries(call->graph);
    if (call->error) return te_check(call->error);
    return status == TE_OK ? TE_OK : te_blame(call->name, status);
}

static te_tensor *end_with(te_call *call, te_tensor *result) {
    if (result) {
        te_release_temporaries(call->graph);
        return result;
    }
    (void)te_call_end_status(call, te_last_status());
    return call->graph ? te_tensor_failed(call->graph) : call->error;
}

// No two variables share a node, so that a gradient or a plan can tell them apart.
te_tensor *te_call_name(te_node *result) {
    if (result && (result->flags & TE_NODE_NAMED))
        result = te_node_link(te_node_like(result, TE_NODE_COPY, result->dtype), result);
    return result ? te_tensor_new(result, nullptr) : nullptr;
}

te_tensor *te_call_end(te_call *call, te_node *result) {
    return end_with(call, call->error ? nullptr : te_call_name(result));
}

te_tensor *te_call_end_view(te_call *call, te_node *chain, te_tensor *base) {
    return end_with(call, call->error || !chain ? nullptr : te_tensor_new(chain, base));
}
