// Expressions that are compiled as C23, and as C11 and C++11, the oldest languages that the headers serve.
#ifndef TESTS_INCLUDE_BOTH_LANGUAGES_H
#define TESTS_INCLUDE_BOTH_LANGUAGES_H

#include <stdbool.h>
#include <tensorexpr/tensorexpr.h>

// Nests 30 calls, on either side in turn. Ten times over, x becomes (3 - x) * -1 + 5, which is x + 2.
#define THREE_DEEP(x) te_add(te_mul(te_sub(3, x), -1.0), 5.0F)
#define NINE_DEEP(x) THREE_DEEP(THREE_DEEP(THREE_DEEP(x)))
static inline te_tensor *thirty_deep(te_tensor *x) { return THREE_DEEP(NINE_DEEP(NINE_DEEP(NINE_DEEP(x)))); }

// Adds 1 of each of 15 types.
static inline te_tensor *add_every_kind_of_number(te_tensor *x) {
    enum { ONE = 1 };
    const int constant = 1;
    x = te_add(te_add(te_add(te_add(x, (bool)1), (char)1), (signed char)1), (unsigned char)1);
    x = te_add(te_add(te_add(te_add(x, (short)1), (unsigned short)1), constant), 1U);
    x = te_add(te_add(te_add(te_add(x, 1L), 1UL), 1LL), 1ULL);
    return te_add(te_add(te_add(x, ONE), 1.0F), 1.0L);
}

// A literal 0 is a number, not a null pointer. Gives 2 rows of the sums of the columns of max(x, 0).
static inline te_tensor *use_shapes_and_axes(te_tensor *x) {
    int rows = 2;
    te_tensor *columns = te_sum(te_maximum(te_reshape(x, TE_SHAPE(rows, -1)), 0), TE_KEEP(0));
    te_tensor *zero = te_sum(te_zeros(te_context_of(x), TE_F32, TE_SCALAR), TE_ALL);
    return te_permute(te_broadcast(te_add(columns, zero), TE_SHAPE(rows, 2)), TE_AXES(0, -1));
}

te_tensor *thirty_deep_in_c11(te_tensor *x);
te_tensor *add_every_kind_of_number_in_c11(te_tensor *x);
te_tensor *use_shapes_and_axes_in_c11(te_tensor *x);

#ifdef __cplusplus
extern "C" {
#endif
te_tensor *thirty_deep_in_cpp(te_tensor *x);
te_tensor *add_every_kind_of_number_in_cpp(te_tensor *x);
te_tensor *use_shapes_and_axes_in_cpp(te_tensor *x);
#ifdef __cplusplus
}
#endif

#endif
