// From GLSL to SPIR-V to a pipeline. The functions are te_device_ops.
#ifndef TE_BACKEND_VK_PIPELINE_H
#define TE_BACKEND_VK_PIPELINE_H

#include "backend_vk/gpu.h"

struct te_code {
    te_vk_retiree retiree;
    VkPipeline pipeline;
};

te_status te_vk_compile(te_device *device, const char *source, te_text *binary);
te_status te_vk_load(te_device *device, const te_kernel *kernel, te_variant variant, const te_text *binary,
                     te_code **out);
void te_vk_unload(te_device *device, te_code *code);
void te_vk_toolchain(te_device *device, te_text *out);

#endif
