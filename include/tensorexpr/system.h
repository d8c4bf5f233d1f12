// What the library finds on this machine: its devices, and the cache of compiled kernels.
#ifndef TENSOREXPR_SYSTEM_H
#define TENSOREXPR_SYSTEM_H

#include <tensorexpr/types.h>

// Of the library that is running, such as "0.1.0".
TE_API const char *te_version(void);

// The devices are "vulkan:0" and on. Those that te_open refuses, saying what they lack, count too. Returns -1 if Vulkan
// cannot be used at all.
TE_API int te_vulkan_device_count(void);

// Whether the device computes with `type`; 0 on failure.
TE_API int te_supports(te_context *ctx, te_dtype type);

// All devices and processes that name one folder share it.
typedef struct {
    const char *folder; // NULL if there is no cache, and te_describe says why; lasts as long as the context
    int is_read_only;
    int64_t kernels, bytes, most_bytes;
} te_cache_info;

TE_API te_status te_cache_inspect(te_context *ctx, te_cache_info *out);

// Removes the kernels from the folder, and no other file. Contexts that are running keep those that they have loaded.
TE_API te_status te_cache_clear(te_context *ctx);

#endif
