// The Fashion-MNIST data set: 28 x 28 grey pictures of clothes, in ten classes.
#ifndef FASHION_MNIST_H
#define FASHION_MNIST_H

#include <tensorexpr/tensorexpr.h>

// Where Debian's package dataset-fashion-mnist puts the four .gz files.
#define FASHION_MNIST_FOLDER "/usr/share/datasets/fashion-mnist"

enum { FASHION_SIDE = 28, FASHION_PIXELS = FASHION_SIDE * FASHION_SIDE, FASHION_CLASSES = 10 };

typedef struct {
    te_tensor *images; // u8[count, 784]
    te_tensor *labels; // u8[count]
    int64_t count;
} fashion_set;

// `part` is "train" or "t10k". On failure it prints why and ends the program.
fashion_set fashion_load(te_context *ctx, const char *folder, const char *part);

#endif
