// ggml on Vulkan. It chooses its precision once for a process, so one serves the f32 problems and another the 16-bit.
#include "program.h"

#include <cstdlib>
#include <ggml-vulkan.h>
#include <optional>
#include <string>

namespace {

bool serves_f32;
ggml_backend_t backend;
std::optional<Program> program;

const char *load(const bench_problem *problem) {
    const te_dtype type = problem->outputs[0].type;
    const bool is_narrow = type == TE_F16 || type == TE_BF16;
    if (type == TE_F64 || is_narrow == serves_f32) return bench_unsupported;
    return build_formula(program.emplace(problem, backend)) ? program->load() : bench_unsupported;
}

const char *run(int64_t steps) { return program ? program->run(steps) : "nothing is loaded"; }

void unload() { program.reset(); }

// Otherwise products round their f32 operands to f16, or to 8 bits beside quantized weights.
void demand_true_f32() {
    for (const char *name :
         {"GGML_VK_DISABLE_COOPMAT", "GGML_VK_DISABLE_COOPMAT2", "GGML_VK_DISABLE_F16", "GGML_VK_DISABLE_MMVQ"})
        setenv(name, "1", 1);
}

} // namespace

int main(int argc, char **argv) {
    const std::string precision = argc == 2 ? argv[1] : "";
    if (precision != "f32" && precision != "16-bit") {
        fputs("usage: te-bench-ggml f32|16-bit\nAnswers compare.py on standard input.\n", stderr);
        return 2;
    }
    serves_f32 = precision == "f32";
    if (serves_f32) demand_true_f32();
    if (ggml_backend_vk_get_device_count() == 0) {
        fputs("ggml finds no GPU; GGML_VK_VISIBLE_DEVICES=0 makes it take the first device of any kind\n", stderr);
        return EXIT_FAILURE;
    }
    const ggml_backend_ptr owner(backend = ggml_backend_vk_init(0));
    const std::string device = ggml_backend_dev_description(ggml_backend_get_device(backend));
    const std::string description = std::string("ggml ") + ggml_version() + " on Vulkan, " + device + ", " + precision;
    const bench_subject subject = {load, run, unload, nullptr};
    bench_serve(&subject, description.c_str());
    return EXIT_SUCCESS;
}
