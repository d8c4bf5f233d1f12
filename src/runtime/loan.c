// Memory whose life does not end with its buffer's: it is lent out, or has owners to tell.
#include "ops/build.h"
#include "runtime/borrow.h"
#include "runtime/buffer.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

// Takes device memory back from any thread. It closes the device if it outlives the context.
typedef struct te_lender {
    pthread_mutex_t lock;
    te_device *device;
    size_t refs; // the context, and the loans of device memory that are out
    bool context_is_closed;
    struct te_loan *returned; // for the context's own thread to release
} lender;

typedef struct {
    void (*release)(void *);
    void *owner;
} claim;

typedef struct te_loan {
    atomic_size_t refs;
    TE_LIST(claim) owners;
    lender *source; // of `memory`; NULL if that is the user's
    te_memory memory;
    struct te_loan *next;
} loan;

// Releases the lender's lock, and one reference to it.
static void leave(lender *source) {
    while (source->context_is_closed && source->returned) {
        loan *returned = source->returned;
        source->returned = returned->next;
        source->device->ops->release(source->device, &returned->memory);
        free(returned);
    }
    bool is_last = --source->refs == 0;
    pthread_mutex_unlock(&source->lock);
    if (!is_last) return;
    source->device->ops->close(source->device);
    pthread_mutex_destroy(&source->lock);
    free(source);
}

static void give_back(void *argument) {
    loan *ended = argument;
    if (atomic_fetch_sub(&ended->refs, 1) > 1) return;
    for (size_t i = 0; i < ended->owners.count; i++) ended->owners.items[i].release(ended->owners.items[i].owner);
    free(ended->owners.items);
    lender *source = ended->source;
    if (!source) {
        free(ended);
        return;
    }
    pthread_mutex_lock(&source->lock);
    ended->next = source->returned;
    source->returned = ended;
    leave(source);
}

static void collect_returned(te_context *ctx) {
    if (!ctx->lender) return;
    pthread_mutex_lock(&ctx->lender->lock);
    loan *returned = ctx->lender->returned;
    ctx->lender->returned = nullptr;
    pthread_mutex_unlock(&ctx->lender->lock);
    for (loan *next = nullptr; returned; returned = next) {
        next = returned->next;
        ctx->device->ops->release(ctx->device, &returned->memory);
        free(returned);
    }
}

void te_loan_end(te_context *ctx, loan *ended) {
    give_back(ended);
    collect_returned(ctx);
}

void te_close_device(te_context *ctx) {
    if (!ctx->lender) {
        ctx->device->ops->close(ctx->device);
        return;
    }
    pthread_mutex_lock(&ctx->lender->lock);
    ctx->lender->context_is_closed = true;
    leave(ctx->lender);
}

static lender *lender_of(te_context *ctx) {
    if (!ctx->lender && (ctx->lender = te_malloc(sizeof(lender))))
        *ctx->lender = (lender){.lock = PTHREAD_MUTEX_INITIALIZER, .device = ctx->device, .refs = 1};
    return ctx->lender;
}

static loan *loan_of(te_device_buffer *buffer) {
    if (buffer->loan) return buffer->loan;
    lender *source = buffer->wrapping ? nullptr : lender_of(buffer->ctx);
    if ((!buffer->wrapping && !source) || !(buffer->loan = te_malloc(sizeof(loan)))) return nullptr;
    *buffer->loan = (loan){.refs = 1, .source = source, .memory = buffer->memory};
    if (source) {
        pthread_mutex_lock(&source->lock);
        source->refs++;
        pthread_mutex_unlock(&source->lock);
    }
    return buffer->loan;
}

te_status te_buffer_add_owner(te_device_buffer *buffer, void (*release)(void *), void *owner) {
    loan *shared = loan_of(buffer);
    return shared && TE_PUSH(shared->owners, ((claim){release, owner})) ? TE_OK : TE_ERR_MEMORY;
}

bool te_node_is_lent(const te_node *node) {
    const te_device_buffer *buffer = te_device_buffer_of(node->buffer);
    return buffer && buffer->loan && !buffer->wrapping && buffer->loan->refs > 1;
}

static void give_back_nothing([[maybe_unused]] void *owner) {}

static te_status lend(te_tensor *tensor, void **data, int64_t *strides, void (**release)(void *), void **owner) {
    te_context *ctx = te_context_of_graph(tensor->graph);
    if (!ctx->device->traits.is_host) return te_fail(TE_ERR_UNSUPPORTED, "only the CPU can share its memory");
    collect_returned(ctx);
    te_place place = te_place_dense(&tensor->node->shape);
    bool lends_base = strides && tensor->base && te_place_of_view(tensor->node, nullptr, &place);
    const te_node *node = te_tensor_stored(lends_base ? tensor->base : tensor);
    if (!node) return te_last_status();
    TE_TRY(te_check_fault(ctx));
    if (strides) memcpy(strides, place.stride, sizeof place.stride);
    *data = *owner = nullptr;
    *release = give_back_nothing;
    if (node->count == 0) return TE_OK;
    loan *shared = loan_of(te_device_buffer_of(node->buffer));
    if (!shared) return TE_ERR_MEMORY;
    shared->refs++;
    *data = (char *)te_host_pointer(&shared->memory) + place.offset * (int64_t)te_dtype_size(node->dtype);
    *release = give_back;
    *owner = shared;
    return TE_OK;
}

te_status te_lend(const char *name, te_tensor *t, void **data, int64_t *strides, void (**release)(void *),
                  void **owner) {
    te_call call = {.name = name};
    return te_call_end_status(&call,
                              te_call_admit(&call, t) ? lend(t, data, strides, release, owner) : TE_ERR_ARGUMENT);
}
