#include "backend_cpu/lane_loops.h"

#include "backend_cpu/accumulators.h"
#include "backend_cpu/branch.h"
#include "backend_cpu/job.h"
#include "backend_cpu/levels.h"
#include "backend_cpu/prefetch.h"
#include "backend_cpu/realign.h"
#include "backend_cpu/unroll.h"
#include "backend_cpu/zone.h"

enum { LIGHT_BODY = 40, HEAVY_BODY = 160, LONG_BODY = 64, HEAVIEST_TURN = 1024, LONGEST_TURN = 256 };

// Lines abreast take a cache line of the narrowest load that each has to itself, as far as the code stays short.
static int turns_abreast(const te_kernel *kernel, const te_code *code, const te_sweep *sweep) {
    int turns = 1;
    EACH_PORT (port, sweep)
        if (port->access != TE_NONE && te_has_bit(kernel->instrs[port->instr].varies, te_abreast_loop(kernel)) &&
            te_has_bit(kernel->instrs[port->instr].varies, sweep->lane_loop))
            turns = (int)te_max64(turns, TE_CACHE_LINE / (port->size * code->lanes));
    while (turns > 1 && turns * sweep->length > LONG_BODY) turns /= 2;
    return turns;
}

// A processor overlaps no more than a few dozen instructions by itself. A body that is mostly one long chain would wait
// on that, unless copies of it are interleaved: as many as the code stays quick to compile with. Branches make one
// chain of several.
static int copies_for_chain(const te_kernel *kernel, const te_sweep *sweep, int cost) {
    int copies = 4 * sweep->chain >= 3 * cost ? 4 : 3 * sweep->chain >= cost ? 2 : 1;
    for (int i = 0; i < kernel->instr_count; i++)
        if (te_has_rare_way(kernel, sweep, i)) copies = 4;
    while (copies > 1 && (copies * cost > HEAVIEST_TURN || copies * sweep->length > LONGEST_TURN)) copies /= 2;
    return copies;
}

int te_copies_for(const te_isa *isa, const te_kernel *kernel, const te_code *code, const te_sweep *sweep) {
    int cost = 0;
    int folds = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        const te_instr *instr = &kernel->instrs[i];
        if (!sweep->uses[i]) continue;
        folds += sweep->uses[i] & TE_COMPUTES && te_is_fold(instr);
        if (!te_has_bit(instr->varies, sweep->lane_loop)) continue;
        cost += sweep->uses[i] & TE_COMPUTES ? te_instr_cost(instr) : 1;
        if (instr->kind == TE_INSTR_LOAD && !te_is_plain_load(instr)) cost += LIGHT_BODY / 4;
        if (te_held_type(kernel, i) == TE_I64 && code->lanes * 8 > isa->vector_bytes) cost += 4;
    }
    if (sweep->abreast) return turns_abreast(kernel, code, sweep);
    if (sweep->is_minor || sweep->is_short || (isa->has_mask_registers && sweep->length > 4 * LONG_BODY)) return 0;
    if (sweep->keeps_order) return 1;
    if (code->variant & TE_VARIANT_UNROLLED) {
        bool waits = sweep->chain > LIGHT_BODY;
        return (int)te_max64(te_unrolled_copies(code->variant), waits ? copies_for_chain(kernel, sweep, cost) : 1);
    }
    if (kernel->kind == TE_KERNEL_SCATTER) return 1;
    int copies = cost > HEAVY_BODY || sweep->length > LONG_BODY ? 1 : cost > LIGHT_BODY ? 2 : 4;
    return (int)te_min64(te_max64(copies, copies_for_chain(kernel, sweep, cost)), folds * 8 > isa->registers ? 2 : 4);
}

// A head would change the order of a fold, and realigned stores count their vectors from the start of the row.
static bool may_have_head(const te_printer *printer) {
    EACH_PORT (port, printer->sweep)
        if (te_has_realigned_stores(printer->kernel, printer->sweep, port)) return false;
    return !printer->sweep->fold;
}

// Long rows begin with a *head* of as many lanes as bring the first store to a cache line. Masked moves of narrow
// elements are slow, so their rows must be longer. Returns whether they may.
static bool print_head(const te_printer *printer) {
    EACH_PORT (port, printer->sweep) {
        if (!te_may_stream(printer, port) || !may_have_head(printer)) continue;
        LINE("long head = count >= (places[%ld].hint ? 4 : %d) * LANES ? cells_to_line(p%d) : 0;",
             port - printer->sweep->ports.items, port->size < 4 ? 256 : 16, port->instr);
        LINE("long lined = count - cells_from_line(p%d + count);", port->instr);
        LINE("if (places[%ld].hint) prefetch_row_end(p%d + places[%ld].middle + count);",
             port - printer->sweep->ports.items, port->instr, port - printer->sweep->ports.items);
        return true;
    }
    return false;
}

static bool may_stream(const te_printer *printer) {
    EACH_PORT (port, printer->sweep)
        if (te_may_stream(printer, port)) return true;
    return false;
}

void te_print_stream_flags(const te_printer *printer, const char *from) {
    EACH_PORT (port, printer->sweep)
        if (te_may_stream(printer, port))
            LINE("int s%d = places[%ld].hint && starts_line(p%d%s);", port->instr, port - printer->sweep->ports.items,
                 port->instr, from);
}

static void print_rows(const te_printer *printer) {
    if (printer->known_rows) te_print_grant(printer, te_say("%d", printer->known_rows * printer->copies).text);
    if (printer->known_rows) LINE("#pragma GCC unroll %d", printer->known_rows);
    LINE("for (long m = 0; m < %s; m++) {", printer->known_rows ? te_say("%d", printer->known_rows).text : "middles");
    te_print_prefetches(printer, printer->copies);
    te_print_stream_flags(printer, "");
    te_print_level(printer, TE_PER_ROW | TE_PER_LANE);
    te_print_next_row(printer);
    LINE("}");
}

// What one turn of the loop over the lanes does: one row or, in a fold across the lanes, all of them.
static void print_turn(const te_printer *printer) {
    if (printer->sweep->fold != TE_FOLD_ACROSS_LANES) {
        if (!printer->sweep->abreast) te_print_prefetches(printer, printer->copies);
        te_print_level(printer, TE_PER_LANE);
        return;
    }
    te_print_ports(printer, false);
    te_print_level(printer, TE_PER_LINE);
    te_print_accumulators(printer, printer->copies);
    print_rows(printer);
    te_print_lane_results(printer);
}

// The copies of a value are the lines here, so each turn is a block of its own.
static void print_turns_abreast(const te_printer *printer, int turns) {
    LINE("while (i + %d * LANES <= count) {", turns);
    te_print_prefetches(printer, turns);
    for (int turn = 0; turn < turns; turn++) {
        LINE("{");
        print_turn(printer);
        LINE("}");
        LINE("i += LANES;");
    }
    LINE("}");
}

// A single vector bypasses the caches only if the rest of its cache line will too.
void te_print_stream_limit(const te_printer *printer, bool has_head) {
    if (printer->copies == 1 && may_stream(printer))
        LINE("int is_whole = i + LANES <= %s;", has_head ? "least(whole, lined)" : "count");
}

void te_print_whole_vectors(te_printer *printer, int copies, bool has_head) {
    const char *end = has_head ? "whole" : "count";
    printer->copies = copies;
    LINE("for (; i + %d * LANES <= %s; i += %d * LANES) {", copies, end, copies);
    te_print_stream_limit(printer, has_head);
    print_turn(printer);
    LINE("}");
}

static void print_zone_vectors(te_printer *printer, int z, int copies, bool has_head) {
    printer->copies = copies;
    te_phrase end = te_say(!has_head    ? "to%d"
                           : copies > 1 ? "least(least(whole, lined), to%d)"
                                        : "least(whole, to%d)",
                           z);
    LINE("for (; i >= from%d && i + %d * LANES <= %s; i += %d * LANES) {", z, copies, end.text, copies);
    if (!printer->is_brief) te_print_stream_limit(printer, has_head);
    if (!printer->is_brief) te_print_prefetches(printer, copies);
    te_print_level(printer, TE_PER_LANE);
    LINE("}");
}

// A part of a brief row ends in a vector that overlaps the one before, so that the next part needs no masks either.
static void print_brief_part_end(te_printer *printer, int z) {
    printer->copies = 1;
    LINE("for (; i >= from%d && i < to%d && from%d + LANES <= to%d; i += LANES) {", z, z, z, z);
    LINE("i = least(i, to%d - LANES);", z);
    te_print_level(printer, TE_PER_LANE);
    LINE("}");
}

static void print_zone(te_printer *printer, int z, int copies, bool has_head) {
    printer->zone = &printer->zones[z];
    if (copies > 1) print_zone_vectors(printer, z, copies, has_head);
    if (printer->is_brief && printer->zone_count > 1)
        print_brief_part_end(printer, z);
    else
        print_zone_vectors(printer, z, 1, has_head);
    printer->zone = nullptr;
}

// The vectors that lie in no one zone go one at a time, and so does the last of a brief row.
static void print_zones_and_edges(te_printer *printer, int copies, bool has_head) {
    const char *end = has_head ? "whole" : "count";
    LINE("for (;; i += LANES) {");
    for (int z = 0; z < printer->zone_count; z++) print_zone(printer, z, copies, has_head);
    LINE(printer->is_brief ? "if (i >= %s) break;" : "if (i + LANES > %s) break;", end);
    if (printer->is_brief)
        LINE("i = least(i, count - LANES);");
    else
        te_print_stream_limit(printer, has_head);
    te_print_level(printer, TE_PER_LANE);
    LINE("}");
}

// A tile with just the unrolled rows gets turns with no branch in them, which keep more loads under way.
static void print_unrolled_rows(te_printer *printer, int copies) {
    printer->known_rows = printer->sweep->unrolled_rows;
    LINE("if (middles == %d%s) {", printer->known_rows, te_unless_prefetching(printer).text);
    if (printer->sweep->widest_turn > copies) te_print_whole_vectors(printer, printer->sweep->widest_turn, false);
    te_print_whole_vectors(printer, copies, false);
    LINE("}");
    printer->known_rows = 0;
}

// Whether copies may share lanes: they need not know where they stand, and load all before they store.
static bool may_be_ragged(const te_printer *printer) {
    EACH_PORT (port, printer->sweep)
        if (te_is_position(printer, port)) return false;
    return printer->sweep->fold == TE_FOLD_ACROSS_LANES && printer->kernel->kind != TE_KERNEL_SCAN;
}

// One vector at a time, a fold across the lanes would wait for its own sum in every row.
static void print_ragged_turn(te_printer *printer, int copies) {
    printer->copies = copies;
    printer->is_ragged = true;
    LINE("if (i + LANES <= count) {");
    print_turn(printer);
    LINE("i = count;");
    LINE("}");
    printer->is_ragged = false;
}

static void print_only_turn(te_printer *printer) {
    printer->is_masked = true;
    print_turn(printer);
    printer->is_masked = false;
}

void te_print_masked_vectors(te_printer *printer, bool has_head) {
    printer->copies = 1;
    printer->is_masked = true;
    const char *end = has_head ? "end" : "count";
    LINE("for (; i < %s; i += LANES) {", end);
    LINE("b32 on = first_lanes(least(%s - i, LANES));", end);
    te_print_stream_limit(printer, has_head);
    print_turn(printer);
    LINE("}");
    printer->is_masked = false;
}

// Before the whole vectors of a row, and after them.
static void print_held_words(const te_printer *printer, bool is_after) {
    EACH_PORT (port, printer->sweep) {
        if (!te_has_realigned_stores(printer->kernel, printer->sweep, port)) continue;
        long number = port - printer->sweep->ports.items;
        const char *cell = te_cell_name(port->size);
        if (is_after) {
            LINE("if (places[%ld].hint) store_held_%s(p%d, i, held%d);", number, cell, port->instr, port->instr);
            continue;
        }
        LINE("%s held%d = splat_%s(0);", cell, port->instr, cell);
        LINE("if (places[%ld].hint) prefetch_row_end(p%d + places[%ld].%s + count);", number, port->instr, number,
             printer->sweep->fold ? "outer" : "middle");
    }
}

// Where the body is light, a masked turn costs several plain ones, and one more copy compiles quickly.
void te_print_lane_loops(te_printer *printer, int copies) {
    if (printer->sweep->is_short) {
        print_only_turn(printer);
        return;
    }
    bool has_head = print_head(printer);
    print_held_words(printer, false);
    if (printer->sweep->fold != TE_FOLD_ACROSS_LANES) te_print_stream_flags(printer, has_head ? " + head" : "");
    LINE(has_head ? "for (long i = 0; i < count;) {" : "long i = 0;");
    if (has_head) LINE("long end = i < head ? head : count, whole = i < head ? 0 : count;");
    if (printer->sweep->abreast) {
        print_turns_abreast(printer, copies);
        if (copies > 1) te_print_whole_vectors(printer, 1, false);
    } else if (printer->zone_count > 0) {
        print_zones_and_edges(printer, copies, has_head);
    } else if (copies > 0) {
        if (printer->sweep->unrolled_rows && copies > 1) print_unrolled_rows(printer, copies);
        te_print_whole_vectors(printer, copies, has_head);
        bool is_light = copies == 4 && printer->sweep->chain <= LIGHT_BODY;
        if (is_light && may_be_ragged(printer))
            print_ragged_turn(printer, copies);
        else if (is_light)
            te_print_whole_vectors(printer, 1, has_head);
    }
    print_held_words(printer, true);
    te_print_masked_vectors(printer, has_head);
    if (!has_head) return;
    LINE("i = end;");
    LINE("}");
}

// A short row takes longer to align and to mask than to do. So these are whole vectors, of which the last overlaps the
// one before.
void te_print_brief_lane_loops(te_printer *printer) {
    if (printer->zone_count > 0) {
        print_zones_and_edges(printer, 2, false);
        return;
    }
    printer->copies = 2;
    LINE("for (; i + 2 * LANES < count; i += 2 * LANES) {");
    te_print_level(printer, TE_PER_LANE);
    LINE("}");
    printer->copies = 1;
    LINE("for (; i < count; i += LANES) {");
    LINE("i = least(i, count - LANES);");
    te_print_level(printer, TE_PER_LANE);
    LINE("}");
}
