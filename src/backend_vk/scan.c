// The scan skeleton. Each member of a team sums a run of points, and the team's fold tells it what came before.
// Where lines are split, a first step only totals each piece.
#include "backend_vk/team.h"

enum { PACKED = TE_VK_OWN_BIT };
enum { RUN = 8, BUSY_GROUPS = 256 };

static uint32_t choose(const te_vk_limits *, const te_launch *launch) {
    int loop = te_inner_loop(launch->kernel, TE_LOOP_REDUCED);
    if (te_vk_lines_are_columns(launch->kernel)) return 0;
    return te_vk_packs_are_whole(launch, loop) && te_vk_packs_are_aligned(launch, loop) ? PACKED : 0;
}

static void name(const te_vk_form *form, te_text *out) {
    te_text_print(out, "%s%s", te_vk_lines_are_columns(form->kernel) ? "columns" : "rows",
                  form->variant & PACKED ? ", vectors of 4" : "");
}

static void schedule(const te_vk_form *form, const int64_t *row, te_vk_schedule *out) {
    te_vk_team_shape shape = {TE_VK_GROUP, RUN, RUN, .busy = BUSY_GROUPS, .sum_count = 1, .revisits = true};
    te_vk_schedule_teams(form->kernel, &shape, row, out);
}

static void sum_earlier_pieces(te_vk_shader *shader, int scan) {
    te_vk_line(shader, "if (step > 0) {");
    te_vk_line(shader, "for (index piece = member; piece < split && line_is_live; piece += team)");
    te_vk_line(shader, "    carry += load_%s(%s);", te_vk_type(shader, scan), te_vk_partial_sum(0, "piece").text);
    te_vk_team_fold(shader, scan, "carry");
    te_vk_close(shader);
}

static void sum_run(te_vk_shader *shader, te_vk_visit visit, int scan) {
    int operand = shader->kernel->instrs[scan].arg[0];
    visit.unguarded = true;
    te_vk_declare_accumulator(shader, scan, "run");
    te_vk_prefetch(shader, &visit);
    te_vk_declare_array(shader, &visit, scan);
    te_vk_want(shader, operand);
    te_vk_enter(shader, &visit, -1);
    te_vk_line(shader, "if (live) run += v%d;", operand);
    te_vk_line(shader, "x%d[point] = run;", scan);
    te_vk_leave(shader, &visit);
}

static bool deals_results(const te_vk_shader *shader) {
    return !(shader->form.variant & PACKED) && !te_vk_lines_are_columns(shader->kernel);
}

// Deals the runs out again through shared memory, so that neighbouring members store neighbouring elements.
static void store_dealt(te_vk_shader *shader, te_vk_visit visit, int scan) {
    visit.spans[0].position = "start + item * team + member";
    visit.array_set = 1;
    te_vk_line(shader, "barrier();");
    te_vk_line(shader, "[[unroll]] for (int point = 0; point < %d; point++) dealt[thread][point] = x%d[point];", RUN,
               scan);
    te_vk_line(shader, "barrier();");
    te_vk_declare_array(shader, &visit, scan);
    te_vk_unrolled(shader, "item", RUN);
    te_vk_line(shader, "const uint place = uint(item * team + member);");
    te_vk_line(shader, "y%d[item] = dealt[thread - member + place / %d][place %% %d];", scan, RUN, RUN);
    te_vk_close(shader);
    te_vk_visit_stores(shader, &visit);
}

static void emit(te_vk_shader *shader) {
    const te_kernel *kernel = shader->kernel;
    int scan = te_kernel_find(kernel, TE_INSTR_SCAN), lanes = shader->form.variant & PACKED ? TE_VK_PACK : 1;
    te_phrase position = te_say("start + member * %d + item * %d", RUN, lanes);
    te_vk_visit visit = {RUN / lanes, lanes, .spans = {{kernel->loops[TE_LOOP_REDUCED], position.text, .end = "end"}},
                         .aligned = true};
    te_vk_define_team_folds(shader);
    if (deals_results(shader)) te_vk_line(shader, "shared %s dealt[GROUP][%d];\n", te_vk_type(shader, scan), RUN + 1);
    te_vk_begin_main(shader, TE_VK_GROUP);
    te_vk_join_team(shader);
    te_vk_line(shader, "const bool only_totals = step == 0 && splits > 1;");
    te_vk_declare_accumulator(shader, scan, "carry");
    sum_earlier_pieces(shader, scan);
    te_vk_want(shader, kernel->instrs[scan].arg[0]);
    te_vk_hoist(shader, kernel->loops[TE_LOOP_REDUCED]);

    te_vk_line(shader, "for (index start = begin; start < end; start += team * %d) {", RUN);
    sum_run(shader, visit, scan);
    te_vk_team_fold(shader, scan, "run");
    te_vk_line(shader, "if (!only_totals) {");
    te_vk_line(shader, "let %s offset = carry + before%d;", te_vk_type(shader, scan), scan);
    te_vk_unrolled(shader, "point", RUN);
    te_vk_line(shader, "x%d[point] += offset;", scan);
    te_vk_close(shader);
    if (deals_results(shader))
        store_dealt(shader, visit, scan);
    else
        te_vk_visit_stores(shader, &visit);
    te_vk_close(shader);
    te_vk_line(shader, "carry += run;");
    te_vk_close(shader);
    te_vk_line(shader, "if (only_totals && member == 0 && line_is_live) store_%s(%s, carry);", te_vk_type(shader, scan),
               te_vk_partial_sum(0, "split").text);
}

const te_vk_skeleton te_vk_scan = {.settings = TE_VK_TEAM_SETTINGS,
                                   .takes_scratch = true,
                                   .streams = true,
                                   .uses_subgroups = true,
                                   .choose = choose,
                                   .name = name,
                                   .schedule = schedule,
                                   .emit = emit};
