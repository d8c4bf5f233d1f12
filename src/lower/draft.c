// From a group's loops to a kernel's.
#include "lower/draft.h"

#include "lower/sliding.h"

#include <string.h>

enum { LONG_ROW = 128 };

// A loop of the kernel. It has the strides of the group's loop `source`, or is of extent 1 if that is TE_NONE.
typedef struct {
    int source;
    te_size extent;
} final_loop;

typedef struct {
    final_loop loop[TE_MAX_LOOPS];
    int count;
} loop_list;

te_draft *te_draft_start(te_planner *planner, te_group *group) {
    if (!planner->draft) planner->draft = TE_NEW(&planner->arena, te_draft);
    te_draft *draft = planner->draft;
    draft->planner = planner;
    draft->group = group;
    draft->instrs.count = draft->accesses.count = draft->scalars.count = 0;
    draft->final_accesses.count = draft->words.count = draft->holes.count = draft->gate_steps = 0;
    draft->has_scores = draft->is_careful = false;
    for (int variable = 0; variable < TE_GROUP_VARIABLES; variable++) draft->gathers[variable].position = TE_NONE;
    return draft;
}

static te_size stride_of(const te_draft_access *access, int loop) {
    return te_has_bit(access->position.variables, loop) ? access->position.stride[loop] : TE_ZERO;
}

static bool has_unit_stride(const te_draft *draft, const te_draft_access *access, int loop) {
    return te_size_equal(draft->group->tape, stride_of(access, loop), TE_ONE);
}

// A map follows its first store; other kernels the majority.
static int votes_for_inner(const te_draft *draft, int loop) {
    int votes = 0;
    int first_store = draft->group->kind == TE_KERNEL_MAP ? draft->accesses.count : 0;
    for (int i = 0; i < draft->accesses.count; i++) {
        const te_draft_access *access = &draft->accesses.items[i];
        if (access->term && has_unit_stride(draft, access, loop)) votes += 1 + (access->is_written ? first_store : 0);
        if (access->is_written) first_store = 0;
    }
    return votes;
}

// Whether a test of bounds picks whole rows, and could count their elements instead. On the CPU, that lets a map over
// a concatenation of short rows run along whole parts.
static bool bounds_rows(const te_draft *draft, const te_draft_access *access, final_loop outer, final_loop inner) {
    return access->limit != TE_NONE && draft->planner->traits->is_host && draft->group->kind == TE_KERNEL_MAP &&
           stride_of(access, outer.source) == TE_ONE && stride_of(access, inner.source) == TE_ZERO;
}

static bool can_merge(const te_draft *draft, final_loop outer, final_loop inner) {
    te_tape *tape = draft->group->tape;
    const te_draft_access *accesses = draft->accesses.items, *end = accesses + draft->accesses.count;
    bool has_bounds = false;
    for (const te_draft_access *access = accesses; access < end; access++) {
        unsigned moves = access->position.variables;
        if (te_has_bit(moves, outer.source) == te_has_bit(moves, inner.source)) continue;
        if (!bounds_rows(draft, access, outer, inner)) return false;
        has_bounds = true;
    }
    for (const te_draft_access *access = accesses; access < end; access++) {
        te_size span = te_size_mul(tape, stride_of(access, inner.source), inner.extent);
        if (!bounds_rows(draft, access, outer, inner) && !te_size_equal(tape, stride_of(access, outer.source), span))
            return false;
    }
    if (!has_bounds) return !te_slides_down_rows(draft, outer.source, inner.source, inner.extent);
    return te_size_less(tape, inner.extent, te_size_constant(tape, LONG_ROW));
}

// 0 <= p < n is 0 <= p * extent + i < n * extent, for each point i of the inner loop.
static void bound_elements(const te_draft *draft, te_draft_access *access, final_loop inner) {
    te_tape *tape = draft->group->tape;
    te_affine scaled = {.variables = te_bit(inner.source)};
    scaled.stride[inner.source] = TE_ONE;
    te_affine_add(tape, &scaled, &access->position, inner.extent);
    access->position = scaled;
    te_size *limit = &draft->scalars.items[access->limit].size;
    *limit = te_size_mul(tape, *limit, inner.extent);
}

// Rewrites the tests of bounds, each of which has a scalar of its own, and returns the one loop.
static final_loop join_loops(const te_draft *draft, final_loop outer, final_loop inner) {
    for (int i = 0; i < draft->accesses.count; i++)
        if (bounds_rows(draft, &draft->accesses.items[i], outer, inner))
            bound_elements(draft, &draft->accesses.items[i], inner);
    return (final_loop){inner.source, te_size_mul(draft->group->tape, outer.extent, inner.extent)};
}

static void remove_loop(loop_list *list, int place) {
    memmove(list->loop + place, list->loop + place + 1, (size_t)(--list->count - place) * sizeof(final_loop));
}

static void merge_loops(const te_draft *draft, loop_list *list) {
    for (int inner = list->count - 1; inner >= 0; inner--) {
        for (int outer = list->count - 1; outer >= 0; outer--) {
            if (outer == inner || !can_merge(draft, list->loop[outer], list->loop[inner])) continue;
            list->loop[inner] = join_loops(draft, list->loop[outer], list->loop[inner]);
            remove_loop(list, outer);
            inner -= outer < inner;
            outer = list->count;
        }
    }
}

static loop_list loops_in_role(const te_draft *draft, te_loop_role role) {
    const te_group *group = draft->group;
    loop_list list = {.count = 0};
    for (int i = 0; i < group->loop_count; i++) {
        int loop = (int)group->order[i];
        if (group->role[loop] == role) list.loop[list.count++] = (final_loop){loop, group->extent[loop]};
    }
    if (role == TE_LOOP_INNER) return list;
    merge_loops(draft, &list);
    int inner = list.count - 1;
    for (int i = list.count - 2; i >= 0; i--)
        if (votes_for_inner(draft, list.loop[i].source) > votes_for_inner(draft, list.loop[inner].source)) inner = i;
    final_loop last = inner < 0 ? (final_loop){TE_NONE, TE_ONE} : list.loop[inner];
    if (inner >= 0) remove_loop(&list, inner);
    list.loop[list.count++] = last;
    return list;
}

static bool has_role(te_kernel_kind kind, te_loop_role role) {
    return role == TE_LOOP_PARALLEL || kind == TE_KERNEL_CONTRACT || kind == TE_KERNEL_FOLD ||
           (role == TE_LOOP_REDUCED && kind != TE_KERNEL_MAP);
}

static loop_list arrange_loops(const te_draft *draft, te_kernel *kernel) {
    loop_list all = {.count = 0};
    for (te_loop_role role = 0; role < TE_LOOP_ROLES; role++) {
        if (!has_role(kernel->kind, role)) continue;
        loop_list list = loops_in_role(draft, role);
        for (int i = 0; i < list.count; i++) {
            kernel->loops[role] |= te_bit(all.count);
            all.loop[all.count++] = list.loop[i];
        }
    }
    kernel->loop_count = all.count;
    return all;
}

// Along a loop of extent 1 any stride will do. These are the ones that the same expression has at a larger size, so
// that both share a kernel.
static void assume_stride(const te_kernel *kernel, const te_draft_access *drafted, int loop, te_access *access) {
    bool is_line = te_has_bit(kernel->loops[TE_LOOP_PARALLEL], loop);
    if (!drafted->term || !(is_line || (drafted->is_written && !te_has_bit(kernel->loops[TE_LOOP_REDUCED], loop))))
        return;
    if (drafted->position.variables) {
        access->moves |= te_bit(loop);
    } else if (drafted->is_written || kernel->kind == TE_KERNEL_MAP) {
        access->moves |= te_bit(loop);
        access->unit |= te_bit(loop);
    }
}

static te_word size_word(te_size size) { return (te_word){.kind = TE_WORD_SIZE, .type = TE_I64, .size = size}; }

static te_access lay_out_access(te_draft *draft, const te_kernel *kernel, const loop_list *loops,
                                const te_draft_access *drafted) {
    te_arena *arena = &draft->planner->arena;
    te_access access = {.word = (uint32_t)draft->words.count};
    te_word base = size_word(drafted->position.base);
    if (drafted->term) base = (te_word){.kind = TE_WORD_ADDRESS, .type = drafted->term->dtype, .size = base.size};
    TE_APPEND(arena, draft->words, base);
    for (int loop = 0; loop < loops->count; loop++) {
        int source = loops->loop[loop].source;
        te_size stride = source == TE_NONE ? TE_ZERO : stride_of(drafted, source);
        if (source == TE_NONE) assume_stride(kernel, drafted, loop, &access);
        if (stride != TE_ZERO) access.moves |= te_bit(loop);
        if (stride != TE_ZERO && has_unit_stride(draft, drafted, source)) access.unit |= te_bit(loop);
        if (te_has_bit(access.moves & ~access.unit, loop)) TE_APPEND(arena, draft->words, size_word(stride));
    }
    return access;
}

static unsigned loops_of_core(const te_kernel *kernel, te_instr_kind kind) {
    unsigned lines = kernel->loops[TE_LOOP_PARALLEL] | kernel->loops[TE_LOOP_ROW];
    if (kind == TE_INSTR_REDUCE || kind == TE_INSTR_STATISTIC) return lines;
    return lines | kernel->loops[kind == TE_INSTR_DOT ? TE_LOOP_COLUMN : TE_LOOP_REDUCED];
}

// Until now a scalar's slot counted from the first scalar, and a score named a loop of the group.
static void renumber(te_kernel *kernel, const loop_list *loops, int first_scalar) {
    for (te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++) {
        if (instr->kind == TE_INSTR_SCALAR) instr->slot += first_scalar;
        if (instr->kind != TE_INSTR_SCORE) continue;
        int loop = te_inner_loop(kernel, TE_LOOP_INNER);
        instr->op = (uint8_t)(loops->loop[loop].source == instr->op ? loop : loop - 1);
    }
}

// Works out along which loops, and from which pass on, each value exists.
static void trace_instrs(te_kernel *kernel) {
    unsigned reduced = kernel->loops[TE_LOOP_REDUCED];
    kernel->pass_count = 1;
    for (int i = 0; i < kernel->instr_count; i++) {
        te_instr *instr = &kernel->instrs[i];
        if (te_instr_has_access(instr)) instr->varies = kernel->accesses[instr->slot].moves;
        for (int a = 0; a < TE_MAX_ARGS; a++) {
            if (instr->arg[a] == TE_NO_ARG) continue;
            const te_instr *arg = &kernel->instrs[instr->arg[a]];
            instr->varies |= arg->varies;
            if (arg->pass > instr->pass) instr->pass = arg->pass;
        }
        if (te_instr_spans_loop(instr)) {
            instr->varies = loops_of_core(kernel, instr->kind);
            if (instr->kind != TE_INSTR_SCORE && instr->kind != TE_INSTR_SOFTMAX) instr->pass++;
        }
        int passes = instr->pass + (instr->kind == TE_INSTR_STORE && (instr->varies & reduced));
        if (kernel->kind == TE_KERNEL_REDUCE && passes > kernel->pass_count) kernel->pass_count = passes;
    }
}

static void *copy_of(te_arena *arena, const void *items, size_t bytes) {
    return memcpy(te_arena_take(arena, bytes), items, bytes);
}

te_packed_kernel *te_pack_kernel(te_planner *planner, const te_kernel *kernel) {
    size_t size = te_kernel_packed_size(kernel);
    if (size > planner->packing_bytes)
        planner->packing = te_arena_take(&planner->arena, planner->packing_bytes = 2 * size);
    te_kernel_pack(kernel, planner->packing);
    te_memo_slot *known = te_memo_find(&planner->arena, &planner->known_kernels, planner->packing, size);
    if (!known->pointer) {
        void *bytes = copy_of(&planner->arena, planner->packing, size);
        te_packed_kernel *packed = known->pointer = TE_NEW(&planner->arena, te_packed_kernel);
        *packed = (te_packed_kernel){.kernel = te_kernel_unpack(bytes), .bytes = bytes, .size = size, .index = TE_NONE};
    }
    return known->pointer;
}

void te_draft_finish(te_draft *draft) {
    te_group *group = draft->group;
    te_arena *arena = &draft->planner->arena;
    te_kernel kernel = {.kind = group->kind, .access_count = draft->accesses.count, .instr_count = draft->instrs.count};
    kernel.instrs = draft->instrs.items;
    kernel.guard_count = draft->holes.count;
    kernel.is_careful = draft->is_careful;
    group->accessed = TE_NEW_ARRAY(arena, te_term *, kernel.access_count);
    loop_list loops = arrange_loops(draft, &kernel);
    for (int loop = 0; loop < loops.count; loop++) TE_APPEND(arena, draft->words, size_word(loops.loop[loop].extent));
    for (int i = 0; i < kernel.access_count; i++) {
        TE_APPEND(arena, draft->final_accesses, lay_out_access(draft, &kernel, &loops, &draft->accesses.items[i]));
        group->accessed[i] = draft->accesses.items[i].term;
    }
    kernel.accesses = draft->final_accesses.items;
    renumber(&kernel, &loops, draft->words.count);
    for (int i = 0; i < draft->scalars.count; i++) TE_APPEND(arena, draft->words, draft->scalars.items[i]);
    kernel.word_count = draft->words.count;
    trace_instrs(&kernel);
    group->words = copy_of(arena, draft->words.items, (size_t)kernel.word_count * sizeof(te_word));
    group->packed = te_pack_kernel(draft->planner, &kernel);
}

// What is left of a map of one loop when it no longer matters which accesses move.
static te_memo_slot *find_outline(te_planner *planner, te_memo **outlines, const te_kernel *kernel) {
    te_instr *outline = TE_NEW_ARRAY(&planner->arena, te_instr, kernel->instr_count);
    for (int i = 0; i < kernel->instr_count; i++) {
        outline[i] = kernel->instrs[i];
        outline[i].varies = (uint32_t)kernel->word_count;
    }
    return te_memo_find(&planner->arena, outlines, outline, (size_t)kernel->instr_count * sizeof *outline);
}

void te_share_one_point_kernels(te_planner *planner) {
    te_memo *outlines = nullptr;
    te_group **groups = planner->groups.items;
    for (int i = 0; i < planner->groups.count; i++)
        if (groups[i]->loop_count == 0 && groups[i]->kind == TE_KERNEL_MAP)
            groups[i]->outline = find_outline(planner, &outlines, &groups[i]->packed->kernel);
    for (int i = 0; outlines && i < planner->groups.count; i++)
        if (!groups[i]->outline && groups[i]->kind == TE_KERNEL_MAP && groups[i]->packed->kernel.loop_count == 1)
            find_outline(planner, &outlines, &groups[i]->packed->kernel)->pointer = groups[i]->packed;
    for (int i = 0; i < planner->groups.count; i++)
        if (groups[i]->outline && groups[i]->outline->pointer) groups[i]->packed = groups[i]->outline->pointer;
}
