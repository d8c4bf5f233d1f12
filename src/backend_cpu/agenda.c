#include "backend_cpu/agenda.h"

#include "backend_cpu/unroll.h"
#include "backend_cpu/worker.h"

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

static bool is_unrolled(const te_launch *launch) { return launch->code->skeleton->rewrite == te_unroll; }

static const int64_t *row_of(te_agenda *agenda, const te_launch *launch, int index) {
    const int64_t *row = launch->rows + (int64_t)index * launch->kernel->word_count;
    if (!is_unrolled(launch)) return row;
    int64_t *unrolled = agenda->rows.items + agenda->rows.count;
    agenda->rows.count += (size_t)launch->code->rewritten->word_count;
    te_unroll_row(launch->code->rewritten, launch->kernel, row, unrolled);
    return unrolled;
}

static bool make_room(te_agenda *agenda, const te_launch *launches, size_t count) {
    size_t words = 0, jobs = 0;
    for (const te_launch *launch = launches; launch < launches + count; launch++) {
        jobs += (size_t)launch->row_count;
        if (is_unrolled(launch)) words += (size_t)launch->row_count * (size_t)launch->code->rewritten->word_count;
    }
    return TE_RESERVE(agenda->rows, words) && TE_RESERVE(agenda->jobs, jobs) &&
           TE_RESERVE(agenda->steps, count * TE_MAX_PHASES);
}

static void add_job(const drafter *self, const te_launch *launch, int index, totals *sum) {
    te_agenda *agenda = self->agenda;
    te_job *job = &agenda->jobs.items[agenda->jobs.count++];
    job->machine = self->machine;
    job->kernel = te_kernel_of(launch->code, launch->kernel);
    job->code = launch->code;
    job->row = row_of(agenda, launch, index);
    job->threads = self->threads;
    job->tasks[1] = job->tasks[2] = job->private_bytes = job->shared_bytes = job->relay_bytes = job->most_wishes = 0;
    job->leaps_far = false;
    job->prefetch_loop = TE_NONE;
    job->stage_points = TE_STAGE_POINTS;
    job->strip_rows = 0;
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
                               .guarded = launch->kernel->guard_count ? launch : NULL,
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

bool te_agenda_draw_up(te_agenda *agenda, const te_machine *machine, int threads, const te_launch *launches,
                       size_t count) {
    if (!make_room(agenda, launches, count)) return false;
    agenda->steps.count = agenda->jobs.count = agenda->rows.count = agenda->first_shared = agenda->end_shared = 0;
    agenda->work = agenda->worker_bytes = agenda->shared_bytes = 0;
    agenda->streams = agenda->uses_cursors = false;
    agenda->threads = 1;
    drafter self = {.agenda = agenda, .machine = machine, .threads = threads};
    totals next = count ? add_jobs(&self, launches) : (totals){0};
    for (size_t i = 0; i < count; i++) {
        totals own = next;
        if (i + 1 < count) next = add_jobs(&self, &launches[i + 1]);
        if (i + 1 < count && launches[i + 1].waits && feeds_one_thread(&own, &next)) own.threads = 1;
        add_launch(&self, &launches[i], own);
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
    *agenda = (te_agenda){0};
}
