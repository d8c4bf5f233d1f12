// Makes a failing program as small as it can while it still fails.
#ifndef RANDOM_SHRINK_H
#define RANDOM_SHRINK_H

#include "program.h"

#include <time.h>

typedef bool failure_test(const program *candidate, void *data);

// `fails` is shown valid programs only. It stops soon after `deadline`, unless that is 0.
void shrink(program *p, failure_test *fails, void *data, time_t deadline);

#endif
