// The same inputs give the same bits, whatever the threads, the addresses or the state of the caches.
#include "support/test.h"

enum { ROWS = 301, COLUMNS = 1031, RESULTS = 9 };

// Unlike those of `sample`, sums of these depend on their order.
static float *rough_data(size_t offset) {
    float *data = (float *)scratch((ROWS * COLUMNS + offset) * sizeof(float)) + offset;
    for (int i = 0; i < ROWS * COLUMNS; i++) data[i] = (float)(sin(i * 0.7) * exp(i % 11 - 5));
    return data;
}

static te_tensor *rough() { return te_from_host(ctx, TE_F32, TE_SHAPE(ROWS, COLUMNS), rough_data(0)); }

static void compute(te_tensor *x, const double *values[RESULTS], size_t counts[RESULTS]) {
    te_tensor *flat = te_reshape(x, TE_SHAPE(-1));
    te_tensor *bins = te_mod(te_arange(ctx, TE_I32, ROWS), 3);
    te_tensor *results[RESULTS] = {
        te_sum(x, TE_ALL),
        te_sum(x, TE_AXES(0)),
        te_sum(x, TE_AXES(1)),
        te_softmax(flat, 0),
        te_cumsum(flat, 0),
        te_matmul(te_slice(x, 0, 0, 70), te_transpose(x)),
        te_matmul(flat, flat),
        te_index_add(te_zeros(ctx, TE_F32, TE_SHAPE(3, COLUMNS)), bins, x, 0),
        te_normal(ctx, TE_F32, TE_SHAPE(100003), 1),
    };
    for (int i = 0; i < RESULTS; i++) values[i] = values_of(results[i]), counts[i] = size_of(results[i]);
}

static void expect_repeated(te_tensor *x, const double *first[RESULTS]) {
    const double *again[RESULTS];
    size_t counts[RESULTS];
    compute(x, again, counts);
    for (int i = 0; i < RESULTS; i++)
        for (size_t j = 0; j < counts[i]; j++)
            if (again[i][j] != first[i][j]) FAIL("result %d has %a at %zu, then %a", i, first[i][j], j, again[i][j]);
}

TEST(results_repeat) {
    const double *first[RESULTS];
    size_t counts[RESULTS];
    reopen();
    compute(rough(), first, counts);
    name_case("cached plans");
    expect_repeated(rough(), first);
    name_case("a new context");
    reopen();
    dirty_the_pool();
    expect_repeated(rough(), first);
    if (!on_cpu()) return;

    const int thread_counts[] = {1, 2, 3, 7};
    for (size_t i = 0; i < COUNT(thread_counts); i++) {
        name_case("%d threads, at an address %zu elements further", thread_counts[i], i);
        EXPECT_OK(te_set(ctx, TE_OPT_THREADS, thread_counts[i]));
        expect_repeated(te_wrap(ctx, TE_F32, TE_SHAPE(ROWS, COLUMNS), rough_data(i)), first);
    }
}

TEST(a_map_gives_an_element_the_same_bits_wherever_it_stands) {
    const double *y = values_of(te_tanh(te_exp(te_mul(filled(TE_SHAPE(1003), 0.37), -1.1))));
    for (int i = 1; i < 1003; i++) EXPECT_EQUAL(y[i], y[0]);
}
