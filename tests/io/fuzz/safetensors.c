#include "target.h"

#include <stdlib.h>
#include <string.h>

static void try_file(te_context *ctx, const uint8_t *data, size_t size) {
    te_safetensors *file = te_safetensors_open(file_with(data, size));
    for (size_t i = 0; i < te_safetensors_count(file); i++) {
        require(te_safetensors_has(file, te_safetensors_name(file, i)), "a listed tensor is found");
        check_loaded(te_safetensors_load(ctx, file, te_safetensors_name(file, i)), "te_safetensors_load", size);
    }
    for (size_t i = 0; te_safetensors_metadata_key(file, i); i++)
        require(te_safetensors_metadata(file, te_safetensors_metadata_key(file, i)), "a listed key has a value");
    te_safetensors_close(file);
}

// An input that starts with '{' is a header of one line and data without the length, so that edits keep that right.
void try_input(te_context *ctx, const uint8_t *data, size_t size) {
    try_file(ctx, data, size);
    const uint8_t *newline = size > 0 && data[0] == '{' ? memchr(data, '\n', size) : nullptr;
    uint8_t *whole = newline ? malloc(sizeof(uint64_t) + size) : nullptr;
    if (!whole) return;
    uint64_t length = (uint64_t)(newline + 1 - data);
    memcpy(whole, &length, sizeof length);
    memcpy(whole + sizeof length, data, size);
    try_file(ctx, whole, sizeof length + size);
    free(whole);
}
