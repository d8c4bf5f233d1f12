#include "runtime/context.h"

#ifdef TE_HAVE_VULKAN
#include "backend_vk/vulkan.h"
#endif

#include <tensorexpr/system.h>

const char *te_version() { return TE_VERSION; }

int te_vulkan_device_count() {
    int count = 0;
#ifdef TE_HAVE_VULKAN
    te_status status = te_vulkan_count(&count);
#else
    te_status status = te_fail(TE_ERR_UNSUPPORTED, "this library was built without Vulkan");
#endif
    return te_blame(__func__, status) == TE_OK ? count : -1;
}

int te_supports(te_context *ctx, te_dtype type) {
    if (ctx && (unsigned)type < TE_DTYPE_COUNT) return te_has_bit(ctx->graph.types, (int)type);
    if (ctx)
        te_error_set(TE_ERR_ARGUMENT, "te_supports: %d is no te_dtype", (int)type);
    else
        (void)te_blame(__func__, te_fail_no_context());
    return 0;
}

te_status te_cache_inspect(te_context *ctx, te_cache_info *out) {
    TE_REQUIRE_CONTEXT(ctx);
    TE_REQUIRE(out, "the place for the result");
    const te_disk *disk = &ctx->kernels.disk;
    *out = (te_cache_info){.folder = disk->folder < 0 ? nullptr : disk->path,
                           .is_read_only = disk->is_read_only,
                           .most_bytes = disk->most_bytes};
    return te_blame(__func__, te_disk_measure(disk, &out->kernels, &out->bytes));
}

te_status te_cache_clear(te_context *ctx) {
    TE_REQUIRE_CONTEXT(ctx);
    return te_blame(__func__, te_disk_clear(&ctx->kernels.disk));
}
