// Ordering groups into launches, and giving stored terms their buffers.
//
// A group is ready when its inputs exist and, if it would write over a buffer, all other readers of that have run.
// Groups that have just become ready go first, since they let temporaries die.
#include "lower/pass.h"

typedef struct {
    TE_ARRAY(te_group *) groups;
    int next;
} queue;

// In the order in which they are drawn from. A blocked group has its inputs, and gives up writing in place.
enum { URGENT, SOURCES, WAITING, BLOCKED_MAPS, BLOCKED_PARTS, QUEUE_COUNT };

typedef struct {
    te_planner *planner;
    queue queues[QUEUE_COUNT];
    int wave;
    int calls_left;           // of users' functions. One may fail, so no input is written over until all have run.
    TE_ARRAY(int) written_in; // the last wave that wrote each storage
} ordering;

// --- Storage ---

static int new_storage(ordering *order, const te_term *term) {
    te_planner *planner = order->planner;
    te_tape *tape = &planner->tape;
    te_storage storage = {TE_STORAGE_INPUT, term->value, TE_NONE, TE_ZERO, TE_NONE, TE_NONE, TE_NONE, TE_NONE};
    if (term->kind != TE_NODE_STORED) {
        storage.kind = TE_STORAGE_TEMPORARY;
        storage.bytes =
            te_size_mul(tape, te_term_count(tape, term), te_size_constant(tape, (int64_t)te_dtype_size(term->dtype)));
    }
    TE_APPEND(&planner->arena, planner->schedule.storages, storage);
    TE_APPEND(&planner->arena, order->written_in, TE_NONE);
    return planner->schedule.storages.count - 1;
}

static int storage_of(ordering *order, te_term *term) {
    if (term->storage == TE_NONE) term->storage = new_storage(order, term);
    return term->storage;
}

// --- Steps ---

static bool touches_this_wave(ordering *order, const te_group *group) {
    for (int i = 0; i < group->packed->kernel.access_count; i++) {
        te_term *term = group->accessed[i];
        if (!term) continue;
        int storage = storage_of(order, term);
        int wave = te_group_writes(group, term) ? order->planner->schedule.storages.items[storage].last_wave
                                                : order->written_in.items[storage];
        if (wave == order->wave) return true;
    }
    return false;
}

static void append_row(ordering *order, te_group *group) {
    te_planner *planner = order->planner;
    const te_kernel *kernel = &group->packed->kernel;
    for (int i = 0; i < kernel->access_count; i++) {
        te_term *term = group->accessed[i];
        if (!term) continue;
        int index = group->words[kernel->accesses[i].word].source = storage_of(order, term);
        te_storage *storage = &planner->schedule.storages.items[index];
        if (storage->first_wave == TE_NONE) storage->first_wave = order->wave;
        if (storage->first_step == TE_NONE) storage->first_step = planner->schedule.steps.count;
        storage->last_wave = order->wave;
        storage->last_step = planner->schedule.steps.count;
        if (te_group_writes(group, term)) order->written_in.items[index] = order->wave;
    }
    for (int i = 0; i < kernel->word_count; i++) TE_APPEND(&planner->arena, planner->schedule.words, group->words[i]);
    TE_APPEND(&planner->arena, planner->rows, group);
}

static void append_rows(ordering *order, te_group *const groups[], int count, bool waits) {
    te_planner *planner = order->planner;
    te_packed_kernel *packed = groups[0]->packed;
    if (packed->index == TE_NONE) {
        packed->index = planner->kernels.count;
        TE_APPEND(&planner->arena, planner->kernels, packed);
    }
    order->wave += waits;
    for (int i = 0; i < count; i++) append_row(order, groups[i]);
    TE_APPEND(&planner->arena, planner->schedule.steps, (te_step){packed->index, count, waits});
}

// Only one form of a kernel does anything, so neither waits for the other.
static void append_step(ordering *order, te_group *const groups[], int count) {
    bool waits = order->planner->schedule.steps.count == 0;
    for (int i = 0; i < count && !waits; i++) waits = touches_this_wave(order, groups[i]);
    append_rows(order, groups, count, waits);
    if (groups[0]->careful) append_rows(order, &groups[0]->careful, 1, false);
}

static te_group *copy_into(ordering *order, te_term *source, int storage, int value, te_reason reason) {
    te_term *copy = te_term_copy_of(order->planner, source);
    copy->storage = storage;
    copy->value = value;
    copy->reason = reason;
    te_group *group = te_group_copying(order->planner, source, copy);
    te_emit_group(order->planner, group);
    return group;
}

static bool waits_for_calls(const ordering *order, const te_term *term) {
    return order->calls_left > 0 && term->wants && term->wants->kind == TE_NODE_STORED;
}

static bool calls_function(const ordering *order, const te_group *group) {
    return group->kind == TE_KERNEL_OPAQUE && order->planner->traits->is_host;
}

static void place_output(ordering *order, te_output *output) {
    te_term *term = output->term;
    if (term->wants && term->wants->unread == 1 && !waits_for_calls(order, term)) {
        term->storage = storage_of(order, term->wants);
    } else if (term->wants) {
        output->hazard = TE_HAZARD_LATER_READ;
        term->wants = nullptr;
    }
    if (!te_term_moves_in(term) || term->in[0]->kind == TE_NODE_BLANK) return;
    te_group *copy = copy_into(order, term->in[0], storage_of(order, term), term->value, TE_REASON_SPARED);
    append_step(order, &copy, 1);
}

// --- Readiness ---

static void enqueue(ordering *order, te_group *group, int tier) {
    te_arena *arena = &order->planner->arena;
    if (group->unmet_inputs > 0 || group->is_scheduled) return;
    if (group->unmet_readers > 0)
        tier = te_term_writes_part(group->head) ? BLOCKED_PARTS : BLOCKED_MAPS;
    else
        TE_APPEND(arena, group->packed->ready, group);
    if (group->is_waiting && tier < WAITING) tier = WAITING;
    TE_APPEND(arena, order->queues[tier].groups, group);
}

static te_group *dequeue(ordering *order) {
    for (queue *tier = order->queues; tier < order->queues + QUEUE_COUNT; tier++)
        for (; tier->next < tier->groups.count; tier->next++)
            if (!tier->groups.items[tier->next]->is_scheduled) return tier->groups.items[tier->next];
    return nullptr;
}

static void note_read(te_arena *arena, te_group *group, te_term *term) {
    if (term->reading.count > 0 && term->reading.items[term->reading.count - 1] == group) return;
    TE_APPEND(arena, term->reading, group);
    TE_APPEND(arena, group->reads, term);
    term->unread++;
    group->unmet_inputs += term->home != nullptr;
}

// A group counts among the readers of what it writes over.
static void note_reads(te_arena *arena, te_group *group) {
    for (int i = 0; i < group->loads.count; i++) note_read(arena, group, group->loads.items[i]->term);
    for (int i = 0; i < group->outputs.count; i++) {
        te_term *term = group->outputs.items[i].term;
        if (te_term_writes_part(term)) note_read(arena, group, term->in[0]);
        if (term->wants) note_read(arena, group, term->wants);
    }
}

static void retire_last_call(ordering *order) {
    for (int i = 0; i < order->planner->groups.count; i++) {
        te_group *group = order->planner->groups.items[i];
        for (int j = 0; j < group->outputs.count; j++)
            if (waits_for_calls(order, group->outputs.items[j].term) && --group->unmet_readers == 0)
                enqueue(order, group, URGENT);
    }
}

static void retire(ordering *order, const te_group *group) {
    if (calls_function(order, group) && order->calls_left == 1) retire_last_call(order);
    order->calls_left -= calls_function(order, group);
    for (int i = 0; i < group->reads.count; i++) {
        te_term *term = group->reads.items[i];
        if (--term->unread == 1 && term->claimant && --term->claimant->home->unmet_readers == 0)
            enqueue(order, term->claimant->home, URGENT);
    }
    for (int i = 0; i < group->outputs.count; i++) {
        const te_term *term = group->outputs.items[i].term;
        for (int j = 0; j < term->reading.count; j++)
            if (--term->reading.items[j]->unmet_inputs == 0) enqueue(order, term->reading.items[j], URGENT);
    }
}

static bool takes_several_rows(const te_planner *planner, const te_kernel *kernel) {
    return planner->program->mode.is_fused && kernel->pass_count == 1 && kernel->guard_count == 0 &&
           (kernel->kind == TE_KERNEL_MAP || kernel->kind == TE_KERNEL_REDUCE);
}

// Launches `first`, and with it every ready group that has the same kernel.
static void launch(ordering *order, te_group *first) {
    te_arena *arena = &order->planner->arena;
    te_packed_kernel *packed = first->packed;
    TE_ARRAY(te_group *) batch = {};
    TE_APPEND(arena, batch, first);
    first->is_scheduled = true;
    for (int i = 0; takes_several_rows(order->planner, &packed->kernel) && i < packed->ready.count; i++) {
        if (!packed->ready.items[i]->is_scheduled) TE_APPEND(arena, batch, packed->ready.items[i]);
        packed->ready.items[i]->is_scheduled = true;
    }
    packed->ready.count = 0;
    for (int i = 0; i < batch.count; i++)
        for (int j = 0; j < batch.items[i]->outputs.count; j++) place_output(order, &batch.items[i]->outputs.items[j]);
    append_step(order, batch.items, batch.count);
    for (int i = 0; i < batch.count; i++) retire(order, batch.items[i]);
}

// A pinned root that could not be written in place is copied there once nothing reads the old value.
static void settle_root(ordering *order, te_term *term) {
    te_planner *planner = order->planner;
    int index = term->storage;
    if ((planner->program->values.items[term->root].flags & TE_VALUE_PINNED) && index != term->destination->storage) {
        index = storage_of(order, term->destination);
        te_group *copy = copy_into(order, term, index, term->root, TE_REASON_PINNED);
        append_step(order, &copy, 1);
    }
    te_storage *storage = &planner->schedule.storages.items[index];
    storage->root = term->root;
    if (storage->kind == TE_STORAGE_TEMPORARY) storage->kind = TE_STORAGE_OUTPUT;
}

void te_order_groups(te_planner *planner) {
    ordering order = {.planner = planner};
    int count = planner->groups.count;
    for (int i = count - 1; i >= 0; i--) {
        note_reads(&planner->arena, te_group_in_pass(planner, i, -1));
        order.calls_left += calls_function(&order, planner->groups.items[i]);
    }
    for (int i = count - 1; i >= 0; i--) {
        te_group *group = planner->groups.items[i];
        for (int j = 0; j < group->outputs.count; j++) {
            const te_term *term = group->outputs.items[j].term;
            group->unmet_readers += (term->wants && term->wants->unread > 1) + waits_for_calls(&order, term);
        }
        enqueue(&order, group, SOURCES);
    }
    for (te_group *group = dequeue(&order); group; group = dequeue(&order)) launch(&order, group);
    for (int i = 0; i < planner->terms.count; i++)
        if (planner->terms.items[i]->root != TE_NONE) settle_root(&order, planner->terms.items[i]);
}
