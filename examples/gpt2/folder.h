// Reading the files of a published model. A function that fails prints why and ends the program.
#ifndef GPT2_FOLDER_H
#define GPT2_FOLDER_H

#include <jansson.h>

typedef struct {
    char text[4096];
} file_path;

[[noreturn, gnu::format(printf, 1, 2)]] void die(const char *format, ...);

// Zeroed.
void *allocate(size_t count, size_t size);

file_path path_in(const char *folder, const char *name);
json_t *read_json_object(const char *folder, const char *name);

#endif
