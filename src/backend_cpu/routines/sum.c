// Merging folded blocks, and running sums, for elements of TE_ELEMENT in registers of TE_VECTOR_BYTES.
#include "backend_cpu/routines/routines.h"

#include <stdbool.h>

typedef TE_ELEMENT element;
typedef element vector __attribute__((vector_size(TE_VECTOR_BYTES), aligned(sizeof(element)), may_alias));

#define LANES (TE_VECTOR_BYTES / TE_ELEMENT_BYTES)
#define IS_FLOAT ((element)0.5 > 0)
#define EACH(i, count) _Pragma("omp simd") for (int64_t i = 0; (i) < (count); (i)++)

static inline bool equal(element a, element b) { return a == b; }

static void add_with_compensation(element *restrict totals, element *restrict rests, const element *restrict parts,
                                  int64_t count) {
    EACH(i, count) {
        element term = parts[i] + rests[i];
        element sum = totals[i] + term;
        element rest = term - (sum - totals[i]);
        rests[i] = equal(rest * 0, 0) ? rest : 0; // unless it is not finite
        totals[i] = sum;
    }
}

te_merge_routine TE_ROUTINE(merge);

void TE_ROUTINE(merge)(te_op op, void *totals, void *rests, const void *parts, int64_t count) {
    element *restrict a = totals;
    const element *restrict b = parts;
    if (op == TE_OP_ADD && IS_FLOAT && rests) {
        add_with_compensation(a, rests, b, count);
    } else if (op == TE_OP_ADD) {
        EACH(i, count) a[i] += b[i];
    } else if (op == TE_OP_MUL) {
        EACH(i, count) a[i] *= b[i];
    } else if (op == TE_OP_MAXIMUM) {
        EACH(i, count) a[i] = (a[i] > b[i]) | !equal(a[i], a[i]) ? a[i] : b[i];
    } else {
        EACH(i, count) a[i] = (a[i] < b[i]) | !equal(a[i], a[i]) ? a[i] : b[i];
    }
}

// The numbers from `first`, `step` apart, one for each lane.
#define RUN_2(first, step) (first), (first) + (step)
#define RUN_4(first, step) RUN_2(first, step), RUN_2((first) + 2 * (step), step)
#define RUN_8(first, step) RUN_4(first, step), RUN_4((first) + 4 * (step), step)
#define RUN_16(first, step) RUN_8(first, step), RUN_8((first) + 8 * (step), step)
#if LANES == 2
#define RUN RUN_2
#elif LANES == 4
#define RUN RUN_4
#elif LANES == 8
#define RUN RUN_8
#else
#define RUN RUN_16
#endif

#if defined(__clang__) || __GNUC__ >= 12
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (__typeof__((a) == (b))){__VA_ARGS__})
#endif
#define SHIFTED(x, distance) SHUFFLE((vector){0}, x, RUN(LANES - (distance) % LANES, 1))

static element scan_line(element *values, int64_t count, element carry) {
    vector before = {0};
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        vector x = *(vector *)(values + i);
        x += SHIFTED(x, 1);
        if (LANES > 2) x += SHIFTED(x, 2);
        if (LANES > 4) x += SHIFTED(x, 4);
        if (LANES > 8) x += SHIFTED(x, 8);
        *(vector *)(values + i) = x + before + carry;
        before += SHUFFLE(x, x, RUN(LANES - 1, 0));
    }
    element total = before[0];
    for (; i < count; i++) values[i] = (total += values[i]) + carry;
    return total;
}

te_scan_routine TE_ROUTINE(scan);

void TE_ROUTINE(scan)(te_matrix values, int64_t lines, int64_t points, const void *carries, void *totals) {
    element *restrict total = totals;
    const element *restrict carry = carries;
    if (values.column == 1) {
        for (int64_t line = 0; line < lines; line++)
            total[line] = scan_line((element *)values.data + line * values.row, points, carry[line]);
        return;
    }
    EACH(line, lines) total[line] = 0;
    for (int64_t point = 0; point < points; point++) {
        element *restrict value = (element *)values.data + point * values.column;
        EACH(line, lines) value[line] = (total[line] += value[line]) + carry[line];
    }
}
