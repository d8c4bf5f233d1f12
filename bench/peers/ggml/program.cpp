#include "program.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>

namespace {

constexpr size_t MOST_TENSORS = 4 * BENCH_MAX_ARRAYS;
constexpr int64_t MOST_QUEUED_STEPS = 64; // ggml keeps each step's commands until it is waited for

using HostArray = std::unique_ptr<void, decltype(&std::free)>;

ggml_context *new_context() {
    size_t bytes = MOST_TENSORS * ggml_tensor_overhead() + 3 * ggml_graph_overhead_custom(MOST_TENSORS, false);
    return ggml_init({bytes, nullptr, true});
}

ggml_cgraph *new_graph(ggml_context *context) { return ggml_new_graph_custom(context, MOST_TENSORS, false); }

// ggml's indices have 32 bits.
void fill_input(const bench_problem *problem, int number, void *data) {
    const bench_input &input = problem->inputs[number];
    const auto count = size_t(bench_count(input.shape));
    const HostArray values(bench_make_input(problem, number), std::free);
    if (input.type == TE_I64)
        std::copy_n(static_cast<int64_t *>(values.get()), count, static_cast<int32_t *>(data));
    else
        std::memcpy(data, values.get(), count * sizeof(float));
}

} // namespace

Program::Program(const bench_problem *problem, ggml_backend_t backend)
    : problem_(problem), backend_(backend), context_(new_context()), before_(new_graph(*this)), step_(new_graph(*this)),
      after_(new_graph(*this)) {}

ggml_tensor *Program::input(int number) {
    const bench_input &input = problem_->inputs[number];
    int64_t sizes[GGML_MAX_DIMS] = {1, 1, 1, 1};
    std::reverse_copy(input.shape.dim, input.shape.dim + input.shape.rank, sizes);
    ggml_tensor *tensor = ggml_new_tensor(*this, input.type == TE_I64 ? GGML_TYPE_I32 : GGML_TYPE_F32, 4, sizes);
    uploads_.push_back({tensor, [this, number](void *data) { fill_input(problem_, number, data); }});
    if (input.type == TE_F16) return beforehand(tensor, GGML_TYPE_F16);
    return input.type == TE_BF16 ? beforehand(tensor, GGML_TYPE_BF16) : tensor;
}

ggml_tensor *Program::constant(ggml_type type, int64_t columns, int64_t rows, std::function<void(void *data)> fill) {
    uploads_.push_back({ggml_new_tensor_2d(*this, type, columns, rows), std::move(fill)});
    return uploads_.back().tensor;
}

ggml_tensor *Program::beforehand(ggml_tensor *value, ggml_type type) {
    ggml_tensor *copy = ggml_new_tensor(*this, type, GGML_MAX_DIMS, value->ne);
    ggml_build_forward_expand(before_, ggml_cpy(*this, value, copy));
    return copy;
}

void Program::compute(ggml_tensor *value) { ggml_build_forward_expand(step_, value); }

void Program::output(ggml_tensor *value) {
    if (!ggml_is_contiguous(value)) {
        value = ggml_cont(*this, value);
        ggml_build_forward_expand(after_, value);
    }
    outputs_.push_back(value);
}

bool Program::is_supported(ggml_cgraph *graph) const {
    ggml_tensor **nodes = ggml_graph_nodes(graph);
    return std::all_of(nodes, nodes + ggml_graph_n_nodes(graph),
                       [this](ggml_tensor *node) { return ggml_backend_supports_op(backend_, node); });
}

bool Program::launch(ggml_cgraph *graph) const {
    return ggml_graph_n_nodes(graph) == 0 || ggml_backend_graph_compute(backend_, graph) == GGML_STATUS_SUCCESS;
}

const char *Program::check(int output) const {
    const ggml_tensor *tensor = outputs_[size_t(output)];
    if (ggml_nelements(tensor) != problem_->outputs[output].count) return "wrong result size";
    const HostArray data(bench_alloc(ggml_nbytes(tensor)), std::free);
    ggml_backend_tensor_get(tensor, data.get(), 0, ggml_nbytes(tensor));
    if (tensor->type != GGML_TYPE_I32) return bench_compare(problem_, output, data.get());
    const auto *indices = static_cast<int32_t *>(data.get());
    return bench_compare(problem_, output, std::vector<int64_t>(indices, indices + ggml_nelements(tensor)).data());
}

const char *Program::load() {
    if (!is_supported(before_) || !is_supported(step_) || !is_supported(after_)) return bench_unsupported;
    buffer_.reset(ggml_backend_alloc_ctx_tensors(*this, backend_));
    if (!buffer_) return "out of device memory";
    for (const auto &[tensor, fill] : uploads_) {
        const HostArray data(bench_alloc(ggml_nbytes(tensor)), std::free);
        fill(data.get());
        ggml_backend_tensor_set(tensor, data.get(), 0, ggml_nbytes(tensor));
    }
    const char *failure = launch(before_) && launch(step_) && launch(after_) ? nullptr : "a graph failed";
    for (int output = 0; output < problem_->output_count && !failure; output++) failure = check(output);
    return failure;
}

const char *Program::run(int64_t steps) {
    for (int64_t step = 1; step <= steps; step++) {
        if (ggml_backend_graph_compute_async(backend_, step_) != GGML_STATUS_SUCCESS) return "a graph failed";
        if (step == steps || step % MOST_QUEUED_STEPS == 0) ggml_backend_synchronize(backend_);
    }
    return nullptr;
}
