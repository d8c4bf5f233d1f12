#include "backend_cpu/interior.h"

#include "backend_cpu/job.h"

#include <string.h>

enum { FEWEST_POINTS = 1 << 14, FEWEST_VECTORS = 3, FEWEST_MASKS = 2, WHOLE = 1024 };

// The limit on a kernel's weight bounds the recursion.
static bool follows_from_bounds(const te_kernel *kernel, int index) { // NOLINT(misc-no-recursion)
    const te_instr *instr = &kernel->instrs[index];
    if (instr->kind != TE_INSTR_OP || instr->op != TE_OP_AND) return instr->kind == TE_INSTR_INSIDE;
    return kernel->instrs[instr->arg[1]].kind == TE_INSTR_INSIDE && follows_from_bounds(kernel, instr->arg[0]);
}

void te_find_interior(const te_kernel *kernel, te_interior *out) {
    memset(out->needs, 0, (size_t)kernel->instr_count);
    for (int i = kernel->instr_count - 1; i >= 0; i--) {
        const te_instr *instr = &kernel->instrs[i];
        if (!(out->needs[i] |= instr->kind == TE_INSTR_STORE || instr->kind == TE_INSTR_FAULT)) continue;
        bool is_settled =
            instr->kind == TE_INSTR_OP && instr->op == TE_OP_SELECT && follows_from_bounds(kernel, instr->arg[0]);
        for (int a = 0; a < (is_settled ? 2 : TE_MAX_ARGS); a++)
            if (instr->arg[a] != TE_NO_ARG) out->needs[instr->arg[a]] = true;
    }
}

// At about how many of WHOLE points a test of bounds fails. At all, if it moves backwards along the lanes.
static int64_t share_outside(const te_kernel *kernel, const te_instr *test, const int64_t *row, int lane_loop) {
    const te_access *access = &kernel->accesses[test->slot];
    if (te_stride(access, lane_loop, row) < 0) return WHOLE;
    int64_t least = row[access->word], end = least + 1, limit = row[kernel->instrs[test->arg[0]].slot];
    TE_EACH_BIT (loop, access->moves) {
        int64_t reach = te_stride(access, loop, row) * (row[loop] - 1);
        *(reach < 0 ? &least : &end) += reach;
    }
    int64_t outside = te_max64(-least, 0) + te_max64(end - limit, 0);
    return outside >= end - least ? WHOLE : outside ? WHOLE / ((end - least) / outside) : 0;
}

// One mask costs less than the loops that would spare it.
static bool has_large_interior(const te_kernel *kernel, const int64_t *row, int lane_loop) {
    te_interior interior;
    te_find_interior(kernel, &interior);
    int64_t margins[TE_MAX_LOOPS] = {0}; // the widest along each loop, which may be there at both ends
    int masks = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        if (kernel->instrs[i].kind != TE_INSTR_INSIDE || !interior.needs[i]) continue;
        int64_t *margin = &margins[te_innermost(kernel->instrs[i].varies)];
        *margin = te_max64(*margin, share_outside(kernel, &kernel->instrs[i], row, lane_loop));
        masks += te_has_bit(kernel->instrs[i].varies, lane_loop);
    }
    int64_t outside = 0;
    TE_EACH_BIT (loop, te_all_loops(kernel)) outside += 2 * margins[loop];
    return masks >= (kernel->kind == TE_KERNEL_MAP ? FEWEST_MASKS : 1) && outside < WHOLE / 2;
}

uint32_t te_choose_interior(const te_machine *machine, const te_launch *launch, uint32_t variant) {
    const te_kernel *kernel = launch->kernel;
    int lane_loop = te_lane_loop(variant, 0);
    bool is_map = variant & TE_VARIANT_UNROLLED || (kernel->kind == TE_KERNEL_MAP && !(variant & TE_VARIANT_JOINED));
    bool suits = is_map && te_points(te_all_loops(kernel), launch->rows) >= FEWEST_POINTS &&
                 kernel->instr_count <= TE_MOST_INTERIOR_INSTRS && te_kernel_find(kernel, TE_INSTR_INSIDE) >= 0 &&
                 launch->rows[lane_loop] >= (int64_t)FEWEST_VECTORS * te_lane_count(machine, kernel) &&
                 has_large_interior(kernel, launch->rows, lane_loop);
    return suits ? TE_VARIANT_INTERIOR : 0;
}

// `in_each_row` tells the tests that change from row to row from the others.
static void print_narrowing(const te_printer *printer, const char *name, bool in_each_row) {
    unsigned lanes = te_bit(printer->sweep->lane_loop);
    for (int i = 0; i < printer->kernel->instr_count; i++) {
        const te_instr *test = &printer->kernel->instrs[i];
        if (test->kind != TE_INSTR_INSIDE || !printer->interior->needs[i] ||
            (bool)(test->varies & ~lanes) != in_each_row)
            continue;
        if (te_is_uniform(printer, i))
            LINE("if (!u%d) %s_to = 0;", i, name);
        else
            LINE("keep_inside(&%s_from, &%s_to, p%d, %s, w%d);", name, name, i, te_lane_step(printer, i).text,
                 test->arg[0]);
    }
}

void te_print_tile_interior(const te_printer *printer) {
    if (!printer->sweep->has_interior) return;
    LINE("long tile_from = 0, tile_to = count;");
    print_narrowing(printer, "tile", false);
}

void te_print_row_interior(const te_printer *printer) {
    if (!printer->sweep->has_interior) return;
    LINE("long inner_from = tile_from, inner_to = tile_to;");
    print_narrowing(printer, "inner", true);
}

bool te_surely_holds(const te_printer *printer, int instr) {
    return printer->is_interior && instr != TE_NO_ARG && follows_from_bounds(printer->kernel, instr);
}

bool te_is_unmasked_load(const te_printer *printer, int instr) {
    const te_instr *load = &printer->kernel->instrs[instr];
    return load->kind == TE_INSTR_LOAD && load->arg[1] == TE_NO_ARG &&
           (load->arg[0] == TE_NO_ARG || te_surely_holds(printer, load->arg[0]));
}
