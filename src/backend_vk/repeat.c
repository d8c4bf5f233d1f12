#include "backend_vk/repeat.h"

#include <stdlib.h>
#include <string.h>

static const char opening[] = "TE_REPEAT(";

static const char *next_line(const char *line) {
    const char *end = strchrnul(line, '\n');
    return *end ? end + 1 : end;
}

static const char *closing_line(const char *line, size_t indent) {
    while (*line && (strspn(line, " ") != indent || line[indent] != '}')) line = next_line(line);
    return line;
}

static void copy_lines(const char *line, const char *end, te_text *out) {
    while (line < end) {
        size_t indent = strspn(line, " ");
        const char *body = next_line(line);
        if (strncmp(line + indent, opening, strlen(opening)) != 0) {
            te_text_append(out, line, (size_t)(body - line));
            line = body;
            continue;
        }
        const char *name = line + indent + strlen(opening), *comma = strchrnul(name, ',');
        const char *closing = closing_line(body, indent);
        for (long copy = 0; *comma && copy < strtol(comma + 1, nullptr, 10); copy++) {
            te_text_print(out, "{ const int %.*s = %ld;\n", (int)(comma - name), name, copy);
            copy_lines(body, closing, out);
            te_text_print(out, "}\n");
        }
        line = next_line(closing);
    }
}

void te_vk_repeat(const char *source, te_text *out) { copy_lines(source, source + strlen(source), out); }
