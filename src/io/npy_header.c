#include "io/npy_header.h"

#include "base/alloc.h"
#include "base/bits.h"

#include <inttypes.h>
#include <string.h>

enum { WORD_BYTES = 32 };

typedef struct {
    const char *start, *next;
    te_array *array;
} parser;

static te_status expected(const parser *self, const char *what) {
    return te_fail(TE_ERR_IO, "the header is damaged: expected %s at its byte %td", what, self->next - self->start);
}

static void skip_space(parser *self) { self->next += strspn(self->next, " \t\r\n"); }

static bool accept(parser *self, const char *token) {
    skip_space(self);
    if (strncmp(self->next, token, strlen(token)) != 0) return false;
    self->next += strlen(token);
    return true;
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

// A short string of printable ASCII. Python 2 may have put a `u` before it.
static te_status parse_word(parser *self, char word[WORD_BYTES]) {
    accept(self, "u");
    char quote = *self->next;
    if (quote != '\'' && quote != '"') return expected(self, "a string");
    size_t length = 0;
    for (self->next++; *self->next != quote; self->next++) {
        if (*self->next < ' ' || *self->next > '~' || length + 1 == WORD_BYTES) return expected(self, "a quote");
        word[length++] = *self->next;
    }
    word[length] = '\0';
    self->next++;
    return TE_OK;
}

static const char *kind_name(char kind) {
    switch (kind) {
    case 'c': return "complex numbers";
    case 'f': return "extended floats";
    case 'u': return "uint64";
    case 'O': return "pickled Python objects";
    case 'S':
    case 'U': return "strings";
    case 'M':
    case 'm': return "dates or durations";
    case 'V': return "raw bytes, as NumPy saves bfloat16";
    default: return "no type of NumPy's";
    }
}

static te_status parse_type(parser *self) {
    if (accept(self, "[")) return te_fail(TE_ERR_UNSUPPORTED, "structured arrays are not supported: save each field");
    char word[WORD_BYTES] = {};
    TE_TRY(parse_word(self, word));
    const char *code = word[0] && strchr("<>|=", word[0]) ? word + 1 : word;
    bool is_plain = code[0] != TE_KIND_BFLOAT && is_digit(code[1]) && !code[2];
    self->array->encoding = is_plain ? te_encoding_sized(code[0], code[1] - '0') : nullptr;
    self->array->big_endian = word[0] == '>';
    if (self->array->encoding) return TE_OK;
    return te_fail(TE_ERR_UNSUPPORTED, "the type '%s' (%s) is not supported", word, kind_name(code[0]));
}

static te_status parse_order(parser *self) {
    self->array->column_major = accept(self, "True");
    return self->array->column_major || accept(self, "False") ? TE_OK : expected(self, "True or False");
}

// A size too large for the type becomes its largest value. Python 2 may have put an `L` after it.
static te_status parse_size(parser *self, int64_t *size) {
    skip_space(self);
    if (!is_digit(*self->next)) return expected(self, "a size");
    for (*size = 0; is_digit(*self->next); self->next++)
        *size = *size >= INT64_MAX / 10 ? INT64_MAX : *size * 10 + (*self->next - '0');
    accept(self, "L");
    return TE_OK;
}

static te_status parse_shape(parser *self) {
    if (!accept(self, "(")) return expected(self, "a tuple");
    te_shape *shape = &self->array->shape;
    for (bool more = true; !accept(self, ")"); more = accept(self, ",")) {
        if (!more) return expected(self, "',' or ')'");
        int64_t size = 0;
        TE_TRY(parse_size(self, &size));
        if (shape->rank < TE_MAX_RANK) shape->dim[shape->rank] = size;
        shape->rank++;
    }
    TE_TRY(te_check_rank(shape->rank));
    return te_check_sizes(shape);
}

static const struct {
    const char *key;
    te_status (*parse)(parser *self);
} fields[] = {{"descr", parse_type}, {"fortran_order", parse_order}, {"shape", parse_shape}};

enum { FIELD_COUNT = TE_COUNT_OF(fields) };

static te_status parse_field(parser *self, unsigned *seen) {
    char key[WORD_BYTES];
    TE_TRY(parse_word(self, key));
    if (!accept(self, ":")) return expected(self, "':'");
    for (int i = 0; i < FIELD_COUNT; i++) {
        if (strcmp(key, fields[i].key) != 0 || te_has_bit(*seen, i)) continue;
        *seen |= te_bit(i);
        return fields[i].parse(self);
    }
    return te_fail(TE_ERR_IO, "the header is damaged: the key '%s' is unknown or repeated", key);
}

te_status te_npy_parse_header(const char *text, size_t length, te_array *out) {
    *out = (te_array){};
    parser self = {text, text, out};
    unsigned seen = 0;
    if (!accept(&self, "{")) return expected(&self, "'{'");
    for (bool more = true; !accept(&self, "}"); more = accept(&self, ",")) {
        if (!more) return expected(&self, "',' or '}'");
        TE_TRY(parse_field(&self, &seen));
    }
    for (int i = 0; i < FIELD_COUNT; i++)
        if (!te_has_bit(seen, i)) return te_fail(TE_ERR_IO, "the header is damaged: it lacks '%s'", fields[i].key);
    skip_space(&self);
    if (self.next != text + length) return expected(&self, "only padding");
    if (text[length - 1] == '\n') return TE_OK;
    return te_fail(TE_ERR_IO, "the header is damaged: it ends in no newline, as when a file is copied in text mode");
}

void te_npy_print_header(te_text *out, te_dtype type, const te_shape *shape) {
    const te_encoding *encoding = te_encoding_of(type);
    te_text_print(out, "{'descr': '%c%c%d', 'fortran_order': False, 'shape': (", encoding->size > 1 ? '<' : '|',
                  encoding->kind, encoding->size);
    for (int axis = 0; axis < shape->rank; axis++) te_text_print(out, "%s%" PRId64, axis ? ", " : "", shape->dim[axis]);
    te_text_print(out, "%s), }", shape->rank == 1 ? "," : "");
}
