// Trains the model of classifier.c twice, with AdamW's moments in f32 and in int8, and compares the accuracies.
#include "example.h"
#include "fashion_mnist.h"

#include <math.h>

enum { HIDDEN = 256, EPOCHS = 5 };
enum { W1, B1, W2, B2, PARAMETERS };

static const double PEAK_RATE = 3e-3, MOST_ACCURACY_LOST = 0.01;

static te_tensor *logits(te_tensor *const w[], te_tensor *images) {
    te_tensor *x = te_reshape(images, TE_SHAPE(-1, FASHION_PIXELS));
    return te_linear(te_relu(te_linear(x, w[W1], w[B1])), w[W2], w[B2]);
}

static double trained_accuracy(const fashion_task *task, bool int8_moments) {
    te_context *ctx = task->ctx;
    te_tensor *w[] = {te_div(te_normal(ctx, TE_F32, TE_SHAPE(FASHION_PIXELS, HIDDEN), 1), sqrt(FASHION_PIXELS)),
                      te_zeros(ctx, TE_F32, TE_SHAPE(HIDDEN)),
                      te_div(te_normal(ctx, TE_F32, TE_SHAPE(HIDDEN, FASHION_CLASSES), 2), sqrt(HIDDEN)),
                      te_zeros(ctx, TE_F32, TE_SHAPE(FASHION_CLASSES))};
    check(te_eval_many(PARAMETERS, w));
    te_optimizer_options options = te_optimizer_defaults(TE_ADAMW);
    options.int8_moments = int8_moments;
    int64_t bytes = te_stat(ctx, TE_STAT_BYTES_LIVE);
    te_optimizer *adamw = te_optimizer_new(options, PARAMETERS, w);
    if (!adamw) fail();
    printf("%s moments: %d bytes, ", int8_moments ? "int8" : "f32", (int)(te_stat(ctx, TE_STAT_BYTES_LIVE) - bytes));

    int64_t steps = task->epochs * (task->training.count / FASHION_BATCH);
    for (int64_t step = 0; step < steps; step++) {
        te_record(ctx);
        fashion_set batch = fashion_batch(&task->training, step);
        te_tensor *loss = te_mean(te_cross_entropy(logits(w, batch.images), batch.labels), TE_ALL);
        te_minimize(adamw, loss, PEAK_RATE * (1 - (double)step / (double)steps));
        check(te_commit(ctx));
    }
    te_optimizer_free(adamw);
    return fashion_accuracy(task, logits, w);
}

int main(int argc, char **argv) {
    fashion_task task = fashion_open(argc, argv, EPOCHS);
    double wide = trained_accuracy(&task, false), narrow = trained_accuracy(&task, true);
    te_close(task.ctx);
    return narrow >= wide - MOST_ACCURACY_LOST ? EXIT_SUCCESS : EXIT_FAILURE;
}
