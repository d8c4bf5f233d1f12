// Flattening a graph into a program.
#include "lower/program.h"

#include "base/bits.h"

void te_program_start(te_program *program, te_mode mode) {
    program->values.count = program->nodes.count = program->facts.count = program->stack.count = 0;
    program->recomputed_record = program->closing_record = 0;
    program->mode = mode;
    program->has_roots = program->needs_survey = program->computes_older = false;
}

void te_program_free(te_program *program) {
    free(program->values.items);
    free(program->nodes.items);
    free(program->facts.items);
    free(program->stack.items);
    *program = (te_program){};
}

static bool is_leaf(const te_program *program, const te_node *node) {
    if (node->count == 0 || node->kind == TE_NODE_STORED) return true;
    return node->buffer && (!node->record || node->record != program->recomputed_record);
}

// The second input of the other COPYs serves gradients alone.
static int operand_count(const te_program *program, const te_node *node) {
    if (is_leaf(program, node)) return 0;
    return node->kind == TE_NODE_COPY && node->op != TE_COPY_AFTER && node->op != TE_COPY_RECOMPUTED
               ? 1
               : node->input_count;
}

static void describe(const te_program *program, const te_node *node, te_value *value) {
    *value = (te_value){.dtype = node->dtype, .rank = (uint8_t)node->shape.rank, .old = -1};
    for (int axis = 0; axis < node->shape.rank; axis++) value->ones |= (uint8_t)((node->shape.dim[axis] == 1) << axis);
    if (node->count == 0) value->flags = TE_VALUE_EMPTY;
    if (is_leaf(program, node)) return;
    value->kind = node->kind;
    value->input_count = (uint8_t)operand_count(program, node);
    for (int i = 0; i < value->input_count; i++) value->in[i] = (int32_t)node->in[i]->mark;
    if (node->kind != TE_NODE_COPY || node->op == TE_COPY_LAID_OUT || node->op == TE_COPY_AFTER) value->op = node->op;
    if (node->kind == TE_NODE_NUMBER || node->kind == TE_NODE_COPY) return;
    value->axis = node->axis;
    value->label[0] = node->label[0];
    value->label[1] = node->label[1];
}

static bool append(te_program *program, te_node *node) {
    size_t index = program->nodes.count;
    te_node_prefetch(node, 1);
    if (!TE_RESERVE(program->values, index + 1) || !TE_RESERVE(program->facts, index + 1)) return false;
    if (!TE_PUSH(program->nodes, node)) return false;
    program->values.count = program->facts.count = index + 1;
    if (node->buffer && node->record && node->record == program->closing_record) te_node_forget_history(node);
    describe(program, node, &program->values.items[index]);
    program->facts.items[index] = (te_value_facts){};
    program->needs_survey |= node->buffer ? node->flags & TE_NODE_CACHED : node->flags & TE_NODE_COMPUTED;
    program->computes_older |=
        program->values.items[index].input_count > 0 && node->record != program->recomputed_record;
    node->mark = (uint32_t)index;
    return true;
}

static bool flatten(te_program *program, te_node *root) {
    te_visit visit = {root, 0};
    for (;;) {
        if (visit.next_input < operand_count(program, visit.node)) {
            te_node *input = visit.node->in[visit.next_input++];
            if (te_program_find(program, input) >= 0) continue;
            if (!TE_PUSH(program->stack, visit)) return false;
            te_node_prefetch(input, -1);
            visit = (te_visit){input, 0};
            continue;
        }
        if (!append(program, visit.node)) return false;
        if (program->stack.count == 0) return true;
        visit = program->stack.items[--program->stack.count];
    }
}

int te_program_add(te_program *program, te_node *node, te_fate fate) {
    if (te_program_find(program, node) < 0 && !flatten(program, node)) return -1;
    int index = (int)node->mark;
    te_value_facts *facts = &program->facts.items[index];
    if (fate > facts->fate) facts->fate = fate;
    if (fate == TE_FATE_NONE || te_program_is_leaf(program, index)) return index;
    program->values.items[index].flags |= TE_VALUE_ROOT;
    program->has_roots = true;
    return index;
}

te_status te_program_add_write(te_program *program, te_node *node, te_node *old, bool is_pinned) {
    int index = te_program_add(program, node, TE_FATE_PLAIN);
    if (index < 0) return TE_ERR_MEMORY;
    if (te_program_is_leaf(program, index) || !old || !old->buffer) return TE_OK;
    int old_index = te_program_add(program, old, TE_FATE_NONE);
    if (old_index < 0) return TE_ERR_MEMORY;
    program->values.items[index].old = old_index;
    program->values.items[index].flags |= is_pinned ? TE_VALUE_PINNED : 0;
    program->facts.items[old_index].is_old = true;
    program->needs_survey = true;
    return TE_OK;
}
