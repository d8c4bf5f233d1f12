// A program: a list of calls of the public API, as plain data that can be run, edited and printed.
#ifndef RANDOM_PROGRAM_H
#define RANDOM_PROGRAM_H

#include "oracle/oracle.h"

#include <stdio.h>

// The calls that the library and the oracle spell alike. Whoever expands a list defines the words in capitals: Tn is
// operand n as a tensor and An as a te_arg, Nn is an integer, and the others are the fields of a statement.
// clang-format off
#define UNARY_CALL(name) CALL(name, (T0))
#define BINARY_CALL(name) CALL(name, (A0, A1))
#define VIEW_CALLS                                                                                                     \
    CALL(reshape, (T0, SHAPE)) CALL(unsqueeze, (T0, AXIS)) CALL(squeeze, (T0, AXIS)) CALL(broadcast, (T0, SHAPE))      \
    CALL(transpose, (T0)) CALL(permute, (T0, AXES)) CALL(flip, (T0, AXIS)) CALL(slice, (T0, AXIS, N0, N1))             \
    CALL(slice_by, (T0, AXIS, N0, N1, N2)) CALL(window, (T0, AXIS, N0, N1))
#define CALLS                                                                                                          \
    ORACLE_UNARY_OPS(UNARY_CALL) ORACLE_BINARY_OPS(BINARY_CALL)                                                        \
    CALL(where, (T0, A1, A2)) CALL(clip, (T0, A1, A2)) CALL(cast, (T0, TYPE))                                          \
    CALL(sum, (T0, AXES)) CALL(prod, (T0, AXES)) CALL(mean, (T0, AXES)) CALL(var, (T0, AXES))                          \
    CALL(logsumexp, (T0, AXES)) CALL(max, (T0, AXES)) CALL(min, (T0, AXES)) CALL(any, (T0, AXES))                      \
    CALL(all, (T0, AXES))                                                                                              \
    CALL(cumsum, (T0, AXIS)) CALL(softmax, (T0, AXIS)) CALL(log_softmax, (T0, AXIS)) CALL(argmax, (T0, AXIS))          \
    CALL(argmin, (T0, AXIS)) CALL(sort, (T0, AXIS)) CALL(argsort, (T0, AXIS)) CALL(topk, (T0, N0, AXIS, nullptr))         \
    CALL(matmul, (T0, T1)) CALL(einsum, (TEXT, PARTS))                                                                 \
    VIEW_CALLS                                                                                                         \
    CALL(concat, (PARTS, AXIS)) CALL(stack, (PARTS, AXIS)) CALL(pad, (T0, AXIS, N0, N1, A1))                           \
    CALL(roll, (T0, AXIS, N0)) CALL(take, (T0, T1, AXIS)) CALL(take_along, (T0, T1, AXIS))                             \
    CALL(index_add, (T0, T1, T2, AXIS)) CALL(index_set, (T0, T1, T2, AXIS)) CALL(tril, (T0, N0))                       \
    CALL(triu, (T0, N0)) CALL(one_hot, (T0, N0, TYPE))                                                                 \
    CALL(zeros, (CTX TYPE, SHAPE)) CALL(full, (CTX TYPE, SHAPE, A0)) CALL(arange, (CTX TYPE, N0))
// clang-format on

typedef enum {
    OP_nothing, // a statement that was removed
#define CALL(name, arguments) OP_##name,
    CALLS
#undef CALL
        OP_topk_indices,
    OP_from_host,
    OP_copy_to,
    OP_uniform, // of the seed A0
    OP_normal,
    OP_derivative, // of the loss T0, as its input T1 moves along T2
    OP_wrap,       // the memory T0, from its element N0
    OP_wrap_const,
    OP_wrap_strided,
    OP_scope_return, // the ops up to this one give a tensor
    OP_memory,       // an array of the caller's
    OP_assign,
    OP_write,
    OP_bad_assign, // an assignment that fails, and with it the open record
    OP_scope_begin,
    OP_scope_end,
    OP_record,
    OP_commit,
    OP_discard,
    OP_compile,
    OP_run, // the plan T0
    OP_plan_free,
    OP_keep,
    OP_release,
    OP_eval,
    OP_set_fusion,
    OP_check,      // reads T0, which may be memory, and compares it with the oracle's
    OP_check_idle, // no tensor and no byte is live
    OP_COUNT
} opcode;

enum { MAX_OPERANDS = 4, MAX_STATEMENTS = 1024 };

// The position of the statement that made a tensor. Statement 0 is always empty, so that 0 can mean none.
typedef int variable;

typedef struct {
    variable tensor;
    te_arg number; // stands in for a tensor if its kind is not TE_ARG_TENSOR
} operand;

typedef struct {
    opcode op;
    int count;
    operand in[MAX_OPERANDS];
    te_dtype type;
    te_shape shape;
    te_axes axes;
    int axis;
    int64_t n[3];
    int64_t strides[TE_MAX_RANK];
    oracle_recipe recipe; // of host data
    char text[32];
} statement;

typedef struct {
    int count;
    statement at[MAX_STATEMENTS];
} program;

static inline bool is_number(operand x) { return x.number.kind != TE_ARG_TENSOR; }
static inline bool is_view(opcode op) { return op >= OP_reshape && op <= OP_window; }
static inline bool is_wrap(opcode op) { return op >= OP_wrap && op <= OP_wrap_strided; }
static inline bool gives_tensor(opcode op) { return op != OP_nothing && op <= OP_scope_return; }

// Prints `p` as the body of a C function that has `ctx`.
void program_print(const program *p, FILE *out);

#endif
