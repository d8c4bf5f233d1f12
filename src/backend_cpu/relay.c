#include "backend_cpu/relay.h"

#include <string.h>
#ifdef __x86_64__
#include <emmintrin.h>
#endif

enum {
    MOST_RELAYS = 4,
    SHORTEST_RUN = 2048,    // bytes
    MOST_COST_PER_BYTE = 8, // a heavier sweep hides the fetching of what it stores over
};

// A run of memory, and what stands in for it.
typedef struct {
    te_view *view;
    char *memory, *stand_in;
    int64_t bytes;
} relay;

static bool has_way_past_caches() {
#ifdef __x86_64__
    return true;
#else
    return false;
#endif
}

// The two lie alike within cache lines.
static void copy_past_caches(char *to, const char *from, int64_t bytes) {
    int64_t done = -(intptr_t)to & (TE_CACHE_LINE - 1);
    memcpy(to, from, (size_t)done);
#ifdef __x86_64__
    for (; done + TE_CACHE_LINE <= bytes; done += TE_CACHE_LINE)
        _Pragma("GCC unroll 4") for (size_t at = 0; at < TE_CACHE_LINE; at += sizeof(__m128i))
            _mm_stream_si128((__m128i *)(to + done + at), _mm_load_si128((const __m128i *)(from + done + at)));
#endif
    memcpy(to + done, from + done, (size_t)(bytes - done));
}

static const te_sweep *storing_sweep(const te_job *job) {
    const te_sweep *sweep = &job->code->sweeps.items[job->code->sweeps.count - 1];
    while (sweep->loops != te_all_loops(job->kernel)) sweep--;
    return sweep;
}

// Sweeps that store single bytes are too slow to wait for memory.
static bool is_relayed(const te_job *job, const te_sweep *sweep, const te_port *port) {
    const te_instr *store = &job->kernel->instrs[port->instr];
    return store->kind == TE_INSTR_STORE && port->size > 1 &&
           job->kernel->accesses[port->access].moves == sweep->loops &&
           !(te_can_stream(job->kernel, sweep, port) && te_has_rows_to_stream(job, store));
}

static int64_t point_bytes(const te_job *job, const te_sweep *sweep, const te_port *port) {
    return (int64_t)port->size * (te_stores_tuples(&job->kernel->instrs[port->instr]) ? sweep->skip : 1);
}

// For each point.
static int64_t relayed_bytes(const te_job *job) {
    const te_sweep *sweep = storing_sweep(job);
    int64_t bytes = 0;
    for (const te_port *port = sweep->ports.items; port < sweep->ports.items + sweep->ports.count; port++)
        if (is_relayed(job, sweep, port)) bytes += point_bytes(job, sweep, port);
    return bytes;
}

bool te_wants_relay(const te_job *job) {
    return has_way_past_caches() && job->streams && !job->keeps_stores &&
           job->code->cost <= MOST_COST_PER_BYTE * relayed_bytes(job);
}

void te_plan_relay(te_job *job) {
    if (!te_wants_relay(job)) return;
    int64_t bytes = te_points(te_all_loops(job->kernel), job->block) * relayed_bytes(job);
    if (bytes <= job->machine->level2_bytes / 2) job->relay_bytes = bytes + MOST_RELAYS * 2 * TE_CACHE_LINE;
}

// No store writes an element twice, so a box that spans no more than it writes has no gaps. Returns its bytes, or 0.
static int64_t dense_bytes(const te_worker *worker, const te_sweep *sweep, const te_port *port, const te_box *box) {
    const int64_t *stride = worker->accesses[port->access].stride;
    int64_t each = point_bytes(worker->job, sweep, port), span = each;
    TE_EACH_BIT (loop, sweep->loops) {
        if (stride[loop] < 0) return 0;
        span += (box->count[loop] - 1) * stride[loop] * port->size;
    }
    return span == te_points(sweep->loops, box->count) * each ? span : 0;
}

// Points the stores at their stand-ins, and returns how many.
static int divert(te_worker *worker, const te_sweep *sweep, const te_box *box, relay relays[MOST_RELAYS]) {
    const te_port *port = sweep->ports.items, *end = port + sweep->ports.count;
    char *room = worker->relay;
    int count = 0;
    for (; port < end && count < MOST_RELAYS; port++) {
        if (!is_relayed(worker->job, sweep, port)) continue;
        te_view *view = &worker->accesses[port->access];
        int64_t bytes = dense_bytes(worker, sweep, port, box);
        if (bytes < SHORTEST_RUN || te_is_loaded(worker, view->address)) continue;
        int64_t start = te_view_at(view, box->start, sweep->loops, port->size);
        relays[count] = (relay){view, (char *)start, room + start % TE_CACHE_LINE, bytes};
        view->address += (intptr_t)relays[count++].stand_in - start;
        room += te_round_up(bytes + TE_CACHE_LINE, TE_CACHE_LINE);
    }
    return count;
}

void te_sweep_and_relay(te_worker *worker, const te_sweep *sweep, const te_box *box) {
    relay relays[MOST_RELAYS];
    int count = worker->job->relay_bytes ? divert(worker, sweep, box, relays) : 0;
    te_sweep_box(worker, sweep, box);
    for (const relay *each = relays; each < relays + count; each++) {
        copy_past_caches(each->memory, each->stand_in, each->bytes);
        each->view->address += (intptr_t)each->memory - (intptr_t)each->stand_in;
    }
}
