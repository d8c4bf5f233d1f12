#include "timing.h"

#include "subject.h"

#include <math.h>
#include <stdlib.h>

enum { MIN_BATCHES = 3, MAX_BATCHES = 9 };

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double bench_median(double values[], size_t count) {
    qsort(values, count, sizeof values[0], ascending);
    return values[count / 2];
}

bench_timing bench_time(const char *(*run)(int64_t steps), double warm_up, double seconds) {
    const double batch = seconds / MAX_BATCHES;
    int64_t steps = 1;
    for (double end = bench_now() + warm_up;;) {
        double start = bench_now();
        const char *failure = run(steps);
        if (failure) return (bench_timing){failure, NAN, NAN};
        double now = bench_now();
        if (now - start < batch * 0.7)
            steps = (int64_t)ceil((double)steps * fmin(batch / (now - start), 10));
        else if (now >= end)
            break;
    }

    double times[MAX_BATCHES];
    size_t count = 0;
    for (double end = bench_now() + seconds; count < MIN_BATCHES || (count < MAX_BATCHES && bench_now() < end);) {
        double start = bench_now();
        const char *failure = run(steps);
        if (failure) return (bench_timing){failure, NAN, NAN};
        times[count++] = (bench_now() - start) / (double)steps;
    }
    double median = bench_median(times, count);
    return (bench_timing){nullptr, median, times[0]};
}
