// Opening, describing and closing contexts, and copies between them.
#include "support/test.h"

static void close_context(void *context) { te_close(context); }

static te_context *another(const char *device) {
    te_context *context = te_open(device);
    if (!context) FAIL("%s", te_last_error());
    defer(close_context, context);
    return context;
}

TEST(the_default_device_is_the_cpu) {
    set_env("TE_DEVICE", nullptr);
    EXPECT_TEXT(text("%s", te_describe(another(nullptr))), te_describe(another("cpu")));
}

TEST(a_named_device_overrides_the_environment) {
    set_env("TE_DEVICE", "abacus");
    EXPECT_TRUE(!te_open(nullptr));
    EXPECT_CONTAINS(te_last_error(), "abacus");
    EXPECT_CONTAINS(te_describe(another("cpu")), "cpu");
}

TEST(a_device_that_is_not_there_is_never_replaced) {
    const char *names[] = {"cuda", "cpu:1", "cpux", "vulkanx", "vulkan:99", "vulkan:no such card", "%s%n"};
    for (size_t i = 0; i < COUNT(names); i++) {
        name_case("%s", names[i]);
        EXPECT_TRUE(!te_open(names[i]));
        EXPECT_CONTAINS(te_last_error(), "te_open");
    }
}

TEST_CHILD(open_vulkan_without_a_driver) {
    set_env("VK_ICD_FILENAMES", "/nonexistent.json");
    set_env("VK_DRIVER_FILES", "/nonexistent.json");
    EXPECT_TRUE(!te_open("vulkan"));
    EXPECT_TRUE(strcasestr(te_last_error(), "vulkan"));
    expect_small_expression();
}

TEST_ON_CPU(without_a_driver_vulkan_fails_and_the_cpu_works) { run_child("open_vulkan_without_a_driver"); }

TEST_ON_GPU(a_gpu_is_chosen_by_index_or_by_default) {
    EXPECT_TRUE(strcasestr(te_describe(another("vulkan:0")), "vulkan"));
    EXPECT_TRUE(strcasestr(te_describe(another("vulkan")), "vulkan"));
}

TEST(the_description_names_the_cache_folder) {
    const char *folder = use_empty_cache();
    reopen();
    EXPECT_CONTAINS(te_describe(ctx), folder);
}

TEST_ON_CPU(the_description_follows_the_thread_count) {
    const char *by_default = text("%s", te_describe(ctx));
    EXPECT_OK(te_set(ctx, TE_OPT_THREADS, 13));
    EXPECT_CONTAINS(te_describe(ctx), "13 threads");
    EXPECT_OK(te_set(ctx, TE_OPT_THREADS, 0));
    EXPECT_TEXT(te_describe(ctx), by_default);
}

TEST(statistics_start_at_zero_and_count) {
    reopen();
    for (int which = 0; which <= TE_STAT_TENSORS_LIVE; which++) EXPECT_EQUAL(statistic((te_statistic)which), 0);
    for (int turn = 0; turn < 3; turn++) {
        EXPECT_OK(te_scope_begin(ctx));
        stored(te_neg(filled(TE_SHAPE(1024), 1)));
        EXPECT_EQUAL(statistic(TE_STAT_BYTES_LIVE), 8192);
        EXPECT_EQUAL(statistic(TE_STAT_TENSORS_LIVE), 2);
        EXPECT_OK(te_scope_end(ctx));
    }
    EXPECT_EQUAL(statistic(TE_STAT_LAUNCHES), 3);
    EXPECT_EQUAL(statistic(TE_STAT_PLANS_BUILT), 1);
    EXPECT_EQUAL(statistic(TE_STAT_PLAN_HITS), 2);
    EXPECT_EQUAL(kernels_loaded(), 1);
    EXPECT_EQUAL(statistic(TE_STAT_BYTES_LIVE), 0);
    EXPECT_EQUAL(statistic(TE_STAT_BYTES_PEAK), 8192);
}

TEST(tensors_of_every_type_and_layout_are_copied_between_devices) {
    te_context *cpu = another("cpu");
    for (te_dtype type = TE_BOOL; type <= TE_F64; type++) {
        if (!supports(type)) continue;
        te_tensor *x = stored_as(type, sample(TE_SHAPE(3, 5), 1));
        te_tensor *there = te_copy_to(cpu, x);
        EXPECT_TRUE(te_context_of(there) == cpu);
        EXPECT_SAME(te_copy_to(ctx, there), x);
    }
    te_tensor *lazy_view = te_transpose(te_reshape(te_arange(cpu, TE_F32, 6), TE_SHAPE(2, 3)));
    EXPECT(te_copy_to(ctx, lazy_view), 0, 3, 1, 4, 2, 5);
    EXPECT_IS(te_copy_to(ctx, te_zeros(cpu, TE_I8, TE_SHAPE(0, 2))), "i8[0,2]");
}

TEST(a_copy_outlives_its_source_and_that_context) {
    te_context *source = te_open(nullptr);
    te_tensor *x = te_arange(source, TE_F32, 3), *copy = te_copy_to(ctx, x);
    te_tensor *error = te_copy_to(ctx, te_flip(x, 4));
    EXPECT_OK(te_assign(x, 9));
    te_close(source);
    EXPECT(copy, 0, 1, 2);
    EXPECT_ERROR(error, TE_ERR_ARGUMENT, "te_flip");
}

TEST(a_record_belongs_to_one_context) {
    te_tensor *theirs = te_arange(another("cpu"), TE_F32, 2), *ours = F32(1, 2);
    EXPECT_OK(te_record(ctx));
    te_assign(ours, 0);
    EXPECT_OK(te_assign(theirs, 7));
    EXPECT_OK(te_discard(ctx));
    EXPECT(theirs, 7, 7);
    EXPECT(ours, 1, 2);
}

// The sanitizers and the validation layer see what this would leak.
TEST(a_context_closes_in_the_middle_of_everything) {
    te_context *own = te_open(nullptr);
    te_tensor *x = te_keep(stored(te_arange(own, TE_F32, 100000)));
    EXPECT_OK(te_record(own));
    te_assign(x, te_add(x, 1));
    te_plan *plan = te_compile(own);
    EXPECT_OK(te_run(plan));
    EXPECT_OK(te_scope_begin(own));
    EXPECT_OK(te_record(own));
    te_assign(te_slice(x, 0, 1, 5), 0);
    te_keep(te_flip(x, 2));
    EXPECT_OK(te_record(own));
    te_keep(te_exp(x));
    te_close(own);
    expect_small_expression();
}
