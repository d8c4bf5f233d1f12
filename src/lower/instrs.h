// Shorthands for the files that write a draft's instructions. Each returns the number of the one that it added.
#ifndef TE_LOWER_INSTRS_H
#define TE_LOWER_INSTRS_H

#include "lower/draft.h"

enum { NO = TE_NO_ARG };

static inline int add(te_draft *draft, te_instr_kind kind, te_op op, te_dtype type, int slot,
                      const int arg[TE_MAX_ARGS]) {
    te_instr instr = {.kind = kind, .op = (uint8_t)op, .type = (uint8_t)type, .slot = slot};
    for (int i = 0; i < TE_MAX_ARGS; i++) instr.arg[i] = arg ? arg[i] : NO;
    TE_APPEND(&draft->planner->arena, draft->instrs, instr);
    return draft->instrs.count - 1;
}

static inline int op3(te_draft *draft, te_op op, te_dtype type, int a, int b, int c) {
    return add(draft, TE_INSTR_OP, op, type, 0, (int[]){a, b, c, NO});
}

static inline int op2(te_draft *draft, te_op op, te_dtype type, int a, int b) { return op3(draft, op, type, a, b, NO); }

static inline int constant(te_draft *draft, te_dtype type, int value) {
    return add(draft, TE_INSTR_CONSTANT, 0, te_dtype_widened(type), value, nullptr);
}

static inline int cast(te_draft *draft, int value, te_dtype type) {
    return te_dtype_widened(draft->instrs.items[value].type) == type ? value : op2(draft, TE_OP_CAST, type, value, NO);
}

#endif
