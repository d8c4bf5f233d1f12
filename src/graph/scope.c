// Scopes and keeps.
#include "graph/record.h"

#include <string.h>

enum { MOST_SCOPES = 65536 };

te_status te_scope_check_depth(const te_graph *graph) {
    return graph->scopes.count < MOST_SCOPES ? TE_OK : te_fail(TE_ERR_LIMIT, "more than 65,536 nested scopes");
}

te_status te_scope_open(te_graph *graph) {
    return TE_PUSH(graph->scopes, (te_scope){.first_tensor = graph->tensors.count}) ? TE_OK : TE_ERR_MEMORY;
}

// A tensor that the user forced, and that outlives its scope, becomes a plain value. An open record holds references of
// its own, so within one only keeps count: its own, and those of its views.
static void leave_scope(te_tensor *tensor) {
    te_node *node = tensor->node;
    tensor->has_left_scope = true;
    if (tensor->refs > 1 && node && (node->flags & TE_NODE_FORCED)) {
        if (!tensor->graph->innermost_record || !te_node_is_pending(node))
            te_node_forget_history(node);
        else if (tensor->keeps > 0 || tensor->kept_views > 0)
            node->flags |= TE_NODE_PLAIN;
    }
    te_tensor_release(tensor);
}

static void free_tensors_from(te_graph *graph, size_t first) {
    while (graph->tensors.count > first) leave_scope(graph->tensors.items[--graph->tensors.count]);
}

void te_scope_clear(te_graph *graph) {
    free_tensors_from(graph, graph->scopes.items[graph->scopes.count - 1].first_tensor);
}

static te_status expect_plain_scope(const te_graph *graph) {
    if (!graph) return te_fail_no_context();
    if (graph->scopes.count == 0) return te_fail(TE_ERR_STATE, "no scope is open");
    if (graph->innermost_record == graph->scopes.count)
        return te_fail(TE_ERR_STATE, "the innermost scope is a record, which te_commit or te_discard ends");
    return TE_OK;
}

te_status te_scope_begin(te_context *ctx) {
    te_graph *graph = te_graph_of(ctx);
    TE_TRY(te_blame(__func__, graph ? te_scope_check_depth(graph) : te_fail_no_context()));
    return te_blame(__func__, te_scope_open(graph));
}

te_status te_scope_end(te_context *ctx) {
    te_graph *graph = te_graph_of(ctx);
    TE_TRY(te_blame(__func__, expect_plain_scope(graph)));
    te_scope_clear(graph);
    graph->scopes.count--;
    return TE_OK;
}

// Moves `tensor` into the enclosing scope. Returns false if the innermost does not own it. The others keep their order:
// views are freed before their base, which would otherwise seem to outlive the scope.
static bool move_outward(te_graph *graph, te_tensor *tensor) {
    te_scope *scope = &graph->scopes.items[graph->scopes.count - 1];
    te_tensor **tensors = graph->tensors.items;
    for (size_t i = graph->tensors.count; i-- > scope->first_tensor;) {
        if (tensors[i] != tensor) continue;
        memmove(tensors + scope->first_tensor + 1, tensors + scope->first_tensor,
                (i - scope->first_tensor) * sizeof(te_tensor *));
        tensors[scope->first_tensor++] = tensor;
        return true;
    }
    return false;
}

// Gives a tensor that only keeps hold to the innermost scope as well.
static bool adopt(te_graph *graph, te_tensor *tensor) {
    if (!TE_PUSH(graph->tensors, tensor)) return false;
    te_tensor_retain(tensor)->has_left_scope = false;
    return true;
}

te_tensor *te_scope_return(te_context *ctx, te_tensor *t) {
    te_graph *graph = te_graph_of(ctx);
    if (!graph) return te_tensor_orphan(te_fail_no_context(), __func__, te_last_error());
    if (te_blame(__func__, expect_plain_scope(graph)) != TE_OK) return te_tensor_failed(graph);
    bool is_ours = t && t->graph == graph;
    if (is_ours) {
        if (t->base) move_outward(graph, t->base);
        move_outward(graph, t);
    }
    (void)te_scope_end(ctx);
    if (is_ours ? !t->has_left_scope || adopt(graph, t) : t && !t->graph) return t;
    if (!is_ours) te_error_set(TE_ERR_ARGUMENT, "the tensor %s", t ? "belongs to another context" : "is NULL");
    te_blame(__func__, te_last_status());
    return te_tensor_failed(graph);
}

te_tensor *te_keep(te_tensor *t) {
    if (!t) return te_tensor_orphan(TE_ERR_ARGUMENT, __func__, "the tensor is NULL");
    te_graph *graph = t->graph;
    if (!graph) return t;
    if (t->keeps++ == 0) {
        te_tensor_retain(t);
        if (t->base) t->base->kept_views++;
        t->previous_kept = nullptr;
        t->next_kept = graph->first_kept;
        if (graph->first_kept) graph->first_kept->previous_kept = t;
        graph->first_kept = t;
    }
    te_record_keep(t);
    return t;
}

void te_release(te_tensor *t) {
    if (!t || !t->graph) return;
    if (t->keeps == 0) {
        te_error_set(TE_ERR_STATE, "te_release: the tensor is not kept");
        return;
    }
    if (--t->keeps > 0) return;
    if (t->base) t->base->kept_views--;
    *(t->previous_kept ? &t->previous_kept->next_kept : &t->graph->first_kept) = t->next_kept;
    if (t->next_kept) t->next_kept->previous_kept = t->previous_kept;
    te_tensor_release(t);
}

void te_graph_trim(te_graph *graph) {
    te_recycler_clear(&graph->spare_nodes[0]);
    te_recycler_clear(&graph->spare_nodes[1]);
    te_recycler_clear(&graph->spare_tensors);
}

void te_graph_close(te_graph *graph) {
    while (graph->innermost_record) {
        graph->scopes.count = graph->innermost_record;
        te_record_close(graph, true);
    }
    free_tensors_from(graph, 0);
    while (graph->first_kept) {
        te_tensor *tensor = graph->first_kept;
        graph->first_kept = tensor->next_kept;
        te_tensor_release(tensor);
    }
    free(graph->tensors.items);
    free(graph->scopes.items);
    free(graph->writes.items);
    free(graph->kept.items);
    free(graph->unsettled.items);
    free(graph->inputs.items);
    te_graph_trim(graph);
}
