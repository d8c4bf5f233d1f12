// Moving elements between the host and a context.
#include "graph/record.h"
#include "ops/build.h"
#include "runtime/buffer.h"

#include <math.h>
#include <string.h>
#include <tensorexpr/tensor.h>
#include <utlist.h>

te_node *te_node_from_host(te_context *ctx, te_dtype type, const te_shape *shape, const void *data) {
    te_node *node = te_dtype_check(type) == TE_OK ? te_node_new(&ctx->graph, TE_NODE_STORED, type, shape) : nullptr;
    if (!node || node->count == 0) return node;
    if (!data) return te_node_fail(TE_ERR_ARGUMENT, "the data is NULL");
    te_node_swap_buffer(node, te_buffer_new(ctx, te_node_bytes(node)));
    return node->buffer && ctx->device->ops->upload(ctx->device, te_memory_of(node), data) == TE_OK ? node : nullptr;
}

te_tensor *te_from_host(te_context *ctx, te_dtype type, te_shape shape, const void *data) {
    te_call call = te_call_in(__func__, ctx);
    return te_call_end(&call, ctx ? te_node_from_host(ctx, type, &shape, data) : nullptr);
}

static bool keeps_order(const te_node *chain) {
    while (chain->kind == TE_NODE_RESHAPE) chain = chain->in[0];
    return chain->kind == TE_NODE_BLANK;
}

te_node *te_tensor_stored(te_tensor *tensor) {
    te_context *ctx = te_context_of_graph(tensor->graph);
    if (tensor->base && !keeps_order(tensor->node)) {
        te_node *value = te_view_apply(tensor->node, nullptr, tensor->base->node);
        return value && te_force(value) == TE_OK ? value : nullptr;
    }
    bool is_done = te_add_evaluation(te_begin_program(ctx), tensor) == TE_OK && te_run_program(ctx) == TE_OK;
    return is_done ? te_variable_of(tensor)->node : nullptr;
}

static te_status check_host_data(const te_node *node, const void *data, size_t bytes) {
    if (bytes != te_node_bytes(node))
        return te_fail(TE_ERR_ARGUMENT, "%s has %zu bytes, not %zu", TE_NODE_TEXT(node), te_node_bytes(node), bytes);
    return data || bytes == 0 ? TE_OK : te_fail(TE_ERR_ARGUMENT, "the data is NULL");
}

static te_status download(te_tensor *tensor, void *out) {
    te_device *device = te_context_of_graph(tensor->graph)->device;
    const te_node *node = te_tensor_stored(tensor);
    if (!node) return te_last_status();
    TE_TRY(te_make_resident(node));
    return node->count ? device->ops->download(device, te_memory_of(node), out) : device->ops->wait(device);
}

te_status te_read_as(const char *name, te_tensor *tensor, void *out, size_t bytes) {
    te_call call = {.name = name};
    te_status status = te_call_admit(&call, tensor) ? check_host_data(tensor->node, out, bytes) : TE_ERR_ARGUMENT;
    if (status == TE_OK) status = download(tensor, out);
    if (status == TE_OK) status = te_check_fault(te_context_of_graph(call.graph));
    return te_call_end_status(&call, status);
}

te_status te_read(te_tensor *t, void *out, size_t bytes) { return te_read_as(__func__, t, out, bytes); }

double te_item(te_tensor *t) {
    te_call call = {.name = __func__};
    if (!te_call_admit(&call, t) || t->node->count != 1) {
        if (!call.error) te_error_set(TE_ERR_SHAPE, "%s is not one element", TE_NODE_TEXT(t->node));
        (void)te_call_end_status(&call, TE_ERR_SHAPE);
        return NAN;
    }
    uint64_t element = 0;
    te_dtype type = t->node->dtype;
    return te_read_as(__func__, t, &element, te_dtype_size(type)) == TE_OK ? te_element_real(type, &element)
                                                                           : (double)NAN;
}

te_status te_write(te_tensor *t, const void *data, size_t bytes) {
    te_call call = {.name = __func__};
    te_status status = te_call_admit(&call, t) ? check_host_data(t->node, data, bytes) : TE_ERR_ARGUMENT;
    if (status == TE_OK)
        status = te_assign_node(
            t, te_node_from_host(te_context_of_graph(call.graph), t->node->dtype, &t->node->shape, data));
    return te_record_note(call.graph, te_call_end_status(&call, status));
}

static te_node *copy_across(te_context *ctx, te_tensor *source) {
    void *data = te_malloc(te_node_bytes(source->node) + 1);
    te_status status = data ? download(source, data) : TE_ERR_MEMORY;
    te_node *copy = status == TE_OK ? te_node_from_host(ctx, source->node->dtype, &source->node->shape, data) : nullptr;
    te_release_temporaries(source->graph);
    free(data);
    return copy;
}

te_tensor *te_copy_to(te_context *ctx, te_tensor *t) {
    te_call call = te_call_in(__func__, ctx);
    if (ctx && t && t->node && t->graph != call.graph) return te_call_end(&call, copy_across(ctx, t));
    return te_call_end(&call, te_node_copy(te_call_use(&call, t), TE_COPY_PLAIN));
}

struct te_reading {
    te_context *ctx;
    te_download *download; // NULL if `data` has the elements already
    size_t bytes;
    te_reading *prev, *next;
    char data[];
};

static te_status start_reading(te_tensor *tensor, te_reading **out) {
    te_context *ctx = te_context_of_graph(tensor->graph);
    const te_device_ops *ops = ctx->device->ops;
    const te_node *node = te_tensor_stored(tensor);
    if (!node) return te_last_status();
    TE_TRY(te_make_resident(node));
    size_t bytes = te_node_bytes(node);
    te_reading *reading = te_calloc(1, sizeof *reading + (ops->start_download ? 0 : bytes));
    if (!reading) return TE_ERR_MEMORY;
    te_status status = TE_OK;
    if (bytes && ops->start_download)
        status = ops->start_download(ctx->device, te_memory_of(node), &reading->download);
    else if (bytes)
        status = ops->download(ctx->device, te_memory_of(node), reading->data);
    if (status != TE_OK) {
        free(reading);
        return status;
    }
    reading->ctx = ctx;
    reading->bytes = bytes;
    DL_APPEND(ctx->readings, reading);
    *out = reading;
    return TE_OK;
}

te_reading *te_read_start(te_tensor *t) {
    te_call call = {.name = __func__};
    te_reading *reading = nullptr;
    (void)te_call_end_status(&call, te_call_admit(&call, t) ? start_reading(t, &reading) : TE_ERR_ARGUMENT);
    return reading;
}

int te_read_is_done(te_reading *reading) {
    if (!reading) te_error_set(TE_ERR_ARGUMENT, "te_read_is_done: the reading is NULL");
    if (!reading || !reading->download) return 1;
    return reading->ctx->device->ops->download_is_done(reading->ctx->device, reading->download);
}

static te_status end_reading(te_context *ctx, te_reading *reading, void *out) {
    te_status status = TE_OK;
    if (reading->download)
        status = ctx->device->ops->finish_download(ctx->device, reading->download, out);
    else if (out)
        memcpy(out, reading->data, reading->bytes);
    DL_DELETE(ctx->readings, reading);
    free(reading);
    return status;
}

te_status te_read_finish(te_reading *reading, void *out, size_t bytes) {
    TE_REQUIRE(reading, "the reading");
    te_context *ctx = reading->ctx;
    size_t expected = reading->bytes;
    TE_TRY(te_blame(__func__, end_reading(ctx, reading, bytes == expected ? out : nullptr)));
    if (bytes != expected)
        return te_fail(TE_ERR_ARGUMENT, "%s: the tensor has %zu bytes, not %zu", __func__, expected, bytes);
    TE_REQUIRE(out || bytes == 0, "the data");
    return te_blame(__func__, te_check_fault(ctx));
}

void te_free_readings(te_context *ctx) {
    while (ctx->readings) (void)end_reading(ctx, ctx->readings, nullptr);
}
