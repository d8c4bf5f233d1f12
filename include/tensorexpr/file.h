// Tensors in files: NumPy's .npy, and safetensors.
//
// Loading widens i16 and u16 to i32, and u32 to i64. A loaded tensor may be assigned to, which never changes the file.
// On the CPU one of 1 MiB or more is mapped rather than read. While it lives its file may be deleted or saved over by
// these functions, but no program may truncate or rewrite it in place.
//
// Saving is atomic: whatever fails, and whenever the process dies, `path` holds the whole old file or the whole new
// one.
#ifndef TENSOREXPR_FILE_H
#define TENSOREXPR_FILE_H

#include <tensorexpr/types.h>

TE_API te_tensor *te_load_npy(te_context *ctx, const char *path);

// NumPy has no bf16, so that type is TE_ERR_DTYPE.
TE_API te_status te_save_npy(te_tensor *t, const char *path);

// An open safetensors file. It belongs to no context, and its strings last until it is closed.
typedef struct te_safetensors te_safetensors;

// Reads and checks the header. Returns NULL on failure.
TE_API te_safetensors *te_safetensors_open(const char *path);

// Tensors that were loaded from `file` stay valid.
TE_API void te_safetensors_close(te_safetensors *file);

// The tensors, in the order of their data. A name past the last is NULL.
TE_API size_t te_safetensors_count(const te_safetensors *file);
TE_API const char *te_safetensors_name(const te_safetensors *file, size_t index);
TE_API int te_safetensors_has(const te_safetensors *file, const char *name);

// Each call gives a tensor of its own.
TE_API te_tensor *te_safetensors_load(te_context *ctx, const te_safetensors *file, const char *name);

// The value of a metadata key, and the key at `index`; NULL if there is none.
TE_API const char *te_safetensors_metadata(const te_safetensors *file, const char *key);
TE_API const char *te_safetensors_metadata_key(const te_safetensors *file, size_t index);

// Names are distinct and in UTF-8. `metadata` is NULL, or keys and values in turn, ending with NULL.
TE_API te_status te_safetensors_save(size_t count, const char *const names[], te_tensor *const tensors[],
                                     const char *const metadata[], const char *path);

#endif
