// What the back ends share of writing source code: the spelling of ops, and a library of the functions they call.
//
// Both are in the *kernel dialect*, a common subset of C with vector extensions and of GLSL. A value is a vector of
// lanes in C and a scalar in GLSL. A back end defines, ahead of all else:
//
//     b32 i32 u32 i64 u64 f32 f64   the types; b32 is bool, as a lane mask in C
//     fn                            what precedes a function's definition
//     rare_fn                       the same for a long one that few values need, which C compiles once, out of line
//     let                           what precedes a variable's; in GLSL `precise`, which forbids contraction to FMA
//
// Literals are written 1, 1u, 1L, 1UL and 1.5f, and convert to any type that holds them. The two languages share no
// spelling of an f64 literal, so one that f32 cannot hold is made from its bits.
//
// The operators + - * on numbers, / on floats, and & | ^ ~ << >> on integers (counts below the width) work on two
// values of one type, or a value and a literal. Signed integers wrap. On a GPU `/` may be 2.5 ulps off, and wrong for
// a divisor above 2^126; div_T is neither. All else is a function named <op>_<type>, which takes values only.
// The *primitives* come from the back end's own library:
//
//     splat_T(literal)                        every type; splat_b32 takes 0 or 1
//     eq_T ne_T lt_T le_T gt_T ge_T           every type but b32; IEEE, so only `ne` holds for NaN
//     and_b32 or_b32 xor_b32 not_b32
//     select_T(condition, a, b)               every type
//     any_lane(b32)                           a plain truth value for `if` and `while`
//     fma_T sqrt_T floor_T                    f32 and f64; `fma` may round twice, and `sqrt` be a few ulps off
//     bits_of_f32 f32_of_bits                 to and from u32
//     bits_of_f64 f64_of_bits                 to and from u64
//     convert_<to>_<from>                     as a C cast among the six numeric types; integers wrap
//     quotient_u32 quotient_u64               for a divisor that is not 0
//
// A library is text: definitions separated by blank lines. Each is a function or a function-like macro, after any
// comment lines. One whose first line is like `each f32 f64` stands for one definition per listed type, with that type
// in place of every `$`.
#ifndef TE_KERNEL_SOURCE_H
#define TE_KERNEL_SOURCE_H

#include "base/text.h"
#include "kernel/kernel.h"

// The dialect's name for the type that `type` is held in.
const char *te_source_type(te_dtype type);

// Prints the expression for a TE_INSTR_OP or TE_INSTR_CONSTANT. The value of instruction 7 is named v7<suffix>.
void te_source_expression(te_text *out, const te_kernel *kernel, int index, const char *suffix);

// Prints the expression that folds `b` into `a` by the op of a REDUCE, and the one that such a fold starts from.
void te_source_fold(te_text *out, te_op op, te_dtype type, const char *a, const char *b);
void te_source_identity(te_text *out, te_op op, te_dtype type);

// Prints the definitions that `code` needs, each after those it needs itself. They come from `libraries`, which ends
// with NULL, and then from the shared library; the first of a name wins, so a back end can replace any function.
void te_source_link(te_text *out, const char *code, const char *const libraries[]);

#endif
