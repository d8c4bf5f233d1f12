#include "runtime/buffer.h"

#include <inttypes.h>

te_status te_allocate(te_context *ctx, size_t bytes, te_memory *out) {
    if (ctx->most_bytes && (int64_t)bytes > ctx->most_bytes - ctx->bytes_live)
        return te_fail(TE_ERR_MEMORY, "%zu more bytes, with %" PRId64 " live, exceed TE_OPT_MEMORY_LIMIT of %" PRId64,
                       bytes, ctx->bytes_live, ctx->most_bytes);
    TE_TRY(ctx->device->ops->allocate(ctx->device, bytes, out));
    ctx->bytes_live += (int64_t)bytes;
    if (ctx->bytes_live > ctx->bytes_peak) ctx->bytes_peak = ctx->bytes_live;
    return TE_OK;
}

void te_deallocate(te_context *ctx, const te_memory *memory) {
    ctx->bytes_live -= (int64_t)memory->bytes;
    ctx->device->ops->release(ctx->device, memory);
}

static void release(te_buffer *released) {
    te_device_buffer *buffer = te_device_buffer_of(released);
    te_context *ctx = buffer->ctx;
    if (te_buffer_is_offloaded(buffer)) te_drop_host_copy(buffer);
    if (buffer->wrapping)
        te_wrapping_end(ctx, buffer->wrapping);
    else if (buffer->loan)
        ctx->bytes_live -= (int64_t)buffer->memory.bytes;
    else if (buffer->memory.bytes)
        te_deallocate(ctx, &buffer->memory);
    if (buffer->loan) te_loan_end(ctx, buffer->loan);
    te_recycler_give(&ctx->spare_buffers, buffer, sizeof *buffer);
}

te_buffer *te_buffer_new(te_context *ctx, size_t bytes) {
    te_device_buffer *buffer = te_recycler_take(&ctx->spare_buffers, sizeof *buffer);
    if (!buffer) return nullptr;
    *buffer = (te_device_buffer){.buffer = {.release = release}, .ctx = ctx};
    if (bytes == 0 || te_allocate(ctx, bytes, &buffer->memory) == TE_OK) return &buffer->buffer;
    te_recycler_give(&ctx->spare_buffers, buffer, sizeof *buffer);
    return nullptr;
}
