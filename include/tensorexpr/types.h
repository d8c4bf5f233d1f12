// The types that every other header uses. The headers are valid from C11 and from C++11 on.
#ifndef TENSOREXPR_TYPES_H
#define TENSOREXPR_TYPES_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#include <type_traits>
#define TE_API extern "C" __attribute__((visibility("default")))
#else
#define TE_API __attribute__((visibility("default")))
#endif

typedef struct te_context te_context;
typedef struct te_tensor te_tensor;
typedef struct te_plan te_plan;

typedef enum {
    TE_OK,
    TE_ERR_ARGUMENT,
    TE_ERR_SHAPE,
    TE_ERR_DTYPE,
    TE_ERR_STATE,
    TE_ERR_LIMIT,
    TE_ERR_MEMORY,
    TE_ERR_COMPILE,
    TE_ERR_DEVICE,
    TE_ERR_IO,
    TE_ERR_UNSUPPORTED
} te_status;

// A TE_BOOL takes one byte, and any byte but 0 is true. TE_F16 and TE_BF16 are computed in f32 and rounded to nearest
// even.
typedef enum { TE_BOOL, TE_I8, TE_U8, TE_I32, TE_I64, TE_F16, TE_BF16, TE_F32, TE_F64 } te_dtype;

#define TE_MAX_RANK 8

// Written TE_SHAPE(2, 3) or TE_SCALAR.
typedef struct {
    int rank;
    int64_t dim[TE_MAX_RANK];
} te_shape;

// TE_AXES(0, -1) drops the reduced axes, TE_KEEP(-1) leaves them at size 1, and TE_ALL names every axis.
// A negative axis counts from the end, here and everywhere.
typedef struct {
    int count;
    int keep;
    int axis[TE_MAX_RANK];
} te_axes;

typedef enum { TE_ARG_TENSOR, TE_ARG_REAL, TE_ARG_INT } te_arg_kind;

// A tensor or a plain number. C and C++ callers pass either directly; only a foreign caller fills this in.
typedef struct te_arg {
    te_arg_kind kind;
    union {
        te_tensor *tensor;
        double real;
        int64_t integer;
    };
#ifdef __cplusplus
    te_arg() = default;
    te_arg(te_tensor *value) : kind(TE_ARG_TENSOR), tensor(value) {}
    template <class T, typename std::enable_if<std::is_floating_point<T>::value, int>::type = 0>
    te_arg(T value) : kind(TE_ARG_REAL), real(static_cast<double>(value)) {}
    template <class T, typename std::enable_if<std::is_integral<T>::value || std::is_enum<T>::value, int>::type = 0>
    te_arg(T value) : kind(TE_ARG_INT), integer(static_cast<int64_t>(value)) {}
#endif
} te_arg;

#ifdef __cplusplus

template <class... T> inline te_shape te_shape_from(T... dim) {
    return te_shape{static_cast<int>(sizeof...(dim)), {static_cast<int64_t>(dim)...}};
}
template <class... T> inline te_axes te_axes_from(int keep, T... axis) {
    return te_axes{static_cast<int>(sizeof...(axis)), keep, {static_cast<int>(axis)...}};
}

#define TE_SHAPE(...) te_shape_from(__VA_ARGS__)
#define TE_SCALAR (te_shape{0, {0}})
#define TE_AXES(...) te_axes_from(0, __VA_ARGS__)
#define TE_KEEP(...) te_axes_from(1, __VA_ARGS__)
#define TE_ALL (te_axes{-1, 0, {0}})
#define TE_ARG(x) te_arg(x)

#else

#define TE_COUNT_OF_(...) ((int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)))
#define TE_SHAPE(...) ((te_shape){TE_COUNT_OF_(__VA_ARGS__), {__VA_ARGS__}})
#define TE_SCALAR ((te_shape){0, {0}})
#define TE_AXES(...) ((te_axes){TE_COUNT_OF_(__VA_ARGS__), 0, {__VA_ARGS__}})
#define TE_KEEP(...) ((te_axes){TE_COUNT_OF_(__VA_ARGS__), 1, {__VA_ARGS__}})
#define TE_ALL ((te_axes){-1, 0, {0}})

static inline te_arg te_arg_tensor(te_tensor *value) { return (te_arg){.kind = TE_ARG_TENSOR, .tensor = value}; }
static inline te_arg te_arg_real(double value) { return (te_arg){.kind = TE_ARG_REAL, .real = value}; }
static inline te_arg te_arg_int(int64_t value) { return (te_arg){.kind = TE_ARG_INT, .integer = value}; }
static inline te_arg te_arg_long_real_(long double value) { return te_arg_real((double)value); }
static inline te_arg te_arg_unsigned_(uint64_t value) { return te_arg_int((int64_t)value); }
static inline te_arg te_arg_same_(te_arg value) { return value; }

#if defined(__STDC_VERSION__) && __STDC_VERSION__ >= 202311L
#define TE_ARG_NULLPTR_ typeof(nullptr) : te_arg_tensor,
#else
#define TE_ARG_NULLPTR_
#endif

// Makes a te_arg. It expands `x` once, so nesting stays linear, and any type not listed is a compile error.
#define TE_ARG(x) TE_ARG_NUMBERED_(x, __COUNTER__)
#define TE_ARG_NUMBERED_(x, number) TE_ARG_NAMED_(x, number)
// clang-format off
#define TE_ARG_NAMED_(x, number)                                                                                       \
    __extension__({                                                                                                    \
        __auto_type te_value_##number = (x);                                                                           \
        _Generic(te_value_##number,                                                                                    \
            te_tensor *: te_arg_tensor, void *: te_arg_tensor, TE_ARG_NULLPTR_ te_arg: te_arg_same_,                   \
            float: te_arg_real, double: te_arg_real, long double: te_arg_long_real_,                                   \
            _Bool: te_arg_int, char: te_arg_int, signed char: te_arg_int, unsigned char: te_arg_int,                   \
            short: te_arg_int, unsigned short: te_arg_int, int: te_arg_int, unsigned: te_arg_int,                      \
            long: te_arg_int, long long: te_arg_int,                                                                   \
            unsigned long: te_arg_unsigned_, unsigned long long: te_arg_unsigned_)(te_value_##number);                 \
    })
// clang-format on

#endif

#endif
