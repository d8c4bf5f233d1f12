#include "kernel/kernel.h"

#include <string.h>

bool te_instr_spans_loop(const te_instr *instr) {
    return instr->kind == TE_INSTR_REDUCE || instr->kind == TE_INSTR_DOT || instr->kind == TE_INSTR_SCAN ||
           instr->kind == TE_INSTR_SORT || instr->kind == TE_INSTR_SCORE || instr->kind == TE_INSTR_SOFTMAX ||
           instr->kind == TE_INSTR_STATISTIC;
}

bool te_instr_has_access(const te_instr *instr) {
    return te_instr_touches_memory(instr) || instr->kind == TE_INSTR_POSITION || instr->kind == TE_INSTR_INSIDE;
}

int te_kernel_find(const te_kernel *kernel, te_instr_kind kind) {
    for (int i = 0; i < kernel->instr_count; i++)
        if (kernel->instrs[i].kind == kind) return i;
    return -1;
}

void te_kernel_mark_cone(const te_kernel *kernel, const bool *known, bool *needed) {
    for (int i = kernel->instr_count - 1; i >= 0; i--) {
        const te_instr *instr = &kernel->instrs[i];
        if (!needed[i] || te_instr_spans_loop(instr) || (known && known[i])) continue;
        for (int a = 0; a < TE_MAX_ARGS; a++)
            if (instr->arg[a] != TE_NO_ARG) needed[instr->arg[a]] = true;
    }
}

bool te_kernel_uses_type(const te_kernel *kernel, te_dtype type) {
    for (int i = 0; i < kernel->instr_count; i++)
        if (kernel->instrs[i].type == type) return true;
    return false;
}

int te_kernel_cost(const te_kernel *kernel, unsigned loops) {
    int cost = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        const te_instr *instr = &kernel->instrs[i];
        if (instr->varies & loops) cost += te_instr_cost(instr);
    }
    return cost;
}

static const size_t header_size = offsetof(te_kernel, instr_count) + sizeof(int);

static size_t accesses_size(const te_kernel *kernel) { return (size_t)kernel->access_count * sizeof(te_access); }

size_t te_kernel_packed_size(const te_kernel *kernel) {
    return header_size + accesses_size(kernel) + (size_t)kernel->instr_count * sizeof(te_instr);
}

void te_kernel_pack(const te_kernel *kernel, void *bytes) {
    char *accesses = (char *)bytes + header_size;
    memcpy(bytes, kernel, header_size);
    memcpy(accesses, kernel->accesses, accesses_size(kernel));
    memcpy(accesses + accesses_size(kernel), kernel->instrs, (size_t)kernel->instr_count * sizeof(te_instr));
}

te_kernel te_kernel_unpack(void *bytes) {
    te_kernel kernel;
    memcpy(&kernel, bytes, header_size);
    kernel.accesses = (void *)((char *)bytes + header_size);
    kernel.instrs = (void *)(kernel.accesses + kernel.access_count);
    return kernel;
}

const char *te_kernel_kind_name(te_kernel_kind kind) {
    static const char *const names[] = {"map", "reduce", "contract", "scan", "sort", "scatter", "fold", "opaque"};
    return names[kind];
}
