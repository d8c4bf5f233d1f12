// Operators that make tensors or rearrange them.
#include "onnx/node.h"

static te_tensor *integer_scalar(int64_t value) { return te_from_host(ctx, TE_I64, TE_SCALAR, &value); }

EXPRESSION(Constant, has_attribute(n, "value") ? tensor_attribute(n, "value")
                                               : integer_scalar(integer_attribute(n, "value_int", 0)))
EXPRESSION(ConstantOfShape,
           te_broadcast(te_reshape(tensor_attribute(n, "value"), TE_SCALAR), shape_from(integers_of(a))))
EXPRESSION(Size, integer_scalar((int64_t)size_of(a)))
EXPRESSION(Concat, te_concat((size_t)n->input_count, n->in, axis_attribute(n, 0)))
EXPRESSION(Expand, te_broadcast(a, te_shape_of(te_add(a, te_zeros(ctx, TE_BOOL, shape_from(integers_of(b)))))))
EXPRESSION(Trilu, (integer_attribute(n, "upper", 1) ? te_triu : te_tril)(a, item_or(integers_of(b), 0, 0)))

OPERATOR(Shape) {
    te_shape shape = te_shape_of(n->in[0]);
    te_tensor *sizes = te_from_host(ctx, TE_I64, TE_SHAPE(shape.rank), shape.dim);
    return te_slice(sizes, 0, integer_attribute(n, "start", 0), integer_attribute(n, "end", INT64_MAX));
}

OPERATOR(Range) {
    int64_t count = (int64_t)ceil((te_item(n->in[1]) - te_item(n->in[0])) / te_item(n->in[2]));
    return te_add(n->in[0], te_mul(te_arange(ctx, te_dtype_of(n->in[0]), count), n->in[2]));
}

OPERATOR(EyeLike) {
    te_dtype type = has_attribute(n, "dtype") ? type_from(integer_attribute(n, "dtype", 0)) : te_dtype_of(n->in[0]);
    int64_t diagonal = integer_attribute(n, "k", 0);
    return te_tril(te_triu(te_full(ctx, type, te_shape_of(n->in[0]), 1), diagonal), diagonal);
}

OPERATOR(Reshape) {
    te_shape shape = shape_from(integers_of(n->in[1]));
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dim[axis] == 0 && !integer_attribute(n, "allowzero", 0)) shape.dim[axis] = te_dim(n->in[0], axis);
    return te_reshape(n->in[0], shape);
}

OPERATOR(Flatten) {
    te_shape leading = te_shape_of(n->in[0]);
    leading.rank = axis_attribute(n, 1);
    return te_reshape(n->in[0], TE_SHAPE((int64_t)count_of(leading), -1));
}

static bool lists_axis(integers list, int axis, int rank) {
    for (int i = 0; i < list.count; i++)
        if (list.items[i] == axis || list.items[i] == axis - rank) return true;
    return false;
}

OPERATOR(Squeeze) {
    te_tensor *x = n->in[0];
    for (int rank = rank_of(x), axis = rank - 1; axis >= 0; axis--)
        if (lists_axis(integers_of(n->in[1]), axis, rank)) x = te_squeeze(x, axis);
    return x;
}

OPERATOR(Unsqueeze) {
    te_tensor *x = n->in[0];
    integers axes = n->in[1] ? integers_of(n->in[1]) : list_attribute(n, "axes");
    for (int rank = rank_of(x) + axes.count, axis = 0; axis < rank; axis++)
        if (lists_axis(axes, axis, rank)) x = te_unsqueeze(x, axis);
    return x;
}

OPERATOR(Transpose) {
    te_axes order = {.count = rank_of(n->in[0])};
    for (int i = 0; i < order.count; i++) order.axis[i] = (int)item_or(list_attribute(n, "perm"), i, -1 - i);
    return te_permute(n->in[0], order);
}

OPERATOR(Slice) {
    te_tensor *x = n->in[0];
    integers starts = integers_of(n->in[1]), stops = integers_of(n->in[2]);
    for (int i = 0; i < starts.count; i++) {
        int axis = (int)item_or(integers_of(n->in[3]), i, i);
        int64_t step = item_or(integers_of(n->in[4]), i, 1);
        x = step > 0 ? te_slice_by(x, axis, starts.items[i], stops.items[i], step)
                     : te_slice_by(te_flip(x, axis), axis, -1 - starts.items[i], -1 - stops.items[i], -step);
    }
    return x;
}

OPERATOR(Split) {
    int axis = axis_attribute(n, 0);
    int64_t start = 0;
    for (int i = 0; i < n->output_count; i++) {
        int64_t size = item_or(integers_of(n->in[1]), i, te_dim(n->in[0], axis) / n->output_count);
        n->out[i] = te_slice(n->in[0], axis, start, start + size);
        start += size;
    }
    return n->out[0];
}

OPERATOR(Tile) {
    te_tensor *x = n->in[0];
    integers repeats = integers_of(n->in[1]);
    for (int axis = 0; axis < repeats.count; axis++) {
        te_shape tiled_shape = te_shape_of(x), repeated = te_shape_of(te_unsqueeze(x, axis));
        tiled_shape.dim[axis] *= repeated.dim[axis] = repeats.items[axis];
        x = te_reshape(te_broadcast(te_unsqueeze(x, axis), repeated), tiled_shape);
    }
    return x;
}

static te_tensor *pad_axis(const node *n, te_tensor *x, int axis, int64_t before, int64_t after) {
    if (before == 0 && after == 0) return x;
    if (attribute_is(n, "mode", "constant")) return te_pad(x, axis, before, after, n->in[2]);
    int64_t last = te_dim(x, axis) - 1;
    te_tensor *index = te_sub(te_arange(ctx, TE_I32, before + last + 1 + after), before);
    if (attribute_is(n, "mode", "edge")) return te_take(x, te_clip(index, 0, last), axis);
    return te_take(x, te_sub(last, te_abs(te_sub(last, te_abs(index)))), axis);
}

OPERATOR(Pad) {
    te_tensor *x = n->in[0];
    integers pads = integers_of(n->in[1]);
    for (int rank = rank_of(x), axis = 0; axis < rank; axis++)
        x = pad_axis(n, x, axis, pads.items[axis], pads.items[rank + axis]);
    return x;
}

OPERATOR(DepthToSpace) {
    const te_shape s = te_shape_of(n->in[0]);
    int64_t block = integer_attribute(n, "blocksize", 0), height = s.dim[2], width = s.dim[3];
    te_tensor *blocks = attribute_is(n, "mode", "CRD")
                            ? te_permute(te_reshape(n->in[0], TE_SHAPE(s.dim[0], -1, block, block, height, width)),
                                         TE_AXES(0, 1, 4, 2, 5, 3))
                            : te_permute(te_reshape(n->in[0], TE_SHAPE(s.dim[0], block, block, -1, height, width)),
                                         TE_AXES(0, 3, 4, 1, 5, 2));
    return te_reshape(blocks, TE_SHAPE(s.dim[0], -1, height * block, width * block));
}

OPERATOR(SpaceToDepth) {
    const te_shape s = te_shape_of(n->in[0]);
    int64_t block = integer_attribute(n, "blocksize", 0), height = s.dim[2] / block, width = s.dim[3] / block;
    te_tensor *blocks = te_reshape(n->in[0], TE_SHAPE(s.dim[0], s.dim[1], height, block, width, block));
    return te_reshape(te_permute(blocks, TE_AXES(0, 3, 5, 1, 2, 4)), TE_SHAPE(s.dim[0], -1, height, width));
}
