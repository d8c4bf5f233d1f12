// The frame of a public function: it takes the values of its operands, builds nodes, and ends by naming the result.
//
//     te_call call = te_call_on(__func__, x);
//     return te_call_end(&call, te_node_flip(call.x, axis));
//
// A builder that is given NULL returns NULL, so the first failure falls through to the end.
#ifndef TE_GRAPH_CALL_H
#define TE_GRAPH_CALL_H

#include "graph/graph.h"

typedef struct {
    const char *name; // a literal
    te_graph *graph;
    te_tensor *error; // the first operand that was an error, or was no operand at all
    te_node *x;       // the operand given to te_call_on
} te_call;

// Checks an operand, and learns the context from it.
bool te_call_admit(te_call *call, te_tensor *tensor);

// Refuses the call for a literal `cause`, unless it has failed already. Returns NULL.
te_node *te_call_refuse(te_call *call, const char *cause);

// The value of an operand, or NULL if the call has failed.
static inline te_node *te_call_use(te_call *call, te_tensor *tensor) {
    return te_call_admit(call, tensor) ? te_tensor_value(tensor) : nullptr;
}

static inline te_call te_call_on(const char *name, te_tensor *x) {
    te_call call = {.name = name};
    call.x = te_call_use(&call, x);
    return call;
}

// Begins a call that is given a context.
te_call te_call_in(const char *name, te_context *ctx);

// Ends the call with a new variable that holds `result`, or with an error tensor if that is NULL.
te_tensor *te_call_end(te_call *call, te_node *result);

// Ends the call with the view `chain` of `base`.
te_tensor *te_call_end_view(te_call *call, te_node *chain, te_tensor *base);

// Ends a call that returns a status: an operand's error, else `status` under the call's name.
te_status te_call_end_status(te_call *call, te_status status);

// Makes a variable without ending the call. Returns NULL on failure.
te_tensor *te_call_name(te_node *result);

#endif
