// Plans whose launches share one team of threads.
#include "backend_cpu/schedules.h"

enum { LAYERS = 6 };

// Each layer has launches for one thread, for a few and for all, which depend on each other or do not, and some that
// take turns with the shared memory.
static te_tensor *mixed_launches(te_tensor *small, te_tensor *large) {
    te_tensor *total = te_sum(small, TE_ALL);
    for (int layer = 0; layer < LAYERS; layer++) {
        te_tensor *part = te_slice(large, 0, 0, 16 << layer);
        te_tensor *scale = te_tanh(te_mean(te_square(part), TE_ALL));
        te_tensor *columns = te_mean(te_abs(part), TE_KEEP(0)), *peak = te_max(te_cumsum(part, 1), TE_ALL);
        small = te_softmax(te_matmul(small, te_transpose(small)), 1);
        large = te_sin(te_add(te_mul(large, scale), te_mul(columns, te_mean(small, TE_ALL))));
        total = te_add(total, peak);
    }
    return te_add(large, total);
}

TEST(launches_of_any_size_wait_for_what_they_need) {
    te_tensor *small = noise(TE_SHAPE(9, 9), 1), *large = noise(TE_SHAPE(700, 1031), 2);
    for (int round = 0; round < 3; round++) expect_same_on_any_threads(mixed_launches, small, large);
}
