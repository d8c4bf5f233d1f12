// What the libFuzzer targets share. Each defines try_input, which runs in a scope of its own.
#ifndef TESTS_IO_FUZZ_TARGET_H
#define TESTS_IO_FUZZ_TARGET_H

#include <tensorexpr/tensorexpr.h>

void try_input(te_context *ctx, const uint8_t *data, size_t size);

// Aborts, which libFuzzer reports, unless `holds`.
void require(bool holds, const char *what);

// The path of a file in memory with these contents, until the next call.
const char *file_with(const uint8_t *data, size_t size);

// Requires a failure to be blamed on `function`, or else `t` to be readable and to come from no more than `size` bytes.
void check_loaded(te_tensor *t, const char *function, size_t size);

#endif
