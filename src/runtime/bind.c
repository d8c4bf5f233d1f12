// From a program to launches.
#include "dump/dump.h"
#include "runtime/buffer.h"

static te_status build_plan(te_context *ctx, te_bound_plan *bound) {
    te_planner planner;
    te_status status = te_planner_run(&planner, &ctx->program, &ctx->device->traits);
    if (status == TE_OK) status = te_plan_cache_add(&ctx->plans, &planner, &bound->sizes, &bound->plan);
    if (status == TE_OK) ctx->plans_built++;
    if (status == TE_OK && ctx->prints_plans) (void)te_dump_plan(&planner, ctx->device, stderr, TE_DUMP_PLAN);
    te_planner_free(&planner);
    return status;
}

static te_status take_temporaries(te_context *ctx, te_bound_plan *bound) {
    const te_cached_plan *plan = bound->plan;
    TE_TRY(te_convoys_form(&bound->convoys, &plan->schedule, plan->kernels, bound->sizes.items,
                           te_bands_in_mode(&ctx->device->traits, ctx->program.mode), bound->addresses.items));
    te_schedule schedule = te_convoys_schedule(&bound->convoys, &plan->schedule);
    size_t bytes = 0;
    TE_TRY(te_schedule_lay_out(&schedule, bound->sizes.items, bound->addresses.items, &bytes));
    if (bytes == 0) return TE_OK;
    te_memory temporaries;
    TE_TRY(te_allocate(ctx, bytes, &temporaries));
    bound->temporaries = temporaries;
    for (int i = 0; i < schedule.storages.count; i++)
        if (schedule.storages.items[i].kind == TE_STORAGE_TEMPORARY) bound->addresses.items[i] += temporaries.address;
    return TE_OK;
}

te_status te_bind_plan(te_context *ctx, te_bound_plan *bound) {
    TE_TRY(te_plan_cache_find(&ctx->plans, &ctx->program, &bound->sizes, &bound->plan));
    if (bound->plan)
        ctx->plan_hits++;
    else
        TE_TRY(build_plan(ctx, bound));
    const te_schedule *schedule = &bound->plan->schedule;
    if (!TE_RESERVE(bound->addresses, (size_t)schedule->storages.count) ||
        !TE_RESERVE(bound->rows, (size_t)schedule->words.count) ||
        !TE_RESERVE(bound->launches, (size_t)schedule->steps.count))
        return TE_ERR_MEMORY;
    return take_temporaries(ctx, bound);
}

te_status te_bind_launches(te_context *ctx, te_bound_plan *bound) {
    const te_schedule *schedule = &bound->plan->schedule;
    te_schedule_fill_rows(schedule, bound->sizes.items, bound->addresses.items, ctx->program.nodes.items,
                          bound->rows.items);
    te_schedule_fill_launches(schedule, bound->plan->kernels, bound->rows.items, bound->launches.items);
    te_convoys_arrange(&bound->convoys, bound->launches.items);
    bound->launches.count = (size_t)schedule->steps.count;
    return te_kernel_cache_equip(&ctx->kernels, bound->launches.items, bound->launches.count);
}

te_status te_bound_plan_submit(te_context *ctx, const te_bound_plan *bound) {
    if (ctx->profile) return te_profile_submit(ctx->profile, ctx->device, bound->launches.items, bound->launches.count);
    return ctx->device->ops->submit(ctx->device, bound->launches.items, bound->launches.count);
}

void te_bound_plan_drop_temporaries(te_context *ctx, te_bound_plan *bound) {
    if (bound->temporaries.bytes) te_deallocate(ctx, &bound->temporaries);
    bound->temporaries.bytes = 0;
}

void te_bound_plan_free(te_context *ctx, te_bound_plan *bound) {
    te_bound_plan_drop_temporaries(ctx, bound);
    free(bound->sizes.items);
    free(bound->rows.items);
    free(bound->addresses.items);
    free(bound->launches.items);
    te_convoys_free(&bound->convoys);
}
