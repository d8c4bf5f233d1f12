// The registry of operators.
#include "kernel/custom.h"

#include "base/alloc.h"

#include <pthread.h>
#include <string.h>

enum { MOST_OPERATORS = 4096, LONGEST_NAME = 63, MOST_SNIPPET_INPUTS = 3, MOST_OPERANDS = 1 << 16 };

// An entry is written once, before its operator can be in any node.
static te_operator *operators[MOST_OPERATORS];
static int operator_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

const te_operator *te_operator_with_id(int id) { return operators[id]; }

static bool is_name(const char *name) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    if (!name || !*name || !strchr(letters, *name) || strlen(name) > LONGEST_NAME) return false;
    while (*name && (strchr(letters, *name) || strchr("0123456789_", *name))) name++;
    return !*name;
}

static const char *fault_in(const te_operator_definition *d) {
    if (!!d->snippet + !!d->expression + !!d->shapes != 1)
        return "it needs exactly one of snippet, expression and shapes";
    if (d->input_count == 0) return "it has no inputs";
    if (d->input_count > MOST_OPERANDS || d->output_count > MOST_OPERANDS || d->attribute_count > MOST_OPERANDS)
        return "it has more than 65,536 inputs, outputs or attributes";
    if (d->types >> TE_DTYPE_COUNT) return "its types have a bit that is no te_dtype";
    if (!!d->shapes != (d->cpu || d->glsl)) return "shapes goes with cpu or glsl";
    if (d->snippet && (d->input_count > MOST_SNIPPET_INPUTS || d->output_count > 1 || d->attribute_count > 0))
        return "a snippet has up to three inputs, one output and no attributes";
    return d->snippet && te_has_bit(d->types, TE_BOOL) ? "a snippet cannot take bool" : nullptr;
}

static const char *copy_string(char **next, const char *text) {
    if (!text) return nullptr;
    const char *copy = memcpy(*next, text, strlen(text) + 1);
    *next += strlen(text) + 1;
    return copy;
}

static te_operator *copy_definition(const te_operator_definition *given) {
    const char *source = given->snippet ? given->snippet : given->glsl;
    te_operator *op = te_malloc(sizeof *op + strlen(given->name) + (source ? strlen(source) : 0) + 2);
    if (!op) return nullptr;
    te_operator_definition *own = memcpy(&op->definition, given, sizeof *own);
    char *next = (char *)(op + 1);
    own->name = copy_string(&next, given->name);
    own->snippet = copy_string(&next, given->snippet);
    own->glsl = copy_string(&next, given->glsl);
    if (own->output_count == 0) own->output_count = 1;
    if (own->types == 0) own->types = te_bits_below(TE_DTYPE_COUNT) & ~(own->snippet ? te_bits_below(TE_F16) : 0);
    return op;
}

static te_status add(const te_operator_definition *definition, const te_operator **out) {
    for (int i = 0; i < operator_count; i++)
        if (strcmp(operators[i]->definition.name, definition->name) == 0)
            return te_fail(TE_ERR_ARGUMENT, "%s: an operator of that name is registered already", definition->name);
    if (operator_count == MOST_OPERATORS)
        return te_fail(TE_ERR_LIMIT, "%s: more than 4,096 operators", definition->name);
    te_operator *op = copy_definition(definition);
    if (!op) return TE_ERR_MEMORY;
    op->id = operator_count;
    *out = operators[operator_count++] = op;
    return TE_OK;
}

const te_operator *te_register(const te_operator_definition *definition) {
    const te_operator *op = nullptr;
    if (!definition) {
        te_error_set(TE_ERR_ARGUMENT, "te_register: the definition is NULL");
    } else if (!is_name(definition->name)) {
        te_error_set(TE_ERR_ARGUMENT,
                     "te_register: \"%.80s\" is not up to 63 letters, digits and underscores, starting with a letter",
                     definition->name ? definition->name : "");
    } else if (fault_in(definition)) {
        te_error_set(TE_ERR_ARGUMENT, "te_register: %s: %s", definition->name, fault_in(definition));
    } else {
        pthread_mutex_lock(&lock);
        te_blame(__func__, add(definition, &op));
        pthread_mutex_unlock(&lock);
    }
    return op;
}

te_status te_operator_error(te_status status, const char *message) {
    return te_fail(status == TE_OK ? TE_ERR_ARGUMENT : status, "%s", message ? message : "");
}
