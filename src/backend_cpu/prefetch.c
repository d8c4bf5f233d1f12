#include "backend_cpu/prefetch.h"

#include "backend_cpu/picked_rows.h"
#include "backend_cpu/zone.h"

enum { BRIEF_BYTES_AHEAD = 8192, ABREAST_BYTES_AHEAD = 2048 };

static bool loads_lanes(const te_printer *printer, const te_port *port) {
    return port->access != TE_NONE && te_is_unmasked_load(printer, port->instr) &&
           te_has_bit(printer->kernel->accesses[port->access].unit, printer->sweep->lane_loop);
}

// Whether every row of a line loads the same lanes, as with the scales of blocks.
static bool is_same_in_each_row(const te_printer *printer, const te_port *port) {
    unsigned rows = printer->kernel->loops[TE_LOOP_REDUCED] & ~te_bit(printer->sweep->lane_loop);
    return rows && !(printer->kernel->instrs[port->instr].varies & rows);
}

static bool is_hinted(const te_printer *printer, const te_port *port) {
    return loads_lanes(printer, port) && te_may_prefetch(printer, port->instr);
}

static te_phrase place_of(const te_printer *printer, const te_port *port) {
    return te_say("places[%ld]", port - printer->sweep->ports.items);
}

// A fold across the lanes reads several rows at once, but asks for the later ones in the order of memory.
static void print_cursor(const te_printer *printer, const te_port *port) {
    te_phrase place = place_of(printer, port);
    const char *cell = te_cell_name(port->size);
    LINE("%s_cell *later%d = (%s_cell *)%s.at + o * %s.outer + ahead%d;", cell, port->instr, cell, place.text,
         place.text, port->instr);
    LINE("long asked%d = 0, down%d = %s.middle;", port->instr, port->instr, place.text);
}

// Each of the lines abreast is a stream, which leaps to its next line where this one ends.
static void print_line_end(const te_printer *printer, const te_port *port) {
    te_phrase place = place_of(printer, port);
    LINE("long length%d = (middles - 1) * %s.middle + count;", port->instr, place.text);
    LINE("%s_cell *near_end%d = p%da + length%d - %d;", te_cell_name(port->size), port->instr, port->instr, port->instr,
         ABREAST_BYTES_AHEAD / port->size);
    LINE("long leap%d = %s.outer - length%d;", port->instr, place.text, port->instr);
}

void te_print_prefetch_setup(const te_printer *printer) {
    EACH_PORT (port, printer->sweep) {
        if (!is_hinted(printer, port)) continue;
        if (printer->sweep->fold == TE_FOLD_ACROSS_LANES) print_cursor(printer, port);
        if (printer->sweep->abreast && !is_same_in_each_row(printer, port)) print_line_end(printer, port);
    }
}

// Memory serves an even flow best, so rows that all load the same ask for one of the next lines each.
static void print_abreast(const te_printer *printer, const te_port *port, int vectors) {
    int abreast = printer->sweep->abreast, instr = port->instr;
    LINE("if (ahead%d) {", instr);
    if (is_same_in_each_row(printer, port)) {
        LINE("prefetch(p%da + (m %% %d * apart + 1) * %s.outer + i, %d * LANES);", instr, abreast,
             place_of(printer, port).text, vectors);
    } else {
        LINE("long soon = i + %d + (p%da + i >= near_end%d ? leap%d : 0);", ABREAST_BYTES_AHEAD / port->size, instr,
             instr, instr);
        for (int line = 0; line < abreast; line++)
            LINE("prefetch(%s + soon, %d * LANES);", te_port_pointer(printer, 'p', instr, line).text, vectors);
    }
    LINE("}");
}

static void print_hinted(const te_printer *printer, const te_port *port, int vectors) {
    int instr = port->instr;
    if (printer->sweep->abreast)
        print_abreast(printer, port, vectors);
    else if (printer->sweep->fold == TE_FOLD_ACROSS_LANES)
        LINE("if (ahead%d) prefetch_on(later%d, asked%d, %d * LANES, count, down%d);", instr, instr, instr, vectors,
             instr);
    else if (!printer->is_masked && !printer->sweep->is_light)
        LINE("if (ahead%d) prefetch(p%d + ahead%d + i, %d * LANES);", instr, instr, instr, vectors);
}

void te_print_row_prefetches(const te_printer *printer) {
    EACH_PORT (port, printer->sweep)
        if (printer->sweep->is_light && is_hinted(printer, port))
            LINE("if (ahead%d) prefetch_short_row(p%d + ahead%d, count);", port->instr, port->instr, port->instr);
}

te_phrase te_unless_prefetching(const te_printer *printer) {
    te_phrase condition = {""};
    EACH_PORT (port, printer->sweep)
        if (is_hinted(printer, port)) condition = te_say("%s && !ahead%d", condition.text, port->instr);
    return condition;
}

// A map, a scan, a scatter or a single realigned pass reads such a load straight through.
static bool is_stream(const te_printer *printer, const te_port *port) {
    const te_kernel *kernel = printer->kernel;
    if (te_is_hidden(printer, port->instr) || printer->sweep->follows_list) return false;
    bool has_one_pass = kernel->kind == TE_KERNEL_MAP || kernel->kind == TE_KERNEL_SCAN ||
                        kernel->kind == TE_KERNEL_SCATTER ||
                        (printer->sweep->realigned_lanes && kernel->pass_count == 1);
    return has_one_pass && !printer->is_masked && loads_lanes(printer, port) &&
           kernel->instrs[port->instr].varies == te_all_loops(kernel);
}

void te_print_grant(const te_printer *printer, const char *vectors) {
    if (printer->sweep->grants_wishes) LINE("if (wish < last_wish) grant(%s);", vectors);
}

static int count_streams(const te_printer *printer) {
    int streams = 0;
    EACH_PORT (port, printer->sweep) streams += is_stream(printer, port);
    return streams;
}

// In elements. A scan across the lanes asks for its next tile. Of loads that overlap, the worker knows which one leads.
static te_phrase stream_lead(const te_printer *printer, const te_port *port) {
    if (printer->sweep->fold == TE_FOLD_ACROSS_LANES)
        return te_say("middles * %s.middle", place_of(printer, port).text);
    if (printer->sweep->realigned_lanes) return te_say("%s.hint", place_of(printer, port).text);
    return te_say("%d", te_stream_bytes_ahead(count_streams(printer)) / port->size);
}

void te_print_prefetches(const te_printer *printer, int vectors) {
    if (!printer->known_rows)
        te_print_grant(printer, te_say("%d", vectors * (printer->sweep->abreast ? printer->sweep->abreast : 1)).text);
    EACH_PORT (port, printer->sweep)
        if (is_hinted(printer, port) && !printer->known_rows && !te_is_hidden(printer, port->instr))
            print_hinted(printer, port, vectors);
    te_print_paced_prefetches(printer, vectors);
    if (count_streams(printer) == 0) return;
    LINE("if (tile->streams) {");
    EACH_PORT (port, printer->sweep)
        if (is_stream(printer, port))
            LINE("prefetch(p%d + i + %s, %d * LANES);", port->instr, stream_lead(printer, port).text, vectors);
    LINE("}");
}

// The hardware loses track of loads that overlap.
void te_print_brief_prefetches(const te_printer *printer) {
    te_print_grant(printer, "(count + LANES - 1) / LANES");
    if (count_streams(printer) == 0) return;
    LINE("if (__builtin_expect(tile->streams, 0)) {");
    EACH_PORT (port, printer->sweep)
        if (is_stream(printer, port))
            LINE("prefetch_short_row(p%d + %d, count);", port->instr, BRIEF_BYTES_AHEAD / port->size);
    LINE("}");
}
