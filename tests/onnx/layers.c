// Normalizations and recurrent layers.
#include "onnx/node.h"

static te_tensor *inverse_deviation(const node *n, te_tensor *variance) {
    return te_rsqrt(te_add(variance, real_attribute(n, "epsilon", 1e-5)));
}

static te_tensor *normalize_channels(const node *n, te_tensor *mean, te_tensor *variance) {
    te_tensor *x = n->in[0], *standard = te_mul(te_sub(x, mean), inverse_deviation(n, variance));
    return te_add(te_mul(standard, along(n->in[1], x, 1)), along(n->in[2], x, 1));
}

EXPRESSION(InstanceNormalization, normalize_channels(n, te_mean(a, axes_onward(a, 2)), te_var(a, axes_onward(a, 2))))
EXPRESSION(MeanVarianceNormalization,
           te_div(te_sub(a, te_mean(a, TE_KEEP(0, 2, 3))), te_add(te_sqrt(te_var(a, TE_KEEP(0, 2, 3))), 1e-9)))

OPERATOR(BatchNormalization) {
    te_tensor *x = n->in[0], *statistics[] = {n->in[3], n->in[4]};
    if (integer_attribute(n, "training_mode", 0)) {
        statistics[0] = te_mean(x, TE_AXES(0, 2, 3));
        statistics[1] = te_var(x, TE_AXES(0, 2, 3));
        for (int i = 0; i < 2; i++) n->out[1 + i] = te_add(te_mul(0.9, n->in[3 + i]), te_mul(0.1, statistics[i]));
    }
    return normalize_channels(n, along(statistics[0], x, 1), along(statistics[1], x, 1));
}

OPERATOR(LayerNormalization) {
    te_axes axes = axes_onward(n->in[0], axis_attribute(n, -1));
    n->out[1] = te_mean(n->in[0], axes);
    n->out[2] = inverse_deviation(n, te_var(n->in[0], axes));
    return te_add(te_mul(te_mul(te_sub(n->in[0], n->out[1]), n->out[2]), n->in[1]), n->in[2]);
}

typedef struct {
    const node *n;
    int64_t size;
    te_tensor *x, *hidden, *cell;
} recurrence;

// One of the equal parts into which an input of the layer is divided; zeros if there is no such input.
static te_tensor *part(const recurrence *r, int input, int64_t number) {
    if (!r->n->in[input]) return te_zeros(ctx, TE_F32, TE_SHAPE(r->size));
    return te_slice(pick(r->n->in[input], 0, 0), 0, number * r->size, (number + 1) * r->size);
}

static te_tensor *gate(const recurrence *r, int64_t number, te_tensor *hidden) {
    int64_t gates = te_dim(r->n->in[1], 1) / r->size;
    te_tensor *from_input = te_add(te_matmul(r->x, te_transpose(part(r, 1, number))), part(r, 3, number));
    te_tensor *from_state = te_add(te_matmul(hidden, te_transpose(part(r, 2, number))), part(r, 3, gates + number));
    return te_add(from_input, from_state);
}

static void simple_step(recurrence *r) { r->hidden = te_tanh(gate(r, 0, r->hidden)); }

static void gru_step(recurrence *r) {
    te_tensor *update = te_sigmoid(gate(r, 0, r->hidden)), *reset = te_sigmoid(gate(r, 1, r->hidden));
    te_tensor *candidate = te_tanh(gate(r, 2, te_mul(reset, r->hidden)));
    r->hidden = te_add(te_mul(te_sub(1, update), candidate), te_mul(update, r->hidden));
}

static te_tensor *peeping_gate(const recurrence *r, int64_t number) {
    return te_sigmoid(te_add(gate(r, number, r->hidden), te_mul(part(r, 7, number), r->cell)));
}

static void lstm_step(recurrence *r) {
    r->cell = te_add(te_mul(peeping_gate(r, 2), r->cell), te_mul(peeping_gate(r, 0), te_tanh(gate(r, 3, r->hidden))));
    r->hidden = te_mul(peeping_gate(r, 1), te_tanh(r->cell));
}

static te_tensor *recur(node *n, void (*step)(recurrence *r)) {
    int time = (int)integer_attribute(n, "layout", 0);
    recurrence r = {.n = n, .size = integer_attribute(n, "hidden_size", 0)};
    te_tensor *zeros = te_zeros(ctx, TE_F32, TE_SHAPE(te_dim(n->in[0], 1 - time), r.size));
    r.hidden = n->in[5] ? pick(n->in[5], time, 0) : zeros;
    r.cell = n->in[6] ? pick(n->in[6], time, 0) : zeros;
    int64_t length = te_dim(n->in[0], time);
    te_tensor **states = scratch((size_t)length * sizeof *states);
    for (int64_t t = 0; t < length; t++) {
        r.x = pick(n->in[0], time, t);
        step(&r);
        states[t] = n->out[1] = te_unsqueeze(r.hidden, time);
    }
    return te_stack((size_t)length, states, time);
}

EXPRESSION(RNN, recur(n, simple_step))
EXPRESSION(GRU, recur(n, gru_step))
EXPRESSION(LSTM, recur(n, lstm_step))
