// Runs a program on the library, in step with the model.
#ifndef RANDOM_EXECUTE_H
#define RANDOM_EXECUTE_H

#include "program.h"

typedef enum { PASSED, WRONG_VALUE, WRONG_TYPE, WRONG_STATUS, LEAKED, CRASHED } verdict;

typedef struct {
    verdict verdict;
    int statement; // the one being run, which is all that a crash leaves behind
    char message[1024];
    oracle_tally tally; // adds up over runs
} outcome;

// `p` has valid statements only. After a failure `ctx` is fit only for closing.
verdict execute(const program *p, te_context *ctx, outcome *result);

#endif
