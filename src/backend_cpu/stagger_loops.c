// The function that runs staggered passes. In step `n`, pass `p` has line n - p, if that exists; `runs<p>` says so.
#include "backend_cpu/accumulators.h"
#include "backend_cpu/lane_loops.h"
#include "backend_cpu/levels.h"
#include "backend_cpu/passes.h"
#include "backend_cpu/prefetch.h"
#include "backend_cpu/stagger.h"

#include <string.h>

enum { CHUNK = 4096 }; // points, whose sum is added to the line's at once

// The passes share a scope, and variables are numbered by instruction. So each is printed from a copy of the kernel's
// instructions that has numbers of its own.
typedef struct {
    te_kernel kernel;
    te_sweep sweep;
    te_printer printer;
    int first_instr;
    size_t first_place;
} stage;

typedef struct {
    const te_code *code;
    const te_kernel *kernel;
    stage *stages;
    int count, copies;
    const te_port *aligned; // the store of the last pass that its rows are aligned for, or NULL
} stagger;

static int shifted(int instr, int by) { return instr < 0 ? instr : instr + by; }

static void free_stage(stage *self) {
    free(self->kernel.instrs);
    free(self->sweep.uses);
    free(self->sweep.sequence);
    free(self->sweep.branch_of);
    free(self->sweep.ports.items);
}

// Returns false if out of memory.
static bool renumber(stage *self, const te_kernel *kernel, const te_sweep *pass) {
    int by = self->first_instr;
    size_t all = (size_t)by + (size_t)kernel->instr_count;
    self->kernel = *kernel;
    self->kernel.instr_count += by;
    self->sweep = *pass;
    te_instr *instrs = self->kernel.instrs = te_calloc(all, sizeof *instrs);
    uint8_t *uses = self->sweep.uses = te_calloc(all, sizeof *uses);
    int *sequence = self->sweep.sequence = te_calloc(all, sizeof *sequence);
    int *branch_of = self->sweep.branch_of = te_calloc(all, sizeof *branch_of);
    te_port *ports = self->sweep.ports.items = te_calloc(pass->ports.count + 1, sizeof *ports);
    if (!instrs || !uses || !sequence || !branch_of || !ports) return false;
    for (int i = 0; i < kernel->instr_count; i++) {
        instrs[by + i] = kernel->instrs[i];
        for (int a = 0; a < TE_MAX_ARGS; a++) instrs[by + i].arg[a] = shifted(kernel->instrs[i].arg[a], by);
        uses[by + i] = pass->uses[i];
        branch_of[by + i] = shifted(pass->branch_of[i], by);
    }
    for (int i = 0; i < pass->length; i++) sequence[i] = pass->sequence[i] + by;
    memcpy(ports, pass->ports.items, pass->ports.count * sizeof *ports);
    for (size_t p = 0; p < pass->ports.count; p++) ports[p].instr += by;
    return true;
}

static te_printer *enter(const stagger *self, int pass) {
    te_printer *printer = &self->stages[pass].printer;
    LINE("places = all_places + %zu;", self->stages[pass].first_place);
    return printer;
}

static void print_tile_start(const stagger *self, int pass) {
    const te_printer *printer = enter(self, pass);
    te_print_steps(printer);
    te_print_ports(printer, true);
    te_print_level(printer, TE_PER_TILE);
}

static void print_line_start(const stagger *self, int pass) {
    const te_printer *printer = enter(self, pass);
    LINE("int runs%d = n >= %d && n - %d < outers;", pass, pass, pass);
    LINE("o = runs%d ? n - %d : 0;", pass, pass);
    te_print_ports(printer, false);
    EACH_PORT (port, printer->sweep) {
        int lines = te_lines_kept(self->code, self->kernel, port->instr - self->stages[pass].first_instr);
        if (port->access == TE_NONE && !te_is_per_line(printer->kernel, port->instr) && lines > 1)
            LINE("t%d += (o & %d) * ((length + LANES - 1) & -LANES);", port->instr, lines - 1);
    }
    te_print_level(printer, TE_PER_ROW);
}

static void print_turn(const stagger *self, int pass, const char *condition, const char *lane) {
    te_printer *printer = &self->stages[pass].printer;
    printer->copies = self->copies;
    LINE("if (%s) {", condition);
    LINE("long i = %s;", lane);
    te_print_stream_limit(printer, self->aligned && pass == self->count - 1);
    te_print_prefetches(printer, self->copies);
    te_print_level(printer, TE_PER_LANE);
    LINE("}");
}

// Sums may not depend on an address, so only the last pass aligns its stores. It is at the lane `next`, a little ahead
// of the others, and takes whole turns from `head` up to `body`. From `edge` on it is at an end of its row.
static void print_alignment(const stagger *self) {
    te_printer *printer = enter(self, self->count - 1);
    int store = self->aligned->instr;
    te_phrase place = te_say("places[%ld]", self->aligned - printer->sweep->ports.items);
    LINE("long head = least(from + (count - from >= (%s.hint ? 4 : %d) * LANES ? cells_to_line(p%d) : 0), count);",
         place.text, self->aligned->size < 4 ? 256 : 16, store);
    LINE("long body = head + ((count - head) & -(%d * LANES)), lined = count - cells_from_line(p%d + count);",
         self->copies, store);
    LINE("long whole = count;");
    LINE("long next = runs%d ? from : count, edge = !runs%d ? count + 1 : head > from ? from : body;", self->count - 1,
         self->count - 1);
    LINE("if (%s.hint) prefetch_row_end(p%d + 2 * %s.outer + count);", place.text, store, place.text);
    te_print_stream_flags(printer, " + head");
}

static void print_aligned_turn(const stagger *self) {
    te_printer *printer = &self->stages[self->count - 1].printer;
    LINE("while (__builtin_expect(next >= edge, 0)) {");
    LINE("long i = next, end = i < head ? head : count, whole = i < head ? 0 : count;");
    if (self->copies > 1) te_print_whole_vectors(printer, 1, true);
    te_print_masked_vectors(printer, true);
    LINE("edge = whole ? count + 1 : body;");
    LINE("next = end;");
    LINE("}");
    print_turn(self, self->count - 1, "next < body",
               te_say("(next += %d * LANES) - %d * LANES", self->copies, self->copies).text);
}

// Later passes go first, so they have read what was kept for them before it is overwritten.
static void print_turns(const stagger *self, const te_printer *printer) {
    LINE("long at = from;");
    LINE("for (;; at += %d * LANES) {", self->copies);
    if (self->aligned) print_aligned_turn(self);
    LINE("if (at + %d * LANES > count) break;", self->copies);
    for (int pass = self->count - (self->aligned ? 2 : 1); pass >= 0; pass--)
        print_turn(self, pass, te_say("runs%d", pass).text, "at");
    LINE("}");
}

static void print_chunk_end(const stagger *self, int pass) {
    te_printer *printer = &self->stages[pass].printer;
    LINE("if (runs%d) {", pass);
    LINE("long i = at;");
    if (self->copies > 1) te_print_whole_vectors(printer, 1, false);
    te_print_masked_vectors(printer, false);
    te_print_line_results(printer, self->copies, self->code->lanes);
    LINE("}");
}

static void print_chunks(const stagger *self, const te_printer *printer) {
    LINE("for (long from = 0; from < length; from += %d) {", CHUNK);
    LINE("long count = least(from + %d, length), continues = from;", CHUNK);
    for (int pass = 0; pass < self->count; pass++) te_print_accumulators(&self->stages[pass].printer, self->copies);
    if (self->aligned)
        print_alignment(self);
    else
        te_print_stream_flags(enter(self, self->count - 1), "");
    print_turns(self, printer);
    for (int pass = self->count - (self->aligned ? 2 : 1); pass >= 0; pass--) print_chunk_end(self, pass);
    LINE("}");
}

static void print_function(const stagger *self, const char *name) {
    const te_printer *printer = &self->stages->printer;
    LINE("// %d passes, staggered", self->count);
    LINE("void %s(const struct tile *tile, const struct place *restrict all_places) {", name);
    LINE("long outers = tile->outers, length = tile->lanes, o = 0;");
    LINE("const struct place *places = all_places;");
    for (int pass = 0; pass < self->count; pass++) print_tile_start(self, pass);
    LINE("for (long n = 0; n < outers + %d; n++) {", self->count - 1);
    for (int pass = 0; pass < self->count; pass++) print_line_start(self, pass);
    print_chunks(self, printer);
    LINE("}");
    LINE("}");
}

static int shared_copies(const te_isa *isa, const te_kernel *kernel, const te_code *code) {
    int64_t copies = 4;
    for (int pass = 0; pass < kernel->pass_count; pass++)
        copies = te_min64(copies, te_max64(te_copies_for(isa, kernel, code, &code->sweeps.items[pass]), 1));
    while (copies > 1 && copies * te_count_folds(kernel) > isa->registers / 2) copies /= 2;
    return (int)copies;
}

static const te_port *store_to_align(const te_printer *last) {
    EACH_PORT (port, last->sweep)
        if (!last->sweep->fold && te_may_stream(last, port)) return port;
    return nullptr;
}

void te_emit_staggered(te_text *out, const te_isa *isa, const te_kernel *kernel, const te_code *code,
                       const char *name) {
    stage stages[TE_MOST_STAGGERED_PASSES] = {};
    stagger self = {code, kernel, stages, kernel->pass_count, shared_copies(isa, kernel, code), nullptr};
    size_t places = 0;
    for (int pass = 0; pass < self.count; pass++) {
        stage *each = &stages[pass];
        each->first_instr = pass * kernel->instr_count;
        each->first_place = places;
        each->printer = (te_printer){out, &each->kernel, &each->sweep, .copies = 1};
        out->failed |= !renumber(each, kernel, &code->sweeps.items[pass]);
        places += each->sweep.ports.count;
    }
    if (!out->failed && self.count > 0) {
        self.aligned = store_to_align(&stages[self.count - 1].printer);
        print_function(&self, name);
    }
    for (int pass = 0; pass < self.count; pass++) free_stage(&stages[pass]);
}
