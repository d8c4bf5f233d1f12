#include "backend_cpu/script.h"

#include "support/test.h"

#include <sys/stat.h>

void write_script(const char *path, const char *commands) {
    FILE *file = fopen(path, "w");
    EXPECT_TRUE(file);
    fprintf(file, "#!/bin/sh\n%s\n", commands);
    EXPECT_TRUE(fclose(file) == 0 && chmod(path, 0700) == 0);
}

const char *use_compiler_script(const char *commands) {
    const char *path = text("%s/my compiler", temporary_folder());
    write_script(path, commands);
    set_env("TE_CC", path);
    return path;
}
