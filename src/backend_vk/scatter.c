// The scatter skeleton. An invocation goes through a short line in order. Longer lines are first sorted by target, so
// that the points of one target form a run, and one invocation owns it: no atomics, and the same bits every time.
//
// Of a run of writes, the last is made. Additions are summed in levels. A level cuts the sorted list into chunks; a run
// that begins within a chunk is added to its target, and the sums of those that open a chunk are the next level's list.
#include "backend_vk/sort.h"
#include "backend_vk/walk.h"

enum {
    SORTED = TE_VK_OWN_BIT,
    SPACED = TE_VK_OWN_BIT << 1 // an invocation adds to a pack of lines that have the same targets
};
enum {
    CHUNK_BITS = 5,
    CHUNK = 1 << CHUNK_BITS,
    BATCH = 4, // of values loaded at once
    FEWEST_SPACED = 128,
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
                           .key = te_say("uindex(v%d)", target)};
}

static uint32_t choose(const te_vk_limits *, const te_launch *launch) {
    const te_kernel *kernel = launch->kernel;
    int64_t length = launch->rows[te_inner_loop(kernel, TE_LOOP_REDUCED)];
    bool busy = te_points(kernel->loops[TE_LOOP_PARALLEL], launch->rows) >= BUSY_LINES;
    if (length <= (busy ? DIRECT_IF_BUSY : ALWAYS_DIRECT)) return 0;
    int64_t targets = launch->rows[kernel->instrs[scatter_of(kernel)->arg[3]].slot];
    int inner = te_inner_loop(kernel, TE_LOOP_PARALLEL);
    bool spaced = scatter_of(kernel)->op == TE_OP_ADD && !te_has_bit(sorting_of(kernel).line_loops, inner) &&
                  launch->rows[inner] >= FEWEST_SPACED;
    return SORTED | (spaced ? SPACED : 0) | (targets > INT32_MAX ? TE_VK_WIDE : 0);
}

static void name(const te_vk_form *form, te_text *out) {
    te_text_print(out, form->variant & SORTED ? "sorted by target" : "each line in order");
    if (form->variant & SPACED) te_text_print(out, ", 4 lines at once");
}

static void schedule(const te_vk_form *form, const int64_t *row, te_vk_schedule *out) {
    const te_kernel *kernel = form->kernel;
    int64_t lines = te_points(kernel->loops[TE_LOOP_PARALLEL], row);
    if (!(form->variant & SORTED)) {
        out->groups[out->step_count++] = te_divide_up(lines, TE_VK_GROUP);
        return;
    }
    te_vk_sorting sorting = sorting_of(kernel);
    te_vk_schedule_sorting(form, &sorting, row, out);
    int64_t length = row[te_inner_loop(kernel, TE_LOOP_REDUCED)];
    int64_t inner = row[te_inner_loop(kernel, TE_LOOP_PARALLEL)];
    int64_t takers = form->variant & SPACED ? lines / inner * te_vk_spaced_packs(inner, TE_VK_SPACING) : lines;
    out->groups[out->step_count++] = te_divide_up(length * takers, TE_VK_GROUP);
    if (scatter_of(kernel)->op != TE_OP_ADD) return;
    out->scratch_bytes += 2 * te_divide_up(length, CHUNK) * lines * SUM_BYTES;
    while (length > CHUNK) {
        length = te_divide_up(length, CHUNK);
        out->groups[out->step_count++] = te_divide_up(length * takers, TE_VK_GROUP);
    }
}

// Defines `at`, the address of the element `target` of the line. The stride between targets must be in scope.
static void aim(te_vk_shader *shader, const char *target) {
    int instr = te_kernel_find(shader->kernel, TE_INSTR_SCATTER);
    const te_instr *scatter = &shader->kernel->instrs[instr];
    te_vk_indent(shader);
    te_text_print(shader->out, "const u64 at = element(");
    te_vk_print_address(shader, instr);
    te_text_print(shader->out, ", i64(%s) * v%d, %zu);\n", target, scatter->arg[2],
                  te_dtype_size((te_dtype)scatter->type));
}

static const char *target_type(const te_vk_shader *shader) {
    return te_dtype_name((te_dtype)scatter_of(shader->kernel)->type);
}

// Adds or writes the point's value, which is in scope.
static void update(te_vk_shader *shader, const char *target) {
    const te_instr *scatter = scatter_of(shader->kernel);
    const char *type = target_type(shader);
    te_vk_want(shader, scatter->arg[2]);
    te_vk_compute(shader);
    aim(shader, target);
    if (scatter->op == TE_OP_ADD)
        te_vk_line(shader, "store_%s(at, load_%s(at) + v%d);", type, type, scatter->arg[0]);
    else
        te_vk_line(shader, "store_%s(at, v%d);", type, scatter->arg[0]);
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
    update(shader, te_say("v%d", scatter->arg[1]).text);
    te_vk_close(shader);
}

// Gives the invocation a line, or the first of a pack, and the `own`-th of the `listed` entries of this level.
static void take_entry(te_vk_shader *shader, const te_vk_sorting *sorting) {
    int inner = te_inner_loop(shader->kernel, TE_LOOP_PARALLEL);
    if (shader->form.variant & SPACED) {
        te_vk_define_spaced_packs(shader, inner, TE_VK_SPACING);
    } else {
        te_vk_line(shader, "const index packs = n%d;", inner);
        te_vk_line(shader, "#define pack_start(number) (number)");
    }
    te_vk_line(shader, "const int level = int(step - merges) - 1, shift = level * %d;", CHUNK_BITS);
    te_vk_line(shader, "const index rows = %s, listed = ((count - 1) >> shift) + 1;",
               te_vk_count(te_bits_below(inner)).text);
    te_vk_line(shader, "const index row = over(group * GROUP + thread, packs), own = over(row, rows);");
    te_vk_line(shader, "const index first_line = pack_start(modulo(group * GROUP + thread, packs)), i%d = first_line;",
               inner);
    te_vk_line(shader, "if (own >= listed || first_line >= n%d) return;", inner);
    te_vk_locate(shader, te_bits_below(inner), "modulo(row, rows)");
    te_vk_line(shader, "const index list = %s * count;", te_vk_place(sorting->line_loops).text);
    te_vk_line(shader, "#define listed_entry(number) load_entry(entries(merges), list + ((number) << shift))");
    te_vk_line(shader, "const uindex key = listed_entry(own).x;");
    te_vk_line(shader, "if (key == ~uindex(0)) return;");
}

static void write_last_of_run(te_vk_shader *shader) {
    te_vk_line(shader, "if (own + 1 < listed && listed_entry(own + 1).x == key) return;");
    te_vk_locate(shader, shader->kernel->loops[TE_LOOP_REDUCED], "index(listed_entry(own).y)");
    te_vk_want(shader, scatter_of(shader->kernel)->arg[0]);
    te_vk_compute(shader);
    update(shader, "key");
}

static te_vk_visit visit_lines(const te_vk_shader *shader) {
    bool spaced = shader->form.variant & SPACED;
    return (te_vk_visit){1,
                         spaced ? TE_VK_PACK : 1,
                         .spans = {{te_bit(te_inner_loop(shader->kernel, TE_LOOP_PARALLEL)), .position = "first_line"}},
                         .ragged = spaced,
                         .unguarded = true,
                         .spacing = spaced ? TE_VK_SPACING : 0};
}

// Leaves in `stop` the end of the run that the invocation's entry opens within its chunk.
static void find_run(te_vk_shader *shader) {
    te_vk_line(shader,
               "const bool opens_chunk = (own & (CHUNK - 1)) == 0, is_carried = opens_chunk && listed > CHUNK;");
    te_vk_line(shader, "if (!opens_chunk && listed_entry(own - 1).x == key) return;");
    te_vk_line(shader, "const index chunk_end = min(listed, (own | (CHUNK - 1)) + 1);");
    te_vk_line(shader, "index stop = own + 1;");
    te_vk_line(shader, "const bool goes_on = stop < chunk_end && listed_entry(stop).x == key;");
    te_vk_line(shader, "for (int leap = goes_on ? CHUNK / 2 : 0; leap > 0; leap /= 2)");
    te_vk_line(shader, "    if (stop + leap <= chunk_end && listed_entry(stop + leap - 1).x == key) stop += leap;");
}

static void sum_run(te_vk_shader *shader) {
    int value = scatter_of(shader->kernel)->arg[0];
    te_vk_visit visit = visit_lines(shader);
    visit.items = BATCH / visit.lanes;
    te_vk_line(shader, "for (index next = own; next < stop; next += %d) {", visit.items);
    te_vk_line(shader, "if (level > 0) {");
    te_vk_enter(shader, &visit, -1);
    te_vk_line(shader, "const Sum part = load_%s(carried(level - 1, min(next + item, stop - 1)));",
               te_vk_type(shader, value));
    te_vk_line(shader, "if (next + item < stop) sums[point %% LINES] += part;");
    te_vk_leave(shader, &visit);
    te_vk_else(shader);
    visit.spans[1] = (te_vk_span){shader->kernel->loops[TE_LOOP_REDUCED],
                                  .position = "index(listed_entry(min(next + item, stop - 1)).y)"};
    te_vk_want(shader, value);
    te_vk_prefetch(shader, &visit);
    te_vk_want(shader, value);
    te_vk_enter(shader, &visit, -1);
    te_vk_line(shader, "if (next + item < stop) sums[point %% LINES] += v%d;", value);
    te_vk_leave(shader, &visit);
    te_vk_close(shader);
    te_vk_close(shader);
}

static void enter_targets(te_vk_shader *shader, const te_vk_visit *visit) {
    te_vk_want(shader, scatter_of(shader->kernel)->arg[2]);
    te_vk_enter(shader, visit, -1);
    aim(shader, "key");
}

static void add_run(te_vk_shader *shader) {
    unsigned parallel = shader->kernel->loops[TE_LOOP_PARALLEL];
    const char *type = te_vk_type(shader, scatter_of(shader->kernel)->arg[0]);
    te_vk_visit visit = visit_lines(shader);
    te_vk_line(shader, "#define Sum %s\nconst int CHUNK = %d, LINES = %d;", type, CHUNK, visit.lanes);
    te_vk_line(shader, "#define carried(level, number) \\");
    te_vk_line(shader, "    element(entries_end(), (((level) & 1) * pieces(count, CHUNK) + (number)) * %s + %s, %d)",
               te_vk_count(parallel).text, te_vk_place(parallel).text, SUM_BYTES);
    find_run(shader);
    te_vk_line(shader, "let Sum before[LINES], sums[LINES];");
    enter_targets(shader, &visit);
    te_vk_line(shader, "before[point] = is_carried ? Sum(0) : load_%s(at);", target_type(shader));
    te_vk_line(shader, "sums[point] = Sum(-0.0f);");
    te_vk_leave(shader, &visit);
    sum_run(shader);
    enter_targets(shader, &visit);
    te_vk_line(shader, "if (live && is_carried) store_%s(carried(level, own / CHUNK), sums[point]);", type);
    te_vk_line(shader, "if (live && !is_carried) store_%s(at, before[point] + sums[point]);", target_type(shader));
    te_vk_leave(shader, &visit);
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
