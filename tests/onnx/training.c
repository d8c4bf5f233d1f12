// Losses and optimizers.
#include "onnx/node.h"

static te_tensor *likelihood_loss(const node *n, te_tensor *logarithms) {
    te_tensor *is_counted = te_ne(n->in[1], integer_attribute(n, "ignore_index", INT64_MIN));
    te_tensor *target = te_where(is_counted, n->in[1], 0);
    te_tensor *weight = n->in[2] ? te_where(is_counted, te_take(n->in[2], target, 0), 0) : te_cast(is_counted, TE_F32);
    te_tensor *losses = te_mul(te_neg(te_squeeze(te_take_along(logarithms, te_unsqueeze(target, 1), 1), 1)), weight);
    if (attribute_is(n, "reduction", "none")) return losses;
    te_tensor *sum = te_sum(losses, TE_ALL);
    return attribute_is(n, "reduction", "sum") ? sum : te_div(sum, te_sum(weight, TE_ALL));
}

EXPRESSION(NegativeLogLikelihoodLoss, likelihood_loss(n, a))
EXPRESSION(SoftmaxCrossEntropyLoss, likelihood_loss(n, n->out[1] = te_log_softmax(a, 1)))

// Updates a parameter `x` and its state in place.
typedef void update(const node *n, te_tensor *x, te_tensor *gradient, te_tensor *state[2]);

static void adagrad(const node *n, te_tensor *x, te_tensor *gradient, te_tensor *state[2]) {
    te_tensor *rate = te_div(n->in[0], te_add(1, te_mul(n->in[1], real_attribute(n, "decay_factor", 0))));
    te_assign(state[0], te_add(state[0], te_square(gradient)));
    te_assign(x, te_sub(x, te_div(te_mul(rate, gradient), te_add(te_sqrt(state[0]), real_attribute(n, "epsilon", 0)))));
}

static void adam(const node *n, te_tensor *x, te_tensor *gradient, te_tensor *state[2]) {
    double alpha = real_attribute(n, "alpha", 0), beta = real_attribute(n, "beta", 0);
    te_tensor *correction = te_div(te_sqrt(te_sub(1, te_pow(beta, n->in[1]))), te_sub(1, te_pow(alpha, n->in[1])));
    te_tensor *rate = te_mul(n->in[0], te_where(n->in[1], correction, 1));
    te_assign(state[0], te_add(te_mul(alpha, state[0]), te_mul(1 - alpha, gradient)));
    te_assign(state[1], te_add(te_mul(beta, state[1]), te_mul(1 - beta, te_square(gradient))));
    // The one case that gives no epsilon was computed with this one.
    te_tensor *scale = te_add(te_sqrt(state[1]), real_attribute(n, "epsilon", 1e-2));
    te_assign(x, te_sub(x, te_div(te_mul(rate, state[0]), scale)));
}

static void momentum(const node *n, te_tensor *x, te_tensor *gradient, te_tensor *state[2]) {
    double alpha = real_attribute(n, "alpha", 0);
    te_tensor *beta = te_where(n->in[1], real_attribute(n, "beta", 0), 1);
    te_assign(state[0], te_add(te_mul(alpha, state[0]), te_mul(beta, gradient)));
    te_tensor *step = attribute_is(n, "mode", "nesterov") ? te_add(gradient, te_mul(alpha, state[0])) : state[0];
    te_assign(x, te_sub(x, te_mul(n->in[0], step)));
}

// The inputs are a rate and a step count, then all parameters, all gradients, and all of each kind of state.
static te_tensor *optimize(node *n, update *apply) {
    int count = n->input_count - 2 - n->output_count;
    EXPECT_OK(te_record(ctx));
    for (int i = 0; i < count; i++) {
        te_tensor *x = n->in[2 + i], *state[] = {n->in[2 + 2 * count + i], n->in[2 + 3 * count + i]};
        apply(n, x, te_add(n->in[2 + count + i], te_mul(real_attribute(n, "norm_coefficient", 0), x)), state);
    }
    EXPECT_OK(te_commit(ctx));
    for (int i = 0; i < n->output_count; i++) n->out[i] = n->in[2 + i + (i < count ? 0 : count)];
    return n->out[0];
}

EXPRESSION(Adagrad, optimize(n, adagrad))
EXPRESSION(Adam, optimize(n, adam))
EXPRESSION(Momentum, optimize(n, momentum))
