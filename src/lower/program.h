// A program: the nodes that a force must compute, flattened. Its values hold no size, address or number, and are the
// key of its plans.
#ifndef TE_LOWER_PROGRAM_H
#define TE_LOWER_PROGRAM_H

#include "base/alloc.h"
#include "graph/node.h"

enum {
    TE_VALUE_ROOT = 1,         // it gets a lasting buffer
    TE_VALUE_EMPTY = 2,        // it has no elements
    TE_VALUE_PINNED = 4,       // a root that must end up in the buffer of `old`
    TE_VALUE_OLD_SURVIVES = 8, // a root that may not overwrite its target's old value, which is still needed
};

typedef struct {
    te_node_kind kind; // as in the node, except that every leaf with elements is TE_NODE_STORED
    uint8_t op, dtype, axis;
    uint8_t rank, ones; // `ones` has a bit for each axis of size 1
    uint8_t flags, input_count;
    int32_t in[TE_MAX_INPUTS];
    uint32_t label[2];
    int32_t old; // of a root: the leaf whose buffer it may overwrite, or -1
} te_value;

// What becomes of a node when the program has run.
typedef enum : uint8_t {
    TE_FATE_NONE,
    TE_FATE_FORCED, // stored, with its history
    TE_FATE_PLAIN,  // stored, and its history forgotten
    TE_FATE_CACHED, // stored because it was computed once before
    TE_FATE_DROPPED // a cached leaf that nothing will read again
} te_fate;

typedef struct {
    uint32_t holders; // references from outside the program
    te_fate fate;
    uint8_t cost;     // of the costliest path up to it, saturating
    bool survives;    // something may ask for its value after the run
    bool is_old;      // the value that a target had
    bool is_frontier; // a node that was never computed reads it
} te_value_facts;

typedef struct {
    te_node *node;
    int next_input;
} te_visit;

// The options that change a plan.
typedef struct {
    bool is_fused;
    te_dtype operand_type; // what the operands of f32 contractions are rounded to
} te_mode;

enum { TE_MODES = 2 * TE_DTYPE_COUNT };

static inline int te_mode_number(te_mode mode) { return 2 * (int)mode.operand_type + mode.is_fused; }

// The three lists are parallel, and inputs come before their readers. Empty when zeroed.
typedef struct {
    TE_LIST(te_value) values;
    TE_LIST(te_node *) nodes; // not retained
    TE_LIST(te_value_facts) facts;
    TE_LIST(te_visit) stack;
    te_mode mode;
    uint64_t recomputed_record; // nodes made in this record are computed even if they are stored
    uint64_t closing_record;    // stored nodes made in this record forget their history
    bool has_roots, needs_survey;
    bool computes_older; // it computes a node from before `recomputed_record`
} te_program;

void te_program_start(te_program *program, te_mode mode);
void te_program_free(te_program *program);

// The index of a node's value, or -1.
static inline int te_program_find(const te_program *program, const te_node *node) {
    return node->mark < program->nodes.count && program->nodes.items[node->mark] == node ? (int)node->mark : -1;
}

static inline bool te_program_is_leaf(const te_program *program, int index) {
    return program->values.items[index].kind == TE_NODE_STORED;
}

// Adds `node`, and all that it is computed from. It becomes a root unless it is a leaf. Returns its index, or -1 when
// out of memory.
int te_program_add(te_program *program, te_node *node, te_fate fate);

// Adds the new value of a target. `old` is the value it had, to which the caller holds one reference;
// or NULL if that must not be written over.
te_status te_program_add_write(te_program *program, te_node *node, te_node *old, bool is_pinned);

// Finds what outlives the run. That decides which roots may overwrite old values, and makes further roots of values
// that are worth keeping.
void te_program_survey(te_program *program);

#endif
