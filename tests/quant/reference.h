// The formats and the packing in plain C, as docs/quantization.md defines them.
#ifndef TESTS_QUANT_REFERENCE_H
#define TESTS_QUANT_REFERENCE_H

#include "support/test.h"

typedef struct {
    const char *name;
    te_format format;
    int64_t block;
} scheme;

int bits_of(te_format format);
te_dtype code_type(te_format format);
double largest_of(te_format format);

// `code` is signed for the integer formats.
double value_of_code(te_format format, int code);

// The code whose finite value is nearest to `value`; of two, the even one.
int nearest_code(te_format format, double value);

int64_t blocks_in(scheme s, int64_t columns);

// Which scale an element has, in row-major order.
int64_t scale_index(scheme s, int64_t columns, int64_t row, int64_t column);

// A matrix of random codes and random power-of-two scales, packed on the host. Its products with `sample` are exact in
// f32, in any order, over a few thousand terms.
typedef struct {
    te_quantized q;
    double *codes, *values;
} weights;

weights random_weights(scheme s, int64_t rows, int64_t columns);

#endif
