// Values from nothing: numbers, fills, ranges and random numbers.
#include "ops/build.h"

#include <math.h>
#include <tensorexpr/tensor.h>

te_node *te_node_number(te_graph *graph, te_arg number) {
    static const te_shape scalar;
    te_node *node = te_node_new(graph, TE_NODE_NUMBER, number.kind == TE_ARG_REAL ? TE_F32 : TE_I64, &scalar);
    if (node) node->number = number;
    return node;
}

te_node *te_node_real(const te_node *beside, double value) {
    return beside ? te_node_number(beside->graph, te_arg_real(value)) : nullptr;
}

te_node *te_node_int(const te_node *beside, int64_t value) {
    return beside ? te_node_number(beside->graph, te_arg_int(value)) : nullptr;
}

te_node *te_call_use_arg(te_call *call, te_arg arg) {
    if (arg.kind == TE_ARG_TENSOR) return te_call_use(call, arg.tensor);
    if (arg.kind != TE_ARG_REAL && arg.kind != TE_ARG_INT) return te_call_refuse(call, "a te_arg has an unknown kind");
    return call->error ? nullptr : te_node_number(call->graph, arg);
}

te_node *te_node_full(te_node *value, te_dtype type, const te_shape *shape) {
    return value && te_dtype_check(type) == TE_OK ? te_node_broadcast(te_node_cast(value, type), shape) : nullptr;
}

te_node *te_node_zeros_like(const te_node *x) {
    return x ? te_node_full(te_node_int(x, 0), x->dtype, &x->shape) : nullptr;
}

te_node *te_node_positions(const te_node *x, int axis) {
    if (!x) return nullptr;
    te_shape shape = {.rank = x->shape.rank - axis};
    for (int i = 0; i < shape.rank; i++) shape.dim[i] = i == 0 ? x->shape.dim[axis] : 1;
    return te_node_new(x->graph, TE_NODE_ARANGE, TE_I64, &shape);
}

// 64 random bits for each element. `stream` (0 or 1) picks one of two independent sets.
static te_node *random_bits(te_node *seed, te_dtype type, const te_shape *shape, int stream) {
    if (!seed || te_dtype_check(type) != TE_OK) return nullptr;
    if (!te_dtype_is_float(type)) return te_node_fail(TE_ERR_DTYPE, "not defined for %s", te_dtype_name(type));
    if (!te_dtype_is_integer(seed->dtype)) return te_node_fail(TE_ERR_DTYPE, "the seed is not an integer");
    if (seed->count != 1) return te_node_fail(TE_ERR_SHAPE, "the seed is %s, not one element", TE_NODE_TEXT(seed));
    te_node *counter = te_node_new(seed->graph, TE_NODE_ARANGE, TE_I64, shape);
    if (stream) counter = te_node_with_int(TE_OP_ADD, counter, TE_MAX_ELEMENTS);
    return te_node_binary(TE_OP_RANDOM, te_node_reshape(te_node_cast(seed, TE_I64), TE_SCALAR), counter);
}

// The `count` bits of `bits` from `first` up, as a fraction in [0, 1).
static te_node *fraction(te_node *bits, int first, int count, te_dtype type) {
    if (first) bits = te_node_with_int(TE_OP_SHIFT_RIGHT, bits, first);
    if (count < 32) bits = te_node_cast(bits, TE_I32);
    bits = te_node_with_int(TE_OP_AND, bits, (INT64_C(1) << count) - 1);
    return te_node_with_real(TE_OP_MUL, te_node_cast(bits, te_dtype_widened(type)), ldexp(1, -count));
}

static int significant_bits(te_dtype type) {
    return type == TE_F64 ? 53 : type == TE_F32 ? 24 : type == TE_F16 ? 11 : 8;
}

te_node *te_node_uniform(te_node *seed, te_dtype type, const te_shape *shape) {
    te_node *bits = random_bits(seed, type, shape, 0);
    return bits ? te_node_cast(fraction(bits, 0, significant_bits(type), type), type) : nullptr;
}

// Box and Muller's transform.
static te_node *normal(te_node *seed, te_dtype type, const te_shape *shape) {
    seed = seed && te_dtype_is_integer(seed->dtype) ? te_node_cast(seed, TE_I64) : seed;
    te_node *bits = random_bits(seed, type, shape, 0);
    if (!bits) return nullptr;
    int count = significant_bits(te_dtype_widened(type));
    te_node *turn =
        type == TE_F64 ? fraction(random_bits(seed, type, shape, 1), 0, count, type) : fraction(bits, 32, count, type);
    te_node *above_zero = te_node_sub(te_node_real(bits, 1), fraction(bits, 0, count, type));
    te_node *radius = te_node_unary(TE_OP_SQRT, te_node_with_real(TE_OP_MUL, te_node_unary(TE_OP_LOG, above_zero), -2));
    return te_node_cast(te_node_mul(radius, te_node_unary(TE_OP_COS, te_node_with_real(TE_OP_MUL, turn, 2 * M_PI))),
                        type);
}

te_tensor *te_zeros(te_context *ctx, te_dtype type, te_shape shape) {
    te_call call = te_call_in(__func__, ctx);
    return te_call_end(&call, te_node_full(te_call_use_arg(&call, te_arg_int(0)), type, &shape));
}

te_tensor *(te_full)(te_context * ctx, te_dtype type, te_shape shape, te_arg value) {
    te_call call = te_call_in(__func__, ctx);
    return te_call_end(&call, te_node_full(te_call_use_arg(&call, value), type, &shape));
}

te_tensor *te_arange(te_context *ctx, te_dtype type, int64_t count) {
    te_call call = te_call_in(__func__, ctx);
    if (call.error || te_dtype_check(type) != TE_OK) return te_call_end(&call, nullptr);
    return te_call_end(&call, te_node_cast(te_node_new(call.graph, TE_NODE_ARANGE, TE_I64, &TE_SHAPE(count)), type));
}

te_tensor *(te_uniform)(te_context * ctx, te_dtype type, te_shape shape, te_arg seed) {
    te_call call = te_call_in(__func__, ctx);
    return te_call_end(&call, te_node_uniform(te_call_use_arg(&call, seed), type, &shape));
}

te_tensor *(te_normal)(te_context * ctx, te_dtype type, te_shape shape, te_arg seed) {
    te_call call = te_call_in(__func__, ctx);
    return te_call_end(&call, normal(te_call_use_arg(&call, seed), type, &shape));
}
