#include "backend_cpu/zone.h"

#include "backend_cpu/zoning.h"

#include <string.h>

static bool is_op(const te_instr *instr, te_op op) { return instr->kind == TE_INSTR_OP && instr->op == op; }

// With no sweep, all is computed.
static uint8_t use_of(const te_sweep *sweep, int instr) { return sweep ? sweep->uses[instr] : TE_COMPUTES; }

// From those of the tests. A recalled mask is as unknown as any other value.
static void spread_outcomes(const te_kernel *kernel, const te_sweep *sweep, te_zone *zone) {
    for (int i = 0; i < kernel->instr_count; i++) {
        const te_instr *instr = &kernel->instrs[i];
        if (!(use_of(sweep, i) & TE_COMPUTES)) {
            zone->outcome[i] = TE_UNKNOWN;
        } else if (is_op(instr, TE_OP_AND)) {
            uint8_t a = zone->outcome[instr->arg[0]], b = zone->outcome[instr->arg[1]];
            zone->outcome[i] = a == TE_FAILS || b == TE_FAILS ? TE_FAILS : a == b ? a : TE_UNKNOWN;
        }
    }
}

static bool has_effect(const te_instr *instr, uint8_t uses) {
    bool is_effect = instr->kind == TE_INSTR_STORE || instr->kind == TE_INSTR_FAULT || te_is_fold(instr);
    return uses & TE_KEEPS || (uses & TE_COMPUTES && is_effect);
}

static void find_needs(const te_kernel *kernel, const te_sweep *sweep, te_zone *zone) {
    spread_outcomes(kernel, sweep, zone);
    for (int i = 0; i < kernel->instr_count; i++) zone->needs[i] = false;
    for (int i = kernel->instr_count - 1; i >= 0; i--) {
        const te_instr *instr = &kernel->instrs[i];
        uint8_t use = use_of(sweep, i);
        if (!(zone->needs[i] |= has_effect(instr, use)) || !(use & TE_COMPUTES)) continue;
        te_outcome condition = is_op(instr, TE_OP_SELECT) ? (te_outcome)zone->outcome[instr->arg[0]] : TE_UNKNOWN;
        int hidden = condition == TE_HOLDS ? 2 : condition == TE_FAILS ? 1 : TE_NONE;
        for (int a = 0; a < TE_MAX_ARGS; a++)
            if (instr->arg[a] != TE_NO_ARG && a != hidden) zone->needs[instr->arg[a]] = true;
    }
}

static void assume_interior(const te_kernel *kernel, te_zone *zone) {
    for (int i = 0; i < kernel->instr_count; i++)
        zone->outcome[i] = kernel->instrs[i].kind == TE_INSTR_INSIDE ? TE_HOLDS : TE_UNKNOWN;
}

static void assume_part(const te_kernel *kernel, te_variant variant, int part, te_zone *zone) {
    unsigned holding = te_tests_holding(variant, part);
    for (int i = 0, test = 0; i < kernel->instr_count; i++) {
        bool cuts = te_cuts_loop(kernel, &kernel->instrs[i], te_parted_loop(variant));
        zone->outcome[i] = !cuts ? TE_UNKNOWN : te_has_bit(holding, test++) ? TE_HOLDS : TE_FAILS;
    }
}

void te_find_interior(const te_kernel *kernel, te_zone *out) {
    assume_interior(kernel, out);
    find_needs(kernel, nullptr, out);
}

// Unrolling lengthens a kernel, though its limit keeps it well short of the one here.
static bool has_zones(const te_kernel *kernel, const te_code *code, const te_sweep *sweep) {
    if (!(code->variant & (TE_VARIANT_INTERIOR | TE_VARIANT_PARTS)) || sweep->loops != te_all_loops(kernel) ||
        kernel->instr_count > TE_MOST_ZONED_INSTRS)
        return false;
    for (int i = 0; i < kernel->instr_count; i++)
        if (kernel->instrs[i].kind == TE_INSTR_INSIDE && sweep->uses[i] & TE_COMPUTES) return true;
    return false;
}

int te_find_zones(const te_kernel *kernel, const te_code *code, const te_sweep *sweep, te_zone out[TE_MOST_ZONES]) {
    if (!has_zones(kernel, code, sweep)) return 0;
    int count = code->variant & TE_VARIANT_PARTS ? te_part_count(code->variant) : 1;
    for (int z = 0; z < count; z++) {
        if (code->variant & TE_VARIANT_PARTS)
            assume_part(kernel, code->variant, z, &out[z]);
        else
            assume_interior(kernel, &out[z]);
        find_needs(kernel, sweep, &out[z]);
    }
    return count;
}

// `in_each_row` tells the tests that change from row to row from the others.
static void print_narrowing(const te_printer *printer, int z, te_outcome outcome, bool in_each_row) {
    const te_zone *zone = &printer->zones[z];
    const char *prefix = in_each_row ? "" : "tile_";
    unsigned lanes = te_bit(printer->sweep->lane_loop);
    for (int i = 0; i < printer->kernel->instr_count; i++) {
        const te_instr *test = &printer->kernel->instrs[i];
        if (test->kind != TE_INSTR_INSIDE || !zone->needs[i] || zone->outcome[i] != outcome ||
            (bool)(test->varies & ~lanes) != in_each_row)
            continue;
        if (te_is_uniform(printer, i))
            LINE("if (%sone%d) %sto%d = 0;", outcome == TE_HOLDS ? "!" : "", i, prefix, z);
        else
            LINE("keep_%s(&%sfrom%d, &%sto%d, p%d, %s, w%d);", outcome == TE_HOLDS ? "inside" : "outside", prefix, z,
                 prefix, z, i, te_lane_step(printer, i).text, test->arg[0]);
    }
}

void te_print_tile_zones(const te_printer *printer) {
    for (int z = 0; z < printer->zone_count; z++) {
        LINE("long tile_from%d = 0, tile_to%d = count;", z, z);
        print_narrowing(printer, z, TE_HOLDS, false);
        print_narrowing(printer, z, TE_FAILS, false);
    }
}

void te_print_row_zones(const te_printer *printer) {
    for (int z = 0; z < printer->zone_count; z++) {
        LINE("long from%d = tile_from%d, to%d = tile_to%d;", z, z, z, z);
        print_narrowing(printer, z, TE_HOLDS, true);
        print_narrowing(printer, z, TE_FAILS, true);
    }
}

bool te_is_unmasked_load(const te_printer *printer, int instr) {
    const te_instr *load = &printer->kernel->instrs[instr];
    return load->kind == TE_INSTR_LOAD && load->arg[1] == TE_NO_ARG &&
           (load->arg[0] == TE_NO_ARG || te_surely_holds(printer, load->arg[0]));
}
