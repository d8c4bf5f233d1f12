// Launches as the steps that threads go through together.
#ifndef TE_BACKEND_CPU_AGENDA_H
#define TE_BACKEND_CPU_AGENDA_H

#include "backend_cpu/job.h"

// One phase of a launch, or the bands of a convoy.
typedef struct {
    const te_job *jobs;
    const te_launch *guarded; // the launch, if its kernel has guards
    const te_launch *convoy;  // its first launch, if the tasks are bands
    const int64_t *row;       // the first job's, so that a thread can ask for both at once
    int64_t row_bytes;
    int64_t tasks;
    int64_t earlier_tasks; // of all steps before it
    int job_count, phase;
    int threads;   // the first so many take part
    bool is_dealt; // each keeps to its own share
    bool waits;    // until all threads have ended the steps before
} te_agenda_step;

// Its lists are reused from run to run. Empty when zeroed.
typedef struct {
    TE_LIST(te_agenda_step) steps;
    TE_LIST(te_job) jobs;
    TE_LIST(int64_t) rows; // of unrolled kernels, and of bands
    int threads;           // the most that a step has
    bool streams;          // some job does
    bool uses_cursors;     // some step is not dealt
    int64_t work;          // of all jobs, up to a limit
    int64_t worker_bytes, shared_bytes;
    size_t first_shared, end_shared; // all steps of several threads lie in this range, which may be empty
} te_agenda;

// Plans every job for at most so many threads. Returns false if out of memory.
bool te_agenda_draw_up(te_agenda *agenda, const te_machine *machine, int threads, const te_launch *launches,
                       size_t count);

// Gives the jobs their parts of a block of `shared_bytes`.
void te_agenda_share(te_agenda *agenda, char *memory);

void te_agenda_free(te_agenda *agenda);

#endif
