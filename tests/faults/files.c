// Files and DLPack with the Nth allocation failing, for every N.
#include "faults/inject.h"
#include "support/test.h"

static te_tensor *through_npy(te_tensor *x, const char *path) {
    te_status status = te_save_npy(x, path);
    return status == TE_OK ? te_load_npy(ctx, path) : te_error(ctx, status, te_last_error());
}

#ifdef TE_HAVE_SAFETENSORS
static te_tensor *through_safetensors(te_tensor *x, const char *path) {
    te_status status =
        te_safetensors_save(1, (const char *[]){"x"}, &x, (const char *[]){"key", "value", nullptr}, path);
    if (status != TE_OK) return te_error(ctx, status, te_last_error());
    te_safetensors *file = te_safetensors_open(path);
    te_tensor *loaded = file ? te_safetensors_load(ctx, file, "x") : te_error(ctx, TE_ERR_MEMORY, te_last_error());
    te_safetensors_close(file);
    return loaded;
}
#endif

#ifdef TE_HAVE_DLPACK
static te_tensor *through_dlpack(te_tensor *x, [[maybe_unused]] const char *path) {
    struct DLManagedTensor *exported = te_to_dlpack(x);
    return exported ? te_from_dlpack(ctx, exported) : te_error(ctx, TE_ERR_MEMORY, te_last_error());
}
#endif

static te_tensor *(*const round_trips[])(te_tensor *x, const char *path) = {
    through_npy,
#ifdef TE_HAVE_SAFETENSORS
    through_safetensors,
#endif
#ifdef TE_HAVE_DLPACK
    through_dlpack,
#endif
};

static void fail_each_call(size_t trip, int64_t copies) {
    const char *path = text("%s/tensor", temporary_folder());
    bool struck = true;
    for (long successes = 0; struck; successes++) {
        name_case("call %ld", successes);
        EXPECT_OK(te_scope_begin(ctx));
        te_tensor *x = tiled(F32(1, 2), copies);
        arm(HOST_MEMORY, successes, false);
        te_tensor *result = round_trips[trip](x, path);
        struck = disarm();
        if (struck && te_check(result) != TE_OK)
            EXPECT_ERROR(result, TE_ERR_MEMORY, "memory");
        else
            EXPECT_TILED(result, copies, 1, 2);
        EXPECT_OK(te_scope_end(ctx));
        EXPECT_EQUAL(statistic(TE_STAT_TENSORS_LIVE), 0);
    }
}

// The larger tensor is mapped.
TEST_TABLE(a_round_trip_survives_any_host_allocation, round_trips) {
    reopen();
    fail_each_call((size_t)_i, 1);
    fail_each_call((size_t)_i, 1 << 17);
}
