// A thread's memory holds the locals, the row of the job at hand, what that job would share, and the worker's own.
#include "backend_cpu/bands.h"

#include "backend_cpu/unroll.h"
#include "base/clock.h"

#include <string.h>

enum { FIRST, USUAL, LAST_BUT_ONE, LAST };

int te_band_words(const te_launch *launch) { return launch->kernel->word_count + te_unrolled_words(launch); }

static const int64_t *whole_row(const te_launch *launch, int index) {
    return launch->rows + (ptrdiff_t)index * launch->kernel->word_count;
}

// Moves each access to the band's first point; a local one, from where the band would start without its margin.
static void move_accesses(const te_launch *launch, int index, int64_t band, intptr_t locals, int64_t *row) {
    const te_kernel *kernel = launch->kernel;
    const te_banding *banding = &launch->bandings[index];
    int64_t start = te_band_of(banding, row, band).start;
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++) {
        if (!te_instr_has_access(instr)) continue;
        const te_access *access = &kernel->accesses[instr->slot];
        int64_t size = te_instr_touches_memory(instr) ? (int64_t)te_dtype_size((te_dtype)instr->type) : 1;
        int64_t stride = te_stride(access, banding->loop, row) * size, base = whole_row(launch, index)[access->word];
        bool is_local = banding->locals >> instr->slot & 1;
        row[access->word] =
            is_local ? locals + base + (start - band * banding->height) * stride : base + start * stride;
    }
}

// Returns the row that the job runs, which lies among `words`.
static const int64_t *cut_row(const te_launch *launch, int index, int64_t band, intptr_t locals, int64_t *words) {
    const te_banding *banding = &launch->bandings[index];
    memcpy(words, whole_row(launch, index), (size_t)launch->kernel->word_count * sizeof *words);
    te_band points = te_band_of(banding, words, band);
    move_accesses(launch, index, band, locals, words);
    words[banding->loop] = points.end - points.start;
    return te_row_to_run(launch, words, words + launch->kernel->word_count);
}

static int64_t shared_offset(const te_launch *launch) {
    return launch->bandings->convoy.local_bytes +
           te_round_up(te_band_words(launch) * (int64_t)sizeof(int64_t), TE_CACHE_LINE);
}

// The sums of lines that cross the bands lie in the memory that all threads share.
static int64_t worker_offset(const te_launch *launch, const te_job *job) {
    return shared_offset(launch) + (job->crossed_bands ? 0 : te_round_up(job->shared_bytes, TE_CACHE_LINE));
}

// Lines that cross the bands must be cut alike in all of them, so the highest band plans for all.
static int64_t band_to_plan(const te_launch *launch, int index, int which) {
    const te_banding *banding = &launch->bandings[index];
    int64_t count = banding->convoy.band_count;
    int64_t bands[TE_BAND_JOBS] = {[FIRST] = 0, [USUAL] = 1, [LAST_BUT_ONE] = count - 2, [LAST] = count - 1};
    if (!te_folds_bands(launch->kernel, banding->loop)) return bands[which];
    te_band last = te_band_of(banding, whole_row(launch, index), count - 1);
    return last.end - last.start > banding->height ? count - 1 : 0;
}

int64_t te_plan_band(te_job *job, const te_machine *machine, const te_launch *launch, int index, int which,
                     int64_t *words) {
    const te_banding *banding = &launch->bandings[index];
    const intptr_t nowhere = INTPTR_MAX / 2 + 1; // so that no local is taken for another operand
    te_job_start(job, machine, launch, cut_row(launch, index, band_to_plan(launch, index, which), nowhere, words), 1);
    job->is_far_band = banding->is_far;
    job->keeps_stores = banding->keeps_stores;
    if (te_folds_bands(launch->kernel, banding->loop)) job->crossed_bands = banding->convoy.band_count;
    job->code->skeleton->plan(job);
    return worker_offset(launch, job) + te_worker_bytes(job);
}

static void run_job(const te_job *job, te_worker *worker, int64_t band) {
    void (*run)(const te_job *, te_worker *, int, int64_t) = job->code->skeleton->run;
    te_worker_bind(worker, job);
    if (job->crossed_bands) {
        int64_t count = job->tasks[0] / job->crossed_bands;
        for (int64_t task = band * count; task < (band + 1) * count; task++) run(job, worker, 0, task);
        return;
    }
    for (int phase = 0; phase < TE_MAX_PHASES; phase++)
        for (int64_t task = 0; task < job->tasks[phase]; task++) run(job, worker, phase, task);
}

static void run_row(const te_launch *launch, int index, const te_job *jobs, te_worker *worker, int64_t band) {
    const te_banding *banding = &launch->bandings[index];
    int64_t left = banding->convoy.band_count - band;
    te_job job = jobs[band == 0 || jobs->crossed_bands ? FIRST : left > 2 ? USUAL : left == 2 ? LAST_BUT_ONE : LAST];
    char *memory = worker->memory;
    job.row = cut_row(launch, index, band, (intptr_t)memory, (int64_t *)(memory + banding->convoy.local_bytes));
    if (!job.crossed_bands) job.shared = memory + shared_offset(launch);
    worker->memory += worker_offset(launch, &job);
    run_job(&job, worker, band);
    worker->memory = memory;
    worker->job = nullptr;
}

void te_run_band(const te_launch *convoy, const te_job *jobs, te_worker *worker, int64_t band) {
    for (int i = 0; i < te_convoy_length(convoy); i++) {
        int64_t start = worker->band_times ? te_now_ns() : 0;
        for (int index = 0; index < convoy[i].row_count; index++, jobs += TE_BAND_JOBS)
            run_row(&convoy[i], index, jobs, worker, band);
        if (worker->band_times) worker->band_times[i] += te_now_ns() - start;
    }
}
