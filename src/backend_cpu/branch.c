#include "backend_cpu/branch.h"

#include "backend_cpu/zone.h"
#include "kernel/source.h"

#include <string.h>

// A load under a mask costs more than a plain one.
enum { LEAST_SKIPPED_COST = 8, MASKED_LOAD_COST = 3, UNUSED = TE_NONE - 1 };

// Only padding gives these, and it masks every fault of the part too.
static bool is_bounds_test(const te_kernel *kernel, int index) {
    const te_instr *instr = &kernel->instrs[index];
    if (instr->kind == TE_INSTR_OP && instr->op == TE_OP_AND) instr = &kernel->instrs[instr->arg[1]];
    return instr->kind == TE_INSTR_INSIDE;
}

bool te_selects_part(const te_kernel *kernel, const te_instr *instr) {
    return instr->kind == TE_INSTR_OP && instr->op == TE_OP_SELECT && is_bounds_test(kernel, instr->arg[0]);
}

// What is computed outside the innermost loop stays there.
static bool can_skip(const te_kernel *kernel, const te_sweep *sweep, int index) {
    const te_instr *instr = &kernel->instrs[index];
    if (sweep->fold == TE_FOLD_ACROSS_LANES && !(instr->varies & kernel->loops[TE_LOOP_REDUCED])) return false;
    return te_has_bit(instr->varies, sweep->lane_loop) && !te_is_fold(instr) && !(sweep->uses[index] & TE_KEEPS);
}

// Users come after their operands, so a value's branch is settled before it is handed down.
static void assign_branches(const te_kernel *kernel, const te_sweep *sweep) {
    int *branch_of = sweep->branch_of;
    for (int i = 0; i < kernel->instr_count; i++) branch_of[i] = UNUSED;
    for (int i = kernel->instr_count - 1; i >= 0; i--) {
        const te_instr *instr = &kernel->instrs[i];
        if (branch_of[i] == UNUSED || !can_skip(kernel, sweep, i)) branch_of[i] = TE_NONE;
        for (int a = 0; a < TE_MAX_ARGS && sweep->uses[i] & TE_COMPUTES; a++) {
            if (instr->arg[a] == TE_NO_ARG) continue;
            int wanted = a == 1 && te_selects_part(kernel, instr) ? i : branch_of[i],
                *known = &branch_of[instr->arg[a]];
            *known = *known == UNUSED || *known == wanted ? wanted : TE_NONE;
        }
    }
}

bool te_find_branches(const te_kernel *kernel, te_sweep *sweep) {
    int *branch_of = sweep->branch_of = te_calloc(2 * (size_t)kernel->instr_count, sizeof *branch_of);
    if (!branch_of) return false;
    assign_branches(kernel, sweep);
    int *skipped = branch_of + kernel->instr_count;
    for (int i = 0; i < kernel->instr_count; i++) {
        const te_instr *instr = &kernel->instrs[i];
        if (branch_of[i] != TE_NONE)
            skipped[branch_of[i]] +=
                skipped[i] + (instr->kind == TE_INSTR_LOAD ? MASKED_LOAD_COST : te_instr_cost(instr));
    }
    for (int i = kernel->instr_count - 1; i >= 0; i--)
        if (branch_of[i] != TE_NONE && skipped[branch_of[i]] < LEAST_SKIPPED_COST)
            branch_of[i] = branch_of[branch_of[i]];
    return true;
}

static te_phrase any_lane_inside(const te_printer *printer, int mask) {
    if (!te_is_per_lane(printer, mask)) return te_say("one%d", mask);
    te_phrase lanes = te_value_name(printer, mask, 0);
    for (int copy = 1; copy < printer->copies; copy++)
        lanes = te_say("%s | %s", lanes.text, te_value_name(printer, mask, copy).text);
    return te_say("any_lane(%s)", lanes.text);
}

bool te_has_rare_way(const te_kernel *kernel, const te_sweep *sweep, int index) {
    const te_instr *instr = &kernel->instrs[index];
    bool is_listed = instr->op == TE_OP_LOG || instr->op == TE_OP_LOG1P || instr->op == TE_OP_SIN ||
                     instr->op == TE_OP_COS || instr->op == TE_OP_POW;
    return instr->kind == TE_INSTR_OP && is_listed && te_dtype_is_float((te_dtype)instr->type) &&
           sweep->uses[index] & TE_COMPUTES && te_has_bit(instr->varies, sweep->lane_loop) && !sweep->abreast;
}

static void print_way(const te_printer *printer, const char *way, int instr) {
    for (int copy = 0; copy < printer->copies; copy++)
        LINE("%s = %s_%s;", te_value_name(printer, instr, copy).text, way, te_operation(printer, instr, copy).text);
}

// Each copy's own branch would keep the compiler from interleaving it with the others.
static void print_both_ways(const te_printer *printer, int instr) {
    te_phrase is_rare = {""};
    for (int copy = 0; copy < printer->copies; copy++) {
        LINE("%s %s = {0};", te_source_type((te_dtype)printer->kernel->instrs[instr].type),
             te_value_name(printer, instr, copy).text);
        te_phrase call = te_operation(printer, instr, copy);
        is_rare = te_say("%s%sis_rare_%.*s, %s)", is_rare.text, copy ? " || " : "", (int)strlen(call.text) - 1,
                         call.text, printer->is_masked ? "on" : "splat_b32(1)");
    }
    LINE("if (%s) {", is_rare.text);
    print_way(printer, "rare", instr);
    LINE("} else {");
    print_way(printer, "usual", instr);
    LINE("}");
}

static void print_branch(const te_printer *printer, int select) { // NOLINT(misc-no-recursion)
    for (const int *inner = printer->sweep->sequence; *inner != select; inner++)
        if (printer->sweep->branch_of[*inner] == select) te_print_with_branch(printer, *inner);
}

// Copies are those along the lanes, since no kernel with a bounds test runs abreast. The limit on a kernel's weight
// bounds the recursion.
void te_print_with_branch(const te_printer *printer, int instr) { // NOLINT(misc-no-recursion)
    const te_sweep *sweep = printer->sweep;
    const te_instr *select = &printer->kernel->instrs[instr];
    if (te_is_hidden(printer, instr)) return;
    if (!te_selects_part(printer->kernel, select) || sweep->branch_of[select->arg[1]] != instr) {
        (te_has_rare_way(printer->kernel, sweep, instr) ? print_both_ways : te_print_instr)(printer, instr);
        return;
    }
    if (te_outcome_of(printer, select->arg[0]) != TE_UNKNOWN) {
        print_branch(printer, instr);
        te_print_instr(printer, instr);
        return;
    }
    const char *type = te_source_type((te_dtype)select->type);
    for (int copy = 0; copy < printer->copies; copy++)
        LINE("%s %s = %s;", type, te_value_name(printer, instr, copy).text,
             te_value_name(printer, select->arg[2], copy).text);
    LINE("if (%s) {", any_lane_inside(printer, select->arg[0]).text);
    print_branch(printer, instr);
    for (int copy = 0; copy < printer->copies; copy++)
        LINE("%s = %s;", te_value_name(printer, instr, copy).text, te_operation(printer, instr, copy).text);
    LINE("}");
}
