// A kernel's instructions in infix. A value that is read twice, or whose text grows long, gets a name and a line.
#include "dump/report.h"
#include "kernel/custom.h"

#include <inttypes.h>
#include <string.h>

enum { LONGEST_INLINE = 72 };

// How tightly a text holds together.
enum { COMPARISON, BITWISE, SUM, PRODUCT, PREFIX, ATOM };

typedef struct {
    const char *text;
    int binding;
    int readers;
} phrase;

typedef struct {
    te_report *report;
    te_report_step *step;
    const te_kernel *kernel;
    const int64_t *row;
    phrase *phrases;
    int names;
    te_text *out;
} writer;

static int binding_of(te_op op) {
    switch (op) {
    case TE_OP_ADD:
    case TE_OP_SUB: return SUM;
    case TE_OP_MUL:
    case TE_OP_PRODUCT:
    case TE_OP_DIV:
    case TE_OP_FLOOR_DIV:
    case TE_OP_MOD: return PRODUCT;
    default: return te_ops[op].arity == 1 ? PREFIX : te_ops[op].typing == TE_TYPING_COMPARE ? COMPARISON : BITWISE;
    }
}

static void write_operand(const writer *w, int index, int least_binding) {
    const phrase *operand = &w->phrases[index];
    te_text_print(w->out, operand->binding < least_binding ? "(%s)" : "%s", operand->text);
}

static int write_call(const writer *w, const char *name, const te_instr *instr) {
    te_text_print(w->out, "%s(", name);
    for (int a = 0; a < TE_MAX_ARGS && instr->arg[a] != TE_NO_ARG; a++)
        te_text_print(w->out, "%s%s", a ? ", " : "", w->phrases[instr->arg[a]].text);
    te_text_print(w->out, ")");
    return ATOM;
}

static int write_infix(const writer *w, te_op op, const te_instr *instr) {
    int binding = binding_of(op);
    if (binding != PREFIX) write_operand(w, instr->arg[0], binding <= BITWISE ? SUM : binding);
    te_text_print(w->out, binding == PREFIX ? "%s" : " %s ", te_ops[op].infix);
    write_operand(w, instr->arg[binding != PREFIX], binding <= BITWISE ? SUM : binding + 1);
    return binding;
}

static int write_op(const writer *w, const te_instr *instr) {
    if (te_ops[instr->op].infix) return write_infix(w, instr->op, instr);
    if (te_operator_of(instr)) return write_call(w, te_operator_of(instr)->definition.name, instr);
    if (instr->op == TE_OP_CAST) return write_call(w, te_dtype_name(instr->type), instr);
    return write_call(w, instr->op == TE_OP_SELECT ? "where" : te_ops[instr->op].name, instr);
}

static int write_scalar(const writer *w, const te_instr *instr) {
    int64_t word = w->row[instr->slot];
    if (instr->type == TE_I64)
        te_text_print(w->out, "%" PRId64, word);
    else
        te_text_real(w->out, te_element_real(instr->type, &word), 'g', instr->type == TE_I32 ? 10 : 6);
    return w->out->length > 0 && w->out->data[0] == '-' ? PREFIX : ATOM;
}

// Loops are lettered from i on, outer to inner. Those of extent 1 are left out.
static void write_position(const writer *w, int index, int64_t base) {
    size_t start = w->out->length;
    char letter = 'i';
    for (int loop = 0; loop < w->kernel->loop_count; loop++) {
        if (w->row[loop] == 1) continue;
        int64_t stride = te_stride(&w->kernel->accesses[index], loop, w->row);
        if (stride != 0) te_text_print(w->out, "%s", stride < 0 ? "-" : w->out->length > start ? "+" : "");
        if (llabs(stride) > 1) te_text_print(w->out, "%lld", llabs(stride));
        if (stride != 0) te_text_print(w->out, "%c", letter);
        letter++;
    }
    if (base != 0 || w->out->length == start)
        te_text_print(w->out, w->out->length > start ? "%+" PRId64 : "%" PRId64, base);
}

static int64_t base_of(const writer *w, int index) { return w->row[w->kernel->accesses[index].word]; }

// Whether an access walks all of its buffer in order, perhaps many times over, so that the name says enough.
static bool is_plain(const writer *w, int index) {
    const te_term *term = w->step->groups[0]->accessed[index];
    int64_t covered = 1;
    for (int loop = w->kernel->loop_count - 1; loop >= 0; loop--) {
        int64_t stride = te_stride(&w->kernel->accesses[index], loop, w->row);
        if (stride == covered)
            covered *= w->row[loop];
        else if (stride != 0 && w->kernel->kind == TE_KERNEL_MAP)
            return false;
    }
    int64_t count = 1;
    for (int axis = 0; axis < term->rank; axis++) count *= w->report->planner->tape.values.items[term->dim[axis]];
    if (w->kernel->kind != TE_KERNEL_MAP) covered = te_points(w->kernel->accesses[index].moves, w->row);
    return base_of(w, index) == 0 && covered == count;
}

static int write_access(const writer *w, const te_instr *instr, int gathered) {
    const te_term *term = w->step->groups[0]->accessed[instr->slot];
    te_text_print(w->out, "%s", w->report->names[term->storage]);
    if (gathered == TE_NO_ARG && is_plain(w, instr->slot)) return ATOM;
    te_text_print(w->out, "[");
    write_position(w, instr->slot, base_of(w, instr->slot) / (int64_t)te_dtype_size(term->dtype));
    if (gathered != TE_NO_ARG) te_text_print(w->out, " + %s", w->phrases[gathered].text);
    if (instr->kind == TE_INSTR_SCATTER) te_text_print(w->out, " * %s", w->phrases[instr->arg[2]].text);
    te_text_print(w->out, "]");
    return ATOM;
}

static const char *fold_name(te_op op) {
    return op == TE_OP_ADD ? "sum" : op == TE_OP_MUL ? "prod" : op == TE_OP_MAXIMUM ? "max" : "min";
}

static int write_instr(const writer *w, const te_instr *instr) {
    switch (instr->kind) {
    case TE_INSTR_SCALAR: return write_scalar(w, instr);
    case TE_INSTR_CONSTANT: te_text_print(w->out, "%d", instr->slot); return ATOM;
    case TE_INSTR_POSITION:
        write_position(w, instr->slot, base_of(w, instr->slot));
        return w->out->length > 1 ? SUM : ATOM;
    case TE_INSTR_INSIDE:
        te_text_print(w->out, "0 <= ");
        write_position(w, instr->slot, base_of(w, instr->slot));
        te_text_print(w->out, " < %s", w->phrases[instr->arg[0]].text);
        return COMPARISON;
    case TE_INSTR_LOAD: return write_access(w, instr, instr->arg[1]);
    case TE_INSTR_OP: return write_op(w, instr);
    case TE_INSTR_REDUCE: return write_call(w, fold_name(instr->op), instr);
    case TE_INSTR_SOFTMAX: return write_call(w, "softmax", instr);
    case TE_INSTR_STATISTIC: return write_call(w, instr->op == TE_OP_ADD ? "total_within" : "peak_within", instr);
    case TE_INSTR_GATE:
        te_text_print(w->out, "skip tiles without ");
        write_operand(w, instr->arg[0], COMPARISON);
        return ATOM;
    case TE_INSTR_SCORE:
    case TE_INSTR_DOT:
        write_operand(w, instr->arg[0], PREFIX);
        te_text_print(w->out, " @ ");
        write_operand(w, instr->arg[1], PREFIX);
        return PRODUCT;
    case TE_INSTR_SCAN: return write_call(w, "cumsum", instr);
    case TE_INSTR_SORT: return write_call(w, instr->op == TE_OP_LT ? "argsort" : "argsort_descending", instr);
    case TE_INSTR_FAULT: return write_call(w, "fault_if", instr);
    default:
        write_access(w, instr, instr->kind == TE_INSTR_SCATTER ? instr->arg[1] : TE_NO_ARG);
        te_text_print(w->out, " %s %s", instr->kind == TE_INSTR_SCATTER && instr->op == TE_OP_ADD ? "+=" : "=",
                      w->phrases[instr->arg[0]].text);
        return ATOM;
    }
}

static void add_line(const writer *w, const char *line) {
    TE_APPEND(&w->report->planner->arena, w->step->formulas, line);
}

static void give_name(writer *w, phrase *value) {
    te_text_print(w->out, "v%d = %s", w->names, value->text);
    add_line(w, te_report_take_text(w->report));
    te_text_print(w->out, "v%d", w->names++);
    *value = (phrase){te_report_take_text(w->report), ATOM, value->readers};
}

// A load's mask goes unsaid, since the selection that follows it repeats it.
static void count_readers(const writer *w) {
    for (const te_instr *instr = w->kernel->instrs; instr < w->kernel->instrs + w->kernel->instr_count; instr++)
        for (int a = instr->kind == TE_INSTR_LOAD; a < TE_MAX_ARGS; a++)
            if (instr->arg[a] != TE_NO_ARG) w->phrases[instr->arg[a]].readers++;
}

static void write_buffers(const writer *w, te_instr_kind kind) {
    const char *separator = "";
    for (int i = 0; i < w->kernel->access_count; i++) {
        const te_term *term = w->step->groups[0]->accessed[i];
        if (w->kernel->instrs[1 + i].kind != kind) continue;
        te_text_print(w->out, "%s%s", separator, term ? w->report->names[term->storage] : "[]");
        separator = ", ";
    }
}

static void write_opaque(const writer *w) {
    write_buffers(w, TE_INSTR_STORE);
    te_text_print(w->out, " = %s(", te_operator_of(w->kernel->instrs)->definition.name);
    write_buffers(w, TE_INSTR_LOAD);
    te_text_print(w->out, ")");
    add_line(w, te_report_take_text(w->report));
}

void te_report_formulas(te_report *report, te_report_step *step) {
    const te_kernel *kernel = step->launch.kernel;
    phrase *phrases = TE_NEW_ARRAY(&report->planner->arena, phrase, kernel->instr_count);
    writer w = {report, step, kernel, step->launch.rows, phrases, 0, &report->scratch};
    if (kernel->kind == TE_KERNEL_OPAQUE) {
        write_opaque(&w);
        return;
    }
    count_readers(&w);
    for (int i = 0; i < kernel->instr_count; i++) {
        const te_instr *instr = &kernel->instrs[i];
        phrases[i].binding = write_instr(&w, instr);
        phrases[i].text = te_report_take_text(report);
        bool is_short = instr->kind == TE_INSTR_SCALAR || instr->kind == TE_INSTR_CONSTANT ||
                        (instr->kind == TE_INSTR_LOAD && instr->arg[1] == TE_NO_ARG);
        if (instr->kind == TE_INSTR_STORE || instr->kind == TE_INSTR_SCATTER || instr->kind == TE_INSTR_GATE)
            add_line(&w, phrases[i].text);
        else if (!is_short && (phrases[i].readers > 1 || strlen(phrases[i].text) > LONGEST_INLINE))
            give_name(&w, &phrases[i]);
    }
}
