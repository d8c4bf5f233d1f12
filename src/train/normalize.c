// Layer, RMS and batch normalization.
#include "train/layer.h"

static te_tensor *affine(te_tensor *x, te_tensor *gain, te_tensor *bias) {
    if (gain) x = te_mul(x, gain);
    return bias ? te_add(x, bias) : x;
}

static te_tensor *standardized(te_tensor *x, te_tensor *mean, te_tensor *variance, double epsilon) {
    return te_mul(te_sub(x, mean), te_rsqrt(te_add(variance, epsilon)));
}

static te_tensor *layer_norm(te_tensor *x, te_tensor *gain, te_tensor *bias, double epsilon) {
    te_tensor *wide = te_wide(x), *mean = te_mean(wide, TE_KEEP(-1));
    return te_like(affine(standardized(wide, mean, te_var(wide, TE_KEEP(-1)), epsilon), gain, bias), x);
}

te_tensor *te_layer_norm(te_tensor *x, te_tensor *gain, te_tensor *bias, double epsilon) {
    te_layer layer = TE_LAYER(1, x, gain, bias);
    return te_layer_end(&layer, layer.error ? nullptr : layer_norm(x, gain, bias, epsilon));
}

static te_tensor *rms_norm(te_tensor *x, te_tensor *gain, double epsilon) {
    te_tensor *wide = te_wide(x);
    te_tensor *scale = te_rsqrt(te_add(te_mean(te_square(wide), TE_KEEP(-1)), epsilon));
    return te_like(affine(te_mul(wide, scale), gain, nullptr), x);
}

te_tensor *te_rms_norm(te_tensor *x, te_tensor *gain, double epsilon) {
    te_layer layer = TE_LAYER(1, x, gain);
    return te_layer_end(&layer, layer.error ? nullptr : rms_norm(x, gain, epsilon));
}

// `vector`, which may be NULL, in a shape that broadcasts along the channels of `x`.
static te_tensor *per_channel(te_tensor *vector, te_tensor *x) {
    if (!vector) return nullptr;
    te_shape shape = te_shape_of(x);
    if (shape.rank < 2 || !te_has_shape(vector, TE_SHAPE(shape.dim[1])))
        return te_refuse(x, TE_ERR_SHAPE, "%s is not one value for each channel of %s", TE_SIZES(vector), TE_SIZES(x));
    for (int axis = 0; axis < shape.rank; axis++)
        if (axis != 1) shape.dim[axis] = 1;
    return te_reshape(vector, shape);
}

// `mean` and `variance` broadcast against `x`.
static te_tensor *batch_norm(te_tensor *x, te_tensor *gain, te_tensor *bias, te_tensor *mean, te_tensor *variance,
                             double epsilon) {
    te_tensor *y = standardized(te_wide(x), mean, te_wide(variance), epsilon);
    return te_like(affine(y, per_channel(gain, x), per_channel(bias, x)), x);
}

te_tensor *te_batch_norm(te_tensor *x, te_tensor *gain, te_tensor *bias, te_tensor *mean, te_tensor *variance,
                         double epsilon) {
    te_layer layer = TE_LAYER(3, x, mean, variance, gain, bias);
    if (layer.error) return layer.error;
    return te_layer_end(&layer, batch_norm(x, gain, bias, per_channel(mean, x), per_channel(variance, x), epsilon));
}

// Moves both running statistics, or neither.
static te_status track(te_tensor *x, te_tensor *const running[2], te_tensor *const batch[2], double momentum) {
    te_context *ctx = te_context_of(x);
    te_status status = te_record(ctx);
    if (status != TE_OK) return status;
    for (int i = 0; i < 2; i++) {
        te_tensor *old = per_channel(running[i], x);
        te_tensor *blended = te_blend(te_wide(old), batch[i], te_complement(momentum));
        te_assign(running[i], te_reshape(blended, TE_SHAPE(-1)));
    }
    return te_commit(ctx);
}

static te_tensor *batch_norm_train(te_tensor *x, te_tensor *gain, te_tensor *bias, te_tensor *const running[2],
                                   double epsilon, double momentum) {
    te_shape shape = te_shape_of(x);
    te_axes others = {.keep = 1};
    double count = 1;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (axis == 1) continue;
        others.axis[others.count++] = axis;
        count *= (double)shape.dim[axis];
    }
    if (shape.rank < 2 || count < 2)
        return te_refuse(x, TE_ERR_SHAPE, "%s has fewer than two values in a channel", TE_SIZES(x));
    if (!running[0] != !running[1]) return te_refuse(x, TE_ERR_ARGUMENT, "only one running statistic is NULL");

    te_tensor *wide = te_wide(x), *mean = te_mean(wide, others), *variance = te_var(wide, others);
    te_tensor *y = batch_norm(x, gain, bias, mean, variance, epsilon);
    if (!running[0] || te_check(y) != TE_OK) return y;
    te_status status =
        track(x, running, (te_tensor *[]){mean, te_mul(variance, te_quotient(count, count - 1))}, momentum);
    return status == TE_OK ? y : te_refuse(x, status, "%s", te_last_error());
}

te_tensor *te_batch_norm_train(te_tensor *x, te_tensor *gain, te_tensor *bias, te_tensor *mean, te_tensor *variance,
                               double epsilon, double momentum) {
    te_layer layer = TE_LAYER(1, x, gain, bias, mean, variance);
    if (layer.error) return layer.error;
    return te_layer_end(&layer, batch_norm_train(x, gain, bias, (te_tensor *[]){mean, variance}, epsilon, momentum));
}
