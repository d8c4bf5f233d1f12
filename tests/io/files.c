#include "files.h"

const char *new_path() { return text("%s/tensor", temporary_folder()); }

bytes joined(bytes first, bytes second) {
    char *both = scratch(first.size + second.size + 1);
    memcpy(both, first.data, first.size);
    memcpy(both + first.size, second.data, second.size);
    return (bytes){both, first.size + second.size};
}

const char *file_of(bytes contents) {
    const char *path = new_path();
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(contents.data, 1, contents.size, file) != contents.size || fclose(file) != 0)
        FAIL("cannot write %s", path);
    return path;
}

bytes bytes_in(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) FAIL("cannot read %s", path);
    const char *data = contents_of(file);
    bytes contents = {data, (size_t)ftell(file)};
    fclose(file);
    return contents;
}

bool same_bytes(bytes a, bytes b) { return a.size == b.size && memcmp(a.data, b.data, a.size) == 0; }

bool is_mapped(const char *path) {
    FILE *maps = fopen("/proc/self/maps", "r");
    if (!maps) FAIL("cannot read the memory map");
    bool found = false;
    for (char line[1024]; !found && fgets(line, sizeof line, maps);) found = strstr(line, path) != nullptr;
    fclose(maps);
    return found;
}
