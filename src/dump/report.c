#include "dump/report.h"

#include "base/float_state.h"
#include "dump/dump.h"

#include <inttypes.h>
#include <string.h>

#define REASON_TEXT(suffix, text) text,
static const char *const reasons[] = {TE_REASONS(REASON_TEXT)};

const char *te_report_take_text(te_report *report) {
    te_arena *arena = &report->planner->arena;
    if (report->scratch.failed) longjmp(arena->out_of_memory, 1);
    char *text = te_arena_take(arena, report->scratch.length + 1);
    memcpy(text, te_text_string(&report->scratch), report->scratch.length);
    te_text_free(&report->scratch);
    return text;
}

static void name_storages(te_report *report) {
    static const char *const prefixes[] = {"in", "t", "out"};
    const te_schedule *schedule = &report->planner->schedule;
    int counts[TE_COUNT_OF(prefixes)] = {};
    report->names = TE_NEW_ARRAY(&report->planner->arena, const char *, schedule->storages.count);
    for (int i = 0; i < schedule->storages.count; i++) {
        int kind = (int)schedule->storages.items[i].kind;
        te_text_print(&report->scratch, "%s%d", prefixes[kind], counts[kind]++);
        report->names[i] = te_report_take_text(report);
    }
}

static double term_bytes(const te_planner *planner, const te_term *term) {
    double bytes = (double)te_dtype_size(term->dtype);
    for (int axis = 0; axis < term->rank; axis++) bytes *= (double)planner->tape.values.items[term->dim[axis]];
    return bytes;
}

// The shape that the user knows, if the term has a node with as many elements.
static const char *type_of(te_report *report, const te_term *term) {
    const te_planner *planner = report->planner;
    int value = term->root != TE_NONE ? term->root : term->value;
    const te_node *node = value == TE_NONE ? nullptr : planner->program->nodes.items[value];
    te_shape shape = {.rank = term->rank};
    for (int axis = 0; axis < term->rank; axis++) shape.dim[axis] = planner->tape.values.items[term->dim[axis]];
    if (node && (double)te_node_bytes(node) == term_bytes(planner, term)) shape = node->shape;
    te_text_print(&report->scratch, "%s", te_type_text(term->dtype, &shape).text);
    return te_report_take_text(report);
}

static const char *remark_on(const te_planner *planner, const te_output *output) {
    int root = output->term->root;
    unsigned flags = root == TE_NONE ? 0 : planner->program->values.items[root].flags;
    if (flags & TE_VALUE_OLD_SURVIVES)
        return flags & TE_VALUE_PINNED ? "its old value is copied out first, since a live tensor still reads that"
                                       : "not in place, since a live tensor still reads the old value";
    if (output->hazard == TE_HAZARD_OWN_READ)
        return "not in place, since the kernel reads other elements of the old value";
    return output->hazard == TE_HAZARD_LATER_READ ? "not in place, since a later kernel reads the old value" : nullptr;
}

static void list_buffers(te_report *report, te_report_step *step) {
    te_planner *planner = report->planner;
    const te_group *group = step->groups[0];
    const te_storage *storages = te_convoys_schedule(&report->convoys, &planner->schedule).storages.items;
    for (int i = 0; i < group->packed->kernel.access_count; i++) {
        const te_term *term = group->accessed[i];
        bool is_new = term && !te_group_writes(group, term);
        for (int j = 0; is_new && j < i; j++) is_new = group->accessed[j] != term;
        if (!is_new) continue;
        TE_APPEND(&planner->arena, step->inputs,
                  {report->names[term->storage], type_of(report, term), .storage = term->storage});
    }
    for (int i = 0; i < group->outputs.count; i++) {
        const te_output *output = &group->outputs.items[i];
        const te_term *term = output->term;
        TE_APPEND(&planner->arena, step->outputs,
                  {report->names[term->storage], type_of(report, term), term->storage, term->wants != nullptr,
                   storages[term->storage].kind == TE_STORAGE_LOCAL, reasons[term->reason],
                   remark_on(planner, output)});
    }
}

// With those along which an index moves it.
static unsigned loops_of_access(const te_kernel *kernel, int access) {
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        if (te_is_indexed(instr) && instr->slot == access) return te_address_loops(kernel, instr);
    return kernel->accesses[access].moves;
}

// Each buffer counts once, with as much of it as the kernel touches.
static double bytes_moved(const te_planner *planner, const te_group *group, const int64_t *row) {
    const te_kernel *kernel = &group->packed->kernel;
    double total = 0;
    for (int i = 0; i < kernel->access_count; i++) {
        const te_term *term = group->accessed[i];
        double touched = 0;
        for (int j = 0; term && j < kernel->access_count; j++) {
            if (group->accessed[j] != term) continue;
            if (j < i) break;
            double points = 1;
            TE_EACH_BIT (loop, loops_of_access(kernel, j)) points *= (double)row[loop];
            touched += points * (double)te_dtype_size(term->dtype);
        }
        if (term && kernel->kind == TE_KERNEL_OPAQUE) touched = term_bytes(planner, term);
        if (term) total += touched < term_bytes(planner, term) ? touched : term_bytes(planner, term);
    }
    return total;
}

static void print_extents(te_text *out, unsigned loops, const int64_t *row) {
    TE_EACH_BIT (loop, loops) te_text_print(out, "%s%" PRId64, loop == te_first_bit(loops) ? "" : "x", row[loop]);
}

void te_dump_loops(const te_launch *launch, te_text *out) {
    const unsigned *loops = launch->kernel->loops;
    bool is_one = te_points(loops[TE_LOOP_PARALLEL], launch->rows) == 1;
    if (!loops[TE_LOOP_ROW] || !is_one) print_extents(out, loops[TE_LOOP_PARALLEL], launch->rows);
    if (loops[TE_LOOP_ROW]) {
        te_text_print(out, "%sm=", is_one ? "" : " times ");
        print_extents(out, loops[TE_LOOP_ROW], launch->rows);
        te_text_print(out, " n=");
        print_extents(out, loops[TE_LOOP_COLUMN], launch->rows);
        te_text_print(out, " k=");
    } else {
        te_text_print(out, " %s%s%s", loops[TE_LOOP_REDUCED] ? "line" : "point", is_one ? "" : "s",
                      loops[TE_LOOP_REDUCED] ? " of " : "");
    }
    print_extents(out, loops[TE_LOOP_REDUCED], launch->rows);
    if (launch->kernel->pass_count > 1) te_text_print(out, ", %d passes", launch->kernel->pass_count);
    if (launch->kernel->is_careful) te_text_print(out, ", only for a filter that is not finite");
}

static void describe_step(te_report *report, te_report_step *step) {
    te_device *device = report->device;
    const te_kernel *kernel = step->launch.kernel;
    device->ops->name_variant(device, kernel, step->launch.variant, &report->scratch);
    step->variant = te_report_take_text(report);
    te_dump_loops(&step->launch, &report->scratch);
    step->loops = te_report_take_text(report);
    list_buffers(report, step);
    te_report_formulas(report, step);
    for (int row = 0; row < step->launch.row_count; row++)
        step->bytes +=
            bytes_moved(report->planner, step->groups[row], step->launch.rows + (ptrdiff_t)row * kernel->word_count);
    if (!kernel->is_careful) report->bytes += step->bytes;
}

// With made-up addresses that tell the buffers apart.
static void choose_variants(const te_report *report, te_launch launches[], uint64_t addresses[], int64_t rows[]) {
    const te_planner *planner = report->planner;
    const te_schedule *schedule = &planner->schedule;
    for (int i = 0; i < schedule->storages.count; i++) addresses[i] = (uint64_t)i << 40;
    te_schedule_fill_rows(schedule, planner->tape.values.items, addresses, planner->program->nodes.items, rows);
    for (int i = 0; i < schedule->steps.count; i++)
        launches[i].variant = report->device->ops->choose_variant(report->device, &launches[i]);
}

// The launches as they would be, with their variants, and every buffer at address 0.
static te_launch *bind_launches(te_report *report) {
    te_planner *planner = report->planner;
    const te_schedule *schedule = &planner->schedule;
    uint64_t *addresses = TE_NEW_ARRAY(&planner->arena, uint64_t, schedule->storages.count);
    int64_t *rows = TE_NEW_ARRAY(&planner->arena, int64_t, schedule->words.count);
    te_launch *launches = TE_NEW_ARRAY(&planner->arena, te_launch, schedule->steps.count);
    const te_kernel **kernels = TE_NEW_ARRAY(&planner->arena, const te_kernel *, planner->kernels.count);
    for (int i = 0; i < planner->kernels.count; i++) kernels[i] = &planner->kernels.items[i]->kernel;
    const int64_t *sizes = planner->tape.values.items;
    te_schedule_fill_launches(schedule, kernels, rows, launches);
    choose_variants(report, launches, addresses, rows);
    memset(addresses, 0, (size_t)schedule->storages.count * sizeof *addresses);
    te_schedule_fill_rows(schedule, sizes, addresses, nullptr, rows);
    te_band_sizes bands = te_bands_in_mode(planner->traits, planner->program->mode);
    if (te_convoys_form(&report->convoys, schedule, kernels, sizes, bands, addresses) != TE_OK)
        longjmp(planner->arena.out_of_memory, 1);
    te_convoys_arrange(&report->convoys, launches);
    te_schedule banded = te_convoys_schedule(&report->convoys, schedule);
    size_t bytes = 0;
    (void)te_schedule_lay_out(&banded, sizes, addresses, &bytes);
    report->temporary_bytes = (double)bytes;
    return launches;
}

// What eager mode reads for an operand: the part of a stored value that views select.
static double operand_bytes(const te_program *program, int index) {
    double bytes = (double)te_node_bytes(program->nodes.items[index]);
    const te_value *value = &program->values.items[index];
    while (value->kind == TE_NODE_VIEW || value->kind == TE_NODE_RESHAPE || value->kind == TE_NODE_COPY) {
        double source = (double)te_node_bytes(program->nodes.items[value->in[0]]);
        if (source < bytes) bytes = source;
        value = &program->values.items[value->in[0]];
    }
    return value->kind == TE_NODE_STORED || value->input_count > 0 ? bytes : 0;
}

static void estimate_eager(te_report *report) {
    const te_program *program = report->planner->program;
    for (int i = 0; i < (int)program->values.count; i++) {
        const te_value *value = &program->values.items[i];
        const te_term *term = report->planner->term_of[i];
        if (value->kind >= TE_NODE_STATISTIC && value->kind <= TE_NODE_CALL) continue;
        bool is_op = value->kind == TE_NODE_MAP || value->kind >= TE_NODE_PAD;
        bool is_stored_anyway = term && term->root == i && (term->kind == TE_NODE_MAP || term->kind >= TE_NODE_PAD);
        if (!is_op && (!(value->flags & TE_VALUE_ROOT) || is_stored_anyway)) continue;
        bool writes_part = value->kind >= TE_NODE_UPDATE;
        report->eager_launches++;
        report->eager_bytes += (double)te_node_bytes(program->nodes.items[writes_part ? value->in[1] : i]);
        for (int k = writes_part; k < value->input_count; k++)
            report->eager_bytes += operand_bytes(program, value->in[k]);
    }
}

static void describe_convoys(te_report *report) {
    for (int first = 0, count = 1; first < report->step_count; first += count) {
        count = te_convoy_length(&report->steps[first].launch);
        if (count == 1) continue;
        te_text_print(&report->scratch, "in %" PRId64 " bands, each through kernels %d to %d",
                      report->steps[first].launch.bandings->convoy.band_count, first, first + count - 1);
        const char *text = te_report_take_text(report);
        for (int i = first; i < first + count; i++) report->steps[i].bands = text;
    }
}

static void compile(te_report *report) {
    te_planner *planner = report->planner;
    const te_launch *launches = bind_launches(report);
    name_storages(report);
    report->step_count = planner->schedule.steps.count;
    report->steps = TE_NEW_ARRAY(&planner->arena, te_report_step, report->step_count);
    for (int i = 0, row = 0; i < report->step_count; i++) {
        int turn = te_convoys_turn(&report->convoys, i);
        report->steps[turn] = (te_report_step){.launch = launches[turn], .groups = planner->rows.items + row};
        describe_step(report, &report->steps[turn]);
        row += launches[turn].row_count;
    }
    describe_convoys(report);
    estimate_eager(report);
}

static bool try_to_compile(te_report *report) {
    if (setjmp(report->planner->arena.out_of_memory)) return false;
    compile(report);
    return true;
}

te_status te_dump_plan(te_planner *planner, te_device *device, FILE *out, te_dump_format format) {
    static void (*const formats[])(const te_report *, te_text *) = {te_report_as_text, te_report_as_source,
                                                                    te_report_as_dot, te_report_as_json};
    te_report report = {.planner = planner, .device = device};
    te_text text = {};
    TE_DEFAULT_FLOAT_ENVIRONMENT;
    if (try_to_compile(&report))
        formats[format](&report, &text);
    else
        text.failed = true;
    te_status status = te_text_write(&text, out);
    te_text_free(&report.scratch);
    te_convoys_free(&report.convoys);
    te_text_free(&text);
    return status;
}
