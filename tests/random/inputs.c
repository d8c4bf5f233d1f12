// New tensors of a given shape, from every source and in every layout.
#include "builder.h"

enum { MARGIN = 3 };

static variable from_host(builder *b, te_dtype type, te_shape shape, oracle_recipe recipe) {
    return EMIT(b, from_host, .type = type, .shape = shape, .recipe = recipe);
}

static int64_t product_of(te_shape shape) {
    double count = 1;
    for (int i = 0; i < shape.rank; i++) count *= (double)shape.dim[i];
    return count > MAX_ELEMENTS ? MAX_ELEMENTS + 1 : (int64_t)count;
}

// Lays the axes out in any order and direction, with gaps. Returns the elements that they span.
static int64_t scatter_strides(builder *b, statement *wrap) {
    te_axes order = any_order(b, wrap->shape.rank);
    int64_t span = 1;
    for (int i = 0; i < order.count; i++) {
        int axis = order.axis[i];
        int64_t last = wrap->shape.dim[axis] > 0 ? wrap->shape.dim[axis] - 1 : 0;
        int64_t stride = span + (chance(b, 30) ? 1 : 0);
        int direction = ONE_OF(b, int, 1, 1, 1, 1, 1, -1, -1, 0);
        wrap->strides[axis] = direction * stride;
        if (direction < 0) wrap->n[0] += last * stride;
        if (direction != 0) span += last * stride;
    }
    return span;
}

// The memory has margins, which a check of it shows to be untouched. Some wraps come with an alias.
static variable wrapped(builder *b, te_dtype type, te_shape shape) {
    statement wrap = {.op = ONE_OF(b, opcode, OP_wrap, OP_wrap, OP_wrap_const, OP_wrap_strided), .shape = shape};
    wrap.n[0] = 1 + detail(b, MARGIN);
    int64_t span = wrap.op == OP_wrap_strided ? scatter_strides(b, &wrap) : product_of(shape);
    wrap.in[0] = of(EMIT(b, memory, .type = type, .shape = {1, {span + 2 * MARGIN}}, .recipe = any_recipe(b)));
    if (chance(b, 30)) b->results[choose(b, b->moves)] = emit(b, wrap);
    return emit(b, wrap);
}

static variable drawn(builder *b, te_dtype type, te_shape shape) {
    statement s = {.op = ONE_OF(b, opcode, OP_uniform, OP_normal), .type = type, .shape = shape};
    if (chance(b, 30))
        s.in[0] = of(from_host(b, TE_I64, TE_SCALAR, any_recipe(b)));
    else
        s.in[0].number = te_arg_int(detail(b, 1000));
    return emit(b, s);
}

static variable source(builder *b, te_dtype type, te_shape shape) {
    int kind = choose(b, 40);
    if (kind == 0) return EMIT(b, zeros, .type = type, .shape = shape);
    if (kind == 1) return EMIT(b, full, .in = {any_number(b, type)}, .type = type, .shape = shape);
    if (kind == 2 && oracle_is_float(type)) return drawn(b, type, shape);
    if (kind == 3 && type != TE_BOOL) {
        variable counting = EMIT(b, arange, .type = type, .n = {product_of(shape)});
        return EMIT(b, reshape, .in = {of(counting)}, .shape = shape);
    }
    if (kind >= 32 && b->device.can_wrap) return wrapped(b, type, shape);
    return from_host(b, type, shape, any_recipe(b));
}

static variable permuted(builder *b, te_dtype type, te_shape shape) {
    te_axes order = any_order(b, shape.rank);
    te_shape stored = shape;
    for (int i = 0; i < shape.rank; i++) stored.dim[order.axis[i]] = shape.dim[i];
    return EMIT(b, permute, .in = {of(source(b, type, stored))}, .axes = order);
}

static variable sliced(builder *b, te_dtype type, te_shape shape) {
    int axis = choose(b, shape.rank);
    int64_t step = 1 + detail(b, 2);
    int64_t start = detail(b, 3);
    shape.dim[axis] = start + shape.dim[axis] * step;
    return EMIT(b, slice_by, .in = {of(source(b, type, shape))}, .axis = axis, .n = {start, INT64_MAX, step});
}

variable new_input(builder *b, te_dtype type, te_shape shape) {
    int layout = choose(b, 12);
    if (shape.rank == 0 || layout > 3) return source(b, type, shape);
    if (layout < 2) return permuted(b, type, shape);
    if (layout == 2) return sliced(b, type, shape);
    variable x = source(b, type, shape);
    return EMIT(b, flip, .in = {of(x)}, .axis = any_axis(b, x));
}

variable new_indices(builder *b, te_shape shape, int64_t bound) {
    te_dtype type = ONE_OF(b, te_dtype, TE_I64, TE_I64, TE_I32, TE_I32, TE_I8, TE_U8);
    oracle_recipe recipe = {ORACLE_INDICES, (uint64_t)detail(b, 99999), bound};
    if (detail(b, 12) == 0) recipe.bound += 2;
    variable indices = from_host(b, type, shape, recipe);
    int origin = choose(b, 8);
    if (origin == 0) return EMIT(b, mod, .in = {of(indices), {.number = te_arg_int(bound)}});
    if (origin == 1 && shape.rank > 0) return EMIT(b, flip, .in = {of(indices)}, .axis = -1);
    return indices;
}

static te_shape broadcastable_to(builder *b, te_shape shape) {
    if (chance(b, 50)) return shape;
    te_shape part = {};
    for (int i = choose(b, shape.rank + 1); i < shape.rank; i++)
        part.dim[part.rank++] = chance(b, 30) ? 1 : shape.dim[i];
    return part;
}

variable tensor_fitting(builder *b, te_shape shape) {
    variable found = 0;
    for (int tries = ONE_OF(b, int, 0, 3, 3); tries > 0; tries--) {
        variable x = pick(b);
        if (oracle_broadcasts_to(shape_of(b, x), shape)) found = x;
    }
    if (found) return found;
    te_dtype type = usual_type(b);
    return new_input(b, type, broadcastable_to(b, shape));
}

operand operand_fitting(builder *b, te_shape shape, te_dtype beside) {
    return chance(b, 30) ? any_number(b, beside) : of(tensor_fitting(b, shape));
}
