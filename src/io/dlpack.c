#include "base/alloc.h"
#include "io/array.h"
#include "io/dlpack_abi.h"
#include "io/failure.h"
#include "io/loan.h"
#include "runtime/borrow.h"

#include <limits.h>
#include <string.h>
#include <tensorexpr/dlpack.h>
#include <tensorexpr/tensor.h>

// The kind of te_encoding for each of DLPack's type codes.
static const char kinds[] = {
    [kDLInt] = 'i', [kDLUInt] = 'u', [kDLFloat] = 'f', [kDLBfloat] = TE_KIND_BFLOAT, [TE_DLPACK_BOOL] = 'b'};

static te_status read_type(DLDataType type, const te_encoding **out) {
    bool is_plain = type.code < sizeof kinds && type.lanes == 1 && type.bits % CHAR_BIT == 0;
    *out = is_plain ? te_encoding_sized(kinds[type.code], type.bits / CHAR_BIT) : nullptr;
    if (*out) return TE_OK;
    const char *hint = type.code == kDLComplex ? " (complex)" : type.code == kDLUInt ? " (unsigned)" : "";
    return te_fail(TE_ERR_UNSUPPORTED, "the type of code %d%s, bits %d and lanes %d is not supported", type.code, hint,
                   type.bits, type.lanes);
}

static te_status read_array(const DLTensor *source, te_array *array) {
    DLDeviceType device = source->device.device_type;
    if (device != kDLCPU && device != kDLCUDAHost && device != kDLROCMHost)
        return te_fail(TE_ERR_UNSUPPORTED, "the tensor is on a device of type %d: move it to the CPU", (int)device);
    TE_TRY(read_type(source->dtype, &array->encoding));
    TE_TRY(te_check_rank(source->ndim));
    if (source->ndim > 0 && !source->shape) return te_fail(TE_ERR_ARGUMENT, "the shape is NULL");
    array->shape.rank = source->ndim;
    for (int axis = 0; axis < source->ndim; axis++) array->shape.dim[axis] = source->shape[axis];
    TE_TRY(te_check_sizes(&array->shape));
    return source->data || te_array_bytes(array) == 0 ? TE_OK : te_fail(TE_ERR_ARGUMENT, "the data is NULL");
}

// Packs the elements in row-major order.
static void gather(const DLTensor *source, const te_array *array, char *out) {
    size_t size = array->encoding->size;
    size_t bytes = te_array_bytes(array);
    int64_t dense[TE_MAX_RANK];
    te_shape_strides(&array->shape, dense);
    const int64_t *strides = source->strides ? source->strides : dense;
    int64_t index[TE_MAX_RANK] = {};
    int64_t position = 0;
    for (size_t done = 0; done < bytes; done += size) {
        memcpy(out + done, (const char *)source->data + source->byte_offset + position * (int64_t)size, size);
        int axis = array->shape.rank - 1;
        for (; axis >= 0 && index[axis] + 1 == array->shape.dim[axis]; axis--) {
            position -= index[axis] * strides[axis];
            index[axis] = 0;
        }
        if (axis < 0) return;
        index[axis]++;
        position += strides[axis];
    }
}

static te_tensor *import(const char *name, te_context *ctx, const DLTensor *source, bool read_only,
                         void (*release)(void *), void *owner) {
    te_array array = {};
    bool is_sound = read_array(source, &array) == TE_OK;
    uintptr_t address = (uintptr_t)source->data + source->byte_offset;
    if (is_sound && te_array_bytes(&array) > 0 && te_array_is_usable(&array, address)) {
        te_foreign_memory memory = {array.encoding->type, array.shape, source->strides, (char *)address, read_only};
        return te_borrow(name, ctx, memory, release, owner);
    }
    char *copy = is_sound ? te_array_allocate(&array) : nullptr;
    if (copy) gather(source, &array, copy);
    te_tensor *t = copy ? te_array_adopt(name, ctx, &array, copy) : te_failed_load(name, nullptr, ctx);
    release(owner);
    return t;
}

static void delete_plain(void *owner) {
    DLManagedTensor *source = owner;
    if (source->deleter) source->deleter(source);
}

static void delete_versioned(void *owner) {
    struct DLManagedTensorVersioned *source = owner;
    if (source->deleter) source->deleter(source);
}

static te_tensor *null_source(const char *name, te_context *ctx) {
    te_error_set(TE_ERR_ARGUMENT, "the source is NULL");
    return te_failed_load(name, nullptr, ctx);
}

te_tensor *te_from_dlpack(te_context *ctx, DLManagedTensor *source) {
    if (!source) return null_source(__func__, ctx);
    return import(__func__, ctx, &source->dl_tensor, false, delete_plain, source);
}

te_tensor *te_from_dlpack_versioned(te_context *ctx, struct DLManagedTensorVersioned *source) {
    if (!source) return null_source(__func__, ctx);
    uint32_t major = source->version.major;
    if (major == TE_DLPACK_MAJOR)
        return import(__func__, ctx, &source->dl_tensor, source->flags & TE_DLPACK_READ_ONLY, delete_versioned, source);
    delete_versioned(source);
    te_error_set(TE_ERR_UNSUPPORTED, "version %u of DLPack is not supported", major);
    return te_failed_load(__func__, nullptr, ctx);
}

// The consumer is handed one of the two heads.
typedef struct {
    DLManagedTensor plain;
    struct DLManagedTensorVersioned versioned;
    te_shape shape;
    int64_t strides[TE_MAX_RANK];
    te_loan loan;
} exported;

static void free_exported(exported *self) {
    self->loan.release(self->loan.owner);
    free(self);
}

static void free_plain(DLManagedTensor *head) { free_exported(head->manager_ctx); }

static void free_versioned(struct DLManagedTensorVersioned *head) { free_exported(head->manager_ctx); }

static DLDataType type_of(te_dtype type) {
    const te_encoding *encoding = te_encoding_of(type);
    uint8_t code = 0;
    while (kinds[code] != encoding->kind) code++;
    return (DLDataType){.code = code, .bits = (uint8_t)(encoding->size * CHAR_BIT), .lanes = 1};
}

static exported *export(const char *name, te_tensor *t) {
    if (!t) te_error_set(TE_ERR_ARGUMENT, "%s: the tensor is NULL", name);
    if (!t || te_check(t) != TE_OK) return nullptr;
    exported *self = te_calloc(1, sizeof *self);
    te_status status = self ? te_take_loan(t, self->strides, &self->loan) : TE_ERR_MEMORY;
    if (status != TE_OK) {
        te_blame(name, status);
        free(self);
        return nullptr;
    }
    self->shape = te_shape_of(t);
    DLTensor view = {.data = self->loan.data,
                     .device = {.device_type = kDLCPU},
                     .ndim = self->shape.rank,
                     .dtype = type_of(te_dtype_of(t)),
                     .shape = self->shape.dim,
                     .strides = self->strides};
    self->plain = (DLManagedTensor){.dl_tensor = view, .manager_ctx = self, .deleter = free_plain};
    self->versioned = (struct DLManagedTensorVersioned){.version = {TE_DLPACK_MAJOR, 0},
                                                        .manager_ctx = self,
                                                        .deleter = free_versioned,
                                                        .flags = TE_DLPACK_READ_ONLY,
                                                        .dl_tensor = view};
    return self;
}

DLManagedTensor *te_to_dlpack(te_tensor *t) {
    exported *self = export(__func__, t);
    return self ? &self->plain : nullptr;
}

struct DLManagedTensorVersioned *te_to_dlpack_versioned(te_tensor *t) {
    exported *self = export(__func__, t);
    return self ? &self->versioned : nullptr;
}
