// The resolution behind the value v7 is r7.
#include "backend_cpu/indices.h"

static bool resolves_index(const te_printer *printer, int index) {
    const te_instr *instr = &printer->kernel->instrs[index];
    return instr->kind == TE_INSTR_OP && instr->op == TE_OP_RESOLVE && printer->sweep->uses[index] & TE_COMPUTES;
}

// Whether it tests or clamps a position that the sweep resolves.
static bool checks_position(const te_printer *printer, int index) {
    const te_instr *instr = &printer->kernel->instrs[index];
    return instr->kind == TE_INSTR_OP && (instr->op == TE_OP_LT || instr->op == TE_OP_MAXIMUM) &&
           printer->sweep->uses[index] & TE_COMPUTES && resolves_index(printer, instr->arg[0]) &&
           te_is_zero(&printer->kernel->instrs[instr->arg[1]]);
}

static te_phrase resolution_of(const te_printer *printer, int index, int copy) {
    return te_say("r%s", te_value_name(printer, index, copy).text + 1);
}

te_phrase te_index_check(const te_printer *printer, int index, int copy) {
    const te_instr *instr = &printer->kernel->instrs[index];
    if (!te_has_bit(instr->varies, printer->sweep->lane_loop)) return (te_phrase){""};
    if (resolves_index(printer, index)) {
        te_phrase found = resolution_of(printer, index, copy);
        LINE("resolution %s = resolve_lanes(%s, %s);", found.text, te_value_name(printer, instr->arg[0], copy).text,
             te_value_name(printer, instr->arg[1], copy).text);
        return te_say("select_i64(%s.strays, splat_i64(-1), whole_of(%s.position))", found.text, found.text);
    }
    if (!checks_position(printer, index)) return (te_phrase){""};
    return te_say(instr->op == TE_OP_LT ? "%s.strays" : "whole_of(%s.position)",
                  resolution_of(printer, instr->arg[0], copy).text);
}

te_phrase te_uniform_index_check(const te_printer *printer, int index) {
    const te_instr *instr = &printer->kernel->instrs[index];
    if (resolves_index(printer, index)) {
        LINE("one_resolution r%d = resolve_one(one%d, one%d);", index, instr->arg[0], instr->arg[1]);
        return te_say("r%d.stray ? -1 : r%d.position", index, index);
    }
    if (!checks_position(printer, index)) return (te_phrase){""};
    return te_say(instr->op == TE_OP_LT ? "r%d.stray" : "r%d.position", instr->arg[0]);
}

te_phrase te_uniform_strays(const te_printer *printer, int index) {
    const te_instr *instr = &printer->kernel->instrs[index];
    if (instr->kind == TE_INSTR_FAULT) return te_say("v%d", instr->arg[0]);
    return checks_position(printer, index) && instr->op == TE_OP_LT ? te_say("r%d.strays", instr->arg[0])
                                                                    : (te_phrase){""};
}
