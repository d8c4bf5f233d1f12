// The four formats of a dump.
#include "dump/report.h"

static void print_bytes(te_text *out, double bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < TE_COUNT_OF(units); unit++) bytes /= 1024;
    te_text_real(out, bytes, 'f', unit > 0);
    te_text_print(out, " %s", units[unit]);
}

static const char *kind_of(const te_report_step *step) { return te_kernel_kind_name(step->launch.kernel->kind); }

static void print_heading(const te_report_step *step, int index, te_text *out) {
    te_text_print(out, "kernel %d: %s, %s", index, kind_of(step), step->loops);
    if (step->launch.row_count > 1)
        te_text_print(out, ", and %d more like it in the same launch", step->launch.row_count - 1);
}

// --- Text ---

static void print_summary(const te_report *report, te_text *out) {
    te_text_print(out, "plan: %d launch%s, ", report->step_count, report->step_count == 1 ? "" : "es");
    print_bytes(out, report->bytes);
    te_text_print(out, " moved (eager: %d, ", report->eager_launches);
    print_bytes(out, report->eager_bytes);
    te_text_print(out, "), ");
    print_bytes(out, report->temporary_bytes);
    te_text_print(out, " of temporaries\n");
}

static void print_step(const te_report_step *step, te_text *out) {
    te_text_print(out, "  moves   ");
    print_bytes(out, step->bytes);
    te_text_print(out, "; %s\n", step->variant);
    if (step->bands) te_text_print(out, "  runs    %s\n", step->bands);
    for (int i = 0; i < step->inputs.count; i++) {
        const te_report_buffer *input = &step->inputs.items[i];
        te_text_print(out, "%s%s %s", i == 0 ? "  reads   " : i % 5 ? ", " : ",\n          ", input->name, input->type);
    }
    if (step->inputs.count > 0) te_text_print(out, "\n");
    for (int i = 0; i < step->outputs.count; i++) {
        const te_report_buffer *output = &step->outputs.items[i];
        te_text_print(out, "  writes  %s %s%s, because %s", output->name, output->type,
                      output->is_local      ? " a band at a time"
                      : output->is_in_place ? " in place"
                                            : "",
                      output->reason);
        te_text_print(out, "%s%s\n", output->remark ? "; " : "", output->remark ? output->remark : "");
    }
    for (int i = 0; i < step->formulas.count; i++) te_text_print(out, "    %s\n", step->formulas.items[i]);
}

void te_report_as_text(const te_report *report, te_text *out) {
    print_summary(report, out);
    for (int i = 0; i < report->step_count; i++) {
        te_text_print(out, "\n");
        print_heading(&report->steps[i], i, out);
        te_text_print(out, "\n");
        print_step(&report->steps[i], out);
    }
}

// --- Source ---

void te_report_as_source(const te_report *report, te_text *out) {
    for (int i = 0; i < report->step_count; i++) {
        const te_launch *launch = &report->steps[i].launch;
        int twin = 0;
        while (report->steps[twin].launch.kernel != launch->kernel ||
               report->steps[twin].launch.variant != launch->variant)
            twin++;
        te_text_print(out, "%s// kernel %d: %s\n", i ? "\n" : "", i, kind_of(&report->steps[i]));
        if (twin < i)
            te_text_print(out, "// The same source as kernel %d.\n", twin);
        else
            report->device->ops->emit(report->device, launch->kernel, launch->variant, out);
    }
}

// --- DOT ---

// A buffer that is written in place is one node, with an edge each way.
void te_report_as_dot(const te_report *report, te_text *out) {
    te_text_print(out, "digraph plan {\n  node [fontname=monospace];\n");
    for (int i = 0; i < report->step_count; i++) {
        const te_report_step *step = &report->steps[i];
        te_text_print(out, "  kernel%d [shape=box, label=\"", i);
        print_heading(step, i, out);
        for (int j = 0; j < step->formulas.count; j++) te_text_print(out, "\\l%s", step->formulas.items[j]);
        te_text_print(out, "\\l\"];\n");
        for (int j = 0; j < step->inputs.count; j++)
            te_text_print(out, "  %s -> kernel%d [label=\"%s\"];\n", step->inputs.items[j].name, i,
                          step->inputs.items[j].type);
        for (int j = 0; j < step->outputs.count; j++) {
            const te_report_buffer *output = &step->outputs.items[j];
            te_text_print(out, "  kernel%d -> %s [label=\"%s%s\", tooltip=\"%s\"];\n", i, output->name, output->type,
                          output->is_in_place ? " in place" : "", output->reason);
        }
    }
    te_text_print(out, "}\n");
}

// --- JSON ---

static void print_json_buffers(const char *key, const te_report_buffers *buffers, te_text *out) {
    te_text_print(out, ",\n   \"%s\": [", key);
    for (int i = 0; i < buffers->count; i++) {
        const te_report_buffer *buffer = &buffers->items[i];
        te_text_print(out, "%s{\"name\": \"%s\", \"type\": \"%s\"", i ? ", " : "", buffer->name, buffer->type);
        if (buffer->reason)
            te_text_print(out, ", \"in_place\": %s, \"reason\": \"%s\"", buffer->is_in_place ? "true" : "false",
                          buffer->reason);
        if (buffer->is_local) te_text_print(out, ", \"local\": true");
        if (buffer->remark) te_text_print(out, ", \"remark\": \"%s\"", buffer->remark);
        te_text_print(out, "}");
    }
    te_text_print(out, "]");
}

static void print_json_count(const char *key, double count, te_text *out) {
    te_text_print(out, ", \"%s\": ", key);
    te_text_real(out, count, 'f', 0);
}

static void print_json_step(const te_report_step *step, te_text *out) {
    te_text_print(out, "  {\"kind\": \"%s\", \"loops\": \"%s\", \"variant\": \"%s\", \"rows\": %d", kind_of(step),
                  step->loops, step->variant, step->launch.row_count);
    print_json_count("bytes", step->bytes, out);
    if (step->bands) te_text_print(out, ", \"bands\": \"%s\"", step->bands);
    print_json_buffers("inputs", &step->inputs, out);
    print_json_buffers("outputs", &step->outputs, out);
    te_text_print(out, ",\n   \"formulas\": [");
    for (int i = 0; i < step->formulas.count; i++)
        te_text_print(out, "%s\"%s\"", i ? ", " : "", step->formulas.items[i]);
    te_text_print(out, "]}");
}

void te_report_as_json(const te_report *report, te_text *out) {
    te_text_print(out, "{\"launches\": %d", report->step_count);
    print_json_count("bytes", report->bytes, out);
    print_json_count("eager_launches", report->eager_launches, out);
    print_json_count("eager_bytes", report->eager_bytes, out);
    print_json_count("temporary_bytes", report->temporary_bytes, out);
    te_text_print(out, ", \"kernels\": [");
    for (int i = 0; i < report->step_count; i++) {
        te_text_print(out, "%s\n", i ? "," : "");
        print_json_step(&report->steps[i], out);
    }
    te_text_print(out, "]}\n");
}
