// A user's snippet as a scalar function.
#include "kernel/custom.h"
#include "kernel/source.h"

#include <string.h>

#define DIGITS "0123456789"
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

bool te_kernel_introduces_snippet(const te_kernel *kernel, int index) {
    const te_instr *instr = &kernel->instrs[index];
    if (!te_operator_of(instr) || !te_operator_of(instr)->definition.snippet) return false;
    for (const te_instr *earlier = kernel->instrs; earlier < instr; earlier++)
        if (te_operator_of(earlier) == te_operator_of(instr) && earlier->type == instr->type) return false;
    return true;
}

size_t te_snippet_token_length(const char *text) {
    bool is_number = strspn(text + (*text == '.'), DIGITS) > 0;
    size_t length = strspn(text, is_number ? WORD_CHARACTERS "." : WORD_CHARACTERS);
    bool has_signed_exponent =
        is_number && text[1] != 'x' && strchr("eE", text[length - 1]) && (text[length] == '-' || text[length] == '+');
    if (has_signed_exponent) length += 1 + strspn(text + length + 1, WORD_CHARACTERS);
    return length ? length : 1;
}

static bool is_token(const char *text, size_t length, const char *word) {
    return strlen(word) == length && memcmp(text, word, length) == 0;
}

// The library's name for the function that `text` begins a call of, or NULL.
static const char *function_called(const char *text, size_t length) {
    if (text[length + strspn(text + length, " ")] != '(') return nullptr;
    if (is_token(text, length, "min")) return te_ops[TE_OP_MINIMUM].name;
    if (is_token(text, length, "max")) return te_ops[TE_OP_MAXIMUM].name;
    for (te_op op = 0; op < TE_OP_SELECT; op++)
        if (is_token(text, length, te_ops[op].name) && (!te_ops[op].infix || op == TE_OP_MOD || op == TE_OP_FLOOR_DIV))
            return te_ops[op].name;
    return nullptr;
}

static bool is_bare_real(const char *text, size_t length) {
    return strspn(text + (*text == '.'), DIGITS) > 0 && strspn(text, DIGITS ".eE+-") >= length &&
           strspn(text, DIGITS) < length;
}

void te_source_snippet_calls(te_text *out, const te_instr *instr) {
    for (const char *text = te_operator_of(instr)->definition.snippet; *text; text += te_snippet_token_length(text)) {
        const char *function = function_called(text, te_snippet_token_length(text));
        if (function) te_text_print(out, "%s_%s\n", function, te_source_type(instr->type));
    }
}

static bool has_return(const char *text) {
    for (; *text; text += te_snippet_token_length(text))
        if (is_token(text, te_snippet_token_length(text), "return")) return true;
    return false;
}

// A real literal is a double in C and a float in GLSL, unless it says otherwise.
static void print_body(te_text *out, const char *text, te_dtype type, const char *prefix, bool is_glsl) {
    for (size_t length = 0; *text; text += length) {
        length = te_snippet_token_length(text);
        const char *function = function_called(text, length);
        if (function)
            te_text_print(out, "%s%s_%s", prefix, function, te_source_type(type));
        else
            te_text_append(out, text, length);
        if (is_bare_real(text, length)) te_text_print(out, "%s", type != TE_F64 ? "f" : is_glsl ? "lf" : "");
    }
}

void te_source_snippet(te_text *out, const te_instr *instr, const char *prefix, bool is_glsl) {
    const te_operator_definition *definition = &te_operator_of(instr)->definition;
    const char *type = te_source_type(instr->type);
    bool is_expression = !has_return(definition->snippet);
    te_text_print(out, "// %s, version %d\n", definition->name, definition->version);
    if (is_glsl)
        te_text_print(out, "#define T %s\n", type);
    else
        te_text_print(out, "#define T %s%s\n", prefix, type);
    te_text_print(out, "fn let T %scustom_%s_%s(", prefix, definition->name, type);
    for (size_t k = 0; k < definition->input_count; k++) te_text_print(out, "%sT %c", k ? ", " : "", (char)('a' + k));
    te_text_print(out, ") {%s\n#line 1\n", is_expression ? " return T(" : "");
    print_body(out, definition->snippet, instr->type, prefix, is_glsl);
    te_text_print(out, "\n%s}\n#undef T\n\n", is_expression ? "); " : "");
}
