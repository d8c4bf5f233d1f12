#include "backend_cpu/bundle.h"

#include "backend_cpu/custom.h"
#include "backend_cpu/emit.h"

#include <string.h>

typedef struct {
    const char *start;
    size_t length;
} word;

typedef TE_LIST(word) word_list;

typedef struct {
    te_text form;
    int member;
    size_t number;
} printed_sweep;

typedef struct {
    const te_isa *isa;
    te_text sweeps;
    TE_LIST(printed_sweep) printed;
} bundle;

// Snippets bring macros and options of their own.
int te_bundle_family(const te_machine *machine, const te_kernel *kernel) {
    return te_has_snippets(kernel) ? 0 : te_lane_count(machine, kernel);
}

static size_t index_of(const word_list *words, word wanted) {
    size_t i = 0;
    while (i < words->count &&
           (words->items[i].length != wanted.length || memcmp(words->items[i].start, wanted.start, wanted.length) != 0))
        i++;
    return i;
}

static bool is_given_a_value(word name) {
    return strcspn(name.start, "0123456789") < name.length && strncmp(name.start + name.length, " = ", 3) == 0;
}

// A sweep's variables are numbered by its kernel's instructions. Its form has them in the order of their declarations
// instead, so two sweeps of one form are the same function.
static void print_form(te_text *form, const char *text) {
    word_list variables = {};
    while (*text) {
        word next = {text, strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789")};
        size_t index = next.length ? index_of(&variables, next) : variables.count;
        if (index == variables.count && is_given_a_value(next) && !TE_PUSH(variables, next)) form->failed = true;
        size_t length = next.length ? next.length : 1;
        if (index < variables.count)
            te_text_print(form, "@%zu", index);
        else
            te_text_append(form, text, length);
        text += length;
    }
    free(variables.items);
}

static const printed_sweep *find_twin(const bundle *self, const te_text *form) {
    for (size_t i = 0; i < self->printed.count; i++)
        if (strcmp(te_text_string(&self->printed.items[i].form), te_text_string(form)) == 0)
            return &self->printed.items[i];
    return nullptr;
}

static void add_sweep(bundle *self, const te_kernel *kernel, const te_code *code, int member, size_t number) {
    te_phrase name = te_sweep_name(member, number);
    te_text text = {};
    printed_sweep sweep = {.member = member, .number = number};
    te_emit_sweep(&text, self->isa, kernel, code, number, name.text);
    if (!text.failed) print_form(&sweep.form, strstr(text.data, name.text) + strlen(name.text));
    const printed_sweep *twin = find_twin(self, &sweep.form);
    if (twin) {
        te_phrase first = te_sweep_name(twin->member, twin->number);
        te_text_line(&self->sweeps, "__typeof__(%s) %s __attribute__((alias(\"%s\")));", first.text, name.text,
                     first.text);
    } else {
        te_text_append(&self->sweeps, text.data, text.length);
    }
    bool is_kept = !twin && TE_PUSH(self->printed, sweep);
    self->sweeps.failed |= text.failed || sweep.form.failed || (!twin && !is_kept);
    if (!is_kept) te_text_free(&sweep.form);
    te_text_free(&text);
}

static void add_member(bundle *self, const te_machine *machine, te_kernel_variant given, int member) {
    te_code *code = te_code_build(machine, given.kernel, given.variant);
    self->sweeps.failed |= !code;
    for (size_t s = 0; code && s < code->sweeps.count; s++)
        if (te_has_function(&code->sweeps.items[s])) add_sweep(self, te_kernel_of(code, given.kernel), code, member, s);
    te_code_free(code);
}

void te_emit_bundle(te_text *out, const te_machine *machine, const te_kernel_variant members[], int count) {
    bundle self = {.isa = machine->isa};
    for (int i = 0; i < count; i++) add_member(&self, machine, members[i], i + 1);
    te_emit_unit(out, machine->isa, members->kernel, te_bundle_family(machine, members->kernel), &self.sweeps);
    for (size_t i = 0; i < self.printed.count; i++) te_text_free(&self.printed.items[i].form);
    free(self.printed.items);
    te_text_free(&self.sweeps);
}
