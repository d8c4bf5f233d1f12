#include "base/op.h"

#include <stddef.h>

#define OP_INFO(suffix, name, arity, typing, cost, infix) {#name, infix, arity, TE_TYPING_##typing, cost},
const te_op_info te_ops[] = {TE_OPS(OP_INFO)};
