// The te-info program.
#include "support/test.h"

// What it prints, followed by its exit status.
static const char *info(const char *option) {
    const char *path = text("%s/output", temporary_folder());
    finish_child(start_program((const char *[]){"/bin/sh", "-c", "{ \"$0\" $1; echo status $?; } >\"$2\" 2>&1", TE_INFO,
                                                option, path, nullptr}));
    FILE *file = fopen(path, "r");
    EXPECT_TRUE(file && fseek(file, 0, SEEK_END) == 0);
    const char *output = contents_of(file);
    EXPECT_EQUAL(fclose(file), 0);
    return output;
}

TEST(it_lists_the_device_and_checks_it_and_clears_the_cache) {
    const char *folder = use_empty_cache();
    reopen();
    const char *output = info("--check");
    EXPECT_CONTAINS(output, text("tensorexpr %s\n", te_version()));
    EXPECT_CONTAINS(output, text("  %s\n  types: bool i8 u8 i32 i64 f16 bf16 f32", te_describe(ctx)));
    EXPECT_CONTAINS(output, text("%s\n  0 kernels", folder));
    EXPECT_CONTAINS(output, "compiled just now gave the right result\nstatus 0");
    EXPECT_CONTAINS(info(""), "\n  1 kernel,");
    EXPECT_CONTAINS(info("--clear-cache"), "0 kernels, 0.0 of at most 256 MiB\nstatus 0");
}

TEST_ON_CPU(it_says_what_a_bare_machine_lacks) {
    use_empty_cache();
    set_env("TE_CC", nullptr);
    set_env("PATH", temporary_folder());
    set_env("VK_ICD_FILENAMES", "/dev/null");
    set_env("VK_DRIVER_FILES", "/dev/null");
    const char *output = info("--check");
    EXPECT_CONTAINS(output, "compiler not found");
    EXPECT_CONTAINS(output, "vulkan\n  unusable: ");
    EXPECT_CONTAINS(output, "install GCC or Clang, or set TE_CC to one\nstatus 1");
    EXPECT_CONTAINS(info("--clear"), "status 2");
}
