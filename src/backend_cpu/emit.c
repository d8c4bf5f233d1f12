// The function of a sweep, and its loops over rows.
#include "backend_cpu/emit.h"

#include "backend_cpu/accumulators.h"
#include "backend_cpu/lane_loops.h"
#include "backend_cpu/levels.h"
#include "backend_cpu/picked_rows.h"
#include "backend_cpu/prefetch.h"
#include "backend_cpu/short_lines.h"
#include "backend_cpu/stagger.h"
#include "backend_cpu/zone.h"

static void print_brief_rows(te_printer *printer) {
    printer->is_brief = true;
    LINE("if (tile->is_brief) {");
    LINE("for (long m = 0; m < middles; m++) {");
    te_print_level(printer, TE_PER_ROW);
    te_print_row_zones(printer);
    te_print_brief_prefetches(printer);
    LINE("long i = 0;");
    te_print_brief_lane_loops(printer);
    te_print_next_row(printer);
    LINE("}");
    LINE("continue;");
    LINE("}");
    printer->is_brief = false;
}

static void print_outer_loop(te_printer *printer, int copies, int lanes) {
    const te_sweep *sweep = printer->sweep;
    // Lines abreast lie far apart, so that each goes on into its neighbour as one stream.
    if (sweep->abreast) LINE("long apart = (outers + %d) / %d;", sweep->abreast - 1, sweep->abreast);
    LINE("for (long o = 0; o < %s; o++) {", sweep->abreast ? "apart" : "outers");
    te_print_outer_ahead(printer);
    if (sweep->fold == TE_FOLD_ACROSS_LANES) {
        te_print_prefetch_setup(printer);
        te_print_lane_loops(printer, copies);
        if (te_has_planes(printer->kernel)) te_print_going_on(printer);
    } else {
        te_print_ports(printer, false);
        te_print_prefetch_setup(printer);
        te_print_accumulators(printer, sweep->abreast ? sweep->abreast : copies ? copies : 1);
        if (sweep->has_brief_rows) print_brief_rows(printer);
        LINE("for (long m = 0; m < middles; m++) {");
        te_print_row_ahead(printer, "m");
        te_print_row_prefetches(printer);
        te_print_level(printer, TE_PER_ROW);
        te_print_row_zones(printer);
        bool skips_rows = te_print_owner_test(printer);
        te_print_lane_loops(printer, copies);
        if (skips_rows) LINE("}");
        te_print_next_row(printer);
        LINE("}");
        te_print_line_results(printer, sweep->abreast ? 1 : copies, lanes);
    }
    LINE("}");
}

// The source must serve any processor, so it has both kinds of load.
static void print_realigned_loops(te_printer *printer, int copies, int lanes) {
    LINE("if (tile->has_quick_straddles) {");
    printer->straddles = true;
    print_outer_loop(printer, copies, lanes);
    printer->straddles = false;
    LINE("} else {");
    print_outer_loop(printer, copies, lanes);
    LINE("}");
}

static void print_sweep(te_printer *printer, const te_code *code, const char *name, int copies) {
    const te_sweep *sweep = printer->sweep;
    LINE("// %s", sweep->purpose);
    LINE("void %s(const struct tile *tile, const struct place *restrict places) {", name);
    LINE("long outers = tile->outers, middles = tile->middles, count = tile->lanes%s;",
         sweep->fold ? ", continues = tile->continues" : "");
    if (sweep->grants_wishes) {
        LINE("char **wish = tile->wishes->next, **last_wish = tile->wishes->end;");
        LINE("long pace = tile->wishes->pace;");
    }
    if (sweep->is_short) {
        LINE("const long i = 0;");
        LINE("b32 on = first_lanes(count);");
    }
    te_print_steps(printer);
    te_print_pitches(printer);
    te_print_row_distance(printer);
    te_print_ports(printer, true);
    te_print_level(printer, TE_PER_TILE);
    te_print_tile_zones(printer);
    if (sweep->folds_short_lines)
        te_print_short_lines(printer, copies, code->lanes);
    else if (sweep->realigned_lanes && copies > 1)
        print_realigned_loops(printer, copies, code->lanes);
    else
        print_outer_loop(printer, copies, code->lanes);
    if (sweep->grants_wishes) LINE("tile->wishes->next = wish;");
    LINE("}");
}

te_phrase te_sweep_name(int member, size_t number) {
    return member ? te_say("kernel%d_sweep%zu", member, number) : te_say("sweep%zu", number);
}

void te_emit_sweep(te_text *out, const te_isa *isa, const te_kernel *kernel, const te_code *code, size_t number,
                   const char *name) {
    const te_sweep *sweep = &code->sweeps.items[number];
    if (sweep->staggers) {
        te_emit_staggered(out, isa, kernel, code, name);
        return;
    }
    te_zone zones[TE_MOST_ZONES];
    te_printer printer = {out, kernel, sweep, zones, te_find_zones(kernel, code, sweep, zones), .copies = 1};
    print_sweep(&printer, code, name, te_copies_for(isa, kernel, code, sweep));
}
