// te_einsum: its notation, lowered to views, sums and contractions of two.
#include "ops/build.h"

#include <string.h>
#include <tensorexpr/reduce.h>

// Letters are the names 0 to 51, in ASCII order. The axes under "..." follow, counted from the last.
enum { LETTERS = 52, DOTS = -1 };

typedef uint64_t name_set;

// One operand's subscripts, or the result's.
typedef struct {
    int count;
    bool has_dots;
    int8_t name[TE_MAX_RANK + 1];
} term;

typedef struct {
    te_named *operands;
    size_t count;
    int64_t size[TE_MAX_NAMES]; // 1 until an operand says otherwise
    int uses[TE_MAX_NAMES];
    int rank;
    int8_t result[TE_MAX_RANK];
} equation;

static name_set only(int name) { return UINT64_C(1) << name; }

static char letter_of(int name) { return (char)(name >= LETTERS ? '.' : name < 26 ? 'A' + name : 'a' + name - 26); }

// Reads up to a comma, an arrow or the end.
static te_status parse_term(const char **text, term *out) {
    *out = (term){};
    for (char c = **text; c && c != ',' && c != '-'; c = *++*text) {
        if (c == ' ') continue;
        bool is_dots = strncmp(*text, "...", 3) == 0 && !out->has_dots;
        bool is_upper = c >= 'A' && c <= 'Z';
        if (!is_dots && !is_upper && (c < 'a' || c > 'z'))
            return te_fail(TE_ERR_ARGUMENT, "unexpected character in the subscripts, at \"%.8s\"", *text);
        if (out->count - out->has_dots + !is_dots > TE_MAX_RANK)
            return te_fail(TE_ERR_SHAPE, "more than %d subscripts for one tensor", TE_MAX_RANK);
        out->name[out->count++] = (int8_t)(is_dots ? DOTS : is_upper ? c - 'A' : c - 'a' + 26);
        out->has_dots |= is_dots;
        if (is_dots) *text += 2;
    }
    return TE_OK;
}

static void expand_dots(const term *subscripts, int dot_count, int8_t names[TE_MAX_RANK]) {
    for (int i = 0; i < subscripts->count; i++) {
        if (subscripts->name[i] != DOTS)
            *names++ = subscripts->name[i];
        else
            for (int dot = dot_count - 1; dot >= 0; dot--) *names++ = (int8_t)(LETTERS + dot);
    }
}

static int axis_named(const int8_t names[], int rank, int name) {
    for (int axis = 0; axis < rank; axis++)
        if (names[axis] == name) return axis;
    return -1;
}

// Takes the diagonal wherever an operand repeats a name.
static te_status merge_repeats(te_named *operand) {
    const te_node *x = operand->node;
    te_place dense = te_place_dense(&x->shape);
    te_place place = {};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        int8_t name = operand->name[axis];
        int first = axis_named(operand->name, place.shape.rank, name);
        if (first < 0) {
            first = place.shape.rank++;
            operand->name[first] = name;
            place.shape.dim[first] = x->shape.dim[axis];
        }
        if (place.shape.dim[first] != x->shape.dim[axis])
            return te_fail(TE_ERR_SHAPE, "the axes '%c' of %s differ in size", letter_of(name), TE_NODE_TEXT(x));
        place.stride[first] += dense.stride[axis];
    }
    if (place.shape.rank < x->shape.rank) operand->node = te_node_at(operand->node, &place);
    return operand->node ? TE_OK : te_last_status();
}

static te_status name_operand(equation *eq, const term *subscripts, te_named *operand) {
    const te_node *x = operand->node;
    int dot_count = x->shape.rank - (subscripts->count - subscripts->has_dots);
    if (dot_count < 0 || (dot_count > 0 && !subscripts->has_dots))
        return te_fail(TE_ERR_SHAPE, "%d subscripts for %s", subscripts->count - subscripts->has_dots, TE_NODE_TEXT(x));
    expand_dots(subscripts, dot_count, operand->name);
    for (int axis = 0; axis < x->shape.rank; axis++) {
        int8_t name = operand->name[axis];
        int64_t size = x->shape.dim[axis];
        if (eq->size[name] == 1) eq->size[name] = size;
        if (size != 1 && size != eq->size[name])
            return te_fail(TE_ERR_SHAPE, "axis '%c' of %s has size %lld elsewhere", letter_of(name), TE_NODE_TEXT(x),
                           (long long)eq->size[name]);
        eq->uses[name]++;
    }
    return merge_repeats(operand);
}

// Without an arrow the result has the dots, then the letters that stand once, in order.
static te_status imply_result(const equation *eq, term *subscripts) {
    *subscripts = (term){.count = 1, .has_dots = true, .name = {DOTS}};
    for (int name = 0; name < LETTERS; name++) {
        if (eq->uses[name] != 1) continue;
        if (subscripts->count > TE_MAX_RANK) return te_fail(TE_ERR_SHAPE, "the rank would exceed %d", TE_MAX_RANK);
        subscripts->name[subscripts->count++] = (int8_t)name;
    }
    return TE_OK;
}

static te_status name_result(equation *eq, const term *subscripts) {
    int dot_count = 0;
    while (dot_count < TE_MAX_RANK && eq->uses[LETTERS + dot_count] > 0) dot_count++;
    if (dot_count > 0 && !subscripts->has_dots) return te_fail(TE_ERR_ARGUMENT, "the result lacks the \"...\"");
    eq->rank = subscripts->count - subscripts->has_dots + dot_count;
    if (eq->rank > TE_MAX_RANK) return te_fail(TE_ERR_SHAPE, "the rank would exceed %d", TE_MAX_RANK);
    expand_dots(subscripts, dot_count, eq->result);
    for (int axis = 0; axis < eq->rank; axis++) {
        int8_t name = eq->result[axis];
        if (eq->uses[name] == 0 || axis_named(eq->result, axis, name) >= 0)
            return te_fail(TE_ERR_ARGUMENT, "the result's '%c' is repeated, or in no operand", letter_of(name));
    }
    return TE_OK;
}

static te_status parse(equation *eq, const char *text) {
    term subscripts;
    for (size_t i = 0; i < eq->count; i++) {
        TE_TRY(parse_term(&text, &subscripts));
        if ((*text == ',') != (i + 1 < eq->count))
            return te_fail(TE_ERR_ARGUMENT, "the subscripts are not for %zu operands", eq->count);
        text += *text == ',';
        TE_TRY(name_operand(eq, &subscripts, &eq->operands[i]));
    }
    bool has_arrow = strncmp(text, "->", 2) == 0;
    if (has_arrow) text += 2;
    TE_TRY(has_arrow ? parse_term(&text, &subscripts) : imply_result(eq, &subscripts));
    if (*text) return te_fail(TE_ERR_ARGUMENT, "unexpected character in the subscripts, at \"%.8s\"", text);
    return name_result(eq, &subscripts);
}

static name_set names_of(const int8_t names[], int rank) {
    name_set set = 0;
    for (int axis = 0; axis < rank; axis++) set |= only(names[axis]);
    return set;
}

static name_set operand_names(const te_named *operand) { return names_of(operand->name, operand->node->shape.rank); }

// The names that the result, or an operand other than `first` and `second`, has.
static name_set names_elsewhere(const equation *eq, size_t first, size_t second) {
    name_set set = names_of(eq->result, eq->rank);
    for (size_t i = 0; i < eq->count; i++)
        if (i != first && i != second) set |= operand_names(&eq->operands[i]);
    return set;
}

// Sums an operand over the names that nothing else has.
static bool sum_own_axes(equation *eq, size_t index) {
    te_named *operand = &eq->operands[index];
    name_set needed = names_elsewhere(eq, index, index);
    unsigned axes = 0;
    for (int axis = 0, kept = 0; axis < operand->node->shape.rank; axis++) {
        if (needed & only(operand->name[axis]))
            operand->name[kept++] = operand->name[axis];
        else
            axes |= te_bit(axis);
    }
    te_dtype type = operand->node->dtype == TE_BOOL ? TE_I32 : te_dtype_widened(operand->node->dtype);
    if (axes) operand->node = te_node_reduce(TE_OP_ADD, te_node_cast(operand->node, type), axes, false);
    return operand->node != nullptr;
}

// The operand whose contraction with the first gives the fewest elements.
static size_t best_partner(const equation *eq) {
    size_t best = 1;
    double least = 0;
    for (size_t i = 1; i < eq->count; i++) {
        name_set left = (operand_names(&eq->operands[0]) | operand_names(&eq->operands[i])) & names_elsewhere(eq, 0, i);
        double elements = 1;
        for (int name = 0; name < TE_MAX_NAMES; name++)
            if (left & only(name)) elements *= (double)eq->size[name];
        if (i > 1 && elements >= least) continue;
        best = i;
        least = elements;
    }
    return best;
}

// Replaces the first operand and a partner by their contraction.
static bool contract_pair(equation *eq) {
    size_t partner = best_partner(eq);
    te_named pair[] = {eq->operands[0], eq->operands[partner]};
    name_set needed = names_elsewhere(eq, 0, partner);
    te_named product = {};
    int rank = eq->count == 2 ? eq->rank : 0;
    memcpy(product.name, eq->result, (size_t)rank);
    for (int side = 0; side < 2; side++) {
        for (int axis = 0; axis < pair[side].node->shape.rank; axis++) {
            int8_t name = pair[side].name[axis];
            if (!(needed & only(name)) || axis_named(product.name, rank, name) >= 0) continue;
            if (rank == TE_MAX_RANK) return te_node_fail(TE_ERR_SHAPE, "a partial product's rank would exceed 8");
            product.name[rank++] = name;
        }
    }
    te_dtype type = te_dtype_promoted(pair[0].node->dtype, pair[1].node->dtype);
    for (int side = 0; side < 2; side++) pair[side].node = te_node_cast(pair[side].node, type);
    product.node = te_node_contract(pair[0], pair[1], rank, product.name);
    eq->operands[0] = product;
    eq->operands[partner] = eq->operands[--eq->count];
    return product.node != nullptr;
}

static te_node *evaluate(equation *eq) {
    te_dtype type = TE_BOOL;
    for (size_t i = 0; i < eq->count; i++) type = te_dtype_promoted(type, eq->operands[i].node->dtype);
    for (size_t i = 0; i < eq->count; i++)
        if (!(eq->operands[i].node = te_node_cast(eq->operands[i].node, type)) || !sum_own_axes(eq, i)) return nullptr;
    while (eq->count > 1)
        if (!contract_pair(eq)) return nullptr;
    const te_named *last = &eq->operands[0];
    te_axes order = {.count = eq->rank};
    for (int axis = 0; axis < eq->rank; axis++) order.axis[axis] = axis_named(last->name, eq->rank, eq->result[axis]);
    bool is_in_order = memcmp(last->name, eq->result, (size_t)eq->rank) == 0;
    return te_node_cast(is_in_order ? last->node : te_node_permute(last->node, &order), type);
}

te_tensor *te_einsum(const char *subscripts, size_t count, te_tensor *const operands[]) {
    enum { MOST_OPERANDS = 64 };
    te_call call = {.name = __func__};
    if (count == 0) return te_call_end(&call, te_call_refuse(&call, "there are no operands"));
    if (!operands) return te_call_end(&call, te_call_refuse(&call, "the array of operands is NULL"));
    te_named named[MOST_OPERANDS];
    equation eq = {.operands = named, .count = count};
    for (int name = 0; name < TE_MAX_NAMES; name++) eq.size[name] = 1;
    bool ok = true;
    for (size_t i = 0; i < count && i < MOST_OPERANDS; i++)
        ok &= (named[i].node = te_call_use(&call, operands[i])) != nullptr;
    if (!subscripts) ok = te_call_refuse(&call, "the subscripts are NULL");
    if (ok && count > MOST_OPERANDS) ok = te_node_fail(TE_ERR_LIMIT, "more than %d operands", MOST_OPERANDS);
    return te_call_end(&call, ok && parse(&eq, subscripts) == TE_OK ? evaluate(&eq) : nullptr);
}
