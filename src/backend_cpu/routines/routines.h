// Routines that do not depend on the expression, so they are built with the library: once for each instruction set and
// element type, under the names that TE_ROUTINE gives. They cost no compile time, and pick their tiles at run time.
#ifndef TE_BACKEND_CPU_ROUTINES_ROUTINES_H
#define TE_BACKEND_CPU_ROUTINES_ROUTINES_H

#include "base/op.h"

#include <stdint.h>

// As in te_copy_avx2_i32.
#define TE_ROUTINE(name) TE_JOIN(te_##name##_, TE_SUFFIX)
#define TE_JOIN(a, b) TE_JOIN_EXPANDED(a, b)
#define TE_JOIN_EXPANDED(a, b) a##b

// Elements in rows and columns. Strides count elements.
typedef struct {
    void *data;
    int64_t row, column;
} te_matrix;

// Copies between matrices that do not overlap. The columns of at least one have stride 1.
typedef void te_copy_routine(te_matrix to, te_matrix from, int64_t rows, int64_t columns);

// Runs of bytes to bring into the cache.
typedef struct {
    const char *data;
    int64_t runs, run_bytes, stride_bytes;
} te_region;

// out = before + left * right. Each element is summed in the order of depth, whatever the shape.
typedef struct {
    te_matrix left;
    const void *right;  // panels of columns, each as wide as the register tile
    int64_t right_step; // from one step of depth to the next
    int64_t right_panel;
    const void *before; // may be NULL, or the same as `out`
    int64_t before_row;
    void *out;
    int64_t out_row;
    int64_t rows, depth;
    int64_t columns;   // read and written in whole registers
    te_region next[2]; // what will be read next; it is asked for bit by bit between the tiles
} te_product;

typedef void te_multiply_routine(const te_product *product);

// The register tile is TE_TILE_ROWS by this many registers; a narrower one has twice the rows.
#define TE_TILE_VECTORS(registers) ((registers) / 8)
enum { TE_TILE_ROWS = 6 };

// Folds `parts` into `totals` by ADD, MUL, MAXIMUM or MINIMUM. Unless `rests` is NULL, it carries from call to call
// what sums of floats have lost to rounding, starting from 0.
typedef void te_merge_routine(te_op op, void *totals, void *rests, const void *parts, int64_t count);

// Gives the points of up to TE_LONGEST_RANKED keys, in the order of a stable sort.
typedef void te_rank_routine(int64_t *order, const uint64_t *keys, int64_t count);
enum { TE_LONGEST_RANKED = 160 };

#endif
