#include "backend_cpu/gang.h"

#include "backend_cpu/beacon.h"
#include "base/alloc.h"
#include "base/clock.h"

#include <sched.h>

// Declared here, so that tools which lack <omp.h> can read this file.
int omp_get_max_threads();
int omp_get_num_threads();
int omp_get_thread_num();
void omp_set_dynamic(int is_on);
int omp_get_thread_limit();
int omp_get_num_procs();
int omp_get_active_level();
int omp_get_max_active_levels();

// A call counts the runs, in units of this, and says in the rest how many threads the latest has. With none it
// dismisses the gang.
enum { CALL_UNIT = 2 * TE_MAX_THREADS };

enum { WORTH_WAKING_NS = 200000 };

struct te_gang {
    te_beacon call;
    te_beacon meetings, ends; // how many of each there have been
    alignas(2 * TE_CACHE_LINE) atomic_int arrivals;
    alignas(2 * TE_CACHE_LINE) te_gang_work *work;
    const void *order;
    te_patience patience;
    int asked;
    pthread_t host;
    // The latest spell of brief work while the helpers slept.
    alignas(2 * TE_CACHE_LINE) int64_t alone_since;
    int64_t alone_until;
    alignas(2 * TE_CACHE_LINE) atomic_int cores[TE_MAX_THREADS]; // where each thread last ran, counted from 1
    te_beacon size; // 0 until OpenMP has started the threads, and again once they are dismissed
};

static const te_member alone = {nullptr, 0, 1};

static pthread_key_t own_gang;
static bool has_no_gangs; // their threads do not survive a fork

// --- Cores ---

static int note_core(te_gang *gang, int thread) {
    int core = sched_getcpu() + 1;
    if (gang->cores[thread] != core) gang->cores[thread] = core;
    return core;
}

static void move_to_a_free_core(te_gang *gang) {
    cpu_set_t allowed, free_cores;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
    free_cores = allowed;
    for (int thread = 0; thread < gang->asked; thread++)
        if (gang->cores[thread] > 0) CPU_CLR((size_t)gang->cores[thread] - 1, &free_cores);
    if (CPU_COUNT(&free_cores) > 0 && sched_setaffinity(0, sizeof free_cores, &free_cores) == 0)
        (void)sched_setaffinity(0, sizeof allowed, &allowed);
}

// Linux leaves two threads that yield to each other on one core for tenths of a second, even beside an idle one.
static void keep_apart(te_gang *gang, int thread) {
    int core = note_core(gang, thread), other = 0;
    while (other < thread && gang->cores[other] != core) other++;
    if (other == thread || core == 0) return;
    move_to_a_free_core(gang);
    note_core(gang, thread);
}

// --- The helpers ---

static void count_up(te_beacon *beacon) { te_beacon_set(beacon, beacon->value + 1); }

// The last of `count` threads to arrive counts the beacon up.
static void arrive(te_gang *gang, int count, te_beacon *beacon) {
    if (count > 1 && ++gang->arrivals < count) return;
    if (count > 1) atomic_store_explicit(&gang->arrivals, 0, memory_order_relaxed);
    count_up(beacon);
}

void te_gang_meet(te_member member) {
    if (member.threads == 1) return;
    uint64_t meetings = member.gang->meetings.value;
    arrive(member.gang, member.threads, &member.gang->meetings);
    te_beacon_await_change(&member.gang->meetings, meetings, member.gang->patience);
}

// A thread may miss the calls that are not for it.
static void serve(te_gang *gang, int thread) {
    for (uint64_t call = 0;;) {
        call = te_beacon_await_change(&gang->call, call, gang->patience);
        int threads = (int)(call % CALL_UNIT);
        if (threads == 0) break;
        if (gang->patience.spins_ns > 0) keep_apart(gang, thread);
        if (thread >= threads) continue;
        gang->work(gang->order, (te_member){gang, thread, threads});
        arrive(gang, threads - 1, &gang->ends);
    }
    gang->arrivals++; // ThreadSanitizer sees this, but not the end of the region
}

// The caller takes the place of the region's first thread, which sleeps.
static void *host_region(void *argument) {
    te_gang *gang = argument;
    omp_set_dynamic(0); // the load of one moment would fix the size for good
#pragma omp parallel num_threads(gang->asked)
    if (omp_get_thread_num() > 0) {
        serve(gang, omp_get_thread_num());
    } else {
        uint64_t size = (uint64_t)omp_get_num_threads();
        te_beacon_set(&gang->size, size);
        te_beacon_await_change(&gang->size, size, (te_patience){0, 0});
    }
    return nullptr;
}

// --- The caller ---

static void call_on(te_gang *gang, int threads) {
    te_beacon_set(&gang->call, (gang->call.value / CALL_UNIT + 1) * CALL_UNIT + (uint64_t)threads);
}

static void dismiss(void *argument) {
    te_gang *gang = argument;
    if (has_no_gangs) return;
    call_on(gang, 0);
    te_beacon_set(&gang->size, 0);
    int cancellation = PTHREAD_CANCEL_ENABLE;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    pthread_join(gang->host, nullptr);
    pthread_setcancelstate(cancellation, nullptr);
    (void)atomic_load(&gang->arrivals); // shows ThreadSanitizer that the helpers have left
    free(gang);
}

// libgomp counts them in one buffer for all callers.
static int count_cores() {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    int count = omp_get_num_procs();
    pthread_mutex_unlock(&lock);
    return count;
}

// Returns NULL if it cannot.
static te_gang *recruit(int threads) {
    te_gang *gang = aligned_alloc(alignof(te_gang), sizeof *gang);
    if (!gang) return nullptr;
    *gang = (te_gang){.call = TE_BEACON_INITIALIZER,
                      .meetings = TE_BEACON_INITIALIZER,
                      .ends = TE_BEACON_INITIALIZER,
                      .size = TE_BEACON_INITIALIZER,
                      .patience = te_patience_for(threads > count_cores()),
                      .asked = threads};
    if (pthread_create(&gang->host, nullptr, host_region, gang) != 0) {
        free(gang);
        return nullptr;
    }
    te_beacon_await_change(&gang->size, 0, (te_patience){0, 0});
    return gang;
}

// A gang only grows, and at least doubles up to the default, so that it is seldom replaced.
static te_gang *gang_for(int threads) {
    te_gang *gang = pthread_getspecific(own_gang);
    if (gang ? gang->asked >= threads : omp_get_thread_limit() == 1) return gang;
    if (gang) threads = (int)te_max64(threads, te_min64(2 * (int64_t)gang->asked, te_default_threads()));
    te_gang *larger = recruit(threads);
    if (!larger) return gang;
    bool is_kept = pthread_setspecific(own_gang, larger) == 0;
    if (gang || !is_kept) dismiss(is_kept ? gang : larger);
    return is_kept ? larger : gang;
}

// Waking takes longer than brief work does, so the caller goes on alone until it has been busy for a while. Returns
// whether it did.
static bool let_helpers_sleep(te_gang *gang, te_gang_work *work, const void *order) {
    if (gang->call.sleepers == 0 || gang->patience.awake_ns == 0) return false;
    int64_t now = te_now_ns();
    if (now - gang->alone_until > gang->patience.awake_ns) gang->alone_since = now;
    if (now - gang->alone_since > WORTH_WAKING_NS) return false;
    work(order, alone);
    gang->alone_until = te_now_ns();
    return true;
}

// Within the caller's own parallel region it has helpers only if OpenMP would nest.
void te_gang_run(int threads, bool is_brief, te_gang_work *work, const void *order) {
    te_gang *gang = omp_get_active_level() < omp_get_max_active_levels() ? gang_for(threads) : nullptr;
    threads = gang ? (int)te_min64(threads, (int64_t)gang->size.value) : 1;
    if (threads == 1) {
        work(order, alone);
        return;
    }
    if (is_brief && let_helpers_sleep(gang, work, order)) return;
    // What is not written stays in the other threads' caches.
    if (gang->work != work) gang->work = work;
    if (gang->order != order) gang->order = order;
    note_core(gang, 0);
    uint64_t ends = gang->ends.value;
    call_on(gang, threads);
    work(order, (te_member){gang, 0, threads});
    te_beacon_await_change(&gang->ends, ends, gang->patience);
}

int te_default_threads() { return (int)te_min64(omp_get_max_threads(), TE_MAX_THREADS); }

static void note_fork() { has_no_gangs = true; }

static void prepare() {
    has_no_gangs = pthread_atfork(nullptr, nullptr, note_fork) != 0 || pthread_key_create(&own_gang, dismiss) != 0;
}

int te_threads_allowed(int wanted) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    return has_no_gangs ? 1 : wanted;
}
