// The planner never holds a size as a number. It holds an entry of a tape, which says how the size follows from the
// program's nodes, and learns about it only by asking a question. The answer goes on the tape as a guard. Replaying
// the tape on other nodes therefore gives every size of the plan, and tells whether planning afresh would give the same
// plan.
#ifndef TE_LOWER_TAPE_H
#define TE_LOWER_TAPE_H

#include "graph/node.h"
#include "lower/arena.h"

typedef int32_t te_size;
enum { TE_ZERO, TE_ONE };

typedef struct {
    int32_t op, a, b;
} te_tape_entry;

typedef struct {
    te_size first_reader, next;
} te_tape_links;

typedef struct {
    te_arena *arena;
    te_node *const *nodes;
    TE_ARRAY(te_tape_entry) entries;
    TE_ARRAY(int64_t) values;
    // To find an entry again: it is listed under its node, or under the later of its operands. Lists end at TE_ZERO.
    TE_ARRAY(te_tape_links) links;
    te_size *first_of_node;
    te_memo *constants;
} te_tape;

void te_tape_start(te_tape *tape, te_arena *arena, te_node *const nodes[], size_t node_count);

// Computes each entry into `values`. Returns false at the first guard that fails.
bool te_tape_replay(const te_tape_entry *entries, int count, te_node *const nodes[], int64_t values[]);

te_size te_size_constant(te_tape *tape, int64_t value);
te_size te_size_dim(te_tape *tape, int node, int axis);
te_size te_size_param(te_tape *tape, int node, int index);

te_size te_size_add(te_tape *tape, te_size a, te_size b);
te_size te_size_sub(te_tape *tape, te_size a, te_size b);
te_size te_size_mul(te_tape *tape, te_size a, te_size b);
te_size te_size_div(te_tape *tape, te_size a, te_size positive); // rounds down
te_size te_size_mod(te_tape *tape, te_size a, te_size positive);
te_size te_size_abs(te_tape *tape, te_size a);
te_size te_size_product(te_tape *tape, const te_size sizes[], int count);

bool te_size_equal(te_tape *tape, te_size a, te_size b);
bool te_size_less(te_tape *tape, te_size a, te_size b);
bool te_size_divides(te_tape *tape, te_size positive, te_size a);

#endif
