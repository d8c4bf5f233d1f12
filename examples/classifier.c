// Trains a 784-256-10 classifier on Fashion-MNIST with AdamW. Each step is one record, planned as a whole.
#include "example.h"
#include "fashion_mnist.h"

#include <math.h>

enum { HIDDEN = 256, EPOCHS = 5 };
enum { W1, B1, W2, B2, PARAMETERS };

static const double PEAK_RATE = 3e-3, ACCURACY_GOAL = 0.85;

typedef struct {
    te_tensor *w[PARAMETERS];
    te_tensor *loss_sum; // kept on the device, so that no step waits for it
    te_optimizer *adamw;
} model;

static model new_model(te_context *ctx) {
    model net = {{te_div(te_normal(ctx, TE_F32, TE_SHAPE(FASHION_PIXELS, HIDDEN), 1), sqrt(FASHION_PIXELS)),
                  te_zeros(ctx, TE_F32, TE_SHAPE(HIDDEN)),
                  te_div(te_normal(ctx, TE_F32, TE_SHAPE(HIDDEN, FASHION_CLASSES), 2), sqrt(HIDDEN)),
                  te_zeros(ctx, TE_F32, TE_SHAPE(FASHION_CLASSES))},
                 .loss_sum = te_zeros(ctx, TE_F32, TE_SCALAR)};
    check(te_eval_many(PARAMETERS, net.w));
    net.adamw = te_optimizer_new(te_optimizer_defaults(TE_ADAMW), PARAMETERS, net.w);
    if (!net.adamw) fail();
    return net;
}

static te_tensor *logits(te_tensor *const w[], te_tensor *images) {
    te_tensor *x = te_reshape(images, TE_SHAPE(-1, FASHION_PIXELS));
    return te_linear(te_relu(te_linear(x, w[W1], w[B1])), w[W2], w[B2]);
}

// Shows the step's plan on `plan`, unless that is NULL.
static void train_step(const fashion_task *task, const model *net, int64_t step, double rate, FILE *plan) {
    te_record(task->ctx);
    fashion_set batch = fashion_batch(&task->training, step);
    te_tensor *loss = te_mean(te_cross_entropy(logits(net->w, batch.images), batch.labels), TE_ALL);
    te_assign(net->loss_sum, te_add(net->loss_sum, loss));
    te_minimize(net->adamw, loss, rate);
    if (plan) check(te_dump_record(task->ctx, plan, TE_DUMP_PLAN));
    check(te_commit(task->ctx));
}

// The learning rate falls in a straight line to 0.
static void train(const fashion_task *task, const model *net) {
    int64_t batches = task->training.count / FASHION_BATCH, step = 0;
    for (long epoch = 1; epoch <= task->epochs; epoch++) {
        double start = now();
        check(te_assign(net->loss_sum, 0));
        for (; step < epoch * batches; step++)
            train_step(task, net, step, PEAK_RATE * (1 - (double)step / (double)task->epochs / (double)batches),
                       nullptr);
        double loss = te_item(net->loss_sum) / (double)batches;
        printf("epoch %ld of %ld: loss %.4f, %.2f s\n", epoch, task->epochs, loss, now() - start);
        fflush(stdout);
    }
}

// Times steps of a model of its own. The first few compile kernels, and do not count.
static double time_steps(const fashion_task *task, bool fused) {
    enum { WARM_UP = 10, TIMED = 100 };
    check(te_set(task->ctx, TE_OPT_FUSION, fused));
    model net = new_model(task->ctx);
    for (int i = 1; i <= WARM_UP; i++) train_step(task, &net, i, PEAK_RATE, fused && i == WARM_UP ? stdout : nullptr);
    check(te_sync(task->ctx));
    int64_t launches = te_stat(task->ctx, TE_STAT_LAUNCHES);
    double start = now();
    for (int i = 0; i < TIMED; i++) train_step(task, &net, i, PEAK_RATE, nullptr);
    check(te_sync(task->ctx));
    double seconds = (now() - start) / TIMED;
    launches = (te_stat(task->ctx, TE_STAT_LAUNCHES) - launches) / TIMED;
    printf("%s: %.3f ms and %d launches a step\n", fused ? "\nfused" : "eager", seconds * 1e3, (int)launches);
    te_optimizer_free(net.adamw);
    check(te_set(task->ctx, TE_OPT_FUSION, 1));
    return seconds;
}

int main(int argc, char **argv) {
    fashion_task task = fashion_open(argc, argv, EPOCHS);
    model net = new_model(task.ctx);
    train(&task, &net);

    puts("\nThe plan of one step:");
    double fused = time_steps(&task, true), eager = time_steps(&task, false);
    printf("fused is %.1f times as fast\n\n", eager / fused);

    double accuracy = fashion_accuracy(&task, logits, net.w);
    te_optimizer_free(net.adamw);
    te_close(task.ctx);
    return accuracy >= ACCURACY_GOAL ? EXIT_SUCCESS : EXIT_FAILURE;
}
