#include "train/slopes.h"

enum { MOST_INPUTS = 4 };

static const double STEP = 1e-6, TOLERANCE = 1e-6;

// Values on (-1, 1), no two of which tie.
static te_tensor *noise(te_shape shape, size_t seed) {
    size_t count = count_of(shape);
    double *values = scratch(count * sizeof *values);
    for (size_t i = 0; i < count; i++) values[i] = fmod(sin((double)(i * 7 + seed * 100003 + 1)) * 4375.85, 1);
    return tensor_of(TE_F64, shape, count, values);
}

// Unequal weights, so that a gradient sent to the wrong element shows.
static te_tensor *loss_of(function_of *function, te_tensor *const in[]) {
    te_tensor *y = function(in);
    EXPECT_OK(te_check(y));
    return te_sum(te_mul(y, noise(te_shape_of(y), 99)), TE_ALL);
}

static double loss_moved(function_of *function, te_tensor *in[], size_t which, te_tensor *direction, double distance) {
    te_tensor *original = in[which];
    in[which] = te_add(original, te_mul(direction, distance));
    EXPECT_OK(te_eval(in[which]));
    double loss = te_item(loss_of(function, in));
    in[which] = original;
    return loss;
}

void expect_slopes(place where, function_of *function, size_t count, const te_shape shapes[]) {
    if (!supports(TE_F64)) return;
    te_tensor *in[MOST_INPUTS] = {}, *gradients[MOST_INPUTS] = {};
    for (size_t i = 0; i < count; i++) in[i] = noise(shapes[i], i);
    EXPECT_OK(te_grad(loss_of(function, in), count, in, gradients));
    EXPECT_OK(te_eval_many(count, gradients));
    for (size_t i = 0; i < count; i++) {
        te_tensor *direction = noise(shapes[i], 50 + i);
        double *gradient = values_of(gradients[i]), *along = values_of(direction), slope = 0;
        for (size_t j = 0; j < count_of(shapes[i]); j++) slope += gradient[j] * along[j];
        double rise = loss_moved(function, in, i, direction, STEP) - loss_moved(function, in, i, direction, -STEP);
        if (!matches(slope, rise / (2 * STEP), TOLERANCE))
            fail_at(where, "input %zu has the slope %.12g, not %.12g", i, slope, rise / (2 * STEP));
    }
}
