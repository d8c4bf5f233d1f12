// Sorting, and the ops that take the front of a sorted line.
#include "internal.h"

#include <stdlib.h>

typedef struct {
    bool descending;
    bool nan_first;
} ordering;

// Keys are negated for a descending sort, so that entries always sort upwards.
typedef struct {
    int nan_side; // -1 before all numbers, 1 after them, 0 for a number
    double low, high;
    int64_t integer;
    int64_t position;
} entry;

#define COMPARED(a, b) (((a) > (b)) - ((a) < (b)))

static int by_low_end(const void *left, const void *right) {
    const entry *a = left;
    const entry *b = right;
    if (a->nan_side != b->nan_side) return a->nan_side - b->nan_side;
    if (a->low != b->low) return COMPARED(a->low, b->low);
    return a->integer != b->integer ? COMPARED(a->integer, b->integer) : COMPARED(a->position, b->position);
}

static int by_high_end(const void *left, const void *right) {
    const entry *a = left;
    const entry *b = right;
    return a->nan_side != b->nan_side ? a->nan_side - b->nan_side : COMPARED(a->high, b->high);
}

static entry entry_of(oracle_value x, te_dtype type, ordering order, int64_t position) {
    entry key = {.position = position};
    if (!oracle_is_float(type)) {
        key.integer = order.descending ? ~x.integer : x.integer;
    } else if (isnan(x.low)) {
        key.nan_side = order.nan_first ? -1 : 1;
    } else {
        key.low = order.descending ? -x.high : x.low;
        key.high = order.descending ? -x.low : x.high;
    }
    return key;
}

// An entry's place is certain unless its run of overlapping entries holds an interval and something else.
static void write_positions(const entry sorted[], int64_t count, oracle_value *const positions[]) {
    for (int64_t start = 0, stop = 1; start < count; start = stop++) {
        double reach = sorted[start].high;
        for (; stop < count && sorted[stop].nan_side == sorted[start].nan_side && sorted[stop].low <= reach; stop++) {
            reach = fmax(reach, sorted[stop].high);
        }
        bool certain = stop - start == 1 || reach == sorted[start].low;
        for (int64_t i = start; i < stop; i++)
            *positions[i] = certain ? oracle_integer(sorted[i].position) : ORACLE_UNKNOWN;
    }
}

// The j-th value lies between the j-th of the low ends and the j-th of the high ends.
static void write_values(entry sorted[], int64_t count, te_dtype type, ordering order, oracle_value *const values[]) {
    for (int64_t i = 0; i < count; i++) {
        int64_t integer = order.descending ? ~sorted[i].integer : sorted[i].integer;
        *values[i] = oracle_is_float(type) ? oracle_point(sorted[i].low) : oracle_integer(integer);
    }
    if (!oracle_is_float(type)) return;
    qsort(sorted, (size_t)count, sizeof *sorted, by_high_end);
    for (int64_t i = 0; i < count; i++) {
        oracle_value x = {.low = values[i]->low, .high = sorted[i].high};
        if (order.descending) x = (oracle_value){.low = -x.high, .high = -x.low};
        *values[i] = sorted[i].nan_side ? oracle_point(NAN) : oracle_either_zero(x);
    }
}

static oracle_ref sorted_by(oracle_ref x, int axis, ordering order, oracle_ref *positions) {
    oracle_ref values = oracle_copy(x);
    *positions = oracle_new(TE_I64, x->shape);
    oracle_ref value_lines = oracle_axis_last(values, axis);
    oracle_ref position_lines = oracle_axis_last(*positions, axis);
    int64_t length = value_lines->shape.dim[x->shape.rank - 1];
    entry *entries = oracle_alloc(length, sizeof *entries);
    for (int64_t first = 0; first < x->count; first += length) {
        oracle_value **line = value_lines->at + first;
        bool unknown = false;
        for (int64_t i = 0; i < length; i++) {
            entries[i] = entry_of(*line[i], x->type, order, i);
            unknown |= line[i]->unknown;
        }
        qsort(entries, (size_t)length, sizeof *entries, by_low_end);
        write_positions(entries, length, position_lines->at + first);
        write_values(entries, length, x->type, order, line);
        for (int64_t i = 0; unknown && i < length; i++) *line[i] = *position_lines->at[first + i] = ORACLE_UNKNOWN;
    }
    return values;
}

static oracle_ref positions_by(oracle_ref x, int axis, ordering order) {
    oracle_ref positions;
    sorted_by(x, axis, order, &positions);
    return positions;
}

static oracle_ref first_position(oracle_ref x, int axis, bool descending) {
    oracle_ref positions = positions_by(x, axis, (ordering){.descending = descending, .nan_first = true});
    return oracle_squeeze(oracle_slice(positions, axis, 0, 1), axis);
}

oracle_ref oracle_sort(oracle_ref x, int axis) { return sorted_by(x, axis, (ordering){}, &(oracle_ref){nullptr}); }
oracle_ref oracle_argsort(oracle_ref x, int axis) { return positions_by(x, axis, (ordering){}); }
oracle_ref oracle_argmax(oracle_ref x, int axis) { return first_position(x, axis, true); }
oracle_ref oracle_argmin(oracle_ref x, int axis) { return first_position(x, axis, false); }

oracle_ref oracle_topk(oracle_ref x, int64_t k, int axis, oracle_ref *indices) {
    oracle_require(k >= 0 && k <= x->shape.dim[oracle_axis(axis, x->shape.rank)]);
    oracle_ref positions;
    oracle_ref values = sorted_by(x, axis, (ordering){.descending = true, .nan_first = true}, &positions);
    if (indices) *indices = oracle_slice(positions, axis, 0, k);
    return oracle_slice(values, axis, 0, k);
}
