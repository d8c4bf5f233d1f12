// The sort skeleton: a bitonic network on blocks, then merges in which each entry finds its rank by bisection.
#include "backend_vk/sort.h"

enum { BLOCK = TE_VK_GROUP * TE_VK_SORT_ITEMS };

static int entry_bytes(const te_vk_form *form, const te_vk_sorting *sorting) {
    return sorting->long_keys || (form->variant & TE_VK_WIDE) ? 16 : 8;
}

void te_vk_schedule_sorting(const te_vk_form *form, const te_vk_sorting *sorting, const int64_t *row,
                            te_vk_schedule *out) {
    int64_t lines = te_points(sorting->line_loops, row), length = row[te_inner_loop(form->kernel, TE_LOOP_REDUCED)];
    int64_t run = te_min64(te_power_of_two(length), BLOCK);
    int merges = 0;
    while (run << merges < length) merges++;
    out->settings[0] = run;
    out->settings[1] = merges;
    out->step_count = merges + 1;
    for (int step = 0; step <= merges; step++)
        out->groups[step] = te_divide_up(lines * te_round_up(length, run), BLOCK);
    out->scratch_bytes = 2 * lines * length * entry_bytes(form, sorting);
}

void te_vk_begin_sorting(te_vk_shader *shader, const te_vk_sorting *sorting) {
    int bytes = entry_bytes(&shader->form, sorting);
    const char *pair = bytes == 8 ? "pair" : "long_pair";
    te_vk_line(shader, "#define Entry %s\n#define entry_of %s_of", bytes == 8 ? "uvec2" : "u64vec2", pair);
    te_vk_line(shader, "#define precedes %s_precedes", pair);
    te_vk_line(shader, "#define load_entry load_%s\n#define store_entry store_%s", pair, pair);
    te_vk_line(shader, "#define entries(step) element(scratch, i64((step) & 1) * sorted_lines * count, %d)", bytes);
    te_vk_line(shader, "#define entries_end() element(scratch, i64(2) * sorted_lines * count, %d)", bytes);
    te_vk_line(shader, "#define BLOCK %d\nshared Entry block[BLOCK];\n", BLOCK);
    te_vk_begin_main(shader, TE_VK_GROUP);
    te_vk_line(shader, "const index sorted_lines = %s, count = n%d;", te_vk_count(sorting->line_loops).text,
               te_inner_loop(shader->kernel, TE_LOOP_REDUCED));
}

static void sort_block(te_vk_shader *shader, const te_vk_sorting *sorting) {
    te_vk_visit visit = {TE_VK_SORT_ITEMS, 1, .unguarded = true};
    visit.spans[0] = (te_vk_span){shader->kernel->loops[TE_LOOP_REDUCED], .position = "place[item]"};
    visit.spans[1] = (te_vk_span){sorting->line_loops, .position = "line[item]"};
    te_vk_want(shader, sorting->operand);
    te_vk_prefetch(shader, &visit);
    te_vk_want(shader, sorting->operand);
    te_vk_enter(shader, &visit, -1);
    te_vk_line(shader, "block[thread + item * GROUP] = live ? entry_of(%s, place0) : ~Entry(0);", sorting->key.text);
    te_vk_leave(shader, &visit);
    te_vk_line(shader, "for (int size = 2; size <= run; size *= 2) {");
    te_vk_line(shader, "for (int gap = size / 2; gap > 0; gap /= 2) {");
    te_vk_line(shader, "barrier();");
    te_vk_unrolled(shader, "item", TE_VK_SORT_ITEMS / 2);
    te_vk_line(shader, "const int number = thread + item * GROUP, low = 2 * number - (number & (gap - 1));");
    te_vk_line(shader, "const int high = low ^ (2 * gap == size ? size - 1 : gap);");
    te_vk_line(shader, "const Entry a = block[low], b = block[high];");
    te_vk_line(shader, "if (precedes(b, a)) block[low] = b, block[high] = a;");
    te_vk_close(shader);
    te_vk_close(shader);
    te_vk_close(shader);
    te_vk_line(shader, "barrier();");
    te_vk_line(shader, "[[unroll]] for (int item = 0; item < %d; item++) entry[item] = block[thread + item * GROUP];",
               TE_VK_SORT_ITEMS);
}

// Lines have whole blocks here, so a workgroup's entries share a line and a run.
static void merge_runs(te_vk_shader *shader) {
    te_vk_line(shader, "const u64 from = entries(step - 1);");
    te_vk_line(shader, "const index width = run << (step - 1), first = line[0] * count;");
    te_vk_line(shader, "const index own = place[0] & -width, other = own ^ width;");
    te_vk_line(shader, "const index others = clamp(count - other, index(0), width);");
    te_vk_line(shader, "index rank[%d];", TE_VK_SORT_ITEMS);
    te_vk_unrolled(shader, "item", TE_VK_SORT_ITEMS);
    te_vk_line(shader, "entry[item] = load_entry(from, first + min(place[item], count - 1));");
    te_vk_line(shader, "rank[item] = 0;");
    te_vk_close(shader);
    te_vk_line(shader, "for (index leap = others > 0 ? width : 0; leap > 0; leap >>= 1) {");
    te_vk_unrolled(shader, "item", TE_VK_SORT_ITEMS);
    te_vk_line(shader, "const index further = min(rank[item] + leap, others);");
    te_vk_line(shader,
               "if (precedes(load_entry(from, first + other + further - 1), entry[item])) rank[item] = further;");
    te_vk_close(shader);
    te_vk_close(shader);
    te_vk_unrolled(shader, "item", TE_VK_SORT_ITEMS);
    te_vk_line(shader, "if (place[item] < count) place[item] += min(own, other) - own + rank[item];");
    te_vk_close(shader);
}

void te_vk_sorting_step(te_vk_shader *shader, const te_vk_sorting *sorting) {
    te_vk_line(shader, "const index padded = (count + run - 1) & -run;");
    te_vk_line(shader, "Entry entry[%d];", TE_VK_SORT_ITEMS);
    te_vk_line(shader, "index line[%d], place[%d];", TE_VK_SORT_ITEMS, TE_VK_SORT_ITEMS);
    te_vk_unrolled(shader, "item", TE_VK_SORT_ITEMS);
    te_vk_line(shader, "const index slot = group * BLOCK + item * GROUP + thread;");
    te_vk_line(shader, "line[item] = over(slot, padded), place[item] = modulo(slot, padded);");
    te_vk_close(shader);
    te_vk_line(shader, "if (step == 0) {");
    sort_block(shader, sorting);
    te_vk_else(shader);
    merge_runs(shader);
    te_vk_close(shader);
}

void te_vk_store_entries(te_vk_shader *shader) {
    te_vk_unrolled(shader, "item", TE_VK_SORT_ITEMS);
    te_vk_line(shader, "if (line[item] < sorted_lines && place[item] < count)");
    te_vk_line(shader, "    store_entry(entries(step), line[item] * count + place[item], entry[item]);");
    te_vk_close(shader);
}

static te_vk_sorting sorting_of(const te_kernel *kernel) {
    const te_instr *sort = &kernel->instrs[te_kernel_find(kernel, TE_INSTR_SORT)];
    te_dtype type = te_held_type(kernel, sort->arg[0]);
    return (te_vk_sorting){
        .line_loops = kernel->loops[TE_LOOP_PARALLEL],
        .operand = sort->arg[0],
        .key = te_say("%sorder_%s(v%d)", sort->op == TE_OP_GT ? "~" : "", te_source_type(type), sort->arg[0]),
        .long_keys = te_dtype_size(type) == 8};
}

static uint32_t choose(const te_vk_limits *, const te_launch *) { return 0; }

static void name(const te_vk_form *, te_text *out) { te_text_print(out, "bitonic blocks of %d, then merges", BLOCK); }

static void schedule(const te_vk_form *form, const int64_t *row, te_vk_schedule *out) {
    te_vk_sorting sorting = sorting_of(form->kernel);
    te_vk_schedule_sorting(form, &sorting, row, out);
    if (out->step_count == 1) out->scratch_bytes = 0;
}

static void emit(te_vk_shader *shader) {
    int sort = te_kernel_find(shader->kernel, TE_INSTR_SORT);
    te_vk_sorting sorting = sorting_of(shader->kernel);
    te_vk_begin_sorting(shader, &sorting);
    te_vk_sorting_step(shader, &sorting);
    te_vk_line(shader, "if (step < merges) {");
    te_vk_store_entries(shader);
    te_vk_else(shader);
    te_vk_visit visit = {TE_VK_SORT_ITEMS, 1, .spans = {{sorting.line_loops, .position = "line[item]"}}};
    visit.spans[1] = (te_vk_span){shader->kernel->loops[TE_LOOP_REDUCED], .position = "place[item]"};
    te_vk_declare_array(shader, &visit, sort);
    te_vk_unrolled(shader, "item", TE_VK_SORT_ITEMS);
    te_vk_line(shader, "x%d[item] = i64(entry[item].y);", sort);
    te_vk_close(shader);
    te_vk_visit_stores(shader, &visit);
    te_vk_close(shader);
}

const te_vk_skeleton te_vk_sort = {.settings = TE_VK_SORT_SETTINGS,
                                   .takes_scratch = true,
                                   .choose = choose,
                                   .name = name,
                                   .schedule = schedule,
                                   .emit = emit};
