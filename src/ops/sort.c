// Sorting, and selecting the largest.
#include "ops/build.h"

#include "base/integer.h"

#include <math.h>
#include <tensorexpr/reduce.h>

// Groups repay their further kernels on so many elements, if they leave no more than this part of a line to sort.
enum { FEWEST_GROUPED = 4096, GROUPED_PART = 4, SMALLEST_GROUP = 8 };

static te_node *argsort(te_node *x, int axis, te_op order) {
    if (!te_node_has_axis(x, &axis) || !(x = te_node_as_comparable(x))) return nullptr;
    return te_node_along_axis(TE_NODE_SORT, order, TE_I64, x, axis);
}

te_tensor *te_argsort(te_tensor *x, int axis) {
    te_call call = te_call_on(__func__, x);
    return te_call_end(&call, argsort(call.x, axis, TE_OP_LT));
}

te_tensor *te_sort(te_tensor *x, int axis) {
    te_call call = te_call_on(__func__, x);
    return te_call_end(&call, te_node_take_along(call.x, argsort(call.x, axis, TE_OP_LT), axis));
}

static te_node *top_by_sorting(te_node *x, int64_t k, int axis) {
    return te_node_slice(argsort(x, axis, TE_OP_GT), axis, 0, k, 1);
}

// A power of two that gives about as many groups as `k` of them have elements; or 0 where the line is better sorted.
static int64_t group_size(const te_node *x, int64_t k, int axis) {
    if (k == 0 || x->count < FEWEST_GROUPED || x->shape.rank == TE_MAX_RANK) return 0;
    int64_t share = x->shape.dim[axis] / k, size = SMALLEST_GROUP;
    while (size * size < share) size *= 2;
    return size * GROUPED_PART <= share ? size : 0;
}

// `multiple` is a power of two.
static te_node *padded_with_least(te_node *x, int axis, int64_t multiple) {
    int64_t after = te_round_up(x->shape.dim[axis], multiple) - x->shape.dim[axis];
    if (after == 0) return x;
    te_node *least = te_dtype_is_float(x->dtype) ? te_node_real(x, -INFINITY)
                                                 : te_node_int(x, x->dtype == TE_I32 ? INT32_MIN : INT64_MIN);
    return te_node_pad(x, axis, 0, after, least);
}

// The positions of all the elements of some groups.
static te_node *members_of(te_node *groups, int64_t size, int axis) {
    if (!groups) return nullptr;
    te_shape joined = groups->shape;
    joined.dim[axis] *= size;
    te_shape split = te_shape_inserted(groups->shape, axis + 1, size);
    te_node *firsts = te_node_broadcast(te_node_unsqueeze(te_node_with_int(TE_OP_MUL, groups, size), axis + 1), &split);
    return firsts ? te_node_reshape(te_node_add(firsts, te_node_positions(firsts, axis + 1)), joined) : nullptr;
}

// The `k` largest lie in the `k` groups of neighbours with the largest maxima: any other element has one from each of
// those ahead of it. The groups go back into their order, for the sake of ties, which the padding then loses.
static te_node *top_by_groups(te_node *x, int64_t k, int axis, int64_t size) {
    if (!(x = te_node_as_comparable(x)) || !(x = padded_with_least(x, axis, size))) return nullptr;
    te_shape split = te_shape_inserted(x->shape, axis + 1, size);
    split.dim[axis] /= size;
    te_node *maxima = te_node_reduce(TE_OP_MAXIMUM, te_node_reshape(x, split), te_bit(axis + 1), false);
    te_node *best = top_by_sorting(maxima, k, axis);
    te_node *candidates = members_of(te_node_take_along(best, argsort(best, axis, TE_OP_LT), axis), size, axis);
    return te_node_take_along(candidates, top_by_sorting(te_node_take_along(x, candidates, axis), k, axis), axis);
}

static te_node *top_positions(te_node *x, int64_t k, int axis) {
    if (!te_node_has_axis(x, &axis)) return nullptr;
    if (k < 0 || k > x->shape.dim[axis])
        return te_node_fail(TE_ERR_ARGUMENT, "k is %lld, for axis %d of %s", (long long)k, axis, TE_NODE_TEXT(x));
    int64_t size = group_size(x, k, axis);
    return size ? top_by_groups(x, k, axis, size) : top_by_sorting(x, k, axis);
}

te_tensor *te_topk(te_tensor *x, int64_t k, int axis, te_tensor **indices) {
    te_call call = te_call_on(__func__, x);
    te_node *positions = top_positions(call.x, k, axis);
    te_tensor *named = indices ? te_call_name(positions) : nullptr;
    te_tensor *values = te_call_end(&call, indices && !named ? nullptr : te_node_take_along(call.x, positions, axis));
    if (indices) *indices = values->node ? named : values;
    return values;
}
