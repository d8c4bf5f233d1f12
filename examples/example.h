// How the examples treat a failure: they print the library's message and end.
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <stdio.h>
#include <stdlib.h>
#include <tensorexpr/tensorexpr.h>

// Errors travel with the value, so only the calls that force an expression need this.
static inline void check(te_status status) {
    if (status == TE_OK) return;
    fprintf(stderr, "%s\n", te_last_error());
    exit(EXIT_FAILURE);
}

// NULL is the device that TE_DEVICE names, else the CPU.
static inline te_context *open_device(const char *name) {
    te_context *ctx = te_open(name);
    if (!ctx) check(TE_ERR_DEVICE);
    return ctx;
}

#endif
