#include "onnx/wire.h"

enum { VARINT = 0, FIXED_64 = 1, DELIMITED = 2, FIXED_32 = 5 };

message read_message(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) FAIL("cannot open %s", path);
    message m = {.data = (const uint8_t *)contents_of(file)};
    m.size = (size_t)ftell(file);
    fclose(file);
    return m;
}

static message take(message *m, size_t size) {
    if (size > m->size) FAIL("a message ends early");
    message taken = {m->data, size};
    m->data += size;
    m->size -= size;
    return taken;
}

static uint64_t take_varint(message *m) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        uint8_t byte = *take(m, 1).data;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) break;
    }
    return value;
}

static message take_payload(message *m, uint64_t kind) {
    if (kind == DELIMITED) return take(m, take_varint(m));
    if (kind != VARINT) return take(m, kind == FIXED_64 ? 8 : 4);
    message rest = *m;
    take_varint(&rest);
    return take(m, m->size - rest.size);
}

// Moves `m` past the next occurrence of a field. Returns false if there is none.
static bool next_field(message *m, int number, message *payload) {
    while (m->size > 0) {
        uint64_t key = take_varint(m);
        *payload = take_payload(m, key & 7);
        if (key >> 3 == (uint64_t)number) return true;
    }
    return false;
}

int field_count(message m, int number) {
    int count = 0;
    for (message payload; next_field(&m, number, &payload);) count++;
    return count;
}

message field_bytes(message m, int number, int index) {
    for (message payload; next_field(&m, number, &payload);)
        if (index-- == 0) return payload;
    return (message){(const uint8_t *)"", 0};
}

const char *field_text(message m, int number, int index) {
    message payload = field_bytes(m, number, index);
    return text("%.*s", (int)payload.size, (const char *)payload.data);
}

message field_joined(message m, int number) {
    uint8_t *joined = scratch(m.size);
    size_t size = 0;
    for (message payload; next_field(&m, number, &payload); size += payload.size)
        memcpy(joined + size, payload.data, payload.size);
    return (message){joined, size};
}

integers field_integers(message m, int number) {
    message varints = field_joined(m, number);
    integers list = {0, scratch((varints.size + 1) * sizeof(int64_t))};
    while (varints.size > 0) list.items[list.count++] = (int64_t)take_varint(&varints);
    return list;
}
