// The operands of matrix units. A tile is 16 rows of 16 words, and a word holds two or four elements that lie 16 apart
// in depth. A row of a left tile runs along the depth, and one of a right tile along the columns.
#ifndef TE_BACKEND_CPU_ROUTINES_TILES_H
#define TE_BACKEND_CPU_ROUTINES_TILES_H

#include "backend_cpu/routines/vectors.h"

#include <immintrin.h>
#include <stddef.h>

enum {
    SIDE = 16,
    ROW_BYTES = 64,
    TILE_BYTES = SIDE * ROW_BYTES,
    FRACTION_BITS = 7,
    // If the biased exponents of two bf16 add up to this, their product is a multiple of the least normal f32.
    SAFE_EXPONENTS = 2 * (127 + FRACTION_BITS) - 126
};

typedef enum { BF16, I8, U8 } format;

INLINE int per_word(format type) { return type == BF16 ? 2 : 4; }

INLINE __mmask16 first_lanes(int64_t count) {
    return (__mmask16)(count >= SIDE ? ~0U : count > 0 ? (1U << count) - 1 : 0);
}

INLINE char *tile_at(const te_tiles *tiles, int64_t line, int64_t step) {
    return (char *)tiles->data + (line / SIDE * tiles->steps + step) * TILE_BYTES;
}

INLINE __m512 low_halves(__m512i words) { return _mm512_castsi512_ps(_mm512_slli_epi32(words, 16)); }
INLINE __m512 high_halves(__m512i words) { return _mm512_castsi512_ps(_mm512_maskz_mov_epi16(0xAAAAAAAA, words)); }

// The units take denormals for 0, in their operands and in their sums.
INLINE bool may_meet_denormals(const te_tiles *left, const te_tiles *right) {
    int a = (left->least + 1) >> FRACTION_BITS, b = (right->least + 1) >> FRACTION_BITS;
    return a == 0 || b == 0 || a + b < SAFE_EXPONENTS;
}

INLINE __m512i add(__m512i a, __m512i b, format type) {
    if (type != BF16) return _mm512_add_epi32(a, b);
    return _mm512_castps_si512(_mm512_add_ps(_mm512_castsi512_ps(a), _mm512_castsi512_ps(b)));
}

// Stores the sums of one register, plus what the product had before. Lanes past the last column are left out.
INLINE void store_sums(const te_product *product, __m512i sums, int64_t row, int64_t column, __mmask16 inside,
                       format type) {
    if (product->before) {
        const int32_t *before = (const int32_t *)product->before + row * product->before_row + column;
        sums = add(sums, _mm512_maskz_loadu_epi32(inside, before), type);
    }
    _mm512_mask_storeu_epi32((int32_t *)product->out + row * product->out_row + column, inside, sums);
}

te_narrow_routine te_narrow_left_bf16, te_narrow_right_bf16, te_narrow_left_bytes, te_narrow_right_bytes;

// Defines the unit te_<name> from the including file's `multiply`.
#define MATRIX_UNIT(name, type, speed)                                                                                 \
    static void multiply_##name(const te_product *product, const te_tiles *left, const te_tiles *right) {              \
        multiply(product, left, right, type);                                                                          \
    }                                                                                                                  \
    const te_matrix_unit te_##name = {.element_bytes = (type) == BF16 ? 2 : 1,                                         \
                                      .gain = (speed),                                                                 \
                                      .narrow_left = (type) == BF16 ? te_narrow_left_bf16 : te_narrow_left_bytes,      \
                                      .narrow_right = (type) == BF16 ? te_narrow_right_bf16 : te_narrow_right_bytes,   \
                                      .multiply = multiply_##name};

#endif
