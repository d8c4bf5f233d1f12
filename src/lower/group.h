// Groups: kernels while the fuser builds them. A group is a set of loops, and the uses of terms at indices that are
// affine in those.
#ifndef TE_LOWER_GROUP_H
#define TE_LOWER_GROUP_H

#include "kernel/kernel.h"
#include "lower/term.h"

// A group's variables are its loops, and then the positions that its gathers have loaded. The kernel IR's other loops
// are left for roles that have none.
enum { TE_GROUP_LOOPS = TE_MAX_LOOPS - TE_LOOP_INNER, TE_GROUP_VARIABLES = 30, TE_USE_LISTS = 16 };

typedef struct te_affine {
    te_size base;
    unsigned variables; // those with a stride
    te_size stride[TE_GROUP_VARIABLES];
    struct te_affine *next; // in its group, which rewrites it when a loop is split
} te_affine;

// A position in a term. An axis whose entry is NULL is joined to the next: one row-major position stands for both.
struct te_index {
    const te_affine *axis[TE_MAX_RANK];
};

// A use under a mask matters only where 0 <= position < size, and the same holds of `outer`.
typedef struct te_mask {
    const te_affine *position;
    te_size size;
    const struct te_mask *outer;
    int instr;
    bool picks_field; // its size is 1, and it moved along one short loop when it was made
} te_mask;

enum {
    TE_USE_REPEATED = 1, // its group may meet an element more than once
    TE_USE_OPERAND = 2,  // it is in the prologue of a contraction
    TE_USE_STREAMED = 4, // it is in the left operand of a fold
    TE_USE_WHOLE = 8     // it has no index
};

struct te_use {
    te_term *term;
    te_group *group;
    const te_index *index;
    const te_mask *mask;
    unsigned flags;
    bool is_loaded;
    bool is_repeat;            // its group has an earlier use of its term
    te_use *in[TE_MAX_INPUTS]; // unless it is loaded
    const te_mask *inside;     // of a PAD; NULL if it reads one input alone, which is then in[0]
    int variable;              // of a TAKE; of a DOT in the tile of a fold, its inner loop
    te_use *next;              // of the same term
    te_use *neighbour;         // in the list of its group
    int instr;
};

// Why an output does not overwrite the buffer that it replaces.
typedef enum { TE_HAZARD_NONE, TE_HAZARD_OWN_READ, TE_HAZARD_LATER_READ } te_hazard;

typedef struct {
    te_term *term;
    te_use *use;       // of the term, or of in[1] if it writes a part
    te_use *positions; // of a SCATTER
    te_hazard hazard;
} te_output;

// Where an argument word comes from.
typedef struct {
    enum { TE_WORD_SIZE, TE_WORD_NUMBER, TE_WORD_ADDRESS } kind;
    te_dtype type;
    int source;   // the value of a number; the storage of an address
    te_size size; // of an address, its offset in elements
} te_word;

// A kernel whose contents lie in one run of bytes, by which it can be compared.
typedef struct {
    te_kernel kernel;
    const void *bytes;
    size_t size;
    int index; // among the plan's kernels, or TE_NONE
    TE_ARRAY(te_group *) ready;
} te_packed_kernel;

struct te_group {
    te_tape *tape;
    te_term *head; // the term it was started for
    // A group that reads from another is lower in (level, id).
    int level, id;
    te_kernel_kind kind;
    bool is_waiting;        // it updates targets, and waits for groups like it
    int weight;             // of its uses, in all
    uint64_t sources;       // of its outputs
    const te_term *reduced; // the first REDUCE that it took in
    const te_use *folded;   // of a fold: its DOT, while there is room for a second
    const te_index *along;  // of a fold: the position along the reduced loops

    int loop_count, gather_count;
    int8_t order[TE_GROUP_LOOPS]; // outer to inner
    uint8_t role[TE_GROUP_LOOPS];
    unsigned unsplittable;
    te_size extent[TE_GROUP_VARIABLES];
    te_use **gather; // the TAKE behind each variable that is no loop; NULL until there is one
    te_affine *affines;
    te_use *uses[TE_USE_LISTS]; // by the value of their term

    TE_ARRAY(te_output) outputs;
    TE_ARRAY(te_use *) loads;

    te_packed_kernel *packed;
    te_word *words;
    te_term **accessed;    // by each access of the kernel; NULL if that is not to memory
    te_memo_slot *outline; // of a map of one point: the kernel that it may borrow
    te_group *careful;     // of a group with guards: the same, with the careful form of its kernel

    TE_ARRAY(te_term *) reads;
    int unmet_inputs, unmet_readers;
    bool is_scheduled;
};

static inline unsigned te_group_loops(const te_group *group) { return te_bits_below(group->loop_count); }

static inline bool te_group_writes(const te_group *group, const te_term *term) {
    return term->home && (term->home == group || term->home->careful == group);
}

static inline bool te_group_is_above(const te_group *a, const te_group *b) {
    return a->level != b->level ? a->level > b->level : a->id > b->id;
}

unsigned te_group_loops_in_role(const te_group *group, te_loop_role role);
te_size te_group_points(const te_group *group, unsigned loops);

// Adds an innermost loop, and returns the position along it.
const te_affine *te_group_add_loop(te_group *group, te_size extent, te_loop_role role);

// Has a loop run the other way.
void te_group_reverse_loop(te_group *group, int loop);

// The row-major position within a set of loops.
const te_affine *te_group_position(te_group *group, unsigned loops);

// Gives the position that `take` loads. Its variable is new, unless another TAKE has the same index and limit.
const te_affine *te_group_add_gather(te_group *group, te_use *take, te_size limit);

// A zero that the group keeps up to date.
te_affine *te_affine_new(te_group *group);

// sum += scale * term
void te_affine_add(te_tape *tape, te_affine *sum, const te_affine *term, te_size scale);
bool te_affine_equal(te_tape *tape, const te_affine *a, const te_affine *b);
void te_affine_range(const te_group *group, const te_affine *affine, te_size *least, te_size *most);

te_index *te_index_new(const te_group *group);
bool te_index_equal(te_tape *tape, const te_index *a, const te_index *b, int rank);

// The row-major position of an index into sizes `dim`.
te_affine te_index_flat(te_tape *tape, const te_index *index, const te_size dim[], int rank);

// The same position, with none of the axes in `cuts` joined to the next. That may split loops. Returns NULL if no
// affine index says it.
const te_index *te_index_cut(te_group *group, const te_index *index, const te_size dim[], int rank, unsigned cuts);

// The same element of `from` as an index into `to`, which has the same elements in another shape.
const te_index *te_index_reshaped(te_group *group, const te_index *index, const te_term *from, const te_term *to);

// The loops along which a use moves, directly or through a gather.
unsigned te_use_loops(const te_use *use);

// Whether, as those loops run, the use meets each element of its term exactly once.
bool te_use_is_exact(const te_use *use);

// Whether it meets none twice.
bool te_use_repeats_nothing(const te_use *use);

// Whether a gather picks its elements, and the term has `share` of those or more for each point of `loops`. However the
// picks repeat, computing them is then less work than computing all.
bool te_use_picks_few(const te_use *use, unsigned loops, int64_t share);

#endif
