// Compiled plans: a record that is planned and bound once, and run many times on its tensors' current buffers.
#include "graph/record.h"
#include "ops/build.h"
#include "runtime/buffer.h"

#include <tensorexpr/eval.h>
#include <utlist.h>

// What a storage that is no temporary stands for. It holds a reference to one or the other.
typedef struct {
    int storage;
    te_tensor *variable;
    te_node *frozen;      // a value that no variable from before the record had
    te_node *replacement; // during a run: the new value of a kept tensor whose old one is still needed
} slot;

struct te_plan {
    te_context *ctx;
    te_bound_plan bound;
    TE_LIST(slot) slots;
    te_recording *recording; // of the launches as they are now
    bool may_fail_midway;    // it calls a user's function
    te_plan *prev, *next;
};

static const te_storage *storage_of(const te_plan *plan, const slot *held) {
    return &plan->bound.plan->schedule.storages.items[held->storage];
}

static void forget_recording(te_plan *plan) {
    if (plan->recording) plan->ctx->device->ops->forget(plan->ctx->device, plan->recording);
    plan->recording = nullptr;
}

static void free_plan(te_context *ctx, te_plan *plan) {
    forget_recording(plan);
    for (const slot *held = plan->slots.items; held && held < plan->slots.items + plan->slots.count; held++) {
        if (held->variable)
            te_tensor_release(held->variable);
        else
            te_node_release(held->frozen);
    }
    if (plan->bound.plan) te_cached_plan_release(&ctx->plans, plan->bound.plan);
    te_bound_plan_free(ctx, &plan->bound);
    DL_DELETE(ctx->compiled_plans, plan);
    free(plan->slots.items);
    free(plan);
}

void te_plan_free(te_plan *plan) {
    if (plan) free_plan(plan->ctx, plan);
}

void te_free_compiled_plans(te_context *ctx) {
    while (ctx->compiled_plans) free_plan(ctx, ctx->compiled_plans);
}

// --- Compiling ---

static bool is_from_before(const te_graph *graph, const te_node *node) {
    return node->record != graph->outermost_record;
}

// Stores every input, so that the program ends at them.
static te_status store_inputs(te_context *ctx) {
    const te_graph *graph = &ctx->graph;
    te_program *program = te_begin_program(ctx);
    bool ok = true;
    for (size_t i = 0; ok && i < graph->inputs.count; i++) {
        te_node *node = graph->inputs.items[i]->node;
        if (is_from_before(graph, node)) ok = te_program_add(program, node, TE_FATE_FORCED) >= 0;
    }
    for (size_t i = 0; ok && i < graph->writes.count; i++) {
        te_node *node = graph->writes.items[i].node;
        if (is_from_before(graph, node)) ok = te_program_add(program, node, TE_FATE_FORCED) >= 0;
    }
    for (size_t i = 0; ok && i < graph->kept.count; i++) {
        te_node *node = te_variable_of(graph->kept.items[i])->node;
        if (is_from_before(graph, node)) ok = te_program_add(program, node, TE_FATE_FORCED) >= 0;
    }
    return ok ? te_run_program(ctx) : TE_ERR_MEMORY;
}

// Host data that the record kept becomes a copy of that data, for each run to refresh.
static te_status copy_kept_data(const te_graph *graph) {
    for (size_t i = 0; i < graph->kept.count; i++) {
        te_tensor *variable = te_variable_of(graph->kept.items[i]);
        bool is_data = variable->node->kind == TE_NODE_STORED && !is_from_before(graph, variable->node);
        if (!is_data || variable->home || graph->kept.items[i]->keeps == 0) continue;
        te_node *copy = te_node_copy(variable->node, TE_COPY_PLAIN);
        if (!copy) return te_last_status();
        te_tensor_rebind(variable, copy);
    }
    return TE_OK;
}

static te_status flatten_record(te_context *ctx) {
    te_begin_program(ctx)->recomputed_record = ctx->graph.outermost_record;
    return te_add_records(ctx, TE_FOR_COMPILE);
}

static bool can_be_stored(const te_node *node) { return node->kind != TE_NODE_LIST && node->kind != TE_NODE_CALL; }

// A gradient may read values that lie behind an input. Storing those too keeps a run from computing them again, from
// tensors that have changed since.
static te_status store_history(te_context *ctx) {
    const te_program *program = &ctx->program;
    if (!program->computes_older) return TE_OK;
    TE_LIST(te_node *) older = {};
    bool ok = true;
    for (size_t i = 0; i < program->nodes.count; i++) {
        const te_node *reader = program->nodes.items[i];
        if (is_from_before(&ctx->graph, reader) && can_be_stored(reader)) continue;
        for (int k = 0; ok && k < program->values.items[i].input_count; k++) {
            te_node *node = reader->in[k];
            bool is_computed = program->values.items[te_program_find(program, node)].input_count > 0;
            if (is_computed && is_from_before(&ctx->graph, node) && can_be_stored(node)) ok = TE_PUSH(older, node);
        }
    }
    if (older.count > 0) te_begin_program(ctx);
    for (size_t i = 0; ok && i < older.count; i++)
        ok = te_program_add(&ctx->program, older.items[i], TE_FATE_FORCED) >= 0;
    free(older.items);
    if (!ok || older.count == 0) return ok ? TE_OK : TE_ERR_MEMORY;
    TE_TRY(te_run_program(ctx));
    return flatten_record(ctx);
}

static void note_variable(const te_program *program, te_tensor *variables[], te_tensor *variable, const te_node *node) {
    int index = te_program_find(program, node);
    if (index >= 0) variables[index] = variable;
}

static void note_root(const te_program *program, te_tensor *variables[], te_tensor *variable) {
    int index = te_program_find(program, variable->node);
    if (index >= 0 && !te_program_is_leaf(program, index)) variables[index] = variable;
}

// Finds the variable, if any, that each leaf is read from and each root goes to.
static void find_variables(const te_context *ctx, te_tensor *variables[]) {
    const te_graph *graph = &ctx->graph;
    const te_program *program = &ctx->program;
    for (size_t i = 0; i < graph->inputs.count; i++)
        note_variable(program, variables, graph->inputs.items[i], graph->inputs.items[i]->node);
    for (size_t i = 0; i < graph->writes.count; i++) {
        te_binding write = graph->writes.items[i];
        if (is_from_before(graph, write.node) || write.tensor->home)
            note_variable(program, variables, write.tensor, write.node);
        note_root(program, variables, write.tensor);
    }
    for (size_t i = 0; i < graph->kept.count; i++) note_root(program, variables, te_variable_of(graph->kept.items[i]));
}

static te_status fill_slots(te_plan *plan) {
    const te_program *program = &plan->ctx->program;
    const te_schedule *schedule = &plan->bound.plan->schedule;
    te_tensor **variables = te_calloc(program->nodes.count, sizeof(te_tensor *));
    bool ok = variables && TE_RESERVE(plan->slots, (size_t)schedule->storages.count);
    if (ok) find_variables(plan->ctx, variables);
    for (int i = 0; ok && i < schedule->storages.count; i++) {
        const te_storage *storage = &schedule->storages.items[i];
        if (storage->kind == TE_STORAGE_TEMPORARY) continue;
        int value = storage->kind == TE_STORAGE_INPUT ? storage->leaf : storage->root;
        slot *held = &plan->slots.items[plan->slots.count++];
        *held = (slot){.storage = i, .variable = variables[value]};
        if (held->variable)
            te_tensor_retain(held->variable);
        else
            held->frozen = te_node_retain(program->nodes.items[value]);
        plan->bound.addresses.items[i] =
            storage->kind == TE_STORAGE_INPUT ? te_memory_of(program->nodes.items[value])->address : 0;
    }
    free(variables);
    return ok ? TE_OK : TE_ERR_MEMORY;
}

static te_status bind_record(te_plan *plan) {
    te_context *ctx = plan->ctx;
    TE_TRY(store_inputs(ctx));
    TE_TRY(copy_kept_data(&ctx->graph));
    TE_TRY(flatten_record(ctx));
    TE_TRY(store_history(ctx));
    if (!ctx->program.has_roots) return TE_OK;
    te_status status = te_bind_plan(ctx, &plan->bound);
    if (!plan->bound.plan) return status;
    plan->bound.plan->refs++;
    TE_TRY(status);
    TE_TRY(fill_slots(plan));
    for (int i = 0; i < plan->bound.plan->kernel_count; i++)
        plan->may_fail_midway |= ctx->graph.is_host && plan->bound.plan->kernels[i]->kind == TE_KERNEL_OPAQUE;
    return te_bind_launches(ctx, &plan->bound);
}

static te_plan *compile(te_context *ctx) {
    te_plan *plan = te_calloc(1, sizeof *plan);
    if (!plan) return nullptr;
    plan->ctx = ctx;
    DL_APPEND(ctx->compiled_plans, plan);
    te_status status = bind_record(plan);
    te_release_temporaries(&ctx->graph);
    if (status == TE_OK) return plan;
    free_plan(ctx, plan);
    return nullptr;
}

static te_status expect_outermost_record(const te_context *ctx) {
    if (!ctx) return te_fail_no_context();
    TE_TRY(te_record_expect(&ctx->graph));
    if (te_innermost_record(&ctx->graph)->enclosing_record)
        return te_fail(TE_ERR_STATE, "the record is inside another");
    return TE_OK;
}

te_status te_forbid_compile(te_context *ctx, const char *name) {
    TE_REQUIRE_CONTEXT(ctx);
    TE_REQUIRE(name, "the name");
    if (!ctx->graph.innermost_record) return TE_OK;
    ctx->forbidden_record = ctx->graph.outermost_record;
    (void)snprintf(ctx->forbidder, sizeof ctx->forbidder, "%s", name);
    return TE_OK;
}

te_plan *te_compile(te_context *ctx) {
    if (te_blame(__func__, expect_outermost_record(ctx)) != TE_OK) return nullptr;
    if (ctx->forbidden_record == ctx->graph.outermost_record)
        te_record_note(&ctx->graph, te_fail(TE_ERR_STATE, "te_compile: a plan cannot repeat %s", ctx->forbidder));
    te_plan *plan = nullptr;
    if (te_record_status(&ctx->graph) == TE_OK && !(plan = compile(ctx))) te_blame(__func__, te_last_status());
    te_record_close(&ctx->graph, true);
    return plan;
}

// --- Running ---

static bool can_overwrite(const te_node *node) { return node->buffer && node->refs == 1 && !te_node_is_lent(node); }

// Leaves whoever else holds a written tensor's value with that value.
static te_status prepare_write(te_plan *plan, slot *held) {
    te_tensor *variable = held->variable;
    te_node *node = variable->node;
    TE_TRY(te_check_no_overlap(variable));
    bool must_be_spared = plan->may_fail_midway && storage_of(plan, held)->kind != TE_STORAGE_INPUT;
    if (can_overwrite(node) && !must_be_spared) return TE_OK;
    if (storage_of(plan, held)->kind == TE_STORAGE_INPUT)
        return te_write_variable(variable, te_node_copy(node, TE_COPY_ASSIGNED));
    te_node *replacement = te_node_like(node, TE_NODE_STORED, node->dtype);
    if (replacement) te_node_swap_buffer(replacement, te_buffer_new(plan->ctx, te_node_bytes(node)));
    if (!replacement || !replacement->buffer) return te_last_status();
    held->replacement = te_node_retain(replacement);
    return TE_OK;
}

static const te_node *node_of(const slot *held) {
    return held->replacement ? held->replacement : held->variable ? held->variable->node : held->frozen;
}

// All that can fail comes first, so that the addresses and the rows always agree.
static te_status follow_buffers(te_plan *plan) {
    te_bound_plan *bound = &plan->bound;
    const slot *end = plan->slots.items + plan->slots.count;
    for (const slot *held = plan->slots.items; held < end; held++) TE_TRY(te_make_resident(node_of(held)));
    bool has_moved = false;
    for (const slot *held = plan->slots.items; held < end; held++) {
        uint64_t address = te_memory_of(node_of(held))->address;
        has_moved |= bound->addresses.items[held->storage] != address;
        bound->addresses.items[held->storage] = address;
    }
    if (!has_moved) return TE_OK;
    forget_recording(plan);
    te_schedule_fill_rows(&bound->plan->schedule, bound->sizes.items, bound->addresses.items, nullptr,
                          bound->rows.items);
    return TE_OK;
}

static te_status submit(te_plan *plan) {
    te_device *device = plan->ctx->device;
    const te_launch *launches = plan->bound.launches.items;
    size_t count = plan->bound.launches.count;
    TE_TRY(follow_buffers(plan));
    if (!device->ops->record || plan->ctx->profile) return te_bound_plan_submit(plan->ctx, &plan->bound);
    te_recording *recording = plan->recording;
    if (!recording) TE_TRY(device->ops->record(device, launches, count, &recording));
    return device->ops->replay(device, plan->recording = recording);
}

static void finish_write(slot *held, bool has_run) {
    if (held->replacement) {
        if (has_run) te_tensor_rebind(held->variable, held->replacement);
        te_node_release(held->replacement);
        held->replacement = nullptr;
    } else if (has_run) {
        te_node_forget_history(held->variable->node);
    }
}

te_status te_run(te_plan *plan) {
    TE_REQUIRE(plan, "the plan");
    te_context *ctx = plan->ctx;
    if (ctx->graph.innermost_record) return te_fail(TE_ERR_STATE, "te_run: a record is open");
    if (plan->slots.count == 0) return TE_OK;
    te_status status = TE_OK;
    slot *end = plan->slots.items + plan->slots.count;
    for (slot *held = plan->slots.items; held < end && status == TE_OK; held++)
        if (storage_of(plan, held)->root != TE_NONE) status = prepare_write(plan, held);
    te_release_temporaries(&ctx->graph);
    if (status == TE_OK) status = submit(plan);
    if (status == TE_OK) ctx->launches += (int64_t)plan->bound.launches.count;
    for (slot *held = plan->slots.items; held < end; held++)
        if (storage_of(plan, held)->root != TE_NONE) finish_write(held, status == TE_OK);
    return te_blame(__func__, status);
}
