// Symmetric products, of which one half is mirrored. A copy of the operand is no mirror, and must give the same bits.
#include "schedules.h"

static te_tensor *gram(te_tensor *a, te_tensor *b) { return te_matmul(te_transpose(a), b); }
static te_tensor *row_gram(te_tensor *a, te_tensor *b) { return te_matmul(a, te_transpose(b)); }

// Batch, depth and side: one block and several, of the depth and of the result, with last strips of one row and whole.
static const te_shape operands[] = {{3, {1, 192, 129}}, {3, {1, 700, 192}}, {3, {1, 9001, 131}},
                                    {3, {1, 530, 601}}, {3, {5, 200, 200}}, {3, {2, 4500, 577}}};

TEST_TABLE(a_symmetric_product_has_the_bits_of_a_whole_one, operands) {
    for (int is_wide = 0; is_wide < 2 - (operands[_i].dim[1] == 4500); is_wide++) {
        te_tensor *x = stored_as(is_wide ? TE_F64 : TE_F32, noise(operands[_i], 1));
        te_tensor *rows = stored(te_copy(te_transpose(x)));
        expect_variant(gram(x, x), "symmetric");
        EXPECT_SAME(gram(x, x), gram(x, stored(te_copy(x))));
        EXPECT_SAME(row_gram(rows, rows), row_gram(rows, stored(te_copy(rows))));
        if (!is_wide) expect_same_on_any_threads(gram, x, x);
    }
}

static te_tensor *scaled(te_tensor *x, double factor) { return te_mul(te_sub(x, te_slice(x, 0, 0, 1)), factor); }

TEST(only_equal_prologues_of_equal_elements_mirror) {
    te_tensor *all = sample(TE_SHAPE(301, 402), 1), *x = te_slice(all, 1, 0, 201);
    te_tensor *others[] = {scaled(x, 2),
                           scaled(x, 4),
                           te_abs(scaled(x, 2)),
                           te_mul(te_add(x, te_slice(x, 0, 0, 1)), 2),
                           te_mul(te_sub(x, te_slice(x, 0, 1, 2)), 2),
                           scaled(te_slice(all, 1, 1, 202), 2),
                           scaled(te_slice_by(all, 1, 0, 402, 2), 2)};
    for (size_t k = 0; k < COUNT(others); k++) {
        name_case("operand %zu", k);
        te_tensor *result = gram(scaled(x, 2), others[k]);
        EXPECT_EQUAL(strstr(CAPTURE(EXPECT_OK(te_dump(result, out, TE_DUMP_PLAN))), "symmetric") != nullptr, k == 0);
        expect_product(result, te_unsqueeze(te_transpose(scaled(x, 2)), 0), te_unsqueeze(others[k], 0));
    }
}

TEST(the_epilogue_of_a_mirrored_product_need_not_be_symmetric) {
    enum { SIDE = 333 };
    te_tensor *x = sample(TE_SHAPE(200, SIDE), 1), *copy = stored(te_copy(x));
    te_tensor *bias = sample(TE_SHAPE(SIDE), 2), *other = sample(TE_SHAPE(SIDE, SIDE), 3), *targets[2];
    for (int k = 0; k < 2; k++) {
        te_tensor *target = targets[k] = wrapped_like(other, TE_F32, true);
        EXPECT_OK(te_assign(target, other));
        te_tensor *sum = te_add(te_add(gram(x, k ? x : copy), bias), te_transpose(other));
        EXPECT_OK(te_assign(target, te_sub(sum, target)));
    }
    expect_variant(gram(x, x), "symmetric");
    EXPECT_SAME(targets[0], targets[1]);
    EXPECT_SAME(te_cast(te_transpose(te_add(gram(x, x), bias)), TE_F16),
                te_cast(te_transpose(te_add(gram(x, copy), bias)), TE_F16));
}
