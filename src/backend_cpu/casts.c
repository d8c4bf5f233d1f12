#include "backend_cpu/casts.h"

enum { DEEPEST_SEARCH = 4 };

bool te_is_cast_from(const te_printer *printer, int index, te_dtype type) {
    const te_instr *instr = &printer->kernel->instrs[index];
    return printer->sweep->uses[index] & TE_COMPUTES && instr->kind == TE_INSTR_OP && instr->op == TE_OP_CAST &&
           te_held_type(printer->kernel, instr->arg[0]) == type;
}

// Whether the op's result has no more digits than its operands.
static bool adds_no_digits(te_op op) {
    static const te_op exact[] = {TE_OP_NEG,   TE_OP_ABS,  TE_OP_SIGN,    TE_OP_FLOOR,   TE_OP_CEIL,
                                  TE_OP_ROUND, TE_OP_RELU, TE_OP_MAXIMUM, TE_OP_MINIMUM, TE_OP_SELECT};
    for (size_t i = 0; i < TE_COUNT_OF(exact); i++)
        if (exact[i] == op) return true;
    return false;
}

// Whether a narrow float type surely holds the value. Constants are small integers.
static bool fits(const te_kernel *kernel, int index, te_dtype type, int depth) {
    const te_instr *instr = &kernel->instrs[index];
    if (instr->type == type || instr->kind == TE_INSTR_CONSTANT) return true;
    if (instr->kind != TE_INSTR_OP || !adds_no_digits((te_op)instr->op) || depth == DEEPEST_SEARCH) return false;
    for (int a = instr->op == TE_OP_SELECT; a < te_ops[instr->op].arity; a++)
        if (!fits(kernel, instr->arg[a], type, depth + 1)) return false;
    return true;
}

// An op's NaN has no more bits than those of its operands.
static bool has_bf16_nans(const te_kernel *kernel, const te_instr *instr) {
    if (instr->kind != TE_INSTR_OP || instr->op >= TE_OP_SELECT) return false;
    for (int a = 0; a < te_ops[instr->op].arity; a++)
        if (kernel->instrs[instr->arg[a]].kind != TE_INSTR_SCALAR && !fits(kernel, instr->arg[a], TE_BF16, 0))
            return false;
    return true;
}

static te_phrase short_rounding(const te_printer *printer, te_dtype type, int from, int copy) {
    te_phrase value = te_value_name(printer, from, copy);
    if (fits(printer->kernel, from, type, 0)) return value;
    bool spares_test = type == TE_BF16 && has_bf16_nans(printer->kernel, &printer->kernel->instrs[from]);
    return spares_test ? te_say("round_to_bf16_f32(%s)", value.text) : (te_phrase){""};
}

// A position can be counted in lanes half as wide.
static te_phrase short_index(const te_printer *printer, int from, int copy) {
    const te_instr *wide = &printer->kernel->instrs[from];
    if (te_is_uniform(printer, from)) return te_say("splat_i32((int)one%d)", from);
    if (wide->kind == TE_INSTR_POSITION && te_has_bit(wide->varies, printer->sweep->lane_loop) &&
        printer->sweep->uses[from] & TE_COMPUTES)
        return te_position_lanes(printer, "narrow_ramp", from, copy);
    return (te_phrase){""};
}

te_phrase te_short_cast(const te_printer *printer, int index, int copy) {
    const te_instr *cast = &printer->kernel->instrs[index];
    if ((cast->type == TE_BF16 || cast->type == TE_F16) && te_is_cast_from(printer, index, TE_F32))
        return short_rounding(printer, (te_dtype)cast->type, cast->arg[0], copy);
    if (cast->type == TE_I32 && te_is_cast_from(printer, index, TE_I64))
        return short_index(printer, cast->arg[0], copy);
    return (te_phrase){""};
}
