// The order of a sweep's statements. The compiler mostly keeps to it, so it decides how many values wait in registers.
#include "backend_cpu/code.h"

typedef struct {
    const te_kernel *kernel;
    const te_sweep *sweep;
    int *height; // of each instruction over the sweep's inputs; 0 once it has its place
    int *next;
} sequencer;

static int argument_of(const sequencer *self, int instr, int which) {
    return self->sweep->uses[instr] & TE_COMPUTES ? self->kernel->instrs[instr].arg[which] : TE_NO_ARG;
}

// Of those that have no place yet, or TE_NO_ARG.
static int highest_argument(const sequencer *self, int instr) {
    int highest = TE_NO_ARG;
    for (int which = 0; which < TE_MAX_ARGS; which++) {
        int arg = argument_of(self, instr, which);
        if (arg != TE_NO_ARG && self->height[arg] > (highest == TE_NO_ARG ? 0 : self->height[highest])) highest = arg;
    }
    return highest;
}

// The longest chain goes first, since nothing else then waits through it. The limit on a kernel's weight bounds the
// recursion.
static void place(sequencer *self, int instr) {
    for (int arg; (arg = highest_argument(self, instr)) != TE_NO_ARG;) place(self, arg);
    self->height[instr] = 0;
    *self->next++ = instr;
}

static bool is_effect(const te_instr *instr) {
    return instr->kind == TE_INSTR_STORE || instr->kind == TE_INSTR_SCATTER;
}

// `chains` has a zero for each instruction.
static int costliest_chain(const sequencer *self, int *chains) {
    int most = 0;
    for (int i = 0; i < self->kernel->instr_count; i++) {
        const te_instr *instr = &self->kernel->instrs[i];
        if (!(self->sweep->uses[i] & TE_COMPUTES) || !te_has_bit(instr->varies, self->sweep->lane_loop)) continue;
        for (int which = 0; which < TE_MAX_ARGS; which++)
            if (instr->arg[which] != TE_NO_ARG && chains[instr->arg[which]] > chains[i])
                chains[i] = chains[instr->arg[which]];
        chains[i] += te_instr_cost(instr);
        if (chains[i] > most) most = chains[i];
    }
    return most;
}

bool te_sequence_sweep(const te_kernel *kernel, te_sweep *sweep) {
    size_t count = (size_t)kernel->instr_count;
    sweep->sequence = te_calloc(4 * count, sizeof *sweep->sequence);
    if (!sweep->sequence) return false;
    sequencer self = {kernel, sweep, .height = sweep->sequence + count, .next = sweep->sequence};
    int *is_operand = self.height + count;
    for (int i = 0; i < kernel->instr_count; i++) {
        int highest = highest_argument(&self, i);
        if (sweep->uses[i]) self.height[i] = 1 + (highest == TE_NO_ARG ? 0 : self.height[highest]);
        for (int which = 0; which < TE_MAX_ARGS && !is_effect(&kernel->instrs[i]); which++)
            if (argument_of(&self, i, which) != TE_NO_ARG) is_operand[argument_of(&self, i, which)] = true;
    }
    for (int i = 0; i < kernel->instr_count; i++)
        if (self.height[i] && (sweep->keeps_order || !is_operand[i]) && !is_effect(&kernel->instrs[i])) place(&self, i);
    for (int i = 0; i < kernel->instr_count; i++)
        if (self.height[i]) place(&self, i);
    sweep->chain = costliest_chain(&self, is_operand + count);
    sweep->length = (int)(self.next - sweep->sequence);
    return true;
}
