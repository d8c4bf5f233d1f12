// The Vulkan loader, which is opened on first use so that the library also runs where there is none.
#ifndef TE_BACKEND_VK_LOADER_H
#define TE_BACKEND_VK_LOADER_H

#include "base/error.h"
#include "base/float_state.h"

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

// clang-format off
#define TE_VK_INSTANCE_FUNCTIONS(X)                                                                                    \
    X(EnumeratePhysicalDevices) X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2)                         \
    X(GetPhysicalDeviceFeatures2) X(GetPhysicalDeviceMemoryProperties) X(GetPhysicalDeviceQueueFamilyProperties)       \
    X(EnumerateDeviceExtensionProperties) X(CreateDevice) X(GetDeviceProcAddr)

#define TE_VK_DEVICE_FUNCTIONS(X)                                                                                      \
    X(DestroyDevice) X(GetDeviceQueue) X(QueueSubmit) X(QueueWaitIdle) X(CreateSemaphore) X(DestroySemaphore)          \
    X(WaitSemaphores) X(GetSemaphoreCounterValue) X(CreateCommandPool) X(DestroyCommandPool)                           \
    X(AllocateCommandBuffers) X(FreeCommandBuffers) X(BeginCommandBuffer) X(EndCommandBuffer) X(CmdPipelineBarrier)    \
    X(CmdBindPipeline) X(CmdPushConstants) X(CmdDispatch) X(CmdCopyBuffer) X(CmdFillBuffer) X(CmdUpdateBuffer) X(CreateBuffer)            \
    X(DestroyBuffer) X(GetBufferMemoryRequirements) X(GetBufferDeviceAddress) X(AllocateMemory) X(FreeMemory)          \
    X(BindBufferMemory) X(MapMemory) X(CreateShaderModule) X(DestroyShaderModule) X(CreatePipelineLayout)              \
    X(DestroyPipelineLayout) X(CreateComputePipelines) X(DestroyPipeline) X(CreateQueryPool) X(DestroyQueryPool)       \
    X(CmdResetQueryPool) X(CmdWriteTimestamp) X(GetQueryPoolResults)
// clang-format on

// Drivers compute with floats, and their threads inherit the state. So every operation of the device that may reach
// these begins with TE_DEFAULT_FLOAT_ENVIRONMENT, but for loading code, which the cache does in it.
typedef struct {
    VkInstance instance;
    PFN_vkGetInstanceProcAddr GetInstanceProcAddr;
#define TE_VK_MEMBER(name) PFN_vk##name name;
    TE_VK_INSTANCE_FUNCTIONS(TE_VK_MEMBER)
    TE_VK_DEVICE_FUNCTIONS(TE_VK_MEMBER)
#undef TE_VK_MEMBER
} te_vk_api;

// Finds the process's instance and its functions; then those of a device.
te_status te_vk_open_instance(te_vk_api *api);
void te_vk_find_device_functions(te_vk_api *api, VkDevice device);

// Fails in a process that was forked after the loader had been opened. Its drivers have lost their threads, and must
// not be called at all.
te_status te_vk_check_process();
bool te_vk_is_forked();

// The status for a call's result, and on failure the last error. `doing` is like "allocating memory".
te_status te_vk_status(VkResult result, const char *doing);

#endif
