// Timing steps in batches, so that neither the clock nor a wait for the device counts for much.
#ifndef BENCH_TIMING_H
#define BENCH_TIMING_H

#include <stddef.h>
#include <stdint.h>

// Outlasts the spinning of the threads that ran before.
constexpr double BENCH_CPU_WARM_UP = 0.02;

typedef struct {
    const char *failure;
    double median, best; // seconds per step
} bench_timing;

// Sorts the values.
double bench_median(double values[], size_t count);

// Calls `run` for `warm_up` seconds, then times it for about `seconds`.
bench_timing bench_time(const char *(*run)(int64_t steps), double warm_up, double seconds);

#endif
