#include "builder.h"

#include <math.h>

// The last statements of a round are kept free for closing it.
enum { ROOM_TO_CLOSE = 100 };

int choose(builder *b, int count) {
    uint64_t bits = oracle_random(&b->choices);
    return count > 0 ? (int)(bits % (uint64_t)count) : 0;
}

int64_t detail(builder *b, int64_t count) {
    uint64_t bits = oracle_random(&b->details);
    return count > 0 ? (int64_t)(bits % (uint64_t)count) : 0;
}

bool chance(builder *b, int percent) { return choose(b, 100) < percent; }

variable emit(builder *b, statement s) {
    variable position = b->program->count;
    while (s.count < MAX_OPERANDS && (s.in[s.count].tensor || is_number(s.in[s.count]))) s.count++;
    if (position >= MAX_STATEMENTS - (gives_tensor(s.op) ? ROOM_TO_CLOSE : 0)) return 0;
    if (!model_step(&b->model, &s, position)) return 0;
    b->program->at[b->program->count++] = s;
    bool writes = s.op == OP_assign || s.op == OP_write;
    if (writes) b->is_written[b->model.variables[s.in[0].tensor].base] = true;
    for (int i = 0; i < s.count; i++) b->is_read[s.in[i].tensor] |= gives_tensor(s.op) || writes || s.op == OP_check;
    return position;
}

te_shape shape_of(const builder *b, variable x) {
    oracle_ref value = b->model.variables[x].value;
    return value ? value->shape : TE_SCALAR;
}

te_dtype type_of(const builder *b, variable x) {
    oracle_ref value = b->model.variables[x].value;
    return value ? value->type : b->type;
}

int any_axis(builder *b, variable x) {
    int rank = shape_of(b, x).rank;
    return choose(b, 2 * rank) - rank;
}

int64_t size_along(const builder *b, variable x, int axis) {
    te_shape shape = shape_of(b, x);
    return axis < -shape.rank || axis >= shape.rank ? 0 : shape.dim[axis < 0 ? axis + shape.rank : axis];
}

int64_t any_size(builder *b) { return chance(b, 8) ? 1 : b->sizes[choose(b, SIZES)]; }

// Only the first two sizes may be large.
te_shape any_shape(builder *b) {
    te_shape shape = {.rank = ONE_OF(b, int, 0, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5, 7)};
    te_axes order = any_order(b, shape.rank);
    for (int i = 0; i < shape.rank; i++) {
        int64_t size = i < SIZES ? b->sizes[i] : 2;
        shape.dim[order.axis[i]] = chance(b, 85) ? size : i == 1 && b->sizes[0] < 300 ? b->sizes[0] : 1;
    }
    return shape;
}

te_axes any_order(builder *b, int rank) {
    te_axes order = {.count = rank};
    for (int i = 0; i < rank; i++) {
        int other = choose(b, i + 1);
        order.axis[i] = order.axis[other];
        order.axis[other] = i;
    }
    return order;
}

te_dtype any_type(builder *b) {
    te_dtype type = (te_dtype)choose(b, TE_F64 + 1);
    return type == TE_F64 && !b->device.has_f64 ? TE_F32 : type;
}

te_dtype usual_type(builder *b) { return chance(b, b->mixing) ? any_type(b) : b->type; }

operand any_number(builder *b, te_dtype beside) {
    static const double reals[] = {0, 1, -1, 2, 0.5, -1.5, 3, 0.25, -2, 1.5, 0.1, -1.0 / 3};
    static const double rare_reals[] = {-0.0, NAN, INFINITY, -INFINITY, 65536, 1e-6, -300.7, 3e9, 1e20};
    static const int64_t rare_integers[] = {127, 128,       -129,      255,         300,       31,       32,
                                            64,  INT32_MAX, INT32_MIN, 0x100000001, INT64_MAX, INT64_MIN};
    bool is_real = chance(b, oracle_is_float(beside) ? 75 : 10);
    bool is_rare = detail(b, b->flavor == ORACLE_EXTREME ? 4 : 25) == 0;
    if (is_real && is_rare) return (operand){.number = te_arg_real(rare_reals[detail(b, LENGTH(rare_reals))])};
    if (is_real) return (operand){.number = te_arg_real(reals[detail(b, LENGTH(reals))])};
    return (operand){.number =
                         te_arg_int(is_rare ? rare_integers[detail(b, LENGTH(rare_integers))] : detail(b, 8) - 3)};
}

oracle_recipe any_recipe(builder *b) {
    return (oracle_recipe){.flavor = b->flavor, .seed = (uint64_t)detail(b, 99999)};
}

variable pick(builder *b) {
    int start = chance(b, 60) ? b->moves - 1 : choose(b, b->moves);
    for (int i = 0; i < b->moves; i++) {
        variable x = b->results[(start - i + b->moves) % b->moves];
        if (model_is_live(&b->model, x)) return x;
    }
    return 0;
}
