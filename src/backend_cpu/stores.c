#include "backend_cpu/stores.h"

#include "backend_cpu/casts.h"
#include "backend_cpu/phrases.h"
#include "backend_cpu/realign.h"

bool te_may_stream(const te_printer *printer, const te_port *port) {
    return !te_has_realigned_stores(printer->kernel, printer->sweep, port) &&
           te_can_stream(printer->kernel, printer->sweep, port);
}

static void print_store_lanes(const te_printer *printer, te_dtype type, te_phrase at, const char *value) {
    const char *form = printer->is_masked ? "store_where_%s(%s, %s, on);" : "store_%s(%s, %s);";
    te_text_line(printer->out, form, te_cell_of(type), at.text, te_to_bits(type, value).text);
}

static void print_tuples(const te_printer *printer, int index, int copy) {
    const te_instr *store = te_instr_of(printer, index);
    int width = printer->sweep->skip;
    te_phrase fields[TE_MAX_ARGS];
    for (int a = 0; a < TE_MAX_ARGS; a++)
        fields[a] = te_to_bits((te_dtype)store->type, te_value_name(printer, store->arg[a < width ? a : 0], copy).text);
    te_text_line(printer->out, "store_tuples_%s(p%d + %d * (%s), %d, %s, %s, %s, %s, %s);",
                 te_cell_of((te_dtype)store->type), index, width, te_first_lane(printer, copy).text, width,
                 fields[0].text, fields[1].text, fields[2].text, fields[3].text,
                 printer->is_masked ? "least(count - i, LANES)" : "LANES");
}

// `way` is "store" or "stream". A value that was just rounded to f16 is rounded by the store instead.
static void print_whole_store(const te_printer *printer, const char *way, int index, int copy) {
    const te_instr *store = te_instr_of(printer, index), *value = te_instr_of(printer, store->arg[0]);
    te_dtype type = (te_dtype)store->type;
    te_phrase at = te_say("p%d + %s", index, te_first_lane(printer, copy).text);
    if (type == TE_F16 && value->type == TE_F16 && te_is_cast_from(printer, store->arg[0], TE_F32))
        LINE("%s_f16(%s, %s);", way, at.text, te_value_name(printer, value->arg[0], copy).text);
    else
        LINE("%s_%s(%s, %s);", way, te_cell_of(type), at.text,
             te_to_bits(type, te_value_name(printer, store->arg[0], copy).text).text);
}

static void print_masked_store(const te_printer *printer, int index, bool may_stream) {
    const te_instr *store = te_instr_of(printer, index);
    te_dtype type = (te_dtype)store->type;
    te_phrase at = te_say("p%d + i", index), value = te_value_name(printer, store->arg[0], 0);
    if (may_stream)
        LINE("if (s%d) store_line_end_%s(%s, %s, on); else", index, te_cell_of(type), at.text,
             te_to_bits(type, value.text).text);
    print_store_lanes(printer, type, at, value.text);
}

static void print_realigned_store(const te_printer *printer, const te_port *port) {
    const te_instr *store = te_instr_of(printer, port->instr);
    te_dtype type = (te_dtype)store->type;
    LINE("if (places[%ld].hint) {", port - printer->sweep->ports.items);
    for (int copy = 0; copy < printer->copies; copy++)
        LINE("stream_realigned_%s(p%d, %s, &held%d, %s);", te_cell_of(type), port->instr,
             te_first_lane(printer, copy).text, port->instr,
             te_to_bits(type, te_value_name(printer, store->arg[0], copy).text).text);
    LINE("} else {");
    for (int copy = 0; copy < printer->copies; copy++) print_whole_store(printer, "store", port->instr, copy);
    LINE("}");
}

static void print_plain_store(const te_printer *printer, const te_port *port) {
    bool may_stream = te_may_stream(printer, port) && !printer->is_brief && !printer->is_ragged;
    if (may_stream) LINE(printer->copies == 1 ? "if (s%d && is_whole) {" : "if (s%d) {", port->instr);
    for (int copy = 0; may_stream && copy < printer->copies; copy++)
        print_whole_store(printer, "stream", port->instr, copy);
    if (may_stream) LINE("} else {");
    if (may_stream && printer->is_masked) LINE("if (!s%d) look_ahead(p%d + i, 8 * LANES);", port->instr, port->instr);
    if (printer->sweep->is_short) LINE("look_ahead(p%d, 8 * LANES);", port->instr);
    if (printer->is_masked) print_masked_store(printer, port->instr, may_stream);
    for (int copy = 0; !printer->is_masked && copy < printer->copies; copy++)
        print_whole_store(printer, "store", port->instr, copy);
    if (may_stream) LINE("}");
}

void te_print_store(const te_printer *printer, int index) {
    if (te_stores_tuples(te_instr_of(printer, index))) {
        for (int copy = 0; copy < printer->copies; copy++) print_tuples(printer, index, copy);
        return;
    }
    const te_port *port = printer->sweep->ports.items;
    while (port->instr != index) port++;
    if (!printer->is_masked && te_has_realigned_stores(printer->kernel, printer->sweep, port))
        print_realigned_store(printer, port);
    else
        print_plain_store(printer, port);
}

// Lanes that lie side by side and go to one place move together. Others move one by one, in order.
void te_print_scatter(const te_printer *printer, int index, int copy) {
    const te_instr *instr = te_instr_of(printer, index);
    te_dtype type = (te_dtype)instr->type;
    const char *cell = te_cell_of(type);
    te_phrase at = te_lanes_at(printer, index, copy);
    te_phrase value = te_value_name(printer, instr->arg[0], copy);
    te_phrase target = te_value_name(printer, instr->arg[1], copy);
    if (te_picks_rows(printer->kernel, instr, printer->sweep->lane_loop)) {
        at = te_say("%s + one%d * w%d", at.text, instr->arg[1], instr->arg[2]);
        te_phrase old = te_say(printer->is_masked ? "load_where_%s(%s, on)" : "load_%s(%s)", cell, at.text);
        if (instr->op == TE_OP_ADD) value = te_say("%s + %s", te_from_bits(type, old).text, value.text);
        te_text_line(printer->out, "if (one%d >= 0) {", instr->arg[1]);
        print_store_lanes(printer, type, at, value.text);
        te_text_line(printer->out, "}");
        return;
    }
    te_phrase on = te_lanes_on(printer, TE_NO_ARG, copy), step = te_lane_step(printer, index);
    if (instr->op == TE_OP_ADD)
        LINE("scatter(%s_cell, +=, %s, %s, w%d, %s, %s, %s, %s);", type == TE_I8 ? "u8" : te_dtype_name(type), at.text,
             target.text, instr->arg[2], step.text, te_source_type(type), value.text, on.text);
    else
        LINE("scatter(%s_cell, =, %s, %s, w%d, %s, %s, %s, %s);", cell, at.text, target.text, instr->arg[2], step.text,
             te_dtype_size(type) == 8 ? "u64" : "u32", te_to_bits(type, value.text).text, on.text);
}

void te_print_buffer_store(const te_printer *printer, int instr, int copy, const char *value) {
    te_phrase at = te_say("t%d + %s", instr, te_first_lane(printer, copy).text);
    print_store_lanes(printer, te_held_type(printer->kernel, instr), at, value);
}
