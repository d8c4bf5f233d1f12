// The bands of a convoy (kernel/band.h), as the tasks of one step. A thread runs the jobs of a band all by itself.
#ifndef TE_BACKEND_CPU_BANDS_H
#define TE_BACKEND_CPU_BANDS_H

#include "backend_cpu/worker.h"

// A row has a job for each of the bands that may differ in height: the first, the usual, the last but one and the last.
enum { TE_BAND_JOBS = 4 };

// The words that a job of the launch needs for its row, if it runs a band.
int te_band_words(const te_launch *launch);

// Plans job `which` of a row, whose own row goes to `words`. Returns the bytes that a thread needs to run it.
int64_t te_plan_band(te_job *job, const te_machine *machine, const te_launch *launch, int index, int which,
                     int64_t *words);

// `jobs` are those of the convoy's rows, in order.
void te_run_band(const te_launch *convoy, const te_job *jobs, te_worker *worker, int64_t band);

#endif
