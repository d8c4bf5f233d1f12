// Environment variables, temporary folders, child processes and captured output. All is undone when the test ends.
#ifndef TESTS_SUPPORT_PROCESS_H
#define TESTS_SUPPORT_PROCESS_H

#include "support/runner.h"

#include <sys/types.h>

// A NULL `value` removes the variable.
void set_env(const char *name, const char *value);

const char *temporary_folder();

// Points TE_CACHE_DIR at a new, empty folder, for the contexts and children that follow.
const char *use_empty_cache();

// Runs a TEST_CHILD of this program in a new process, and fails unless it passes.
void run_child(const char *name);

// The two halves of run_child. finish_child also takes the result of fork or start_program.
pid_t start_child(const char *name);
void finish_child(pid_t child);

// `arguments` ends with NULL.
pid_t start_program(const char *const arguments[]);

// All that has been written to `file`.
char *contents_of(FILE *file);

// What the statements write to the stream `out`.
#define CAPTURE(...)                                                                                                   \
    __extension__({                                                                                                    \
        FILE *out = temporary_file();                                                                                  \
        __VA_ARGS__;                                                                                                   \
        contents_of(out);                                                                                              \
    })

FILE *temporary_file();

// Zeroed memory that starts, or ends, at a page that may not be touched.
void *guarded(size_t bytes, bool at_end);

// Calls `action(argument)` on a thread with 512 KiB of stack, and waits. It must make no assertion.
void run_on_a_small_stack(void *(*action)(void *), void *argument);

// What malloc has handed out and not got back.
size_t heap_bytes();

// What `action` writes to the standard output and standard error.
char *console_output_of(void (*action)());

#endif
