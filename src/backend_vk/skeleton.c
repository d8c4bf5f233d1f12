// What all skeletons share of choosing a variant and laying out arguments.
#include "backend_vk/skeleton.h"

#include <math.h>
#include <stdlib.h>

// Skeletons round counts up, to at most twice their size, and a 32-bit index must still hold them.
constexpr int64_t NARROW_POINTS = INT64_C(1) << 30;

enum { DEEPEST_MASK = 8 };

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

static double reach_of(const te_access *access, const int64_t *row) {
    double reach = 0;
    TE_EACH_BIT (loop, access->moves) reach += (double)llabs(te_stride(access, loop, row)) * (double)(row[loop] - 1);
    return reach;
}

static bool has_far_bound(const te_kernel *kernel, const te_instr *inside, const int64_t *row) {
    const te_access *access = &kernel->accesses[inside->slot];
    return fabs((double)row[access->word]) + reach_of(access, row) > INT32_MAX ||
           row[kernel->instrs[inside->arg[0]].slot] > INT32_MAX;
}

static bool needs_wide_indices(const te_kernel *kernel, const int64_t *row) {
    unsigned all = te_all_loops(kernel) & ~kernel->loops[TE_LOOP_INNER];
    unsigned apart = kernel->loops[TE_LOOP_ROW] ? kernel->loops[TE_LOOP_REDUCED] : 0;
    if (te_points(all & ~apart, row) >= NARROW_POINTS || te_points(apart, row) >= NARROW_POINTS) return true;
    for (int i = 0; i < kernel->access_count; i++)
        if (reach_of(&kernel->accesses[i], row) > INT32_MAX) return true;
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        if (instr->kind == TE_INSTR_INSIDE && has_far_bound(kernel, instr, row)) return true;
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

// The depth limits the search, which may reach one value by many paths.
static bool follows_bounds(const te_kernel *kernel, int index, int loop, int depth) {
    if (index == TE_NO_ARG || !te_has_bit(kernel->instrs[index].varies, loop)) return true;
    const te_instr *instr = &kernel->instrs[index];
    if (instr->kind == TE_INSTR_INSIDE) return te_has_bit(kernel->accesses[instr->slot].unit, loop);
    return depth > 0 && instr->kind == TE_INSTR_OP && instr->type == TE_BOOL && instr->arg[2] == TE_NO_ARG &&
           follows_bounds(kernel, instr->arg[0], loop, depth - 1) &&
           follows_bounds(kernel, instr->arg[1], loop, depth - 1);
}

bool te_vk_follows_bounds(const te_kernel *kernel, int index, int loop) {
    return follows_bounds(kernel, index, loop, DEEPEST_MASK);
}

bool te_vk_is_packed_within_bounds(const te_kernel *kernel, const te_instr *instr, int loop) {
    return instr->kind == TE_INSTR_LOAD && instr->arg[0] != TE_NO_ARG && instr->arg[1] == TE_NO_ARG &&
           te_has_bit(kernel->accesses[instr->slot].unit, loop) && te_vk_follows_bounds(kernel, instr->arg[0], loop);
}

bool te_vk_bounds_are_aligned(const te_launch *launch, int loop) {
    const te_kernel *kernel = launch->kernel;
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++) {
        bool is_bound = instr->kind == TE_INSTR_INSIDE && te_has_bit(kernel->accesses[instr->slot].unit, loop);
        if (!is_bound && !te_vk_is_packed_within_bounds(kernel, instr, loop)) continue;
        for (int r = 0; r < launch->row_count; r++) {
            const int64_t *row = te_vk_row(launch, r);
            if (!te_vk_runs_are_aligned(kernel, instr, loop, TE_VK_PACK, row)) return false;
            if (is_bound && row[kernel->instrs[instr->arg[0]].slot] % TE_VK_PACK != 0) return false;
        }
    }
    return true;
}

bool te_vk_packs_are_whole(const te_launch *launch, int loop) {
    for (int row = 0; row < launch->row_count; row++)
        if (te_vk_row(launch, row)[loop] % TE_VK_PACK != 0) return false;
    return true;
}
