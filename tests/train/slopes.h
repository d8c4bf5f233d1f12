// Gradients against central differences in f64.
#ifndef TESTS_TRAIN_SLOPES_H
#define TESTS_TRAIN_SLOPES_H

#include "support/test.h"

typedef te_tensor *function_of(te_tensor *const in[]);

// Checks the gradient of `function` with respect to each input, at random values of the given shapes.
#define EXPECT_SLOPES(function, ...)                                                                                   \
    expect_slopes(HERE, function, COUNT(((te_shape[]){__VA_ARGS__})), (te_shape[]){__VA_ARGS__})

void expect_slopes(place where, function_of *function, size_t count, const te_shape shapes[]);

#endif
