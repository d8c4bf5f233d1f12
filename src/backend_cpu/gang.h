// The threads that help a caller. OpenMP starts, limits and places them, but they stay in one parallel region for as
// long as the caller's thread lives: opening and closing a region takes two system calls, and longer than much of the
// work.
#ifndef TE_BACKEND_CPU_GANG_H
#define TE_BACKEND_CPU_GANG_H

enum { TE_MAX_THREADS = 1024 };

typedef struct te_gang te_gang;

// One thread's part in a run. The caller is thread 0.
typedef struct {
    te_gang *gang;
    int thread, threads;
} te_member;

typedef void te_gang_work(const void *order, te_member member);

// As many threads as OpenMP would start.
int te_default_threads();

// The most threads that a run can get here: `wanted`, but one in a forked child.
int te_threads_allowed(int wanted);

// Has up to `threads` threads do the work, and returns when all have. OpenMP may give fewer, and work that `is_brief`
// may not be worth waking them for.
void te_gang_run(int threads, bool is_brief, te_gang_work *work, const void *order);

// Returns when every thread of the run has called it.
void te_gang_meet(te_member member);

#endif
