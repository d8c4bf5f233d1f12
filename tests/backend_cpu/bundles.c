// Kernels that are compiled together.
#include "backend_cpu/script.h"
#include "support/test.h"

#include <sched.h>
#include <stdio.h>

enum { KERNELS = 8 };

static void restore_affinity(void *allowed) { sched_setaffinity(0, sizeof(cpu_set_t), allowed); }

// With as many processors as kernels, each would be compiled by itself.
static void keep_to_one_processor() {
    static cpu_set_t allowed;
    EXPECT_EQUAL(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    defer(restore_affinity, &allowed);
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    EXPECT_EQUAL(sched_setaffinity(0, sizeof one, &one), 0);
}

// The compiler of the contexts that follow appends each source to a file, whose path this returns.
static const char *log_sources() {
    static char path[1024], commands[2048];
    snprintf(path, sizeof path, "%s/sources", temporary_folder());
    snprintf(commands, sizeof commands, "[ $# = 1 ] || cat \"$1\" >>'%s'; exec cc \"$@\"", path);
    use_compiler_script(commands);
    return path;
}

static int occurrences(const char *path, const char *words) {
    FILE *file = fopen(path, "r");
    EXPECT_TRUE(file);
    int count = 0;
    for (char line[1024]; fgets(line, sizeof line, file);) count += strstr(line, words) != nullptr;
    fclose(file);
    return count;
}

static te_tensor *left() { return MATRIX(2, 2, 1, 2, 3, 4); }
static te_tensor *right() { return MATRIX(2, 2, 2, 0, 1, 3); }

// The first two differ only in which variable stands where. The sums share the sweep that stores them, at other
// instructions of their kernels.
static void expect_several_kernels() {
    te_tensor *a = left(), *b = right(), *c = left(), *d = right();
    te_tensor *results[KERNELS] = {te_sub(te_mul(a, b), a),
                                   te_sub(te_mul(c, d), d),
                                   te_sum(left(), TE_AXES(1)),
                                   te_sum(te_square(left()), TE_AXES(1)),
                                   te_sum(te_mul(left(), right()), TE_AXES(1)),
                                   te_max(left(), TE_AXES(1)),
                                   te_cumsum(left(), 1),
                                   te_mul(te_cast(left(), TE_F64), 0.5)};
    EXPECT_OK(te_eval_many(KERNELS, results));
    EXPECT(results[0], 1, -2, 0, 8);
    EXPECT(results[1], 0, 0, 2, 9);
    EXPECT(results[2], 3, 7);
    EXPECT(results[3], 5, 25);
    EXPECT(results[4], 2, 15);
    EXPECT(results[5], 2, 4);
    EXPECT(results[6], 1, 3, 3, 7);
    EXPECT(results[7], 0.5, 1, 1.5, 2);
}

TEST(kernels_share_runs_of_the_compiler_and_equal_sweeps) {
    keep_to_one_processor();
    use_empty_cache();
    const char *sources = log_sources();
    reopen();
    expect_several_kernels();
    EXPECT_EQUAL(statistic(TE_STAT_KERNELS_COMPILED), KERNELS);
    EXPECT_AT_MOST(2 * occurrences(sources, "#define LANES"), KERNELS);
    EXPECT_AT_LEAST(occurrences(sources, "alias(\""), 2);
}

TEST(each_kernel_of_a_bundle_is_cached_by_itself) {
    keep_to_one_processor();
    use_empty_cache();
    reopen();
    expect_several_kernels();
    reopen();
    EXPECT(te_max(left(), TE_AXES(1)), 2, 4);
    EXPECT(te_sum(te_square(left()), TE_AXES(1)), 5, 25);
    expect_several_kernels();
    EXPECT_EQUAL(statistic(TE_STAT_KERNELS_COMPILED), 0);
}
