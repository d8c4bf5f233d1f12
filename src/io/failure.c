#include "io/failure.h"

#include <tensorexpr/tensor.h>

enum { LONGEST_PATH_SHOWN = TE_MESSAGE_BYTES / 2 };

te_status te_blame_file(const char *name, const char *path, te_status status) {
    if (status != TE_OK && path) te_error_set(status, "%.*s: %s", LONGEST_PATH_SHOWN, path, te_last_error());
    return te_blame(name, status);
}

te_tensor *te_failed_load(const char *name, const char *path, te_context *ctx) {
    te_status status = te_blame_file(name, path, te_last_status());
    return te_error(ctx, status, te_last_error());
}
