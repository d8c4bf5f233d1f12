// The scalar ops: what an elementwise node, or one instruction of a kernel, computes.
#ifndef TE_BASE_OP_H
#define TE_BASE_OP_H

// How an op's operands are typed, and what it gives.
typedef enum {
    TE_TYPING_ANY,      // any type, kept
    TE_TYPING_NUMERIC,  // integers and floats, kept
    TE_TYPING_FLOAT,    // floats, kept; other operands become f32
    TE_TYPING_BITS,     // integers and bool, kept
    TE_TYPING_INTEGER,  // integers, kept
    TE_TYPING_COMPARE,  // any type, gives bool
    TE_TYPING_CLASSIFY, // floats, gives bool; other operands become f32
    TE_TYPING_INTERNAL  // set by the builder
} te_typing;

// X(enum suffix, name, operands, typing, rough cost in additions, infix spelling in a dump)
// Kernels compute arithmetic on bool in i32, so of the ops that keep their type only TE_TYPING_BITS and `select` meet
// bool there. `select` is (condition, a, b). `random` gives 64 bits from an i64 seed and an i64 counter.
// `fma` is a * b + c in floats, which may round once. `decode_*` give the f32 value of a code in an i32; see codes.txt.
// `dot_*` multiply four codes in an i32 by the four signed bytes of another, and add the products.
// `product` is a * b within a contraction: a sum may take it in without rounding it.
// `resolve` gives the position that an i64 index means among so many, counting a negative one from the end; or -1.
// `custom` is a user's snippet, of up to three operands.
#define TE_PUBLIC_OPS(X)                                                                                               \
    X(NEG, neg, 1, NUMERIC, 1, "-")                                                                                    \
    X(ABS, abs, 1, ANY, 1, nullptr)                                                                                    \
    X(SIGN, sign, 1, ANY, 2, nullptr)                                                                                  \
    X(SQUARE, square, 1, ANY, 1, nullptr)                                                                              \
    X(FLOOR, floor, 1, ANY, 1, nullptr)                                                                                \
    X(CEIL, ceil, 1, ANY, 1, nullptr)                                                                                  \
    X(ROUND, round, 1, ANY, 1, nullptr)                                                                                \
    X(RELU, relu, 1, ANY, 1, nullptr)                                                                                  \
    X(NOT, not, 1, BITS, 1, "~")                                                                                       \
    X(RECIPROCAL, reciprocal, 1, FLOAT, 4, nullptr)                                                                    \
    X(SQRT, sqrt, 1, FLOAT, 6, nullptr)                                                                                \
    X(RSQRT, rsqrt, 1, FLOAT, 10, nullptr)                                                                             \
    X(EXP, exp, 1, FLOAT, 14, nullptr)                                                                                 \
    X(EXPM1, expm1, 1, FLOAT, 18, nullptr)                                                                             \
    X(LOG, log, 1, FLOAT, 20, nullptr)                                                                                 \
    X(LOG1P, log1p, 1, FLOAT, 24, nullptr)                                                                             \
    X(SIN, sin, 1, FLOAT, 30, nullptr)                                                                                 \
    X(COS, cos, 1, FLOAT, 30, nullptr)                                                                                 \
    X(TANH, tanh, 1, FLOAT, 20, nullptr)                                                                               \
    X(ERF, erf, 1, FLOAT, 24, nullptr)                                                                                 \
    X(SIGMOID, sigmoid, 1, FLOAT, 20, nullptr)                                                                         \
    X(GELU, gelu, 1, FLOAT, 30, nullptr)                                                                               \
    X(GELU_TANH, gelu_tanh, 1, FLOAT, 26, nullptr)                                                                     \
    X(SILU, silu, 1, FLOAT, 22, nullptr)                                                                               \
    X(SOFTPLUS, softplus, 1, FLOAT, 36, nullptr)                                                                       \
    X(ISNAN, isnan, 1, CLASSIFY, 1, nullptr)                                                                           \
    X(ISINF, isinf, 1, CLASSIFY, 1, nullptr)                                                                           \
    X(ADD, add, 2, ANY, 1, "+")                                                                                        \
    X(SUB, sub, 2, NUMERIC, 1, "-")                                                                                    \
    X(MUL, mul, 2, ANY, 1, "*")                                                                                        \
    X(DIV, div, 2, FLOAT, 4, "/")                                                                                      \
    X(FLOOR_DIV, floor_div, 2, NUMERIC, 24, "//")                                                                      \
    X(MOD, mod, 2, NUMERIC, 24, "%")                                                                                   \
    X(POW, pow, 2, NUMERIC, 48, nullptr)                                                                               \
    X(MAXIMUM, maximum, 2, ANY, 1, nullptr)                                                                            \
    X(MINIMUM, minimum, 2, ANY, 1, nullptr)                                                                            \
    X(ATAN2, atan2, 2, FLOAT, 32, nullptr)                                                                             \
    X(EQ, eq, 2, COMPARE, 1, "==")                                                                                     \
    X(NE, ne, 2, COMPARE, 1, "!=")                                                                                     \
    X(LT, lt, 2, COMPARE, 1, "<")                                                                                      \
    X(LE, le, 2, COMPARE, 1, "<=")                                                                                     \
    X(GT, gt, 2, COMPARE, 1, ">")                                                                                      \
    X(GE, ge, 2, COMPARE, 1, ">=")                                                                                     \
    X(AND, and, 2, BITS, 1, "&")                                                                                       \
    X(OR, or, 2, BITS, 1, "|")                                                                                         \
    X(XOR, xor, 2, BITS, 1, "^")                                                                                       \
    X(SHIFT_LEFT, shift_left, 2, INTEGER, 1, "<<")                                                                     \
    X(SHIFT_RIGHT, shift_right, 2, INTEGER, 1, ">>")
#define TE_OPS(X)                                                                                                      \
    TE_PUBLIC_OPS(X)                                                                                                   \
    X(SELECT, select, 3, INTERNAL, 1, nullptr)                                                                         \
    X(CAST, cast, 1, INTERNAL, 1, nullptr)                                                                             \
    X(FMA, fma, 3, INTERNAL, 1, nullptr)                                                                               \
    X(PRODUCT, product, 2, INTERNAL, 1, "*")                                                                           \
    X(FLOAT_BITS, float_bits, 1, INTERNAL, 1, nullptr)                                                                 \
    X(DECODE_INT4, decode_int4, 2, INTERNAL, 2, nullptr)                                                               \
    X(DECODE_INT2, decode_int2, 2, INTERNAL, 2, nullptr)                                                               \
    X(DECODE_E2M1, decode_e2m1, 2, INTERNAL, 3, nullptr)                                                               \
    X(DECODE_E4M3, decode_e4m3, 1, INTERNAL, 4, nullptr)                                                               \
    X(DECODE_E5M2, decode_e5m2, 1, INTERNAL, 2, nullptr)                                                               \
    X(DECODE_E8M0, decode_e8m0, 1, INTERNAL, 3, nullptr)                                                               \
    X(DOT_INT4, dot_int4, 3, INTERNAL, 5, nullptr)                                                                     \
    X(DOT_INT2, dot_int2, 3, INTERNAL, 5, nullptr)                                                                     \
    X(RESOLVE, resolve, 2, INTERNAL, 4, nullptr)                                                                       \
    X(CUSTOM, custom, 3, INTERNAL, 16, nullptr)                                                                        \
    X(RANDOM, random, 2, INTERNAL, 48, nullptr)

typedef enum {
#define TE_OP_ENUMERATOR(suffix, ...) TE_OP_##suffix,
    TE_OPS(TE_OP_ENUMERATOR)
#undef TE_OP_ENUMERATOR
} te_op;

typedef struct {
    const char *name;
    const char *infix;
    int arity;
    te_typing typing;
    int cost;
} te_op_info;

extern const te_op_info te_ops[];

#endif
