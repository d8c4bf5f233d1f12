// te-info: the devices, the compiler and the cache that the library finds.
#include <stdlib.h>
#include <string.h>
#include <tensorexpr/tensorexpr.h>

static const char usage[] = "usage: te-info [--check | --clear-cache]\n"
                            "Lists the devices, the compiler and the cache that tensorexpr finds.\n"
                            "  --check        also run a kernel on the device that TE_DEVICE names, else the CPU\n"
                            "  --clear-cache  remove the compiled kernels\n";

static const char *const type_names[] = {[TE_BOOL] = "bool", [TE_I8] = "i8",   [TE_U8] = "u8",
                                         [TE_I32] = "i32",   [TE_I64] = "i64", [TE_F16] = "f16",
                                         [TE_BF16] = "bf16", [TE_F32] = "f32", [TE_F64] = "f64"};

static bool complain() {
    fprintf(stderr, "te-info: %s\n", te_last_error());
    return false;
}

// The last error, without the name of the function.
static const char *cause() {
    const char *colon = strstr(te_last_error(), ": ");
    return colon ? colon + 2 : te_last_error();
}

static void print_types(te_context *ctx, const char *heading, bool supported) {
    bool any = false;
    for (size_t type = 0; type < sizeof type_names / sizeof type_names[0]; type++) {
        if ((te_supports(ctx, (te_dtype)type) != 0) != supported) continue;
        printf("%s %s", any ? "" : heading, type_names[type]);
        any = true;
    }
    if (any) putchar('\n');
}

static void print_device(const char *name) {
    te_context *ctx = te_open(name);
    printf("\n%s\n  %s%s\n", name, ctx ? "" : "unusable: ", ctx ? te_describe(ctx) : cause());
    if (!ctx) return;
    print_types(ctx, "  types:", true);
    print_types(ctx, "  lacks:", false);
    te_close(ctx);
}

static void print_devices() {
    print_device("cpu");
    int count = te_vulkan_device_count();
    if (count <= 0) printf("\nvulkan\n  unusable: %s\n", count < 0 ? cause() : "there is no device");
    for (int i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "vulkan:%d", i);
        print_device(name);
    }
}

static bool print_cache(te_context *ctx) {
    const double mebibyte = 1 << 20;
    te_cache_info cache;
    if (te_cache_inspect(ctx, &cache) != TE_OK) return complain();
    if (!cache.folder)
        puts("cache\n  none");
    else
        printf("cache\n  %s%s\n  %lld kernel%s, %.1f of at most %.0f MiB\n", cache.folder,
               cache.is_read_only ? " (read-only)" : "", (long long)cache.kernels, cache.kernels == 1 ? "" : "s",
               (double)cache.bytes / mebibyte, (double)cache.most_bytes / mebibyte);
    return true;
}

static bool show_cache(bool clears) {
    te_context *ctx = te_open("cpu");
    bool ok = ctx && (!clears || te_cache_clear(ctx) == TE_OK) ? print_cache(ctx) : complain();
    te_close(ctx);
    return ok;
}

static bool run_a_kernel() {
    enum { COUNT = 100, SUM_OF_SQUARES = (COUNT - 1) * COUNT * (2 * COUNT - 1) / 6 };
    te_context *ctx = te_open(nullptr);
    float sum = 0;
    bool ok = ctx && te_read(te_sum(te_square(te_arange(ctx, TE_F32, COUNT)), TE_ALL), &sum, sizeof sum) == TE_OK;
    const char *verdict = sum == SUM_OF_SQUARES ? "right" : "wrong";
    if (!ok)
        complain();
    else
        printf("\ncheck\n  a kernel %s gave the %s result\n",
               te_stat(ctx, TE_STAT_KERNELS_COMPILED) ? "compiled just now" : "from the cache", verdict);
    te_close(ctx);
    return ok && sum == SUM_OF_SQUARES;
}

static bool show_all(bool checks) {
    printf("tensorexpr %s\n", te_version());
    print_devices();
    putchar('\n');
    bool ok = show_cache(false);
    fflush(stdout);
    return (!checks || run_a_kernel()) && ok;
}

int main(int argc, char **argv) {
    const char *option = argc == 2 ? argv[1] : "";
    if (argc == 1 || strcmp(option, "--check") == 0) return show_all(argc == 2) ? EXIT_SUCCESS : EXIT_FAILURE;
    if (strcmp(option, "--clear-cache") == 0) return show_cache(true) ? EXIT_SUCCESS : EXIT_FAILURE;
    bool is_asked_for = strcmp(option, "--help") == 0;
    fputs(usage, is_asked_for ? stdout : stderr);
    return is_asked_for ? EXIT_SUCCESS : 2;
}
