// The scatter skeleton. An invocation goes through a short line in order. Longer lines are first sorted by target, so
// that the points of one target form a run, and one invocation owns it: no atomics, and the same bits every time.
//
// Of a run of writes, the last is made. Additions are summed in levels. A level cuts the sorted list into chunks; a run
// that begins within a chunk is added to its target, and the sums of those that open a chunk are the next level's list.
#include "backend_vk/sort.h"

enum { SORTED = TE_VK_OWN_BIT };
enum {
    CHUNK_BITS = 5,
    CHUNK = 1 << CHUNK_BITS,
    BATCH = 4, // of values loaded at once
    SUM_BYTES = 8,
    ALWAYS_DIRECT = 32,
    DIRECT_IF_BUSY = 256,
    BUSY_LINES = 32768
};

static const te_instr *scatter_of(const te_kernel *kernel) {
    return &kernel->instrs[te_kernel_find(kernel, TE_INSTR_SCATTER)];
}

// Lines that have the same targets share one sort. A skipped point has the largest key.
static te_vk_sorting sorting_of(const te_kernel *kernel) {
    int target = scatter_of(kernel)->arg[1];
    return (te_vk_sorting){.line_loops = kernel->instrs[target].varies & kernel->loops[TE_LOOP_PARALLEL],
                           .operand = target,
                           .key = te_vk_say("uindex(v%d)", target)};
}

static uint32_t choose(const te_vk_limits *limits, const te_launch *launch) {
    (void)limits;
    const te_kernel *kernel = launch->kernel;
    int64_t length = launch->rows[te_inner_loop(kernel, TE_LOOP_REDUCED)];
    bool busy = te_points(kernel->loops[TE_LOOP_PARALLEL], launch->rows) >= BUSY_LINES;
    if (length <= (busy ? DIRECT_IF_BUSY : ALWAYS_DIRECT)) return 0;
    int64_t targets = launch->rows[kernel->instrs[scatter_of(kernel)->arg[3]].slot];
    return SORTED | (targets > INT32_MAX ? TE_VK_WIDE : 0);
}

static void name(const te_vk_form *form, te_text *out) {
    te_text_print(out, form->variant & SORTED ? "sorted by target" : "each line in order");
}

static void schedule(const te_vk_form *form, const int64_t *row, te_vk_schedule *out) {
    const te_kernel *kernel = form->kernel;
    int64_t lines = te_points(kernel->loops[TE_LOOP_PARALLEL], row);
    if (!(form->variant & SORTED)) {
        out->groups[out->step_count++] = te_vk_pieces(lines, TE_VK_GROUP);
        return;
    }
    te_vk_sorting sorting = sorting_of(kernel);
    te_vk_schedule_sorting(form, &sorting, row, out);
    int64_t length = row[te_inner_loop(kernel, TE_LOOP_REDUCED)];
    out->groups[out->step_count++] = te_vk_pieces(length * lines, TE_VK_GROUP);
    if (scatter_of(kernel)->op != TE_OP_ADD) return;
    out->scratch_bytes += 2 * te_vk_pieces(length, CHUNK) * lines * SUM_BYTES;
    while (length > CHUNK) {
        length = te_vk_pieces(length, CHUNK);
        out->groups[out->step_count++] = te_vk_pieces(length * lines, TE_VK_GROUP);
    }
}

// Adds or writes `value` at the element `target` of the line.
static void update(te_vk_shader *shader, const char *target, const char *value) {
    int instr = te_kernel_find(shader->kernel, TE_INSTR_SCATTER);
    const te_instr *scatter = &shader->kernel->instrs[instr];
    const char *type = te_dtype_name((te_dtype)scatter->type);
    te_vk_want(shader, scatter->arg[2]);
    te_vk_compute(shader);
    te_vk_indent(shader);
    te_text_print(shader->out, "const u64 at = element(");
    te_vk_print_address(shader, instr);
    te_text_print(shader->out, ", i64(%s) * v%d, %zu);\n", target, scatter->arg[2],
                  te_dtype_size((te_dtype)scatter->type));
    if (scatter->op == TE_OP_ADD)
        te_vk_line(shader, "store_%s(at, load_%s(at) + %s);", type, type, value);
    else
        te_vk_line(shader, "store_%s(at, %s);", type, value);
}

static void emit_direct(te_vk_shader *shader) {
    const te_kernel *kernel = shader->kernel;
    const te_instr *scatter = scatter_of(kernel);
    int loop = te_inner_loop(kernel, TE_LOOP_REDUCED);
    te_vk_begin_main(shader, TE_VK_GROUP);
    te_vk_line(shader, "const index line = group * GROUP + thread;");
    te_vk_line(shader, "if (line >= %s) return;", te_vk_count(kernel->loops[TE_LOOP_PARALLEL]).text);
    te_vk_locate(shader, kernel->loops[TE_LOOP_PARALLEL], "line");
    te_vk_line(shader, "for (index i%d = 0; i%d < n%d; i%d++) {", loop, loop, loop, loop);
    te_vk_want(shader, scatter->arg[0]);
    te_vk_want(shader, scatter->arg[1]);
    te_vk_compute(shader);
    te_vk_line(shader, "if (v%d < 0) continue;", scatter->arg[1]);
    update(shader, te_vk_say("v%d", scatter->arg[1]).text, te_vk_say("v%d", scatter->arg[0]).text);
    te_vk_close(shader);
}

// Gives the invocation a line, and the `own`-th of the `listed` entries of this level.
static void take_entry(te_vk_shader *shader, const te_vk_sorting *sorting) {
    unsigned parallel = shader->kernel->loops[TE_LOOP_PARALLEL];
    te_vk_line(shader, "const int level = int(step - merges) - 1, shift = level * %d;", CHUNK_BITS);
    te_vk_line(shader, "const index lines = %s, listed = ((count - 1) >> shift) + 1;", te_vk_count(parallel).text);
    te_vk_line(shader, "const index own = over(group * GROUP + thread, lines);");
    te_vk_line(shader, "const index line = modulo(group * GROUP + thread, lines);");
    te_vk_line(shader, "if (own >= listed) return;");
    te_vk_locate(shader, parallel, "line");
    te_vk_line(shader, "const index list = %s * count;", te_vk_place(sorting->line_loops).text);
    te_vk_line(shader, "#define listed_entry(number) load_entry(entries(merges), list + ((number) << shift))");
    te_vk_line(shader, "const uindex key = listed_entry(own).x;");
    te_vk_line(shader, "if (key == ~uindex(0)) return;");
}

static void write_last_of_run(te_vk_shader *shader) {
    int value = scatter_of(shader->kernel)->arg[0];
    te_vk_line(shader, "if (own + 1 < listed && listed_entry(own + 1).x == key) return;");
    te_vk_locate(shader, shader->kernel->loops[TE_LOOP_REDUCED], "index(listed_entry(own).y)");
    te_vk_want(shader, value);
    te_vk_compute(shader);
    update(shader, "key", te_vk_say("v%d", value).text);
}

static void sum_points(te_vk_shader *shader, int value) {
    te_vk_visit visit = {BATCH, 1, .unguarded = true};
    visit.spans[0] = (te_vk_span){shader->kernel->loops[TE_LOOP_REDUCED],
                                  .position = "index(listed_entry(min(next + item, stop - 1)).y)"};
    te_vk_want(shader, value);
    te_vk_prefetch(shader, &visit);
    te_vk_want(shader, value);
    te_vk_enter(shader, &visit, -1);
    te_vk_line(shader, "if (next + item < stop) sum += v%d;", value);
    te_vk_leave(shader, &visit);
}

static void add_run(te_vk_shader *shader) {
    int value = scatter_of(shader->kernel)->arg[0];
    const char *type = te_vk_type(shader, value);
    te_vk_line(shader, "#define CHUNK %d", CHUNK);
    te_vk_line(shader, "#define carried(level, number) \\");
    te_vk_line(shader,
               "    element(entries_end(), (((level) & 1) * pieces(count, CHUNK) + (number)) * lines + line, %d)",
               SUM_BYTES);
    te_vk_line(shader, "const bool opens_chunk = (own & (CHUNK - 1)) == 0;");
    te_vk_line(shader, "if (!opens_chunk && listed_entry(own - 1).x == key) return;");
    te_vk_line(shader, "const index chunk_end = min(listed, (own | (CHUNK - 1)) + 1);");
    te_vk_line(shader, "index stop = own + 1;");
    te_vk_line(shader, "const bool goes_on = stop < chunk_end && listed_entry(stop).x == key;");
    te_vk_line(shader, "for (int leap = goes_on ? CHUNK / 2 : 0; leap > 0; leap /= 2)");
    te_vk_line(shader, "    if (stop + leap <= chunk_end && listed_entry(stop + leap - 1).x == key) stop += leap;");
    te_vk_line(shader, "let %s sum = %s(-0.0f);", type, type);
    te_vk_line(shader, "for (index next = own; next < stop; next += %d) {", BATCH);
    te_vk_line(shader, "if (level == 0) {");
    sum_points(shader, value);
    te_vk_else(shader);
    te_vk_unrolled(shader, "item", BATCH);
    te_vk_line(shader, "const %s part = load_%s(carried(level - 1, min(next + item, stop - 1)));", type, type);
    te_vk_line(shader, "if (next + item < stop) sum += part;");
    te_vk_close(shader);
    te_vk_close(shader);
    te_vk_close(shader);
    te_vk_line(shader, "if (opens_chunk && listed > CHUNK) {");
    te_vk_line(shader, "store_%s(carried(level, own / CHUNK), sum);", type);
    te_vk_else(shader);
    update(shader, "key", "sum");
    te_vk_close(shader);
}

static void emit_sorted(te_vk_shader *shader) {
    te_vk_sorting sorting = sorting_of(shader->kernel);
    te_vk_begin_sorting(shader, &sorting);
    te_vk_line(shader, "if (step <= merges) {");
    te_vk_sorting_step(shader, &sorting);
    te_vk_store_entries(shader);
    te_vk_line(shader, "return;");
    te_vk_close(shader);
    take_entry(shader, &sorting);
    if (scatter_of(shader->kernel)->op == TE_OP_ADD)
        add_run(shader);
    else
        write_last_of_run(shader);
}

static void emit(te_vk_shader *shader) {
    if (shader->form.variant & SORTED)
        emit_sorted(shader);
    else
        emit_direct(shader);
}

const te_vk_skeleton te_vk_scatter = {.settings = TE_VK_SORT_SETTINGS,
                                      .takes_scratch = true,
                                      .choose = choose,
                                      .name = name,
                                      .schedule = schedule,
                                      .emit = emit};
