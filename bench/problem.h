// Listing problems, making their data and checking their results.
#ifndef BENCH_PROBLEM_H
#define BENCH_PROBLEM_H

#include "workload.h"

#ifdef __cplusplus
extern "C" {
#endif

// Sets `p` to the problem at `position` among all workloads and sizes. False past the last one.
bool bench_problem_at(int position, bench_problem *p);

// Fills p->samples from the workload's reference.
void bench_choose_samples(bench_problem *p);

// The name of the peers' function for `p`.
const char *bench_formula(const bench_problem *p);

int64_t bench_count(te_shape shape);
size_t bench_type_size(te_dtype type);
const char *bench_type_name(te_dtype type);

// The type of a host array that holds `type`: f32 for the 16-bit floats.
te_dtype bench_host_type(te_dtype type);

// Memory on huge pages where the system has them, to be given to free(). Ends the program if there is none.
void *bench_alloc(size_t bytes);

// A new host array with the values of an input.
void *bench_make_input(const bench_problem *p, int input);

// Compares the host array of an output with its samples. Returns NULL, or the first difference in words.
const char *bench_compare(const bench_problem *p, int output, const void *data);

#ifdef __cplusplus
}
#endif

#endif
