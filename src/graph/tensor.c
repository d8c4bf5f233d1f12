// The life of a tensor handle.
#include "graph/graph.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <tensorexpr/tensor.h>

// Taking memory for an error tensor can fail too.
static char out_of_memory_message[] = "out of host memory";
static te_tensor out_of_memory = {.status = TE_ERR_MEMORY, .message = out_of_memory_message};

static te_tensor *add_to_scope(te_graph *graph) {
    if (!TE_RESERVE(graph->tensors, graph->tensors.count + 1)) return nullptr;
    te_tensor *tensor = te_recycler_take(&graph->spare_tensors, sizeof *tensor);
    if (!tensor) return nullptr;
    // GCC would clear the whole by `rep stos`, which took a tenth of the time to build a graph.
    memset(tensor, 0, offsetof(te_tensor, record));
    tensor->read_in = tensor->written_at = 0;
    tensor->previous_kept = tensor->next_kept = nullptr;
    tensor->graph = graph;
    tensor->refs = 1;
    tensor->record = graph->outermost_record;
    graph->tensors.items[graph->tensors.count++] = tensor;
    graph->tensor_count++;
    return tensor;
}

te_tensor *te_tensor_new(te_node *node, te_tensor *base) {
    te_tensor *tensor = add_to_scope(node->graph);
    if (!tensor) return nullptr;
    tensor->node = te_node_retain(node);
    if (base) {
        tensor->base = te_tensor_retain(te_variable_of(base));
        tensor->is_read_only = base->is_read_only;
    } else {
        node->flags |= TE_NODE_NAMED;
    }
    return tensor;
}

te_tensor *te_tensor_failed(te_graph *graph) {
    te_status status = te_last_status();
    char *message = te_strdup(te_last_error());
    te_tensor *tensor = message ? add_to_scope(graph) : nullptr;
    if (!tensor) {
        free(message);
        return &out_of_memory;
    }
    tensor->status = status;
    tensor->message = message;
    return tensor;
}

typedef struct orphan {
    te_tensor tensor;
    struct orphan *next;
    char message[];
} orphan;

// Equal errors share one tensor, so that a loop that keeps failing does not grow.
static te_tensor *orphan_of(te_status status, const char *message) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static orphan *orphans;
    pthread_mutex_lock(&lock);
    orphan *found = orphans;
    while (found && (found->tensor.status != status || strcmp(found->message, message) != 0)) found = found->next;
    size_t bytes = strlen(message) + 1;
    if (!found && (found = te_malloc(sizeof *found + bytes))) {
        *found = (orphan){{.status = status, .message = found->message}, orphans};
        memcpy(found->message, message, bytes);
        orphans = found;
    }
    pthread_mutex_unlock(&lock);
    return found ? &found->tensor : &out_of_memory;
}

te_tensor *te_tensor_orphan(te_status status, const char *function, const char *cause) {
    char message[TE_MESSAGE_BYTES];
    (void)snprintf(message, sizeof message, "%s: %s", function, cause);
    return orphan_of(status, message);
}

te_tensor *te_error(te_context *ctx, te_status status, const char *message) {
    if (!message || status <= TE_OK || status > TE_ERR_UNSUPPORTED)
        return te_tensor_orphan(TE_ERR_ARGUMENT, __func__, "the status is no failure, or the message is NULL");
    te_error_set(status, "%s", message);
    return ctx ? te_tensor_failed(te_graph_of(ctx)) : orphan_of(status, te_last_error());
}

void te_tensor_release(te_tensor *tensor) {
    while (tensor && --tensor->refs == 0) {
        te_tensor *base = tensor->base;
        te_graph *graph = tensor->graph;
        if (tensor->home) tensor->home->wrapper = nullptr;
        if (tensor->node) te_node_release(tensor->node);
        if (tensor->message) free(tensor->message);
        te_recycler_give(&graph->spare_tensors, tensor, sizeof *tensor);
        graph->tensor_count--;
        tensor = base;
    }
}

te_node *te_view_apply(const te_node *chain, const te_node *base, te_node *value) {
    te_node *top = value;
    te_node *last = nullptr;
    for (; chain != base && chain->kind != TE_NODE_BLANK; chain = chain->in[0]) {
        te_node *link = te_node_clone(chain);
        if (!link) return nullptr;
        link->dtype = value->dtype;
        if (!te_node_link(last, link)) top = link;
        last = link;
    }
    te_node_link(last, value);
    return top;
}

te_node *te_tensor_value(te_tensor *tensor) {
    te_graph *graph = tensor->graph;
    te_tensor *variable = te_variable_of(tensor);
    uint64_t record = graph->outermost_record;
    if (record && (variable->record != record || variable->home) && variable->read_in != record) {
        if (!TE_PUSH(graph->inputs, variable)) return nullptr;
        te_tensor_retain(variable)->read_in = record;
    }
    return tensor->base ? te_view_apply(tensor->node, nullptr, variable->node) : variable->node;
}

void te_tensor_rebind(te_tensor *variable, te_node *node) {
    te_node *old = variable->node;
    variable->node = te_node_retain(node);
    node->flags |= TE_NODE_NAMED;
    te_node_release(old);
}

void te_tensor_touch(const te_tensor *tensor) {
    // The sanitizer checks calls of memmove from any library, and the volatile size keeps this one a call.
    te_tensor copy;
    volatile size_t bytes = sizeof copy;
    memmove(&copy, tensor, bytes);
    __asm__ volatile("" : : "r"(&copy) : "memory");
}

te_status te_check(const te_tensor *t) {
    if (!t) return te_fail(TE_ERR_ARGUMENT, "te_check: the tensor is NULL");
    if (te_address_sanitizer) te_tensor_touch(t);
    return t->node ? TE_OK : te_fail(t->status, "%s", t->message);
}

te_context *te_context_of(const te_tensor *t) { return t ? (te_context *)t->graph : nullptr; }

te_shape te_shape_of(const te_tensor *t) {
    if (te_check(t) != TE_OK) return (te_shape){.rank = -1};
    te_shape shape = {.rank = t->node->shape.rank};
    memcpy(shape.dim, t->node->shape.dim, (size_t)shape.rank * sizeof(int64_t));
    return shape;
}

int64_t te_dim(const te_tensor *t, int axis) {
    if (te_check(t) != TE_OK || te_blame("te_dim", te_axis_resolve(&axis, t->node->shape.rank)) != TE_OK) return -1;
    return t->node->shape.dim[axis];
}

te_dtype te_dtype_of(const te_tensor *t) { return te_check(t) == TE_OK ? (te_dtype)t->node->dtype : TE_F32; }
