// Scatters of many terms into few targets, which add into copies of those.
#include "schedules.h"

static const struct {
    te_dtype type;
    int64_t targets, terms, width;
} histograms[] = {{TE_F32, 257, 600011, 1}, {TE_I64, 3, 40009, 1},    {TE_F64, 1001, 9001, 7},
                  {TE_I32, 70, 30011, 3},   {TE_F32, 130, 1201, 300}, {TE_U8, 5, 70001, 1}};

static te_tensor *indices(int64_t count, int64_t targets) {
    return stored(te_sub(te_mod(te_square(te_arange(ctx, TE_I64, count)), 2 * targets), targets));
}

static te_tensor *added(te_tensor *targets, te_tensor *terms) {
    return te_index_add(targets, indices(te_dim(terms, 0), te_dim(targets, 0)), terms, 0);
}

TEST_TABLE(each_term_reaches_its_target_once, histograms) {
    te_dtype type = histograms[_i].type;
    int64_t count = histograms[_i].targets, width = histograms[_i].width, length = histograms[_i].terms;
    te_tensor *targets = stored_as(type, te_abs(whole_numbers(TE_I32, count, width)));
    te_tensor *terms = stored_as(type, te_abs(whole_numbers(TE_I32, length, width)));
    double *expected = values_of(targets);
    const double *values = values_of(terms);
    for (int64_t i = 0; i < length * width; i++) {
        double *sum = &expected[i / width * (i / width) % count * width + i % width];
        *sum = type == TE_U8 ? fmod(*sum + values[i], 256) : *sum + values[i];
    }
    if (type != TE_U8) expect_variant(added(targets, terms), "in segments");
    for (int threads = 1; threads <= 9; threads += 4) {
        EXPECT_OK(te_set(ctx, TE_OPT_THREADS, threads));
        EXPECT_ARRAY(added(targets, terms), size_of(targets), expected);
    }
    expect_same_on_any_threads(added, noise(te_shape_of(targets), 1), noise(te_shape_of(terms), 2));
}

TEST_EACH(a_target_that_gets_no_term_stays_minus_zero, 2) {
    te_dtype type = _i ? TE_F64 : TE_F32;
    te_tensor *zeros = stored(te_neg(te_zeros(ctx, type, TE_SHAPE(3))));
    te_tensor *sums = stored(
        te_index_add(zeros, stored(te_full(ctx, TE_I32, TE_SHAPE(99999), 1)), te_full(ctx, type, TE_SHAPE(1), 1), 0));
    EXPECT(te_reciprocal(te_sub(sums, VECTOR(type, 0, 99998, 0))), -INFINITY, 1, -INFINITY);
}

TEST(each_of_a_few_lines_has_targets_of_its_own) {
    enum { TERMS = 50000 };
    te_tensor *positions = stored(te_mod(te_arange(ctx, TE_I64, TERMS), 2));
    te_tensor *terms = stored(te_add(MATRIX(3, 1, 1, 2, 3), positions));
    te_tensor *sums = stored(te_index_add(filled(TE_SHAPE(3, 3), TERMS / 2.0), positions, terms, 1));
    EXPECT(te_div(sums, TERMS / 2), 2, 3, 1, 3, 4, 1, 4, 5, 1);
}

TEST(a_stray_index_in_a_late_segment_is_reported_and_skipped) {
    enum { TERMS = 100000 };
    te_tensor *positions = stored(te_where(te_eq(te_arange(ctx, TE_I64, TERMS), TERMS - 1), 2, 1));
    te_tensor *counts = stored(te_index_add(F32(5, 5), positions, F32(1), 0));
    EXPECT_FAILS(te_sync(ctx), TE_ERR_ARGUMENT, "out of range");
    EXPECT(counts, 5, 5 + TERMS - 1);
}
