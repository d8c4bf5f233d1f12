// A host that knows nothing of OpenMP or Vulkan loads the library, works on several threads, unloads it and goes on.
#include <dlfcn.h>
#include <stdio.h>
#include <tensorexpr/tensorexpr.h>
#include <unistd.h>

#define FIND(name) (*(typeof(name) *)dlsym(library, #name))

static double load_and_sum(const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) return fprintf(stderr, "%s\n", dlerror()), 0;
    te_context *ctx = FIND(te_open)(nullptr);
    FIND(te_set)(ctx, TE_OPT_THREADS, 3);
    te_tensor *ones = FIND(te_full)(ctx, TE_F32, TE_SHAPE(1 << 22), TE_ARG(1));
    double sum = FIND(te_item)(FIND(te_sum)(FIND(te_mul)(TE_ARG(ones), TE_ARG(2)), TE_ALL));
    fprintf(stderr, "%.0f %s\n", sum, FIND(te_last_error)());
    FIND(te_close)(ctx);
    dlclose(library);
    usleep(100000); // long enough for a thread that still spins in unloaded code to crash
    return sum;
}

int main(int count, char **arguments) {
    for (int turn = 0; turn < 2; turn++)
        if (count != 2 || load_and_sum(arguments[1]) != 8388608) return 1;
    return 0;
}
