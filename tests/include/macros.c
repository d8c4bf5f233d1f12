// The headers' macros in C, their counterparts in C++, and the plain functions under both.
#include "include/both_languages.h"
#include "support/test.h"

TEST(an_expression_nests_thirty_deep) {
    te_tensor *x = F32(1, -2.5), *y = thirty_deep(x);
    EXPECT_EQUAL(launches_of(y), 1);
    EXPECT(y, 21, 17.5);
    EXPECT(thirty_deep_in_c11(x), 21, 17.5);
    EXPECT(thirty_deep_in_cpp(x), 21, 17.5);
}

TEST(every_arithmetic_type_is_a_number) {
    EXPECT(add_every_kind_of_number(F32(0.5)), 15.5);
    EXPECT(add_every_kind_of_number_in_c11(F32(0.5)), 15.5);
    EXPECT(add_every_kind_of_number_in_cpp(F32(0.5)), 15.5);
}

TEST(shapes_and_axes_are_written_inline) {
    te_tensor *x = F32(1, -2, 3, 4);
    te_tensor *results[] = {use_shapes_and_axes(x), use_shapes_and_axes_in_c11(x), use_shapes_and_axes_in_cpp(x)};
    for (size_t i = 0; i < COUNT(results); i++) {
        EXPECT_IS(results[i], "f32[2,2]");
        EXPECT(results[i], 4, 4, 4, 4);
    }
}

TEST(either_null_pointer_is_a_missing_tensor) {
    EXPECT_FAILS(te_eval(te_add(F32(1), NULL)), TE_ERR_ARGUMENT, "NULL");
    EXPECT_FAILS(te_eval(te_add(F32(1), nullptr)), TE_ERR_ARGUMENT, "NULL");
}

static int calls;
static int next_number() { return ++calls; }

TEST(each_argument_is_evaluated_once) {
    te_tensor *x = F32(1, 2);
    calls = 0;
    te_tensor *y = te_add(x, next_number());
    y = te_clip(y, 0, next_number());
    EXPECT_IS(te_zeros(ctx, TE_F32, TE_SHAPE(next_number())), "f32[3]");
    EXPECT_EQUAL(calls, 3);
    EXPECT(y, 2, 2);
}

TEST(a_foreign_caller_fills_in_the_arguments) {
    te_tensor *(*multiply)(te_arg, te_arg) = te_mul;
    te_arg x = {.kind = TE_ARG_TENSOR, .tensor = I32(1, 2)};
    te_tensor *by_integer = multiply(x, (te_arg){.kind = TE_ARG_INT, .integer = 3});
    te_tensor *by_real = multiply((te_arg){.kind = TE_ARG_REAL, .real = 0.5}, x);
    EXPECT_IS(by_integer, "i32[2]");
    EXPECT(by_integer, 3, 6);
    EXPECT_IS(by_real, "f32[2]");
    EXPECT(by_real, 0.5, 1);
}

TEST(enums_keep_their_values) {
    EXPECT_EQUAL(TE_OK, 0);
    EXPECT_EQUAL(TE_ERR_UNSUPPORTED, 10);
    EXPECT_EQUAL(TE_F64, 8);
    EXPECT_EQUAL(TE_ARG_INT, 2);
    EXPECT_EQUAL(TE_OPT_FUSION, 1);
    EXPECT_EQUAL(TE_STAT_TENSORS_LIVE, 7);
    EXPECT_EQUAL(TE_DUMP_JSON, 3);
}
