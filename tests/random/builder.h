// What the generator's files share: random choices, and emitting statements that the model accepts.
//
// A function that returns a variable returns 0 if its statement was invalid, and so does any that is then given that 0.
// C leaves the order of arguments open, so no two arguments or initializers of one call may both draw or emit.
#ifndef RANDOM_BUILDER_H
#define RANDOM_BUILDER_H

#include "generate.h"
#include "model.h"

enum { SIZES = 4, MAX_MOVES = 32 };

typedef struct {
    program *program;
    model model;
    device_abilities device;
    uint64_t choices; // draws that are the same in every round
    uint64_t details; // draws that differ between rounds
    int64_t sizes[SIZES];
    te_dtype type; // of most inputs
    oracle_flavor flavor;
    int mixing;          // the percentage of inputs that have another type
    bool differentiates; // the program only computes, in f64, and ends in gradients
    int moves;
    variable plan; // the last one compiled
    variable results[MAX_MOVES];
    bool is_read[MAX_STATEMENTS], is_written[MAX_STATEMENTS];
} builder;

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
#define ONE_OF(b, type, ...) ((type[]){__VA_ARGS__}[choose(b, LENGTH(((type[]){__VA_ARGS__})))])
#define EMIT(b, name, ...) emit(b, (statement){.op = OP_##name, __VA_ARGS__})

// Draws from [0, count): a choice, and a detail. Both give 0 if there is nothing to draw from.
int choose(builder *b, int count);
int64_t detail(builder *b, int64_t count);
bool chance(builder *b, int percent);

// Counts the operands itself.
variable emit(builder *b, statement s);

static inline operand of(variable x) { return (operand){.tensor = x}; }
te_shape shape_of(const builder *b, variable x);
te_dtype type_of(const builder *b, variable x);

// An axis of `x`, perhaps counted from the end, and the size of one.
int any_axis(builder *b, variable x);
int64_t size_along(const builder *b, variable x, int axis);

int64_t any_size(builder *b);
te_shape any_shape(builder *b);
te_axes any_order(builder *b, int rank);
te_dtype any_type(builder *b);
te_dtype usual_type(builder *b);
operand any_number(builder *b, te_dtype beside);
oracle_recipe any_recipe(builder *b);

// The live result of an earlier move, most often the last.
variable pick(builder *b);

// inputs.c: a new tensor in any layout; indices below `bound`; an operand that broadcasts to `shape`.
variable new_input(builder *b, te_dtype type, te_shape shape);
variable new_indices(builder *b, te_shape shape, int64_t bound);
variable tensor_fitting(builder *b, te_shape shape);
operand operand_fitting(builder *b, te_shape shape, te_dtype beside);

// A move adds a few statements that start from `x`, and returns the tensor that later moves should see.
typedef variable move(builder *b, variable x);

// compute.c
move move_unary, move_binary, move_select, move_cast, move_reduce, move_along, move_normalize, move_matmul, move_einsum,
    move_attention, move_convolution;
variable combine(builder *b, variable x, operand y);

// arrange.c
move move_view, move_mirror, move_stencil, move_join, move_pad, move_gather, move_scatter, move_mask;

// mutate.c
move move_assign, move_shift, move_write_rows, move_update_many, move_open, move_close, move_force, move_run,
    move_lifetime;

#endif
