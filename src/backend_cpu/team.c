#include "backend_cpu/team.h"

#include "backend_cpu/bands.h"
#include "base/float_state.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

enum { USUAL_ROW_BYTES = 256, WORK_WORTH_WAKING_FOR = 1000000 };

// How far the tasks of one thread's share have been taken, counted from the first of the agenda, so that no step need
// reset it. It starts that thread's memory.
typedef struct {
    alignas(2 * TE_CACHE_LINE) _Atomic int64_t taken;
} cursor;

// Where the threads work.
typedef struct {
    char *memory;
    int64_t thread_bytes;
    int *fault;
    _Atomic int64_t *band_times;
} workplace;

// All that the other threads read to start on a step of one job, so that they can fetch it at once. Each pointer that
// they had to follow would cost another trip between cores.
typedef struct {
    workplace place;
    te_agenda_step first;
    const te_agenda_step *rest, *end;
    te_job job;
    int64_t row[];
} notice;

void te_team_start(te_team *team, const te_machine *machine) {
    team->machine = machine;
    team->threads = te_threads_allowed(te_default_threads());
}

int te_team_size(const te_team *team) { return te_threads_allowed(team->threads); }

void te_team_trim(te_team *team) {
    te_agenda_free(&team->agenda);
    free(team->private_memory.data);
    free(team->shared_memory.data);
    free(team->notice.data);
    *team = (te_team){.machine = team->machine, .threads = team->threads, .fault = team->fault};
}

// Huge pages keep a packed block from colliding with itself in the cache.
static bool reserve(te_arena *arena, int64_t bytes) {
    if (bytes <= arena->bytes) return true;
    free(arena->data);
    int64_t alignment = bytes >= TE_HUGE_PAGE / 8 ? TE_HUGE_PAGE : TE_PAGE;
    bytes = te_round_up(bytes + bytes / 4, alignment);
    arena->data = te_aligned_alloc((size_t)alignment, (size_t)bytes);
    arena->bytes = arena->data ? bytes : 0;
    if (arena->data && alignment == TE_HUGE_PAGE) (void)madvise(arena->data, (size_t)bytes, MADV_HUGEPAGE);
    return arena->data != nullptr;
}

static cursor *cursor_of(const workplace *place, int thread) {
    return (cursor *)((intptr_t)place->memory + thread * place->thread_bytes);
}

static void start_worker(te_worker *worker, const workplace *place, int thread) {
    worker->memory = (char *)(cursor_of(place, thread) + 1);
    worker->fault = place->fault;
    worker->band_times = place->band_times;
    worker->job = nullptr;
}

static bool is_ruled_out(const te_launch *launch) {
    const te_kernel *kernel = launch->kernel;
    bool guards_hold = true;
    for (int i = te_first_guard(kernel); i < kernel->access_count; i++)
        guards_hold &= *(const uint8_t *)(intptr_t)launch->rows[kernel->accesses[i].word] != 0;
    return guards_hold == kernel->is_careful;
}

static void run_tasks(const te_agenda_step *step, te_worker *worker, int64_t first, int64_t end) {
    if (step->guarded && is_ruled_out(step->guarded)) return;
    if (step->convoy) {
        for (int64_t band = first; band < end; band++) te_run_band(step->convoy, step->jobs, worker, band);
        return;
    }
    const te_job *job = step->jobs;
    for (int count = step->job_count; count > 1; count -= count / 2)
        if (job[count / 2].first_task[step->phase] <= first) job += count / 2;
    for (int64_t task = first; task < end; task++) {
        while (task >= job->first_task[step->phase] + job->tasks[step->phase]) job++;
        if (!worker->job || worker->job != job) te_worker_bind(worker, job);
        job->code->skeleton->run(job, worker, step->phase, task - job->first_task[step->phase]);
    }
}

static int64_t share_start(const te_agenda_step *step, int thread, int threads) {
    return step->tasks * thread / threads;
}

// A thread starts on its own share, which keeps data in the same core's cache from one launch to the next. Then it
// helps with the others'.
static void run_shares(const workplace *place, const te_agenda_step *step, te_worker *worker, int thread) {
    for (int i = 0; i < step->threads; i++) {
        int owner = (thread + i) % step->threads;
        int64_t first = share_start(step, owner, step->threads), last = share_start(step, owner + 1, step->threads);
        _Atomic int64_t *taken = &cursor_of(place, owner)->taken;
        for (int64_t seen = atomic_load_explicit(taken, memory_order_relaxed);;) {
            int64_t next = te_max64(seen - step->earlier_tasks, first), end = next + 1 + (last - next) / 8;
            if (next >= last) break;
            if (!atomic_compare_exchange_weak(taken, &seen, step->earlier_tasks + end)) continue;
            run_tasks(step, worker, next, end);
            seen = atomic_load_explicit(taken, memory_order_relaxed);
        }
    }
}

// Of what another core has written.
static void ask_for(const void *start, int64_t bytes) {
    for (int64_t at = 0; at < bytes; at += TE_CACHE_LINE) __builtin_prefetch((const char *)start + at);
}

// The gang may have fewer threads than were asked for.
static void run_step(const workplace *place, const te_agenda_step *step, te_worker *worker, te_member member) {
    int thread = member.thread, threads = (int)te_min64(member.threads, step->threads);
    if (thread >= threads) return;
    if (step->is_dealt)
        run_tasks(step, worker, share_start(step, thread, threads), share_start(step, thread + 1, threads));
    else
        run_shares(place, step, worker, thread);
    te_end_streams();
}

// Threads that no step has a use for only pass the barriers.
static void run_thread(const void *order, te_member member) {
    const notice *posted = order;
    int thread = member.thread;
    ask_for(posted, sizeof *posted + USUAL_ROW_BYTES);
    te_float_state saved = te_float_state_enter();
    te_worker worker;
    start_worker(&worker, &posted->place, thread);
    run_step(&posted->place, &posted->first, &worker, member);
    for (const te_agenda_step *step = posted->rest; step < posted->end; step++) {
        if (thread < step->threads) {
            ask_for(step->jobs, sizeof *step->jobs);
            ask_for(step->row, step->row_bytes);
        }
        if (step->waits) te_gang_meet(member);
        run_step(&posted->place, step, &worker, member);
    }
    te_float_state_leave(saved);
}

// What is not written stays in the other threads' caches, and a loop posts much the same each time.
static void update(void *posted, const void *news, size_t bytes) {
    if (memcmp(posted, news, bytes) != 0) memcpy(posted, news, bytes);
}

static int64_t notice_bytes(const te_agenda *agenda) {
    return (int64_t)sizeof(notice) + agenda->steps.items[agenda->first_shared].row_bytes;
}

static const notice *post(const te_team *team, const workplace *place) {
    const te_agenda *agenda = &team->agenda;
    const te_agenda_step *first = &agenda->steps.items[agenda->first_shared];
    notice *posted = (notice *)team->notice.data;
    notice news = {*place, *first, first + 1, agenda->steps.items + agenda->end_shared, *first->jobs};
    news.job.row = posted->row;
    if (first->job_count == 1) news.first.jobs = &posted->job;
    update(posted, &news, sizeof news);
    update(posted->row, first->row, (size_t)first->row_bytes);
    return posted;
}

static void run_together(const te_team *team, const workplace *place) {
    for (int thread = 0; thread < team->agenda.threads && team->agenda.uses_cursors; thread++)
        atomic_init(&cursor_of(place, thread)->taken, 0);
    te_gang_run(team->agenda.threads, team->agenda.work < WORK_WORTH_WAKING_FOR, run_thread, post(team, place));
}

static void run_alone(const workplace *place, const te_agenda *agenda, size_t first, size_t end) {
    te_worker worker;
    start_worker(&worker, place, 0);
    for (size_t s = first; s < end; s++) run_tasks(&agenda->steps.items[s], &worker, 0, agenda->steps.items[s].tasks);
    if (agenda->streams) te_end_streams();
}

// All that can fail comes before the first step.
static te_status run_launches(te_team *team, const te_launch *launches, size_t count) {
    te_agenda *agenda = &team->agenda;
    if (!te_agenda_draw_up(agenda, team->machine, te_team_size(team), launches, count)) return TE_ERR_MEMORY;
    if (agenda->worker_bytes > INT64_MAX / 2 / TE_MAX_THREADS) return te_fail_memory();
    int64_t thread_bytes = te_round_up(agenda->worker_bytes + (int64_t)sizeof(cursor), TE_PAGE);
    if (!reserve(&team->private_memory, thread_bytes * agenda->threads) ||
        !reserve(&team->shared_memory, agenda->shared_bytes) ||
        (agenda->threads > 1 && !reserve(&team->notice, notice_bytes(agenda))))
        return TE_ERR_MEMORY;
    te_agenda_share(agenda, team->shared_memory.data);
    workplace place = {team->private_memory.data, thread_bytes, &team->fault, team->band_times};
    run_alone(&place, agenda, 0, agenda->first_shared);
    if (agenda->threads > 1) run_together(team, &place);
    run_alone(&place, agenda, agenda->end_shared, agenda->steps.count);
    return TE_OK;
}

te_status te_team_run(te_team *team, const te_launch *launches, size_t count) {
    te_float_state saved = te_float_state_enter();
    bool is_done = count == 1 && te_run_small_map(launches, &team->fault);
    te_status status = is_done ? TE_OK : run_launches(team, launches, count);
    te_float_state_leave(saved);
    return status;
}
