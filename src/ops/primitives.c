#include "ops/primitives.h"

#include "ops/build.h"

static te_node *apply(te_op op, te_dtype type, te_node *const inputs[], int count) {
    te_shape shape = {};
    for (int k = 0; k < count; k++) {
        if (!inputs[k]) return nullptr;
        if (!te_shape_broadcast(&shape, &inputs[k]->shape))
            return te_node_fail(TE_ERR_SHAPE, "%s does not broadcast", TE_NODE_TEXT(inputs[k]));
    }
    te_node *node = te_node_new(inputs[0]->graph, TE_NODE_MAP, type, &shape);
    if (node) node->op = (uint8_t)op;
    for (int k = 0; k < count; k++) te_node_link(node, inputs[k]);
    return node;
}

te_tensor *te_primitive(te_op op, te_dtype type, te_tensor *a, te_tensor *b, te_tensor *c) {
    te_call call = te_call_on(te_ops[op].name, a);
    te_node *inputs[TE_MAX_INPUTS] = {call.x};
    int count = 1;
    if (b) inputs[count++] = te_call_use(&call, b);
    if (c) inputs[count++] = te_call_use(&call, c);
    return te_call_end(&call, apply(op, type, inputs, count));
}

te_tensor *te_literal(te_context *ctx, int value) {
    te_call call = te_call_in(__func__, ctx);
    te_node *node = te_call_use_arg(&call, te_arg_int(value));
    if (node) {
        node->dtype = TE_I32;
        node->op = (uint8_t)(value + 1);
    }
    return te_call_end(&call, node);
}

te_tensor *te_laid_out(te_tensor *x) {
    te_call call = te_call_on(__func__, x);
    return te_call_end(&call, te_node_copy(call.x, TE_COPY_LAID_OUT));
}

te_tensor *te_wide_matmul(te_tensor *a, te_tensor *b) {
    te_call call = te_call_on("te_matmul", a);
    return te_call_end(&call, te_node_wide_matmul(call.x, te_call_use(&call, b)));
}

te_tensor *te_wrapping_sum(te_tensor *x, unsigned axes) {
    te_call call = te_call_on("te_sum", x);
    return te_call_end(&call, te_node_reduce(TE_OP_ADD, call.x, axes, false));
}
