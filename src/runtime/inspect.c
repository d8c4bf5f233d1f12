// Showing what a force would run.
#include "dump/dump.h"
#include "graph/record.h"
#include "runtime/context.h"

static te_status show_program(te_context *ctx, FILE *out, te_dump_format format) {
    te_planner planner;
    te_status status = te_planner_run(&planner, &ctx->program, &ctx->device->traits);
    if (status == TE_OK) status = te_dump_plan(&planner, ctx->device, out, format);
    te_planner_free(&planner);
    return status;
}

static te_status check_output(FILE *out, te_dump_format format) {
    if (!out) return te_fail(TE_ERR_ARGUMENT, "the file is NULL");
    return (unsigned)format <= TE_DUMP_JSON ? TE_OK : te_fail(TE_ERR_ARGUMENT, "%d is no te_dump_format", (int)format);
}

static te_status dump_tensor(te_tensor *tensor, FILE *out, te_dump_format format) {
    te_context *ctx = te_context_of_graph(tensor->graph);
    TE_TRY(check_output(out, format));
    TE_TRY(te_add_evaluation(te_begin_program(ctx), tensor));
    te_program_survey(&ctx->program);
    return show_program(ctx, out, format);
}

te_status te_dump(te_tensor *t, FILE *out, te_dump_format format) {
    te_call call = {.name = __func__};
    return te_call_end_status(&call, te_call_admit(&call, t) ? dump_tensor(t, out, format) : TE_ERR_ARGUMENT);
}

// The references that a commit would drop before it plans. They are taken off the counts for the survey, and put back.
typedef TE_LIST(te_node *) node_list;

static bool discount(node_list *dropped, te_node *first) {
    size_t next = dropped->count;
    if (!TE_PUSH(*dropped, first)) return false;
    for (; next < dropped->count; next++) {
        te_node *node = dropped->items[next];
        if (!TE_RESERVE(*dropped, dropped->count + TE_MAX_INPUTS)) {
            dropped->count = next;
            return false;
        }
        if (--node->refs > 0) continue;
        for (int k = 0; k < node->input_count; k++) dropped->items[dropped->count++] = node->in[k];
    }
    return true;
}

static bool discount_record(const te_context *ctx, node_list *dropped) {
    const te_graph *graph = &ctx->graph;
    bool ok = true;
    for (size_t i = graph->tensors.count;
         ok && i-- > 0 && graph->tensors.items[i]->record == graph->outermost_record;) {
        const te_tensor *tensor = graph->tensors.items[i];
        if (tensor->node && !tensor->base && !te_outlives_records(tensor)) ok = discount(dropped, tensor->node);
    }
    for (size_t i = 0; ok && i < graph->writes.count; i++) {
        te_binding write = graph->writes.items[i];
        if (!te_is_first_write(write) || !te_outlives_records(write.tensor)) ok = discount(dropped, write.node);
    }
    for (size_t i = 0; ok && i < ctx->program.nodes.count; i++) {
        const te_node *node = ctx->program.nodes.items[i];
        bool forgets_history = node->buffer && node->record == graph->outermost_record && node->refs > 0;
        for (int k = 0; ok && forgets_history && k < node->input_count; k++) ok = discount(dropped, node->in[k]);
    }
    return ok;
}

static te_status dump_record(te_context *ctx, FILE *out, te_dump_format format) {
    TE_TRY(check_output(out, format));
    if (!ctx->graph.innermost_record) return te_fail(TE_ERR_STATE, "no record is open");
    TE_TRY(te_record_status(&ctx->graph));
    te_begin_program(ctx);
    TE_TRY(te_add_records(ctx, TE_FOR_DUMP));
    node_list dropped = {};
    bool ok = discount_record(ctx, &dropped);
    if (ok) te_program_survey(&ctx->program);
    for (size_t i = 0; i < dropped.count; i++) dropped.items[i]->refs++;
    free(dropped.items);
    return ok ? show_program(ctx, out, format) : TE_ERR_MEMORY;
}

te_status te_dump_record(te_context *ctx, FILE *out, te_dump_format format) {
    te_call call = te_call_in(__func__, ctx);
    return te_call_end_status(&call, ctx ? dump_record(ctx, out, format) : TE_ERR_ARGUMENT);
}
