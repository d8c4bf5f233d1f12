// Terms: a program's values as the fuser sees them. They have no axes of size 1, are never empty, and are free of
// repeats and of ops that change nothing.
#ifndef TE_LOWER_TERM_H
#define TE_LOWER_TERM_H

#include "lower/program.h"
#include "lower/tape.h"

#include <string.h>

typedef struct te_term te_term;
typedef struct te_group te_group;
typedef struct te_use te_use;
typedef struct te_index te_index;

enum { TE_NONE = -1 };

// X(enum suffix, what a dump says): why a term is stored rather than computed where it is read.
#define TE_REASONS(X)                                                                                                  \
    X(NONE, "")                                                                                                        \
    X(ROOT, "it was asked for")                                                                                        \
    X(EAGER, "fusion is off")                                                                                          \
    X(SHARED, "it is read in several places, and costs more to recompute than to store")                               \
    X(BROADCAST, "it is costly, and each element is read many times")                                                  \
    X(PADDING, "windows are read faster from stored padding")                                                          \
    X(OPERAND, "it is too costly to recompute for each tile of a contraction")                                         \
    X(ONE_CORE, "its reader already has a contraction or a reduction over other axes")                                 \
    X(PARTLY_READ, "it is a reduction or contraction whose reader takes elements more than once, or under a mask")     \
    X(FEW_LINES, "its lines are too few and too long to keep the device busy through several passes")                  \
    X(WAITING, "its reader updates targets in one launch with others")                                                 \
    X(RESHAPE, "it is read through a reshape that does not factor")                                                    \
    X(LAYOUT, "it is laid out once, in the order in which it is read")                                                 \
    X(TAIL, "its readers run in long rows if it is repeated along the short last axes")                                \
    X(TAIL_LAST, "a reduction runs in long rows if it leaves the short last axes to a second kernel")                  \
    X(BUDGET, "the kernel that reads it is full")                                                                      \
    X(SORTED, "a sort is a kernel of its own")                                                                         \
    X(STATISTIC, "the gradient of attention recomputes the softmax from it")                                           \
    X(GUARD, "it chooses between two forms of a later kernel")                                                         \
    X(OPAQUE_INPUT, "an opaque operator reads it")                                                                     \
    X(OPAQUE_RESULT, "an opaque operator writes it")                                                                   \
    X(CHECKPOINT, "a part of the forward pass is recomputed from it, or once it exists")                               \
    X(WRITTEN, "part of its buffer is written over")                                                                   \
    X(SNAPSHOT, "it is read after its source is written over")                                                         \
    X(SPARED, "a part of it is written over, and the original is still needed")                                        \
    X(PINNED, "it must end up in its target's own memory")                                                             \
    X(STAGED, "it is read from elements of its target other than those it goes to")

typedef enum {
#define TE_REASON_ENUMERATOR(suffix, text) TE_REASON_##suffix,
    TE_REASONS(TE_REASON_ENUMERATOR)
#undef TE_REASON_ENUMERATOR
} te_reason;

// A kernel that siblings of `term` may join, and how it indexes that.
typedef struct te_seat {
    te_group *group;
    const te_term *term;
    const te_index *index;
    const struct te_seat *earlier;
} te_seat;

// Terms that elementwise ops and views connect.
typedef struct te_family {
    struct te_family *parent;
    const te_seat *maps, *lines; // for its members, and for reductions of its members
    const te_seat *passes;       // for its members that read such a reduction, in the kernel of one
    bool updates_target;
} te_family;

struct te_term {
    te_node_kind kind;
    uint8_t op, dtype; // as in a value. A NUMBER whose `value` is TE_NONE is `op`, everywhere.
    int8_t axis;       // of an UPDATE or SCATTER, an axis of in[1]; TE_NONE if it has size 1
    int8_t rank, reduced_rank, input_count;
    bool is_part;      // of its one reader's op, and never stored
    bool ends_product; // it is a DOT, or may become the epilogue of one
    int value;         // in the program
    te_size dim[TE_MAX_RANK];
    te_term *in[TE_MAX_INPUTS];
    // The axis of this term that each axis of each input follows; from TE_MAX_RANK on, a reduced axis. A SCATTER's
    // index follows in[1]. A VIEW has the reverse: the input's axis that each of its own runs along.
    int8_t follows[TE_MAX_INPUTS][TE_MAX_RANK];
    // VIEW: steps, then starts. PAD: the start and size of in[0]. TAKE: the size of in[0]. REDUCE, DOT: the reduced
    // sizes. UPDATE: strides, then the offset. SCATTER: those, then the index's stride and limit.
    te_size *params;

    // Of a DOT that is a fold: the scores, the SOFTMAX if it has one, and the STATISTICs of that which are asked for.
    te_term *scores, *softmax, *statistics[2];
    TE_ARRAY(te_term *) arguments, results; // of a CALL; NULL where empty
    te_term *after;                         // of a COPY: what must be stored before it is read
    te_term *guard;                         // of the DOT or the products of a TE_DOT_HOLED: its third input
    int holed;                              // and which of its operands has the holes
    int custom;                             // of a MAP with TE_OP_CUSTOM: the operator
    int reshaped_views;                     // how many RESHAPEs of VIEWs of it there are
    te_term *last_reshaped;              // the latest of those that others may merge with; they chain by `next_listed`
    te_term *plain_operand;              // of a fold: in[0] before it was rebuilt over the SOFTMAX
    te_term *first_listed, *next_listed; // the terms whose latest input it is
    te_term *mean;                // of a sum: itself divided by its count, which equal numbers alone would not merge
    te_term *widened;             // its latest copy with a tail; see tails.c
    const te_seat *fold_seats[2]; // of scores: for folds whose reduced axis is the scores' last, and for the others

    int root;             // the root value that it holds, or TE_NONE
    te_term *destination; // the input whose buffer it may end up in
    te_term *wants;       // the term whose buffer it would write over
    te_term *claimant;    // the reverse

    int readers;       // terms
    int reducers;      // those of them that are reductions, which its other readers may take in
    int cost, loads;   // of an element, down to what is likely to be stored
    uint64_t sources;  // a bit, shared now and then, for each of those loads
    unsigned cuts;     // the axes that must be parted from the next, somewhere above those loads
    unsigned own_cuts; // those that are parted at this term, because it needs that or several of its inputs do
    int generation;    // the most UPDATEs on a path up to it
    te_term *owned;    // a reduction, contraction or scan that could have this term as its epilogue
    te_term *spread;   // a reduction that it is computed from, of its own elements or under a broadcast
    te_family *family;

    te_use *uses;

    te_group *home; // the kernel that stores it
    te_reason reason;
    int least_level; // of its home, for that to come before the kernels that write over it

    TE_ARRAY(te_group *) reading; // the kernels that read its buffer
    int unread;                   // how many of them have yet to run
    int storage;
};

static inline bool te_term_spans_loop(const te_term *term) {
    return term->kind == TE_NODE_REDUCE || term->kind == TE_NODE_DOT || term->kind == TE_NODE_SCAN;
}

static inline bool te_term_writes_part(const te_term *term) {
    return term->kind == TE_NODE_UPDATE || term->kind == TE_NODE_SCATTER;
}

// Whether it writes a part into another buffer than that of in[0], which has the other parts: its target's or, once it
// has given up what it wants, a new one.
static inline bool te_term_moves_in(const te_term *term) {
    return te_term_writes_part(term) && term->wants != term->in[0];
}

static inline bool te_term_rearranges(const te_term *term) {
    return term->kind == TE_NODE_VIEW || term->kind == TE_NODE_RESHAPE;
}

// The axes of a MAP, a REDUCE or a DOT that input `k` has, without the reduced ones.
static inline unsigned te_term_axes_of_input(const te_term *term, int k) {
    unsigned axes = 0;
    for (int axis = 0; axis < term->in[k]->rank; axis++) axes |= te_bit(term->follows[k][axis]);
    return axes & te_bits_below(TE_MAX_RANK);
}

// The term with the same elements in the same order that is no RESHAPE.
static inline te_term *te_term_unshaped(te_term *term) {
    while (term->kind == TE_NODE_RESHAPE) term = term->in[0];
    return term;
}

static inline te_size te_term_count(te_tape *tape, const te_term *term) {
    return te_size_product(tape, term->dim, term->rank);
}

static inline void te_term_copy_dims(te_term *term, const te_term *source) {
    term->rank = source->rank;
    memcpy(term->dim, source->dim, sizeof term->dim);
}

static inline bool te_term_has_dims_of(te_tape *tape, const te_term *term, const te_term *other) {
    bool same = term->rank == other->rank;
    for (int axis = 0; same && axis < term->rank; axis++) same = te_size_equal(tape, term->dim[axis], other->dim[axis]);
    return same;
}

static inline te_family *te_family_of(const te_term *term) {
    te_family *family = term->family;
    for (; family->parent; family = family->parent)
        if (family->parent->parent) family->parent = family->parent->parent;
    return family;
}

#endif
