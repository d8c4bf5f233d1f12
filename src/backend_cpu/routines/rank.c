// Sorts short lines by a bitonic network, which has no branch to mispredict. It sorts 32-bit *slots*, each a point
// below the leading bits in which the keys differ. What those leave tied is sorted in turn, by the next bits.
#include "backend_cpu/routines/vectors.h"

#include <string.h>

#ifdef __AVX2__
#include <immintrin.h>
#endif

enum { LANES = TE_VECTOR_BYTES / sizeof(int32_t), PAIR = 2 * LANES, LONGEST_INSERTED = 4, SLOT_BITS = 31 };
enum { ABREAST = TE_VECTOR_BYTES / sizeof(int64_t), LONGEST_COUNTED = ABREAST < 8 ? 4 * ABREAST : 24 };

typedef int32_t vector __attribute__((vector_size(TE_VECTOR_BYTES), aligned(sizeof(int32_t)), may_alias));

#define EACH_4(X, k, from) X(from, k), X((from) + 1, k), X((from) + 2, k), X((from) + 3, k)
#define EACH_8(X, k, from) EACH_4(X, k, from), EACH_4(X, k, (from) + 4)
#define EACH_16(X, k, from) EACH_8(X, k, from), EACH_8(X, k, (from) + 8)

#if TE_VECTOR_BYTES == 64
#define EACH_LANE(X, k) EACH_16(X, k, 0)
#define ZIP(from) ZIP_16(from, LANES)
INLINE vector least(vector a, vector b) { return (vector)_mm512_min_epi32((__m512i)a, (__m512i)b); }
INLINE vector most(vector a, vector b) { return (vector)_mm512_max_epi32((__m512i)a, (__m512i)b); }
#elif TE_VECTOR_BYTES == 32
#define EACH_LANE(X, k) EACH_8(X, k, 0)
#define ZIP(from) ZIP_8(from, LANES)
INLINE vector least(vector a, vector b) { return (vector)_mm256_min_epi32((__m256i)a, (__m256i)b); }
INLINE vector most(vector a, vector b) { return (vector)_mm256_max_epi32((__m256i)a, (__m256i)b); }
#else
#define EACH_LANE(X, k) EACH_4(X, k, 0)
#define ZIP(from) ZIP_4(from, LANES)
INLINE vector least(vector a, vector b) { return a ^ ((a ^ b) & (a > b)); }
INLINE vector most(vector a, vector b) { return b ^ ((a ^ b) & (a > b)); }
#endif

#define PARTNER(lane, k) (((lane) ^ (k)) % LANES)
#define SIDE(lane, k) ((lane) + (PARTNER(lane, k) < (lane)) * LANES)
#define EXCHANGED(x, k) __builtin_shufflevector(x, x, EACH_LANE(PARTNER, k))

// Orders each lane and the one whose number differs in the bits of `k`.
#define ORDER_LANES(x, k)                                                                                              \
    ((x) = __builtin_shufflevector(least(x, EXCHANGED(x, k)), most(x, EXCHANGED(x, k)), EACH_LANE(SIDE, k)))

INLINE vector sorted_lanes(vector x) {
    ORDER_LANES(x, 1);
    ORDER_LANES(x, 3), ORDER_LANES(x, 1);
    if (LANES >= 8) ORDER_LANES(x, 7), ORDER_LANES(x, 2), ORDER_LANES(x, 1);
    if (LANES >= 16) ORDER_LANES(x, 15), ORDER_LANES(x, 4), ORDER_LANES(x, 2), ORDER_LANES(x, 1);
    return x;
}

// Sorts two vectors that rise and then fall. Each interleaving brings the next pairs of lanes side by side.
INLINE void merge_pair(vector *out, vector a, vector b) {
    UNROLLED for (int distance = LANES; distance > 0; distance /= 2) {
        vector low = least(a, b), high = most(a, b);
        a = __builtin_shufflevector(low, high, ZIP(0));
        b = __builtin_shufflevector(low, high, ZIP(LANES / 2));
    }
    out[0] = a;
    out[1] = b;
}

INLINE void order_vectors(vector *low, vector *high, vector other) {
    vector own = *low;
    *low = least(own, other);
    *high = most(own, other);
}

// `count` is even. Every comparison puts the greater last, so those with vectors past the end can be left out.
INLINE void sort_vectors(vector *x, int64_t count) {
    for (int64_t i = 0; i < count; i += 2) {
        vector second = sorted_lanes(x[i + 1]);
        merge_pair(x + i, sorted_lanes(x[i]), EXCHANGED(second, LANES - 1));
    }
    for (int64_t half = 2; half < count; half *= 2) {
        for (int64_t i = half; i < count; i = (i + 1) | half)
            order_vectors(&x[i ^ (2 * half - 1)], &x[i], EXCHANGED(x[i], LANES - 1));
        for (int64_t distance = half / 2; distance > 1; distance /= 2)
            for (int64_t i = distance; i < count; i = (i + 1) | distance) order_vectors(&x[i ^ distance], &x[i], x[i]);
        for (int64_t i = 0; i < count; i += 2) merge_pair(x + i, x[i], x[i + 1]);
    }
}

// Borrows the PAIR slots after the last for padding.
static void sort_slots(int32_t *slots, int64_t count) {
    vector *after = (vector *)(slots + count), borrowed[] = {after[0], after[1]};
    after[0] = after[1] = (vector){} + INT32_MAX;
    sort_vectors((vector *)slots, (count + PAIR - 1) / PAIR * 2);
    after[0] = borrowed[0];
    after[1] = borrowed[1];
}

static void insert_points(const uint64_t *keys, int32_t *points, int64_t count) {
    for (int64_t i = 1; i < count; i++) {
        int32_t point = points[i];
        int64_t place = i;
        for (; place > 0 && keys[points[place - 1]] > keys[point]; place--) points[place] = points[place - 1];
        points[place] = point;
    }
}

static void sort_tie(const uint64_t *keys, int32_t *points, int64_t count);

// Sorts ascending points, which are 0, 1, 2.. if `are_all`.
INLINE void sort_points(const uint64_t *keys, int32_t *points, int64_t count, // NOLINT(misc-no-recursion)
                        const bool are_all) {
    uint64_t differing = 0, first = keys[are_all ? 0 : points[0]];
#pragma omp simd reduction(| : differing)
    for (int64_t i = 0; i < count; i++) differing |= keys[are_all ? i : points[i]] ^ first;
    if (!differing) return;
    int point_bits = 32 - __builtin_clz((unsigned)(are_all ? count - 1 : points[count - 1])),
        common = __builtin_clzll(differing);
    int32_t mask = (1 << point_bits) - 1;
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        points[i] |= (int32_t)(keys[are_all ? i : points[i]] << common >> (64 - SLOT_BITS)) & ~mask;
    sort_slots(points, count);

    char is_tied[TE_LONGEST_RANKED]; // with the next
    int64_t doubtful = differing << common << (SLOT_BITS - point_bits) ? count - 1 : 0;
#pragma omp simd
    for (int64_t i = 0; i < doubtful; i++) is_tied[i] = (char)((points[i] ^ points[i + 1]) <= mask);
#pragma omp simd
    for (int64_t i = 0; i < count; i++) points[i] &= mask;
    const char *end = is_tied + doubtful;
    for (const char *last = is_tied, *tie; (tie = memchr(last, true, (size_t)(end - last)));) {
        for (last = tie; last < end && *last;) last++;
        sort_tie(keys, points + (tie - is_tied), last + 1 - tie);
    }
}

static void sort_tie(const uint64_t *keys, int32_t *points, int64_t count) { // NOLINT(misc-no-recursion)
    if (count <= LONGEST_INSERTED)
        insert_points(keys, points, count);
    else
        sort_points(keys, points, count, false);
}

static void rank_line(int64_t *order, const uint64_t *keys, int64_t count) {
    alignas(TE_VECTOR_BYTES) int32_t points[TE_LONGEST_RANKED + PAIR];
    for (int32_t i = 0; i < count + PAIR; i += LANES) *(vector *)(points + i) = (vector){EACH_LANE(PARTNER, 0)} + i;
    if (count <= LONGEST_INSERTED)
        insert_points(keys, points, count);
    else
        sort_points(keys, points, count, true);
#pragma omp simd
    for (int64_t i = 0; i < count; i++) order[i] = points[i];
}

// Takes ABREAST lines along the lanes. A key's place is the number of those that go before it.
static void rank_by_counting(int64_t *order, const uint64_t *keys, int64_t count) {
    typedef int64_t wide __attribute__((vector_size(ABREAST * sizeof(int64_t))));
    wide columns[LONGEST_COUNTED], places[LONGEST_COUNTED];
    for (int64_t i = 0; i < count; i++) {
        wide column;
        UNROLLED for (int line = 0; line < ABREAST; line++) column[line] = (int64_t)keys[line * count + i];
        columns[i] = column ^ INT64_MIN;
    }
    for (int64_t i = 0; i < count; i++) {
        wide place = (wide){} + i;
        for (int64_t earlier = 0; earlier < i; earlier++) {
            wide overtakes = columns[i] < columns[earlier];
            place += overtakes;
            places[earlier] -= overtakes;
        }
        places[i] = place;
    }
    for (int64_t i = 0; i < count; i++) {
        UNROLLED for (int line = 0; line < ABREAST; line++) order[line * count + places[i][line]] = i;
    }
}

te_rank_routine TE_ROUTINE(rank);

void TE_ROUTINE(rank)(int64_t *order, const uint64_t *keys, int64_t count, int64_t lines) {
    int64_t line = 0;
    for (; count <= LONGEST_COUNTED && line + ABREAST <= lines; line += ABREAST)
        rank_by_counting(order + line * count, keys + line * count, count);
    for (; line < lines; line++) rank_line(order + line * count, keys + line * count, count);
}
