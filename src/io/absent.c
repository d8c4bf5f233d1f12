// The functions of the optional parts, in a build without them. They refuse, so that every build has the same ABI.
#include "base/error.h"

#include <tensorexpr/dlpack.h>
#include <tensorexpr/file.h>
#include <tensorexpr/tensor.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

#ifdef TE_WITHOUT_SAFETENSORS

static te_status lack_safetensors(const char *name) {
    return te_fail(TE_ERR_UNSUPPORTED, "%s: this build lacks safetensors: install Jansson and rebuild", name);
}

te_safetensors *te_safetensors_open(const char *path) {
    lack_safetensors(__func__);
    return nullptr;
}

void te_safetensors_close(te_safetensors *file) {}
size_t te_safetensors_count(const te_safetensors *file) { return 0; }
const char *te_safetensors_name(const te_safetensors *file, size_t index) { return nullptr; }
int te_safetensors_has(const te_safetensors *file, const char *name) { return 0; }
const char *te_safetensors_metadata(const te_safetensors *file, const char *key) { return nullptr; }
const char *te_safetensors_metadata_key(const te_safetensors *file, size_t index) { return nullptr; }

te_tensor *te_safetensors_load(te_context *ctx, const te_safetensors *file, const char *name) {
    lack_safetensors(__func__);
    return te_error(ctx, TE_ERR_UNSUPPORTED, te_last_error());
}

te_status te_safetensors_save(size_t count, const char *const names[], te_tensor *const tensors[],
                              const char *const metadata[], const char *path) {
    return lack_safetensors(__func__);
}

#endif

#ifdef TE_WITHOUT_DLPACK

static void *lack_dlpack(const char *name) {
    te_error_set(TE_ERR_UNSUPPORTED, "%s: this build lacks DLPack: install its header and rebuild", name);
    return nullptr;
}

te_tensor *te_from_dlpack(te_context *ctx, struct DLManagedTensor *source) {
    lack_dlpack(__func__);
    return te_error(ctx, TE_ERR_UNSUPPORTED, te_last_error());
}

te_tensor *te_from_dlpack_versioned(te_context *ctx, struct DLManagedTensorVersioned *source) {
    lack_dlpack(__func__);
    return te_error(ctx, TE_ERR_UNSUPPORTED, te_last_error());
}

struct DLManagedTensor *te_to_dlpack(te_tensor *t) { return lack_dlpack(__func__); }
struct DLManagedTensorVersioned *te_to_dlpack_versioned(te_tensor *t) { return lack_dlpack(__func__); }

#endif
