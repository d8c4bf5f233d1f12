// Opens and closes a device, and gathers its operations.
#include "backend_vk/vulkan.h"

#include "backend_vk/launch.h"
#include "backend_vk/pipeline.h"
#include "backend_vk/shader.h"
#include "backend_vk/transfer.h"

#include <string.h>

static void close_device(te_device *device) {
    TE_DEFAULT_FLOAT_ENVIRONMENT;
    te_vk_gpu *gpu = te_vk_gpu_of(device);
    bool reaches_driver = !te_vk_is_forked();
    if (reaches_driver && gpu->queue.handle) (void)gpu->vk.QueueWaitIdle(gpu->queue.handle);
    te_vk_collect_all(gpu);
    te_vk_close_pools(gpu);
    if (reaches_driver && gpu->device) {
        te_vk_close_queue(gpu);
        gpu->vk.DestroyPipelineLayout(gpu->device, gpu->layout, nullptr);
        gpu->vk.DestroyDevice(gpu->device, nullptr);
    }
    free(gpu->tables.items);
    free(gpu);
}

static void describe(te_device *device, te_text *out) {
    te_vk_describe_adapter(&te_vk_gpu_of(device)->adapter, out);
    te_text_print(out, ", ");
    te_vk_toolchain(device, out);
}

// Kernels do not run on the host's threads.
static te_status set_threads(te_device *, [[maybe_unused]] int64_t count) { return TE_OK; }

static te_status allocate(te_device *device, size_t bytes, te_memory *out) {
    TE_DEFAULT_FLOAT_ENVIRONMENT;
    te_vk_block *block;
    TE_TRY(te_vk_take_block(te_vk_gpu_of(device), bytes, &block));
    *out = (te_memory){block->address, bytes, block};
    return TE_OK;
}

static void release(te_device *, const te_memory *memory) { te_vk_give_block(memory->block); }

static void trim(te_device *device) {
    TE_DEFAULT_FLOAT_ENVIRONMENT;
    te_vk_trim(te_vk_gpu_of(device));
}

static te_variant choose_variant(te_device *device, const te_launch *launch) {
    return te_vk_choose_variant(&te_vk_gpu_of(device)->adapter.limits, launch);
}

static void name_variant(te_device *device, const te_kernel *kernel, te_variant variant, te_text *out) {
    te_vk_name_variant(&(te_vk_form){&te_vk_gpu_of(device)->adapter.limits, kernel, variant}, out);
}

static void emit(te_device *device, const te_kernel *kernel, te_variant variant, te_text *source) {
    te_vk_emit(&(te_vk_form){&te_vk_gpu_of(device)->adapter.limits, kernel, variant}, source);
}

static te_status wait_for_all(te_device *device) {
    TE_DEFAULT_FLOAT_ENVIRONMENT;
    return te_vk_finish(te_vk_gpu_of(device));
}

static bool take_fault(te_device *device) {
    if (te_vk_is_forked()) return false;
    int *flag = (void *)te_vk_gpu_of(device)->fault_flag->mapped;
    return __atomic_load_n(flag, __ATOMIC_ACQUIRE) && __atomic_exchange_n(flag, 0, __ATOMIC_ACQ_REL);
}

static const te_device_ops ops = {.close = close_device,
                                  .describe = describe,
                                  .set_threads = set_threads,
                                  .allocate = allocate,
                                  .release = release,
                                  .trim = trim,
                                  .upload = te_vk_upload,
                                  .download = te_vk_download,
                                  .start_download = te_vk_start_download,
                                  .download_is_done = te_vk_download_is_done,
                                  .finish_download = te_vk_finish_download,
                                  .choose_variant = choose_variant,
                                  .name_variant = name_variant,
                                  .emit = emit,
                                  .compile = te_vk_compile,
                                  .load = te_vk_load,
                                  .unload = te_vk_unload,
                                  .toolchain = te_vk_toolchain,
                                  .submit = te_vk_submit,
                                  .submit_timed = te_vk_submit_timed,
                                  .record = te_vk_record,
                                  .replay = te_vk_replay,
                                  .forget = te_vk_forget,
                                  .wait = wait_for_all,
                                  .take_fault = take_fault};

// A software device gets no long lines of several passes, whose loops lavapipe would cut short.
static te_device_traits traits_of(const te_vk_adapter *adapter) {
    unsigned types = te_bits_below(TE_DTYPE_COUNT) & ~(adapter->features.shaderFloat64 ? 0 : te_bit(TE_F64));
    unsigned matrix_types = 0;
    for (int type = 0; type < TE_DTYPE_COUNT; type++)
        matrix_types |= adapter->limits.matrices[type].side ? te_bit(type) : 0;
    return (te_device_traits){.types = types,
                              .matrix_types = matrix_types,
                              .longest_row = 65536,
                              .longest_column = 1024,
                              .enough_lines = te_vk_is_software(adapter) ? INT64_MAX : 2048,
                              .widest_fold = adapter->limits.subgroup_size >= TE_VK_FOLD_LANES ? 256 : 0};
}

static te_status create_layout(te_vk_gpu *gpu) {
    VkPushConstantRange range = {VK_SHADER_STAGE_COMPUTE_BIT, 0, 8 * (uint32_t)(gpu->adapter.limits.push_words + 1)};
    VkPipelineLayoutCreateInfo info = {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, .pushConstantRangeCount = 1,
                                       .pPushConstantRanges = &range};
    return te_vk_status(gpu->vk.CreatePipelineLayout(gpu->device, &info, nullptr, &gpu->layout), "making a layout");
}

static te_status start(te_vk_gpu *gpu, const char *selector) {
    TE_TRY(te_vk_open_instance(&gpu->vk));
    TE_TRY(te_vk_choose_adapter(&gpu->vk, selector, &gpu->adapter));
    TE_TRY(te_vk_create_device(&gpu->vk, &gpu->adapter, &gpu->device));
    te_vk_find_device_functions(&gpu->vk, gpu->device);
    TE_TRY(te_vk_open_queue(gpu));
    TE_TRY(create_layout(gpu));
    TE_TRY(te_vk_take_host_block(gpu, sizeof(int), &gpu->fault_flag));
    memset(gpu->fault_flag->mapped, 0, sizeof(int));
    const char *poison = getenv("TE_POISON");
    gpu->poisons = poison && strcmp(poison, "1") == 0;
    gpu->ops = ops;
    if (gpu->adapter.timestamp_bits == 0) gpu->ops.submit_timed = nullptr;
    gpu->base = (te_device){&gpu->ops, traits_of(&gpu->adapter)};
    return TE_OK;
}

te_status te_vulkan_open(const char *selector, te_device **out) {
    TE_DEFAULT_FLOAT_ENVIRONMENT;
    te_vk_gpu *gpu = te_calloc(1, sizeof *gpu);
    if (!gpu) return TE_ERR_MEMORY;
    te_status status = start(gpu, selector);
    if (status == TE_OK)
        *out = &gpu->base;
    else
        close_device(&gpu->base);
    return status;
}

te_status te_vulkan_count(int *out) {
    TE_DEFAULT_FLOAT_ENVIRONMENT;
    te_vk_api api;
    uint32_t count = 0;
    TE_TRY(te_vk_open_instance(&api));
    te_status status = te_vk_status(api.EnumeratePhysicalDevices(api.instance, &count, nullptr), "listing devices");
    *out = (int)count;
    return status;
}
