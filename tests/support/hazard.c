// Fills a buffer twice with no barrier between, which only synchronization validation objects to. It always exits with
// 0 and ctest expects it to fail, so the test passes only if the layer is on and its message fails a test.
#include <stddef.h>
#include <vulkan/vulkan.h>

static void fill_twice(VkDevice device, VkBuffer buffer) {
    VkCommandPool pool;
    VkCommandPoolCreateInfo pool_info = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
    if (vkCreateCommandPool(device, &pool_info, nullptr, &pool) != VK_SUCCESS) return;
    VkCommandBuffer commands;
    VkCommandBufferAllocateInfo commands_info = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool, .commandBufferCount = 1};
    VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    if (vkAllocateCommandBuffers(device, &commands_info, &commands) == VK_SUCCESS &&
        vkBeginCommandBuffer(commands, &begin) == VK_SUCCESS) {
        vkCmdFillBuffer(commands, buffer, 0, VK_WHOLE_SIZE, 1);
        vkCmdFillBuffer(commands, buffer, 0, VK_WHOLE_SIZE, 2);
    }
    vkDestroyCommandPool(device, pool, nullptr);
}

static void use_device(VkDevice device) {
    VkBuffer buffer;
    VkBufferCreateInfo buffer_info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = 256, .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    if (vkCreateBuffer(device, &buffer_info, nullptr, &buffer) != VK_SUCCESS) return;
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device, buffer, &needs);
    VkMemoryAllocateInfo memory_info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                        .allocationSize = needs.size,
                                        .memoryTypeIndex = (uint32_t)__builtin_ctz(needs.memoryTypeBits)};
    VkDeviceMemory memory = VK_NULL_HANDLE;
    if (vkAllocateMemory(device, &memory_info, nullptr, &memory) == VK_SUCCESS &&
        vkBindBufferMemory(device, buffer, memory, 0) == VK_SUCCESS)
        fill_twice(device, buffer);
    vkDestroyBuffer(device, buffer, nullptr);
    vkFreeMemory(device, memory, nullptr);
}

int main() {
    VkInstance instance;
    VkInstanceCreateInfo instance_info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
    if (vkCreateInstance(&instance_info, nullptr, &instance) != VK_SUCCESS) return 0;
    VkPhysicalDevice physical;
    uint32_t count = 1;
    if (vkEnumeratePhysicalDevices(instance, &count, &physical) >= VK_SUCCESS && count > 0) {
        VkDeviceQueueCreateInfo queue = {
            .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &(float){1}};
        VkDeviceCreateInfo device_info = {
            .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue};
        VkDevice device;
        if (vkCreateDevice(physical, &device_info, nullptr, &device) == VK_SUCCESS) {
            use_device(device);
            vkDestroyDevice(device, nullptr);
        }
    }
    vkDestroyInstance(instance, nullptr);
    return 0;
}
