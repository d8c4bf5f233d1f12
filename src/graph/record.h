// The bookkeeping of records. Running them is the runtime's job.
#ifndef TE_GRAPH_RECORD_H
#define TE_GRAPH_RECORD_H

#include "graph/graph.h"

te_status te_record_open(te_graph *graph);

// Fails unless the innermost scope is a record.
te_status te_record_expect(const te_graph *graph);

static inline te_scope *te_innermost_record(const te_graph *graph) {
    return graph->innermost_record ? &graph->scopes.items[graph->innermost_record - 1] : nullptr;
}

// Points a variable at a new value, so that closing the innermost record can undo it.
te_status te_record_write(te_tensor *variable, te_node *node);

// Notes a tensor that was just kept.
void te_record_keep(te_tensor *tensor);

// If `status` is a failure, dooms the innermost record, if there is one, with the last error. Returns `status`.
te_status te_record_note(te_graph *graph, te_status status);

// The failure that doomed the innermost record, as the last error, or TE_OK.
te_status te_record_status(const te_graph *graph);

// Frees what the outermost record no longer needs: its scope's tensors, and the writes and keeps that nobody can see.
void te_record_prune(te_graph *graph);

// Closes the innermost scope, a record. Its writes are undone, or else stand as writes of the enclosing record if there
// is one.
void te_record_close(te_graph *graph, bool undo);

#endif
