// What a workload is. To add one, write its three functions and a table row in a file under workloads/, and give the
// peers its formula in peers/formulas.py.
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include <tensorexpr/tensorexpr.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { BENCH_MAX_ARRAYS = 1024, BENCH_MAX_SAMPLES = 2 * BENCH_MAX_ARRAYS, BENCH_MAX_SIZES = 6, BENCH_MAX_DIMS = 6 };

// Where a size belongs: in a CPU's caches, beyond them, on a large GPU, or beyond even a server's caches.
enum { BENCH_CACHE = 1, BENCH_MEMORY = 2, BENCH_GPU = 4, BENCH_SERVER = 8 };

typedef struct {
    unsigned classes;
    int64_t n[BENCH_MAX_DIMS]; // the workload gives them their meaning; a 0 ends the list
} bench_size;

// An array of pseudo-random values on [low, high).
typedef struct {
    te_dtype type;
    te_shape shape;
    double low, high;
    bool on_host; // stays a C array
} bench_input;

typedef struct {
    te_dtype type;
    int64_t count;
    int input; // the input that it overwrites, or -1
} bench_output;

// One element of an output, and the value that the first step must leave there.
typedef struct {
    int output;
    int64_t index;
    double value, tolerance;
} bench_sample;

typedef struct bench_workload bench_workload;

// A workload at one size.
typedef struct {
    const bench_workload *workload;
    unsigned classes;
    const int64_t *n;
    char name[96]; // such as softmax/4096x4096
    int input_count, output_count, sample_count;
    bench_input inputs[BENCH_MAX_ARRAYS];
    bench_output outputs[BENCH_MAX_ARRAYS];
    bench_sample samples[BENCH_MAX_SAMPLES];
    double bytes_read, bytes_written; // the least that one step must move
    double flops;                     // of its contractions
} bench_problem;

typedef struct {
    te_context *ctx;
    te_tensor *in[BENCH_MAX_ARRAYS];
    void *host[BENCH_MAX_ARRAYS]; // the inputs that are on_host
    te_optimizer *optimizer;      // a workload may make these two in its first step
    te_plan *plan;
} bench_operands;

struct bench_workload {
    const char *name;
    const char *formula; // the peers' function, if it has another name
    bool headline;

    // Names the inputs and outputs for the size p->n.
    void (*declare)(bench_problem *p);

    // A step has one of two forms, each with a reference in plain C that computes element `i` of its result from
    // bench_value. The first is an expression, which the harness evaluates.
    te_tensor *(*expression)(te_tensor *const in[]);
    double (*expected)(const bench_problem *p, int64_t i);

    // The second is statements that overwrite inputs.
    te_status (*statements)(const bench_problem *p, bench_operands *operands);
    double (*overwritten)(const bench_problem *p, int output, int64_t i);

    // Optional: a further check of this library after its first step. Returns NULL, or what is wrong.
    const char *(*verify)(const bench_problem *p, bench_operands *operands);

    bench_size sizes[BENCH_MAX_SIZES];
};

// For `declare`. bench_add_input returns the input's number, and bench_overwrite makes that input an output too.
int bench_add_input(bench_problem *p, te_dtype type, te_shape shape, double low, double high);
void bench_add_output(bench_problem *p, te_dtype type, int64_t count);
void bench_overwrite(bench_problem *p, int input);

// Element `i`, in row-major order, of an input before the first step.
double bench_value(const bench_problem *p, int input, int64_t i);

// Each table ends with a row that has no name.
extern const bench_workload bench_maps[], bench_reductions[], bench_contractions[], bench_updates[], bench_training[],
    bench_quantized[];

#ifdef __cplusplus
}
#endif

#endif
