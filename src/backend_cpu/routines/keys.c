// The keys by which elements of TE_ELEMENT are sorted.
#include "backend_cpu/routines/routines.h"

#define IS_FLOAT ((TE_ELEMENT)0.5 > 0)

typedef typeof(__builtin_choose_expr(sizeof(TE_ELEMENT) == 4, (uint32_t)0, (uint64_t)0)) word;
typedef word __attribute__((may_alias)) stored_word;

static inline word key_of(word bits) {
    const word sign = (word)1 << (8 * sizeof(word) - 1);
    if (!IS_FLOAT) return bits ^ sign;
    const word infinity = (word)(sizeof(word) == 4 ? UINT64_C(0xFF) << 23 : UINT64_C(0x7FF) << 52);
    word magnitude = bits & (sign - 1), negative = -(word)(bits >= sign);
    return sign + (magnitude > infinity ? infinity + 1 : (magnitude ^ negative) - negative);
}

te_key_routine TE_ROUTINE(keys);

void TE_ROUTINE(keys)(uint64_t *keys, const void *values, int64_t count, uint64_t flip) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) keys[i] = key_of(((const stored_word *)values)[i]) ^ flip;
}
