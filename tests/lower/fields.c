// Tuples, such as points, that are taken apart into fields and stacked again. The fields share one kernel and its
// loads.
#include "support/test.h"

// Enough for a back end to unroll the tuples, and too few.
static const int64_t counts[] = {4099, 37};

static te_tensor *field(te_tensor *x, int64_t k) { return te_squeeze(te_slice(x, -1, k, k + 1), -1); }

static te_tensor *cross(te_tensor *a, te_tensor *b) {
    te_tensor *fields[3];
    for (int k = 0; k < 3; k++) {
        int next = (k + 1) % 3, last = (k + 2) % 3;
        fields[k] = te_sub(te_mul(field(a, next), field(b, last)), te_mul(field(a, last), field(b, next)));
    }
    return te_stack(3, fields, -1);
}

static te_tensor *normals(te_tensor *points, te_tensor *triangles) {
    te_tensor *corners[3];
    for (int k = 0; k < 3; k++) corners[k] = te_take(points, field(triangles, k), 0);
    return cross(te_sub(corners[1], corners[0]), te_sub(corners[2], corners[0]));
}

static te_tensor *indices(te_shape shape, int limit) {
    return stored_as(TE_I64, te_floor(te_mul(te_uniform(ctx, TE_F32, shape, 5), limit)));
}

TEST_TABLE(the_normals_of_a_mesh_are_one_launch, counts) {
    int64_t count = counts[_i];
    te_tensor *points = sample(TE_SHAPE(101, 3), 1), *triangles = indices(TE_SHAPE(count, 3), 101);
    te_tensor *result = normals(points, triangles);
    EXPECT_EQUAL(launches_of(result), 1);
    const double *p = values_of(points), *t = values_of(triangles);
    double *expected = scratch((size_t)count * 3 * sizeof *expected);
    for (int64_t i = 0; i < 3 * count; i++) {
        const double *corners = t + i - i % 3;
        const double *o = p + 3 * (int64_t)corners[0], *a = p + 3 * (int64_t)corners[1],
                     *b = p + 3 * (int64_t)corners[2];
        int64_t next = (i + 1) % 3, last = (i + 2) % 3;
        expected[i] = (a[next] - o[next]) * (b[last] - o[last]) - (a[last] - o[last]) * (b[next] - o[next]);
    }
    EXPECT_ARRAY(result, (size_t)count * 3, expected);
}

TEST_TABLE(a_stray_index_in_one_field_is_reported, counts) {
    te_tensor *points = sample(TE_SHAPE(101, 3), 1), *triangles = indices(TE_SHAPE(counts[_i], 3), 101);
    EXPECT_OK(te_assign(te_slice(te_slice(triangles, 0, 20, 21), 1, 2, 3), 101));
    EXPECT_OK(te_eval(normals(points, triangles)));
    EXPECT_FAILS(te_sync(ctx), TE_ERR_ARGUMENT, "out of range");
}

// The padding's rows have no index, and the 0 that stands for it there would be out of range here.
TEST_TABLE(padded_tuples_raise_no_fault_in_their_padding, counts) {
    int64_t count = counts[_i];
    te_tensor *index = te_sub(stored(te_full(ctx, TE_I32, TE_SHAPE(count), 51)), 50);
    te_tensor *fields[] = {te_take(F32(5, 6), index, 0), te_take(F32(7, 8, 9), te_add(index, 1), 0)};
    te_tensor *padded = stored(te_pad(te_stack(2, fields, -1), 0, 1, 0, -1));
    EXPECT(te_slice(padded, 0, 0, 1), -1, -1);
    EXPECT_TILED(te_slice(padded, 0, 1, count + 1), count, 6, 9);
}

TEST(takes_with_one_index_keep_their_own_limits) {
    te_tensor *index = I32(-1, 0, -2);
    EXPECT(te_add(te_take(F32(1, 2), index, 0), te_take(F32(10, 20, 30), index, 0)), 32, 11, 21);
    EXPECT(te_take_along(te_take(MATRIX(3, 3, 1, 2, 3, 4, 5, 6, 7, 8, 9), index, 0), te_unsqueeze(index, 1), 1), 9, 1,
           5);
}

// Field k is the product of two neighbours of x, plus k.
static te_tensor *neighbours_multiplied(te_tensor *x) {
    te_tensor *fields[16];
    int64_t width = te_dim(x, -1);
    for (int64_t k = 0; k < width; k++) fields[k] = te_add(te_mul(field(x, k), field(x, (k + 1) % width)), k);
    return te_stack((size_t)width, fields, -1);
}

static const int64_t widths[] = {4, 5, 9, 16};

TEST_TABLE(wide_rows_are_stacked_and_differentiated, widths) {
    int64_t width = widths[_i], rows = counts[0];
    te_tensor *x = sample(TE_SHAPE(rows, width), 1), *weights = sample(TE_SHAPE(rows, width), 2), *gradient;
    te_tensor *y = neighbours_multiplied(x);
    EXPECT_OK(te_grad(te_sum(te_mul(y, weights), TE_ALL), 1, &x, &gradient));
    if (on_cpu()) EXPECT_AT_MOST(launches_of(gradient), width < 16 ? 1 : 3);
    if (on_cpu()) EXPECT_EQUAL(launches_of(y), 1);
    te_tensor *next = stored(te_roll(x, 1, -1));
    EXPECT_ARRAY(y, size_of(x), values_of(te_add(te_mul(x, next), te_arange(ctx, TE_F32, width))));
    te_tensor *slopes = te_add(te_mul(weights, next), te_roll(stored(te_mul(weights, x)), 1, 1));
    EXPECT_ARRAY(gradient, size_of(x), values_of(slopes));
}

TEST_TABLE(a_field_of_a_stack_reads_only_its_own_part, counts) {
    te_tensor *parts[] = {counting(TE_SHAPE(counts[_i])), filled(TE_SHAPE(counts[_i]), 2),
                          filled(TE_SHAPE(counts[_i]), 3)};
    for (int k = 0; k < 3; k++) {
        te_tensor *negated = te_neg(field(te_stack(3, parts, -1), k));
        EXPECT_CONTAINS(CAPTURE(EXPECT_OK(te_dump(negated, out, TE_DUMP_PLAN))), "out0 = -in0\n");
        EXPECT_SAME(negated, te_neg(parts[k]));
    }
}

// The sum of a field and the zeros around another is 0 where the field is -0.
TEST_TABLE(fields_keep_the_sign_of_zero_as_sums_do, counts) {
    te_tensor *minus_zero = stored(te_full(ctx, TE_F32, TE_SHAPE(counts[_i], 1), -0.0));
    te_tensor *first = te_pad(minus_zero, 1, 0, 5, 0), *last = te_pad(minus_zero, 1, 5, 0, 0);
    EXPECT_TILED(te_lt(te_reciprocal(first), 0), counts[_i], 1, 0, 0, 0, 0, 0);
    EXPECT_TILED(te_lt(te_reciprocal(te_add(first, last)), 0), counts[_i], 0, 0, 0, 0, 0, 0);
}

// Each field of a gradient is a sum with the zeros of the others.
TEST_TABLE(the_gradient_of_fields_has_no_negative_zero, counts) {
    te_tensor *x = filled(TE_SHAPE(counts[_i], 5), 0), *gradient, *loss = te_neg(te_square(field(x, 0)));
    for (int k = 1; k < 4; k++) loss = te_sub(loss, te_square(field(x, k)));
    EXPECT_OK(te_grad(te_sum(loss, TE_ALL), 1, &x, &gradient));
    EXPECT_TILED(te_gt(te_reciprocal(gradient), 0), counts[_i], 1, 1, 1, 1, 1);
}

TEST_TABLE(fields_that_change_places_are_read_before_they_are_written, counts) {
    te_tensor *x = sample(TE_SHAPE(counts[_i], 4), 1), *expected = stored(te_roll(x, 1, 1));
    te_tensor *fields[] = {field(x, 3), field(x, 0), field(x, 1), field(x, 2)};
    EXPECT_OK(te_assign(x, te_stack(4, fields, -1)));
    EXPECT_SAME(x, expected);
}
