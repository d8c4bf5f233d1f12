#include "backend_vk/pipeline.h"

#include "backend_vk/repeat.h"

#include <glslang/Include/glslang_c_interface.h>
#include <glslang/Public/resource_limits_c.h>
#include <glslang/build_info.h>
#include <pthread.h>

static pthread_once_t glslang_once = PTHREAD_ONCE_INIT;

// Never ended, since other contexts, or the host program, may be using glslang.
static void start_glslang() { (void)glslang_initialize_process(); }

// SPIR-V's numbers. An instruction starts with its length in words and its opcode, 16 bits each.
enum { HEADER_WORDS = 5, OP_EXT_INST = 12, OP_DECORATE = 71, GLSL_FMA = 50, NO_CONTRACTION = 42 };

// Copies the module, and marks each fma as `precise`, which glslang does only for operators. A driver may otherwise
// regroup a chain of them, as Mesa does, which ruins the argument reduction of exp and sin.
static void append_with_precise_fma(te_text *binary, const uint32_t *words, size_t count) {
    size_t decorations = HEADER_WORDS;
    while (decorations < count && (uint16_t)words[decorations] != OP_DECORATE) decorations += words[decorations] >> 16;
    te_text_append(binary, words, decorations * sizeof *words);
    for (size_t at = decorations; at < count; at += words[at] >> 16) {
        if ((uint16_t)words[at] != OP_EXT_INST || words[at + 4] != GLSL_FMA) continue;
        const uint32_t mark[] = {3 << 16 | OP_DECORATE, words[at + 2], NO_CONTRACTION};
        te_text_append(binary, mark, sizeof mark);
    }
    te_text_append(binary, words + decorations, (count - decorations) * sizeof *words);
}

static te_status generate(glslang_shader_t *shader, int messages, te_text *binary) {
    glslang_program_t *program = glslang_program_create();
    glslang_program_add_shader(program, shader);
    te_status status;
    if (glslang_program_link(program, messages)) {
        glslang_program_SPIRV_generate(program, GLSLANG_STAGE_COMPUTE);
        append_with_precise_fma(binary, glslang_program_SPIRV_get_ptr(program),
                                glslang_program_SPIRV_get_size(program));
        status = te_text_status(binary);
    } else {
        status = te_fail(TE_ERR_COMPILE, "glslang cannot link a kernel: %s", glslang_program_get_info_log(program));
    }
    glslang_program_delete(program);
    return status;
}

static te_status compile(const char *source, te_text *binary) {
    pthread_once(&glslang_once, start_glslang);
    const glslang_input_t input = {.language = GLSLANG_SOURCE_GLSL,
                                   .stage = GLSLANG_STAGE_COMPUTE,
                                   .client = GLSLANG_CLIENT_VULKAN,
                                   .client_version = GLSLANG_TARGET_VULKAN_1_3,
                                   .target_language = GLSLANG_TARGET_SPV,
                                   .target_language_version = GLSLANG_TARGET_SPV_1_6,
                                   .code = source,
                                   .default_version = 460,
                                   .default_profile = GLSLANG_NO_PROFILE,
                                   .messages = GLSLANG_MSG_SPV_RULES_BIT | GLSLANG_MSG_VULKAN_RULES_BIT,
                                   .resource = glslang_default_resource()};
    glslang_shader_t *shader = glslang_shader_create(&input);
    te_status status;
    if (glslang_shader_preprocess(shader, &input) && glslang_shader_parse(shader, &input))
        status = generate(shader, (int)input.messages, binary);
    else
        status = te_fail(TE_ERR_COMPILE, "glslang rejects a kernel: %s", glslang_shader_get_info_log(shader));
    glslang_shader_delete(shader);
    return status;
}

te_status te_vk_compile(te_device *, const char *source, te_text *binary) {
    TE_TRY(te_vk_check_process());
    te_text repeated = {};
    te_vk_repeat(source, &repeated);
    te_status status = te_text_status(&repeated);
    if (status == TE_OK) status = compile(te_text_string(&repeated), binary);
    te_text_free(&repeated);
    return status;
}

void te_vk_toolchain(te_device *, te_text *out) {
    te_text_print(out, "glslang %d.%d.%d, SPIR-V 1.6 with precise fma", GLSLANG_VERSION_MAJOR, GLSLANG_VERSION_MINOR,
                  GLSLANG_VERSION_PATCH);
}

static VkResult create_pipeline(const te_vk_gpu *gpu, const te_vk_form *form, VkShaderModule module, VkPipeline *out) {
    VkComputePipelineCreateInfo info = {VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO, .layout = gpu->layout};
    info.stage =
        (VkPipelineShaderStageCreateInfo){VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                          .stage = VK_SHADER_STAGE_COMPUTE_BIT, .module = module, .pName = "main"};
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size = {
        VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
        .requiredSubgroupSize = (uint32_t)form->limits->subgroup_size};
    if (te_vk_uses_subgroups(form)) {
        info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
        if (te_vk_can_pin_subgroups(&gpu->adapter)) info.stage.pNext = &size;
    }
    return gpu->vk.CreateComputePipelines(gpu->device, VK_NULL_HANDLE, 1, &info, nullptr, out);
}

te_status te_vk_load(te_device *device, const te_kernel *kernel, te_variant variant, const te_text *binary,
                     te_code **out) {
    const te_vk_gpu *gpu = te_vk_gpu_of(device);
    TE_TRY(te_vk_check(gpu));
    te_code *code = te_malloc(sizeof *code);
    if (!code) return TE_ERR_MEMORY;
    VkShaderModuleCreateInfo info = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = binary->length,
                                     .pCode = (const void *)binary->data};
    VkShaderModule module;
    VkResult result = gpu->vk.CreateShaderModule(gpu->device, &info, nullptr, &module);
    if (result == VK_SUCCESS) {
        result = create_pipeline(gpu, &(te_vk_form){&gpu->adapter.limits, kernel, variant}, module, &code->pipeline);
        gpu->vk.DestroyShaderModule(gpu->device, module, nullptr);
    }
    if (result == VK_SUCCESS) {
        *out = code;
        return TE_OK;
    }
    free(code);
    te_status status = te_vk_status(result, "the driver compiled a kernel");
    return status == TE_ERR_MEMORY ? status : te_fail(TE_ERR_COMPILE, "%s", te_last_error());
}

static void destroy_code(te_vk_gpu *gpu, te_vk_retiree *code) {
    if (!te_vk_is_forked()) gpu->vk.DestroyPipeline(gpu->device, ((te_code *)code)->pipeline, nullptr);
    free(code);
}

void te_vk_unload(te_device *device, te_code *code) {
    TE_DEFAULT_FLOAT_ENVIRONMENT;
    te_vk_retire(te_vk_gpu_of(device), &code->retiree, destroy_code);
}
