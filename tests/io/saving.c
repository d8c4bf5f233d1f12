// Atomic saving, which both formats share.
#include "files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROOM = 4096, NOBODY = 65534 };

static bool hide_proc;

// Stands in for the C library's, to send the library the way that it takes where files cannot be made unnamed.
int access(const char *name, int type) {
    if (!hide_proc || strcmp(name, "/proc/self/fd") != 0) return faccessat(AT_FDCWD, name, type, 0);
    errno = ENOENT;
    return -1;
}

static void show_proc(void *) { hide_proc = false; }

static void use_named_drafts(bool named) {
    hide_proc = named;
    defer(show_proc, nullptr);
}

static char *folder_of(const char *path) { return dirname(text("%s", path)); }

static int files_beside(const char *path) {
    DIR *folder = opendir(folder_of(path));
    if (!folder) FAIL("cannot list the folder of %s", path);
    int count = 0;
    while (readdir(folder)) count++;
    closedir(folder);
    return count - 3; // ".", ".." and the file
}

static bool allows_unnamed_files(const char *path) {
    int file = open(folder_of(path), O_TMPFILE | O_WRONLY, 0600);
    return file >= 0 && close(file) == 0;
}

static const char *old_file() {
    const char *path = new_path();
    EXPECT_OK(te_save_npy(F32(1, 2, 3), path));
    return path;
}

static void expect_old_file(const char *path) {
    EXPECT(te_load_npy(ctx, path), 1, 2, 3);
    ck_assert_int_eq(files_beside(path), 0);
}

// The limit on the size of files fails a write as a full disk does, or else kills the process in the middle of it.
static te_status save_with_little_room(te_tensor *t, const char *path, void (*on_signal)(int)) {
    struct rlimit old;
    getrlimit(RLIMIT_FSIZE, &old);
    signal(SIGXFSZ, on_signal);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ROOM, old.rlim_max});
    te_status status = te_save_npy(t, path);
    setrlimit(RLIMIT_FSIZE, &old);
    signal(SIGXFSZ, SIG_DFL);
    return status;
}

TEST_EACH(a_full_disk_leaves_the_old_file, 2) {
    if (!on_cpu()) return; // a driver may keep its memory in files
    use_named_drafts(_i);
    const char *path = old_file();
    EXPECT_FAILS(save_with_little_room(counting(TE_SHAPE(ROOM)), path, SIG_IGN), TE_ERR_IO, "cannot write");
    expect_old_file(path);
}

static void die([[maybe_unused]] int signal_number) { kill(getpid(), SIGKILL); }

TEST_EACH(a_kill_leaves_the_old_file, 2) {
    if (!on_cpu()) return; // Vulkan does not survive a fork
    use_named_drafts(_i);
    const char *path = old_file();
    te_tensor *t = counting(TE_SHAPE(ROOM));
    pid_t child = fork();
    if (child == 0) _exit((int)save_with_little_room(t, path, die));
    int status = 0;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    EXPECT(te_load_npy(ctx, path), 1, 2, 3);
    ck_assert_int_eq(files_beside(path), hide_proc || !allows_unnamed_files(path));
}

TEST(a_bad_tensor_leaves_the_old_file) {
    const char *path = old_file();
    EXPECT_FAILS(te_save_npy(te_add(F32(1, 2), F32(1, 2, 3)), path), TE_ERR_SHAPE, "te_add");
    EXPECT_FAILS(te_save_npy(te_take(F32(1, 2), I32(5), 0), path), TE_ERR_ARGUMENT, "index");
    EXPECT_FAILS(te_save_npy(nullptr, path), TE_ERR_ARGUMENT, "NULL");
    expect_old_file(path);
}

static unsigned mode_of(const char *path) {
    struct stat facts;
    ck_assert_int_eq(stat(path, &facts), 0);
    return facts.st_mode & 0777;
}

TEST_EACH(saving_keeps_permissions, 2) {
    use_named_drafts(_i);
    mode_t old_mask = umask(027);
    const char *path = old_file();
    unsigned new_mode = mode_of(path);
    chmod(path, 0606);
    te_status status = te_save_npy(F32(4), path);
    umask(old_mask);
    EXPECT_OK(status);
    ck_assert_uint_eq(new_mode, 0640);
    ck_assert_uint_eq(mode_of(path), 0606);
    EXPECT(te_load_npy(ctx, path), 4);
    ck_assert_int_eq(files_beside(path), 0);
}

TEST(a_read_only_file_is_not_replaced) {
    const char *path = old_file();
    te_tensor *t = F32(4);
    chmod(path, 0444);
    chmod(folder_of(path), 0777);
    bool was_root = geteuid() == 0 && seteuid(NOBODY) == 0;
    te_status status = te_save_npy(t, path);
    if (was_root) ck_assert_int_eq(seteuid(0), 0);
    EXPECT_FAILS(status, TE_ERR_IO, "Permission denied");
    expect_old_file(path);
}

TEST(saving_writes_through_links) {
    const char *target = new_path();
    const char *relative = text("%s-link", target);
    const char *absolute = new_path();
    ck_assert(symlink("tensor", relative) == 0 && symlink(relative, absolute) == 0);
    for (int value = 1; value <= 2; value++) {
        EXPECT_OK(te_save_npy(F32(value), absolute));
        EXPECT(te_load_npy(ctx, target), value);
    }
    const char *loop = new_path();
    ck_assert_int_eq(symlink(loop, loop), 0);
    EXPECT_FAILS(te_save_npy(F32(1), loop), TE_ERR_IO, "loop");
}

TEST(only_files_are_replaced) {
    const char *path = new_path();
    EXPECT_FAILS(te_save_npy(F32(1), text("%s/inside", path)), TE_ERR_IO, "in its folder: No such file");
    EXPECT_FAILS(te_save_npy(F32(1), folder_of(path)), TE_ERR_IO, "a folder");
    ck_assert_int_eq(mkfifo(path, 0600), 0);
    EXPECT_FAILS(te_save_npy(F32(1), path), TE_ERR_IO, "a pipe");
    EXPECT_FAILS(te_save_npy(F32(1), text("%5000s", "long")), TE_ERR_IO, "too long");
    EXPECT_FAILS(te_save_npy(F32(1), ""), TE_ERR_ARGUMENT, "empty");
    EXPECT_FAILS(te_save_npy(F32(1), nullptr), TE_ERR_ARGUMENT, "NULL");
}
