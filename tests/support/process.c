#include "support/process.h"

#include "support/expect.h"

#include <errno.h>
#include <ftw.h>
#include <malloc.h>
#include <pthread.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    const char *name, *value;
} variable;

static void apply_variable(void *argument) {
    const variable *setting = argument;
    if (setting->value)
        setenv(setting->name, setting->value, 1);
    else
        unsetenv(setting->name);
}

void set_env(const char *name, const char *value) {
    const char *old_value = getenv(name);
    variable *old = scratch(sizeof *old);
    *old = (variable){name, old_value ? text("%s", old_value) : nullptr};
    defer(apply_variable, old);
    apply_variable(&(variable){name, value});
}

static int remove_entry(const char *path, const struct stat *, [[maybe_unused]] int kind, struct FTW *) {
    return remove(path);
}

static void remove_folder(void *path) { nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS); }

const char *temporary_folder() {
    char *path = text("%s/tensorexpr-test-XXXXXX", P_tmpdir);
    if (!mkdtemp(path)) FAIL("mkdtemp: %s", strerror(errno));
    defer(remove_folder, path);
    return path;
}

const char *use_empty_cache() {
    const char *path = temporary_folder();
    set_env("TE_CACHE_DIR", path);
    return path;
}

pid_t start_program(const char *const arguments[]) {
    pid_t child;
    fflush(nullptr);
    int error = posix_spawnp(&child, arguments[0], nullptr, nullptr, (char *const *)arguments, environ);
    if (error) FAIL("cannot run %s: %s", arguments[0], strerror(error));
    return child;
}

pid_t start_child(const char *name) {
    set_env("CK_RUN_CASE", name);
    return start_program((const char *[]){"/proc/self/exe", nullptr});
}

void finish_child(pid_t child) {
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child) FAIL("no child to wait for: %s", strerror(errno));
    if (WIFSIGNALED(status)) FAIL("the child died of signal %d", WTERMSIG(status));
    if (WEXITSTATUS(status) != 0) FAIL("the child exited with %d", WEXITSTATUS(status));
}

void run_child(const char *name) { finish_child(start_child(name)); }

static void close_file(void *file) { fclose(file); }

FILE *temporary_file() {
    FILE *file = tmpfile();
    if (!file) FAIL("tmpfile: %s", strerror(errno));
    defer(close_file, file);
    return file;
}

char *contents_of(FILE *file) {
    long size = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    if (size < 0 || fseek(file, 0, SEEK_SET) != 0) FAIL("cannot seek: %s", strerror(errno));
    char *contents = scratch((size_t)size + 1);
    if (fread(contents, 1, (size_t)size, file) != (size_t)size) FAIL("cannot read: %s", strerror(errno));
    return contents;
}

// The first page says how many bytes are mapped.
static void unmap_guarded(void *pages) { munmap(pages, *(size_t *)pages); }

void *guarded(size_t bytes, bool at_end) {
    size_t page = (size_t)getpagesize(), room = (bytes / page + 1) * page;
    char *pages = mmap(nullptr, room + 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) FAIL("cannot map memory: %s", strerror(errno));
    char *start = pages + 2 * page;
    *(size_t *)pages = room + 3 * page;
    defer(unmap_guarded, pages);
    if (mprotect(start - page, page, PROT_NONE) != 0 || mprotect(start + room, page, PROT_NONE) != 0)
        FAIL("cannot guard memory: %s", strerror(errno));
    return at_end ? start + room - bytes : start;
}

void run_on_a_small_stack(void *(*action)(void *), void *argument) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    EXPECT_EQUAL(pthread_attr_setstacksize(&attributes, 512 << 10), 0);
    EXPECT_EQUAL(pthread_create(&thread, &attributes, action, argument), 0);
    pthread_join(thread, nullptr);
    pthread_attr_destroy(&attributes);
}

// Defined only under a sanitizer, which replaces malloc.
extern size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

size_t heap_bytes() {
    if (__sanitizer_get_current_allocated_bytes) return __sanitizer_get_current_allocated_bytes();
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

char *console_output_of(void (*action)()) {
    FILE *file = temporary_file();
    int saved_output = dup(STDOUT_FILENO), saved_error = dup(STDERR_FILENO);
    if (saved_output < 0 || saved_error < 0) fail_at(HERE, "cannot save the console");
    fflush(nullptr);
    dup2(fileno(file), STDOUT_FILENO);
    dup2(fileno(file), STDERR_FILENO);
    action();
    fflush(nullptr);
    dup2(saved_output, STDOUT_FILENO);
    dup2(saved_error, STDERR_FILENO);
    close(saved_output);
    close(saved_error);
    return contents_of(file);
}
