// The planner, from a program to a schedule. Its passes run in the order in which they are declared here.
#ifndef TE_LOWER_PLANNER_H
#define TE_LOWER_PLANNER_H

#include "kernel/device.h"
#include "lower/schedule.h"

typedef struct {
    te_arena arena;
    te_tape tape;
    const te_program *program;
    const te_device_traits *traits;

    TE_ARRAY(te_term *) terms; // inputs before their readers
    te_term **term_of;         // each value; NULL if it is empty
    int updating_families;
    TE_ARRAY(te_group *) groups;
    te_memo *known_kernels;
    struct te_draft *draft;
    char *packing; // room to pack a kernel in
    size_t packing_bytes;

    te_schedule schedule;
    TE_ARRAY(te_packed_kernel *) kernels; // that the steps name
    TE_ARRAY(te_group *) rows;            // of all steps, in order
} te_planner;

// Plans a surveyed program. Free the planner whether or not this fails.
te_status te_planner_run(te_planner *planner, const te_program *program, const te_device_traits *traits);
void te_planner_free(te_planner *planner);

// Turns values into terms.
void te_simplify(te_planner *planner);

// Works out what the fuser wants to know about a term before it has seen the term's inputs.
void te_estimate(te_planner *planner);

// Cuts the terms into groups.
void te_fuse(te_planner *planner);

// Keeps a group from writing over what it has still to read.
void te_avoid_hazards(te_planner *planner);

// Turns each group into a kernel and the words of one row.
void te_emit_groups(te_planner *planner);

// Orders the groups, gathers them into launches, and gives each stored term its buffer.
void te_order_groups(te_planner *planner);

// --- Shared by the passes ---

// Tree costs up to this are recomputed rather than stored. One value for a whole kernel may cost more.
enum { TE_CHEAP = 8, TE_CHEAP_FOR_A_SCALAR = 256 };

// A term that is not among the planner's terms.
te_term *te_term_new(te_planner *planner, te_node_kind kind, te_dtype type);
te_term *te_term_copy_of(te_planner *planner, te_term *source);

// Lists a term, whose inputs are listed. Returns an earlier one instead if that computes the same.
te_term *te_enlist(te_planner *planner, te_term *term);

// For a REDUCE, a MAP and a VIEW that are about to be listed: each may give it other inputs, which lengthen its rows.
void te_reduce_tail_last(te_planner *planner, te_term *reduction);
void te_keep_tails(te_planner *planner, te_term *map);
void te_keep_tail_in_view(te_planner *planner, te_term *view);

// Lists maps that compute what a REDUCE would, and returns the last; or NULL if it had better stay one.
te_term *te_write_out(te_planner *planner, const te_term *reduction);

// Starts a group, with a loop for each axis of `space`, and returns its use of that.
te_use *te_group_start(te_planner *planner, te_term *head, te_term *space);

// A group that copies all of `source` to `target`, or to the part of it that `target` writes.
te_group *te_group_copying(te_planner *planner, te_term *source, te_term *target);

// The use of `term` in `group` at `index`, which may exist already.
te_use *te_use_of(te_group *group, te_term *term, const te_index *index, const te_mask *mask, unsigned flags);
te_use *te_use_new(te_group *group, te_term *term, const te_index *index, const te_mask *mask);
// A use that no instruction will make: the group only needs the term stored first.
te_use *te_use_whole(te_group *group, te_term *term);
void te_use_load(te_use *use);

// Brings the index of a use of a map, view, pad or gather into the form that te_use_expand needs; false if it cannot.
bool te_use_prepare(te_use *use);

// How many joined positions of its index te_use_prepare would have to split.
int te_use_split_positions(const te_use *use);

// Computes the use in its group, from uses of the term's inputs.
void te_use_expand(te_use *use);

// The use of input `k` at the position of `use`, and at `reduced` along the reduced axes.
te_use *te_use_operand(te_use *use, int k, const te_index *reduced, unsigned flags);

// Why the use's group could not take in `core`, the use's term or one that it owns, as its reduction, contraction or
// scan.
te_reason te_core_obstacle(const te_planner *planner, const te_use *use, const te_term *core);

// Computes a use of such a term in its group, unless there is an obstacle.
te_reason te_core_absorb(const te_planner *planner, te_use *use);

bool te_operand_has_axis(const te_term *dot, int k, int own);

// Whether a DOT that is worth streaming, and has these axes as its rows and columns, should be a fold.
bool te_suits_a_fold(te_planner *planner, const te_term *dot, unsigned rows, unsigned columns);

// Whether `group` can run before all that read the statistics of `fold`.
bool te_fold_precedes_readers(const te_term *fold, const te_group *group);

// Whether `core`, at the position of `use`, can be the second DOT of the use's group.
bool te_fold_has_room_for(const te_use *use, const te_term *core);

// Computes a use of a DOT that has scores, in a group whose loops have their roles.
te_reason te_fold_absorb(te_use *use, const te_index *reduced);

// Computes the uses of a term that lie in the tiles of folds there, whatever becomes of the others, and unlists them.
void te_fold_stream(const te_planner *planner, te_term *term);

void te_group_add_output(te_output output);

// Lets siblings of the use's term join its group.
void te_seat_offer(const te_seat **seats, const te_use *use);

// Keeps a kernel quick to compile.
enum { TE_FULL_WEIGHT = 256 };

// Makes a map a reduction whose lines are the points of `parallel`.
void te_group_make_lines(te_group *group, unsigned parallel);

// Where a use is loaded from, and where an output is stored, in elements.
te_affine te_use_address(const te_use *use);
te_affine te_output_address(const te_output *output);

void te_emit_group(te_planner *planner, te_group *group);

// Gives a CALL its arguments and results, and lists the terms of an opaque one.
void te_translate_call(te_planner *planner, te_term *call);
te_group *te_start_opaque(te_planner *planner, te_term *call);
void te_emit_opaque(te_planner *planner, te_group *group);

#endif
