#include "backend_cpu/division.h"

#include "kernel/custom.h"

#include <string.h>

// (x * y) / 1 and (x * y) % 1 are the results wanted where y is 0 or -1. For floats the condition is a constant.
static const char guards[] = "#define te_divide(left, op, right) ({ \\\n"
                             "    __auto_type te_left = (left); __auto_type te_right = (right); \\\n"
                             "    __typeof__(te_left op te_right) te_x = te_left, te_y = te_right; \\\n"
                             "    (__typeof__(te_x))0.5 == 0 && (te_y == 0 || (te_y < 0 && te_y == -1)) \\\n"
                             "        ? (te_x * te_y) op 1 : te_x op te_y; })\n"
                             "#define te_divide_in(target, op, right) \\\n"
                             "    ({ __auto_type te_at = &(target); *te_at = te_divide(*te_at, op, right); })\n\n";

void te_print_division_guards(te_text *out) { te_text_print(out, "%s", guards); }

// --- Where things end ---

static bool is_one_of(const char *text, const char *characters) { return *text && strchr(characters, *text); }

static bool is_word(const char *text) {
    return (*text >= '0' && *text <= '9') || ((*text | ' ') >= 'a' && (*text | ' ') <= 'z') || is_one_of(text, "_.");
}

// `words` has a space before and after each.
static bool is_among(const char *text, const char *words) {
    size_t length = te_snippet_token_length(text);
    for (; *text && words[1]; words = strchr(words + 1, ' '))
        if (strncmp(words + 1, text, length) == 0 && words[1 + length] == ' ') return true;
    return false;
}

// Comments and directives count as space.
static const char *past_space(const char *text) {
    for (;;) {
        text += strspn(text, " \t\r\n");
        if (*text == '#' || strncmp(text, "//", 2) == 0)
            text += strcspn(text, "\n");
        else if (strncmp(text, "/*", 2) == 0 && strstr(text + 2, "*/"))
            text = strstr(text + 2, "*/") + 2;
        else
            return text;
    }
}

static const char *next_token(const char *text) {
    return *text ? past_space(text + te_snippet_token_length(text)) : text;
}

// The first of `stops`, or closing bracket, that is outside any brackets or conditional.
static const char *end_of_expression(const char *text, const char *stops) {
    int depth = 0;
    int questions = 0;
    for (text = past_space(text); *text; text = next_token(text)) {
        if (depth == 0 && (is_one_of(text, ")]}") || (questions == 0 && is_one_of(text, stops)))) break;
        if (depth == 0) questions += (*text == '?') - (*text == ':' && questions > 0);
        depth += is_one_of(text, "([{") - is_one_of(text, ")]}");
    }
    return text;
}

static const char *past_brackets(const char *text) { return next_token(end_of_expression(text + 1, "")); }

static bool is_cast(const char *text) {
    if (*text != '(') return false;
    const char *first = text = next_token(text);
    while (is_among(text, " T bool int float double char short long signed unsigned ")) text = next_token(text);
    return text != first && *text == ')';
}

// Past an operand of *, / or %, or NULL if none starts here.
static const char *past_factor(const char *text) {
    while (is_one_of(text, "+-!~*") || is_cast(text)) text = *text == '(' ? past_brackets(text) : next_token(text);
    if (is_among(text, " return else do case if for while switch ") || !(is_word(text) || *text == '(')) return nullptr;
    if (*text != '(') text = next_token(text);
    while (is_one_of(text, "([") || strncmp(text, "++", 2) == 0 || strncmp(text, "--", 2) == 0)
        text = is_one_of(text, "([") ? past_brackets(text) : past_space(text + 2);
    return text;
}

// Past an operator of a product and its right operand, or NULL.
static const char *past_next_factor(const char *text) {
    return is_one_of(text, "*/%") ? past_factor(next_token(text)) : nullptr;
}

// A positive literal is a safe divisor, and may be part of a constant expression.
static bool needs_guard(const char *sign) { return *sign != '*' && !is_one_of(next_token(sign), "123456789"); }

// --- Printing ---

static void print_span(te_text *out, const char *text, const char *end);

// Copies text, and guards only what is in brackets.
static void print_outline(te_text *out, const char *text, const char *end) {
    while (text < end) {
        const char *next = next_token(text);
        te_text_append(out, text, (size_t)(next - text));
        if (is_one_of(text, "([")) {
            text = next;
            next = end_of_expression(text, "");
            print_span(out, text, next);
        }
        text = next;
    }
}

// `sign` follows the first factor. Returns the end of the product.
static const char *print_product(te_text *out, const char *text, const char *sign) {
    for (const char *at = sign; past_next_factor(at); at = past_next_factor(at))
        if (needs_guard(at)) te_text_print(out, " te_divide(");
    print_outline(out, text, sign);
    for (const char *end; (end = past_next_factor(sign)); sign = end) {
        if (needs_guard(sign))
            te_text_print(out, ", %c,", *sign);
        else
            te_text_print(out, "%c", *sign);
        te_text_append(out, sign + 1, (size_t)(next_token(sign) - sign - 1));
        print_outline(out, next_token(sign), end);
        if (needs_guard(sign)) te_text_print(out, ")");
    }
    return sign;
}

static const char *print_assignment(te_text *out, const char *text, const char *sign) {
    const char *end = end_of_expression(sign + 2, ";,:");
    te_text_print(out, " te_divide_in(");
    print_outline(out, text, sign);
    te_text_print(out, ", %c, (", *sign);
    print_span(out, sign + 2, end);
    te_text_print(out, "))");
    return end;
}

static void print_span(te_text *out, const char *text, const char *end) {
    te_text_append(out, text, (size_t)(past_space(text) - text));
    bool follows_operand = false; // so that a sign is an operator, not a prefix
    for (text = past_space(text); text < end;) {
        const char *sign = follows_operand && is_one_of(text, "+-") ? nullptr : past_factor(text);
        follows_operand = sign != nullptr;
        if (sign) {
            text = (is_one_of(sign, "/%") && sign[1] == '=' ? print_assignment : print_product)(out, text, sign);
            continue;
        }
        const char *next = next_token(text);
        if (*next == '(' && is_among(text, " if for while switch ")) next = past_brackets(next);
        if (is_one_of(text, "([")) next = past_brackets(text);
        print_outline(out, text, next);
        text = next;
    }
}

void te_print_guarded(te_text *out, const char *source) { print_span(out, source, source + strlen(source)); }
