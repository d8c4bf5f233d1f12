// Piled scatters. Rows that go to a table beyond the caches are first dealt into *piles* by their targets, so that a
// pile's targets fit one thread's cache, and each is fetched once. A pile keeps the order of its terms.
#ifndef TE_BACKEND_CPU_PILES_H
#define TE_BACKEND_CPU_PILES_H

#include "backend_cpu/job.h"

// The variant that does so, or the given one.
te_variant te_choose_piling(const te_launch *launch, te_variant variant);

#endif
