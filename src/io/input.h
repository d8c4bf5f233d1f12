// A file that tensors are read from.
#ifndef TE_IO_INPUT_H
#define TE_IO_INPUT_H

#include "io/array.h"

typedef struct {
    int descriptor;
    uint64_t size;
    char *path;
} te_input;

// Whether it succeeds or not, te_input_close follows.
te_status te_input_open(te_input *input, const char *path);
void te_input_close(te_input *input);

// Both fail if the file is too short, naming the `part` that is cut off.
te_status te_input_require(const te_input *input, const char *part, uint64_t offset, uint64_t bytes);
te_status te_input_read(const te_input *input, const char *part, uint64_t offset, size_t bytes, void *out);

// The header at `offset`, with a NUL after it, for the caller to free. `limit` is on its length.
te_status te_input_header(const te_input *input, uint64_t offset, uint64_t length, uint64_t limit, char **out);

// Fails, saying that the file is not `expected` and, if its first bytes tell, what it is.
te_status te_input_reject(const te_input *input, const char *expected);

// Maps or reads the array at `offset`. A failure is blamed on the public function `name`.
te_tensor *te_input_load(const char *name, te_context *ctx, const te_input *input, const te_array *array,
                         uint64_t offset);

#endif
