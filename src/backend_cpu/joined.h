// TE_VARIANT_JOINED: a map over many short rows that lie end to end, such as a narrow table plus a bias. Runs of rows
// are swept as one long row, beside copies of what they all share. The code is that of the plain map.
#ifndef TE_BACKEND_CPU_JOINED_H
#define TE_BACKEND_CPU_JOINED_H

#include "backend_cpu/job.h"

// The variant that joins the launch's rows, or 0 if that does not suit it.
te_variant te_choose_joining(const te_launch *launch);

#endif
