#include "io/dlpack_abi.h"
#include "support/test.h"

#include <pthread.h>

#define SIZES(...) ((int64_t[]){__VA_ARGS__})

static int deletions;

static void count_deletion(DLManagedTensor *self) { deletions += self != nullptr; }

static void count_versioned_deletion(struct DLManagedTensorVersioned *self) { deletions += self != nullptr; }

// A view of the floats 0 to 7. It is static because a tensor may outlast the test's own memory.
static DLManagedTensor *offered(int rank, int64_t *shape, int64_t *strides, uint64_t byte_offset) {
    static float numbers[8];
    static DLManagedTensor source;
    for (size_t i = 0; i < COUNT(numbers); i++) numbers[i] = (float)i;
    deletions = 0;
    source =
        (DLManagedTensor){.dl_tensor = {numbers, {kDLCPU, 0}, rank, {kDLFloat, 32, 1}, shape, strides, byte_offset},
                          .deleter = count_deletion};
    return &source;
}

static struct DLManagedTensorVersioned *versioned(uint32_t major, uint64_t flags) {
    static struct DLManagedTensorVersioned source;
    static int64_t shape[] = {2};
    source = (struct DLManagedTensorVersioned){
        {major, 1}, nullptr, count_versioned_deletion, flags, offered(1, shape, nullptr, 4)->dl_tensor};
    return &source;
}

#define EXPECT_IMPORT(source, ...)                                                                                     \
    do {                                                                                                               \
        te_scope_begin(ctx);                                                                                           \
        te_tensor *imported = te_from_dlpack(ctx, source);                                                             \
        EXPECT(imported, __VA_ARGS__);                                                                                 \
        EXPECT(te_mul(imported, 1), __VA_ARGS__);                                                                      \
        te_scope_end(ctx);                                                                                             \
        ck_assert_int_eq(deletions, 1);                                                                                \
    } while (0)

TEST(dlpack_import_honours_offsets_and_strides) {
    EXPECT_IMPORT(offered(1, SIZES(3), nullptr, 12), 3, 4, 5);
    EXPECT_IMPORT(offered(2, SIZES(2, 3), nullptr, 0), 0, 1, 2, 3, 4, 5);
    EXPECT_IMPORT(offered(1, SIZES(3), SIZES(2), 0), 0, 2, 4);
    EXPECT_IMPORT(offered(1, SIZES(3), SIZES(-1), 28), 7, 6, 5);
    EXPECT_IMPORT(offered(2, SIZES(2, 3), SIZES(1, 0), 4), 1, 1, 1, 2, 2, 2);
    EXPECT_IMPORT(offered(0, nullptr, nullptr, 8), 2);
}

TEST(dlpack_import_copies_what_kernels_cannot_read) {
    DLManagedTensor *source = offered(2, SIZES(2, 3), SIZES(-1, 2), 2);
    source->dl_tensor.data = (int16_t[]){-1, -2, 3, 4, 5, -6};
    source->dl_tensor.dtype = (DLDataType){kDLInt, 16, 1};
    EXPECT_IMPORT(source, -2, 4, -6, -1, 3, 5);
    source = offered(1, SIZES(2), nullptr, 1);
    memcpy((char *)source->dl_tensor.data + 1, (float[]){1.5F, -2}, 2 * sizeof(float));
    EXPECT_IMPORT(source, 1.5, -2);
    source = offered(2, SIZES(0, 3), nullptr, 0);
    source->dl_tensor.data = nullptr;
    EXPECT_IS(te_from_dlpack(ctx, source), "f32[0,3]");
    ck_assert_int_eq(deletions, 1);
}

TEST(dlpack_deleter_waits_for_the_last_lazy_reader) {
    te_scope_begin(ctx);
    te_scope_begin(ctx);
    te_tensor *doubled = te_scope_return(ctx, te_mul(te_from_dlpack(ctx, offered(1, SIZES(3), nullptr, 4)), 2));
    ck_assert_int_eq(deletions, !on_cpu());
    EXPECT(doubled, 2, 4, 6);
    te_scope_end(ctx);
    ck_assert_int_eq(deletions, 1);
}

TEST(dlpack_import_shares_memory_on_the_cpu) {
    DLManagedTensor *source = offered(1, SIZES(2), SIZES(2), 4);
    source->deleter = nullptr;
    EXPECT_OK(te_assign(te_from_dlpack(ctx, source), 9));
    const float *numbers = source->dl_tensor.data;
    EXPECT(F32(numbers[1], numbers[2], numbers[3]), on_cpu() ? 9 : 1, 2, on_cpu() ? 9 : 3);
}

TEST_EACH(dlpack_read_only_memory_is_not_written, 2) {
    te_scope_begin(ctx);
    te_tensor *t = te_from_dlpack_versioned(ctx, versioned(1, _i ? TE_DLPACK_READ_ONLY : 0));
    EXPECT(t, 1, 2);
    if (on_cpu()) ck_assert_int_eq(te_assign(t, 9) != TE_OK, _i);
    te_scope_end(ctx);
    ck_assert_int_eq(deletions, 1);
}

static void expect_refusal(DLTensor changed, te_status status, const char *words) {
    DLManagedTensor *source = offered(0, nullptr, nullptr, 0);
    source->dl_tensor = changed;
    EXPECT_ERROR(te_from_dlpack(ctx, source), status, words);
    ck_assert_int_eq(deletions, 1);
}

TEST(dlpack_refusals_call_the_deleter) {
    void *data = (double[]){0};
    DLDevice cpu = {kDLCPU, 0};
    DLDataType f32 = {kDLFloat, 32, 1};
    expect_refusal((DLTensor){data, {kDLCUDA, 0}, .dtype = f32}, TE_ERR_UNSUPPORTED, "move it to the CPU");
    expect_refusal((DLTensor){data, cpu, .dtype = {kDLComplex, 64, 1}}, TE_ERR_UNSUPPORTED, "complex");
    expect_refusal((DLTensor){data, cpu, .dtype = {kDLFloat, 32, 2}}, TE_ERR_UNSUPPORTED, "lanes 2");
    expect_refusal((DLTensor){data, cpu, .dtype = {kDLInt, 12, 1}}, TE_ERR_UNSUPPORTED, "bits 12");
    expect_refusal((DLTensor){data, cpu, 9, .dtype = f32}, TE_ERR_LIMIT, "9 axes");
    expect_refusal((DLTensor){data, cpu, 1, .dtype = f32}, TE_ERR_ARGUMENT, "the shape is NULL");
    expect_refusal((DLTensor){data, cpu, 1, f32, .shape = SIZES(-1)}, TE_ERR_SHAPE, "negative");
    expect_refusal((DLTensor){nullptr, cpu, .dtype = f32}, TE_ERR_ARGUMENT, "the data is NULL");
    EXPECT_ERROR(te_from_dlpack_versioned(ctx, versioned(2, 0)), TE_ERR_UNSUPPORTED, "version 2");
    ck_assert_int_eq(deletions, 1);
    ck_assert_int_eq(te_check(te_from_dlpack(nullptr, offered(0, nullptr, nullptr, 0))), TE_ERR_ARGUMENT);
    ck_assert_int_eq(deletions, 1);
    EXPECT_ERROR(te_from_dlpack(ctx, nullptr), TE_ERR_ARGUMENT, "NULL");
    ck_assert_ptr_null(te_to_dlpack(nullptr));
    ck_assert_ptr_null(te_to_dlpack_versioned(te_add(F32(1, 2), F32(1, 2, 3))));
    EXPECT_CONTAINS(te_last_error(), "te_add");
}

TEST_EACH(dlpack_round_trips_keep_every_type, TYPE_COUNT) {
    if (!supports((te_dtype)_i)) return;
    te_tensor *t = te_transpose(te_flip(TENSOR((te_dtype)_i, TE_SHAPE(2, 3), 1, 0, -3, 100, 5, 6), 1));
    te_tensor *copies[] = {te_from_dlpack(ctx, te_to_dlpack(t)),
                           te_from_dlpack_versioned(ctx, te_to_dlpack_versioned(t))};
    for (size_t i = 0; i < COUNT(copies); i++) {
        EXPECT_IS(copies[i], text("%s[3,2]", type_name((te_dtype)_i)));
        EXPECT_ARRAY(copies[i], 6, values_of(t));
    }
}

TEST(dlpack_export_of_a_view_copies_nothing_on_the_cpu) {
    if (!on_cpu()) return;
    te_tensor *base = counting(TE_SHAPE(3, 4));
    DLManagedTensor *whole = te_to_dlpack(base);
    DLManagedTensor *part = te_to_dlpack(te_transpose(te_slice_by(base, 1, 1, 4, 2)));
    ck_assert_ptr_eq(part->dl_tensor.data, (float *)whole->dl_tensor.data + 1);
    ck_assert(part->dl_tensor.strides[0] == 2 && part->dl_tensor.strides[1] == 4);
    whole->deleter(whole);
    part->deleter(part);
}

static void *delete_export(void *argument) {
    DLManagedTensor *exported = argument;
    exported->deleter(exported);
    return nullptr;
}

TEST(dlpack_export_outlives_writes_and_its_context) {
    te_tensor *t = F32(1, 2, 3);
    DLManagedTensor *exported = te_to_dlpack(t);
    EXPECT_OK(te_assign(t, te_neg(t)));
    EXPECT(t, -1, -2, -3);
    reopen();
    EXPECT_BYTES(F32(1, 2, 3), 3 * sizeof(float), exported->dl_tensor.data);
    pthread_t thread;
    ck_assert(pthread_create(&thread, nullptr, delete_export, exported) == 0 && pthread_join(thread, nullptr) == 0);
}
