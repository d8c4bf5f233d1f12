#include "target.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void require(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "failed: %s (last error: %s)\n", what, te_last_error());
    abort();
}

const char *file_with(const uint8_t *data, size_t size) {
    static int file = -1;
    static char path[64];
    if (file < 0) file = memfd_create("input", MFD_CLOEXEC);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    require(ftruncate(file, (off_t)size) == 0 && pwrite(file, data, size, 0) == (ssize_t)size, "the input is written");
    return path;
}

static size_t bytes_of(const te_tensor *t) {
    static const size_t sizes[] = {1, 1, 1, 4, 8, 2, 2, 4, 8};
    size_t bytes = sizes[te_dtype_of(t)];
    for (int axis = 0; axis < te_shape_of(t).rank; axis++) bytes *= (size_t)te_dim(t, axis);
    return bytes;
}

void check_loaded(te_tensor *t, const char *function, size_t size) {
    if (te_check(t) != TE_OK) {
        require(strncmp(te_last_error(), function, strlen(function)) == 0, "the message names the function");
        return;
    }
    size_t bytes = bytes_of(t);
    require(bytes <= 2 * size, "the tensor fits its file, widened");
    void *values = malloc(bytes + 1);
    require(values && te_read(t, values, bytes) == TE_OK, "the tensor can be read");
    free(values);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static te_context *ctx;
    if (!ctx) ctx = te_open("cpu");
    require(te_scope_begin(ctx) == TE_OK, "a scope begins");
    try_input(ctx, data, size);
    require(te_scope_end(ctx) == TE_OK && te_stat(ctx, TE_STAT_TENSORS_LIVE) == 0, "no tensor is left");
    return 0;
}
