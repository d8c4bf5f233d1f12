// Stacked windows. Those of neighbouring rows of an image overlap in all but a row, so an unrolled filter computes a
// *stack* of several rows at once, its *layers*, and loads what they share once.
#ifndef TE_BACKEND_CPU_STACK_H
#define TE_BACKEND_CPU_STACK_H

#include "backend_cpu/job.h"

// What to add to `variant`, which unrolls windows of several rows, to stack them; or 0.
te_variant te_choose_stacking(const te_machine *machine, const te_launch *launch, te_variant variant);

#endif
