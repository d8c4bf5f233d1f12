// The careful form of a kernel, which leaves out the terms at holes. See te_kernel.guard_count.
#include "lower/instrs.h"

#include <string.h>

static int is_hole(te_draft *draft, int value, te_dtype type) {
    int is_zero = op2(draft, TE_OP_EQ, TE_BOOL, value, constant(draft, type, 0));
    int bits = op2(draft, TE_OP_FLOAT_BITS, TE_I32, cast(draft, value, TE_F32), NO);
    int is_negative = op2(draft, TE_OP_LT, TE_BOOL, bits, constant(draft, TE_I32, 0));
    return op2(draft, TE_OP_AND, TE_BOOL, is_zero, is_negative);
}

static int skip_holes(te_draft *draft, te_instr product, int operand) {
    te_dtype type = (te_dtype)product.type;
    int term = op2(draft, TE_OP_MUL, type, product.arg[0], product.arg[1]);
    int is_left_out = is_hole(draft, operand, type);
    term = op3(draft, TE_OP_SELECT, type, is_left_out, constant(draft, type, 0), term);
    return product.kind == TE_INSTR_DOT ? add(draft, TE_INSTR_REDUCE, TE_OP_ADD, type, 0, (int[]){term, NO, NO, NO})
                                        : term;
}

static void write_carefully(te_draft *draft, const te_instr *instrs, int count) {
    int *renamed = TE_NEW_ARRAY(&draft->planner->arena, int, count);
    const te_draft_holes *holes = draft->holes.items, *end = holes + draft->holes.count;
    for (int i = 0; i < count; i++) {
        te_instr instr = instrs[i];
        for (int a = 0; a < TE_MAX_ARGS; a++)
            if (instr.arg[a] != NO) instr.arg[a] = renamed[instr.arg[a]];
        bool has_holes = holes < end && holes->product == i;
        renamed[i] = has_holes ? skip_holes(draft, instr, renamed[holes++->operand])
                               : add(draft, instr.kind, instr.op, instr.type, instr.slot, instr.arg);
    }
}

// Tiles cannot leave out a term, so a contraction becomes a reduction.
static te_group *twin_of(te_group *group) {
    te_group *twin = TE_NEW(group->tape->arena, te_group);
    *twin = *group;
    if (twin->kind == TE_KERNEL_CONTRACT) twin->kind = TE_KERNEL_REDUCE;
    for (int loop = 0; loop < twin->loop_count; loop++)
        if (twin->role[loop] != TE_LOOP_REDUCED) twin->role[loop] = TE_LOOP_PARALLEL;
    return group->careful = twin;
}

void te_draft_finish_guarded(te_draft *draft) {
    te_arena *arena = &draft->planner->arena;
    for (int i = 0; i < draft->holes.count; i++)
        TE_APPEND(arena, draft->accesses, (te_draft_access){.term = draft->holes.items[i].guard, .limit = TE_NONE});
    int count = draft->instrs.count;
    te_instr *instrs = TE_NEW_ARRAY(arena, te_instr, count);
    memcpy(instrs, draft->instrs.items, (size_t)count * sizeof *instrs);
    te_draft_finish(draft);

    draft->group = twin_of(draft->group);
    draft->instrs.count = draft->final_accesses.count = draft->words.count = 0;
    draft->is_careful = true;
    write_carefully(draft, instrs, count);
    te_draft_finish(draft);
}
