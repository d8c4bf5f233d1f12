// Keeping a tensor's elements in host memory while the device does not need them.
#include "runtime/buffer.h"

#include <tensorexpr/tensor.h>

static te_status offload(te_tensor *tensor) {
    te_context *ctx = te_context_of_graph(tensor->graph);
    const te_node *node = te_tensor_stored(te_variable_of(tensor));
    if (!node) return te_last_status();
    te_device_buffer *buffer = te_device_buffer_of(node->buffer);
    if (!buffer || ctx->device->traits.is_host || te_buffer_is_offloaded(buffer)) return TE_OK;
    te_download *download = nullptr;
    TE_TRY(ctx->device->ops->start_download(ctx->device, &buffer->memory, &download));
    buffer->download = download;
    te_deallocate(ctx, &buffer->memory);
    buffer->memory = (te_memory){};
    return TE_OK;
}

te_status te_bring_back(const te_node *node) {
    te_device_buffer *buffer = te_device_buffer_of(node->buffer);
    te_device *device = buffer->ctx->device;
    if (buffer->download) {
        if (!(buffer->host_copy = te_malloc(te_node_bytes(node)))) return TE_ERR_MEMORY;
        te_download *download = buffer->download;
        buffer->download = nullptr;
        TE_TRY(device->ops->finish_download(device, download, buffer->host_copy));
    }
    te_memory memory;
    TE_TRY(te_allocate(buffer->ctx, te_node_bytes(node), &memory));
    te_status status = device->ops->upload(device, &memory, buffer->host_copy);
    if (status != TE_OK) {
        te_deallocate(buffer->ctx, &memory);
        return status;
    }
    buffer->memory = memory;
    te_drop_host_copy(buffer);
    return TE_OK;
}

void te_drop_host_copy(te_device_buffer *buffer) {
    if (buffer->download)
        (void)buffer->ctx->device->ops->finish_download(buffer->ctx->device, buffer->download, nullptr);
    free(buffer->host_copy);
    buffer->download = buffer->host_copy = nullptr;
}

te_status te_offload(te_tensor *t) {
    te_call call = {.name = __func__};
    return te_call_end_status(&call, te_call_admit(&call, t) ? offload(t) : TE_ERR_ARGUMENT);
}

te_status te_prefetch(te_tensor *t) {
    te_call call = {.name = __func__};
    return te_call_end_status(&call,
                              te_call_admit(&call, t) ? te_make_resident(te_variable_of(t)->node) : TE_ERR_ARGUMENT);
}
