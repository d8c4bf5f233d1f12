// The contract skeleton. A workgroup computes a tile of the result, walking the depth in slices. A deep contraction
// with few tiles is split along its depth; a second step then adds the pieces in order and runs the epilogue.
// Products that are too small or too shallow to fill any tile are summed serially instead, if they have many results.
#include "backend_vk/contract.h"

#include "backend_vk/serial.h"

enum { BAND_ROWS = 8 };
enum {
    FEWEST_UNTILED = 32768, // results
    SMALL_SIDE = 12,
    SMALL_DEPTH = 32,
    SMALL_PRODUCT = 2048, // multiplications
    SHALLOW_DEPTH = 8,
    FEW_COLUMNS = 8,
    FEW_ROWS = 4 // fewer, since each long row reads the whole right operand again
};

static bool is_better_untiled(const te_launch *launch) {
    const unsigned *loops = launch->kernel->loops;
    int64_t rows = te_points(loops[TE_LOOP_ROW], launch->rows),
            columns = te_points(loops[TE_LOOP_COLUMN], launch->rows);
    int64_t depth = te_points(loops[TE_LOOP_REDUCED], launch->rows);
    if (launch->row_count > 1 || te_points(loops[TE_LOOP_PARALLEL], launch->rows) * rows * columns < FEWEST_UNTILED)
        return false;
    if (te_max64(rows, columns) <= SMALL_SIDE) return depth <= SMALL_DEPTH && rows * columns * depth <= SMALL_PRODUCT;
    return depth <= SHALLOW_DEPTH && (columns <= FEW_COLUMNS || rows <= FEW_ROWS);
}

static te_vk_gait gait_of(const te_vk_form *form) { return (te_vk_gait)(form->variant / TE_VK_TILING_BIT); }

static uint32_t choose(const te_vk_limits *limits, const te_launch *launch) {
    if (is_better_untiled(launch)) return TE_VK_UNTILED | te_vk_choose_gait(launch) * TE_VK_TILING_BIT;
    return te_vk_choose_tiling(limits, launch);
}

static void name(const te_vk_form *form, te_text *out) {
    if (form->variant & TE_VK_UNTILED)
        te_text_print(out, "too small or shallow for tiles or tensor cores, %s",
                      te_vk_gait_name(form->kernel, gait_of(form)));
    else
        te_vk_name_tiling(form, out);
}

static void schedule(const te_vk_form *form, const int64_t *row, te_vk_schedule *out) {
    if (form->variant & TE_VK_UNTILED)
        out->groups[out->step_count++] = te_vk_walk_groups(form->kernel, gait_of(form), row);
    else
        te_vk_schedule_tiles(form, row, out);
}

void te_vk_describe_operand(const te_vk_shader *shader, const te_vk_tiling *tile, int side, int run, int lanes,
                            te_vk_operand *out) {
    const te_kernel *kernel = shader->kernel;
    *out = (te_vk_operand){side == 0 ? "left" : "right", kernel->instrs[te_vk_dot(kernel)].arg[side],
                           side == 0 ? tile->rows : tile->columns,
                           .along_depth = te_vk_lies_along_depth(kernel, te_vk_role_of(side))};
    int runs_per_line = (out->along_depth ? tile->depth : out->extent) / run, items_per_run = run / lanes;
    int lines = out->along_depth ? out->extent : tile->depth;
    int width = out->along_depth ? (int)te_min64(runs_per_line, tile->longest_run) : runs_per_line;
    int lines_at_once = (int)te_min64(tile->group_size / width, lines), trips_down = lines / lines_at_once;
    int width_bits = te_first_bit((unsigned)width), band_bits = width_bits + te_first_bit((unsigned)lines_at_once);
    // The workgroup covers `lines_at_once` lines, in bands of `width` runs. Its items go down the lines, then along.
    te_phrase fast = te_say("((thread & %d) + (thread >> %d) * %d + item / %d * %d) * %d + item %% %d * %d", width - 1,
                            band_bits, tile->group_size >> band_bits > 1 ? width : 0, items_per_run * trips_down,
                            tile->group_size / lines_at_once, run, items_per_run, lanes);
    te_phrase slow = te_say("(thread >> %d & %d) + item / %d %% %d * %d", width_bits, lines_at_once - 1, items_per_run,
                            trips_down, lines_at_once);
    out->across = out->along_depth ? slow : fast;
    out->down = out->along_depth ? fast : slow;
    out->positions[0] = te_say(side == 0 ? "first_row + %s" : "first_column + column_at(%s)", out->across.text);
    out->positions[1] = te_say("start + %s", out->down.text);
    out->visit = (te_vk_visit){out->extent * tile->depth / lanes / tile->group_size, lanes, .aligned = true,
                               .unguarded = true, .array_set = side};
    out->visit.spans[out->along_depth] =
        (te_vk_span){kernel->loops[te_vk_role_of(side)], .position = out->positions[0].text, .whole = tile->shifts};
    out->visit.spans[!out->along_depth] =
        (te_vk_span){kernel->loops[TE_LOOP_REDUCED], out->positions[1].text, .begin = "begin"};
}

void te_vk_describe_later_slices(te_vk_operand *operand) {
    operand->visit.spans[!operand->along_depth].whole = true;
    operand->visit.prefetch_if = "more";
}

void te_vk_span_results(const te_kernel *kernel, const te_vk_tiling *tile, const char *column, const char *row,
                        te_vk_visit *visit) {
    visit->spans[0] =
        (te_vk_span){kernel->loops[TE_LOOP_COLUMN], column, .begin = tile->shifts ? "own_column" : nullptr};
    visit->spans[1] = (te_vk_span){kernel->loops[TE_LOOP_ROW], row, .begin = tile->shifts ? "own_row" : nullptr};
}

// The second step, with one invocation for each element of a tile.
static void add_pieces(te_vk_shader *shader) {
    const te_kernel *kernel = shader->kernel;
    int dot = te_vk_dot(kernel);
    te_vk_visit visit = {
        1, 1, .spans = {{kernel->loops[TE_LOOP_COLUMN], .position = "first_column + column_at(place % COLUMNS)"}}};
    visit.spans[1] = (te_vk_span){kernel->loops[TE_LOOP_ROW], .position = "first_row + place / COLUMNS"};
    te_vk_line(shader, "if (step > 0) {");
    te_vk_line(shader, "const int place = int(modulo(group, ROWS * COLUMNS / GROUP)) * GROUP + thread;");
    te_vk_declare_array(shader, &visit, dot);
    te_vk_line(shader, "x%d[0] = Sum(0);", dot);
    te_vk_line(shader, "for (index first = 0; first < splits; first += 16) {");
    te_vk_line(shader, "let Sum block = Sum(0);");
    te_vk_unrolled(shader, "item", 16);
    te_vk_line(shader, "const Sum part = load_%s(partial(min(first + item, splits - 1), place));",
               te_vk_type(shader, dot));
    te_vk_line(shader, "block += first + item < splits ? part : Sum(0);");
    te_vk_close(shader);
    te_vk_line(shader, "x%d[0] += block;", dot);
    te_vk_close(shader);
    te_vk_visit_stores(shader, &visit);
    te_vk_line(shader, "return;");
    te_vk_close(shader);
}

static void declare_tile(te_vk_shader *shader, const te_vk_tiling *tile) {
    const char *type = te_vk_type(shader, te_vk_dot(shader->kernel));
    te_vk_line(shader, "#define Sum %s\n#define Sums %sx4", type, type);
    te_vk_line(shader, "const int ROWS = %d, COLUMNS = %d, DEPTH = %d, OWN_ROWS = %d, OWN_COLUMNS = %d;", tile->rows,
               tile->columns, tile->depth, tile->own_rows, tile->own_columns);
    te_vk_line(shader, "const int DOWN = ROWS / OWN_ROWS, ACROSS = COLUMNS / OWN_COLUMNS;");
    if (tile->splits)
        te_vk_line(shader,
                   "#define partial(split, place) element(scratch, "
                   "(i64(split) * tiles + tile) * (ROWS * COLUMNS) + (place), %d)",
                   te_vk_sum_size(shader->kernel));
}

static void find_tile(te_vk_shader *shader, const te_vk_tiling *tile) {
    const te_kernel *kernel = shader->kernel;
    te_vk_line(shader, "const index tile_rows = pieces(%s, ROWS), tile_columns = pieces(%s, COLUMNS);",
               te_vk_count(kernel->loops[TE_LOOP_ROW]).text, te_vk_count(kernel->loops[TE_LOOP_COLUMN]).text);
    if (tile->splits) {
        te_vk_line(shader, "const index tiles = %s * tile_rows * tile_columns, split = over(group, tiles);",
                   te_vk_count(kernel->loops[TE_LOOP_PARALLEL]).text);
        te_vk_line(shader, "const index tile = step > 0 ? over(group, ROWS * COLUMNS / GROUP) : modulo(group, tiles);");
    } else {
        te_vk_line(shader, "const index tile = group, split = 0;");
    }
    te_vk_line(shader, "// Tiles go down a band of rows, then across, so that those that run at once share operands.");
    te_vk_line(shader, "const index in_matrix = modulo(tile, tile_rows * tile_columns);");
    te_vk_line(shader, "const index band = over(in_matrix, %d * tile_columns) * %d;", BAND_ROWS, BAND_ROWS);
    te_vk_line(shader, "const index in_band = in_matrix - band * tile_columns, band_rows = min(tile_rows - band, %d);",
               BAND_ROWS);
    te_vk_line(shader, "const index own_column = over(in_band, band_rows) * COLUMNS;");
    te_vk_line(shader, "const index own_row = (band + modulo(in_band, band_rows)) * ROWS;");
    if (tile->shifts)
        te_vk_line(shader,
                   "const index first_column = min(own_column, %s - COLUMNS), first_row = min(own_row, %s - ROWS);",
                   te_vk_count(kernel->loops[TE_LOOP_COLUMN]).text, te_vk_count(kernel->loops[TE_LOOP_ROW]).text);
    else
        te_vk_line(shader, "const index first_column = own_column, first_row = own_row;");
    te_vk_locate(shader, kernel->loops[TE_LOOP_PARALLEL], "over(tile, tile_rows * tile_columns)");
    te_vk_settle(shader, kernel->loops[TE_LOOP_PARALLEL]);
}

static void emit_tiles(te_vk_shader *shader) {
    te_vk_tiling tile = te_vk_tiling_of(&shader->form);
    bool on_matrices = shader->form.variant & TE_VK_ON_MATRICES;
    declare_tile(shader, &tile);
    (on_matrices ? te_vk_declare_matrix_tile : te_vk_declare_plain_tile)(shader, &tile);
    te_vk_begin_main(shader, tile.group_size);
    find_tile(shader, &tile);
    if (tile.splits) add_pieces(shader);
    te_vk_line(shader, "const index begin = split * piece, end = min(begin + piece, %s);",
               te_vk_count(shader->kernel->loops[TE_LOOP_REDUCED]).text);
    te_vk_line(shader, "index start = end - ((end - begin + DEPTH - 1) & -DEPTH);");
    (on_matrices ? te_vk_multiply_matrix_tile : te_vk_multiply_plain_tile)(shader, &tile);
}

static void emit(te_vk_shader *shader) {
    if (shader->form.variant & TE_VK_UNTILED)
        te_vk_emit_serial(shader, gait_of(&shader->form));
    else
        emit_tiles(shader);
}

const te_vk_skeleton te_vk_contract = {.settings = {"splits", "piece"},
                                       .takes_scratch = true,
                                       .subgroup_variants = TE_VK_ON_MATRICES,
                                       .choose = choose,
                                       .name = name,
                                       .schedule = schedule,
                                       .emit = emit};
