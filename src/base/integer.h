// Arithmetic on sizes and counts.
#ifndef TE_BASE_INTEGER_H
#define TE_BASE_INTEGER_H

#include <stdint.h>

static inline int64_t te_min64(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t te_max64(int64_t a, int64_t b) { return a > b ? a : b; }

// The pieces of `size` that hold `count`. Small launches mostly have one, and are spared the division.
static inline int64_t te_divide_up(int64_t count, int64_t size) {
    return 0 < count && count <= size ? 1 : (count + size - 1) / size;
}

// Rounds toward minus infinity.
static inline int64_t te_divide_down(int64_t a, int64_t positive) { return a / positive - (a % positive < 0); }

static inline int64_t te_round_up(int64_t count, int64_t size) { return te_divide_up(count, size) * size; }

static inline int te_floor_log2(uint64_t positive) { return 63 - __builtin_clzll(positive); }

// The least power of two that is at least `count`.
static inline int64_t te_power_of_two(int64_t count) {
    return count <= 1 ? 1 : INT64_C(1) << (64 - __builtin_clzll((unsigned long long)count - 1));
}

#endif
