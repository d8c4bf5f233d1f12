// What the statements of loads and of stores are made of.
#ifndef TE_BACKEND_CPU_PHRASES_H
#define TE_BACKEND_CPU_PHRASES_H

#include "backend_cpu/zone.h"
#include "kernel/source.h"

static inline const char *te_cell_of(te_dtype type) { return te_cell_name((int)te_dtype_size(type)); }

static inline const te_instr *te_instr_of(const te_printer *printer, int instr) {
    return &printer->kernel->instrs[instr];
}

static inline const te_access *te_access_of(const te_printer *printer, int instr) {
    return &printer->kernel->accesses[te_instr_of(printer, instr)->slot];
}

static inline te_phrase te_first_lane(const te_printer *printer, int copy) {
    if (printer->is_ragged && copy > 0) return te_say("least(i + %d * LANES, count - LANES)", copy);
    return te_say(copy == 0 ? "i" : copy == 1 ? "i + LANES" : "i + %d * LANES", copy);
}

// The pointer or position of the copy's first lane.
static inline te_phrase te_lanes_at(const te_printer *printer, int instr, int copy) {
    const te_access *access = te_access_of(printer, instr);
    int loop = printer->sweep->lane_loop;
    if (!te_has_bit(access->moves, loop)) return te_say("p%d", instr);
    if (te_has_bit(access->unit, loop)) return te_say("p%d + %s", instr, te_first_lane(printer, copy).text);
    return te_say("p%d + (%s) * step%d", instr, te_first_lane(printer, copy).text, instr);
}

// The lanes that exist, and for which `condition` holds unless it is TE_NO_ARG.
static inline te_phrase te_lanes_on(const te_printer *printer, int condition, int copy) {
    if (condition == TE_NO_ARG || te_surely_holds(printer, condition))
        return te_say(printer->is_masked ? "on" : "splat_b32(1)");
    te_phrase value = te_value_name(printer, condition, copy);
    return printer->is_masked ? te_say("and_b32(on, %s)", value.text) : value;
}

static inline te_phrase te_from_bits(te_dtype type, te_phrase bits) {
    if (type == TE_I8 || type == TE_F16 || type == TE_BF16)
        return te_say("%s_of_%s_bits(%s)", te_source_type(type), te_dtype_name(type), bits.text);
    return te_say("%s_of_bits(%s)", te_source_type(type), bits.text);
}

static inline te_phrase te_to_bits(te_dtype type, const char *value) {
    if (type == TE_F16 || type == TE_BF16) return te_say("%s_bits_of_f32(%s)", te_dtype_name(type), value);
    return te_say("bits_of_%s(%s)", te_source_type(type), value);
}

#endif
