// The gradients of reductions, and of the functions made of them that have rules of their own.
#include "base/float_state.h"
#include "grad/backward.h"

static te_node *sum_along(te_node *x, unsigned axes) { return te_node_reduce(TE_OP_ADD, x, axes, true); }

static te_node *variance_gradient(te_node *x, unsigned axes, const te_node *variance, te_node *gradient) {
    volatile int64_t lines = variance->count;
    te_float_state saved = te_float_state_enter();
    volatile double scale = 2 * (double)lines / (double)x->count;
    te_float_state_leave(saved);
    return te_node_mul(te_node_with_real(TE_OP_MUL, gradient, scale), te_node_sub(x, te_node_mean(x, axes, true)));
}

te_node *te_copy_gradient(te_node *node, te_node *gradient) {
    unsigned axes = node->label[0];
    switch (node->op) {
    case TE_COPY_SOFTMAX: return te_node_mul(node, te_node_sub(gradient, sum_along(te_node_mul(gradient, node), axes)));
    case TE_COPY_LOG_SOFTMAX:
        return te_node_sub(gradient, te_node_mul(te_node_unary(TE_OP_EXP, node), sum_along(gradient, axes)));
    case TE_COPY_LOGSUMEXP: return te_node_mul(gradient, te_node_softmax(node->in[1], axes));
    case TE_COPY_VARIANCE: return variance_gradient(node->in[1], axes, node, gradient);
    default: return gradient;
    }
}

// The product of the other elements. Where exactly one of them is 0 it is that one times the rest, so that it has the
// right gradient too.
static te_node *product_of_others(te_node *x, unsigned axes) {
    te_node *is_zero = te_node_with_real(TE_OP_EQ, x, 0);
    te_node *factor = te_node_where(is_zero, te_node_real(x, 1), x);
    te_node *product = te_node_div(te_node_reduce(TE_OP_MUL, factor, axes, true), factor);
    te_node *own_count = te_node_cast(is_zero, TE_I64);
    te_node *count = te_node_sub(sum_along(own_count, axes), own_count);
    te_node *own_zero = te_node_where(is_zero, x, te_node_real(x, 0));
    te_node *with_zero = te_node_mul(product, te_node_sub(sum_along(own_zero, axes), own_zero));
    with_zero = te_node_where(te_node_with_int(TE_OP_EQ, count, 1), with_zero, te_node_real(x, 0));
    return te_node_where(te_node_with_int(TE_OP_EQ, count, 0), product, with_zero);
}

static unsigned reduced_axes(const te_node *node) {
    unsigned axes = 0;
    for (int axis = 0; axis < node->in[0]->shape.rank; axis++)
        if (te_label(node->label[0], axis) >= TE_MAX_RANK) axes |= te_bit(axis);
    return axes;
}

// `x`, which has the shape of the reduction `node`, with the reduced axes kept.
static te_node *as_lines(const te_node *node, te_node *x) {
    te_shape kept = node->in[0]->shape;
    TE_EACH_BIT (axis, reduced_axes(node)) kept.dim[axis] = 1;
    return te_node_reshape(x, kept);
}

static te_node *is_extreme(te_node *node) {
    return te_node_cast(te_node_binary(TE_OP_EQ, node->in[0], as_lines(node, node)), node->dtype);
}

static te_node *share_among(const te_node *node, te_node *gradient, te_node *takers) {
    return te_node_div(as_lines(node, gradient), sum_along(takers, reduced_axes(node)));
}

te_node *te_share_of_gradient(te_node *node, te_node *gradient) {
    return node->op == TE_OP_ADD ? gradient : share_among(node, gradient, is_extreme(node));
}

te_node *te_reduce_gradient(te_node *node, te_node *gradient) {
    te_node *x = node->in[0];
    if (node->op == TE_OP_ADD) return te_node_broadcast(as_lines(node, gradient), &x->shape);
    if (node->op == TE_OP_MUL) return te_node_mul(as_lines(node, gradient), product_of_others(x, reduced_axes(node)));
    te_node *takers = is_extreme(node);
    return te_node_mul(share_among(node, gradient, takers), takers);
}
