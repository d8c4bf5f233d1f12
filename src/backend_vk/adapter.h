// Physical devices: what each offers, which to take, and opening it.
#ifndef TE_BACKEND_VK_ADAPTER_H
#define TE_BACKEND_VK_ADAPTER_H

#include "backend_vk/loader.h"
#include "backend_vk/skeleton.h"

// The `pNext` of its members mean nothing once it has been filled in.
typedef struct {
    VkPhysicalDevice handle;
    VkPhysicalDeviceProperties properties;
    VkPhysicalDeviceVulkan11Properties properties11;
    VkPhysicalDeviceVulkan12Properties properties12;
    VkPhysicalDeviceVulkan13Properties properties13;
    VkPhysicalDeviceFeatures features;
    VkPhysicalDeviceVulkan11Features features11;
    VkPhysicalDeviceVulkan12Features features12;
    VkPhysicalDeviceVulkan13Features features13;
    VkPhysicalDeviceMemoryProperties memory;
    int queue_family;   // -1 if none computes
    int timestamp_bits; // of that family; 0 if it has no clock
    te_vk_limits limits;
} te_vk_adapter;

// See te_vulkan_open for `selector`.
te_status te_vk_choose_adapter(const te_vk_api *api, const char *selector, te_vk_adapter *out);

te_status te_vk_create_device(const te_vk_api *api, const te_vk_adapter *adapter, VkDevice *out);
void te_vk_describe_adapter(const te_vk_adapter *adapter, te_text *out);

// Whether the device has several subgroup sizes, and lets a pipeline insist on one for any workgroup.
bool te_vk_can_pin_subgroups(const te_vk_adapter *adapter);

static inline bool te_vk_is_software(const te_vk_adapter *adapter) {
    return adapter->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
}

#endif
