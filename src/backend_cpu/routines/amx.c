// Products of bf16, i8 and u8 in Intel's AMX.
#include "backend_cpu/routines/tiles.h"

// The sums of one pair of left tiles and one of right tiles.
typedef struct {
    alignas(ROW_BYTES) int32_t bits[TE_TILED_LINES][TE_TILED_LINES];
} square;

enum { SQUARE_ROW_BYTES = sizeof(square) / TE_TILED_LINES };

#define LOAD_TILE(name, tile, from)                                                                                    \
    __asm__ volatile(name " (%0,%1), %%tmm" #tile : : "r"(from), "r"((int64_t)ROW_BYTES) : "memory")
#define STORE_TILE(tile, to)                                                                                           \
    __asm__ volatile("tilestored %%tmm" #tile ", (%0,%1)" : : "r"(to), "r"((int64_t)SQUARE_ROW_BYTES) : "memory")
#define ADD_PRODUCT(type, sums, left, right)                                                                           \
    do {                                                                                                               \
        if ((type) == BF16) __asm__ volatile("tdpbf16ps %tmm" #right ", %tmm" #left ", %tmm" #sums);                   \
        if ((type) == I8) __asm__ volatile("tdpbssd %tmm" #right ", %tmm" #left ", %tmm" #sums);                       \
        if ((type) == U8) __asm__ volatile("tdpbuud %tmm" #right ", %tmm" #left ", %tmm" #sums);                       \
    } while (0)

static void configure_tiles() {
    static const struct {
        uint8_t palette, reserved[15];
        uint16_t row_bytes[16];
        uint8_t rows[16];
    } layout = {.palette = 1,
                .row_bytes = {ROW_BYTES, ROW_BYTES, ROW_BYTES, ROW_BYTES, ROW_BYTES, ROW_BYTES, ROW_BYTES, ROW_BYTES},
                .rows = {SIDE, SIDE, SIDE, SIDE, SIDE, SIDE, SIDE, SIDE}};
    __asm__ volatile("ldtilecfg %0" : : "m"(layout));
}

// The right tiles pass by the first cache, which leaves it to the left ones.
INLINE void multiply_square(square *sums, const char *left, const char *right, int64_t steps, format type) {
    const int64_t second = steps * TILE_BYTES;
    __asm__ volatile("tilezero %tmm0; tilezero %tmm1; tilezero %tmm2; tilezero %tmm3");
    for (; steps > 0; steps--, left += TILE_BYTES, right += TILE_BYTES) {
        LOAD_TILE("tileloadd", 4, left);
        LOAD_TILE("tileloaddt1", 6, right);
        ADD_PRODUCT(type, 0, 4, 6);
        LOAD_TILE("tileloaddt1", 7, right + second);
        ADD_PRODUCT(type, 1, 4, 7);
        LOAD_TILE("tileloadd", 5, left + second);
        ADD_PRODUCT(type, 2, 5, 6);
        ADD_PRODUCT(type, 3, 5, 7);
    }
    STORE_TILE(0, &sums->bits[0][0]);
    STORE_TILE(1, &sums->bits[0][SIDE]);
    STORE_TILE(2, &sums->bits[SIDE][0]);
    STORE_TILE(3, &sums->bits[SIDE][SIDE]);
}

// Adds to a few rows of sums what one instruction would, in its order, but keeps denormals.
enum { GRADUAL_ROWS = 8 };
INLINE void add_gradually(__m512 sums[GRADUAL_ROWS], const char *left, const char *right) {
    __m512 low[GRADUAL_ROWS] = {}, high[GRADUAL_ROWS] = {};
    for (ptrdiff_t word = 0; word < SIDE; word++) {
        __m512i columns = _mm512_load_si512(right + word * ROW_BYTES);
        UNROLLED for (ptrdiff_t r = 0; r < GRADUAL_ROWS; r++) {
            __m512i factors = _mm512_set1_epi32(((const int32_t *)(left + r * ROW_BYTES))[word]);
            low[r] = _mm512_fmadd_ps(low_halves(factors), low_halves(columns), low[r]);
            high[r] = _mm512_fmadd_ps(high_halves(factors), high_halves(columns), high[r]);
        }
    }
    UNROLLED for (int r = 0; r < GRADUAL_ROWS; r++) sums[r] = _mm512_add_ps(sums[r], _mm512_add_ps(low[r], high[r]));
}

static void multiply_square_gradually(square *sums, const char *left, const char *right, int64_t steps) {
    for (int64_t row = 0; row < TE_TILED_LINES; row += GRADUAL_ROWS) {
        for (int64_t column = 0; column < TE_TILED_LINES; column += SIDE) {
            __m512 part[GRADUAL_ROWS] = {};
            for (int64_t step = 0; step < steps; step++)
                add_gradually(part, left + (row / SIDE * steps + step) * TILE_BYTES + row % SIDE * ROW_BYTES,
                              right + (column / SIDE * steps + step) * TILE_BYTES);
            for (int r = 0; r < GRADUAL_ROWS; r++) _mm512_store_ps(&sums->bits[row + r][column], part[r]);
        }
    }
}

// The copy tells the compiler that no store changes the product.
INLINE void store_square(te_product product, const square *sums, int64_t row, int64_t column, format type) {
    const __mmask16 inside[] = {first_lanes(product.columns - column), first_lanes(product.columns - column - SIDE)};
    for (int64_t r = 0; r < TE_TILED_LINES && row + r < product.rows; r++) {
        UNROLLED for (int64_t v = 0; v < 2; v++) store_sums(&product, _mm512_load_si512(&sums->bits[r][v * SIDE]),
                                                            row + r, column + v * SIDE, inside[v], type);
    }
}

INLINE void multiply(const te_product *product, const te_tiles *left, const te_tiles *right, format type) {
    const bool is_gradual = type == BF16 && may_meet_denormals(left, right);
    configure_tiles();
    for (int64_t row = 0; row < product->rows; row += TE_TILED_LINES) {
        for (int64_t column = 0; column < product->columns; column += TE_TILED_LINES) {
            square sums;
            if (is_gradual)
                multiply_square_gradually(&sums, tile_at(left, row, 0), tile_at(right, column, 0), left->steps);
            else
                multiply_square(&sums, tile_at(left, row, 0), tile_at(right, column, 0), left->steps, type);
            store_square(*product, &sums, row, column, type);
        }
    }
    __asm__ volatile("tilerelease");
}

MATRIX_UNIT(amx_bf16, BF16, 4)
MATRIX_UNIT(amx_i8, I8, 4)
MATRIX_UNIT(amx_u8, U8, 4)
