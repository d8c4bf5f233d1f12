// The data goes to a draft in the target's folder, which is synced and then renamed. Where the file system allows, the
// draft has no name until it is whole, so that a process that is killed leaves nothing behind.
#include "io/output.h"

#include "io/array.h"
#include "io/failure.h"
#include "io/loan.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <tensorexpr/tensor.h>
#include <unistd.h>

enum { MAX_LINKS = 40, NAME_BYTES = 64, CHUNK_BYTES = 1 << 14, NEW_FILE_MODE = 0666, PERMISSIONS = 0777 };

typedef struct {
    char target[PATH_MAX];
    char name[PATH_MAX + NAME_BYTES]; // starts with the target's folder
    size_t folder_length;             // with its last slash
    int descriptor;
    bool is_named;
} draft;

void te_pad_header(te_text *header, size_t more) {
    te_text_print(header, "%*s", (int)(-(header->length + more) % TE_DATA_ALIGNMENT), "");
}

static size_t folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash + 1 - path) : 0;
}

// Follows symbolic links, even to a file that does not exist yet.
static te_status find_target(draft *self, const char *path) {
    for (int links = 0; links <= MAX_LINKS; links++) {
        size_t kept = path[0] == '/' ? 0 : folder_length(self->target);
        if (kept + strlen(path) >= PATH_MAX) return te_fail(TE_ERR_IO, "the path is too long");
        memcpy(self->target + kept, path, strlen(path) + 1);
        ssize_t length = readlink(self->target, self->name, PATH_MAX);
        if (length < 0) return TE_OK;
        self->name[length] = '\0';
        path = self->name;
    }
    return te_fail(TE_ERR_IO, "its symbolic links form a loop");
}

static const char *folder_of(draft *self) {
    memcpy(self->name + self->folder_length, ".", sizeof ".");
    return self->name;
}

static const char *next_name(draft *self) {
    static atomic_uint serial;
    snprintf(self->name + self->folder_length, NAME_BYTES, ".tensorexpr-%d-%u.tmp", getpid(), serial++);
    return self->name;
}

// An unnamed file is given its name through /proc.
static te_status create(draft *self, mode_t mode) {
    self->folder_length = folder_length(self->target);
    memcpy(self->name, self->target, self->folder_length);
    if (access("/proc/self/fd", X_OK) == 0)
        self->descriptor = open(folder_of(self), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    while (self->descriptor < 0) {
        self->descriptor = open(next_name(self), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
        self->is_named = self->descriptor >= 0;
        if (!self->is_named && errno != EEXIST) return te_fail_errno("create a file in its folder");
    }
    return TE_OK;
}

static te_status begin(draft *self, const char *path) {
    if (!path || !*path) return te_fail(TE_ERR_ARGUMENT, "the path is %s", path ? "empty" : "NULL");
    TE_TRY(find_target(self, path));
    struct stat old;
    if (stat(path, &old) != 0) return errno == ENOENT ? create(self, NEW_FILE_MODE) : te_fail_errno("open");
    if (!S_ISREG(old.st_mode))
        return te_fail(TE_ERR_IO, "it is %s, not a file", S_ISDIR(old.st_mode) ? "a folder" : "a pipe or device");
    if (faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0) return te_fail_errno("write");
    TE_TRY(create(self, old.st_mode & PERMISSIONS));
    (void)fchmod(self->descriptor, old.st_mode & PERMISSIONS); // undoes the umask, where the file system has modes
    return TE_OK;
}

static te_status write_bytes(const draft *self, const void *data, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        ssize_t count = write(self->descriptor, (const char *)data + done, bytes - done);
        if (count < 0 && errno != EINTR) return te_fail_errno("write");
        if (count > 0) done += (size_t)count;
    }
    return TE_OK;
}

// Other readers know only 0 and 1.
static te_status write_bools(const draft *self, const uint8_t *data, size_t count) {
    for (size_t done = 0; done < count; done += CHUNK_BYTES) {
        uint8_t chunk[CHUNK_BYTES];
        size_t length = count - done < CHUNK_BYTES ? count - done : CHUNK_BYTES;
        for (size_t i = 0; i < length; i++) chunk[i] = data[done + i] != 0;
        TE_TRY(write_bytes(self, chunk, length));
    }
    return TE_OK;
}

static te_status write_tensor(const draft *self, te_tensor *t) {
    te_loan loan;
    TE_TRY(te_take_loan(t, nullptr, &loan));
    te_array array = te_array_of(t);
    te_status status = te_dtype_of(t) == TE_BOOL ? write_bools(self, loan.data, te_array_bytes(&array))
                                                 : write_bytes(self, loan.data, te_array_bytes(&array));
    loan.release(loan.owner);
    return status;
}

static te_status give_name(draft *self) {
    char source[NAME_BYTES];
    snprintf(source, sizeof source, "/proc/self/fd/%d", self->descriptor);
    while (!self->is_named) {
        self->is_named = linkat(AT_FDCWD, source, AT_FDCWD, next_name(self), AT_SYMLINK_FOLLOW) == 0;
        if (!self->is_named && errno != EEXIST) return te_fail_errno("name the new file");
    }
    return TE_OK;
}

// Makes the rename outlast a power cut. The file is whole either way, so a folder that cannot be synced is no failure.
static void sync_folder(draft *self) {
    int folder = open(folder_of(self), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return;
    (void)fsync(folder);
    close(folder);
}

static te_status publish(draft *self) {
    if (fsync(self->descriptor) != 0 && errno != EINVAL) return te_fail_errno("write");
    TE_TRY(give_name(self));
    if (rename(self->name, self->target) != 0) return te_fail_errno("replace the file");
    self->is_named = false;
    sync_folder(self);
    return TE_OK;
}

te_status te_save_file(const char *path, const te_text *header, size_t count, te_tensor *const tensors[]) {
    TE_TRY(te_text_status(header));
    draft self = {.descriptor = -1};
    te_status status = begin(&self, path);
    if (status == TE_OK) status = write_bytes(&self, header->data, header->length);
    for (size_t i = 0; i < count && status == TE_OK; i++) status = write_tensor(&self, tensors[i]);
    if (status == TE_OK) status = publish(&self);
    if (self.is_named) unlink(self.name);
    if (self.descriptor >= 0) close(self.descriptor);
    return status;
}
