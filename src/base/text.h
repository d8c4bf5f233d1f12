// A growing string of text or bytes, empty when zeroed.
// Running out of memory sets `failed` and makes later appends do nothing, so a writer checks once, at the end.
#ifndef TE_BASE_TEXT_H
#define TE_BASE_TEXT_H

#include "base/error.h"

#include <stdio.h>

typedef struct {
    char *data; // NUL-terminated once anything has been appended
    size_t length, capacity;
    int depth; // indentation of the next te_text_line
    bool failed;
} te_text;

// A short piece of generated source, returned by value.
typedef struct {
    char text[384];
} te_phrase;

TE_PRINTF(1) te_phrase te_say(const char *format, ...);

void te_text_append(te_text *text, const void *bytes, size_t count);

// As printf. Do not format reals with it, for they would follow the host's locale: use te_text_real.
TE_PRINTF(2) void te_text_print(te_text *text, const char *format, ...);

// Prints one indented line of code. A line that ends in '{' indents those after it, and one that starts with '}' ends
// that.
TE_PRINTF(2) void te_text_line(te_text *text, const char *format, ...);

// Prints `value` by the printf conversion 'e', 'f' or 'g', with a decimal point in any locale.
void te_text_real(te_text *text, double value, char conversion, int precision);

// The text so far, never NULL.
const char *te_text_string(const te_text *text);

// Writes the text, unless it has failed.
te_status te_text_write(const te_text *text, FILE *out);

te_status te_text_status(const te_text *text);
void te_text_free(te_text *text);

#endif
