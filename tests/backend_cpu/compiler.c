// The system's compiler, when it is missing, broken or changed.
#include "backend_cpu/script.h"
#include "support/test.h"

#include <signal.h>
#include <unistd.h>

static const char working[] = "exec cc \"$@\"";

static int64_t compiled_in_a_new_context() {
    reopen();
    expect_small_expression();
    return statistic(TE_STAT_KERNELS_COMPILED);
}

TEST(a_missing_compiler_says_what_to_set) {
    use_empty_cache();
    set_env("TE_CC", "/nonexistent/cc");
    reopen();
    EXPECT_FAILS(te_eval(small_expression()), TE_ERR_COMPILE, "TE_CC");
    set_env("TE_CC", nullptr);
    set_env("PATH", temporary_folder());
    reopen();
    EXPECT_FAILS(te_eval(small_expression()), TE_ERR_COMPILE, "install");
    EXPECT(F32(1, 2), 1, 2);
}

#define FIND_OUTPUT "[ $# = 1 ] && exit; while [ \"$1\" != -o ]; do shift; done; "

static const struct {
    const char *commands, *words;
} broken[] = {
    {"echo 'internal error: 100%s broken' >&2; exit 1", "internal error: 100%s broken"},
    {"kill -KILL $$", "my compiler"},
    {"exit 0", "my compiler"},
    {"yes error | head -c 1000000; exit 1", "error"},
    {FIND_OUTPUT "echo nonsense >\"$2\"", "my compiler"},
    {FIND_OUTPUT "printf '\\177ELF' >\"$2\"", "kernel"},
    {FIND_OUTPUT "echo 'int unrelated;' | cc -shared -x c - -o \"$2\"", "kernel"},
};

TEST_TABLE(a_broken_compiler_changes_no_target_and_poisons_no_cache, broken) {
    use_empty_cache();
    const char *script = use_compiler_script(broken[_i].commands);
    reopen();
    te_tensor *x = F32(1, 2, 3);
    EXPECT_FAILS(te_assign(x, te_add(te_mul(x, 2), 1)), TE_ERR_COMPILE, broken[_i].words);
    EXPECT(x, 1, 2, 3);
    write_script(script, working);
    EXPECT_OK(te_assign(x, te_add(te_mul(x, 2), 1)));
    EXPECT(x, 3, 5, 7);
}

TEST(no_kernel_runs_until_all_have_compiled) {
    const char *script = use_compiler_script(working);
    reopen();
    te_tensor *x = F32(1, 2), *y = F32(3, 4);
    EXPECT_OK(te_assign(x, te_add(x, 1)));
    write_script(script, "exit 1");
    EXPECT_OK(te_record(ctx));
    te_assign(x, te_add(x, 1));
    te_assign(y, te_cumsum(x, 0));
    EXPECT_FAILS(te_commit(ctx), TE_ERR_COMPILE, "te_commit");
    EXPECT(x, 2, 3);
    EXPECT(y, 3, 4);
}

static void restore_sigchld(void *) { signal(SIGCHLD, SIG_DFL); }

TEST(the_host_may_ignore_sigchld) {
    use_empty_cache();
    defer(restore_sigchld, nullptr);
    signal(SIGCHLD, SIG_IGN);
    EXPECT_EQUAL(compiled_in_a_new_context(), 1);
    use_compiler_script("echo broken; exit 1");
    reopen();
    EXPECT_FAILS(te_eval(small_expression()), TE_ERR_COMPILE, "broken");
    EXPECT_TRUE(signal(SIGCHLD, SIG_DFL) == SIG_IGN);
}

TEST(another_compiler_misses_the_cache) {
    use_empty_cache();
    const char *script = use_compiler_script(working);
    EXPECT_EQUAL(compiled_in_a_new_context(), 1);
    EXPECT_EQUAL(compiled_in_a_new_context(), 0);
    write_script(script, "exec cc -O1 \"$@\"");
    EXPECT_EQUAL(compiled_in_a_new_context(), 1);
}

static const struct {
    const char *version;
    bool gets_gcc_flags;
} wrapped[] = {
    {"echo 'Copyright (C) Free Software Foundation, Inc.'", true}, {"echo clang version 22", false}, {"false", false}};

TEST_TABLE(a_wrapped_compiler_gets_the_flags_of_its_family, wrapped) {
    use_empty_cache();
    const char *marker = text("%s/got GCC's flags", temporary_folder());
    use_compiler_script(text("case \"$*\" in --version) %s; exit;; *-O2*) ;; *) touch \"%s\";; esac; %s",
                             wrapped[_i].version, marker, working));
    EXPECT_EQUAL(compiled_in_a_new_context(), 1);
    EXPECT_EQUAL(access(marker, F_OK) == 0, wrapped[_i].gets_gcc_flags);
}

#ifdef __x86_64__
TEST_DEFINE(another_instruction_set_misses_the_cache, 1, (__builtin_cpu_init(), __builtin_cpu_supports("avx2"))) {
    use_empty_cache();
    set_env("TE_CPU_ISA", "avx2");
    EXPECT_EQUAL(compiled_in_a_new_context(), 1);
    set_env("TE_CPU_ISA", "sse2");
    EXPECT_EQUAL(compiled_in_a_new_context(), 1);
    EXPECT_EQUAL(compiled_in_a_new_context(), 0);
}
#endif

// Code that is mapped from neither folder runs though they are mounted noexec.
TEST(no_code_is_mapped_from_the_temporary_or_the_cache_folder) {
    const char *cache = use_empty_cache(), *temporary = temporary_folder();
    set_env("TMPDIR", temporary);
    EXPECT_EQUAL(compiled_in_a_new_context(), 1);
    FILE *maps = fopen("/proc/self/maps", "r");
    EXPECT_TRUE(maps);
    int mapped = 0;
    for (char line[1024]; fgets(line, sizeof line, maps);) mapped += strstr(line, cache) || strstr(line, temporary);
    fclose(maps);
    EXPECT_EQUAL(mapped, 0);
    EXPECT_EQUAL(rmdir(temporary), 0); // and nothing is left in it
}

TEST(a_temporary_folder_that_is_missing_is_passed_over) {
    use_empty_cache();
    set_env("TMPDIR", "/nonexistent");
    EXPECT_EQUAL(compiled_in_a_new_context(), 1);
}
