// Trains a 784-256-10 classifier on Fashion-MNIST with AdamW. Each step is one record, planned as a whole.
#include "example.h"
#include "fashion_mnist.h"

#include <getopt.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

enum { HIDDEN = 256, BATCH = 128 };
enum { W1, B1, W2, B2, PARAMETERS };

static const double PEAK_RATE = 3e-3, BETA1 = 0.9, BETA2 = 0.999, EPSILON = 1e-8, DECAY = 0.01;
static const double ACCURACY_GOAL = 0.85;

typedef struct {
    te_context *ctx;
    te_tensor *w[PARAMETERS], *m[PARAMETERS], *v[PARAMETERS]; // weights, and AdamW's moments of their gradients
    te_tensor *loss_sum;                                      // kept on the device, so that no step waits for it
    int64_t steps;
} model;

static model new_model(te_context *ctx) {
    const te_shape shapes[] = {TE_SHAPE(FASHION_PIXELS, HIDDEN), TE_SHAPE(HIDDEN), TE_SHAPE(HIDDEN, FASHION_CLASSES),
                               TE_SHAPE(FASHION_CLASSES)};
    model net = {.ctx = ctx, .loss_sum = te_zeros(ctx, TE_F32, TE_SCALAR)};
    for (int i = 0; i < PARAMETERS; i++) {
        net.w[i] = te_zeros(ctx, TE_F32, shapes[i]);
        net.m[i] = te_zeros(ctx, TE_F32, shapes[i]);
        net.v[i] = te_zeros(ctx, TE_F32, shapes[i]);
        if (shapes[i].rank == 2)
            check(te_assign(net.w[i], te_div(te_normal(ctx, TE_F32, shapes[i], i), sqrt((double)shapes[i].dim[0]))));
    }
    return net;
}

static te_tensor *hidden_layer(const model *net, te_tensor *x) {
    return te_relu(te_add(te_matmul(x, net->w[W1]), net->w[B1]));
}

static te_tensor *output_layer(const model *net, te_tensor *hidden) {
    return te_add(te_matmul(hidden, net->w[W2]), net->w[B2]);
}

// Returns the mean cross-entropy, and its gradients in `g`.
static te_tensor *loss_and_gradients(const model *net, te_tensor *x, te_tensor *labels, te_tensor *g[]) {
    te_tensor *hidden = hidden_layer(net, x);
    te_tensor *log_p = te_log_softmax(output_layer(net, hidden), -1);
    te_tensor *target = te_one_hot(labels, FASHION_CLASSES, TE_F32);

    te_tensor *d_logits = te_div(te_sub(te_exp(log_p), target), BATCH);
    te_tensor *d_hidden = te_where(te_gt(hidden, 0), te_matmul(d_logits, te_transpose(net->w[W2])), 0);
    g[W2] = te_matmul(te_transpose(hidden), d_logits);
    g[B2] = te_sum(d_logits, TE_AXES(0));
    g[W1] = te_matmul(te_transpose(x), d_hidden);
    g[B1] = te_sum(d_hidden, TE_AXES(0));
    return te_div(te_sum(te_mul(target, log_p), TE_ALL), -BATCH);
}

static void adamw(const model *net, te_tensor *const g[], double rate) {
    double t = (double)net->steps + 1, step_size = rate / (1 - pow(BETA1, t)), unbias = 1 / (1 - pow(BETA2, t));
    for (int i = 0; i < PARAMETERS; i++) {
        te_tensor *w = net->w[i], *m = net->m[i], *v = net->v[i];
        te_assign(m, te_add(te_mul(BETA1, m), te_mul(1 - BETA1, g[i])));
        te_assign(v, te_add(te_mul(BETA2, v), te_mul(1 - BETA2, te_square(g[i]))));
        te_tensor *change = te_div(te_mul(step_size, m), te_add(te_sqrt(te_mul(v, unbias)), EPSILON));
        te_assign(w, te_sub(te_mul(1 - rate * DECAY, w), change));
    }
}

// One step on the next batch. Its plan is shown on `plan`, unless that is NULL.
static void train_step(model *net, const fashion_set *data, double rate, FILE *plan) {
    int64_t first = net->steps % (data->count / BATCH) * BATCH;
    te_tensor *g[PARAMETERS];
    te_record(net->ctx);
    te_tensor *x = te_mul(te_slice(data->images, 0, first, first + BATCH), 1 / 255.0);
    te_tensor *loss = loss_and_gradients(net, x, te_slice(data->labels, 0, first, first + BATCH), g);
    te_assign(net->loss_sum, te_add(net->loss_sum, loss));
    adamw(net, g, rate);
    if (plan) check(te_dump_record(net->ctx, plan, TE_DUMP_PLAN));
    check(te_commit(net->ctx));
    net->steps++;
}

static double accuracy(const model *net, const fashion_set *data) {
    te_scope_begin(net->ctx);
    te_tensor *logits = output_layer(net, hidden_layer(net, te_mul(data->images, 1 / 255.0)));
    te_tensor *share = te_mean(te_eq(te_argmax(logits, -1), data->labels), TE_ALL);
    check(te_eval(share));
    double value = te_item(share);
    te_scope_end(net->ctx);
    return value;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

// The learning rate falls in a straight line to 0.
static void train(model *net, const fashion_set *data, long epochs) {
    int64_t batches = data->count / BATCH;
    for (long epoch = 1; epoch <= epochs; epoch++) {
        double start = now();
        check(te_assign(net->loss_sum, 0));
        for (int64_t batch = 0; batch < batches; batch++)
            train_step(net, data, PEAK_RATE * (1 - (double)net->steps / ((double)epochs * (double)batches)), NULL);
        double loss = te_item(net->loss_sum) / (double)batches;
        printf("epoch %ld of %ld: loss %.4f, %.2f s\n", epoch, epochs, loss, now() - start);
        fflush(stdout);
    }
}

// Times steps of a model of its own. The first few compile kernels, and do not count.
static double time_steps(te_context *ctx, const fashion_set *data, bool fused, FILE *plan) {
    enum { WARM_UP = 10, TIMED = 100 };
    check(te_set(ctx, TE_OPT_FUSION, fused));
    te_scope_begin(ctx);
    model net = new_model(ctx);
    for (int i = 1; i <= WARM_UP; i++) train_step(&net, data, PEAK_RATE, i == WARM_UP ? plan : NULL);
    check(te_sync(ctx));
    int64_t launches = te_stat(ctx, TE_STAT_LAUNCHES);
    double start = now();
    for (int i = 0; i < TIMED; i++) train_step(&net, data, PEAK_RATE, NULL);
    check(te_sync(ctx));
    double seconds = (now() - start) / TIMED;
    launches = (te_stat(ctx, TE_STAT_LAUNCHES) - launches) / TIMED;
    printf("%s%s: %.3f ms and %d launches a step\n", plan ? "\n" : "", fused ? "fused" : "eager", seconds * 1e3,
           (int)launches);
    te_scope_end(ctx);
    check(te_set(ctx, TE_OPT_FUSION, 1));
    return seconds;
}

// A real GPU if there is one, else the CPU, which is faster than a software driver for Vulkan.
static te_context *open_best_device(void) {
    te_context *gpu = te_open("vulkan");
    if (gpu && !strstr(te_describe(gpu), "software")) return gpu;
    if (gpu) te_close(gpu);
    return open_device("cpu");
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"device", 1, 0, 'v'}, {"data", 1, 0, 'd'}, {"epochs", 1, 0, 'e'}, {0}};
    const char *device = getenv("TE_DEVICE"), *folder = FASHION_MNIST_FOLDER;
    long epochs = 5;
    int option;
    while ((option = getopt_long(argc, argv, "", options, NULL)) != -1 && option != '?') {
        if (option == 'v') device = optarg;
        if (option == 'd') folder = optarg;
        if (option == 'e') epochs = strtol(optarg, NULL, 10);
    }
    if (option == '?' || optind < argc || epochs < 1) {
        fputs("usage: classifier [--device cpu|vulkan|vulkan:NAME] [--data FOLDER] [--epochs N]\n", stderr);
        return 2;
    }

    te_context *ctx = device ? open_device(device) : open_best_device();
    printf("%s\n\n", te_describe(ctx));
    fashion_set training = fashion_load(ctx, folder, "train"), test = fashion_load(ctx, folder, "t10k");
    if (training.count < BATCH) {
        fprintf(stderr, "%s: fewer pictures than one batch\n", folder);
        return EXIT_FAILURE;
    }
    model net = new_model(ctx);
    train(&net, &training, epochs);

    puts("\nThe plan of one step:");
    double fused = time_steps(ctx, &training, true, stdout), eager = time_steps(ctx, &training, false, NULL);
    printf("fused is %.1f times as fast\n\n", eager / fused);

    double share = accuracy(&net, &test);
    printf("test accuracy %.1f%%\n", 100 * share);
    te_close(ctx);
    return share >= ACCURACY_GOAL ? EXIT_SUCCESS : EXIT_FAILURE;
}
