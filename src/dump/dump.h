// Showing a plan to a person or a program.
#ifndef TE_DUMP_DUMP_H
#define TE_DUMP_DUMP_H

#include "lower/planner.h"

#include <tensorexpr/eval.h>

// The planner must have run.
te_status te_dump_plan(te_planner *planner, te_device *device, FILE *out, te_dump_format format);

// The sizes of a launch's first row, such as "32 lines of 784".
void te_dump_loops(const te_launch *launch, te_text *out);

#endif
