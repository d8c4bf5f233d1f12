#include "support/tensors.h"

#include "support/expect.h"

#include <math.h>
#include <string.h>

typedef struct {
    int fraction_bits, bias;
} half_format;

const char *type_name(te_dtype type) {
    static const char *const names[TYPE_COUNT] = {"bool", "i8", "u8", "i32", "i64", "f16", "bf16", "f32", "f64"};
    return names[type];
}

size_t type_size(te_dtype type) {
    static const size_t sizes[TYPE_COUNT] = {1, 1, 1, 4, 8, 2, 2, 4, 8};
    return sizes[type];
}

bool is_float(te_dtype type) { return type >= TE_F16; }

bool supports(te_dtype type) {
    if (type != TE_F64 || on_cpu()) return true;
    return te_eval(te_neg(te_from_host(ctx, type, TE_SHAPE(1), &(double){1}))) != TE_ERR_UNSUPPORTED;
}

static half_format format_of(te_dtype type) { return type == TE_F16 ? (half_format){10, 15} : (half_format){7, 127}; }

static uint16_t encode_half(half_format format, double value) {
    int infinity = (2 * format.bias + 1) << format.fraction_bits;
    int sign = signbit(value) ? 0x8000 : 0;
    if (isnan(value)) return 0x7fff;
    if (isinf(value)) return (uint16_t)(sign | infinity);
    int exponent = fabs(value) < ldexp(1, 1 - format.bias) ? 1 - format.bias : ilogb(value);
    int significand = (int)nearbyint(ldexp(fabs(value), format.fraction_bits - exponent));
    int bits = ((exponent + format.bias - 1) << format.fraction_bits) + significand;
    return (uint16_t)(sign | (bits < infinity ? bits : infinity));
}

static double decode_half(half_format format, uint16_t bits) {
    int one = 1 << format.fraction_bits, exponent = (bits & 0x7fff) / one, fraction = bits % one;
    double size = exponent ? ldexp(one + fraction, exponent - format.bias - format.fraction_bits)
                           : ldexp(fraction, 1 - format.bias - format.fraction_bits);
    if (exponent == 2 * format.bias + 1) size = fraction ? NAN : INFINITY;
    return bits & 0x8000 ? -size : size;
}

static void encode(te_dtype type, void *data, size_t i, double value) {
    switch (type) {
    case TE_BOOL: ((uint8_t *)data)[i] = value != 0; break;
    case TE_I8:
    case TE_U8: ((uint8_t *)data)[i] = (uint8_t)(int64_t)value; break;
    case TE_I32: ((uint32_t *)data)[i] = (uint32_t)(int64_t)value; break;
    case TE_I64: ((int64_t *)data)[i] = (int64_t)value; break;
    case TE_F16:
    case TE_BF16: ((uint16_t *)data)[i] = encode_half(format_of(type), value); break;
    case TE_F32: ((float *)data)[i] = (float)value; break;
    case TE_F64: ((double *)data)[i] = value; break;
    }
}

static double decode(te_dtype type, const void *data, size_t i) {
    switch (type) {
    case TE_BOOL:
    case TE_U8: return ((const uint8_t *)data)[i];
    case TE_I8: return ((const int8_t *)data)[i];
    case TE_I32: return ((const int32_t *)data)[i];
    case TE_I64: return (double)((const int64_t *)data)[i];
    case TE_F16:
    case TE_BF16: return decode_half(format_of(type), ((const uint16_t *)data)[i]);
    case TE_F32: return ((const float *)data)[i];
    case TE_F64: break;
    }
    return ((const double *)data)[i];
}

double round_to(te_dtype type, double value) {
    union {
        uint8_t u8;
        uint16_t u16;
        uint32_t u32;
        int64_t i64;
        float f32;
        double f64;
    } element = {.i64 = 0};
    encode(type, &element, 0, value);
    return decode(type, &element, 0);
}

size_t count_of(te_shape shape) {
    size_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++) count *= (size_t)shape.dim[axis];
    return count;
}

size_t size_of(const te_tensor *t) { return count_of(te_shape_of(t)); }

te_tensor *tensor_of(te_dtype type, te_shape shape, size_t count, const double *values) {
    if (count != count_of(shape)) FAIL("%zu values for a shape of %zu", count, count_of(shape));
    void *data = scratch(count * type_size(type));
    for (size_t i = 0; i < count; i++) encode(type, data, i, values[i]);
    return te_from_host(ctx, type, shape, data);
}

te_tensor *vector_of(te_dtype type, size_t count, const double *values) {
    return tensor_of(type, TE_SHAPE((int64_t)count), count, values);
}

static te_tensor *progression(te_shape shape, double first, double step) {
    size_t count = count_of(shape);
    float *data = scratch(count * sizeof *data);
    for (size_t i = 0; i < count; i++) data[i] = (float)(first + step * (double)i);
    return te_from_host(ctx, TE_F32, shape, data);
}

te_tensor *filled(te_shape shape, double value) { return progression(shape, value, 0); }
te_tensor *counting(te_shape shape) { return progression(shape, 0, 1); }

te_tensor *sample(te_shape shape, unsigned seed) {
    size_t count = count_of(shape);
    float *data = scratch(count * sizeof *data);
    uint64_t state = seed * 0x9e3779b97f4a7c15U;
    for (size_t i = 0; i < count; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        data[i] = (float)((state >> 33) % 9) / 2 - 2;
    }
    return te_from_host(ctx, TE_F32, shape, data);
}

te_tensor *tiled(te_tensor *t, int64_t copies) {
    size_t bytes = size_of(t) * type_size(te_dtype_of(t));
    char *data = scratch(bytes * (size_t)copies);
    EXPECT_OK(te_read(t, data, bytes));
    for (size_t i = 1; i < (size_t)copies; i++) memcpy(data + i * bytes, data, bytes);
    te_shape shape = te_shape_of(t);
    shape.dim[0] *= copies;
    return te_from_host(ctx, te_dtype_of(t), shape, data);
}

te_tensor *stored(te_tensor *t) {
    EXPECT_OK(te_eval(t));
    return t;
}

te_tensor *stored_as(te_dtype type, te_tensor *t) { return tensor_of(type, te_shape_of(t), size_of(t), values_of(t)); }

double *values_at(place where, te_tensor *t) {
    expect_status(where, te_check(t), TE_OK, nullptr);
    te_dtype type = te_dtype_of(t);
    size_t count = size_of(t);
    void *data = scratch(count * type_size(type));
    expect_status(where, te_read(t, data, count * type_size(type)), TE_OK, nullptr);
    double *values = scratch(count * sizeof *values);
    for (size_t i = 0; i < count; i++) values[i] = decode(type, data, i);
    return values;
}

double *values_of(te_tensor *t) { return values_at(HERE, t); }

int64_t statistic(te_statistic which) {
    int64_t value = te_stat(ctx, which);
    if (value < 0) FAIL("te_stat gave %lld: %s", (long long)value, te_last_error());
    return value;
}

int64_t launches_of(te_tensor *t) { return RISE(TE_STAT_LAUNCHES, EXPECT_OK(te_eval(t))); }

int64_t kernels_loaded() { return statistic(TE_STAT_KERNELS_COMPILED) + statistic(TE_STAT_DISK_HITS); }
