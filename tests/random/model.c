#include "model.h"

#include <string.h>

bool model_is_live(const model *m, variable x) { return m->variables[x].depth > 0 || m->variables[x].keeps > 0; }

bool model_in_record(const model *m) {
    for (int i = 0; i < m->depth; i++) {
        if (m->frames[i].is_record) return true;
    }
    return false;
}

static oracle_ref tensor(const model *m, operand x) {
    oracle_require(m->is_in_plan || model_is_live(m, x.tensor));
    return m->variables[x.tensor].value;
}

static oracle_ref argument(const model *m, operand x) { return is_number(x) ? oracle_number(x.number) : tensor(m, x); }

static oracle_ref memory(const model *m, operand x) {
    oracle_require(m->variables[x.tensor].is_memory);
    return m->variables[x.tensor].value;
}

static const oracle_ref *parts(const model *m, const statement *s, oracle_ref all[MAX_OPERANDS]) {
    oracle_require(s->count > 0);
    for (int i = 0; i < s->count; i++) all[i] = tensor(m, s->in[i]);
    return all;
}

#define T0 tensor(m, s->in[0])
#define T1 tensor(m, s->in[1])
#define T2 tensor(m, s->in[2])
#define A0 argument(m, s->in[0])
#define A1 argument(m, s->in[1])
#define A2 argument(m, s->in[2])
#define PARTS (size_t)s->count, parts(m, s, (oracle_ref[MAX_OPERANDS]){})
#define CTX
#include "fields.h"

static oracle_ref drawn(const model *m, const statement *s) {
    oracle_ref seed = A0;
    oracle_require(oracle_is_float(TYPE) && seed->count == 1 && seed->type != TE_BOOL && !oracle_is_float(seed->type));
    oracle_ref zeros = oracle_zeros(TYPE, SHAPE);
    if (!m->draw) return zeros;
    return oracle_from_host(TYPE, SHAPE, m->draw(m->draw_data, s->op, TYPE, zeros->count, seed->at[0]->integer));
}

static oracle_ref wrapped(const model *m, const statement *s) {
    oracle_ref array = memory(m, s->in[0]);
    if (s->op == OP_wrap_strided) return oracle_strided(array, SHAPE, s->strides, N0);
    return oracle_reshape(oracle_slice(array, 0, N0, N0 + oracle_count(SHAPE)), SHAPE);
}

static oracle_ref value_of(model *m, const statement *s) {
    oracle_ref indices = nullptr;
    switch (s->op) {
#define CALL(name, arguments)                                                                                          \
    case OP_##name: return oracle_##name arguments;
        CALLS
    case OP_topk_indices: oracle_topk(T0, N0, AXIS, &indices); return indices;
    case OP_from_host: return oracle_sample(TYPE, SHAPE, s->recipe);
    case OP_copy_to: return oracle_copy(T0);
    case OP_uniform:
    case OP_normal: return drawn(m, s);
    case OP_derivative: return (void)T0, (void)T1, model_derivative(m, s->in[0].tensor, s->in[1].tensor, T2);
    default: return wrapped(m, s);
    }
}

void model_define(model *m, const statement *s, variable position) {
    oracle_require(m->depth > 0);
    model_variable made = {.value = value_of(m, s), .base = position, .depth = m->depth};
    if (is_view(s->op) || is_wrap(s->op)) {
        made.base = m->variables[s->in[0].tensor].base;
        made.is_const = s->op == OP_wrap_const || m->variables[s->in[0].tensor].is_const;
    }
    m->may_fault |= made.value->may_fault;
    m->variables[position] = made;
}

static void assign(model *m, operand target, oracle_ref value) {
    oracle_ref elements = tensor(m, target);
    oracle_require((m->is_in_plan || !m->variables[target.tensor].is_const) && !oracle_repeats_elements(elements));
    oracle_require(elements->count > 0 || value->count == 0 || value->is_number);
    oracle_ref old = oracle_copy(elements);
    oracle_assign(elements, value);
    m->undo[m->undo_count].target = elements;
    m->undo[m->undo_count++].old = old;
}

static void fail_record(model *m) {
    int i = m->depth - 1;
    while (i >= 0 && !m->frames[i].is_record) i--;
    if (i >= 0) m->frames[i].has_failed = true;
}

static void open_frame(model *m, bool is_record, variable opener) {
    oracle_require(m->depth < MAX_DEPTH);
    m->frames[m->depth++] = (model_frame){.is_record = is_record, .first_undo = m->undo_count, .opener = opener};
}

static void close_frame(model *m, bool is_record, bool discards) {
    oracle_require(m->depth > 0 && m->frames[m->depth - 1].is_record == is_record);
    model_frame frame = m->frames[m->depth - 1];
    while ((discards || frame.has_failed) && m->undo_count > frame.first_undo) {
        m->undo_count--;
        oracle_assign(m->undo[m->undo_count].target, m->undo[m->undo_count].old);
    }
    for (variable x = 0; x < MAX_STATEMENTS; x++) {
        if (m->variables[x].depth == m->depth) m->variables[x].depth = 0;
    }
    m->depth--;
}

static void return_from_scope(model *m, variable x, variable position) {
    oracle_require(m->depth > 1 && m->variables[x].depth == m->depth && m->variables[x].keeps == 0);
    close_frame(m, false, false);
    m->variables[position] = m->variables[x];
    m->variables[position].depth = m->depth;
}

static void perform(model *m, const statement *s, variable position);

// A plan means its record's statements over again, on the values that its inputs now have. The record's own tensors
// take their new values in place, so that views of them follow.
static void run_plan(model *m, variable plan) {
    variable record = m->variables[plan].record;
    oracle_require(record && m->depth == 1 && !model_in_record(m));
    size_t bytes = (size_t)(plan - record) * sizeof(model_variable);
    const model_variable *before = memcpy(oracle_alloc(1, bytes), &m->variables[record], bytes);
    m->is_in_plan = true;
    for (variable i = record; i < plan; i++) {
        const statement *s = &m->history[i];
        bool keeps_an_input = s->op == OP_keep && s->in[0].tensor < record;
        if (!keeps_an_input && s->op != OP_check) perform(m, s, i);
    }
    close_frame(m, true, false);
    m->is_in_plan = false;
    m->undo_count = 0;
    for (variable x = record; x < plan; x++) {
        if (before[x - record].base == x) oracle_assign(before[x - record].value, m->variables[x].value);
        m->variables[x] = before[x - record];
    }
}

// A plan does not repeat what touches the caller's memory, nor refresh what a dropped inner record kept.
static bool is_repeatable(opcode op) {
    bool drops = op == OP_discard || op == OP_bad_assign || op == OP_release || op == OP_plan_free;
    return !drops && op != OP_memory && op != OP_copy_to && !is_wrap(op);
}

// Only its runs write what a plan has made.
static void compile(model *m, variable plan) {
    oracle_require(m->depth > 1);
    for (int i = 0; i < m->depth - 1; i++) oracle_require(!m->frames[i].is_record);
    variable record = m->frames[m->depth - 1].opener;
    for (variable i = record; i < plan; i++) oracle_require(is_repeatable(m->history[i].op));
    close_frame(m, true, true);
    for (variable x = record; x < plan; x++) m->variables[x].is_const |= m->variables[x].base >= record;
    m->variables[plan].record = record;
}

static void become_idle(model *m) {
    oracle_require(m->depth == 0);
    for (variable x = 0; x < MAX_STATEMENTS; x++) oracle_require(!model_is_live(m, x) && !m->variables[x].record);
    memset(m->variables, 0, sizeof m->variables);
    m->undo_count = 0;
    m->may_fault = false;
    oracle_free_all();
}

static void perform(model *m, const statement *s, variable position) {
    model_variable *first = &m->variables[s->in[0].tensor];
    switch (s->op) {
    case OP_nothing:
    case OP_set_fusion: break;
    case OP_scope_return: return_from_scope(m, s->in[0].tensor, position); break;
    case OP_memory:
        m->variables[position] =
            (model_variable){.value = oracle_sample(TYPE, SHAPE, s->recipe), .base = position, .is_memory = true};
        break;
    case OP_assign: assign(m, s->in[0], A1); break;
    case OP_write: assign(m, s->in[0], oracle_sample(T0->type, T0->shape, s->recipe)); break;
    case OP_bad_assign: (void)T0, fail_record(m); break;
    case OP_scope_begin: open_frame(m, false, position); break;
    case OP_scope_end: close_frame(m, false, false); break;
    case OP_record: open_frame(m, true, position); break;
    case OP_commit: close_frame(m, true, false); break;
    case OP_discard: close_frame(m, true, true); break;
    case OP_compile: compile(m, position); break;
    case OP_run: run_plan(m, s->in[0].tensor); break;
    case OP_plan_free: oracle_require(first->record), first->record = 0; break;
    case OP_keep: (void)T0, first->keeps++; break;
    case OP_release: oracle_require(first->keeps > 0), first->keeps--; break;
    case OP_eval: parts(m, s, (oracle_ref[MAX_OPERANDS]){}); break;
    case OP_check: oracle_require(first->is_memory ? !model_in_record(m) : model_is_live(m, s->in[0].tensor)); break;
    case OP_check_idle: become_idle(m); break;
    default: model_define(m, s, position);
    }
}

typedef struct {
    model *model;
    const statement *statement;
    variable position;
} step;

static void take_step(void *data) {
    step *next = data;
    perform(next->model, next->statement, next->position);
    next->model->history[next->position] = *next->statement;
}

bool model_step(model *m, const statement *s, variable position) {
    return oracle_try(take_step, &(step){m, s, position}, MAX_ELEMENTS);
}

void model_prune(program *p) {
    static model m;
    m = (model){};
    for (int i = 0; i < p->count; i++) {
        if (!model_step(&m, &p->at[i], i)) p->at[i] = (statement){};
    }
    oracle_free_all();
}
