#include "io/array.h"

#include "base/alloc.h"
#include "runtime/borrow.h"

#include <inttypes.h>
#include <string.h>
#include <tensorexpr/tensor.h>

enum { ALIGNMENT = 64 };

// The first rows are in the order of te_dtype.
static const te_encoding encodings[] = {
    {"BOOL", 'b', 1, TE_BOOL},
    {"I8", 'i', 1, TE_I8},
    {"U8", 'u', 1, TE_U8},
    {"I32", 'i', 4, TE_I32},
    {"I64", 'i', 8, TE_I64},
    {"F16", 'f', 2, TE_F16},
    {"BF16", TE_KIND_BFLOAT, 2, TE_BF16},
    {"F32", 'f', 4, TE_F32},
    {"F64", 'f', 8, TE_F64},
    {"I16", 'i', 2, TE_I32},
    {"U16", 'u', 2, TE_I32},
    {"U32", 'u', 4, TE_I64},
};

const te_encoding *te_encoding_named(const char *name) {
    for (size_t i = 0; i < TE_COUNT_OF(encodings); i++)
        if (strcmp(encodings[i].name, name) == 0) return &encodings[i];
    return nullptr;
}

const te_encoding *te_encoding_sized(char kind, int64_t size) {
    for (size_t i = 0; i < TE_COUNT_OF(encodings); i++)
        if (encodings[i].kind == kind && encodings[i].size == size) return &encodings[i];
    return nullptr;
}

const te_encoding *te_encoding_of(te_dtype type) { return &encodings[type]; }

te_array te_array_of(const te_tensor *t) {
    return (te_array){.encoding = te_encoding_of(te_dtype_of(t)), .shape = te_shape_of(t)};
}

te_status te_check_rank(int64_t rank) {
    if (rank < 0) return te_fail(TE_ERR_SHAPE, "the rank is negative: %" PRId64, rank);
    if (rank > TE_MAX_RANK)
        return te_fail(TE_ERR_LIMIT, "%" PRId64 " axes are over the limit of %d", rank, TE_MAX_RANK);
    return TE_OK;
}

te_status te_check_sizes(const te_shape *shape) {
    int64_t count = 0;
    return te_shape_count(shape, &count);
}

size_t te_element_count(const te_shape *shape) {
    size_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++) count *= (size_t)shape->dim[axis];
    return count;
}

static bool widens(const te_encoding *encoding) { return encoding->size < te_dtype_size(encoding->type); }

static bool needs_swap(const te_array *array) { return array->big_endian && array->encoding->size > 1; }

bool te_array_is_usable(const te_array *array, uint64_t address) {
    return !widens(array->encoding) && !needs_swap(array) && address % array->encoding->size == 0;
}

void *te_array_allocate(const te_array *array) {
    return te_aligned_alloc(ALIGNMENT, te_element_count(&array->shape) * te_dtype_size(array->encoding->type));
}

static void swap_bytes(void *data, size_t count, size_t size) {
    uint16_t *halves = data;
    uint32_t *words = data;
    uint64_t *longs = data;
    for (size_t i = 0; size == sizeof *halves && i < count; i++) halves[i] = __builtin_bswap16(halves[i]);
    for (size_t i = 0; size == sizeof *words && i < count; i++) words[i] = __builtin_bswap32(words[i]);
    for (size_t i = 0; size == sizeof *longs && i < count; i++) longs[i] = __builtin_bswap64(longs[i]);
}

// Doubles the size of each integer. Working from the last, it overwrites none that is still to be read.
static inline void widen(uint8_t *data, size_t count, size_t size, bool is_signed) {
    for (size_t i = count; i-- > 0;) {
        bool negative = is_signed && data[i * size + size - 1] > INT8_MAX;
        memmove(data + 2 * i * size, data + i * size, size);
        memset(data + 2 * i * size + size, negative ? UINT8_MAX : 0, size);
    }
}

te_tensor *te_array_adopt(const char *name, te_context *ctx, const te_array *array, void *data) {
    const te_encoding *encoding = array->encoding;
    size_t count = te_element_count(&array->shape);
    if (needs_swap(array)) swap_bytes(data, count, encoding->size);
    if (widens(encoding) && encoding->size == 2) widen(data, count, 2, encoding->kind == 'i');
    if (widens(encoding) && encoding->size == 4) widen(data, count, 4, encoding->kind == 'i');
    if (array->column_major || te_array_bytes(array) >= TE_LARGE_ARRAY_BYTES)
        return te_array_borrow(name, ctx, array, data, free, data);
    te_tensor *t = te_from_host(ctx, encoding->type, array->shape, data);
    free(data);
    return t;
}

te_tensor *te_array_borrow(const char *name, te_context *ctx, const te_array *array, void *data,
                           void (*release)(void *), void *owner) {
    int64_t strides[TE_MAX_RANK]; // if it is column-major
    for (int axis = 0; axis < array->shape.rank; axis++)
        strides[axis] = axis == 0 ? 1 : strides[axis - 1] * array->shape.dim[axis - 1];
    te_foreign_memory memory = {array->encoding->type, array->shape, array->column_major ? strides : nullptr, data,
                                false};
    return te_borrow(name, ctx, memory, release, owner);
}
