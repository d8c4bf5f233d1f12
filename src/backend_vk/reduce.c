// The reduce skeleton. A team takes a line and makes each pass over it. With several passes, a line that fits is held
// in registers between them. With one, long lines are split, and a second step folds the pieces' sums in order.
#include "backend_vk/online.h"
#include "backend_vk/serial.h"
#include "backend_vk/team.h"

#include <stdlib.h>

// Serial lines have their gait in place of the first three bits.
enum { PACKED = TE_VK_OWN_BIT, ALIGNED = TE_VK_OWN_BIT << 1, LENGTH_UNIT = TE_VK_OWN_BIT * TE_VK_GAITS };

typedef enum {
    SHORT_LINES, // held if there are several passes, with few points to a member
    HELD_LINES,
    LONG_HELD_LINES, // by the largest workgroup
    STREAMED_LINES,
    SERIAL_LINES // whole lines to an invocation
} length_class;

enum {
    LONGEST_SHORT = 32,
    LONGEST_SHORT_RAGGED = 128, // for rows that are not in fours, whose spaced points would mostly idle
    SHORT_POINTS = 4,
    SHORT_GROUP = 128,
    ONLINE_GROUP = 512, // so that several share a core, and one loads while another folds
    MOST_POINTS = 16,
    REGISTERS_FOR_LOADS = 64,
    BUSY_GROUPS = 1024
};

enum {
    LONGEST_SERIAL = 64,
    LONGEST_CAREFUL_SERIAL = 16384,
    FEWEST_SERIAL = 16384,
    LINES_PER_STEP = 1024,
    NEAR_STRIDE = 4
};

static length_class class_of(te_variant variant) { return (length_class)(variant / LENGTH_UNIT); }

static te_vk_gait gait_of(te_variant variant) { return (te_vk_gait)(variant % LENGTH_UNIT / TE_VK_OWN_BIT); }

static bool holds_lines(const te_vk_form *form) {
    return form->kernel->pass_count > 1 && class_of(form->variant) != STREAMED_LINES;
}

static bool is_online(const te_vk_form *form, te_vk_online *online) {
    return class_of(form->variant) == STREAMED_LINES && te_vk_find_online(form->kernel, online);
}

// How many points' loads fit in a member's registers.
static int points_per_member(const te_kernel *kernel) {
    int registers = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        const te_instr *instr = &kernel->instrs[i];
        if (instr->kind == TE_INSTR_LOAD && (instr->varies & kernel->loops[TE_LOOP_REDUCED]))
            registers += te_dtype_size((te_dtype)instr->type) == 8 ? 2 : 1;
    }
    int points = MOST_POINTS;
    while (points > TE_VK_PACK && points * registers > REGISTERS_FOR_LOADS) points /= 2;
    return points;
}

static int count_sums(const te_kernel *kernel) {
    int count = 0;
    for (int i = 0; i < kernel->instr_count; i++) count += kernel->instrs[i].kind == TE_INSTR_REDUCE;
    return count;
}

static int group_size_of(const te_vk_form *form) {
    length_class length = class_of(form->variant);
    te_vk_online online;
    if (is_online(form, &online)) return (int)te_min64(ONLINE_GROUP, form->limits->largest_group);
    if (form->kernel->pass_count > 1 && length >= LONG_HELD_LINES) return form->limits->largest_group;
    return length == SHORT_LINES ? SHORT_GROUP : TE_VK_GROUP;
}

static te_vk_team_shape shape_of(const te_vk_form *form) {
    const te_kernel *kernel = form->kernel;
    length_class length = class_of(form->variant);
    bool spaced = !(form->variant & PACKED) && length != SHORT_LINES && !te_vk_lines_are_columns(kernel) &&
                  te_bit_count(kernel->loops[TE_LOOP_REDUCED]) == 1;
    return (te_vk_team_shape){.group_size = group_size_of(form),
                              .points = length == SHORT_LINES ? SHORT_POINTS : points_per_member(kernel),
                              .lanes = spaced || (form->variant & PACKED) ? TE_VK_PACK : 1,
                              .spacing = spaced ? TE_VK_SPACING : 0,
                              .busy = kernel->pass_count == 1 ? BUSY_GROUPS : 0,
                              .sum_count = count_sums(kernel)};
}

// Whether neighbouring lines touch neighbouring memory, as windows and columns do, or memory that many lines share.
static bool lines_interleave(const te_kernel *kernel, const int64_t *row) {
    unsigned parallel = kernel->loops[TE_LOOP_PARALLEL];
    if (!parallel) return false;
    for (int i = 0; i < kernel->instr_count; i++) {
        if (!te_instr_touches_memory(&kernel->instrs[i])) continue;
        const te_access *access = &kernel->accesses[kernel->instrs[i].slot];
        bool streams = (access->moves & kernel->loops[TE_LOOP_REDUCED]) && (access->moves & parallel) == parallel;
        if (streams && llabs(te_stride(access, te_last_bit(parallel), row)) > NEAR_STRIDE) return false;
    }
    return true;
}

// A careful kernel seldom has anything to do, and serial lines have the fewest workgroups to find that out.
static bool is_best_serial(const te_launch *launch, int64_t length) {
    const te_kernel *kernel = launch->kernel;
    if (kernel->pass_count > 1 || launch->row_count > 1) return false;
    if (kernel->is_careful) return length <= LONGEST_CAREFUL_SERIAL;
    int64_t lines = te_points(kernel->loops[TE_LOOP_PARALLEL], launch->rows);
    return length <= LONGEST_SERIAL && lines >= te_max64(FEWEST_SERIAL, length * LINES_PER_STEP) &&
           lines_interleave(kernel, launch->rows);
}

// Packs follow from the extents alone, so the order of a sum does not depend on where its operands lie.
static uint32_t choose(const te_vk_limits *limits, const te_launch *launch) {
    const te_kernel *kernel = launch->kernel;
    int64_t length = 0;
    for (int row = 0; row < launch->row_count; row++)
        length = te_max64(length, te_points(kernel->loops[TE_LOOP_REDUCED], te_vk_row(launch, row)));
    if (is_best_serial(launch, length)) return SERIAL_LINES * LENGTH_UNIT | te_vk_choose_gait(launch) * TE_VK_OWN_BIT;

    int inner = te_inner_loop(kernel, TE_LOOP_REDUCED);
    bool columns = te_vk_lines_are_columns(kernel);
    uint32_t packing = 0;
    if (!columns && te_vk_packs_are_whole(launch, inner))
        packing = PACKED | (te_vk_packs_are_aligned(launch, inner) ? ALIGNED : 0);
    if (length <= (packing || columns ? LONGEST_SHORT : LONGEST_SHORT_RAGGED)) return SHORT_LINES * LENGTH_UNIT;
    if (kernel->pass_count == 1) return STREAMED_LINES * LENGTH_UNIT | packing;

    int64_t members = te_divide_up(length, points_per_member(kernel));
    if (members <= te_vk_largest_team(kernel, launch->rows, TE_VK_GROUP)) return HELD_LINES * LENGTH_UNIT | packing;
    if ((packing || columns) && members <= te_vk_largest_team(kernel, launch->rows, limits->largest_group))
        return LONG_HELD_LINES * LENGTH_UNIT | packing;
    return STREAMED_LINES * LENGTH_UNIT;
}

static void name(const te_vk_form *form, te_text *out) {
    static const char *const lengths[] = {"short ", "", "long ", ""};
    if (class_of(form->variant) == SERIAL_LINES) {
        te_text_print(out, "whole lines to an invocation, %s", te_vk_gait_name(form->kernel, gait_of(form->variant)));
        return;
    }
    te_text_print(out, "%s%s", lengths[class_of(form->variant)],
                  te_vk_lines_are_columns(form->kernel) ? "columns" : "rows");
    te_vk_online online;
    if (is_online(form, &online))
        te_text_print(out, " with a running maximum%s",
                      form->kernel->pass_count > 2 ? ", then read again (slower)" : "");
    else if (form->kernel->pass_count > 1)
        te_text_print(out, holds_lines(form) ? " held in registers" : " read again in each pass (slower)");
    if (form->variant & ALIGNED) te_text_print(out, ", vectors of 4");
}

static void schedule(const te_vk_form *form, const int64_t *row, te_vk_schedule *out) {
    if (class_of(form->variant) == SERIAL_LINES) {
        out->groups[out->step_count++] = te_vk_walk_groups(form->kernel, gait_of(form->variant), row);
        return;
    }
    te_vk_team_shape shape = shape_of(form);
    te_vk_schedule_teams(form->kernel, &shape, row, out);
}

// The next REDUCE of a pass after instruction `after`, or -1.
static int next_sum(const te_kernel *kernel, int pass, int after) {
    for (int i = after + 1; i < kernel->instr_count; i++)
        if (kernel->instrs[i].kind == TE_INSTR_REDUCE && kernel->instrs[i].pass == pass + 1) return i;
    return -1;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `sum` is declared
#define EACH_SUM(sum, shader, pass)                                                                                    \
    for (int sum = next_sum((shader)->kernel, pass, -1); (sum) >= 0; (sum) = next_sum((shader)->kernel, pass, sum))
// NOLINTEND(bugprone-macro-parentheses)

static void want_pass(te_vk_shader *shader, int pass) {
    const te_kernel *kernel = shader->kernel;
    EACH_SUM(sum, shader, pass) te_vk_want(shader, kernel->instrs[sum].arg[0]);
    if (pass == kernel->pass_count - 1) te_vk_want_stores(shader, kernel->loops[TE_LOOP_REDUCED], true);
}

static bool has_stores(const te_kernel *kernel, bool per_line) {
    for (int i = 0; i < kernel->instr_count; i++)
        if (kernel->instrs[i].kind == TE_INSTR_STORE &&
            !(kernel->accesses[kernel->instrs[i].slot].moves & kernel->loops[TE_LOOP_REDUCED]) == per_line)
            return true;
    return false;
}

// Drivers move loads into the branch that uses them, and too few bytes are then under way at once. So a trip that loads
// has no branches, unless it stores vectors.
static bool is_unguarded(const te_vk_form *form, const te_vk_visit *visit, int pass) {
    if (visit->aligned && pass == form->kernel->pass_count - 1 && has_stores(form->kernel, false)) return false;
    return !holds_lines(form) || pass == 0 || visit->lanes == 1;
}

// One trip, which folds into the variables <prefix><sum>.
static void emit_trip(te_vk_shader *shader, te_vk_visit visit, int pass, const char *prefix) {
    visit.unguarded = is_unguarded(&shader->form, &visit, pass);
    te_vk_prefetch(shader, &visit);
    want_pass(shader, pass);
    te_vk_enter(shader, &visit, holds_lines(&shader->form) ? pass : -1);
    te_vk_online online;
    if (pass == 0 && is_online(&shader->form, &online)) te_vk_note_term(shader, &online);
    te_vk_line(shader, visit.spans[0].whole ? "{" : "if (live) {");
    EACH_SUM(sum, shader, pass)
    te_vk_accumulate(shader, sum, te_say("%s%d", prefix, sum).text,
                     te_say("v%d", shader->kernel->instrs[sum].arg[0]).text);
    te_vk_close(shader);
    te_vk_leave(shader, &visit);
}

// The body of a loop over trips, each of which is summed by itself first.
static void emit_block(te_vk_shader *shader, const te_vk_visit *visit, int pass) {
    EACH_SUM(sum, shader, pass) te_vk_declare_accumulator(shader, sum, te_say("block%d", sum).text);
    want_pass(shader, pass);
    emit_trip(shader, *visit, pass, "block");
    EACH_SUM(sum, shader, pass)
    te_vk_accumulate(shader, sum, te_say("sum%d", sum).text, te_say("block%d", sum).text);
    te_vk_online online;
    if (pass == 0 && is_online(&shader->form, &online)) te_vk_weigh_terms(shader, &online, visit->items * visit->lanes);
    te_vk_close(shader);
}

static void emit_partial_trip(te_vk_shader *shader, const te_vk_visit *visit, int pass) {
    te_vk_line(shader, "if (whole_end < end) {");
    te_vk_line(shader, "const index start = whole_end;");
    emit_block(shader, visit, pass);
}

// Whole trips need no guards. Every other reading goes backwards, and so begins with what is still in the cache.
static void emit_trips(te_vk_shader *shader, const te_vk_visit *visit, int pass, int reading) {
    te_vk_visit whole = *visit;
    whole.spans[0].whole = true;
    whole.ragged = false;
    if (reading % 2 == 0) {
        te_vk_line(shader, "[[dont_unroll]] for (index start = begin; start < whole_end; start += trip) {");
        emit_block(shader, &whole, pass);
        emit_partial_trip(shader, visit, pass);
    } else {
        emit_partial_trip(shader, visit, pass);
        te_vk_line(shader, "[[dont_unroll]] for (index start = whole_end - trip; start >= begin; start -= trip) {");
        emit_block(shader, &whole, pass);
    }
}

static void gather_pieces(te_vk_shader *shader) {
    te_vk_line(shader, "for (index first = member; first < splits && line_is_live; first += 8 * team) {");
    te_vk_unrolled(shader, "item", 8);
    te_vk_line(shader, "const index piece = first + item * team;");
    int number = 0;
    EACH_SUM(sum, shader, 0) {
        const char *type = te_vk_type(shader, sum);
        te_phrase piece = te_say("piece%d", sum);
        te_vk_declare_accumulator(shader, sum, piece.text);
        te_vk_line(shader, "%s = select_%s(piece < splits, load_%s(%s), %s);", piece.text, type, type,
                   te_vk_partial_sum(number++, "min(piece, splits - 1)").text, piece.text);
        te_vk_accumulate(shader, sum, te_say("sum%d", sum).text, piece.text);
    }
    te_vk_close(shader);
    te_vk_close(shader);
}

static void leave_piece(te_vk_shader *shader) {
    te_vk_line(shader, "if (step == 0 && splits > 1) {");
    int number = 0;
    EACH_SUM(sum, shader, 0)
    te_vk_line(shader, "if (member == 0 && line_is_live) store_%s(%s, sum%d);", te_vk_type(shader, sum),
               te_vk_partial_sum(number++, "split").text, sum);
    te_vk_line(shader, "return;");
    te_vk_close(shader);
}

static void emit_own_points(te_vk_shader *shader, const te_vk_visit *visit, int pass) {
    te_vk_online online;
    bool skips_a_pass = is_online(&shader->form, &online);
    if (skips_a_pass && pass == 1) {
        te_vk_finish_online(shader, &online);
        return;
    }
    if (skips_a_pass && pass == 0) te_vk_start_online(shader, &online, visit->items * visit->lanes);
    want_pass(shader, pass);
    te_vk_hoist(shader, shader->kernel->loops[TE_LOOP_REDUCED]);
    if (holds_lines(&shader->form))
        emit_trip(shader, *visit, pass, "sum");
    else
        emit_trips(shader, visit, pass, pass - (skips_a_pass && pass > 1));
}

static void emit_pass(te_vk_shader *shader, const te_vk_visit *visit, int pass) {
    bool may_split = shader->kernel->pass_count == 1;
    te_vk_line(shader, "// pass %d", pass);
    EACH_SUM(sum, shader, pass) te_vk_declare_accumulator(shader, sum, te_say("sum%d", sum).text);
    if (may_split) te_vk_line(shader, "if (step == 0) {");
    emit_own_points(shader, visit, pass);
    if (may_split) {
        te_vk_else(shader);
        gather_pieces(shader);
        te_vk_close(shader);
    }
    EACH_SUM(sum, shader, pass) {
        te_phrase variable = te_say("sum%d", sum);
        te_vk_team_fold(shader, sum, variable.text);
        te_vk_declare_value(shader, sum, variable.text);
    }
    if (may_split) leave_piece(shader);
}

// Cheap arithmetic leaves the stores close together anyway.
static bool has_costly_last_pass(const te_kernel *kernel) {
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        if (instr->pass == kernel->pass_count - 1 && (instr->varies & kernel->loops[TE_LOOP_REDUCED]) &&
            te_instr_cost(instr) >= te_ops[TE_OP_DIV].cost)
            return true;
    return false;
}

static void emit_teams(te_vk_shader *shader) {
    const te_kernel *kernel = shader->kernel;
    unsigned reduced = kernel->loops[TE_LOOP_REDUCED];
    te_vk_team_shape shape = shape_of(&shader->form);
    const char *start = holds_lines(&shader->form) ? "" : "start + ";
    te_phrase position = te_say("%s(item * team + member) * %d", start, shape.lanes);
    if (shape.spacing) position = te_say("%s - (member & %d) * %d", position.text, shape.spacing - 1, shape.lanes - 1);
    te_vk_visit visit = {shape.points / shape.lanes,
                         shape.lanes,
                         .spans = {{reduced, position.text, .end = "end"}},
                         .aligned = shader->form.variant & ALIGNED,
                         .ragged = shape.spacing > 0,
                         .stores_last = has_costly_last_pass(kernel),
                         .spacing = shape.spacing};
    te_vk_define_team_folds(shader);
    te_vk_begin_main(shader, shape.group_size);
    te_vk_join_team(shader);
    if (!holds_lines(&shader->form))
        te_vk_line(shader, "const index trip = team * %d, whole_end = begin + ((end - begin) & -trip);", shape.points);
    for (int pass = 0; pass < kernel->pass_count; pass++) emit_pass(shader, &visit, pass);
    if (!has_stores(kernel, true)) return;
    // A store may overwrite what other members load, unless a fold has waited for them.
    if (next_sum(kernel, kernel->pass_count - 1, -1) < 0) te_vk_line(shader, "barrier();");
    te_vk_line(shader, "if (member == 0 && line_is_live) {");
    te_vk_want_stores(shader, reduced, false);
    te_vk_compute(shader);
    te_vk_close(shader);
}

static void emit(te_vk_shader *shader) {
    if (class_of(shader->form.variant) == SERIAL_LINES)
        te_vk_emit_serial(shader, gait_of(shader->form.variant));
    else
        emit_teams(shader);
}

const te_vk_skeleton te_vk_reduce = {.settings = TE_VK_TEAM_SETTINGS,
                                     .takes_scratch = true,
                                     .streams = true,
                                     .uses_subgroups = true,
                                     .choose = choose,
                                     .name = name,
                                     .schedule = schedule,
                                     .emit = emit};
