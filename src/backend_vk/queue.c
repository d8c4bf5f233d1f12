#include "backend_vk/gpu.h"

#include "base/clock.h"

// Waking from a sleep takes tens of microseconds, so a wait polls for this long first.
enum { POLL_NANOSECONDS = 2000000 };

constexpr VkPipelineStageFlags WORK_STAGES = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags WRITES = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags READS = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

te_status te_vk_open_queue(te_vk_gpu *gpu) {
    te_vk_queue *queue = &gpu->queue;
    uint32_t family = (uint32_t)gpu->adapter.queue_family;
    gpu->vk.GetDeviceQueue(gpu->device, family, 0, &queue->handle);
    VkSemaphoreTypeCreateInfo type = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                      .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
    VkSemaphoreCreateInfo timeline = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, .pNext = &type};
    TE_TRY(
        te_vk_status(gpu->vk.CreateSemaphore(gpu->device, &timeline, nullptr, &queue->timeline), "making a timeline"));
    VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                    .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                    .queueFamilyIndex = family};
    TE_TRY(te_vk_status(gpu->vk.CreateCommandPool(gpu->device, &pool, nullptr, &queue->pool), "making a command pool"));
    VkCommandBufferAllocateInfo ring = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = queue->pool,
                                        .commandBufferCount = TE_VK_IN_FLIGHT};
    return te_vk_status(gpu->vk.AllocateCommandBuffers(gpu->device, &ring, queue->ring), "making command buffers");
}

void te_vk_close_queue(te_vk_gpu *gpu) {
    gpu->vk.DestroyCommandPool(gpu->device, gpu->queue.pool, nullptr);
    gpu->vk.DestroySemaphore(gpu->device, gpu->queue.timeline, nullptr);
}

te_status te_vk_check(const te_vk_gpu *gpu) {
    TE_TRY(te_vk_check_process());
    return gpu->queue.lost ? te_fail(TE_ERR_DEVICE, "the Vulkan device was lost; close the context") : TE_OK;
}

te_status te_vk_note(te_vk_gpu *gpu, VkResult result, const char *doing) {
    if (result == VK_SUCCESS) return TE_OK;
    gpu->queue.lost = true;
    (void)gpu->vk.QueueWaitIdle(gpu->queue.handle); // from here on, nothing is kept for running work
    (void)te_vk_status(result, doing);
    return te_fail(TE_ERR_DEVICE, "%s; close the context", te_last_error());
}

void te_vk_barrier(const te_vk_gpu *gpu, VkCommandBuffer commands) {
    VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, WRITES, READS | WRITES};
    gpu->vk.CmdPipelineBarrier(commands, WORK_STAGES, WORK_STAGES, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

void te_vk_host_barrier(const te_vk_gpu *gpu, VkCommandBuffer commands) {
    VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, WRITES, VK_ACCESS_HOST_READ_BIT};
    gpu->vk.CmdPipelineBarrier(commands, WORK_STAGES, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0, nullptr, 0,
                               nullptr);
}

te_status te_vk_commands(te_vk_gpu *gpu, VkCommandBuffer *out) {
    te_vk_queue *queue = &gpu->queue;
    TE_TRY(te_vk_check(gpu));
    if (!queue->open) {
        uint64_t ticket = queue->submitted + 1;
        if (ticket > TE_VK_IN_FLIGHT) TE_TRY(te_vk_wait(gpu, ticket - TE_VK_IN_FLIGHT));
        VkCommandBuffer commands = queue->ring[ticket % TE_VK_IN_FLIGHT];
        VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                          .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
        TE_TRY(te_vk_status(gpu->vk.BeginCommandBuffer(commands, &begin), "recording commands"));
        queue->open = commands;
    }
    te_vk_barrier(gpu, queue->open);
    *out = queue->open;
    return TE_OK;
}

te_status te_vk_flush(te_vk_gpu *gpu, VkCommandBuffer recorded) {
    te_vk_queue *queue = &gpu->queue;
    TE_TRY(te_vk_check(gpu));
    VkCommandBuffer buffers[2];
    uint32_t count = 0;
    if (queue->open) {
        TE_TRY(te_vk_note(gpu, gpu->vk.EndCommandBuffer(queue->open), "recording commands"));
        buffers[count++] = queue->open;
    }
    if (recorded) buffers[count++] = recorded;
    if (count == 0) return TE_OK;
    uint64_t ticket = queue->submitted + 1;
    if (ticket > TE_VK_IN_FLIGHT) TE_TRY(te_vk_wait(gpu, ticket - TE_VK_IN_FLIGHT));
    VkTimelineSemaphoreSubmitInfo values = {VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                            .signalSemaphoreValueCount = 1, .pSignalSemaphoreValues = &ticket};
    VkSubmitInfo submit = {VK_STRUCTURE_TYPE_SUBMIT_INFO, &values,
                           .commandBufferCount = count,   .pCommandBuffers = buffers,
                           .signalSemaphoreCount = 1,     .pSignalSemaphores = &queue->timeline};
    TE_TRY(te_vk_note(gpu, gpu->vk.QueueSubmit(queue->handle, 1, &submit, VK_NULL_HANDLE), "submitting work"));
    queue->submitted = ticket;
    queue->open = nullptr;
    queue->open_bytes = queue->open_launches = 0;
    return TE_OK;
}

// Also true if it never will.
bool te_vk_has_finished(te_vk_gpu *gpu, uint64_t ticket) {
    te_vk_queue *queue = &gpu->queue;
    if (ticket <= queue->finished || queue->lost || te_vk_is_forked()) return true;
    if (ticket > queue->submitted) return false;
    uint64_t value;
    if (te_vk_note(gpu, gpu->vk.GetSemaphoreCounterValue(gpu->device, queue->timeline, &value), "running") != TE_OK)
        return true;
    if (value > queue->submitted) { // how some drivers tell of a lost device
        queue->lost = true;
        return true;
    }
    queue->finished = value;
    return ticket <= value;
}

VkResult te_vk_await(const te_vk_gpu *gpu, uint64_t ticket) {
    if (!te_vk_is_software(&gpu->adapter)) { // which needs the processor for itself
        uint64_t value = 0;
        for (int64_t end = te_now_ns() + POLL_NANOSECONDS; value < ticket && te_now_ns() < end;) {
            VkResult result = gpu->vk.GetSemaphoreCounterValue(gpu->device, gpu->queue.timeline, &value);
            if (result != VK_SUCCESS) return result;
        }
        if (value >= ticket) return value == UINT64_MAX ? VK_ERROR_DEVICE_LOST : VK_SUCCESS;
    }
    VkSemaphoreWaitInfo wait = {VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, .semaphoreCount = 1,
                                .pSemaphores = &gpu->queue.timeline, .pValues = &ticket};
    return gpu->vk.WaitSemaphores(gpu->device, &wait, UINT64_MAX);
}

te_status te_vk_wait(te_vk_gpu *gpu, uint64_t ticket) {
    if (!te_vk_has_finished(gpu, ticket)) {
        TE_TRY(te_vk_note(gpu, te_vk_await(gpu, ticket), "running"));
        gpu->queue.finished = ticket;
    }
    return te_vk_check(gpu);
}

te_status te_vk_finish(te_vk_gpu *gpu) {
    TE_TRY(te_vk_flush(gpu, nullptr));
    TE_TRY(te_vk_wait(gpu, gpu->queue.submitted));
    te_vk_collect(gpu);
    return TE_OK;
}

void te_vk_retire(te_vk_gpu *gpu, te_vk_retiree *retiree, void (*destroy)(te_vk_gpu *, te_vk_retiree *)) {
    te_vk_queue *queue = &gpu->queue;
    *retiree = (te_vk_retiree){.ticket = queue->submitted + (queue->open != nullptr), .destroy = destroy};
    *(queue->oldest ? &queue->newest->next : &queue->oldest) = retiree;
    queue->newest = retiree;
}

static void destroy_oldest(te_vk_gpu *gpu) {
    te_vk_retiree *retiree = gpu->queue.oldest;
    gpu->queue.oldest = retiree->next;
    retiree->destroy(gpu, retiree);
}

void te_vk_collect(te_vk_gpu *gpu) {
    while (gpu->queue.oldest && te_vk_has_finished(gpu, gpu->queue.oldest->ticket)) destroy_oldest(gpu);
}

void te_vk_collect_all(te_vk_gpu *gpu) {
    while (gpu->queue.oldest) destroy_oldest(gpu);
}
