// Tensor cores, through VK_KHR_cooperative_matrix. They need a device, Vulkan headers and a glslang that all know them.
#ifndef TE_BACKEND_VK_TENSOR_CORES_H
#define TE_BACKEND_VK_TENSOR_CORES_H

#include "backend_vk/adapter.h"

// What a VkDeviceCreateInfo points to.
typedef struct {
    const char *extensions[2];
#ifdef VK_KHR_cooperative_matrix
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices;
#endif
#ifdef VK_KHR_shader_bfloat16
    VkPhysicalDeviceShaderBfloat16FeaturesKHR bfloat16;
#endif
} te_vk_tensor_core_request;

// Fills in `matrices` and `why_no_matrices` of the adapter's limits.
te_status te_vk_find_tensor_cores(const te_vk_api *api, te_vk_adapter *adapter);

// Adds to `info` the extensions and features that those matrices need.
void te_vk_request_tensor_cores(const te_vk_adapter *adapter, te_vk_tensor_core_request *request,
                                VkDeviceCreateInfo *info);

void te_vk_describe_tensor_cores(const te_vk_limits *limits, te_text *out);

#endif
