// Programs as C. Each op has a line of C with the words of CALLS in it, which are replaced one by one.
#include "model.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MOST_LITERAL_ELEMENTS = 32 };

static const char *const forms[OP_COUNT] = {
#define CALL(name, arguments) [OP_##name] = "te_tensor *SELF = te_" #name #arguments,
    CALLS[OP_topk_indices] = "te_tensor *SELF; te_topk(T0, N0, AXIS, &SELF)",
    [OP_from_host] = "te_tensor *SELF = te_from_host(ctx, TYPE, SHAPE, DATA)",
    [OP_copy_to] = "te_tensor *SELF = te_copy_to(ctx, T0)",
    [OP_uniform] = "te_tensor *SELF = te_uniform(ctx, TYPE, SHAPE, A0)",
    [OP_normal] = "te_tensor *SELF = te_normal(ctx, TYPE, SHAPE, A0)",
    [OP_derivative] = "te_tensor *SELF; te_grad(T0, 1, &T1, &SELF); SELF = te_sum(te_mul(SELF, T2), TE_ALL)",
    [OP_wrap] = "te_tensor *SELF = te_wrap(ctx, TYPE, SHAPE, T0 + N0)",
    [OP_wrap_const] = "te_tensor *SELF = te_wrap_const(ctx, TYPE, SHAPE, T0 + N0)",
    [OP_wrap_strided] = "te_tensor *SELF = te_wrap_strided(ctx, TYPE, SHAPE, STRIDES, T0 + N0)",
    [OP_scope_return] = "te_tensor *SELF = te_scope_return(ctx, T0)",
    [OP_memory] = "ELEMENT *SELF = DATA",
    [OP_assign] = "te_assign(T0, A1)",
    [OP_write] = "te_write(T0, DATA, BYTES)",
    [OP_bad_assign] = "te_assign(T0, te_flip(T0, TE_MAX_RANK))",
    [OP_scope_begin] = "te_scope_begin(ctx)",
    [OP_scope_end] = "te_scope_end(ctx)",
    [OP_record] = "te_record(ctx)",
    [OP_commit] = "te_commit(ctx)",
    [OP_discard] = "te_discard(ctx)",
    [OP_compile] = "te_plan *SELF = te_compile(ctx)",
    [OP_run] = "te_run(T0)",
    [OP_plan_free] = "te_plan_free(T0)",
    [OP_keep] = "te_keep(T0)",
    [OP_release] = "te_release(T0)",
    [OP_eval] = "te_eval_many(PARTS)",
    [OP_set_fusion] = "te_set(ctx, TE_OPT_FUSION, N0)",
    [OP_check] = "te_print(T0, stdout)",
    [OP_check_idle] = "te_sync(ctx)",
};

static const char *const element_types[] = {"uint8_t",  "int8_t",   "uint8_t", "int32_t", "int64_t",
                                            "uint16_t", "uint16_t", "float",   "double"};

static void print_integer(int64_t x, FILE *out) {
    if (x == INT64_MIN)
        fputs("INT64_MIN", out);
    else
        fprintf(out, "%" PRId64, x);
}

static void print_real(double x, int digits, FILE *out) {
    if (isnan(x))
        fputs("NAN", out);
    else if (isinf(x))
        fputs(x < 0 ? "-INFINITY" : "INFINITY", out);
    else if (x == floor(x) && fabs(x) < 1e9)
        fprintf(out, "%.1f", x);
    else
        fprintf(out, "%.*g", digits, x);
}

static void print_list(const char *opening, int count, const int64_t values[], const char *closing, FILE *out) {
    fputs(opening, out);
    for (int i = 0; i < count; i++) fprintf(out, "%s%" PRId64, i ? ", " : "", values[i]);
    fputs(closing, out);
}

static void print_shape(te_shape shape, FILE *out) {
    if (shape.rank == 0)
        fputs("TE_SCALAR", out);
    else
        print_list("TE_SHAPE(", shape.rank, shape.dim, ")", out);
}

static void print_axes(te_axes axes, FILE *out) {
    int64_t wide[TE_MAX_RANK] = {};
    for (int i = 0; i < axes.count; i++) wide[i] = axes.axis[i];
    if (axes.count <= 0)
        fprintf(out, "(te_axes){.count = %d, .keep = %d}", axes.count, axes.keep);
    else
        print_list(axes.keep ? "TE_KEEP(" : "TE_AXES(", axes.count, wide, ")", out);
}

static void print_operand(operand x, FILE *out) {
    if (x.number.kind == TE_ARG_REAL)
        print_real(x.number.real, 17, out);
    else if (x.number.kind == TE_ARG_INT)
        print_integer(x.number.integer, out);
    else
        fprintf(out, "t%d", x.tensor);
}

static void print_parts(const statement *s, FILE *out) {
    fprintf(out, "%d, (te_tensor *[]){", s->count);
    for (int i = 0; i < s->count; i++) fprintf(out, "%st%d", i ? ", " : "", s->in[i].tensor);
    fputs("}", out);
}

static void print_data(oracle_ref x, oracle_recipe recipe, FILE *out) {
    if (x->count == 0 || x->count > MOST_LITERAL_ELEMENTS) {
        fprintf(out, "oracle_to_host(oracle_sample(%s, TE_SHAPE(%" PRId64 "), ", oracle_type_name(x->type), x->count);
        fprintf(out, "(oracle_recipe){%u, %" PRIu64 ", %" PRId64 "}))", recipe.flavor, recipe.seed, recipe.bound);
        return;
    }
    const uint16_t *halves = oracle_to_host(x);
    fprintf(out, "(%s[]){", element_types[x->type]);
    for (int64_t i = 0; i < x->count; i++) {
        if (i) fputs(", ", out);
        if (!oracle_is_float(x->type))
            print_integer(x->at[i]->integer, out);
        else if (oracle_type_size(x->type) == 2)
            fprintf(out, "0x%04x", halves[i]);
        else
            print_real(x->at[i]->low, x->type == TE_F64 ? 17 : 9, out);
    }
    fputs("}", out);
}

// `subject` is the tensor that the statement makes or, if it makes none, its first operand.
static void print_word(const char *word, const statement *s, variable self, oracle_ref subject, FILE *out) {
    bool is_numbered = isdigit((unsigned char)word[1]);
    if (is_numbered && word[0] == 'N')
        print_integer(s->n[word[1] - '0'], out);
    else if (is_numbered)
        print_operand(s->in[word[1] - '0'], out);
    else if (!strcmp(word, "SELF"))
        fprintf(out, "t%d", self);
    else if (!strcmp(word, "CTX"))
        fputs("ctx,", out);
    else if (!strcmp(word, "SHAPE"))
        print_shape(s->shape, out);
    else if (!strcmp(word, "AXES"))
        print_axes(s->axes, out);
    else if (!strcmp(word, "AXIS"))
        print_integer(s->axis, out);
    else if (!strcmp(word, "TEXT"))
        fprintf(out, "\"%s\"", s->text);
    else if (!strcmp(word, "PARTS"))
        print_parts(s, out);
    else if (!strcmp(word, "STRIDES"))
        print_list("(int64_t[TE_MAX_RANK]){", s->shape.rank, s->strides, "}", out);
    else if (subject && !strcmp(word, "TYPE"))
        fputs(oracle_type_name(subject->type), out);
    else if (subject && !strcmp(word, "ELEMENT"))
        fputs(element_types[subject->type], out);
    else if (subject && !strcmp(word, "DATA"))
        print_data(subject, s->recipe, out);
    else if (subject && !strcmp(word, "BYTES"))
        fprintf(out, "%zu", oracle_bytes(subject));
    else
        fputs(word, out);
}

static void print_statement(const model *m, const statement *s, variable self, FILE *out) {
    const model_variable *subject = &m->variables[m->variables[self].value ? self : s->in[0].tensor];
    const char *form = s->op == OP_check && subject->is_memory ? "(void)T0" : forms[s->op];
    fputs("    ", out);
    while (*form) {
        size_t length = strspn(form, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz0123456789");
        char word[32];
        snprintf(word, sizeof word, "%.*s", length ? (int)length : 1, form);
        if (isupper((unsigned char)*word))
            print_word(word, s, self, subject->value, out);
        else
            fputs(word, out);
        form += strlen(word);
    }
    fputs(";\n", out);
}

void program_print(const program *p, FILE *out) {
    static model m;
    m = (model){};
    for (int i = 0; i < p->count; i++) {
        if (p->at[i].op != OP_nothing && model_step(&m, &p->at[i], i)) print_statement(&m, &p->at[i], i, out);
    }
    oracle_free_all();
}
