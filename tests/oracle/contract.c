// einsum, and matmul as a case of it.
#include "internal.h"

#include <string.h>

// A label is a letter, or 1 + how far from the end of an ellipsis the axis is.
enum { MAX_OPERANDS = 4, LABELS = 128 };

typedef struct {
    int count;
    int label[TE_MAX_RANK];
} term;

typedef struct {
    int count;
    oracle_ref operand[MAX_OPERANDS];
    int64_t stride[MAX_OPERANDS][LABELS];
    int64_t size[LABELS];
    int uses[LABELS];
    int ellipsis_rank;
} problem;

static void append(term *t, int label) {
    oracle_require(t->count < TE_MAX_RANK);
    t->label[t->count++] = label;
}

static term parse(const char *text, size_t length, int ellipsis_rank) {
    term t = {};
    for (size_t i = 0; i < length; i += text[i] == '.' ? 3 : 1) {
        if (text[i] != '.') append(&t, (unsigned char)text[i] % LABELS);
        for (int axis = ellipsis_rank; text[i] == '.' && axis > 0; axis--) append(&t, axis);
    }
    return t;
}

static void add_operand(problem *p, oracle_ref x, const char *text, size_t length) {
    int ellipsis_rank = x->shape.rank - parse(text, length, 0).count;
    term t = parse(text, length, ellipsis_rank);
    oracle_require(t.count == x->shape.rank);
    if (ellipsis_rank > p->ellipsis_rank) p->ellipsis_rank = ellipsis_rank;
    for (int axis = 0; axis < t.count; axis++) {
        int label = t.label[axis];
        int64_t size = x->shape.dim[axis];
        bool broadcasts = label <= TE_MAX_RANK;
        if (p->uses[label]++ == 0 || (broadcasts && p->size[label] == 1)) p->size[label] = size;
        oracle_require(size == p->size[label] || (broadcasts && size == 1));
        if (size != 1) p->stride[p->count][label] += oracle_dense_stride(x->shape, axis);
    }
    p->operand[p->count++] = x;
}

static term output_term(const problem *p, const char *rest) {
    if (*rest) return parse(rest + 2, strlen(rest + 2), p->ellipsis_rank);
    term t = parse("...", 3, p->ellipsis_rank);
    for (int label = 'A'; label < LABELS; label++) {
        if (p->uses[label] == 1) append(&t, label);
    }
    return t;
}

static term summed_term(const problem *p, term output) {
    bool kept[LABELS] = {false};
    for (int i = 0; i < output.count; i++) kept[output.label[i]] = true;
    term t = {};
    for (int label = 0; label < LABELS; label++) {
        if (p->uses[label] && !kept[label]) append(&t, label);
    }
    return t;
}

static te_shape shape_of(const problem *p, term t) {
    te_shape shape = {.rank = t.count};
    for (int i = 0; i < t.count; i++) shape.dim[i] = p->size[t.label[i]];
    return shape;
}

// For each point of the labels in `t`, how far it moves in operand `which`.
static const int64_t *offsets_of(const problem *p, int which, term t) {
    te_shape shape = shape_of(p, t);
    int64_t count = oracle_count(shape);
    oracle_require_affordable(count);
    int64_t *offsets = oracle_alloc(count, sizeof *offsets);
    int64_t index[TE_MAX_RANK] = {};
    for (int64_t i = 0; i < count; i++, oracle_step(index, shape)) {
        for (int axis = 0; axis < t.count; axis++) offsets[i] += index[axis] * p->stride[which][t.label[axis]];
    }
    return offsets;
}

static oracle_ref contract(const problem *p, term output, te_dtype type) {
    term summed = summed_term(p, output);
    int64_t depth = oracle_count(shape_of(p, summed));
    oracle_tensor *result = oracle_new(type, shape_of(p, output));
    oracle_require_affordable(result->count * depth);
    const int64_t *outer[MAX_OPERANDS];
    const int64_t *inner[MAX_OPERANDS];
    for (int o = 0; o < p->count; o++) {
        outer[o] = offsets_of(p, o, output);
        inner[o] = offsets_of(p, o, summed);
    }
    for (int64_t i = 0; i < result->count; i++) {
        oracle_summation sum = {.type = type};
        for (int64_t k = 0; k < depth; k++) {
            const oracle_value *factors[MAX_OPERANDS];
            for (int o = 0; o < p->count; o++) factors[o] = p->operand[o]->at[outer[o][i] + inner[o][k]];
            oracle_accumulate(&sum, p->count, factors);
        }
        *result->at[i] = oracle_total(&sum);
    }
    return result;
}

static oracle_ref sum_of_products(const char *subscripts, size_t count, const oracle_ref operands[]) {
    oracle_require(count >= 1 && count <= MAX_OPERANDS);
    te_dtype type = operands[0]->type;
    for (size_t i = 1; i < count; i++) type = oracle_promote(type, operands[i]->type);
    problem p = {};
    for (size_t i = 0; i < count; i++) {
        size_t length = strcspn(subscripts, ",-");
        add_operand(&p, oracle_cast(operands[i], type), subscripts, length);
        oracle_require((subscripts[length] == ',') == (i + 1 < count));
        subscripts += length + (subscripts[length] == ',');
    }
    return contract(&p, output_term(&p, subscripts), type);
}

static bool is_moderate(oracle_ref x) {
    for (int64_t i = 0; oracle_is_float(x->type) && i < x->count; i++) {
        if (!(fabs(x->at[i]->low) < 1e10 && fabs(x->at[i]->high) < 1e10)) return false;
    }
    return true;
}

// The library may sum some labels before it multiplies, which changes where infinities and NaNs arise.
oracle_ref oracle_einsum(const char *subscripts, size_t count, const oracle_ref operands[]) {
    oracle_ref result = sum_of_products(subscripts, count, operands);
    for (size_t o = 0; count > 1 && o < count; o++) {
        if (is_moderate(oracle_cast(operands[o], result->type))) continue;
        for (int64_t i = 0; i < result->count; i++) *result->at[i] = ORACLE_UNKNOWN;
    }
    return result;
}

oracle_ref oracle_matmul(oracle_ref x, oracle_ref y) {
    static const char *const forms[2][2] = {{"...ik,...kj->...ij", "...ik,k->...i"}, {"k,...kj->...j", "k,k->"}};
    return sum_of_products(forms[x->shape.rank == 1][y->shape.rank == 1], 2, (oracle_ref[]){x, y});
}
