// The kernels on disk: shared between processes, rebuilt when damaged, trusted only if private, and optional.
#include "support/test.h"

#include <ftw.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static struct {
    size_t count;
    const char *paths[256];
} entries;

static int note_entry(const char *path, const struct stat *, int kind, struct FTW *) {
    if (kind == FTW_F && entries.count < COUNT(entries.paths)) entries.paths[entries.count++] = text("%s", path);
    return 0;
}

static size_t find_entries(const char *folder) {
    entries.count = 0;
    nftw(folder, note_entry, 16, FTW_PHYS);
    return entries.count;
}

// Runs the small expression in a new context, and says whether that compiled it.
static bool compiles() {
    reopen();
    expect_small_expression();
    EXPECT_EQUAL(kernels_loaded(), 1);
    return statistic(TE_STAT_KERNELS_COMPILED) == 1;
}

// A new cache, whose one entry is entries.paths[0].
static const char *warm_cache() {
    const char *folder = use_empty_cache();
    EXPECT_TRUE(compiles());
    EXPECT_EQUAL(find_entries(folder), 1);
    return folder;
}

static off_t size_of_file(const char *path) {
    struct stat facts;
    EXPECT_EQUAL(stat(path, &facts), 0);
    return facts.st_size;
}

static void flip_a_bit(const char *path, off_t position) {
    FILE *file = fopen(path, "r+b");
    EXPECT_TRUE(file && fseeko(file, position, SEEK_SET) == 0);
    int byte = fgetc(file);
    EXPECT_TRUE(fseeko(file, position, SEEK_SET) == 0 && fputc(byte ^ 1, file) != EOF && fclose(file) == 0);
}

TEST_CHILD(compute_the_small_expression) { expect_small_expression(); }

TEST(processes_share_one_empty_cache) {
    const char *folder = use_empty_cache();
    pid_t children[8];
    for (size_t i = 0; i < COUNT(children); i++) children[i] = start_child("compute_the_small_expression");
    for (size_t i = 0; i < COUNT(children); i++) finish_child(children[i]);
    EXPECT_EQUAL(find_entries(folder), 1);
    EXPECT_TRUE(!compiles());
}

TEST(a_damaged_entry_is_rebuilt) {
    warm_cache();
    const char *path = entries.paths[0];
    off_t size = size_of_file(path), lengths[] = {size / 2, 0, 7, size - 1, size + 1},
          positions[] = {0, 9, size / 2, size - 1};
    for (size_t i = 0; i < COUNT(lengths); i++) {
        name_case("length %ld of %ld", (long)lengths[i], (long)size);
        EXPECT_EQUAL(truncate(path, lengths[i]), 0);
        EXPECT_TRUE(compiles());
    }
    for (size_t i = 0; i < COUNT(positions); i++) {
        name_case("byte %ld of %ld", (long)positions[i], (long)size);
        flip_a_bit(path, positions[i]);
        EXPECT_TRUE(compiles());
    }
    EXPECT_TRUE(!compiles());
}

TEST(a_sound_entry_under_another_name_is_not_loaded) {
    const char *other = use_empty_cache();
    reopen();
    stored(te_sub(te_mul(F32(1, 2, 3), 2), 1));
    EXPECT_EQUAL(find_entries(other), 1);
    const char *impostor = entries.paths[0];
    warm_cache();
    EXPECT_EQUAL(rename(impostor, entries.paths[0]), 0);
    EXPECT_TRUE(compiles());
}

TEST(an_entry_that_is_no_plain_file_is_passed_over) {
    warm_cache();
    const char *path = entries.paths[0];
    EXPECT_TRUE(unlink(path) == 0 && mkfifo(path, 0600) == 0);
    EXPECT_TRUE(compiles());
    EXPECT_TRUE(unlink(path) == 0 && mkdir(path, 0700) == 0);
    EXPECT_TRUE(compiles());
}

TEST(what_others_can_write_is_not_trusted) {
    const char *folder = warm_cache();
    EXPECT_EQUAL(chmod(entries.paths[0], 0666), 0);
    EXPECT_TRUE(compiles());
    EXPECT_TRUE(!compiles());
    const mode_t modes[] = {0777, 0770};
    for (size_t i = 0; i < COUNT(modes); i++) {
        EXPECT_EQUAL(chmod(folder, modes[i]), 0);
        EXPECT_TRUE(compiles());
    }
}

// Only root can give a file away.
TEST_DEFINE(what_another_user_owns_is_not_trusted, 1, geteuid() == 0) {
    const char *folder = warm_cache();
    EXPECT_EQUAL(chown(entries.paths[0], NOBODY, NOBODY), 0);
    EXPECT_TRUE(compiles());
    EXPECT_EQUAL(chown(folder, NOBODY, NOBODY), 0);
    EXPECT_TRUE(compiles());
}

TEST(the_default_folder_is_made_private_under_the_xdg_cache) {
    const char *home = temporary_folder(), *xdg = temporary_folder();
    set_env("TE_CACHE_DIR", nullptr);
    set_env("HOME", home);
    set_env("XDG_CACHE_HOME", nullptr);
    mode_t mask = umask(0);
    bool compiled = compiles();
    umask(mask);
    EXPECT_TRUE(compiled && !compiles());
    struct stat facts;
    EXPECT_EQUAL(stat(text("%s/.cache/tensorexpr", home), &facts), 0);
    EXPECT_EQUAL(facts.st_mode & 077, 0);

    set_env("XDG_CACHE_HOME", xdg);
    EXPECT_TRUE(compiles());
    EXPECT_EQUAL(find_entries(text("%s/tensorexpr", xdg)), 1);
}

TEST(a_folder_may_have_any_name) {
    const char *folder = text("%s/a b/-o \"$x\" 'y';%%s\n\xc3\xa9", temporary_folder());
    set_env("TE_CACHE_DIR", folder);
    EXPECT_TRUE(compiles() && !compiles());
    EXPECT_EQUAL(find_entries(folder), 1);
}

TEST(the_cache_may_vanish_at_any_time) {
    const char *folder = warm_cache();
    finish_child(start_program((const char *[]){"rm", "-r", folder, nullptr}));
    expect_small_expression();
    EXPECT(te_neg(F32(1, 2)), -1, -2);
}

static void make_file(const char *path, off_t bytes, time_t last_used) {
    FILE *file = fopen(path, "w");
    EXPECT_TRUE(file && fclose(file) == 0 && truncate(path, bytes) == 0);
    EXPECT_EQUAL(utimes(path, (struct timeval[]){{last_used, 0}, {last_used, 0}}), 0);
}

static const char *old_entry(const char *folder, int age) { return text("%s/%032x.kernel", folder, age); }

TEST(the_oldest_entries_are_evicted_while_other_processes_run) {
    const char *folder = use_empty_cache(), *bystander = text("%s/notes.txt", folder);
    set_env("TE_CACHE_MEGABYTES", "1");
    make_file(bystander, 0, 1);
    for (int age = 0; age < 200; age++) make_file(old_entry(folder, age), 50000, 1000000 - age);
    pid_t children[4];
    for (size_t i = 0; i < COUNT(children); i++) children[i] = start_child("compute_the_small_expression");
    for (size_t i = 0; i < COUNT(children); i++) finish_child(children[i]);
    off_t total = 0;
    for (size_t i = find_entries(folder); i-- > 0;) total += size_of_file(entries.paths[i]);
    EXPECT_BETWEEN(total, 1 << 19, 1 << 20);
    EXPECT_TRUE(access(bystander, F_OK) == 0 && access(old_entry(folder, 0), F_OK) == 0);
    EXPECT_TRUE(!compiles());
}

TEST(in_cache_only_mode_a_miss_is_an_error) {
    warm_cache();
    set_env("TE_CACHE_ONLY", "1");
    EXPECT_TRUE(!compiles());
    EXPECT_FAILS(te_eval(te_neg(F32(1, 2))), TE_ERR_COMPILE, "TE_CACHE_ONLY");
}

TEST(kernels_run_with_no_cache_at_all) {
    set_env("TE_CACHE_DIR", "/dev/null/cache");
    EXPECT_TRUE(compiles());
    set_env("TE_CACHE_DIR", text("/%05000d", 0));
    EXPECT_TRUE(compiles());
    set_env("TE_CACHE_DIR", nullptr);
    set_env("XDG_CACHE_HOME", nullptr);
    set_env("HOME", nullptr);
    reopen();
    expect_small_expression();
}

TEST_CHILD(compute_with_a_folder_that_is_read_only) {
    if (geteuid() == 0) EXPECT_TRUE(setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    const char *folder = warm_cache();
    EXPECT_EQUAL(chmod(folder, 0500), 0);
    EXPECT_TRUE(!compiles());
    EXPECT(te_neg(F32(1, 2)), -1, -2);
    EXPECT_EQUAL(chmod(folder, 0700), 0);
    EXPECT_EQUAL(find_entries(folder), 1);
    _exit(EXIT_SUCCESS); // LeakSanitizer cannot inspect a process that has changed its user
}

TEST_ON_CPU(a_folder_that_is_read_only_is_still_read) { run_child("compute_with_a_folder_that_is_read_only"); }

// Nothing may grow a file past 200 bytes here, as on a disk that fills.
TEST(a_full_disk_gives_the_result_or_an_error_and_no_torn_entry) {
    const char *folder = use_empty_cache();
    reopen();
    te_tensor *y = small_expression();
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    void (*handler)(int) = signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){200, usual.rlim_max});
    te_status status = te_eval(y);
    setrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, handler);
    EXPECT_FAILS(status, on_cpu() ? TE_ERR_COMPILE : TE_OK, on_cpu() ? "TMPDIR" : nullptr);
    EXPECT_EQUAL(find_entries(folder), 0);
    EXPECT(y, 3, 5, 7);
}
