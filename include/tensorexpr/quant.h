// Quantized tensors: narrow codes, and scales that runs of them share. All of these functions build lazy expressions,
// so decoding fuses into its reader and a product makes no float copy of the weights.
//
//     te_quantized w = te_quantize(weights, TE_INT4, 32);    // [outputs, inputs]
//     te_quantized_eval(w);
//     te_tensor *y = te_quantized_matmul_transposed(x, w);   // x @ transpose(weights)
#ifndef TENSOREXPR_QUANT_H
#define TENSOREXPR_QUANT_H

#include <tensorexpr/types.h>

// Codes of the first three are signed integers. The others' are the bits of a small float.
typedef enum {
    TE_INT8,
    TE_INT4,
    TE_TERNARY,  // -1, 0 or 1, in 2 bits
    TE_FP8_E4M3, // up to 448, with NaN and no infinity
    TE_FP8_E5M2, // up to 57344, with both
    TE_MXFP4,    // E2M1, up to 6, in blocks of 32 with a power-of-two scale
    TE_NVFP4     // E2M1 in blocks of 16 with an E4M3 scale, and one more scale for the tensor
} te_format;

// A `block` is one of these, or how many neighbours along the last axis share a scale. That count is a multiple of 8
// for 4-bit codes and of 16 for ternary ones. The last block of a row may be short.
enum { TE_PER_TENSOR = -1, TE_PER_ROW = 0, TE_MXFP4_BLOCK = 32, TE_NVFP4_BLOCK = 16 };

// A tensor [.., columns] whose elements are code * scale * tensor_scale. It is a plain value, whose tensors belong to
// the scope that they were made in. They may be saved, loaded, or sliced and gathered along their leading axes.
// If the function that returned it failed, `codes` is an error tensor.
typedef struct {
    te_format format;
    int64_t block, columns;
    // [.., n]: i8 for TE_INT8, u8 for fp8, else i32 words. 8-bit codes with no blocks are in the tensor's own shape;
    // docs/quantization.md gives the order of the others.
    te_tensor *codes;
    // [] for TE_PER_TENSOR, else [.., blocks]. They are floats, but u8 codes of E8M0 for TE_MXFP4 and of E4M3 for
    // TE_NVFP4. NULL means 1.
    te_tensor *scales;
    te_tensor *tensor_scale; // a float [], or NULL for 1. te_quantize sets it for TE_NVFP4 alone.
} te_quantized;

// Rounds a float tensor to nearest even, with f32 scales that bring each block's largest magnitude to the format's: 127
// for TE_INT8, 7 for TE_INT4. A ternary scale is the mean magnitude t, and the code is sign(x) where |x| > t / 2, else
// 0. An infinity or NaN leaves nothing finite among the elements that share a scale with it. No gradient passes.
TE_API te_quantized te_quantize(te_tensor *x, te_format format, int64_t block);

// The f32 values.
TE_API te_tensor *te_dequantize(te_quantized q);

// From and to one code for each element: i8 for the integer formats, else u8. te_pack takes the low bits of each.
TE_API te_quantized te_pack(te_tensor *codes, te_tensor *scales, te_format format, int64_t block);
TE_API te_tensor *te_unpack(te_quantized q);

// Between floats and such codes, with no scale. te_encode rounds f32 to nearest even. Overflow gives NaN in E4M3 and
// infinity in E5M2. The other formats saturate, the integers at +-127, +-7 and +-1, and encode NaN as 0.
TE_API te_tensor *te_encode(te_tensor *x, te_format format);
TE_API te_tensor *te_decode(te_tensor *codes, te_format format);

// te_eval_many, te_keep and te_release of the tensors in `q`. Until it is evaluated, each use quantizes again.
TE_API te_status te_quantized_eval(te_quantized q);
TE_API te_quantized te_quantized_keep(te_quantized q);
TE_API void te_quantized_release(te_quantized q);

// x @ w and x @ transpose(w), for `x` [.., inner] and a matrix `w`. Gradients reach `x` and float scales.
//
// A float `x` gives its own type, to which scaled weights may be rounded. An i8 or u8 `x` gives f32. Against integer
// codes it is summed exactly in i32 and then scaled, provided that one scale serves each sum: TE_PER_TENSOR, or
// TE_PER_ROW in the transposed product. If `w` has no scales at all, the result is that i32.
TE_API te_tensor *te_quantized_matmul(te_tensor *x, te_quantized w);
TE_API te_tensor *te_quantized_matmul_transposed(te_tensor *x, te_quantized w);

#endif
