// The frame of a function that is made of public ops: a scope for its temporaries, and its name on its errors.
//
//     te_layer layer = TE_LAYER(2, x, weights, bias);
//     return te_layer_end(&layer, layer.error ? NULL : linear(x, weights, bias));
#ifndef TE_TRAIN_LAYER_H
#define TE_TRAIN_LAYER_H

#include "train/numbers.h"

#include <tensorexpr/tensorexpr.h>

typedef struct {
    const char *name;
    te_context *ctx;  // of the open scope
    te_tensor *error; // if the operands were refused; no scope is open then
} te_layer;

// Operands after the first `required` may be NULL.
te_layer te_layer_begin(const char *name, size_t required, size_t count, te_tensor *const operands[]);
#define TE_LAYER(required, ...)                                                                                        \
    te_layer_begin(__func__, required, sizeof((te_tensor *[]){__VA_ARGS__}) / sizeof(te_tensor *),                     \
                   (te_tensor *[]){__VA_ARGS__})

te_tensor *te_layer_end(const te_layer *layer, te_tensor *result);

// An error tensor in the context of `beside`, or in none if that is NULL.
[[gnu::format(printf, 3, 4)]] te_tensor *te_refuse(const te_tensor *beside, te_status status, const char *format, ...);

// Makes the commit of the open record, if there is one, fail with `error`. Returns its status.
te_status te_fail_record(te_tensor *error);

// A shape for a message, such as [2,3].
typedef struct {
    char text[24 * TE_MAX_RANK];
} te_sizes;
te_sizes te_sizes_of(te_shape shape);
#define TE_SIZES(t) (te_sizes_of(te_shape_of(t)).text)

bool te_has_shape(const te_tensor *t, te_shape shape);

static inline int te_rank_of(const te_tensor *t) { return te_shape_of(t).rank; }

static inline bool te_is_float(const te_tensor *t) {
    te_dtype type = te_dtype_of(t);
    return type == TE_F16 || type == TE_BF16 || type == TE_F32 || type == TE_F64;
}

// `x` as `type`, with no op if it is that already.
static inline te_tensor *te_as(te_tensor *x, te_dtype type) { return te_dtype_of(x) == type ? x : te_cast(x, type); }

// The type that sums and state for `x` are kept in; `x` in that type; and a result back in the type of `x`.
static inline te_dtype te_wide_type(const te_tensor *x) { return te_dtype_of(x) == TE_F64 ? TE_F64 : TE_F32; }
static inline te_tensor *te_wide(te_tensor *x) { return te_as(x, te_wide_type(x)); }
static inline te_tensor *te_like(te_tensor *result, const te_tensor *x) {
    return te_is_float(x) ? te_as(result, te_dtype_of(x)) : result;
}

// A running mean after one more value.
static inline te_tensor *te_blend(te_tensor *mean, te_tensor *value, double decay) {
    return te_add(te_mul(decay, mean), te_mul(te_complement(decay), value));
}

#endif
