// Gradients, by differences: the model runs a loss again with one input moved a little each way along a direction.
#include "model.h"

#include <math.h>
#include <string.h>

static const double STEP = 0x1p-23;
static const double SLACK = 1e-7; // for the library's rounding, and the third derivative

static bool is_finite(oracle_value x) { return !x.unknown && isfinite(x.low) && isfinite(x.high); }

// Where the loss is finite but a derivative on the way to it is not, PyTorch's rules give NaN.
static bool is_regular_operand(opcode op, oracle_value x) {
    if (op == OP_pow) return x.low > 0;
    return (op != OP_sqrt && op != OP_atan2) || x.low > 0 || x.high < 0;
}

static bool has_magnitudes_within(oracle_ref x, double least, double most) {
    bool within = true;
    for (int64_t i = 0; x && x->type == TE_F64 && i < x->count; i++) {
        within &= is_finite(*x->at[i]) && fabs(x->at[i]->low) >= least && fabs(x->at[i]->low) <= most;
    }
    return within;
}

// Large values and small divisors bring jumps so close together that a step spans many.
static bool is_regular(const model *m, variable x) {
    const statement *s = &m->history[x];
    oracle_ref value = m->variables[x].value;
    if (!value || !oracle_is_float(value->type)) return true;
    bool divides = s->op == OP_floor_div || s->op == OP_mod;
    bool rounds = s->op == OP_floor || s->op == OP_ceil || s->op == OP_round;
    if (value->type != TE_F64 || !has_magnitudes_within(value, 0, divides || rounds ? 1e3 : 1e6)) return false;
    if (divides) return has_magnitudes_within(m->variables[s->in[1].tensor].value, 1e-2, INFINITY);
    oracle_ref first = m->variables[s->in[0].tensor].value;
    bool regular = s->op != OP_pow || !is_number(s->in[0]);
    for (int64_t i = 0; first && first->type == TE_F64 && i < first->count; i++) {
        regular &= is_regular_operand(s->op, *first->at[i]);
    }
    return regular;
}

// Requires that the statements from `input` to `loss` only compute, and that the one is computed from the other.
// Returns whether the values on the way are regular, which never makes a statement invalid: they may be random.
static bool is_differentiable(const model *m, variable loss, variable input) {
    bool depends[MAX_STATEMENTS] = {false};
    bool regular = true;
    depends[input] = true;
    oracle_require(input < loss && m->history[input].op == OP_from_host && m->variables[input].value->type == TE_F64);
    for (variable x = input + 1; x <= loss; x++) {
        const statement *s = &m->history[x];
        oracle_require(s->op <= OP_memory || s->op == OP_eval || s->op == OP_check);
        oracle_require(s->op != OP_scope_return && s->op != OP_derivative);
        for (int k = 0; k < s->count; k++) depends[x] |= depends[s->in[k].tensor];
        oracle_require(!depends[x] || s->op != OP_copy_to);
        regular &= !depends[x] || is_regular(m, x);
    }
    oracle_require(depends[loss] && m->variables[loss].value->count == 1 && m->variables[loss].value->type == TE_F64);
    return regular;
}

static oracle_value loss_at(model *m, variable loss, variable input, oracle_ref direction, double distance) {
    size_t bytes = (size_t)(loss + 1 - input) * sizeof(model_variable);
    const model_variable *before = memcpy(oracle_alloc(1, bytes), &m->variables[input], bytes);
    m->variables[input].value = oracle_add(before->value, oracle_mul(direction, oracle_number(te_arg_real(distance))));
    for (variable x = input + 1; x <= loss; x++) {
        if (gives_tensor(m->history[x].op)) model_define(m, &m->history[x], x);
    }
    oracle_value value = *m->variables[loss].value->at[0];
    memcpy(&m->variables[input], before, bytes);
    return value;
}

// The derivative lies between the slopes on either side, at a kink too. Jumps make the slopes of the two steps differ,
// which opens the interval.
oracle_ref model_derivative(model *m, variable loss, variable input, oracle_ref direction) {
    bool regular = is_differentiable(m, loss, input);
    oracle_require(oracle_same_shape(direction->shape, m->variables[input].value->shape));
    oracle_value here = *m->variables[loss].value->at[0];
    double low = INFINITY;
    double high = -INFINITY;
    for (int steps = 1; steps <= 4; steps *= 4) {
        double step = steps * STEP;
        oracle_value ahead = loss_at(m, loss, input, direction, step);
        oracle_value behind = loss_at(m, loss, input, direction, -step);
        regular &= is_finite(ahead) && is_finite(behind);
        low = fmin(low, fmin(ahead.low - here.high, here.low - behind.high) / step);
        high = fmax(high, fmax(ahead.high - here.low, here.high - behind.low) / step);
    }
    double slack = high - low + SLACK * (1 + fabs(low));
    oracle_ref slope = oracle_zeros(TE_F64, TE_SCALAR);
    *slope->at[0] = (oracle_value){.low = low - slack, .high = high + slack, .unknown = !regular};
    return slope;
}
