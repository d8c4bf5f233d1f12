#include "backend_cpu/beacon.h"

#include "base/clock.h"

#include <sched.h>
#include <stdlib.h>
#include <strings.h>

enum { SPINS_NS = 20000, AWAKE_NS = 2000000, SPINS_BETWEEN_CLOCKS = 128 };

te_patience te_patience_for(bool is_crowded) {
    const char *policy = getenv("OMP_WAIT_POLICY");
    if (policy && strcasecmp(policy, "passive") == 0) return (te_patience){0, 0};
    bool is_active = policy && strcasecmp(policy, "active") == 0;
    return (te_patience){is_crowded ? 0 : SPINS_NS, is_active ? INT64_MAX : AWAKE_NS};
}

// A sleeper counts itself before it looks at the value, so one of the two threads sees what the other did.
void te_beacon_set(te_beacon *beacon, uint64_t value) {
    beacon->value = value;
    if (beacon->sleepers == 0) return;
    pthread_mutex_lock(&beacon->lock);
    pthread_mutex_unlock(&beacon->lock);
    pthread_cond_broadcast(&beacon->changed);
}

// A caller that was cancelled here would leave its helpers in the middle of its work.
static void sleep_while(te_beacon *beacon, uint64_t old) {
    int cancellation = PTHREAD_CANCEL_ENABLE;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    pthread_mutex_lock(&beacon->lock);
    beacon->sleepers++;
    while (beacon->value == old) pthread_cond_wait(&beacon->changed, &beacon->lock);
    beacon->sleepers--;
    pthread_mutex_unlock(&beacon->lock);
    pthread_setcancelstate(cancellation, nullptr);
}

static void spin_while(const te_beacon *beacon, uint64_t old) {
    for (int spin = 0; spin < SPINS_BETWEEN_CLOCKS && beacon->value == old; spin++) {
#if defined(__x86_64__)
        __builtin_ia32_pause();
#elif defined(__aarch64__)
        __asm__ volatile("isb");
#endif
    }
}

// Yielding all the time would slow the other thread of a core.
uint64_t te_beacon_await_change(te_beacon *beacon, uint64_t old, te_patience patience) {
    if (patience.spins_ns > 0) spin_while(beacon, old);
    for (int64_t start = 0, yielded = 0; beacon->value == old;) {
        int64_t now = te_now_ns();
        if (!start) start = yielded = now;
        if (now - start >= patience.awake_ns) {
            sleep_while(beacon, old);
        } else if (now - yielded >= patience.spins_ns) {
            sched_yield();
            yielded = now;
        } else {
            spin_while(beacon, old);
        }
    }
    return beacon->value;
}
