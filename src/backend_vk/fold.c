// The fold skeleton. A workgroup takes up to 64 rows, and streams over the reduced loops, the *keys*, in tiles of 64.
// For each tile that the gate leaves open it contracts the scores, computes from them the *weights*, which are the
// DOTs' left operands, and adds the weighted keys to its sums.
#include "backend_vk/fold.h"

#include "backend_vk/matrices.h"

enum { PACKED = TE_VK_OWN_BIT, MATRICES = TE_VK_OWN_BIT << 1, WIDTH_UNIT = TE_VK_OWN_BIT << 2 };
enum { NARROWEST_ON_MATRICES = 32 };

static int list_instrs(const te_kernel *kernel, te_instr_kind kind, int out[TE_FOLD_MOST]) {
    int count = 0;
    for (int i = 0; i < kernel->instr_count && count < TE_FOLD_MOST; i++)
        if (kernel->instrs[i].kind == kind) out[count++] = i;
    return count;
}

static const te_vk_fold_method *method_of(const te_vk_form *form) {
    return form->variant & MATRICES ? &te_vk_matrix_fold : &te_vk_plain_fold;
}

static te_vk_fold_shape shape_of(const te_vk_form *form) {
    const te_kernel *kernel = form->kernel;
    te_vk_fold_shape shape = {.softmax = te_kernel_find(kernel, TE_INSTR_SOFTMAX),
                              .gate = te_kernel_find(kernel, TE_INSTR_GATE),
                              .width = TE_FOLD_NARROWEST << (form->variant / WIDTH_UNIT),
                              .lanes = form->variant & PACKED ? TE_VK_PACK : 1};
    shape.score_count = list_instrs(kernel, TE_INSTR_SCORE, shape.scores);
    shape.dot_count = list_instrs(kernel, TE_INSTR_DOT, shape.dots);
    shape.columns = (int)te_min64(shape.width, TE_FOLD_WIDEST / te_max64(shape.dot_count, 1));
    method_of(form)->fit(form, &shape);
    return shape;
}

te_vk_fold_operand te_vk_score_operand(const te_kernel *kernel, int score, int side) {
    const te_instr *instr = &kernel->instrs[score];
    return (te_vk_fold_operand){instr->arg[side], kernel->loops[side == 0 ? TE_LOOP_ROW : TE_LOOP_REDUCED],
                                te_bit(instr->op)};
}

te_vk_fold_operand te_vk_summed_operand(const te_kernel *kernel, int dot) {
    return (te_vk_fold_operand){kernel->instrs[dot].arg[1], kernel->loops[TE_LOOP_REDUCED],
                                kernel->loops[TE_LOOP_COLUMN]};
}

static int64_t deepest_score(const te_kernel *kernel, const int64_t *row) {
    int64_t depth = 0;
    TE_EACH_BIT (loop, kernel->loops[TE_LOOP_INNER]) depth = te_max64(depth, row[loop]);
    return depth;
}

static int64_t widest_loop(const te_kernel *kernel, const int64_t *row) {
    return te_max64(deepest_score(kernel, row), te_points(kernel->loops[TE_LOOP_COLUMN], row));
}

static bool is_product(const te_instr *instr) { return instr->kind == TE_INSTR_SCORE || instr->kind == TE_INSTR_DOT; }

// The type that all products have for their operands, or f32.
static te_dtype operand_type(const te_kernel *kernel) {
    int type = kernel->instrs[te_kernel_find(kernel, TE_INSTR_DOT)].slot;
    for (int i = 0; i < kernel->instr_count; i++)
        if (is_product(&kernel->instrs[i]) && kernel->instrs[i].slot != type) return TE_F32;
    return (te_dtype)type;
}

static bool has_matrices(const te_vk_limits *limits, const te_kernel *kernel) {
    return limits->matrices[operand_type(kernel)].side > 0 && limits->subgroup_size <= TE_FOLD_TILE;
}

static bool has_whole_runs(const te_launch *launch, te_vk_fold_operand operand) {
    int loop = te_last_bit(operand.element_loops);
    return !te_vk_can_copy_runs(launch->kernel, operand.instr, operand_type(launch->kernel), loop) ||
           te_vk_runs_are_whole(launch, operand.instr, loop);
}

static bool is_packed(const te_launch *launch, bool on_matrices) {
    const te_kernel *kernel = launch->kernel;
    TE_EACH_BIT (loop, kernel->loops[TE_LOOP_INNER] | te_bit(te_inner_loop(kernel, TE_LOOP_COLUMN)))
        if (!te_vk_packs_are_whole(launch, loop) || !te_vk_packs_are_aligned(launch, loop)) return false;
    for (int i = 0; on_matrices && i < kernel->instr_count; i++) {
        if (kernel->instrs[i].kind == TE_INSTR_DOT && !has_whole_runs(launch, te_vk_summed_operand(kernel, i)))
            return false;
        for (int side = 0; kernel->instrs[i].kind == TE_INSTR_SCORE && side < 2; side++)
            if (!has_whole_runs(launch, te_vk_score_operand(kernel, i, side))) return false;
    }
    return true;
}

static uint32_t choose(const te_vk_limits *limits, const te_launch *launch) {
    const te_kernel *kernel = launch->kernel;
    int widest = te_vk_widest_matrix_fold(limits);
    bool on_matrices = has_matrices(limits, kernel) && deepest_score(kernel, launch->rows) <= widest;
    uint32_t variant = (on_matrices ? MATRICES : 0) | (is_packed(launch, on_matrices) ? PACKED : 0);
    int64_t wanted = te_min64(widest_loop(kernel, launch->rows), TE_FOLD_WIDEST);
    if (on_matrices) wanted = te_min64(te_max64(wanted, NARROWEST_ON_MATRICES), widest);
    for (int width = TE_FOLD_NARROWEST; width < wanted; width *= 2) variant += WIDTH_UNIT;
    return variant;
}

static void name(const te_vk_form *form, te_text *out) {
    te_vk_fold_shape shape = shape_of(form);
    te_text_print(out, "%dx%d tiles of scores", shape.rows, TE_FOLD_TILE);
    if (form->variant & MATRICES)
        te_text_print(out, " on tensor cores");
    else if (operand_type(form->kernel) != TE_F32)
        te_text_print(out, " without tensor cores (slower: %s)",
                      has_matrices(form->limits, form->kernel) ? "the heads are too wide"
                                                               : form->limits->why_no_matrices);
    te_text_print(out, ", %d columns, %s", shape.columns,
                  form->variant & PACKED ? "vectors" : "single elements (slower: rows are not aligned)");
}

static void schedule(const te_vk_form *form, const int64_t *row, te_vk_schedule *out) {
    const te_kernel *kernel = form->kernel;
    te_vk_fold_shape shape = shape_of(form);
    out->groups[out->step_count++] = te_points(kernel->loops[TE_LOOP_PARALLEL], row) *
                                     te_divide_up(te_points(kernel->loops[TE_LOOP_ROW], row), shape.rows) *
                                     te_divide_up(te_points(kernel->loops[TE_LOOP_COLUMN], row), shape.columns);
    int64_t per_tile = method_of(form)->iterations(form, &shape, widest_loop(kernel, row));
    out->iterations = te_divide_up(te_points(kernel->loops[TE_LOOP_REDUCED], row), TE_FOLD_TILE) * per_tile;
}

// Stores

static void declare_statistics(te_vk_shader *shader, const te_vk_fold_shape *shape, const te_vk_visit *visit) {
    int points = visit->items * visit->lanes;
    for (int i = 0; i < shader->kernel->instr_count; i++) {
        const te_instr *instr = &shader->kernel->instrs[i];
        if (instr->kind != TE_INSTR_STATISTIC) continue;
        te_vk_declare_array(shader, visit, i);
        te_vk_line(shader, "[[unroll]] for (int point = 0; point < %d; point++) x%d[point] = %s[point / %d];", points,
                   i, instr->op == TE_OP_MAXIMUM ? "largest" : "total", points / shape->own_rows);
    }
}

// Wants the stores that are computed from a STATISTIC and no DOT, or the others. Tells whether there are any.
static bool want_stores(te_vk_shader *shader, bool per_row) {
    const te_kernel *kernel = shader->kernel;
    bool any = false;
    for (int store = 0; store < kernel->instr_count; store++) {
        if (kernel->instrs[store].kind != TE_INSTR_STORE) continue;
        for (int i = 0; i < kernel->instr_count; i++) shader->needed[i] = i == store;
        te_kernel_mark_cone(kernel, nullptr, shader->needed);
        bool of_tile = kernel->accesses[kernel->instrs[store].slot].moves & kernel->loops[TE_LOOP_COLUMN];
        for (int i = 0; i < store; i++) of_tile |= shader->needed[i] && kernel->instrs[i].kind == TE_INSTR_DOT;
        if (of_tile == per_row) continue;
        te_vk_want(shader, store);
        any = true;
    }
    return any;
}

static void store_rows(te_vk_shader *shader, const te_vk_fold_shape *shape) {
    te_vk_visit visit = {shape->own_rows, 1,
                         .spans = {{shader->kernel->loops[TE_LOOP_ROW], .position = "first_row + own_row(item)"}}};
    if (!want_stores(shader, true)) return;
    te_vk_line(shader, "if (x == 0 && first_column == 0) {");
    declare_statistics(shader, shape, &visit);
    te_vk_enter(shader, &visit, -1);
    te_vk_leave(shader, &visit);
    te_vk_close(shader);
}

static void store_sums(te_vk_shader *shader, const te_vk_fold_shape *shape) {
    const te_kernel *kernel = shader->kernel;
    int own_columns = 4 * shape->own_packs;
    te_phrase column =
        te_say("first_column + own_pack(item * %d / 4 %% OWN_PACKS) * 4 + item * %d %% 4", shape->lanes, shape->lanes);
    te_phrase row = te_say("first_row + own_row(item / %d)", own_columns / shape->lanes);
    te_vk_visit visit = {shape->own_rows * own_columns / shape->lanes, shape->lanes, .aligned = true};
    visit.spans[0] = (te_vk_span){kernel->loops[TE_LOOP_COLUMN], .position = column.text};
    visit.spans[1] = (te_vk_span){kernel->loops[TE_LOOP_ROW], .position = row.text};
    for (int d = 0; d < shape->dot_count; d++) {
        te_vk_declare_array(shader, &visit, shape->dots[d]);
        te_vk_unrolled(shader, "point", shape->own_rows * own_columns);
        te_vk_line(shader, "f32 sum = sums[%d][point / %d][point / 4 %% OWN_PACKS][point %% 4];", d, own_columns);
        te_vk_line(
            shader,
            "[[unroll]] for (int bit = ACROSS / LAYERS; bit < ACROSS; bit *= 2) sum += swap_f32(sum, bit * ZIGZAG);");
        if (shape->softmax >= 0) te_vk_line(shader, "sum = div_f32(sum, total[point / %d]);", own_columns);
        te_vk_line(shader, "x%d[point] = sum;", shape->dots[d]);
        te_vk_close(shader);
    }
    te_vk_line(shader, "if (layer > 0) return;");
    declare_statistics(shader, shape, &visit);
    (void)want_stores(shader, false);
    te_vk_prefetch(shader, &visit);
    (void)want_stores(shader, false);
    te_vk_enter(shader, &visit, -1);
    te_vk_leave(shader, &visit);
}

static void declare_tile(te_vk_shader *shader, const te_vk_fold_shape *shape) {
    method_of(&shader->form)->declare(shader, shape);
    te_vk_line(shader, "const int TILE = %d, ACROSS = %d, ROWS = %d, COLUMNS = %d;", TE_FOLD_TILE, TE_FOLD_ACROSS,
               shape->rows, shape->columns);
    te_vk_line(shader, "const int OWN_ROWS = %d, OWN_KEYS = %d, OWN_PACKS = %d, LAYERS = %d;", shape->own_rows,
               TE_FOLD_OWN_KEYS, shape->own_packs, shape->layers);
    te_vk_line(shader, "#define own_pack(c) ((c) * (ACROSS / LAYERS) + (x & (ACROSS / LAYERS - 1)))");
    te_vk_line(shader, "shared uint opened[2];\n");
}

// Under a causal mask, the rows with the most work go first: the last queries, or for two DOTs the first keys.
static void find_tile(te_vk_shader *shader, const te_vk_fold_shape *shape) {
    const te_kernel *kernel = shader->kernel;
    te_vk_line(shader, "const index tile_columns = pieces(%s, COLUMNS), tiles_across = %s * tile_columns;",
               te_vk_count(kernel->loops[TE_LOOP_COLUMN]).text, te_vk_count(kernel->loops[TE_LOOP_PARALLEL]).text);
    te_vk_line(shader, "const index first_column = modulo(group, tile_columns) * COLUMNS;");
    te_phrase from_last = te_say("pieces(%s, ROWS) - 1 - ", te_vk_count(kernel->loops[TE_LOOP_ROW]).text);
    te_vk_line(shader, "const index first_row = (%sover(group, tiles_across)) * ROWS;",
               shape->dot_count > 1 ? "" : from_last.text);
    te_vk_locate(shader, kernel->loops[TE_LOOP_PARALLEL], "over(modulo(group, tiles_across), tile_columns)");
    te_vk_settle(shader, kernel->loops[TE_LOOP_PARALLEL]);
}

static void stream_tiles(te_vk_shader *shader, const te_vk_fold_shape *shape) {
    const te_vk_fold_method *method = method_of(&shader->form);
    te_vk_visit scores = te_vk_visit_scores(shader->kernel, shape);
    te_vk_line(shader, "{");
    te_vk_share_values(shader, shape, TE_LOOP_ROW);
    te_vk_line(shader, "for (index first_key = 0; first_key < %s; first_key += TILE) {",
               te_vk_count(shader->kernel->loops[TE_LOOP_REDUCED]).text);
    te_vk_share_values(shader, shape, TE_LOOP_REDUCED);
    if (shape->gate >= 0) te_vk_skip_if_gated(shader, shape);
    for (int number = 0; number < shape->score_count; number++)
        te_vk_declare_array(shader, &scores, shape->scores[number]);
    method->add_tile(shader, shape);
    te_vk_close_blocks(shader, 2);
}

static void emit(te_vk_shader *shader) {
    const te_vk_fold_method *method = method_of(&shader->form);
    te_vk_fold_shape shape = shape_of(&shader->form);
    declare_tile(shader, &shape);
    te_vk_begin_main(shader, shape.group_size);
    find_tile(shader, &shape);
    te_vk_line(shader, "vec4 sums[%d][OWN_ROWS][OWN_PACKS];", shape.dot_count);
    method->start(shader, &shape);
    te_vk_line(shader, "const int layer = int(uint(x) / (ACROSS / LAYERS));");
    te_vk_start_weights(shader, &shape);
    stream_tiles(shader, &shape);
    if (method->finish) method->finish(shader, &shape);
    if (shape.softmax >= 0) te_vk_finish_softmax(shader, &shape);
    store_rows(shader, &shape);
    store_sums(shader, &shape);
}

const te_vk_skeleton te_vk_fold = {
    .uses_subgroups = true, .choose = choose, .name = name, .schedule = schedule, .emit = emit};
