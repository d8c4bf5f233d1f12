#include "execute.h"

#include "model.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <tensorexpr/tensorexpr.h>

typedef struct {
    te_context *ctx;
    outcome *result;
    model model;
    te_tensor *tensors[MAX_STATEMENTS];
    te_plan *plans[MAX_STATEMENTS];
    char *memory[MAX_STATEMENTS];
} machine;

[[gnu::format(printf, 3, 4)]] static void fail(machine *m, verdict why, const char *format, ...) {
    if (m->result->verdict != PASSED) return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(m->result->message, sizeof m->result->message, format, arguments);
    va_end(arguments);
    m->result->verdict = why;
}

static void expect_ok(machine *m, te_status status) {
    if (status != TE_OK) fail(m, WRONG_STATUS, "%s", te_last_error());
}

static void expect_success(machine *m, te_status status, bool succeeds) {
    if (succeeds)
        expect_ok(m, status);
    else if (status == TE_OK)
        fail(m, WRONG_STATUS, "it should have failed");
}

// An index out of range is reported only if a kernel came to use it, so the model can say no more than "may".
static bool is_index_fault(const machine *m, te_status status) {
    return status == TE_ERR_ARGUMENT && m->model.may_fault && strstr(te_last_error(), "range");
}

static const void *read_back(machine *m, te_tensor *t, oracle_ref like) {
    void *data = oracle_to_host(like);
    memset(data, 0xa5, oracle_bytes(like));
    te_status status = te_read(t, data, oracle_bytes(like));
    if (!is_index_fault(m, status)) expect_ok(m, status);
    return data;
}

// Random values depend on seed and position alone, so a flat draw that is fused with nothing stands for any other.
static const void *draw(void *data, opcode op, te_dtype type, int64_t count, int64_t seed) {
    machine *m = data;
    te_tensor *flat = (op == OP_uniform ? te_uniform : te_normal)(m->ctx, type, TE_SHAPE(count), te_arg_int(seed));
    return read_back(m, flat, oracle_zeros(type, TE_SHAPE(count)));
}

static te_arg argument(const machine *m, operand x) {
    return is_number(x) ? x.number : te_arg_tensor(m->tensors[x.tensor]);
}

#define T0 m->tensors[s->in[0].tensor]
#define T1 m->tensors[s->in[1].tensor]
#define T2 m->tensors[s->in[2].tensor]
#define A0 argument(m, s->in[0])
#define A1 argument(m, s->in[1])
#define A2 argument(m, s->in[2])
#define PARTS (size_t)s->count, ((te_tensor *[]){T0, T1, T2, m->tensors[s->in[3].tensor]})
#define CTX m->ctx,
#include "fields.h"

static te_tensor *wrap(machine *m, const statement *s, te_dtype type) {
    char *first = m->memory[s->in[0].tensor] + (size_t)N0 * oracle_type_size(type);
    if (s->op == OP_wrap_strided) return te_wrap_strided(m->ctx, type, SHAPE, s->strides, first);
    return s->op == OP_wrap ? te_wrap(m->ctx, type, SHAPE, first) : te_wrap_const(m->ctx, type, SHAPE, first);
}

static te_tensor *derivative(te_tensor *loss, te_tensor *input, te_tensor *direction) {
    te_tensor *gradient = nullptr;
    te_grad(loss, 1, &input, &gradient);
    return te_sum(te_mul(gradient, direction), TE_ALL);
}

static te_tensor *build(machine *m, const statement *s, oracle_ref expected) {
    te_tensor *indices = nullptr;
    switch (s->op) {
// NOLINTBEGIN(bugprone-macro-parentheses): `arguments` brings its own.
#define CALL(name, arguments)                                                                                          \
    case OP_##name: return (te_##name)arguments;
        // NOLINTEND(bugprone-macro-parentheses)
        CALLS
    case OP_topk_indices: te_topk(T0, N0, AXIS, &indices); return indices;
    case OP_from_host: return te_from_host(m->ctx, TYPE, SHAPE, oracle_to_host(expected));
    case OP_copy_to: return te_copy_to(m->ctx, T0);
    case OP_uniform: return te_uniform(m->ctx, TYPE, SHAPE, A0);
    case OP_normal: return te_normal(m->ctx, TYPE, SHAPE, A0);
    case OP_derivative: return derivative(T0, T1, T2);
    case OP_scope_return: return te_scope_return(m->ctx, T0);
    default: return wrap(m, s, expected->type);
    }
}

static void define(machine *m, const statement *s, variable x) {
    oracle_ref expected = m->model.variables[x].value;
    te_tensor *t = m->tensors[x] = build(m, s, expected);
    expect_ok(m, te_check(t));
    if (te_dtype_of(t) != expected->type) fail(m, WRONG_TYPE, "the type is not %s", oracle_type_name(expected->type));
    if (!oracle_same_shape(te_shape_of(t), expected->shape)) fail(m, WRONG_TYPE, "the shape is wrong");
}

static void check(machine *m, variable x) {
    model_variable expected = m->model.variables[x];
    const void *data = expected.is_memory ? m->memory[x] : read_back(m, m->tensors[x], expected.value);
    const char *mismatch = oracle_compare(expected.value, data, &m->result->tally);
    if (mismatch) fail(m, WRONG_VALUE, "%s", mismatch);
}

static void write_sample(machine *m, const statement *s) {
    oracle_ref written = m->model.variables[s->in[0].tensor].value;
    expect_ok(m, te_write(T0, oracle_to_host(written), oracle_bytes(written)));
}

static void check_idle(machine *m) {
    te_status status = te_sync(m->ctx);
    if (!is_index_fault(m, status)) expect_ok(m, status);
    int64_t tensors = te_stat(m->ctx, TE_STAT_TENSORS_LIVE);
    int64_t bytes = te_stat(m->ctx, TE_STAT_BYTES_LIVE);
    if (tensors || bytes) fail(m, LEAKED, "%" PRId64 " tensors and %" PRId64 " bytes are live", tensors, bytes);
}

static void run_statement(machine *m, const statement *s, variable position) {
    bool is_sound = m->model.depth == 0 || !m->model.frames[m->model.depth - 1].has_failed;
    if (s->op == OP_check_idle) check_idle(m);
    if (!model_step(&m->model, s, position)) abort();
    if (gives_tensor(s->op)) define(m, s, position);
    switch (s->op) {
    case OP_memory: m->memory[position] = oracle_to_host(m->model.variables[position].value); break;
    case OP_assign: expect_ok(m, te_assign(T0, A1)); break;
    case OP_write: write_sample(m, s); break;
    case OP_bad_assign: expect_success(m, te_assign(T0, te_flip(T0, TE_MAX_RANK)), false); break;
    case OP_scope_begin: expect_ok(m, te_scope_begin(m->ctx)); break;
    case OP_scope_end: expect_ok(m, te_scope_end(m->ctx)); break;
    case OP_record: expect_ok(m, te_record(m->ctx)); break;
    case OP_commit: expect_success(m, te_commit(m->ctx), is_sound); break;
    case OP_discard: expect_ok(m, te_discard(m->ctx)); break;
    case OP_compile: expect_ok(m, (m->plans[position] = te_compile(m->ctx)) ? TE_OK : TE_ERR_STATE); break;
    case OP_run: expect_ok(m, te_run(m->plans[s->in[0].tensor])); break;
    case OP_plan_free: te_plan_free(m->plans[s->in[0].tensor]); break;
    case OP_keep: te_keep(T0); break;
    case OP_release: te_release(T0); break;
    case OP_eval: expect_ok(m, s->count == 1 ? te_eval(T0) : te_eval_many(PARTS)); break;
    case OP_set_fusion: expect_ok(m, te_set(m->ctx, TE_OPT_FUSION, N0)); break;
    case OP_check: check(m, s->in[0].tensor); break;
    default: break;
    }
}

verdict execute(const program *p, te_context *ctx, outcome *result) {
    static machine m;
    m = (machine){.ctx = ctx, .result = result, .model = {.draw = draw, .draw_data = &m}};
    result->verdict = PASSED;
    for (int i = 0; i < p->count && result->verdict == PASSED; i++) {
        result->statement = i;
        run_statement(&m, &p->at[i], i);
    }
    return result->verdict;
}
