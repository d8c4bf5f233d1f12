#ifndef TESTS_GRAD_GRADIENT_H
#define TESTS_GRAD_GRADIENT_H

#include "support/test.h"

// The gradient of the sum of `y`, or an error tensor.
static inline te_tensor *gradient_of(te_tensor *y, te_tensor *x) {
    te_tensor *gradient = nullptr;
    te_status status = te_grad(te_sum(y, TE_ALL), 1, &x, &gradient);
    EXPECT_EQUAL(te_check(gradient), status);
    return gradient;
}

#endif
