#include "backend_cpu/cpu.h"
#include "runtime/buffer.h"

#ifdef TE_HAVE_VULKAN
#include "backend_vk/vulkan.h"
#endif

#include <inttypes.h>
#include <string.h>

static te_status open_vulkan([[maybe_unused]] const char *selector, [[maybe_unused]] te_device **out) {
#ifdef TE_HAVE_VULKAN
    return te_vulkan_open(selector, out);
#else
    return te_fail(TE_ERR_UNSUPPORTED, "this library was built without Vulkan");
#endif
}

static te_status open_device(const char *name, te_device **out) {
    static const char vulkan[] = "vulkan:";
    const char *setting = getenv("TE_DEVICE");
    if (!name) name = setting && *setting ? setting : "cpu";
    if (strcmp(name, "cpu") == 0) return te_cpu_open(out);
    if (strcmp(name, "vulkan") == 0) return open_vulkan(nullptr, out);
    if (strncmp(name, vulkan, strlen(vulkan)) == 0) return open_vulkan(name + strlen(vulkan), out);
    return te_fail(TE_ERR_ARGUMENT, "unknown device \"%s\": use \"cpu\", \"vulkan\" or \"vulkan:<index or name>\"",
                   name);
}

te_context *te_open(const char *device) {
    te_context *ctx = te_calloc(1, sizeof *ctx);
    te_status status = te_blame(__func__, ctx ? open_device(device, &ctx->device) : TE_ERR_MEMORY);
    te_note_open(status);
    if (status != TE_OK || !ctx) {
        free(ctx);
        return nullptr;
    }
    ctx->graph.types = ctx->device->traits.types;
    ctx->graph.rounded_types = ctx->device->traits.matrix_types;
    ctx->graph.is_host = ctx->device->traits.is_host;
    ctx->mode = (te_mode){.is_fused = true, .operand_type = TE_F32};
    const char *dump = getenv("TE_DUMP");
    ctx->prints_plans = dump && strcmp(dump, "1") == 0;
    te_kernel_cache_open(&ctx->kernels, ctx->device);
    ctx->plans.kernels = &ctx->kernels;
    ctx->profile = te_profile_open();
    return ctx;
}

void te_close(te_context *ctx) {
    if (!ctx) return;
    te_profile_close(ctx->profile);
    te_free_readings(ctx);
    te_free_compiled_plans(ctx);
    te_graph_close(&ctx->graph);
    te_bound_plan_free(ctx, &ctx->bound);
    te_program_free(&ctx->program);
    te_plan_cache_clear(&ctx->plans);
    te_kernel_cache_close(&ctx->kernels);
    te_close_device(ctx);
    te_recycler_clear(&ctx->spare_buffers);
    te_text_free(&ctx->description);
    free(ctx->new_buffers.items);
    free(ctx);
}

const char *te_describe(te_context *ctx) {
    if (!ctx) {
        (void)te_blame(__func__, te_fail_no_context());
        return "";
    }
    te_text_free(&ctx->description);
    ctx->device->ops->describe(ctx->device, &ctx->description);
    te_text_print(&ctx->description, ", ");
    te_disk_describe(&ctx->kernels.disk, &ctx->description);
    return te_text_string(&ctx->description);
}

static te_status set_rounding(te_context *ctx, int64_t type) {
    if (type != TE_F16 && type != TE_BF16 && type != TE_F32)
        return te_fail(TE_ERR_ARGUMENT, "te_set: operands round to f16 or bf16, and %" PRId64 " is neither", type);
    ctx->mode.operand_type = te_has_bit(ctx->device->traits.matrix_types, (int)type) ? (te_dtype)type : TE_F32;
    return TE_OK;
}

te_status te_set(te_context *ctx, te_option option, int64_t value) {
    TE_REQUIRE_CONTEXT(ctx);
    if (value < 0) return te_fail(TE_ERR_ARGUMENT, "te_set: the value %" PRId64 " is negative", value);
    switch (option) {
    case TE_OPT_THREADS: return te_blame(__func__, ctx->device->ops->set_threads(ctx->device, value));
    case TE_OPT_FUSION: ctx->mode.is_fused = value != 0; return TE_OK;
    case TE_OPT_MEMORY_LIMIT: ctx->most_bytes = value; return TE_OK;
    case TE_OPT_MATMUL_ROUNDING: return set_rounding(ctx, value ? value : TE_F32);
    default: return te_fail(TE_ERR_ARGUMENT, "te_set: %d is no te_option", (int)option);
    }
}

int64_t te_stat(te_context *ctx, te_statistic which) {
    if (!ctx) {
        (void)te_blame(__func__, te_fail_no_context());
        return -1;
    }
    switch (which) {
    case TE_STAT_LAUNCHES: return ctx->launches;
    case TE_STAT_PLANS_BUILT: return ctx->plans_built;
    case TE_STAT_PLAN_HITS: return ctx->plan_hits;
    case TE_STAT_KERNELS_COMPILED: return ctx->kernels.compiled;
    case TE_STAT_DISK_HITS: return ctx->kernels.disk_hits;
    case TE_STAT_BYTES_LIVE: return ctx->bytes_live;
    case TE_STAT_BYTES_PEAK: return ctx->bytes_peak;
    case TE_STAT_TENSORS_LIVE: return ctx->graph.tensor_count;
    default: te_error_set(TE_ERR_ARGUMENT, "te_stat: %d is no te_statistic", (int)which); return -1;
    }
}

te_status te_trim(te_context *ctx) {
    TE_REQUIRE_CONTEXT(ctx);
    TE_TRY(te_blame(__func__, ctx->device->ops->wait(ctx->device)));
    ctx->device->ops->trim(ctx->device);
    te_graph_trim(&ctx->graph);
    te_recycler_clear(&ctx->spare_buffers);
    return TE_OK;
}
