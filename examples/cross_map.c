// Cross-map (local response) normalisation. Padding and windows are only ways to read, so this is one kernel with no
// temporary.
#include "example.h"

#include <math.h>

enum { IMAGES = 2, CHANNELS = 24, PIXELS = 13 * 13, REACH = 2 };

static const double OFFSET = 2, ALPHA = 0.5, BETA = 0.75;

// Divides each value by a power of the mean square of the channels around it.
static te_tensor *normalise(te_tensor *x) {
    te_tensor *neighbours = te_window(te_pad(x, 1, REACH, REACH, 0), 1, 2 * REACH + 1, 1);
    te_tensor *energy = te_mean(te_square(neighbours), TE_AXES(-1));
    return te_mul(x, te_pow(te_add(OFFSET, te_mul(ALPHA, energy)), -BETA));
}

static float input[IMAGES][CHANNELS][PIXELS], output[IMAGES][CHANNELS][PIXELS];

// The same in plain C, for one element.
static double expected(int image, int channel, int pixel) {
    double energy = 0;
    for (int c = channel - REACH; c <= channel + REACH; c++)
        if (c >= 0 && c < CHANNELS) energy += input[image][c][pixel] * input[image][c][pixel];
    return input[image][channel][pixel] * pow(OFFSET + ALPHA * energy / (2 * REACH + 1), -BETA);
}

int main() {
    te_context *ctx = open_device(nullptr);
    te_tensor *x = te_normal(ctx, TE_F32, TE_SHAPE(IMAGES, CHANNELS, PIXELS), 1);
    check(te_read(x, input, sizeof input));

    te_tensor *y = normalise(x);
    check(te_dump(y, stdout, TE_DUMP_PLAN));
    int64_t before = te_stat(ctx, TE_STAT_LAUNCHES);
    check(te_eval(y));
    int64_t launches = te_stat(ctx, TE_STAT_LAUNCHES) - before;
    check(te_read(y, output, sizeof output));
    te_close(ctx);

    int wrong = 0;
    for (int image = 0; image < IMAGES; image++)
        for (int channel = 0; channel < CHANNELS; channel++)
            for (int pixel = 0; pixel < PIXELS; pixel++)
                wrong += !(fabs(output[image][channel][pixel] - expected(image, channel, pixel)) < 1e-5);
    printf("launches: %d, wrong values: %d\n", (int)launches, wrong);
    return launches == 1 && wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
