// Multiplies a fold's tiles with ordinary arithmetic. The scores stay in registers, and the weights pass through shared
// memory. Where subgroups allow, two eights of invocations interleave in a zigzag, as in contract_plain.c.
//
// Shared memory holds the scores' left operands for good if there is room; then a region for their other slices and, in
// turn, the weights; then one for a slice of a DOT's right operand.
#include "backend_vk/fold.h"

enum {
    TILE = TE_FOLD_TILE,
    ACROSS = TE_FOLD_ACROSS,
    OWN_KEYS = TE_FOLD_OWN_KEYS,
    GROUP = 128,
    DOWN = GROUP / ACROSS,
    STREAMED_DEPTH = 32, // of a score's slices, if both operands need room
    UNROLLED_PACKS = 4,
    WEIGHTS_STRIDE = TILE / 4 + 1,
    RIGHT_ELEMENTS = 2048
};

// Strides and places in shared memory count packs.
typedef struct {
    te_vk_fold_shape shape;
    int depth, score_stride; // of a score's slice
    bool resident;           // the scores' left operands are staged once
    int keys, right_stride;  // of a slice of a DOT's right operand
    int middle, right, end;  // where the regions begin and end
} layout;

// A slice of an operand: `lines` of `length` elements.
typedef struct {
    te_vk_fold_operand of;
    int lines, length;
    const char *first_line, *first_element;
    int start, stride;
    bool of_keys;      // its lines are shuffled, so that neighbouring invocations read different banks
    bool zeroed_lines; // what lies outside must be 0 along the lines, rather than along the elements
    int array_set;
} slice;

static void fit(const te_vk_form *form, te_vk_fold_shape *shape) {
    shape->group_size = GROUP;
    shape->own_rows = form->limits->compiles_slowly ? 1 : TILE / DOWN;
    shape->rows = DOWN * shape->own_rows;
    shape->own_packs = (int)te_max64(2, shape->columns / 4 / ACROSS);
    shape->layers = ACROSS * shape->own_packs * 4 / shape->columns;
}

static layout layout_of(const te_vk_form *form, const te_vk_fold_shape *shape) {
    int width = shape->width;
    layout it = {*shape, .keys = TILE};
    it.right_stride = shape->columns / 4 + (shape->layers > 1 ? ACROSS / shape->layers : 0);
    while (it.keys * it.right_stride * 4 > RIGHT_ELEMENTS) it.keys /= 2;

    int resident = shape->score_count * TILE * (width / 4 + 1), shared = TILE * (STREAMED_DEPTH / 4 + 1) * 2;
    int others = shared + it.keys * it.right_stride + 1;
    it.resident = width < TE_FOLD_WIDEST && 16 * (resident + others) <= form->limits->shared_bytes;
    it.depth = it.resident ? width : (int)te_min64(width, STREAMED_DEPTH);
    it.score_stride = it.depth / 4 + 1;
    it.middle = it.resident ? resident : 0;
    it.right = it.middle + shared;
    it.end = it.right + it.keys * it.right_stride;
    return it;
}

// Each loop runs a pack an iteration, and may make one more to leave.
static int64_t count_iterations(const te_vk_form *form, const te_vk_fold_shape *shape, int64_t width) {
    layout it = layout_of(form, shape);
    int64_t per_score = te_divide_up(width, it.depth) * (it.depth / 4 + 2) + 1;
    int64_t per_dot = TILE / 4 / shape->layers + 3 * TILE / it.keys;
    return 1 + shape->score_count * per_score + shape->dot_count * per_dot;
}

// Staging

typedef struct {
    te_phrase line, element, line_position, element_position;
    te_vk_visit visit;
} slice_visit;

static void visit_slice(const layout *it, const slice *part, slice_visit *out) {
    int per_line = part->length / it->shape.lanes;
    out->line = te_say("(thread >> %d) + item * %d", te_first_bit((unsigned)per_line), GROUP / per_line);
    out->element = te_say("(thread & %d) * %d", per_line - 1, it->shape.lanes);
    out->line_position = te_say("%s + %s", part->first_line, out->line.text);
    out->element_position = te_say("%s + %s", part->first_element, out->element.text);
    out->visit = (te_vk_visit){part->lines * per_line / GROUP, it->shape.lanes, .aligned = true, .unguarded = true,
                               .array_set = part->array_set};
    out->visit.spans[0] = (te_vk_span){part->of.element_loops, .position = out->element_position.text};
    out->visit.spans[1] = (te_vk_span){part->of.line_loops, .position = out->line_position.text};
}

static void fetch(te_vk_shader *shader, const layout *it, const slice *part) {
    slice_visit at;
    visit_slice(it, part, &at);
    te_vk_want(shader, part->of.instr);
    te_vk_prefetch(shader, &at.visit);
}

static void stash(te_vk_shader *shader, const layout *it, const slice *part) {
    slice_visit at;
    visit_slice(it, part, &at);
    te_vk_line(shader, "{");
    te_vk_line(shader, "vec4 four;");
    te_vk_want(shader, part->of.instr);
    te_vk_enter(shader, &at.visit, -1);
    te_vk_line(shader, "const int line = %s, offset = %s;", at.line.text, at.element.text);
    te_vk_line(shader, "const int at = %d + (%s) * %d + (offset >> 2);", part->start,
               part->of_keys ? te_say("(line & 3) * %d + (line >> 2)", part->lines / 4).text : "line", part->stride);
    te_vk_line(shader, "%s = inside%d ? v%d : 0.0f;", it->shape.lanes > 1 ? "four[lane]" : "staged[at][offset & 3]",
               part->zeroed_lines, part->of.instr);
    if (it->shape.lanes > 1) te_vk_line(shader, "if (lane == 3) staged[at] = four;");
    te_vk_leave(shader, &at.visit);
    te_vk_close(shader);
}

static slice score_slice(const te_kernel *kernel, const layout *it, int number, int side) {
    int size = TILE * it->score_stride, left = it->resident ? number * size : it->middle + size;
    int rows = (int)te_max64(DOWN * it->shape.own_rows, GROUP * it->shape.lanes / it->depth); // at least one item
    return (slice){te_vk_score_operand(kernel, it->shape.scores[number], side),
                   side == 0 ? rows : TILE,
                   it->depth,
                   side == 0 ? "first_row" : "first_key",
                   it->resident ? "0" : "first_inner",
                   side == 0 ? left : it->middle,
                   it->score_stride,
                   .of_keys = side == 1,
                   .array_set = 1 + side};
}

// The narrowest folds end after little work, and gain more from short code and few registers than from unrolling.
static int packs_at_once(const te_vk_limits *limits, const te_vk_fold_shape *shape) {
    if (limits->compiles_slowly) return 1;
    return shape->width > TE_FOLD_NARROWEST ? UNROLLED_PACKS : shape->score_count > 1 ? 1 : 2;
}

// Opens loops over `count` packs, `pack`, of which a few at a time are unrolled.
static void open_packs(te_vk_shader *shader, const layout *it, int count) {
    int unrolled = (int)te_min64(count, packs_at_once(shader->form.limits, &it->shape));
    te_vk_line(shader, "[[%s]] for (int first_pack = 0; first_pack < %d; first_pack += %d) {",
               count > unrolled ? "dont_unroll" : "unroll", count, unrolled);
    te_vk_unrolled(shader, "next_pack", unrolled);
    te_vk_line(shader, "const int pack = first_pack + next_pack;");
}

// Scores

static void multiply_scores(te_vk_shader *shader, const layout *it, int score, const slice parts[2]) {
    open_packs(shader, it, it->depth / 4);
    te_vk_line(shader, "vec4 a[OWN_ROWS];");
    te_vk_line(shader, "[[unroll]] for (int r = 0; r < OWN_ROWS; r++) a[r] = staged[%d + own_row(r) * %d + pack];",
               parts[0].start, it->score_stride);
    te_vk_unrolled(shader, "k", OWN_KEYS);
    te_vk_line(shader, "const vec4 b = staged[%d + (k %% 4 * %d + k / 4 * ACROSS + x) * %d + pack];", parts[1].start,
               TILE / 4, it->score_stride);
    te_vk_unrolled(shader, "lane", 4);
    te_vk_unrolled(shader, "r", it->shape.own_rows);
    te_vk_line(shader, "x%d[r * OWN_KEYS + k] = fma(a[r][lane], b[lane], x%d[r * OWN_KEYS + k]);", score, score);
    te_vk_close_blocks(shader, 5);
}

static void contract_score(te_vk_shader *shader, const layout *it, int number) {
    int score = it->shape.scores[number], first_side = it->resident ? 1 : 0;
    slice parts[2] = {score_slice(shader->kernel, it, number, 0), score_slice(shader->kernel, it, number, 1)};
    te_vk_line(shader, "[[unroll]] for (int point = 0; point < %d; point++) x%d[point] = 0.0f;",
               it->shape.own_rows * OWN_KEYS, score);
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

// Sums

static void stash_weights(te_vk_shader *shader, const layout *it, int dot) {
    te_vk_unrolled(shader, "pack", it->shape.own_rows * OWN_KEYS / 4);
    te_vk_line(shader, "staged[%d + own_row(pack / %d) * %d + pack %% %d * ACROSS + x] = weights[%d][pack];",
               it->middle, OWN_KEYS / 4, WEIGHTS_STRIDE, OWN_KEYS / 4, dot);
    te_vk_close(shader);
}

// Of the slice of keys that ends at `end`.
static void multiply_weights(te_vk_shader *shader, const layout *it, int dot, const char *end) {
    open_packs(shader, it, it->keys / 4 / it->shape.layers);
    te_vk_line(shader, "const int keys = pack * LAYERS + layer;");
    te_vk_line(shader, "vec4 a[OWN_ROWS];");
    te_vk_line(shader,
               "[[unroll]] for (int r = 0; r < OWN_ROWS; r++) a[r] = staged[%d + own_row(r) * %d + keys + (%s >> 2)];",
               it->middle - it->keys / 4, WEIGHTS_STRIDE, end);
    te_vk_unrolled(shader, "lane", 4);
    te_vk_unrolled(shader, "c", it->shape.own_packs);
    te_vk_line(shader, "const vec4 b = staged[%d + (lane * %d + keys) * %d + own_pack(c)];", it->right, it->keys / 4,
               it->right_stride);
    te_vk_unrolled(shader, "r", it->shape.own_rows);
    te_vk_line(shader, "sums[%d][r][c] = fma(vec4(a[r][lane]), b, sums[%d][r][c]);", dot, dot);
    te_vk_close_blocks(shader, 5);
}

static slice right_slice(const te_kernel *kernel, const layout *it, int dot, const char *first_key) {
    return (slice){te_vk_summed_operand(kernel, it->shape.dots[dot]),
                   it->keys,
                   it->shape.columns,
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
static void add_tile(te_vk_shader *shader, const te_vk_fold_shape *shape) {
    const layout laid = layout_of(&shader->form, shape), *it = &laid;
    for (int number = 0; number < shape->score_count; number++) contract_score(shader, it, number);
    int weights[TE_FOLD_MOST];
    for (int dot = 0; dot < shape->dot_count; dot++) weights[dot] = shader->kernel->instrs[shape->dots[dot]].arg[0];
    te_vk_line(shader, "vec4 weights[%d][%d];", it->shape.dot_count, it->shape.own_rows * OWN_KEYS / 4);
    for (int dot = 0; dot < it->shape.dot_count; dot++) {
        slice part = right_slice(shader->kernel, it, dot, "first_key");
        te_vk_line(shader, "{");
        fetch(shader, it, &part);
        if (dot == 0)
            te_vk_compute_weights(shader, shape, weights);
        else
            multiply_weights(shader, it, dot - 1, "TILE");
        te_vk_line(shader, "barrier();");
        stash_weights(shader, it, dot);
        stash(shader, it, &part);
        te_vk_close(shader);
        te_vk_line(shader, "barrier();");
        if (it->keys < TILE) walk_slices(shader, it, dot);
    }
    multiply_weights(shader, it, it->shape.dot_count - 1, "TILE");
}

static void declare(te_vk_shader *shader, const te_vk_fold_shape *shape) {
    te_vk_line(shader, "const int ZIGZAG = %d;", shader->form.limits->subgroup_size >= 2 * ACROSS ? 2 : 1);
    te_vk_line(shader, "#define own_row(r) (y + (r) * %d)", DOWN);
    te_vk_line(shader, "#define own_key(k) (((k) / 4 * ACROSS + x) * 4 + (k) %% 4)");
    te_vk_line(shader,
               "#define rescale(r, factor) [[unroll]] for (int c = 0; c < OWN_PACKS; c++) sums[0][r][c] *= factor");
    te_vk_line(shader, "shared vec4 staged[%d];", layout_of(&shader->form, shape).end);
}

static void start(te_vk_shader *shader, const te_vk_fold_shape *shape) {
    layout it = layout_of(&shader->form, shape);
    te_vk_line(shader, "const int x = int(uint(thread) / ZIGZAG %% ACROSS);");
    te_vk_line(shader,
               "const int y = ZIGZAG == 1 ? thread >> 3 : (thread >> 4 & 3) + (thread & 1) * 4 + (thread >> 6) * 8;");
    te_vk_unrolled(shader, "r", shape->own_rows);
    for (int d = 0; d < shape->dot_count; d++)
        te_vk_line(shader, "[[unroll]] for (int c = 0; c < OWN_PACKS; c++) sums[%d][r][c] = vec4(0);", d);
    te_vk_close(shader);
    for (int number = 0; it.resident && number < shape->score_count; number++) {
        slice part = score_slice(shader->kernel, &it, number, 0);
        te_vk_line(shader, "{");
        fetch(shader, &it, &part);
        stash(shader, &it, &part);
        te_vk_close(shader);
    }
}

const te_vk_fold_method te_vk_plain_fold = {fit, count_iterations, declare, start, add_tile, nullptr};
