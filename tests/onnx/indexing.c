// Gathers and scatters.
#include "onnx/node.h"

EXPRESSION(Gather, te_take(a, b, axis_attribute(n, 0)))
EXPRESSION(GatherElements, te_take_along(a, b, axis_attribute(n, 0)))

// Merges the first `count` axes.
static te_tensor *merged(te_tensor *x, int count) {
    te_shape shape = {1, {-1}};
    for (int axis = count; axis < rank_of(x); axis++) shape.dim[shape.rank++] = te_dim(x, axis);
    return te_reshape(x, shape);
}

// The position in merged(x, ..) that each row of coordinates names, after `batch` axes that `x` and `index` share.
static te_tensor *merged_index(te_tensor *x, te_tensor *index, int batch) {
    te_tensor *flat = te_zeros(ctx, TE_I64, TE_SCALAR);
    for (int axis = 0; axis < batch + te_dim(index, -1); axis++) {
        te_tensor *coordinate =
            axis < batch ? positions_along(pick(index, -1, 0), axis) : pick(index, -1, axis - batch);
        flat = te_add(te_mul(flat, te_dim(x, axis)), coordinate);
    }
    return flat;
}

OPERATOR(GatherND) {
    int batch = (int)integer_attribute(n, "batch_dims", 0);
    return te_take(merged(n->in[0], batch + (int)te_dim(n->in[1], -1)), merged_index(n->in[0], n->in[1], batch), 0);
}

static te_tensor *scatter_rows(const node *n, te_tensor *rows, te_tensor *index) {
    te_tensor *updates = n->in[2];
    if (attribute_is(n, "reduction", "add")) return te_index_add(rows, index, updates, 0);
    if (!attribute_is(n, "reduction", "mul")) return te_index_set(rows, index, updates, 0);
    for (int64_t i = 0; i < te_dim(index, 0); i++) {
        te_tensor *one = pick(index, 0, i);
        rows = te_index_set(rows, one, te_mul(te_take(rows, one, 0), pick(updates, 0, i)), 0);
    }
    return rows;
}

OPERATOR(ScatterND) {
    te_tensor *x = n->in[0], *rows = merged(x, (int)te_dim(n->in[1], -1));
    return te_reshape(scatter_rows(n, rows, merged_index(x, n->in[1], 0)), te_shape_of(x));
}

OPERATOR(ScatterElements) {
    te_tensor *x = n->in[0], *index = n->in[1], *flat = te_zeros(ctx, TE_I64, TE_SCALAR);
    for (int axis = 0; axis < rank_of(x); axis++) {
        te_tensor *coordinate =
            axis == axis_attribute(n, 0) ? te_mod(index, te_dim(x, axis)) : positions_along(index, axis);
        flat = te_add(te_mul(flat, te_dim(x, axis)), coordinate);
    }
    return te_reshape(scatter_rows(n, merged(x, rank_of(x)), flat), te_shape_of(x));
}

EXPRESSION(Scatter, express_ScatterElements(n))

OPERATOR(MaxUnpool) {
    te_shape shape = te_shape_of(n->in[0]);
    integers strides = list_attribute(n, "strides"), kernel = list_attribute(n, "kernel_shape");
    for (int i = 0; i < kernel.count; i++)
        shape.dim[2 + i] = (shape.dim[2 + i] - 1) * strides.items[i] + kernel.items[i];
    te_tensor *zeros = te_zeros(ctx, TE_F32, TE_SHAPE((int64_t)count_of(shape)));
    te_tensor *y = te_reshape(te_index_set(zeros, n->in[1], n->in[0], 0), shape);
    for (int axis = 0; axis < shape.rank; axis++)
        y = te_pad(y, axis, 0, item_or(integers_of(n->in[2]), axis, shape.dim[axis]) - shape.dim[axis], 0);
    return y;
}

OPERATOR(OneHot) {
    te_tensor *hot = te_one_hot(te_cast(n->in[0], TE_I64), (int64_t)te_item(n->in[1]), TE_BOOL);
    te_axes order = {.count = rank_of(hot)};
    int axis = (int)(integer_attribute(n, "axis", -1) + order.count) % order.count;
    for (int i = 0; i < order.count; i++) order.axis[i] = i == axis ? -1 : i - (i > axis);
    return te_where(te_permute(hot, order), pick(n->in[2], 0, 1), pick(n->in[2], 0, 0));
}

OPERATOR(ReverseSequence) {
    int time = (int)integer_attribute(n, "time_axis", 0);
    te_tensor *lengths = along(n->in[1], n->in[0], 1 - time), *steps = positions_along(n->in[0], time);
    return te_take_along(n->in[0], te_where(te_lt(steps, lengths), te_sub(te_sub(lengths, 1), steps), steps), time);
}
