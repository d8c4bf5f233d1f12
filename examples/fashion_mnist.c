#include "fashion_mnist.h"

#include "example.h"

#include <getopt.h>
#include <zlib.h>

// An IDX file of bytes starts with this number plus its rank, then its sizes, all as big-endian 32-bit words.
enum { IDX_OF_BYTES = 0x800, MAX_PICTURES = 1 << 20 };

[[noreturn]] static void refuse(const char *path, const char *why) {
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
    te_tensor *tensor =
        te_from_host(ctx, TE_U8, rank == 1 ? TE_SHAPE(count) : TE_SHAPE(count, 1, FASHION_SIDE, FASHION_SIDE), bytes);
    free(bytes);
    check(te_check(tensor));
    return tensor;
}

static fashion_set load(te_context *ctx, const char *folder, const char *part) {
    te_tensor *images = read_idx(ctx, folder, part, "images", 3), *labels = read_idx(ctx, folder, part, "labels", 1);
    if (te_dim(images, 0) != te_dim(labels, 0)) refuse(folder, "the numbers of images and labels differ");
    if (te_dim(labels, 0) < FASHION_BATCH) refuse(folder, "fewer pictures than one batch");
    return (fashion_set){images, labels, te_dim(labels, 0)};
}

fashion_task fashion_open(int argc, char **argv, long epochs) {
    static const char usage[] = "options: [--device cpu|vulkan|vulkan:NAME] [--data FOLDER] [--epochs N]\n";
    static const struct option options[] = {
        {"device", 1, 0, 'v'}, {"data", 1, 0, 'd'}, {"epochs", 1, 0, 'e'}, {"help", 0, 0, 'h'}, {}};
    const char *device = nullptr, *folder = "/usr/share/datasets/fashion-mnist";
    int option;
    while ((option = getopt_long(argc, argv, "", options, nullptr)) != -1 && option != '?') {
        if (option == 'h') end_with_usage(usage, true);
        if (option == 'v') device = optarg;
        if (option == 'd') folder = optarg;
        if (option == 'e') epochs = strtol(optarg, nullptr, 10);
    }
    if (option == '?' || optind < argc || epochs < 1) end_with_usage(usage, false);
    te_context *ctx = open_best_device(device);
    printf("%s\n\n", te_describe(ctx));
    return (fashion_task){ctx, load(ctx, folder, "train"), load(ctx, folder, "t10k"), epochs};
}

fashion_set fashion_batch(const fashion_set *set, int64_t number) {
    int64_t first = number % (set->count / FASHION_BATCH) * FASHION_BATCH;
    return (fashion_set){te_mul(te_slice(set->images, 0, first, first + FASHION_BATCH), 1 / 255.0),
                         te_slice(set->labels, 0, first, first + FASHION_BATCH), FASHION_BATCH};
}

double fashion_accuracy(const fashion_task *task, te_tensor *(*logits)(te_tensor *const w[], te_tensor *images),
                        te_tensor *const w[]) {
    enum { AT_ONCE = 1000 };
    te_tensor *right = te_zeros(task->ctx, TE_I64, TE_SCALAR);
    for (int64_t first = 0; first < task->test.count; first += AT_ONCE) {
        te_record(task->ctx);
        te_tensor *images = te_mul(te_slice(task->test.images, 0, first, first + AT_ONCE), 1 / 255.0);
        te_tensor *labels = te_slice(task->test.labels, 0, first, first + AT_ONCE);
        te_assign(right, te_add(right, te_sum(te_eq(te_argmax(logits(w, images), -1), labels), TE_ALL)));
        check(te_commit(task->ctx));
    }
    double share = te_item(right) / (double)task->test.count;
    printf("test accuracy %.1f%%\n", 100 * share);
    return share;
}
