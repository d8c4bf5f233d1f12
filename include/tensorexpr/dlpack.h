// Exchanging tensors with NumPy, PyTorch and others through DLPack. Only callers that look inside its structures need
// <dlpack/dlpack.h>.
#ifndef TENSOREXPR_DLPACK_H
#define TENSOREXPR_DLPACK_H

#include <tensorexpr/types.h>

struct DLManagedTensor;
struct DLManagedTensorVersioned;

// Takes over a tensor in host memory, and calls its deleter exactly once: after its last reader, or on failure.
// On the CPU the result shares that memory, under the rules of te_wrap_strided. It is a copy on other devices, if the
// data is not aligned to its elements, and for i16, u16 and u32, which are widened.
TE_API te_tensor *te_from_dlpack(te_context *ctx, struct DLManagedTensor *source);

// As te_from_dlpack, for DLPack 1. Assigning to shared memory that is flagged read-only is an error.
TE_API te_tensor *te_from_dlpack_versioned(te_context *ctx, struct DLManagedTensorVersioned *source);

// Evaluates `t` and gives its value in host memory, for reading; NULL on failure. On the CPU that is the tensor's own
// memory, and elsewhere a copy. It lasts until its deleter is called, on any thread, even after te_close.
TE_API struct DLManagedTensor *te_to_dlpack(te_tensor *t);

// As te_to_dlpack, for DLPack 1, and flagged read-only.
TE_API struct DLManagedTensorVersioned *te_to_dlpack_versioned(te_tensor *t);

#endif
