#include "cache/disk.h"

#include "base/hash.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { KEY_DIGITS = 32, NAME_BYTES = 80, DEFAULT_MEGABYTES = 256 };
static const char suffix[] = ".kernel";

// An entry is the binary and then this.
typedef struct {
    uint64_t compiler, checksum;
} trailer;

static trailer trailer_of(te_disk_key key, uint64_t compiler, const te_text *binary) {
    return (trailer){compiler, XXH3_64bits_withSeed(binary->data, binary->length, key.high ^ key.low ^ compiler)};
}

// Whoever owns the running program can change its code anyway.
static bool is_trusted(const te_disk *disk, const struct stat *file) {
    bool has_trusted_owner = file->st_uid == geteuid() || file->st_uid == 0 || file->st_uid == disk->program_owner;
    return has_trusted_owner && !(file->st_mode & (S_IWGRP | S_IWOTH));
}

static uid_t program_owner() {
    struct stat program;
    return stat("/proc/self/exe", &program) == 0 ? program.st_uid : 0;
}

static const char *setting(const char *name) {
    const char *value = secure_getenv(name);
    return value && *value ? value : nullptr;
}

static char *choose_path() {
    te_text path = {};
    if (setting("TE_CACHE_DIR"))
        te_text_print(&path, "%s", setting("TE_CACHE_DIR"));
    else if (setting("XDG_CACHE_HOME"))
        te_text_print(&path, "%s/tensorexpr", setting("XDG_CACHE_HOME"));
    else if (setting("HOME"))
        te_text_print(&path, "%s/.cache/tensorexpr", setting("HOME"));
    if (path.failed) te_text_free(&path);
    return path.data;
}

static void make_folders(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)mkdir(path, S_IRWXU);
        *slash = '/';
    }
    (void)mkdir(path, S_IRWXU);
}

void te_disk_open(te_disk *disk, bool only_reads) {
    const char *limit = setting("TE_CACHE_MEGABYTES");
    long long megabytes = limit ? strtoll(limit, nullptr, 10) : 0;
    if (megabytes <= 0 || megabytes > INT32_MAX) megabytes = DEFAULT_MEGABYTES;
    *disk =
        (te_disk){.folder = -1, .path = choose_path(), .program_owner = program_owner(), .most_bytes = megabytes << 20};
    disk->is_read_only = only_reads;
    disk->problem = "set TE_CACHE_DIR";
    if (!disk->path) return;
    if (!only_reads) make_folders(disk->path);
    int folder = open(disk->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    disk->problem = "it cannot be opened; set TE_CACHE_DIR";
    if (folder < 0) return;
    struct stat status;
    disk->problem = "another user can write it; set TE_CACHE_DIR";
    if (fstat(folder, &status) != 0 || !is_trusted(disk, &status)) {
        close(folder);
        return;
    }
    disk->folder = folder;
    disk->is_read_only |= !(status.st_mode & S_IWUSR) || faccessat(folder, ".", W_OK, AT_EACCESS) != 0;
}

void te_disk_close(te_disk *disk) {
    if (disk->folder >= 0) close(disk->folder);
    free(disk->path);
}

void te_disk_describe(const te_disk *disk, te_text *out) {
    if (disk->folder >= 0)
        te_text_print(out, "%scache %s", disk->is_read_only ? "read-only " : "", disk->path);
    else if (disk->path)
        te_text_print(out, "no cache in %s (%s)", disk->path, disk->problem);
    else
        te_text_print(out, "no cache (%s)", disk->problem);
}

te_disk_key te_disk_key_of(const te_disk *disk, const te_text *toolchain, const te_text *compiler,
                           const te_text *source) {
    uint64_t seed = XXH3_64bits(te_text_string(toolchain), toolchain->length);
    XXH128_hash_t hash = XXH3_128bits_withSeed(te_text_string(source), source->length, seed);
    bool takes_any = compiler->length == 0 || disk->is_read_only;
    return (te_disk_key){hash.high64, hash.low64, takes_any ? 0 : XXH3_64bits(compiler->data, compiler->length)};
}

static void name_entry(te_disk_key key, char name[NAME_BYTES]) {
    (void)snprintf(name, NAME_BYTES, "%016" PRIx64 "%016" PRIx64 "%s", key.high, key.low, suffix);
}

static bool read_all(int file, te_text *contents) {
    char chunk[4096];
    for (;;) {
        ssize_t count = read(file, chunk, sizeof chunk);
        if (count == 0) return !contents->failed;
        if (count < 0 && errno != EINTR) return false;
        if (count > 0) te_text_append(contents, chunk, (size_t)count);
    }
}

static bool strip_trailer(te_disk_key key, te_text *entry) {
    trailer stored;
    if (entry->length <= sizeof stored) return false;
    entry->length -= sizeof stored;
    memcpy(&stored, entry->data + entry->length, sizeof stored);
    entry->data[entry->length] = '\0';
    return stored.checksum == trailer_of(key, stored.compiler, entry).checksum &&
           (key.compiler == 0 || key.compiler == stored.compiler);
}

bool te_disk_read(const te_disk *disk, te_disk_key key, te_text *binary) {
    char name[NAME_BYTES];
    name_entry(key, name);
    int file = disk->folder < 0 ? -1 : openat(disk->folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (file < 0) return false;
    struct stat status;
    bool is_sound = fstat(file, &status) == 0 && S_ISREG(status.st_mode) && is_trusted(disk, &status) &&
                    status.st_size <= disk->most_bytes && read_all(file, binary) && strip_trailer(key, binary);
    if (!is_sound) te_text_free(binary);
    if (is_sound && !disk->is_read_only) (void)futimens(file, nullptr);
    close(file);
    return is_sound;
}

static bool write_all(int file, const void *bytes, size_t count) {
    for (size_t done = 0; done < count;) {
        ssize_t written = write(file, (const char *)bytes + done, count - done);
        if (written < 0 && errno != EINTR) return false;
        if (written > 0) done += (size_t)written;
    }
    return true;
}

void te_disk_write(const te_disk *disk, te_disk_key key, const te_text *binary) {
    static atomic_uint drafts;
    if (disk->folder < 0 || disk->is_read_only) return;
    char name[NAME_BYTES];
    char draft[2 * NAME_BYTES];
    name_entry(key, name);
    (void)snprintf(draft, sizeof draft, "%s.%ld.%u", name, (long)getpid(), atomic_fetch_add(&drafts, 1));
    int file = openat(disk->folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (file < 0) return;
    trailer end = trailer_of(key, key.compiler, binary);
    bool is_whole = write_all(file, binary->data, binary->length) && write_all(file, &end, sizeof end);
    is_whole &= close(file) == 0;
    if (!is_whole || renameat(disk->folder, draft, disk->folder, name) != 0) (void)unlinkat(disk->folder, draft, 0);
}

typedef struct {
    char name[NAME_BYTES];
    int64_t bytes;
    uint64_t used; // in nanoseconds
} entry;
typedef TE_LIST(entry) entry_list;

// Drafts that a killed process left count too. Other files in the folder are not ours.
static bool is_entry(const char *name) {
    return strlen(name) < NAME_BYTES && strspn(name, "0123456789abcdef") == KEY_DIGITS &&
           strncmp(name + KEY_DIGITS, suffix, strlen(suffix)) == 0;
}

// Returns their bytes, or minus an error number if the list is not complete.
static int64_t list_entries(const te_disk *disk, entry_list *entries) {
    int descriptor = openat(disk->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = descriptor < 0 ? nullptr : fdopendir(descriptor);
    int error = folder ? 0 : errno;
    int64_t total = 0;
    for (const struct dirent *file = folder ? readdir(folder) : nullptr; file; file = readdir(folder)) {
        struct stat status;
        if (!is_entry(file->d_name) || fstatat(disk->folder, file->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
        entry found = {.bytes = status.st_size,
                       .used = (uint64_t)status.st_mtim.tv_sec * 1000000000 + (uint64_t)status.st_mtim.tv_nsec};
        memcpy(found.name, file->d_name, strlen(file->d_name));
        if (!TE_PUSH(*entries, found)) error = ENOMEM;
        total += found.bytes;
    }
    if (folder)
        closedir(folder);
    else if (descriptor >= 0)
        close(descriptor);
    return error ? -error : total;
}

static int compare_use(const void *a, const void *b) {
    uint64_t first = ((const entry *)a)->used;
    uint64_t second = ((const entry *)b)->used;
    return (first > second) - (first < second);
}

void te_disk_trim(te_disk *disk, size_t bytes) {
    disk->bytes_until_trim -= (int64_t)bytes;
    if (disk->folder < 0 || disk->is_read_only || disk->bytes_until_trim >= 0) return;
    disk->bytes_until_trim = disk->most_bytes / 8;
    entry_list entries = {};
    int64_t excess = list_entries(disk, &entries) - (disk->most_bytes - disk->bytes_until_trim);
    if (excess > 0 && entries.items) qsort(entries.items, entries.count, sizeof(entry), compare_use);
    for (size_t i = 0; entries.items && i < entries.count && excess > 0; i++) {
        (void)unlinkat(disk->folder, entries.items[i].name, 0);
        excess -= entries.items[i].bytes;
    }
    free(entries.items);
}

static te_status status_of_list(const te_disk *disk, int64_t outcome) {
    if (outcome >= 0) return TE_OK;
    return te_fail(outcome == -ENOMEM ? TE_ERR_MEMORY : TE_ERR_IO, "cannot list %s: %s", disk->path,
                   strerror((int)-outcome));
}

te_status te_disk_measure(const te_disk *disk, int64_t *entry_count, int64_t *bytes) {
    entry_list entries = {};
    *bytes = disk->folder < 0 ? 0 : list_entries(disk, &entries);
    *entry_count = (int64_t)entries.count;
    free(entries.items);
    return status_of_list(disk, *bytes);
}

te_status te_disk_clear(const te_disk *disk) {
    if (disk->folder < 0) return te_fail(TE_ERR_IO, "there is no cache (%s)", disk->problem);
    if (disk->is_read_only) return te_fail(TE_ERR_IO, "the cache %s is read-only", disk->path);
    entry_list entries = {};
    te_status status = status_of_list(disk, list_entries(disk, &entries));
    for (size_t i = 0; i < entries.count; i++)
        if (unlinkat(disk->folder, entries.items[i].name, 0) != 0 && errno != ENOENT)
            status = te_fail(TE_ERR_IO, "cannot remove %s/%s: %s", disk->path, entries.items[i].name, strerror(errno));
    free(entries.items);
    return status;
}
