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

// The part of a matrix from a row and a column on, for elements of `size` bytes.
static inline te_matrix te_submatrix(te_matrix matrix, int64_t row, int64_t column, int64_t size) {
    matrix.data = (char *)matrix.data + (row * matrix.row + column * matrix.column) * size;
    return matrix;
}

// Copies between matrices that do not overlap. The columns of at least one have stride 1.
typedef void te_copy_routine(te_matrix to, te_matrix from, int64_t rows, int64_t columns);

// Gives each field a row of `to`, for records of 5 to 16 elements that lie end to end, and prefetches those that
// follow. Returns how many it took, which is none if the power of two that holds a record is wider than a register.
typedef int64_t te_unzip_routine(te_matrix to, const void *records, int64_t width, int64_t count);

// Runs of bytes to bring into the cache.
typedef struct {
    const char *data;
    int64_t runs, run_bytes, stride_bytes;
} te_region;

enum { TE_LONGEST_SUM = 512 };

// out = before + (begun + left * right). Each element is summed in the order of depth, whatever the shape. A depth
// above TE_LONGEST_SUM is summed in runs of that length, which bounds the rounding error; it allows no `begun` and no
// lists of steps. Only one operand may have such a list.
typedef struct {
    te_matrix left;
    // Unless they are NULL, they stand in for its strides: where each row begins, and each step of depth within a row.
    const int64_t *left_rows, *left_steps;
    const void *right;          // panels of columns, each as wide as the register tile
    int64_t right_step;         // from one step of depth to the next
    const int64_t *right_steps; // unless it is NULL, where each step begins
    int64_t right_panel;
    te_matrix last_panel; // unless its data is NULL, it stands in for the last panel of `right`
    const void *before;   // may be NULL, or the same as `out`
    const void *begun;    // likewise: sums over earlier depth, which the products go on from
    int64_t before_row;   // of both
    void *out;
    int64_t out_row;
    int64_t rows, depth;
    int64_t columns; // read in whole registers, and written so unless `is_exact`
    bool is_exact;
    te_region next[2]; // what will be read next; it is asked for bit by bit as the tiles run
} te_product;

typedef void te_multiply_routine(const te_product *product);

// The register tile is TE_TILE_ROWS by this many registers; a narrower one has twice the rows.
#define TE_TILE_VECTORS(registers) ((registers) / 8)
enum { TE_TILE_ROWS = 6 };

// An operand as a matrix unit reads it. Its lines, the rows of a left one or the columns of a right one, are padded to
// a multiple of TE_TILED_LINES, and each has `steps` of TE_TILED_BYTES along the depth.
enum { TE_TILED_LINES = 32, TE_TILED_BYTES = 64 };
typedef struct {
    int64_t steps;
    uint16_t least; // one less than the bits of its smallest nonzero magnitude; UINT16_MAX while it has none
    alignas(TE_TILED_BYTES) char data[];
} te_tiles;

// A part of an operand, in the type of the sums unless it is narrow already. It begins where tiles do.
typedef struct {
    te_matrix elements; // its columns have stride 1
    int64_t first_line, lines, first_depth, depth;
    bool is_narrow;
    int64_t rows_ahead; // unless 0, it prefetches so many rows further down
} te_slice_to_narrow;

typedef void te_narrow_routine(te_tiles *tiles, const te_slice_to_narrow *slice);

// Hardware that multiplies whole matrices of one narrow type.
typedef struct {
    int64_t element_bytes;
    int gain; // its speed, with the narrowing, over that of the register tiles in f32
    te_narrow_routine *narrow_left, *narrow_right;
    // As te_multiply_routine, with these for the product's operands. It is always exact in its columns.
    void (*multiply)(const te_product *product, const te_tiles *left, const te_tiles *right);
} te_matrix_unit;

extern const te_matrix_unit te_amx_bf16, te_amx_i8, te_amx_u8, te_dots_bf16, te_dots_i8, te_dots_u8;

// Folds `parts` into `totals` by ADD, MUL, MAXIMUM or MINIMUM. Unless `rests` is NULL, it carries from call to call
// what sums of floats have lost to rounding, starting from 0.
typedef void te_merge_routine(te_op op, void *totals, void *rests, const void *parts, int64_t count);

// Turns i32, i64, f32 or f64 values into keys that ascend as they do, and then flips the bits of `flip`. All NaNs get
// the greatest key, and both zeros the same.
typedef void te_key_routine(uint64_t *keys, const void *values, int64_t count, uint64_t flip);

// Gives the points of 1 to TE_LONGEST_RANKED keys, in the order of a stable sort, for lines that lie end to end.
typedef void te_rank_routine(int64_t *order, const uint64_t *keys, int64_t count, int64_t lines);
enum { TE_LONGEST_RANKED = 2048 };

#endif
