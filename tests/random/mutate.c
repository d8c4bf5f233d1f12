// Moves with effects: assignments, records, scopes and forcing.
#include "builder.h"

static variable assign(builder *b, variable target, operand value) {
    return EMIT(b, assign, .in = {of(target), value});
}

static void commit_or_compile(builder *b) {
    variable plan = chance(b, 35) ? EMIT(b, compile) : 0;
    if (!plan) EMIT(b, commit);
    for (int runs = ONE_OF(b, int, 0, 1, 1, 1, 2, 3); runs > 0; runs--) EMIT(b, run, .in = {of(plan)});
    if (plan) b->plan = plan;
}

static operand value_for(builder *b, variable target) {
    switch (choose(b, 8)) {
    case 0: return of(move_mirror(b, target));
    case 1: return of(combine(b, target, of(move_mirror(b, target))));
    case 2: return of(move_normalize(b, target));
    case 3:
    case 4: return of(move_binary(b, target));
    default: return operand_fitting(b, shape_of(b, target), type_of(b, target));
    }
}

// A product of the target's own shape, which must not be written in place.
static variable turned_in_place(builder *b, variable target) {
    int64_t size = size_along(b, target, -1);
    variable turn = new_input(b, type_of(b, target), TE_SHAPE(size, size));
    return EMIT(b, matmul, .in = {of(target), of(turn)});
}

// Sometimes it leaves behind an unevaluated reader of the old value.
variable move_assign(builder *b, variable x) {
    variable target = chance(b, 55) ? move_view(b, x) : x;
    if (!target) return 0;
    variable reader = chance(b, 25) ? move_binary(b, x) : 0;
    int kind = choose(b, 16);
    if (kind == 0)
        EMIT(b, write, .in = {of(target)}, .recipe = any_recipe(b));
    else
        assign(b, target, kind == 1 ? of(turned_in_place(b, target)) : value_for(b, target));
    return reader ? reader : x;
}

// One slice from another of the same tensor. Between rounds they are the same, apart, interleaved or overlapping.
variable move_shift(builder *b, variable x) {
    int axis = any_axis(b, x);
    int64_t size = size_along(b, x, axis);
    int64_t step = chance(b, 25) ? 2 : 1;
    int64_t span = detail(b, 2) ? size / 2 : size - 1 - detail(b, size / 2);
    int64_t starts[] = {0, size - span, detail(b, size - span + 1)};
    variable slices[2];
    for (int i = 0; i < 2; i++) {
        int64_t start = starts[detail(b, LENGTH(starts))];
        slices[i] = EMIT(b, slice_by, .in = {of(x)}, .axis = axis, .n = {start, start + span, step});
    }
    int kind = choose(b, 4);
    if (kind == 0) slices[1] = EMIT(b, flip, .in = {of(slices[1])}, .axis = axis);
    if (kind == 1) slices[1] = combine(b, slices[1], of(slices[0]));
    if (kind == 2) slices[1] = move_binary(b, slices[1]);
    assign(b, slices[0], of(slices[1]));
    return x;
}

// A chain of partial writes, each of which may read what an earlier one wrote.
variable move_write_rows(builder *b, variable x) {
    bool records = chance(b, 70) && EMIT(b, record);
    int axis = any_axis(b, x);
    for (int count = 2 + choose(b, 3); count > 0; count--) {
        if (chance(b, 20)) axis = any_axis(b, x);
        variable rows[2];
        for (int i = 0; i < 2; i++) {
            int64_t at = detail(b, size_along(b, x, axis));
            rows[i] = EMIT(b, slice, .in = {of(x)}, .axis = axis, .n = {at, at + 1});
        }
        operand other = operand_fitting(b, shape_of(b, rows[0]), type_of(b, x));
        assign(b, rows[0], chance(b, 50) ? other : of(combine(b, rows[1], other)));
    }
    if (records) commit_or_compile(b);
    return x;
}

// An optimizer's step: one formula over tensors of several shapes, which become one launch. Some steps swap instead.
variable move_update_many(builder *b, variable x) {
    enum { COUNT = 3 };
    variable weights[COUNT];
    variable moments[COUNT];
    for (int i = 0; i < COUNT; i++) {
        weights[i] = i ? new_input(b, type_of(b, x), any_shape(b)) : x;
        moments[i] = new_input(b, type_of(b, x), shape_of(b, weights[i]));
    }
    if (!EMIT(b, record)) return 0;
    uint64_t formula = b->choices;
    for (int i = 0; i < COUNT; i++) {
        b->choices = formula;
        variable scaled = combine(b, moments[i], any_number(b, type_of(b, x)));
        assign(b, moments[i], of(chance(b, 25) ? weights[i] : combine(b, scaled, of(weights[i]))));
        assign(b, weights[i], of(chance(b, 25) ? scaled : combine(b, weights[i], of(moments[i]))));
    }
    commit_or_compile(b);
    return x;
}

variable move_open(builder *b, variable x) {
    emit(b, (statement){.op = chance(b, 80) ? OP_record : OP_scope_begin});
    return x;
}

// The outermost scope is the round's own.
variable move_close(builder *b, variable x) {
    if (b->model.depth < 2) return 0;
    bool is_record = b->model.frames[b->model.depth - 1].is_record;
    variable returned = !is_record && chance(b, 50) ? EMIT(b, scope_return, .in = {of(x)}) : 0;
    if (returned) return returned;
    for (int i = 0; i < b->moves; i++) {
        variable made = b->results[i];
        bool is_inside = b->model.variables[made].depth == b->model.depth;
        if (chance(b, b->is_read[made] ? 25 : 90) && is_inside) EMIT(b, keep, .in = {of(made)});
    }
    int ending = choose(b, 10);
    if (is_record && ending == 0) EMIT(b, bad_assign, .in = {of(x)});
    if (!is_record)
        EMIT(b, scope_end);
    else if (ending > 7)
        EMIT(b, discard);
    else
        commit_or_compile(b);
    return x;
}

variable move_force(builder *b, variable x) {
    statement s = {.op = ONE_OF(b, opcode, OP_eval, OP_check), .in = {of(x)}};
    for (int i = 1; s.op == OP_eval && i < MAX_OPERANDS && chance(b, 50); i++) s.in[i] = of(pick(b));
    emit(b, s);
    return x;
}

// Between runs, other moves write the plan's inputs and leave readers of its targets behind.
variable move_run(builder *b, variable x) {
    variable reader = chance(b, 50) ? move_binary(b, x) : x;
    EMIT(b, run, .in = {of(b->plan)});
    return reader;
}

variable move_lifetime(builder *b, variable x) {
    if (!EMIT(b, release, .in = {of(x)})) EMIT(b, keep, .in = {of(x)});
    return x;
}
