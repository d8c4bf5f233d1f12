// The system's DLPack header, and what DLPack 1 added to the older ones that distributions still ship.
#ifndef TE_IO_DLPACK_ABI_H
#define TE_IO_DLPACK_ABI_H

#include <dlpack/dlpack.h>

enum { TE_DLPACK_BOOL = 6, TE_DLPACK_MAJOR = 1, TE_DLPACK_READ_ONLY = 1 };

#ifndef DLPACK_MAJOR_VERSION
struct DLManagedTensorVersioned {
    struct {
        uint32_t major, minor;
    } version;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    DLTensor dl_tensor;
};
#endif

#endif
