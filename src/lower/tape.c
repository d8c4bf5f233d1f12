#include "lower/tape.h"

#include "base/integer.h"

// A guard's value is 1 while it holds.
enum { CONSTANT, DIM, PARAM, ADD, SUB, MUL, DIV, MOD, ABS, IS_EQUAL, IS_UNEQUAL, IS_LESS, IS_NOT_LESS };

static inline int64_t evaluate(te_tape_entry entry, te_node *const nodes[], const int64_t values[]) {
    switch (entry.op) {
    case CONSTANT: return (int64_t)((uint64_t)entry.a << 32 | (uint32_t)entry.b);
    case DIM: return nodes[entry.a]->shape.dim[entry.b];
    case PARAM: return nodes[entry.a]->params[entry.b];
    case ADD: return (int64_t)((uint64_t)values[entry.a] + (uint64_t)values[entry.b]);
    case SUB: return (int64_t)((uint64_t)values[entry.a] - (uint64_t)values[entry.b]);
    case MUL: return (int64_t)((uint64_t)values[entry.a] * (uint64_t)values[entry.b]);
    case DIV: return te_divide_down(values[entry.a], values[entry.b]);
    case MOD: return values[entry.a] - te_divide_down(values[entry.a], values[entry.b]) * values[entry.b];
    case ABS: return values[entry.a] < 0 ? -values[entry.a] : values[entry.a];
    case IS_EQUAL: return values[entry.a] == values[entry.b];
    case IS_UNEQUAL: return values[entry.a] != values[entry.b];
    case IS_LESS: return values[entry.a] < values[entry.b];
    default: return values[entry.a] >= values[entry.b];
    }
}

// The nodes of a long tape have left the caches.
enum { LONG_TAPE = 1 << 16, ENTRIES_AHEAD = 64 };

static inline void prefetch_source(te_tape_entry entry, te_node *const nodes[]) {
    if (entry.op == DIM) __builtin_prefetch(&nodes[entry.a]->shape.dim[entry.b]);
    if (entry.op == PARAM) __builtin_prefetch(&nodes[entry.a]->params[entry.b]);
}

bool te_tape_replay(const te_tape_entry *entries, int count, te_node *const nodes[], int64_t values[]) {
    for (int i = 0; i < count; i++) {
        if (count > LONG_TAPE && i + ENTRIES_AHEAD < count) prefetch_source(entries[i + ENTRIES_AHEAD], nodes);
        values[i] = evaluate(entries[i], nodes, values);
        if (entries[i].op >= IS_EQUAL && !values[i]) return false;
    }
    return true;
}

// How far a list is searched. A miss only repeats an entry.
enum { ENTRIES_SEARCHED = 32 };

static te_size append(te_tape *tape, te_tape_entry entry, te_size next) {
    TE_APPEND(tape->arena, tape->values, evaluate(entry, tape->nodes, tape->values.items));
    TE_APPEND(tape->arena, tape->entries, entry);
    TE_APPEND(tape->arena, tape->links, {TE_ZERO, next});
    return tape->entries.count - 1;
}

static te_size *list_of(const te_tape *tape, te_tape_entry entry) {
    if (entry.op == DIM || entry.op == PARAM) return &tape->first_of_node[entry.a];
    return &tape->links.items[entry.a > entry.b ? entry.a : entry.b].first_reader;
}

static te_size note(te_tape *tape, int op, int32_t a, int32_t b) {
    te_tape_entry entry = {op, a, b};
    te_size known = *list_of(tape, entry);
    for (int i = 0; known != TE_ZERO && i < ENTRIES_SEARCHED; i++, known = tape->links.items[known].next) {
        te_tape_entry other = tape->entries.items[known];
        if (other.op == op && other.a == a && other.b == b) return known;
    }
    te_size added = append(tape, entry, *list_of(tape, entry));
    return *list_of(tape, entry) = added;
}

te_size te_size_constant(te_tape *tape, int64_t value) {
    te_memo_slot *known = te_memo_find(tape->arena, &tape->constants, &value, sizeof value);
    if (!known->number)
        known->number = 1 + append(tape, (te_tape_entry){CONSTANT, (int32_t)(value >> 32), (int32_t)value}, TE_ZERO);
    return known->number - 1;
}

void te_tape_start(te_tape *tape, te_arena *arena, te_node *const nodes[], size_t node_count) {
    *tape = (te_tape){.arena = arena, .nodes = nodes, .first_of_node = TE_NEW_ARRAY(arena, te_size, node_count)};
    te_size_constant(tape, 0);
    te_size_constant(tape, 1);
}

static bool is_constant(const te_tape *tape, te_size size) { return tape->entries.items[size].op == CONSTANT; }

static te_size combine(te_tape *tape, int op, te_size a, te_size b) {
    if (!is_constant(tape, a) || !is_constant(tape, b)) return note(tape, op, a, b);
    return te_size_constant(tape, evaluate((te_tape_entry){op, a, b}, tape->nodes, tape->values.items));
}

te_size te_size_dim(te_tape *tape, int node, int axis) { return note(tape, DIM, node, axis); }

te_size te_size_param(te_tape *tape, int node, int index) { return note(tape, PARAM, node, index); }

te_size te_size_add(te_tape *tape, te_size a, te_size b) {
    if (a == TE_ZERO || b == TE_ZERO) return a == TE_ZERO ? b : a;
    return combine(tape, ADD, a < b ? a : b, a < b ? b : a);
}

te_size te_size_sub(te_tape *tape, te_size a, te_size b) { return b == TE_ZERO ? a : combine(tape, SUB, a, b); }

te_size te_size_mul(te_tape *tape, te_size a, te_size b) {
    if (a == TE_ZERO || b == TE_ZERO) return TE_ZERO;
    if (a == TE_ONE || b == TE_ONE) return a == TE_ONE ? b : a;
    return combine(tape, MUL, a < b ? a : b, a < b ? b : a);
}

te_size te_size_div(te_tape *tape, te_size a, te_size positive) {
    if (a == TE_ZERO || positive == TE_ONE) return a;
    return a == positive ? TE_ONE : combine(tape, DIV, a, positive);
}

te_size te_size_mod(te_tape *tape, te_size a, te_size positive) {
    return a == TE_ZERO || a == positive || positive == TE_ONE ? TE_ZERO : combine(tape, MOD, a, positive);
}

te_size te_size_abs(te_tape *tape, te_size a) {
    return tape->entries.items[a].op == DIM ? a : combine(tape, ABS, a, a);
}

te_size te_size_product(te_tape *tape, const te_size sizes[], int count) {
    te_size product = TE_ONE;
    while (count-- > 0) product = te_size_mul(tape, sizes[count], product);
    return product;
}

static bool ask(te_tape *tape, int if_true, int if_false, te_size a, te_size b) {
    bool answer = evaluate((te_tape_entry){if_true, a, b}, tape->nodes, tape->values.items);
    if (a != b && (!is_constant(tape, a) || !is_constant(tape, b))) note(tape, answer ? if_true : if_false, a, b);
    return answer;
}

bool te_size_equal(te_tape *tape, te_size a, te_size b) {
    return a == b || ask(tape, IS_EQUAL, IS_UNEQUAL, a < b ? a : b, a < b ? b : a);
}

bool te_size_less(te_tape *tape, te_size a, te_size b) { return ask(tape, IS_LESS, IS_NOT_LESS, a, b); }

bool te_size_divides(te_tape *tape, te_size positive, te_size a) {
    return te_size_equal(tape, te_size_mod(tape, a, positive), TE_ZERO);
}
