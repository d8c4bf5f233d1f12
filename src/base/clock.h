// The monotonic clock.
#ifndef TE_BASE_CLOCK_H
#define TE_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

constexpr int64_t TE_NS_PER_SECOND = INT64_C(1000000000);

static inline int64_t te_now_ns() {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * TE_NS_PER_SECOND + time.tv_nsec;
}

#endif
