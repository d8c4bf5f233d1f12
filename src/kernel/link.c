// Picks from libraries of the kernel dialect the definitions that a piece of code needs.
// Each call indexes the libraries afresh, by their definitions' first lines alone, so calls share no state.
#include "base/alloc.h"
#include "kernel/source.h"

#include <string.h>

static const char shared_library[] = {
#embed "library/angle.txt" suffix(, '\n', )
#embed "library/cast.txt" suffix(, '\n', )
#embed "library/codes.txt" suffix(, '\n', )
#embed "library/constants.txt" suffix(, '\n', )
#embed "library/exponential.txt" suffix(, '\n', )
#embed "library/float.txt" suffix(, '\n', )
#embed "library/integer.txt" suffix(, '\n', )
#embed "library/logarithm.txt" suffix(, '\n', )
#embed "library/number.txt" suffix(, '\n', )
#embed "library/random.txt" suffix(, '\n', )
    0};

enum { MAX_NAME = 64, BUCKETS = 1024 };

typedef struct {
    const char *start, *end;
} span;

typedef struct {
    char name[MAX_NAME];
    span text;
    span type;   // what stands in place of `$`
    size_t next; // in the same bucket, counting from 1
    bool needed;
} definition;

typedef struct {
    TE_LIST(definition) definitions;
    size_t buckets[BUCKETS];
    te_text *out;
} linker;

static size_t length_of(span text) { return (size_t)(text.end - text.start); }

static bool starts_with(span text, const char *prefix) {
    size_t length = strlen(prefix);
    return length_of(text) >= length && memcmp(text.start, prefix, length) == 0;
}

static const char *find_or_end(span text, char wanted) {
    const char *found = memchr(text.start, wanted, length_of(text));
    return found ? found : text.end;
}

// Removes the first line from `text`, and returns it with its newline.
static span take_line(span *text) {
    span line = {text->start, find_or_end(*text, '\n')};
    if (line.end < text->end) line.end++;
    text->start = line.end;
    return line;
}

static bool is_word_character(char c) {
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_' || (c >= 'A' && c <= 'Z') || c == '$';
}

// Removes from `text` all up to the end of its first word outside comments, and returns that word, or an empty one.
static span take_word(span *text) {
    while (text->start < text->end && !is_word_character(*text->start)) {
        if (*text->start == '/' && starts_with(*text, "//"))
            take_line(text);
        else
            text->start++;
    }
    span word = {text->start, text->start};
    while (word.end < text->end && is_word_character(*word.end)) word.end++;
    text->start = word.end;
    return word;
}

// Writes `word` with `type` in place of each `$`. Fails if that is too long for a name.
static bool spell(char name[MAX_NAME], span word, span type) {
    size_t length = 0;
    for (const char *c = word.start; c < word.end; c++) {
        span piece = *c == '$' ? type : (span){c, c + 1};
        if (length + length_of(piece) >= MAX_NAME) return false;
        while (piece.start < piece.end) name[length++] = *piece.start++;
    }
    name[length] = '\0';
    return true;
}

static size_t *bucket_of(linker *self, const char *name) {
    size_t hash = 0;
    for (; *name; name++) hash = hash * 31 + (unsigned char)*name;
    return &self->buckets[hash % BUCKETS];
}

static definition *find(linker *self, const char *name) {
    for (size_t number = *bucket_of(self, name); number > 0 && number <= self->definitions.count;) {
        definition *candidate = &self->definitions.items[number - 1];
        if (strcmp(candidate->name, name) == 0) return candidate;
        number = candidate->next;
    }
    return nullptr;
}

// The first word that a parenthesis follows, attributes aside. Empty if `text` is only comments.
static span defined_name(span text) {
    span word = take_word(&text);
    while (length_of(word) > 0 && (!starts_with(text, "(") || starts_with(word, "__"))) word = take_word(&text);
    return word;
}

static void define(linker *self, span name, span text, span type) {
    definition entry = {.text = text, .type = type};
    if (length_of(name) == 0 || !spell(entry.name, name, type) || find(self, entry.name)) return;
    size_t *bucket = bucket_of(self, entry.name);
    entry.next = *bucket;
    if (TE_PUSH(self->definitions, entry))
        *bucket = self->definitions.count;
    else
        self->out->failed = true;
}

static void index_definition(linker *self, span text) {
    span rest = text;
    if (!starts_with((span){take_word(&rest).start, text.end}, "each ")) {
        define(self, defined_name(text), text, (span){text.start, text.start});
        return;
    }
    span types = take_line(&rest);
    span name = defined_name(rest);
    for (span type = take_word(&types); length_of(type) > 0; type = take_word(&types)) define(self, name, text, type);
}

// Blank lines part the definitions.
static void index_library(linker *self, const char *library) {
    for (span rest = {library, library + strlen(library)}; length_of(rest) > 0;) {
        span text = {rest.start, rest.start};
        while (length_of(rest) > 0 && *take_line(&rest).start != '\n') text.end = rest.start;
        index_definition(self, text);
    }
}

static void print_line(te_text *out, span line, span type) {
    for (const char *mark = find_or_end(line, '$'); mark < line.end; mark = find_or_end(line, '$')) {
        te_text_append(out, line.start, (size_t)(mark - line.start));
        te_text_append(out, type.start, length_of(type));
        line.start = mark + 1;
    }
    te_text_append(out, line.start, length_of(line));
}

static void print_definition(te_text *out, const definition *entry) {
    for (span text = entry->text; length_of(text) > 0;) {
        span line = take_line(&text);
        if (!starts_with(line, "each ")) print_line(out, line, entry->type);
    }
    te_text_append(out, "\n\n", entry->text.end[-1] == '\n' ? 1 : 2);
}

// Recurses as deep as the libraries' functions call each other.
static void print_needs(linker *self, span text, span type) { // NOLINT(misc-no-recursion)
    for (span word = take_word(&text); length_of(word) > 0; word = take_word(&text)) {
        char name[MAX_NAME];
        definition *entry = spell(name, word, type) ? find(self, name) : nullptr;
        if (!entry || entry->needed) continue;
        entry->needed = true;
        print_needs(self, entry->text, entry->type);
        print_definition(self->out, entry);
    }
}

void te_source_link(te_text *out, const char *code, const char *const libraries[]) {
    linker self = {.out = out};
    for (size_t i = 0; libraries[i]; i++) index_library(&self, libraries[i]);
    index_library(&self, shared_library);
    print_needs(&self, (span){code, code + strlen(code)}, (span){code, code});
    free(self.definitions.items);
}
