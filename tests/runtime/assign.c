// te_assign and te_write, to tensors and through views.
#include "support/test.h"

TEST(an_assignment_outside_a_record_runs_at_once) {
    te_tensor *x = F32(1, 2);
    EXPECT_EQUAL(RISE(TE_STAT_LAUNCHES, EXPECT_OK(te_assign(x, te_add(x, 1)))), 1);
    EXPECT_EQUAL(RISE(TE_STAT_LAUNCHES, EXPECT(x, 2, 3)), 0);
}

TEST(the_value_is_broadcast_and_cast_to_the_target) {
    te_tensor *x = stored_as(TE_I32, counting(TE_SHAPE(2, 3)));
    EXPECT_OK(te_assign(x, F32(1.9, -1.9, 1e20)));
    EXPECT_IS(x, "i32[2,3]");
    EXPECT_TILED(x, 2, 1, -1, INT32_MAX);
    EXPECT_OK(te_assign(x, TENSOR(TE_U8, TE_SHAPE(2, 1), 200, 7)));
    EXPECT(x, 200, 200, 200, 7, 7, 7);
    EXPECT_OK(te_assign(x, 2.5));
    EXPECT_TILED(x, 6, 2);
}

TEST(the_target_is_never_broadcast_to_the_value) {
    te_tensor *x = F32(1, 2);
    EXPECT_FAILS(te_assign(x, counting(TE_SHAPE(2, 2))), TE_ERR_SHAPE, "te_assign");
    EXPECT_FAILS(te_assign(x, F32(1, 2, 3)), TE_ERR_SHAPE, "te_assign");
    EXPECT_IS(x, "f32[2]");
    EXPECT(x, 1, 2);
}

TEST(a_tensor_may_be_assigned_to_itself) {
    te_tensor *x = F32(1, 2, 3);
    EXPECT_OK(te_assign(x, x));
    EXPECT_OK(te_assign(te_slice(x, 0, 1, 3), te_slice(x, 0, 1, 3)));
    EXPECT(x, 1, 2, 3);
}

static te_tensor *flat_transpose(te_tensor *x) { return te_reshape(te_transpose(x), TE_SHAPE(-1)); }

static te_tensor *view_number(int n, te_tensor *x) {
    switch (n) {
    case 0: return te_reshape(x, TE_SHAPE(6, 4));
    case 1: return te_transpose(x);
    case 2: return te_flip(x, 1);
    case 3: return te_slice(x, 0, 1, 3);
    case 4: return te_slice_by(x, 1, 1, 6, 2);
    case 5: return te_squeeze(te_slice(x, 1, -1, 6), 1);
    case 6: return te_broadcast(te_unsqueeze(x, 1), TE_SHAPE(1, 4, 1, 6));
    case 7: return te_permute(te_reshape(x, TE_SHAPE(2, 3, 4)), TE_AXES(2, 0, 1));
    case 8: return te_window(x, 1, 2, 3);
    case 9: return te_reshape(te_transpose(x), TE_SHAPE(4, 6));
    case 10: return te_slice_by(flat_transpose(x), 0, 3, 20, 5);
    case 11: return te_flip(flat_transpose(te_reshape(flat_transpose(x), TE_SHAPE(8, 3))), 0);
    case 12: return te_slice(te_broadcast(x, TE_SHAPE(3, 4, 6)), 0, 2, 3);
    case 13: return te_slice(te_window(x, 1, 3, 1), 2, 1, 2);
    default: return te_slice(te_reshape(te_window(x, 1, 3, 1), TE_SHAPE(-1)), 0, 10, 14);
    }
}

// A view of 0, 1, 2, .. lists the positions that it covers. ops/view.c checks that it does.
TEST_EACH(a_write_through_a_view_lands_where_the_view_reads, 15) {
    te_tensor *x = counting(TE_SHAPE(4, 6)), *view = view_number(_i, x);
    const double *positions = values_of(view);
    double *expected = values_of(x);
    te_tensor *value = sample(te_shape_of(view), 1);
    const double *written = values_of(value);
    for (size_t i = 0; i < size_of(view); i++) expected[(int)positions[i]] = written[i];
    EXPECT_OK(te_assign(view, value));
    EXPECT_ARRAY(x, 24, expected);
    EXPECT_SAME(view, value);
}

TEST(views_see_writes_to_their_base_and_to_each_other) {
    te_tensor *x = counting(TE_SHAPE(2, 3));
    te_tensor *row = te_slice(x, 0, 1, 2), *column = te_slice(x, 1, 0, 1), *flat = flat_transpose(x);
    EXPECT_OK(te_eval_many(TENSORS(row, column, flat)));
    EXPECT_OK(te_assign(x, te_mul(x, 10)));
    EXPECT(row, 30, 40, 50);
    EXPECT_OK(te_assign(column, -1));
    EXPECT(row, -1, 40, 50);
    EXPECT(flat, -1, -1, 10, 40, 20, 50);
}

TEST(a_view_that_repeats_elements_is_no_target) {
    te_tensor *x = F32(1, 2, 3, 4);
    te_tensor *views[] = {te_broadcast(x, TE_SHAPE(2, 4)), te_window(x, 0, 2, 1),
                          te_slice(te_reshape(te_window(x, 0, 2, 1), TE_SHAPE(-1)), 0, 1, 3)};
    for (size_t i = 0; i < COUNT(views); i++) EXPECT_FAILS(te_assign(views[i], 0), TE_ERR_ARGUMENT, "repeats");
    EXPECT(x, 1, 2, 3, 4);
}

TEST(an_empty_view_takes_only_an_empty_value) {
    te_tensor *x = F32(1, 2, 3), *empty = te_slice(x, 0, 5, 6);
    EXPECT_FAILS(te_assign(empty, F32(9)), TE_ERR_SHAPE, "empty");
    EXPECT_OK(te_assign(empty, filled(TE_SHAPE(0), 0)));
    EXPECT(x, 1, 2, 3);
}

// A device that stores whole words could spoil the neighbours of a narrow element.
TEST_EACH(a_write_leaves_its_neighbours_alone, TYPE_COUNT) {
    enum { SIZE = 1003 };
    te_dtype type = (te_dtype)_i;
    if (!supports(type)) return;
    te_tensor *x = stored_as(type, filled(TE_SHAPE(SIZE), 0));
    EXPECT_OK(te_assign(te_slice_by(x, 0, 1, 500, 3), 1));
    EXPECT_OK(te_assign(te_slice(x, 0, 601, SIZE - 2), 1));
    double expected[SIZE];
    for (int i = 0; i < SIZE; i++) expected[i] = (i < 500 && i % 3 == 1) || (i >= 601 && i < SIZE - 2);
    EXPECT_ARRAY(x, SIZE, expected);
}

TEST(host_data_is_written_to_tensors_and_views) {
    te_tensor *x = counting(TE_SHAPE(2, 2));
    EXPECT_OK(te_write(x, (float[]){5, 6, 7, 8}, sizeof(float[4])));
    EXPECT(x, 5, 6, 7, 8);
    EXPECT_OK(te_write(te_transpose(x), (float[]){1, 2, 3, 4}, sizeof(float[4])));
    EXPECT(x, 1, 3, 2, 4);
    EXPECT_OK(te_write(te_slice(x, 1, 1, 2), (float[]){0, 9}, sizeof(float[2])));
    EXPECT(x, 1, 0, 2, 9);
}

TEST(reads_and_writes_need_the_exact_size) {
    te_tensor *x = F32(1, 2);
    float data[3] = {7, 7, 7};
    for (size_t bytes = 0; bytes <= sizeof data; bytes += 6) {
        EXPECT_FAILS(te_read(x, data, bytes), TE_ERR_ARGUMENT, "te_read");
        EXPECT_FAILS(te_write(x, data, bytes), TE_ERR_ARGUMENT, "te_write");
    }
    EXPECT_EQUAL(data[0], 7);
    EXPECT_OK(te_read(x, data, sizeof(float[2])));
    EXPECT_TRUE(data[0] == 1 && data[1] == 2 && data[2] == 7);
}

TEST_EACH(an_item_is_the_one_element, TYPE_COUNT) {
    te_dtype type = (te_dtype)_i;
    if (!supports(type)) return;
    EXPECT_EQUAL(te_item(TENSOR(type, TE_SHAPE(1, 1), -3)), round_to(type, -3));
    EXPECT_TRUE(isnan(te_item(VECTOR(type, 1, 1))));
    EXPECT_CONTAINS(te_last_error(), "te_item");
    EXPECT_TRUE(isnan(te_item(te_zeros(ctx, type, TE_SHAPE(0)))));
}
