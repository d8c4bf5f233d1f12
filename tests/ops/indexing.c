// Gathers and scatters, and indices out of range.
#include "support/test.h"

TEST(take_puts_the_axes_of_the_index_in_place_of_one) {
    te_tensor *x = counting(TE_SHAPE(2, 3));
    te_tensor *y = te_take(x, TENSOR(TE_I64, TE_SHAPE(2, 2), 2, -3, -1, 1), 1);
    EXPECT_IS(y, "f32[2,2,2]");
    EXPECT(y, 2, 0, 2, 1, 5, 3, 5, 4);
    EXPECT(te_take(x, VECTOR(TE_I8, -1, 1, 0), 0), 3, 4, 5, 3, 4, 5, 0, 1, 2);
    EXPECT(te_take(counting(TE_SHAPE(300)), VECTOR(TE_U8, 255, 1), 0), 255, 1);
    EXPECT_IS(te_take(x, TENSOR(TE_I32, TE_SCALAR, 1), 0), "f32[3]");
}

TEST(take_along_pairs_the_other_axes) {
    te_tensor *x = counting(TE_SHAPE(2, 3));
    EXPECT(te_take_along(x, TENSOR(TE_I32, TE_SHAPE(2, 2), 2, 0, -2, 1), 1), 2, 0, 4, 4);
    EXPECT(te_take_along(x, TENSOR(TE_I32, TE_SHAPE(1, 3), 1, 0, 1), 0), 3, 1, 5);
    EXPECT(te_take_along(x, TENSOR(TE_I32, TE_SHAPE(1, 2), 2, 0), 1), 2, 0, 5, 3);
    EXPECT(te_take_along(MATRIX(1, 2, 7, 8), TENSOR(TE_I32, TE_SHAPE(3, 1), 1, 0, 1), 1), 8, 7, 8);
}

TEST(source_and_index_may_be_expressions) {
    te_tensor *x = MATRIX(2, 3, 4, 9, 1, 7, 2, 3), *order = I32(2, 0, 1);
    EXPECT(te_take_along(te_neg(x), te_unsqueeze(te_argmax(x, 1), 1), 1), -9, -7);
    EXPECT(te_take(te_flip(te_transpose(x), 0), te_take(order, order, 0), 0), 9, 2, 4, 7, 1, 3);
    EXPECT(te_sum(te_take(te_pad(x, 1, 1, 0, 100), order, 1), TE_AXES(1)), 113, 109);
}

TEST(repeated_indices_all_add_and_the_last_is_set) {
    te_tensor *x = counting(TE_SHAPE(3, 2)), *index = I32(2, 0, -1), *values = MATRIX(3, 2, 10, 20, 30, 40, 50, 60);
    EXPECT(te_index_add(x, index, values, 0), 30, 41, 2, 3, 64, 85);
    EXPECT(te_index_set(x, index, values, 0), 30, 40, 2, 3, 50, 60);
    EXPECT(te_index_add(x, I32(1, 1), I32(7), 1), 0, 15, 2, 17, 4, 19);
    EXPECT(te_index_set(x, TENSOR(TE_I64, TE_SHAPE(2, 2), 0, 1, 1, 0), MATRIX(2, 2, 6, 7, 8, 9), 1), 9, 8, 9, 8, 9, 8);
    EXPECT(x, 0, 1, 2, 3, 4, 5);
}

static const int64_t scatters[][3] = {{1000003, 7, 1}, {5003, 1009, 67}, {3, 100003, 2}}; // indices, rows, width

TEST_TABLE(large_scatters_keep_their_order, scatters) {
    int64_t count = scatters[_i][0], rows = scatters[_i][1], width = scatters[_i][2];
    te_tensor *x = sample(TE_SHAPE(rows, width), 1), *values = sample(TE_SHAPE(count, width), 2);
    double *index = scratch((size_t)count * sizeof *index), *added = values_of(x), *set = values_of(x);
    const double *v = values_of(values);
    for (int64_t i = 0; i < count; i++) {
        int64_t row = i * i % rows;
        index[i] = (double)row;
        for (int64_t j = 0; j < width; j++) added[row * width + j] += set[row * width + j] = v[i * width + j];
    }
    te_tensor *indices = vector_of(TE_I32, (size_t)count, index);
    EXPECT_ARRAY(te_index_add(x, indices, values, 0), size_of(x), added);
    EXPECT_ARRAY(te_index_set(x, indices, values, 0), size_of(x), set);
}

TEST_EACH(each_type_is_gathered_and_scattered, TYPE_COUNT) {
    te_dtype type = (te_dtype)_i;
    if (!supports(type)) return;
    te_tensor *x = VECTOR(type, 0, 1, 0, 0, 1), *index = I32(3, 1, 3), *values = te_take(x, I32(1, 2, 4), 0);
    te_tensor *added = te_index_add(x, index, values, 0), *set = te_index_set(x, index, values, 0);
    EXPECT_TYPE(added, type);
    EXPECT(added, 0, 1, 0, round_to(type, 2), 1);
    EXPECT_TYPE(set, type);
    EXPECT(set, 0, 0, 0, 1, 1);
}

TEST(one_hot_adds_an_axis) {
    te_tensor *y = te_one_hot(TENSOR(TE_I32, TE_SHAPE(2, 1), 2, -3), 3, TE_F16);
    EXPECT_IS(y, "f16[2,1,3]");
    EXPECT(y, 0, 0, 1, 1, 0, 0);
    EXPECT_ERROR(te_one_hot(I32(0), -1, TE_F32), TE_ERR_SHAPE, "te_one_hot");
}

TEST(an_index_must_be_an_integer_and_fit) {
    te_tensor *x = counting(TE_SHAPE(2, 3));
    EXPECT_ERROR(te_take(x, F32(0), 0), TE_ERR_DTYPE, "te_take");
    EXPECT_ERROR(te_take(x, BOOLS(1, 0), 0), TE_ERR_DTYPE, "te_take");
    EXPECT_ERROR(te_index_add(x, F32(0), x, 0), TE_ERR_DTYPE, "te_index_add");
    EXPECT_ERROR(te_one_hot(F32(0), 2, TE_F32), TE_ERR_DTYPE, "te_one_hot");
    EXPECT_ERROR(te_take_along(x, I32(0), 0), TE_ERR_SHAPE, "te_take_along");
    EXPECT_ERROR(te_take_along(x, TENSOR(TE_I32, TE_SHAPE(1, 2), 0, 0), 0), TE_ERR_SHAPE, "te_take_along");
    EXPECT_ERROR(te_index_set(x, I32(0), F32(1, 2), 0), TE_ERR_SHAPE, "te_index_set");
}

// The fault is reported once, after which the values can be read.
static te_tensor *after_fault(te_tensor *t) {
    EXPECT_OK(te_eval(t));
    EXPECT_FAILS(te_sync(ctx), TE_ERR_ARGUMENT, "index");
    EXPECT_OK(te_sync(ctx));
    return t;
}

static const double out_of_range[] = {3, -4, INT32_MAX, INT32_MIN, 0x1p32, 0x1p62, -0x1p63};

TEST_TABLE(an_index_out_of_range_reads_zero_and_writes_nothing, out_of_range) {
    te_tensor *x = F32(1, 2, 3), *index = VECTOR(TE_I64, 1, out_of_range[_i], -3);
    EXPECT(after_fault(te_take(x, index, 0)), 2, 0, 1);
    EXPECT(after_fault(te_take(te_add(x, 10), index, 0)), 12, 0, 11);
    EXPECT(after_fault(te_sum(te_take_along(x, index, 0), TE_ALL)), 3);
    EXPECT(after_fault(te_index_add(x, index, x, 0)), 4, 3, 3);
    EXPECT(after_fault(te_index_set(x, index, x, 0)), 3, 1, 3);
    EXPECT(after_fault(te_matmul(te_take(counting(TE_SHAPE(3, 2)), index, 0), MATRIX(2, 2, 1, 0, 0, 1))), 2, 3, 0, 0, 0,
           1);
}

TEST_TABLE(one_stray_among_many_indices_spoils_no_other, out_of_range) {
    enum { LENGTH = 203, SIZE = 3 };
    for (int stray = 0; stray < LENGTH; stray += 29) {
        double indices[LENGTH], taken[LENGTH], sums[SIZE] = {}, last[SIZE] = {};
        for (int i = 0; i < LENGTH; i++) {
            int given = i * i % 7 % (2 * SIZE) - SIZE, position = (given + SIZE) % SIZE;
            indices[i] = i == stray ? out_of_range[_i] : given;
            taken[i] = i == stray ? 0 : position + 1;
            if (i != stray) sums[position] += last[position] = i;
        }
        te_tensor *index = vector_of(TE_I64, LENGTH, indices), *values = counting(TE_SHAPE(LENGTH));
        EXPECT_ARRAY(after_fault(te_take(F32(1, 2, 3), index, 0)), LENGTH, taken);
        EXPECT_ARRAY(after_fault(te_index_add(F32(0, 0, 0), index, values, 0)), SIZE, sums);
        EXPECT_ARRAY(after_fault(te_index_set(F32(0, 0, 0), index, values, 0)), SIZE, last);
    }
}

TEST(an_index_is_bounded_by_its_view_not_by_the_buffer) {
    te_tensor *x = te_slice(MATRIX(2, 3, 1, 2, 3, 4, 5, 6), 1, 0, 2);
    EXPECT(after_fault(te_take(x, I32(2, -1), 1)), 0, 2, 0, 5);
    EXPECT(after_fault(te_take(filled(TE_SHAPE(0), 0), I32(0, -1), 0)), 0, 0);
    EXPECT(after_fault(te_take(F32(5), I32(0, 1), 0)), 5, 0);
}

TEST(a_read_reports_the_fault_once) {
    te_tensor *y = te_take(F32(1, 2, 3), I32(1, 9), 0);
    float values[2];
    EXPECT_FAILS(te_read(y, values, sizeof values), TE_ERR_ARGUMENT, "index");
    EXPECT(y, 2, 0);
}

TEST(the_fault_waits_for_the_next_read_of_anything) {
    te_tensor *x = F32(1, 2, 3);
    EXPECT_OK(te_assign(x, te_index_set(x, I32(0, 9), F32(7), 0)));
    EXPECT_TRUE(isnan(te_item(F32(1))));
    EXPECT_CONTAINS(te_last_error(), "index");
    EXPECT(x, 7, 2, 3);
}

TEST(indices_that_nothing_reads_raise_no_fault) {
    te_tensor *x = F32(1, 2, 3);
    for (int64_t count = 1; count < 20; count += 3) {
        te_tensor *index = te_arange(ctx, TE_I32, count);
        EXPECT(te_sum(te_pad(te_take(filled(TE_SHAPE(count), 1), index, 0), 0, 5, 5, 0), TE_ALL), (double)count);
    }
    EXPECT(te_take(x, te_slice(I32(0, 2, 99), 0, 0, 2), 0), 1, 3);
}
