// A Vulkan driver that runs out of memory.
#include "backend_vk/loader.h"
#include "faults/step.h"
#include "support/test.h"

static te_vk_api real;

static VkResult allocate_memory(VkDevice device, const VkMemoryAllocateInfo *info,
                                const VkAllocationCallbacks *callbacks, VkDeviceMemory *memory) {
    return strikes(DRIVER_MEMORY) ? VK_ERROR_OUT_OF_DEVICE_MEMORY
                                  : real.AllocateMemory(device, info, callbacks, memory);
}

static VkResult create_buffer(VkDevice device, const VkBufferCreateInfo *info, const VkAllocationCallbacks *callbacks,
                              VkBuffer *buffer) {
    return strikes(DRIVER_MEMORY) ? VK_ERROR_OUT_OF_HOST_MEMORY : real.CreateBuffer(device, info, callbacks, buffer);
}

static VkResult allocate_commands(VkDevice device, const VkCommandBufferAllocateInfo *info, VkCommandBuffer *commands) {
    if (!strikes(DRIVER_MEMORY)) return real.AllocateCommandBuffers(device, info, commands);
    *commands = VK_NULL_HANDLE;
    return VK_ERROR_OUT_OF_HOST_MEMORY;
}

static VkResult create_pipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                 const VkComputePipelineCreateInfo *info, const VkAllocationCallbacks *callbacks,
                                 VkPipeline *pipeline) {
    if (!strikes(DRIVER_MEMORY)) return real.CreateComputePipelines(device, cache, count, info, callbacks, pipeline);
    *pipeline = VK_NULL_HANDLE;
    return VK_ERROR_OUT_OF_DEVICE_MEMORY;
}

void __real_te_vk_find_device_functions(te_vk_api *api, VkDevice device);

void __wrap_te_vk_find_device_functions(te_vk_api *api, VkDevice device) {
    __real_te_vk_find_device_functions(api, device);
    real = *api;
    api->AllocateMemory = allocate_memory;
    api->CreateBuffer = create_buffer;
    api->AllocateCommandBuffers = allocate_commands;
    api->CreateComputePipelines = create_pipelines;
}

te_status __real_te_vulkan_open(const char *selector, te_device **out);

te_status __wrap_te_vulkan_open(const char *selector, te_device **out) {
    TE_TRY(__real_te_vulkan_open(selector, out));
    intercept(*out);
    return TE_OK;
}

TEST_ON_GPU(a_step_survives_any_allocation_of_the_driver) { fail_each_call_of_a_step(DRIVER_MEMORY, true, true); }

TEST_ON_GPU(opening_survives_any_allocation_of_the_driver) {
    for (long successes = 0;; successes++) {
        arm(DRIVER_MEMORY, successes, true);
        te_context *own = te_open(nullptr);
        bool struck = disarm();
        if (!own) EXPECT_CONTAINS(te_last_error(), "memory");
        te_close(own);
        if (!struck) break;
    }
}
