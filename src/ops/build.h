// Builders: the ops, on nodes. Each checks its arguments and returns a temporary, or one of its operands if there is
// nothing to do. It returns NULL on failure, with the last error set, and also when given NULL.
#ifndef TE_OPS_BUILD_H
#define TE_OPS_BUILD_H

#include "base/bits.h"
#include "graph/call.h"

#define te_node_fail(status, ...) (te_error_set(status, __VA_ARGS__), (te_node *)nullptr)

// Whether `x` exists and `*axis` is one of its axes, which it makes non-negative.
static inline bool te_node_has_axis(const te_node *x, int *axis) {
    return x && te_axis_resolve(axis, x->shape.rank) == TE_OK;
}

te_status te_dtype_check(te_dtype type);

// --- Numbers and other values from nothing: create.c ---

// A plain number, which takes its type from the op that it is given to. Its node is not TE_NODE_NAMED and has no
// readers yet; each op needs one of its own.
te_node *te_node_number(te_graph *graph, te_arg number);
te_node *te_node_real(const te_node *beside, double value);
te_node *te_node_int(const te_node *beside, int64_t value);

// A tensor's value, or a plain number. Give the call its tensors first, so that it knows the context.
te_node *te_call_use_arg(te_call *call, te_arg arg);

te_node *te_node_full(te_node *value, te_dtype type, const te_shape *shape);
te_node *te_node_zeros_like(const te_node *x);

// The i64 positions along one axis of `x`, in a shape that broadcasts against it.
te_node *te_node_positions(const te_node *x, int axis);
te_node *te_node_uniform(te_node *seed, te_dtype type, const te_shape *shape);

// --- Elementwise: elementwise.c ---

te_node *te_node_unary(te_op op, te_node *x);
te_node *te_node_binary(te_op op, te_node *a, te_node *b);
te_node *te_node_where(te_node *condition, te_node *a, te_node *b);
te_node *te_node_cast(te_node *x, te_dtype type);
te_node *te_node_copy(te_node *x, te_copy_rule rule);

// `x` as f32 or f64, the type that a float function of it computes in.
te_node *te_node_as_real(te_node *x);

// `result`, computed by way of te_node_as_real, in the type that a float function of `x` has.
te_node *te_node_as_result_of(te_node *result, const te_node *x);

static inline te_node *te_node_add(te_node *a, te_node *b) { return te_node_binary(TE_OP_ADD, a, b); }
static inline te_node *te_node_sub(te_node *a, te_node *b) { return te_node_binary(TE_OP_SUB, a, b); }
static inline te_node *te_node_mul(te_node *a, te_node *b) { return te_node_binary(TE_OP_MUL, a, b); }
static inline te_node *te_node_div(te_node *a, te_node *b) { return te_node_binary(TE_OP_DIV, a, b); }
static inline te_node *te_node_with_real(te_op op, te_node *x, double value) {
    return te_node_binary(op, x, te_node_real(x, value));
}
static inline te_node *te_node_with_int(te_op op, te_node *x, int64_t value) {
    return te_node_binary(op, x, te_node_int(x, value));
}

// --- Views: view.c ---

// Where each axis of a view runs, and where each axis of its source starts.
typedef struct {
    te_shape shape;
    int source[TE_MAX_RANK]; // or TE_NO_AXIS
    int64_t step[TE_MAX_RANK];
    int64_t start[TE_MAX_RANK];
} te_view;

te_view te_view_identity(const te_node *x);
te_view te_view_of(const te_node *view);
te_node *te_node_view(te_node *x, const te_view *view);

te_node *te_node_reshape(te_node *x, te_shape shape);
te_node *te_node_unsqueeze(te_node *x, int axis);
te_node *te_node_broadcast(te_node *x, const te_shape *shape);
te_node *te_node_permute(te_node *x, const te_axes *order);
te_node *te_node_transpose(te_node *x);
te_node *te_node_flip(te_node *x, int axis);
te_node *te_node_slice(te_node *x, int axis, int64_t start, int64_t stop, int64_t step);
te_node *te_node_window(te_node *x, int axis, int64_t size, int64_t step);

// The chain of nodes that a new view of `x` starts from.
te_node *te_call_use_chain(te_call *call, te_tensor *x);

// --- Writing through views: update.c ---

// Elements of a dense tensor: [i, j, ..] is at the row-major position offset + i * stride[0] + j * stride[1] + ...
typedef struct {
    te_shape shape;
    int64_t stride[TE_MAX_RANK];
    int64_t offset;
} te_place;

te_place te_place_dense(const te_shape *shape);
te_place te_place_viewed(const te_place *source, const te_view *view);

// Where the elements of a chain of views and reshapes lie in `base`, or if that is NULL in the BLANK that ends it.
// Returns false, and leaves `place` alone, if no strides describe that.
bool te_place_of_view(const te_node *chain, const te_node *base, te_place *place);

// Whether each stride is longer than all shorter ones reach together, which is enough to repeat no element.
bool te_place_nests(const te_place *place);

// The elements of `x` at `place`.
te_node *te_node_at(te_node *x, const te_place *place);

// `old` with `value`, which has the shape of `place`, written there.
te_node *te_node_update(te_node *old, const te_place *place, te_node *value, te_update_rule rule);

// What the variable behind `target` holds after te_assign(target, value).
te_node *te_node_assigned(te_tensor *target, te_node *value);

// --- Data movement: movement.c ---

// `background`, broadcast to `size` along `axis`, with `x` laid over it from `before` on.
te_node *te_node_overlay(te_node *x, int axis, int64_t before, int64_t size, te_node *background);
te_node *te_node_pad(te_node *x, int axis, int64_t before, int64_t after, te_node *value);
te_node *te_node_take_along(te_node *x, te_node *index, int axis);
te_node *te_node_take(te_node *x, te_node *index, int axis);

// The reverse of te_node_take_along, for `values` of the full shape. `op` is ADD or SELECT.
te_node *te_node_scatter(te_op op, te_node *x, te_node *index, te_node *values, int axis);

// --- Reductions and contractions: reduce.c, contract.c ---

// Folds a set of axes of `x`, which is i32, i64, f32 or f64, by ADD, MUL, MAXIMUM or MINIMUM.
te_node *te_node_reduce(te_op op, te_node *x, unsigned axes, bool keep);

// `x` as the one of those types that keeps its order.
te_node *te_node_as_comparable(te_node *x);

// A SCAN or a SORT of `x`, which is not NULL.
te_node *te_node_along_axis(te_node_kind kind, te_op op, te_dtype type, te_node *x, int axis);

// As te_sum and te_mean do, for any type.
te_node *te_node_sum(te_node *x, unsigned axes, bool keep);
te_node *te_node_mean(te_node *x, unsigned axes, bool keep);
te_node *te_node_cumsum(te_node *x, int axis);
te_node *te_node_softmax(te_node *x, unsigned axes);
te_node *te_node_logsumexp(te_node *x, unsigned axes, bool keep);

// `value`, a function of `x` along `axes` whose gradient is taken by `rule`.
te_node *te_node_with_rule(te_node *value, te_copy_rule rule, te_node *x, unsigned axes);

// A tensor with a name for each axis. Axes of one name have one size, or size 1.
enum { TE_MAX_NAMES = 64 };
typedef struct {
    te_node *node;
    int8_t name[TE_MAX_RANK];
} te_named;

// Sums a * b, which have one type, over every name that is not among the `rank` of `result`. The sum is left in the
// type it was accumulated in. Within each operand, and within the result, names differ.
te_node *te_node_contract(te_named a, te_named b, int rank, const int8_t result[]);
te_node *te_node_matmul(te_node *a, te_node *b);
te_node *te_node_wide_matmul(te_node *a, te_node *b); // left in the type it was accumulated in

// --- Attention: attention.c ---

// The parts of exp(scores - peak) / total.
typedef struct {
    te_node *scores, *peak, *total;
    bool is_peak_detached;
} te_softmax_parts;

// Whether `node` is an f32 softmax along `axis`, by te_softmax or by hand.
bool te_match_softmax(const te_node *node, int axis, te_softmax_parts *parts);

// The one axis of a DOT's left operand that is summed, or -1.
int te_summed_axis(const te_node *dot);

// Makes a new DOT a TE_DOT_SOFTMAX if its left operand is linear in a softmax of scores that come from a DOT.
void te_recognize_attention(te_node *dot);

#endif
