// Operators that read images between their pixels: each output is a weighted sum of a few gathered taps.
#include "onnx/node.h"

// Both have one more axis than the coordinates, which runs through the taps.
typedef struct {
    te_tensor *index, *weight;
} taps;

static te_tensor *cubic_weight(te_tensor *d, double a) {
    te_tensor *near = te_add(te_mul(te_sub(te_mul(a + 2, d), a + 3), te_square(d)), 1);
    te_tensor *far = te_mul(a, te_sub(te_mul(te_add(te_mul(te_sub(d, 5), d), 8), d), 4));
    return te_where(te_le(d, 1), near, far);
}

// 1 tap is the nearest pixel, 2 are linear and 4 are cubic.
static taps taps_at(const node *n, te_tensor *coordinate, int count) {
    coordinate = te_unsqueeze(coordinate, -1);
    if (count == 1)
        return (taps){te_cast(te_round(coordinate), TE_I32), te_full(ctx, TE_F32, te_shape_of(coordinate), 1)};
    te_tensor *index =
        te_add(te_cast(te_floor(coordinate), TE_I32), te_sub(te_arange(ctx, TE_I32, count), count / 2 - 1));
    te_tensor *distance = te_abs(te_sub(coordinate, index));
    return (taps){index,
                  count == 2 ? te_sub(1, distance) : cubic_weight(distance, real_attribute(n, "cubic_coeff_a", -0.75))};
}

static int tap_count(const node *n, const char *fallback) {
    const char *mode = text_attribute(n, "mode", fallback);
    return strstr(mode, "cubic") ? 4 : strstr(mode, "linear") ? 2 : 1;
}

static te_tensor *is_inside(te_tensor *position, int64_t size) {
    return te_eq(position, te_clip(position, 0, size - 1));
}

static bool transforms_by(const node *n, const char *mode) {
    return attribute_is(n, "coordinate_transformation_mode", mode);
}

// Where the `size` outputs lie along an axis of `length`, which is stretched by `scale`.
static te_tensor *source_coordinates(const node *n, int axis, int64_t size, double scale) {
    double length = (double)te_dim(n->in[0], axis);
    te_tensor *i = te_arange(ctx, TE_F32, size);
    if (transforms_by(n, "asymmetric")) return te_div(i, scale);
    if (transforms_by(n, "align_corners")) return te_div(te_mul(i, length - 1), scale * length - 1);
    if (transforms_by(n, "tf_half_pixel_for_nn")) return te_div(te_add(i, 0.5), scale);
    if (transforms_by(n, "pytorch_half_pixel") && size == 1) return i;
    if (!transforms_by(n, "tf_crop_and_resize")) return te_sub(te_div(te_add(i, 0.5), scale), 0.5);
    const double *region = values_of(n->in[1]);
    double start = region[axis], extent = region[rank_of(n->in[0]) + axis] - start;
    return te_mul(te_add(te_mul(i, extent / (double)(size - 1)), start), length - 1);
}

static te_tensor *nearest(const node *n, te_tensor *coordinate) {
    if (attribute_is(n, "nearest_mode", "floor")) return te_floor(coordinate);
    if (attribute_is(n, "nearest_mode", "ceil")) return te_ceil(coordinate);
    if (attribute_is(n, "nearest_mode", "round_prefer_ceil")) return te_floor(te_add(coordinate, 0.5));
    return te_ceil(te_sub(coordinate, 0.5));
}

static te_tensor *resize_axis(const node *n, te_tensor *x, int axis, int64_t size, double scale) {
    int64_t length = te_dim(x, axis);
    int count = tap_count(n, "nearest");
    te_tensor *coordinate = source_coordinates(n, axis, size, scale);
    taps t = taps_at(n, count == 1 ? nearest(n, coordinate) : coordinate, count);
    if (integer_attribute(n, "exclude_outside", 0)) {
        t.weight = te_mul(t.weight, is_inside(t.index, length));
        t.weight = te_div(t.weight, te_sum(t.weight, TE_KEEP(-1)));
    }
    te_tensor *gathered = te_take(x, te_clip(t.index, 0, length - 1), axis);
    te_tensor *y = te_sum(te_mul(gathered, along(t.weight, x, axis)), TE_AXES(axis + 1));
    if (!transforms_by(n, "tf_crop_and_resize")) return y;
    return te_where(along(is_inside(coordinate, length), x, axis), y, real_attribute(n, "extrapolation_value", 0));
}

static te_tensor *resize(const node *n, te_tensor *scales, te_tensor *sizes) {
    te_tensor *x = n->in[0];
    for (int axis = 2; axis < rank_of(x); axis++) {
        double length = (double)te_dim(x, axis),
               size = sizes ? values_of(sizes)[axis] : length * values_of(scales)[axis];
        x = resize_axis(n, x, axis, (int64_t)size, size / length);
    }
    return x;
}

EXPRESSION(Resize, resize(n, n->in[2], n->in[3]))
EXPRESSION(Upsample, resize(n, b, nullptr))

// Reads one image [channel, y, x] at points, giving [channel, points..].
static te_tensor *sample_image(te_tensor *image, taps y, taps x) {
    te_tensor *pixels = te_reshape(image, TE_SHAPE(te_dim(image, 0), -1));
    te_tensor *index = te_add(te_unsqueeze(te_mul(y.index, te_dim(image, 2)), -1), te_unsqueeze(x.index, -2));
    te_tensor *weight = te_mul(te_unsqueeze(y.weight, -1), te_unsqueeze(x.weight, -2));
    return te_sum(te_mul(te_take(pixels, index, 1), weight), TE_AXES(-2, -1));
}

static taps grid_taps(const node *n, int axis) {
    int64_t length = te_dim(n->in[0], axis);
    bool aligned = integer_attribute(n, "align_corners", 0);
    double low = aligned ? 0 : -0.5, extent = (double)(length - aligned);
    te_tensor *offset = te_mul(te_add(pick(pick(n->in[1], 0, 0), -1, 3 - axis), 1), extent / 2);
    if (attribute_is(n, "padding_mode", "reflection"))
        offset = te_sub(extent, te_abs(te_sub(te_mod(offset, 2 * extent), extent)));
    taps t = taps_at(n, te_add(offset, low), tap_count(n, "bilinear"));
    if (strcmp(text_attribute(n, "padding_mode", "zeros"), "zeros") == 0)
        t.weight = te_mul(t.weight, is_inside(t.index, length));
    return (taps){te_clip(t.index, 0, length - 1), t.weight};
}

EXPRESSION(GridSample, te_unsqueeze(sample_image(pick(a, 0, 0), grid_taps(n, 2), grid_taps(n, 3)), 0))

// Gives [region, y bin, x bin, y sample, x sample, tap], with size 1 along the other axis.
static taps region_taps(const node *n, int axis) {
    int64_t bins = integer_attribute(n, axis == 2 ? "output_height" : "output_width", 1);
    int64_t samples = integer_attribute(n, "sampling_ratio", 0), last = te_dim(n->in[0], axis) - 1;
    te_tensor *corners = te_mul(n->in[1], real_attribute(n, "spatial_scale", 1));
    te_tensor *start = te_slice(corners, 1, 3 - axis, 4 - axis),
              *extent = te_sub(te_slice(corners, 1, 5 - axis, 6 - axis), start);
    if (transforms_by(n, "half_pixel"))
        start = te_sub(start, 0.5);
    else
        extent = te_maximum(extent, 1);
    te_tensor *fraction = te_div(te_add(te_arange(ctx, TE_F32, bins * samples), 0.5), bins * samples);
    te_tensor *coordinate = te_clip(te_add(start, te_mul(extent, fraction)), 0, last);
    taps t = taps_at(
        n, te_reshape(coordinate, axis == 2 ? TE_SHAPE(-1, bins, 1, samples, 1) : TE_SHAPE(-1, 1, bins, 1, samples)),
        2);
    return (taps){te_minimum(t.index, last), t.weight};
}

OPERATOR(RoiAlign) {
    te_tensor *samples = sample_image(pick(n->in[0], 0, 0), region_taps(n, 2), region_taps(n, 3));
    return te_permute(te_mean(samples, TE_AXES(-2, -1)), TE_AXES(1, 0, 2, 3));
}
