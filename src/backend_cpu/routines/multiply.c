// The register tiles of a contraction, for elements of TE_ELEMENT in TE_REGISTERS registers of TE_VECTOR_BYTES.
#include "backend_cpu/routines/ahead.h"

#include <stddef.h>

typedef TE_ELEMENT element;
typedef element vector __attribute__((vector_size(TE_VECTOR_BYTES), aligned(sizeof(element)), may_alias));

enum {
    LANES = TE_VECTOR_BYTES / sizeof(element),
    VECTORS = TE_TILE_VECTORS(TE_REGISTERS),
    PANEL = VECTORS * LANES,
    CACHE_WAY = 4096, // bytes
    TALL = 2 * TE_TILE_ROWS,
    HIDING_ROWS = 8,
    TAKES_WISHES = TE_VECTOR_BYTES == 64 // narrower tiles have no loads to spare
};

// Stores the first `count` lanes, fewer than all, in pieces of a power of two.
INLINE void store_start(element *out, vector sums, int64_t count) {
    const element *lanes = (const element *)&sums;
    UNROLLED for (int piece = LANES / 2; piece > 0; piece /= 2) {
        if (!(count & piece)) continue;
        __builtin_memcpy(out, lanes, (size_t)piece * sizeof(element));
        out += piece, lanes += piece;
    }
}

// Hides a pointer's past, or the compiler would work out and spill the address of every row ahead of the loop.
#define STEP(pointer, elements) __asm__("" : "=r"(pointer) : "0"((pointer) + (elements)))

// In these, `rows` and `vectors` are constants, so that the sums stay in registers.
INLINE void prefetch_sums(const te_product *product, int64_t row, int64_t column, const int rows, const int vectors) {
    const int64_t step = product->before ? product->before_row : product->out_row;
    const element *sums = (const element *)(product->before ? product->before : product->out) + row * step + column;
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < vectors; v++) if (v * TE_VECTOR_BYTES % CACHE_LINE == 0)
            __builtin_prefetch(sums + v * LANES, 1);
        STEP(sums, step);
    }
}

INLINE void add_step(vector sums[][VECTORS], const element *left, int64_t left_row, const element *right,
                     const int rows, const int vectors) {
    vector factors[VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) factors[v] = ((const vector *)right)[v];
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] += left[r * left_row] * factors[v];
    }
}

INLINE void start_sums(const te_product *product, int64_t row, int64_t column, vector sums[][VECTORS], const int rows,
                       const int vectors) {
    UNROLLED for (int r = 0; r < rows; r++) { UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = (vector){}; }
    if (!product->begun) return;
    const element *begun = (const element *)product->begun + row * product->before_row + column;
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = ((const vector *)begun)[v];
        STEP(begun, product->before_row);
    }
}

// Takes the sums of each run into totals in memory, since the registers are full.
INLINE void add_runs(vector sums[][VECTORS], const te_product *product, const element *left, const element *right,
                     int64_t right_step, const int rows, const int vectors) {
    const int64_t left_row = product->left.row, left_step = product->left.column;
    vector totals[TALL][VECTORS];
    UNROLLED for (int r = 0; r < rows; r++) { UNROLLED for (int v = 0; v < vectors; v++) totals[r][v] = (vector){}; }
    for (int64_t depth = product->depth; depth > 0; depth -= TE_LONGEST_SUM) {
        __asm__("" : : "r"(totals) : "memory");
        for (int64_t steps = te_min64(depth, TE_LONGEST_SUM); steps > 0;
             steps--, left += left_step, right += right_step)
            add_step(sums, left, left_row, right, rows, vectors);
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < vectors; v++) totals[r][v] += sums[r][v], sums[r][v] = (vector){};
        }
    }
    UNROLLED for (int r = 0; r < rows; r++) { UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = totals[r][v]; }
}

INLINE void add_before(const te_product *product, int64_t row, int64_t column, vector sums[][VECTORS], const int rows,
                       const int vectors) {
    const element *before = (const element *)product->before + row * product->before_row + column;
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] += ((const vector *)before)[v];
        STEP(before, product->before_row);
    }
}

INLINE void store_sums(const te_product *product, int64_t row, int64_t column, vector sums[][VECTORS], const int rows,
                       const int vectors) {
    const int64_t step = product->out_row;
    const int64_t last = product->is_exact ? product->columns - column - (vectors - 1) * LANES : LANES;
    element *out = (element *)product->out + row * step + column;
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < vectors - 1; v++)((vector *)out)[v] = sums[r][v];
        if (__builtin_expect(last >= LANES, 1))
            ((vector *)out)[vectors - 1] = sums[r][vectors - 1];
        else
            store_start(out + (vectors - 1) * LANES, sums[r][vectors - 1], last);
        STEP(out, step);
    }
}

INLINE const element *right_of_panel(const te_product *product, int64_t panel, int64_t *step) {
    const bool is_moved = product->last_panel.data && (panel + 1) * PANEL >= product->columns;
    *step = is_moved ? product->last_panel.row : product->right_step;
    return is_moved ? product->last_panel.data : (const element *)product->right + panel * product->right_panel;
}

INLINE void multiply_tile(const te_product *product, const wish_list *wanted, int64_t row, int64_t panel,
                          const int rows, const int vectors) {
    const int64_t column = panel * PANEL;
    const int64_t left_row = product->left.row;
    const int64_t left_step = product->left.column;
    int64_t right_step = 0;
    const element *left = (const element *)product->left.data + row * left_row;
    const element *right = right_of_panel(product, panel, &right_step);
    prefetch_sums(product, row, column, rows, vectors);

    vector sums[TALL][VECTORS];
    start_sums(product, row, column, sums, rows, vectors);
    if (product->right_steps) {
        for (const int64_t *step = product->right_steps, *end = step + product->depth; step < end;
             step++, left += left_step)
            add_step(sums, left, left_row, right + *step, rows, vectors);
    } else if (__builtin_expect(product->depth > TE_LONGEST_SUM, 0)) {
        add_runs(sums, product, left, right, right_step, rows, vectors);
    } else {
        const int64_t pace = wanted->pace, wishing = TAKES_WISHES ? wanted->steps : 0;
        for (const char *const *line = wanted->lines, *const *end = line + wishing * pace; line < end;
             line += pace, left += left_step, right += right_step) {
            ask_for(line[0]);
            ask_for(line[pace - 1]);
            add_step(sums, left, left_row, right, rows, vectors);
        }
        for (int64_t steps = product->depth - wishing; steps > 0; steps--, left += left_step, right += right_step)
            add_step(sums, left, left_row, right, rows, vectors);
    }
    if (product->before) add_before(product, row, column, sums, rows, vectors);
    store_sums(product, row, column, sums, rows, vectors);
}

// The left operand is windows, which move on through the same few rows of each plane. The hardware cannot follow so
// many planes.
INLINE void multiply_listed_tile(const te_product *product, int64_t row, int64_t panel, const int rows,
                                 const int vectors) {
    int64_t right_step = 0;
    const element *right = right_of_panel(product, panel, &right_step), *starts[TALL];
    UNROLLED for (int r = 0; r < rows; r++) starts[r] =
        (const element *)product->left.data + product->left_rows[row + r];
    prefetch_sums(product, row, panel * PANEL, rows, vectors);

    vector sums[TALL][VECTORS];
    start_sums(product, row, panel * PANEL, sums, rows, vectors);
    for (const int64_t *step = product->left_steps, *end = step + product->depth; step < end;
         step++, right += right_step) {
        vector factors[VECTORS];
        UNROLLED for (int v = 0; v < vectors; v++) factors[v] = ((const vector *)right)[v];
        if (TAKES_WISHES && vectors > 2) __builtin_prefetch(starts[rows - 1] + *step + 2 * LANES);
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] += starts[r][*step] * factors[v];
        }
    }
    if (product->before) add_before(product, row, panel * PANEL, sums, rows, vectors);
    store_sums(product, row, panel * PANEL, sums, rows, vectors);
}

typedef void tile_function(const te_product *product, const wish_list *wanted, int64_t row, int64_t panel);
typedef void listed_tile_function(const te_product *product, int64_t row, int64_t panel);

#define TILE(rows, vectors)                                                                                            \
    static void tile_##rows##x##vectors(const te_product *product, const wish_list *wanted, int64_t row,               \
                                        int64_t panel) {                                                               \
        multiply_tile(product, wanted, row, panel, rows, vectors);                                                     \
    }                                                                                                                  \
    static void listed_tile_##rows##x##vectors(const te_product *product, int64_t row, int64_t panel) {                \
        multiply_listed_tile(product, row, panel, rows, vectors);                                                      \
    }
#define LISTED_TILE_NAME(rows, vectors) [(vectors) - 1][rows] = listed_tile_##rows##x##vectors,
#define TILE_NAME(rows, vectors) [(vectors) - 1][rows] = tile_##rows##x##vectors,
#define TILES_OF(X, vectors) X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors) X(5, vectors) X(6, vectors)
#if TE_REGISTERS == 32
#define TILES(X) TILES_OF(X, 1) TILES_OF(X, 2) TILES_OF(X, 3) TILES_OF(X, 4) X(7, 1) X(8, 1) X(12, 1) X(12, 2)
#else
#define TILES(X) TILES_OF(X, 1) TILES_OF(X, 2) X(7, 1) X(8, 1) X(12, 1)
#endif

TILES(TILE)
static tile_function *const tiles[VECTORS][TALL + 1] = {TILES(TILE_NAME)};
static listed_tile_function *const listed_tiles[VECTORS][TALL + 1] = {TILES(LISTED_TILE_NAME)};

// A last tile of one or two rows would wait on its own sums, so the last two share their rows evenly.
static int64_t rows_of_tile(int64_t rows_left) {
    if (rows_left <= TE_TILE_ROWS) return rows_left;
    return rows_left < TE_TILE_ROWS + 4 ? (rows_left + 1) / 2 : TE_TILE_ROWS;
}

// A narrow panel has tiles of twice the rows, unless those would all meet in one set of the first cache.
INLINE int64_t run_tile(const te_product *product, int64_t row, int64_t panel, int64_t vectors, prefetcher ahead[2]) {
    int64_t left = product->rows - row;
    bool is_tall =
        tiles[vectors - 1][TALL] && left >= TALL && product->left.row % (CACHE_WAY / (int)sizeof(element)) != 0;
    if (product->left_steps && vectors > 1) is_tall = false; // the rows' addresses would outnumber the registers
    int64_t rows = is_tall ? TALL : rows_of_tile(left);
    // Eight sums of one register each hide their own latency.
    if (vectors == 1 && left > TE_TILE_ROWS && left <= 2 * HIDING_ROWS && left != TALL)
        rows = left <= HIDING_ROWS ? left : (left + 1) / 2;
    wish_list wanted;
    make_wishes(&wanted, ahead, TAKES_WISHES && !product->right_steps && !product->left_steps ? product->depth : 0);
    if (product->left_steps)
        listed_tiles[vectors - 1][rows](product, row, panel);
    else
        tiles[vectors - 1][rows](product, &wanted, row, panel);
    return rows;
}

te_multiply_routine TE_ROUTINE(multiply);

void TE_ROUTINE(multiply)(const te_product *product) {
    const int64_t vectors = (product->columns + LANES - 1) / LANES;
    const int64_t panels = vectors / VECTORS;
    const int64_t rest = vectors % VECTORS;
    const int64_t tile_count =
        (product->rows + TE_TILE_ROWS - 1) / TE_TILE_ROWS * panels + (rest ? (product->rows + TALL - 1) / TALL : 0);
    prefetcher ahead[] = {spread_over(&product->next[0], tile_count), spread_over(&product->next[1], tile_count)};
    for (int64_t row = 0; row < product->rows; row += rows_of_tile(product->rows - row))
        for (int64_t panel = 0; panel < panels; panel++) run_tile(product, row, panel, VECTORS, ahead);
    for (int64_t row = 0; rest > 0 && row < product->rows;) row += run_tile(product, row, panels, rest, ahead);
}
