// te_print. Each expected text is what NumPy's print gives.
#include "support/test.h"

#define EXPECT_PRINTS(t, expected) EXPECT_TEXT(CAPTURE(EXPECT_OK(te_print(t, out))), expected "\n")

TEST(integers_and_truths_are_aligned) {
    EXPECT_PRINTS(I32(1, -20, 300), "[  1 -20 300]");
    EXPECT_PRINTS(VECTOR(TE_U8, 255, 0), "[255   0]");
    EXPECT_PRINTS(BOOLS(1, 0), "[ True False]");
    EXPECT_PRINTS(te_full(ctx, TE_I64, TE_SHAPE(1), INT64_MAX), "[9223372036854775807]");
}

TEST(floats_take_the_fewest_digits_and_line_up_at_the_point) {
    EXPECT_PRINTS(F32(1, 2, 3), "[1. 2. 3.]");
    EXPECT_PRINTS(F32(0.1, -2.25, 30), "[ 0.1  -2.25 30.  ]");
    EXPECT_PRINTS(F32(1.0 / 3, 1), "[0.33333334 1.        ]");
    EXPECT_PRINTS(VECTOR(TE_F16, 0.1, 2), "[0.1 2. ]");
    EXPECT_PRINTS(F32(NAN, -INFINITY, 1.5), "[ nan -inf  1.5]");
}

TEST(a_wide_range_is_scientific) {
    EXPECT_PRINTS(F32(1e-5, 1), "[1.e-05 1.e+00]");
    EXPECT_PRINTS(F32(1.5e10, -2), "[ 1.5e+10 -2.0e+00]");
}

TEST(scalars_and_empty_tensors_print) {
    EXPECT_PRINTS(TENSOR(TE_F32, TE_SCALAR, 2.5), "2.5");
    EXPECT_PRINTS(TENSOR(TE_I32, TE_SCALAR, -7), "-7");
    EXPECT_PRINTS(filled(TE_SHAPE(0, 3), 0), "[]");
}

TEST(axes_nest) {
    EXPECT_PRINTS(te_transpose(counting(TE_SHAPE(2, 3))), "[[0. 3.]\n [1. 4.]\n [2. 5.]]");
    EXPECT_PRINTS(stored_as(TE_I32, counting(TE_SHAPE(2, 2, 3))),
                  "[[[ 0  1  2]\n  [ 3  4  5]]\n\n [[ 6  7  8]\n  [ 9 10 11]]]");
}

TEST(long_lines_wrap) {
    EXPECT_PRINTS(te_arange(ctx, TE_I32, 30),
                  "[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n 24 25 26 27 28 29]");
}

TEST(the_middle_of_a_large_tensor_is_left_out) {
    EXPECT_PRINTS(te_arange(ctx, TE_I32, 2000), "[   0    1    2 ... 1997 1998 1999]");
    EXPECT_PRINTS(te_reshape(te_arange(ctx, TE_I32, 2000), TE_SHAPE(1000, 2)),
                  "[[   0    1]\n [   2    3]\n [   4    5]\n ...\n [1994 1995]\n [1996 1997]\n [1998 1999]]");
}

TEST(a_stream_that_takes_nothing_is_an_error) {
    FILE *full = fopen("/dev/full", "w");
    EXPECT_TRUE(full);
    te_status status = te_print(F32(1), full);
    fclose(full);
    EXPECT_FAILS(status, TE_ERR_IO, "te_print");
}
