// Trains a small convolutional network on Fashion-MNIST. The step is compiled once: it picks its own batch and learning
// rate from the optimizer's count of steps.
#include "example.h"
#include "fashion_mnist.h"

#include <math.h>

enum { NARROW = 16, WIDE = 32, FEATURES = WIDE * 7 * 7, EPOCHS = 4 };
enum { FILTERS1, BIAS1, FILTERS2, BIAS2, WEIGHTS, BIAS3, PARAMETERS };

static const double PEAK_RATE = 1e-2, ACCURACY_GOAL = 0.89;

static te_tensor *stage(te_tensor *images, te_tensor *filters, te_tensor *bias) {
    te_tensor *maps = te_conv2d(images, filters, bias, (te_sliding){.padding = {1, 1}}, 1);
    return te_relu(te_max_pool2d(maps, 2, 2, (te_sliding){}));
}

static te_tensor *logits(te_tensor *const w[], te_tensor *images) {
    te_tensor *maps = stage(stage(images, w[FILTERS1], w[BIAS1]), w[FILTERS2], w[BIAS2]);
    return te_linear(te_reshape(maps, TE_SHAPE(-1, FEATURES)), w[WEIGHTS], w[BIAS3]);
}

static te_plan *compile_step(const fashion_task *task, te_tensor *const w[], te_optimizer *adamw, te_tensor *loss_sum) {
    int64_t batches = task->training.count / FASHION_BATCH;
    te_tensor *step = te_optimizer_state(adamw, 0);
    te_record(task->ctx);
    te_tensor *rows = te_add(te_mul(te_mod(step, batches), FASHION_BATCH), te_arange(task->ctx, TE_I64, FASHION_BATCH));
    te_tensor *images = te_mul(te_take(task->training.images, rows, 0), 1 / 255.0);
    te_tensor *loss = te_mean(te_cross_entropy(logits(w, images), te_take(task->training.labels, rows, 0)), TE_ALL);
    te_assign(loss_sum, te_add(loss_sum, loss));
    te_minimize(adamw, loss, te_mul(PEAK_RATE, te_sub(1, te_div(step, (double)task->epochs * (double)batches))));
    return te_compile(task->ctx);
}

int main(int argc, char **argv) {
    fashion_task task = fashion_open(argc, argv, EPOCHS);
    te_context *ctx = task.ctx;
    te_tensor *w[PARAMETERS] = {
        te_div(te_normal(ctx, TE_F32, TE_SHAPE(NARROW, 1, 3, 3), 1), 3),
        te_zeros(ctx, TE_F32, TE_SHAPE(NARROW)),
        te_div(te_normal(ctx, TE_F32, TE_SHAPE(WIDE, NARROW, 3, 3), 2), 3 * sqrt(NARROW)),
        te_zeros(ctx, TE_F32, TE_SHAPE(WIDE)),
        te_div(te_normal(ctx, TE_F32, TE_SHAPE(FEATURES, FASHION_CLASSES), 3), sqrt(FEATURES)),
        te_zeros(ctx, TE_F32, TE_SHAPE(FASHION_CLASSES)),
    };
    check(te_eval_many(PARAMETERS, w));
    te_tensor *loss_sum = te_zeros(ctx, TE_F32, TE_SCALAR);
    te_optimizer *adamw = te_optimizer_new(te_optimizer_defaults(TE_ADAMW), PARAMETERS, w);
    te_plan *step = adamw ? compile_step(&task, w, adamw, loss_sum) : nullptr;
    if (!step) fail();

    int64_t batches = task.training.count / FASHION_BATCH;
    for (long epoch = 1; epoch <= task.epochs; epoch++) {
        double start = now();
        check(te_assign(loss_sum, 0));
        for (int64_t batch = 0; batch < batches; batch++) check(te_run(step));
        double loss = te_item(loss_sum) / (double)batches;
        printf("epoch %ld of %ld: loss %.4f, %.2f s\n", epoch, task.epochs, loss, now() - start);
        fflush(stdout);
    }

    double accuracy = fashion_accuracy(&task, logits, w);
    te_plan_free(step);
    te_optimizer_free(adamw);
    te_close(ctx);
    return accuracy >= ACCURACY_GOAL ? EXIT_SUCCESS : EXIT_FAILURE;
}
