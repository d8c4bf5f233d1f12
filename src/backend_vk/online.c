#include "backend_vk/online.h"

static bool is_op(const te_instr *instr, te_op op) { return instr->kind == TE_INSTR_OP && instr->op == op; }

// The one REDUCE of the second pass, or -1 if that pass has more to do.
static int only_work_of_second_pass(const te_kernel *kernel) {
    int found = -1;
    for (int i = 0; i < kernel->instr_count; i++) {
        const te_instr *instr = &kernel->instrs[i];
        if (instr->kind == TE_INSTR_STORE && kernel->pass_count == 2 &&
            kernel->accesses[instr->slot].moves & kernel->loops[TE_LOOP_REDUCED])
            return -1;
        if (instr->kind != TE_INSTR_REDUCE || instr->pass != 2) continue;
        if (found >= 0) return -1;
        found = i;
    }
    return found;
}

bool te_vk_find_online(const te_kernel *kernel, te_vk_online *out) {
    int total = only_work_of_second_pass(kernel);
    if (total < 0 || kernel->instrs[total].op != TE_OP_ADD) return false;
    const te_instr *weight = &kernel->instrs[kernel->instrs[total].arg[0]];
    if (!is_op(weight, TE_OP_EXP)) return false;
    const te_instr *difference = &kernel->instrs[weight->arg[0]];
    if (!is_op(difference, TE_OP_SUB)) return false;
    *out = (te_vk_online){difference->arg[0], difference->arg[1], total};
    const te_instr *peak = &kernel->instrs[out->peak];
    return peak->kind == TE_INSTR_REDUCE && peak->op == TE_OP_MAXIMUM && peak->pass == 1 && peak->arg[0] == out->term;
}

// The first base is finite, so that a term of -inf weighs 0.
void te_vk_start_online(te_vk_shader *shader, const te_vk_online *online, int points) {
    const char *type = te_vk_type(shader, online->total);
    te_vk_line(shader, "%s terms[%d], own_peak = lowest_%s();", type, points, type);
    te_vk_line(shader, "let %s base = %s_of_bits(bits_of_%s(own_peak) - 1u), weight = %s(0);", type, type, type, type);
}

void te_vk_note_term(te_vk_shader *shader, const te_vk_online *online) {
    te_vk_line(shader, "terms[point] = live ? v%d : lowest_%s();", online->term, te_vk_type(shader, online->total));
}

// The base moves by more than 1 or not at all, so the errors of rescaling die away however often it does.
void te_vk_weigh_terms(te_vk_shader *shader, const te_vk_online *online, int points) {
    const char *type = te_vk_type(shader, online->total);
    te_vk_line(shader, "own_peak = sum%d;", online->peak);
    te_vk_line(shader, "if (own_peak - base > 1) weight *= exp_%s(base - own_peak), base = own_peak;", type);
    te_vk_line(shader, "let %s weights = %s(0);", type, type);
    te_vk_repeated(shader, "point", points);
    te_vk_line(shader, "weights += exp_%s(terms[point] - base);", type);
    te_vk_close(shader);
    te_vk_line(shader, "weight += weights;");
}

// A peak that is not finite decides the share alone: it is 0, infinite or NaN.
void te_vk_finish_online(te_vk_shader *shader, const te_vk_online *online) {
    const char *type = te_vk_type(shader, online->total);
    te_vk_want(shader, online->peak);
    te_vk_compute(shader);
    te_vk_line(shader, "if (!is_finite_%s(own_peak)) base = own_peak, weight = %s(1);", type, type);
    te_vk_line(shader, "sum%d = weight * exp_%s(base - v%d);", online->total, type, online->peak);
}
