// The losses of the trained models in plain C and double precision, for the sizes `n` of training.c.
#ifndef BENCH_WORKLOADS_MODELS_H
#define BENCH_WORKLOADS_MODELS_H

#include <stdint.h>

double bench_mlp_loss(const int64_t n[], double *const w[], const double *examples, const double *labels);
double bench_gpt_loss(const int64_t n[], double *const w[], const double *tokens, const double *targets);

#endif
