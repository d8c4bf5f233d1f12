// What the examples share: a device, a clock, and how they treat a failure, which is to print the message and end.
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tensorexpr/tensorexpr.h>
#include <time.h>

[[noreturn]] static inline void fail() {
    fprintf(stderr, "%s\n", te_last_error());
    exit(EXIT_FAILURE);
}

// Errors travel with the value, so only the calls that force an expression need this.
static inline void check(te_status status) {
    if (status != TE_OK) fail();
}

// For --help, or for a mistake in the arguments.
[[noreturn]] static inline void end_with_usage(const char *usage, bool is_asked_for) {
    fputs(usage, is_asked_for ? stdout : stderr);
    exit(is_asked_for ? EXIT_SUCCESS : 2);
}

// NULL is the device that TE_DEVICE names, else the CPU.
static inline te_context *open_device(const char *name) {
    te_context *ctx = te_open(name);
    if (!ctx) fail();
    return ctx;
}

// As open_device, but with no name and no TE_DEVICE it takes a real GPU if there is one. The CPU is faster than a
// software driver for Vulkan.
static inline te_context *open_best_device(const char *name) {
    const char *setting = getenv("TE_DEVICE");
    if (name || (setting && *setting)) return open_device(name);
    te_context *gpu = te_open("vulkan");
    if (gpu && !strstr(te_describe(gpu), "software")) return gpu;
    if (gpu) te_close(gpu);
    return open_device("cpu");
}

static inline double now() {
    struct timespec time;
    timespec_get(&time, TIME_UTC);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

#endif
