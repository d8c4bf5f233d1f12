// Printing a tensor as NumPy's str does.
#include "base/float_state.h"
#include "runtime/context.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <tensorexpr/tensor.h>

enum { MOST_IN_FULL = 1000, EDGE_ITEMS = 3, LINE_WIDTH = 75, MOST_DECIMALS = 8 };

typedef struct {
    te_dtype type;
    te_shape shape;
    const char *data;
    bool is_summary, is_scientific;
    int whole_width, decimals, exponent_digits, least_width; // the widest that any shown element needs
    double least, most;                                      // of the finite magnitudes that are not 0
    te_text out;
    size_t line_start;
} printer;

typedef void element_visitor(printer *p, int64_t position);

static bool is_left_out(const printer *p, int axis, int64_t index) {
    return p->is_summary && index >= EDGE_ITEMS && index < p->shape.dim[axis] - EDGE_ITEMS;
}

static void visit_shown(printer *p, int axis, int64_t position, element_visitor *visit) {
    if (axis == p->shape.rank) visit(p, position);
    for (int64_t i = 0; axis < p->shape.rank && i < p->shape.dim[axis]; i++) {
        if (is_left_out(p, axis, i)) i = p->shape.dim[axis] - EDGE_ITEMS;
        visit_shown(p, axis + 1, position * p->shape.dim[axis] + i, visit);
    }
}

static const void *element_at(const printer *p, int64_t position) {
    return p->data + (size_t)position * te_dtype_size(p->type);
}

static double real_at(const printer *p, int64_t position) { return te_element_real(p->type, element_at(p, position)); }

// --- Elements ---

// Whether `digits` significant digits tell `value` from its neighbours in `type`.
static bool digits_suffice(te_dtype type, double value, int digits) {
    char text[40];
    (void)snprintf(text, sizeof text, "%.*e", digits - 1, value);
    double parsed = strtod(text, nullptr);
    if (type == TE_F64 || type == TE_F32) return type == TE_F64 ? parsed == value : (float)parsed == (float)value;
    int exponent = 0;
    (void)frexp(parsed, &exponent);
    if (type == TE_F16 && exponent < -13) exponent = -13;
    int bits = type == TE_F16 ? 11 : 8;
    return ldexp(nearbyint(ldexp(parsed, bits - exponent)), exponent - bits) == value;
}

static int shortest_digits(te_dtype type, double value) {
    int digits = 1;
    while (digits < 17 && !digits_suffice(type, value, digits)) digits++;
    return digits;
}

typedef struct {
    char whole[32], fraction[32];
    int exponent;
} numeral;

static numeral split_numeral(printer *p, double value, char conversion, int decimals) {
    te_text text = {};
    te_text_real(&text, value, conversion, decimals);
    p->out.failed |= text.failed;
    const char *digits = te_text_string(&text);
    numeral parts = {.exponent = 0};
    size_t whole = strcspn(digits, ".e");
    (void)snprintf(parts.whole, sizeof parts.whole, "%.*s", (int)whole, digits);
    const char *fraction = digits + whole + (digits[whole] == '.');
    size_t length = strcspn(fraction, "e");
    if (fraction[length]) parts.exponent = (int)strtol(fraction + length + 1, nullptr, 10);
    while (length > 0 && fraction[length - 1] == '0') length--;
    (void)snprintf(parts.fraction, sizeof parts.fraction, "%.*s", (int)length, fraction);
    te_text_free(&text);
    return parts;
}

// The fewest digits that identify a finite value; in an array, no more than MOST_DECIMALS after the point.
static numeral numeral_of(printer *p, double value) {
    int decimals = shortest_digits(p->type, value) - 1;
    if (!p->is_scientific) decimals -= split_numeral(p, value, 'e', decimals).exponent;
    if (decimals > MOST_DECIMALS && p->shape.rank > 0) decimals = MOST_DECIMALS;
    return split_numeral(p, value, p->is_scientific ? 'e' : 'f', decimals < 0 ? 0 : decimals);
}

// The text of an element that has no decimal point; false for any other.
static bool spell_word(const printer *p, int64_t position, char word[static 24]) {
    double value = real_at(p, position);
    int64_t integer = 0;
    if (p->type == TE_I64)
        memcpy(&integer, element_at(p, position), sizeof integer);
    else if (te_dtype_is_integer(p->type))
        integer = (int64_t)value;
    if (te_dtype_is_integer(p->type))
        (void)snprintf(word, 24, "%" PRId64, integer);
    else if (p->type == TE_BOOL)
        (void)snprintf(word, 24, "%s", value != 0 ? "True" : "False");
    else
        (void)snprintf(word, 24, "%s", isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
    return !te_dtype_is_float(p->type) || !isfinite(value);
}

static int larger(int a, size_t b) { return a > (int)b ? a : (int)b; }

static void note_magnitude(printer *p, int64_t position) {
    double magnitude = fabs(real_at(p, position));
    if (!isfinite(magnitude) || magnitude == 0) return;
    p->least = fmin(p->least, magnitude);
    p->most = fmax(p->most, magnitude);
}

static void note_width(printer *p, int64_t position) {
    char word[24];
    if (spell_word(p, position, word)) {
        p->least_width = larger(p->least_width, strlen(word));
        return;
    }
    numeral parts = numeral_of(p, real_at(p, position));
    p->whole_width = larger(p->whole_width, strlen(parts.whole));
    p->decimals = larger(p->decimals, strlen(parts.fraction));
    p->exponent_digits = larger(p->exponent_digits, abs(parts.exponent) >= 100 ? 3 : 2);
}

static int tail_width(const printer *p) { return 1 + p->decimals + (p->is_scientific ? 2 + p->exponent_digits : 0); }

static int element_width(const printer *p) {
    return larger(p->least_width, p->whole_width ? (size_t)p->whole_width + (size_t)tail_width(p) : 0);
}

static void choose_format(printer *p) {
    p->least = INFINITY;
    visit_shown(p, 0, 0, note_magnitude);
    bool is_array = p->shape.rank > 0;
    p->is_scientific = p->most >= (is_array ? 1e8 : 1e16) || (float)p->least < 1e-4F || p->most / p->least > 1000;
    if (p->type == TE_BOOL && is_array) p->least_width = (int)strlen("False");
    visit_shown(p, 0, 0, note_width);
    if (!is_array && !p->is_scientific && p->decimals == 0) p->decimals = 1;
}

static void print_element(printer *p, int64_t position) {
    char word[24];
    if (spell_word(p, position, word)) {
        te_text_print(&p->out, "%*s", element_width(p), word);
        return;
    }
    double value = real_at(p, position);
    numeral parts = p->is_scientific ? split_numeral(p, value, 'e', p->decimals) : numeral_of(p, value);
    bool has_point = p->shape.rank > 0 || p->decimals > 0;
    te_text_print(&p->out, "%*s%s%s", element_width(p) - tail_width(p), parts.whole, has_point ? "." : "",
                  parts.fraction);
    for (int i = (int)strlen(parts.fraction); i < p->decimals; i++)
        te_text_print(&p->out, "%c", p->is_scientific || p->shape.rank == 0 ? '0' : ' ');
    if (p->is_scientific) te_text_print(&p->out, "e%+0*d", p->exponent_digits + 1, parts.exponent);
}

// --- Layout ---

static void new_lines(printer *p, int count, int indent) {
    while (p->out.length > 0 && p->out.data[p->out.length - 1] == ' ') p->out.length--;
    while (count-- > 0) te_text_print(&p->out, "\n");
    p->line_start = p->out.length;
    te_text_print(&p->out, "%*s", indent, "");
}

static void separate(printer *p, int axis, int next_width) {
    int rank = p->shape.rank;
    if (axis < rank - 1)
        new_lines(p, rank - 1 - axis, axis + 1);
    else if ((int)(p->out.length - p->line_start) + 1 + next_width > LINE_WIDTH - rank)
        new_lines(p, 1, rank);
    else
        te_text_print(&p->out, " ");
}

static void print_axis(printer *p, int axis, int64_t position) {
    if (axis == p->shape.rank) {
        print_element(p, position);
        return;
    }
    te_text_print(&p->out, "[");
    for (int64_t i = 0; i < p->shape.dim[axis]; i++) {
        if (is_left_out(p, axis, i)) {
            separate(p, axis, (int)strlen("..."));
            te_text_print(&p->out, "...");
            i = p->shape.dim[axis] - EDGE_ITEMS;
        }
        if (i > 0) separate(p, axis, element_width(p));
        print_axis(p, axis + 1, position * p->shape.dim[axis] + i);
    }
    te_text_print(&p->out, "]");
}

static te_status print(const te_node *node, const char *data, FILE *out) {
    printer p = {.type = node->dtype, .shape = node->shape, .data = data, .is_summary = node->count > MOST_IN_FULL};
    if (node->count == 0) {
        te_text_print(&p.out, "[]");
    } else {
        choose_format(&p);
        print_axis(&p, 0, 0);
    }
    te_text_print(&p.out, "\n");
    te_status status = te_text_write(&p.out, out);
    te_text_free(&p.out);
    return status;
}

te_status te_print(te_tensor *t, FILE *out) {
    TE_REQUIRE(out, "the file");
    size_t bytes = t && t->node ? te_node_bytes(t->node) : 0;
    char *data = te_malloc(bytes + 1);
    te_status status = data ? te_read_as(__func__, t, data, bytes) : te_blame(__func__, TE_ERR_MEMORY);
    TE_DEFAULT_FLOAT_ENVIRONMENT;
    if (status == TE_OK && t && t->node) status = te_blame(__func__, print(t->node, data, out));
    free(data);
    return status;
}
