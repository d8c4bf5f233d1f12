#include "backend_cpu/compiler.h"

#include "backend_cpu/process.h"
#include "base/alloc.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TIMEOUT_SECONDS = 120, VERSION_SECONDS = 5, MAX_FOLDER = 1024, MAX_FILE = MAX_FOLDER + 32 };

// The code is vectorized already, and links to nothing but what the process has. It is C11, the language of users'
// snippets, so the machine that runs a program may have an older compiler than the one that built it.
static const char *const common_flags[] = {
    "-std=gnu11",
    "-fno-tree-vectorize",
    "-fwrapv",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-strict-aliasing",
    "-fno-stack-protector",
    "-fno-asynchronous-unwind-tables",
    "-Werror=implicit-function-declaration",
    "-Wno-psabi",
    "-pipe",
    "-fPIC",
    "-shared",
    "-nostdlib",
#if TE_SANITIZED
    "-fsanitize=address,undefined",
    "-fsanitize-undefined-trap-on-error",
    // Slow to compile, and of no use: ASan sees every bad access, and no local's address outlives its scope.
    "-fno-sanitize=null,object-size",
    "-fno-sanitize-address-use-after-scope",
#endif
};

#if TE_SANITIZED
// Instrumented code takes twice as long to compile at any higher level, or with its checks inline.
static const char *const gcc_flags[] = {"-Og", "--param=asan-instrumentation-with-call-threshold=0"};
#else
// GCC compiles a third sooner at -O1, and the code is as good once it interleaves the copies of an unrolled loop. It
// needs -fexpensive-optimizations to clear the upper halves of registers on return. The passes that are turned off
// find nothing to do in this code, and the linker needs no plugin.
static const char *const gcc_flags[] = {
    "-O1", "-fexpensive-optimizations", "-fschedule-insns", "-fsched-pressure", "-falign-loops",
    // Turned off:
    "-fno-thread-jumps", "-fno-tree-bit-ccp", "-fno-tree-pta", "-fno-tree-slsr", "-fno-ssa-backprop", "-fno-tree-dse",
    "-fno-shrink-wrap", "-fno-tree-phiprop", "-fno-tree-copy-prop", "-fno-split-wide-types",
    "-ftrack-macro-expansion=0", "-fno-use-linker-plugin"};
#endif

enum { MAX_FLAGS = TE_COUNT_OF(common_flags) + TE_COUNT_OF(gcc_flags) + TE_MAX_ISA_FLAGS };

static bool take_if_program(te_compiler *compiler, const char *folder, size_t length, const char *name) {
    char path[PATH_MAX];
    struct stat facts;
    int needed = snprintf(path, sizeof path, "%.*s%s%s", (int)length, folder, length ? "/" : "", name);
    if (needed >= PATH_MAX || stat(path, &facts) != 0 || !S_ISREG(facts.st_mode) || access(path, X_OK) != 0)
        return false;
    memcpy(compiler->path, path, (size_t)needed + 1);
    compiler->bytes = facts.st_size;
    compiler->modified = facts.st_mtime;
    return true;
}

#define USUAL_FOLDERS "/usr/local/bin:/usr/bin:/bin"

static bool find_program(te_compiler *compiler, const char *name) {
    if (strchr(name, '/')) return take_if_program(compiler, "", 0, name);
    const char *folders = secure_getenv("PATH");
    for (folders = folders ? folders : USUAL_FOLDERS; *folders; folders += *folders == ':') {
        size_t length = strcspn(folders, ":");
        if (length > 0 && take_if_program(compiler, folders, length, name)) return true;
        folders += length;
    }
    return false;
}

void te_compiler_find(te_compiler *compiler, const te_isa *isa) {
    *compiler = (te_compiler){.isa = isa};
    const char *wanted = secure_getenv("TE_CC");
    if (wanted && *wanted) {
        (void)snprintf(compiler->wanted, sizeof compiler->wanted, "%s", wanted);
        (void)find_program(compiler, wanted);
    } else if (!find_program(compiler, "cc") && !find_program(compiler, "gcc")) {
        (void)find_program(compiler, "clang");
    }
}

// Returns how many there are.
static size_t list_flags(const te_compiler *compiler, bool is_gcc, const char **flags) {
    size_t count = TE_COUNT_OF(common_flags);
    memcpy(flags, common_flags, sizeof common_flags);
    for (size_t i = 0; i < TE_COUNT_OF(gcc_flags) && is_gcc; i++) flags[count++] = gcc_flags[i];
    if (!is_gcc) flags[count++] = "-O2";
    for (size_t i = 0; i < TE_MAX_ISA_FLAGS && compiler->isa->flags[i]; i++) flags[count++] = compiler->isa->flags[i];
    return count;
}

void te_compiler_name_target(const te_compiler *compiler, te_text *out) {
    te_text_print(out, "%s", compiler->isa->name);
    for (size_t i = 0; i < TE_COUNT_OF(common_flags); i++) te_text_print(out, " %s", common_flags[i]);
    for (size_t i = 0; i < TE_MAX_ISA_FLAGS && compiler->isa->flags[i]; i++)
        te_text_print(out, " %s", compiler->isa->flags[i]);
}

void te_compiler_identify(const te_compiler *compiler, te_text *out) {
    if (!*compiler->path) return;
    const char *flags[MAX_FLAGS];
    size_t count = list_flags(compiler, true, flags);
    te_text_print(out, "%s (%lld bytes, modified %lld)", compiler->path, (long long)compiler->bytes,
                  (long long)compiler->modified);
    for (size_t i = 0; i < count; i++) te_text_print(out, " %s", flags[i]);
}

// Nothing is run from this folder, so it may be mounted noexec.
static te_status make_folder(char folder[MAX_FOLDER]) {
    const char *const parents[] = {
        secure_getenv("TMPDIR"),      "/tmp", "/var/tmp", "/dev/shm", secure_getenv("XDG_RUNTIME_DIR"),
        secure_getenv("TE_CACHE_DIR")};
    for (size_t i = 0; i < TE_COUNT_OF(parents); i++) {
        if (!parents[i] || !*parents[i]) continue;
        const char *prefix = parents[i][0] == '/' ? "" : "./";
        if (snprintf(folder, MAX_FOLDER, "%s%s/tensorexpr-XXXXXX", prefix, parents[i]) < MAX_FOLDER && mkdtemp(folder))
            return TE_OK;
    }
    return te_fail(TE_ERR_COMPILE, "the C compiler needs a folder to write in: set TMPDIR to one");
}

static void remove_folder(const char *folder) {
    DIR *entries = opendir(folder);
    int descriptor = entries ? dirfd(entries) : -1;
    for (struct dirent *entry; descriptor >= 0 && (entry = readdir(entries));)
        (void)unlinkat(descriptor, entry->d_name, 0);
    if (entries) closedir(entries);
    (void)rmdir(folder);
}

static bool write_all(int file, const char *bytes, size_t count) {
    while (count > 0) {
        ssize_t written = write(file, bytes, count);
        if (written < 0 && errno == EINTR) continue;
        if (written <= 0) return false;
        bytes += written;
        count -= (size_t)written;
    }
    return true;
}

static te_status write_source(const char *path, const char *source) {
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    te_status status = TE_OK;
    if (file < 0 || !write_all(file, source, strlen(source)))
        status = te_fail(TE_ERR_COMPILE, "cannot write %s: %s; set TMPDIR to another folder", path, strerror(errno));
    if (file >= 0) close(file);
    return status;
}

// Returns whether the whole file was read and is a shared object.
static bool read_binary(const char *path, te_text *binary) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    char bytes[4096];
    ssize_t count = 0;
    while ((count = read(file, bytes, sizeof bytes)) > 0 || (count < 0 && errno == EINTR))
        if (count > 0) te_text_append(binary, bytes, (size_t)count);
    close(file);
    return count == 0 && strncmp(te_text_string(binary), "\177ELF", 4) == 0;
}

// The host's environment, with `setting` in place of its TMPDIR. The caller frees the array. Whoever starts a
// setuid program must not choose what its compiler runs, so that gets a plain PATH instead.
static char **environment_with(char *setting) {
    size_t count = 0;
    static char plain_path[] = "PATH=" USUAL_FOLDERS, *plain[] = {plain_path, nullptr};
    char **given = getauxval(AT_SECURE) ? plain : environ;
    while (given && given[count]) count++;
    char **environment = te_calloc(count + 2, sizeof *environment);
    if (!environment) return nullptr;
    size_t kept = 0;
    environment[kept++] = setting;
    for (size_t i = 0; i < count; i++)
        if (strncmp(given[i], "TMPDIR=", strlen("TMPDIR=")) != 0) environment[kept++] = given[i];
    return environment;
}

// A name says little, since `cc` may be a script or ccache. Threads that ask at once get the same answer.
static bool is_gcc(te_compiler *compiler, char *const environment[]) {
    if (compiler->family == TE_FAMILY_UNKNOWN) {
        te_text printed = {};
        char *const arguments[] = {compiler->path, "--version", nullptr};
        if (te_process_run(arguments, environment, VERSION_SECONDS, &printed) == TE_PROCESS_ENDED && !printed.failed)
            compiler->family =
                strstr(te_text_string(&printed), "Free Software Foundation") ? TE_FAMILY_GCC : TE_FAMILY_OTHER;
        te_text_free(&printed);
    }
    return compiler->family == TE_FAMILY_GCC;
}

static te_status compile_in(te_compiler *compiler, const char *folder, const char *source, te_text *binary) {
    char input[MAX_FILE], output[MAX_FILE], setting[MAX_FILE];
    (void)snprintf(input, sizeof input, "%s/kernel.c", folder);
    (void)snprintf(output, sizeof output, "%s/kernel.so", folder);
    (void)snprintf(setting, sizeof setting, "TMPDIR=%s", folder);
    TE_TRY(write_source(input, source));
    const char *arguments[MAX_FLAGS + 5] = {compiler->path, input, "-o", output};
    char **environment = environment_with(setting);
    if (!environment) return TE_ERR_MEMORY;
    (void)list_flags(compiler, is_gcc(compiler, environment), arguments + 4);

    te_text printed = {};
    te_status status = TE_OK;
    te_process_outcome outcome = te_process_run((char *const *)arguments, environment, TIMEOUT_SECONDS, &printed);
    if (outcome == TE_PROCESS_NOT_STARTED)
        status = te_fail(TE_ERR_COMPILE, "cannot start the C compiler %s: %s; set TE_CC to GCC or Clang",
                         compiler->path, strerror(errno));
    else if (outcome == TE_PROCESS_TIMED_OUT)
        status = te_fail(TE_ERR_COMPILE, "the C compiler %s took over %d seconds", compiler->path, TIMEOUT_SECONDS);
    else if (outcome == TE_PROCESS_FAILED || (!read_binary(output, binary) && !binary->failed))
        status = te_fail(TE_ERR_COMPILE, "the C compiler %s failed (TE_CC picks another): %s", compiler->path,
                         printed.length ? printed.data : "it gave no reason");
    te_text_free(&printed);
    free(environment);
    return status == TE_OK ? te_text_status(binary) : status;
}

te_status te_compiler_run(te_compiler *compiler, const char *source, te_text *binary) {
    if (!*compiler->path && *compiler->wanted)
        return te_fail(TE_ERR_COMPILE, "TE_CC is \"%s\", which is no program: set it to GCC or Clang, or unset it",
                       compiler->wanted);
    if (!*compiler->path)
        return te_fail(TE_ERR_COMPILE, "CPU kernels need a C compiler, and PATH has no cc, gcc or clang: install GCC "
                                       "or Clang, or set TE_CC to one");
    char folder[MAX_FOLDER];
    TE_TRY(make_folder(folder));
    te_status status = compile_in(compiler, folder, source, binary);
    remove_folder(folder);
    return status;
}

// The loader takes two objects of one name for the same, and descriptor numbers recur. So the name also spells out the
// file's inode number, which no other mapped file has, in steps that lead nowhere: "/." for a 1 and "/" for a 0.
static void name_descriptor(int file, uint64_t inode, char *path, size_t size) {
    size_t length = (size_t)snprintf(path, size, "/proc/self/fd");
    for (; inode; inode >>= 1) length += (size_t)snprintf(path + length, size - length, inode & 1 ? "/." : "/");
    (void)snprintf(path + length, size - length, "/%d", file);
}

te_status te_load_shared_object(const te_text *binary, void **handle) {
    int file = memfd_create("tensorexpr-kernel", MFD_CLOEXEC);
    struct stat facts;
    te_status status = TE_OK;
    if (file < 0 || !write_all(file, binary->data, binary->length) || fstat(file, &facts) != 0) {
        status = te_fail(TE_ERR_COMPILE, "cannot hold a kernel in memory: %s", strerror(errno));
    } else {
        char path[192];
        name_descriptor(file, facts.st_ino, path, sizeof path);
        *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
        if (!*handle) status = te_fail(TE_ERR_COMPILE, "cannot load a kernel, which needs /proc: %s", dlerror());
    }
    if (file >= 0) close(file);
    return status;
}
