#include "base/dtype.h"

#include "base/float_state.h"

#include <math.h>
#include <string.h>

typedef union {
    uint8_t u8;
    int8_t i8;
    uint16_t u16;
    uint32_t u32;
    int32_t i32;
    uint64_t u64;
    int64_t i64;
    float f32;
    double f64;
} element;

const char *te_dtype_name(te_dtype type) {
    static const char *const names[TE_DTYPE_COUNT] = {"bool", "i8", "u8", "i32", "i64", "f16", "bf16", "f32", "f64"};
    return names[type];
}

te_dtype te_dtype_promoted(te_dtype a, te_dtype b) {
    te_dtype low = a < b ? a : b;
    te_dtype high = a < b ? b : a;
    bool neither_holds_other = (low == TE_I8 && high == TE_U8) || (low == TE_F16 && high == TE_BF16);
    return neither_holds_other ? te_dtype_widened(high) : high;
}

static double f16_real(uint16_t bits) {
    int exponent = (bits >> 10) & 0x1f;
    int fraction = bits & 0x3ff;
    double magnitude = exponent == 0 ? ldexp(fraction, -24) : ldexp(fraction + 0x400, exponent - 25);
    if (exponent == 0x1f) magnitude = fraction ? (double)NAN : (double)INFINITY;
    return bits >> 15 ? -magnitude : magnitude;
}

static double real_of(te_dtype type, element value) {
    switch (type) {
    case TE_BOOL: return value.u8 != 0;
    case TE_I8: return value.i8;
    case TE_U8: return value.u8;
    case TE_I32: return value.i32;
    case TE_I64: return (double)value.i64;
    case TE_F16: return f16_real(value.u16);
    case TE_BF16: return (double)(element){.u32 = (uint32_t)value.u16 << 16}.f32;
    case TE_F32: return (double)value.f32;
    default: return value.f64;
    }
}

double te_element_real(te_dtype type, const void *data) {
    element value = {.u64 = 0};
    memcpy(&value, data, te_dtype_size(type));
    volatile uint64_t bits = value.u64;
    te_float_state saved = te_float_state_enter();
    volatile double real = real_of(type, (element){.u64 = bits});
    te_float_state_leave(saved);
    return real;
}

static int64_t saturated(double value, int64_t low, int64_t high) {
    if (isnan(value)) return 0;
    return value <= (double)low ? low : value >= (double)high ? high : (int64_t)value;
}

static uint64_t converted(te_arg number, te_dtype type) {
    bool real = number.kind == TE_ARG_REAL;
    switch (type) {
    // A NaN loses its payload, which rounding to bf16 could carry into the exponent.
    case TE_F32:
        return (element){.f32 = !real ? (float)number.integer : isnan(number.real) ? NAN : (float)number.real}.u32;
    case TE_F64: return (element){.f64 = real ? number.real : (double)number.integer}.u64;
    case TE_I32: return (uint32_t)(real ? saturated(number.real, INT32_MIN, INT32_MAX) : number.integer);
    case TE_I64: return (uint64_t)(real ? saturated(number.real, INT64_MIN, INT64_MAX) : number.integer);
    default: return real ? number.real != 0 : number.integer != 0;
    }
}

static uint64_t converted_in_default_state(te_arg number, te_dtype type) {
    volatile int64_t bits = number.integer;
    te_float_state saved = te_float_state_enter();
    number.integer = bits;
    volatile uint64_t word = converted(number, type);
    te_float_state_leave(saved);
    return word;
}

// The usual numbers are converted exactly or by integer arithmetic, neither of which involves the host's state.
uint64_t te_number_word(te_arg number, te_dtype type) {
    enum { DROPPED_BITS = 29, EXACT_IN_F32 = 1 << 24, BIAS_DIFFERENCE = 1023 - 127, NORMAL_EXPONENTS = 254 };
    if (number.kind != TE_ARG_REAL) {
        bool is_exact = !te_dtype_is_float(type) || (number.integer >= -EXACT_IN_F32 && number.integer <= EXACT_IN_F32);
        return is_exact ? converted(number, type) : converted_in_default_state(number, type);
    }
    uint64_t bits = (uint64_t)number.integer;
    if (type == TE_F64 || bits == 0) return bits;
    uint64_t magnitude = (bits & INT64_MAX) - ((uint64_t)BIAS_DIFFERENCE << 52);
    if (type != TE_F32 || (magnitude >> 52) - 1 >= NORMAL_EXPONENTS) return converted_in_default_state(number, type);
    magnitude += (1U << (DROPPED_BITS - 1)) - 1 + (magnitude >> DROPPED_BITS & 1);
    return bits >> 63 << 31 | magnitude >> DROPPED_BITS;
}
