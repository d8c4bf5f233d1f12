// What all skeletons share of choosing a variant and laying out arguments.
#include "backend_vk/skeleton.h"

#include <stdlib.h>

// Skeletons round counts up, to at most twice their size, and a 32-bit index must still hold them.
#define NARROW_POINTS (INT64_C(1) << 30)

const te_vk_skeleton *te_vk_skeleton_of(const te_kernel *kernel) {
    static const te_vk_skeleton *const skeletons[] = {
        [TE_KERNEL_MAP] = &te_vk_map,   [TE_KERNEL_REDUCE] = &te_vk_reduce, [TE_KERNEL_CONTRACT] = &te_vk_contract,
        [TE_KERNEL_SCAN] = &te_vk_scan, [TE_KERNEL_SORT] = &te_vk_sort,     [TE_KERNEL_SCATTER] = &te_vk_scatter,
        [TE_KERNEL_FOLD] = &te_vk_fold, [TE_KERNEL_OPAQUE] = &te_vk_opaque};
    return skeletons[kernel->kind];
}

bool te_vk_uses_subgroups(const te_vk_form *form) {
    const te_vk_skeleton *skeleton = te_vk_skeleton_of(form->kernel);
    return skeleton->uses_subgroups || (form->variant & skeleton->subgroup_variants);
}

int te_vk_setting_count(const te_kernel *kernel) {
    const te_vk_skeleton *skeleton = te_vk_skeleton_of(kernel);
    int count = 0;
    while (count < TE_VK_MAX_SETTINGS && skeleton->settings[count]) count++;
    return count;
}

bool te_vk_can_fault(const te_kernel *kernel) { return te_kernel_find(kernel, TE_INSTR_FAULT) >= 0; }

int te_vk_argument_count(const te_kernel *kernel) {
    return kernel->word_count + te_vk_setting_count(kernel) + te_vk_skeleton_of(kernel)->takes_scratch +
           te_vk_can_fault(kernel);
}

static bool reaches_far(const te_access *access, const int64_t *row) {
    double reach = 0;
    TE_EACH_BIT (loop, access->moves) reach += (double)llabs(te_stride(access, loop, row)) * (double)(row[loop] - 1);
    return reach > INT32_MAX;
}

static bool needs_wide_indices(const te_kernel *kernel, const int64_t *row) {
    unsigned all = te_bits_below(kernel->loop_count) & ~kernel->loops[TE_LOOP_INNER];
    unsigned apart = kernel->loops[TE_LOOP_ROW] ? kernel->loops[TE_LOOP_REDUCED] : 0;
    if (te_points(all & ~apart, row) >= NARROW_POINTS || te_points(apart, row) >= NARROW_POINTS) return true;
    for (int i = 0; i < kernel->access_count; i++)
        if (reaches_far(&kernel->accesses[i], row)) return true;
    return false;
}

uint32_t te_vk_choose_variant(const te_vk_limits *limits, const te_launch *launch) {
    const te_kernel *kernel = launch->kernel;
    uint32_t variant = te_vk_skeleton_of(kernel)->choose(limits, launch);
    if (launch->row_count > 1 || te_vk_argument_count(kernel) > limits->push_words) variant |= TE_VK_TABLE;
    for (int row = 0; row < launch->row_count; row++)
        if (needs_wide_indices(kernel, te_vk_row(launch, row))) variant |= TE_VK_WIDE;
    return variant;
}

void te_vk_name_variant(const te_vk_form *form, te_text *out) {
    te_vk_skeleton_of(form->kernel)->name(form, out);
    if (form->variant & TE_VK_WIDE) te_text_print(out, ", 64-bit indices");
    if (form->variant & TE_VK_TABLE) te_text_print(out, ", argument table");
}

bool te_vk_is_packed(const te_kernel *kernel, const te_instr *instr, int loop) {
    bool plain_load = instr->kind == TE_INSTR_LOAD && instr->arg[0] == TE_NO_ARG && instr->arg[1] == TE_NO_ARG;
    return (plain_load || instr->kind == TE_INSTR_STORE) && te_has_bit(kernel->accesses[instr->slot].unit, loop);
}

bool te_vk_runs_are_aligned(const te_kernel *kernel, const te_instr *instr, int loop, int run, const int64_t *row) {
    const te_access *access = &kernel->accesses[instr->slot];
    if ((uint64_t)row[access->word] & ((size_t)run * te_dtype_size((te_dtype)instr->type) - 1)) return false;
    TE_EACH_BIT (other, access->moves & ~te_bit(loop))
        if (row[other] > 1 && te_stride(access, other, row) % run != 0) return false;
    return true;
}

bool te_vk_packs_are_aligned(const te_launch *launch, int loop) {
    const te_kernel *kernel = launch->kernel;
    for (int i = 0; i < kernel->instr_count; i++) {
        const te_instr *instr = &kernel->instrs[i];
        if (!te_vk_is_packed(kernel, instr, loop)) continue;
        for (int row = 0; row < launch->row_count; row++)
            if (!te_vk_runs_are_aligned(kernel, instr, loop, TE_VK_PACK, te_vk_row(launch, row))) return false;
    }
    return true;
}

bool te_vk_packs_are_whole(const te_launch *launch, int loop) {
    for (int row = 0; row < launch->row_count; row++)
        if (te_vk_row(launch, row)[loop] % TE_VK_PACK != 0) return false;
    return true;
}
