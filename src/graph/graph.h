// The graph of a context: its tensors, its open scopes, and what its open records have done.
#ifndef TE_GRAPH_GRAPH_H
#define TE_GRAPH_GRAPH_H

#include "base/recycler.h"
#include "graph/node.h"

// A tensor is a variable, a view of a variable, or an error.
struct te_tensor {
    te_graph *graph; // NULL in an error that arose where no context was known
    // Of a variable: its value now. Of a view: VIEW and RESHAPE nodes over a BLANK that stands for the base's value.
    // NULL in an error.
    te_node *node;
    te_tensor *base;
    te_buffer *home; // wrapped memory, in which assignments must land
    char *message;   // of an error
    te_status status;
    uint32_t refs; // from its scope, its keeps as a whole, views, records and plans
    uint32_t keeps;
    uint32_t kept_views; // how many of its views have keeps
    bool is_read_only, has_left_scope;
    uint64_t record;   // the outermost record that was open when it was made, or 0
    uint64_t read_in;  // the last outermost record that noted it as an input
    size_t written_at; // its latest entry in the undo log, counted from 1; or 0
    te_tensor *previous_kept, *next_kept;
};

// A variable and a value that it had. It holds a reference to each.
typedef struct {
    te_tensor *tensor;
    te_node *node;
    size_t written_at; // what the tensor's field of that name was before
} te_binding;

typedef struct {
    size_t first_tensor;
    uint64_t record; // its number if it is a record, else 0
    size_t enclosing_record;
    size_t first_write, first_kept, first_unsettled;
    te_status failure; // of the record's first failed statement
    char *message;
} te_scope;

struct te_graph {
    bool is_host;
    uint64_t walks;               // how many have begun to set the marks of nodes
    unsigned types;               // a bit for each te_dtype that the device has
    unsigned rounded_types;       // and for each that TE_OPT_MATMUL_ROUNDING can round operands to
    TE_LIST(te_tensor *) tensors; // those that scopes own, outermost first
    TE_LIST(te_scope) scopes;
    size_t innermost_record; // its index in `scopes` plus 1, or 0
    uint64_t outermost_record, records_opened;
    TE_LIST(te_binding) writes;     // the undo log: targets and their old values
    TE_LIST(te_tensor *) kept;      // made and kept in the open records
    TE_LIST(te_tensor *) unsettled; // those of them that no inner commit has made plain yet
    TE_LIST(te_tensor *) inputs;    // the wraps and older variables that the outermost record has read
    te_tensor *first_kept;          // every tensor with keeps
    te_node *temporaries;
    int64_t node_count, tensor_count;
    te_recycler spare_nodes[2], spare_tensors;
};

// A context begins with its graph.
static inline te_graph *te_graph_of(te_context *ctx) { return (te_graph *)ctx; }

// Whether the open record made the node. That may yet be compiled, so the node must keep its inputs.
static inline bool te_node_is_pending(const te_node *node) {
    return node->record && node->record == node->graph->outermost_record;
}

static inline te_tensor *te_variable_of(te_tensor *tensor) { return tensor->base ? tensor->base : tensor; }

// Makes a variable, or a view if `base` is not NULL, in the innermost scope. Returns NULL on failure.
te_tensor *te_tensor_new(te_node *node, te_tensor *base);

// Makes an error tensor of the last error.
te_tensor *te_tensor_failed(te_graph *graph);

// An error tensor that belongs to no context and lives for ever.
te_tensor *te_tensor_orphan(te_status status, const char *function, const char *cause);

static inline te_tensor *te_tensor_retain(te_tensor *tensor) {
    tensor->refs++;
    return tensor;
}

void te_tensor_release(te_tensor *tensor);

// The value of a tensor that is no error, as a node that lives at least until the public call ends.
te_node *te_tensor_value(te_tensor *tensor);

// Rebuilds a chain of views and reshapes over `value`, which takes the place of `base`, or if that is NULL of the BLANK
// that ends the chain.
te_node *te_view_apply(const te_node *chain, const te_node *base, te_node *value);

// Points a variable at a new value, with no entry in the undo log.
void te_tensor_rebind(te_tensor *variable, te_node *node);

// Shows `tensor` to AddressSanitizer, so that a program built with that sees a stale handle even when this library was
// built without.
void te_tensor_touch(const te_tensor *tensor);

// Opens a scope, and frees the tensors of the innermost one.
te_status te_scope_open(te_graph *graph);

// Whether the user may open another. The library's own short-lived scopes do not count.
te_status te_scope_check_depth(const te_graph *graph);
void te_scope_clear(te_graph *graph);

// Frees the spare nodes and tensors.
void te_graph_trim(te_graph *graph);

// Frees every tensor and node.
void te_graph_close(te_graph *graph);

#endif
