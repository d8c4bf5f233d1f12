#include "backend_cpu/short_lines.h"

#include "backend_cpu/accumulators.h"
#include "backend_cpu/job.h"
#include "backend_cpu/levels.h"
#include "backend_cpu/picked_rows.h"
#include "backend_cpu/prefetch.h"
#include "backend_cpu/zone.h"

// A sweep that stores has to align its rows, unless they are one vector, and one with zones has to find them.
bool te_folds_short_lines(const te_kernel *kernel, const te_code *code, const te_sweep *sweep) {
    if (!(code->variant & TE_VARIANT_SHORT_LINES) || sweep->fold != TE_FOLD_ALONG_LANES) return false;
    EACH_PORT (port, sweep)
        if (port->is_written && port->access != TE_NONE && !sweep->is_short) return false;
    te_zone zones[TE_MOST_ZONES];
    return te_find_zones(kernel, code, sweep, zones) == 0;
}

static void print_masked_vector(te_printer *printer) {
    printer->copies = 1;
    printer->is_masked = true;
    te_print_level(printer, TE_PER_LANE);
    printer->is_masked = false;
}

static void print_vectors(te_printer *printer, int copies) {
    LINE("long i = 0;");
    for (printer->copies = copies; printer->copies > 0; printer->copies /= 2) {
        LINE("for (; i < (count & -(%d * LANES)); i += %d * LANES) {", printer->copies, printer->copies);
        te_print_prefetches(printer, printer->copies);
        te_print_level(printer, TE_PER_LANE);
        LINE("}");
    }
    LINE("if (count & (LANES - 1)) {");
    print_masked_vector(printer);
    LINE("}");
}

static void print_line(te_printer *printer, int copies) {
    te_print_row_ahead(printer, "m + line");
    te_print_accumulators(printer, copies);
    te_print_row_prefetches(printer);
    te_print_level(printer, TE_PER_ROW);
    if (printer->sweep->is_short) {
        te_print_grant(printer, "1");
        print_masked_vector(printer);
    } else {
        print_vectors(printer, copies);
    }
    te_print_line_waiting(printer, copies, "line");
}

void te_print_short_lines(te_printer *printer, int copies, int lanes) {
    if (!printer->sweep->is_short) LINE("b32 on = first_lanes(count & (LANES - 1));");
    LINE("for (long o = 0; o < outers; o++) {");
    te_print_outer_ahead(printer);
    te_print_ports(printer, false);
    LINE("for (long m = 0; m < middles; m += LANES) {");
    LINE("long lines = least(middles - m, LANES);");
    te_print_waiting_room(printer);
    LINE("for (long line = 0; line < lines; line++) {");
    print_line(printer, copies > 2 ? 2 : 1);
    te_print_next_row(printer);
    LINE("}");
    te_print_waiting_results(printer, lanes, "lines");
    LINE("}");
    LINE("}");
}
