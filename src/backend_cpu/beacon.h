// A number that one thread sets and others wait for. They spin, offering their cores now and then, and at last sleep.
#ifndef TE_BACKEND_CPU_BEACON_H
#define TE_BACKEND_CPU_BEACON_H

#include "backend_cpu/machine.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    alignas(2 * TE_CACHE_LINE) _Atomic uint64_t value;
    atomic_int sleepers;
    pthread_mutex_t lock;
    pthread_cond_t changed;
} te_beacon;

#define TE_BEACON_INITIALIZER {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER}

// How long a waiting thread spins between offers of its core, and how long it stays awake.
typedef struct {
    int64_t spins_ns, awake_ns;
} te_patience;

// As OMP_WAIT_POLICY says. Threads that outnumber the cores do not spin.
te_patience te_patience_for(bool is_crowded);

// What the thread wrote before is visible to those that see the new value.
void te_beacon_set(te_beacon *beacon, uint64_t value);

// Returns the first value that it sees other than `old`.
uint64_t te_beacon_await_change(te_beacon *beacon, uint64_t old, te_patience patience);

#endif
