#include "backend_cpu/code.h"

#include "backend_cpu/branch.h"
#include "backend_cpu/job.h"
#include "backend_cpu/short_lines.h"

enum { LONGEST_BRIEF_BODY = 64, LONGEST_UNROLLED_BRIEF_BODY = 256 };

// Values of 64 bits take two registers each, unless they are most of the kernel's work.
static int lane_bytes(const te_kernel *kernel) {
    int balance = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        te_dtype type = (te_dtype)kernel->instrs[i].type;
        if (type == TE_F64 || (type == TE_I64 && kernel->instrs[i].kind == TE_INSTR_SCAN)) return 8;
        if (type != TE_BOOL) balance += type == TE_I64 ? 1 : -kernel->instr_count;
    }
    return balance > 0 ? 8 : 4;
}

int te_lane_count(const te_machine *machine, const te_kernel *kernel) {
    return machine->isa->vector_bytes / lane_bytes(kernel);
}

bool te_can_shuffle(const te_kernel *kernel, const te_instr *instr) {
    return te_dtype_size((te_dtype)instr->type) < 8 || lane_bytes(kernel) == 8;
}

static void mark_uses(const te_builder *builder, te_sweep *sweep) {
    const te_kernel *kernel = builder->kernel;
    bool *wanted = builder->wanted;
    for (int i = 0; i < kernel->instr_count; i++) {
        if (!wanted[i] || !te_is_fold(&kernel->instrs[i])) continue;
        bool is_along = te_has_bit(kernel->loops[TE_LOOP_REDUCED], sweep->lane_loop);
        sweep->fold = is_along ? TE_FOLD_ALONG_LANES : TE_FOLD_ACROSS_LANES;
        sweep->uses[i] = TE_COMPUTES;
        for (int a = 0; a < TE_MAX_ARGS; a++)
            if (kernel->instrs[i].arg[a] != TE_NO_ARG) wanted[kernel->instrs[i].arg[a]] = true;
    }
    te_kernel_mark_cone(kernel, builder->known, wanted);
    for (int i = 0; i < kernel->instr_count; i++) {
        if (wanted[i] && !sweep->uses[i])
            sweep->uses[i] = builder->known[i] || te_instr_spans_loop(&kernel->instrs[i]) ? TE_RECALLS : TE_COMPUTES;
        wanted[i] = false;
    }
}

static void keep_what_is_recalled(const te_builder *builder, const te_sweep *sweep) {
    for (int i = 0; i < builder->kernel->instr_count; i++) {
        if (sweep->uses[i] != TE_RECALLS || te_instr_spans_loop(&builder->kernel->instrs[i])) continue;
        const te_sweep *source = sweep;
        while (!(source->uses[i] & TE_COMPUTES)) source--;
        source->uses[i] |= TE_KEEPS;
    }
}

void te_add_sweep(te_builder *builder, te_sweep like) {
    if (builder->failed) return;
    te_code *code = builder->code;
    like.is_short = code->variant & TE_VARIANT_SHORT_ROWS && like.loops == te_all_loops(builder->kernel);
    like.realigned_lanes = code->variant & TE_VARIANT_REALIGNED ? code->lanes : 0;
    like.uses = te_calloc((size_t)builder->kernel->instr_count, sizeof *like.uses);
    if (!like.uses || !TE_PUSH(code->sweeps, like)) {
        free(like.uses);
        builder->failed = true;
        return;
    }
    te_sweep *sweep = &code->sweeps.items[code->sweeps.count - 1];
    mark_uses(builder, sweep);
    keep_what_is_recalled(builder, sweep);
}

void te_keep_in_last_sweep(te_builder *builder, int instr) {
    if (!builder->failed) builder->code->sweeps.items[builder->code->sweeps.count - 1].uses[instr] |= TE_KEEPS;
}

void te_add_operand_sweep(te_builder *builder, int instr, te_sweep like) {
    builder->wanted[instr] = true;
    te_add_sweep(builder, like);
    te_keep_in_last_sweep(builder, instr);
}

void te_add_store_sweep(te_builder *builder, te_sweep like) {
    for (int i = 0; i < builder->kernel->instr_count; i++) {
        te_instr_kind kind = (te_instr_kind)builder->kernel->instrs[i].kind;
        builder->wanted[i] |= kind == TE_INSTR_STORE || kind == TE_INSTR_SCATTER;
    }
    te_add_sweep(builder, like);
}

// Sweeps that load the same thing share a stage, which may then be filled only once.
static int stage_for_access(te_code *code, int instr) {
    for (size_t s = 0; s < code->sweeps.count; s++) {
        for (size_t p = 0; p < code->sweeps.items[s].ports.count; p++) {
            const te_port *port = &code->sweeps.items[s].ports.items[p];
            if (port->instr == instr && port->access != TE_NONE && port->stage != TE_NONE) return port->stage;
        }
    }
    return code->stage_count++;
}

static bool is_staged(const te_kernel *kernel, const te_sweep *sweep, const te_instr *instr) {
    const te_access *access = &kernel->accesses[instr->slot];
    bool needs_unit = (instr->kind == TE_INSTR_STORE && !te_stores_tuples(instr)) ||
                      (te_is_plain_load(instr) && te_has_bit(access->moves, sweep->lane_loop) &&
                       !te_is_shuffled(kernel, sweep, instr));
    return needs_unit && !te_has_bit(access->unit, sweep->lane_loop);
}

bool te_is_wished_for(const te_kernel *kernel, const te_sweep *sweep, const te_instr *instr) {
    if (!te_instr_touches_memory(instr) || te_is_neighbour(instr)) return false;
    unsigned moves = kernel->accesses[instr->slot].moves;
    if (te_is_indexed(instr)) {
        if (!te_picks_rows(kernel, instr, sweep->lane_loop)) return moves != 0;
        return instr->kind == TE_INSTR_LOAD && moves != te_bit(sweep->lane_loop);
    }
    return te_has_bit(moves, sweep->lane_loop) && is_staged(kernel, sweep, instr);
}

static bool grants_wishes(const te_code *code, const te_kernel *kernel, const te_sweep *sweep) {
    if (code->skeleton == &te_contract_skeleton || code->skeleton == &te_attention_skeleton ||
        sweep->loops != te_all_loops(kernel) || sweep->is_minor || code->skeleton == &te_staggered_skeleton)
        return false;
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        if (te_is_wished_for(kernel, sweep, instr)) return true;
    return false;
}

static te_port access_port(te_code *code, const te_kernel *kernel, const te_sweep *sweep, int index) {
    const te_instr *instr = &kernel->instrs[index];
    return (te_port){.instr = index,
                     .access = instr->slot,
                     .size = te_instr_touches_memory(instr) ? (int)te_dtype_size((te_dtype)instr->type) : 1,
                     .stage = is_staged(kernel, sweep, instr) ? stage_for_access(code, index) : TE_NONE,
                     .is_written = instr->kind == TE_INSTR_STORE || instr->kind == TE_INSTR_SCATTER};
}

// Only contractions and folds lay out their buffers with no regard for the lanes.
static te_port buffer_port(te_code *code, const te_kernel *kernel, const te_sweep *sweep, int index) {
    bool is_free = code->skeleton == &te_contract_skeleton || code->skeleton == &te_attention_skeleton;
    bool is_written = sweep->uses[index] != TE_RECALLS;
    bool needs_unit = is_written || te_has_bit(kernel->instrs[index].varies, sweep->lane_loop);
    return (te_port){.instr = index,
                     .access = TE_NONE,
                     .size = (int)te_dtype_size(te_held_type(kernel, index)),
                     .stage = needs_unit && is_free ? code->stage_count++ : TE_NONE,
                     .is_written = is_written};
}

static bool list_ports(te_code *code, const te_kernel *kernel, te_sweep *sweep) {
    for (const te_sweep *pass = sweep - sweep->staggers; pass < sweep; pass++)
        for (size_t p = 0; p < pass->ports.count; p++)
            if (!TE_PUSH(sweep->ports, pass->ports.items[p])) return false;
    for (int i = 0; i < kernel->instr_count; i++) {
        const te_instr *instr = &kernel->instrs[i];
        bool computes = sweep->uses[i] & TE_COMPUTES;
        if (computes && te_instr_has_access(instr) && !te_is_neighbour(instr)) {
            te_port port = access_port(code, kernel, sweep, i);
            if (!TE_PUSH(sweep->ports, port)) return false;
        }
        if (sweep->uses[i] & (TE_RECALLS | TE_KEEPS) || (computes && te_is_fold(instr))) {
            te_port port = buffer_port(code, kernel, sweep, i);
            if (!TE_PUSH(sweep->ports, port)) return false;
            port.is_carry = true;
            port.is_written = false;
            if (instr->kind == TE_INSTR_SCAN && !TE_PUSH(sweep->ports, port)) return false;
        }
    }
    if ((int)sweep->ports.count > code->most_ports) code->most_ports = (int)sweep->ports.count;
    return true;
}

// A longer body gains little, and would take longer to compile. That of an unrolled window is mostly loads, though.
static bool suits_brief_rows(const te_code *code, const te_kernel *kernel, const te_sweep *sweep) {
    bool is_map = kernel->kind == TE_KERNEL_MAP && !(code->variant & TE_VARIANT_JOINED);
    bool is_last_pass = kernel->kind == TE_KERNEL_REDUCE && sweep->loops == te_all_loops(kernel) && !sweep->fold;
    bool has_windows = kernel->kind == TE_KERNEL_CONTRACT && te_bit_count(kernel->loops[TE_LOOP_REDUCED]) > 1 &&
                       !(code->variant & (TE_VARIANT_FEW_LINES | TE_VARIANT_AS_REDUCTION));
    int cost = 0;
    for (int i = 0; i < kernel->instr_count; i++)
        if (sweep->uses[i] & TE_COMPUTES && te_has_bit(kernel->instrs[i].varies, sweep->lane_loop))
            cost += te_instr_cost(&kernel->instrs[i]);
    return (is_map || is_last_pass || has_windows) && kernel->loop_count > 1 && !sweep->is_short &&
           !sweep->keeps_order &&
           cost <= (code->variant & TE_VARIANT_UNROLLED ? LONGEST_UNROLLED_BRIEF_BODY : LONGEST_BRIEF_BODY);
}

static bool add_sweeps(te_code *code, const te_kernel *kernel, int registers) {
    bool *flags = te_calloc(2 * (size_t)kernel->instr_count, sizeof *flags);
    if (!flags) return false;
    te_builder builder = {
        .code = code, .kernel = kernel, .wanted = flags, .known = flags + kernel->instr_count, .registers = registers};
    code->skeleton->build(&builder);
    free(flags);
    for (size_t s = 0; !builder.failed && s < code->sweeps.count; s++) {
        te_sweep *sweep = &code->sweeps.items[s];
        code->has_brief_rows |= sweep->has_brief_rows = suits_brief_rows(code, kernel, sweep);
        sweep->grants_wishes = grants_wishes(code, kernel, sweep);
        builder.failed =
            !list_ports(code, kernel, sweep) || !te_sequence_sweep(kernel, sweep) || !te_find_branches(kernel, sweep);
        sweep->folds_short_lines = !builder.failed && te_folds_short_lines(kernel, code, sweep);
    }
    return !builder.failed;
}

te_code *te_code_build(const te_machine *machine, const te_kernel *kernel, te_variant variant) {
    te_code *code = te_calloc(1, sizeof *code);
    if (!code) return nullptr;
    code->skeleton = te_skeleton_of(kernel, variant);
    code->variant = variant;
    code->lanes = te_lane_count(machine, kernel);
    if (code->skeleton->rewrite) code->rewritten = code->skeleton->rewrite(kernel, variant);
    kernel = te_kernel_of(code, kernel);
    code->cost = te_kernel_cost(kernel, te_all_loops(kernel)) + 2 * kernel->access_count;
    if ((code->rewritten || !code->skeleton->rewrite) && add_sweeps(code, kernel, machine->isa->registers)) return code;
    te_code_free(code);
    return nullptr;
}

void te_code_free(te_code *code) {
    if (!code) return;
    for (size_t s = 0; s < code->sweeps.count; s++) {
        free(code->sweeps.items[s].uses);
        free(code->sweeps.items[s].sequence);
        free(code->sweeps.items[s].branch_of);
        free(code->sweeps.items[s].ports.items);
    }
    free(code->sweeps.items);
    free(code->rewritten);
    free(code);
}
