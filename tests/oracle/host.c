// Host data: making it, reading it and judging it.
#include "internal.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef union {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    int64_t i64;
    float f32;
    double f64;
} element;

static double from_f16(unsigned bits) {
    int exponent = (int)(bits >> 10 & 31);
    double fraction = (bits & 1023) / 1024.0;
    double magnitude = exponent == 0 ? ldexp(fraction, -14) : ldexp(1 + fraction, exponent - 15);
    if (exponent == 31) magnitude = fraction > 0 ? NAN : INFINITY;
    return bits >> 15 ? -magnitude : magnitude;
}

static uint16_t to_f16(double x) {
    unsigned sign = signbit(x) ? 0x8000 : 0;
    if (!isfinite(x)) return (uint16_t)(sign | (isnan(x) ? 0x7e00 : 0x7c00));
    int exponent = ilogb(fmax(fabs(x), 0x1p-14));
    return (uint16_t)(sign + (unsigned)(exponent + 14) * 1024 + (unsigned)ldexp(fabs(x), 10 - exponent));
}

// A bool keeps its byte, so that a comparison notices any but 0 and 1.
static oracle_value load(te_dtype type, const void *data, int64_t i) {
    element e = {.i64 = 0};
    memcpy(&e, (const char *)data + (size_t)i * oracle_type_size(type), oracle_type_size(type));
    switch (type) {
    case TE_BOOL: return oracle_integer(e.u8);
    case TE_F16: return oracle_point(from_f16(e.u16));
    case TE_BF16: return oracle_point((element){.u32 = (uint32_t)e.u16 << 16}.f32);
    case TE_F32: return oracle_point(e.f32);
    case TE_F64: return oracle_point(e.f64);
    default: return oracle_settle(oracle_integer(e.i64), type);
    }
}

static element encoded(te_dtype type, oracle_value x) {
    switch (type) {
    case TE_F16: return (element){.u16 = to_f16(x.low)};
    case TE_BF16: return (element){.u16 = (uint16_t)((element){.f32 = (float)x.low}.u32 >> 16)};
    case TE_F32: return (element){.f32 = (float)x.low};
    case TE_F64: return (element){.f64 = x.low};
    default: return (element){.i64 = x.integer};
    }
}

oracle_ref oracle_from_host(te_dtype type, te_shape shape, const void *data) {
    oracle_tensor *x = oracle_new(type, shape);
    for (int64_t i = 0; i < x->count; i++) {
        *x->at[i] = load(type, data, i);
        if (type == TE_BOOL) *x->at[i] = oracle_settle(*x->at[i], type);
    }
    return x;
}

size_t oracle_bytes(oracle_ref x) { return (size_t)x->count * oracle_type_size(x->type); }

void *oracle_to_host(oracle_ref x) {
    size_t size = oracle_type_size(x->type);
    char *data = oracle_alloc(x->count, size);
    for (int64_t i = 0; i < x->count; i++) {
        element e = encoded(x->type, *x->at[i]);
        memcpy(data + (size_t)i * size, &e, size);
    }
    return data;
}

// SplitMix64.
uint64_t oracle_random(uint64_t *state) {
    uint64_t z = *state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

static double sample_real(oracle_flavor flavor, uint64_t bits) {
    static const double extremes[] = {NAN, INFINITY, -INFINITY, -0.0, 1e-4, 100, -3e4, 1e30};
    if (flavor == ORACLE_ROUGH) return (double)(bits >> 11) * 0x1p-53 * 6 - 3;
    if (flavor == ORACLE_EXTREME && bits >> 60 == 0) return extremes[bits % 8];
    return (double)(bits % 9) / 2 - 2;
}

static int64_t sample_integer(oracle_recipe recipe, te_dtype type, uint64_t bits) {
    uint64_t top_bit = (uint64_t)1 << (oracle_type_size(type) * 8 - 1);
    if (type == TE_BOOL) return (int64_t)(bits % 2);
    if (recipe.flavor == ORACLE_ROUGH) return (int64_t)bits >> bits % 64;
    if (recipe.flavor == ORACLE_EXTREME && bits >> 61 == 0) return (int64_t)(top_bit - bits % 2);
    int64_t bound = recipe.flavor == ORACLE_INDICES ? recipe.bound : 4;
    if (bound == 0) return 0;
    return type == TE_U8 ? (int64_t)(bits % (uint64_t)bound) : (int64_t)(bits % (uint64_t)(2 * bound)) - bound;
}

oracle_ref oracle_sample(te_dtype type, te_shape shape, oracle_recipe recipe) {
    oracle_tensor *x = oracle_new(type, shape);
    for (int64_t i = 0; i < x->count; i++) {
        uint64_t bits = oracle_random(&recipe.seed);
        if (oracle_is_float(type))
            *x->at[i] = oracle_point(oracle_nearest(sample_real(recipe.flavor, bits), type));
        else
            *x->at[i] = oracle_settle(oracle_integer(sample_integer(recipe, type, bits)), type);
    }
    return x;
}

static bool allows(oracle_value expected, oracle_value got, te_dtype type) {
    if (expected.unknown) return true;
    if (!oracle_is_float(type)) return expected.integer == got.integer;
    if (isnan(expected.low) || isnan(got.low)) return isnan(expected.low) && isnan(got.low);
    return !oracle_below(got.low, expected.low) && !oracle_below(expected.high, got.low);
}

static int64_t *counter_for(oracle_tally *tally, oracle_value x, te_dtype type) {
    if (x.unknown) return &tally->loose;
    if (!oracle_is_float(type)) return &tally->exact;
    if (oracle_is_point(x)) return isfinite(x.low) ? &tally->exact : &tally->not_finite;
    return x.high - x.low < fmax(0.02 * fabs(x.low), 1e-4) ? &tally->bounded : &tally->loose;
}

static const char *mismatch(oracle_ref expected, const void *data, int64_t first, int64_t wrong) {
    static char message[256];
    oracle_value want = *expected->at[first];
    oracle_value got = load(expected->type, data, first);
    int digits = expected->type == TE_F64 ? 17 : 9;
    size_t used = (size_t)snprintf(message, sizeof message,
                                   "%" PRId64 " of %" PRId64 " elements are wrong; element %" PRId64 " is ", wrong,
                                   expected->count, first);
    if (oracle_is_float(expected->type)) {
        snprintf(message + used, sizeof message - used, "%.*g, not in [%.*g, %.*g]", digits, got.low, digits, want.low,
                 digits, want.high);
    } else {
        snprintf(message + used, sizeof message - used, "%" PRId64 ", not %" PRId64, got.integer, want.integer);
    }
    return message;
}

const char *oracle_compare(oracle_ref expected, const void *data, oracle_tally *tally) {
    int64_t first = 0;
    int64_t wrong = 0;
    for (int64_t i = 0; i < expected->count; i++) {
        ++*counter_for(tally, *expected->at[i], expected->type);
        if (!allows(*expected->at[i], load(expected->type, data, i), expected->type) && wrong++ == 0) first = i;
    }
    return wrong ? mismatch(expected, data, first, wrong) : nullptr;
}
