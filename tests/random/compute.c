// Moves that compute: elementwise ops, reductions and contractions, alone and in the patterns that the fuser looks for.
#include "builder.h"

#include <math.h>
#include <string.h>

// An op may be undefined for a type, so a few are tried.
enum { TRIES = 4 };

static opcode between(builder *b, opcode first, opcode last) {
    return (opcode)((int)first + choose(b, (int)last - (int)first + 1));
}

variable move_unary(builder *b, variable x) {
    variable result = 0;
    for (int i = 0; i < TRIES && !result; i++) {
        bool keeps_type = chance(b, oracle_is_float(type_of(b, x)) ? 20 : 70);
        result = emit(b, (statement){.op = between(b, OP_neg, keeps_type ? OP_copy : OP_isinf), .in = {of(x)}});
    }
    return result;
}

// Mostly by ops that keep values exact and tell their operands apart.
variable combine(builder *b, variable x, operand y) {
    variable result = 0;
    bool swaps = chance(b, 35);
    for (int i = 0; i < TRIES && !result; i++) {
        opcode op = chance(b, 55) ? between(b, OP_add, OP_mul) : between(b, OP_add, OP_shift_right);
        result = emit(b, (statement){.op = op, .in = {swaps ? y : of(x), swaps ? of(x) : y}});
    }
    return result;
}

// The other operand may also widen `x`, as in an outer product.
variable move_binary(builder *b, variable x) {
    te_shape shape = shape_of(b, x);
    for (int i = 0; i < shape.rank; i++) {
        int64_t size = any_size(b);
        if (chance(b, 30) && shape.dim[i] == 1) shape.dim[i] = size;
    }
    return combine(b, x, operand_fitting(b, shape, type_of(b, x)));
}

variable move_select(builder *b, variable x) {
    operand y = operand_fitting(b, shape_of(b, x), type_of(b, x));
    operand z = operand_fitting(b, shape_of(b, x), type_of(b, x));
    int kind = choose(b, 4);
    if (kind == 0) return EMIT(b, clip, .in = {of(x), y, z});
    if (kind == 1) return EMIT(b, where, .in = {of(x), y, z});
    variable condition = emit(b, (statement){.op = between(b, OP_eq, OP_ge), .in = {of(x), y}});
    return EMIT(b, where, .in = {of(condition), kind == 2 ? of(x) : z, kind == 2 ? z : of(x)});
}

variable move_cast(builder *b, variable x) {
    if (chance(b, 5)) return EMIT(b, copy_to, .in = {of(x)});
    return EMIT(b, cast, .in = {of(x)}, .type = any_type(b));
}

static te_axes any_axes(builder *b, variable x, bool keep) {
    int rank = shape_of(b, x).rank;
    te_axes axes = any_order(b, rank);
    axes.keep = keep;
    axes.count = chance(b, 60) ? 1 : 1 + choose(b, rank);
    if (chance(b, 30)) axes.axis[0] -= rank;
    if (chance(b, 12) || rank == 0) axes.count = -1;
    return axes;
}

static variable reduce(builder *b, variable x, te_axes axes) {
    opcode op = chance(b, 45) ? ONE_OF(b, opcode, OP_sum, OP_sum, OP_max) : between(b, OP_sum, OP_all);
    return emit(b, (statement){.op = op, .in = {of(x)}, .axes = axes});
}

variable move_reduce(builder *b, variable x) { return reduce(b, x, any_axes(b, x, chance(b, 40))); }

variable move_along(builder *b, variable x) {
    statement s = {.op = between(b, OP_cumsum, OP_topk), .in = {of(x)}};
    s.axis = any_axis(b, x);
    s.n[0] = detail(b, size_along(b, x, s.axis) + 1);
    if (chance(b, 50) && s.op == OP_topk) s.op = OP_topk_indices;
    return emit(b, s);
}

// Reductions that meet their own operand again: dependent ones, siblings, and ones that come back along another axis.
variable move_normalize(builder *b, variable x) {
    te_axes axes = any_axes(b, x, chance(b, 85));
    variable result = x;
    for (int phases = 1 + choose(b, 3); phases > 0; phases--) {
        if (chance(b, 15)) axes = any_axes(b, x, true);
        variable summary = reduce(b, chance(b, 70) ? result : x, axes);
        if (chance(b, 25)) summary = move_binary(b, summary);
        if (chance(b, 25)) b->results[choose(b, b->moves)] = summary;
        variable next = combine(b, result, of(summary));
        if (next) result = next;
    }
    return result;
}

static variable factor(builder *b, te_shape shape) {
    variable known = pick(b);
    if (chance(b, 60) && oracle_same_shape(shape_of(b, known), shape)) return known;
    variable x = new_input(b, usual_type(b), shape);
    return chance(b, 20) ? move_binary(b, x) : x;
}

static variable product_with_new(builder *b, variable x) {
    bool on_left = chance(b, 65);
    te_shape own = shape_of(b, x);
    int64_t depth = size_along(b, x, on_left || own.rank == 1 ? -1 : -2);
    te_shape other = {};
    if (chance(b, 40)) {
        for (int i = 0; i < own.rank - 2; i++) other.dim[other.rank++] = chance(b, 25) ? 1 : own.dim[i];
        if (own.rank <= 2 && chance(b, 40)) other.dim[other.rank++] = b->sizes[SIZES - 1];
    }
    int64_t width = any_size(b);
    other.dim[other.rank++] = on_left ? depth : width;
    other.dim[other.rank++] = on_left ? width : depth;
    variable y = factor(b, chance(b, 12) ? TE_SHAPE(depth) : other);
    return EMIT(b, matmul, .in = {of(on_left ? x : y), of(on_left ? y : x)});
}

static variable product_with_transpose(builder *b, variable x) {
    variable turned = EMIT(b, transpose, .in = {of(x)});
    bool on_left = chance(b, 50);
    return EMIT(b, matmul, .in = {of(on_left ? x : turned), of(on_left ? turned : x)});
}

variable move_matmul(builder *b, variable x) {
    variable product = chance(b, 15) ? product_with_transpose(b, x) : product_with_new(b, x);
    return product && chance(b, 40) ? move_binary(b, product) : product;
}

static void append(char *text, char letter) { text[strlen(text)] = letter; }

// The axes of `x` are the first letters. Equal sizes may share one, which takes a diagonal.
variable move_einsum(builder *b, variable x) {
    enum { LETTERS = 5 };
    te_shape own = shape_of(b, x);
    if (own.rank >= LETTERS) return 0;
    statement s = {.op = OP_einsum, .in = {of(x)}};
    int64_t sizes[LETTERS];
    for (int i = 0; i < LETTERS; i++) sizes[i] = i < own.rank ? own.dim[i] : b->sizes[1 + choose(b, SIZES - 1)];
    for (int i = 0; i < own.rank; i++) append(s.text, (char)('a' + (chance(b, 20) && sizes[i] == sizes[0] ? 0 : i)));
    for (int k = 1, count = ONE_OF(b, int, 1, 2, 2, 2, 3); k < count; k++) {
        te_axes letters = any_order(b, own.rank + 1);
        te_shape shape = {.rank = 1 + choose(b, letters.count < 3 ? letters.count : 3)};
        append(s.text, ',');
        for (int i = 0; i < shape.rank; i++) {
            append(s.text, (char)('a' + letters.axis[i]));
            shape.dim[i] = sizes[letters.axis[i]];
        }
        s.in[k] = of(factor(b, shape));
    }
    if (chance(b, 15)) return emit(b, s);
    te_axes output = any_order(b, LETTERS);
    append(s.text, '-');
    append(s.text, '>');
    for (int i = 0; i < LETTERS; i++) {
        char letter = (char)('a' + output.axis[i]);
        if (chance(b, 60) && strchr(s.text, letter)) append(s.text, letter);
    }
    return emit(b, s);
}

static variable softmax_by_hand(builder *b, variable x) {
    variable centered = EMIT(b, sub, .in = {of(x), of(EMIT(b, max, .in = {of(x)}, .axes = TE_KEEP(-1)))});
    variable weights = EMIT(b, exp, .in = {of(centered)});
    return EMIT(b, div, .in = {of(weights), of(EMIT(b, sum, .in = {of(weights)}, .axes = TE_KEEP(-1)))});
}

static variable masked(builder *b, variable scores) {
    variable seen = new_input(b, TE_BOOL, shape_of(b, scores));
    // Whether an infinity spreads from behind a block of the mask is left open.
    if (chance(b, 50) && b->flavor != ORACLE_EXTREME) seen = EMIT(b, tril, .in = {of(seen)}, .n = {detail(b, 5)});
    return EMIT(b, where, .in = {of(seen), of(scores), {.number = te_arg_real(-INFINITY)}});
}

// Two products with a map, and most often a softmax, between them. The scores may have other readers.
variable move_attention(builder *b, variable x) {
    te_shape shape = shape_of(b, x);
    if (shape.rank < 2) return 0;
    for (int i = 0; i < shape.rank - 2; i++) shape.dim[i] = chance(b, 20) ? 1 : shape.dim[i];
    shape.dim[shape.rank - 2] = any_size(b);
    variable keys = EMIT(b, transpose, .in = {of(factor(b, shape))});
    variable scores = EMIT(b, matmul, .in = {of(x), of(keys)});
    if (chance(b, 50)) scores = move_binary(b, scores);
    if (chance(b, 15)) b->results[choose(b, b->moves)] = scores;
    if (chance(b, 30)) scores = masked(b, scores);
    int kind = choose(b, 6);
    variable weights = kind == 0   ? move_unary(b, scores)
                       : kind == 1 ? softmax_by_hand(b, scores)
                                   : EMIT(b, softmax, .in = {of(scores)}, .axis = -1);
    if (chance(b, 25)) weights = move_binary(b, weights);
    if (chance(b, 10)) b->results[choose(b, b->moves)] = weights;
    shape.dim[shape.rank - 1] = any_size(b);
    return EMIT(b, matmul, .in = {of(weights), of(factor(b, shape))});
}

// Padded windows along one or two axes, which are then pooled, or flattened and contracted.
variable move_convolution(builder *b, variable x) {
    int rank = shape_of(b, x).rank;
    int axes = rank > 1 && chance(b, 50) ? 2 : 1;
    for (int axis = rank - axes; axis < rank; axis++) {
        if (chance(b, 60)) x = EMIT(b, pad, .in = {of(x), {.number = te_arg_int(0)}}, .axis = axis, .n = {1, 1});
        int64_t size = 1 + detail(b, 3);
        x = EMIT(b, window, .in = {of(x)}, .axis = axis, .n = {size, 1 + detail(b, 2)});
    }
    if (!x) return 0;
    if (chance(b, 35)) return reduce(b, x, axes == 1 ? TE_AXES(-1) : TE_AXES(-2, -1));
    te_shape flat = shape_of(b, x);
    flat.rank = rank + 1;
    if (axes == 2) flat.dim[rank] *= flat.dim[rank + 1];
    return product_with_new(b, EMIT(b, reshape, .in = {of(x)}, .shape = flat));
}
