// Spells ops in the kernel dialect.
#include "kernel/source.h"

#include "kernel/custom.h"

#include <stdio.h>

enum { NAME_SIZE = 96, MAX_OPERANDS = 3 };

const char *te_source_type(te_dtype type) { return type == TE_BOOL ? "b32" : te_dtype_name(te_dtype_widened(type)); }

static void print_constant(te_text *out, te_dtype type, int value) {
    te_text_print(out, "splat_%s(%d)", te_source_type(type), type == TE_BOOL ? value != 0 : value);
}

static void print_cast(te_text *out, te_dtype to, te_dtype from, const char *operand) {
    if (to == from)
        te_text_print(out, "%s", operand);
    else
        te_text_print(out, "%s_from_%s(%s)", to == TE_BOOL ? "b32" : te_dtype_name(to), te_source_type(from), operand);
}

static bool is_operator(te_op op, te_dtype type) {
    switch (op) {
    case TE_OP_ADD:
    case TE_OP_SUB:
    case TE_OP_MUL:
    case TE_OP_PRODUCT:
    case TE_OP_AND:
    case TE_OP_OR:
    case TE_OP_XOR: return type != TE_BOOL;
    default: return false;
    }
}

static void print_call(te_text *out, const char *name, te_dtype type, const char *const operands[MAX_OPERANDS]) {
    te_text_print(out, "%s_%s(%s", name, te_source_type(type), operands[0]);
    for (int i = 1; i < MAX_OPERANDS && operands[i]; i++) te_text_print(out, ", %s", operands[i]);
    te_text_print(out, ")");
}

static void print_op(te_text *out, te_op op, te_dtype type, const char *const operands[MAX_OPERANDS]) {
    if (is_operator(op, type))
        te_text_print(out, "%s %s %s", operands[0], te_ops[op].infix, operands[1]);
    else
        print_call(out, te_ops[op].name, type, operands);
}

void te_source_expression(te_text *out, const te_kernel *kernel, int index, const char *suffix) {
    const te_instr *instr = &kernel->instrs[index];
    if (instr->kind == TE_INSTR_CONSTANT) {
        print_constant(out, (te_dtype)instr->type, instr->slot);
        return;
    }
    const te_operator *custom = te_operator_of(instr);
    int arity = custom ? (int)custom->definition.input_count : te_ops[instr->op].arity;
    char names[MAX_OPERANDS][NAME_SIZE];
    const char *operands[MAX_OPERANDS] = {};
    for (int i = 0; i < arity && i < MAX_OPERANDS; i++) {
        (void)snprintf(names[i], NAME_SIZE, "v%d%s", instr->arg[i], suffix);
        operands[i] = names[i];
    }
    te_dtype operand_type = te_held_type(kernel, instr->arg[arity - 1]); // the first of a select is its condition
    if (custom) te_text_print(out, "custom_");
    if (custom)
        print_call(out, custom->definition.name, operand_type, operands);
    else if (instr->op == TE_OP_CAST)
        print_cast(out, (te_dtype)instr->type, operand_type, operands[0]);
    else
        print_op(out, (te_op)instr->op, operand_type, operands);
}

void te_source_fold(te_text *out, te_op op, te_dtype type, const char *a, const char *b) {
    print_op(out, op, type, (const char *const[MAX_OPERANDS]){a, b});
}

void te_source_identity(te_text *out, te_op op, te_dtype type) {
    if (op == TE_OP_MAXIMUM || op == TE_OP_MINIMUM)
        te_text_print(out, "%s_%s()", op == TE_OP_MAXIMUM ? "lowest" : "highest", te_source_type(type));
    else
        print_constant(out, type, op == TE_OP_MUL);
}
