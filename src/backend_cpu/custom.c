#include "backend_cpu/custom.h"

#include "backend_cpu/division.h"
#include "backend_cpu/library.h"
#include "base/alloc.h"
#include "kernel/source.h"

#include <string.h>

#define PREFIX "one_"

// Rare paths are inlined here, as a call would keep the compiler from vectorizing the loop over the lanes.
static const char scalar_prelude[] =
    "#define rare_fn fn\n"
    "typedef int b32, i32; typedef unsigned u32; typedef long i64; typedef unsigned long u64;\n"
    "typedef float f32; typedef double f64;\n\n";

// What GLSL has and C lacks.
static const char conversions[] = "#define " PREFIX "i32(x) ((int)(x))\n#define " PREFIX "i64(x) ((long)(x))\n"
                                  "#define " PREFIX "f32(x) ((float)(x))\n#define " PREFIX "f64(x) ((double)(x))\n"
                                  "#define int(x) ((int)(x))\n#define float(x) ((float)(x))\n"
                                  "#define bool _Bool\n#define true 1\n#define false 0\n\n";

bool te_has_snippets(const te_kernel *kernel) {
    for (int i = 0; i < kernel->instr_count; i++)
        if (te_operator_of(&kernel->instrs[i])) return true;
    return false;
}

void te_emit_snippet_options(te_text *out, const te_kernel *kernel) {
    if (!te_has_snippets(kernel)) return;
    te_text_print(out,
                  "#ifndef __clang__\n#pragma GCC optimize(\"O2\", \"tree-vectorize\", \"vect-cost-model=unlimited\", "
                  "\"no-trapping-math\", \"no-math-errno\", \"fp-contract=off\", \"wrapv\", \"no-strict-aliasing\", "
                  "\"no-thread-jumps\")\n"
                  "#endif\n");
}

// The scalar library has the names of the vector one, so each of its types and functions gets the prefix.
static void append_renamed(te_text *out, const char *text) {
    while (*text) {
        size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
        bool is_type =
            length == 3 && strchr("biuf", *text) && (!strncmp(text + 1, "32", 2) || !strncmp(text + 1, "64", 2));
        if (is_type || (*text != '_' && memchr(text, '_', length))) te_text_print(out, PREFIX);
        te_text_append(out, text, length ? length : 1);
        text += length ? length : 1;
    }
}

static void print_scalar_library(te_text *out, const te_kernel *kernel) {
    te_text calls = {};
    te_text library = {};
    for (int i = 0; i < kernel->instr_count; i++)
        if (te_kernel_introduces_snippet(kernel, i)) te_source_snippet_calls(&calls, &kernel->instrs[i]);
    te_source_link(&library, te_text_string(&calls), (const char *const[]){te_cpu_scalar_text, nullptr});
    append_renamed(out, scalar_prelude);
    append_renamed(out, te_text_string(&library));
    te_text_print(out, "%s", conversions);
    out->failed |= calls.failed || library.failed;
    te_text_free(&calls);
    te_text_free(&library);
}

static void print_scalar_function(te_text *out, const te_instr *instr) {
    te_text function = {};
    te_source_snippet(&function, instr, PREFIX, false);
    te_print_guarded(out, te_text_string(&function));
    out->failed |= function.failed;
    te_text_free(&function);
}

static void print_vector_function(te_text *out, const te_instr *instr) {
    const te_operator_definition *definition = &te_operator_of(instr)->definition;
    const char *type = te_source_type(instr->type);
    te_text_print(out, "fn %s custom_%s_%s(", type, definition->name, type);
    for (size_t k = 0; k < definition->input_count; k++) te_text_print(out, "%s%s x%zu", k ? ", " : "", type, k);
    te_text_print(out, ") {\n    union { %s all; " PREFIX "%s lane[LANES]; } y", type, type);
    for (size_t k = 0; k < definition->input_count; k++) te_text_print(out, ", in%zu = {x%zu}", k, k);
    te_text_print(out, ";\n    for (int i = 0; i < LANES; i++) y.lane[i] = " PREFIX "custom_%s_%s(", definition->name,
                  type);
    for (size_t k = 0; k < definition->input_count; k++) te_text_print(out, "%sin%zu.lane[i]", k ? ", " : "", k);
    te_text_print(out, ");\n    return y.all;\n}\n\n");
}

void te_emit_snippets(te_text *out, const te_kernel *kernel) {
    if (!te_has_snippets(kernel)) return;
    print_scalar_library(out, kernel);
    te_print_division_guards(out);
    for (int i = 0; i < kernel->instr_count; i++) {
        if (!te_kernel_introduces_snippet(kernel, i)) continue;
        print_scalar_function(out, &kernel->instrs[i]);
        print_vector_function(out, &kernel->instrs[i]);
    }
}

static te_array array_at(const te_launch *launch, size_t index) {
    const int64_t *words = launch->rows + te_array_word(index);
    te_array array = {launch->kernel->instrs[1 + index].type, {.rank = (int)words[1]}, nullptr};
    memcpy(array.shape.dim, words + 2, sizeof array.shape.dim);
    memcpy((void *)&array.data, words, sizeof array.data);
    return array;
}

te_status te_call_opaque(const te_launch *launch) {
    const te_operator_definition *definition = &te_operator_of(launch->kernel->instrs)->definition;
    size_t count = definition->input_count + definition->output_count;
    te_array *arrays = te_calloc(count, sizeof *arrays);
    if (!arrays) return TE_ERR_MEMORY;
    for (size_t i = 0; i < count; i++) arrays[i] = array_at(launch, i);
    te_array_call call = {definition->input_count,
                          definition->output_count,
                          arrays,
                          arrays + definition->input_count,
                          launch->rows + te_array_word(count),
                          launch->rows[0],
                          definition->user};
    uint64_t mark = te_error_mark();
    te_status status = te_explain(mark, definition->cpu(&call), "its function failed");
    free(arrays);
    return te_blame(definition->name, status);
}
