#include "backend_cpu/short_lines.h"

#include "backend_cpu/accumulators.h"
#include "backend_cpu/job.h"
#include "backend_cpu/levels.h"
#include "backend_cpu/prefetch.h"

// A sweep that stores has to align its rows, and one with zones to find them.
bool te_folds_short_lines(const te_code *code, const te_printer *printer) {
    EACH_PORT (port, printer->sweep)
        if (port->is_written && port->access != TE_NONE) return false;
    return code->variant & TE_VARIANT_SHORT_LINES && printer->sweep->fold == TE_FOLD_ALONG_LANES &&
           printer->zone_count == 0;
}

static void print_line(te_printer *printer, int copies) {
    te_print_accumulators(printer, copies);
    te_print_row_prefetches(printer);
    te_print_level(printer, TE_PER_ROW);
    LINE("long i = 0;");
    for (printer->copies = copies; printer->copies > 0; printer->copies /= 2) {
        LINE("for (; i < (count & -(%d * LANES)); i += %d * LANES) {", printer->copies, printer->copies);
        te_print_prefetches(printer, printer->copies);
        te_print_level(printer, TE_PER_LANE);
        LINE("}");
    }
    printer->copies = 1;
    printer->is_masked = true;
    LINE("if (count & (LANES - 1)) {");
    te_print_level(printer, TE_PER_LANE);
    LINE("}");
    printer->is_masked = false;
    te_print_line_waiting(printer, copies, "line");
}

void te_print_short_lines(te_printer *printer, int copies, int lanes) {
    LINE("b32 on = first_lanes(count & (LANES - 1));");
    te_print_line_pitches(printer);
    LINE("for (long o = 0; o < outers; o += LANES) {");
    LINE("long lines = least(outers - o, LANES);");
    te_print_ports(printer, false);
    te_print_waiting_room(printer);
    LINE("for (long line = 0; line < lines; line++) {");
    print_line(printer, copies > 2 ? 2 : 1);
    te_print_next_line(printer);
    LINE("}");
    te_print_waiting_results(printer, lanes, "lines");
    LINE("}");
}
