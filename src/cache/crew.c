#include "cache/crew.h"

#include "base/float_state.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>

// Compilers that run in process recurse deeply.
enum { MOST_THREADS = 16, STACK_BYTES = 8 << 20 };

typedef struct {
    te_crew_step *step;
    void *work;
    size_t parts;
    atomic_size_t next;
    atomic_int failure; // the first te_status that was not TE_OK
    char message[TE_MESSAGE_BYTES];
} crew;

// A thread inherits its floating-point state, in which a compiler that runs in process would fold constants.
static void *take_steps(void *argument) {
    crew *self = argument;
    TE_DEFAULT_FLOAT_ENVIRONMENT;
    for (size_t part = self->next++; part < self->parts && self->failure == TE_OK; part = self->next++) {
        te_status status = self->step(self->work, part);
        int none = TE_OK;
        if (status != TE_OK && atomic_compare_exchange_strong(&self->failure, &none, (int)status))
            (void)snprintf(self->message, sizeof self->message, "%s", te_last_error());
    }
    return nullptr;
}

size_t te_crew_size(size_t parts) {
    cpu_set_t allowed;
    size_t size = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
    if (size > MOST_THREADS) size = MOST_THREADS;
    return size < parts ? size : parts;
}

// Starts as many as it can.
static size_t start_threads(crew *self, pthread_t threads[], size_t wanted) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) return 0;
    (void)pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    size_t started = 0;
    while (started < wanted && pthread_create(&threads[started], &attributes, take_steps, self) == 0) started++;
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    pthread_attr_destroy(&attributes);
    return started;
}

// The caller only waits, since its own stack may be small.
te_status te_crew_run(size_t parts, te_crew_step *step, void *work) {
    crew self = {.step = step, .work = work, .parts = parts};
    pthread_t handles[MOST_THREADS];
    size_t started = start_threads(&self, handles, te_crew_size(parts));
    if (started == 0) take_steps(&self);
    while (started > 0) pthread_join(handles[--started], nullptr);
    te_status failure = (te_status)self.failure;
    return failure == TE_OK ? TE_OK : te_fail(failure, "%s", self.message);
}
