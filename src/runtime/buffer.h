// The memory behind stored nodes.
#ifndef TE_RUNTIME_BUFFER_H
#define TE_RUNTIME_BUFFER_H

#include "runtime/context.h"

typedef struct {
    te_buffer buffer; // first, so that it stands for the whole
    te_context *ctx;
    te_memory memory;
    struct te_wrapping *wrapping; // if the memory is the user's
    struct te_loan *loan;         // if it has been lent, or has an owner to tell
                                  // While it is offloaded it has no memory, and one of these.
    te_download *download;
    void *host_copy;
} te_device_buffer;

static inline te_device_buffer *te_device_buffer_of(te_buffer *buffer) { return (te_device_buffer *)buffer; }
static inline const te_memory *te_memory_of(const te_node *node) { return &te_device_buffer_of(node->buffer)->memory; }

// Of memory on the CPU.
static inline void *te_host_pointer(const te_memory *memory) {
    return (void *)(uintptr_t)memory->address; // NOLINT(performance-no-int-to-ptr): kernels take addresses as integers
}

// Device memory that counts in the context's statistics, and against its cap.
te_status te_allocate(te_context *ctx, size_t bytes, te_memory *out);
void te_deallocate(te_context *ctx, const te_memory *memory);

// A buffer with new memory, or with none if `bytes` is 0. Returns NULL on failure.
te_buffer *te_buffer_new(te_context *ctx, size_t bytes);

// --- offload.c ---

static inline bool te_buffer_is_offloaded(const te_device_buffer *buffer) {
    return buffer->download || buffer->host_copy;
}

te_status te_bring_back(const te_node *node);
void te_drop_host_copy(te_device_buffer *buffer);

// Call it before te_memory_of.
static inline te_status te_make_resident(const te_node *node) {
    return node->buffer && te_buffer_is_offloaded(te_device_buffer_of(node->buffer)) ? te_bring_back(node) : TE_OK;
}

// --- wrap.c ---

// Fails if the variable wraps memory that another wrap overlaps.
te_status te_check_no_overlap(const te_tensor *variable);
void te_wrapping_end(te_context *ctx, struct te_wrapping *ended);

// --- loan.c ---

// Makes `release(owner)` run when neither the buffer nor anyone it was lent to needs the memory.
te_status te_buffer_add_owner(te_device_buffer *buffer, void (*release)(void *), void *owner);

// Whether someone outside the library reads the node's memory, and expects it to stay as it is.
bool te_node_is_lent(const te_node *node);
void te_loan_end(te_context *ctx, struct te_loan *ended);

// Closes the context's device, as soon as none of its memory is out on loan.
void te_close_device(te_context *ctx);

#endif
