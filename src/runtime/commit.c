// Assignments, and closing records.
#include "graph/record.h"
#include "ops/build.h"
#include "runtime/buffer.h"

#include <tensorexpr/eval.h>

bool te_outlives_records(const te_tensor *variable) {
    return variable->record != variable->graph->outermost_record || variable->keeps > 0 || variable->home;
}

// A compiled plan runs again on the same addresses, so all of its targets are pinned, as wrapped ones always are.
static te_status add_write(te_program *program, te_binding write, te_purpose purpose) {
    te_tensor *variable = write.tensor;
    te_node *value = variable->node;
    if (value == write.node) return TE_OK;
    bool is_local = variable->record == variable->graph->outermost_record && !variable->home;
    bool is_pinned = value->count > 0 && (variable->home || (purpose == TE_FOR_COMPILE && !is_local));
    if (is_pinned && purpose != TE_FOR_DUMP) TE_TRY(te_check_no_overlap(variable));
    if (is_pinned && te_node_is_stored(value)) {
        if (!(value = te_node_copy(value, TE_COPY_DETACHED))) return te_last_status();
        if (purpose != TE_FOR_DUMP) te_tensor_rebind(variable, value);
    }
    bool may_overwrite = is_pinned || (purpose != TE_FOR_COMPILE && !te_node_is_lent(write.node));
    return te_program_add_write(program, value, may_overwrite ? write.node : nullptr, is_pinned);
}

te_status te_add_records(te_context *ctx, te_purpose purpose) {
    te_graph *graph = &ctx->graph;
    for (size_t i = 0; i < graph->writes.count; i++) {
        te_binding write = graph->writes.items[i];
        if (te_is_first_write(write) && te_outlives_records(write.tensor))
            TE_TRY(add_write(&ctx->program, write, purpose));
    }
    for (size_t i = 0; i < graph->kept.count; i++) {
        if (graph->kept.items[i]->keeps == 0) continue;
        const te_tensor *variable = te_variable_of(graph->kept.items[i]);
        bool stays_in_scope = variable->record != graph->outermost_record && !variable->has_left_scope;
        if (te_program_add(&ctx->program, variable->node, stays_in_scope ? TE_FATE_FORCED : TE_FATE_PLAIN) < 0)
            return TE_ERR_MEMORY;
    }
    return TE_OK;
}

// The record's scope ends first, so that what it alone could read is free to be overwritten.
static te_status run_record(te_context *ctx) {
    te_record_prune(&ctx->graph);
    te_begin_program(ctx)->closing_record = ctx->graph.outermost_record;
    te_status status = te_add_records(ctx, TE_FOR_COMMIT);
    te_release_temporaries(&ctx->graph);
    return status == TE_OK ? te_run_program(ctx) : status;
}

te_status te_record(te_context *ctx) {
    TE_REQUIRE_CONTEXT(ctx);
    TE_TRY(te_blame(__func__, te_scope_check_depth(&ctx->graph)));
    return te_blame(__func__, te_record_open(&ctx->graph));
}

te_status te_commit(te_context *ctx) {
    TE_REQUIRE_CONTEXT(ctx);
    te_graph *graph = &ctx->graph;
    TE_TRY(te_blame(__func__, te_record_expect(graph)));
    te_status status = te_record_status(graph);
    if (status == TE_OK && !te_innermost_record(graph)->enclosing_record) status = te_blame(__func__, run_record(ctx));
    te_record_close(graph, status != TE_OK);
    return status;
}

te_status te_discard(te_context *ctx) {
    TE_REQUIRE_CONTEXT(ctx);
    TE_TRY(te_blame(__func__, te_record_expect(&ctx->graph)));
    te_record_close(&ctx->graph, true);
    return TE_OK;
}

te_status te_write_variable(te_tensor *variable, te_node *value) {
    te_graph *graph = variable->graph;
    if (!value) return te_last_status();
    TE_TRY(te_check_no_overlap(variable));
    if (graph->innermost_record) return te_record_write(variable, value);
    TE_TRY(te_record_open(graph));
    te_status status = te_record_write(variable, value);
    te_release_temporaries(graph);
    if (status == TE_OK) status = run_record(te_context_of_graph(graph));
    te_record_close(graph, status != TE_OK);
    return status;
}

te_status te_assign_node(te_tensor *target, te_node *value) {
    return te_write_variable(te_variable_of(target), te_node_assigned(target, value));
}

te_status(te_assign)(te_tensor *target, te_arg value) {
    te_call call = {.name = __func__};
    te_call_admit(&call, target);
    te_node *node = te_call_use_arg(&call, value);
    te_status status = te_call_end_status(&call, node ? te_assign_node(target, node) : te_last_status());
    return te_record_note(call.graph, status);
}
