// A cache that is warmed in one place, and used read-only in another that has no compiler.
#include "support/test.h"

#include <sys/stat.h>
#include <unistd.h>

#ifdef __x86_64__
#define SHIPPED_ISA "sse2"
#else
#define SHIPPED_ISA nullptr
#endif

#define RUN(...) finish_child(start_program((const char *[]){__VA_ARGS__, nullptr}))

static void run_the_program(int64_t rows) {
    te_tensor *x = sample(TE_SHAPE(rows, 24), 1);
    expect_softmax(written_softmax(x), x);
    EXPECT_TILED(te_matmul(filled(TE_SHAPE(rows, 24), 2), filled(TE_SHAPE(24, 40), 3)), rows * 40, 144);
}

static void make_writable(void *folder) { chmod(folder, 0700); }

// Warms a cache, and points TE_CACHE_DIR at a copy. The copy is read-only unless `mode` says otherwise.
static const char *ship(const char *mode) {
    set_env("TE_CPU_ISA", SHIPPED_ISA);
    const char *warmed = use_empty_cache();
    char *shipped = text("%s/kernels", temporary_folder());
    reopen();
    run_the_program(32);
    EXPECT_AT_LEAST(statistic(TE_STAT_KERNELS_COMPILED), 1);
    RUN("cp", "-r", warmed, shipped);
    RUN("chmod", "-R", mode, shipped);
    defer(make_writable, shipped);
    set_env("TE_CACHE_DIR", shipped);
    return shipped;
}

static void remove_the_compiler() {
    set_env("TE_CC", nullptr);
    set_env("PATH", temporary_folder());
}

static void expect_no_compiling() {
    reopen();
    run_the_program(32);
    run_the_program(57);
    EXPECT_EQUAL(statistic(TE_STAT_KERNELS_COMPILED), 0);
    EXPECT_AT_LEAST(statistic(TE_STAT_DISK_HITS), 2);
}

static int64_t kernels_on_disk() {
    te_cache_info cache;
    EXPECT_OK(te_cache_inspect(ctx, &cache));
    return cache.kernels;
}

TEST_CHILD(run_as_shipped) {
    expect_no_compiling();
    if (on_cpu()) EXPECT_CONTAINS(te_describe(ctx), "compiler not found");
    EXPECT_FAILS(te_eval(small_expression()), TE_ERR_COMPILE, "TE_CACHE_ONLY");
    EXPECT_CONTAINS(te_last_error(), text("read-only cache %s", getenv("TE_CACHE_DIR")));
    run_the_program(32);
}

TEST(a_shipped_cache_serves_a_process_with_no_compiler_and_no_home) {
    ship("a=rX");
    remove_the_compiler();
    set_env("HOME", nullptr);
    set_env("TE_CACHE_ONLY", "1");
    run_child("run_as_shipped");
}

TEST_ON_CPU(with_no_compiler_any_warm_cache_serves_and_a_miss_says_what_to_install) {
    ship("u+w");
    remove_the_compiler();
    expect_no_compiling();
    EXPECT_FAILS(te_eval(small_expression()), TE_ERR_COMPILE, "install");
}

TEST_ON_CPU(a_read_only_cache_serves_a_machine_with_another_compiler) {
    ship("a=rX");
    set_env("TE_CC", "false");
    expect_no_compiling();
    set_env("TE_CC", nullptr);
    reopen();
    EXPECT_EQUAL(RISE(TE_STAT_KERNELS_COMPILED, int64_t before = kernels_on_disk(); expect_small_expression();
                      EXPECT_EQUAL(kernels_on_disk(), before)),
                 1);
    EXPECT_FAILS(te_cache_clear(ctx), TE_ERR_IO, "read-only");
}

#ifdef __x86_64__
TEST_DEFINE(a_cache_for_another_instruction_set_is_a_miss_that_names_this_one, 1,
            (__builtin_cpu_init(), on_cpu() && __builtin_cpu_supports("avx2"))) {
    ship("a=rX");
    set_env("TE_CACHE_ONLY", "1");
    set_env("TE_CPU_ISA", "avx2");
    reopen();
    EXPECT_FAILS(te_eval(written_softmax(sample(TE_SHAPE(32, 24), 1))), TE_ERR_COMPILE, "cpu, avx2");
}
#endif

TEST(a_miss_changes_no_target_and_makes_no_folder) {
    const char *folder = text("%s/missing", temporary_folder());
    set_env("TE_CACHE_DIR", folder);
    set_env("TE_CACHE_ONLY", "1");
    reopen();
    te_tensor *x = F32(1, 2);
    EXPECT_FAILS(te_assign(x, te_add(x, 1)), TE_ERR_COMPILE, "cannot be opened");
    EXPECT(x, 1, 2);
    EXPECT_TRUE(access(folder, F_OK) != 0);
}

TEST(a_miss_in_a_folder_that_is_not_trusted_says_so) {
    EXPECT_EQUAL(chmod(use_empty_cache(), 0777), 0);
    set_env("TE_CACHE_ONLY", "1");
    reopen();
    EXPECT_FAILS(te_eval(small_expression()), TE_ERR_COMPILE, "another user can write it");
}
