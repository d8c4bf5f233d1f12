// Strided copies and transposes of elements of TE_ELEMENT, in registers of TE_VECTOR_BYTES.
#include "backend_cpu/routines/vectors.h"

#ifdef __AVX2__
#include <immintrin.h>
#define UNPACK(side, a, b)                                                                                             \
    (sizeof(element) == 8   ? _mm256_unpack##side##_epi64(a, b)                                                        \
     : sizeof(element) == 4 ? _mm256_unpack##side##_epi32(a, b)                                                        \
                            : _mm256_unpack##side##_epi16(a, b))
#endif

typedef TE_ELEMENT element __attribute__((may_alias));

enum { LANES = TE_VECTOR_BYTES / sizeof(element), FEWEST_ROWS_DOWN = 8, STREAM_BYTES_AHEAD = 8192 };

#define VECTOR(lanes) __attribute__((vector_size((lanes) * sizeof(TE_ELEMENT)), aligned(sizeof(TE_ELEMENT)), may_alias))

// The start of the block after the one at `at`. The last block overlaps the one before it, and so stays inside.
INLINE int64_t next_block(int64_t at, int64_t width, int64_t count) {
    return at + width < count && at + 2 * width > count ? count - width : at + width;
}

// The caller's next tile usually begins where these rows end, and the hardware cannot follow so many.
INLINE void look_ahead(const element *ends, int64_t step, int rows) {
    for (int i = 0; i < rows; i++) __builtin_prefetch((const char *)(ends + i * step) + 63, 0, 2);
}

#ifdef __AVX2__
// Shuffles across the halves of a register are slow, so here the loads do that part. The arguments are those of
// transpose_block_<width>, for rows of 32 bytes.
INLINE void transpose_by_halves(element *to, int64_t to_row, const element *from, int64_t from_row, int64_t to_rows,
                                int64_t from_rows) {
    enum { HALF = 16 / sizeof(element) };
    UNROLLED for (int first = 0; first < 2 * HALF; first += HALF) {
        __m256i rows[HALF], zipped[HALF];
        UNROLLED for (int i = 0; i < HALF; i++) {
            const element *low = from + (i < from_rows ? i : 0) * from_row + first;
            const element *high = from + (i + HALF < from_rows ? i + HALF : 0) * from_row + first;
            rows[i] = _mm256_inserti128_si256(_mm256_castsi128_si256(_mm_loadu_si128((const void *)low)),
                                              _mm_loadu_si128((const void *)high), 1);
        }
        UNROLLED for (int round = 0; round < __builtin_ctz(HALF); round++) {
            UNROLLED for (int i = 0; i < HALF / 2; i++) {
                zipped[2 * i] = UNPACK(lo, rows[i], rows[i + HALF / 2]);
                zipped[2 * i + 1] = UNPACK(hi, rows[i], rows[i + HALF / 2]);
            }
            UNROLLED for (int i = 0; i < HALF; i++) rows[i] = zipped[i];
        }
        UNROLLED for (int i = 0; i < HALF; i++) if (first + i < to_rows)
            _mm256_storeu_si256((void *)(to + (first + i) * to_row), rows[i]);
    }
}
#define BY_HALVES(width, ...) ((width) * sizeof(element) == 32 && (transpose_by_halves(__VA_ARGS__), true))
#else
#define BY_HALVES(width, ...) false
#endif

// Defines transposes, to[r][c] = from[c][r], in square blocks. Each round of interleaving moves one bit of the row
// number into the lane number.
//
// transpose_<width> needs at least `width` rows and columns. The two others serve a dense side that is shorter than
// that: their vectors run on into the next rows, so they stop short of the end, and return how far they came.
#define TRANSPOSE(width)                                                                                               \
    INLINE void transpose_block_##width(element *to, int64_t to_row, const element *from, int64_t from_row,            \
                                        int64_t to_rows, int64_t from_rows) {                                          \
        typedef TE_ELEMENT vector VECTOR(width);                                                                       \
        if (BY_HALVES(width, to, to_row, from, from_row, to_rows, from_rows)) return;                                  \
        vector rows[width];                                                                                            \
        UNROLLED for (int i = 0; i < (width); i++, from += i < from_rows ? from_row : 0) rows[i] =                     \
            *(const vector *)from;                                                                                     \
        UNROLLED for (int round = 0; round < __builtin_ctz(width); round++) {                                          \
            vector zipped[width];                                                                                      \
            UNROLLED for (int i = 0; i < (width) / 2; i++) {                                                           \
                zipped[2 * i] = __builtin_shufflevector(rows[i], rows[i + (width) / 2], ZIP_##width(0, width));        \
                zipped[2 * i + 1] =                                                                                    \
                    __builtin_shufflevector(rows[i], rows[i + (width) / 2], ZIP_##width((width) / 2, width));          \
            }                                                                                                          \
            UNROLLED for (int i = 0; i < (width); i++) rows[i] = zipped[i];                                            \
        }                                                                                                              \
        UNROLLED for (int i = 0; i < (width); i++, to += to_row) if (i < to_rows) * (vector *)to = rows[i];            \
    }                                                                                                                  \
    static bool transpose_##width(element *to, int64_t to_row, const element *from, int64_t from_row, int64_t rows,    \
                                  int64_t columns) {                                                                   \
        if ((width) > LANES || rows < (width) || columns < (width)) return false;                                      \
        for (int64_t c = 0; c < columns; c = next_block(c, width, columns)) {                                          \
            for (int64_t r = 0; r < rows; r = next_block(r, width, rows))                                              \
                transpose_block_##width(to + r * to_row + c, to_row, from + c * from_row + r, from_row, width, width); \
            if ((width) == LANES) look_ahead(from + c * from_row + rows, from_row, width);                             \
        }                                                                                                              \
        return true;                                                                                                   \
    }                                                                                                                  \
    INLINE int64_t spread_##width(element *to, int64_t to_row, const element *from, int64_t rows, int64_t columns) {   \
        int64_t c = 0;                                                                                                 \
        for (; (width) <= LANES && c + (width) < columns; c += (width))                                                \
            transpose_block_##width(to + c, to_row, from + c * rows, rows, rows, width);                               \
        return c;                                                                                                      \
    }                                                                                                                  \
    INLINE int64_t collect_##width(element *to, const element *from, int64_t from_row, int64_t rows,                   \
                                   int64_t columns) {                                                                  \
        int64_t r = 0;                                                                                                 \
        for (; (width) <= LANES && r + (width) < rows; r += (width))                                                   \
            transpose_block_##width(to + r * columns, columns, from + r, from_row, width, columns);                    \
        return r;                                                                                                      \
    }

TRANSPOSE(2)
TRANSPOSE(4)
TRANSPOSE(8)
TRANSPOSE(16)

// With a constant `count` the compiler turns these two into shuffles.
INLINE void deinterleave(element *restrict to, int64_t to_row, const element *restrict from, const int count,
                         int64_t length) {
    _Pragma("omp simd") for (int64_t i = 0; i < length; i++) {
        UNROLLED for (int k = 0; k < count; k++) to[k * to_row + i] = from[i * count + k];
    }
}

INLINE void interleave(element *restrict to, const element *restrict from, int64_t from_row, const int count,
                       int64_t length) {
    _Pragma("omp simd") for (int64_t i = 0; i < length; i++) {
        UNROLLED for (int k = 0; k < count; k++) to[i * count + k] = from[k * from_row + i];
    }
}

// to[r][c] = from[c][r]. Declines if a side is too short for any block.
static bool transpose(element *to, int64_t to_row, const element *from, int64_t from_row, int64_t rows,
                      int64_t columns) {
    switch (from_row == rows ? rows : 0) {
    case 2: deinterleave(to, to_row, from, 2, columns); return true;
    case 3: deinterleave(to, to_row, from, 3, columns); return true;
    case 4: deinterleave(to, to_row, from, 4, columns); return true;
    default: break;
    }
    switch (to_row == columns ? columns : 0) {
    case 2: interleave(to, from, from_row, 2, rows); return true;
    case 3: interleave(to, from, from_row, 3, rows); return true;
    case 4: interleave(to, from, from_row, 4, rows); return true;
    default: break;
    }
    if (from_row == rows && rows > 4 && rows < 16 && rows != 8) {
        int64_t done =
            rows < 8 ? spread_8(to, to_row, from, rows, columns) : spread_16(to, to_row, from, rows, columns);
        to += done, from += done * rows, columns -= done;
    } else if (to_row == columns && columns > 4 && columns < 16 && columns != 8) {
        int64_t done =
            columns < 8 ? collect_8(to, from, from_row, rows, columns) : collect_16(to, from, from_row, rows, columns);
        to += done * columns, from += done, rows -= done;
    }
    return transpose_16(to, to_row, from, from_row, rows, columns) ||
           transpose_8(to, to_row, from, from_row, rows, columns) ||
           transpose_4(to, to_row, from, from_row, rows, columns) ||
           transpose_2(to, to_row, from, from_row, rows, columns);
}

INLINE void copy_run(element *restrict to, int64_t to_step, const element *restrict from, int64_t from_step,
                     int64_t count) {
    _Pragma("omp simd") for (int64_t i = 0; i < count; i++) to[i * to_step] = from[i * from_step];
}

// Copies at least `width` elements that lie side by side.
#define COPY_VECTORS(width, to, from, count)                                                                           \
    for (int64_t i = 0; i < (count); i = next_block(i, width, count)) {                                                \
        typedef TE_ELEMENT vector VECTOR(width);                                                                       \
        *(vector *)((to) + i) = *(const vector *)((from) + i);                                                         \
    }

INLINE void copy_row(element *to, int64_t to_step, const element *from, int64_t from_step, int64_t count) {
    if (to_step == 1 && from_step == 1 && count >= LANES) {
        COPY_VECTORS(LANES, to, from, count)
    } else if (to_step == 1 && from_step == 1 && count >= 4) {
        COPY_VECTORS(4, to, from, count)
    } else if (to_step == 1 && from_step == 2) {
        copy_run(to, 1, from, 2, count);
    } else if (to_step == 1 && from_step == -1) {
        copy_run(to, 1, from, -1, count);
    } else if (to_step == -1 && from_step == 1) {
        copy_run(to, -1, from, 1, count);
    } else {
        _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; i++) to[i * to_step] = from[i * from_step];
    }
}

INLINE int64_t reach(int64_t to_step, int64_t from_step) {
    return __builtin_llabs(to_step) + __builtin_llabs(from_step);
}

te_copy_routine TE_ROUTINE(copy);

void TE_ROUTINE(copy)(te_matrix to, te_matrix from, int64_t rows, int64_t columns) {
    element *target = to.data;
    const element *source = from.data;
    if (rows > 1 && to.column != from.column) {
        if (to.column == 1 && from.row == 1 && transpose(target, to.row, source, from.column, rows, columns)) return;
        if (from.column == 1 && to.row == 1 && transpose(target, to.column, source, from.row, columns, rows)) return;
    }
    // Where memory runs down the columns, going across them would leap at each element.
    if (rows >= FEWEST_ROWS_DOWN && reach(to.row, from.row) < reach(to.column, from.column)) {
        for (int64_t column = 0; column < columns; column++)
            copy_row(target + column * to.column, to.row, source + column * from.column, from.row, rows);
        return;
    }
    for (int64_t row = 0; row < rows; row++)
        copy_row(target + row * to.row, to.column, source + row * from.row, from.column, columns);
}

INLINE void ask_ahead(const element *at, const int count) {
    UNROLLED for (int byte = 0; byte < count * (int)sizeof(element); byte += 64)
        __builtin_prefetch((const char *)at + STREAM_BYTES_AHEAD + byte, 0, 2);
}

te_unzip_routine TE_ROUTINE(unzip);

// As in spread_<width>, vectors run on into the next record.
int64_t TE_ROUTINE(unzip)(te_matrix to, const void *records, int64_t width, int64_t count) {
    const element *from = records;
    int64_t done = 0, end = count - (width % 8 != 0);
    for (; done + 8 <= end && width <= 8 && LANES >= 8; done += 8, from += 8 * width) {
        ask_ahead(from, 8 * 8);
        transpose_block_8((element *)to.data + done, to.row, from, width, width, 8);
    }
    for (; done + 16 <= end && LANES >= 16; done += 16, from += 16 * width) {
        ask_ahead(from, 16 * 16);
        transpose_block_16((element *)to.data + done, to.row, from, width, width, 16);
    }
    return done;
}
