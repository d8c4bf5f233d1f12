#include "folder.h"

#include <stdarg.h>
#include <stdlib.h>

void die(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(EXIT_FAILURE);
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory) die("out of memory");
    return memory;
}

file_path path_in(const char *folder, const char *name) {
    file_path path;
    if (snprintf(path.text, sizeof path.text, "%s/%s", folder, name) >= (int)sizeof path.text)
        die("the path of %s is too long", name);
    return path;
}

json_t *read_json_object(const char *folder, const char *name) {
    json_error_t error;
    json_t *object = json_load_file(path_in(folder, name).text, 0, &error);
    if (!json_is_object(object)) die("%s: %s", name, object ? "not a JSON object" : error.text);
    return object;
}
