// Turns slices of an operand into tiles.
#include "backend_cpu/routines/tiles.h"

INLINE __m512i with_part(__m512i words, __m512i elements, int part, format type) {
    if (type == BF16)
        return part ? _mm512_mask_blend_epi16(0xAAAAAAAA, words, elements) : _mm512_srli_epi32(elements, 16);
    return _mm512_mask_blend_epi8(UINT64_C(0x1111111111111111) << part, words,
                                  _mm512_slli_epi32(elements, 8 * (unsigned)part));
}

// As they would be in the type of the sums, but for the bits that with_part leaves out.
INLINE __m512i load_elements(const char *from, __mmask16 inside, format type, bool is_narrow) {
    if (!is_narrow) return _mm512_maskz_loadu_epi32(inside, from);
    if (type != BF16) return _mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(inside, from));
    return _mm512_slli_epi32(_mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(inside, from)), 16);
}

INLINE int64_t element_bytes(format type, bool is_narrow) { return is_narrow ? 4 / per_word(type) : 4; }

// The elements of one tile. What lies beyond `rows` and `columns` becomes 0.
typedef struct {
    const char *first;
    int64_t pitch, ahead; // in bytes
    int64_t rows, columns;
} source;

// Lowers each lane of `least` as te_tiles says.
INLINE void fill_tile(char *tile, source from, __m512i *least, format type, bool is_left, bool is_narrow) {
    for (int64_t r = 0; r < SIDE; r++) {
        __m512i words = _mm512_setzero_si512();
        UNROLLED for (int part = 0; part < per_word(type); part++) {
            int64_t row = is_left ? r : r + SIDE * part, column = is_left ? SIDE * part : 0;
            __mmask16 inside = row < from.rows ? first_lanes(from.columns - column) : 0;
            // Even with no lane on, a load is slow on a page that has never been touched.
            if (!inside) continue;
            const char *at = from.first + row * from.pitch + column * element_bytes(type, is_narrow);
            if (is_narrow && from.ahead && column == 0) __builtin_prefetch(at + from.ahead, 0, 2);
            words = with_part(words, load_elements(at, inside, type, is_narrow), part, type);
        }
        _mm512_store_si512(tile + r * ROW_BYTES, words);
        __m512i magnitudes = _mm512_and_si512(words, _mm512_set1_epi16(INT16_MAX));
        if (type == BF16) *least = _mm512_min_epu16(*least, _mm512_sub_epi16(magnitudes, _mm512_set1_epi16(1)));
    }
}

INLINE uint32_t least_lane(__m512i lanes) {
    __m512i low = _mm512_and_si512(lanes, _mm512_set1_epi32(UINT16_MAX));
    return _mm512_reduce_min_epu32(_mm512_min_epu32(low, _mm512_srli_epi32(lanes, 16)));
}

INLINE void fill_tiles(te_tiles *tiles, const te_slice_to_narrow *slice, format type, bool is_left, bool is_narrow) {
    const int64_t step = SIDE * per_word(type), size = element_bytes(type, is_narrow);
    const int64_t pitch = slice->elements.row * size, ahead = slice->rows_ahead * pitch;
    __m512i least = _mm512_set1_epi16((short)tiles->least);
    for (int64_t line = 0; line < slice->lines || line % TE_TILED_LINES; line += SIDE) {
        for (int64_t depth = 0; depth < slice->depth; depth += step) {
            char *tile = tile_at(tiles, slice->first_line + line, (slice->first_depth + depth) / step);
            int64_t row = is_left ? line : depth, column = is_left ? depth : line;
            int64_t rows = (is_left ? slice->lines : slice->depth) - row;
            int64_t columns = (is_left ? slice->depth : slice->lines) - column;
            const char *from = (const char *)slice->elements.data + row * pitch + column * size;
            if (line + SIDE <= slice->lines && depth + step <= slice->depth)
                fill_tile(tile, (source){from, pitch, ahead, INT16_MAX, INT16_MAX}, &least, type, is_left, is_narrow);
            else
                fill_tile(tile, (source){from, pitch, ahead, rows, columns}, &least, type, is_left, is_narrow);
        }
    }
    tiles->least = (uint16_t)least_lane(least);
}

INLINE void narrow(te_tiles *tiles, const te_slice_to_narrow *slice, format type, bool is_left) {
    if (slice->is_narrow)
        fill_tiles(tiles, slice, type, is_left, true);
    else
        fill_tiles(tiles, slice, type, is_left, false);
}

void te_narrow_left_bf16(te_tiles *tiles, const te_slice_to_narrow *slice) { narrow(tiles, slice, BF16, true); }
void te_narrow_right_bf16(te_tiles *tiles, const te_slice_to_narrow *slice) { narrow(tiles, slice, BF16, false); }
void te_narrow_left_bytes(te_tiles *tiles, const te_slice_to_narrow *slice) { narrow(tiles, slice, U8, true); }
void te_narrow_right_bytes(te_tiles *tiles, const te_slice_to_narrow *slice) { narrow(tiles, slice, U8, false); }
