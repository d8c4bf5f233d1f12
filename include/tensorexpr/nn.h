// Layers of neural networks. Each is an expression over the other ops, so it fuses and differentiates as they do.
// Results follow PyTorch's unless a comment says otherwise. A gain or a bias may be NULL.
#ifndef TENSOREXPR_NN_H
#define TENSOREXPR_NN_H

#include <tensorexpr/types.h>

// x @ weights + bias. `weights` is [in, out], the transpose of PyTorch's.
TE_API te_tensor *te_linear(te_tensor *x, te_tensor *weights, te_tensor *bias);

// The rows of `table` that `index` names: [rows, features] and [..] give [.., features].
TE_API te_tensor *te_embedding(te_tensor *table, te_tensor *index);

// Rotary embedding of x[.., positions, features]. Features i and i + features/2 turn together, by the angle
// position * base^(-2i / features). `positions` broadcasts to [.., positions], and NULL counts from 0.
TE_API te_tensor *te_rotary(te_tensor *x, te_tensor *positions, double base);

// Zeroes each element with probability `rate` and divides the rest by 1 - rate. `seed` is as for te_uniform: give each
// layer and each step its own, as a tensor in a compiled plan.
TE_API te_tensor *te_dropout(te_tensor *x, double rate, te_arg seed);

// The loss of each row of logits[.., classes], given integer labels[..]; te_mean makes it one number. It is f32 for
// 16-bit logits. A label is an index: a negative one counts from the end, and one out of range is reported if its loss
// is computed.
TE_API te_tensor *te_cross_entropy(te_tensor *logits, te_tensor *labels);

// --- Normalization. It computes in at least f32, and the result has the type of `x`. ---

// Along the last axis.
TE_API te_tensor *te_layer_norm(te_tensor *x, te_tensor *gain, te_tensor *bias, double epsilon);
TE_API te_tensor *te_rms_norm(te_tensor *x, te_tensor *gain, double epsilon);

// Normalizes each channel of x[batch, channels, ..] by the given statistics, as for inference. The other operands are
// [channels].
TE_API te_tensor *te_batch_norm(te_tensor *x, te_tensor *gain, te_tensor *bias, te_tensor *mean, te_tensor *variance,
                                double epsilon);

// The same by the statistics of `x` itself, as for training. Unless both are NULL, it also assigns to `mean` and
// `variance`, moving them by `momentum` (0.1 is usual) toward the batch's mean and unbiased variance.
TE_API te_tensor *te_batch_norm_train(te_tensor *x, te_tensor *gain, te_tensor *bias, te_tensor *mean,
                                      te_tensor *variance, double epsilon, double momentum);

// --- Windows on images[batch, channels, height, width] ---

// How a window slides, down and across, as in (te_sliding){.padding = {1, 1}}. A dilation of 0 means 1. So does a
// stride of 0, except in pooling, where it means the window's size.
typedef struct {
    int64_t stride[2], padding[2], dilation[2];
} te_sliding;

// `filters` is [out channels, channels / groups, height, width]. The windows are read in place, with no im2col buffer.
TE_API te_tensor *te_conv2d(te_tensor *images, te_tensor *filters, te_tensor *bias, te_sliding sliding, int64_t groups);

// Padding never wins a maximum, and counts as 0 in an average. Equal maxima share a gradient, as in te_max.
TE_API te_tensor *te_max_pool2d(te_tensor *images, int64_t height, int64_t width, te_sliding sliding);
TE_API te_tensor *te_avg_pool2d(te_tensor *images, int64_t height, int64_t width, te_sliding sliding);

// PyTorch's unfold: one window in each column of [batch, channels * height * width, windows].
TE_API te_tensor *te_im2col(te_tensor *images, int64_t height, int64_t width, te_sliding sliding);

// PyTorch's fold: adds each column into its window of images of the shape `images`.
TE_API te_tensor *te_col2im(te_tensor *columns, te_shape images, int64_t height, int64_t width, te_sliding sliding);

// --- Linear attention ---

// y[t] = (state + the sum over i <= t of v[i] k[i]^T) q[t], for q and k of [.., T, d], v of [.., T, e] and `state` of
// [.., e, d], whose leading axes broadcast. Where starts[.., T] is true a document begins, and the sum with it, so each
// document gets what it would alone. `state` and `starts` may be NULL. Memory, of gradients too, is linear in T.
TE_API te_tensor *te_linear_attention(te_tensor *q, te_tensor *k, te_tensor *v, te_tensor *state, te_tensor *starts);

// The same with the sum over i >= t, to the end of the document.
TE_API te_tensor *te_linear_attention_suffix(te_tensor *q, te_tensor *k, te_tensor *v, te_tensor *state,
                                             te_tensor *starts);

#ifndef __cplusplus
#define te_dropout(x, rate, seed) te_dropout(x, rate, TE_ARG(seed))
#endif

#endif
