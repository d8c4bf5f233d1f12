#include "samples.h"

#include <float.h>
#include <math.h>

double from_bits(te_dtype type, uint64_t bits) {
    union {
        uint64_t bits;
        double value;
    } wide = {bits};
    union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)bits};
    return type == TE_F32 ? (double)narrow.value : wide.value;
}

double noise_at(size_t i) {
    uint64_t bits = stride_bits(i + 1);
    for (int round = 0; round < 2; round++) bits = stride_bits(bits ^ (bits >> 29));
    return ldexp((double)(int64_t)bits, -63);
}

samples spread(te_dtype type, size_t count) {
    double *values = scratch(count * sizeof(double));
    for (size_t i = 0; i < count; i++) {
        double moderate = ldexp(noise_at(count + i), i % 2 ? (int)(i % 41) - 18 : (int)(i % 11));
        values[i] =
            i < count / 4 ? from_bits(type, stride_bits(i) >> (type == TE_F32 ? 32 : 0)) : round_to(type, moderate);
    }
    return (samples){count, values};
}

void special_pairs(te_dtype type, samples *x, samples *y) {
    double largest = type == TE_F32 ? FLT_MAX : DBL_MAX;
    double least = type == TE_F32 ? FLT_TRUE_MIN : DBL_TRUE_MIN;
    double sizes[] = {0, least, least_normal(type), 0x1p-70,    0.5,    1,       1.5,         2,       3,        4,
                      5, 256,   0x1p23 - 0.5,       0x1p24 - 1, 0x1p31, 0x1p100, largest / 2, largest, INFINITY, NAN};
    size_t side = 2 * COUNT(sizes);
    *x = (samples){side * side, scratch(side * side * sizeof(double))};
    *y = (samples){side * side, scratch(side * side * sizeof(double))};
    for (size_t i = 0; i < side * side; i++) {
        size_t row = i / side;
        size_t column = i % side;
        x->values[i] = row % 2 ? -sizes[row / 2] : sizes[row / 2];
        y->values[i] = column % 2 ? -sizes[column / 2] : sizes[column / 2];
    }
}

te_tensor *tensor_from(te_dtype type, samples from) { return vector_of(type, from.count, from.values); }

double least_normal(te_dtype type) { return type == TE_F64 ? DBL_MIN : FLT_MIN; }

bool may_flush(te_dtype type, long double value) {
    return !on_cpu() && value != 0 && fabsl(value) < least_normal(type);
}

bool identical(double a, double b) { return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b); }

int64_t wrapped(te_dtype type, int64_t value) {
    int spare = 64 - 8 * (int)type_size(type);
    return type == TE_U8 ? value & UINT8_MAX : (int64_t)((uint64_t)value << spare) >> spare;
}
