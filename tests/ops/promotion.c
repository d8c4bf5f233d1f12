// The type of a result whose operands differ.
#include "support/test.h"

// clang-format off
static const te_dtype promoted[TYPE_COUNT][TYPE_COUNT] = {
    {TE_BOOL, TE_I8,   TE_U8,   TE_I32,  TE_I64,  TE_F16, TE_BF16, TE_F32, TE_F64},
    {TE_I8,   TE_I8,   TE_I32,  TE_I32,  TE_I64,  TE_F16, TE_BF16, TE_F32, TE_F64},
    {TE_U8,   TE_I32,  TE_U8,   TE_I32,  TE_I64,  TE_F16, TE_BF16, TE_F32, TE_F64},
    {TE_I32,  TE_I32,  TE_I32,  TE_I32,  TE_I64,  TE_F16, TE_BF16, TE_F32, TE_F64},
    {TE_I64,  TE_I64,  TE_I64,  TE_I64,  TE_I64,  TE_F16, TE_BF16, TE_F32, TE_F64},
    {TE_F16,  TE_F16,  TE_F16,  TE_F16,  TE_F16,  TE_F16, TE_F32,  TE_F32, TE_F64},
    {TE_BF16, TE_BF16, TE_BF16, TE_BF16, TE_BF16, TE_F32, TE_BF16, TE_F32, TE_F64},
    {TE_F32,  TE_F32,  TE_F32,  TE_F32,  TE_F32,  TE_F32, TE_F32,  TE_F32, TE_F64},
    {TE_F64,  TE_F64,  TE_F64,  TE_F64,  TE_F64,  TE_F64, TE_F64,  TE_F64, TE_F64},
};
// clang-format on

TEST_EACH(two_tensors_promote_as_in_pytorch, TYPE_COUNT) {
    if (!supports((te_dtype)_i)) return;
    te_tensor *a = VECTOR((te_dtype)_i, -3, 100), *operands[TYPE_COUNT], *sums[TYPE_COUNT];
    size_t count = supports(TE_F64) ? TYPE_COUNT : TYPE_COUNT - 1;
    for (size_t j = 0; j < count; j++) {
        name_case("%s with %s", type_name((te_dtype)_i), type_name((te_dtype)j));
        te_tensor *b = operands[j] = VECTOR((te_dtype)j, 2, -100);
        te_tensor *results[] = {sums[j] = te_add(a, b), te_maximum(a, b), te_where(a, a, b),
                                te_concat(TENSORS(a, b), 0), te_matmul(a, b)};
        for (size_t k = 0; k < COUNT(results); k++) EXPECT_TYPE(results[k], promoted[_i][j]);
        EXPECT_TYPE(te_div(a, b), is_float(promoted[_i][j]) ? promoted[_i][j] : TE_F32);
        EXPECT_TYPE(te_lt(a, b), TE_BOOL);
    }
    EXPECT_OK(te_eval_many(count, sums));
    for (size_t j = 0; j < count; j++) {
        name_case("%s with %s", type_name((te_dtype)_i), type_name((te_dtype)j));
        const double *x = values_of(a), *y = values_of(operands[j]);
        EXPECT(sums[j], round_to(promoted[_i][j], x[0] + y[0]), round_to(promoted[_i][j], x[1] + y[1]));
    }
}

TEST_EACH(a_number_only_steers_the_type, TYPE_COUNT) {
    te_dtype type = (te_dtype)_i;
    if (!supports(type)) return;
    te_tensor *x = VECTOR(type, 1);
    EXPECT_TYPE(te_mul(x, 2), type == TE_BOOL ? TE_I64 : type);
    EXPECT_TYPE(te_mul(2.0, x), is_float(type) ? type : TE_F32);
    EXPECT_TYPE(te_where(x, 1, 2), TE_I64);
    EXPECT_TYPE(te_where(x, 1, 2.0), TE_F32);
}

TEST(a_tensor_without_axes_yields_within_its_category) {
    EXPECT_TYPE(te_mul(VECTOR(TE_F16, 1), TENSOR(TE_F32, TE_SCALAR, 2)), TE_F16);
    EXPECT_TYPE(te_mul(VECTOR(TE_I8, 1), TENSOR(TE_I64, TE_SCALAR, 2)), TE_I8);
    EXPECT_TYPE(te_mul(VECTOR(TE_I64, 1), TENSOR(TE_F16, TE_SCALAR, 2)), TE_F16);
    EXPECT_TYPE(te_mul(TENSOR(TE_F16, TE_SCALAR, 1), TENSOR(TE_F32, TE_SCALAR, 2)), TE_F32);
}

TEST(a_number_is_not_narrowed_first) {
    EXPECT(te_mul(VECTOR(TE_F16, 0.25, 0x1p-10, 1), 65536.0), 16384, 64, INFINITY);
    EXPECT(te_mul(VECTOR(TE_F16, 32768), 0x1p-28), 0x1p-13);
    EXPECT(te_lt(VECTOR(TE_U8, 0, 255), 256), 1, 1);
    EXPECT(te_gt(VECTOR(TE_U8, 0, 255), -1), 1, 1);
    EXPECT(te_eq(I32(0, 1), INT64_C(1) << 32), 0, 0);
    EXPECT(te_lt(I32(1, 2), 1.5), 1, 0);
    EXPECT(te_floor_div(VECTOR(TE_I8, 100, -100), 300), 0, -1);
    EXPECT(te_clip(VECTOR(TE_U8, 0, 255), -5, 300), 0, 255);
}

TEST(integers_divide_and_average_to_f32) {
    te_tensor *quotient = te_div(I32(1, -7, 0), I32(2, 0, 0)), *mean = te_mean(VECTOR(TE_U8, 255, 254), TE_ALL);
    EXPECT_IS(quotient, "f32[3]");
    EXPECT(quotient, 0.5, -INFINITY, NAN);
    EXPECT_IS(mean, "f32[]");
    EXPECT(mean, 254.5);
}

TEST(signed_and_unsigned_bytes_compare_by_value) { EXPECT(te_lt(VECTOR(TE_I8, -1, 1), VECTOR(TE_U8, 255, 0)), 1, 0); }

TEST(f64_works_or_is_refused_by_name) {
    te_tensor *y = te_add(te_cast(F32(1), TE_F64), 0x1p-40);
    if (te_eval(y) == TE_OK)
        EXPECT(y, 1 + 0x1p-40);
    else
        EXPECT_FAILS(te_eval(y), on_cpu() ? TE_OK : TE_ERR_UNSUPPORTED, "f64");
}
