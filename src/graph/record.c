#include "graph/record.h"

#include <string.h>

te_status te_record_open(te_graph *graph) {
    TE_TRY(te_scope_open(graph));
    te_scope *scope = &graph->scopes.items[graph->scopes.count - 1];
    scope->record = ++graph->records_opened;
    scope->enclosing_record = graph->innermost_record;
    scope->first_write = graph->writes.count;
    scope->first_kept = graph->kept.count;
    scope->first_unsettled = graph->unsettled.count;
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
    te_graph *graph = variable->graph;
    if (variable->written_at <= te_innermost_record(graph)->first_write) {
        te_binding old = {variable, variable->node, variable->written_at};
        if (!TE_PUSH(graph->writes, old)) return TE_ERR_MEMORY;
        te_tensor_retain(variable)->written_at = graph->writes.count;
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
        if (TE_RESERVE(graph->unsettled, graph->unsettled.count + 1) && TE_PUSH(graph->kept, tensor))
            graph->unsettled.items[graph->unsettled.count++] = te_tensor_retain(tensor);
        else
            te_record_note(graph, TE_ERR_MEMORY);
    }
}

te_status te_record_note(te_graph *graph, te_status status) {
    te_scope *record = graph && status != TE_OK ? te_innermost_record(graph) : nullptr;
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

static void move_write(te_graph *graph, te_binding write, size_t index) {
    graph->writes.items[index] = write;
    write.tensor->written_at = index + 1;
}

void te_record_prune(te_graph *graph) {
    te_scope_clear(graph);
    drop_inputs(graph);
    size_t count = graph->unsettled.count = 0;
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
            move_write(graph, write, count++);
        else
            drop_binding(write);
    }
    graph->writes.count = count;
}

// If the variable has two entries from `first` on, drops the later one.
static void drop_second_write(te_graph *graph, te_tensor *variable, size_t first) {
    size_t index = variable->written_at - 1;
    te_binding write = graph->writes.items[index];
    if (write.written_at <= first) return;
    move_write(graph, graph->writes.items[--graph->writes.count], index);
    variable->written_at = write.written_at;
    drop_binding(write);
}

// Joins the writes of an enclosing record, from `outer` on, and those of an inner one, from `inner` on. The shorter run
// is searched for variables that both have, so that deep records do not walk the same writes at every level.
// The order within a record changes, which is harmless: it has one entry for each variable.
static void hand_on_writes(te_graph *graph, size_t outer, size_t inner) {
    bool inner_is_shorter = graph->writes.count - inner <= inner - outer;
    size_t first = inner_is_shorter ? inner : outer;
    for (size_t i = inner_is_shorter ? graph->writes.count : inner; i-- > first;)
        drop_second_write(graph, graph->writes.items[i].tensor, outer);
}

static void forget_writes(te_graph *graph) {
    for (size_t i = 0; i < graph->writes.count; i++) {
        graph->writes.items[i].tensor->written_at = 0;
        drop_binding(graph->writes.items[i]);
    }
    graph->writes.count = 0;
}

static void undo_writes(te_graph *graph, size_t first) {
    while (graph->writes.count > first) {
        te_binding write = graph->writes.items[--graph->writes.count];
        write.tensor->written_at = write.written_at;
        te_tensor_rebind(write.tensor, write.node);
        drop_binding(write);
    }
}

// What an inner commit kept is a plain value, as it is after an outermost one. The base of a view waits for the
// end of its own scope, unless that lies outside all the records.
static void settle_kept(te_graph *graph, size_t first) {
    size_t count = first;
    for (size_t i = first; i < graph->unsettled.count; i++) {
        te_tensor *tensor = graph->unsettled.items[i];
        if (tensor->keeps == 0) continue;
        const te_tensor *variable = te_variable_of(tensor);
        if (variable->has_left_scope)
            variable->node->flags |= TE_NODE_PLAIN;
        else if (variable->record == graph->outermost_record)
            graph->unsettled.items[count++] = tensor;
    }
    graph->unsettled.count = count;
}

static void drop_kept(te_graph *graph, const te_scope *record) {
    graph->unsettled.count = record->first_unsettled;
    while (graph->kept.count > record->first_kept) te_tensor_release(graph->kept.items[--graph->kept.count]);
}

void te_record_close(te_graph *graph, bool undo) {
    te_scope record = *te_innermost_record(graph);
    graph->innermost_record = record.enclosing_record;
    const te_scope *enclosing = te_innermost_record(graph);
    if (undo)
        undo_writes(graph, record.first_write);
    else if (enclosing)
        hand_on_writes(graph, enclosing->first_write, record.first_write);
    else
        forget_writes(graph);
    te_scope_clear(graph);
    graph->scopes.count--;
    if (undo || !enclosing)
        drop_kept(graph, &record);
    else
        settle_kept(graph, record.first_unsettled);
    if (!enclosing) {
        drop_inputs(graph);
        graph->outermost_record = 0;
    }
    free(record.message);
}
