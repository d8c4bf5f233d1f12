// Short reductions over many pairs, which are written out so that a reduction over the pairs takes them in.
#include "support/test.h"

#include <math.h>

static te_tensor *distances(te_tensor *a, te_tensor *b) {
    return te_sum(te_square(te_sub(te_unsqueeze(a, 1), b)), TE_AXES(2));
}

// The second set of the last case is long enough to be stored field by field.
static const struct {
    int64_t points, others, width, launches;
} sets[] = {{150, 131, 2, 1}, {3001, 7, 3, 1}, {131, 150, 4, 1}, {5, 4099, 3, 2}};

TEST_TABLE(the_nearest_point_is_found_without_storing_the_distances, sets) {
    int64_t points = sets[_i].points, others = sets[_i].others, width = sets[_i].width;
    te_tensor *a = sample(TE_SHAPE(points, width), 1), *b = te_add(sample(TE_SHAPE(others, width), 2), 0.25);
    te_tensor *nearest = te_min(distances(a, stored(b)), TE_AXES(1));
    EXPECT_EQUAL(launches_of(nearest), sets[_i].launches);
    const double *x = values_of(a), *y = values_of(b);
    double *all = scratch((size_t)(points * others) * sizeof *all), *least = scratch((size_t)points * sizeof *least);
    for (int64_t pair = 0; pair < points * others; pair++) {
        int64_t i = pair / others, j = pair % others;
        for (int64_t k = 0; k < width; k++) all[pair] += pow(x[i * width + k] - y[j * width + k], 2);
        least[i] = j ? fmin(least[i], all[pair]) : all[pair];
    }
    EXPECT_ARRAY(nearest, (size_t)points, least);
    EXPECT_ARRAY(distances(a, b), (size_t)(points * others), all);
}

typedef te_tensor *reduction(te_tensor *x, te_axes axes);

static reduction *const reductions[] = {te_sum, te_prod, te_max, te_min, te_mean, te_all};

// Over each axis in turn, with a NaN and a -0 among the terms.
TEST_TABLE(written_out_reductions_agree_with_those_of_stored_pairs, reductions) {
    te_tensor *a = sample(TE_SHAPE(131, 1, 4), 1), *b = sample(TE_SHAPE(1, 150, 4), 2);
    EXPECT_OK(te_assign(te_slice(a, 0, 3, 4), -0.0));
    EXPECT_OK(te_assign(te_slice(te_slice(b, 1, 5, 6), 2, 2, 3), NAN));
    const te_axes orders[] = {TE_AXES(2, 0, 1), TE_AXES(0, 2, 1), TE_AXES(0, 1, 2)};
    for (int axis = 0; axis < 3; axis++) {
        te_tensor *left = te_permute(a, orders[axis]), *right = te_abs(te_permute(b, orders[axis]));
        te_tensor *expected = te_reciprocal(reductions[_i](stored(te_mul(left, right)), TE_AXES(axis)));
        EXPECT_ARRAY(te_reciprocal(reductions[_i](te_mul(left, right), TE_AXES(axis))), size_of(expected),
                     values_of(expected));
    }
}

TEST(a_plan_of_pairs_serves_only_its_own_width) {
    for (int64_t width = 2; width <= 5; width++)
        EXPECT_TILED(distances(filled(TE_SHAPE(150, width), 3), filled(TE_SHAPE(131, width), 1)), 150 * 131,
                     4.0 * (double)width);
}
