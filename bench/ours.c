#include "ours.h"

#include <stdlib.h>

static const bench_problem *problem;
static bench_operands operands;

static const char *failure_of(te_status status) {
    static char message[1024];
    if (status == TE_OK) return nullptr;
    if (status == TE_ERR_UNSUPPORTED) return bench_unsupported;
    snprintf(message, sizeof message, "%s", te_last_error());
    return message;
}

static te_status make_input(int input) {
    const bench_input *in = &problem->inputs[input];
    void *data = bench_make_input(problem, input);
    if (in->on_host) {
        operands.host[input] = data;
        return TE_OK;
    }
    te_scope_begin(operands.ctx);
    te_dtype host_type = bench_host_type(in->type);
    te_tensor *tensor = te_from_host(operands.ctx, host_type, in->shape, data);
    operands.in[input] = te_keep(host_type == in->type ? tensor : te_cast(tensor, in->type));
    te_status status = te_eval(operands.in[input]);
    te_scope_end(operands.ctx);
    free(data);
    return status;
}

static const char *check_output(int output, te_tensor *tensor) {
    const bench_output *out = &problem->outputs[output];
    if (te_dtype_of(tensor) != out->type) return "wrong result type";
    te_dtype host_type = bench_host_type(out->type);
    size_t bytes = (size_t)out->count * bench_type_size(host_type);
    void *data = bench_alloc(bytes);
    const char *failure =
        failure_of(te_read(host_type == out->type ? tensor : te_cast(tensor, host_type), data, bytes));
    if (!failure) failure = bench_compare(problem, output, data);
    free(data);
    return failure;
}

// Runs a step inside a scope that the caller has opened. `result` receives the value of an expression.
static te_status step(te_tensor **result) {
    if (problem->workload->statements) return problem->workload->statements(problem, &operands);
    *result = problem->workload->expression(operands.in);
    return te_eval(*result);
}

static const char *check_first_step() {
    te_tensor *result = nullptr;
    te_scope_begin(operands.ctx);
    const char *failure = failure_of(step(&result));
    for (int output = 0; output < problem->output_count && !failure; output++) {
        int input = problem->outputs[output].input;
        if (input >= 0 && operands.host[input])
            failure = bench_compare(problem, output, operands.host[input]);
        else
            failure = check_output(output, input >= 0 ? operands.in[input] : result);
    }
    if (!failure && problem->workload->verify) failure = problem->workload->verify(problem, &operands);
    te_scope_end(operands.ctx);
    return failure;
}

static const char *load(const bench_problem *p) {
    problem = p;
    te_status status = TE_OK;
    for (int input = 0; input < p->input_count && status == TE_OK; input++) status = make_input(input);
    return status == TE_OK ? check_first_step() : failure_of(status);
}

static const char *run(int64_t steps) {
    te_status status = TE_OK;
    for (int64_t i = 0; i < steps && status == TE_OK; i++) {
        te_tensor *result = nullptr;
        te_scope_begin(operands.ctx);
        status = step(&result);
        te_scope_end(operands.ctx);
    }
    return failure_of(status == TE_OK ? te_sync(operands.ctx) : status);
}

static void unload() {
    if (operands.plan) te_plan_free(operands.plan);
    te_optimizer_free(operands.optimizer);
    for (int input = 0; input < BENCH_MAX_ARRAYS; input++) {
        if (operands.in[input]) te_release(operands.in[input]);
        free(operands.host[input]);
    }
    operands = (bench_operands){.ctx = operands.ctx};
}

static int64_t peak_bytes() { return te_stat(operands.ctx, TE_STAT_BYTES_PEAK); }

const bench_subject *bench_ours(te_context *ctx) {
    static const bench_subject subject = {load, run, unload, peak_bytes};
    operands.ctx = ctx;
    return &subject;
}
