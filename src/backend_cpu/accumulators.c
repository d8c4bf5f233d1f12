#include "backend_cpu/accumulators.h"

#include "kernel/source.h"

static te_phrase variable_of(int instr, int copy) { return te_say("fold%d%c", instr, 'a' + copy); }

static bool is_held_in_halves(const te_printer *printer, int instr) {
    return printer->kernel->instrs[instr].type == TE_I64 && printer->kernel->instrs[instr].kind != TE_INSTR_SCAN;
}

static te_phrase accumulator(const te_printer *printer, int instr, int copy) {
    return te_say(is_held_in_halves(printer, instr) ? "whole_of(%s)" : "%s", variable_of(instr, copy).text);
}

static const char *type_of(const te_printer *printer, int instr) {
    return is_held_in_halves(printer, instr) ? "i64_halves"
                                             : te_source_type((te_dtype)printer->kernel->instrs[instr].type);
}

static void print_accumulation(const te_printer *printer, const char *prefix, int instr, int copy, const char *value) {
    LINE(is_held_in_halves(printer, instr) ? "%s%s = halves_of(%s);" : "%s%s = %s;", prefix,
         variable_of(instr, copy).text, value);
}

// The instruction whose two arguments a sum multiplies as it adds them, or NULL.
static const te_instr *factors_of(const te_printer *printer, const te_instr *fold) {
    if (fold->kind == TE_INSTR_DOT) return fold;
    const te_instr *term = &printer->kernel->instrs[fold->arg[0]];
    bool is_product = term->kind == TE_INSTR_OP && term->op == TE_OP_PRODUCT;
    return fold->op == TE_OP_ADD && is_product && printer->sweep->uses[fold->arg[0]] & TE_COMPUTES ? term : nullptr;
}

// Whether the accumulator takes one term and no more, as it is. A sum must still turn -0 into 0.
static bool is_only_term(const te_printer *printer, const te_instr *fold) {
    return printer->sweep->is_short && printer->sweep->folds_short_lines && te_fold_op(fold) != TE_OP_ADD;
}

static void spell_fold(te_text *out, const te_printer *printer, const te_instr *fold, int copy, const char *sum) {
    const te_instr *factors = factors_of(printer, fold);
    if (is_only_term(printer, fold)) {
        te_text_print(out, "%s", te_value_name(printer, fold->arg[0], copy).text);
        return;
    }
    if (!factors) {
        te_source_fold(out, te_fold_op(fold), (te_dtype)fold->type, sum,
                       te_value_name(printer, fold->arg[0], copy).text);
        return;
    }
    te_phrase a = te_value_name(printer, factors->arg[0], copy), b = te_value_name(printer, factors->arg[1], copy);
    if (te_dtype_is_float((te_dtype)fold->type))
        te_text_print(out, "fma_%s(%s, %s, %s)", te_source_type((te_dtype)fold->type), a.text, b.text, sum);
    else
        te_text_print(out, "%s + %s * %s", sum, a.text, b.text);
}

// Along the lanes, those that do not exist must leave the accumulator as it is.
void te_print_fold(const te_printer *printer, int index, int copy) {
    const te_instr *instr = &printer->kernel->instrs[index];
    const char *type = te_source_type((te_dtype)instr->type);
    te_phrase sum = accumulator(printer, index, copy);
    te_text folded = {};
    spell_fold(&folded, printer, instr, copy, sum.text);
    te_phrase value = te_say("%s", te_text_string(&folded));
    if (printer->is_masked && printer->sweep->fold == TE_FOLD_ALONG_LANES)
        value = te_say("select_%s(on, %s, %s)", type, value.text, sum.text);
    print_accumulation(printer, "", index, copy, value.text);
    printer->out->failed |= folded.failed;
    te_text_free(&folded);
}

// Along the lanes, the accumulator holds the line's sum so far in each of them.
void te_print_scan(const te_printer *printer, int index, int copy) {
    const te_instr *instr = &printer->kernel->instrs[index];
    const char *type = te_source_type((te_dtype)instr->type);
    te_phrase term = te_value_name(printer, instr->arg[0], copy);
    te_phrase value = te_value_name(printer, index, copy);
    if (printer->sweep->fold == TE_FOLD_ACROSS_LANES) {
        te_phrase carry = te_port_lanes(printer, 'c', index, copy);
        te_phrase sum = accumulator(printer, index, copy);
        LINE("%s += %s;", sum.text, term.text);
        LINE("%s %s = %s + %s;", type, value.text, sum.text, carry.text);
        return;
    }
    if (printer->is_masked) term = te_say("select_%s(on, %s, splat_%s(0))", type, term.text, type);
    LINE("%s %s = running_sums_%s(&%s, %s) + *(%s_cell *)c%d;", type, value.text, type,
         accumulator(printer, index, 0).text, term.text, type, index);
}

static bool is_scan_along_lanes(const te_printer *printer) {
    return printer->kernel->kind == TE_KERNEL_SCAN && printer->sweep->fold == TE_FOLD_ALONG_LANES;
}

void te_print_accumulators(const te_printer *printer, int copies) {
    EACH_PORT (port, printer->sweep) {
        if (!te_port_folds(printer, port)) continue;
        const te_instr *fold = &printer->kernel->instrs[port->instr];
        te_text identity = {};
        te_source_identity(&identity, te_fold_op(fold), (te_dtype)fold->type);
        const char *type = te_source_type((te_dtype)fold->type);
        for (int copy = 0; copy < (is_scan_along_lanes(printer) ? 1 : copies); copy++) {
            te_phrase start = te_say("%s", te_text_string(&identity));
            if (is_scan_along_lanes(printer))
                start = te_say("splat_%s(continues ? *(%s_cell *)t%d : 0)", type, type, port->instr);
            if (printer->sweep->fold == TE_FOLD_ACROSS_LANES)
                start = te_say("continues ? %s : %s", te_port_lanes(printer, 't', port->instr, copy).text, start.text);
            print_accumulation(printer, te_say("%s ", type_of(printer, port->instr)).text, port->instr, copy,
                               start.text);
        }
        printer->out->failed |= identity.failed;
        te_text_free(&identity);
    }
}

static void print_merge(const te_printer *printer, const char *condition, int instr, int copy, te_phrase term) {
    const te_instr *fold = &printer->kernel->instrs[instr];
    te_phrase sum = accumulator(printer, instr, copy);
    te_text merged = {};
    te_source_fold(&merged, te_fold_op(fold), (te_dtype)fold->type, sum.text, term.text);
    print_accumulation(printer, condition, instr, copy, te_text_string(&merged));
    printer->out->failed |= merged.failed;
    te_text_free(&merged);
}

static void print_merge_of_copies(const te_printer *printer, int instr, int copies) {
    for (int half = copies / 2; half > 0; half /= 2)
        for (int copy = 0; copy < half; copy++)
            print_merge(printer, "", instr, copy, accumulator(printer, instr, copy + half));
}

// Folds the lanes of an accumulator into one number, pairwise, and adds what the buffer holds.
static void print_lane_fold(const te_printer *printer, const te_port *port, int line, int lanes) {
    const char *type = te_source_type(te_held_type(printer->kernel, port->instr));
    for (int distance = lanes / 2; distance > 0; distance /= 2)
        print_merge(printer, "", port->instr, line,
                    te_say("swap_%s(%s, %d)", type, accumulator(printer, port->instr, line).text, distance));
    print_merge(printer, "if (continues) ", port->instr, line,
                te_say("splat_%s(*(%s_cell *)%s)", type, type, te_port_name(printer, port, line).text));
}

void te_print_line_results(const te_printer *printer, int copies, int lanes) {
    EACH_PORT (port, printer->sweep) {
        if (!te_port_folds(printer, port)) continue;
        if (!is_scan_along_lanes(printer)) print_merge_of_copies(printer, port->instr, copies);
        for (int line = 0; line < te_port_lines(printer, port); line++) {
            if (!is_scan_along_lanes(printer)) print_lane_fold(printer, port, line, lanes);
            te_phrase condition = line ? te_say("if (o + %d * apart < outers) ", line) : (te_phrase){""};
            LINE("%s*(%s_cell *)%s = %s[0];", condition.text,
                 te_source_type(te_held_type(printer->kernel, port->instr)), te_port_name(printer, port, line).text,
                 accumulator(printer, port->instr, line).text);
        }
    }
}

void te_print_lane_results(const te_printer *printer) {
    EACH_PORT (port, printer->sweep)
        for (int copy = 0; copy < printer->copies && te_port_folds(printer, port); copy++)
            te_print_buffer_store(printer, port->instr, copy, accumulator(printer, port->instr, copy).text);
}

// A buffer stands still along a reduced loop.
void te_print_going_on(const te_printer *printer) {
    EACH_PORT (port, printer->sweep) {
        if (!te_port_folds(printer, port)) continue;
        LINE("continues |= places[%ld].outer == 0;", port - printer->sweep->ports.items);
        return;
    }
}

void te_print_waiting_room(const te_printer *printer) {
    EACH_PORT (port, printer->sweep)
        if (te_port_folds(printer, port)) LINE("%s waiting%d[LANES];", type_of(printer, port->instr), port->instr);
}

void te_print_line_waiting(const te_printer *printer, int copies, const char *line) {
    EACH_PORT (port, printer->sweep) {
        if (!te_port_folds(printer, port)) continue;
        print_merge_of_copies(printer, port->instr, copies);
        LINE("waiting%d[%s] = %s;", port->instr, line, variable_of(port->instr, 0).text);
    }
}

static te_phrase waiting_line(const te_printer *printer, int instr, int after_k) {
    return te_say(is_held_in_halves(printer, instr) ? "whole_of(waiting%d[k + %d])" : "waiting%d[k + %d]", instr,
                  after_k);
}

// Leaves the result of each waiting line in its lane of the accumulator. All have their lanes paired alike.
static void print_fold_of_waiting(const te_printer *printer, int instr, int lanes) {
    const char *type = te_source_type(te_held_type(printer->kernel, instr));
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
        LINE("#pragma GCC unroll %d", distance);
        LINE("for (long k = 0; k < %d; k++) {", distance);
        LINE("%s x = %s, y = %s;", type, waiting_line(printer, instr, 0).text,
             waiting_line(printer, instr, distance).text);
        LINE("%s higher = pair_up_%s(x, y, %d, 1);", type, type, distance);
        print_accumulation(printer, "", instr, 0, te_say("pair_up_%s(x, y, %d, 0)", type, distance).text);
        print_merge(printer, "", instr, 0, te_say("higher"));
        LINE("waiting%d[k] = %s;", instr, variable_of(instr, 0).text);
        LINE("}");
    }
}

void te_print_waiting_results(const te_printer *printer, int lanes, const char *count) {
    te_print_accumulators(printer, 1);
    EACH_PORT (port, printer->sweep) {
        if (!te_port_folds(printer, port)) continue;
        int instr = port->instr;
        const char *type = te_source_type(te_held_type(printer->kernel, instr)), *cell = te_cell_name(port->size);
        te_phrase place = te_say("t%d + m * down%d, down%d", instr, instr, instr);
        LINE("long down%d = places[%ld].middle;", instr, port - printer->sweep->ports.items);
        LINE("for (long k = %s; k < LANES; k++) waiting%d[k] = %s;", count, instr, variable_of(instr, 0).text);
        print_fold_of_waiting(printer, instr, lanes);
        LINE("if (continues) {");
        LINE("%s before = %s_of_bits(load_each_%s(%s, first_lanes(%s)));", type, type, cell, place.text, count);
        print_merge(printer, "", instr, 0, te_say("before"));
        LINE("}");
        LINE("store_apart_%s(%s, bits_of_%s(%s), %s);", cell, place.text, type, accumulator(printer, instr, 0).text,
             count);
    }
}
