// Trains a linear classifier whose weights are -1, 0 or 1, times one scale for each class, on Fashion-MNIST. The test
// pictures are then classified from the packed codes, at 2 bits a weight.
#include "example.h"
#include "fashion_mnist.h"

enum { EPOCHS = 5 };
enum { WEIGHTS, BIAS, PARAMETERS };

static const double PEAK_RATE = 3e-3, MEAN_PIXEL = 0.286, ACCURACY_GOAL = 0.8;

static te_tensor *features(te_tensor *images) {
    return te_sub(te_reshape(images, TE_SHAPE(-1, FASHION_PIXELS)), MEAN_PIXEL);
}

// The straight-through estimator: the value is the quantized one, and the gradient goes to `w` unchanged.
static te_tensor *straight_through(te_tensor *w) {
    return te_add(te_dequantize(te_quantize(w, TE_TERNARY, TE_PER_ROW)), te_sub(w, te_detach(w)));
}

static void train(const fashion_task *task, te_tensor *const w[]) {
    te_optimizer *adamw = te_optimizer_new(te_optimizer_defaults(TE_ADAMW), PARAMETERS, w);
    if (!adamw) fail();
    int64_t steps = task->epochs * (task->training.count / FASHION_BATCH);
    for (int64_t step = 0; step < steps; step++) {
        te_record(task->ctx);
        fashion_set batch = fashion_batch(&task->training, step);
        te_tensor *logits = te_linear(features(batch.images), te_transpose(straight_through(w[WEIGHTS])), w[BIAS]);
        te_tensor *loss = te_mean(te_cross_entropy(logits, batch.labels), TE_ALL);
        te_minimize(adamw, loss, PEAK_RATE * (1 - (double)step / (double)steps));
        check(te_commit(task->ctx));
    }
    te_optimizer_free(adamw);
}

enum { CODES, SCALES, TRAINED_BIAS };

static te_tensor *packed_logits(te_tensor *const w[], te_tensor *images) {
    te_quantized weights = {TE_TERNARY, TE_PER_ROW, FASHION_PIXELS, w[CODES], w[SCALES], nullptr};
    return te_add(te_quantized_matmul_transposed(features(images), weights), w[TRAINED_BIAS]);
}

int main(int argc, char **argv) {
    fashion_task task = fashion_open(argc, argv, EPOCHS);
    te_tensor *w[] = {te_zeros(task.ctx, TE_F32, TE_SHAPE(FASHION_CLASSES, FASHION_PIXELS)),
                      te_zeros(task.ctx, TE_F32, TE_SHAPE(FASHION_CLASSES))};
    train(&task, w);

    te_quantized packed = te_quantize(w[WEIGHTS], TE_TERNARY, TE_PER_ROW);
    check(te_quantized_eval(packed));
    printf("%d weights in %d bytes, %.0f%% of them 0\n", FASHION_CLASSES * FASHION_PIXELS,
           (int)(te_dim(packed.codes, 0) * te_dim(packed.codes, 1)) * (int)sizeof(int32_t),
           100 * te_item(te_mean(te_eq(te_unpack(packed), 0), TE_ALL)));
    double accuracy = fashion_accuracy(&task, packed_logits, (te_tensor *[]){packed.codes, packed.scales, w[BIAS]});
    te_close(task.ctx);
    return accuracy >= ACCURACY_GOAL ? EXIT_SUCCESS : EXIT_FAILURE;
}
