// Strips. Memory serves a large transpose best if the rows along the lanes are long enough to stream, and each row
// across them gives a few whole cache lines. So a task takes a strip of few, long rows, whose stages fill half of the
// second cache.
#ifndef TE_BACKEND_CPU_STRIPS_H
#define TE_BACKEND_CPU_STRIPS_H

#include "backend_cpu/box.h"

// Cuts a map that is weighed into strips, and sizes its stages. Returns false, and does nothing, unless they suit it.
bool te_cut_into_strips(te_job *job);

#endif
