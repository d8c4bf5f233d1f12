// The register tiles of a contraction, for elements of TE_ELEMENT in TE_REGISTERS registers of TE_VECTOR_BYTES.
#include "backend_cpu/routines/routines.h"

#include <stddef.h>

typedef TE_ELEMENT element;
typedef element vector __attribute__((vector_size(TE_VECTOR_BYTES), aligned(sizeof(element)), may_alias));

enum {
    LANES = TE_VECTOR_BYTES / sizeof(element),
    VECTORS = TE_TILE_VECTORS(TE_REGISTERS),
    TALL = 2 * TE_TILE_ROWS,
    CACHE_LINE = 64
};

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 12")

// `rows` and `vectors` are constants, so that the sums stay in registers.
INLINE void multiply_tile(const te_product *product, int64_t row, int64_t panel, const int rows, const int vectors) {
    const int64_t left_row = product->left.row;
    const int64_t left_step = product->left.column;
    const int64_t right_step = product->right_step;
    const element *left = (const element *)product->left.data + row * left_row;
    const element *right = (const element *)product->right + panel * product->right_panel;
    const int64_t column = panel * VECTORS * LANES;
    const int64_t out_row = product->out_row;
    const int64_t before_row = product->before_row;
    element *out = (element *)product->out + row * out_row + column;
    const element *before = product->before ? (const element *)product->before + row * before_row + column : NULL;

    vector sums[TALL][VECTORS];
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            sums[r][v] = (vector){0};
            if (v * TE_VECTOR_BYTES % CACHE_LINE == 0)
                __builtin_prefetch((before ? before + r * before_row : out + r * out_row) + v * LANES, 1);
        }
    }
    for (int64_t steps = product->depth; steps > 0; steps--, left += left_step, right += right_step) {
        vector factors[VECTORS];
        UNROLLED for (int v = 0; v < vectors; v++) factors[v] = ((const vector *)right)[v];
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] += left[r * left_row] * factors[v];
        }
    }
    if (before) {
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] += ((const vector *)(before + r * before_row))[v];
        }
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < vectors; v++)((vector *)(out + r * out_row))[v] = sums[r][v];
    }
}

typedef void tile_function(const te_product *product, int64_t row, int64_t panel);

#define TILE(rows, vectors)                                                                                            \
    static void tile_##rows##x##vectors(const te_product *product, int64_t row, int64_t panel) {                       \
        multiply_tile(product, row, panel, rows, vectors);                                                             \
    }
#define TILE_NAME(rows, vectors) [(vectors)-1][rows] = tile_##rows##x##vectors,
#define TILES_OF(X, vectors) X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors) X(5, vectors) X(6, vectors)
#if TE_REGISTERS == 32
#define TILES(X) TILES_OF(X, 1) TILES_OF(X, 2) TILES_OF(X, 3) TILES_OF(X, 4) X(12, 1) X(12, 2)
#else
#define TILES(X) TILES_OF(X, 1) TILES_OF(X, 2) X(12, 1)
#endif

TILES(TILE)
static tile_function *const tiles[VECTORS][TALL + 1] = {TILES(TILE_NAME)};

// A last tile of one or two rows would wait on its own sums, so the last two share their rows evenly.
static int64_t rows_of_tile(int64_t rows_left) {
    if (rows_left <= TE_TILE_ROWS) return rows_left;
    return rows_left < TE_TILE_ROWS + 4 ? (rows_left + 1) / 2 : TE_TILE_ROWS;
}

typedef struct {
    te_region left; // what has not been asked for, but for `at` bytes of its first run
    int64_t at, lines_per_tile;
} prefetcher;

static prefetcher spread_over(const te_region *region, int64_t tile_count) {
    if (region->runs <= 0) return (prefetcher){.lines_per_tile = 0};
    return (prefetcher){*region, 0, region->runs * (region->run_bytes / CACHE_LINE + 2) / tile_count + 1};
}

INLINE void prefetch(prefetcher *ahead) {
    te_region *left = &ahead->left;
    for (int64_t lines = ahead->lines_per_tile; lines > 0 && left->runs > 0; lines--) {
        __builtin_prefetch(left->data + ahead->at, 0, 2);
        ahead->at += CACHE_LINE;
        if (ahead->at < left->run_bytes + ((intptr_t)left->data & (CACHE_LINE - 1))) continue;
        ahead->at = 0;
        left->data += left->stride_bytes;
        left->runs--;
    }
}

te_multiply_routine TE_ROUTINE(multiply);

void TE_ROUTINE(multiply)(const te_product *product) {
    const int64_t vectors = (product->columns + LANES - 1) / LANES;
    const int64_t panels = vectors / VECTORS;
    const int64_t rest = vectors % VECTORS;
    const int64_t narrow_rows = rest > 0 && tiles[rest - 1][TALL] ? product->rows / TALL * TALL : 0;
    const int64_t tile_count = (product->rows + TE_TILE_ROWS - 1) / TE_TILE_ROWS * (panels ? panels : 1);
    prefetcher ahead[] = {spread_over(&product->next[0], tile_count), spread_over(&product->next[1], tile_count)};
    for (int64_t row = 0; row < product->rows;) {
        int64_t rows = row < narrow_rows ? TE_TILE_ROWS : rows_of_tile(product->rows - row);
        for (int64_t panel = 0; panel < panels; panel++) {
            prefetch(&ahead[0]), prefetch(&ahead[1]);
            tiles[VECTORS - 1][rows](product, row, panel);
        }
        if (panels == 0) prefetch(&ahead[0]), prefetch(&ahead[1]);
        if (rest > 0 && row >= narrow_rows) tiles[rest - 1][rows](product, row, panels);
        if (rest > 0 && row < narrow_rows && row % TALL == 0) tiles[rest - 1][TALL](product, row, panels);
        row += rows;
    }
}
