// What the tests of schedules share. Every schedule must be exact, and give the same bits on any number of threads.
#ifndef TESTS_BACKEND_CPU_SCHEDULES_H
#define TESTS_BACKEND_CPU_SCHEDULES_H

#include "support/test.h"

#include <unistd.h>

typedef te_tensor *formula(te_tensor *a, te_tensor *b);

static inline te_tensor *noise(te_shape shape, unsigned seed) { return stored(te_normal(ctx, TE_F32, shape, seed)); }

static inline te_tensor *whole_numbers(te_dtype type, int64_t rows, int64_t columns) {
    return stored_as(type, te_round(te_mul(te_normal(ctx, TE_F32, TE_SHAPE(rows, columns), 1), 4)));
}

// Rows of `width` floats that are too many for the last cache, when read and written.
static inline int64_t rows_beyond_caches(int64_t width) {
    long cache = sysconf(_SC_LEVEL3_CACHE_SIZE);
    return (cache > 0 && cache < 64 << 20 ? cache : 64 << 20) / 7 / width + 1;
}

static inline float *numbered(int64_t count) {
    float *data = calloc((size_t)count, sizeof *data);
    ck_assert_ptr_nonnull(data);
    for (int64_t i = 0; i < count; i++) data[i] = (float)(i % 8191);
    return data;
}

// Memory in the shape of `x` that begins, or ends, at a page which may not be touched.
static inline te_tensor *wrapped_like(te_tensor *x, te_dtype type, bool at_end) {
    return te_wrap(ctx, type, te_shape_of(x), guarded(size_of(x) * type_size(type), at_end));
}

static inline void expect_same_on_any_threads(formula *compute, te_tensor *a, te_tensor *b) {
    EXPECT_OK(te_set(ctx, TE_OPT_THREADS, 1));
    te_tensor *alone = stored(compute(a, b));
    for (int threads = 2; threads <= 16; threads += 7) {
        EXPECT_OK(te_set(ctx, TE_OPT_THREADS, threads));
        EXPECT_SAME(compute(a, b), alone);
    }
}

static inline void expect_variant(te_tensor *t, const char *words) {
    EXPECT_CONTAINS(CAPTURE(EXPECT_OK(te_dump(t, out, TE_DUMP_PLAN))), words);
}

static inline te_tensor *product(te_tensor *a, te_tensor *b) { return te_matmul(a, b); }

// Of [batch, rows, depth] and [batch, depth, columns].
static inline void expect_product(te_tensor *result, te_tensor *left, te_tensor *right) {
    int64_t rows = te_dim(left, 1), depth = te_dim(left, 2), columns = te_dim(right, 2);
    const double *a = values_of(left), *b = values_of(right), *actual = values_of(result);
    for (int64_t i = 0; i < (int64_t)size_of(result); i++) {
        const double *row = a + i / columns * depth, *column = b + i / columns / rows * depth * columns + i % columns;
        double sum = 0;
        for (int64_t k = 0; k < depth; k++) sum += row[k] * column[k * columns];
        if (actual[i] != sum) FAIL("element %lld is %g, not %g", (long long)i, actual[i], sum);
    }
}

#endif
