#include "ceiling.h"

#include "problem.h"
#include "timing.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

enum {
    STREAM_FLOATS = 32 << 20, // the footprint of a workload that reads and writes 4096 x 4096 floats
    GPU_FLOATS = 64 << 20,
    CHUNK = 1024,
    CHAINS = 12, // enough to keep two FMA units of latency 6 busy
    FMA_ROUNDS = 1 << 16
};

// A kernel works on `count` floats at `data`, and returns a value that depends on its work.
typedef float (*kernel)(float *data, size_t count);

typedef struct {
    int lanes;
    kernel read, copy, stream, update, fma;
} kernel_set;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and attributes
#define DEFINE_COPY(name, vector, TARGET, STORE)                                                                       \
    TARGET static float name(float *data, size_t count) {                                                              \
        size_t half = count * sizeof(float) / sizeof(vector) / 2;                                                      \
        for (size_t i = 0; i < half; i++) STORE((float *)((vector *)data + half + i), ((vector *)data)[i] + 1.0F);     \
        return data[0];                                                                                                \
    }

#define PLAIN_STORE(address, value) (*(typeof(value) *)(address) = (value))

#define DEFINE_KERNELS(set, lanes, TARGET, STREAMING_STORE)                                                            \
    typedef float set##_vector __attribute__((vector_size((lanes) * sizeof(float)), may_alias));                       \
    DEFINE_COPY(set##_copy, set##_vector, TARGET, PLAIN_STORE)                                                         \
    DEFINE_COPY(set##_stream, set##_vector, TARGET, STREAMING_STORE)                                                   \
    TARGET static float set##_read(float *data, size_t count) {                                                        \
        const set##_vector *v = (set##_vector *)data;                                                                  \
        size_t quarter = count / (lanes) / 4;                                                                          \
        set##_vector sum = {};                                                                                         \
        for (size_t i = 0; i < quarter; i++)                                                                           \
            sum += (v[i] + v[quarter + i]) + (v[2 * quarter + i] + v[3 * quarter + i]);                                \
        return sum[0] + sum[(lanes) - 1];                                                                              \
    }                                                                                                                  \
    TARGET static float set##_update(float *data, size_t count) {                                                      \
        for (size_t i = 0; i < count / (lanes); i++) ((set##_vector *)data)[i] += 1.0F;                                \
        return data[0];                                                                                                \
    }                                                                                                                  \
    TARGET static float set##_fma(float *data, size_t count) {                                                         \
        (void)count;                                                                                                   \
        set##_vector chain[CHAINS], sum = {};                                                                          \
        memcpy(chain, data, sizeof chain);                                                                             \
        for (int round = 0; round < FMA_ROUNDS; round++) {                                                             \
            _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) chain[i] = chain[i] * 0.5F + 1.0F;               \
        }                                                                                                              \
        for (int i = 0; i < CHAINS; i++) sum += chain[i];                                                              \
        return sum[0] + sum[(lanes) - 1];                                                                              \
    }                                                                                                                  \
    static const kernel_set set = {lanes, set##_read, set##_copy, set##_stream, set##_update, set##_fma};

#ifdef __x86_64__
DEFINE_KERNELS(avx512, 16, __attribute__((target("avx512f"))), _mm512_stream_ps)
DEFINE_KERNELS(avx2, 8, __attribute__((target("avx2,fma"))), _mm256_stream_ps)
DEFINE_KERNELS(baseline, 4, , _mm_stream_ps)
#else
DEFINE_KERNELS(baseline, 4, , PLAIN_STORE)
#endif
// NOLINTEND(bugprone-macro-parentheses)

static const kernel_set *widest_kernels() {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) return &avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return &avx2;
#endif
    return &baseline;
}

static kernel timed_kernel;
static float *stream_data;

static size_t floats_per_thread() { return STREAM_FLOATS / (size_t)omp_get_max_threads() / CHUNK * CHUNK; }

static const char *run_kernel(int64_t steps) {
    size_t count = floats_per_thread();
    for (int64_t i = 0; i < steps; i++) {
#pragma omp parallel
        {
            volatile float result = timed_kernel(stream_data + count * (size_t)omp_get_thread_num(), count);
            (void)result;
        }
    }
    return nullptr;
}

static double calls_per_second(kernel chosen, double seconds) {
    timed_kernel = chosen;
    return omp_get_max_threads() / bench_time(run_kernel, BENCH_CPU_WARM_UP, seconds).best;
}

static float clear(float *data, size_t count) {
    memset(data, 0, count * sizeof(float));
    return 0;
}

void bench_measure_cpu_ceiling(bench_ceilings *ceilings, bench_bound bound, double seconds) {
    const kernel_set *set = widest_kernels();
    if (!stream_data) {
        stream_data = bench_alloc(STREAM_FLOATS * sizeof(float));
        timed_kernel = clear;
        run_kernel(1);
    }
    double bytes = (double)floats_per_thread() * sizeof(float);
    if (bound == BENCH_READ) ceilings->read = bytes * calls_per_second(set->read, seconds);
    if (bound == BENCH_COPY)
        ceilings->copy = bytes * fmax(calls_per_second(set->copy, seconds), calls_per_second(set->stream, seconds));
    if (bound == BENCH_UPDATE) ceilings->update = 2 * bytes * calls_per_second(set->update, seconds);
    if (bound == BENCH_FMA)
        ceilings->flops = 2.0 * set->lanes * CHAINS * FMA_ROUNDS * calls_per_second(set->fma, seconds);
}

bench_ceilings bench_cpu_ceilings(double seconds) {
    bench_ceilings ceilings = {};
    for (bench_bound bound = BENCH_READ; bound <= BENCH_FMA; bound++)
        bench_measure_cpu_ceiling(&ceilings, bound, seconds);
    return ceilings;
}

static te_tensor *copy_source, *copy_target;

// Negates, so that no planner can turn the copy into an alias.
static const char *run_copy(int64_t steps) {
    te_context *ctx = te_context_of(copy_source);
    te_status status = TE_OK;
    for (int64_t i = 0; i < steps && status == TE_OK; i++) {
        te_scope_begin(ctx);
        status = te_assign(copy_target, te_neg(copy_source));
        te_scope_end(ctx);
    }
    return status == TE_OK && te_sync(ctx) == TE_OK ? nullptr : te_last_error();
}

const char *bench_gpu_ceilings(te_context *ctx, double warm_up, double seconds, bench_ceilings *ceilings) {
    float *zeros = bench_alloc(GPU_FLOATS * sizeof(float));
    clear(zeros, GPU_FLOATS);
    te_scope_begin(ctx);
    copy_source = te_from_host(ctx, TE_F32, TE_SHAPE(GPU_FLOATS), zeros);
    copy_target = te_from_host(ctx, TE_F32, TE_SHAPE(GPU_FLOATS), zeros);
    free(zeros);
    const char *failure = te_check(copy_source) == TE_OK ? run_copy(1) : te_last_error();
    bench_timing timing = failure ? (bench_timing){failure, NAN, NAN} : bench_time(run_copy, warm_up, seconds);
    te_scope_end(ctx);
    double rate = 2.0 * GPU_FLOATS * sizeof(float) / timing.best;
    *ceilings = (bench_ceilings){.read = rate, .copy = rate, .update = rate};
    return timing.failure;
}

static bool crosses_to_host(const bench_problem *p) {
    for (int input = 0; input < p->input_count; input++)
        if (p->inputs[input].on_host) return true;
    return false;
}

double bench_least_time(const bench_ceilings *ceilings, const bench_problem *p, bench_bound *bound) {
    double bytes = p->bytes_read + p->bytes_written;
    bool reads = p->bytes_written < bytes / 10, updates = p->outputs[0].input >= 0;
    double memory_time = bytes / (reads ? ceilings->read : updates ? ceilings->update : ceilings->copy);
    if (p->classes & BENCH_CACHE || crosses_to_host(p)) memory_time = NAN;

    double lane_cost = p->outputs[0].type == TE_F64 ? 2 : 1;
    double compute_time = ceilings->flops > 0 ? p->flops * lane_cost / ceilings->flops : 0;
    if (compute_time > 0 && !(memory_time > compute_time)) {
        *bound = BENCH_FMA;
        return compute_time;
    }
    // With no FMA peak to compare, a contraction that does this much per byte is not bound by memory.
    if (ceilings->flops == 0 && p->flops > 16 * bytes) memory_time = NAN;
    *bound = isnan(memory_time) ? BENCH_UNBOUND : reads ? BENCH_READ : updates ? BENCH_UPDATE : BENCH_COPY;
    return memory_time;
}
