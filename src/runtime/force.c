// Running a program once, and the calls that evaluate.
#include "runtime/buffer.h"

#include <string.h>
#include <tensorexpr/eval.h>

te_program *te_begin_program(te_context *ctx) {
    ctx->graph.walks++;
    te_program_start(&ctx->program, ctx->mode);
    return &ctx->program;
}

// Wrapped memory is written in place even if its old value is still needed, so that moves out first.
static bool moves_out(const te_program *program, const te_storage *storage) {
    return storage->root != TE_NONE && (program->values.items[storage->root].flags & TE_VALUE_OLD_SURVIVES);
}

static te_status place_storage(te_context *ctx, int index) {
    const te_storage *storage = &ctx->bound.plan->schedule.storages.items[index];
    te_node *const *nodes = ctx->program.nodes.items;
    if (storage->kind == TE_STORAGE_INPUT) TE_TRY(te_make_resident(nodes[storage->leaf]));
    if (storage->kind == TE_STORAGE_INPUT)
        ctx->bound.addresses.items[index] = te_memory_of(nodes[storage->leaf])->address;
    if (storage->kind != TE_STORAGE_OUTPUT && !moves_out(&ctx->program, storage)) return TE_OK;
    te_buffer *buffer = ctx->new_buffers.items[index] = te_buffer_new(ctx, te_node_bytes(nodes[storage->root]));
    if (!buffer) return te_last_status();
    const te_memory *memory = &te_device_buffer_of(buffer)->memory;
    if (storage->kind == TE_STORAGE_INPUT)
        return ctx->device->ops->download(ctx->device, te_memory_of(nodes[storage->leaf]), te_host_pointer(memory));
    ctx->bound.addresses.items[index] = memory->address;
    return TE_OK;
}

static void hand_over_buffers(te_context *ctx) {
    const te_schedule *schedule = &ctx->bound.plan->schedule;
    te_node *const *nodes = ctx->program.nodes.items;
    for (int i = 0; i < schedule->storages.count; i++) {
        const te_storage *storage = &schedule->storages.items[i];
        if (storage->root == TE_NONE) continue;
        te_buffer *buffer = ctx->new_buffers.items[i];
        if (storage->kind == TE_STORAGE_INPUT) buffer = te_node_swap_buffer(nodes[storage->leaf], buffer);
        te_node_swap_buffer(nodes[storage->root], buffer);
    }
}

static te_status launch(te_context *ctx) {
    te_bound_plan *bound = &ctx->bound;
    int count = bound->plan->schedule.storages.count;
    if (!TE_RESERVE(ctx->new_buffers, (size_t)count)) return TE_ERR_MEMORY;
    te_buffer **buffers = ctx->new_buffers.items;
    te_status status = TE_OK;
    for (int i = 0; i < count; i++) buffers[i] = nullptr;
    for (int i = 0; i < count && status == TE_OK; i++) status = place_storage(ctx, i);
    if (status == TE_OK) status = te_bind_launches(ctx, bound);
    if (status == TE_OK) status = te_bound_plan_submit(ctx, bound);
    if (status != TE_OK) {
        for (int i = 0; i < count; i++)
            if (buffers[i]) buffers[i]->release(buffers[i]);
        return status;
    }
    ctx->launches += (int64_t)bound->launches.count;
    hand_over_buffers(ctx);
    return TE_OK;
}

static void make_plain(const te_program *program, te_node *node) {
    if (program->closing_record || !te_node_is_pending(node))
        te_node_forget_history(node);
    else
        node->flags = (uint8_t)((node->flags | TE_NODE_FORCED | TE_NODE_PLAIN) & ~TE_NODE_CACHED);
}

// A node that forgets its history frees only nodes that come before it.
static void meet_fates(const te_program *program) {
    for (size_t i = 0; i < program->nodes.count; i++) {
        te_node *node = program->nodes.items[i];
        switch (program->facts.items[i].fate) {
        case TE_FATE_NONE: node->flags |= TE_NODE_COMPUTED; break;
        case TE_FATE_FORCED: node->flags = (uint8_t)((node->flags | TE_NODE_FORCED) & ~TE_NODE_CACHED); break;
        case TE_FATE_PLAIN: make_plain(program, node); break;
        case TE_FATE_CACHED: node->flags |= TE_NODE_CACHED | TE_NODE_COMPUTED; break;
        default:
            node->flags &= (uint8_t)~TE_NODE_CACHED;
            node->buffer->release(node->buffer);
            node->buffer = nullptr;
        }
    }
}

te_status te_run_program(te_context *ctx) {
    te_status status = TE_OK;
    if (ctx->program.has_roots) {
        te_program_survey(&ctx->program);
        status = te_bind_plan(ctx, &ctx->bound);
        if (status == TE_OK) status = launch(ctx);
        te_bound_plan_drop_temporaries(ctx, &ctx->bound);
    }
    if (status == TE_OK) meet_fates(&ctx->program);
    return status;
}

// A tensor whose scope has ended becomes a plain value.
te_status te_add_evaluation(te_program *program, te_tensor *tensor) {
    const te_tensor *variable = te_variable_of(tensor);
    te_fate fate = variable->has_left_scope ? TE_FATE_PLAIN : TE_FATE_FORCED;
    return te_program_add(program, variable->node, fate) < 0 ? TE_ERR_MEMORY : TE_OK;
}

te_status te_force(te_node *node) {
    te_context *ctx = te_context_of_graph(node->graph);
    return te_program_add(te_begin_program(ctx), node, TE_FATE_FORCED) < 0 ? TE_ERR_MEMORY : te_run_program(ctx);
}

static te_status evaluate(const char *name, size_t count, te_tensor *const tensors[]) {
    te_call call = {.name = name};
    for (size_t i = 0; i < count; i++) te_call_admit(&call, tensors[i]);
    if (call.error || count == 0) return te_call_end_status(&call, TE_OK);
    te_context *ctx = te_context_of_graph(call.graph);
    te_program *program = te_begin_program(ctx);
    te_status status = TE_OK;
    for (size_t i = 0; i < count && status == TE_OK; i++) status = te_add_evaluation(program, tensors[i]);
    return te_call_end_status(&call, status == TE_OK ? te_run_program(ctx) : status);
}

te_status te_eval(te_tensor *t) { return evaluate(__func__, 1, &t); }

te_status te_eval_many(size_t count, te_tensor *const tensors[]) {
    TE_REQUIRE(tensors || count == 0, "the array");
    return evaluate(__func__, count, tensors);
}

te_status te_check_fault(te_context *ctx) {
    return ctx->device->ops->take_fault(ctx->device) ? te_fail(TE_ERR_ARGUMENT, "an index was out of range") : TE_OK;
}

te_status te_finish(te_context *ctx) {
    TE_TRY(ctx->device->ops->wait(ctx->device));
    return te_check_fault(ctx);
}

te_status te_sync(te_context *ctx) {
    TE_REQUIRE_CONTEXT(ctx);
    return te_blame(__func__, te_finish(ctx));
}
