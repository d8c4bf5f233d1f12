// The kernel IR: what the fuser hands to a back end.
//
// A kernel is loops, accesses, and one list of typed scalar instructions in SSA form. It holds no size, address or
// number, and knows no threads, tiles or lanes. Those it gets at each launch in a *row* of 64-bit argument words:
//
//     the extent of each loop | for each access, its base and its free strides | the scalars
//
// Every extent is at least 1. Nothing bounds extents and offsets to 32 bits.
//
// An output may share memory with an input that is read at the same element. So a back end must evaluate each point
// once (no overlapping tails), load all that a point needs before it stores any of it, and never keep partial results
// in an output. Stores come last among the instructions.
#ifndef TE_KERNEL_KERNEL_H
#define TE_KERNEL_KERNEL_H

#include "base/bits.h"
#include "base/dtype.h"
#include "base/op.h"

// The longest loop whose points may be fields, as x, y and z are those of a position.
enum { TE_MOST_FIELDS = 16 };

// What the CPU needs to unroll such a loop: rows in all, and in a run along the loop before it.
enum { TE_MANY_RECORDS = 4096, TE_LONG_RUN_OF_RECORDS = 128 };

enum { TE_MAX_LOOPS = 20, TE_MAX_ARGS = 4, TE_NO_ARG = -1 };

// Loops are listed role by role, in this order. Within a role they run from outer to inner, and the last is the one
// along which most accesses have stride 1 (of parallel loops in a map: the first store). Each role that a kind uses has
// at least one loop, if only of extent 1.
typedef enum {
    TE_LOOP_PARALLEL, // in a contraction, the batch
    TE_LOOP_ROW,      // of a contraction: the left operand varies along it, and the right does not
    TE_LOOP_COLUMN,   // the reverse
    TE_LOOP_REDUCED,
    TE_LOOP_INNER, // of a fold: one for each SCORE, so perhaps none
    TE_LOOP_ROLES
} te_loop_role;

typedef enum {
    // Parallel loops only.
    TE_KERNEL_MAP,
    // For each point of the parallel loops (a "line"), `pass_count` passes over the reduced loops. Each REDUCE
    // accumulates in its own pass, and what follows may use its result. Stores that move along the reduced loops
    // happen in the last pass; the others once per line, after it. A kernel of one pass may have few long lines, which
    // a back end splits; one of several passes has many lines or short ones (see te_device_traits).
    TE_KERNEL_REDUCE,
    // One DOT, over the first four roles of loops. Its operands' cones are the prologues; the rest is the epilogue.
    TE_KERNEL_CONTRACT,
    // One SCAN over one reduced loop. Stores move along that loop.
    TE_KERNEL_SCAN,
    // One SORT over one reduced loop, and one store, of its result.
    TE_KERNEL_SORT,
    // One SCATTER and no other store. The one reduced loop must seem to run in order, but sums may be blocked like
    // REDUCE.
    TE_KERNEL_SCATTER,
    // Attention and its gradients: a contraction in f32 whose left operand is computed tile by tile from contractions
    // of its own, and never stored. It has one or two DOTs, up to two SCOREs, and at most one SOFTMAX and one GATE;
    // with a SOFTMAX it has one DOT. Only the left operands of the DOTs are computed from SCOREs and the SOFTMAX, and
    // they never vary along a column. Stores are those of a contraction, or of a STATISTIC, once for each row.
    TE_KERNEL_FOLD,
    // A user's own function or GLSL: see custom.h.
    TE_KERNEL_OPAQUE
} te_kernel_kind;

// An affine function of the loops: base + sum of stride * loop. For memory the base is a byte address, aligned to the
// element, and the strides count elements. Strides may be negative.
typedef struct {
    uint32_t moves; // the loops whose stride may differ from 0
    uint32_t unit;  // those of them whose stride is 1; the rest are free, each with an argument word
    uint32_t word;  // of the base; the free strides follow, in loop order
} te_access;

typedef enum : uint8_t {
    TE_INSTR_SCALAR,   // the argument word `slot`: a value of this type in its low bits; a bool is 0 or 1
    TE_INSTR_CONSTANT, // the small integer `slot`, as this type
    TE_INSTR_POSITION, // the i64 value of access `slot`
    // Bool: 0 <= the value of access `slot` < arg[0], which is an i64 SCALAR. Unless `op` is 0 it picks a *field*: it
    // moves along one short loop, and holds at the point op - 1 of that alone.
    TE_INSTR_INSIDE,
    // The element at access `slot`, and arg[1] (i64, optional) elements further. Where arg[0] (bool, optional) is
    // false it touches no memory and gives 0. Any byte but 0 loads as true.
    TE_INSTR_LOAD,
    // `op` on the arguments. Only TE_OP_CAST has a narrow type: it rounds, wraps or saturates to that.
    // The `slot` of TE_OP_CUSTOM is the operator's id.
    TE_INSTR_OP,
    // Folds arg[0] over the reduced loops by `op`: ADD, MUL, MAXIMUM or MINIMUM, in i32, i64, f32 or f64. Float sums
    // are blocked, so that their error grows slowly, and their order depends on the extents and the device alone.
    TE_INSTR_REDUCE,
    // The sum of arg[0] * arg[1] over the reduced loops, in i32, i64, f32 or f64; FMA is allowed. Both operands are
    // exactly representable in the te_dtype `slot`.
    TE_INSTR_DOT,
    // The sum of arg[0] up to and including this point of the reduced loop, in i64, f32 or f64; blocked like REDUCE.
    TE_INSTR_SCAN,
    // At point j of the reduced loop, the i64 point whose arg[0] (i32, i64, f32 or f64) is the j-th in a stable sort:
    // ascending if `op` is LT, descending if GT. NaN is the largest value, and -0 equals 0.
    TE_INSTR_SORT,
    // Where arg[0] (bool) is true, raises the device's index fault. It happens wherever its argument is computed.
    // Its value is its argument's.
    TE_INSTR_FAULT,
    // Writes arg[0], which is exactly representable in this type, at access `slot`. A bool is written as 0 or 1.
    TE_INSTR_STORE,
    // Adds (`op` ADD; never f16, bf16 or bool) or writes (`op` SELECT) arg[0] at access `slot` plus arg[1] * arg[2]
    // elements. The i64 arg[1] is in [0, arg[3]), or -1 to skip the point; arg[2] and arg[3] are i64 SCALARs.
    // Different lines never touch the same element.
    TE_INSTR_SCATTER,
    // As DOT, but over the one inner loop `op`. arg[0] varies along no reduced loop, arg[1] along no row, and neither
    // along a column.
    TE_INSTR_SCORE,
    // The softmax of arg[0] over the reduced loops. The DOT's left operand is linear in it, up to rounding, so a back
    // end may give exp(arg[0] - the largest so far) instead, and rescale the sums. A row that is all -inf, or has +inf
    // or NaN, gives NaN.
    TE_INSTR_SOFTMAX,
    // Of the SOFTMAX arg[0]: the largest of its arguments (`op` MAXIMUM), or the sum of exp(each - that) (`op` ADD).
    TE_INSTR_STATISTIC,
    // Where arg[0] (bool, computed from no SCORE) is false, the SOFTMAX's argument is -inf and the DOTs' left operands
    // are 0. A back end skips each tile in which it is false throughout. Nothing reads this instruction.
    TE_INSTR_GATE
} te_instr_kind;

typedef struct {
    te_instr_kind kind;
    uint8_t op;               // te_op
    uint8_t type;             // te_dtype; the value is held as te_dtype_widened of it
    uint8_t pass;             // how many passes must have ended before the value exists; a REDUCE runs in pass - 1
    int32_t slot;             // see te_instr_kind
    int32_t arg[TE_MAX_ARGS]; // earlier instructions, or TE_NO_ARG
    uint32_t varies;          // the loops along which the value may change
} te_instr;

typedef struct te_kernel {
    te_kernel_kind kind;
    int loop_count;
    uint32_t loops[TE_LOOP_ROLES]; // the loops of each role
    int pass_count;                // 1 unless TE_KERNEL_REDUCE
    int word_count;                // of one row
    // The last so many accesses are *guards*: bools that no instruction reads. A kernel with guards has one row, and
    // comes in two forms that are launched in turn. The careful one does nothing if all guards are true, and the other
    // nothing unless they are.
    int guard_count, is_careful;
    int access_count;
    int instr_count;
    te_access *accesses;
    te_instr *instrs;
} te_kernel;

// The argument word that holds a free stride.
static inline int te_stride_word(const te_access *access, int loop) {
    return (int)access->word + 1 + te_bit_count(access->moves & ~access->unit & te_bits_below(loop));
}

static inline int64_t te_stride(const te_access *access, int loop, const int64_t *row) {
    if (!te_has_bit(access->moves, loop)) return 0;
    return te_has_bit(access->unit, loop) ? 1 : row[te_stride_word(access, loop)];
}

// The product of the extents of a set of loops.
static inline int64_t te_points(unsigned loops, const int64_t *row) {
    int64_t points = 1;
    TE_EACH_BIT (loop, loops) points *= row[loop];
    return points;
}

static inline unsigned te_all_loops(const te_kernel *kernel) { return te_bits_below(kernel->loop_count); }

// The loops that are not reduced: each of their points is a line.
static inline unsigned te_line_loops(const te_kernel *kernel) {
    return te_all_loops(kernel) & ~kernel->loops[TE_LOOP_REDUCED];
}

static inline int te_first_guard(const te_kernel *kernel) { return kernel->access_count - kernel->guard_count; }

// The innermost loop of a role.
static inline int te_inner_loop(const te_kernel *kernel, te_loop_role role) { return te_last_bit(kernel->loops[role]); }

// The type that the value of instruction `index` is held in: bool, i32, i64, f32 or f64.
static inline te_dtype te_held_type(const te_kernel *kernel, int index) {
    return te_dtype_widened((te_dtype)kernel->instrs[index].type);
}

// Whether the instruction's value comes from a whole loop: REDUCE, DOT, SCAN, SORT, SCORE, SOFTMAX or STATISTIC.
bool te_instr_spans_loop(const te_instr *instr);

// Whether `slot` names an access, and whether that access is to memory.
bool te_instr_has_access(const te_instr *instr);
static inline bool te_instr_touches_memory(const te_instr *instr) {
    return instr->kind == TE_INSTR_LOAD || instr->kind == TE_INSTR_STORE || instr->kind == TE_INSTR_SCATTER;
}

// A gather or a scatter.
static inline bool te_is_indexed(const te_instr *instr) {
    return (instr->kind == TE_INSTR_LOAD || instr->kind == TE_INSTR_SCATTER) && instr->arg[1] != TE_NO_ARG;
}

// The loops along which the element that an instruction touches may change.
static inline unsigned te_address_loops(const te_kernel *kernel, const te_instr *instr) {
    return kernel->accesses[instr->slot].moves | (te_is_indexed(instr) ? kernel->instrs[instr->arg[1]].varies : 0);
}

static inline bool te_is_fold(const te_instr *instr) {
    return instr->kind == TE_INSTR_REDUCE || instr->kind == TE_INSTR_DOT || instr->kind == TE_INSTR_SCAN;
}

static inline int te_count_folds(const te_kernel *kernel) {
    int folds = 0;
    for (int i = 0; i < kernel->instr_count; i++) folds += te_is_fold(&kernel->instrs[i]);
    return folds;
}

// The op by which a REDUCE, DOT or SCAN takes in a term.
static inline te_op te_fold_op(const te_instr *instr) {
    return instr->kind == TE_INSTR_REDUCE ? (te_op)instr->op : TE_OP_ADD;
}

// About as many additions.
static inline int te_instr_cost(const te_instr *instr) {
    return instr->kind == TE_INSTR_OP ? te_ops[instr->op].cost : 1;
}

// The first instruction of a kind, or -1.
int te_kernel_find(const te_kernel *kernel, te_instr_kind kind);

// Extends `needed`, one flag per instruction, to all that the flagged instructions are computed from. It does not look
// behind an instruction that spans a loop, nor behind one flagged in `known`, which may be NULL.
void te_kernel_mark_cone(const te_kernel *kernel, const bool *known, bool *needed);

// Whether any instruction has this type.
bool te_kernel_uses_type(const te_kernel *kernel, te_dtype type);

// The summed te_op_info.cost of the instructions that vary along any of `loops`, with 1 for each that is no op.
int te_kernel_cost(const te_kernel *kernel, unsigned loops);

// A kernel as one run of bytes, aligned to 4, which is equal for equal kernels. An unpacked kernel points into it.
size_t te_kernel_packed_size(const te_kernel *kernel);
void te_kernel_pack(const te_kernel *kernel, void *bytes);
te_kernel te_kernel_unpack(void *bytes);

const char *te_kernel_kind_name(te_kernel_kind kind);

#endif
