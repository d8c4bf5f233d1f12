#include "backend_cpu/attention_gate.h"

#include <string.h>

enum { MOST_SLOTS = 4096 };
enum { SLOTS }; // what a worker has `packed`, once it has cleared them

typedef struct {
    uint64_t tile; // 0 while the slot is empty
    te_openings openings;
} slot;

struct te_gate_memory {
    int32_t is_open[TE_FOLD_ROWS];
    slot slots[];
};

static int64_t count_slots(const te_job *job) {
    int64_t row_blocks = te_min64(te_block_count(job, job->kernel->loops[TE_LOOP_ROW]), MOST_SLOTS);
    int64_t blocks = te_min64(te_block_count(job, job->kernel->loops[TE_LOOP_REDUCED]), MOST_SLOTS);
    return te_min64(row_blocks * blocks, MOST_SLOTS);
}

int64_t te_gate_bytes(const te_job *job) {
    return (int64_t)sizeof(te_gate_memory) + count_slots(job) * (int64_t)sizeof(slot);
}

// Counts blocks along the loops that the gate depends on, from 1.
static uint64_t number_first_tile(const te_job *job, int gate, const te_box *box) {
    const te_kernel *kernel = job->kernel;
    unsigned reduced = kernel->loops[TE_LOOP_REDUCED];
    unsigned loops = (kernel->instrs[kernel->instrs[gate].arg[0]].varies & ~reduced) | kernel->loops[TE_LOOP_ROW];
    uint64_t number = 0;
    TE_EACH_BIT (loop, loops)
        number = number * (uint64_t)te_block_count(job, te_bit(loop)) + (uint64_t)(box->start[loop] / job->block[loop]);
    return number * (uint64_t)te_block_count(job, reduced) + 1;
}

te_gate te_gate_start(te_worker *worker, const te_sweep *sweep, void *memory, const te_box *box,
                      const te_layout *per_row) {
    const te_job *job = worker->job;
    int instr = te_attention_parts(job->code)->gate;
    te_gate gate = {worker,           sweep,
                    memory,           te_points(job->kernel->loops[TE_LOOP_ROW], box->count),
                    count_slots(job), number_first_tile(job, instr, box)};
    if (worker->packed != SLOTS) memset(gate.memory->slots, 0, (size_t)gate.slots * sizeof(slot));
    worker->packed = SLOTS;
    memset(gate.memory->is_open, 0, sizeof gate.memory->is_open);
    te_worker_set_buffer(worker, instr, gate.memory->is_open, per_row);
    return gate;
}

static bool is_unit_open(const te_gate *gate, int64_t first) {
    int32_t any = 0;
    for (int row = 0; row < TE_FOLD_ROW_UNIT; row++) any |= gate->memory->is_open[first + row];
    return any;
}

// From the first open unit of rows to the last, in a part of the depth.
static te_row_span open_rows(const te_gate *gate, te_box *box, int loop, int64_t start, int64_t count) {
    box->start[loop] = start;
    box->count[loop] = count;
    te_sweep_box(gate->worker, gate->sweep, box);
    int64_t first = 0, end = te_round_up(gate->rows, TE_FOLD_ROW_UNIT);
    while (first < end && !is_unit_open(gate, first)) first += TE_FOLD_ROW_UNIT;
    while (first < end && !is_unit_open(gate, end - TE_FOLD_ROW_UNIT)) end -= TE_FOLD_ROW_UNIT;
    return (te_row_span){(uint8_t)first, (uint8_t)(first < end ? te_min64(end, gate->rows) - first : 0)};
}

// Most tiles that are open throughout show it at both ends.
static te_openings survey(const te_gate *gate, te_box *box) {
    int loop = te_innermost(gate->worker->job->kernel->loops[TE_LOOP_REDUCED]);
    int64_t start = box->start[loop], count = box->count[loop];
    te_openings openings = {.is_whole = open_rows(gate, box, loop, start, 1).count == gate->rows &&
                                        open_rows(gate, box, loop, start + count - 1, 1).count == gate->rows};
    bool has_closed_rows = false;
    for (int64_t done = 0; done < count && !openings.is_whole; done += TE_PIECE_DEPTH) {
        te_row_span rows = open_rows(gate, box, loop, start + done, te_min64(TE_PIECE_DEPTH, count - done));
        openings.pieces[done / TE_PIECE_DEPTH] = rows;
        has_closed_rows |= rows.count < gate->rows;
    }
    openings.is_whole = !has_closed_rows;
    box->start[loop] = start;
    box->count[loop] = count;
    return openings;
}

te_openings te_gate_openings(const te_gate *gate, te_box *box, int64_t block) {
    uint64_t tile = gate->first_tile + (uint64_t)block;
    slot *own = &gate->memory->slots[tile % (uint64_t)gate->slots];
    if (own->tile != tile) *own = (slot){tile, survey(gate, box)};
    return own->openings;
}
