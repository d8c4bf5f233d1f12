// Index arithmetic that is the same in every lane, such as finding and checking a gathered row. In vectors of 64-bit
// lanes it would take longer than a short row does.
#include "backend_cpu/statement.h"

bool te_is_uniform(const te_printer *printer, int instr) {
    te_dtype type = te_held_type(printer->kernel, instr);
    return (type == TE_I64 || type == TE_BOOL) && !printer->sweep->abreast && !te_is_per_lane(printer, instr);
}

// Whether C's operator gives the op's result.
static bool is_plain_op(te_op op) {
    static const te_op plain[] = {TE_OP_ADD, TE_OP_SUB, TE_OP_MUL, TE_OP_EQ,  TE_OP_NE, TE_OP_LT,
                                  TE_OP_LE,  TE_OP_GT,  TE_OP_GE,  TE_OP_AND, TE_OP_OR, TE_OP_XOR};
    for (size_t i = 0; i < TE_COUNT_OF(plain); i++)
        if (plain[i] == op) return true;
    return false;
}

static te_phrase operation(const te_printer *printer, const te_instr *instr) {
    const int32_t *arg = instr->arg;
    for (int a = 0; a < TE_MAX_ARGS; a++)
        if (arg[a] != TE_NO_ARG && !te_is_uniform(printer, arg[a])) return (te_phrase){""};
    if (instr->op == TE_OP_SELECT) return te_say("one%d ? one%d : one%d", arg[0], arg[1], arg[2]);
    if (instr->op == TE_OP_MAXIMUM) return te_say("most(one%d, one%d)", arg[0], arg[1]);
    if (!is_plain_op((te_op)instr->op)) return (te_phrase){""};
    return te_say("one%d %s one%d", arg[0], te_ops[instr->op].infix, arg[1]);
}

te_phrase te_uniform_expression(const te_printer *printer, int index) {
    const te_instr *instr = &printer->kernel->instrs[index];
    if (!(printer->sweep->uses[index] & TE_COMPUTES)) return (te_phrase){""};
    switch (instr->kind) {
    case TE_INSTR_SCALAR: return te_say(instr->type == TE_BOOL ? "w%d & 1" : "w%d", index);
    case TE_INSTR_CONSTANT: return te_say("%d", instr->type == TE_BOOL ? instr->slot != 0 : instr->slot);
    case TE_INSTR_POSITION: return te_say("p%d", index);
    case TE_INSTR_INSIDE: return te_say("(unsigned long)p%d < w%d", index, instr->arg[0]);
    case TE_INSTR_LOAD:
        return te_is_plain_load(instr) && instr->type == TE_I64 ? te_say("*p%d", index) : (te_phrase){""};
    case TE_INSTR_FAULT: return te_say("raised_if(tile->fault, one%d)", instr->arg[0]);
    case TE_INSTR_OP: return operation(printer, instr);
    default: return (te_phrase){""};
    }
}
