// Tensors on the user's memory.
#include "base/hash.h"
#include "ops/build.h"
#include "runtime/borrow.h"
#include "runtime/buffer.h"

#include <search.h>
#include <stdckdint.h>
#include <tensorexpr/tensor.h>
#include <utlist.h>

// A strided wrap is a view of a dense one of rank 1, which spans it.
typedef struct {
    char *data;
    int64_t type, rank, dim[TE_MAX_RANK];
} wrap_key;

// Wrappings lie in a search tree, where none overlaps another. One that could not join it is a *stray*, in a list.
typedef struct te_wrapping {
    wrap_key key;
    te_device_buffer *buffer;
    uint64_t was_alone_at;           // how many wrappings the context had made when this one last overlapped none
    struct te_wrapping *prev, *next; // of a stray; else NULL
    UT_hash_handle hh;
} wrapping;

// By address; 0 if they overlap.
static int compare_places(const void *first, const void *second) {
    const te_memory *a = &((const wrapping *)first)->buffer->memory, *b = &((const wrapping *)second)->buffer->memory;
    return (b->address + b->bytes <= a->address) - (a->address + a->bytes <= b->address);
}

static bool joins_tree(te_context *ctx, wrapping *added) {
    wrapping *const *filed = tsearch(added, &ctx->disjoint_wrappings, compare_places);
    return filed && *filed == added;
}

static void list_stray(te_context *ctx, wrapping *stray) { DL_APPEND(ctx->stray_wrappings, stray); }

static void unlist_stray(te_context *ctx, wrapping *stray) {
    DL_DELETE(ctx->stray_wrappings, stray);
    stray->prev = stray->next = nullptr;
}

void te_wrapping_end(te_context *ctx, wrapping *ended) {
    if (ended->prev)
        unlist_stray(ctx, ended);
    else
        tdelete(ended, &ctx->disjoint_wrappings, compare_places);
    HASH_DEL(ctx->wrappings, ended);
    free(ended);
}

// On its way it moves each stray that now can into the tree.
static bool is_alone(te_context *ctx, const wrapping *own) {
    for (wrapping *stray = ctx->stray_wrappings, *next = nullptr; stray; stray = next) {
        next = stray->next;
        if (stray != own && compare_places(stray, own) == 0) return false;
        if (joins_tree(ctx, stray)) unlist_stray(ctx, stray);
    }
    return !own->prev || !tfind(own, &ctx->disjoint_wrappings, compare_places);
}

te_status te_check_no_overlap(const te_tensor *variable) {
    if (!variable->home) return TE_OK;
    const te_device_buffer *buffer = te_device_buffer_of(variable->home);
    if (buffer->wrapping->was_alone_at != buffer->ctx->wrappings_made && !is_alone(buffer->ctx, buffer->wrapping))
        return te_fail(TE_ERR_ARGUMENT, "the target wraps memory that another wrap overlaps");
    buffer->wrapping->was_alone_at = buffer->ctx->wrappings_made;
    return TE_OK;
}

// Gives the wrapping of `data`, with `node` as its value if it is new.
static wrapping *find_wrapping(te_context *ctx, te_node *node, char *data) {
    wrap_key key = {data, node->dtype, node->shape.rank, {}};
    memcpy(key.dim, node->shape.dim, (size_t)key.rank * sizeof(int64_t));
    wrapping *found = nullptr;
    HASH_FIND(hh, ctx->wrappings, &key, sizeof key, found);
    if (found) return found;
    te_node_swap_buffer(node, te_buffer_new(ctx, 0));
    if (!node->buffer || !(found = te_calloc(1, sizeof *found))) return nullptr;
    found->key = key;
    HASH_ADD(hh, ctx->wrappings, key, sizeof key, found);
    if (!found->hh.tbl) {
        free(found);
        return nullptr;
    }
    found->buffer = te_device_buffer_of(node->buffer);
    found->buffer->memory = (te_memory){.address = (uintptr_t)data, .bytes = te_node_bytes(node)};
    found->buffer->wrapping = found;
    if (!joins_tree(ctx, found)) list_stray(ctx, found);
    ctx->wrappings_made++;
    return found;
}

// The variable whose writes land in `data`. It is new unless an equal wrap is alive.
static te_tensor *wrapper_of(te_context *ctx, te_node *node, char *data, bool *is_new) {
    if ((uintptr_t)data % te_dtype_size(node->dtype) != 0) {
        te_error_set(TE_ERR_ARGUMENT, "the data is not aligned for %s", te_dtype_name(node->dtype));
        return nullptr;
    }
    wrapping *found = find_wrapping(ctx, node, data);
    if (!found) return nullptr;
    te_buffer *home = &found->buffer->buffer;
    *is_new = !home->wrapper;
    if (*is_new && (home->wrapper = te_tensor_new(home->owner, nullptr))) home->wrapper->home = home;
    return home->wrapper;
}

// The dense run of elements that a strided tensor lies in, and the view of that which it is.
static te_status measure_span(const te_shape *shape, const int64_t strides[], te_view *view, int64_t *length) {
    *view = (te_view){.shape = *shape};
    *length = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t reach = 0;
        bool overflows = ckd_mul(&reach, strides[axis], shape->dim[axis] - 1);
        if (overflows || reach > TE_MAX_ELEMENTS - *length || reach < *length - TE_MAX_ELEMENTS)
            return te_fail(TE_ERR_LIMIT, "the strides span more than 2^56 elements");
        *length += llabs(reach);
        view->start[0] -= reach < 0 ? reach : 0;
        view->source[axis] = reach ? 0 : TE_NO_AXIS;
        view->step[axis] = strides[axis];
    }
    return TE_OK;
}

static bool is_row_major(const te_shape *shape, const int64_t strides[]) {
    int64_t dense[TE_MAX_RANK];
    te_shape_strides(shape, dense);
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dim[axis] > 1 && strides[axis] != dense[axis]) return false;
    return true;
}

static te_tensor *wrap(te_context *ctx, te_foreign_memory memory) {
    te_graph *graph = &ctx->graph;
    te_node *node =
        te_dtype_check(memory.type) == TE_OK ? te_node_new(graph, TE_NODE_STORED, memory.type, &memory.shape) : nullptr;
    if (!node || node->count == 0) return te_call_name(node);
    if (!memory.data) return te_call_name(te_node_fail(TE_ERR_ARGUMENT, "the data is NULL"));
    bool is_dense = !memory.strides || is_row_major(&memory.shape, memory.strides);
    te_view view;
    if (!is_dense) {
        int64_t length = 0;
        if (measure_span(&memory.shape, memory.strides, &view, &length) != TE_OK) return nullptr;
        if (!(node = te_node_new(graph, TE_NODE_STORED, memory.type, &TE_SHAPE(length)))) return nullptr;
        memory.data -= view.start[0] * (int64_t)te_dtype_size(memory.type);
    }
    bool is_new = true;
    te_tensor *base = ctx->device->traits.is_host
                          ? wrapper_of(ctx, node, memory.data, &is_new)
                          : te_call_name(te_node_from_host(ctx, memory.type, &node->shape, memory.data));
    if (!base || (is_dense && is_new)) return base;
    te_node *chain = te_node_new(graph, TE_NODE_BLANK, memory.type, &node->shape);
    if (chain && !is_dense) chain = te_node_view(chain, &view);
    return chain ? te_tensor_new(chain, base) : nullptr;
}

static te_tensor *end_wrap(te_call *call, te_tensor *tensor, bool is_read_only) {
    if (!tensor) return te_call_end(call, nullptr);
    tensor->is_read_only = is_read_only;
    te_release_temporaries(call->graph);
    return tensor;
}

static te_tensor *wrap_on_host(const char *name, te_context *ctx, te_foreign_memory memory) {
    te_call call = te_call_in(name, ctx);
    if (!ctx) return te_call_end(&call, nullptr);
    if (!ctx->device->traits.is_host)
        return te_call_end(&call, te_node_fail(TE_ERR_UNSUPPORTED, "only the CPU can wrap memory; use te_from_host"));
    return end_wrap(&call, wrap(ctx, memory), memory.is_read_only);
}

te_tensor *te_wrap(te_context *ctx, te_dtype type, te_shape shape, void *data) {
    return wrap_on_host(__func__, ctx, (te_foreign_memory){type, shape, nullptr, data, false});
}

te_tensor *te_wrap_const(te_context *ctx, te_dtype type, te_shape shape, const void *data) {
    return wrap_on_host(__func__, ctx, (te_foreign_memory){type, shape, nullptr, (char *)data, true});
}

te_tensor *te_wrap_strided(te_context *ctx, te_dtype type, te_shape shape, const int64_t strides[], void *data) {
    if (strides || shape.rank == 0)
        return wrap_on_host(__func__, ctx, (te_foreign_memory){type, shape, strides, data, false});
    te_call call = te_call_in(__func__, ctx);
    return te_call_end(&call, te_call_refuse(&call, "the strides are NULL"));
}

te_tensor *te_borrow(const char *name, te_context *ctx, te_foreign_memory memory, void (*release)(void *),
                     void *owner) {
    te_call call = te_call_in(name, ctx);
    te_tensor *tensor = ctx ? wrap(ctx, memory) : nullptr;
    te_buffer *home = tensor ? te_variable_of(tensor)->home : nullptr;
    if (release && home && te_buffer_add_owner(te_device_buffer_of(home), release, owner) != TE_OK) tensor = nullptr;
    if (release && (!home || !tensor)) release(owner);
    return end_wrap(&call, tensor, memory.is_read_only && home);
}
