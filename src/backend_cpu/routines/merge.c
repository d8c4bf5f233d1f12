// Merges the results of blocks of a fold, for elements of TE_ELEMENT.
#include "backend_cpu/routines/routines.h"

typedef TE_ELEMENT element;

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
    // NOLINTBEGIN(bugprone-branch-clone): clang-tidy does not look inside OpenMP loops
    if (op == TE_OP_ADD && IS_FLOAT && rests) {
        add_with_compensation(a, rests, b, count);
    } else if (op == TE_OP_ADD) {
        EACH(i, count) a[i] += b[i];
    } else if (op == TE_OP_MUL) {
        EACH(i, count) a[i] *= b[i];
    } else if (op == TE_OP_MAXIMUM) {
        EACH(i, count) a[i] = ((a[i] > b[i]) | !equal(a[i], a[i])) ? a[i] : b[i];
    } else {
        EACH(i, count) a[i] = ((a[i] < b[i]) | !equal(a[i], a[i])) ? a[i] : b[i];
    }
    // NOLINTEND(bugprone-branch-clone)
}
