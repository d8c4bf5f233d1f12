#include "backend_cpu/picked_rows.h"

#include "backend_cpu/levels.h"
#include "backend_cpu/worker.h"

static bool picks_rows(const te_printer *printer, const te_port *port) {
    return port->access != TE_NONE &&
           te_picks_rows(printer->kernel, &printer->kernel->instrs[port->instr], printer->sweep->lane_loop);
}

static bool is_plain_row(const te_printer *printer, const te_port *port) {
    const te_instr *instr = &printer->kernel->instrs[port->instr];
    return instr->kind == TE_INSTR_LOAD && !te_is_indexed(instr) && instr->varies == te_all_loops(printer->kernel);
}

static const te_port *first_to_pick_rows(const te_printer *printer) {
    EACH_PORT (port, printer->sweep)
        if (picks_rows(printer, port)) return port;
    return nullptr;
}

bool te_print_owner_test(const te_printer *printer) {
    EACH_PORT (port, printer->sweep) {
        if (!port->is_written || !picks_rows(printer, port) || printer->sweep->follows_list) continue;
        LINE("if ((one%d & tile->owner_bits) == tile->owner) {", printer->kernel->instrs[port->instr].arg[1]);
        return true;
    }
    return false;
}

void te_print_row_distance(const te_printer *printer) {
    const te_port *indexed = first_to_pick_rows(printer);
    if (!indexed) return;
    LINE("long rows_ahead = least(places[%ld].hint, 3 + outers * middles / 8);", indexed - printer->sweep->ports.items);
    LINE("long outers_ahead = outers > 1 && middles < 2 * rows_ahead ? (rows_ahead + middles - 1) / middles : 0;");
    LINE("long middles_ahead = outers_ahead ? 0 : least(rows_ahead, 3 + middles / 8);");
}

// Whether a sweep that follows a list asks for a later row at the port, soon<instr>, as it goes along this one.
static bool is_paced(const te_printer *printer, const te_port *port) {
    return printer->sweep->follows_list && (picks_rows(printer, port) || is_plain_row(printer, port));
}

static te_phrase row_at(const te_printer *printer, const te_port *port) {
    const int32_t *arg = printer->kernel->instrs[port->instr].arg;
    if (port->is_written) return te_say("p%d + one%d * w%d", port->instr, arg[1], arg[2]);
    return te_say(picks_rows(printer, port) ? "p%d + one%d" : "p%d", port->instr, arg[1]);
}

// `levels` have the indices.
static void print_prefetches(const te_printer *printer, unsigned levels) {
    te_print_level(printer, levels);
    bool skips_rows = te_print_owner_test(printer);
    EACH_PORT (port, printer->sweep) {
        if (is_paced(printer, port))
            LINE("__builtin_prefetch((soon%d = %s) + count - 1);", port->instr, row_at(printer, port).text);
        else if (picks_rows(printer, port))
            LINE("prefetch_row(%s, count);", row_at(printer, port).text);
    }
    if (skips_rows) LINE("}");
}

void te_print_paced_prefetches(const te_printer *printer, int vectors) {
    EACH_PORT (port, printer->sweep)
        if (is_paced(printer, port)) LINE("prefetch(soon%d + i, %d * LANES);", port->instr, vectors);
}

// The hardware follows wide rows by itself, of which a tile has only a few.
static void print_all_rows_ahead(const te_printer *printer) {
    LINE("if (__builtin_expect(foreseeing && count <= %d, 0)) {", TE_WIDE_LANES);
    LINE("long later = o + outers_ahead, o = later;");
    te_print_ports(printer, false);
    LINE("for (long m = 0; m < middles; m++) {");
    print_prefetches(printer, TE_PER_LINE_SHARED | TE_PER_ROW);
    te_print_next_row(printer);
    LINE("}");
    LINE("}");
}

void te_print_outer_ahead(const te_printer *printer) {
    if (!first_to_pick_rows(printer)) return;
    bool is_across = printer->sweep->fold == TE_FOLD_ACROSS_LANES;
    LINE("long foreseeing = rows_ahead && o + outers_ahead < outers ? middles%s : 0;",
         is_across ? "" : " - middles_ahead");
    if (is_across) print_all_rows_ahead(printer);
}

// The indices and factors of listed rows lie far apart too, and the look ahead would wait for them.
static void print_listed_scalars_ahead(const te_printer *printer) {
    EACH_PORT (port, printer->sweep) {
        const te_instr *instr = &printer->kernel->instrs[port->instr];
        if (instr->kind == TE_INSTR_LOAD && !te_is_indexed(instr) &&
            instr->varies == printer->kernel->loops[TE_LOOP_REDUCED])
            LINE("__builtin_prefetch(p%d + (listed[least(m + 2 * middles_ahead, middles)] - listed[m]) * pitch%ld);",
                 port->instr, port - printer->sweep->ports.items);
    }
}

void te_print_row_ahead(const te_printer *printer, const char *row) {
    if (!first_to_pick_rows(printer)) return;
    if (printer->sweep->follows_list) print_listed_scalars_ahead(printer);
    EACH_PORT (port, printer->sweep)
        if (is_paced(printer, port)) LINE("__auto_type soon%d = p%d;", port->instr, port->instr);
    LINE("if (__builtin_expect(%s < foreseeing, 0)) {", row);
    const char *rows = printer->sweep->follows_list ? "(listed[m + middles_ahead] - listed[m])" : "middles_ahead";
    EACH_PORT (port, printer->sweep) {
        if (!te_moves_by_rows(printer, port)) continue;
        te_phrase name = te_port_name(printer, port, 0);
        long number = port - printer->sweep->ports.items;
        LINE("__auto_type later_%s = %s + (outers_ahead * places[%ld].outer + %s * pitch%ld);", name.text, name.text,
             number, rows, number);
        LINE("__auto_type %s = later_%s;", name.text, name.text);
    }
    print_prefetches(printer, TE_PER_ROW);
    LINE("}");
}
