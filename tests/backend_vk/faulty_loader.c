#include "faulty_loader.h"

#include <dlfcn.h>
#include <fenv.h>
#include <string.h>
#include <vulkan/vulkan_core.h>

loader_switches loader;

static PFN_vkGetDeviceProcAddr real_vkGetDeviceProcAddr;
static PFN_vkGetPhysicalDeviceFeatures2 real_vkGetPhysicalDeviceFeatures2;
static PFN_vkAllocateMemory real_vkAllocateMemory;
static PFN_vkQueueSubmit real_vkQueueSubmit;

#define REPLACE(function, replacement)                                                                                 \
    if (found && strcmp(name, #function) == 0) {                                                                       \
        real_##function = (PFN_##function)found;                                                                       \
        return (PFN_vkVoidFunction)(replacement);                                                                      \
    }

static void compute() {
    if (loader.raises_exceptions) feraiseexcept(FE_INEXACT | FE_INVALID);
}

static void get_features(VkPhysicalDevice device, VkPhysicalDeviceFeatures2 *out) {
    compute();
    real_vkGetPhysicalDeviceFeatures2(device, out);
    if (loader.lacks_int64) out->features.shaderInt64 = VK_FALSE;
    if (loader.lacks_f64) out->features.shaderFloat64 = VK_FALSE;
}

static VkResult allocate(VkDevice device, const VkMemoryAllocateInfo *info, const VkAllocationCallbacks *callbacks,
                         VkDeviceMemory *out) {
    compute();
    loader.allocations++;
    return loader.out_of_memory ? VK_ERROR_OUT_OF_DEVICE_MEMORY : real_vkAllocateMemory(device, info, callbacks, out);
}

static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo *submissions, VkFence fence) {
    compute();
    loader.submissions++;
    return loader.device_lost ? VK_ERROR_DEVICE_LOST : real_vkQueueSubmit(queue, count, submissions, fence);
}

// clang-format off
#define COMPUTING(X) \
    X(VkResult, vkQueueWaitIdle, (VkQueue a), (a)) \
    X(VkResult, vkBeginCommandBuffer, (VkCommandBuffer a, const VkCommandBufferBeginInfo *b), (a, b)) \
    X(VkResult, vkGetSemaphoreCounterValue, (VkDevice a, VkSemaphore b, uint64_t *c), (a, b, c)) \
    X(void, vkFreeMemory, (VkDevice a, VkDeviceMemory b, const VkAllocationCallbacks *c), (a, b, c)) \
    X(void, vkDestroyPipeline, (VkDevice a, VkPipeline b, const VkAllocationCallbacks *c), (a, b, c))
// clang-format on

#define DEFINE(type, function, parameters, arguments)                                                                  \
    static PFN_##function real_##function;                                                                             \
    static type computing_##function parameters {                                                                      \
        compute();                                                                                                     \
        return real_##function arguments;                                                                              \
    }
COMPUTING(DEFINE)

static PFN_vkVoidFunction find_for_device(VkDevice device, const char *name) {
    PFN_vkVoidFunction found = real_vkGetDeviceProcAddr(device, name);
    REPLACE(vkAllocateMemory, allocate)
    REPLACE(vkQueueSubmit, submit)
#define REPLACE_COMPUTING(type, function, ...) REPLACE(function, computing_##function)
    COMPUTING(REPLACE_COMPUTING)
    return found;
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name) { // NOLINT(readability-inconsistent-*)
    void *real = dlopen(REAL_LOADER, RTLD_NOW | RTLD_LOCAL);
    PFN_vkVoidFunction found = ((PFN_vkGetInstanceProcAddr)dlsym(real, "vkGetInstanceProcAddr"))(instance, name);
    REPLACE(vkGetDeviceProcAddr, find_for_device)
    REPLACE(vkGetPhysicalDeviceFeatures2, get_features)
    return found;
}
