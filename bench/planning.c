// How the cost of a step grows with its nodes: that of all its work in a new process, and that of te_compile, which
// plans and binds.
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <tensorexpr/tensorexpr.h>
#include <time.h>
#include <unistd.h>

enum { FEWEST = 100, MOST = 100000, ROUNDS = 3, WIDTH = 8 };

// Each records `count` statements on tensors[0], a matrix of that many rows, or on the `count` vectors after it.
typedef void step(te_tensor *const tensors[], int count);

static void chain(te_tensor *const tensors[], int count) {
    te_tensor *y = tensors[1];
    for (int i = 0; i < count; i++) y = te_add(y, 1);
    te_assign(tensors[1], y);
}

static void layers(te_tensor *const tensors[], int count) {
    te_tensor *w = te_slice(tensors[0], 0, 0, WIDTH), *y = w, *gradient = nullptr;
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

typedef enum { WHOLE_TIME, WHOLE_MEMORY, FIRST_COMPILE, LATER_COMPILE, FIGURES } figure;

static te_tensor *operands[MOST + 1];

static double milliseconds() {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

static double peak_mebibytes() {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss / 1024;
}

static void make_operands(te_context *ctx, int count) {
    static const float zeros[MOST * WIDTH];
    for (int i = 0; i <= count; i++)
        operands[i] = te_from_host(ctx, TE_F32, i ? TE_SHAPE(WIDTH) : TE_SHAPE(count, WIDTH), zeros);
}

static void measure_whole(te_context *ctx, step *record, int count, double best[FIGURES]) {
    double memory = peak_mebibytes(), start = milliseconds();
    make_operands(ctx, count);
    check(te_record(ctx));
    record(operands, count);
    check(te_commit(ctx));
    te_close(ctx);
    best[WHOLE_TIME] = fmin(best[WHOLE_TIME], milliseconds() - start);
    best[WHOLE_MEMORY] = fmin(best[WHOLE_MEMORY], peak_mebibytes() - memory);
}

static double time_to_compile(te_context *ctx, step *record, int count) {
    check(te_record(ctx));
    record(operands, count);
    double start = milliseconds();
    te_plan *plan = te_compile(ctx);
    double end = milliseconds();
    check(plan ? TE_OK : TE_ERR_STATE);
    te_plan_free(plan);
    return end - start;
}

// A step of another length loads the kernels before.
static void measure_compiling(te_context *ctx, step *record, int count, double best[FIGURES]) {
    make_operands(ctx, count);
    time_to_compile(ctx, record, count - 1);
    for (int run = 0; run < 3; run++) {
        figure which = run ? LATER_COMPILE : FIRST_COMPILE;
        best[which] = fmin(best[which], time_to_compile(ctx, record, count));
    }
    te_close(ctx);
}

// Each round has processes of its own, which share `best`.
static void measure(step *record, int count, double best[FIGURES]) {
    for (int k = 0; k < FIGURES; k++) best[k] = INFINITY;
    for (int turn = 0; turn < 2 * ROUNDS; turn++) {
        pid_t child = fork();
        if (child == 0) {
            te_context *ctx = te_open("cpu");
            check(ctx ? te_set(ctx, TE_OPT_THREADS, 1) : TE_ERR_DEVICE);
            (turn % 2 ? measure_compiling : measure_whole)(ctx, record, count, best);
            _exit(EXIT_SUCCESS);
        }
        int status = 0;
        if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0) exit(EXIT_FAILURE);
    }
}

static void report(const char *name, step *record, double now[FIGURES]) {
    double before[FIGURES] = {};
    for (int count = FEWEST; count <= MOST; count *= 10) {
        measure(record, count, now);
        printf("%-12s %10d", name, count);
        for (int k = 0; k < FIGURES; k++) {
            printf(" %12.3f", now[k]);
            if (before[k] > 0)
                printf(" %7.1f", now[k] / before[k]);
            else
                printf(" %7s", "");
            before[k] = now[k];
        }
        printf("\n");
    }
}

int main() {
    double *shared = mmap(nullptr, FIGURES * sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED || setvbuf(stdout, nullptr, _IOLBF, 0) != 0) return EXIT_FAILURE;
    static const char *const titles[FIGURES] = {"whole, ms", "whole, MiB", "first, ms", "later, ms"};
    printf("%-12s %10s", "step", "statements");
    for (int k = 0; k < FIGURES; k++) printf(" %12s %7s", titles[k], "growth");
    printf("\n");
    report("chain", chain, shared);
    report("layers", layers, shared);
    report("row writes", row_writes, shared);
    report("parameters", parameters, shared);
    return 0;
}
