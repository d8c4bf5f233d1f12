// How the time to plan and bind a step, which is what te_compile does, grows with its nodes.
#include <stdlib.h>
#include <tensorexpr/tensorexpr.h>
#include <time.h>

enum { FEWEST = 100, MOST = 100000, ROUNDS = 3, WIDTH = 8 };

// Each records `count` statements on tensors[0], a matrix of that many rows, or on the `count` vectors after it.
typedef void step(te_tensor *const tensors[], int count);

static void chain(te_tensor *const tensors[], int count) {
    te_tensor *y = tensors[1];
    for (int i = 0; i < count; i++) y = te_add(y, 1);
    te_assign(tensors[1], y);
}

static void layers(te_tensor *const tensors[], int count) {
    te_tensor *w = te_slice(tensors[0], 0, 0, WIDTH), *y = w, *gradient = NULL;
    for (int i = 0; i < count; i++) y = te_tanh(te_matmul(y, w));
    te_grad(te_sum(y, TE_ALL), 1, &w, &gradient);
    te_assign(w, gradient);
}

static void row_writes(te_tensor *const tensors[], int count) {
    for (int i = 1; i < count; i++)
        te_assign(te_slice(tensors[0], 0, i, i + 1), te_mul(te_slice(tensors[0], 0, i - 1, i), 2));
}

static void parameters(te_tensor *const tensors[], int count) {
    for (int i = 1; i <= count; i++) te_assign(tensors[i], te_sub(tensors[i], te_mul(0.1, te_square(tensors[i]))));
}

static void check(te_status status) {
    if (status == TE_OK) return;
    fprintf(stderr, "%s\n", te_last_error());
    exit(EXIT_FAILURE);
}

static double milliseconds(te_context *ctx, step *record, te_tensor *const tensors[], int count) {
    struct timespec start, end;
    check(te_record(ctx));
    record(tensors, count);
    clock_gettime(CLOCK_MONOTONIC, &start);
    te_plan *plan = te_compile(ctx);
    clock_gettime(CLOCK_MONOTONIC, &end);
    check(plan ? TE_OK : TE_ERR_STATE);
    te_plan_free(plan);
    return (double)(end.tv_sec - start.tv_sec) * 1e3 + (double)(end.tv_nsec - start.tv_nsec) * 1e-6;
}

// The best times of a first step, which plans, and of a later one. A step of another length loads the kernels before.
static void measure(step *record, int count, double best[2]) {
    static te_tensor *tensors[MOST + 1];
    static const float zeros[MOST * WIDTH];
    best[0] = best[1] = 1e30;
    for (int round = 0; round < ROUNDS; round++) {
        te_context *ctx = te_open("cpu");
        check(ctx ? te_set(ctx, TE_OPT_THREADS, 1) : TE_ERR_DEVICE);
        for (int i = 0; i <= count; i++)
            tensors[i] = te_from_host(ctx, TE_F32, i ? TE_SHAPE(WIDTH) : TE_SHAPE(count, WIDTH), zeros);
        milliseconds(ctx, record, tensors, count - 1);
        for (int run = 0; run < 3; run++) {
            double time = milliseconds(ctx, record, tensors, count);
            if (time < best[run > 0]) best[run > 0] = time;
        }
        te_close(ctx);
    }
}

int main(void) {
    static const struct {
        const char *name;
        step *record;
    } steps[] = {{"chain", chain}, {"layers", layers}, {"row writes", row_writes}, {"parameters", parameters}};
    printf("%-12s %10s %12s %7s %12s %7s\n", "step", "statements", "first, ms", "growth", "later, ms", "growth");
    for (size_t i = 0; i < sizeof steps / sizeof steps[0]; i++) {
        double before[2] = {0, 0}, now[2];
        for (int count = FEWEST; count <= MOST; count *= 10) {
            measure(steps[i].record, count, now);
            printf("%-12s %10d", steps[i].name, count);
            for (int k = 0; k < 2; k++) {
                if (count == FEWEST)
                    printf(" %12.3f %7s", now[k], "");
                else
                    printf(" %12.3f %7.1f", now[k], now[k] / before[k]);
                before[k] = now[k];
            }
            printf("\n");
        }
    }
    return 0;
}
