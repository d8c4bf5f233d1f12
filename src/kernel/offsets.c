#include "kernel/offsets.h"

#include "base/integer.h"

te_range te_span_of(const te_access *access, unsigned loops, const int64_t *row) {
    te_range span = {0, 0};
    TE_EACH_BIT (loop, access->moves & loops) {
        int64_t reach = te_stride(access, loop, row) * (row[loop] - 1);
        *(reach < 0 ? &span.least : &span.most) += reach;
    }
    return span;
}

static te_range scaled(te_range range, int64_t factor) {
    int64_t one = range.least * factor, other = range.most * factor;
    return (te_range){te_min64(one, other), te_max64(one, other)};
}

bool te_bound_offset(const te_kernel *kernel, int index, const int64_t *row, te_range *out) {
    const te_instr *instr = &kernel->instrs[index];
    if (instr->kind == TE_INSTR_SCALAR || instr->kind == TE_INSTR_CONSTANT) {
        out->least = out->most = instr->kind == TE_INSTR_SCALAR ? row[instr->slot] : instr->slot;
        return true;
    }
    te_range a, b;
    if (instr->kind != TE_INSTR_OP || instr->arg[1] == TE_NO_ARG || !te_bound_offset(kernel, instr->arg[1], row, &b))
        return false;
    if (instr->op == TE_OP_RESOLVE) {
        *out = (te_range){-1, b.most - 1};
        return true;
    }
    if (!te_bound_offset(kernel, instr->arg[0], row, &a)) return false;
    switch (instr->op) {
    case TE_OP_MAXIMUM: *out = (te_range){te_max64(a.least, b.least), te_max64(a.most, b.most)}; return true;
    case TE_OP_ADD: *out = (te_range){a.least + b.least, a.most + b.most}; return true;
    case TE_OP_MUL: *out = scaled(a, b.least); return b.least == b.most;
    default: return false;
    }
}
