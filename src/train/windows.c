// Convolution, pooling, im2col and col2im: each is one op on a view of the windows of an image.
#include "train/layer.h"

#include <math.h>

// Keeps every product of two sizes within 64 bits.
static const int64_t LARGEST = INT32_MAX;

static int64_t or_else(int64_t value, int64_t fallback) { return value ? value : fallback; }

static bool is_within(int64_t value, int64_t least) { return value >= least && value <= LARGEST; }

static te_tensor *refusal(te_tensor *beside, te_shape images, const int64_t size[2], const te_sliding *sliding) {
    if (images.rank != 4)
        return te_refuse(beside, TE_ERR_SHAPE, "the images %s are not [batch, channels, height, width]",
                         te_sizes_of(images).text);
    for (int i = 0; i < 2; i++)
        if (!is_within(size[i], 1) || !is_within(sliding->stride[i], 0) || !is_within(sliding->padding[i], 0) ||
            !is_within(sliding->dilation[i], 0))
            return te_refuse(beside, TE_ERR_ARGUMENT, "a window's size, stride, padding or dilation is out of range");
    return nullptr;
}

static te_tensor *padded(te_tensor *images, const te_sliding *sliding, double value) {
    for (int i = 0; i < 2; i++)
        if (sliding->padding[i]) images = te_pad(images, 2 + i, sliding->padding[i], sliding->padding[i], value);
    return images;
}

// [.., down, across, height, width], of images that are padded already.
static te_tensor *slide(te_tensor *images, const int64_t size[2], const te_sliding *sliding) {
    int down = te_rank_of(images) - 2;
    for (int i = 0; i < 2; i++) {
        int64_t dilation = or_else(sliding->dilation[i], 1), span = (size[i] - 1) * dilation + 1;
        images = te_window(images, down + i, span, or_else(sliding->stride[i], 1));
        if (dilation > 1) images = te_slice_by(images, -1, 0, span, dilation);
    }
    return images;
}

static te_tensor *windows(te_tensor *images, const int64_t size[2], const te_sliding *sliding, double padding) {
    te_tensor *error = refusal(images, te_shape_of(images), size, sliding);
    return error ? error : slide(padded(images, sliding, padding), size, sliding);
}

// `t` with `axis` split into `groups` and the rest.
static te_tensor *grouped(te_tensor *t, int axis, int64_t groups) {
    te_shape shape = te_shape_of(t);
    for (int i = shape.rank++; i > axis; i--) shape.dim[i] = shape.dim[i - 1];
    shape.dim[axis] = groups;
    shape.dim[axis + 1] /= groups;
    return te_reshape(t, shape);
}

static te_tensor *conv2d(te_tensor *images, te_tensor *filters, te_tensor *bias, const te_sliding *sliding,
                         int64_t groups) {
    te_shape f = te_shape_of(filters);
    if (f.rank != 4)
        return te_refuse(images, TE_ERR_SHAPE, "the filters %s are not [out, in, height, width]", TE_SIZES(filters));
    if (groups < 1) return te_refuse(images, TE_ERR_ARGUMENT, "there is not at least one group");
    te_tensor *patches = windows(images, &f.dim[2], sliding, 0);
    te_shape p = te_shape_of(patches);
    if (p.rank < 0) return patches;
    if (f.dim[0] % groups || p.dim[1] % groups || p.dim[1] / groups != f.dim[1])
        return te_refuse(images, TE_ERR_SHAPE, "the filters %s do not fit the images %s when groups is %lld",
                         TE_SIZES(filters), TE_SIZES(images), (long long)groups);
    if (bias && !te_has_shape(bias, TE_SHAPE(f.dim[0])))
        return te_refuse(images, TE_ERR_SHAPE, "the bias %s is not one value for each filter", TE_SIZES(bias));

    te_tensor *y = nullptr;
    if (groups == 1) {
        y = te_einsum("fcij,nchwij->nfhw", 2, (te_tensor *[]){filters, patches});
    } else {
        // The gradient needs no buffer of columns if the operand is the windows themselves, so group before sliding.
        patches = slide(grouped(padded(images, sliding, 0), 1, groups), &f.dim[2], sliding);
        te_tensor *operands[] = {grouped(filters, 0, groups), patches};
        y = te_reshape(te_einsum("gfcij,ngchwij->ngfhw", 2, operands),
                       TE_SHAPE(p.dim[0], f.dim[0], p.dim[2], p.dim[3]));
    }
    return bias ? te_add(y, te_reshape(bias, TE_SHAPE(f.dim[0], 1, 1))) : y;
}

te_tensor *te_conv2d(te_tensor *images, te_tensor *filters, te_tensor *bias, te_sliding sliding, int64_t groups) {
    te_layer layer = TE_LAYER(2, images, filters, bias);
    return te_layer_end(&layer, layer.error ? nullptr : conv2d(images, filters, bias, &sliding, groups));
}

static te_tensor *pools(te_tensor *images, int64_t height, int64_t width, te_sliding sliding, double padding) {
    const int64_t size[] = {height, width};
    for (int i = 0; i < 2; i++) sliding.stride[i] = or_else(sliding.stride[i], size[i]);
    return windows(images, size, &sliding, padding);
}

te_tensor *te_max_pool2d(te_tensor *images, int64_t height, int64_t width, te_sliding sliding) {
    te_layer layer = TE_LAYER(1, images);
    if (layer.error) return layer.error;
    double least = te_dtype_of(images) == TE_BOOL ? 0 : -INFINITY;
    return te_layer_end(&layer, te_max(pools(images, height, width, sliding, least), TE_AXES(4, 5)));
}

te_tensor *te_avg_pool2d(te_tensor *images, int64_t height, int64_t width, te_sliding sliding) {
    te_layer layer = TE_LAYER(1, images);
    if (layer.error) return layer.error;
    return te_layer_end(&layer, te_mean(pools(images, height, width, sliding, 0), TE_AXES(4, 5)));
}

static te_tensor *as_columns(te_tensor *patches) {
    te_shape p = te_shape_of(patches);
    if (p.rank < 0) return patches;
    te_shape columns = TE_SHAPE(p.dim[0], p.dim[1] * p.dim[4] * p.dim[5], p.dim[2] * p.dim[3]);
    return te_copy(te_reshape(te_permute(patches, TE_AXES(0, 1, 4, 5, 2, 3)), columns));
}

te_tensor *te_im2col(te_tensor *images, int64_t height, int64_t width, te_sliding sliding) {
    te_layer layer = TE_LAYER(1, images);
    if (layer.error) return layer.error;
    return te_layer_end(&layer, as_columns(windows(images, (int64_t[]){height, width}, &sliding, 0)));
}

// The columns of an image of pixel numbers say where each element goes.
static te_tensor *col2im(te_tensor *columns, te_shape images, const int64_t size[2], const te_sliding *sliding) {
    te_tensor *error = refusal(columns, images, size, sliding);
    if (error) return error;
    te_context *ctx = te_context_of(columns);
    te_tensor *canvas = padded(te_zeros(ctx, te_dtype_of(columns), images), sliding, 0);
    te_shape c = te_shape_of(canvas);
    if (c.rank < 0) return canvas;
    te_tensor *pixels = te_reshape(te_arange(ctx, TE_I64, c.dim[2] * c.dim[3]), TE_SHAPE(1, 1, c.dim[2], c.dim[3]));
    te_tensor *places = te_squeeze(as_columns(slide(pixels, size, sliding)), 0);
    te_shape p = te_shape_of(places);
    if (p.rank < 0) return places;
    if (!te_has_shape(columns, TE_SHAPE(c.dim[0], c.dim[1] * p.dim[0], p.dim[1])))
        return te_refuse(columns, TE_ERR_SHAPE, "%s are not the columns of images %s", TE_SIZES(columns),
                         te_sizes_of(images).text);

    te_tensor *flat = te_zeros(ctx, te_dtype_of(columns), TE_SHAPE(c.dim[0], c.dim[1], c.dim[2] * c.dim[3]));
    te_tensor *values = te_reshape(columns, TE_SHAPE(c.dim[0], c.dim[1], p.dim[0], p.dim[1]));
    te_tensor *sum = te_reshape(te_index_add(flat, places, values, 2), c);
    for (int i = 0; i < 2; i++)
        sum = te_slice(sum, 2 + i, sliding->padding[i], sliding->padding[i] + images.dim[2 + i]);
    return sum;
}

te_tensor *te_col2im(te_tensor *columns, te_shape images, int64_t height, int64_t width, te_sliding sliding) {
    te_layer layer = TE_LAYER(1, columns);
    return te_layer_end(&layer, layer.error ? nullptr : col2im(columns, images, (int64_t[]){height, width}, &sliding));
}
