// Something that can be timed on a problem: this library, or a peer in C++.
#ifndef BENCH_SUBJECT_H
#define BENCH_SUBJECT_H

#include "problem.h"

#ifdef __cplusplus
extern "C" {
#endif

// A function returns NULL, or what went wrong.
typedef struct {
    const char *(*load)(const bench_problem *p); // makes the inputs, runs one step and checks its result
    const char *(*run)(int64_t steps);           // returns when the device has finished
    void (*unload)();                            // frees what is loaded, if anything
    int64_t (*peak_bytes)();                     // optional: the most that its arrays have held since it started
} bench_subject;

// What `load` returns for a problem that the subject has no way to compute.
extern const char bench_unsupported[];

double bench_now();

// Answers compare.py, a line for a line, until standard input ends. It starts with the line `description`.
// `load PROBLEM` and `run STEPS` are answered by `ok SECONDS`, and `peak` by `ok BYTES`; or by `skip` or `fail REASON`.
void bench_serve(const bench_subject *subject, const char *description);

#ifdef __cplusplus
}
#endif

#endif
