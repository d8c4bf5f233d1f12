// Divides lines among teams of invocations, and folds values across a team.
#include "backend_vk/team.h"

enum {
    SUM_BYTES = 8,
    FEWEST_COLUMNS = 32,    // side by side in a workgroup, so that its loads fill cache lines; half, to hold them
    FEWEST_NEIGHBOURS = 4,  // likewise for the points of a row
    BUSY_THREADS = 32768,   // below this, larger teams end sooner
    PLENTY_OF_LINES = 8192, // fill a large GPU even with lean teams
    LEAN_TEAM = 32,         // folds without shared memory on most GPUs
    UNSPLIT_TRIPS = 6,      // cost no more than a second step
    SPLIT_TRIPS = 2,        // the fewest that a piece is worth
    // Bounds the error of a running sum, and keeps loops short: lavapipe silently ends them at 65,535 iterations.
    MOST_TRIPS = 512
};

bool te_vk_lines_are_columns(const te_kernel *kernel) {
    int along = te_inner_loop(kernel, TE_LOOP_REDUCED), across = te_inner_loop(kernel, TE_LOOP_PARALLEL);
    int votes = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        if (!te_instr_touches_memory(&kernel->instrs[i])) continue;
        const te_access *access = &kernel->accesses[kernel->instrs[i].slot];
        if (!(access->moves & kernel->loops[TE_LOOP_REDUCED]) || !(access->moves & kernel->loops[TE_LOOP_PARALLEL]))
            continue;
        votes += (int)te_has_bit(access->unit, across) - (int)te_has_bit(access->unit & ~te_bit(across), along);
    }
    return votes > 0;
}

int64_t te_vk_largest_team(const te_kernel *kernel, const int64_t *row, int group_size) {
    if (!te_vk_lines_are_columns(kernel)) return group_size;
    int64_t columns = kernel->pass_count > 1 ? FEWEST_COLUMNS / 2 : FEWEST_COLUMNS;
    return group_size / te_min64(columns, te_power_of_two(row[te_inner_loop(kernel, TE_LOOP_PARALLEL)]));
}

static int64_t team_size(const te_kernel *kernel, const te_vk_team_shape *shape, const int64_t *row) {
    int64_t lines = te_points(kernel->loops[TE_LOOP_PARALLEL], row);
    int64_t length = te_points(kernel->loops[TE_LOOP_REDUCED], row);
    int64_t wanted = BUSY_THREADS / lines;
    if (!te_vk_lines_are_columns(kernel) && length > FEWEST_NEIGHBOURS)
        wanted = te_max64(wanted, FEWEST_NEIGHBOURS / shape->lanes);
    wanted = te_max64(te_min64(wanted, length / shape->lanes), te_divide_up(length, shape->points));
    if (kernel->kind == TE_KERNEL_REDUCE && kernel->pass_count == 1 && lines >= PLENTY_OF_LINES)
        wanted = te_min64(wanted, LEAN_TEAM);
    wanted = te_max64(wanted, shape->spacing);
    return te_min64(te_power_of_two(wanted), te_vk_largest_team(kernel, row, shape->group_size));
}

void te_vk_schedule_teams(const te_kernel *kernel, const te_vk_team_shape *shape, const int64_t *row,
                          te_vk_schedule *out) {
    int64_t lines = te_points(kernel->loops[TE_LOOP_PARALLEL], row);
    int64_t length = te_points(kernel->loops[TE_LOOP_REDUCED], row);
    int64_t team = team_size(kernel, shape, row);
    int64_t groups = te_divide_up(lines, shape->group_size / team);
    int64_t trips = te_divide_up(length, team * shape->points), split_trips = trips;
    if (groups < shape->busy && trips > UNSPLIT_TRIPS)
        split_trips = te_max64(SPLIT_TRIPS, te_divide_up(trips, te_divide_up(8 * shape->busy, groups)));
    if (shape->busy) split_trips = te_min64(split_trips, MOST_TRIPS);
    // The second step goes through the pieces' sums, which should not take longer than a piece.
    while (te_divide_up(trips, split_trips) > 16 * team * split_trips) split_trips *= 2;
    int64_t splits = te_divide_up(trips, split_trips);
    out->settings[0] = team;
    out->settings[1] = splits;
    out->settings[2] = te_min64(length, split_trips * team * shape->points);
    out->step_count = splits > 1 ? 2 : 1;
    out->groups[0] = groups * splits;
    if (splits == 1) return;
    out->groups[1] = shape->revisits ? groups * splits : groups;
    out->scratch_bytes = shape->sum_count * splits * lines * SUM_BYTES;
}

static bool folds(const te_instr *instr) { return instr->kind == TE_INSTR_REDUCE || instr->kind == TE_INSTR_SCAN; }

void te_vk_accumulate(te_vk_shader *shader, int instr, const char *variable, const char *value) {
    const te_instr *it = &shader->kernel->instrs[instr];
    te_vk_indent(shader);
    te_text_print(shader->out, "%s = ", variable);
    te_source_fold(shader->out, te_fold_op(it), (te_dtype)it->type, variable, value);
    te_text_print(shader->out, ";\n");
}

void te_vk_declare_accumulator(te_vk_shader *shader, int instr, const char *variable) {
    const te_instr *it = &shader->kernel->instrs[instr];
    te_vk_indent(shader);
    te_text_print(shader->out, "let %s %s = ", te_vk_type(shader, instr), variable);
    te_source_identity(shader->out, te_fold_op(it), (te_dtype)it->type);
    te_text_print(shader->out, ";\n");
}

// A team's members differ in the bits of `thread` from `low` up to `high`. They exchange values by a butterfly within a
// subgroup, and through shared memory beyond it.

static void open_butterfly(te_vk_shader *shader, const char *type, const char *high) {
    te_vk_line(shader, "[[unroll]] for (int bit = 1; bit < int(gl_SubgroupSize); bit *= 2) {");
    te_vk_line(shader, "if (bit < low || bit >= %s) continue;", high);
    te_vk_line(shader, "const %s other = swap_%s(total, bit);", type, type);
}

static void open_exchange(te_vk_shader *shader, const char *type) {
    te_vk_line(shader, "const int stride = max(low, int(gl_SubgroupSize));");
    te_vk_line(shader, "if (high > stride) {");
    te_vk_line(shader, "barrier();");
    te_vk_line(shader, "exchange_%s[thread] = total;", type);
    te_vk_line(shader, "barrier();");
    te_vk_line(shader, "const int first = thread & ~(high - stride);");
}

// The members of a subgroup share out the subgroups' totals, and fold them by a second butterfly.
static void define_total(te_vk_shader *shader, int instr) {
    const char *type = te_vk_type(shader, instr);
    te_vk_line(shader, "%s team_%s_%s(%s own, int thread, int low, int high) {", type,
               te_ops[shader->kernel->instrs[instr].op].name, type, type);
    te_vk_line(shader, "let %s total = own;", type);
    open_butterfly(shader, type, "high");
    te_vk_accumulate(shader, instr, "total", "other");
    te_vk_close(shader);
    open_exchange(shader, type);
    te_vk_line(shader, "const int ratio = findLSB(stride) - findLSB(low), leap = min(high, stride << ratio);");
    te_vk_line(shader, "const int share = first + (thread << ratio & (leap - stride));");
    te_vk_line(shader, "total = exchange_%s[share];", type);
    te_vk_line(shader, "for (int next = leap; next < high; next += leap) {");
    te_vk_accumulate(shader, instr, "total", te_say("exchange_%s[share + next]", type).text);
    te_vk_close(shader);
    open_butterfly(shader, type, "leap >> ratio");
    te_vk_accumulate(shader, instr, "total", "other");
    te_vk_close(shader);
    te_vk_close(shader);
    te_vk_line(shader, "return total;");
    te_vk_line(shader, "}\n");
}

static void define_prefix(te_vk_shader *shader, int instr) {
    const char *type = te_vk_type(shader, instr);
    te_vk_line(shader, "%s team_scan(%s own, int thread, int low, int high, out %s before) {", type, type, type);
    te_vk_declare_accumulator(shader, instr, "earlier");
    te_vk_line(shader, "let %s total = own;", type);
    te_vk_line(shader, "for (int bit = low; bit < min(high, int(gl_SubgroupSize)); bit *= 2) {");
    te_vk_line(shader, "const %s other = swap_%s(total, bit);", type, type);
    te_vk_line(shader, "if ((thread & bit) != 0) earlier += other;");
    te_vk_line(shader, "total += other;");
    te_vk_close(shader);
    open_exchange(shader, type);
    te_vk_line(shader, "total = exchange_%s[first];", type);
    te_vk_line(shader, "for (int other = first + stride; other < first + high; other += stride) {");
    te_vk_line(shader, "if (other == thread) earlier += total;");
    te_vk_line(shader, "total += exchange_%s[other];", type);
    te_vk_close(shader);
    te_vk_close(shader);
    te_vk_line(shader, "before = earlier;");
    te_vk_line(shader, "return total;");
    te_vk_line(shader, "}\n");
}

void te_vk_define_team_folds(te_vk_shader *shader) {
    uint64_t defined[TE_DTYPE_COUNT] = {}; // a bit for each op
    for (int i = 0; i < shader->kernel->instr_count; i++) {
        const te_instr *instr = &shader->kernel->instrs[i];
        if (!folds(instr) || (defined[instr->type] >> te_fold_op(instr) & 1)) continue;
        if (!defined[instr->type])
            te_vk_line(shader, "shared %s exchange_%s[GROUP];\n", te_vk_type(shader, i), te_vk_type(shader, i));
        defined[instr->type] |= UINT64_C(1) << te_fold_op(instr);
        (instr->kind == TE_INSTR_SCAN ? define_prefix : define_total)(shader, i);
    }
}

void te_vk_join_team(te_vk_shader *shader) {
    const te_kernel *kernel = shader->kernel;
    te_vk_line(shader, "const int team_bits = findLSB(int(team)), teams = GROUP >> team_bits;");
    if (te_vk_lines_are_columns(kernel)) {
        te_vk_line(shader, "const int member = thread >> findLSB(teams), own_team = thread & (teams - 1);");
        te_vk_line(shader, "const int low_bit = teams, high_bit = GROUP;");
    } else {
        te_vk_line(shader, "const int member = thread & (int(team) - 1), own_team = thread >> team_bits;");
        te_vk_line(shader, "const int low_bit = 1, high_bit = int(team);");
    }
    te_vk_line(shader, "const index lines = %s;", te_vk_count(kernel->loops[TE_LOOP_PARALLEL]).text);
    if (kernel->pass_count > 1) {
        te_vk_line(shader, "const index split = 0, line = group * teams + own_team;");
    } else {
        te_vk_line(shader, "const index line_groups = (lines + teams - 1) >> findLSB(teams);");
        te_vk_line(shader, "const index split = splits > 1 ? over(group, line_groups) : 0;");
        te_vk_line(shader, "const index line = (group - split * line_groups) * teams + own_team;");
    }
    te_vk_line(shader, "const index begin = split * split_length, end = min(begin + split_length, %s);",
               te_vk_count(kernel->loops[TE_LOOP_REDUCED]).text);
    te_vk_line(shader, "const bool line_is_live = line < lines;");
    te_vk_locate(shader, kernel->loops[TE_LOOP_PARALLEL], "line_is_live ? line : 0");
    shader->live = "line_is_live";
}

void te_vk_team_fold(te_vk_shader *shader, int instr, const char *variable) {
    const te_instr *it = &shader->kernel->instrs[instr];
    const char *type = te_vk_type(shader, instr);
    if (it->kind == TE_INSTR_SCAN) {
        te_vk_line(shader, "%s before%d;", type, instr);
        te_vk_line(shader, "%s = team_scan(%s, thread, low_bit, high_bit, before%d);", variable, variable, instr);
    } else {
        te_vk_line(shader, "%s = team_%s_%s(%s, thread, low_bit, high_bit);", variable, te_ops[it->op].name, type,
                   variable);
    }
}

te_phrase te_vk_partial_sum(int number, const char *split) {
    return te_say("element(scratch, (%d * splits + %s) * lines + line, %d)", number, split, SUM_BYTES);
}
