// Multiplies a fold's tiles on tensor cores. Each subgroup has SIDE rows, and keeps the scores' left operands and the
// sums as cooperative matrices. How those lie among invocations is unknown, so scores and weights pass through a
// *strip* of shared memory that belongs to the subgroup. The operands of a tile take turns in a region that all share.
#include "backend_vk/fold.h"
#include "backend_vk/matrices.h"

// Strides and places in shared memory count vectors. The spare ones start lines in different banks.
enum { TILE = TE_FOLD_TILE, STRIP_STRIDE = TILE / 4 + 2, WEIGHTS_STRIDE = TILE / 8 + 1 };

// TILE lines of an operand.
typedef struct {
    te_vk_runs runs;
    te_vk_visit visit;
    te_phrase line, element, positions[TE_VK_SPANS];
    int per_line; // runs
} slice;

static te_dtype type_of(const te_kernel *kernel, const te_vk_fold_shape *shape) {
    return (te_dtype)kernel->instrs[shape->dots[0]].slot;
}

static te_vk_matrix_shape matrix_of(const te_vk_form *form, const te_vk_fold_shape *shape) {
    return form->limits->matrices[type_of(form->kernel, shape)];
}

static void fit(const te_vk_form *form, te_vk_fold_shape *shape) {
    shape->rows = TILE;
    shape->group_size = TILE / matrix_of(form, shape).side * form->limits->subgroup_size;
    shape->own_rows = TILE * TE_FOLD_ACROSS / shape->group_size;
    shape->own_packs = shape->columns / 4 / TE_FOLD_ACROSS;
    shape->layers = 1;
}

static int64_t count_iterations(const te_vk_form *, const te_vk_fold_shape *, [[maybe_unused]] int64_t width) {
    return 1;
}

static int operand_stride(int width) { return width / 8 + 1; }

int te_vk_widest_matrix_fold(const te_vk_limits *limits) {
    int vectors = TILE * (operand_stride(TE_FOLD_WIDEST) + STRIP_STRIDE) + TILE / 4 + 1; // the last is for the gate
    return 16 * vectors <= limits->shared_bytes ? TE_FOLD_WIDEST : TE_FOLD_WIDEST / 2;
}

static void declare(te_vk_shader *shader, const te_vk_fold_shape *shape) {
    shader->keeps_loops = shader->form.limits->compiles_slowly;
    te_vk_declare_matrices(shader, type_of(shader->kernel, shape));
    te_vk_line(shader, "const int ZIGZAG = 1, WIDTH = %d, STRIDE = %d, STRIP_STRIDE = %d, WEIGHTS_STRIDE = %d;",
               shape->width, operand_stride(shape->width), STRIP_STRIDE, WEIGHTS_STRIDE);
    te_vk_line(shader, "#define strip_row(r) (y + (r) * (SUBGROUP / ACROSS))");
    te_vk_line(shader, "#define own_row(r) (strip_top + strip_row(r))");
    te_vk_line(shader, "#define own_key(k) (x * OWN_KEYS + (k))");
    te_vk_line(shader, "#define rescale(r, factor) if (x == 0) factors[own_row(r) >> 2][own_row(r) & 3] = factor");
    te_vk_line(shader, "#define BY_ROWS gl_CooperativeMatrixLayoutRowMajor");
    te_vk_line(shader, "#define BY_COLUMNS gl_CooperativeMatrixLayoutColumnMajor");
    te_vk_line(shader, "shared uvec4 staged[%d * STRIDE], strips[%d * STRIP_STRIDE];", TILE, TILE);
    te_vk_line(shader, "shared vec4 factors[%d];", TILE / 4);
}

// Staging

static void describe_slice(const te_vk_shader *shader, const te_vk_fold_shape *shape, te_vk_fold_operand operand,
                           const char *name, slice *out) {
    const te_kernel *kernel = shader->kernel;
    bool is_summed = operand.element_loops == kernel->loops[TE_LOOP_COLUMN];
    te_dtype type = type_of(kernel, shape);
    bool copied =
        shape->lanes > 1 && te_vk_can_copy_runs(kernel, operand.instr, type, te_last_bit(operand.element_loops));
    int run = te_vk_run_length(type), lanes = copied ? run : shape->lanes, per_run = run / lanes;
    out->per_line = (is_summed ? shape->columns : shape->width) / run;
    out->line = te_say("(thread >> %d) + item / %d * %d", te_first_bit((unsigned)out->per_line), per_run,
                       shape->group_size / out->per_line);
    out->element = te_say("(thread & %d) * RUN + item %% %d * %d", out->per_line - 1, per_run, lanes);
    out->positions[0] = te_say("%s%s", is_summed ? "first_column + " : "", out->element.text);
    out->positions[1] =
        te_say("first_%s + %s", operand.line_loops == kernel->loops[TE_LOOP_ROW] ? "row" : "key", out->line.text);
    out->visit = (te_vk_visit){TILE * out->per_line / shape->group_size * per_run, copied ? 1 : lanes, .aligned = true,
                               .unguarded = true, .array_set = 1 + is_summed};
    out->visit.spans[0] = (te_vk_span){operand.element_loops, .position = out->positions[0].text};
    out->visit.spans[1] = (te_vk_span){operand.line_loops, .position = out->positions[1].text};
    out->runs = (te_vk_runs){name, operand.instr, type, copied, .zeroed_span = is_summed, &out->visit};
}

// Waits until all have finished with the last operand, and puts this one in its place. Its `line` goes to `shelf`.
static void stash(te_vk_shader *shader, const te_vk_fold_shape *shape, const slice *part, const char *shelf) {
    int lines = shape->group_size / part->per_line;
    te_vk_finish_runs(shader, &part->runs);
    te_vk_line(shader, "barrier();");
    te_vk_unrolled(shader, "run", TILE / lines);
    te_vk_line(shader, "const int line = (thread >> %d) + run * %d;", te_first_bit((unsigned)part->per_line), lines);
    te_vk_line(shader, "staged[(%s) * STRIDE + (thread & %d)] = %s_runs[run];", shelf, part->per_line - 1,
               part->runs.name);
    te_vk_close(shader);
}

static void stage_score_operand(te_vk_shader *shader, const te_vk_fold_shape *shape, int number, int side) {
    slice part;
    describe_slice(shader, shape, te_vk_score_operand(shader->kernel, shape->scores[number], side), "scored", &part);
    te_vk_line(shader, "{");
    te_vk_fetch_runs(shader, &part.runs);
    // Keys are shuffled so that an invocation, reading vectors 8 apart from the strip, gets neighbouring keys.
    stash(shader, shape, &part, side == 0 ? "line" : "(line & 4) * 8 + (line >> 3) * 4 + (line & 3)");
    te_vk_close(shader);
    te_vk_line(shader, "barrier();");
}

static void start(te_vk_shader *shader, const te_vk_fold_shape *shape) {
    te_vk_line(shader, "const int x = thread & (ACROSS - 1), y = int(gl_SubgroupInvocationID / ACROSS);");
    te_vk_line(shader, "const int strip_top = int(gl_SubgroupID) * SIDE, strip = strip_top * STRIP_STRIDE;");
    te_vk_line(shader, "Block blocks[%d][COLUMNS / SIDE];", shape->dot_count);
    for (int dot = 0; dot < shape->dot_count; dot++)
        te_vk_line(shader, "[[unroll]] for (int c = 0; c < COLUMNS / SIDE; c++) blocks[%d][c] = Block(0);", dot);
    for (int number = 0; number < shape->score_count; number++) {
        stage_score_operand(shader, shape, number, 0);
        te_vk_line(shader, "Left scored%d[WIDTH / STEP];", number);
        te_vk_line(shader, "[[unroll]] for (int k = 0; k < WIDTH / STEP; k++)");
        te_vk_line(shader,
                   "    coopMatLoad(scored%d[k], staged, strip_top * STRIDE + k * STEP / RUN, STRIDE, BY_ROWS);",
                   number);
    }
}

// Products

static void contract_score(te_vk_shader *shader, const te_vk_fold_shape *shape, int number) {
    te_vk_matrix_shape matrix = matrix_of(&shader->form, shape);
    te_vk_unrolled(shader, "c", TILE / matrix.side);
    te_vk_line(shader, "Block scores = Block(0);");
    te_vk_unrolled(shader, "k", shape->width / matrix.depth);
    te_vk_line(shader, "Right keys;");
    te_vk_line(shader, "coopMatLoad(keys, staged, c * SIDE * STRIDE + k * STEP / RUN, STRIDE, BY_COLUMNS);");
    te_vk_line(shader, "scores = coopMatMulAdd(scored%d[k], keys, scores);", number);
    te_vk_close(shader);
    te_vk_line(shader, "coopMatStore(scores, strips, strip + c * SIDE / 4, STRIP_STRIDE, BY_ROWS);");
    te_vk_close(shader);
    te_vk_line(shader, "subgroupBarrier();");
    te_vk_unrolled(shader, "pack", shape->own_rows * 2);
    te_vk_line(shader,
               "const uvec4 bits = strips[strip + strip_row(pack / 2) * STRIP_STRIDE + pack %% 2 * ACROSS + x];");
    te_vk_line(shader,
               "[[unroll]] for (int lane = 0; lane < 4; lane++) x%d[pack * 4 + lane] = f32_of_bits(bits[lane]);",
               shape->scores[number]);
    te_vk_close(shader);
    te_vk_line(shader, "subgroupBarrier();");
}

// With a stride of 0, every column of the matrix has the rows' factors.
static void rescale_sums(te_vk_shader *shader) {
    te_vk_line(shader, "Block scales;");
    te_vk_line(shader, "coopMatLoad(scales, factors, strip_top / 4, 0, BY_COLUMNS);");
    te_vk_line(shader, "[[unroll]] for (int c = 0; c < COLUMNS / SIDE; c++) blocks[0][c] = blocks[0][c] * scales;");
}

static void multiply_weights(te_vk_shader *shader, const te_vk_fold_shape *shape, int dot) {
    te_vk_matrix_shape matrix = matrix_of(&shader->form, shape);
    te_vk_unrolled(shader, "k", TILE / matrix.depth);
    te_vk_line(shader, "Left left;");
    te_vk_line(shader, "coopMatLoad(left, strips, strip + k * STEP / RUN, WEIGHTS_STRIDE, BY_ROWS);");
    te_vk_unrolled(shader, "c", shape->columns / matrix.side);
    te_vk_line(shader, "Right right;");
    te_vk_line(shader, "coopMatLoad(right, staged, k * STEP * STRIDE + c * SIDE / RUN, STRIDE, BY_ROWS);");
    te_vk_line(shader, "blocks[%d][c] = coopMatMulAdd(left, right, blocks[%d][c]);", dot, dot);
    te_vk_close_blocks(shader, 2);
    te_vk_line(shader, "subgroupBarrier();");
}

// The first DOT's right operand is fetched before the scores, and staged before the weights, which need many registers.
static void add_tile(te_vk_shader *shader, const te_vk_fold_shape *shape) {
    te_dtype type = type_of(shader->kernel, shape);
    int weights[TE_FOLD_MOST];
    for (int dot = 0; dot < shape->dot_count; dot++)
        weights[dot] = te_vk_unrounded(shader, shader->kernel->instrs[shape->dots[dot]].arg[0], type);
    te_vk_line(shader, "vec4 weights[%d][OWN_ROWS * 2];", shape->dot_count);
    for (int dot = 0; dot < shape->dot_count; dot++) {
        slice part;
        describe_slice(shader, shape, te_vk_summed_operand(shader->kernel, shape->dots[dot]), "summed", &part);
        te_vk_line(shader, "{");
        te_vk_fetch_runs(shader, &part.runs);
        for (int number = 0; dot == 0 && number < shape->score_count; number++) {
            stage_score_operand(shader, shape, number, 1);
            contract_score(shader, shape, number);
        }
        stash(shader, shape, &part, "line");
        if (dot == 0) te_vk_compute_weights(shader, shape, weights);
        te_vk_unrolled(shader, "r", shape->own_rows);
        te_vk_line(shader, "strips[strip + strip_row(r) * WEIGHTS_STRIDE + x] = %s;",
                   te_vk_run_of(shader, type, te_say("weights[%d]", dot).text, "r").text);
        te_vk_close(shader);
        te_vk_line(shader, "barrier();");
        if (shape->softmax >= 0) rescale_sums(shader);
        multiply_weights(shader, shape, dot);
        te_vk_close(shader);
    }
}

// Hands the sums to the invocations, as many columns at a time as a strip has.
static void finish(te_vk_shader *shader, const te_vk_fold_shape *shape) {
    int columns = (int)te_min64(shape->columns, TILE), blocks = columns / matrix_of(&shader->form, shape).side;
    int packs = columns / 4 / TE_FOLD_ACROSS;
    te_vk_unrolled(shader, "d", shape->dot_count);
    te_vk_unrolled(shader, "part", shape->columns / columns);
    te_vk_unrolled(shader, "c", blocks);
    te_vk_line(shader, "coopMatStore(blocks[d][part * %d + c], strips, strip + c * SIDE / 4, STRIP_STRIDE, BY_ROWS);",
               blocks);
    te_vk_close(shader);
    te_vk_line(shader, "subgroupBarrier();");
    te_vk_unrolled(shader, "r", shape->own_rows);
    te_vk_unrolled(shader, "c", packs);
    te_vk_line(
        shader,
        "sums[d][r][part * %d + c] = uintBitsToFloat(strips[strip + strip_row(r) * STRIP_STRIDE + own_pack(c)]);",
        packs);
    te_vk_close_blocks(shader, 2);
    te_vk_line(shader, "subgroupBarrier();");
    te_vk_close_blocks(shader, 2);
}

const te_vk_fold_method te_vk_matrix_fold = {fit, count_iterations, declare, start, add_tile, finish};
