// A kernel whose instructions are written, but whose loops are still those of its group.
#ifndef TE_LOWER_DRAFT_H
#define TE_LOWER_DRAFT_H

#include "lower/planner.h"

typedef struct {
    te_affine position; // over loops only
    te_term *term;      // NULL if it is not to memory
    bool is_written;
    int limit; // of a test of bounds that picks no field: its size, among the scalars. Else TE_NONE.
} te_draft_access;

// A DOT or a product whose terms do not count where `operand` is -0.
typedef struct {
    int product, operand;
    te_term *guard;
} te_draft_holes;

// The instructions of a gather; `position` is TE_NONE until it has any.
typedef struct {
    int position, is_stray;
    int offset; // the position times `stride`
    te_size stride;
} te_draft_gather;

// One planner's drafts all use the same arrays, so that a plan of many kernels stays small.
typedef struct te_draft {
    te_planner *planner;
    te_group *group;
    TE_ARRAY(te_instr) instrs; // the slot of a SCALAR counts from the first of `scalars`
    TE_ARRAY(te_draft_access) accesses;
    TE_ARRAY(te_word) scalars;
    te_draft_gather gathers[TE_GROUP_VARIABLES];
    bool has_scores; // a fold's gate has been seen to
    int gate_steps;
    TE_ARRAY(te_draft_holes) holes; // in the order of their products
    bool is_careful;
    TE_ARRAY(te_access) final_accesses;
    TE_ARRAY(te_word) words;
} te_draft;

// An empty draft, which lasts until the planner starts another.
te_draft *te_draft_start(te_planner *planner, te_group *group);

// Orders and merges the loops, lays out the words, and gives the group its kernel.
void te_draft_finish(te_draft *draft);

// As te_draft_finish, for a draft with holes: it gives the group its guards, and its careful twin.
void te_draft_finish_guarded(te_draft *draft);

// The one kernel of the plan that equals `kernel`.
te_packed_kernel *te_pack_kernel(te_planner *planner, const te_kernel *kernel);

// Lets each map of one point borrow the kernel of a longer one that computes the same, so that they share a launch.
void te_share_one_point_kernels(te_planner *planner);

#endif
