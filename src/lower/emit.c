// From a group's uses to instructions. Their order follows from the group's structure alone, so that equal groups give
// equal kernels.
#include "lower/instrs.h"
#include "lower/pass.h"

enum { MOST_GATE_STEPS = 8 };

static int emit_use(te_draft *draft, te_use *use);

static int scalar(te_draft *draft, te_word word) {
    TE_APPEND(&draft->planner->arena, draft->scalars, word);
    return add(draft, TE_INSTR_SCALAR, 0, word.type, draft->scalars.count - 1, nullptr);
}

static int size_scalar(te_draft *draft, te_size size) {
    return scalar(draft, (te_word){.kind = TE_WORD_SIZE, .type = TE_I64, .size = size});
}

static int add_access(te_draft *draft, te_affine position, te_term *term, bool is_written) {
    position.variables &= te_group_loops(draft->group);
    TE_APPEND(&draft->planner->arena, draft->accesses, (te_draft_access){position, term, is_written, TE_NONE});
    return draft->accesses.count - 1;
}

// --- Positions, masks and gathers ---

static int emit_mask(te_draft *draft, const te_mask *mask);

// Sets the position, which is -1 if the index is out of range. Gives whether it is, after raising the fault if so.
static int resolve_index(te_draft *draft, te_use *index, const te_mask *mask, int limit, int *position) {
    *position = op2(draft, TE_OP_RESOLVE, TE_I64, cast(draft, emit_use(draft, index), TE_I64), limit);
    int is_stray = op2(draft, TE_OP_LT, TE_BOOL, *position, constant(draft, TE_I64, 0));
    int matters = mask ? op2(draft, TE_OP_AND, TE_BOOL, is_stray, emit_mask(draft, mask)) : is_stray;
    int fault = add(draft, TE_INSTR_FAULT, 0, TE_BOOL, 0, (int[]){matters, NO, NO, NO});
    return mask ? op2(draft, TE_OP_OR, TE_BOOL, fault, is_stray) : fault;
}

// Its position is 0 if its index strays.
static te_draft_gather *emit_gather(te_draft *draft, int variable) {
    te_draft_gather *gather = &draft->gathers[variable];
    if (gather->position != TE_NONE) return gather;
    te_use *take = draft->group->gather[variable];
    int position = NO;
    int is_stray = resolve_index(draft, take->in[1], take->mask, size_scalar(draft, take->term->params[0]), &position);
    position = op2(draft, TE_OP_MAXIMUM, TE_I64, position, constant(draft, TE_I64, 0));
    *gather = (te_draft_gather){position, is_stray, position, TE_ONE};
    return gather;
}

static int emit_offset(te_draft *draft, int variable, te_size stride) {
    te_draft_gather *gather = emit_gather(draft, variable);
    if (stride == TE_ONE) return gather->position;
    if (stride != gather->stride)
        gather->offset = op2(draft, TE_OP_MUL, TE_I64, gather->position, size_scalar(draft, stride));
    gather->stride = stride;
    return gather->offset;
}

// The part of a position that comes from gathers, or NO.
static int emit_gathered(te_draft *draft, const te_affine *position) {
    int sum = NO;
    TE_EACH_BIT (variable, position->variables & ~te_bits_below(TE_GROUP_LOOPS)) {
        int part = emit_offset(draft, variable, position->stride[variable]);
        sum = sum == NO ? part : op2(draft, TE_OP_ADD, TE_I64, sum, part);
    }
    return sum;
}

static int emit_position(te_draft *draft, const te_affine *position) {
    int gathered = emit_gathered(draft, position);
    int along_loops = add(draft, TE_INSTR_POSITION, 0, TE_I64, add_access(draft, *position, nullptr, false), nullptr);
    return gathered == NO ? along_loops : op2(draft, TE_OP_ADD, TE_I64, along_loops, gathered);
}

// The `op` of its INSIDE. Only the CPU unrolls fields, and each field is another kernel.
static int field_of(const te_draft *draft, const te_mask *mask) {
    te_tape *tape = draft->group->tape;
    const te_affine *position = mask->position;
    if (!mask->picks_field || !draft->planner->traits->is_host || te_bit_count(position->variables) != 1 ||
        position->stride[te_last_bit(position->variables)] != TE_ONE)
        return 0;
    for (int field = 0; field < TE_MOST_FIELDS; field++)
        if (te_size_equal(tape, position->base, te_size_constant(tape, -field))) return field + 1;
    return 0;
}

static int emit_bounds(te_draft *draft, const te_mask *mask) {
    int size = size_scalar(draft, mask->size);
    if (te_last_bit(mask->position->variables) < TE_GROUP_LOOPS) {
        int access = add_access(draft, *mask->position, nullptr, false), field = field_of(draft, mask);
        if (!field) draft->accesses.items[access].limit = draft->instrs.items[size].slot;
        return add(draft, TE_INSTR_INSIDE, (te_op)field, TE_BOOL, access, (int[]){size, NO, NO, NO});
    }
    int position = emit_position(draft, mask->position);
    int has_begun = op2(draft, TE_OP_GE, TE_BOOL, position, constant(draft, TE_I64, 0));
    return op2(draft, TE_OP_AND, TE_BOOL, has_begun, op2(draft, TE_OP_LT, TE_BOOL, position, size));
}

static int emit_mask(te_draft *draft, const te_mask *mask) {
    if (!mask) return NO;
    if (mask->instr == TE_NONE) {
        int outer = emit_mask(draft, mask->outer);
        int own = emit_bounds(draft, mask);
        ((te_mask *)mask)->instr = outer == NO ? own : op2(draft, TE_OP_AND, TE_BOOL, outer, own);
    }
    return mask->instr;
}

// --- The gate of a fold ---

// Bool: the f32 `value` may differ from -inf. Gives NO if that is not worth knowing, or cannot be without the scores.
static int emit_may_count(te_draft *draft, const bool *is_scored, int value) {
    static const int64_t minus_infinity = 0xFF800000;
    te_instr instr = draft->instrs.items[value];
    bool is_op = instr.kind == TE_INSTR_OP;
    if (te_dtype_widened(instr.type) != TE_F32) return NO;
    if (is_op && instr.op == TE_OP_CAST) return emit_may_count(draft, is_scored, instr.arg[0]);
    if (!is_scored[value] && (instr.kind == TE_INSTR_LOAD || instr.kind == TE_INSTR_SCALAR)) {
        te_word word = {
            .kind = TE_WORD_SIZE, .type = TE_F32, .size = te_size_constant(draft->group->tape, minus_infinity)};
        return op2(draft, TE_OP_NE, TE_BOOL, value, scalar(draft, word));
    }
    bool selects = is_op && instr.op == TE_OP_SELECT && !is_scored[instr.arg[0]];
    if (!selects && !(is_op && instr.op == TE_OP_ADD && is_scored[instr.arg[0]] != is_scored[instr.arg[1]])) return NO;
    if (draft->gate_steps++ > MOST_GATE_STEPS) return NO;
    int a = emit_may_count(draft, is_scored, instr.arg[selects]);
    int b = emit_may_count(draft, is_scored, instr.arg[selects + 1]);
    if (a == NO && b == NO) return NO;
    if (!selects) return a == NO || b == NO ? a + b - NO : op2(draft, TE_OP_AND, TE_BOOL, a, b);
    if (a == NO) return op2(draft, TE_OP_OR, TE_BOOL, instr.arg[0], b);
    if (b == NO) return op2(draft, TE_OP_OR, TE_BOOL, op2(draft, TE_OP_NOT, TE_BOOL, instr.arg[0], NO), a);
    return op3(draft, TE_OP_SELECT, TE_BOOL, instr.arg[0], a, b);
}

static void emit_gate(te_draft *draft, int scores) {
    draft->has_scores = true;
    bool *is_scored = TE_NEW_ARRAY(&draft->planner->arena, bool, scores + 1);
    for (int i = 0; i <= scores; i++) {
        const te_instr *instr = &draft->instrs.items[i];
        is_scored[i] = instr->kind == TE_INSTR_SCORE;
        for (int a = 0; a < TE_MAX_ARGS; a++) is_scored[i] |= instr->arg[a] != NO && is_scored[instr->arg[a]];
    }
    int may_count = is_scored[scores] ? emit_may_count(draft, is_scored, scores) : NO;
    if (may_count != NO) add(draft, TE_INSTR_GATE, 0, TE_BOOL, 0, (int[]){may_count, NO, NO, NO});
}

// --- Uses ---

static int emit_load(te_draft *draft, const te_use *use) {
    te_affine address = te_use_address(use);
    int mask = use->term->rank ? emit_mask(draft, use->mask) : NO;
    int gathered = emit_gathered(draft, &address);
    int access = add_access(draft, address, use->term, false);
    return add(draft, TE_INSTR_LOAD, 0, use->term->dtype, access, (int[]){mask, gathered, NO, NO});
}

static int emit_number(te_draft *draft, const te_term *term) {
    if (term->value == TE_NONE) return constant(draft, term->dtype, term->op);
    return scalar(draft, (te_word){.kind = TE_WORD_NUMBER, .type = term->dtype, .source = term->value});
}

// A narrow result is computed wide and then rounded, so that it is the same whether or not it is stored.
static int emit_map(te_draft *draft, const te_term *term, const int arg[TE_MAX_ARGS]) {
    if (term->op == TE_OP_CAST) return cast(draft, arg[0], term->dtype);
    return cast(draft, add(draft, TE_INSTR_OP, term->op, te_dtype_widened(term->dtype), term->custom, arg),
                term->dtype);
}

static int emit_product(te_draft *draft, te_use *use, int arg[TE_MAX_ARGS]) {
    te_dtype held = te_dtype_widened(use->term->dtype), operands = use->term->in[0]->dtype;
    if (operands == TE_F32 && (operands = draft->planner->program->mode.operand_type) != TE_F32)
        for (int k = 0; k < 2; k++) arg[k] = cast(draft, arg[k], operands);
    if (use->flags & TE_USE_STREAMED) return add(draft, TE_INSTR_SCORE, (te_op)use->variable, held, (int)operands, arg);
    if (use->in[2] && !draft->has_scores) emit_gate(draft, emit_use(draft, use->in[2]));
    return add(draft, TE_INSTR_DOT, TE_OP_ADD, held, (int)operands, arg);
}

// Holes are told apart before any rounding, which could make more of them.
static int emit_with_holes(te_draft *draft, te_use *use, int arg[TE_MAX_ARGS]) {
    const te_term *term = use->term;
    te_draft_holes holes = {.operand = arg[term->holed], .guard = term->guard};
    holes.product = term->kind == TE_NODE_DOT ? emit_product(draft, use, arg) : emit_map(draft, term, arg);
    TE_APPEND(&draft->planner->arena, draft->holes, holes);
    return holes.product;
}

static int emit_computed(te_draft *draft, te_use *use) {
    const te_term *term = use->term;
    te_dtype held = te_dtype_widened(term->dtype);
    int arg[TE_MAX_ARGS] = {NO, NO, NO, NO};
    for (int k = 0; k < term->input_count; k++) arg[k] = emit_use(draft, use->in[k]);
    if (term->guard) return emit_with_holes(draft, use, arg);
    switch (term->kind) {
    case TE_NODE_NUMBER: return emit_number(draft, term);
    case TE_NODE_MAP: return emit_map(draft, term, arg);
    case TE_NODE_PAD: return op3(draft, TE_OP_SELECT, held, emit_mask(draft, use->inside), arg[0], arg[1]);
    case TE_NODE_TAKE: {
        int is_stray = emit_gather(draft, use->variable)->is_stray;
        return op3(draft, TE_OP_SELECT, held, is_stray, constant(draft, held, 0), arg[0]);
    }
    case TE_NODE_REDUCE: return add(draft, TE_INSTR_REDUCE, term->op, held, 0, arg);
    case TE_NODE_DOT: return emit_product(draft, use, arg);
    case TE_NODE_SOFTMAX: return add(draft, TE_INSTR_SOFTMAX, 0, held, 0, arg);
    case TE_NODE_STATISTIC: return add(draft, TE_INSTR_STATISTIC, term->op, held, 0, arg);
    case TE_NODE_SCAN: return add(draft, TE_INSTR_SCAN, TE_OP_ADD, held, 0, arg);
    case TE_NODE_SORT: return add(draft, TE_INSTR_SORT, term->op, held, 0, arg);
    default: {
        te_affine position = te_use_address(use);
        return emit_position(draft, &position);
    }
    }
}

static bool only_passes_on(const te_use *use) {
    const te_term *term = use->term;
    return !use->is_loaded &&
           (te_term_rearranges(term) || term->kind == TE_NODE_COPY || (term->kind == TE_NODE_PAD && !use->inside));
}

// The fuser's limit on a group's weight bounds the recursion. Views weigh nothing, and are skipped in a loop.
static int emit_use(te_draft *draft, te_use *use) {
    while (only_passes_on(use)) use = use->in[0];
    if (use->instr == TE_NONE) use->instr = use->is_loaded ? emit_load(draft, use) : emit_computed(draft, use);
    return use->instr;
}

static void emit_scatter(te_draft *draft, const te_output *output) {
    te_term *term = output->term;
    const te_size *params = term->params + output->use->term->rank;
    int value = emit_use(draft, output->use);
    int stride = size_scalar(draft, params[1]);
    int limit = size_scalar(draft, params[2]);
    int position = NO;
    int is_stray = resolve_index(draft, output->positions, nullptr, limit, &position);
    position = op3(draft, TE_OP_SELECT, TE_I64, is_stray, constant(draft, TE_I64, -1), position);
    int access = add_access(draft, te_output_address(output), term, true);
    add(draft, TE_INSTR_SCATTER, term->op, term->dtype, access, (int[]){value, position, stride, limit});
}

void te_emit_group(te_planner *planner, te_group *group) {
    te_draft *draft = te_draft_start(planner, group);
    for (int i = 0; i < group->outputs.count; i++) emit_use(draft, group->outputs.items[i].use);
    for (int i = 0; i < group->outputs.count; i++) {
        const te_output *output = &group->outputs.items[i];
        if (output->positions) {
            emit_scatter(draft, output);
            continue;
        }
        int access = add_access(draft, te_output_address(output), output->term, true);
        add(draft, TE_INSTR_STORE, 0, output->term->dtype, access, (int[]){emit_use(draft, output->use), NO, NO, NO});
    }
    (draft->holes.count ? te_draft_finish_guarded : te_draft_finish)(draft);
}

void te_emit_groups(te_planner *planner) {
    for (int i = 0; i < planner->groups.count; i++) {
        te_group *group = te_group_in_pass(planner, i, 1);
        (group->kind == TE_KERNEL_OPAQUE ? te_emit_opaque : te_emit_group)(planner, group);
    }
    te_share_one_point_kernels(planner);
}
