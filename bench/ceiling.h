// What the hardware can do at best, measured in this run.
#ifndef BENCH_CEILING_H
#define BENCH_CEILING_H

#include "workload.h"

// Bytes read plus bytes written, and f32 operations, per second. 0 is unknown.
typedef struct {
    double read, copy, update;
    double flops;
} bench_ceilings;

typedef enum { BENCH_UNBOUND, BENCH_READ, BENCH_COPY, BENCH_UPDATE, BENCH_FMA } bench_bound;

// Plain loops at the widest vectors that the processor has, on OpenMP's threads: all of them, or one anew.
bench_ceilings bench_cpu_ceilings(double seconds);
void bench_measure_cpu_ceiling(bench_ceilings *ceilings, bench_bound bound, double seconds);

// The best rate of a large copy on the device of `ctx`. Returns NULL, or what went wrong.
const char *bench_gpu_ceilings(te_context *ctx, double warm_up, double seconds, bench_ceilings *ceilings);

// The least time that the ceilings allow for a step, or NaN where they say nothing. `bound` is the one that binds.
double bench_least_time(const bench_ceilings *ceilings, const bench_problem *p, bench_bound *bound);

#endif
