#include "lower/party.h"

#include "kernel/offsets.h"

#define EACH_MEMORY_INSTR(instr, kernel)                                                                               \
    for (const te_instr *(instr) = (kernel)->instrs; (instr) < (kernel)->instrs + (kernel)->instr_count; (instr)++)    \
        if (te_instr_touches_memory(instr))

static int64_t size_of(const te_instr *instr) { return (int64_t)te_dtype_size((te_dtype)instr->type); }

// --- Joining ---

static unsigned loops_to_cut(const te_kernel *kernel) {
    if (kernel->kind > TE_KERNEL_SORT || kernel->access_count > 64) return 0;
    bool folds_once =
        (kernel->kind == TE_KERNEL_REDUCE && kernel->pass_count == 1) || kernel->kind == TE_KERNEL_CONTRACT;
    unsigned loops = 0;
    for (te_loop_role role = 0; role < (folds_once ? TE_LOOP_INNER : TE_LOOP_REDUCED); role++)
        loops |= kernel->loops[role] & -kernel->loops[role];
    return loops;
}

// The one that leads through the most memory, or TE_NONE.
static int loop_to_cut(const te_kernel *kernel, const int64_t *row) {
    int best = TE_NONE;
    int64_t most = 0;
    TE_EACH_BIT (loop, loops_to_cut(kernel)) {
        EACH_MEMORY_INSTR (instr, kernel) {
            int64_t bytes = te_stride(&kernel->accesses[instr->slot], loop, row) * row[loop] * size_of(instr);
            if (bytes <= most) continue;
            most = bytes;
            best = loop;
        }
    }
    return best != TE_NONE && row[best] >= TE_FEWEST_BANDS ? best : TE_NONE;
}

static bool add_touch(te_party *party, const te_instr *instr, const te_word words[]) {
    const te_member *member = &party->members[party->member_count - 1];
    const te_access *access = &member->kernel->accesses[instr->slot];
    te_range picks = {0, 0}, span = te_span_of(access, ~te_bit(member->loop), member->row);
    if (party->touch_count == TE_MOST_TOUCHES) return false;
    if (te_is_indexed(instr) && !te_bound_offset(member->kernel, instr->arg[1], member->row, &picks)) return false;
    span = (te_range){span.least + picks.least, span.most + picks.most};
    int64_t base = member->row[access->word], size = size_of(instr);
    int64_t points = te_points(te_address_loops(member->kernel, instr) & ~te_bit(member->loop), member->row);
    party->touches[party->touch_count++] = (te_touch){.member = party->member_count - 1,
                                                      .access = instr->slot,
                                                      .storage = words[access->word].source,
                                                      .is_store = instr->kind == TE_INSTR_STORE,
                                                      .stride = te_stride(access, member->loop, member->row) * size,
                                                      .first = base + span.least * size,
                                                      .end = base + (span.most + 1) * size,
                                                      .bytes = te_min64(points, span.most + 1 - span.least) * size};
    return true;
}

static bool add_member(te_party *party, te_candidate candidate, int index) {
    const te_kernel *kernel = candidate.launch->kernel;
    ptrdiff_t offset = (ptrdiff_t)index * kernel->word_count;
    const int64_t *row = candidate.launch->rows + offset;
    int loop = loop_to_cut(kernel, row);
    if (loop == TE_NONE || party->member_count == TE_MOST_MEMBERS) return false;
    party->members[party->member_count++] = (te_member){kernel, row, candidate.step, index, loop, 0, 0, 0};
    EACH_MEMORY_INSTR (instr, kernel)
        if (!add_touch(party, instr, candidate.words + offset)) return false;
    return true;
}

static int64_t extent_of(const te_member *member) { return member->row[member->loop]; }

static bool is_large(const te_party *party, const te_touch *touch, int64_t least_bytes) {
    return touch->stride * extent_of(&party->members[touch->member]) >= least_bytes;
}

// Whether a touch from `first_new` on meets one before it.
static bool is_linked(const te_party *party, int first_new, int64_t least_bytes) {
    for (const te_touch *own = party->touches + first_new; own < party->touches + party->touch_count; own++) {
        if (!is_large(party, own, least_bytes)) continue;
        if (first_new == 0) return true;
        for (const te_touch *other = party->touches; other < party->touches + first_new; other++)
            if (other->storage == own->storage && is_large(party, other, least_bytes)) return true;
    }
    return false;
}

bool te_party_admit(te_party *party, te_candidate candidate, int64_t least_bytes) {
    int members = party->member_count, touches = party->touch_count;
    bool fits = true;
    for (int index = 0; fits && index < candidate.launch->row_count; index++)
        fits = add_member(party, candidate, index);
    if (fits && is_linked(party, touches, least_bytes)) return true;
    party->member_count = members;
    party->touch_count = touches;
    return false;
}

bool te_party_can_follow(const te_party *party, te_candidate candidate) {
    const te_kernel *kernel = candidate.launch->kernel;
    for (ptrdiff_t index = 0; index < candidate.launch->row_count; index++) {
        EACH_MEMORY_INSTR (instr, kernel) {
            int storage = candidate.words[index * kernel->word_count + kernel->accesses[instr->slot].word].source;
            TE_EACH_TOUCH (touch, party)
                if (touch->storage == storage && (touch->is_store || instr->kind != TE_INSTR_LOAD)) return false;
        }
    }
    return true;
}

// --- Aligning ---

// Gives a member that has no pace the one at which it keeps up with another in some storage. False if there is none.
static bool spread_pace(te_party *party) {
    TE_EACH_TOUCH (own, party) {
        if (party->members[own->member].pace > 0 || own->stride <= 0) continue;
        TE_EACH_TOUCH (other, party) {
            int64_t bytes = te_touch_pace(party, other);
            if (other->storage != own->storage || bytes <= 0 || bytes % own->stride != 0) continue;
            party->members[own->member].pace = bytes / own->stride;
            return true;
        }
    }
    return false;
}

// The shortest loop sets the units. Others may be a little longer, as a stencil's operand is, or have merged with loops
// within them. Each has a point in the last unit. False if some member cannot keep up with the others.
static bool set_paces(te_party *party) {
    te_member *end = party->members + party->member_count, *shortest = party->members;
    for (te_member *member = party->members; member < end; member++) {
        member->pace = member->before = member->after = 0;
        if (extent_of(member) < extent_of(shortest)) shortest = member;
    }
    shortest->pace = 1;
    for (int known = 1; known < party->member_count; known++)
        if (!spread_pace(party)) return false;
    party->units = INT64_MAX;
    for (const te_member *member = party->members; member < end; member++)
        party->units = te_min64(party->units, te_divide_up(extent_of(member), member->pace));
    return party->units >= TE_FEWEST_BANDS;
}

// It must be written once, in slabs that follow each other, and read at the same pace by later members alone.
static bool can_be_local(const te_party *party, const te_touch *store, const te_storage *storage) {
    int step = party->members[store->member].step;
    if (storage->kind != TE_STORAGE_TEMPORARY || store->end - store->first > store->stride ||
        storage->first_step < step || storage->last_step > party->members[party->member_count - 1].step)
        return false;
    TE_EACH_TOUCH (other, party) {
        if (other == store || other->storage != store->storage) continue;
        if (other->is_store || party->members[other->member].step == step ||
            te_touch_pace(party, other) != te_touch_pace(party, store))
            return false;
    }
    return true;
}

// The bytes that a band of the first unit alone would touch.
static te_range first_unit_of(const te_party *party, const te_touch *touch) {
    const te_member *member = &party->members[touch->member];
    return (te_range){touch->first - member->before * touch->stride,
                      touch->end - 1 + (member->pace + member->after - 1) * touch->stride};
}

// The margins of its readers are known.
static void make_local(te_party *party, const te_touch *store) {
    te_member *writer = &party->members[store->member];
    TE_EACH_TOUCH (touch, party) {
        if (touch->storage != store->storage) continue;
        touch->is_local = true;
        if (touch == store) continue;
        te_range read = first_unit_of(party, touch);
        int64_t first = te_divide_down(read.least - store->first, store->stride);
        int64_t last = te_divide_down(read.most - store->first, store->stride);
        writer->before = te_max64(writer->before, -first);
        writer->after = te_max64(writer->after, last + 1 - writer->pace);
    }
}

// Whether no band touches what another stores here. The points of one kernel are independent as they are.
static bool keeps_to_its_band(const te_party *party, const te_touch *store) {
    const te_member *writer = &party->members[store->member];
    bool is_alone = writer->before == 0 && writer->after == 0, is_even = true;
    te_range all = first_unit_of(party, store);
    TE_EACH_TOUCH (other, party) {
        if (other->storage != store->storage) continue;
        te_range own = first_unit_of(party, other);
        all = (te_range){te_min64(all.least, own.least), te_max64(all.most, own.most)};
        is_alone &= other->member == store->member;
        is_even &= te_touch_pace(party, other) == te_touch_pace(party, store);
    }
    return is_alone || (is_even && store->stride > 0 && all.most - all.least < te_touch_pace(party, store));
}

bool te_party_align(te_party *party, const te_storage storages[]) {
    if (!set_paces(party)) return false;
    TE_EACH_TOUCH (touch, party) touch->is_local = false;
    for (const te_touch *touch = party->touches + party->touch_count; touch-- > party->touches;)
        if (touch->is_store && can_be_local(party, touch, &storages[touch->storage])) make_local(party, touch);
    TE_EACH_TOUCH (touch, party)
        if (touch->is_store && !touch->is_local && !keeps_to_its_band(party, touch)) return false;
    return true;
}
