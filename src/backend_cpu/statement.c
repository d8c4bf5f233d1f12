#include "backend_cpu/statement.h"

#include "backend_cpu/accumulators.h"
#include "backend_cpu/casts.h"
#include "backend_cpu/indices.h"
#include "backend_cpu/phrases.h"
#include "backend_cpu/realign.h"
#include "backend_cpu/stores.h"
#include "backend_cpu/zone.h"
#include "kernel/source.h"

#include <stdio.h>
#include <string.h>

const char *te_cell_name(int size) { return size == 1 ? "u8" : size == 2 ? "u16" : size == 4 ? "u32" : "u64"; }

static bool varies(const te_printer *printer, int instr) {
    return instr != TE_NO_ARG && te_has_bit(te_instr_of(printer, instr)->varies, printer->sweep->lane_loop);
}

bool te_has_own_line(const te_printer *printer, int instr) {
    return printer->sweep->abreast && te_has_bit(te_instr_of(printer, instr)->varies, te_abreast_loop(printer->kernel));
}

static bool has_copies(const te_printer *printer, int instr) {
    if (printer->sweep->abreast) return te_has_own_line(printer, instr);
    return printer->copies > 1 && varies(printer, instr);
}

te_phrase te_port_pointer(const te_printer *printer, char letter, int instr, int copy) {
    return te_say(te_has_own_line(printer, instr) ? "%c%d%c" : "%c%d", letter, instr, 'a' + copy);
}

bool te_port_folds(const te_printer *printer, const te_port *port) {
    return port->is_written && te_is_fold(&printer->kernel->instrs[port->instr]);
}

te_phrase te_port_name(const te_printer *printer, const te_port *port, int line) {
    return te_port_pointer(printer, port->is_carry ? 'c' : port->access == TE_NONE ? 't' : 'p', port->instr, line);
}

int te_port_lines(const te_printer *printer, const te_port *port) {
    return te_has_own_line(printer, port->instr) ? printer->sweep->abreast : 1;
}

bool te_is_per_lane(const te_printer *printer, int instr) {
    const te_instr *own = te_instr_of(printer, instr);
    bool is_effect = own->kind == TE_INSTR_STORE || own->kind == TE_INSTR_SCATTER || te_is_fold(own);
    return varies(printer, instr) || (is_effect && printer->sweep->uses[instr] & TE_COMPUTES);
}

// A load that all lines of a reduction repeat stays in the cache.
static bool is_shared_by_lines(const te_printer *printer, int instr) {
    if (printer->sweep->abreast) return !te_has_own_line(printer, instr);
    return printer->kernel->kind == TE_KERNEL_REDUCE &&
           !(te_instr_of(printer, instr)->varies & te_line_loops(printer->kernel));
}

bool te_may_prefetch(const te_printer *printer, int instr) {
    if (is_shared_by_lines(printer, instr)) return false;
    const te_instr *load = te_instr_of(printer, instr);
    if (!printer->sweep->prefetches || !(printer->sweep->uses[instr] & TE_COMPUTES) || load->kind != TE_INSTR_LOAD ||
        load->arg[1] != TE_NO_ARG)
        return false;
    const te_access *access = te_access_of(printer, instr);
    return te_has_bit(access->unit, printer->sweep->lane_loop) || te_is_shuffled(printer->kernel, printer->sweep, load);
}

te_phrase te_value_name(const te_printer *printer, int instr, int copy) {
    if (has_copies(printer, instr)) return te_say("v%d%c", instr, 'a' + copy);
    return te_say("v%d", instr);
}

te_phrase te_lane_step(const te_printer *printer, int instr) {
    const te_access *access = te_access_of(printer, instr);
    int loop = printer->sweep->lane_loop;
    if (te_has_bit(access->moves & ~access->unit, loop)) return te_say("step%d", instr);
    return te_say("%d", te_has_bit(access->moves, loop));
}

static te_phrase load_lanes(const te_printer *printer, te_dtype type, char port, int instr, int copy) {
    te_phrase at = te_say("%s + %s", te_port_pointer(printer, port, instr, copy).text,
                          te_first_lane(printer, printer->sweep->abreast ? 0 : copy).text);
    if ((type == TE_I8 || type == TE_F16 || type == TE_BF16) && !printer->is_masked)
        return te_say("load_%s(%s)", te_dtype_name(type), at.text);
    const char *form = printer->is_masked ? "load_where_%s(%s, on)" : "load_%s(%s)";
    return te_from_bits(type, te_say(form, te_cell_of(type), at.text));
}

te_phrase te_port_lanes(const te_printer *printer, char letter, int instr, int copy) {
    return load_lanes(printer, te_held_type(printer->kernel, instr), letter, instr, copy);
}

static te_phrase recall(const te_printer *printer, int instr, int copy) {
    te_dtype type = te_held_type(printer->kernel, instr);
    if (varies(printer, instr)) return te_port_lanes(printer, 't', instr, copy);
    return te_from_bits(type, te_say("splat_%s(*t%d)", te_cell_of(type), instr));
}

static te_phrase load_one(const te_printer *printer, int index, int copy) {
    const te_instr *load = te_instr_of(printer, index);
    te_phrase element = te_say(load->arg[1] == TE_NO_ARG ? "*%s" : "%s[one%d]",
                               te_port_pointer(printer, 'p', index, copy).text, load->arg[1]);
    if (load->arg[0] != TE_NO_ARG) element = te_say("one%d ? %s : 0", load->arg[0], element.text);
    return te_say("splat_%s(%s)", te_cell_of((te_dtype)load->type), element.text);
}

static bool is_guarded(const te_printer *printer, const te_instr *load) {
    return load->arg[0] != TE_NO_ARG && !te_surely_holds(printer, load->arg[0]);
}

// Whether all the lanes exist, and the load reads either all of them or none.
static bool reads_whole_vectors(const te_printer *printer, const te_instr *load) {
    return !printer->is_masked && (!is_guarded(printer, load) || te_is_uniform(printer, load->arg[0]));
}

static te_phrase unless_guarded(const te_printer *printer, const te_instr *load, te_phrase lanes) {
    if (!is_guarded(printer, load)) return lanes;
    return te_say("one%d ? %s : splat_%s(0)", load->arg[0], lanes.text, te_cell_of((te_dtype)load->type));
}

// A load with a guard, an index or a stride.
static te_phrase load_some(const te_printer *printer, int index, int copy) {
    const te_instr *load = te_instr_of(printer, index);
    const char *cell = te_cell_of((te_dtype)load->type);
    int loop = printer->sweep->lane_loop;
    int offset = load->arg[1];
    te_phrase at = te_lanes_at(printer, index, copy);
    te_phrase on = te_lanes_on(printer, load->arg[0], copy);
    if (varies(printer, offset)) {
        te_phrase offsets = te_value_name(printer, offset, copy);
        if (te_has_bit(te_access_of(printer, index)->moves, loop))
            offsets = te_say("%s + ramp(0, %s)", offsets.text, te_lane_step(printer, index).text);
        return te_say("gather_%s(%s, %s, %s)", cell, at.text, offsets.text, on.text);
    }
    if (offset != TE_NO_ARG) at = te_say("%s + one%d", at.text, offset);
    if (!te_has_bit(te_access_of(printer, index)->moves, loop))
        return te_say("load_same_%s(%s, %s)", cell, at.text, on.text);
    if (te_has_bit(te_access_of(printer, index)->unit, loop)) {
        if (reads_whole_vectors(printer, load))
            return unless_guarded(printer, load, te_say("load_%s(%s)", cell, at.text));
        return te_say("load_where_%s(%s, %s)", cell, at.text, on.text);
    }
    if (reads_whole_vectors(printer, load))
        return unless_guarded(printer, load,
                              te_say("load_spaced_%s(%s, %s)", cell, at.text, te_lane_step(printer, index).text));
    return te_say("load_every_%s(%s, %s, %s)", cell, at.text, te_lane_step(printer, index).text, on.text);
}

// One element of each tuple of three or four.
static te_phrase load_field(const te_printer *printer, int index, int copy) {
    const te_instr *load = te_instr_of(printer, index);
    const char *cell = te_cell_of((te_dtype)load->type);
    te_phrase at = te_lanes_at(printer, index, copy);
    if (reads_whole_vectors(printer, load))
        return unless_guarded(printer, load, te_say("load_field_%s(%s, step%d)", cell, at.text, index));
    return te_say("load_field_where_%s(%s, step%d, %s)", cell, at.text, index,
                  te_lanes_on(printer, load->arg[0], copy).text);
}

// The tuples that gather 7 loads are g7.
static te_phrase gather_field(const te_printer *printer, int index, int copy) {
    const te_instr *load = te_instr_of(printer, index);
    if (te_is_neighbour(load))
        return te_say("g%s.field[%d]", te_value_name(printer, load->arg[2], copy).text + 1, load->op);
    te_phrase name = te_value_name(printer, index, copy);
    LINE("u32_fields g%s = gather_tuples_%s(tile, p%d, %s, %d, %s);", name.text + 1, te_cell_of((te_dtype)load->type),
         index, te_value_name(printer, load->arg[1], copy).text, load->op, te_lanes_on(printer, TE_NO_ARG, copy).text);
    return te_say("g%s.field[0]", name.text + 1);
}

static bool prefetches_in_turns(const te_printer *printer, int index) {
    return te_may_prefetch(printer, index) && !printer->sweep->is_light;
}

static void print_look_ahead(const te_printer *printer, int index, int copy) {
    if (te_instr_of(printer, index)->arg[1] != TE_NO_ARG || te_is_neighbour(te_instr_of(printer, index))) return;
    te_phrase at = te_lanes_at(printer, index, copy);
    te_phrase cells = te_say(prefetches_in_turns(printer, index) ? "ahead%d" : "0", index);
    bool may_share_line = copy > 0 && te_has_bit(te_access_of(printer, index)->unit, printer->sweep->lane_loop);
    te_phrase condition =
        may_share_line ? te_say("if (%d * LANES * sizeof *p%d %% 64 == 0) ", copy, index) : (te_phrase){""};
    te_text_line(printer->out, "%slook_ahead(%s, %s);", condition.text, at.text, cells.text);
    if (printer->sweep->skip > 0)
        LINE("if (%d * LANES * sizeof *p%d > 64) look_ahead(%s + LANES, %s);", printer->sweep->skip, index, at.text,
             cells.text);
}

static bool realigns(const te_printer *printer, const te_instr *load) {
    return printer->copies > 1 && !printer->straddles && !is_guarded(printer, load) &&
           te_is_realigned(printer->kernel, printer->sweep, load);
}

static te_phrase load_realigned(const te_printer *printer, int index, int copy) {
    const te_instr *load = te_instr_of(printer, index);
    te_phrase row = load->arg[1] == TE_NO_ARG ? (te_phrase){""} : te_say(" + one%d", load->arg[1]);
    return te_say("load_realigned_%s(p%d%s + i, %d)", te_cell_of((te_dtype)load->type), index, row.text, copy);
}

static te_phrase load(const te_printer *printer, int index, int copy) {
    te_dtype type = (te_dtype)te_instr_of(printer, index)->type;
    if (!varies(printer, index)) return te_from_bits(type, load_one(printer, index, copy));
    if (te_instr_of(printer, index)->op > 0 && te_is_indexed(te_instr_of(printer, index)))
        return te_from_bits(type, gather_field(printer, index, copy));
    if (printer->sweep->abreast) return load_lanes(printer, type, 'p', index, copy);
    if (realigns(printer, te_instr_of(printer, index))) return te_from_bits(type, load_realigned(printer, index, copy));
    bool is_unit = te_has_bit(te_access_of(printer, index)->unit, printer->sweep->lane_loop);
    bool is_shuffled = te_is_shuffled(printer->kernel, printer->sweep, te_instr_of(printer, index));
    if (te_is_plain_load(te_instr_of(printer, index)) && !is_shuffled) {
        bool has_cursor = printer->sweep->fold == TE_FOLD_ACROSS_LANES && prefetches_in_turns(printer, index);
        if (printer->is_masked && is_unit && !has_cursor) print_look_ahead(printer, index, copy);
        return load_lanes(printer, type, 'p', index, copy);
    }
    if (printer->sweep->skip < 0 && is_shuffled)
        return te_from_bits(type,
                            te_say(printer->is_masked ? "load_backwards_where_%s(%s, on)" : "load_backwards_%s(%s)",
                                   te_cell_of(type), te_lanes_at(printer, index, copy).text));
    if (printer->sweep->skip > 2 && is_shuffled) return te_from_bits(type, load_field(printer, index, copy));
    if (!is_unit || !te_is_unmasked_load(printer, index)) print_look_ahead(printer, index, copy);
    return te_from_bits(type, load_some(printer, index, copy));
}

// The copies share its start, which takes several instructions to reach the lanes.
te_phrase te_position_lanes(const te_printer *printer, const char *ramp, int index, int copy) {
    return te_say("%s(%s, %s, %d)", ramp, te_lanes_at(printer, index, 0).text, te_lane_step(printer, index).text, copy);
}

static te_phrase inside(const te_printer *printer, int index, int copy) {
    int limit = te_instr_of(printer, index)->arg[0];
    te_phrase at = te_lanes_at(printer, index, copy);
    if (te_has_bit(te_access_of(printer, index)->unit, printer->sweep->lane_loop))
        return te_say("inside_run(p%d, i, %d, w%d)", index, copy, limit);
    return te_say("inside_ramp(%s, step%d, w%d)", at.text, index, limit);
}

// The shared spelling gives every operand one suffix, but only those that vary along the lanes have copies.
te_phrase te_operation(const te_printer *printer, int index, int copy) {
    te_text spelled = {};
    te_source_expression(&spelled, printer->kernel, index, "@");
    printer->out->failed |= spelled.failed;
    te_phrase result = {""};
    const char *rest = te_text_string(&spelled);
    for (const char *mark; (mark = strchr(rest, '@')); rest = mark + 1) {
        const char *name = mark;
        while (*name != 'v') name--;
        te_phrase operand = te_value_name(printer, (int)strtol(name + 1, nullptr, 10), copy);
        result = te_say("%s%.*s%s", result.text, (int)(name - rest), rest, operand.text);
    }
    result = te_say("%s%s", result.text, rest);
    te_text_free(&spelled);
    return result;
}

static te_phrase fault(const te_printer *printer, int index, int copy) {
    int condition = te_instr_of(printer, index)->arg[0];
    te_text_line(printer->out, "raised_if(tile->fault, any_lane(%s));", te_lanes_on(printer, condition, copy).text);
    return te_value_name(printer, condition, copy);
}

// Whether it is the exponential of a value less the largest of its line, as in a softmax.
static bool is_exp_below_peak(const te_printer *printer, const te_instr *instr) {
    if (instr->kind != TE_INSTR_OP || instr->op != TE_OP_EXP) return false;
    const te_instr *difference = te_instr_of(printer, instr->arg[0]);
    if (difference->kind != TE_INSTR_OP || difference->op != TE_OP_SUB) return false;
    const te_instr *peak = te_instr_of(printer, difference->arg[1]);
    return peak->kind == TE_INSTR_REDUCE && peak->op == TE_OP_MAXIMUM && peak->arg[0] == difference->arg[0];
}

static te_phrase expression(const te_printer *printer, int index, int copy) {
    const te_instr *instr = te_instr_of(printer, index);
    if (printer->sweep->uses[index] == TE_RECALLS) return recall(printer, index, copy);
    if (te_outcome_of(printer, index) != TE_UNKNOWN) return te_say("splat_b32(%d)", te_surely_holds(printer, index));
    if (instr->kind == TE_INSTR_OP && instr->op == TE_OP_SELECT && te_outcome_of(printer, instr->arg[0]) != TE_UNKNOWN)
        return te_value_name(printer, instr->arg[te_surely_holds(printer, instr->arg[0]) ? 1 : 2], copy);
    te_phrase shorter = te_short_cast(printer, index, copy);
    if (!*shorter.text) shorter = te_index_check(printer, index, copy);
    if (*shorter.text) return shorter;
    if (is_exp_below_peak(printer, instr))
        return te_say("exp_to_zero_%s(%s)", te_source_type((te_dtype)instr->type),
                      te_value_name(printer, instr->arg[0], copy).text);
    switch (instr->kind) {
    case TE_INSTR_SCALAR: return te_say("scalar_%s(w%d)", te_source_type((te_dtype)instr->type), index);
    case TE_INSTR_POSITION: return te_position_lanes(printer, "later_ramp", index, copy);
    case TE_INSTR_INSIDE: return inside(printer, index, copy);
    case TE_INSTR_LOAD: return load(printer, index, copy);
    case TE_INSTR_FAULT: return fault(printer, index, copy);
    default: return te_operation(printer, index, copy);
    }
}

static void print_uniform(const te_printer *printer, int index) {
    te_dtype type = te_held_type(printer->kernel, index);
    const char *name = te_source_type(type);
    te_phrase scalar = te_uniform_index_check(printer, index);
    if (!*scalar.text) scalar = te_uniform_expression(printer, index);
    if (*scalar.text) {
        te_phrase lanes = te_uniform_strays(printer, index);
        LINE("long one%d = %s;", index, scalar.text);
        LINE("%s v%d = %s;", name, index, *lanes.text ? lanes.text : te_say("splat_%s(one%d)", name, index).text);
        return;
    }
    te_text_line(printer->out, "%s v%d = %s;", name, index, expression(printer, index, 0).text);
    te_text_line(printer->out, type == TE_BOOL ? "long one%d = any_lane(v%d);" : "long one%d = v%d[0];", index, index);
}

// The compiler folds this into the address, where a pointer of its own would take a register.
static void print_neighbour(const te_printer *printer, int index) {
    const te_instr *load = te_instr_of(printer, index);
    int first = load->arg[2];
    LINE("__auto_type p%d = p%d + %d;", index, first, load->op);
    if (te_is_strided_load(printer->kernel, load, printer->sweep->lane_loop))
        LINE("long step%d = step%d;", index, first);
}

void te_print_instr(const te_printer *printer, int index) {
    const te_instr *instr = te_instr_of(printer, index);
    if (instr->kind == TE_INSTR_STORE) {
        te_print_store(printer, index);
        return;
    }
    if (te_is_neighbour(instr) && !te_is_indexed(instr)) print_neighbour(printer, index);
    if (instr->kind == TE_INSTR_SCALAR) te_text_line(printer->out, "long w%d = tile->words[%d];", index, instr->slot);
    if (te_is_uniform(printer, index)) {
        print_uniform(printer, index);
        return;
    }
    int copies = te_is_per_lane(printer, index) ? printer->copies : 1;
    if (printer->sweep->abreast) copies = te_has_own_line(printer, index) ? printer->sweep->abreast : 1;
    for (int copy = 0; copy < copies; copy++) {
        if (instr->kind == TE_INSTR_SCATTER) {
            te_print_scatter(printer, index, copy);
        } else if (instr->kind == TE_INSTR_SCAN) {
            te_print_scan(printer, index, copy);
        } else if (te_is_fold(instr) && printer->sweep->uses[index] & TE_COMPUTES) {
            te_print_fold(printer, index, copy);
        } else {
            te_phrase value = expression(printer, index, copy);
            te_text_line(printer->out, "%s %s = %s;", te_source_type((te_dtype)instr->type),
                         te_value_name(printer, index, copy).text, value.text);
        }
    }
}

void te_print_keep(const te_printer *printer, int instr) {
    for (int copy = 0; copy < printer->copies; copy++)
        te_print_buffer_store(printer, instr, copy, te_value_name(printer, instr, copy).text);
}
