// Users' opaque operators, from values to kernels. The fuser cannot see into one, so it is a group without loops that
// loads each input whole.
#include "kernel/custom.h"
#include "lower/draft.h"

static const te_operator_definition *definition_of(const te_planner *planner, int call) {
    return &te_operator_with_id((int)planner->program->values.items[call].label[0])->definition;
}

// The values in a CALL's list: inputs, outputs, attributes, and the invocations.
static int *entries_of(te_planner *planner, int call) {
    const te_operator_definition *d = definition_of(planner, call);
    const te_value *values = planner->program->values.items;
    size_t count = d->input_count + d->output_count + d->attribute_count + 1;
    int *entries = TE_NEW_ARRAY(&planner->arena, int, count);
    for (int list = values[call].in[0]; count > 0; list = values[list].in[1]) entries[--count] = values[list].in[0];
    return entries;
}

void te_translate_call(te_planner *planner, te_term *call) {
    const te_operator_definition *d = definition_of(planner, call->value);
    const int *entries = entries_of(planner, call->value);
    call->input_count = 0;
    if (d->shapes) TE_APPEND(&planner->arena, planner->terms, call);
    for (size_t k = 0; k < d->input_count + d->output_count; k++) {
        te_term *term = planner->term_of[entries[k]];
        if (term && d->shapes && k < d->input_count) term = te_term_unshaped(term);
        if (term && d->shapes && k >= d->input_count) {
            term = te_term_copy_of(planner, term);
            term->kind = TE_NODE_RESULT;
            term->in[0] = call;
            term->value = entries[k];
            TE_APPEND(&planner->arena, planner->terms, term);
        }
        if (k < d->input_count)
            TE_APPEND(&planner->arena, call->arguments, term);
        else
            TE_APPEND(&planner->arena, call->results, term);
    }
}

te_group *te_start_opaque(te_planner *planner, te_term *call) {
    const te_use *start = te_group_start(planner, call, call);
    te_group *group = call->home = start->group;
    group->kind = TE_KERNEL_OPAQUE;
    for (int k = 0; k < call->arguments.count; k++)
        if (call->arguments.items[k]) te_use_whole(group, call->arguments.items[k]);
    for (int k = 0; k < call->results.count; k++) {
        te_term *result = call->results.items[k];
        if (!result) continue;
        if (result->reason == TE_REASON_NONE) result->reason = TE_REASON_OPAQUE_RESULT;
        te_group_add_output((te_output){.term = result, .use = te_use_whole(group, result)});
    }
    return group;
}

typedef TE_ARRAY(te_word) word_list;

static void add_size(te_planner *planner, word_list *words, te_size size) {
    TE_APPEND(&planner->arena, *words, {.kind = TE_WORD_SIZE, .type = TE_I64, .size = size});
}

static void add_number(te_planner *planner, word_list *words, int value) {
    TE_APPEND(&planner->arena, *words, {.kind = TE_WORD_NUMBER, .type = TE_I64, .source = value});
}

static void add_array(te_planner *planner, word_list *words, int index) {
    const te_value *value = &planner->program->values.items[index];
    TE_APPEND(&planner->arena, *words,
              {.kind = value->flags & TE_VALUE_EMPTY ? TE_WORD_SIZE : TE_WORD_ADDRESS, .type = value->dtype});
    add_size(planner, words, te_size_constant(&planner->tape, value->rank));
    for (int axis = 0; axis < TE_MAX_RANK; axis++)
        add_size(planner, words, axis < value->rank ? te_size_dim(&planner->tape, index, axis) : TE_ZERO);
}

void te_emit_opaque(te_planner *planner, te_group *group) {
    const te_term *call = group->head;
    const te_value *values = planner->program->values.items;
    const int *entries = entries_of(planner, call->value);
    int arrays = call->arguments.count + call->results.count;
    int last = arrays + (int)definition_of(planner, call->value)->attribute_count;
    te_kernel kernel = {TE_KERNEL_OPAQUE,         1, {[TE_LOOP_PARALLEL] = 1}, 1, .access_count = arrays,
                        .instr_count = arrays + 1};
    kernel.accesses = TE_NEW_ARRAY(&planner->arena, te_access, arrays);
    kernel.instrs = TE_NEW_ARRAY(&planner->arena, te_instr, arrays + 1);
    group->accessed = TE_NEW_ARRAY(&planner->arena, te_term *, arrays);
    const te_instr blank = {.arg = {TE_NO_ARG, TE_NO_ARG, TE_NO_ARG, TE_NO_ARG}};
    kernel.instrs[0] = blank;
    kernel.instrs[0].kind = TE_INSTR_OP;
    kernel.instrs[0].op = TE_OP_CUSTOM;
    kernel.instrs[0].slot = (int32_t)values[call->value].label[0];
    word_list words = {};
    add_number(planner, &words, entries[last]);
    for (int k = 0; k < arrays; k++) {
        bool is_input = k < call->arguments.count;
        te_instr *instr = &kernel.instrs[1 + k];
        *instr = blank;
        instr->kind = is_input ? TE_INSTR_LOAD : TE_INSTR_STORE;
        instr->type = values[entries[k]].dtype;
        instr->slot = k;
        kernel.accesses[k].word = (uint32_t)words.count;
        group->accessed[k] = is_input ? call->arguments.items[k] : call->results.items[k - call->arguments.count];
        add_array(planner, &words, entries[k]);
    }
    for (int k = arrays; k < last; k++) add_number(planner, &words, entries[k]);
    kernel.word_count = words.count;
    group->words = words.items;
    group->packed = te_pack_kernel(planner, &kernel);
}
