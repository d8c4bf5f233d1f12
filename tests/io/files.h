// Files for a test to load, made byte by byte. They and their paths last until the test ends.
#ifndef TESTS_IO_FILES_H
#define TESTS_IO_FILES_H

#include "support/test.h"

typedef struct {
    const void *data;
    size_t size;
} bytes;

#define BYTES(type, ...) ((bytes){(const type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__})})
#define STRING(string) ((bytes){string, strlen(string)})
#define NOTHING STRING("")

// A path in a new, empty folder.
const char *new_path();

bytes joined(bytes first, bytes second);
const char *file_of(bytes contents);
bytes bytes_in(const char *path);
bool same_bytes(bytes a, bytes b);

// Whether this process has the file mapped.
bool is_mapped(const char *path);

#endif
