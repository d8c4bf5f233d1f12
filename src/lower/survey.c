// What outlives a program's run.
#include "lower/program.h"

// A value larger than every leaf is cached only if recomputing it costs this many additions.
enum { COST_WORTH_CACHING = 32, MOST_COST = UINT8_MAX };

static int own_cost(const te_value *value) {
    switch (value->kind) {
    case TE_NODE_MAP: return te_ops[value->op].cost;
    case TE_NODE_PAD:
    case TE_NODE_TAKE: return 4;
    default: return value->kind >= TE_NODE_REDUCE ? MOST_COST : 0;
    }
}

// Counts each node's holders and prices it. Returns the size of the largest leaf.
static int64_t take_stock(te_program *program) {
    int64_t largest_leaf = 0;
    te_value_facts *facts = program->facts.items;
    for (int i = 0; i < (int)program->nodes.count; i++) {
        const te_node *node = program->nodes.items[i];
        facts[i].holders = node->refs - facts[i].is_old;
        if (te_program_is_leaf(program, i)) {
            if (node->count > largest_leaf) largest_leaf = node->count;
            continue;
        }
        int cost = 0;
        for (int k = 0; k < node->input_count; k++) {
            int input = te_program_find(program, node->in[k]);
            if (input < 0 || input > i) continue;
            facts[input].holders--;
            if (facts[input].cost > cost) cost = facts[input].cost;
        }
        cost += own_cost(&program->values.items[i]);
        facts[i].cost = (uint8_t)(cost < MOST_COST ? cost : MOST_COST);
    }
    return largest_leaf;
}

static bool only_rearranges(const te_value *value) {
    return value->kind == TE_NODE_VIEW || value->kind == TE_NODE_RESHAPE;
}

// Storing a value that a second force reads again keeps a loop of forces linear.
static bool is_worth_caching(const te_program *program, int index, int64_t largest_leaf) {
    const te_node *node = program->nodes.items[index];
    const te_value_facts *facts = &program->facts.items[index];
    if ((node->flags & TE_NODE_NEVER_CACHED) || !facts->is_frontier || !(node->flags & TE_NODE_COMPUTED) ||
        only_rearranges(&program->values.items[index]))
        return false;
    return facts->cost >= COST_WORTH_CACHING || (facts->cost > 0 && node->count <= largest_leaf);
}

// Whether the value is a small part of a target's old value, which a copy of the part would leave free to overwrite.
static bool is_worth_a_snapshot(const te_program *program, int index) {
    const te_value *values = program->values.items;
    if (values[index].kind != TE_NODE_VIEW) return false;
    int base = index;
    while (only_rearranges(&values[base])) base = values[base].in[0];
    const te_node *old = program->nodes.items[base];
    return program->facts.items[base].is_old && old->kind == TE_NODE_STORED &&
           program->nodes.items[index]->count <= old->count / 4;
}

static void decide_fate(te_program *program, int index, int64_t largest_leaf) {
    te_value_facts *facts = &program->facts.items[index];
    if (facts->fate != TE_FATE_NONE) return;
    if (te_program_is_leaf(program, index)) {
        bool is_cached = program->nodes.items[index]->flags & TE_NODE_CACHED;
        if (is_cached && !facts->is_old && !facts->is_frontier && facts->holders == 0) facts->fate = TE_FATE_DROPPED;
        return;
    }
    if (!facts->survives) return;
    if (is_worth_a_snapshot(program, index))
        facts->fate = TE_FATE_PLAIN;
    else if (is_worth_caching(program, index, largest_leaf))
        facts->fate = TE_FATE_CACHED;
    if (facts->fate != TE_FATE_NONE) program->values.items[index].flags |= TE_VALUE_ROOT;
}

static void tell_inputs(te_program *program, int index) {
    const te_node *node = program->nodes.items[index];
    const te_value_facts *own = &program->facts.items[index];
    // What a forced value was computed from is not worth caching, but a commit must leave it for gradients.
    bool needs_inputs =
        own->survives && own->fate != TE_FATE_PLAIN && (own->fate != TE_FATE_FORCED || program->closing_record);
    bool is_new = !(node->flags & TE_NODE_COMPUTED) || (own->is_frontier && own->fate != TE_FATE_CACHED);
    for (int k = 0; k < node->input_count; k++) {
        int input = te_program_find(program, node->in[k]);
        if (input < 0) continue;
        program->facts.items[input].survives |= needs_inputs;
        program->facts.items[input].is_frontier |= is_new;
    }
}

void te_program_survey(te_program *program) {
    if (!program->needs_survey) return;
    int64_t largest_leaf = take_stock(program);
    for (int i = (int)program->nodes.count - 1; i >= 0; i--) {
        program->facts.items[i].survives |= program->facts.items[i].holders > 0;
        decide_fate(program, i, largest_leaf);
        if (!te_program_is_leaf(program, i)) tell_inputs(program, i);
    }
    for (size_t i = 0; i < program->values.count; i++) {
        te_value *value = &program->values.items[i];
        if (value->old < 0 || !program->facts.items[value->old].survives) continue;
        value->flags |= TE_VALUE_OLD_SURVIVES;
        if (!(value->flags & TE_VALUE_PINNED)) value->old = -1;
    }
}
