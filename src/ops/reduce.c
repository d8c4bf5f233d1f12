// Reductions, and the ops made of them.
#include "ops/build.h"

#include <math.h>
#include <tensorexpr/reduce.h>

typedef te_node *reduction(te_node *x, unsigned axes, bool keep);

static int64_t folded_count(const te_node *x, unsigned axes) {
    int64_t count = 1;
    TE_EACH_BIT (axis, axes) count *= x->shape.dim[axis];
    return count;
}

static te_shape reduced_shape(const te_node *x, unsigned axes, bool keep) {
    te_shape shape = {};
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (keep || !te_has_bit(axes, axis)) shape.dim[shape.rank++] = te_has_bit(axes, axis) ? 1 : x->shape.dim[axis];
    return shape;
}

te_node *te_node_reduce(te_op op, te_node *x, unsigned axes, bool keep) {
    if (!x || !axes) return x;
    if ((op == TE_OP_MAXIMUM || op == TE_OP_MINIMUM) && folded_count(x, axes) == 0)
        return te_node_fail(TE_ERR_SHAPE, "a reduced axis of %s is empty", TE_NODE_TEXT(x));
    te_shape shape = reduced_shape(x, axes, keep);
    te_node *node = te_node_new(x->graph, TE_NODE_REDUCE, x->dtype, &shape);
    if (!node) return nullptr;
    node->op = (uint8_t)op;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        int dropped = keep ? 0 : te_bit_count(axes & te_bits_below(axis));
        node->label[0] |= te_labelled(axis, te_has_bit(axes, axis) ? TE_MAX_RANK + axis : axis - dropped);
    }
    return te_node_link(node, x);
}

static te_node *as_summand(te_node *x) {
    return x && !te_dtype_is_float(x->dtype) ? te_node_cast(x, TE_I64) : te_node_as_real(x);
}

te_node *te_node_as_comparable(te_node *x) {
    return te_node_cast(x, x->dtype == TE_BOOL ? TE_I32 : te_dtype_widened(x->dtype));
}

// Twice as many lanes add in i32, where that cannot overflow.
static bool sums_within_i32(const te_node *x, unsigned axes) {
    return x && te_dtype_size(x->dtype) == 1 && folded_count(x, axes) <= INT32_MAX / (x->dtype == TE_BOOL ? 1 : 256);
}

te_node *te_node_sum(te_node *x, unsigned axes, bool keep) {
    if (sums_within_i32(x, axes))
        return te_node_cast(te_node_reduce(TE_OP_ADD, te_node_cast(x, TE_I32), axes, keep), TE_I64);
    return te_node_as_result_of(te_node_reduce(TE_OP_ADD, as_summand(x), axes, keep), x);
}

static te_node *product(te_node *x, unsigned axes, bool keep) {
    return te_node_as_result_of(te_node_reduce(TE_OP_MUL, as_summand(x), axes, keep), x);
}

static te_node *largest(te_node *x, unsigned axes, bool keep) {
    return te_node_cast(te_node_reduce(TE_OP_MAXIMUM, te_node_as_comparable(x), axes, keep), x->dtype);
}

static te_node *smallest(te_node *x, unsigned axes, bool keep) {
    return te_node_cast(te_node_reduce(TE_OP_MINIMUM, te_node_as_comparable(x), axes, keep), x->dtype);
}

te_node *te_node_mean(te_node *x, unsigned axes, bool keep) {
    if (!x) return nullptr;
    te_node *sum = te_node_reduce(TE_OP_ADD, te_node_as_real(x), axes, keep);
    te_node *mean = te_node_with_int(TE_OP_DIV, sum, folded_count(x, axes));
    if (mean && folded_count(x, axes) > 1) mean->axis = TE_MEAN_OF_SUM;
    return te_node_as_result_of(mean, x);
}

static te_node *variance(te_node *x, unsigned axes, bool keep) {
    te_node *real = te_node_as_real(x);
    te_node *centred = te_node_sub(real, te_node_mean(real, axes, true));
    te_node *value =
        te_node_with_rule(te_node_mean(te_node_unary(TE_OP_SQUARE, centred), axes, true), TE_COPY_VARIANCE, real, axes);
    return te_node_as_result_of(te_node_reshape(value, reduced_shape(x, axes, keep)), x);
}

// Over an empty axis there is no extreme to take, and a sum or a product gives the answer.
static te_node *truth(te_op extreme, te_op if_empty, te_node *x, unsigned axes, bool keep) {
    te_node *bits = te_node_cast(te_node_cast(x, TE_BOOL), TE_I32);
    return te_node_cast(te_node_reduce(folded_count(x, axes) ? extreme : if_empty, bits, axes, keep), TE_BOOL);
}

static te_node *any(te_node *x, unsigned axes, bool keep) { return truth(TE_OP_MAXIMUM, TE_OP_ADD, x, axes, keep); }

static te_node *all(te_node *x, unsigned axes, bool keep) { return truth(TE_OP_MINIMUM, TE_OP_MUL, x, axes, keep); }

te_node *te_node_with_rule(te_node *value, te_copy_rule rule, te_node *x, unsigned axes) {
    te_node *node = x ? te_node_link(te_node_copy(value, rule), x) : nullptr;
    if (node) node->label[0] = axes;
    return node;
}

// An infinite peak is the answer itself, though it makes the sum NaN.
static te_node *log_of_sum_below_peak(te_node *x, unsigned axes) {
    te_node *peak = te_node_reduce(TE_OP_MAXIMUM, x, axes, true);
    te_node *sum = te_node_reduce(TE_OP_ADD, te_node_unary(TE_OP_EXP, te_node_sub(x, peak)), axes, true);
    return te_node_where(te_node_unary(TE_OP_ISINF, peak), peak, te_node_add(te_node_unary(TE_OP_LOG, sum), peak));
}

te_node *te_node_logsumexp(te_node *x, unsigned axes, bool keep) {
    te_node *real = te_node_as_real(x);
    if (!real) return nullptr;
    te_node *value = folded_count(x, axes) > 0 ? log_of_sum_below_peak(real, axes)
                                               : te_node_unary(TE_OP_LOG, te_node_reduce(TE_OP_ADD, real, axes, true));
    value = te_node_with_rule(value, TE_COPY_LOGSUMEXP, real, axes);
    return te_node_as_result_of(te_node_reshape(value, reduced_shape(x, axes, keep)), x);
}

static te_node *below_peak(te_node *x, unsigned axes) {
    return !x || x->count == 0 ? x : te_node_sub(x, te_node_reduce(TE_OP_MAXIMUM, x, axes, true));
}

te_node *te_node_softmax(te_node *x, unsigned axes) {
    te_node *real = te_node_as_real(x);
    te_node *weight = te_node_unary(TE_OP_EXP, below_peak(real, axes));
    te_node *value = te_node_div(weight, te_node_reduce(TE_OP_ADD, weight, axes, true));
    return te_node_as_result_of(te_node_with_rule(value, TE_COPY_SOFTMAX, real, axes), x);
}

static te_node *log_softmax(te_node *x, unsigned axes) {
    te_node *real = te_node_as_real(x);
    te_node *shifted = below_peak(real, axes);
    te_node *sum = te_node_reduce(TE_OP_ADD, te_node_unary(TE_OP_EXP, shifted), axes, true);
    te_node *value = te_node_sub(shifted, te_node_unary(TE_OP_LOG, sum));
    return te_node_as_result_of(te_node_with_rule(value, TE_COPY_LOG_SOFTMAX, real, axes), x);
}

// The least position at which the extreme stands. If that is NaN, so is the element.
static te_node *position_of(te_op extreme, te_node *x, int axis) {
    if (!te_node_has_axis(x, &axis) || !(x = te_node_as_comparable(x))) return nullptr;
    int64_t size = x->shape.dim[axis];
    te_node *is_extreme = te_node_binary(TE_OP_EQ, x, te_node_reduce(extreme, x, te_bit(axis), true));
    if (te_dtype_is_float(x->dtype)) is_extreme = te_node_binary(TE_OP_OR, is_extreme, te_node_unary(TE_OP_ISNAN, x));
    te_node *positions = te_node_cast(te_node_positions(x, axis), size <= INT32_MAX ? TE_I32 : TE_I64);
    te_node *candidates = te_node_where(is_extreme, positions, te_node_int(x, size));
    return te_node_cast(te_node_reduce(TE_OP_MINIMUM, candidates, te_bit(axis), false), TE_I64);
}

te_node *te_node_along_axis(te_node_kind kind, te_op op, te_dtype type, te_node *x, int axis) {
    te_node *node = te_node_like(x, kind, type);
    if (!node) return nullptr;
    node->op = (uint8_t)op;
    node->axis = (uint8_t)axis;
    return te_node_link(node, x);
}

te_node *te_node_cumsum(te_node *x, int axis) {
    te_node *summand = as_summand(x);
    if (!te_node_has_axis(summand, &axis)) return nullptr;
    return te_node_as_result_of(te_node_along_axis(TE_NODE_SCAN, TE_OP_ADD, summand->dtype, summand, axis), x);
}

static te_tensor *reduce(const char *name, reduction *build, te_tensor *x, const te_axes *axes) {
    te_call call = te_call_on(name, x);
    unsigned set = 0;
    bool ok = call.x && te_axes_resolve(axes, call.x->shape.rank, &set) == TE_OK;
    return te_call_end(&call, ok ? build(call.x, set, axes->keep) : nullptr);
}

te_tensor *te_sum(te_tensor *x, te_axes axes) { return reduce(__func__, te_node_sum, x, &axes); }
te_tensor *te_prod(te_tensor *x, te_axes axes) { return reduce(__func__, product, x, &axes); }
te_tensor *te_mean(te_tensor *x, te_axes axes) { return reduce(__func__, te_node_mean, x, &axes); }
te_tensor *te_var(te_tensor *x, te_axes axes) { return reduce(__func__, variance, x, &axes); }
te_tensor *te_max(te_tensor *x, te_axes axes) { return reduce(__func__, largest, x, &axes); }
te_tensor *te_min(te_tensor *x, te_axes axes) { return reduce(__func__, smallest, x, &axes); }
te_tensor *te_any(te_tensor *x, te_axes axes) { return reduce(__func__, any, x, &axes); }
te_tensor *te_all(te_tensor *x, te_axes axes) { return reduce(__func__, all, x, &axes); }
te_tensor *te_logsumexp(te_tensor *x, te_axes axes) { return reduce(__func__, te_node_logsumexp, x, &axes); }

te_tensor *te_softmax(te_tensor *x, int axis) {
    te_call call = te_call_on(__func__, x);
    return te_call_end(&call, te_node_has_axis(call.x, &axis) ? te_node_softmax(call.x, te_bit(axis)) : nullptr);
}

te_tensor *te_log_softmax(te_tensor *x, int axis) {
    te_call call = te_call_on(__func__, x);
    return te_call_end(&call, te_node_has_axis(call.x, &axis) ? log_softmax(call.x, te_bit(axis)) : nullptr);
}

te_tensor *te_argmax(te_tensor *x, int axis) {
    te_call call = te_call_on(__func__, x);
    return te_call_end(&call, position_of(TE_OP_MAXIMUM, call.x, axis));
}

te_tensor *te_argmin(te_tensor *x, int axis) {
    te_call call = te_call_on(__func__, x);
    return te_call_end(&call, position_of(TE_OP_MINIMUM, call.x, axis));
}

te_tensor *te_cumsum(te_tensor *x, int axis) {
    te_call call = te_call_on(__func__, x);
    return te_call_end(&call, te_node_cumsum(call.x, axis));
}
