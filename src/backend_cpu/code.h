// A variant of a kernel, taken apart into sweeps.
//
// A *sweep* is one generated function. It computes some of the kernel's instructions over a tile of up to three loops:
// an outer one, a middle one, and the one that the vector lanes lie along. Only the last is fixed in the code. Values
// pass from one sweep to another through *buffers*. All else is the library's: the other loops, the threads, and what
// happens to a buffer between two sweeps.
#ifndef TE_BACKEND_CPU_CODE_H
#define TE_BACKEND_CPU_CODE_H

#include "backend_cpu/machine.h"
#include "base/alloc.h"
#include "kernel/device.h"

// Where a port lies for one tile: a byte address or a position, and its steps in elements.
typedef struct {
    int64_t at, outer, middle, lane;
    // For a store, whether it may bypass the caches. For a load, how many elements ahead to prefetch. For a row that is
    // picked by an index, how many rows ahead.
    int64_t hint;
} te_place;

// Cache lines for sweeps to ask for; see wish.h.
typedef struct {
    const int64_t *next, *end;
    int64_t pace; // lines for TE_WISH_VECTORS vectors
} te_wishes;
enum { TE_WISH_VECTORS = 16 };

// Generated code declares this, te_place and te_wishes alike.
typedef struct {
    const int64_t *words;
    int *fault;
    int64_t outers, middles, lanes;
    int64_t continues;           // folds go on from what their buffers hold
    int64_t streams;             // the launch moves more than the caches hold
    int64_t is_brief;            // its rows fill a few vectors, and some of their lanes may be done twice
    int64_t has_quick_gathers;   // as in te_machine
    int64_t has_quick_straddles; // likewise
    int64_t owner_bits, owner;   // a scatter of rows takes those whose index has this value in these bits
    te_wishes *wishes;           // or NULL
    const int64_t *listed_rows;  // for a sweep that follows a list: the points of its middle loop, and any one more
} te_tile;

typedef void te_sweep_function(const te_tile *tile, const te_place *places);

enum { TE_NONE = -1 };

// What a sweep reads or writes for one instruction: its access, or the buffer of its value.
typedef struct {
    int instr;
    int access; // TE_NONE for a buffer
    int size;   // of an element; 1 for a position
    int stage;  // the code takes its lanes to be side by side; where they are not, they pass through this stage
    bool is_written;
    bool is_carry; // the second buffer of a SCAN: what the sums of the box start from
} te_port;

// What a sweep does with an instruction. Computing a REDUCE, DOT or SCAN means folding into its buffer.
enum { TE_COMPUTES = 1, TE_RECALLS = 2, TE_KEEPS = 4 };

// In a sweep that folds, the middle loop is a reduced one, unless it folds short lines. The outer one is not, unless it
// folds planes across the lanes.
typedef enum { TE_FOLD_NONE, TE_FOLD_ALONG_LANES, TE_FOLD_ACROSS_LANES } te_fold;

typedef struct {
    const char *purpose;
    unsigned loops;
    int lane_loop;
    te_fold fold;
    bool keeps_order;       // its statements follow the kernel, and those that vary at all stand in the lane loop
    bool is_minor;          // it does too little of the work to be worth unrolling
    bool is_short;          // its lane loop fits one vector
    bool folds_short_lines; // see short_lines.h
    bool has_brief_rows;    // it has loops of their own for tiles that are brief
    bool prefetches;        // its loads ask for what lies ahead along the job's prefetch_loop
    bool is_light;          // it reads faster without, unless its rows are short, so it asks apart from its main loop
    bool grants_wishes;     // it asks for its tile's wishes as it goes
    bool follows_list;      // its rows are the tile's listed_rows
    bool is_staggered;      // it is a pass that runs within another sweep; see stagger.h
    int staggers;           // so many such passes come before it, and it runs them
    int realigned_lanes;    // those of the code, if it realigns its loads; or 0
    int skip;               // unless 0, the stride of its strided loads with no index, which are then not staged
    int abreast;            // unless 0, it is unrolled over so many lines, which share loads, and not along the lanes
    int unrolled_rows;      // unless 0, a fold across the lanes has code for so many rows in a run
    int widest_turn;        // the most vectors of each of those rows that it takes at once
    uint8_t *uses;          // for each instruction
    int *sequence;          // the `length` instructions that it uses, in the order of their statements
    int length;
    int *branch_of; // for each instruction, the SELECT in whose branch it lies, or TE_NONE; see branch.h
    int chain;      // the cost of its costliest path of values that vary along the lanes
    TE_LIST(te_port) ports;
    te_sweep_function *function;
} te_sweep;

static inline bool te_has_function(const te_sweep *sweep) { return sweep->ports.count > 0 && !sweep->is_staggered; }

typedef struct te_skeleton te_skeleton;

struct te_code {
    const te_skeleton *skeleton;
    te_kernel *rewritten; // if not NULL, it stands in for the kernel
    te_variant variant;
    int lanes;
    int cost; // of one vector of points
    int stage_count, most_ports;
    bool has_brief_rows; // some sweep has
    TE_LIST(te_sweep) sweeps;
    void *library;
};

static inline const te_kernel *te_kernel_of(const te_code *code, const te_kernel *given) {
    return code->rewritten ? code->rewritten : given;
}

// Adds sweeps to code. Running out of memory sets `failed`, and makes later calls do nothing.
typedef struct {
    te_code *code;
    const te_kernel *kernel;
    bool *wanted; // what the next sweep must compute; it clears these
    bool *known;  // what it may recall from the last sweep that computed it, besides values that span a loop
    bool failed;
    int registers;
} te_builder;

// Returns NULL if out of memory.
te_code *te_code_build(const te_machine *machine, const te_kernel *kernel, te_variant variant);
void te_code_free(te_code *code);

// `like` gives the purpose, the loops and the flags. A wanted REDUCE, DOT or SCAN is folded.
void te_add_sweep(te_builder *builder, te_sweep like);

// Has the last sweep write a value that it computes to its buffer.
void te_keep_in_last_sweep(te_builder *builder, int instr);

// Adds a sweep that writes one value to its buffer.
void te_add_operand_sweep(te_builder *builder, int instr, te_sweep like);

// Adds a sweep that wants the kernel's stores too.
void te_add_store_sweep(te_builder *builder, te_sweep like);

// Sets the sweep's chain, and its sequence, in which stores come last. Returns false if out of memory.
bool te_sequence_sweep(const te_kernel *kernel, te_sweep *sweep);

// How many lanes the kernel's vectors have.
int te_lane_count(const te_machine *machine, const te_kernel *kernel);

static inline bool te_is_zero(const te_instr *instr) { return instr->kind == TE_INSTR_CONSTANT && instr->slot == 0; }

// Whether the instruction's elements can be shuffled in one register.
bool te_can_shuffle(const te_kernel *kernel, const te_instr *instr);

// A load with no guard and no index.
static inline bool te_is_plain_load(const te_instr *instr) {
    return instr->kind == TE_INSTR_LOAD && instr->arg[0] == TE_NO_ARG && instr->arg[1] == TE_NO_ARG;
}

// A load with no index, whose lanes are not side by side.
static inline bool te_is_strided_load(const te_kernel *kernel, const te_instr *instr, int lane_loop) {
    if (instr->kind != TE_INSTR_LOAD || instr->arg[1] != TE_NO_ARG) return false;
    return te_has_bit(kernel->accesses[instr->slot].moves & ~kernel->accesses[instr->slot].unit, lane_loop);
}

// Whether the sweep takes a strided load apart in registers.
static inline bool te_is_shuffled(const te_kernel *kernel, const te_sweep *sweep, const te_instr *instr) {
    return sweep->skip && te_is_strided_load(kernel, instr, sweep->lane_loop) && te_can_shuffle(kernel, instr);
}

// Only in an unrolled kernel: a store whose lanes are up to four elements apart, with its other arguments between them.
static inline bool te_stores_tuples(const te_instr *instr) {
    return instr->kind == TE_INSTR_STORE && instr->arg[1] != TE_NO_ARG;
}

// Whether the sweep has code that stores past the caches at the port.
static inline bool te_can_stream(const te_kernel *kernel, const te_sweep *sweep, const te_port *port) {
    const te_instr *instr = &kernel->instrs[port->instr];
    return instr->kind == TE_INSTR_STORE && !te_stores_tuples(instr) && port->size >= 2 && port->stage == TE_NONE &&
           !sweep->is_minor && !sweep->is_short;
}

// Only in an unrolled kernel: a gather of whole tuples, of `op` elements. Its value is the first of each.
static inline bool te_gathers_tuples(const te_instr *instr) {
    return instr->kind == TE_INSTR_LOAD && instr->op > 0 && instr->arg[1] != TE_NO_ARG && instr->arg[2] == TE_NO_ARG;
}

// Only there too: a load that reads `op` elements past its access, whose port belongs to an earlier load, arg[2].
static inline bool te_is_neighbour(const te_instr *instr) {
    return instr->kind == TE_INSTR_LOAD && instr->op > 0 && !te_gathers_tuples(instr);
}

// A load or a scatter whose index picks a whole row of lanes.
static inline bool te_picks_rows(const te_kernel *kernel, const te_instr *instr, int lane_loop) {
    return te_is_indexed(instr) && !te_has_bit(kernel->instrs[instr->arg[1]].varies, lane_loop) &&
           te_has_bit(kernel->accesses[instr->slot].unit, lane_loop);
}

// Whether the instruction touches memory in a way that the hardware cannot foresee, and wishes can.
bool te_is_wished_for(const te_kernel *kernel, const te_sweep *sweep, const te_instr *instr);

// Of a fold across wide lanes. More rows move the sums less often, and are more streams for the processor to follow.
static inline int te_rows_at_once(const te_sweep *sweep) { return sweep->unrolled_rows ? sweep->unrolled_rows : 8; }

// How far a sweep prefetches each of so many streams.
static inline int te_stream_bytes_ahead(int streams) { return streams > 1 ? 4096 : 8192; }

// Of a set of loops that is not empty.
static inline int te_innermost(unsigned loops) { return te_last_bit(loops | 1); }

// Whether it is a reduction whose lines are *planes*, of several loops.
static inline bool te_has_planes(const te_kernel *kernel) {
    return kernel->kind == TE_KERNEL_REDUCE && te_bit_count(kernel->loops[TE_LOOP_REDUCED]) > 1;
}

// The loop whose lines run abreast, if any do.
static inline int te_abreast_loop(const te_kernel *kernel) { return te_innermost(te_line_loops(kernel)); }

#endif
