// The resolution behind the value v7 is r7.
#include "backend_cpu/indices.h"

#include "backend_cpu/window.h"

static bool resolves_lanes(const te_printer *printer, int index) {
    const te_instr *instr = &printer->kernel->instrs[index];
    return instr->kind == TE_INSTR_OP && instr->op == TE_OP_RESOLVE && printer->sweep->uses[index] & TE_COMPUTES &&
           te_has_bit(instr->varies, printer->sweep->lane_loop);
}

static te_phrase resolution_of(const te_printer *printer, int index, int copy) {
    return te_say("r%s", te_value_name(printer, index, copy).text + 1);
}

te_phrase te_index_check(const te_printer *printer, int index, int copy) {
    const te_instr *instr = &printer->kernel->instrs[index];
    if (resolves_lanes(printer, index)) {
        te_phrase found = resolution_of(printer, index, copy);
        LINE("resolution %s = resolve_lanes(%s, %s);", found.text, te_value_name(printer, instr->arg[0], copy).text,
             te_value_name(printer, instr->arg[1], copy).text);
        return te_say("select_i64(%s.strays, splat_i64(-1), whole_of(%s.position))", found.text, found.text);
    }
    bool is_check = instr->kind == TE_INSTR_OP && (instr->op == TE_OP_LT || instr->op == TE_OP_MAXIMUM);
    if (!is_check || !resolves_lanes(printer, instr->arg[0]) || !te_is_zero(&printer->kernel->instrs[instr->arg[1]]))
        return (te_phrase){""};
    return te_say(instr->op == TE_OP_LT ? "%s.strays" : "whole_of(%s.position)",
                  resolution_of(printer, instr->arg[0], copy).text);
}
