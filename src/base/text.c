#include "base/text.h"

#include "base/alloc.h"

#include <langinfo.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { INDENT = 4 };

// Makes room for `count` more bytes and the terminator.
static bool reserve(te_text *text, size_t count) {
    size_t needed = text->length + count + 1;
    if (!text->failed && needed > text->capacity) text->failed = !te_grow(&text->data, &text->capacity, needed, 1);
    return !text->failed;
}

te_phrase te_say(const char *format, ...) {
    te_phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

void te_text_append(te_text *text, const void *bytes, size_t count) {
    if (!reserve(text, count)) return;
    if (count) memcpy(text->data + text->length, bytes, count);
    text->length += count;
    text->data[text->length] = '\0';
}

[[gnu::format(printf, 2, 0)]] static void print_list(te_text *text, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int count = vsnprintf(nullptr, 0, format, again);
    va_end(again);
    if (count < 0 || !reserve(text, (size_t)count)) return;
    (void)vsnprintf(text->data + text->length, (size_t)count + 1, format, arguments);
    text->length += (size_t)count;
}

void te_text_print(te_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_list(text, format, arguments);
    va_end(arguments);
}

void te_text_line(te_text *text, const char *format, ...) {
    if (format[0] == '}' && text->depth > 0) text->depth--;
    te_text_print(text, "%*s", text->depth * INDENT, "");
    va_list arguments;
    va_start(arguments, format);
    print_list(text, format, arguments);
    va_end(arguments);
    if (text->length > 0 && text->data[text->length - 1] == '{') text->depth++;
    te_text_append(text, "\n", 1);
}

void te_text_real(te_text *text, double value, char conversion, int precision) {
    size_t start = text->length;
    te_text_print(text, conversion == 'e' ? "%.*e" : conversion == 'f' ? "%.*f" : "%.*g", precision, value);
    const char *separator = nl_langinfo(RADIXCHAR);
    char *found = text->failed || !*separator ? nullptr : strstr(text->data + start, separator);
    if (!found) return;
    const char *rest = found + strlen(separator);
    *found = '.';
    memmove(found + 1, rest, strlen(rest) + 1);
    text->length -= strlen(separator) - 1;
}

const char *te_text_string(const te_text *text) { return text->data ? text->data : ""; }

te_status te_text_status(const te_text *text) { return text->failed ? te_fail_memory() : TE_OK; }

void te_text_free(te_text *text) {
    free(text->data);
    *text = (te_text){};
}

te_status te_text_write(const te_text *text, FILE *out) {
    TE_TRY(te_text_status(text));
    bool is_written = fwrite(te_text_string(text), 1, text->length, out) == text->length && fflush(out) == 0;
    return is_written ? TE_OK : te_fail(TE_ERR_IO, "cannot write: %m");
}
