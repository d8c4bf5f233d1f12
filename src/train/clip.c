#include "train/clip.h"

#include <math.h>

// PyTorch's, so that a norm of 0 divides nothing by 0.
static const double NORM_EPSILON = 1e-6;

te_tensor *te_global_norm(size_t count, te_tensor *const tensors[]) {
    te_tensor *total = nullptr;
    for (size_t i = 0; i < count; i++) {
        te_tensor *squares = te_sum(te_square(te_wide(tensors[i])), TE_ALL);
        total = total ? te_add(total, squares) : squares;
    }
    return te_sqrt(total);
}

te_tensor *te_clip_factor(te_tensor *norm, double max_norm) {
    return te_minimum(te_div(max_norm, te_add(norm, NORM_EPSILON)), 1);
}

te_tensor *te_clip_by_global_norm(size_t count, te_tensor *gradients[], double max_norm) {
    if (count == 0 || !gradients) return te_refuse(nullptr, TE_ERR_ARGUMENT, "%s: there are no gradients", __func__);
    te_layer layer = te_layer_begin(__func__, count, count, gradients);
    te_tensor *norm = layer.error;
    if (!norm)
        norm = te_layer_end(&layer, isgreater(max_norm, 0)
                                        ? te_global_norm(count, gradients)
                                        : te_refuse(gradients[0], TE_ERR_ARGUMENT, "max_norm is not positive"));
    te_tensor *factor = te_clip_factor(norm, max_norm);
    for (size_t i = 0; i < count; i++) gradients[i] = te_like(te_mul(factor, gradients[i]), gradients[i]);
    return norm;
}
