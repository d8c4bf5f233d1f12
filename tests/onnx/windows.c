// Convolution and pooling, as windows over padding.
#include "onnx/node.h"

typedef struct {
    int64_t size, stride, dilation, span, before, after;
} window;

// Of spatial axis `i`, out of `count`.
static window window_of(const node *n, int i, int count, int64_t size) {
    integers pads = list_attribute(n, "pads");
    window w = {size,
                item_or(list_attribute(n, "strides"), i, 1),
                item_or(list_attribute(n, "dilations"), i, 1),
                0,
                item_or(pads, i, 0),
                item_or(pads, count + i, 0)};
    w.span = (size - 1) * w.dilation + 1;
    return w;
}

static void share_padding(const node *n, window *w, int64_t total) {
    w->before = attribute_is(n, "auto_pad", "SAME_UPPER") ? total / 2 : total - total / 2;
    w->after = total - w->before;
}

static te_tensor *slide(te_tensor *x, int axis, window w, double padding) {
    if (w.before || w.after) x = te_pad(x, axis, w.before, w.after, te_full(ctx, te_dtype_of(x), TE_SCALAR, padding));
    return te_slice_by(te_window(x, axis, w.span, w.stride), -1, 0, w.span, w.dilation);
}

// Gives [batch, channel, positions.., kernel..].
static te_tensor *patches(const node *n, te_tensor *x, double padding) {
    int count = rank_of(x) - 2;
    for (int i = 0; i < count; i++) {
        int64_t length = te_dim(x, 2 + i);
        window w =
            window_of(n, i, count, n->in[1] ? te_dim(n->in[1], 2 + i) : list_attribute(n, "kernel_shape").items[i]);
        if (has_attribute(n, "auto_pad")) share_padding(n, &w, (length - 1) / w.stride * w.stride + w.span - length);
        if (integer_attribute(n, "ceil_mode", 0))
            w.after += (w.stride - (length + w.before + w.after - w.span) % w.stride) % w.stride;
        x = slide(x, 2 + i, w, padding);
    }
    return x;
}

static te_axes kernel_axes(const node *n) {
    te_axes axes = {.count = rank_of(n->in[0]) - 2};
    for (int i = 0; i < axes.count; i++) axes.axis[i] = -1 - i;
    return axes;
}

static te_tensor *convolve(te_tensor *windows, te_tensor *weights) {
    int count = rank_of(weights) - 2;
    const char *equation = text("nc%.*s%.*s,mc%.*s->nm%.*s", count, "xyz", count, "ijk", count, "ijk", count, "xyz");
    return te_einsum(equation, TENSORS(windows, weights));
}

EXPRESSION(Conv, convolve(patches(n, a, 0), b))

OPERATOR(AveragePool) {
    te_tensor *windows = patches(n, n->in[0], 0);
    if (integer_attribute(n, "count_include_pad", 0)) return te_mean(windows, kernel_axes(n));
    te_tensor *inside = patches(n, te_full(ctx, TE_F32, te_shape_of(n->in[0]), 1), 0);
    return te_div(te_sum(windows, kernel_axes(n)), te_sum(inside, kernel_axes(n)));
}

OPERATOR(MaxPool) {
    te_tensor *x = n->in[0], *windows = patches(n, x, -INFINITY), *peaks = te_max(windows, kernel_axes(n));
    if (n->output_count == 1) return peaks;
    te_tensor *positions = te_reshape(te_arange(ctx, TE_I64, (int64_t)size_of(x)), te_shape_of(x));
    if (integer_attribute(n, "storage_order", 0)) positions = te_transpose(positions);
    te_tensor *is_peak = te_eq(windows, along(peaks, windows, rank_of(x) - 1));
    n->out[1] = te_min(te_where(is_peak, patches(n, positions, 0), INT64_MAX), kernel_axes(n));
    return peaks;
}

// Puts stride - 1 zeros after each element.
static te_tensor *spread(te_tensor *x, int axis, int64_t stride) {
    te_shape shape = te_shape_of(x);
    shape.dim[axis] *= stride;
    return te_reshape(te_pad(te_unsqueeze(x, axis + 1), axis + 1, 0, stride - 1, 0), shape);
}

// A convolution of the spread input with the flipped kernel, from which the pads are cut.
OPERATOR(ConvTranspose) {
    te_tensor *x = n->in[0], *weights = n->in[1];
    te_axes order = axes_onward(weights, 0);
    order.axis[0] = 1, order.axis[1] = 0;
    for (int count = rank_of(x) - 2, i = 0; i < count; i++) {
        int axis = 2 + i;
        int64_t length = te_dim(x, axis);
        window w = window_of(n, i, count, te_dim(weights, axis));
        int64_t full = (length - 1) * w.stride + w.span + item_or(list_attribute(n, "output_padding"), i, 0);
        if (has_attribute(n, "auto_pad")) share_padding(n, &w, full - length * w.stride);
        int64_t size = item_or(list_attribute(n, "output_shape"), i, full - w.before - w.after);
        window whole = {w.size, 1, w.dilation, w.span, w.span - 1, w.span + w.stride};
        x = te_slice(slide(spread(x, axis, w.stride), axis, whole, 0), axis, w.before, w.before + size);
        weights = te_flip(weights, axis);
    }
    return convolve(x, te_permute(weights, order));
}

OPERATOR(LRN) {
    int64_t size = integer_attribute(n, "size", 0);
    window w = {size, 1, 1, size, (size - 1) / 2, size / 2};
    te_tensor *energy = te_mean(slide(te_square(n->in[0]), 1, w, 0), TE_AXES(-1));
    te_tensor *base = te_add(real_attribute(n, "bias", 1), te_mul(real_attribute(n, "alpha", 1e-4), energy));
    return te_div(n->in[0], te_pow(base, real_attribute(n, "beta", 0.75)));
}
