#include "support/expressions.h"

#include "support/expect.h"

te_tensor *written_softmax(te_tensor *x) {
    te_tensor *e = te_exp(te_sub(x, te_max(x, TE_KEEP(-1))));
    return te_div(e, te_sum(e, TE_KEEP(-1)));
}

void expect_softmax(te_tensor *y, te_tensor *x) {
    size_t count = size_of(x), length = (size_t)te_dim(x, -1);
    const double *input = values_of(x), *actual = values_of(y);
    EXPECT_EQUAL(size_of(y), count);
    for (size_t row = 0; row < count; row += length) {
        double sum = 0;
        for (size_t i = row; i < row + length; i++) sum += exp(input[i]);
        for (size_t i = row; i < row + length; i++)
            if (!matches(actual[i] * sum / exp(input[i]), 1, 1e-5))
                FAIL("element %zu of the softmax is %g, expected %g", i, actual[i], exp(input[i]) / sum);
    }
}

te_tensor *small_expression() { return te_add(te_mul(F32(1, 2, 3), 2), 1); }

void expect_small_expression() { EXPECT(small_expression(), 3, 5, 7); }

void dirty_the_pool() {
    EXPECT_OK(te_scope_begin(ctx));
    for (int64_t count = 1; count <= 4096; count *= 2)
        for (int i = 0; i < 4; i++) stored(filled(TE_SHAPE(count), NAN));
    EXPECT_OK(te_scope_end(ctx));
}
