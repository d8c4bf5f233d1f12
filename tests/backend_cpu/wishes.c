// Work larger than the last cache, whose tasks list what the next will read, or look ahead along their indices.
#include "schedules.h"

static te_tensor *numbered_rows(int64_t rows, int64_t width) {
    float *data = numbered(rows * width);
    te_tensor *x = te_from_host(ctx, TE_F32, TE_SHAPE(rows, width), data);
    free(data);
    return x;
}

static double number_at(int64_t row, int64_t column, int64_t width) { return (double)((row * width + column) % 8191); }

static te_tensor *scrambled(te_shape shape, int64_t limit) {
    return stored(te_reshape(te_mod(te_mul(te_arange(ctx, TE_I64, (int64_t)count_of(shape)), 7919), limit), shape));
}

static const struct {
    int64_t width;
    te_dtype type;
} transposes[] = {{13, TE_F32}, {1031, TE_F32}, {1031, TE_U8}};

TEST_TABLE(a_flipped_transpose_has_each_element_in_its_place, transposes) {
    int64_t width = transposes[_i].width, rows = rows_beyond_caches(width);
    te_tensor *x = stored_as(transposes[_i].type, te_mod(numbered_rows(rows, width), 251));
    const double *actual = values_of(te_cast(te_copy(te_transpose(te_flip(x, 1))), TE_F64));
    for (int64_t i = 0; i < rows * width; i++)
        EXPECT_EQUAL(actual[i], fmod(number_at(i % rows, width - 1 - i / rows, width), 251));
}

TEST(several_passes_over_short_rows_share_the_wishes) {
    enum { WIDTH = 7 };
    int64_t rows = rows_beyond_caches(WIDTH);
    te_tensor *x = numbered_rows(rows, WIDTH);
    const double *actual = values_of(te_sub(x, te_sum(x, TE_KEEP(1))));
    for (int64_t row = 0; row < rows; row++) {
        double sum = 0;
        for (int column = 0; column < WIDTH; column++) sum += number_at(row, column, WIDTH);
        for (int column = 0; column < WIDTH; column++)
            EXPECT_EQUAL(actual[row * WIDTH + column], number_at(row, column, WIDTH) - sum);
    }
}

static const struct {
    int64_t width;
    te_dtype type;
} records[] = {{5, TE_F32}, {8, TE_F32}, {13, TE_F32}, {16, TE_F32}, {7, TE_F64}, {11, TE_BF16}, {6, TE_U8}};

TEST_TABLE(streams_of_records_are_read_up_to_the_last, records) {
    te_dtype type = records[_i].type;
    int64_t width = records[_i].width, rows = rows_beyond_caches(width) * 8 / (int64_t)type_size(type);
    te_tensor *numbers = te_reshape(te_mod(te_arange(ctx, TE_I32, rows * width), 251), TE_SHAPE(rows, width));
    te_tensor *x = wrapped_like(numbers, type, true);
    EXPECT_OK(te_assign(x, numbers));
    const double *actual = values_of(te_matmul(te_cast(x, TE_F32), stored_as(TE_F32, counting(TE_SHAPE(width)))));
    for (int64_t row = 0; row < rows; row++) {
        int64_t sum = 0;
        for (int64_t field = 0; field < width; field++) sum += (row * width + field) % 251 * field;
        EXPECT_EQUAL(actual[row], (double)sum);
    }
}

// Few picks leave most of a row's cache lines out, and many use them all.
static const int64_t pick_counts[] = {17, 333};

TEST_TABLE(elements_are_picked_within_their_own_rows, pick_counts) {
    enum { WIDTH = 1001 };
    int64_t picks = pick_counts[_i], rows = 2 * rows_beyond_caches(WIDTH);
    const double *actual =
        values_of(te_take_along(numbered_rows(rows, WIDTH), scrambled(TE_SHAPE(rows, picks), WIDTH), 1));
    for (int64_t i = 0; i < rows * picks; i++) EXPECT_EQUAL(actual[i], number_at(i / picks, i * 7919 % WIDTH, WIDTH));
}

static const int64_t row_widths[] = {16, 40};

TEST_TABLE(gathered_rows_are_added_to_far_targets, row_widths) {
    enum { EDGES = 20011 };
    int64_t width = row_widths[_i], rows = rows_beyond_caches(width);
    te_tensor *x = numbered_rows(rows, width), *from = scrambled(TE_SHAPE(EDGES), rows);
    te_tensor *to = stored(te_mul(te_floor_div(from, 5), 5));
    double *expected = values_of(x);
    for (int64_t i = 0; i < EDGES * width; i++) {
        int64_t row = i / width * 7919 % rows;
        expected[row / 5 * 5 * width + i % width] += number_at(row, i % width, width);
    }
    EXPECT_ARRAY(te_index_add(x, to, te_take(x, from, 0), 0), (size_t)(rows * width), expected);
    EXPECT_OK(te_assign(te_slice(to, 0, EDGES - 1, EDGES), rows));
    EXPECT_OK(te_eval(te_index_add(x, to, te_take(x, from, 0), 0)));
    EXPECT_FAILS(te_sync(ctx), TE_ERR_ARGUMENT, "out of range");
}
