// Layers on rows of features: linear, the embeddings, dropout and the loss.
#include "train/layer.h"

#include <math.h>

static te_tensor *linear(te_tensor *x, te_tensor *weights, te_tensor *bias) {
    te_tensor *product = te_matmul(x, weights);
    return bias ? te_add(product, bias) : product;
}

te_tensor *te_linear(te_tensor *x, te_tensor *weights, te_tensor *bias) {
    te_layer layer = TE_LAYER(2, x, weights, bias);
    return te_layer_end(&layer, layer.error ? nullptr : linear(x, weights, bias));
}

te_tensor *te_embedding(te_tensor *table, te_tensor *index) {
    te_layer layer = TE_LAYER(2, table, index);
    return te_layer_end(&layer, layer.error ? nullptr : te_take(table, index, 0));
}

// With the two halves of the features on an axis of their own, each element's partner is a flip away.
static te_tensor *rotary(te_tensor *x, te_tensor *positions, double base) {
    te_shape shape = te_shape_of(x), halves = shape;
    if (shape.rank < 2 || shape.rank == TE_MAX_RANK || shape.dim[shape.rank - 1] % 2)
        return te_refuse(x, TE_ERR_SHAPE, "%s is not [.., positions, an even number of features]", TE_SIZES(x));
    if (!isgreater(base, 0)) return te_refuse(x, TE_ERR_ARGUMENT, "the base is not positive");
    int64_t half = shape.dim[shape.rank - 1] / 2;
    halves.dim[halves.rank - 1] = 2;
    halves.dim[halves.rank++] = half;

    te_context *ctx = te_context_of(x);
    te_dtype type = te_wide_type(x);
    positions = positions ? te_as(positions, type) : te_arange(ctx, type, te_dim(x, -2));
    te_tensor *position = te_unsqueeze(te_unsqueeze(positions, -1), -1);
    // At the shape of the angles, the frequencies share the launch that makes the sines and cosines.
    te_shape table = te_shape_of(position);
    if (table.rank > 0) table.dim[table.rank - 1] = half;
    te_tensor *angle = te_mul(position, te_pow(base, te_div(te_broadcast(te_arange(ctx, type, half), table), -half)));
    te_tensor *sign = te_unsqueeze(te_sub(te_mul(2, te_arange(ctx, type, 2)), 1), -1);
    te_tensor *pairs = te_reshape(te_wide(x), halves);
    te_tensor *turned = te_add(te_mul(pairs, te_cos(angle)), te_mul(te_flip(pairs, -2), te_mul(sign, te_sin(angle))));
    if (te_check(turned) != TE_ERR_MEMORY && !te_has_shape(turned, halves))
        return te_refuse(x, TE_ERR_SHAPE, "the positions %s do not fit %s", TE_SIZES(positions), TE_SIZES(x));
    return te_like(te_reshape(turned, shape), x);
}

te_tensor *te_rotary(te_tensor *x, te_tensor *positions, double base) {
    te_layer layer = TE_LAYER(1, x, positions);
    return te_layer_end(&layer, layer.error ? nullptr : rotary(x, positions, base));
}

static te_tensor *dropout(te_tensor *x, double rate, te_arg seed) {
    if (!isgreaterequal(rate, 0) || isgreater(rate, 1))
        return te_refuse(x, TE_ERR_ARGUMENT, "the rate is not between 0 and 1");
    te_tensor *stays = te_ge(te_uniform(te_context_of(x), TE_F32, te_shape_of(x), seed), rate);
    return te_where(stays, te_mul(x, rate < 1 ? te_quotient(1, te_complement(rate)) : 0), 0);
}

te_tensor *(te_dropout)(te_tensor * x, double rate, te_arg seed) {
    te_layer layer = TE_LAYER(1, x, seed.kind == TE_ARG_TENSOR ? seed.tensor : nullptr);
    return te_layer_end(&layer, layer.error ? nullptr : dropout(x, rate, seed));
}

// Picking the label's logit by a mask, not a gather, keeps the gradient elementwise.
static te_tensor *cross_entropy(te_tensor *logits, te_tensor *labels) {
    te_shape rows = te_shape_of(logits);
    rows.rank--;
    if (!te_has_shape(labels, rows))
        return te_refuse(logits, TE_ERR_SHAPE, "the labels %s are not one for each row of the logits %s",
                         TE_SIZES(labels), TE_SIZES(logits));
    te_tensor *wide = te_wide(logits);
    te_tensor *shifted = te_sub(wide, te_detach(te_max(wide, TE_KEEP(-1))));
    int64_t count = te_dim(logits, -1);
    te_tensor *classes = te_arange(te_context_of(logits), count <= INT32_MAX ? TE_I32 : TE_I64, count);
    te_tensor *chosen = te_where(te_eq(te_unsqueeze(te_take(classes, labels, 0), -1), classes), shifted, 0);
    return te_sub(te_log(te_sum(te_exp(shifted), TE_AXES(-1))), te_sum(chosen, TE_AXES(-1)));
}

te_tensor *te_cross_entropy(te_tensor *logits, te_tensor *labels) {
    te_layer layer = TE_LAYER(2, logits, labels);
    return te_layer_end(&layer, layer.error ? nullptr : cross_entropy(logits, labels));
}
