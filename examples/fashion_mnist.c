#include "fashion_mnist.h"

#include "example.h"

#include <zlib.h>

// An IDX file of bytes starts with this number plus its rank, then its sizes, all as big-endian 32-bit words.
enum { IDX_OF_BYTES = 0x800, MAX_PICTURES = 1 << 20 };

static _Noreturn void refuse(const char *path, const char *why) {
    fprintf(stderr, "%s: %s\n", path, why);
    exit(EXIT_FAILURE);
}

static int64_t read_word(gzFile file) {
    unsigned char bytes[4];
    if (gzread(file, bytes, sizeof bytes) != sizeof bytes) return -1;
    return (int64_t)bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

// Labels have rank 1, and images rank 3.
static te_tensor *read_idx(te_context *ctx, const char *folder, const char *part, const char *kind, int rank) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s-%s-idx%d-ubyte.gz", folder, part, kind, rank);
    gzFile file = gzopen(path, "rb");
    if (!file) refuse(path, "cannot open it; install dataset-fashion-mnist, or name its folder with --data");
    int64_t count = read_word(file) == IDX_OF_BYTES + rank ? read_word(file) : -1;
    if (count < 1 || count > MAX_PICTURES) refuse(path, "not a file of Fashion-MNIST");
    for (int axis = 1; axis < rank; axis++)
        if (read_word(file) != FASHION_SIDE) refuse(path, "its pictures are not 28 x 28");

    unsigned size = (unsigned)count * (rank == 1 ? 1 : FASHION_PIXELS);
    void *bytes = malloc(size);
    if (!bytes) refuse(path, "out of memory");
    if (gzread(file, bytes, size) != (int)size || gzclose(file) != Z_OK) refuse(path, "cut short or damaged");
    te_tensor *tensor = te_from_host(ctx, TE_U8, rank == 1 ? TE_SHAPE(count) : TE_SHAPE(count, FASHION_PIXELS), bytes);
    free(bytes);
    check(te_check(tensor));
    return tensor;
}

fashion_set fashion_load(te_context *ctx, const char *folder, const char *part) {
    te_tensor *images = read_idx(ctx, folder, part, "images", 3), *labels = read_idx(ctx, folder, part, "labels", 1);
    if (te_dim(images, 0) != te_dim(labels, 0)) refuse(folder, "the numbers of images and labels differ");
    return (fashion_set){images, labels, te_dim(labels, 0)};
}
