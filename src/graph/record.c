#include "graph/record.h"

#include <string.h>

te_status te_record_open(te_graph *graph) {
    TE_TRY(te_scope_open(graph));
    te_scope *scope = &graph->scopes.items[graph->scopes.count - 1];
    scope->record = ++graph->records_opened;
    scope->enclosing_record = graph->innermost_record;
    scope->first_write = graph->writes.count;
    scope->first_kept = graph->kept.count;
    if (!graph->innermost_record) graph->outermost_record = scope->record;
    graph->innermost_record = graph->scopes.count;
    return TE_OK;
}

te_status te_record_expect(const te_graph *graph) {
    if (!graph->innermost_record) return te_fail(TE_ERR_STATE, "no record is open");
    if (graph->innermost_record != graph->scopes.count)
        return te_fail(TE_ERR_STATE, "a scope opened inside the record is still open");
    return TE_OK;
}

te_status te_record_write(te_tensor *variable, te_node *node) {
    uint64_t record = te_innermost_record(variable->graph)->record;
    if (variable->written_in != record) {
        te_binding old = {variable, variable->node, variable->written_in};
        if (!TE_PUSH(variable->graph->writes, old)) return TE_ERR_MEMORY;
        te_tensor_retain(variable)->written_in = record;
        te_node_retain(old.node);
    }
    te_tensor_rebind(variable, node);
    return TE_OK;
}

void te_record_keep(te_tensor *tensor) {
    te_graph *graph = tensor->graph;
    if (!graph->innermost_record) return;
    if (!tensor->node) {
        te_record_note(graph, te_fail(tensor->status, "%s", tensor->message));
    } else if (tensor->record == graph->outermost_record && tensor->keeps == 1) {
        if (TE_PUSH(graph->kept, tensor))
            te_tensor_retain(tensor);
        else
            te_record_note(graph, TE_ERR_MEMORY);
    }
}

te_status te_record_note(te_graph *graph, te_status status) {
    te_scope *record = graph && status != TE_OK ? te_innermost_record(graph) : NULL;
    if (record && record->failure == TE_OK) {
        record->failure = status;
        record->message = te_strdup(te_last_error());
    }
    return status;
}

te_status te_record_status(const te_graph *graph) {
    const te_scope *record = te_innermost_record(graph);
    if (record->failure == TE_OK) return TE_OK;
    return record->message ? te_fail(record->failure, "%s", record->message) : te_fail_memory();
}

static void drop_binding(te_binding write) {
    te_tensor_release(write.tensor);
    te_node_release(write.node);
}

static void drop_inputs(te_graph *graph) {
    while (graph->inputs.count > 0) te_tensor_release(graph->inputs.items[--graph->inputs.count]);
}

void te_record_prune(te_graph *graph) {
    te_scope_clear(graph);
    drop_inputs(graph);
    size_t count = 0;
    for (size_t i = 0; i < graph->kept.count; i++) {
        te_tensor *tensor = graph->kept.items[i];
        if (tensor->keeps > 0)
            graph->kept.items[count++] = tensor;
        else
            te_tensor_release(tensor);
    }
    graph->kept.count = count;
    count = 0;
    for (size_t i = 0; i < graph->writes.count; i++) {
        te_binding write = graph->writes.items[i];
        if (write.tensor->refs > 1 || write.tensor->home)
            graph->writes.items[count++] = write;
        else
            drop_binding(write);
    }
    graph->writes.count = count;
}

// Of the writes from `first` on, the enclosing record needs only those to variables that it has not written itself.
static void hand_on_writes(te_graph *graph, size_t first, uint64_t enclosing) {
    size_t count = first;
    for (size_t i = first; i < graph->writes.count; i++) {
        te_binding write = graph->writes.items[i];
        write.tensor->written_in = enclosing;
        if (enclosing && write.written_in != enclosing)
            graph->writes.items[count++] = write;
        else
            drop_binding(write);
    }
    graph->writes.count = count;
}

static void undo_writes(te_graph *graph, size_t first) {
    while (graph->writes.count > first) {
        te_binding write = graph->writes.items[--graph->writes.count];
        write.tensor->written_in = write.written_in;
        te_tensor_rebind(write.tensor, write.node);
        drop_binding(write);
    }
}

// What an inner commit kept is a plain value, as it is after an outermost one.
static void hand_on_kept(const te_graph *graph, size_t first) {
    for (size_t i = first; i < graph->kept.count; i++) {
        const te_tensor *variable = te_variable_of(graph->kept.items[i]);
        if (graph->kept.items[i]->keeps > 0 && variable->has_left_scope) variable->node->flags |= TE_NODE_PLAIN;
    }
}

void te_record_close(te_graph *graph, bool undo) {
    te_scope record = *te_innermost_record(graph);
    graph->innermost_record = record.enclosing_record;
    const te_scope *enclosing = te_innermost_record(graph);
    if (undo)
        undo_writes(graph, record.first_write);
    else
        hand_on_writes(graph, record.first_write, enclosing ? enclosing->record : 0);
    te_scope_clear(graph);
    graph->scopes.count--;
    if (undo || !enclosing)
        while (graph->kept.count > record.first_kept) te_tensor_release(graph->kept.items[--graph->kept.count]);
    else
        hand_on_kept(graph, record.first_kept);
    if (!enclosing) {
        drop_inputs(graph);
        graph->outermost_record = 0;
    }
    free(record.message);
}
