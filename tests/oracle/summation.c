// Sums in an order that is the library's to choose. Where every partial sum in any order is representable, the total is
// exact; elsewhere it is allowed the textbook error bound.
#include "internal.h"

#include <string.h>

// Sums are blocked, so no term passes through more additions than this.
enum { LONGEST_CHAIN = 2048 };

int oracle_lowest_bit(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return (int)(bits >> 52 & 0x7ff) - 1075 + __builtin_ctzll(bits | (uint64_t)1 << 52);
}

static void accumulate_integer(oracle_summation *sum, int count, const oracle_value *const factors[]) {
    uint64_t term = 1;
    for (int i = 0; i < count; i++) {
        term *= (uint64_t)factors[i]->integer;
        sum->unknown |= factors[i]->unknown;
    }
    sum->integer += term;
}

static void accumulate_real(oracle_summation *sum, int count, const oracle_value *const factors[]) {
    oracle_value term = *factors[0];
    int fraction_bits = 0;
    for (int i = 0; i < count; i++) {
        oracle_value factor = *factors[i];
        bool points = oracle_is_point(term) && oracle_is_point(factor);
        if (i > 0) term = points ? oracle_point(term.low * factor.low) : oracle_product(term, factor);
        sum->inexact |= !points;
        fraction_bits -= oracle_lowest_bit(factor.low);
    }
    double size = fabs(term.low) > fabs(term.high) ? fabs(term.low) : fabs(term.high);
    sum->has_nan |= oracle_is_nan(term);
    sum->unknown |= isinf(size) && !oracle_is_point(term);
    sum->low += term.low;
    sum->high += term.high;
    if (size == 0 || !isfinite(size)) return;
    sum->magnitude += size;
    sum->terms++;
    if (fraction_bits > sum->fraction_bits) sum->fraction_bits = fraction_bits;
}

void oracle_accumulate(oracle_summation *sum, int count, const oracle_value *const factors[]) {
    if (oracle_is_float(sum->type))
        accumulate_real(sum, count, factors);
    else
        accumulate_integer(sum, count, factors);
}

oracle_value oracle_total(const oracle_summation *sum) {
    if (sum->has_nan) return oracle_point(NAN);
    if (sum->unknown) return ORACLE_UNKNOWN;
    if (!oracle_is_float(sum->type)) return oracle_settle(oracle_integer((int64_t)sum->integer), sum->type);
    const oracle_format *format = oracle_format_of(oracle_working_type(sum->type));
    if (sum->magnitude > format->huge / 2) return ORACLE_UNKNOWN;
    oracle_value total = {.low = (double)sum->low, .high = (double)sum->high};
    bool exact = sum->fraction_bits < 100 && sum->magnitude < ldexp(1, format->bits - sum->fraction_bits);
    if (sum->inexact || !exact) {
        double chain = fmin((double)sum->terms + 1, LONGEST_CHAIN);
        double error = chain * format->epsilon * sum->magnitude + (double)sum->terms * format->tiny;
        total.low -= error;
        total.high += error;
    }
    return oracle_settle(oracle_either_zero(total), sum->type);
}
