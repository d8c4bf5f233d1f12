// A training step with every kind of statement and kernel, under a fault.
#ifndef TESTS_FAULTS_STEP_H
#define TESTS_FAULTS_STEP_H

#include "faults/inject.h"

// For N = 0, 1, .. until the step gets through, fails the Nth call of a kind. The step must give the right result, or
// TE_ERR_MEMORY with no target changed and nothing leaked, and work afterwards. With `cold` each N has a new context.
void fail_each_call_of_a_step(fault kind, bool lasts, bool cold);

#endif
