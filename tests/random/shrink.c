#include "shrink.h"

#include "model.h"

typedef struct {
    program *best;
    program candidate;
    failure_test *fails;
    void *data;
    time_t deadline;
    int accepted;
} shrinker;

static program *fresh_candidate(shrinker *s) {
    s->candidate = *s->best;
    return &s->candidate;
}

static bool is_late(const shrinker *s) { return s->deadline && time(nullptr) >= s->deadline; }

static bool accept_if_failing(shrinker *s) {
    if (is_late(s)) return false;
    model_prune(&s->candidate);
    if (!s->fails(&s->candidate, s->data)) return false;
    *s->best = s->candidate;
    s->accepted++;
    return true;
}

static bool is_read(const program *p, variable x) {
    for (int i = x + 1; i < p->count; i++) {
        for (int k = 0; k < p->at[i].count; k++) {
            if (p->at[i].in[k].tensor == x) return true;
        }
    }
    return false;
}

// Each round of a program ends in OP_check_idle.
static void remove_rounds(shrinker *s) {
    for (int first = 0, last = 0; last < s->best->count; last++) {
        if (s->best->at[last].op != OP_check_idle) continue;
        program *p = fresh_candidate(s);
        while (first <= last) p->at[first++] = (statement){};
        accept_if_failing(s);
    }
}

static void remove_statements(shrinker *s) {
    for (int i = s->best->count - 1; i > 0; i--) {
        if (s->best->at[i].op == OP_nothing || is_read(s->best, i)) continue;
        fresh_candidate(s)->at[i] = (statement){};
        accept_if_failing(s);
    }
}

// Lets the readers of `x` read its operand instead.
static void bypass(shrinker *s, variable x, operand replacement) {
    if (is_number(replacement)) return;
    program *p = fresh_candidate(s);
    p->at[x] = (statement){};
    for (int i = x + 1; i < p->count; i++) {
        for (int k = 0; k < p->at[i].count; k++) {
            if (p->at[i].in[k].tensor == x) p->at[i].in[k] = replacement;
        }
    }
    accept_if_failing(s);
}

static statement input_like(const program *p, variable x) {
    static model m;
    m = (model){};
    for (int i = 0; i <= x; i++) model_step(&m, &p->at[i], i);
    oracle_ref value = m.variables[x].value;
    statement input = {.op = OP_from_host, .type = value->type, .shape = value->shape, .recipe.seed = (uint64_t)x};
    oracle_free_all();
    return input;
}

static bool is_plain_input(const statement *s) { return s->op == OP_from_host && s->recipe.flavor == ORACLE_GRID; }

static void simplify_tensors(shrinker *s) {
    for (variable x = s->best->count - 1; x > 0 && !is_late(s); x--) {
        const statement *maker = &s->best->at[x];
        for (int k = 0; gives_tensor(maker->op) && k < maker->count; k++) bypass(s, x, maker->in[k]);
        if (!gives_tensor(maker->op) || is_plain_input(maker) || !is_read(s->best, x)) continue;
        fresh_candidate(s)->at[x] = input_like(s->best, x);
        accept_if_failing(s);
    }
}

static bool replace_size(shrinker *s, int64_t from, int64_t to) {
    program *p = fresh_candidate(s);
    for (statement *each = p->at; each < p->at + p->count; each++) {
        for (int axis = 0; axis < each->shape.rank; axis++) {
            if (each->shape.dim[axis] == from) each->shape.dim[axis] = to;
        }
        if (each->recipe.bound == from) each->recipe.bound = to;
        if (each->n[0] == from) each->n[0] = to;
    }
    return accept_if_failing(s);
}

static void reduce_sizes(shrinker *s) {
    for (const statement *each = s->best->at; each < s->best->at + s->best->count; each++) {
        for (int axis = 0; axis < each->shape.rank; axis++) {
            int64_t size = each->shape.dim[axis];
            if (size > 2 && !replace_size(s, size, 2) && size > 4) replace_size(s, size, size / 2 + 1);
        }
    }
}

void shrink(program *p, failure_test *fails, void *data, time_t deadline) {
    static shrinker s;
    s = (shrinker){.best = p, .fails = fails, .data = data, .deadline = deadline};
    remove_rounds(&s);
    do {
        s.accepted = 0;
        remove_statements(&s);
        simplify_tensors(&s);
        remove_statements(&s);
        reduce_sizes(&s);
    } while (s.accepted > 0);
}
