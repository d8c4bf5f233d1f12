// Tensors over the caller's memory, which only the CPU has.
#include "support/test.h"

#define WRAP(data, count) te_wrap(ctx, TE_F32, TE_SHAPE(count), data)
#define EXPECT_HOST(data, ...) expect_host(HERE, data, DOUBLES(__VA_ARGS__))

static void expect_host(place where, const float *data, size_t count, const double *expected) {
    for (size_t i = 0; i < count; i++)
        if (data[i] != expected[i]) fail_at(where, "host element %zu is %g, expected %g", i, data[i], expected[i]);
}

// Memory that outlives the test's tensors.
#define FLOATS(...)                                                                                                    \
    ((float *)memcpy(scratch(sizeof((float[]){__VA_ARGS__})), (float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__})))

TEST_ON_GPU(a_gpu_refuses_to_wrap) {
    float *data = FLOATS(1, 2);
    EXPECT_ERROR(WRAP(data, 2), TE_ERR_UNSUPPORTED, "te_wrap");
    EXPECT_ERROR(te_wrap_const(ctx, TE_F32, TE_SHAPE(2), data), TE_ERR_UNSUPPORTED, "te_wrap_const");
    EXPECT_ERROR(te_wrap_strided(ctx, TE_F32, TE_SHAPE(2), (int64_t[]){1}, data), TE_ERR_UNSUPPORTED,
                 "te_wrap_strided");
}

TEST_ON_CPU(a_wrap_borrows) {
    float *data = FLOATS(1, 2, 3);
    te_tensor *x = nullptr;
    EXPECT_EQUAL(RISE(TE_STAT_BYTES_LIVE, x = WRAP(data, 3)), 0);
    data[0] = 10;
    EXPECT(te_mul(x, 2), 20, 4, 6);
    data[1] = 20;
    EXPECT(te_mul(x, 2), 20, 40, 6);
}

TEST_ON_CPU(writes_have_landed_when_assign_commit_or_run_returns) {
    float *data = FLOATS(1, 2, 3);
    te_tensor *x = WRAP(data, 3);
    EXPECT_OK(te_assign(x, te_add(x, 1)));
    EXPECT_HOST(data, 2, 3, 4);
    EXPECT_OK(te_assign(x, te_flip(x, 0)));
    EXPECT_HOST(data, 4, 3, 2);
    EXPECT_OK(te_assign(x, F32(5, 6, 7)));
    EXPECT_HOST(data, 5, 6, 7);
    EXPECT_OK(te_write(x, (float[]){1, 2, 3}, sizeof(float[3])));
    EXPECT_HOST(data, 1, 2, 3);

    EXPECT_OK(te_record(ctx));
    te_assign(te_slice(x, 0, 1, 2), 0);
    EXPECT(x, 1, 0, 3);
    EXPECT_HOST(data, 1, 2, 3);
    EXPECT_OK(te_commit(ctx));
    EXPECT_HOST(data, 1, 0, 3);

    EXPECT_OK(te_record(ctx));
    te_assign(x, te_add(x, 1));
    te_plan *plan = te_compile(ctx);
    data[0] = 50;
    EXPECT_OK(te_run(plan));
    te_plan_free(plan);
    EXPECT_HOST(data, 51, 1, 4);
}

TEST_ON_CPU(a_write_lands_though_its_wrap_was_made_in_the_record) {
    float *data = FLOATS(1, 2);
    EXPECT_OK(te_record(ctx));
    te_tensor *x = WRAP(data, 2);
    te_assign(x, te_mul(x, 3));
    EXPECT_OK(te_commit(ctx));
    EXPECT_HOST(data, 3, 6);
}

TEST_ON_CPU(a_failed_or_discarded_record_leaves_the_memory_alone) {
    float *data = FLOATS(1, 2);
    te_tensor *x = WRAP(data, 2);
    for (int fusion = 0; fusion < 2; fusion++) {
        EXPECT_OK(te_set(ctx, TE_OPT_FUSION, fusion));
        EXPECT_OK(te_record(ctx));
        te_assign(x, te_add(x, 1));
        EXPECT_OK(te_eval(x));
        EXPECT_OK(te_discard(ctx));
        EXPECT_OK(te_record(ctx));
        te_assign(x, 0);
        te_assign(x, F32(1, 2, 3));
        EXPECT_FAILS(te_commit(ctx), TE_ERR_SHAPE, nullptr);
        EXPECT_HOST(data, 1, 2);
    }
}

TEST_ON_CPU(an_expression_holds_the_old_value_of_wrapped_memory) {
    float *data = FLOATS(3, 5, 7);
    te_tensor *x = WRAP(data, 3), *reader = te_mul(x, 2), *snapshot = te_copy(x);
    EXPECT_OK(te_assign(te_slice(x, 0, 0, 1), 100));
    EXPECT_HOST(data, 100, 5, 7);
    EXPECT(reader, 6, 10, 14);
    EXPECT(snapshot, 3, 5, 7);
}

TEST_ON_CPU(a_tensor_assigned_from_or_to_a_wrap_does_not_share_its_memory) {
    float *data = FLOATS(1, 2);
    te_tensor *x = WRAP(data, 2), *y = F32(0, 0), *source = F32(5, 6);
    EXPECT_OK(te_assign(y, x));
    te_tensor *snapshot = stored(te_copy(x));
    data[0] = 9;
    EXPECT(y, 1, 2);
    EXPECT(snapshot, 1, 2);
    te_tensor *value = te_neg(source);
    EXPECT_OK(te_assign(x, value));
    data[0] = 9;
    EXPECT(value, -5, -6);
}

TEST_ON_CPU(two_wraps_swap) {
    float *first = FLOATS(1, 2), *second = FLOATS(3, 4);
    te_tensor *a = WRAP(first, 2), *b = WRAP(second, 2);
    EXPECT_OK(te_record(ctx));
    te_tensor *old_a = te_copy(a);
    te_assign(a, b);
    te_assign(b, old_a);
    EXPECT_OK(te_commit(ctx));
    EXPECT_HOST(first, 3, 4);
    EXPECT_HOST(second, 1, 2);
}

TEST_ON_CPU(equal_wraps_are_aliases) {
    float *data = FLOATS(1, 2, 3);
    te_tensor *a = WRAP(data, 3), *b = WRAP(data, 3), *reader = te_neg(b);
    EXPECT_OK(te_record(ctx));
    te_assign(a, te_flip(b, 0));
    te_assign(b, te_add(a, b));
    EXPECT_OK(te_commit(ctx));
    EXPECT_HOST(data, 6, 4, 2);
    EXPECT(a, 6, 4, 2);
    EXPECT(reader, -1, -2, -3);
}

TEST_ON_CPU(wraps_that_overlap_are_read_but_not_written) {
    float *data = FLOATS(1, 2, 3, 4, 5, 6);
    te_tensor *a = WRAP(data, 3), *next = WRAP(data + 4, 2);
    EXPECT_OK(te_scope_begin(ctx));
    te_tensor *b = WRAP(data + 1, 3);
    EXPECT(te_add(a, b), 3, 5, 7);
    EXPECT_FAILS(te_assign(a, 0), TE_ERR_ARGUMENT, "overlap");
    EXPECT_FAILS(te_assign(b, 0), TE_ERR_ARGUMENT, "overlap");
    EXPECT_OK(te_assign(next, 0));
    EXPECT_OK(te_scope_end(ctx));
    EXPECT_OK(te_assign(a, 9));
    EXPECT_HOST(data, 9, 9, 9, 4, 0, 0);
}

TEST_ON_CPU(a_wrap_outlives_the_one_that_it_overlapped_and_still_counts) {
    float *data = FLOATS(1, 2, 3, 4, 5, 6);
    EXPECT_OK(te_scope_begin(ctx));
    EXPECT_OK(te_check(WRAP(data, 2)));
    te_tensor *survivor = te_scope_return(ctx, WRAP(data + 1, 3));
    EXPECT_OK(te_assign(survivor, 0));
    te_tensor *later = WRAP(data + 3, 2);
    EXPECT_FAILS(te_assign(survivor, 9), TE_ERR_ARGUMENT, "overlap");
    EXPECT_FAILS(te_assign(later, 9), TE_ERR_ARGUMENT, "overlap");
    EXPECT_HOST(data, 1, 0, 0, 0, 5, 6);
}

// Slot i wraps 1 + i % 5 elements from 2 i on, and the slots come and go in no order.
TEST_ON_CPU(wraps_that_come_and_go_are_written_just_when_alone) {
    enum { SLOTS = 23 };
    float data[2 * SLOTS + 5] = {};
    te_tensor *slots[SLOTS] = {};
    for (uint32_t step = 0, state = 1; step < 4000; step++) {
        int changed = (int)((state = state * 1664525 + 1013904223) >> 16) % SLOTS, own = (int)(state >> 8) % SLOTS;
        EXPECT_OK(te_scope_begin(ctx));
        if (slots[changed]) te_release(slots[changed]);
        slots[changed] = slots[changed] ? nullptr : te_keep(WRAP(&data[2 * (size_t)changed], 1 + changed % 5));
        bool is_alone = true;
        for (int i = 0; i < SLOTS; i++)
            is_alone &= i == own || !slots[i] || 2 * i + i % 5 < 2 * own || 2 * own + own % 5 < 2 * i;
        if (slots[own]) EXPECT_EQUAL(te_assign(slots[own], 1), is_alone ? TE_OK : TE_ERR_ARGUMENT);
        EXPECT_OK(te_scope_end(ctx));
    }
}

// Comparing each with all others would not end. Half of them are made while a wrap of their whole array lives.
TEST_ON_CPU(very_many_wraps_are_each_written) {
    enum { WRAPS = 500000 };
    float *data = scratch(WRAPS * sizeof *data);
    te_tensor **wraps = (te_tensor **)scratch(WRAPS * sizeof(te_tensor *));
    EXPECT_OK(te_scope_begin(ctx));
    te_tensor *half = te_keep(WRAP(data, WRAPS / 2));
    EXPECT_OK(te_scope_end(ctx));
    for (int i = 0; i < WRAPS; i++) wraps[i] = WRAP(data + i, 1);
    te_release(half);
    for (int i = 0; i < WRAPS; i++) EXPECT_OK(te_assign(wraps[i], i));
    for (int i = 0; i < WRAPS; i++) EXPECT_EQUAL(data[i], i);
}

TEST_ON_CPU(const_memory_is_never_written) {
    static const float data[] = {1, 2, 3};
    te_tensor *x = te_wrap_const(ctx, TE_F32, TE_SHAPE(3), data);
    EXPECT_FAILS(te_assign(x, 0), TE_ERR_ARGUMENT, "const");
    EXPECT_FAILS(te_write(te_flip(x, 0), data, sizeof data), TE_ERR_ARGUMENT, "const");
    te_tensor *copy = te_copy(x);
    EXPECT_OK(te_assign(te_slice(copy, 0, 0, 1), 7));
    EXPECT(copy, 7, 2, 3);

    EXPECT_OK(te_scope_begin(ctx));
    te_tensor *last_reader = te_scope_return(ctx, te_neg(te_wrap_const(ctx, TE_F32, TE_SHAPE(2), data + 1)));
    EXPECT(last_reader, -2, -3);
}

TEST_ON_CPU(strides_may_be_anything) {
    float *data = FLOATS(0, 1, 2, 3, 4, 5, 6, 7);
    EXPECT(te_wrap_strided(ctx, TE_F32, TE_SHAPE(3), (int64_t[]){2}, data), 0, 2, 4);
    EXPECT(te_wrap_strided(ctx, TE_F32, TE_SHAPE(3), (int64_t[]){-1}, data + 7), 7, 6, 5);
    EXPECT(te_wrap_strided(ctx, TE_F32, TE_SHAPE(2, 3), (int64_t[]){1, 2}, data), 0, 2, 4, 1, 3, 5);
    EXPECT(te_neg(te_wrap_strided(ctx, TE_F32, TE_SHAPE(2, 2), (int64_t[]){0, -3}, data + 5)), -5, -2, -5, -2);
    EXPECT_IS(stored(te_wrap_strided(ctx, TE_F32, TE_SHAPE(0, 2), (int64_t[]){9, 1}, data)), "f32[0,2]");
}

TEST_ON_CPU(a_strided_write_skips_the_gaps) {
    float *data = FLOATS(0, 1, 2, 3, 4, 5, 6, 7), *repeated = FLOATS(1);
    te_tensor *x = te_wrap_strided(ctx, TE_F32, TE_SHAPE(2, 2), (int64_t[]){-4, 2}, data + 5);
    EXPECT_OK(te_assign(x, te_mul(te_transpose(x), 10)));
    EXPECT_HOST(data, 0, 70, 2, 30, 4, 50, 6, 10);
    EXPECT_FAILS(te_assign(te_wrap_strided(ctx, TE_F32, TE_SHAPE(2), (int64_t[]){0}, repeated), 0), TE_ERR_ARGUMENT,
                 "repeats");
}

TEST_ON_CPU(any_byte_but_zero_is_true) {
    static const uint8_t bytes[] = {0, 1, 2, 255};
    te_tensor *x = te_wrap_const(ctx, TE_BOOL, TE_SHAPE(4), bytes);
    EXPECT(te_cast(x, TE_I32), 0, 1, 1, 1);
}

// Vector loads and stores must stop at the last element, and start at the first.
TEST_ON_CPU(kernels_stay_inside_the_wrapped_memory) {
    for (int64_t count = 2; count < 70; count += 3)
        for (int at_end = 0; at_end < 2; at_end++) {
            name_case("%d elements", (int)count);
            float *data = guarded((size_t)count * sizeof(float), at_end);
            te_tensor *x = WRAP(data, count);
            EXPECT_OK(te_assign(x, te_add(x, 2)));
            EXPECT(te_sum(te_flip(x, 0), TE_ALL), (double)(2 * count));
            EXPECT(te_matmul(x, x), (double)(4 * count));
            EXPECT(te_sum(te_pad(x, 0, 9, 9, 0), TE_ALL), (double)(2 * count));
            EXPECT(te_max(te_slice_by(x, 0, 1, count, 2), TE_ALL), 2);
            EXPECT_TILED(te_matmul(te_unsqueeze(x, 1), te_unsqueeze(x, 0)), count * count, 4);
            EXPECT_TILED(te_softmax(x, 0), count, (float)1 / (float)count);
        }
}
