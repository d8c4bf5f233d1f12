// The contract skeleton. A workgroup computes a tile of the result. It walks the depth in slices: the next slice of
// each operand is fetched into registers while the current one is multiplied out of shared memory, and the prologues
// run on the way from the one to the other. A deep contraction with few tiles is split along its depth; a second step
// then adds the pieces in order and runs the epilogue.
#include "backend_vk/shader.h"

enum { PACKED = TE_VK_OWN_BIT, TILING_UNIT = TE_VK_OWN_BIT << 1 };
enum {
    BUSY_GROUPS = 256,
    FEWEST_LARGE_TILES = 128,
    UNSPLIT_DEPTH = 256, // costs no more than a second step
    SHORTEST_PIECE = 64,
    // Bounds the error of a running sum, and keeps loops short: lavapipe silently ends them at 65,535 iterations.
    LONGEST_PIECE = 32768
};

typedef struct {
    int rows, columns, depth;  // of a workgroup's tile, for 32-bit sums
    int own_rows, own_columns; // an invocation's share, in blocks of 4 x 4 that are spread over the tile
    bool splits;
} tiling;

enum { LARGE, MEDIUM, SMALL };
static const tiling tilings[] = {
    [LARGE] = {128, 128, 8, 8, 8, false}, [MEDIUM] = {64, 64, 16, 8, 4, true}, [SMALL] = {32, 32, 32, 4, 4, true}};

typedef struct {
    const char *name; // of its tile in shared memory
    const char *origin;
    te_loop_role role;
    int instr, extent;
    bool along_depth; // neighbouring invocations load neighbours along the depth
    te_vk_visit visit;
    te_vk_phrase across, down; // an item's place in the slice
    te_vk_phrase positions[TE_VK_SPANS];
} operand;

static int dot_of(const te_kernel *kernel) { return te_kernel_find(kernel, TE_INSTR_DOT); }
static int sum_size(const te_kernel *kernel) { return (int)te_dtype_size(te_held_type(kernel, dot_of(kernel))); }
static int group_size(const tiling *tile) { return tile->rows / tile->own_rows * (tile->columns / tile->own_columns); }

static tiling tiling_of(const te_vk_form *form) {
    tiling tile = tilings[form->variant / TILING_UNIT];
    if (sum_size(form->kernel) == 8) tile.depth /= 2;
    return tile;
}

static int64_t count_tiles(const te_kernel *kernel, const tiling *tile, const int64_t *row) {
    return te_points(kernel->loops[TE_LOOP_PARALLEL], row) *
           te_vk_pieces(te_points(kernel->loops[TE_LOOP_ROW], row), tile->rows) *
           te_vk_pieces(te_points(kernel->loops[TE_LOOP_COLUMN], row), tile->columns);
}

static bool lies_along_depth(const te_kernel *kernel, te_loop_role role) {
    int votes = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        if (kernel->instrs[i].kind != TE_INSTR_LOAD) continue;
        const te_access *access = &kernel->accesses[kernel->instrs[i].slot];
        if (!(kernel->instrs[i].varies & kernel->loops[role]) || !(access->moves & kernel->loops[TE_LOOP_REDUCED]))
            continue;
        votes += (int)te_has_bit(access->unit, te_inner_loop(kernel, TE_LOOP_REDUCED)) -
                 (int)te_has_bit(access->unit, te_inner_loop(kernel, role));
    }
    return votes > 0;
}

static bool packs(const te_launch *launch, te_loop_role role) {
    int loop = te_inner_loop(launch->kernel, role);
    return te_vk_packs_are_whole(launch, loop) && te_vk_packs_are_aligned(launch, loop);
}

// The largest tile that the result fills well and has enough of.
static uint32_t choose_tiling(const te_kernel *kernel, const int64_t *row) {
    int64_t depth = te_points(kernel->loops[TE_LOOP_REDUCED], row);
    int64_t large = count_tiles(kernel, &tilings[LARGE], row), medium = count_tiles(kernel, &tilings[MEDIUM], row);
    int64_t small = count_tiles(kernel, &tilings[SMALL], row);
    if (sum_size(kernel) == 4 && large >= FEWEST_LARGE_TILES && 10 * large <= 3 * medium && depth <= LONGEST_PIECE)
        return LARGE;
    bool enough = medium * te_vk_pieces(depth, UNSPLIT_DEPTH) >= BUSY_GROUPS / 2;
    return enough && 3 * medium <= small ? MEDIUM : SMALL;
}

static uint32_t choose(const te_vk_limits *limits, const te_launch *launch) {
    (void)limits;
    const te_kernel *kernel = launch->kernel;
    bool left = lies_along_depth(kernel, TE_LOOP_ROW), right = lies_along_depth(kernel, TE_LOOP_COLUMN);
    bool packed = packs(launch, TE_LOOP_COLUMN) && (left || packs(launch, TE_LOOP_ROW)) &&
                  (!(left || right) || packs(launch, TE_LOOP_REDUCED));
    return choose_tiling(kernel, launch->rows) * TILING_UNIT | (packed ? PACKED : 0);
}

static void name(const te_vk_form *form, te_text *out) {
    tiling tile = tiling_of(form);
    te_text_print(out, "%dx%dx%d tiles, %s", tile.rows, tile.columns, tile.depth,
                  form->variant & PACKED ? "vectors of 4" : "single elements (slower: rows are not aligned)");
}

static void schedule(const te_vk_form *form, const int64_t *row, te_vk_schedule *out) {
    tiling tile = tiling_of(form);
    int64_t tiles = count_tiles(form->kernel, &tile, row);
    int64_t depth = te_points(form->kernel->loops[TE_LOOP_REDUCED], row), piece = depth;
    if (tile.splits && tiles < BUSY_GROUPS && depth > UNSPLIT_DEPTH)
        piece = te_vk_max(SHORTEST_PIECE, te_vk_pieces(depth, 2 * BUSY_GROUPS / tiles));
    piece = te_vk_round_up(te_vk_min(piece, LONGEST_PIECE), tile.depth);
    int64_t splits = te_vk_pieces(depth, piece);
    out->settings[0] = splits;
    out->settings[1] = piece;
    out->groups[out->step_count++] = tiles * splits;
    if (splits == 1) return;
    out->groups[out->step_count++] = tiles * (tile.rows * tile.columns / group_size(&tile));
    out->scratch_bytes = splits * tiles * tile.rows * tile.columns * sum_size(form->kernel);
}

static void describe_operand(const te_vk_shader *shader, const tiling *tile, int side, operand *out) {
    const te_kernel *kernel = shader->kernel;
    int lanes = shader->form.variant & PACKED ? TE_VK_PACK : 1;
    *out = side == 0 ? (operand){"left", "first_row", TE_LOOP_ROW, .extent = tile->rows}
                     : (operand){"right", "first_column", TE_LOOP_COLUMN, .extent = tile->columns};
    out->instr = kernel->instrs[dot_of(kernel)].arg[side];
    out->along_depth = lies_along_depth(kernel, out->role);
    int per_line = (out->along_depth ? tile->depth : out->extent) / lanes, lines = group_size(tile) / per_line;
    te_vk_phrase fast = te_vk_say("thread %% %d * %d", per_line, lanes);
    te_vk_phrase slow = te_vk_say("thread / %d + item * %d", per_line, lines);
    out->across = out->along_depth ? slow : fast;
    out->down = out->along_depth ? fast : slow;
    out->positions[0] = te_vk_say("%s + %s", out->origin, out->across.text);
    out->positions[1] = te_vk_say("start + %s", out->down.text);
    out->visit = (te_vk_visit){out->extent * tile->depth / lanes / group_size(tile), lanes, .aligned = true,
                               .unguarded = true, .array_set = side};
    out->visit.spans[out->along_depth] = (te_vk_span){kernel->loops[out->role], out->positions[0].text, NULL};
    out->visit.spans[!out->along_depth] = (te_vk_span){kernel->loops[TE_LOOP_REDUCED], out->positions[1].text, "end"};
}

// Runs the prologue and writes the slice. Only the depth needs a guard: rows and columns past the edge feed sums that
// are never stored.
static void stash(te_vk_shader *shader, const operand *it) {
    bool as_vectors = it->visit.lanes > 1 && !it->along_depth;
    te_vk_want(shader, it->instr);
    if (as_vectors) te_vk_line(shader, "Sums %s_packs[%d];", it->name, it->visit.items);
    te_vk_enter(shader, &it->visit, -1);
    te_vk_line(shader, "const Sum value = inside%d ? v%d : Sum(0);", !it->along_depth, it->instr);
    if (as_vectors) {
        te_vk_line(shader, "%s_packs[item][lane] = value;", it->name);
        te_vk_line(shader, "if (lane == 3) %s[stage][%s][(%s) / 4] = %s_packs[item];", it->name, it->down.text,
                   it->across.text, it->name);
    } else {
        te_vk_line(shader, "const uint across = %s;", it->across.text);
        te_vk_line(shader, "%s[stage][%s%s][across / 4][across %% 4] = value;", it->name, it->down.text,
                   it->visit.lanes > 1 ? " + lane" : "");
    }
    te_vk_leave(shader, &it->visit);
}

static void multiply(te_vk_shader *shader, const tiling *tile) {
    bool is_float = te_dtype_is_float(te_held_type(shader->kernel, dot_of(shader->kernel)));
    te_vk_unrolled(shader, "k", tile->depth);
    te_vk_line(shader, "Sums a[OWN_ROWS / 4], b[OWN_COLUMNS / 4];");
    te_vk_line(shader, "[[unroll]] for (int r = 0; r < OWN_ROWS / 4; r++) a[r] = left[stage ^ 1][k][r * DOWN + y];");
    te_vk_line(shader,
               "[[unroll]] for (int c = 0; c < OWN_COLUMNS / 4; c++) b[c] = right[stage ^ 1][k][c * ACROSS + x];");
    te_vk_unrolled(shader, "r", tile->own_rows);
    te_vk_unrolled(shader, "c", tile->own_columns / 4);
    if (is_float)
        te_vk_line(shader, "sums[r][c] = fma(Sums(a[r / 4][r %% 4]), b[c], sums[r][c]);");
    else
        te_vk_line(shader, "sums[r][c] += a[r / 4][r %% 4] * b[c];");
    te_vk_close(shader);
    te_vk_close(shader);
    te_vk_close(shader);
}

static void sum_tile(te_vk_shader *shader, const tiling *tile) {
    const te_kernel *kernel = shader->kernel;
    operand operands[2];
    for (int side = 0; side < 2; side++) describe_operand(shader, tile, side, &operands[side]);
    te_vk_line(shader, "const index begin = split * piece, end = min(begin + piece, %s);",
               te_vk_count(kernel->loops[TE_LOOP_REDUCED]).text);
    te_vk_line(shader, "Sums sums[OWN_ROWS][OWN_COLUMNS / 4];");
    te_vk_line(shader, "[[unroll]] for (int r = 0; r < OWN_ROWS; r++)");
    te_vk_line(shader, "    [[unroll]] for (int c = 0; c < OWN_COLUMNS / 4; c++) sums[r][c] = Sums(0);");
    te_vk_line(shader, "int stage = 0;");
    te_vk_line(shader, "for (index start = begin; start < end + DEPTH; start += DEPTH, stage ^= 1) {");
    for (int side = 0; side < 2; side++) {
        te_vk_want(shader, operands[side].instr);
        te_vk_hoist(shader, ~kernel->loops[TE_LOOP_PARALLEL]);
        te_vk_prefetch(shader, &operands[side].visit);
    }
    te_vk_line(shader, "if (start > begin) {");
    multiply(shader, tile);
    te_vk_close(shader);
    for (int side = 0; side < 2; side++) stash(shader, &operands[side]);
    te_vk_line(shader, "barrier();");
    te_vk_close(shader);
}

// Runs the epilogue on four rows of the invocation's sums at a time.
static void finish_tile(te_vk_shader *shader, const tiling *tile) {
    const te_kernel *kernel = shader->kernel;
    int dot = dot_of(kernel), lanes = shader->form.variant & PACKED ? TE_VK_PACK : 1;
    te_vk_phrase column =
        te_vk_say("first_column + (item * %d %% OWN_COLUMNS / 4 * ACROSS + x) * 4 + item * %d %% 4", lanes, lanes);
    te_vk_phrase row = te_vk_say("first_row + (block * DOWN + y) * 4 + item * %d / OWN_COLUMNS", lanes);
    te_vk_visit visit = {4 * tile->own_columns / lanes, lanes, .aligned = true};
    visit.spans[0] = (te_vk_span){kernel->loops[TE_LOOP_COLUMN], column.text, NULL};
    visit.spans[1] = (te_vk_span){kernel->loops[TE_LOOP_ROW], row.text, NULL};
    te_vk_unrolled(shader, "block", tile->own_rows / 4);
    te_vk_declare_array(shader, &visit, dot);
    te_vk_unrolled(shader, "point", 4 * tile->own_columns);
    te_vk_line(shader, "x%d[point] = sums[block * 4 + point / OWN_COLUMNS][point %% OWN_COLUMNS / 4][point %% 4];",
               dot);
    te_vk_close(shader);
    te_vk_visit_stores(shader, &visit);
    te_vk_close(shader);
}

static void leave_piece(te_vk_shader *shader, const tiling *tile) {
    te_vk_line(shader, "if (splits > 1) {");
    te_vk_unrolled(shader, "r", tile->own_rows);
    te_vk_unrolled(shader, "c", tile->own_columns / 4);
    te_vk_line(shader, "const int place = ((r / 4 * DOWN + y) * 4 + r %% 4) * COLUMNS + (c * ACROSS + x) * 4;");
    te_vk_line(shader, "store4_%s(partial(split, place), sums[r][c]);", te_vk_type(shader, dot_of(shader->kernel)));
    te_vk_close(shader);
    te_vk_close(shader);
    te_vk_line(shader, "return;");
    te_vk_close(shader);
}

// The second step, with one invocation for each element of a tile.
static void add_pieces(te_vk_shader *shader) {
    const te_kernel *kernel = shader->kernel;
    int dot = dot_of(kernel);
    te_vk_visit visit = {1, 1, .spans = {{kernel->loops[TE_LOOP_COLUMN], "first_column + place % COLUMNS", NULL}}};
    visit.spans[1] = (te_vk_span){kernel->loops[TE_LOOP_ROW], "first_row + place / COLUMNS", NULL};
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

static void declare_tiles(te_vk_shader *shader, const tiling *tile) {
    const char *type = te_vk_type(shader, dot_of(shader->kernel));
    te_vk_line(shader, "#define Sum %s\n#define Sums %sx4", type, type);
    te_vk_line(shader, "const int ROWS = %d, COLUMNS = %d, DEPTH = %d, OWN_ROWS = %d, OWN_COLUMNS = %d;", tile->rows,
               tile->columns, tile->depth, tile->own_rows, tile->own_columns);
    te_vk_line(shader, "const int DOWN = ROWS / OWN_ROWS, ACROSS = COLUMNS / OWN_COLUMNS;");
    te_vk_line(shader, "shared Sums left[2][DEPTH][ROWS / 4 + 1], right[2][DEPTH][COLUMNS / 4 + 1];");
    if (tile->splits)
        te_vk_line(shader,
                   "#define partial(split, place) element(scratch, "
                   "(i64(split) * tiles + tile) * (ROWS * COLUMNS) + (place), %d)\n",
                   sum_size(shader->kernel));
}

static void find_tile(te_vk_shader *shader, const tiling *tile) {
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
    te_vk_line(shader, "const index first_column = modulo(tile, tile_columns) * COLUMNS;");
    te_vk_line(shader, "const index first_row = modulo(over(tile, tile_columns), tile_rows) * ROWS;");
    te_vk_locate(shader, kernel->loops[TE_LOOP_PARALLEL], "over(tile, tile_rows * tile_columns)");
    te_vk_line(shader, "// 32 neighbouring invocations cover 4 x 8 blocks, and so share most of what they read.");
    te_vk_line(shader, "const int x = thread / 32 %% (ACROSS / 8) * 8 + thread %% 8;");
    te_vk_line(shader, "const int y = thread / (4 * ACROSS) * 4 + thread / 8 %% 4;");
}

static void emit(te_vk_shader *shader) {
    tiling tile = tiling_of(&shader->form);
    declare_tiles(shader, &tile);
    te_vk_begin_main(shader, group_size(&tile));
    find_tile(shader, &tile);
    if (tile.splits) add_pieces(shader);
    sum_tile(shader, &tile);
    if (tile.splits) leave_piece(shader, &tile);
    finish_tile(shader, &tile);
}

const te_vk_skeleton te_vk_contract = {.settings = {"splits", "piece"},
                                       .takes_scratch = true,
                                       .choose = choose,
                                       .name = name,
                                       .schedule = schedule,
                                       .emit = emit};
