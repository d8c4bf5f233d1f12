#include "train/methods.h"

// Momentum, where there is any, on top of another rule's `direction`.
static te_tensor *accelerated(const te_step *step, te_tensor *direction, te_tensor **velocity) {
    double momentum = step->options->momentum;
    return momentum > 0 ? *velocity = te_add(te_mul(momentum, *velocity), direction) : direction;
}

static te_tensor *over_root(const te_step *step, te_tensor *x, te_tensor *square) {
    return te_div(x, te_add(te_sqrt(square), step->options->epsilon));
}

static te_tensor *sgd(const te_step *step, te_tensor *g, te_tensor *m[]) {
    return te_mul(step->rate, accelerated(step, g, &m[0]));
}

static te_tensor *nesterov(const te_step *step, te_tensor *g, te_tensor *m[]) {
    return te_mul(step->rate, te_add(g, te_mul(step->options->momentum, accelerated(step, g, &m[0]))));
}

static te_tensor *adagrad(const te_step *step, te_tensor *g, te_tensor *m[]) {
    m[0] = te_add(m[0], te_square(g));
    return te_mul(step->rate, over_root(step, g, m[0]));
}

static te_tensor *adadelta(const te_step *step, te_tensor *g, te_tensor *m[]) {
    double decay = step->options->decay, epsilon = step->options->epsilon;
    m[0] = te_blend(m[0], te_square(g), decay);
    te_tensor *change = te_mul(g, te_sqrt(te_div(te_add(m[1], epsilon), te_add(m[0], epsilon))));
    m[1] = te_blend(m[1], te_square(change), decay);
    return te_mul(step->rate, change);
}

static te_tensor *rmsprop(const te_step *step, te_tensor *g, te_tensor *m[]) {
    m[0] = te_blend(m[0], te_square(g), step->options->decay);
    return te_mul(step->rate, accelerated(step, over_root(step, g, m[0]), &m[1]));
}

// Under a steady gradient, rounding can leave the variance just below 0.
static te_tensor *centred_rmsprop(const te_step *step, te_tensor *g, te_tensor *m[]) {
    m[0] = te_blend(m[0], te_square(g), step->options->decay);
    m[1] = te_blend(m[1], g, step->options->decay);
    te_tensor *variance = te_maximum(te_sub(m[0], te_square(m[1])), 0);
    return te_mul(step->rate, accelerated(step, over_root(step, g, variance), &m[2]));
}

static te_tensor *adam(const te_step *step, te_tensor *g, te_tensor *m[]) {
    m[0] = te_blend(m[0], g, step->options->momentum);
    m[1] = te_blend(m[1], te_square(g), step->options->decay);
    return over_root(step, te_mul(step->unbiased_rate, m[0]), te_mul(m[1], step->square_unbias));
}

static te_tensor *adamax(const te_step *step, te_tensor *g, te_tensor *m[]) {
    m[0] = te_blend(m[0], g, step->options->momentum);
    m[1] = te_maximum(te_mul(step->options->decay, m[1]), te_add(te_abs(g), step->options->epsilon));
    return te_div(te_mul(step->unbiased_rate, m[0]), m[1]);
}

const te_method_row *te_method_row_of(te_method method) {
    static const te_method_row rows[] = {
        [TE_SGD] = {sgd, 0, .has_velocity = true},
        [TE_NESTEROV] = {nesterov, 0, true, .momentum = 0.9},
        [TE_ADAGRAD] = {adagrad, 1, .epsilon = 1e-10},
        [TE_DECAYED_ADAGRAD] = {rmsprop, 1, true, .decay = 0.95, .epsilon = 1e-6},
        [TE_ADADELTA] = {adadelta, 2, .decay = 0.9, .epsilon = 1e-6},
        [TE_RMSPROP] = {rmsprop, 1, true, .decay = 0.99, .epsilon = 1e-8},
        [TE_CENTRED_RMSPROP] = {centred_rmsprop, 2, true, .decay = 0.99, .epsilon = 1e-8},
        [TE_ADAM] = {adam, 2, .momentum = 0.9, .decay = 0.999, .epsilon = 1e-8},
        [TE_ADAMW] = {adam, 2, .momentum = 0.9, .decay = 0.999, .epsilon = 1e-8, .weight_decay = 0.01},
        [TE_ADAMAX] = {adamax, 2, .momentum = 0.9, .decay = 0.999, .epsilon = 1e-8},
    };
    return (size_t)method < sizeof rows / sizeof rows[0] ? &rows[method] : nullptr;
}
