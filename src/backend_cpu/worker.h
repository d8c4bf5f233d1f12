// One thread's state while it runs tasks, and how it runs a sweep over a box.
#ifndef TE_BACKEND_CPU_WORKER_H
#define TE_BACKEND_CPU_WORKER_H

#include "backend_cpu/box.h"

// A fold across more lanes than this takes te_rows_at_once at a time.
enum { TE_WIDE_LANES = 128 };

// An access, or a buffer: its address at the point 0, and its stride along each loop.
typedef struct {
    int64_t address;
    const int64_t *stride;
} te_view;

typedef struct te_stage te_stage;

struct te_worker {
    char *memory; // te_worker_bytes of it
    int *fault;
    _Atomic int64_t *band_times; // unless NULL, where each launch of a convoy adds its nanoseconds
    const te_job *job;           // the one that the rest is for, or NULL

    te_view *accesses;
    te_view *buffers; // for each instruction; a skeleton sets those that its sweeps use
    te_view carries;
    int64_t *hints; // for each access, as in te_place
    te_place *places;
    te_stage *stages;
    int64_t most_brief_lanes; // 0 if no tile may be brief
    te_wishes wishes;         // see wish.h
    int64_t *wish_list;
    char *relay;                 // see relay.h
    char *scratch;               // the job's private bytes
    int64_t owner_bits, owner;   // as in te_tile
    const int64_t *listed_rows;  // likewise
    int64_t packed, packed_left; // a skeleton's names for what it has left in `scratch`; TE_NONE in a new job
};

int64_t te_worker_bytes(const te_job *job);

// Makes the worker ready for tasks of this job.
void te_worker_bind(te_worker *worker, const te_job *job);

// Whether the job loads from this address at its point 0. What was just loaded is in the cache already, and is better
// stored there.
bool te_is_loaded(const te_worker *worker, int64_t address);

// A row that begins or ends within a cache line must fetch that line, which only a long one can afford.
bool te_has_rows_to_stream(const te_job *job, const te_instr *store);

// The layout must outlast the sweeps that use the buffer.
static inline void te_worker_set_buffer(te_worker *worker, int instr, void *data, const te_layout *layout) {
    int64_t size = (int64_t)te_dtype_size(te_held_type(worker->job->kernel, instr));
    worker->buffers[instr] = (te_view){(intptr_t)data + layout->origin * size, layout->stride};
}

// Where the first point of the box lies in a view of elements of `size` bytes.
static inline int64_t te_view_at(const te_view *view, const int64_t *start, unsigned loops, int64_t size) {
    int64_t offset = 0;
    for (; loops; loops &= loops - 1) offset += view->stride[__builtin_ctz(loops)] * start[__builtin_ctz(loops)];
    return view->address + offset * size;
}

// A tile of its job, with no extents yet.
static inline te_tile te_worker_tile(te_worker *worker) {
    return (te_tile){.words = worker->job->row,
                     .fault = worker->fault,
                     .streams = worker->job->streams,
                     .has_quick_gathers = worker->job->machine->has_quick_gathers,
                     .has_quick_straddles = worker->job->machine->has_quick_straddles,
                     .owner_bits = worker->owner_bits,
                     .owner = worker->owner,
                     .wishes = &worker->wishes,
                     .listed_rows = worker->listed_rows};
}

// Folds start afresh in each box.
void te_sweep_box(te_worker *worker, const te_sweep *sweep, const te_box *box);

// The same for a sweep that does not fold. Rows of up to TE_SHORT_ROW elements that lie end to end at every port run as
// one.
enum { TE_SHORT_ROW = 64 };
void te_sweep_joined_rows(te_worker *worker, const te_sweep *sweep, const te_box *box);

#endif
