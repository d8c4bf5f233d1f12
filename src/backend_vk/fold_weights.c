// The part of the fold skeleton between its two products: the gate, the streamed softmax, and the DOTs' left operands.
#include "backend_vk/fold.h"

// Past the edge, the last row or key stands in. It is in the same tile, so it cannot open a gate that would be closed.
static te_vk_span clamped(const te_kernel *kernel, te_loop_role role, const char *position) {
    return (te_vk_span){kernel->loops[role], position, .whole = true};
}

te_vk_visit te_vk_visit_scores(const te_kernel *kernel, const te_vk_fold_shape *shape) {
    return (te_vk_visit){shape->own_rows * TE_FOLD_OWN_KEYS, 1, .unguarded = true,
                         .spans = {clamped(kernel, TE_LOOP_REDUCED, "key_at(item % OWN_KEYS)"),
                                   clamped(kernel, TE_LOOP_ROW, "row_at(item / OWN_KEYS)")}};
}

// Gives that value to `element` at each point whose key is past the edge.
static void fill_overhang(te_vk_shader *shader, const te_vk_fold_shape *shape, const char *element, const char *value) {
    te_vk_line(shader, "[[dont_flatten]] if (last_key - first_key < TILE - 1) {");
    te_vk_repeated(shader, "point", shape->own_rows * TE_FOLD_OWN_KEYS);
    te_vk_line(shader, "%s = first_key + own_key(point %% OWN_KEYS) > last_key ? %s : %s;", element, value, element);
    te_vk_close_blocks(shader, 2);
}

void te_vk_start_weights(te_vk_shader *shader, const te_vk_fold_shape *shape) {
    te_vk_line(shader, "const index last_row = %s - 1, last_key = %s - 1;",
               te_vk_count(shader->kernel->loops[TE_LOOP_ROW]).text,
               te_vk_count(shader->kernel->loops[TE_LOOP_REDUCED]).text);
    te_vk_line(shader, "#define row_at(r) min(first_row + own_row(r), last_row)");
    te_vk_line(shader, "#define key_at(k) min(first_key + own_key(k), last_key)");
    te_vk_line(shader, "f32 largest[OWN_ROWS], total[OWN_ROWS];");
    te_vk_line(shader, "[[unroll]] for (int r = 0; r < OWN_ROWS; r++) largest[r] = lowest_f32(), total[r] = 0.0f;");
    if (shape->gate < 0) return;
    te_vk_line(shader, "if (thread < 2) opened[thread] = 0;");
    te_vk_line(shader, "barrier();");
}

static void want_weights(te_vk_shader *shader, const te_vk_fold_shape *shape) {
    const te_instr *instrs = shader->kernel->instrs;
    for (int d = 0; d < shape->dot_count; d++) te_vk_want(shader, instrs[shape->dots[d]].arg[0]);
    if (shape->softmax >= 0) te_vk_want(shader, instrs[shape->softmax].arg[0]);
    if (shape->gate >= 0) te_vk_want(shader, instrs[shape->gate].arg[0]);
}

void te_vk_share_values(te_vk_shader *shader, const te_vk_fold_shape *shape, te_loop_role role) {
    const te_kernel *kernel = shader->kernel;
    bool by_row = role == TE_LOOP_ROW;
    te_vk_visit scores = te_vk_visit_scores(kernel, shape),
                line = {by_row ? shape->own_rows : TE_FOLD_OWN_KEYS, 1, .unguarded = true};
    line.spans[0] = clamped(kernel, role, by_row ? "row_at(item)" : "key_at(item)");
    want_weights(shader, shape);
    te_vk_spread(shader, &line, &scores, kernel->loops[by_row ? TE_LOOP_REDUCED : TE_LOOP_ROW],
                 by_row ? "point / OWN_KEYS" : "point % OWN_KEYS");
}

// Two flags take turns, so that one barrier a tile is enough.
void te_vk_skip_if_gated(te_vk_shader *shader, const te_vk_fold_shape *shape) {
    int condition = shader->kernel->instrs[shape->gate].arg[0];
    te_vk_visit visit = te_vk_visit_scores(shader->kernel, shape);
    te_vk_line(shader, "bool open = false;");
    for (int whole = 0; whole < 2; whole++) { // one point often settles it
        visit.items = whole ? shape->own_rows * TE_FOLD_OWN_KEYS : 1;
        te_vk_line(shader, "if (!open) {");
        te_vk_want(shader, condition);
        te_vk_enter(shader, &visit, -1);
        te_vk_line(shader, "open = or_b32(open, v%d);", condition);
        te_vk_leave(shader, &visit);
        te_vk_close(shader);
    }
    te_vk_line(shader, "const uint turn = uint(over(first_key, TILE)) + 1;");
    te_vk_line(shader, "if (open) opened[turn & 1] = turn;");
    te_vk_line(shader, "barrier();");
    te_vk_line(shader, "if (opened[turn & 1] != turn) continue;");
}

// Leaves exp(argument - the largest so far) as the SOFTMAX, and rescales what has been summed.
static void step_softmax(te_vk_shader *shader, const te_vk_fold_shape *shape) {
    int argument = shader->kernel->instrs[shape->softmax].arg[0];
    te_vk_visit visit = te_vk_visit_scores(shader->kernel, shape);
    te_vk_declare_array(shader, &visit, shape->softmax);
    te_vk_want(shader, argument);
    te_vk_enter(shader, &visit, -1);
    te_vk_line(shader, "x%d[point] = v%d;", shape->softmax, argument);
    te_vk_leave(shader, &visit);
    fill_overhang(shader, shape, te_say("x%d[point]", shape->softmax).text, "lowest_f32()");
    te_vk_line(shader, "#define logit(k) x%d[r * OWN_KEYS + (k)]", shape->softmax);
    te_vk_unrolled(shader, "r", shape->own_rows);
    te_vk_line(shader, "f32 most = largest[r];");
    te_vk_line(shader, "[[unroll]] for (int k = 0; k < OWN_KEYS; k++) most = max(most, logit(k));");
    te_vk_line(shader,
               "[[unroll]] for (int bit = 1; bit < ACROSS; bit *= 2) most = max(most, swap_f32(most, bit * ZIGZAG));");
    te_vk_line(shader, "let f32 shift = most == lowest_f32() ? 0.0f : most, drop = largest[r] - shift;");
    te_vk_line(shader, "const f32 factor = weight_of(drop);");
    te_vk_line(shader, "largest[r] = most;");
    te_vk_line(shader, "rescale(r, factor);");
    te_vk_line(shader, "f32 block = 0.0f;");
    te_vk_unrolled(shader, "k", TE_FOLD_OWN_KEYS);
    te_vk_line(shader, "let f32 lowered = logit(k) - shift;");
    te_vk_line(shader, "logit(k) = %sweight_of(lowered);",
               shader->kernel->instrs[shape->dots[0]].slot == TE_F32 ? "" : "rough_");
    te_vk_line(shader, "block += logit(k);");
    te_vk_close(shader);
    te_vk_line(shader, "total[r] = fma(total[r], factor, block);");
    te_vk_close(shader);
}

void te_vk_compute_weights(te_vk_shader *shader, const te_vk_fold_shape *shape, const int values[]) {
    te_vk_visit visit = te_vk_visit_scores(shader->kernel, shape);
    if (shape->softmax >= 0) step_softmax(shader, shape);
    for (int d = 0; d < shape->dot_count; d++) te_vk_want(shader, values[d]);
    te_vk_enter(shader, &visit, -1);
    for (int d = 0; d < shape->dot_count; d++)
        te_vk_line(shader, "weights[%d][point / 4][point %% 4] = v%d;", d, values[d]);
    te_vk_leave(shader, &visit);
    for (int d = 0; d < shape->dot_count; d++)
        fill_overhang(shader, shape, te_say("weights[%d][point / 4][point %% 4]", d).text, "0.0f");
}

// `max` may have dropped a NaN, but the total has not.
void te_vk_finish_softmax(te_vk_shader *shader, const te_vk_fold_shape *shape) {
    te_vk_unrolled(shader, "r", shape->own_rows);
    te_vk_line(shader,
               "[[unroll]] for (int bit = 1; bit < ACROSS; bit *= 2) total[r] += swap_f32(total[r], bit * ZIGZAG);");
    te_vk_line(shader, "if (isnan_f32(total[r]) && largest[r] != highest_f32()) largest[r] = nan_f32();");
    te_vk_line(shader, "if (largest[r] == lowest_f32()) total[r] = nan_f32();");
    te_vk_close(shader);
}
