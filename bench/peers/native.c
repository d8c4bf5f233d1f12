#include "peers/native.h"

#include "subject.h"

#include <stdlib.h>

static const bench_problem *problem;
static bench_kernel kernel;
static void *inputs[BENCH_MAX_ARRAYS], *result;

static const char *run(int64_t steps) {
    for (int64_t i = 0; i < steps; i++) kernel(problem, inputs, result);
    return nullptr;
}

static const char *load(const bench_problem *p) {
    const bench_output *first = &p->outputs[0];
    problem = p;
    kernel = bench_peer_kernel(bench_formula(p), p->inputs[0].type);
    if (!kernel) return bench_unsupported;
    for (int input = 0; input < p->input_count; input++) inputs[input] = bench_make_input(p, input);
    if (first->input < 0) result = bench_alloc((size_t)first->count * bench_type_size(first->type));
    const char *failure = run(1);
    for (int output = 0; output < p->output_count && !failure; output++)
        failure = bench_compare(p, output, result ? result : inputs[p->outputs[output].input]);
    return failure;
}

static void unload() {
    for (int input = 0; input < BENCH_MAX_ARRAYS; input++) {
        free(inputs[input]);
        inputs[input] = nullptr;
    }
    free(result);
    result = nullptr;
}

int main() {
    bench_serve(&(bench_subject){load, run, unload, nullptr}, bench_peer_description());
    return EXIT_SUCCESS;
}
