// What a program means: the oracle's values, with the API's rules for scopes, records and lifetimes around them.
#ifndef RANDOM_MODEL_H
#define RANDOM_MODEL_H

#include "program.h"

enum { MAX_DEPTH = 8, MAX_ELEMENTS = 300000 };

typedef struct {
    oracle_ref value;
    variable base; // what it is a view or a wrap of, else itself
    int depth;     // of the scope that owns it; 0 once that has ended
    int keeps;
    bool is_memory, is_const;
    variable record; // of a plan that has not been freed: the statement that opened its record
} model_variable;

typedef struct {
    bool is_record, has_failed;
    int first_undo;
    variable opener;
} model_frame;

// The first `count` values of a random op, in row-major order.
typedef const void *model_draw(void *data, opcode op, te_dtype type, int64_t count, int64_t seed);

// Start from all zeros.
typedef struct {
    statement history[MAX_STATEMENTS];
    model_variable variables[MAX_STATEMENTS];
    model_frame frames[MAX_DEPTH];
    int depth;
    struct {
        oracle_ref target, old;
    } undo[MAX_STATEMENTS];
    int undo_count;
    bool is_in_plan;
    bool may_fault;   // an index may have been out of range since the last OP_check_idle
    model_draw *draw; // may be NULL when values do not matter
    void *draw_data;
} model;

// Runs `s` as statement `position`. Returns false, having changed nothing, if it is invalid there or too large.
bool model_step(model *m, const statement *s, variable position);

// Parts of model_step.
void model_define(model *m, const statement *s, variable position);
oracle_ref model_derivative(model *m, variable loss, variable input, oracle_ref direction);

bool model_is_live(const model *m, variable x);
bool model_in_record(const model *m);

// Removes the statements of `p` that are invalid.
void model_prune(program *p);

#endif
