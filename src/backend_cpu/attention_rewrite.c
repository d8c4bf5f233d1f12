#include "backend_cpu/attention.h"

#include <string.h>

enum { MOST_ADDED = 32, NO = TE_NO_ARG };

static int append(te_attention_kernel *self, te_instr instr) {
    self->kernel.instrs[self->kernel.instr_count] = instr;
    return self->kernel.instr_count++;
}

static int add_op(te_attention_kernel *self, te_op op, te_dtype type, int a, int b, int c) {
    te_instr instr = {.kind = TE_INSTR_OP, .op = (uint8_t)op, .type = (uint8_t)type, .arg = {a, b, c, NO}};
    for (int i = 0; i < TE_MAX_ARGS; i++)
        if (instr.arg[i] != NO) instr.varies |= self->kernel.instrs[instr.arg[i]].varies;
    return append(self, instr);
}

static int add_f32(te_attention_kernel *self, te_op op, int a, int b) { return add_op(self, op, TE_F32, a, b, NO); }

// A copy has a buffer of its own.
static int add_copy(te_attention_kernel *self, int value) { return add_f32(self, TE_OP_CAST, value, NO); }

static int add_per_row(te_attention_kernel *self, te_instr_kind kind, te_op op, te_dtype type, int arg) {
    return append(self, (te_instr){.kind = kind,
                                   .op = (uint8_t)op,
                                   .type = (uint8_t)type,
                                   .arg = {arg, NO, NO, NO},
                                   .varies = self->kernel.loops[TE_LOOP_PARALLEL] | self->kernel.loops[TE_LOOP_ROW]});
}

static int add_softmax(te_attention_kernel *self, int argument) {
    self->logit = add_copy(self, argument);
    self->tile_peak = add_per_row(self, TE_INSTR_REDUCE, TE_OP_MAXIMUM, TE_F32, self->logit);
    self->earlier_peak = add_per_row(self, TE_INSTR_STATISTIC, TE_OP_MAXIMUM, TE_F32, NO);
    self->peak = add_per_row(self, TE_INSTR_STATISTIC, TE_OP_MAXIMUM, TE_F32, NO);
    self->total = add_per_row(self, TE_INSTR_STATISTIC, TE_OP_ADD, TE_F32, NO);
    // A peak of +inf still gives NaN, as exp(inf) over its own sum.
    int is_infinite = add_op(self, TE_OP_ISINF, TE_BOOL, self->peak, NO, NO);
    int zero = append(self, (te_instr){.kind = TE_INSTR_CONSTANT, .type = TE_F32, .arg = {NO, NO, NO, NO}});
    self->shift = add_op(self, TE_OP_SELECT, TE_F32, is_infinite, zero, self->peak);
    self->correction = add_f32(self, TE_OP_EXP, add_f32(self, TE_OP_SUB, self->earlier_peak, self->shift), NO);
    int weight = add_f32(self, TE_OP_EXP, add_f32(self, TE_OP_SUB, self->logit, self->shift), NO);
    self->tile_total = add_per_row(self, TE_INSTR_REDUCE, TE_OP_ADD, TE_F32, weight);
    return weight;
}

// NaN unless the peak is finite.
static int add_final_total(te_attention_kernel *self) {
    return add_f32(self, TE_OP_ADD, self->total, add_f32(self, TE_OP_SUB, self->peak, self->peak));
}

// Gives the instruction that stands for `instr`, whose arguments are in the new kernel already.
static int rewrite(te_attention_kernel *self, te_instr instr) {
    switch (instr.kind) {
    case TE_INSTR_SCORE: return self->scores[self->score_count++] = append(self, instr);
    case TE_INSTR_SOFTMAX: return add_softmax(self, instr.arg[0]);
    case TE_INSTR_STATISTIC: return instr.op == TE_OP_MAXIMUM ? self->peak : add_final_total(self);
    case TE_INSTR_GATE:
        return self->gate = add_per_row(self, TE_INSTR_REDUCE, TE_OP_MAXIMUM, TE_I32,
                                        add_op(self, TE_OP_CAST, TE_I32, instr.arg[0], NO, NO));
    case TE_INSTR_DOT: {
        instr.arg[0] = add_copy(self, instr.arg[0]);
        int dot = self->dots[self->dot_count++] = append(self, instr);
        return self->logit == TE_NONE ? dot : add_f32(self, TE_OP_DIV, dot, add_final_total(self));
    }
    default: return append(self, instr);
    }
}

te_attention_kernel *te_attention_rewrite(const te_kernel *kernel) {
    size_t count = (size_t)kernel->instr_count;
    size_t room = count + MOST_ADDED + 2 * count; // any instruction might be a STATISTIC
    size_t access_bytes = (size_t)kernel->access_count * sizeof(te_access);
    te_attention_kernel *self = te_malloc(sizeof *self + room * sizeof(te_instr) + access_bytes + count * sizeof(int));
    if (!self) return nullptr;
    *self = (te_attention_kernel){.kernel = *kernel, .gate = TE_NONE, .logit = TE_NONE};
    self->kernel.instr_count = 0;
    self->kernel.instrs = (te_instr *)(self + 1);
    self->kernel.accesses = memcpy(self->kernel.instrs + room, kernel->accesses, access_bytes);
    int *renamed = (int *)(self->kernel.accesses + kernel->access_count);
    for (size_t i = 0; i < count; i++) {
        te_instr instr = kernel->instrs[i];
        for (int a = 0; a < TE_MAX_ARGS; a++)
            if (instr.arg[a] != NO) instr.arg[a] = renamed[instr.arg[a]];
        renamed[i] = rewrite(self, instr);
    }
    return self;
}
