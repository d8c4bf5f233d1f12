// Contexts, which own a device and its caches, and scopes, which own tensors.
// One thread at a time may use a context. Contexts are independent of each other.
#ifndef TENSOREXPR_CONTEXT_H
#define TENSOREXPR_CONTEXT_H

#include <tensorexpr/types.h>

// `device` is "cpu", "vulkan" or "vulkan:<index or part of a name>". NULL reads TE_DEVICE, else means "cpu".
// Returns NULL on failure, and never another device than the one asked for.
TE_API te_context *te_open(const char *device);

// Frees all that the context made.
TE_API void te_close(te_context *ctx);

// The device, its instruction set or driver, the threads and the cache folder. Valid until the next call on `ctx`.
TE_API const char *te_describe(te_context *ctx);

// The message of this thread's last failure.
TE_API const char *te_last_error(void);

typedef enum {
    TE_OPT_THREADS,      // CPU threads; 0 restores the default
    TE_OPT_FUSION,       // 0 is eager mode, one launch per op
    TE_OPT_MEMORY_LIMIT, // a call that would take TE_STAT_BYTES_LIVE above this gives TE_ERR_MEMORY; 0 is no limit
    // TE_F16 or TE_BF16 lets products of f32 matrices, in attention and gradients too, round their operands to that
    // type if the device has tensor cores or the like for it. Sums and results stay f32. It counts when a product is
    // forced or compiled, and te_dump shows where it was used. 0 and TE_F32 restore the default, which is never to
    // round.
    TE_OPT_MATMUL_ROUNDING
} te_option;

TE_API te_status te_set(te_context *ctx, te_option option, int64_t value);

typedef enum {
    TE_STAT_LAUNCHES,
    TE_STAT_PLANS_BUILT,
    TE_STAT_PLAN_HITS,
    TE_STAT_KERNELS_COMPILED,
    TE_STAT_DISK_HITS,
    TE_STAT_BYTES_LIVE, // tensors and temporaries; neither wrapped memory nor idle pool memory
    TE_STAT_BYTES_PEAK,
    TE_STAT_TENSORS_LIVE
} te_statistic;

// Returns -1 on failure.
TE_API int64_t te_stat(te_context *ctx, te_statistic which);

// Waits for the device, and gives the memory that the context holds for reuse back to the system.
TE_API te_status te_trim(te_context *ctx);

// Ending a scope frees the tensors made in it, except those that were kept.
TE_API te_status te_scope_begin(te_context *ctx);
TE_API te_status te_scope_end(te_context *ctx);

// Ends the scope and hands `t`, with its gradient history, to the enclosing one.
TE_API te_tensor *te_scope_return(te_context *ctx, te_tensor *t);

// Adds a reference that outlives the scope, and returns `t`. te_release undoes one te_keep.
TE_API te_tensor *te_keep(te_tensor *t);
TE_API void te_release(te_tensor *t);

#endif
