// Sorts short lines by counting, which takes quadratic time but has no branch to mispredict.
#include "backend_cpu/routines/routines.h"

enum { LANES = TE_VECTOR_BYTES / sizeof(int64_t), GROUP = 2 * LANES };

typedef int64_t vector __attribute__((vector_size(TE_VECTOR_BYTES), aligned(sizeof(int64_t)), may_alias));

te_rank_routine TE_ROUTINE(rank);

// A key's rank is the number of smaller keys. Equal keys then take the places from there on, in order.
void TE_ROUTINE(rank)(int64_t *order, const uint64_t *keys, int64_t count) {
    int64_t values[TE_LONGEST_RANKED + GROUP];
    int64_t ranks[TE_LONGEST_RANKED + GROUP];
    uint8_t taken[TE_LONGEST_RANKED] = {0};
    for (int64_t i = 0; i < count; i++) values[i] = (int64_t)keys[i] ^ INT64_MIN;
    for (int64_t i = 0; i < GROUP; i++) values[count + i] = 0;
    for (int64_t i = 0; i < count; i += GROUP) {
        vector low = *(vector *)(values + i);
        vector high = *(vector *)(values + i + LANES);
        vector low_rank = {0};
        vector high_rank = {0};
        for (int64_t other = 0; other < count; other++) {
            low_rank -= low > values[other];
            high_rank -= high > values[other];
        }
        *(vector *)(ranks + i) = low_rank;
        *(vector *)(ranks + i + LANES) = high_rank;
    }
    for (int64_t i = 0; i < count; i++) order[ranks[i] + taken[ranks[i]]++] = i;
}
