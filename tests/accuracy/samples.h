// Floats to try functions on, as doubles that the type holds exactly.
#ifndef TESTS_ACCURACY_SAMPLES_H
#define TESTS_ACCURACY_SAMPLES_H

#include "support/tensors.h"

typedef struct {
    size_t count;
    double *values; // until the test ends
} samples;

// Strides through all bit patterns, then densely through the sizes that programs meet.
samples spread(te_dtype type, size_t count);

// Every pair of zeros, infinities, NaN, extremes and small whole numbers.
void special_pairs(te_dtype type, samples *x, samples *y);

te_tensor *tensor_from(te_dtype type, samples from);

double from_bits(te_dtype type, uint64_t bits);
double least_normal(te_dtype type);

// Whether the device may take `value` for 0.
bool may_flush(te_dtype type, long double value);

// To an integer type.
int64_t wrapped(te_dtype type, int64_t value);

// Equal and of one sign, or both NaN.
bool identical(double a, double b);

// The i-th of a sequence that covers 64 bits evenly.
static inline uint64_t stride_bits(size_t i) { return (uint64_t)i * 0x9e3779b97f4a7c15U; }

// Uniform on [-1, 1), and unrelated to stride_bits.
double noise_at(size_t i);

#endif
