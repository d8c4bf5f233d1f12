// The backward pass: one rule for each kind of node, which builds its inputs' gradients as more nodes.
#ifndef TE_GRAD_BACKWARD_H
#define TE_GRAD_BACKWARD_H

#include "ops/build.h"

// What is known of a node in the history of the loss.
typedef struct te_trace {
    te_node *node;      // retained, since a user's callback may force a tensor and so end its history
    te_node *twin;      // the same value, recomputed for the backward pass; or NULL
    te_node *gradient;  // so far, in the node's shape and type; NULL for 0
    te_node *parts;     // a further term of the gradient, in a widened type, that small parts are added to in place
    te_node *positions; // an ARANGE of its shape, once one of those parts has needed it
    te_node *scores;    // if not NULL, the gradient is attention's, and is 0 wherever these are -inf
    struct te_trace *next_result;    // from a CALL on, its RESULTs that have gradients
    const struct te_trace *leads_to; // the last recomputed result from which a walk has reached it
    int small_parts;                 // how many have added to its gradient
    bool is_start;                   // of a recomputed part
    bool is_read;                    // the loss reads it, and not only through a node whose gradient has a rule
    bool is_asked;                   // the user wants its gradient
    bool is_needed;                  // a gradient can flow through it to one that is
} te_trace;

typedef struct {
    TE_LIST(te_trace) traces; // inputs before their readers
    bool has_failed;
} te_backward;

// NULL if the loss never read the node.
static inline te_trace *te_trace_of(const te_backward *pass, const te_node *node) {
    te_trace *trace = node->mark < pass->traces.count ? &pass->traces.items[node->mark] : nullptr;
    return trace && (trace->node == node || trace->twin == node) ? trace : nullptr;
}

// After another walk has used the marks.
void te_restore_marks(const te_backward *pass);

// The node from which a rule builds the gradients of the trace's inputs.
static inline te_node *te_node_to_derive(const te_trace *trace) {
    return trace->twin && !trace->is_start ? trace->twin : trace->node;
}

static inline bool te_needs_gradient(const te_backward *pass, const te_node *node) {
    return te_trace_of(pass, node) && te_trace_of(pass, node)->is_needed;
}

static inline bool te_is_asked(const te_backward *pass, const te_node *node) {
    return te_trace_of(pass, node) && te_trace_of(pass, node)->is_asked;
}

// Whether the gradient may go past a node without stopping at it.
static inline bool te_can_pass(const te_backward *pass, const te_node *node) {
    return !te_node_is_plain(node) && !te_is_asked(pass, node);
}

// Adds to the gradient of `node`, summing over the axes along which that was broadcast. NULL fails the pass.
void te_add_gradient(te_backward *pass, te_node *node, te_node *gradient, te_node *scores);

// Add to the gradient of what a view or a TAKE reads, given the gradient of its result.
void te_add_view_gradient(te_backward *pass, te_node *source, te_view view, te_node *gradient);
void te_add_take_gradient(te_backward *pass, te_node *take, te_node *gradient);

// Input `k` of a node, as a value that builders may use. They would take over a plain number.
te_node *te_input_of(const te_node *node, int k);

// `x` in `type`, undoing a cast that widened it from that.
te_node *te_node_narrowed(te_node *x, te_dtype type);

// The gradient of input `k` of a node, given that of the node. It may still have to be summed and cast.
te_node *te_map_gradient(te_node *node, int k, te_node *gradient);
te_node *te_copy_gradient(te_node *node, te_node *gradient);
te_node *te_reduce_gradient(te_node *node, te_node *gradient);
te_node *te_movement_gradient(te_node *node, int k, te_node *gradient);

// What each line of a sum gives to each of its elements, or of a maximum or minimum to each that attains it.
te_node *te_share_of_gradient(te_node *node, te_node *gradient);

// Leaves a view, and its gradient, with only axes that move: forwards, in the order of the source's, and with the
// longest steps first.
te_node *te_straighten_view(te_view *view, te_node *gradient);

// The gradient of `source`, given that of a view of it.
te_node *te_view_gradient(const te_node *source, te_view view, te_node *gradient);

// `x` with `step` - 1 times `zero`, of either sign, after each element along `axis`.
te_node *te_node_dilated(te_node *x, int axis, int64_t step, double zero);

// Adds to the gradients of a DOT's operands, or of what they are made of.
void te_backward_dot(te_backward *pass, const te_trace *trace);

// If the REDUCE is of overlapping windows, adds to the gradient of what those are cut from. Returns whether it is.
bool te_backward_pool(te_backward *pass, const te_trace *trace);

void te_backward_call(te_backward *pass, const te_trace *trace);

// Gives twins to the nodes that a TE_COPY_RECOMPUTED stands for.
void te_begin_recomputing(te_backward *pass, te_trace *end);

#endif
