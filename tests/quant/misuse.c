// What the quantizing functions refuse.
#include "reference.h"

TEST(quantizing_refuses_bad_arguments) {
    te_tensor *x = sample(TE_SHAPE(2, 40), 1);
    EXPECT_ERROR(te_quantize(nullptr, TE_INT8, TE_PER_ROW).codes, TE_ERR_ARGUMENT, "te_quantize: an operand is NULL");
    EXPECT_ERROR(te_quantize(x, (te_format)99, TE_PER_ROW).codes, TE_ERR_ARGUMENT, "99 is no te_format");
    EXPECT_ERROR(te_quantize(x, TE_INT4, 12).codes, TE_ERR_ARGUMENT, "a multiple of 8, not 12");
    EXPECT_ERROR(te_quantize(x, TE_INT8, -2).codes, TE_ERR_ARGUMENT, "not -2");
    EXPECT_ERROR(te_quantize(x, TE_INT8, INT64_MAX).codes, TE_ERR_ARGUMENT, "a block of TE_INT8");
    EXPECT_ERROR(te_quantize(x, TE_MXFP4, 16).codes, TE_ERR_ARGUMENT, "TE_MXFP4 has blocks of 32");
    EXPECT_ERROR(te_quantize(I32(1), TE_INT8, TE_PER_ROW).codes, TE_ERR_DTYPE, "not a float");
    EXPECT_ERROR(te_quantize(te_sum(x, TE_ALL), TE_INT8, TE_PER_ROW).codes, TE_ERR_SHAPE, "no axes");
    EXPECT_ERROR(te_encode(I32(1), TE_INT8), TE_ERR_DTYPE, "not a float");
    EXPECT_ERROR(te_decode(x, TE_FP8_E4M3), TE_ERR_DTYPE, "are u8");
    EXPECT_ERROR(te_pack(x, nullptr, TE_INT4, 8).codes, TE_ERR_DTYPE, "are i8");
    EXPECT_ERROR(te_pack(te_cast(x, TE_I8), x, TE_INT4, 8).codes, TE_ERR_SHAPE, "scales should be [2,5], not [2,40]");
}

TEST(parts_that_disagree_are_refused) {
    const te_quantized good = random_weights((scheme){"int4", TE_INT4, 32}, 2, 40).q;
    te_quantized q = good;
    q.columns = 65;
    EXPECT_ERROR(te_dequantize(q), TE_ERR_SHAPE, "te_dequantize: codes should be [2,12], not [2,8]");
    q = good;
    q.format = TE_INT8;
    EXPECT_ERROR(te_unpack(q), TE_ERR_DTYPE, "stored codes of TE_INT8 are i8");
    q.format = TE_MXFP4;
    EXPECT_ERROR(te_unpack(q), TE_ERR_DTYPE, "scales of TE_MXFP4 are u8");
    q = good;
    q.tensor_scale = F32(1, 2);
    EXPECT_ERROR(te_dequantize(q), TE_ERR_SHAPE, "tensor_scale should be []");
    EXPECT_ERROR(te_dequantize((te_quantized){}), TE_ERR_ARGUMENT, "NULL");
}

TEST(products_refuse_bad_operands_and_hand_errors_on) {
    te_tensor *x = sample(TE_SHAPE(2, 40), 1);
    te_quantized w = te_quantize(x, TE_TERNARY, TE_PER_ROW);
    EXPECT_ERROR(te_quantized_matmul(x, w), TE_ERR_SHAPE, "x is [2,40] and the weights are [2,40]");
    EXPECT_ERROR(te_quantized_matmul(te_sum(x, TE_ALL), w), TE_ERR_SHAPE, "inner sizes differ");
    EXPECT_ERROR(te_quantized_matmul(I32(1, 2), w), TE_ERR_DTYPE, "x is i32");
    EXPECT_ERROR(te_quantized_matmul(x, te_quantize(F32(1), TE_INT8, TE_PER_ROW)), TE_ERR_SHAPE, "not a matrix");
    EXPECT_ERROR(te_quantized_matmul(x, te_quantize(x, TE_INT4, 3)), TE_ERR_ARGUMENT, "te_quantize: a block");
    EXPECT_FAILS(te_quantized_eval(te_quantize(x, TE_INT4, 3)), TE_ERR_ARGUMENT, "te_quantize: a block");
}
