#ifndef TESTS_BACKEND_CPU_SCRIPT_H
#define TESTS_BACKEND_CPU_SCRIPT_H

// Makes a shell script the compiler of the contexts that follow, and returns its path.
const char *use_compiler_script(const char *commands);

// Writes the script anew.
void write_script(const char *path, const char *commands);

#endif
