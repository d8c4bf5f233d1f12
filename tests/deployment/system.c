#include "support/test.h"

#include <unistd.h>

TEST(the_cache_can_be_measured_and_cleared) {
    const char *folder = use_empty_cache(), *stranger = text("%s/notes.kernel", folder);
    FILE *file = fopen(stranger, "w");
    EXPECT_TRUE(file && fclose(file) == 0);
    set_env("TE_CACHE_MEGABYTES", "3");
    reopen();
    expect_small_expression();
    te_cache_info cache;
    EXPECT_OK(te_cache_inspect(ctx, &cache));
    EXPECT_TEXT(cache.folder, folder);
    EXPECT_TRUE(cache.kernels == 1 && cache.bytes > 100 && cache.most_bytes == 3 << 20 && !cache.is_read_only);

    EXPECT_OK(te_cache_clear(ctx));
    EXPECT_EQUAL(RISE(TE_STAT_KERNELS_COMPILED, expect_small_expression()), 0);
    EXPECT_OK(te_cache_inspect(ctx, &cache));
    EXPECT_TRUE(cache.kernels == 0 && cache.bytes == 0);
    EXPECT_EQUAL(access(stranger, F_OK), 0);
}

TEST(no_cache_is_empty_and_cannot_be_cleared) {
    set_env("TE_CACHE_DIR", "/dev/null/cache");
    reopen();
    te_cache_info cache;
    EXPECT_OK(te_cache_inspect(ctx, &cache));
    EXPECT_TRUE(!cache.folder && cache.kernels == 0);
    EXPECT_FAILS(te_cache_clear(ctx), TE_ERR_IO, "TE_CACHE_DIR");
}

TEST(a_supported_type_is_one_that_tensors_can_have) {
    for (int type = 0; type < TYPE_COUNT; type++)
        EXPECT_EQUAL(te_supports(ctx, (te_dtype)type), te_check(te_zeros(ctx, (te_dtype)type, TE_SCALAR)) == TE_OK);
}

TEST_ON_GPU(the_count_of_vulkan_devices_is_the_first_index_that_is_missing) {
    int count = te_vulkan_device_count();
    EXPECT_AT_LEAST(count, 1);
    EXPECT_TRUE(te_open(text("vulkan:%d", count)) == nullptr);
    EXPECT_CONTAINS(te_last_error(), "matches");
    EXPECT_CONTAINS(te_last_error(), text("%d: ", count - 1));
}

TEST(bad_arguments_are_refused) {
    te_cache_info cache;
    EXPECT_FAILS(te_cache_inspect(nullptr, &cache), TE_ERR_ARGUMENT, "NULL");
    EXPECT_FAILS(te_cache_inspect(ctx, nullptr), TE_ERR_ARGUMENT, "NULL");
    EXPECT_FAILS(te_cache_clear(nullptr), TE_ERR_ARGUMENT, "NULL");
    EXPECT_FAILS(te_forbid_compile(nullptr, "name"), TE_ERR_ARGUMENT, "NULL");
    EXPECT_FAILS(te_forbid_compile(ctx, nullptr), TE_ERR_ARGUMENT, "NULL");
    EXPECT_TRUE(!te_supports(nullptr, TE_F32) && !te_supports(ctx, (te_dtype)-1));
    EXPECT_CONTAINS(te_last_error(), "te_dtype");
}
