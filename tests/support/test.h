// All that a suite includes.
#ifndef TESTS_SUPPORT_TEST_H
#define TESTS_SUPPORT_TEST_H

#include "support/expect.h"
#include "support/expressions.h"
#include "support/process.h"
#include "support/runner.h"
#include "support/tensors.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#endif
