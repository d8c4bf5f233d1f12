// Products of bf16, i8 and u8 by the instructions of AVX-512 that add a word's dot product to each lane.
#include "backend_cpu/routines/ahead.h"
#include "backend_cpu/routines/tiles.h"

// A patch is 16 registers of sums, which hide their latency: a tile's rows by one register, or half of them by two.
enum { PATCH_VECTORS = TE_TILED_LINES / SIDE };

// What one instruction does to bf16, in its order, but keeping denormals.
INLINE __m512i add_dots_gradually(__m512i sums, __m512i a, __m512i b) {
    __m512 halfway = _mm512_fmadd_ps(high_halves(a), high_halves(b), _mm512_castsi512_ps(sums));
    return _mm512_castps_si512(_mm512_fmadd_ps(low_halves(a), low_halves(b), halfway));
}

// The instruction for bytes takes one operand as unsigned and one as signed, so the right one has its top bits flipped.
// That adds to each sum what a right operand of zeros would give.
INLINE __m512i flipped(__m512i right, format type) {
    return type == BF16 ? right : _mm512_xor_si512(right, _mm512_set1_epi8(INT8_MIN));
}

INLINE __m512i add_dots(__m512i sums, __m512i left, __m512i right, format type) {
    if (type == BF16) __asm__("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(left), "v"(right));
    if (type == I8) __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(right), "v"(left));
    if (type == U8) __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(left), "v"(right));
    return sums;
}

// What the sums of a left row start from, to make up for the flipping.
INLINE int32_t start_of_row(const char *left, int64_t steps, format type) {
    if (type == BF16) return 0;
    __m512i sums = _mm512_setzero_si512();
    for (; steps > 0; steps--, left += TILE_BYTES)
        sums = add_dots(sums, _mm512_load_si512(left), flipped(_mm512_setzero_si512(), type), type);
    return -_mm512_reduce_add_epi32(sums);
}

typedef struct {
    const char *left, *right; // its first row, and its first column, in their first tiles
    int64_t steps;
    int32_t starts[SIDE];
    int64_t row, column;
    prefetcher *ahead;
} patch;

// In these, all that follows `at` is constant, so that the sums stay in registers.
INLINE void add_step(__m512i sums[][PATCH_VECTORS], const patch *at, int64_t step, int vectors, format type,
                     bool is_gradual) {
    const char *left = at->left + step * TILE_BYTES, *right = at->right + step * TILE_BYTES;
    for (int word = 0; word < SIDE; word++, left += sizeof(int32_t), right += ROW_BYTES) {
        __m512i columns[PATCH_VECTORS];
        UNROLLED for (int v = 0; v < vectors; v++) columns[v] =
            flipped(_mm512_load_si512(right + v * at->steps * TILE_BYTES), type);
        UNROLLED for (ptrdiff_t r = 0; r < SIDE / vectors; r++) {
            __m512i factors = _mm512_set1_epi32(*(const int32_t *)(left + r * ROW_BYTES));
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] =
                is_gradual ? add_dots_gradually(sums[r][v], factors, columns[v])
                           : add_dots(sums[r][v], factors, columns[v], type);
        }
    }
}

INLINE void multiply_patch(const te_product *product, const patch *at, int vectors, format type, bool is_gradual) {
    __m512i sums[SIDE][PATCH_VECTORS];
    UNROLLED for (int r = 0; r < SIDE / vectors; r++) {
        UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = _mm512_set1_epi32(at->starts[r]);
    }
    for (int64_t step = 0; step < at->steps; step++) {
        ask_for_share(at->ahead);
        add_step(sums, at, step, vectors, type, is_gradual);
    }
    UNROLLED for (int v = 0; v < vectors; v++) {
        const int64_t column = at->column + (int64_t)v * SIDE;
        const __mmask16 inside = first_lanes(product->columns - column);
        UNROLLED for (int r = 0; r < SIDE / vectors; r++) if (at->row + r < product->rows)
            store_sums(product, sums[r][v], at->row + r, column, inside, type);
    }
}

INLINE void multiply_halves(const te_product *product, patch at, format type, bool is_gradual) {
    for (int half = 0; half < 2 && at.row < product->rows; half++) {
        multiply_patch(product, &at, PATCH_VECTORS, type, is_gradual);
        at.row += SIDE / 2, at.left += TILE_BYTES / 2;
        for (int r = 0; r < SIDE / 2; r++) at.starts[r] = at.starts[r + SIDE / 2];
    }
}

INLINE void multiply(const te_product *product, const te_tiles *left, const te_tiles *right, format type) {
    const bool is_gradual = type == BF16 && may_meet_denormals(left, right);
    const int64_t patches = te_divide_up(product->rows, SIDE) * te_divide_up(product->columns, SIDE);
    prefetcher ahead = spread_over(&product->next[0], patches * left->steps);
    for (patch at = {.steps = left->steps, .ahead = &ahead}; at.row < product->rows; at.row += SIDE) {
        at.left = tile_at(left, at.row, 0);
        for (ptrdiff_t r = 0; r < SIDE; r++) at.starts[r] = start_of_row(at.left + r * ROW_BYTES, at.steps, type);
        for (at.column = 0; at.column < product->columns; at.column += TE_TILED_LINES) {
            at.right = tile_at(right, at.column, 0);
            if (is_gradual)
                multiply_halves(product, at, type, true);
            else if (product->columns - at.column > SIDE)
                multiply_halves(product, at, type, false);
            else
                multiply_patch(product, &at, 1, type, false);
        }
    }
}

MATRIX_UNIT(dots_bf16, BF16, 2)
MATRIX_UNIT(dots_i8, I8, 4)
MATRIX_UNIT(dots_u8, U8, 4)
