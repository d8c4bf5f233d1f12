// The oracle: a slow, eager evaluator of the public API that shares no code with the library.
//
// oracle_f(..) means what te_f(..) means. Each element of a result holds all that a right library may give for it: one
// value where the API fixes the bits, an interval where rounding may differ, and "unknown" where an interval has met a
// discontinuity. Integers are exact or unknown.
#ifndef ORACLE_ORACLE_H
#define ORACLE_ORACLE_H

#include <tensorexpr/types.h>

typedef struct {
    union {
        int64_t integer; // of a bool or integer tensor
        struct {
            double low, high; // of a float tensor: -0 is below +0, and a NaN has both NaN
        };
    };
    bool unknown;
} oracle_value;

typedef struct {
    te_dtype type;
    te_shape shape;
    int64_t count;
    oracle_value **at; // the elements in row-major order; a view points at those of its base
    bool is_number;    // a plain number, which only steers the type of a result
    bool may_fault;    // the op that made it may have met an index out of range
} oracle_tensor;

typedef const oracle_tensor *oracle_ref;

// Tensors, and zeroed memory from oracle_alloc, live until oracle_free_all.
void *oracle_alloc(int64_t count, size_t size);
void oracle_free_all();

// Calls `step`, and returns false if it was cut short by an invalid op, a tensor of more than `limit` elements or a
// contraction of many times that. Outside oracle_try an invalid op aborts.
bool oracle_try(void (*step)(void *), void *data, int64_t limit);
void oracle_require(bool valid);

// Types and shapes
bool oracle_is_float(te_dtype type);
size_t oracle_type_size(te_dtype type);
const char *oracle_type_name(te_dtype type);
int64_t oracle_count(te_shape shape);
bool oracle_same_shape(te_shape a, te_shape b);
bool oracle_broadcasts_to(te_shape from, te_shape to);

// Making tensors
oracle_ref oracle_number(te_arg number);
oracle_ref oracle_from_host(te_dtype type, te_shape shape, const void *data);
oracle_ref oracle_zeros(te_dtype type, te_shape shape);
oracle_ref oracle_full(te_dtype type, te_shape shape, oracle_ref value);
oracle_ref oracle_arange(te_dtype type, int64_t count);

typedef enum {
    ORACLE_GRID,    // 0, ±0.5 .. ±2, or integers up to ±4: sums of their products are exact in any order
    ORACLE_ROUGH,   // floats in (-3, 3) that use every bit; integers of any size
    ORACLE_EXTREME, // the grid, with a few NaNs, infinities, negative zeros and limits of the type
    ORACLE_INDICES  // integers in [-bound, bound)
} oracle_flavor;

typedef struct {
    oracle_flavor flavor;
    uint64_t seed;
    int64_t bound;
} oracle_recipe;

// Seeded data, each element one value. oracle_random steps `state` and gives 64 bits.
oracle_ref oracle_sample(te_dtype type, te_shape shape, oracle_recipe recipe);
uint64_t oracle_random(uint64_t *state);

// Dense host data, which lives like a tensor. Of an interval it takes the low end.
void *oracle_to_host(oracle_ref x);
size_t oracle_bytes(oracle_ref x);

// How sharply elements were compared.
typedef struct {
    int64_t exact;      // with one finite value
    int64_t bounded;    // with an interval narrower than 2% of its values or than 1e-4
    int64_t not_finite; // with NaN or an infinity
    int64_t loose;      // with a wider interval, or not at all
} oracle_tally;

// Returns NULL if dense `data` is a right value for `expected`; else a message, valid until the next call.
const char *oracle_compare(oracle_ref expected, const void *data, oracle_tally *tally);

// Elementwise ops. Any operand of the binary ones may be a number.
// clang-format off
#define ORACLE_UNARY_OPS(X)                                                                                            \
    X(neg) X(abs) X(sign) X(square) X(floor) X(ceil) X(round) X(relu) X(not) X(copy) X(reciprocal) X(sqrt) X(rsqrt)    \
    X(exp) X(expm1) X(log) X(log1p) X(sin) X(cos) X(tanh) X(erf) X(sigmoid) X(gelu) X(gelu_tanh) X(silu) X(softplus)   \
    X(isnan) X(isinf)
#define ORACLE_BINARY_OPS(X)                                                                                           \
    X(add) X(sub) X(mul) X(div) X(floor_div) X(mod) X(pow) X(maximum) X(minimum) X(atan2) X(eq) X(ne) X(lt) X(le)      \
    X(gt) X(ge) X(and) X(or) X(xor) X(shift_left) X(shift_right)
// clang-format on
#define ORACLE_DECLARE_UNARY(name) oracle_ref oracle_##name(oracle_ref x);
#define ORACLE_DECLARE_BINARY(name) oracle_ref oracle_##name(oracle_ref x, oracle_ref y);
ORACLE_UNARY_OPS(ORACLE_DECLARE_UNARY)
ORACLE_BINARY_OPS(ORACLE_DECLARE_BINARY)
oracle_ref oracle_where(oracle_ref condition, oracle_ref x, oracle_ref y);
oracle_ref oracle_clip(oracle_ref x, oracle_ref low, oracle_ref high);
oracle_ref oracle_cast(oracle_ref x, te_dtype type);

// Reductions, sorting and contractions
oracle_ref oracle_sum(oracle_ref x, te_axes axes);
oracle_ref oracle_prod(oracle_ref x, te_axes axes);
oracle_ref oracle_mean(oracle_ref x, te_axes axes);
oracle_ref oracle_var(oracle_ref x, te_axes axes);
oracle_ref oracle_logsumexp(oracle_ref x, te_axes axes);
oracle_ref oracle_max(oracle_ref x, te_axes axes);
oracle_ref oracle_min(oracle_ref x, te_axes axes);
oracle_ref oracle_any(oracle_ref x, te_axes axes);
oracle_ref oracle_all(oracle_ref x, te_axes axes);
oracle_ref oracle_cumsum(oracle_ref x, int axis);
oracle_ref oracle_softmax(oracle_ref x, int axis);
oracle_ref oracle_log_softmax(oracle_ref x, int axis);
oracle_ref oracle_argmax(oracle_ref x, int axis);
oracle_ref oracle_argmin(oracle_ref x, int axis);
oracle_ref oracle_sort(oracle_ref x, int axis);
oracle_ref oracle_argsort(oracle_ref x, int axis);
oracle_ref oracle_topk(oracle_ref x, int64_t k, int axis, oracle_ref *indices);
oracle_ref oracle_matmul(oracle_ref x, oracle_ref y);
oracle_ref oracle_einsum(const char *subscripts, size_t count, const oracle_ref operands[]);

// Views. Element [i, j, ..] of oracle_strided is element `first + i * strides[0] + ..` of `x` in row-major order.
oracle_ref oracle_strided(oracle_ref x, te_shape shape, const int64_t strides[], int64_t first);
oracle_ref oracle_reshape(oracle_ref x, te_shape shape);
oracle_ref oracle_unsqueeze(oracle_ref x, int axis);
oracle_ref oracle_squeeze(oracle_ref x, int axis);
oracle_ref oracle_broadcast(oracle_ref x, te_shape shape);
oracle_ref oracle_transpose(oracle_ref x);
oracle_ref oracle_permute(oracle_ref x, te_axes order);
oracle_ref oracle_flip(oracle_ref x, int axis);
oracle_ref oracle_slice(oracle_ref x, int axis, int64_t start, int64_t stop);
oracle_ref oracle_slice_by(oracle_ref x, int axis, int64_t start, int64_t stop, int64_t step);
oracle_ref oracle_window(oracle_ref x, int axis, int64_t size, int64_t step);
bool oracle_repeats_elements(oracle_ref x);
void oracle_assign(oracle_ref target, oracle_ref value);

// Data movement
oracle_ref oracle_concat(size_t count, const oracle_ref parts[], int axis);
oracle_ref oracle_stack(size_t count, const oracle_ref parts[], int axis);
oracle_ref oracle_pad(oracle_ref x, int axis, int64_t before, int64_t after, oracle_ref value);
oracle_ref oracle_roll(oracle_ref x, int axis, int64_t shift);
oracle_ref oracle_take(oracle_ref x, oracle_ref index, int axis);
oracle_ref oracle_take_along(oracle_ref x, oracle_ref index, int axis);
oracle_ref oracle_index_add(oracle_ref x, oracle_ref index, oracle_ref values, int axis);
oracle_ref oracle_index_set(oracle_ref x, oracle_ref index, oracle_ref values, int axis);
oracle_ref oracle_tril(oracle_ref x, int64_t diagonal);
oracle_ref oracle_triu(oracle_ref x, int64_t diagonal);
oracle_ref oracle_one_hot(oracle_ref index, int64_t classes, te_dtype type);

#endif
