// Finds which rows of a fold's tile its gate lets through. Where the gate is the same for several matrices of the
// batch, as a causal mask is, a worker asks about each tile once.
#ifndef TE_BACKEND_CPU_ATTENTION_GATE_H
#define TE_BACKEND_CPU_ATTENTION_GATE_H

#include "backend_cpu/attention.h"
#include "backend_cpu/worker.h"

// A tile is cut into pieces along its innermost reduced loop.
enum { TE_PIECE_DEPTH = 32, TE_PIECES = TE_FOLD_DEPTH / TE_PIECE_DEPTH };

// Some of a task's rows. They begin at a multiple of TE_FOLD_ROW_UNIT.
typedef struct {
    uint8_t first, count;
} te_row_span;

// The gate is closed to every row outside a piece's span.
typedef struct {
    bool is_whole; // the tile is not worth cutting
    te_row_span pieces[TE_PIECES];
} te_openings;

typedef struct te_gate_memory te_gate_memory;

// The gate, for one task.
typedef struct {
    te_worker *worker;
    const te_sweep *sweep;
    te_gate_memory *memory;
    int64_t rows, slots;
    uint64_t first_tile; // tiles with one number have the same openings
} te_gate;

int64_t te_gate_bytes(const te_job *job);

// `box` has the task's rows, which `per_row` lays side by side. The worker's tasks must all give the same `memory`.
te_gate te_gate_start(te_worker *worker, const te_sweep *sweep, void *memory, const te_box *box,
                      const te_layout *per_row);

// Of the box, which is the task's tile `block`. The box ends as it began.
te_openings te_gate_openings(const te_gate *gate, te_box *box, int64_t block);

#endif
