// Lloyd's k-means. The differences between all points and all centres are written as one tensor, and never stored.
#include "example.h"

enum { POINTS = 20000, CENTRES = 16, FEATURES = 24, ROUNDS = 10 };

static te_tensor *nearest_centre(te_tensor *points, te_tensor *centres) {
    te_tensor *differences = te_sub(te_unsqueeze(points, 1), centres); // [POINTS, CENTRES, FEATURES]
    return te_argmin(te_sum(te_square(differences), TE_AXES(-1)), -1);
}

// Moves each centre to the mean of its points. One with no points stays where it is.
static void move_centres(te_context *ctx, te_tensor *points, te_tensor *centres) {
    te_record(ctx);
    te_tensor *members = te_transpose(te_one_hot(nearest_centre(points, centres), CENTRES, TE_F32));
    te_tensor *count = te_sum(members, TE_KEEP(-1));
    te_assign(centres, te_where(te_gt(count, 0), te_div(te_matmul(members, points), count), centres));
    check(te_commit(ctx));
}

int main() {
    te_context *ctx = open_device(nullptr);

    // Point i lies around the true centre i % CENTRES, and the first few points are the first guess.
    te_tensor *truth = te_mul(3, te_normal(ctx, TE_F32, TE_SHAPE(CENTRES, FEATURES), 1));
    te_tensor *cluster = te_mod(te_arange(ctx, TE_I32, POINTS), CENTRES);
    te_tensor *points = te_add(te_take(truth, cluster, 0), te_normal(ctx, TE_F32, TE_SHAPE(POINTS, FEATURES), 2));
    check(te_eval(points));
    te_tensor *centres = te_copy(te_slice(points, 0, 0, CENTRES));

    for (int round = 0; round < ROUNDS; round++) move_centres(ctx, points, centres);

    double error = te_item(te_max(te_abs(te_sub(centres, truth)), TE_ALL));
    double peak = (double)te_stat(ctx, TE_STAT_BYTES_PEAK), unfused = 4.0 * POINTS * CENTRES * FEATURES;
    printf("the centres are within %.3f of the true ones\n", error);
    printf("peak memory %.1f MB; the differences alone would take %.1f MB\n", peak / 1e6, unfused / 1e6);
    te_close(ctx);
    return error < 0.2 && peak < unfused / 4 ? EXIT_SUCCESS : EXIT_FAILURE;
}
