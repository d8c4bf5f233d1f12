// The oracle rejects what is wrong: each case gives it a right answer and one that is only just not.
#include "oracle/oracle.h"
#include "support/test.h"

#define OF(type, array) oracle_from_host(type, TE_SHAPE(COUNT(array)), array)
#define FLOATS(...) OF(TE_F32, ((float[]){__VA_ARGS__}))

// `answers` holds the right one and then the wrong one.
static void judges(oracle_ref expected, const void *answers) {
    ck_assert_ptr_null(oracle_compare(expected, answers, &(oracle_tally){}));
    ck_assert_ptr_nonnull(oracle_compare(expected, (const char *)answers + oracle_bytes(expected), &(oracle_tally){}));
}

TEST(nan_matches_nan_alone) {
    judges(oracle_sqrt(FLOATS(-1)), (float[]){NAN, 0});
    judges(oracle_exp(FLOATS(0)), (float[]){1, NAN});
    judges(oracle_max(FLOATS(2, NAN, 9), TE_ALL), (float[]){NAN, 9});
}

TEST(arithmetic_has_one_right_value) {
    judges(oracle_div(FLOATS(1), FLOATS(3)), (float[]){0x1.555556p-2F, 0x1.555554p-2F});
    judges(oracle_neg(FLOATS(0)), (float[]){-0.0F, 0.0F});
    judges(oracle_mod(OF(TE_I32, (int32_t[]){-7}), oracle_number(te_arg_int(3))), (int32_t[]){2, -1});
}

TEST(a_sum_of_grid_values_is_exact) {
    judges(oracle_matmul(FLOATS(0.5F, -2, 1.5F), FLOATS(1, 0.5F, 1)), (float[]){1, 0x1.000002p0F});
}

TEST(rounding_errors_are_bounded) {
    judges(oracle_exp(FLOATS(1)), (float[]){2.718282F, 2.718286F});
    judges(oracle_sum(FLOATS(0.1F, 0.2F, 0.3F), TE_ALL), (float[]){0.6F, 0.600001F});
}

// Adding equal terms one by one errs in one direction.
TEST(a_long_sum_of_doubles_does_not_drift) {
    enum { TERMS = 74498 };
    const double term = 0.18242552380635635;
    double *terms = scratch(TERMS * sizeof *terms), one_by_one = 0;
    for (int i = 0; i < TERMS; i++) one_by_one += terms[i] = term;
    judges(oracle_sum(oracle_from_host(TE_F64, TE_SHAPE(TERMS), terms), TE_ALL), (double[]){TERMS * term, one_by_one});
}

TEST(halves_are_rounded_after_each_op) {
    oracle_ref one = oracle_number(te_arg_int(1));
    oracle_ref x = oracle_cast(FLOATS(2048), TE_F16);
    judges(oracle_add(oracle_add(x, one), one), (uint16_t[]){0x6800, 0x6801});
}

TEST(a_tensor_of_rank_0_yields_without_narrowing) {
    oracle_ref limit = oracle_reshape(OF(TE_I64, (int64_t[]){300}), TE_SCALAR);
    judges(oracle_minimum(OF(TE_U8, (uint8_t[]){100}), limit), (uint8_t[]){100, 44});
    ck_assert_int_eq(oracle_add(OF(TE_U8, (uint8_t[]){100}), limit)->type, TE_U8);
}
