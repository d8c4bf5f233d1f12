// From kernel variants to loaded code, by way of the disk store or the device's compiler.
#ifndef TE_CACHE_BUILD_H
#define TE_CACHE_BUILD_H

#include "cache/kernels.h"

typedef struct {
    const te_kernel *kernel;
    te_variant variant;
    te_code *code;         // NULL unless it succeeded
    size_t compiled_bytes; // 0 if it came from disk
} te_build;

// Runs the builds on several threads. On failure some may have succeeded.
te_status te_build_all(te_kernel_cache *cache, te_build builds[], size_t count);

#endif
