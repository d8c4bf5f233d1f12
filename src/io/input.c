#include "io/input.h"

#include "base/alloc.h"
#include "io/failure.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SIGNATURE_BYTES = 32 };

te_status te_input_open(te_input *input, const char *path) {
    *input = (te_input){.descriptor = -1};
    if (!path) return te_fail(TE_ERR_ARGUMENT, "the path is NULL");
    if (!(input->path = te_strdup(path))) return TE_ERR_MEMORY;
    input->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // or a named pipe would wait for a writer
    struct stat facts;
    if (input->descriptor < 0 || fstat(input->descriptor, &facts) != 0) return te_fail_errno("open");
    if (!S_ISREG(facts.st_mode))
        return te_fail(TE_ERR_IO, "it is %s, not a file", S_ISDIR(facts.st_mode) ? "a folder" : "a pipe or device");
    input->size = (uint64_t)facts.st_size;
    return input->size > 0 ? TE_OK : te_fail(TE_ERR_IO, "the file is empty");
}

void te_input_close(te_input *input) {
    if (input->descriptor >= 0) close(input->descriptor);
    free(input->path);
}

te_status te_input_require(const te_input *input, const char *part, uint64_t offset, uint64_t bytes) {
    uint64_t left = offset < input->size ? input->size - offset : 0;
    if (bytes <= left) return TE_OK;
    return te_fail(TE_ERR_IO, "the file is truncated: it has %" PRIu64 " of the %" PRIu64 " bytes of its %s", left,
                   bytes, part);
}

te_status te_input_read(const te_input *input, const char *part, uint64_t offset, size_t bytes, void *out) {
    TE_TRY(te_input_require(input, part, offset, bytes));
    for (size_t done = 0; done < bytes;) {
        ssize_t count = pread(input->descriptor, (char *)out + done, bytes - done, (off_t)(offset + done));
        if (count == 0) return te_fail(TE_ERR_IO, "the file was truncated after it was opened");
        if (count < 0 && errno != EINTR) return te_fail_errno("read");
        if (count > 0) done += (size_t)count;
    }
    return TE_OK;
}

te_status te_input_header(const te_input *input, uint64_t offset, uint64_t length, uint64_t limit, char **out) {
    if (length > limit)
        return te_fail(TE_ERR_LIMIT, "a header of %" PRIu64 " bytes is over the limit of %" PRIu64, length, limit);
    TE_TRY(te_input_require(input, "header", offset, length));
    if (!(*out = te_calloc(length + 1, 1))) return TE_ERR_MEMORY;
    return te_input_read(input, "header", offset, length, *out);
}

static const struct {
    size_t offset;
    const char *bytes, *meaning;
} signatures[] = {
    {0, "PK\3\4", "a zip archive, such as an .npz (unzip it for its .npy files) or a file of torch.save"},
    {0, "PK\5\6", "an empty zip archive, such as an .npz"},
    {0, "\223NUMPY", "an .npy file, which te_load_npy reads"},
    {8, "{\"", "a safetensors file, which te_safetensors_open reads"},
    {0, "version https://git-lfs", "a Git LFS pointer; `git lfs pull` fetches the data"},
    {0, "\37\213", "compressed with gzip"},
    {0, "\211HDF", "an HDF5 file"},
    {0, "GGUF", "a GGUF file"},
    {0, "\200\2", "a Python pickle"},
    {0, "\200\4", "a Python pickle"},
    {0, "\200\5", "a Python pickle"},
    {0, "<!", "a web page"},
    {0, "<html", "a web page"},
};

te_status te_input_reject(const te_input *input, const char *expected) {
    char start[SIGNATURE_BYTES] = {};
    TE_TRY(te_input_read(input, "start", 0, input->size < sizeof start ? input->size : sizeof start, start));
    for (size_t i = 0; i < TE_COUNT_OF(signatures); i++)
        if (memcmp(start + signatures[i].offset, signatures[i].bytes, strlen(signatures[i].bytes)) == 0)
            return te_fail(TE_ERR_IO, "not %s: it is %s", expected, signatures[i].meaning);
    return te_fail(TE_ERR_IO, "not %s: it does not start as one", expected);
}

typedef struct {
    char *start;
    size_t bytes;
} mapping;

static void unmap(void *owner) {
    mapping *pages = owner;
    munmap(pages->start, pages->bytes);
    free(pages);
}

// A private mapping for each tensor lets it be written without changing the file or another tensor. Gives NULL where
// the file cannot be mapped, or has shrunk since it was opened.
static mapping *map(const te_input *input, uint64_t offset, size_t bytes) {
    struct stat facts;
    if (fstat(input->descriptor, &facts) != 0 || (uint64_t)facts.st_size < offset + bytes) return nullptr;
    mapping *pages = te_malloc(sizeof *pages);
    if (!pages) return nullptr;
    uint64_t lead = offset % (uint64_t)sysconf(_SC_PAGESIZE);
    pages->bytes = lead + bytes;
    pages->start = mmap(nullptr, pages->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, input->descriptor,
                        (off_t)(offset - lead));
    if (pages->start != MAP_FAILED) return pages;
    free(pages);
    return nullptr;
}

te_tensor *te_input_load(const char *name, te_context *ctx, const te_input *input, const te_array *array,
                         uint64_t offset) {
    size_t bytes = te_array_bytes(array);
    if (te_input_require(input, "data", offset, bytes) != TE_OK) return te_failed_load(name, input->path, ctx);
    mapping *pages =
        bytes >= TE_LARGE_ARRAY_BYTES && te_array_is_usable(array, offset) ? map(input, offset, bytes) : nullptr;
    if (pages) return te_array_borrow(name, ctx, array, pages->start + (pages->bytes - bytes), unmap, pages);
    void *data = te_array_allocate(array);
    if (data && te_input_read(input, "data", offset, bytes, data) == TE_OK)
        return te_array_adopt(name, ctx, array, data);
    free(data);
    return te_failed_load(name, input->path, ctx);
}
