// Elementwise ops, and the typing of their operands.
#include "base/float_state.h"
#include "ops/build.h"

#include <math.h>
#include <tensorexpr/elementwise.h>

te_status te_dtype_check(te_dtype type) {
    return te_dtype_is_valid(type) ? TE_OK : te_fail(TE_ERR_ARGUMENT, "%d is no te_dtype", (int)type);
}

static bool is_number(const te_node *x) { return x->kind == TE_NODE_NUMBER && !(x->flags & TE_NODE_NAMED); }

static int category(te_dtype type) { return te_dtype_is_float(type) ? 2 : type != TE_BOOL; }

// Within a category, a number yields to any tensor, and a tensor of rank 0 to any other.
static int precedence(const te_node *x) { return is_number(x) ? 0 : x->shape.rank == 0 ? 1 : 2; }

static te_dtype result_type(const te_node *a, const te_node *b) {
    if (a->dtype == b->dtype) return a->dtype;
    if (precedence(a) == precedence(b)) return te_dtype_promoted(a->dtype, b->dtype);
    const te_node *strong = precedence(a) > precedence(b) ? a : b;
    const te_node *weak = strong == a ? b : a;
    return category(weak->dtype) > category(strong->dtype) ? weak->dtype : strong->dtype;
}

static te_node *new_map(te_op op, te_dtype type, const te_node *model, te_node *first) {
    te_node *node = te_node_like(model, TE_NODE_MAP, type);
    if (node) node->op = (uint8_t)op;
    return te_node_link(node, first);
}

// Types a plain number as `type`, which is a widened one.
static te_node *typed_number(te_node *number, te_dtype type) {
    if (number->refs > 1 && !(number = te_node_clone(number))) return nullptr;
    number->dtype = (uint8_t)type;
    return number;
}

// The f32 next to `value` whose last bit is set, unless `value` is one itself. Rounding that again, to fewer bits, is
// the same as rounding `value` once.
static double rounded_to_odd(double value) {
    union {
        float real;
        uint32_t bits;
    } near = {(float)value};
    if ((double)near.real == value || isnan(value)) return value;
    if (fabs((double)near.real) > fabs(value)) near.bits--;
    near.bits |= 1;
    return (double)near.real;
}

static void round_to_odd(volatile double *value) {
    te_float_state saved = te_float_state_enter();
    *value = rounded_to_odd(*value);
    te_float_state_leave(saved);
}

te_node *te_node_cast(te_node *x, te_dtype type) {
    if (!x) return nullptr;
    if (is_number(x)) {
        // A narrow type is reached by a cast, which wraps an integer, and rounds or saturates a real.
        bool is_narrow = te_dtype_widened(type) != type;
        te_dtype own = x->number.kind == TE_ARG_REAL ? TE_F32 : TE_I64;
        if (!(x = typed_number(x, is_narrow ? own : type))) return nullptr;
        if (is_narrow && own == TE_F32) round_to_odd(&x->number.real);
        x->flags |= TE_NODE_NAMED;
    }
    return x->dtype == type ? x : new_map(TE_OP_CAST, type, x, x);
}

// Converts an operand of an op that gives `type` and computes in `held`. One that yields is not narrowed.
static te_node *operand(te_node *x, const te_node *other, te_dtype type, te_dtype held) {
    if (is_number(x)) return typed_number(x, held);
    bool is_rounded = te_dtype_is_float(type) && !te_dtype_is_float(x->dtype) && precedence(x) >= precedence(other);
    if (is_rounded) x = te_node_cast(x, type);
    return !x || te_dtype_widened(x->dtype) == held ? x : te_node_cast(x, held);
}

// The type that `op` computes in when its operands promote to `type`; false if it has none.
static bool admit_type(te_op op, te_dtype *type) {
    te_typing typing = te_ops[op].typing;
    bool is_float = te_dtype_is_float(*type);
    if ((typing == TE_TYPING_FLOAT || typing == TE_TYPING_CLASSIFY) && !is_float) *type = TE_F32;
    bool is_refused = (*type == TE_BOOL && (typing == TE_TYPING_NUMERIC || typing == TE_TYPING_INTEGER)) ||
                      (is_float && (typing == TE_TYPING_BITS || typing == TE_TYPING_INTEGER));
    if (is_refused) te_error_set(TE_ERR_DTYPE, "not defined for %s", te_dtype_name(*type));
    return !is_refused;
}

static te_dtype held_type(te_op op, te_dtype type) {
    return type == TE_BOOL && te_ops[op].typing != TE_TYPING_BITS ? TE_I32 : te_dtype_widened(type);
}

static bool gives_bool(te_op op) {
    return te_ops[op].typing == TE_TYPING_COMPARE || te_ops[op].typing == TE_TYPING_CLASSIFY;
}

// The type of the node for `op`, from which a cast may still have to lead to `type`.
static te_dtype node_type(te_op op, te_dtype type, te_dtype held) {
    return gives_bool(op) ? TE_BOOL : te_dtype_widened(type) == held ? type : held;
}

te_node *te_node_unary(te_op op, te_node *x) {
    if (!x) return nullptr;
    te_dtype type = x->dtype;
    bool only_rounds = op == TE_OP_FLOOR || op == TE_OP_CEIL || op == TE_OP_ROUND;
    if (only_rounds && !te_dtype_is_float(type)) return x;
    if (!admit_type(op, &type)) return nullptr;
    te_dtype held = held_type(op, type);
    if (!(x = operand(x, x, type, held))) return nullptr;
    te_node *node = new_map(op, node_type(op, type, held), x, x);
    return gives_bool(op) || !node || node->dtype == type ? node : te_node_cast(node, type);
}

// Whether wrapping an operand first leaves the wrapped result the same.
static bool commutes_with_wrapping(te_op op) {
    return op == TE_OP_ADD || op == TE_OP_SUB || op == TE_OP_MUL || te_ops[op].typing == TE_TYPING_BITS;
}

static bool exceeds_i32(const te_node *x) {
    if (!is_number(x)) return x->dtype == TE_I64;
    return x->number.kind == TE_ARG_INT && (x->number.integer < INT32_MIN || x->number.integer > INT32_MAX);
}

static bool covers(const te_shape *shape, const te_shape *other) {
    if (shape->rank < other->rank) return false;
    const int64_t *sizes = shape->dim + shape->rank - other->rank;
    for (int axis = 0; axis < other->rank; axis++)
        if (other->dim[axis] != sizes[axis] && other->dim[axis] != 1) return false;
    return true;
}

// A node of the shape that both broadcast to, which is usually one of them. An error names `first` for `model`.
static const te_node *broadcast_model(const te_node *model, const te_node *first, const te_node *other) {
    if (covers(&model->shape, &other->shape)) return model;
    if (covers(&other->shape, &model->shape)) return other;
    te_shape shape = model->shape;
    if (te_shape_broadcast(&shape, &other->shape))
        return te_node_new(model->graph, TE_NODE_BLANK, model->dtype, &shape);
    return te_node_fail(TE_ERR_SHAPE, "shapes do not broadcast: %s and %s", TE_NODE_TEXT(first), TE_NODE_TEXT(other));
}

te_node *te_node_binary(te_op op, te_node *a, te_node *b) {
    if (!a || !b) return nullptr;
    const te_node *model = broadcast_model(a, a, b);
    te_dtype type = result_type(a, b);
    if (!model || !admit_type(op, &type)) return nullptr;
    te_dtype held = held_type(op, type);
    if (held == TE_I32 && !commutes_with_wrapping(op) && (exceeds_i32(a) || exceeds_i32(b))) held = TE_I64;
    te_node *left = operand(a, b, type, held);
    te_node *right = operand(b, a, type, held);
    if (!left || !right) return nullptr;
    te_node *node = te_node_link(new_map(op, node_type(op, type, held), model, left), right);
    return gives_bool(op) || !node || node->dtype == type ? node : te_node_cast(node, type);
}

te_node *te_node_where(te_node *condition, te_node *a, te_node *b) {
    if (!condition || !a || !b) return nullptr;
    const te_node *model = broadcast_model(a, a, b);
    if (!model || !(model = broadcast_model(model, a->shape.rank ? a : b, condition))) return nullptr;
    te_dtype type = result_type(a, b);
    te_node *test = te_node_cast(condition, TE_BOOL);
    te_node *left = operand(a, b, type, te_dtype_widened(type));
    te_node *right = operand(b, a, type, te_dtype_widened(type));
    if (!test || !left || !right) return nullptr;
    return te_node_link(te_node_link(new_map(TE_OP_SELECT, type, model, test), left), right);
}

te_node *te_node_copy(te_node *x, te_copy_rule rule) {
    te_node *node = x ? te_node_like(x, TE_NODE_COPY, x->dtype) : nullptr;
    if (node) node->op = (uint8_t)rule;
    return te_node_link(node, x);
}

te_node *te_node_as_real(te_node *x) { return x ? te_node_cast(x, x->dtype == TE_F64 ? TE_F64 : TE_F32) : nullptr; }

te_node *te_node_as_result_of(te_node *result, const te_node *x) {
    return result && te_dtype_is_float(x->dtype) ? te_node_cast(result, x->dtype) : result;
}

static te_tensor *unary(const char *name, te_op op, te_tensor *x) {
    te_call call = te_call_on(name, x);
    return te_call_end(&call, te_node_unary(op, call.x));
}

static te_tensor *binary(const char *name, te_op op, te_arg a, te_arg b) {
    te_call call = {.name = name};
    te_node *left = nullptr;
    te_node *right = nullptr;
    if (a.kind == TE_ARG_TENSOR) {
        left = te_call_use(&call, a.tensor);
        right = te_call_use_arg(&call, b);
    } else {
        right =
            b.kind == TE_ARG_TENSOR ? te_call_use(&call, b.tensor) : te_call_refuse(&call, "no operand is a tensor");
        left = te_call_use_arg(&call, a);
    }
    return te_call_end(&call, te_node_binary(op, left, right));
}

// The op table gives each op with a typing of its own its public function.
#define FUNCTION_1(name, op)                                                                                           \
    te_tensor *name(te_tensor *x) { return unary(#name, op, x); }
#define FUNCTION_2(name, op)                                                                                           \
    te_tensor *(name)(te_arg a, te_arg b) { return binary(#name, op, a, b); }
#define PUBLIC_FUNCTION(suffix, name, arity, ...) FUNCTION_##arity(te_##name, TE_OP_##suffix)
TE_PUBLIC_OPS(PUBLIC_FUNCTION)

te_tensor *(te_where)(te_tensor * condition, te_arg a, te_arg b) {
    te_call call = te_call_on(__func__, condition);
    te_node *left = te_call_use_arg(&call, a);
    return te_call_end(&call, te_node_where(call.x, left, te_call_use_arg(&call, b)));
}

static te_node *bounded(te_op op, te_node *x, te_node *bound) {
    te_node *node = te_node_binary(op, x, bound);
    if (node && node->op == op) node->axis = TE_TIES_TO_FIRST;
    return node;
}

te_tensor *(te_clip)(te_tensor * x, te_arg low, te_arg high) {
    te_call call = te_call_on(__func__, x);
    te_node *raised = bounded(TE_OP_MAXIMUM, call.x, te_call_use_arg(&call, low));
    return te_call_end(&call, bounded(TE_OP_MINIMUM, raised, te_call_use_arg(&call, high)));
}

te_tensor *te_cast(te_tensor *x, te_dtype type) {
    te_call call = te_call_on(__func__, x);
    return te_call_end(&call, te_dtype_check(type) == TE_OK ? te_node_cast(call.x, type) : nullptr);
}

te_tensor *te_copy(te_tensor *x) {
    te_call call = te_call_on(__func__, x);
    return te_call_end(&call, te_node_copy(call.x, TE_COPY_PLAIN));
}
