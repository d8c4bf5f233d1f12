// Running another program.
#ifndef TE_BACKEND_CPU_PROCESS_H
#define TE_BACKEND_CPU_PROCESS_H

#include "base/text.h"

typedef enum {
    TE_PROCESS_ENDED, // with status 0, or with a status that the host has thrown away by ignoring SIGCHLD
    TE_PROCESS_FAILED,
    TE_PROCESS_TIMED_OUT,
    TE_PROCESS_NOT_STARTED // errno says why
} te_process_outcome;

// Runs the program at arguments[0] with no shell and no input, and collects the start of what it prints.
te_process_outcome te_process_run(char *const arguments[], char *const environment[], int seconds, te_text *printed);

#endif
