// Moves that rearrange: views and data movement.
#include "builder.h"

static int64_t any_divisor(builder *b, int64_t size) {
    int64_t divisor = 2 + detail(b, 7);
    while (size % divisor) divisor--;
    return divisor;
}

// Merges two axes, splits one, or deals the sizes out in another order, which does not factor.
static variable reshape(builder *b, variable x) {
    te_shape from = shape_of(b, x);
    te_shape to = {};
    te_axes order = any_order(b, from.rank);
    int axis = choose(b, from.rank);
    enum { MERGE, SPLIT, DEAL, FLATTEN };
    int kind = ONE_OF(b, int, MERGE, MERGE, SPLIT, SPLIT, DEAL, FLATTEN);
    for (int i = 0; i < from.rank; i++) {
        int64_t size = from.dim[kind == DEAL ? order.axis[i] : i];
        if (i > 0 && (kind == FLATTEN || (kind == MERGE && i == axis))) {
            to.dim[to.rank - 1] *= size;
            continue;
        }
        int64_t inner = kind == SPLIT && i == axis && from.rank < TE_MAX_RANK ? any_divisor(b, size) : 0;
        to.dim[to.rank++] = inner ? size / inner : size;
        if (inner) to.dim[to.rank++] = inner;
    }
    if (to.rank > 0 && oracle_count(to) > 0) to.dim[axis ? axis - 1 : 0] = -1;
    return EMIT(b, reshape, .in = {of(x)}, .shape = to);
}

// Any of Python's spellings of a bound, some of them out of range.
static int64_t spelled(builder *b, int64_t bound, int64_t size) {
    if (detail(b, 3)) return bound;
    return bound == size ? size + 5 : bound == 0 ? -size - 2 : bound - size;
}

static variable slice(builder *b, variable x) {
    statement s = {.op = ONE_OF(b, opcode, OP_slice, OP_slice, OP_slice_by), .in = {of(x)}};
    s.axis = any_axis(b, x);
    int64_t size = size_along(b, x, s.axis);
    int64_t start = detail(b, 3) ? detail(b, size / 2 + 1) : 0;
    int64_t stop = detail(b, 3) ? size - detail(b, size / 2 + 1) : size;
    s.n[0] = spelled(b, start, size);
    s.n[1] = spelled(b, stop, size);
    s.n[2] = 1 + detail(b, 3);
    return emit(b, s);
}

static variable row(builder *b, variable x, int axis) {
    int64_t at = detail(b, size_along(b, x, axis));
    variable thin = EMIT(b, slice, .in = {of(x)}, .axis = axis, .n = {at, at + 1});
    return EMIT(b, squeeze, .in = {of(thin)}, .axis = axis);
}

static variable broadcast(builder *b, variable x) {
    int axis = choose(b, shape_of(b, x).rank + 1);
    x = EMIT(b, unsqueeze, .in = {of(x)}, .axis = axis);
    te_shape shape = shape_of(b, x);
    shape.dim[axis] = any_size(b);
    return chance(b, 50) ? x : EMIT(b, broadcast, .in = {of(x)}, .shape = shape);
}

static variable window(builder *b, variable x, int axis) {
    int64_t length = size_along(b, x, axis);
    int64_t size = 1 + detail(b, length < 5 ? length : 5);
    return EMIT(b, window, .in = {of(x)}, .axis = axis, .n = {size, detail(b, 2) ? size : 1 + detail(b, 4)});
}

variable move_view(builder *b, variable x) {
    int axis = any_axis(b, x);
    variable view = 0;
    switch (choose(b, 12)) {
    case 0: view = EMIT(b, transpose, .in = {of(x)}); break;
    case 1: view = EMIT(b, permute, .in = {of(x)}, .axes = any_order(b, shape_of(b, x).rank)); break;
    case 2: view = EMIT(b, flip, .in = {of(x)}, .axis = axis); break;
    case 3: view = row(b, x, axis); break;
    case 4: view = broadcast(b, x); break;
    case 5: view = window(b, x, axis); break;
    case 6:
    case 7:
    case 8: view = reshape(b, x); break;
    default: view = slice(b, x);
    }
    variable further = view && chance(b, 30) ? move_view(b, view) : 0;
    return further ? further : view;
}

// The elements of `x` in its own shape but in another order, or some of them broadcast.
variable move_mirror(builder *b, variable x) {
    int axis = any_axis(b, x);
    int64_t at = detail(b, size_along(b, x, axis));
    switch (choose(b, 4)) {
    case 0: return EMIT(b, flip, .in = {of(x)}, .axis = axis);
    case 1: return EMIT(b, roll, .in = {of(x)}, .axis = axis, .n = {at - 2});
    case 2: return EMIT(b, slice, .in = {of(x)}, .axis = axis, .n = {at, at + 1});
    default: break;
    }
    variable turned = EMIT(b, transpose, .in = {of(x)});
    if (oracle_same_shape(shape_of(b, turned), shape_of(b, x))) return turned;
    return EMIT(b, reshape, .in = {of(turned)}, .shape = shape_of(b, x));
}

// Reads one value at two places.
variable move_stencil(builder *b, variable x) {
    if (chance(b, 50)) return combine(b, x, of(move_mirror(b, x)));
    int axis = any_axis(b, x);
    int64_t distance = 1 + detail(b, 2);
    variable behind = EMIT(b, slice, .in = {of(x)}, .axis = axis, .n = {0, -distance});
    variable ahead = EMIT(b, slice, .in = {of(x)}, .axis = axis, .n = {distance, INT64_MAX});
    return combine(b, behind, of(ahead));
}

variable move_join(builder *b, variable x) {
    statement s = {.op = ONE_OF(b, opcode, OP_concat, OP_concat, OP_stack)};
    te_shape shape = shape_of(b, x);
    s.axis = choose(b, shape.rank + (s.op == OP_stack));
    int count = ONE_OF(b, int, 1, 2, 2, 2, 3, 4);
    int own = choose(b, count);
    for (int i = 0; i < count; i++) {
        int kind = choose(b, 4);
        if (s.op == OP_concat) shape.dim[s.axis] = any_size(b);
        s.in[i] = of(i == own || kind == 0 ? x : kind == 1 ? move_unary(b, x) : new_input(b, usual_type(b), shape));
    }
    return emit(b, s);
}

variable move_pad(builder *b, variable x) {
    statement s = {.op = ONE_OF(b, opcode, OP_pad, OP_pad, OP_roll), .in = {of(x)}};
    s.axis = any_axis(b, x);
    s.n[0] = s.op == OP_pad ? detail(b, 4) : detail(b, 41) - 20;
    s.n[1] = detail(b, 4);
    if (s.op == OP_pad) s.in[1] = chance(b, 75) ? any_number(b, type_of(b, x)) : of(tensor_fitting(b, TE_SCALAR));
    return emit(b, s);
}

static te_shape any_index_shape(builder *b) {
    te_shape shape = {.rank = ONE_OF(b, int, 0, 1, 1, 1, 1, 2)};
    for (int i = 0; i < shape.rank; i++) shape.dim[i] = i ? b->sizes[SIZES - 1] : any_size(b);
    return shape;
}

static variable indices_along(builder *b, variable x, int axis) {
    if (chance(b, 20)) return EMIT(b, argsort, .in = {of(x)}, .axis = axis);
    if (chance(b, 25))
        return EMIT(b, unsqueeze, .in = {of(EMIT(b, argmax, .in = {of(x)}, .axis = axis))}, .axis = axis);
    te_shape shape = shape_of(b, x);
    for (int i = 0; i < shape.rank; i++) shape.dim[i] = i == axis ? any_size(b) : chance(b, 20) ? 1 : shape.dim[i];
    return new_indices(b, shape, size_along(b, x, axis));
}

variable move_gather(builder *b, variable x) {
    int axis = choose(b, shape_of(b, x).rank);
    if (chance(b, 40)) return EMIT(b, take_along, .in = {of(x), of(indices_along(b, x, axis))}, .axis = axis);
    variable indices = new_indices(b, any_index_shape(b), size_along(b, x, axis));
    return EMIT(b, take, .in = {of(x), of(indices)}, .axis = axis);
}

variable move_scatter(builder *b, variable x) {
    statement s = {.op = ONE_OF(b, opcode, OP_index_add, OP_index_set), .in = {of(x)}};
    te_shape own = shape_of(b, x);
    if (own.rank == 0 || own.rank == TE_MAX_RANK) return 0;
    s.axis = choose(b, own.rank);
    te_shape index = any_index_shape(b);
    te_shape taken = {};
    for (int i = 0; i < own.rank; i++) {
        if (i != s.axis) taken.dim[taken.rank++] = own.dim[i];
        for (int j = 0; i == s.axis && j < index.rank; j++) taken.dim[taken.rank++] = index.dim[j];
    }
    s.in[1] = of(new_indices(b, index, own.dim[s.axis]));
    s.in[2] = of(tensor_fitting(b, taken));
    variable result = emit(b, s);
    return chance(b, 30) && EMIT(b, assign, .in = {of(x), of(result)}) ? x : result;
}

variable move_mask(builder *b, variable x) {
    opcode op = ONE_OF(b, opcode, OP_tril, OP_triu, OP_one_hot);
    if (op != OP_one_hot) return emit(b, (statement){.op = op, .in = {of(x)}, .n = {detail(b, 7) - 3}});
    te_shape shape = shape_of(b, x);
    int64_t classes = size_along(b, x, -1);
    if (shape.rank-- == 0) return 0;
    variable labels = new_indices(b, shape, classes);
    return combine(b, x, of(EMIT(b, one_hot, .in = {of(labels)}, .n = {classes}, .type = usual_type(b))));
}
