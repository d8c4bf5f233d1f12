// Both ranks run every test, in step.
#ifndef TESTS_MPI_RANKS_H
#define TESTS_MPI_RANKS_H

#include "support/test.h"

#include <tensorexpr/mpi.h>

// 0 or 1.
int own_rank();

#endif
