// Uses of registered operators, as nodes.
#ifndef TE_OPS_CUSTOM_H
#define TE_OPS_CUSTOM_H

#include "kernel/custom.h"
#include "ops/build.h"

// `list`, which may be NULL, with one more entry.
te_node *te_node_list(te_node *list, te_node *entry, te_entry_role role);

// Fills `entries` with the last `count` of a list.
void te_list_entries(const te_node *list, size_t count, te_node *entries[]);

te_node *te_node_result(te_node *call, size_t output, const te_node *like);

// A user's callback may call any public function, so it runs in a scope, with the caller's temporaries set aside.
typedef struct {
    te_graph *graph;
    te_node *temporaries;
    size_t depth; // of the scopes, with its own
    uint64_t error_mark;
} te_callback_frame;

// Gives each of `nodes` a tensor in the callback's scope.
te_status te_callback_begin(te_callback_frame *frame, size_t count, te_node *const nodes[], te_tensor *tensors[]);

// Turns the tensors that the callback gave, which may be NULL, into temporaries, unless it gave a failure.
te_status te_callback_end(te_callback_frame *frame, te_status status, size_t count, te_tensor *const tensors[],
                          te_node *nodes[]);

#endif
