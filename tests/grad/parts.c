// Gradients of a tensor that is read in many small parts.
#include "gradient.h"

enum { WIDTH = 6, PART = 2 * WIDTH, FEW = 24, ENOUGH = 3 * FEW };

// Each gives PART elements of a [steps, 2, WIDTH] tensor, as a matrix.
typedef te_tensor *reader(te_tensor *x, int64_t step);

static te_tensor *as_matrix(te_tensor *part) { return te_reshape(part, TE_SHAPE(2, WIDTH)); }
static te_tensor *own_slice(te_tensor *x, int64_t step) { return as_matrix(te_slice(x, 0, step, step + 1)); }
static te_tensor *same_slice(te_tensor *x, int64_t step) { return own_slice(x, step % 2); }

static te_tensor *overlapping_runs(te_tensor *x, int64_t step) {
    return as_matrix(te_slice(te_reshape(x, TE_SHAPE(-1)), 0, 5 * step, 5 * step + PART));
}

static te_tensor *flipped_columns(te_tensor *x, int64_t step) {
    te_tensor *columns = te_transpose(te_reshape(te_flip(x, 0), TE_SHAPE(te_dim(x, 0), PART)));
    return as_matrix(te_slice(columns, 1, step, step + 1));
}

static te_tensor *columns_of_a_part(te_tensor *x, int64_t step) {
    int64_t half = te_dim(x, 0) / 2;
    te_tensor *rows = te_reshape(te_slice(x, 0, half, 2 * half), TE_SHAPE(WIDTH, 2 * half));
    return te_transpose(te_slice(rows, 1, step / 2, step / 2 + 2));
}

static te_tensor *taken_rows(te_tensor *x, int64_t step) {
    return te_take(te_reshape(x, TE_SHAPE(-1, WIDTH)), I32((double)step, (double)(step % 3 ? -1 : step)), 0);
}

static te_tensor *one_taken(te_tensor *x, int64_t step) {
    return as_matrix(te_take(x, I32(floor((double)step / 2)), 0));
}

static te_tensor *repeated_row(te_tensor *x, int64_t step) {
    return te_broadcast(te_slice(own_slice(x, step), 0, 1, 2), TE_SHAPE(2, WIDTH));
}

static te_tensor *windows(te_tensor *x, int64_t step) {
    return te_window(te_slice(te_reshape(x, TE_SHAPE(-1)), 0, step, step + WIDTH + 1), 0, WIDTH, 1);
}

static te_tensor *taken_from_a_view(te_tensor *x, int64_t step) {
    te_tensor *columns = te_transpose(te_reshape(te_flip(x, 2), TE_SHAPE(WIDTH, -1)));
    return te_take(columns, I32((double)step, (double)(step % 3 ? -1 : step)), 0);
}

static te_tensor *taken_from_a_broadcast(te_tensor *x, int64_t step) {
    te_tensor *index = te_reshape(te_add(te_cast(counting(TE_SHAPE(PART)), TE_I32), step), TE_SHAPE(2, WIDTH));
    return te_take_along(te_reshape(x, TE_SHAPE(1, -1)), index, 1);
}

static te_tensor *run_without_strides(te_tensor *x, int64_t step) {
    return overlapping_runs(te_transpose(te_reshape(x, TE_SHAPE(-1, WIDTH))), step);
}

// Each of the six orders of the axes in turn.
static te_tensor *run_in_any_order(te_tensor *x, int64_t step) {
    int first = (int)(step % 3), turn = 1 + (int)(step / 3 % 2);
    return overlapping_runs(te_permute(x, TE_AXES(first, (first + turn) % 3, (first + 2 * turn) % 3)), step);
}

static reader *const readers[] = {
    own_slice,       same_slice,   overlapping_runs, flipped_columns,   columns_of_a_part,      taken_rows,
    one_taken,       repeated_row, windows,          taken_from_a_view, taken_from_a_broadcast, run_without_strides,
    run_in_any_order};

// The sum over all steps of (1 + step % 3) * |part|^2, by a map or by a contraction.
static te_tensor *loss_of(reader *read, te_tensor *x) {
    te_tensor *loss = nullptr;
    for (int64_t step = 0; step < te_dim(x, 0); step++) {
        te_tensor *part = read(x, step);
        te_tensor *squares = step % 2 ? te_square(part) : te_einsum("ij,ij->i", TENSORS(part, part));
        te_tensor *term = te_mul(te_sum(squares, TE_ALL), 1 + step % 3);
        loss = loss ? te_add(loss, term) : term;
    }
    return loss;
}

// The loss's second derivative at each element, found by reading the elements' own positions.
static double *curvatures_of(reader *read, te_shape shape) {
    te_tensor *positions = counting(shape);
    double *curvatures = memset(scratch(count_of(shape) * sizeof(double)), 0, count_of(shape) * sizeof(double));
    for (int64_t step = 0; step < shape.dim[0]; step++) {
        const double *read_at = values_of(read(positions, step));
        for (int i = 0; i < PART; i++) curvatures[(size_t)read_at[i]] += (double)(2 * (1 + step % 3));
    }
    return curvatures;
}

TEST_TABLE(many_parts_give_exact_first_and_second_gradients, readers) {
    te_tensor *x = sample(TE_SHAPE(ENOUGH, 2, WIDTH), 3);
    te_tensor *slopes = gradient_of(loss_of(readers[_i], x), x), *second = gradient_of(slopes, x);
    double *curvatures = curvatures_of(readers[_i], te_shape_of(x)), *expected = values_of(x);
    for (size_t i = 0; i < size_of(x); i++) expected[i] *= curvatures[i];
    EXPECT_ARRAY(slopes, size_of(x), expected);
    EXPECT_ARRAY(second, size_of(x), curvatures);
}

static reader *const one_of_each_way[] = {columns_of_a_part, taken_rows, windows, taken_from_a_view};

// Adding 1 to 2048 in f16 would leave it there.
TEST_TABLE(parts_of_16_bit_floats_are_summed_in_f32, one_of_each_way) {
    enum { READS = 64, LARGE = 2048 };
    te_tensor *x = te_cast(sample(TE_SHAPE(ENOUGH, 2, WIDTH), 3), TE_F16), *loss = nullptr;
    for (int i = 0; i < READS; i++) {
        int weight = i < READS / 2 ? 1 : i == READS - 1 ? LARGE : 0;
        te_tensor *term = te_mul(te_sum(te_cast(one_of_each_way[_i](x, 1), TE_F32), TE_ALL), weight);
        loss = loss ? te_add(loss, term) : term;
    }
    te_tensor *once = gradient_of(one_of_each_way[_i](x, 1), x);
    EXPECT_SAME(gradient_of(loss, x), te_mul(once, LARGE + READS / 2));
}

TEST(an_index_out_of_range_in_one_of_many_parts_adds_nothing) {
    te_tensor *x = sample(TE_SHAPE(PART, ENOUGH), 3), *rows = te_transpose(x);
    te_tensor *loss = te_sum(te_take(rows, I32(ENOUGH), 0), TE_ALL);
    for (int i = 0; i < ENOUGH; i++) loss = te_add(loss, te_sum(te_take(rows, I32(i), 0), TE_ALL));
    te_tensor *gradient = gradient_of(loss, x);
    EXPECT_OK(te_eval(gradient));
    EXPECT_EQUAL(te_sync(ctx), TE_ERR_ARGUMENT);
    EXPECT_TILED(gradient, PART * ENOUGH, 1);
}

TEST_TABLE(recomputed_parts_give_the_same_gradient, one_of_each_way) {
    te_tensor *x = sample(TE_SHAPE(ENOUGH, 2, WIDTH), 3), *doubled = te_mul(x, 2);
    te_tensor *parts = loss_of(one_of_each_way[_i], doubled);
    te_tensor *loss = te_add(parts, te_sum(te_square(doubled), TE_ALL));
    EXPECT_SAME(gradient_of(te_recompute(loss, 1, &doubled), x), gradient_of(loss, x));
}

static double bytes_moved_by_gradient(reader *read, te_dtype type, int64_t steps) {
    te_tensor *x = stored(te_cast(sample(TE_SHAPE(steps, 2, WIDTH), 3), type));
    te_tensor *gradient = gradient_of(loss_of(read, x), x);
    const char *plan = CAPTURE(EXPECT_OK(te_dump(gradient, out, TE_DUMP_JSON)));
    const char *key = "\"bytes\":";
    EXPECT_CONTAINS(plan, key);
    double bytes = strtod(strstr(plan, key) + strlen(key), nullptr);
    EXPECT_AT_LEAST(bytes, size_of(x) * sizeof(float));
    return bytes;
}

TEST_TABLE(ten_times_the_parts_move_ten_times_the_bytes, readers) {
    static const te_dtype types[] = {TE_F32, TE_BF16};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        EXPECT_AT_MOST(bytes_moved_by_gradient(readers[_i], types[i], 10 * ENOUGH),
                       12 * bytes_moved_by_gradient(readers[_i], types[i], ENOUGH));
}

// The three programs have one key, and differ in which of their views are equal.
TEST(equal_views_are_merged_only_while_they_are_equal) {
    te_tensor *x = stored(counting(TE_SHAPE(FEW, 2, WIDTH)));
    static const int periods[] = {1, 2, FEW};
    for (size_t i = 0; i < sizeof periods / sizeof *periods; i++) {
        te_tensor *sum = nullptr;
        double expected[PART] = {};
        for (int step = 0; step < FEW; step++) {
            te_tensor *part = te_reshape(te_transpose(own_slice(x, step % periods[i])), TE_SHAPE(3, 4));
            sum = sum ? te_add(sum, part) : part;
            for (int k = 0; k < PART; k++) expected[k] += step % periods[i] * PART + k % 2 * WIDTH + (k >> 1);
        }
        EXPECT_ARRAY(sum, PART, expected);
    }
}

// Each row is set twice, and only the second time counts.
TEST(the_gradient_of_many_row_writes_keeps_no_copy_for_each) {
    enum { COLUMNS = 256, WRITES = 2 * FEW, BYTES = FEW * COLUMNS * sizeof(float) };
    reopen();
    te_tensor *table = sample(TE_SHAPE(FEW, COLUMNS), 1), *rows[WRITES], *grads[WRITES];
    for (int i = 0; i < WRITES; i++) {
        rows[i] = sample(TE_SHAPE(1, COLUMNS), (unsigned)i);
        table = te_index_set(table, I32(i % FEW), rows[i], 0);
    }
    EXPECT_OK(te_grad(te_sum(te_square(table), TE_ALL), WRITES, rows, grads));
    te_tensor *all = te_concat(WRITES, grads, 0);
    EXPECT_AT_MOST(RISE(TE_STAT_BYTES_PEAK, stored(all)), 8 * BYTES);
    EXPECT_TILED(te_slice(all, 0, 0, FEW), FEW * COLUMNS, 0);
    EXPECT_ARRAY(te_slice(all, 0, FEW, WRITES), FEW * COLUMNS, values_of(te_mul(te_concat(FEW, rows + FEW, 0), 2)));
}
