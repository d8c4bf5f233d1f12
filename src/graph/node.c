#include "graph/node.h"

#include "base/bits.h"
#include "graph/graph.h"

#include <string.h>

enum { MOST_NODES = 1 << 26 };

static const size_t large_node_bytes = sizeof(te_node) + TE_MAX_PARAMS * sizeof(int64_t);

static bool has_params(te_node_kind kind) {
    return kind == TE_NODE_VIEW || kind == TE_NODE_PAD || kind == TE_NODE_UPDATE || kind == TE_NODE_SCATTER;
}

static inline te_node *make(te_graph *graph, te_node_kind kind, te_dtype type, const te_shape *shape, int64_t count) {
    if (!te_has_bit(graph->types, (int)type)) {
        te_error_set(TE_ERR_UNSUPPORTED, "the device has no %s", te_dtype_name(type));
        return nullptr;
    }
    if (graph->node_count == MOST_NODES) {
        te_error_set(TE_ERR_LIMIT, "more than 2^26 live nodes");
        return nullptr;
    }
    bool is_large = has_params(kind);
    te_node *node = te_recycler_take(&graph->spare_nodes[is_large], is_large ? large_node_bytes : sizeof *node);
    if (!node) return nullptr;
    memset(node, 0, offsetof(te_node, count));
    node->graph = graph;
    node->next = graph->temporaries;
    node->kind = kind;
    node->dtype = (uint8_t)type;
    node->flags = is_large ? TE_NODE_HAS_PARAMS : 0;
    node->refs = 1;
    node->record = graph->outermost_record;
    node->count = count;
    node->shape = *shape;
    graph->temporaries = node;
    graph->node_count++;
    return node;
}

te_node *te_node_new(te_graph *graph, te_node_kind kind, te_dtype type, const te_shape *shape) {
    int64_t count = 1;
    if (shape->rank != 0 && te_shape_count(shape, &count) != TE_OK) return nullptr;
    return make(graph, kind, type, shape, count);
}

te_node *te_node_like(const te_node *model, te_node_kind kind, te_dtype type) {
    return make(model->graph, kind, type, &model->shape, model->count);
}

te_node *te_node_clone(const te_node *node) {
    te_node *clone = te_node_like(node, node->kind, node->dtype);
    if (!clone) return nullptr;
    clone->op = node->op;
    clone->axis = node->axis;
    clone->number = node->number;
    clone->param_count = node->param_count;
    if (node->param_count) memcpy(clone->params, node->params, TE_MAX_PARAMS * sizeof(int64_t));
    return clone;
}

// Dead nodes queue up through `next`, so a chain of any length needs no stack.
void te_node_destroy(te_node *node) {
    te_graph *graph = node->graph;
    node->next = nullptr;
    while (node) {
        te_node *queue = node->next;
        te_node_prefetch(node, -1);
        for (int i = 0; i < node->input_count; i++) {
            te_node *input = node->in[i];
            if (--input->refs > 0) continue;
            input->next = queue;
            queue = input;
        }
        if (node->buffer) node->buffer->release(node->buffer);
        if (node->flags & TE_NODE_HAS_PARAMS)
            te_recycler_give(&graph->spare_nodes[1], node, large_node_bytes);
        else
            te_recycler_give(&graph->spare_nodes[0], node, sizeof *node);
        graph->node_count--;
        node = queue;
    }
}

te_buffer *te_node_swap_buffer(te_node *node, te_buffer *buffer) {
    te_buffer *old = node->buffer;
    node->buffer = buffer;
    if (buffer) buffer->owner = node;
    return old;
}

void te_node_forget_history(te_node *node) {
    node->kind = TE_NODE_STORED;
    node->param_count = 0;
    node->flags &= (uint8_t)~TE_NODE_CACHED;
    while (node->input_count > 0) te_node_release(node->in[--node->input_count]);
}

void te_release_temporaries(te_graph *graph) {
    while (graph->temporaries) {
        te_node *node = graph->temporaries;
        graph->temporaries = node->next;
        te_node_prefetch(node, -1);
        te_node_release(node);
    }
}
