// Tensors of `ctx` to and from doubles. All conversion happens here, so that no test leans on te_cast.
#ifndef TESTS_SUPPORT_TENSORS_H
#define TESTS_SUPPORT_TENSORS_H

#include "support/runner.h"

enum { TYPE_COUNT = TE_F64 + 1 };

const char *type_name(te_dtype type);
size_t type_size(te_dtype type);
bool is_float(te_dtype type);

// False for a type that the device lacks.
bool supports(te_dtype type);

// The nearest value of a float type, ties to even; an integer, wrapped; for bool, 0 or 1.
double round_to(te_dtype type, double value);

static inline size_t doubles_in(size_t bytes) { return bytes / sizeof(double); }

// A count and an array, as two arguments.
#define DOUBLES(...) doubles_in(sizeof((double[]){__VA_ARGS__})), ((const double[]){__VA_ARGS__})
#define TENSORS(...) sizeof((te_tensor *[]){__VA_ARGS__}) / sizeof(te_tensor *), ((te_tensor *[]){__VA_ARGS__})

#define TENSOR(type, shape, ...) tensor_of(type, shape, DOUBLES(__VA_ARGS__))
#define VECTOR(type, ...) vector_of(type, DOUBLES(__VA_ARGS__))
#define MATRIX(rows, columns, ...) tensor_of(TE_F32, TE_SHAPE(rows, columns), DOUBLES(__VA_ARGS__))
#define F32(...) VECTOR(TE_F32, __VA_ARGS__)
#define I32(...) VECTOR(TE_I32, __VA_ARGS__)
#define BOOLS(...) VECTOR(TE_BOOL, __VA_ARGS__)

te_tensor *tensor_of(te_dtype type, te_shape shape, size_t count, const double *values);
te_tensor *vector_of(te_dtype type, size_t count, const double *values);

// Stored f32 tensors: all `value`; 0, 1, 2, ..; and draws from {0, ±0.5, .., ±2}, whose dot products are exact.
te_tensor *filled(te_shape shape, double value);
te_tensor *counting(te_shape shape);
te_tensor *sample(te_shape shape, unsigned seed);

// A stored tensor of `copies` of `t` along its first axis.
te_tensor *tiled(te_tensor *t, int64_t copies);

// A test that runs once with `copies` at 1, and once with enough to bring a handful of elements to about a million.
#define TEST_TILED(name)                                                                                               \
    static void name##_with(int64_t copies);                                                                           \
    TEST_EACH(name, 2) { name##_with(_i ? 200003 : 1); }                                                               \
    static void name##_with(int64_t copies)

// `t`, evaluated.
te_tensor *stored(te_tensor *t);

// A stored tensor of `type` with the values of `t`.
te_tensor *stored_as(te_dtype type, te_tensor *t);

size_t count_of(te_shape shape);
size_t size_of(const te_tensor *t);

// Reads `t` into memory that lasts until the test ends.
double *values_of(te_tensor *t);

int64_t statistic(te_statistic which);

// How far `which` rises while the statements run.
#define RISE(which, ...)                                                                                               \
    __extension__({                                                                                                    \
        int64_t rise_from_ = statistic(which);                                                                         \
        __VA_ARGS__;                                                                                                   \
        statistic(which) - rise_from_;                                                                                 \
    })

// Evaluates `t` and counts the launches.
int64_t launches_of(te_tensor *t);

// Kernels that `ctx` has needed so far, whether compiled or found on disk.
int64_t kernels_loaded();

#endif
