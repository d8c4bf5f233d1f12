// Arrays as files and other libraries hold them.
#ifndef TE_IO_ARRAY_H
#define TE_IO_ARRAY_H

#include "base/dtype.h"
#include "base/shape.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are read and written for a little-endian host");

// A type of element that can be loaded.
typedef struct {
    const char *name; // as safetensors spells it
    char kind;        // as NumPy does: b, i, u or f; and TE_KIND_BFLOAT
    uint8_t size;
    te_dtype type; // what it loads as
} te_encoding;

enum { TE_KIND_BFLOAT = 'r' };

// From this size on, sparing a copy is worth making the tensor wrapped memory.
enum { TE_LARGE_ARRAY_BYTES = 1 << 20 };

// The first two give NULL for a type that no te_dtype holds.
const te_encoding *te_encoding_named(const char *name);
const te_encoding *te_encoding_sized(char kind, int64_t size);
const te_encoding *te_encoding_of(te_dtype type);

typedef struct {
    const te_encoding *encoding;
    te_shape shape;
    bool big_endian, column_major;
} te_array;

te_array te_array_of(const te_tensor *t);

// Fails unless a tensor can have this rank, or this shape.
te_status te_check_rank(int64_t rank);
te_status te_check_sizes(const te_shape *shape);

// These take a shape that has passed te_check_sizes.
size_t te_element_count(const te_shape *shape);

static inline size_t te_array_bytes(const te_array *array) {
    return te_element_count(&array->shape) * array->encoding->size;
}

// Whether kernels can read the array as it lies at `address`.
bool te_array_is_usable(const te_array *array, uint64_t address);

// Memory for the array as loaded, or NULL. Its elements go at the start, packed, for te_array_adopt.
void *te_array_allocate(const te_array *array);

// Converts `data` in place and makes a tensor of it. It takes `data` over, on failure too.
te_tensor *te_array_adopt(const char *name, te_context *ctx, const te_array *array, void *data);

// te_borrow of a usable, dense array.
te_tensor *te_array_borrow(const char *name, te_context *ctx, const te_array *array, void *data,
                           void (*release)(void *), void *owner);

#endif
