#include "backend_cpu/agenda.h"

#include "backend_cpu/bands.h"
#include "backend_cpu/unroll.h"

enum { FEW_TASKS = 2, WORK_WORTH_FETCHING = 200000 };

typedef struct {
    te_agenda *agenda;
    const te_machine *machine;
    int threads;
    int64_t tasks;
    bool owes_barrier; // the next step of several threads must wait, even if it needs nothing of the last one
    bool is_shared;    // a step since the last barrier has several threads
} drafter;

// What the jobs of a launch add up to.
typedef struct {
    const te_job *jobs;
    int threads;
    int64_t tasks[TE_MAX_PHASES], work, shared_bytes;
} totals;

static int64_t *take_words(te_agenda *agenda, int count) {
    if (count == 0) return nullptr;
    agenda->rows.count += (size_t)count;
    return agenda->rows.items + agenda->rows.count - count;
}

static bool make_room(te_agenda *agenda, const te_launch *launches, size_t count) {
    size_t words = 0, jobs = 0;
    for (const te_launch *launch = launches; launch < launches + count; launch++) {
        size_t own = (size_t)launch->row_count * (launch->bandings ? TE_BAND_JOBS : 1);
        jobs += own;
        words += own * (size_t)(launch->bandings ? te_band_words(launch) : te_unrolled_words(launch));
    }
    return TE_RESERVE(agenda->rows, words) && TE_RESERVE(agenda->jobs, jobs) &&
           TE_RESERVE(agenda->steps, jobs * TE_MAX_PHASES);
}

static void add_job(const drafter *self, const te_launch *launch, int index, totals *sum) {
    te_agenda *agenda = self->agenda;
    te_job *job = &agenda->jobs.items[agenda->jobs.count++];
    const int64_t *row = launch->rows + (int64_t)index * launch->kernel->word_count;
    te_job_start(job, self->machine, launch, te_row_to_run(launch, row, take_words(agenda, te_unrolled_words(launch))),
                 self->threads);
    job->code->skeleton->plan(job);
    agenda->worker_bytes = te_max64(agenda->worker_bytes, te_worker_bytes(job));
    for (int phase = 0; phase < TE_MAX_PHASES; phase++) {
        job->first_task[phase] = sum->tasks[phase];
        sum->tasks[phase] += job->tasks[phase];
    }
    job->shared_offset = sum->shared_bytes;
    sum->shared_bytes += te_round_up(job->shared_bytes, TE_CACHE_LINE);
    sum->work += job->work;
    agenda->streams |= job->streams;
}

// Steps of the first thread alone follow each other with no barrier.
static void add_step(drafter *self, te_agenda_step step, bool depends) {
    te_agenda *agenda = self->agenda;
    bool is_shared = step.threads > 1;
    self->owes_barrier |= depends;
    step.waits = self->owes_barrier && (self->is_shared || is_shared);
    step.earlier_tasks = self->tasks;
    self->tasks += step.tasks;
    if (step.waits) self->owes_barrier = self->is_shared = false;
    self->is_shared |= is_shared;
    agenda->uses_cursors |= !step.is_dealt;
    if (is_shared && agenda->threads == 1) agenda->first_shared = agenda->steps.count;
    if (is_shared) agenda->end_shared = agenda->steps.count + 1;
    if (step.threads > agenda->threads) agenda->threads = step.threads;
    agenda->steps.items[agenda->steps.count++] = step;
}

static totals add_jobs(const drafter *self, const te_launch *launch) {
    te_agenda *agenda = self->agenda;
    totals sum = {.jobs = agenda->jobs.items + agenda->jobs.count};
    for (int r = 0; r < launch->row_count; r++) add_job(self, launch, r, &sum);
    agenda->shared_bytes = te_max64(agenda->shared_bytes, sum.shared_bytes);
    agenda->work = te_min64(agenda->work + sum.work, INT32_MAX);
    sum.threads = te_threads_for(sum.work, (int)te_min64(self->threads, sum.tasks[0]));
    return sum;
}

// Launches use the shared memory and the threads' cursors in turn, so those that need either always wait.
static void add_launch(drafter *self, const te_launch *launch, totals sum) {
    const te_job *jobs = sum.jobs;
    int threads = sum.threads;
    bool is_brief = te_is_brief(sum.work, threads) && launch->row_count == 1 && jobs->kernel->kind != TE_KERNEL_FOLD;
    self->owes_barrier |= launch->waits;
    for (int phase = 0; phase < TE_MAX_PHASES; phase++) {
        if (sum.tasks[phase] == 0) continue;
        if (phase == 1 && sum.tasks[1] <= FEW_TASKS && sum.tasks[2] == 0) threads = 1;
        te_agenda_step step = {.jobs = jobs,
                               .guarded = launch->kernel->guard_count ? launch : nullptr,
                               .row = jobs->row,
                               .row_bytes = jobs->kernel->word_count * (int64_t)sizeof *jobs->row,
                               .tasks = sum.tasks[phase],
                               .job_count = launch->row_count,
                               .phase = phase,
                               .threads = threads,
                               .is_dealt = is_brief || threads == 1};
        add_step(self, step, phase > 0 || sum.shared_bytes > 0 || !step.is_dealt);
    }
}

// A thread that goes on alone with more work would take longer to fetch a small result from other cores than to make
// it.
static bool feeds_one_thread(const totals *own, const totals *next) {
    return next->threads == 1 && next->work >= own->work && own->work < WORK_WORTH_FETCHING;
}

static void add_launches(drafter *self, const te_launch *launches, size_t count) {
    totals next = add_jobs(self, launches);
    for (size_t i = 0; i < count; i++) {
        totals own = next;
        if (i + 1 < count) next = add_jobs(self, &launches[i + 1]);
        if (i + 1 < count && launches[i + 1].waits && feeds_one_thread(&own, &next)) own.threads = 1;
        add_launch(self, &launches[i], own);
    }
}

// --- Convoys ---

// Only lines that cross the bands need shared memory, and all at once.
static void add_band_jobs(const drafter *self, const te_launch *launch, int64_t *shared_bytes) {
    te_agenda *agenda = self->agenda;
    for (int i = 0; i < launch->row_count * TE_BAND_JOBS; i++) {
        te_job *job = &agenda->jobs.items[agenda->jobs.count++];
        int64_t bytes = te_plan_band(job, self->machine, launch, i / TE_BAND_JOBS, i % TE_BAND_JOBS,
                                     take_words(agenda, te_band_words(launch)));
        agenda->worker_bytes = te_max64(agenda->worker_bytes, bytes);
        job->first_task[1] = 0;
        job->shared_offset = *shared_bytes;
        if (job->crossed_bands && i % TE_BAND_JOBS == 0) *shared_bytes += te_round_up(job->shared_bytes, TE_CACHE_LINE);
    }
}

// Ends the lines of a job that crossed the bands.
static void add_merging(drafter *self, const te_job *job) {
    int threads = (int)te_min64(self->threads, job->tasks[1]);
    add_step(self,
             (te_agenda_step){.jobs = job,
                              .row = job->row,
                              .row_bytes = job->kernel->word_count * (int64_t)sizeof *job->row,
                              .tasks = job->tasks[1],
                              .job_count = 1,
                              .phase = 1,
                              .threads = threads,
                              .is_dealt = true},
             true);
}

static void add_convoy(drafter *self, const te_launch *first) {
    te_agenda *agenda = self->agenda;
    const te_job *jobs = agenda->jobs.items + agenda->jobs.count;
    int64_t shared_bytes = 0, bands = first->bandings->convoy.band_count;
    for (int i = 0; i < te_convoy_length(first); i++) add_band_jobs(self, &first[i], &shared_bytes);
    agenda->shared_bytes = te_max64(agenda->shared_bytes, shared_bytes);
    agenda->work = INT32_MAX;
    agenda->streams = true;
    int threads = (int)te_min64(self->threads, bands);
    add_step(self,
             (te_agenda_step){.jobs = jobs,
                              .convoy = first,
                              .row = jobs->row,
                              .tasks = bands,
                              .threads = threads,
                              .is_dealt = threads == 1},
             true);
    for (const te_job *job = jobs; job < agenda->jobs.items + agenda->jobs.count; job += TE_BAND_JOBS)
        if (job->crossed_bands) add_merging(self, job);
}

bool te_agenda_draw_up(te_agenda *agenda, const te_machine *machine, int threads, const te_launch *launches,
                       size_t count) {
    if (!make_room(agenda, launches, count)) return false;
    agenda->steps.count = agenda->jobs.count = agenda->rows.count = agenda->first_shared = agenda->end_shared = 0;
    agenda->work = agenda->worker_bytes = agenda->shared_bytes = 0;
    agenda->streams = agenda->uses_cursors = false;
    agenda->threads = 1;
    drafter self = {.agenda = agenda, .machine = machine, .threads = threads};
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && !launches[end].bandings) end++;
        if (end > first) {
            add_launches(&self, launches + first, end - first);
        } else {
            add_convoy(&self, launches + first);
            end += (size_t)te_convoy_length(launches + first);
        }
    }
    return true;
}

void te_agenda_share(te_agenda *agenda, char *memory) {
    for (te_job *job = agenda->jobs.items; job < agenda->jobs.items + agenda->jobs.count; job++)
        job->shared = (char *)((intptr_t)memory + job->shared_offset);
}

void te_agenda_free(te_agenda *agenda) {
    free(agenda->steps.items);
    free(agenda->jobs.items);
    free(agenda->rows.items);
    *agenda = (te_agenda){};
}
