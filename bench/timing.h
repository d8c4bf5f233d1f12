// Timing steps in batches, so that neither the clock nor a wait for the device counts for much.
#ifndef BENCH_TIMING_H
#define BENCH_TIMING_H

#include <stdint.h>

typedef struct {
    const char *failure;
    double median, best; // seconds per step
} bench_timing;

// Calls `run` for `warm_up` seconds, then times it for about `seconds`.
bench_timing bench_time(const char *(*run)(int64_t steps), double warm_up, double seconds);

#endif
