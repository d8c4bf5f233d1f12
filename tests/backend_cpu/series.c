// Batches of small products, which the CPU back end multiplies in series.
#include "support/test.h"

#include <sys/mman.h>
#include <unistd.h>

// The same sums by a reduction. Those of `sample` are exact in any order.
static te_tensor *by_reduction(te_tensor *a, te_tensor *b) {
    return te_sum(te_mul(te_unsqueeze(stored(a), -1), te_unsqueeze(stored(b), -3)), TE_AXES(-2));
}

typedef te_tensor *maker(te_dtype type, int64_t batch, int64_t rows, int64_t columns);

static te_tensor *plain(te_dtype type, int64_t batch, int64_t rows, int64_t columns) {
    return stored_as(type, te_mul(sample(TE_SHAPE(2, batch, rows, columns), (unsigned)rows), 2));
}

static te_tensor *transposed(te_dtype type, int64_t batch, int64_t rows, int64_t columns) {
    return te_transpose(plain(type, batch, columns, rows));
}

static te_tensor *computed(te_dtype type, int64_t batch, int64_t rows, int64_t columns) {
    return te_neg(plain(type, batch, rows, columns));
}

static te_tensor *interleaved_and_flipped(te_dtype type, int64_t batch, int64_t rows, int64_t columns) {
    return te_flip(te_permute(plain(type, rows, batch, columns), TE_AXES(0, 2, 1, 3)), 1);
}

static maker *const makers[] = {plain, transposed, computed, interleaved_and_flipped};

TEST_EACH(every_layout_is_exact_on_any_threads, COUNT(makers)) {
    static const int64_t sizes[][4] = {
        {101, 9, 7, 5}, {37, 13, 16, 16}, {19, 5, 33, 70}, {23, 47, 3, 21}, {29, 15, 65, 49}};
    static const te_dtype types[] = {TE_F32, TE_F64, TE_I32, TE_F32};
    for (size_t i = 0; i < COUNT(sizes) * COUNT(makers); i++) {
        const int64_t *n = sizes[i / COUNT(makers)];
        name_case("size %zu, right operand %zu", i / COUNT(makers), i % COUNT(makers));
        te_dtype type = types[_i];
        te_tensor *a = makers[_i](type, n[0], n[1], n[2]), *b = makers[i % COUNT(makers)](type, n[0], n[2], n[3]);
        te_tensor *expected = stored(by_reduction(te_add(a, 0), te_add(b, 0)));
        EXPECT_OK(te_set(ctx, TE_OPT_THREADS, 1 + (int64_t)i % 3));
        EXPECT_ARRAY(te_matmul(a, b), size_of(expected), values_of(expected));
        te_tensor *bias = plain(type, n[0], 1, n[3]);
        EXPECT_ARRAY(te_add(te_matmul(a, b), bias), size_of(expected), values_of(te_add(expected, bias)));
    }
}

// Their rows are converted end to end, and the tiles read and write past each row's end.
TEST_EACH(narrow_matrices_of_any_width_are_exact, 2) {
    te_dtype type = _i ? TE_BF16 : TE_F16;
    for (int64_t width = 2; width <= 66; width += 4 + width % 3) {
        name_case("%lld columns", (long long)width);
        te_tensor *a = plain(type, 41, 13, 7), *b = plain(type, 41, 7, width);
        te_tensor *expected = by_reduction(te_cast(a, TE_F32), te_cast(b, TE_F32));
        EXPECT_ARRAY(te_matmul(a, b), size_of(expected), values_of(expected));
    }
}

TEST_EACH(rows_read_in_whole_registers_stay_out_of_unreadable_pages, 2) {
    enum { BATCH = 64, SIDE = 9, ELEMENTS = SIDE * SIDE };
    size_t page = (size_t)sysconf(_SC_PAGESIZE), bytes = 2 * page * BATCH;
    char *pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT_TRUE(pages != MAP_FAILED);
    for (size_t i = _i ? BATCH - 1 : 0; i < BATCH; i++)
        EXPECT_EQUAL(mprotect(pages + (2 * i + 1) * page, page, PROT_NONE), 0);
    int64_t strides[] = {_i ? ELEMENTS : (int64_t)(2 * page / sizeof(float)), SIDE, 1};
    float *last = (float *)(pages + bytes - page) - ELEMENTS;
    te_shape shape = TE_SHAPE(BATCH, SIDE, SIDE);
    te_tensor *wrapped = te_wrap_strided(ctx, TE_F32, shape, strides, last - (BATCH - 1) * strides[0]);
    te_tensor *a = sample(shape, 1), *b = sample(shape, 2), *expected = by_reduction(a, b);
    EXPECT_OK(te_assign(wrapped, b));
    EXPECT_ARRAY(te_matmul(a, wrapped), size_of(expected), values_of(expected));
    munmap(pages, bytes);
}
