#include "backend_vk/adapter.h"

#include "backend_vk/tensor_cores.h"
#include "base/alloc.h"

#include <string.h>

enum { MAX_DEVICES = 64, MAX_FAMILIES = 16, LARGEST_GROUP = 1024 };

// A family that only computes submits sooner than a general one.
static void choose_queue_family(const te_vk_api *api, te_vk_adapter *adapter) {
    VkQueueFamilyProperties families[MAX_FAMILIES];
    uint32_t count = MAX_FAMILIES;
    api->GetPhysicalDeviceQueueFamilyProperties(adapter->handle, &count, families);
    int best = -1;
    for (int i = 0; i < (int)count; i++) {
        if (!(families[i].queueFlags & VK_QUEUE_COMPUTE_BIT)) continue;
        if (best < 0 || (families[best].queueFlags & ~families[i].queueFlags & VK_QUEUE_GRAPHICS_BIT)) best = i;
    }
    adapter->queue_family = best;
    adapter->timestamp_bits = best < 0 ? 0 : (int)families[best].timestampValidBits;
}

static int64_t largest_group(const te_vk_adapter *adapter) {
    const VkPhysicalDeviceLimits *limits = &adapter->properties.limits;
    int64_t most = te_min64(limits->maxComputeWorkGroupInvocations, limits->maxComputeWorkGroupSize[0]);
    return te_power_of_two(te_min64(most, LARGEST_GROUP) + 1) / 2;
}

bool te_vk_can_pin_subgroups(const te_vk_adapter *adapter) {
    const VkPhysicalDeviceVulkan13Properties *sizes = &adapter->properties13;
    return sizes->minSubgroupSize < sizes->maxSubgroupSize &&
           (sizes->requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) &&
           (int64_t)sizes->maxComputeWorkgroupSubgroups * adapter->properties11.subgroupSize >= largest_group(adapter);
}

static te_vk_limits limits_of(const te_vk_adapter *adapter) {
    const VkPhysicalDeviceVulkan12Properties *floats = &adapter->properties12;
    int64_t push_bytes = te_min64(adapter->properties.limits.maxPushConstantsSize, TE_VK_MAX_PUSH_BYTES);
    return (te_vk_limits){
        .push_words = (int)push_bytes / 8 - 1,
        .shared_bytes = (int)te_min64(adapter->properties.limits.maxComputeSharedMemorySize, INT32_MAX),
        .divides_exactly = te_vk_is_software(adapter),
        .compiles_slowly = te_vk_is_software(adapter),
        .largest_group = (int)largest_group(adapter),
        .subgroup_size = (int)(te_vk_can_pin_subgroups(adapter) ? adapter->properties11.subgroupSize
                                                                : adapter->properties13.minSubgroupSize),
        .rounds_to_f16 = floats->shaderRoundingModeRTEFloat16 && floats->shaderDenormPreserveFloat16 &&
                         floats->roundingModeIndependence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL &&
                         floats->denormBehaviorIndependence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL &&
                         floats->shaderSignedZeroInfNanPreserveFloat16,
        .keeps_special_f32 = floats->shaderSignedZeroInfNanPreserveFloat32,
        .keeps_special_f64 = floats->shaderSignedZeroInfNanPreserveFloat64};
}

static void inspect(const te_vk_api *api, VkPhysicalDevice handle, te_vk_adapter *out) {
    *out = (te_vk_adapter){
        .handle = handle,
        .properties11 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, .pNext = &out->properties12},
        // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it in
        .properties12 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES, .pNext = &out->properties13},
        .properties13 = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES},
        .features11 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, .pNext = &out->features12},
        .features12 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, .pNext = &out->features13},
        .features13 = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES}};
    api->GetPhysicalDeviceProperties(handle, &out->properties);
    if (out->properties.apiVersion < VK_API_VERSION_1_3) return;
    VkPhysicalDeviceProperties2 properties = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                              .pNext = &out->properties11};
    VkPhysicalDeviceFeatures2 features = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = &out->features11};
    api->GetPhysicalDeviceProperties2(handle, &properties);
    api->GetPhysicalDeviceFeatures2(handle, &features);
    api->GetPhysicalDeviceMemoryProperties(handle, &out->memory);
    out->features = features.features;
    choose_queue_family(api, out);
    out->limits = limits_of(out);
}

// Lists what the device lacks, and tells whether that is anything.
static bool list_lacks(const te_vk_adapter *adapter, te_text *out) {
    if (adapter->properties.apiVersion < VK_API_VERSION_1_3) {
        te_text_print(out, " lacks Vulkan 1.3");
        return true;
    }
    const struct {
        bool met;
        const char *name;
    } needs[] = {
        {adapter->queue_family >= 0, "a compute queue"},
        {adapter->features12.bufferDeviceAddress, "buffer device addresses"},
        {adapter->features12.timelineSemaphore, "timeline semaphores"},
        {adapter->features.shaderInt64, "64-bit integers"},
        {adapter->features12.storageBuffer8BitAccess, "8-bit storage"},
        {adapter->features11.storageBuffer16BitAccess, "16-bit storage"},
        {adapter->properties11.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT, "subgroup shuffles"},
        {adapter->limits.largest_group >= TE_VK_GROUP, "workgroups of 256"},
        {adapter->properties.limits.maxComputeSharedMemorySize >= TE_VK_SHARED_BYTES, "32 KiB of shared memory"}};
    bool any = false;
    for (size_t i = 0; i < TE_COUNT_OF(needs); i++) {
        if (needs[i].met) continue;
        te_text_print(out, "%s %s", any ? "," : " lacks", needs[i].name);
        any = true;
    }
    return any;
}

static const struct {
    const char *name;
    int rank;
} kinds[] = {[VK_PHYSICAL_DEVICE_TYPE_OTHER] = {"other device", 2},
             [VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU] = {"integrated GPU", 4},
             [VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU] = {"discrete GPU", 5},
             [VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU] = {"virtual GPU", 3},
             [VK_PHYSICAL_DEVICE_TYPE_CPU] = {"software device", 1}};

static size_t kind_of(const te_vk_adapter *adapter) {
    size_t kind = adapter->properties.deviceType;
    return kind < TE_COUNT_OF(kinds) ? kind : VK_PHYSICAL_DEVICE_TYPE_OTHER;
}

static bool is_selected(const char *selector, uint32_t index, const char *name) {
    if (!selector || !*selector) return true;
    if (selector[strspn(selector, "0123456789")] == '\0') return strtoull(selector, nullptr, 10) == index;
    return strcasestr(name, selector) != nullptr;
}

te_status te_vk_choose_adapter(const te_vk_api *api, const char *selector, te_vk_adapter *out) {
    VkPhysicalDevice handles[MAX_DEVICES];
    uint32_t count = MAX_DEVICES;
    VkResult result = api->EnumeratePhysicalDevices(api->instance, &count, handles);
    if (result != VK_INCOMPLETE) TE_TRY(te_vk_status(result, "listing devices"));
    if (count == 0) return te_fail(TE_ERR_DEVICE, "there is no Vulkan device");

    te_text list = {};
    int best = 0;
    bool any_selected = false;
    for (uint32_t i = 0; i < count; i++) {
        te_vk_adapter adapter;
        inspect(api, handles[i], &adapter);
        te_text_print(&list, "%s%u: %s", i ? "; " : "", i, adapter.properties.deviceName);
        bool lacks = list_lacks(&adapter, &list), selected = is_selected(selector, i, adapter.properties.deviceName);
        any_selected = any_selected || selected;
        if (lacks || !selected || kinds[kind_of(&adapter)].rank <= best) continue;
        best = kinds[kind_of(&adapter)].rank;
        *out = adapter;
    }
    if (!any_selected)
        te_error_set(TE_ERR_DEVICE, "no Vulkan device matches \"%s\" (%s)", selector, te_text_string(&list));
    else if (!best)
        te_error_set(TE_ERR_DEVICE, "no suitable Vulkan device (%s)", te_text_string(&list));
    te_text_free(&list);
    return best ? te_vk_find_tensor_cores(api, out) : TE_ERR_DEVICE;
}

te_status te_vk_create_device(const te_vk_api *api, const te_vk_adapter *adapter, VkDevice *out) {
    VkPhysicalDeviceVulkan13Features features13 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
                                                   .subgroupSizeControl = true, .computeFullSubgroups = true,
                                                   .shaderIntegerDotProduct = true, .maintenance4 = true};
    VkPhysicalDeviceVulkan12Features features12 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                                   &features13,
                                                   .storageBuffer8BitAccess = true,
                                                   .shaderFloat16 = adapter->features12.shaderFloat16,
                                                   .shaderInt8 = adapter->features12.shaderInt8,
                                                   .timelineSemaphore = true,
                                                   .vulkanMemoryModel = adapter->features12.vulkanMemoryModel,
                                                   .bufferDeviceAddress = true};
    VkPhysicalDeviceVulkan11Features features11 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, &features12,
                                                   .storageBuffer16BitAccess = true};
    VkPhysicalDeviceFeatures features = {.shaderFloat64 = adapter->features.shaderFloat64,
                                         .shaderInt64 = true,
                                         .shaderInt16 = adapter->features.shaderInt16};
    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                     .queueFamilyIndex = (uint32_t)adapter->queue_family, .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &features11, .queueCreateInfoCount = 1,
                               .pQueueCreateInfos = &queue, .pEnabledFeatures = &features};
    te_vk_tensor_core_request request;
    te_vk_request_tensor_cores(adapter, &request, &info);
    VkDevice device;
    TE_TRY(te_vk_status(api->CreateDevice(adapter->handle, &info, nullptr, &device), "opening the device"));
    *out = device;
    return TE_OK;
}

void te_vk_describe_adapter(const te_vk_adapter *adapter, te_text *out) {
    uint32_t version = adapter->properties.apiVersion;
    te_text_print(out, "vulkan: %s, %s, Vulkan %u.%u, driver %s %s, subgroups of %u", adapter->properties.deviceName,
                  kinds[kind_of(adapter)].name, VK_API_VERSION_MAJOR(version), VK_API_VERSION_MINOR(version),
                  adapter->properties12.driverName, adapter->properties12.driverInfo,
                  adapter->properties11.subgroupSize);
    if (!adapter->features.shaderFloat64) te_text_print(out, ", no f64");
    te_vk_describe_tensor_cores(&adapter->limits, out);
}
