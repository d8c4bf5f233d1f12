// Facts about the element types, and single elements on the host.
#ifndef TE_BASE_DTYPE_H
#define TE_BASE_DTYPE_H

#include <tensorexpr/types.h>

enum { TE_DTYPE_COUNT = TE_F64 + 1 };

static inline bool te_dtype_is_valid(te_dtype type) { return (unsigned)type < TE_DTYPE_COUNT; }
static inline bool te_dtype_is_float(te_dtype type) { return type >= TE_F16; }
static inline bool te_dtype_is_integer(te_dtype type) { return type != TE_BOOL && type < TE_F16; }

static inline size_t te_dtype_size(te_dtype type) {
    static const uint8_t sizes[TE_DTYPE_COUNT] = {1, 1, 1, 4, 8, 2, 2, 4, 8};
    return sizes[type];
}

// The type that values are computed in: i32 for i8 and u8, f32 for f16 and bf16, else `type` itself.
static inline te_dtype te_dtype_widened(te_dtype type) {
    if (type == TE_I8 || type == TE_U8) return TE_I32;
    return type == TE_F16 || type == TE_BF16 ? TE_F32 : type;
}

const char *te_dtype_name(te_dtype type);

// The type of an op on two tensors.
te_dtype te_dtype_promoted(te_dtype a, te_dtype b);

// The element at `data`, which need not be aligned.
double te_element_real(te_dtype type, const void *data);

// A plain number converted as te_cast would, to bool, i32, i64, f32 or f64, in the low bits of an argument word.
uint64_t te_number_word(te_arg number, te_dtype type);

#endif
