// Results as a table and as JSON.
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include "ceiling.h"

typedef struct {
    char failure[256];   // empty if the problem ran and its results were right
    double fused, eager; // seconds per step; NaN if not measured
    bench_bound bound;
    double share;     // of that ceiling, when fused; or NaN
    int64_t launches; // of one fused step
} bench_result;

// The table goes to standard output, and the JSON to `json` unless that is NULL.
typedef struct {
    FILE *json;
    bench_ceilings ceilings;
    int rows;
} bench_report;

void bench_report_begin(bench_report *report, const char *device);
void bench_report_row(bench_report *report, const bench_problem *p, const bench_result *result);
void bench_report_end(bench_report *report);

// Prints a problem and its samples as one line of JSON, for the peers in Python.
void bench_print_problem(const bench_problem *p);

#endif
