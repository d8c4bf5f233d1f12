#include "target.h"

#include <stdlib.h>
#include <string.h>

// An input that starts with '{' is a header and data without the file's start, so that edits keep its length right.
void try_input(te_context *ctx, const uint8_t *data, size_t size) {
    enum { START = 10 };
    const uint8_t *newline = size > 0 && data[0] == '{' ? memchr(data, '\n', size) : nullptr;
    size_t length = newline ? (size_t)(newline + 1 - data) : 0;
    const uint8_t start[START] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, (uint8_t)length, (uint8_t)(length >> 8)};
    uint8_t *whole = malloc(START + size);
    if (!whole) return;
    memcpy(whole, start, START);
    memcpy(whole + START, data, size);
    const char *path = newline ? file_with(whole, START + size) : file_with(data, size);
    check_loaded(te_load_npy(ctx, path), "te_load_npy", size);
    free(whole);
}
