// What the oracle's files share.
#ifndef ORACLE_INTERNAL_H
#define ORACLE_INTERNAL_H

#include "oracle.h"

#include <math.h>

// A tensor whose `at` is still to be filled in, and one of zeros.
oracle_tensor *oracle_new_view(te_dtype type, te_shape shape);
oracle_tensor *oracle_new(te_dtype type, te_shape shape);
void oracle_require_affordable(int64_t products);

// Shapes
int oracle_axis(int axis, int rank);
te_shape oracle_broadcast_shape(te_shape a, te_shape b);
te_shape oracle_with_dim(te_shape shape, int axis, int64_t size);
int64_t oracle_dense_stride(te_shape shape, int axis);

// Moves `index` to the next element in row-major order.
void oracle_step(int64_t index[], te_shape shape);

// A view with `axis` moved to the end, so that each line along it is consecutive in `at`.
oracle_ref oracle_axis_last(oracle_ref x, int axis);

// Types
typedef struct {
    int bits;       // of the significand
    double tiny;    // the least normal number
    double huge;    // the greatest finite one
    double epsilon; // the spacing above 1
} oracle_format;

const oracle_format *oracle_format_of(te_dtype type);
te_dtype oracle_promote(te_dtype a, te_dtype b);
te_dtype oracle_working_type(te_dtype type); // f64 for f64, else f32
te_dtype oracle_float_type(te_dtype type);   // f32 for all but floats
double oracle_nearest(double x, te_dtype type);

// Values
#define ORACLE_UNKNOWN ((oracle_value){.low = -INFINITY, .high = INFINITY, .unknown = true})

static inline oracle_value oracle_point(double x) { return (oracle_value){.low = x, .high = x}; }
static inline oracle_value oracle_integer(int64_t x) { return (oracle_value){.integer = x}; }
static inline bool oracle_is_nan(oracle_value x) { return !x.unknown && isnan(x.low); }

// One value, up to the sign of a zero.
static inline bool oracle_is_point(oracle_value x) { return !x.unknown && !(x.low < x.high); }

// The order of floats, with -0 below +0.
static inline bool oracle_below(double a, double b) { return a < b || (a == b && signbit(a) && !signbit(b)); }

// The least float value that holds both.
oracle_value oracle_hull(oracle_value a, oracle_value b);

// Allows a relative error, and either sign for a zero.
oracle_value oracle_widen(oracle_value x, double error);
oracle_value oracle_either_zero(oracle_value x);

// Stores the result of arithmetic as `type`. An integer wraps; a float is rounded to the working type, where a denormal
// may be flushed, and then to `type`.
oracle_value oracle_settle(oracle_value x, te_dtype type);
oracle_value oracle_convert(oracle_value x, te_dtype from, te_dtype to);

// A sum whose terms the library may add in any order. Start from {.type = ..}.
typedef struct {
    te_dtype type;
    uint64_t integer;
    long double low, high; // a double would drift further than the library may
    double magnitude;      // of the finite terms, summed
    int64_t terms;
    int fraction_bits; // every term is a multiple of 2^-fraction_bits
    bool inexact, unknown, has_nan;
} oracle_summation;

// Adds the product of `count` factors.
void oracle_accumulate(oracle_summation *sum, int count, const oracle_value *const factors[]);
oracle_value oracle_total(const oracle_summation *sum);

// A finite, non-zero `x` is an odd number times 2 to this power.
int oracle_lowest_bit(double x);

// The interval that holds the product of two intervals, unrounded.
oracle_value oracle_product(oracle_value a, oracle_value b);

#endif
