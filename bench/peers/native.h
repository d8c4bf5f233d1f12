// The harness of a peer that is a C or C++ library. The peer defines the two functions below, and native.c the rest.
#ifndef BENCH_PEERS_NATIVE_H
#define BENCH_PEERS_NATIVE_H

#include "workload.h"

#ifdef __cplusplus
extern "C" {
#endif

// Runs one step on dense host arrays. `out` is allocated once, and NULL if the step overwrites its inputs.
typedef void (*bench_kernel)(const bench_problem *p, void *const in[], void *out);

// Returns NULL if the peer has no such formula, or none for that type.
bench_kernel bench_peer_kernel(const char *formula, te_dtype type);

const char *bench_peer_description();

#ifdef __cplusplus
}
#endif

#endif
