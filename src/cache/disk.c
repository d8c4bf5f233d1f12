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

// An entry is the binary and then the hash of that, seeded by the key.
static uint64_t checksum(te_disk_key key, const void *bytes, size_t count) {
    return XXH3_64bits_withSeed(bytes, count, key.high ^ key.low);
}

static bool is_trusted(const struct stat *file) {
    return (file->st_uid == geteuid() || file->st_uid == 0) && !(file->st_mode & (S_IWGRP | S_IWOTH));
}

static const char *setting(const char *name) {
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static char *choose_path(void) {
    te_text path = {0};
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

void te_disk_open(te_disk *disk) {
    const char *limit = setting("TE_CACHE_MEGABYTES");
    long long megabytes = limit ? strtoll(limit, NULL, 10) : 0;
    if (megabytes <= 0 || megabytes > INT32_MAX) megabytes = DEFAULT_MEGABYTES;
    *disk = (te_disk){.folder = -1, .path = choose_path(), .most_bytes = megabytes << 20};
    disk->problem = "set TE_CACHE_DIR";
    if (!disk->path) return;
    make_folders(disk->path);
    int folder = open(disk->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    disk->problem = "it cannot be opened; set TE_CACHE_DIR";
    if (folder < 0) return;
    struct stat status;
    disk->problem = "another user can write it; set TE_CACHE_DIR";
    if (fstat(folder, &status) == 0 && is_trusted(&status))
        disk->folder = folder;
    else
        close(folder);
}

void te_disk_close(te_disk *disk) {
    if (disk->folder >= 0) close(disk->folder);
    free(disk->path);
}

void te_disk_describe(const te_disk *disk, te_text *out) {
    if (disk->folder >= 0)
        te_text_print(out, "cache %s", disk->path);
    else if (disk->path)
        te_text_print(out, "no cache in %s (%s)", disk->path, disk->problem);
    else
        te_text_print(out, "no cache (%s)", disk->problem);
}

te_disk_key te_disk_key_of(const te_text *toolchain, const te_text *source) {
    uint64_t seed = XXH3_64bits(te_text_string(toolchain), toolchain->length);
    XXH128_hash_t hash = XXH3_128bits_withSeed(te_text_string(source), source->length, seed);
    return (te_disk_key){hash.high64, hash.low64};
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

static bool strip_checksum(te_disk_key key, te_text *entry) {
    uint64_t stored = 0;
    if (entry->length <= sizeof stored) return false;
    entry->length -= sizeof stored;
    memcpy(&stored, entry->data + entry->length, sizeof stored);
    entry->data[entry->length] = '\0';
    return stored == checksum(key, entry->data, entry->length);
}

bool te_disk_read(const te_disk *disk, te_disk_key key, te_text *binary) {
    char name[NAME_BYTES];
    name_entry(key, name);
    int file = disk->folder < 0 ? -1 : openat(disk->folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (file < 0) return false;
    struct stat status;
    bool is_sound = fstat(file, &status) == 0 && S_ISREG(status.st_mode) && is_trusted(&status) &&
                    status.st_size <= disk->most_bytes && read_all(file, binary) && strip_checksum(key, binary);
    if (is_sound)
        (void)futimens(file, NULL);
    else
        te_text_free(binary);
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
    char name[NAME_BYTES];
    char draft[2 * NAME_BYTES];
    name_entry(key, name);
    (void)snprintf(draft, sizeof draft, "%s.%ld.%u", name, (long)getpid(), atomic_fetch_add(&drafts, 1));
    int file = disk->folder < 0 ? -1 : openat(disk->folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (file < 0) return;
    uint64_t sum = checksum(key, binary->data, binary->length);
    bool is_whole = write_all(file, binary->data, binary->length) && write_all(file, &sum, sizeof sum);
    is_whole &= close(file) == 0;
    if (!is_whole || renameat(disk->folder, draft, disk->folder, name) != 0) (void)unlinkat(disk->folder, draft, 0);
}

typedef struct {
    char name[NAME_BYTES];
    int64_t bytes;
    double used;
} entry;
typedef TE_LIST(entry) entry_list;

// Drafts that a killed process left count too. Other files in the folder are not ours.
static bool is_entry(const char *name) {
    return strlen(name) < NAME_BYTES && strspn(name, "0123456789abcdef") == KEY_DIGITS &&
           strncmp(name + KEY_DIGITS, suffix, strlen(suffix)) == 0;
}

static int64_t list_entries(const te_disk *disk, entry_list *entries) {
    int descriptor = openat(disk->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
    int64_t total = 0;
    for (const struct dirent *file = folder ? readdir(folder) : NULL; file; file = readdir(folder)) {
        struct stat status;
        if (!is_entry(file->d_name) || fstatat(disk->folder, file->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
        entry found = {.bytes = status.st_size,
                       .used = (double)status.st_mtim.tv_sec + 1e-9 * (double)status.st_mtim.tv_nsec};
        memcpy(found.name, file->d_name, strlen(file->d_name));
        if (TE_PUSH(*entries, found)) total += found.bytes;
    }
    if (folder)
        closedir(folder);
    else if (descriptor >= 0)
        close(descriptor);
    return total;
}

static int compare_use(const void *a, const void *b) {
    double first = ((const entry *)a)->used;
    double second = ((const entry *)b)->used;
    return (first > second) - (first < second);
}

void te_disk_trim(te_disk *disk, size_t bytes) {
    disk->bytes_until_trim -= (int64_t)bytes;
    if (disk->folder < 0 || disk->bytes_until_trim >= 0) return;
    disk->bytes_until_trim = disk->most_bytes / 8;
    entry_list entries = {0};
    int64_t excess = list_entries(disk, &entries) - (disk->most_bytes - disk->bytes_until_trim);
    if (excess > 0 && entries.items) qsort(entries.items, entries.count, sizeof(entry), compare_use);
    for (size_t i = 0; i < entries.count && excess > 0; i++) {
        (void)unlinkat(disk->folder, entries.items[i].name, 0);
        excess -= entries.items[i].bytes;
    }
    free(entries.items);
}
