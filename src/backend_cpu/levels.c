#include "backend_cpu/levels.h"

#include "backend_cpu/branch.h"

static te_level level_of(const te_printer *printer, int instr) {
    const te_instr *own = &printer->kernel->instrs[instr];
    bool is_value = own->kind != TE_INSTR_STORE && !(te_is_fold(own) && printer->sweep->uses[instr] & TE_COMPUTES);
    if (printer->sweep->fold == TE_FOLD_ACROSS_LANES && is_value && own->varies &&
        !(own->varies & printer->kernel->loops[TE_LOOP_REDUCED]))
        return te_is_per_lane(printer, instr) ? TE_PER_LINE_OWN : TE_PER_LINE_SHARED;
    if (te_is_per_lane(printer, instr) || (printer->sweep->keeps_order && own->varies)) return TE_PER_LANE;
    return own->varies ? TE_PER_ROW : TE_PER_TILE;
}

static void hold_in_order(const te_printer *printer, int instr) {
    const te_instr *own = &printer->kernel->instrs[instr];
    if (printer->sweep->abreast && own->op == TE_OP_FMA) LINE("keep_order();");
    bool adds_floats = own->kind == TE_INSTR_OP && own->op == TE_OP_ADD && te_dtype_is_float((te_dtype)own->type);
    if (printer->sweep->keeps_order && adds_floats && te_is_per_lane(printer, instr))
        LINE("compute_now(%s, %s);", te_dtype_name((te_dtype)own->type), te_value_name(printer, instr, 0).text);
}

void te_print_level(const te_printer *printer, unsigned levels) {
    const te_sweep *sweep = printer->sweep;
    for (const int *instr = sweep->sequence; instr < sweep->sequence + sweep->length; instr++) {
        if (!(level_of(printer, *instr) & levels) || sweep->branch_of[*instr] != TE_NONE) continue;
        te_print_with_branch(printer, *instr);
        if (levels & TE_PER_LANE) hold_in_order(printer, *instr);
    }
    for (int i = 0; i < printer->kernel->instr_count; i++)
        if (sweep->uses[i] & TE_KEEPS && levels & TE_PER_LANE) te_print_keep(printer, i);
}

bool te_is_position(const te_printer *printer, const te_port *port) {
    return port->access != TE_NONE && !te_instr_touches_memory(&printer->kernel->instrs[port->instr]);
}

// Whether every row reads the same.
static bool is_fixed(const te_printer *printer, const te_port *port) {
    unsigned varies = printer->kernel->instrs[port->instr].varies;
    if (port->is_written) return false;
    return level_of(printer, port->instr) == TE_PER_TILE ||
           (port->access != TE_NONE && varies == te_bit(printer->sweep->lane_loop));
}

void te_print_ports(const te_printer *printer, bool fixed) {
    EACH_PORT (port, printer->sweep) {
        if (is_fixed(printer, port) != fixed) continue;
        long number = port - printer->sweep->ports.items;
        te_phrase type = te_say(te_is_position(printer, port) ? "long " : "%s_cell *", te_cell_name(port->size));
        for (int line = 0; line < te_port_lines(printer, port); line++) {
            te_phrase outer = te_say(line ? "least(o + %d * apart, outers - 1)" : "o", line);
            te_phrase offset = fixed ? (te_phrase){""} : te_say(" + %s * places[%ld].outer", outer.text, number);
            LINE("%s%s = (%s)places[%ld].at%s;", type.text, te_port_name(printer, port, line).text,
                 te_is_position(printer, port) ? "long" : type.text, number, offset.text);
        }
    }
}

void te_print_steps(const te_printer *printer) {
    EACH_PORT (port, printer->sweep) {
        if (port->access == TE_NONE || port->stage != TE_NONE) continue;
        const te_access *access = &printer->kernel->accesses[port->access];
        if (te_may_prefetch(printer, port->instr))
            LINE("long ahead%d = places[%ld].hint;", port->instr, port - printer->sweep->ports.items);
        if (te_is_shuffled(printer->kernel, printer->sweep, &printer->kernel->instrs[port->instr]))
            LINE("long step%d = %d;", port->instr, printer->sweep->skip);
        else if (te_has_bit(access->moves & ~access->unit, printer->sweep->lane_loop))
            LINE("long step%d = places[%ld].lane;", port->instr, port - printer->sweep->ports.items);
    }
}

bool te_moves_by_rows(const te_printer *printer, const te_port *port) {
    return !is_fixed(printer, port) && !te_port_folds(printer, port) &&
           (port->is_written || !(level_of(printer, port->instr) & TE_PER_LINE));
}

// GCC would load these again in each row, and so slow a light fold across the lanes by a quarter.
void te_print_pitches(const te_printer *printer) {
    if (printer->sweep->follows_list) LINE("const long *listed = tile->listed_rows;");
    EACH_PORT (port, printer->sweep) {
        long number = port - printer->sweep->ports.items;
        if (te_moves_by_rows(printer, port)) LINE("long pitch%ld = places[%ld].middle;", number, number);
    }
}

void te_print_next_row(const te_printer *printer) {
    const char *form = printer->sweep->unrolled_rows ? "step_on(%s, pitch%ld);" : "%s += pitch%ld;";
    if (printer->sweep->follows_list) form = "%s += (listed[m + 1] - listed[m]) * pitch%ld;";
    EACH_PORT (port, printer->sweep)
        for (int line = 0; line < te_port_lines(printer, port) && te_moves_by_rows(printer, port); line++)
            LINE(form, te_port_name(printer, port, line).text, port - printer->sweep->ports.items);
}
