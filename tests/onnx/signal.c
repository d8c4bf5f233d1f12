// Fourier transforms, and the windows and filters that go with them.
#include "onnx/node.h"

static te_tensor *cosine_window(const node *n, double constant, double first, double second) {
    int64_t size = (int64_t)te_item(n->in[0]), period = size - !integer_attribute(n, "periodic", 1);
    te_tensor *angle = te_mul(te_arange(ctx, TE_F32, size), 2 * M_PI / (double)period);
    return te_add(te_sub(constant, te_mul(first, te_cos(angle))), te_mul(second, te_cos(te_mul(angle, 2))));
}

EXPRESSION(BlackmanWindow, cosine_window(n, 0.42, 0.5, 0.08))
EXPRESSION(HammingWindow, cosine_window(n, 25.0 / 46, 21.0 / 46, 0))
EXPRESSION(HannWindow, cosine_window(n, 0.5, 0.5, 0))

// Transforms the axis before the last. The last holds a real part, and perhaps an imaginary one.
static te_tensor *fourier(te_tensor *x, double direction) {
    int64_t size = te_dim(x, -2);
    te_tensor *steps = te_arange(ctx, TE_I32, size);
    te_tensor *angle = te_mul(te_mod(te_mul(te_unsqueeze(steps, 1), steps), size), direction * 2 * M_PI / (double)size);
    te_tensor *cosine = te_cos(angle), *sine = te_sin(angle);
    te_tensor *of_real = te_stack(TENSORS(cosine, sine), -1),
              *of_imaginary = te_stack(TENSORS(te_neg(sine), cosine), -1);
    te_tensor *rotations = te_slice(te_stack(TENSORS(of_real, of_imaginary), 0), 0, 0, te_dim(x, -1));
    return te_einsum("...jp,pjkq->...kq", TENSORS(x, rotations));
}

OPERATOR(DFT) {
    te_axes order = axes_onward(n->in[0], 0);
    int axis = axis_attribute(n, 1);
    order.axis[axis] = order.count - 2;
    order.axis[order.count - 2] = axis;
    bool inverse = integer_attribute(n, "inverse", 0);
    te_tensor *y = te_permute(fourier(te_permute(n->in[0], order), inverse ? 1 : -1), order);
    return inverse ? te_div(y, te_dim(y, axis)) : y;
}

OPERATOR(STFT) {
    int64_t length = n->in[2] ? te_dim(n->in[2], 0) : (int64_t)te_item(n->in[3]);
    te_tensor *frames = te_window(n->in[0], 1, length, (int64_t)te_item(n->in[1]));
    if (n->in[2]) frames = te_mul(frames, n->in[2]);
    return te_slice(fourier(te_transpose(frames), -1), 2, 0, length / 2 + 1);
}

static te_tensor *mel_of(te_tensor *hertz) { return te_mul(2595 / log(10), te_log1p(te_div(hertz, 700))); }

OPERATOR(MelWeightMatrix) {
    int64_t count = (int64_t)te_item(n->in[0]), length = (int64_t)te_item(n->in[1]);
    te_tensor *low = mel_of(n->in[3]), *step = te_div(te_sub(mel_of(n->in[4]), low), count + 2);
    te_tensor *mels = te_add(low, te_mul(te_arange(ctx, TE_F32, count + 2), step));
    te_tensor *hertz = te_mul(700, te_sub(te_pow(10, te_div(mels, 2595)), 1));
    te_tensor *corners = te_floor_div(te_mul(length + 1, hertz), n->in[2]);
    te_tensor *left = te_slice(corners, 0, 0, -2), *peak = te_slice(corners, 0, 1, -1);
    te_tensor *right = te_slice(corners, 0, 2, count + 2),
              *bin = te_unsqueeze(te_arange(ctx, TE_F32, length / 2 + 1), 1);
    te_tensor *rising = te_div(te_sub(bin, left), te_sub(peak, left)),
              *falling = te_div(te_sub(right, bin), te_sub(right, peak));
    te_tensor *inside = te_and(te_gt(bin, left), te_lt(bin, right));
    return te_where(te_eq(bin, peak), 1, te_where(inside, te_where(te_lt(bin, peak), rising, falling), 0));
}
