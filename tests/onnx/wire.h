// Reads protocol buffers by field number. Whatever is returned lasts until the test ends.
#ifndef TESTS_ONNX_WIRE_H
#define TESTS_ONNX_WIRE_H

#include "support/test.h"

typedef struct {
    const uint8_t *data;
    size_t size;
} message;

typedef struct {
    int count;
    int64_t *items;
} integers;

message read_message(const char *path);

// How often a field occurs, and its occurrence `index`, which is empty if there is none.
int field_count(message m, int number);
message field_bytes(message m, int number, int index);
const char *field_text(message m, int number, int index);

// All values of a numeric field, packed or not: its integers, or the bytes of its floats.
integers field_integers(message m, int number);
message field_joined(message m, int number);

#endif
