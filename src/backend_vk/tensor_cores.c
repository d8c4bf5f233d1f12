#include "backend_vk/tensor_cores.h"

#include "base/alloc.h"

#include <glslang/build_info.h>
#include <string.h>

static bool has_any_matrices(const te_vk_limits *limits) {
    for (int type = 0; type < TE_DTYPE_COUNT; type++)
        if (limits->matrices[type].side) return true;
    return false;
}

void te_vk_describe_tensor_cores(const te_vk_limits *limits, te_text *out) {
    if (!has_any_matrices(limits)) {
        te_text_print(out, ", no tensor cores (%s)", limits->why_no_matrices);
        return;
    }
    te_text_print(out, ", tensor cores for");
    for (int type = 0; type < TE_DTYPE_COUNT; type++)
        if (limits->matrices[type].side) te_text_print(out, " %s", te_dtype_name((te_dtype)type));
}

#if defined(VK_KHR_cooperative_matrix) && GLSLANG_VERSION_MAJOR >= 13

#if defined(VK_KHR_shader_bfloat16) && GLSLANG_VERSION_MAJOR >= 16
#define KNOWS_BF16
#endif

enum { MAX_SHAPES = 128 };

static te_status has_extension(const te_vk_api *api, VkPhysicalDevice handle, const char *name, bool *out) {
    uint32_t count = 0;
    TE_TRY(
        te_vk_status(api->EnumerateDeviceExtensionProperties(handle, nullptr, &count, nullptr), "listing extensions"));
    VkExtensionProperties *extensions = te_calloc(count + 1, sizeof *extensions);
    if (!extensions) return TE_ERR_MEMORY;
    VkResult result = api->EnumerateDeviceExtensionProperties(handle, nullptr, &count, extensions);
    *out = false;
    for (uint32_t i = 0; i < count; i++) *out = *out || strcmp(extensions[i].extensionName, name) == 0;
    free(extensions);
    return te_vk_status(result, "listing extensions");
}

// Leaves `features` as it is if the device lacks the extension.
static te_status read_features(const te_vk_api *api, VkPhysicalDevice handle, const char *extension, void *features) {
    bool present;
    TE_TRY(has_extension(api, handle, extension, &present));
    VkPhysicalDeviceFeatures2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = features};
    if (present) api->GetPhysicalDeviceFeatures2(handle, &all);
    return TE_OK;
}

// The operands' type, or -1 if the shape is of no use. The tilings divide evenly among square matrices of 8 or 16.
static int type_of_shape(const te_vk_adapter *adapter, const VkCooperativeMatrixPropertiesKHR *shape) {
    if (shape->scope != VK_SCOPE_SUBGROUP_KHR || shape->saturatingAccumulation || shape->AType != shape->BType ||
        shape->CType != shape->ResultType || shape->MSize != shape->NSize ||
        (shape->MSize != 8 && shape->MSize != 16) || (shape->KSize != 8 && shape->KSize != 16 && shape->KSize != 32))
        return -1;
    int type = -1;
    if (shape->CType == VK_COMPONENT_TYPE_FLOAT32_KHR) {
        if (shape->AType == VK_COMPONENT_TYPE_FLOAT16_KHR && adapter->features12.shaderFloat16) type = TE_F16;
#ifdef KNOWS_BF16
        if (shape->AType == VK_COMPONENT_TYPE_BFLOAT16_KHR) type = TE_BF16;
#endif
    } else if (adapter->features12.shaderInt8) {
        if (shape->AType == VK_COMPONENT_TYPE_SINT8_KHR && shape->CType == VK_COMPONENT_TYPE_SINT32_KHR) type = TE_I8;
        if (shape->AType == VK_COMPONENT_TYPE_UINT8_KHR && shape->CType == VK_COMPONENT_TYPE_UINT32_KHR) type = TE_U8;
    }
    if (type < 0) return -1;
    // A line of a matrix is whole vectors, and a matrix gives each invocation at least one, but not too many.
    uint32_t size = (uint32_t)te_dtype_size((te_dtype)type), line = shape->KSize * size;
    bool fits = line >= 16 && line <= 32 && shape->MSize * size >= 16 &&
                shape->MSize * line >= 8 * adapter->properties11.subgroupSize &&
                adapter->properties11.subgroupSize >= 8;
    return fits ? type : -1;
}

static te_status find_shapes(const te_vk_api *api, te_vk_adapter *adapter) {
    PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR list =
        (PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR)api->GetInstanceProcAddr(
            api->instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
    VkCooperativeMatrixPropertiesKHR shapes[MAX_SHAPES];
    for (int i = 0; i < MAX_SHAPES; i++)
        shapes[i] = (VkCooperativeMatrixPropertiesKHR){.sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR};
    uint32_t count = list ? MAX_SHAPES : 0;
    VkResult result = list ? list(adapter->handle, &count, shapes) : VK_SUCCESS;
    if (result != VK_INCOMPLETE) TE_TRY(te_vk_status(result, "listing matrix shapes"));
    for (uint32_t i = 0; i < count; i++) {
        int type = type_of_shape(adapter, &shapes[i]);
        if (type < 0) continue;
        te_vk_matrix_shape *best = &adapter->limits.matrices[type],
                           shape = {(int)shapes[i].MSize, (int)shapes[i].KSize};
        if (shape.side * shape.depth > best->side * best->depth) *best = shape;
    }
    return TE_OK;
}

te_status te_vk_find_tensor_cores(const te_vk_api *api, te_vk_adapter *adapter) {
    VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
    TE_TRY(read_features(api, adapter->handle, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME, &matrices));
    adapter->limits.why_no_matrices = "the device lacks " VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME;
    if (!matrices.cooperativeMatrix) return TE_OK;
    adapter->limits.why_no_matrices = "the device's subgroup size cannot be fixed";
    if (adapter->properties13.minSubgroupSize < adapter->properties13.maxSubgroupSize &&
        !te_vk_can_pin_subgroups(adapter))
        return TE_OK;
    adapter->limits.why_no_matrices = "the device and glslang have no matrix shape for the type";
    TE_TRY(find_shapes(api, adapter));
#ifdef KNOWS_BF16
    VkPhysicalDeviceShaderBfloat16FeaturesKHR bfloat16 = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_BFLOAT16_FEATURES_KHR};
    TE_TRY(read_features(api, adapter->handle, VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME, &bfloat16));
    if (!bfloat16.shaderBFloat16CooperativeMatrix) adapter->limits.matrices[TE_BF16] = (te_vk_matrix_shape){};
#endif
    return TE_OK;
}

void te_vk_request_tensor_cores(const te_vk_adapter *adapter, te_vk_tensor_core_request *request,
                                VkDeviceCreateInfo *info) {
    if (!has_any_matrices(&adapter->limits)) return;
    info->ppEnabledExtensionNames = request->extensions;
    request->extensions[info->enabledExtensionCount++] = VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME;
    request->matrices = (VkPhysicalDeviceCooperativeMatrixFeaturesKHR){
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR, (void *)info->pNext,
        .cooperativeMatrix = true};
    info->pNext = &request->matrices;
#ifdef KNOWS_BF16
    if (!adapter->limits.matrices[TE_BF16].side) return;
    request->extensions[info->enabledExtensionCount++] = VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME;
    request->bfloat16 = (VkPhysicalDeviceShaderBfloat16FeaturesKHR){
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_BFLOAT16_FEATURES_KHR, (void *)info->pNext, .shaderBFloat16Type = true,
        .shaderBFloat16CooperativeMatrix = true};
    info->pNext = &request->bfloat16;
#endif
}

#else

te_status te_vk_find_tensor_cores(const te_vk_api *, te_vk_adapter *adapter) {
    adapter->limits.why_no_matrices = "built with a glslang before 13 or Vulkan headers before 1.3.255";
    return TE_OK;
}

void te_vk_request_tensor_cores(const te_vk_adapter *, te_vk_tensor_core_request *, VkDeviceCreateInfo *) {}

#endif
