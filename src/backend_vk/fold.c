// The fold skeleton. A workgroup takes 64 rows, or 16 on a software device, and streams over the reduced loops, the
// *keys*, in tiles of 64. For each tile that the gate leaves open it contracts the scores into registers, computes the
// DOTs' left operands from them, and passes those through shared memory into a second contraction.
//
// Eight neighbouring invocations, `x`, share the rows, `y + 16 * r`. Each has eight of the keys for the scores, and
// then some of the columns for the sums. Where columns are few, the eight form *layers* that share out the keys again.
//
// Where subgroups allow, two such eights interleave in a zigzag, as in contract_plain.c.
//
// Shared memory holds the scores' left operands for good if there is room; then a region for their other slices and, in
// turn, the DOTs' left operands; then one for a slice of a DOT's right operand.
#include "backend_vk/shader.h"

enum { PACKED = TE_VK_OWN_BIT, WIDTH_UNIT = TE_VK_OWN_BIT << 1 };
enum {
    TILE = 64, // keys, and the most rows
    GROUP = 128,
    ACROSS = TE_VK_FOLD_LANES,
    DOWN = GROUP / ACROSS,
    OWN_KEYS = TILE / ACROSS,
    NARROWEST = 16,
    WIDEST = 128,
    STREAMED_DEPTH = 32, // of a score's slices, if both operands need room
    UNROLLED_PACKS = 4,
    WEIGHTS_STRIDE = TILE / 4 + 1,
    RIGHT_ELEMENTS = 2048,
    MOST = 2 // of SCOREs, and of DOTs
};

// Strides and places in shared memory count packs.
typedef struct {
    int scores[MOST], score_count, dots[MOST], dot_count, softmax, gate;
    int lanes, own_rows;
    int columns, own_packs, layers; // of the sums
    int depth, score_stride;        // of a score's slice
    bool resident;                  // the scores' left operands are staged once
    int keys, right_stride;         // of a slice of a DOT's right operand
    int middle, right, end;         // where the regions begin and end
} layout;

// A slice of an operand: `lines` of `length` elements.
typedef struct {
    int instr, lines, length;
    unsigned line_loops, element_loops;
    const char *first_line, *first_element;
    int start, stride;
    bool of_keys;      // its lines are shuffled, so that neighbouring invocations read different banks
    bool zeroed_lines; // what lies outside must be 0 along the lines, rather than along the elements
    int array_set;
} slice;

static int list_instrs(const te_kernel *kernel, te_instr_kind kind, int out[MOST]) {
    int count = 0;
    for (int i = 0; i < kernel->instr_count && count < MOST; i++)
        if (kernel->instrs[i].kind == kind) out[count++] = i;
    return count;
}

static layout layout_of(const te_vk_form *form) {
    const te_kernel *kernel = form->kernel;
    int width = NARROWEST << (form->variant / WIDTH_UNIT);
    layout it = {.softmax = te_kernel_find(kernel, TE_INSTR_SOFTMAX),
                 .gate = te_kernel_find(kernel, TE_INSTR_GATE),
                 .lanes = form->variant & PACKED ? TE_VK_PACK : 1,
                 .own_rows = form->limits->compiles_slowly ? 1 : TILE / DOWN};
    it.score_count = list_instrs(kernel, TE_INSTR_SCORE, it.scores);
    it.dot_count = list_instrs(kernel, TE_INSTR_DOT, it.dots);
    it.columns = (int)te_vk_min(width, it.dot_count > 1 ? WIDEST / 2 : WIDEST);
    it.own_packs = (int)te_vk_max(2, it.columns / 4 / ACROSS);
    it.layers = ACROSS * it.own_packs * 4 / it.columns;
    it.right_stride = it.columns / 4 + (it.layers > 1 ? ACROSS / it.layers : 0);
    it.keys = TILE;
    while (it.keys * it.right_stride * 4 > RIGHT_ELEMENTS) it.keys /= 2;

    int resident = it.score_count * TILE * (width / 4 + 1), shared = TILE * (STREAMED_DEPTH / 4 + 1) * 2;
    int others = shared + it.keys * it.right_stride + 1;
    it.resident = width < WIDEST && 16 * (resident + others) <= form->limits->shared_bytes;
    it.depth = it.resident ? width : (int)te_vk_min(width, STREAMED_DEPTH);
    it.score_stride = it.depth / 4 + 1;
    it.middle = it.resident ? resident : 0;
    it.right = it.middle + shared;
    it.end = it.right + it.keys * it.right_stride;
    return it;
}

static int64_t widest_loop(const te_kernel *kernel, const int64_t *row) {
    int64_t width = te_points(kernel->loops[TE_LOOP_COLUMN], row);
    TE_EACH_BIT (loop, kernel->loops[TE_LOOP_INNER]) width = te_vk_max(width, row[loop]);
    return width;
}

static uint32_t choose(const te_vk_limits *limits, const te_launch *launch) {
    (void)limits;
    const te_kernel *kernel = launch->kernel;
    uint32_t variant = PACKED;
    TE_EACH_BIT (loop, kernel->loops[TE_LOOP_INNER])
        if (!te_vk_packs_are_whole(launch, loop) || !te_vk_packs_are_aligned(launch, loop)) variant = 0;
    int column = te_inner_loop(kernel, TE_LOOP_COLUMN);
    if (!te_vk_packs_are_whole(launch, column) || !te_vk_packs_are_aligned(launch, column)) variant = 0;
    for (int width = NARROWEST; width < te_vk_min(widest_loop(kernel, launch->rows), WIDEST); width *= 2)
        variant += WIDTH_UNIT;
    return variant;
}

static void name(const te_vk_form *form, te_text *out) {
    layout it = layout_of(form);
    te_text_print(out, "%dx%d tiles of scores, %d columns, %s", DOWN * it.own_rows, TILE, it.columns,
                  form->variant & PACKED ? "vectors" : "single elements (slower: rows are not aligned)");
}

static void schedule(const te_vk_form *form, const int64_t *row, te_vk_schedule *out) {
    const te_kernel *kernel = form->kernel;
    layout it = layout_of(form);
    out->groups[out->step_count++] = te_points(kernel->loops[TE_LOOP_PARALLEL], row) *
                                     te_vk_pieces(te_points(kernel->loops[TE_LOOP_ROW], row), DOWN * it.own_rows) *
                                     te_vk_pieces(te_points(kernel->loops[TE_LOOP_COLUMN], row), it.columns);
    // Each loop runs a pack an iteration, and may make one more to leave.
    int64_t per_score = te_vk_pieces(widest_loop(kernel, row), it.depth) * (it.depth / 4 + 2) + 1;
    int64_t per_dot = TILE / 4 / it.layers + 3 * TILE / it.keys;
    int64_t per_tile = 1 + it.score_count * per_score + it.dot_count * per_dot;
    out->iterations = te_vk_pieces(te_points(kernel->loops[TE_LOOP_REDUCED], row), TILE) * per_tile;
}

// Staging

typedef struct {
    te_vk_phrase line, element, line_position, element_position;
    te_vk_visit visit;
} slice_visit;

static void visit_slice(const layout *it, const slice *part, slice_visit *out) {
    int per_line = part->length / it->lanes;
    out->line = te_vk_say("(thread >> %d) + item * %d", te_first_bit((unsigned)per_line), GROUP / per_line);
    out->element = te_vk_say("(thread & %d) * %d", per_line - 1, it->lanes);
    out->line_position = te_vk_say("%s + %s", part->first_line, out->line.text);
    out->element_position = te_vk_say("%s + %s", part->first_element, out->element.text);
    out->visit = (te_vk_visit){part->lines * per_line / GROUP, it->lanes, .aligned = true, .unguarded = true,
                               .array_set = part->array_set};
    out->visit.spans[0] = (te_vk_span){part->element_loops, out->element_position.text, NULL};
    out->visit.spans[1] = (te_vk_span){part->line_loops, out->line_position.text, NULL};
}

static void fetch(te_vk_shader *shader, const layout *it, const slice *part) {
    slice_visit at;
    visit_slice(it, part, &at);
    te_vk_want(shader, part->instr);
    te_vk_prefetch(shader, &at.visit);
}

static void stash(te_vk_shader *shader, const layout *it, const slice *part) {
    slice_visit at;
    visit_slice(it, part, &at);
    te_vk_line(shader, "{");
    te_vk_line(shader, "vec4 four;");
    te_vk_want(shader, part->instr);
    te_vk_enter(shader, &at.visit, -1);
    te_vk_line(shader, "const int line = %s, offset = %s;", at.line.text, at.element.text);
    te_vk_line(shader, "const int at = %d + (%s) * %d + (offset >> 2);", part->start,
               part->of_keys ? te_vk_say("(line & 3) * %d + (line >> 2)", part->lines / 4).text : "line", part->stride);
    te_vk_line(shader, "%s = inside%d ? v%d : 0.0f;", it->lanes > 1 ? "four[lane]" : "staged[at][offset & 3]",
               part->zeroed_lines, part->instr);
    if (it->lanes > 1) te_vk_line(shader, "if (lane == 3) staged[at] = four;");
    te_vk_leave(shader, &at.visit);
    te_vk_close(shader);
}

static slice score_slice(const te_kernel *kernel, const layout *it, int number, int side) {
    const te_instr *score = &kernel->instrs[it->scores[number]];
    int size = TILE * it->score_stride, left = it->resident ? number * size : it->middle + size;
    int rows = (int)te_vk_max(DOWN * it->own_rows, GROUP * it->lanes / it->depth); // at least one item
    return (slice){score->arg[side],
                   side == 0 ? rows : TILE,
                   it->depth,
                   kernel->loops[side == 0 ? TE_LOOP_ROW : TE_LOOP_REDUCED],
                   te_bit(score->op),
                   side == 0 ? "first_row" : "first_key",
                   it->resident ? "0" : "first_inner",
                   side == 0 ? left : it->middle,
                   it->score_stride,
                   .of_keys = side == 1,
                   .array_set = 1 + side};
}

// Opens loops over `count` packs, `pack`, of which a few at a time are unrolled.
static void open_packs(te_vk_shader *shader, int count) {
    int unrolled = (int)te_vk_min(count, shader->form.limits->compiles_slowly ? 1 : UNROLLED_PACKS);
    te_vk_line(shader, "[[%s]] for (int first_pack = 0; first_pack < %d; first_pack += %d) {",
               count > unrolled ? "dont_unroll" : "unroll", count, unrolled);
    te_vk_unrolled(shader, "next_pack", unrolled);
    te_vk_line(shader, "const int pack = first_pack + next_pack;");
}

static void close_blocks(te_vk_shader *shader, int count) {
    while (count-- > 0) te_vk_close(shader);
}

// Scores. An invocation's point r * OWN_KEYS + k has the key own_key(k) of the tile.

static void multiply_scores(te_vk_shader *shader, const layout *it, int score, const slice parts[2]) {
    open_packs(shader, it->depth / 4);
    te_vk_line(shader, "vec4 a[OWN_ROWS];");
    te_vk_line(shader, "[[unroll]] for (int r = 0; r < OWN_ROWS; r++) a[r] = staged[%d + own_row(r) * %d + pack];",
               parts[0].start, it->score_stride);
    te_vk_unrolled(shader, "k", OWN_KEYS);
    te_vk_line(shader, "const vec4 b = staged[%d + (k %% 4 * %d + k / 4 * ACROSS + x) * %d + pack];", parts[1].start,
               TILE / 4, it->score_stride);
    te_vk_unrolled(shader, "lane", 4);
    te_vk_unrolled(shader, "r", it->own_rows);
    te_vk_line(shader, "x%d[r * OWN_KEYS + k] = fma(a[r][lane], b[lane], x%d[r * OWN_KEYS + k]);", score, score);
    close_blocks(shader, 5);
}

static te_vk_visit visit_scores(const te_kernel *kernel, const layout *it) {
    te_vk_visit visit = {it->own_rows * OWN_KEYS, 1, .unguarded = true};
    visit.spans[0] = (te_vk_span){kernel->loops[TE_LOOP_REDUCED], "first_key + own_key(item % OWN_KEYS)", NULL};
    visit.spans[1] = (te_vk_span){kernel->loops[TE_LOOP_ROW], "first_row + own_row(item / OWN_KEYS)", NULL};
    return visit;
}

static void want_weights(te_vk_shader *shader, const layout *it) {
    const te_instr *instrs = shader->kernel->instrs;
    for (int d = 0; d < it->dot_count; d++) te_vk_want(shader, instrs[it->dots[d]].arg[0]);
    if (it->softmax >= 0) te_vk_want(shader, instrs[it->softmax].arg[0]);
    if (it->gate >= 0) te_vk_want(shader, instrs[it->gate].arg[0]);
}

// Computes once for each of its rows, or of its keys, what the invocation would otherwise compute at each score.
static void share_values(te_vk_shader *shader, const layout *it, te_loop_role role) {
    const te_kernel *kernel = shader->kernel;
    bool by_row = role == TE_LOOP_ROW;
    te_vk_visit scores = visit_scores(kernel, it), line = {by_row ? it->own_rows : OWN_KEYS, 1, .unguarded = true};
    line.spans[0] =
        (te_vk_span){kernel->loops[role], by_row ? "first_row + own_row(item)" : "first_key + own_key(item)", NULL};
    want_weights(shader, it);
    te_vk_spread(shader, &line, &scores, kernel->loops[by_row ? TE_LOOP_REDUCED : TE_LOOP_ROW],
                 by_row ? "point / OWN_KEYS" : "point % OWN_KEYS");
}

static void contract_score(te_vk_shader *shader, const layout *it, int number) {
    int score = it->scores[number], first_side = it->resident ? 1 : 0;
    slice parts[2] = {score_slice(shader->kernel, it, number, 0), score_slice(shader->kernel, it, number, 1)};
    te_vk_visit visit = visit_scores(shader->kernel, it);
    te_vk_declare_array(shader, &visit, score);
    te_vk_line(shader, "[[unroll]] for (int point = 0; point < %d; point++) x%d[point] = 0.0f;",
               it->own_rows * OWN_KEYS, score);
    if (it->resident)
        te_vk_line(shader, "{");
    else
        te_vk_line(shader, "for (index first_inner = 0; first_inner < n%d; first_inner += %d) {",
                   shader->kernel->instrs[score].op, it->depth);
    for (int side = first_side; side < 2; side++) fetch(shader, it, &parts[side]);
    te_vk_line(shader, "barrier();");
    for (int side = first_side; side < 2; side++) stash(shader, it, &parts[side]);
    te_vk_line(shader, "barrier();");
    multiply_scores(shader, it, score, parts);
    te_vk_close(shader);
}

// Two flags take turns, so that one barrier a tile is enough.
static void skip_if_gated(te_vk_shader *shader, const layout *it) {
    int condition = shader->kernel->instrs[it->gate].arg[0];
    te_vk_visit visit = visit_scores(shader->kernel, it);
    te_vk_line(shader, "bool open = false;");
    for (int whole = 0; whole < 2; whole++) { // one point often settles it
        visit.items = whole ? it->own_rows * OWN_KEYS : 1;
        te_vk_line(shader, "if (!open) {");
        te_vk_want(shader, condition);
        te_vk_enter(shader, &visit, -1);
        te_vk_line(shader, "open = or_b32(open, and_b32(live, v%d));", condition);
        te_vk_leave(shader, &visit);
        te_vk_close(shader);
    }
    te_vk_line(shader, "const uint turn = uint(first_key / TILE) + 1;");
    te_vk_line(shader, "if (open) opened[turn & 1] = turn;");
    te_vk_line(shader, "barrier();");
    te_vk_line(shader, "if (opened[turn & 1] != turn) continue;");
}

// Leaves exp(argument - the largest so far) as the SOFTMAX, and rescales what has been summed.
static void step_softmax(te_vk_shader *shader, const layout *it) {
    int argument = shader->kernel->instrs[it->softmax].arg[0];
    te_vk_visit visit = visit_scores(shader->kernel, it);
    te_vk_declare_array(shader, &visit, it->softmax);
    te_vk_want(shader, argument);
    te_vk_enter(shader, &visit, -1);
    te_vk_line(shader, "x%d[point] = inside0 ? v%d : lowest_f32();", it->softmax, argument);
    te_vk_leave(shader, &visit);
    te_vk_line(shader, "#define logit(k) x%d[r * OWN_KEYS + (k)]", it->softmax);
    te_vk_unrolled(shader, "r", it->own_rows);
    te_vk_line(shader, "f32 most = largest[r];");
    te_vk_line(shader, "[[unroll]] for (int k = 0; k < OWN_KEYS; k++) most = max(most, logit(k));");
    te_vk_line(shader,
               "[[unroll]] for (int bit = 1; bit < ACROSS; bit *= 2) most = max(most, swap_f32(most, bit * ZIGZAG));");
    te_vk_line(shader, "let f32 shift = most == lowest_f32() ? 0.0f : most, drop = largest[r] - shift;");
    te_vk_line(shader, "const f32 factor = weight_of(drop);");
    te_vk_line(shader, "largest[r] = most;");
    te_vk_line(shader, "[[unroll]] for (int c = 0; c < OWN_PACKS; c++) sums[0][r][c] *= factor;");
    te_vk_line(shader, "f32 block = 0.0f;");
    te_vk_unrolled(shader, "k", OWN_KEYS);
    te_vk_line(shader, "let f32 lowered = logit(k) - shift;");
    te_vk_line(shader, "logit(k) = weight_of(lowered);");
    te_vk_line(shader, "block += logit(k);");
    te_vk_close(shader);
    te_vk_line(shader, "total[r] = fma(total[r], factor, block);");
    te_vk_close(shader);
}

static void compute_weights(te_vk_shader *shader, const layout *it) {
    const te_instr *instrs = shader->kernel->instrs;
    te_vk_visit visit = visit_scores(shader->kernel, it);
    if (it->softmax >= 0) step_softmax(shader, it);
    for (int d = 0; d < it->dot_count; d++) te_vk_want(shader, instrs[it->dots[d]].arg[0]);
    te_vk_enter(shader, &visit, -1);
    for (int d = 0; d < it->dot_count; d++)
        te_vk_line(shader, "weights[%d][point / 4][point %% 4] = inside0 ? v%d : 0.0f;", d, instrs[it->dots[d]].arg[0]);
    te_vk_leave(shader, &visit);
}

// Sums

static void stash_weights(te_vk_shader *shader, const layout *it, int dot) {
    te_vk_unrolled(shader, "pack", it->own_rows * OWN_KEYS / 4);
    te_vk_line(shader, "staged[%d + own_row(pack / %d) * %d + pack %% %d * ACROSS + x] = weights[%d][pack];",
               it->middle, OWN_KEYS / 4, WEIGHTS_STRIDE, OWN_KEYS / 4, dot);
    te_vk_close(shader);
}

// Of the slice of keys that ends at `end`.
static void multiply_weights(te_vk_shader *shader, const layout *it, int dot, const char *end) {
    open_packs(shader, it->keys / 4 / it->layers);
    te_vk_line(shader, "const int keys = pack * LAYERS + layer;");
    te_vk_line(shader, "vec4 a[OWN_ROWS];");
    te_vk_line(shader,
               "[[unroll]] for (int r = 0; r < OWN_ROWS; r++) a[r] = staged[%d + own_row(r) * %d + keys + (%s >> 2)];",
               it->middle - it->keys / 4, WEIGHTS_STRIDE, end);
    te_vk_unrolled(shader, "lane", 4);
    te_vk_unrolled(shader, "c", it->own_packs);
    te_vk_line(shader, "const vec4 b = staged[%d + (lane * %d + keys) * %d + own_pack(c)];", it->right, it->keys / 4,
               it->right_stride);
    te_vk_unrolled(shader, "r", it->own_rows);
    te_vk_line(shader, "sums[%d][r][c] = fma(vec4(a[r][lane]), b, sums[%d][r][c]);", dot, dot);
    close_blocks(shader, 5);
}

static slice right_slice(const te_kernel *kernel, const layout *it, int dot, const char *first_key) {
    return (slice){kernel->instrs[it->dots[dot]].arg[1],
                   it->keys,
                   it->columns,
                   kernel->loops[TE_LOOP_REDUCED],
                   kernel->loops[TE_LOOP_COLUMN],
                   first_key,
                   "first_column",
                   it->right,
                   it->right_stride,
                   .of_keys = true,
                   .zeroed_lines = true,
                   .array_set = 1};
}

// Multiplies all slices of a DOT but the last, which it leaves staged.
static void walk_slices(te_vk_shader *shader, const layout *it, int dot) {
    slice part = right_slice(shader->kernel, it, dot, "first_key + next");
    te_vk_line(shader, "[[dont_unroll]] for (int next = %d; next < TILE; next += %d) {", it->keys, it->keys);
    fetch(shader, it, &part);
    multiply_weights(shader, it, dot, "next");
    te_vk_line(shader, "barrier();");
    stash(shader, it, &part);
    te_vk_line(shader, "barrier();");
    te_vk_close(shader);
}

// Each slice of a right operand is fetched before the work that precedes its use.
static void add_tile(te_vk_shader *shader, const layout *it) {
    te_vk_line(shader, "vec4 weights[%d][%d];", it->dot_count, it->own_rows * OWN_KEYS / 4);
    for (int dot = 0; dot < it->dot_count; dot++) {
        slice part = right_slice(shader->kernel, it, dot, "first_key");
        te_vk_line(shader, "{");
        fetch(shader, it, &part);
        if (dot == 0)
            compute_weights(shader, it);
        else
            multiply_weights(shader, it, dot - 1, "TILE");
        te_vk_line(shader, "barrier();");
        stash_weights(shader, it, dot);
        stash(shader, it, &part);
        te_vk_close(shader);
        te_vk_line(shader, "barrier();");
        if (it->keys < TILE) walk_slices(shader, it, dot);
    }
    multiply_weights(shader, it, it->dot_count - 1, "TILE");
}

// Stores

// `max` may have dropped a NaN, but the total has not.
static void finish_softmax(te_vk_shader *shader, const layout *it) {
    te_vk_unrolled(shader, "r", it->own_rows);
    te_vk_line(shader,
               "[[unroll]] for (int bit = 1; bit < ACROSS; bit *= 2) total[r] += swap_f32(total[r], bit * ZIGZAG);");
    te_vk_line(shader, "if (isnan_f32(total[r]) && largest[r] != highest_f32()) largest[r] = nan_f32();");
    te_vk_line(shader, "if (largest[r] == lowest_f32()) total[r] = nan_f32();");
    te_vk_close(shader);
}

static void declare_statistics(te_vk_shader *shader, const layout *it, const te_vk_visit *visit) {
    int points = visit->items * visit->lanes;
    for (int i = 0; i < shader->kernel->instr_count; i++) {
        const te_instr *instr = &shader->kernel->instrs[i];
        if (instr->kind != TE_INSTR_STATISTIC) continue;
        te_vk_declare_array(shader, visit, i);
        te_vk_line(shader, "[[unroll]] for (int point = 0; point < %d; point++) x%d[point] = %s[point / %d];", points,
                   i, instr->op == TE_OP_MAXIMUM ? "largest" : "total", points / it->own_rows);
    }
}

// Wants the stores that are computed from a STATISTIC and no DOT, or the others. Tells whether there are any.
static bool want_stores(te_vk_shader *shader, bool per_row) {
    const te_kernel *kernel = shader->kernel;
    bool any = false;
    for (int store = 0; store < kernel->instr_count; store++) {
        if (kernel->instrs[store].kind != TE_INSTR_STORE) continue;
        for (int i = 0; i < kernel->instr_count; i++) shader->needed[i] = i == store;
        te_kernel_mark_cone(kernel, NULL, shader->needed);
        bool of_tile = kernel->accesses[kernel->instrs[store].slot].moves & kernel->loops[TE_LOOP_COLUMN];
        for (int i = 0; i < store; i++) of_tile |= shader->needed[i] && kernel->instrs[i].kind == TE_INSTR_DOT;
        if (of_tile == per_row) continue;
        te_vk_want(shader, store);
        any = true;
    }
    return any;
}

static void store_rows(te_vk_shader *shader, const layout *it) {
    te_vk_visit visit = {it->own_rows, 1,
                         .spans = {{shader->kernel->loops[TE_LOOP_ROW], "first_row + own_row(item)", NULL}}};
    if (!want_stores(shader, true)) return;
    te_vk_line(shader, "if (x == 0 && first_column == 0) {");
    declare_statistics(shader, it, &visit);
    te_vk_enter(shader, &visit, -1);
    te_vk_leave(shader, &visit);
    te_vk_close(shader);
}

static void store_sums(te_vk_shader *shader, const layout *it) {
    const te_kernel *kernel = shader->kernel;
    int own_columns = 4 * it->own_packs;
    te_vk_phrase column =
        te_vk_say("first_column + own_pack(item * %d / 4 %% OWN_PACKS) * 4 + item * %d %% 4", it->lanes, it->lanes);
    te_vk_phrase row = te_vk_say("first_row + own_row(item / %d)", own_columns / it->lanes);
    te_vk_visit visit = {it->own_rows * own_columns / it->lanes, it->lanes, .aligned = true};
    visit.spans[0] = (te_vk_span){kernel->loops[TE_LOOP_COLUMN], column.text, NULL};
    visit.spans[1] = (te_vk_span){kernel->loops[TE_LOOP_ROW], row.text, NULL};
    for (int d = 0; d < it->dot_count; d++) {
        te_vk_declare_array(shader, &visit, it->dots[d]);
        te_vk_unrolled(shader, "point", it->own_rows * own_columns);
        te_vk_line(shader, "f32 sum = sums[%d][point / %d][point / 4 %% OWN_PACKS][point %% 4];", d, own_columns);
        te_vk_line(
            shader,
            "[[unroll]] for (int bit = ACROSS / LAYERS; bit < ACROSS; bit *= 2) sum += swap_f32(sum, bit * ZIGZAG);");
        if (it->softmax >= 0) te_vk_line(shader, "sum = div_f32(sum, total[point / %d]);", own_columns);
        te_vk_line(shader, "x%d[point] = sum;", it->dots[d]);
        te_vk_close(shader);
    }
    te_vk_line(shader, "if (layer > 0) return;");
    declare_statistics(shader, it, &visit);
    (void)want_stores(shader, false);
    te_vk_prefetch(shader, &visit);
    (void)want_stores(shader, false);
    te_vk_enter(shader, &visit, -1);
    te_vk_leave(shader, &visit);
}

static void declare_tile(te_vk_shader *shader, const layout *it) {
    te_vk_line(shader, "const int TILE = %d, ACROSS = %d, OWN_ROWS = %d, OWN_KEYS = %d;", TILE, ACROSS, it->own_rows,
               OWN_KEYS);
    te_vk_line(shader, "const int COLUMNS = %d, OWN_PACKS = %d, LAYERS = %d;", it->columns, it->own_packs, it->layers);
    te_vk_line(shader, "const int DOWN = %d, ROWS = DOWN * OWN_ROWS;", DOWN);
    te_vk_line(shader, "const int ZIGZAG = %d;", shader->form.limits->subgroup_size >= 2 * ACROSS ? 2 : 1);
    te_vk_line(shader, "#define own_row(r) (y + (r) * DOWN)");
    te_vk_line(shader, "#define own_key(k) (((k) / 4 * ACROSS + x) * 4 + (k) %% 4)");
    te_vk_line(shader, "#define own_pack(c) ((c) * (ACROSS / LAYERS) + (x & (ACROSS / LAYERS - 1)))");
    te_vk_line(shader, "shared vec4 staged[%d];\nshared uint opened[2];\n", it->end);
}

// Under a causal mask, the rows with the most work go first: the last queries, or for two DOTs the first keys.
static void find_tile(te_vk_shader *shader, const layout *it) {
    const te_kernel *kernel = shader->kernel;
    te_vk_line(shader, "const index tile_columns = pieces(%s, COLUMNS), tiles_across = %s * tile_columns;",
               te_vk_count(kernel->loops[TE_LOOP_COLUMN]).text, te_vk_count(kernel->loops[TE_LOOP_PARALLEL]).text);
    te_vk_line(shader, "const index first_column = modulo(group, tile_columns) * COLUMNS;");
    te_vk_phrase from_last = te_vk_say("pieces(%s, ROWS) - 1 - ", te_vk_count(kernel->loops[TE_LOOP_ROW]).text);
    te_vk_line(shader, "const index first_row = (%sover(group, tiles_across)) * ROWS;",
               it->dot_count > 1 ? "" : from_last.text);
    te_vk_locate(shader, kernel->loops[TE_LOOP_PARALLEL], "over(modulo(group, tiles_across), tile_columns)");
    te_vk_line(shader, "const int x = int(uint(thread) / ZIGZAG %% ACROSS);");
    te_vk_line(shader,
               "const int y = ZIGZAG == 1 ? thread >> 3 : (thread >> 4 & 3) + (thread & 1) * 4 + (thread >> 6) * 8;");
    te_vk_line(shader, "const int layer = int(uint(x) / (ACROSS / LAYERS));");
}

static void start_sums(te_vk_shader *shader, const layout *it) {
    te_vk_line(shader, "vec4 sums[%d][OWN_ROWS][OWN_PACKS];", it->dot_count);
    te_vk_line(shader, "f32 largest[OWN_ROWS], total[OWN_ROWS];");
    te_vk_unrolled(shader, "r", it->own_rows);
    te_vk_line(shader, "largest[r] = lowest_f32(), total[r] = 0.0f;");
    for (int d = 0; d < it->dot_count; d++)
        te_vk_line(shader, "[[unroll]] for (int c = 0; c < OWN_PACKS; c++) sums[%d][r][c] = vec4(0);", d);
    te_vk_close(shader);
    for (int number = 0; it->resident && number < it->score_count; number++) {
        slice part = score_slice(shader->kernel, it, number, 0);
        te_vk_line(shader, "{");
        fetch(shader, it, &part);
        stash(shader, it, &part);
        te_vk_close(shader);
    }
    if (it->gate < 0) return;
    te_vk_line(shader, "if (thread < 2) opened[thread] = 0;");
    te_vk_line(shader, "barrier();");
}

static void emit(te_vk_shader *shader) {
    layout it = layout_of(&shader->form);
    declare_tile(shader, &it);
    te_vk_begin_main(shader, GROUP);
    find_tile(shader, &it);
    start_sums(shader, &it);
    te_vk_line(shader, "{");
    share_values(shader, &it, TE_LOOP_ROW);
    te_vk_line(shader, "for (index first_key = 0; first_key < %s; first_key += TILE) {",
               te_vk_count(shader->kernel->loops[TE_LOOP_REDUCED]).text);
    share_values(shader, &it, TE_LOOP_REDUCED);
    if (it.gate >= 0) skip_if_gated(shader, &it);
    for (int number = 0; number < it.score_count; number++) contract_score(shader, &it, number);
    add_tile(shader, &it);
    close_blocks(shader, 2);
    if (it.softmax >= 0) finish_softmax(shader, &it);
    store_rows(shader, &it);
    store_sums(shader, &it);
}

const te_vk_skeleton te_vk_fold = {
    .uses_subgroups = true, .choose = choose, .name = name, .schedule = schedule, .emit = emit};
