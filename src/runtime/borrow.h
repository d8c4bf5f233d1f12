// Sharing memory with code outside the library. `name` is the public function that errors name, and a literal.
#ifndef TE_RUNTIME_BORROW_H
#define TE_RUNTIME_BORROW_H

#include <tensorexpr/types.h>

typedef struct {
    te_dtype type;
    te_shape shape;
    const int64_t *strides; // in elements, or NULL for row-major
    char *data;
    bool is_read_only;
} te_foreign_memory;

// Wraps `memory` on the CPU, and copies it to any other device.
// Calls `release(owner)`, unless that is NULL, exactly once: after the last reader, or on failure.
te_tensor *te_borrow(const char *name, te_context *ctx, te_foreign_memory memory, void (*release)(void *), void *owner);

// Evaluates a CPU tensor and shares its memory until `(*release)(*owner)`, which any thread may call, even after
// te_close. Assignments leave that memory alone unless it is wrapped. `strides` gets TE_MAX_RANK of them; if it is NULL
// the memory is row-major, and may be a copy. On another device it gives TE_ERR_UNSUPPORTED.
te_status te_lend(const char *name, te_tensor *t, void **data, int64_t *strides, void (**release)(void *),
                  void **owner);

#endif
