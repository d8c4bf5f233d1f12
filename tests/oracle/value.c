// Types, and the rounding and conversion of single values.
#include "internal.h"

#include <float.h>

bool oracle_is_float(te_dtype type) { return type >= TE_F16; }

size_t oracle_type_size(te_dtype type) { return (const size_t[]){1, 1, 1, 4, 8, 2, 2, 4, 8}[type]; }

const char *oracle_type_name(te_dtype type) {
    return (const char *[]){
        "TE_BOOL", "TE_I8", "TE_U8", "TE_I32", "TE_I64", "TE_F16", "TE_BF16", "TE_F32", "TE_F64"}[type];
}

const oracle_format *oracle_format_of(te_dtype type) {
    static const oracle_format formats[] = {[TE_F16] = {11, 0x1p-14, 65504, 0x1p-10},
                                            [TE_BF16] = {8, FLT_MIN, 0x1.fep127, 0x1p-7},
                                            [TE_F32] = {24, FLT_MIN, FLT_MAX, FLT_EPSILON},
                                            [TE_F64] = {53, DBL_MIN, DBL_MAX, DBL_EPSILON}};
    return &formats[type];
}

te_dtype oracle_promote(te_dtype a, te_dtype b) {
    if (a > b) return oracle_promote(b, a);
    if (a == TE_I8 && b == TE_U8) return TE_I32;
    return a == TE_F16 && b == TE_BF16 ? TE_F32 : b;
}

te_dtype oracle_working_type(te_dtype type) { return type == TE_F64 ? TE_F64 : TE_F32; }
te_dtype oracle_float_type(te_dtype type) { return oracle_is_float(type) ? type : TE_F32; }

double oracle_nearest(double x, te_dtype type) {
    if (type == TE_F64 || !isfinite(x)) return x;
    if (type == TE_F32) return (double)(float)x;
    const oracle_format *format = oracle_format_of(type);
    double spacing = ldexp(format->epsilon, ilogb(fmax(fabs(x), format->tiny)));
    double rounded = nearbyint(x / spacing) * spacing;
    return fabs(rounded) > format->huge ? copysign(INFINITY, x) : rounded;
}

oracle_value oracle_hull(oracle_value a, oracle_value b) {
    if (a.unknown || b.unknown || oracle_is_nan(a) != oracle_is_nan(b)) return ORACLE_UNKNOWN;
    if (oracle_below(b.low, a.low)) a.low = b.low;
    if (oracle_below(a.high, b.high)) a.high = b.high;
    return a;
}

oracle_value oracle_widen(oracle_value x, double error) {
    x.low *= x.low < 0 ? 1 + error : 1 - error;
    x.high *= x.high < 0 ? 1 - error : 1 + error;
    return x;
}

oracle_value oracle_either_zero(oracle_value x) {
    if (x.low == 0) x.low = -0.0;
    if (x.high == 0) x.high = 0.0;
    return x;
}

static oracle_value rounded(oracle_value x, te_dtype type) {
    x.low = oracle_nearest(x.low, type);
    x.high = oracle_nearest(x.high, type);
    return x;
}

static int64_t wrapped(int64_t x, te_dtype type) {
    switch (type) {
    case TE_BOOL: return x != 0;
    case TE_I8: return ((x & 0xff) ^ 0x80) - 0x80;
    case TE_U8: return x & 0xff;
    case TE_I32: return (int32_t)x;
    default: return x;
    }
}

oracle_value oracle_settle(oracle_value x, te_dtype type) {
    if (x.unknown) return ORACLE_UNKNOWN;
    if (!oracle_is_float(type)) return oracle_integer(wrapped(x.integer, type));
    te_dtype working = oracle_working_type(type);
    double tiny = oracle_format_of(working)->tiny;
    x = rounded(x, working);
    if (x.low > 0 && x.low < tiny) x.low = -0.0;
    if (x.high < 0 && x.high > -tiny) x.high = 0.0;
    return type == working ? x : rounded(x, type);
}

static int64_t saturated(double x, te_dtype type) {
    int64_t high = type == TE_I8 ? INT8_MAX : type == TE_U8 ? UINT8_MAX : type == TE_I32 ? INT32_MAX : INT64_MAX;
    int64_t low = type == TE_U8 ? 0 : -high - 1;
    if (isnan(x)) return 0;
    return x <= (double)low ? low : x >= (double)high ? high : (int64_t)x;
}

static oracle_value float_to_integer(oracle_value x, te_dtype type) {
    if (type == TE_BOOL) {
        bool holds_zero = x.low <= 0 && x.high >= 0;
        return holds_zero && !oracle_is_point(x) ? ORACLE_UNKNOWN : oracle_integer(!holds_zero);
    }
    int64_t low = saturated(x.low, type);
    return low == saturated(x.high, type) ? oracle_integer(low) : ORACLE_UNKNOWN;
}

// A wide value may reach a 16-bit float directly, as in NumPy, or by way of f32, as in PyTorch.
oracle_value oracle_convert(oracle_value x, te_dtype from, te_dtype to) {
    if (x.unknown || from == to) return x;
    if (!oracle_is_float(to)) return oracle_is_float(from) ? float_to_integer(x, to) : oracle_settle(x, to);
    if (oracle_is_float(from)) return oracle_hull(rounded(x, to), oracle_settle(x, to));
    if (to == TE_F64) return oracle_point((double)x.integer);
    oracle_value through_f32 = rounded(oracle_point((double)(float)x.integer), to);
    return to == TE_F32 ? through_f32 : oracle_hull(through_f32, rounded(oracle_point((double)x.integer), to));
}
