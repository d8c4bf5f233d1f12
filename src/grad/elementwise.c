// The gradients of elementwise ops, computed in f32 or f64.
#include "grad/backward.h"
#include "kernel/custom.h"

#include <math.h>

static te_node *apply(te_op op, te_node *x) { return te_node_unary(op, x); }
static te_node *times(te_node *x, double factor) { return te_node_with_real(TE_OP_MUL, x, factor); }
static te_node *plus(te_node *x, double term) { return te_node_with_real(TE_OP_ADD, x, term); }
static te_node *one_minus(te_node *x) { return te_node_sub(te_node_real(x, 1), x); }
static te_node *zero_where(te_node *condition, te_node *x) { return te_node_where(condition, te_node_real(x, 0), x); }
static te_node *bell(te_node *x, double factor) { return apply(TE_OP_EXP, times(apply(TE_OP_SQUARE, x), -factor)); }

static te_node *gelu_slope(te_node *x) {
    te_node *below = times(plus(apply(TE_OP_ERF, times(x, M_SQRT1_2)), 1), 0.5);
    return te_node_add(below, te_node_mul(x, times(bell(x, 0.5), M_2_SQRTPI * M_SQRT1_2 / 2)));
}

// gelu_tanh(x) = x * sigmoid(u), where u = x * (linear + cubic * x^2).
static te_node *gelu_tanh_slope(te_node *x) {
    static const double linear = 2 * M_2_SQRTPI * M_SQRT1_2;
    static const double cubic = 2 * M_2_SQRTPI * M_SQRT1_2 * 0.044715;
    static const double cubic_slope = 3 * (2 * M_2_SQRTPI * M_SQRT1_2 * 0.044715);
    // The gate is 0 or 1 long before this cap, which keeps 0 * inf out of the slope.
    te_node *square = te_node_with_real(TE_OP_MINIMUM, apply(TE_OP_SQUARE, x), 1e4);
    te_node *gate = apply(TE_OP_SIGMOID, te_node_mul(x, plus(times(square, cubic), linear)));
    te_node *spread = te_node_mul(te_node_mul(x, gate), one_minus(gate));
    return te_node_add(gate, te_node_mul(spread, plus(times(square, cubic_slope), linear)));
}

static te_node *silu_slope(te_node *x) {
    te_node *gate = apply(TE_OP_SIGMOID, x);
    return te_node_mul(gate, plus(te_node_mul(x, one_minus(gate)), 1));
}

// y = op(x)
static te_node *unary_gradient(te_op op, te_node *x, te_node *y, te_node *g) {
    switch (op) {
    case TE_OP_NEG: return apply(TE_OP_NEG, g);
    case TE_OP_ABS: return te_node_mul(g, apply(TE_OP_SIGN, x));
    case TE_OP_SQUARE: return te_node_mul(times(g, 2), x);
    case TE_OP_RELU: return zero_where(te_node_with_real(TE_OP_LE, y, 0), g);
    case TE_OP_RECIPROCAL: return apply(TE_OP_NEG, te_node_mul(g, apply(TE_OP_SQUARE, y)));
    case TE_OP_SQRT: return te_node_div(g, times(y, 2));
    case TE_OP_RSQRT: return te_node_mul(times(g, -0.5), te_node_mul(y, apply(TE_OP_SQUARE, y)));
    case TE_OP_EXP: return te_node_mul(g, y);
    case TE_OP_EXPM1: return te_node_mul(g, plus(y, 1));
    case TE_OP_LOG: return te_node_div(g, x);
    case TE_OP_LOG1P: return te_node_div(g, plus(x, 1));
    case TE_OP_SIN: return te_node_mul(g, apply(TE_OP_COS, x));
    case TE_OP_COS: return apply(TE_OP_NEG, te_node_mul(g, apply(TE_OP_SIN, x)));
    case TE_OP_TANH: return te_node_mul(g, one_minus(apply(TE_OP_SQUARE, y)));
    case TE_OP_ERF: return te_node_mul(g, times(bell(x, 1), M_2_SQRTPI));
    case TE_OP_SIGMOID: return te_node_mul(g, te_node_mul(y, one_minus(y)));
    case TE_OP_GELU: return te_node_mul(g, gelu_slope(x));
    case TE_OP_GELU_TANH: return te_node_mul(g, gelu_tanh_slope(x));
    case TE_OP_SILU: return te_node_mul(g, silu_slope(x));
    case TE_OP_SOFTPLUS: return te_node_mul(g, apply(TE_OP_SIGMOID, x));
    default: return te_node_fail(TE_ERR_UNSUPPORTED, "%s has no gradient", te_ops[op].name);
    }
}

static te_node *pow_gradient(int k, te_node *base, te_node *exponent, te_node *y, te_node *g) {
    if (k == 1) {
        te_node *is_flat =
            te_node_binary(TE_OP_AND, te_node_with_real(TE_OP_EQ, base, 0), te_node_with_real(TE_OP_GE, exponent, 0));
        return te_node_mul(g, zero_where(is_flat, te_node_mul(y, apply(TE_OP_LOG, base))));
    }
    te_node *slope = te_node_mul(exponent, te_node_binary(TE_OP_POW, base, plus(exponent, -1)));
    return zero_where(te_node_with_real(TE_OP_EQ, exponent, 0), te_node_mul(g, slope));
}

// A tie splits the gradient, unless the node is a bound on in[0].
static te_node *extreme_gradient(const te_node *node, int k, te_node *own, te_node *other, te_node *g) {
    bool is_maximum = node->op == TE_OP_MAXIMUM;
    if (node->axis != TE_TIES_TO_FIRST) g = te_node_where(te_node_binary(TE_OP_EQ, own, other), times(g, 0.5), g);
    te_op loses = is_maximum ? TE_OP_LT : TE_OP_GT;
    if (node->axis == TE_TIES_TO_FIRST && k == 1) loses = is_maximum ? TE_OP_LE : TE_OP_GE;
    return zero_where(te_node_binary(loses, own, other), g);
}

static te_node *binary_gradient(te_node *node, int k, te_node *g) {
    te_node *a = te_node_as_real(te_input_of(node, 0));
    te_node *b = te_node_as_real(te_input_of(node, 1));
    switch (node->op) {
    case TE_OP_MUL: return te_node_mul(g, k ? a : b);
    case TE_OP_DIV:
        return k ? apply(TE_OP_NEG, te_node_div(te_node_mul(g, te_node_as_real(node)), b)) : te_node_div(g, b);
    case TE_OP_MOD: return k ? apply(TE_OP_NEG, te_node_mul(g, te_node_binary(TE_OP_FLOOR_DIV, a, b))) : g;
    case TE_OP_POW: return pow_gradient(k, a, b, te_node_as_real(node), g);
    case TE_OP_MAXIMUM:
    case TE_OP_MINIMUM: return extreme_gradient(node, k, k ? b : a, k ? a : b, g);
    case TE_OP_ATAN2:
        return te_node_div(te_node_mul(g, k ? apply(TE_OP_NEG, a) : b),
                           te_node_add(apply(TE_OP_SQUARE, a), apply(TE_OP_SQUARE, b)));
    default: return te_node_fail(TE_ERR_UNSUPPORTED, "%s has no gradient", te_ops[node->op].name);
    }
}

te_node *te_map_gradient(te_node *node, int k, te_node *gradient) {
    if (node->op == TE_OP_CAST || node->op == TE_OP_ADD || (node->op == TE_OP_SUB && k == 0)) return gradient;
    if (node->op == TE_OP_CUSTOM)
        return te_node_fail(TE_ERR_UNSUPPORTED, "%s: it has no gradient",
                            te_operator_with_id((int)node->label[0])->definition.name);
    if (node->op == TE_OP_SUB) return apply(TE_OP_NEG, gradient);
    if (node->op == TE_OP_SELECT) {
        te_node *zero = te_node_real(node, 0);
        return te_node_where(te_input_of(node, 0), k == 1 ? gradient : zero, k == 1 ? zero : gradient);
    }
    te_node *g = te_node_as_real(gradient);
    if (node->op == TE_OP_FMA || node->op == TE_OP_PRODUCT) return k == 2 ? g : te_node_mul(g, te_input_of(node, !k));
    if (node->input_count == 2) return binary_gradient(node, k, g);
    return unary_gradient(node->op, te_node_as_real(node->in[0]), te_node_as_real(node), g);
}
