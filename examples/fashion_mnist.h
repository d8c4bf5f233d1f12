// The Fashion-MNIST task: 28 x 28 grey pictures of clothes, in ten classes.
#ifndef FASHION_MNIST_H
#define FASHION_MNIST_H

#include <tensorexpr/tensorexpr.h>

enum { FASHION_SIDE = 28, FASHION_PIXELS = FASHION_SIDE * FASHION_SIDE, FASHION_CLASSES = 10, FASHION_BATCH = 128 };

typedef struct {
    te_tensor *images; // [count, 1, 28, 28]
    te_tensor *labels; // [count]
    int64_t count;
} fashion_set;

typedef struct {
    te_context *ctx;
    fashion_set training, test; // as bytes
    long epochs;
} fashion_task;

// Reads the options --device, --data and --epochs, opens the device and loads the pictures onto it. On failure it
// prints why and ends the program.
fashion_task fashion_open(int argc, char **argv, long epochs);

// A batch, with pixels from 0 to 1. Past the last, the numbers start over.
fashion_set fashion_batch(const fashion_set *set, int64_t number);

// Prints and returns the share of the test pictures that a model with the weights `w` gets right.
double fashion_accuracy(const fashion_task *task, te_tensor *(*logits)(te_tensor *const w[], te_tensor *images),
                        te_tensor *const w[]);

#endif
