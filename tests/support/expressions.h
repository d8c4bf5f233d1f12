// Expressions that several suites use, written as a user would.
#ifndef TESTS_SUPPORT_EXPRESSIONS_H
#define TESTS_SUPPORT_EXPRESSIONS_H

#include "support/runner.h"

// Along the last axis.
te_tensor *written_softmax(te_tensor *x);

// Checks `y` against the softmax of `x` along the last axis.
void expect_softmax(te_tensor *y, te_tensor *x);

// [1, 2, 3] * 2 + 1, which needs one kernel, and the check that it gives [3, 5, 7].
te_tensor *small_expression();
void expect_small_expression();

// Leaves NaNs in the idle memory of `ctx`, in blocks of every small size.
void dirty_the_pool();

#endif
