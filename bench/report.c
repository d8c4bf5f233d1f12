#include "report.h"

#include "problem.h"

#include <inttypes.h>
#include <math.h>

static const char *const bound_names[] = {"", "read", "copy", "update", "FMA"};

static void json_string(FILE *out, const char *key, const char *text) {
    fprintf(out, "\"%s\": \"", key);
    for (; *text; text++) {
        if (*text == '"' || *text == '\\' || (unsigned char)*text < ' ')
            fprintf(out, "\\u%04x", (unsigned)*text);
        else
            fputc(*text, out);
    }
    fputc('"', out);
}

static void json_number(FILE *out, const char *key, double value) {
    if (isfinite(value))
        fprintf(out, ", \"%s\": %.6g", key, value);
    else
        fprintf(out, ", \"%s\": null", key);
}

static void print_time(double seconds) {
    if (isnan(seconds))
        printf(" %11s", "-");
    else if (seconds < 1e-4)
        printf(" %8.2f us", seconds * 1e6);
    else
        printf(" %8.3f ms", seconds * 1e3);
}

static void print_number(int width, int decimals, double value, const char *unit) {
    if (value > 0)
        printf(" %*.*f%s", width - (*unit != '\0'), decimals, value, unit);
    else
        printf(" %*s", width, "-");
}

void bench_report_begin(bench_report *report, const char *device) {
    const bench_ceilings *c = &report->ceilings;
    printf("%s\n", device);
    if (c->flops > 0)
        printf("ceilings: read %.1f, copy %.1f, update in place %.1f GB/s; FMA %.0f GFLOP/s in f32\n", c->read / 1e9,
               c->copy / 1e9, c->update / 1e9, c->flops / 1e9);
    else
        printf("ceiling: copy %.1f GB/s\n", c->copy / 1e9);
    printf("\n%-36s %11s %11s %7s %8s %8s %8s %s\n", "problem", "fused", "eager", "gain", "launches", "GB/s", "GFLOP/s",
           "of ceiling");
    if (!report->json) return;
    fputc('{', report->json);
    json_string(report->json, "device", device);
    json_number(report->json, "read_bytes_per_second", c->read);
    json_number(report->json, "copy_bytes_per_second", c->copy);
    json_number(report->json, "update_bytes_per_second", c->update);
    json_number(report->json, "peak_flops", c->flops > 0 ? c->flops : NAN);
    fputs(", \"results\": [", report->json);
}

static void json_row(const bench_report *report, const bench_problem *p, const bench_result *result) {
    FILE *out = report->json;
    fputs(report->rows ? ",\n  {" : "\n  {", out);
    json_string(out, "problem", p->name);
    fputs(", ", out);
    if (result->failure[0]) {
        json_string(out, "failure", result->failure);
    } else {
        json_string(out, "ceiling", bound_names[result->bound]);
        json_number(out, "share_of_ceiling", result->share);
        json_number(out, "fused_seconds", result->fused);
        json_number(out, "eager_seconds", result->eager);
        json_number(out, "launches", (double)result->launches);
        json_number(out, "bytes", p->bytes_read + p->bytes_written);
        json_number(out, "flops", p->flops);
    }
    fputc('}', out);
}

void bench_report_row(bench_report *report, const bench_problem *p, const bench_result *result) {
    printf("%-36s", p->name);
    if (result->failure[0]) {
        printf(" %s\n", result->failure);
    } else {
        print_time(result->fused);
        print_time(result->eager);
        print_number(7, 1, result->eager / result->fused, "x");
        printf(" %8" PRId64, result->launches);
        print_number(8, 1, (p->bytes_read + p->bytes_written) / result->fused / 1e9, "");
        print_number(8, 0, p->flops / result->fused / 1e9, "");
        print_number(4, 0, 100 * result->share, "%");
        printf(" %s\n", bound_names[result->bound]);
    }
    fflush(stdout);
    if (report->json) json_row(report, p, result);
    report->rows++;
}

void bench_report_end(bench_report *report) {
    if (report->json) fputs("\n]}\n", report->json);
}

static void print_input(const bench_input *in) {
    printf("{\"type\": \"%s\", \"shape\": [", bench_type_name(in->type));
    for (int axis = 0; axis < in->shape.rank; axis++) printf("%s%" PRId64, axis ? ", " : "", in->shape.dim[axis]);
    printf("], \"low\": %.17g, \"high\": %.17g, \"on_host\": %s}", in->low, in->high, in->on_host ? "true" : "false");
}

void bench_print_problem(const bench_problem *p) {
    printf("{\"name\": \"%s\", \"formula\": \"%s\", \"inputs\": [", p->name, bench_formula(p));
    for (int input = 0; input < p->input_count; input++) {
        fputs(input ? ", " : "", stdout);
        print_input(&p->inputs[input]);
    }
    fputs("], \"overwrites\": [", stdout);
    for (int output = 0; output < p->output_count && p->outputs[output].input >= 0; output++)
        printf("%s%d", output ? ", " : "", p->outputs[output].input);
    fputs("], \"samples\": [", stdout);
    for (int s = 0; s < p->sample_count; s++) {
        const bench_sample *sample = &p->samples[s];
        printf("%s[%d, %" PRId64 ", %.17g, %.3g]", s ? ", " : "", sample->output, sample->index, sample->value,
               sample->tolerance);
    }
    puts("]}");
}
